//! What lands: the target that was meant, a tree that passed, and nothing that the user is in the middle of.

use serde_json::{Value, json};

use crate::support::{BINARY, Rig, has, lacks, until};

/// Two tasks in review that pass alone: one renames a function, and the other calls it by its old name.
fn break_together(config: &str, options: &str) -> Rig {
    let rig = Rig::new();
    rig.write("lib.sh", "old() { :; }");
    rig.write("a.use", ". ./lib.sh");
    rig.commit();
    rig.config(&format!(
        "checks: ['echo check >> $SCRIPTS/$BGSUP_TASK.ran; for f in *.use; do sh $f || exit; done']\n{config}"
    ));
    rig.run("", &["echo 'new() { :; }' > lib.sh; report"]);
    // The slot is then last set up for t2.
    rig.ask("t1", "review");
    rig.run(options, &["echo '. ./lib.sh; old' > b.use; report", "echo '. ./lib.sh; new' > b.use; report"]);
    for task in ["t1", "t2"] {
        assert_eq!(rig.ask(task, "review")["verdict"], "verified");
    }
    rig.decide("t1", "review", "approve");
    rig
}

fn wait_for_status(rig: &Rig, task: &str, expected: &str) {
    until(&format!("{task} is {expected}"), || (rig.task(task)["status"] == expected).then_some(()));
}

#[test]
fn work_that_fails_with_what_landed_meanwhile_comes_back_and_names_that() {
    let rig = break_together("setup: echo setup >> $SCRIPTS/$BGSUP_TASK.ran", "");
    let output = rig.output(&format!("approve {}", rig.ask("t2", "review")["id"]));
    has(String::from_utf8_lossy(&output.stderr), &["t2: in review"]);
    let review = rig.ask("t2", "review");
    assert_eq!(
        (&review["verdict"], &review["behind"], rig.landed("main").len()),
        (&json!("contradicted"), &json!(0), 1)
    );
    has(&review["evidence"], &["1 commit landed since", "Task number 1 (t1)", "old: not found"]);
    // Each has its worktree and the slot set up, and is checked. Then t2 fails, the target passes, and t2 fails again.
    let (first, landing) = ("setup\nsetup\ncheck\n", "check\nsetup\ncheck\nsetup\ncheck\n");
    assert_eq!([rig.trace("t1.ran"), rig.trace("t2.ran")], [first.into(), format!("{first}{landing}")]);

    rig.decide("t2", "review", "reject -m Mend");
    has(rig.prompt("t2", 2), &["Task number 1 (t1)"]);
    rig.decide("t2", "review", "approve");
    assert_eq!(rig.git("show --name-only --format= main"), "b.use");
}

#[test]
fn with_retries_it_goes_back_to_the_agent_and_then_to_a_new_review() {
    let rig = break_together("", "--retries 1");
    rig.comes_back("t2", "review", "approve");
    has(rig.prompt("t2", 2), &["old: not found"]);
    assert_eq!((&rig.ask("t2", "review")["verdict"], rig.landed("main").len()), (&json!("verified"), 1));
}

#[test]
fn a_kept_branch_is_checked_against_the_target_too_even_after_clean() {
    let rig = break_together("", "");
    rig.decide("t2", "review", "approve --no-merge");
    rig.ok("clean");
    has(rig.refused("merge t2"), &["nothing was merged"]);
    assert_eq!(rig.decide("t2", "review", "approve --anyway")["verdict"], "contradicted");
    assert_eq!(rig.landed("main").len(), 2, "the human may accept it all the same");
}

#[test]
fn a_kept_branch_that_the_user_is_on_does_not_move_under_them() {
    let rig = Rig::new();
    rig.decide(&rig.run("--check true", &["touch work; report"]), "review", "approve --no-merge");
    rig.ok("clean");
    rig.write("newer", "");
    rig.commit();
    rig.git("switch -q bgsup/t1-task-number-1");
    let checkout = || rig.sh("git rev-parse HEAD; git status --porcelain --branch");
    let before = checkout();
    rig.ok("merge t1");
    assert_eq!((checkout(), rig.git("ls-tree --name-only main").as_str()), (before, "README.md\nnewer\nwork"));
}

