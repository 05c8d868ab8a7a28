//! What a review warns of, and the files that git ignores.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Rig, has, lacks, until};

const TRUSTING: &str = "--auto-accept --check true";

fn warnings(review: &Value) -> Vec<&str> {
    review["warnings"].as_array().unwrap().iter().map(|warning| warning.as_str().unwrap()).collect()
}

#[test]
fn a_surprise_is_the_first_thing_in_a_review_and_is_never_accepted_by_itself() {
    let rig = Rig::new().with_identity();
    rig.sh("git branch release; touch feature; git add .; git commit -qm Feature; echo fixed > README.md; git commit -qam Fix; git tag fix
        git switch -qc wip; touch unfinished; git add .; git commit -qm Unfinished; git switch -q main");
    for (script, words) in [
        ("ask 'May I?'; report", &["t1 reported without waiting for an answer to: May I?"][..]),
        ("echo KEY=1 > .env; report", &[".env is named like a secret"]),
        (
            "mkdir conf; ssh-keygen -q -t ed25519 -N '' -f conf/x; rm conf/x.pub; report 'deliverables: conf'",
            &["conf/x:1 holds a private key"],
        ),
        ("head -c 6000000 /dev/zero > model.bin; report", &["model.bin (6.0 MB) is over 5 MB"]),
        ("git checkout -q release; touch work; report", &["takes back newer commits of main", "Feature", "feature"]),
        ("git reset -q --hard fix^; report", &["takes back", "Fix", "README.md"]),
        ("git checkout -q wip; report", &["holds commits of your branch wip"]),
        ("git checkout release -- .; report", &["takes back", "Fix", "README.md"]),
    ] {
        let task = rig.run(TRUSTING, &[script]);
        rig.reaches(&task, "in_review");
        let review = rig.ask(&task, "review");
        assert_eq!((&review["verdict"], warnings(&review).len()), (&json!("verified"), 1), "{script}");
        has(review["detail"].as_str().unwrap().lines().next().unwrap(), words);
        rig.sh("git commit -q --allow-empty -m Later");
        rig.ok(&format!("recheck {task}"));
        assert_eq!(warnings(&rig.ask(&task, "review")), warnings(&review), "a catch-up hides nothing");
    }
}

#[test]
fn what_the_report_names_or_is_ordinary_is_no_surprise() {
    let rig = Rig::new().with_identity();
    rig.sh("touch feature; git add .; git commit -qm Feature; echo mine >> README.md; git stash -q");
    for script in [
        "echo KEY= > .env.sample; report",
        "mkdir art; head -c 6000000 /dev/zero > art/a.bin; echo KEY= > .env.example; report 'deliverables: art'",
        "rm feature .env.sample; report",
        "git switch -qc own; echo other >> README.md; git stash -q; git stash pop -q; git commit -qam Own; git commit -q --amend -m Mine; report",
    ] {
        assert_eq!(rig.wait(&rig.run(TRUSTING, &[script])), 0, "{script}");
    }
    assert_eq!((rig.landed("main").len(), rig.git("stash list").lines().count()), (4, 1));
}

#[test]
fn markers_of_the_agents_own_merge_contradict_its_report_and_those_of_an_example_do_not() {
    let rig = Rig::new().with_identity();
    rig.write("example", "<<<<<<< ours\n=======\n>>>>>>> theirs\n");
    rig.commit();
    let merge = "echo one > README.md; git commit -qam One; one=$(git rev-parse HEAD); git reset -q --hard HEAD^
        echo two > README.md; git commit -qam Two; git merge -q $one; report";
    let review = rig.ask(&rig.run(TRUSTING, &[merge]), "review");
    assert_eq!(review["verdict"], "contradicted");
    has(&review["evidence"], &["markers remain in README.md"]);
    assert_eq!(rig.wait(&rig.run(TRUSTING, &["echo More >> example; git mv example sample; report"])), 0);
}

#[test]
fn an_edit_lands_even_if_git_was_told_to_overlook_the_file() {
    for (by_user, by_agent) in [
        ("git config core.ignoreStat true", "git add README.md"),
        ("true", "git update-index --assume-unchanged README.md"),
        ("true", "git update-index --skip-worktree README.md"),
        ("true", "git update-index --skip-worktree README.md; git update-index --assume-unchanged README.md"),
    ] {
        let rig = Rig::new();
        rig.sh(by_user);
        assert_eq!(rig.wait(&rig.run(TRUSTING, &[&format!("{by_agent}; echo edited > README.md; report")])), 0);
        assert_eq!(rig.read("README.md"), "edited\n", "{by_user}; {by_agent}");
    }
}

#[test]
fn what_setup_has_told_git_to_overlook_is_no_part_of_the_work() {
    let rig = Rig::new();
    rig.config("setup: git update-index --skip-worktree README.md && echo local > README.md");
    rig.decide(&rig.run("", &["touch work; report"]), "review", "approve");
    assert_eq!(rig.git("show --name-only --format= main"), "work");
}

#[test]
fn an_edit_after_the_review_is_not_lost_though_git_overlooks_it_or_only_the_index_has_it() {
    let rig = Rig::new();
    for (edit, read) in [
        ("git update-index --assume-unchanged README.md; echo mine > README.md", "cat README.md"),
        ("echo mine > README.md; git add README.md; git show HEAD:README.md > README.md", "git show :README.md"),
    ] {
        let task = rig.run("", &["touch $BGSUP_TASK; report"]);
        let review = rig.ask(&task, "review");
        let dir = rig.task(&task)["dir"].as_str().unwrap().to_owned();
        rig.sh(&format!("cd '{dir}'; {edit}"));
        rig.output(&format!("approve {}", review["id"]));
        rig.wait(&task);
        assert_eq!(rig.sh(&format!("cd '{dir}' && {read}")).trim(), "mine");
    }
}

#[test]
fn a_stash_that_the_agent_took_is_put_back_and_the_work_that_holds_it_waits() {
    for (stash, take) in [
        ("echo mine >> README.md; git stash -q", "git stash pop -q; echo more >> README.md"),
        ("echo mine > notes; git stash -qu -m Notes", "git stash pop -q; git gc -q --prune=now"),
        ("echo mine >> README.md; git stash -q", "git stash apply -q"),
        ("git rm -q README.md; git stash -q", "git stash pop -q"),
        ("echo mine >> README.md; git stash -q; git pack-refs --all", "git stash pop -q; git pack-refs --all"),
        ("sed -i 2d README.md; git stash -q", "git stash pop -q; echo more >> README.md"),
    ] {
        let rig = Rig::new().with_identity();
        rig.sh(stash);
        let before = rig.git("stash list '--format=%H %gs'");
        let review = rig.ask(&rig.run(TRUSTING, &[&format!("{take}; report")]), "review");
        has(warnings(&review)[0], &["holds changes from your stash"]);
        assert_eq!(rig.git("stash list '--format=%H %gs'"), before);
    }
}

#[test]
fn a_stash_that_the_user_makes_during_the_turn_is_put_back_too() {
    let rig = Rig::new().with_identity();
    rig.run(TRUSTING, &["gate on; git stash pop -q; report"]);
    rig.prompt("t1", 1);
    rig.sh("echo mine >> README.md; git stash -q -m Late");
    until("it is held", || (!rig.git("for-each-ref refs/bgsup/tasks/t1/stashes").is_empty()).then_some(()));
    rig.open_gate("on");
    has(&rig.ask("t1", "review")["warnings"], &["On main: Late"]);
    assert_eq!(rig.git("stash list --format=%gs"), "On main: Late");
}

#[test]
fn a_stash_is_put_back_after_a_crash_too_and_one_that_the_user_dropped_is_not() {
    let rig = Rig::new().with_identity();
    rig.sh("echo dropped >> README.md; git stash -q -m Dropped; echo taken >> README.md; git stash -q -m Taken");
    rig.run("", &["git stash pop -q; hang"]);
    rig.trace("t1.hangs");
    rig.git("stash drop -q");
    rig.kill_daemon();
    until("it is put back", || rig.ok("show t1").contains("put back").then_some(()));
    assert_eq!(rig.git("stash list --format=%gs"), "On main: Taken");
    has(rig.ok("show t1"), &["(On main: Dropped) vanished", "git stash apply refs/bgsup/saved/t1-"]);
}

#[test]
fn a_stash_that_the_user_popped_is_theirs_even_if_it_reaches_the_work() {
    let rig = Rig::new().with_identity();
    rig.sh("echo mine >> README.md; git stash -q");
    rig.run(TRUSTING, &["gate on; git merge -q main; touch work; report"]);
    rig.prompt("t1", 1);
    rig.sh("git stash pop -q; git commit -qam Mine");
    rig.open_gate("on");
    assert_eq!((rig.wait("t1"), rig.git("stash list").as_str()), (0, ""));
    lacks(rig.ok("show t1"), &["stash"]);
}

#[test]
fn a_turn_that_ends_on_a_branch_of_the_users_is_remarked_on() {
    let rig = Rig::new().with_identity();
    rig.git("switch -qc other");
    rig.run("--base main", &["git checkout -q main; git commit -q --allow-empty -m Direct; report"]);
    has(&rig.ask("t1", "review")["detail"], &["ended on your branch main"]);
}

#[test]
fn children_and_steps_are_accepted_with_their_warnings_which_go_up() {
    let rig = Rig::new();
    rig.config("delegation: {auto_approve: true}");
    rig.script("t2", &["ask 'May I?'; echo KEY=1 | tee .env > gone.pem; report"]);
    rig.run(TRUSTING, &["delegate Part parallel", "rm gone.pem; report"]);
    let review = rig.ask("t1", "review");
    assert_eq!((&rig.task("t2")["state"], warnings(&review).len()), (&json!("done"), 2));
    has(&review["warnings"], &["t2 reported without waiting", ".env is named"]);

    let step = "prompt: Work, auto_accept: true, checks: 'true'";
    std::fs::write(rig.scratch("plan.yaml"), format!("steps: [{{id: a, {step}}}, {{id: b, after: a, {step}}}]"))
        .unwrap();
    rig.script("t3", &["ask 'Shall I?'; touch work; report"]);
    rig.ok(&format!("plan '{}'", rig.scratch("plan.yaml").display()));
    assert_eq!(warnings(&rig.ask("t4", "review")), ["t3 reported without waiting for an answer to: Shall I?"]);
}

fn ignoring() -> Rig {
    let rig = Rig::new();
    rig.write(".gitignore", "lib/\n*.local.sh\nnode_modules\n.venv\nbuild\n*.log\n");
    rig.write(".worktreeinclude", "included.local.sh\n");
    rig.write("run.sh", "");
    rig.write("included.local.sh", "");
    rig.commit();
    rig
}

#[test]
fn an_ignored_source_file_is_named_left_out_of_the_checks_and_kept_outside_git() {
    let rig = ignoring();
    let write = "mkdir -p src/lib; echo 'SECRET=1' > src/lib/util.sh; echo '. ./src/lib/util.sh' > app.sh; report";
    rig.run("--retries 1 --check 'sh app.sh'", &[write, "test -e src/lib/util.sh && report"]);
    has(rig.prompt("t1", 2), &["src/lib/util.sh: git ignores it"]);
    let review = rig.decide("t1", "review", "approve --anyway");
    assert_eq!(review["verdict"], "contradicted");
    has(&review["evidence"], &["src/lib/util.sh", "not merged"]);

    let rescued = rig.state_dir().join("kept/t1");
    has(&rig.task("t1")["status"], &["Merged into main", rescued.to_str().unwrap()]);
    assert_eq!(
        (fs::read_to_string(rescued.join("src/lib/util.sh")).unwrap().as_str(), rig.dir_of("t1").exists()),
        ("SECRET=1\n", false)
    );
    lacks(rig.sh("git cat-file --batch --batch-all-objects | tr -cd '[:print:]'"), &["SECRET"]);
}

#[test]
fn what_was_installed_built_brought_or_delivered_is_not_named_as_a_source_that_git_ignores() {
    let rig = ignoring();
    rig.config("setup: touch setup.local.sh");
    let files = "node_modules/x/a.sh .venv/bin/a.sh build/a.sh lib/build/a.sh a.log delivered.local.sh";
    let script = format!(
        "for f in {files}; do mkdir -p $(dirname $f); touch $f; done; report 'deliverables: delivered.local.sh'"
    );
    rig.run("--check 'ls setup.local.sh included.local.sh && touch check.local.sh'", &[&script]);
    for _ in 0..2 {
        let review = rig.decide("t1", "review", "reject -m Again");
        assert_eq!(review["verdict"], "verified");
        lacks(&review["evidence"], &["\"ignored\""]);
    }
}

#[test]
fn a_file_that_format_2_had_set_aside_for_its_checks_comes_back_and_clean_keeps_it() {
    let rig = ignoring();
    rig.ask(&rig.run("", &["ask 'Colour?'"]), "question");
    let aside = rig.state_dir().join("aside/t1");
    fs::create_dir_all(aside.join("files")).unwrap();
    fs::write(aside.join("set-aside"), "work.local.sh\0").unwrap();
    fs::write(aside.join("files/work.local.sh"), "hours\n").unwrap();
    rig.ok("cancel t1");
    has(rig.ok("clean"), &["kept/t1"]);
    assert_eq!(fs::read_to_string(rig.state_dir().join("kept/t1/work.local.sh")).unwrap(), "hours\n");
}

#[test]
fn an_ignored_source_file_is_kept_wherever_it_lies_and_whoever_had_its_name() {
    for (before, file, options) in [
        ("mkdir -p src/cache; touch src/cache/a.sh", "src/cache/k.local.sh", "--deliverable src"),
        (":", "made.local.sh", "--check 'test -e made.local.sh || touch made.local.sh'"),
        (":", "taken.local.sh", "--check true"),
    ] {
        let rig = ignoring().with_identity();
        rig.sh(&format!("{before}; git add .; git commit -q --allow-empty -m More"));
        rig.run(options, &["touch work; report", &format!("echo hours > {file}; report")]);
        rig.decide("t1", "review", "reject -m Again");
        has(&rig.ask("t1", "review")["evidence"], &[file, "git ignores it"]);
        rig.sh("echo users > taken.local.sh; git add -f taken.local.sh; git commit -qm Taken");
        rig.decide("t1", "review", "approve");
        has(rig.ok("clean") + &rig.ok("show t1"), &["kept/t1"]);
        assert_eq!(fs::read_to_string(rig.state_dir().join("kept/t1").join(file)).unwrap(), "hours\n");
    }
}

#[test]
fn a_plans_review_names_the_ignored_files_of_its_steps() {
    let rig = ignoring();
    fs::write(rig.scratch("plan.yaml"), "steps: [{id: a, prompt: Work}, {id: b, after: a, prompt: Work}]").unwrap();
    rig.script("all", &["touch $BGSUP_TASK $BGSUP_TASK.local.sh; report"]);
    rig.ok(&format!("plan '{}'", rig.scratch("plan.yaml").display()));
    has(&rig.ask("t2", "review")["evidence"], &["t1.local.sh", "t2.local.sh"]);
}

#[test]
fn what_the_target_stops_ignoring_does_not_become_the_agents_work() {
    let rig = ignoring().with_identity();
    rig.run("--check true", &["mkdir node_modules; touch node_modules/x work; report", "report"]);
    rig.ask("t1", "review");
    rig.sh("rm included.local.sh; echo other > .gitignore; git commit -qam Other");
    rig.ok("recheck t1");
    rig.decide("t1", "review", "reject -m Again");
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.git("show --name-only --format= main"), "work");
}

#[test]
fn a_check_that_rewrites_the_work_is_said_to() {
    let rig = Rig::new();
    rig.run("--check 'echo formatted > work'", &["echo raw > work; report"]);
    has(&rig.decide("t1", "review", "approve")["evidence"], &["rewrote it"]);
    assert_eq!(rig.read("work"), "raw\n");
}