#[test]
fn setup_mends_a_check_that_only_lacks_a_new_dependency() {
    let rig = Rig::new();
    rig.write(".gitignore", "node_modules\n");
    rig.write("needs", "one");
    rig.commit();
    rig.config("setup: mkdir -p node_modules; cp needs node_modules\nchecks: cmp needs node_modules/needs");
    let review = rig.ask(&rig.run("", &["touch work; report"]), "review");
    rig.write("needs", "two");
    rig.commit();
    rig.decide("t1", "review", "approve");
    assert_eq!((rig.wait("t1"), rig.git("show --name-only --format= main").as_str()), (0, "work"));
    has(rig.git("log -1 main"), &[&format!("Bgsup-Reviewed: {}", review["commit"].as_str().unwrap())]);
}

#[test]
fn what_a_second_setup_makes_stays_for_later_turns_and_is_no_work() {
    let rig = Rig::new();
    rig.config("setup: cp README.md installed\nchecks: cmp README.md installed");
    rig.ask(&rig.run("", &["echo $BGSUP_TURN > work; report"]), "review");
    rig.write("README.md", "newer");
    rig.commit();
    rig.ok("recheck t1");
    for decision in ["reject -m Again", "approve"] {
        assert_eq!(rig.decide("t1", "review", decision)["verdict"], "verified");
    }
    assert_eq!(rig.git("show --name-only --format= main"), "work");
}

#[test]
fn a_catch_up_keeps_the_work_outside_a_sparse_cone_and_the_rest_out_of_it() {
    let rig = Rig::new().with_identity();
    rig.sh(
        "mkdir src docs; touch src/a docs/old docs/gone; git add .; git commit -qm More; git sparse-checkout set src",
    );
    rig.ask(&rig.run("--check 'test -e docs/new'", &["mkdir docs; touch docs/new; report"]), "review");
    rig.sh("git sparse-checkout disable; echo edit > docs/old; rm docs/gone; touch docs/added; git add .; git commit -qm Docs
        git sparse-checkout set src");
    rig.decide("t1", "review", "approve");
    assert_eq!([rig.git("show --name-status --format= main"), rig.git("status --porcelain")], ["A\tdocs/new", ""]);
    rig.assert_no_debris();
}

#[test]
fn files_folders_links_and_modes_may_turn_into_each_other_and_be_put_back() {
    for is_overtaken in [false, true] {
        let rig = Rig::with_traps().with_identity();
        rig.sh("mkdir folder; touch folder/a file tool; ln -s file link; git add .; git commit -qm More");
        let script = "rm -r folder file link; ln -s . folder; mkdir file; touch file/b link; chmod +x tool; report";
        rig.ask(&rig.run("--check true", &[script]), "review");
        rig.sh("git commit -q --allow-empty -m Later; echo later >> README.md; git commit -qam Later");
        if is_overtaken {
            rig.trap(1, "*update-ref*refs/heads/main*", "$REAL_GIT switch -qc feature");
        }
        rig.decide("t1", "review", "approve");
        assert_eq!((rig.landed("main").len(), rig.git("status --porcelain").as_str()), (1, ""));
        assert_eq!(rig.dir.join("folder").is_symlink(), !is_overtaken);
    }
}

#[test]
fn a_worktree_of_the_users_that_git_has_lost_is_not_left_behind() {
    let rig = Rig::new();
    rig.sh("git worktree add -q -b feature ../linked");
    rig.ask(&rig.run("--base feature", &["touch work; report"]), "review");
    rig.sh("mv ../linked ../moved");
    rig.comes_back("t1", "review", "approve");
    has(&rig.ask("t1", "conflict")["detail"], &["git worktree repair"]);
    rig.sh("git worktree repair ../moved");
    rig.decide("t1", "conflict", "approve");
    assert_eq!(rig.sh("cd ../moved; git status --porcelain; ls"), "README.md\nwork");
}

#[test]
fn work_that_was_stacked_on_a_merged_task_can_follow_it() {
    let rig = Rig::new();
    rig.ask(&rig.run("", &["touch one; report"]), "review");
    rig.ask(&rig.run("--base bgsup/t1-task-number-1", &["touch two; report"]), "review");
    for task in ["t1", "t2"] {
        rig.decide(task, "review", "approve");
    }
    assert_eq!(rig.git("ls-tree --name-only main"), "README.md\none\ntwo");
}

#[test]
fn work_accepted_in_spite_of_a_check_is_held_only_for_another() {
    for (file, state) in [("harmless", "done"), ("poison", "in_review")] {
        let rig = Rig::new();
        rig.ask(&rig.run("--check false --check '! test -e poison'", &["touch work; report"]), "review");
        rig.write(file, "");
        rig.commit();
        assert_eq!(rig.output("approve t1 --anyway").status.success(), state == "done");
        assert_eq!(rig.task("t1")["state"], state);
    }
}

#[test]
fn the_checks_run_on_the_caught_up_work_and_the_review_stays_current() {
    let rig = Rig::new();
    rig.run("--check 'test -e newer'", &["gate on; echo theirs > README.md; report"]);
    rig.prompt("t1", 1);
    rig.write("newer", "");
    rig.commit();
    rig.open_gate("on");
    let prospects = || {
        let review = rig.ask("t1", "review");
        json!([review["verdict"], review["target"], review["behind"], review["conflicts"], review["overlaps"]])
    };
    assert_eq!(prospects(), json!(["verified", "main", 0, [], []]));
    lacks(rig.ok("diff t1"), &["newer"]);

    rig.ask(&rig.run("", &["echo other > README.md; ask Colour?"]), "question");
    rig.ask(&rig.run("", &["touch apart; report"]), "review");
    rig.git("rm -q newer");
    rig.commit();
    assert_eq!(prospects(), json!(["verified", "main", 1, [], ["t2"]]));
    rig.ok("recheck t1");
    assert_eq!(prospects(), json!(["contradicted", "main", 0, [], ["t2"]]));
    rig.ok("cancel t2");
    rig.write("README.md", "mine");
    rig.commit();
    assert_eq!(prospects(), json!(["contradicted", "main", 1, ["README.md"], []]));
    has(rig.refused("recheck t2"), &["already ended"]);
}

#[test]
fn work_that_cannot_catch_up_is_reviewed_as_it_is_and_yes_raises_the_conflict() {
    let rig = Rig::new();
    rig.run("--check 'grep -x theirs README.md'", &["gate on; echo theirs > README.md; report"]);
    rig.prompt("t1", 1);
    rig.write("README.md", "mine");
    rig.commit();
    rig.open_gate("on");
    let review = rig.comes_back("t1", "review", "approve");
    assert_eq!([&review["verdict"], &review["conflicts"]], [&json!("verified"), &json!(["README.md"])]);
    has(&rig.ask("t1", "conflict")["summary"], &["conflicts with main"]);
}

#[test]
fn a_target_that_was_rewritten_gets_only_the_reviewed_change() {
    let rig = Rig::new().with_identity();
    rig.sh("touch dropped; git add .; git commit -qm Dropped");
    rig.ask(&rig.run("--check true", &["touch work; report"]), "review");
    rig.sh("git reset -q --hard HEAD^");
    rig.ok("recheck t1");
    rig.sh("git merge -q ORIG_HEAD");
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.git("ls-tree --name-only main"), "README.md\ndropped\nwork");
}

#[test]
fn checks_take_turns_landing_work_goes_first_and_each_can_be_watched() {
    let rig = Rig::new();
    rig.config(
        "checks: echo $BGSUP_TASK | tee -a $SCRIPTS/order; until [ -e $SCRIPTS/$BGSUP_TASK.open ]; do sleep 0.02; done",
    );
    rig.open_gate("t1");
    rig.ask(&rig.run("", &["touch one; report"]), "review");
    rig.write("newer", "");
    rig.commit();
    rig.run("", &["report"]);
    until("the output shows", || rig.ok("logs t2").contains("\n  t2").then_some(()));
    has(&rig.task("t2")["status"], &["being checked: echo $BGSUP_TASK"]);
    wait_for_status(&rig, &rig.run("", &["report"]), "waits to be checked");
    rig.decide("t1", "review", "approve --no-wait");
    wait_for_status(&rig, "t1", "waits to be checked again");

    for gate in ["t3", "t2"] {
        rig.open_gate(gate);
    }
    rig.ask("t3", "review");
    assert_eq!((rig.wait("t1"), rig.trace("order").as_str()), (0, "t1\nt2\nt1\nt3\n"));
}

#[test]
fn work_that_waits_in_the_queue_can_be_cancelled_and_then_never_lands() {
    let rig = Rig::new();
    rig.config("checks: test ! -e newer || until [ -e $SCRIPTS/on.open ]; do sleep 0.02; done");
    for file in ["one", "two", "three"] {
        rig.ask(&rig.run("", &[&format!("touch {file}; report")]), "review");
    }
    rig.write("newer", "");
    rig.commit();
    for task in ["t1", "t2", "t3"] {
        rig.decide(task, "review", "approve --no-wait");
    }
    wait_for_status(&rig, "t3", "waits to be merged after t1");
    rig.ok("cancel t2");
    rig.ok("cancel t1");
    rig.open_gate("on");
    assert_eq!((rig.wait("t3"), rig.landed("main")), (0, vec!["Task number 3".into()]));
}

#[test]
fn each_unfinished_task_on_the_machine_has_its_own_ports_and_knows_the_checkout() {
    let rig = Rig::new();
    let mut other = Rig::new();
    other.env.insert("BGSUP_HOME".into(), rig.env["BGSUP_HOME"].clone());
    let note = "echo $BGSUP_PORT $BGSUP_CHECKOUT >> $SCRIPTS/$BGSUP_TASK.saw";
    rig.config(&format!("setup: {note}\nchecks: {note}"));
    let mut blocks = std::collections::BTreeSet::new();
    for rig in [&rig, &rig, &other] {
        let task = rig.run("", &[&format!("{note}; report")]);
        rig.ask(&task, "review");
        rig.ok("daemon stop");
        rig.ok(&format!("recheck {task}"));
        let saw = rig.trace(&format!("{task}.saw"));
        let (port, checkout) = saw.lines().next().unwrap().split_once(' ').unwrap();
        assert_eq!((saw.as_str(), checkout), (&*format!("{port} {checkout}\n").repeat(5), rig.dir.to_str().unwrap()));
        assert!(blocks.insert(port.parse::<u16>().unwrap() / 10) && port.ends_with('0'));
    }
    rig.ok("cancel t1");
    assert_eq!(std::fs::read_dir(rig.home.join("ports")).unwrap().count(), 2);
}

#[test]
fn the_target_is_the_branch_that_the_task_was_queued_on() {
    let rig = Rig::new();
    rig.ok("stop --all");
    rig.run("--auto-accept --check true", &["test ! -e elsewhere && touch work; report"]);
    rig.git("switch -qc release");
    rig.write("elsewhere", "");
    rig.commit();
    rig.ok("resume --all");
    assert_eq!((rig.wait("t1"), rig.git("ls-tree --name-only main").as_str()), (0, "README.md\nwork"));
    assert_eq!((rig.landed("release"), rig.git("status --porcelain")), (vec![], String::new()));
}

#[test]
fn a_task_keeps_the_projects_settings_across_a_switch_and_takes_up_edits_on_its_target() {
    let rig = Rig::new();
    let checks = |review: Value| {
        let checks = review["evidence"].as_array().unwrap().iter().filter(|found| found["test"] == "check");
        checks.map(|check| format!("{} {}", check["claim"].as_str().unwrap(), check["ok"])).collect::<Vec<_>>()
    };
    rig.git("branch old");
    rig.write(".bgsup.yaml", "checks: [sleep 600]");
    rig.commit();
    rig.ok("trust");
    rig.run("", &["gate on; touch work; report"]);
    rig.git("switch -q old");
    rig.config("check_timeout: 1s");
    rig.ok("ls");
    rig.open_gate("on");
    assert_eq!(checks(rig.ask("t1", "review")), ["sleep 600 false"], "the user's own file applies anywhere");

    rig.config("");
    rig.git("switch -q main");
    rig.write(".bgsup.yaml", "checks: ['true', 'false']");
    rig.ok("trust");
    rig.comes_back("t1", "review", "approve --anyway");
    assert_eq!(checks(rig.ask("t1", "review")), ["true true", "false false"], "a new check runs before it lands");
}

#[test]
fn whoever_comes_after_unmerged_work_is_told_where_that_is() {
    let rig = Rig::new();
    rig.run("--auto-accept", &["touch kept; report"]);
    rig.run("--auto-accept --check true", &["touch merged; report"]);
    rig.run("--after t1 --after t2", &["test -e merged && report"]);
    let words = "without the work of t1, which is on bgsup/t1-task-number-1";
    let detail = &rig.ask("t3", "review")["detail"];
    has(detail, &[words]);
    lacks(detail, &["work of t2"]);
    assert_eq!(rig.prompt("t3", 1).matches("not merged").count(), 1);
    has(rig.prompt("t3", 1), &["`bgsup/t1-task-number-1`"]);
}

#[test]
fn a_switch_to_a_new_branch_in_the_middle_leaves_the_work_on_main_and_the_checkout_clean() {
    let switch = "env -u GIT_INDEX_FILE $REAL_GIT switch -qc feature";
    let just_after = format!("git_itself \"$@\" && {switch}; exit");
    let moving = "*update-ref*refs/heads/main*";
    for (moment, accident, has_it) in
        [("*read-tree -m*", switch, false), (moving, switch, false), (moving, &just_after, true)]
    {
        let rig = Rig::with_traps();
        rig.ask(&rig.run("", &["touch work; echo new > README.md; report"]), "review");
        rig.trap(1, moment, accident);
        rig.ok("approve a1");
        assert_eq!((rig.landed("main").len(), rig.git("status --porcelain --branch").as_str()), (1, "## feature"));
        assert_eq!(rig.dir.join("work").exists(), has_it, "{moment}");
    }
}

#[test]
fn a_landing_waits_for_a_switch_that_is_under_way() {
    for (from, to) in [("main", "other"), ("other", "main")] {
        let rig = Rig::new().with_identity();
        rig.sh("echo '*.slow filter=slow' > .gitattributes; echo 1 > a.slow; git add .; git commit -qm One
            git switch -qc other; echo 2 > a.slow; git commit -qam Two");
        rig.ask(&rig.run("--base main", &["touch work; report"]), "review");
        rig.git(&format!("switch -q {from}"));
        let slow = "touch $SCRIPTS/switching; until [ -e $SCRIPTS/on.open ]; do sleep 0.02; done; cat";
        let mut switch = rig.command("git", &format!("-c 'filter.slow.smudge={slow}' switch -q {to}")).spawn().unwrap();
        rig.trace("switching");
        let mut approve = rig.command(BINARY, "approve a1").spawn().unwrap();
        wait_for_status(&rig, "t1", "being merged");
        rig.open_gate("on");
        assert!(switch.wait().unwrap().success() && approve.wait().unwrap().success());
        assert_eq!((rig.landed("main").len(), rig.landed("other").len()), (1, 0));
        assert_eq!((rig.git("status --porcelain").as_str(), rig.dir.join("work").exists()), ("", to == "main"));
    }
}

#[test]
fn whatever_of_the_users_is_in_the_way_is_an_ask_and_stays_as_it_is() {
    for (in_the_way, words, cleared) in [
        ("echo mine > README.md; git add README.md", "README.md", "git reset -q --hard"),
        ("rm README.md", "README.md", "git restore README.md"),
        ("echo new > .git/info/exclude; echo mine > new", "new", "rm new"),
        ("echo deep > .git/info/exclude; echo mine > deep", "deep", "rm deep"),
        (
            "git update-index --skip-worktree README.md; echo mine > README.md",
            "README.md",
            "git update-index --no-skip-worktree README.md; git restore README.md",
        ),
        ("GIT_SEQUENCE_EDITOR='echo break >>' git rebase -qi --root", "rebase", "git rebase --continue"),
    ] {
        let rig = Rig::new().with_identity();
        rig.ask(&rig.run("", &["echo theirs | tee new > README.md; mkdir deep; touch deep/er; report"]), "review");
        rig.sh(&format!("mkdir -p .git/info; {in_the_way}"));
        let checkout =
            || rig.sh("git status --porcelain --ignored; git rev-parse main; cat README.md new deep 2>&1 || true");
        let before = checkout();
        rig.refused("approve a1");
        has(&rig.ask("t1", "conflict")["detail"], &[words]);
        assert_eq!(checkout(), before);
        rig.sh(cleared);
        rig.decide("t1", "conflict", "approve");
        assert_eq!((rig.landed("main").len(), rig.git("status --porcelain").as_str()), (1, ""), "{in_the_way}");
    }
}

#[test]
fn clean_leaves_the_worktree_of_a_task_that_is_taken_up_meanwhile() {
    // Before its removal is recorded, and after.
    for moment in ["*/t1 *add --all*", "*for-each-ref*"] {
        let rig = Rig::with_traps();
        rig.config("setup: touch junk");
        rig.run("--auto-accept --check true", &["touch first; report", "test -e first && touch second; report"]);
        rig.wait("t1");
        rig.trap(1, moment, "env -u BGSUP_TOKEN bgsup send t1 More");
        rig.output("clean");
        assert!(rig.has_sprung());
        assert_eq!(rig.wait("t1"), 0);
        assert!(rig.dir_of("t1").join("second").exists(), "{moment}");
    }
}
