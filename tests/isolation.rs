//! Worktrees, evidence and merging, on real repositories.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Rig, has, lacks, until};

const EDIT: &str = "sed -i s/two/TWO/ README.md; echo new > 'né w.txt'; report 'deliverables: README.md, né w.txt'";

fn findings(review: &Value) -> Vec<String> {
    let line = |finding: &Value| {
        format!(
            "{} {}: {}",
            if finding["ok"] == true { "ok" } else { "NO" },
            finding["claim"].as_str().unwrap(),
            finding["detail"].as_str().unwrap()
        )
    };
    review["evidence"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn work_is_isolated_then_merged_as_one_commit_onto_a_branch_that_moved() {
    let rig = Rig::new();
    rig.run("", &["echo draft > draft.txt; report", &format!("rm draft.txt; {EDIT}")]);
    rig.decide("t1", "review", "reject -m Again");
    rig.ask("t1", "review");
    let dir = rig.dir_of("t1");
    assert!(dir.starts_with(&rig.home) && rig.task("t1")["branch"] == "bgsup/t1-task-number-1");
    assert_eq!((rig.git("status --porcelain").as_str(), rig.read("README.md").as_str()), ("", "one\ntwo\nthree\n"));
    rig.write("other.txt", "theirs");
    rig.commit();
    rig.write("other.txt", "uncommitted");
    let diff = rig.ok("diff t1");
    has(&diff, &["+TWO", "né w.txt"]);
    lacks(&diff, &["other.txt", "draft"]);
    rig.decide("t1", "review", "approve");
    assert_eq!(
        [rig.git("rev-list --count main"), rig.git("show --name-only --format=%s -z main"), rig.read("other.txt")],
        ["3", "Task number 1\0\nREADME.md\0né w.txt\0", "uncommitted"]
    );
    assert_eq!(
        (dir.exists(), rig.git("branch --format=%(refname:short)").as_str(), rig.ok("diff t1")),
        (false, "main", diff)
    );
    rig.git("-c user.name=T -c user.email=t@example.com revert --no-edit HEAD");
    assert_eq!(rig.read("README.md"), "one\ntwo\nthree\n");
}

#[test]
fn a_task_goes_back_to_the_branch_that_it_started_from() {
    let mut rig = Rig::new();
    let main = rig.dir.clone();
    let linked = rig.scratch("linked");
    rig.git("branch release");
    rig.run("--base release", &["echo 1 > one; report"]);
    rig.decide("t1", "review", "approve");
    rig.git(&format!("worktree add -q -b feature '{}'", linked.display()));
    rig.dir = linked.join("sub");
    rig.write("unsaved.txt", "");
    has(String::from_utf8_lossy(&rig.output("run Work").stderr), &["uncommitted changes are left behind"]);
    rig.script("t2", &["echo 2 > two; report"]);
    rig.decide("t2", "review", "reject -m More");
    rig.decide("t2", "review", "approve");
    has(rig.prompt("t2", 1), &["its folder sub"]);
    assert!(linked.join("two").exists());
    rig.dir = main;
    assert_eq!(
        ["main", "release", "feature"].map(|branch| rig.git(&format!("ls-tree --name-only {branch}"))),
        ["README.md", "README.md\none", "README.md\ntwo"]
    );
    has(rig.refused("run --base nowhere Work"), &["`nowhere` is not a branch or commit"]);
}

#[test]
fn a_kept_branch_can_be_merged_later() {
    for (setup, config, approve) in [
        ("checkout -q --detach", "", "approve"),
        ("status", "land: keep", "approve"),
        ("status", "", "approve --no-merge"),
    ] {
        let rig = Rig::new();
        rig.git(setup);
        rig.config(config);
        rig.run("", &[EDIT]);
        rig.decide("t1", "review", approve);
        assert_eq!((rig.wait("t1"), rig.git("rev-list --count HEAD").as_str()), (0, "1"));
        has(rig.git("show bgsup/t1-task-number-1:README.md"), &["TWO"]);
        rig.git("checkout -q main");
        rig.ok("merge t1");
        has(rig.read("README.md"), &["TWO"]);
        has(rig.refused("merge t1"), &["already merged"]);
    }
}

#[test]
fn in_place_nothing_is_staged_and_changes_count_from_the_start() {
    let unborn = Rig::bare();
    unborn.git("init -q");
    for (rig, options) in [(Rig::new(), "--here"), (Rig::bare(), ""), (unborn, "")] {
        rig.write("before.txt", "mine");
        let tracked = || rig.command("git", "ls-files --stage").output().unwrap().stdout;
        let before = tracked();
        rig.run(options, &["echo made > made.txt; report 'deliverables: made.txt, before.txt'"]);
        assert_eq!(
            findings(&rig.ask("t1", "review")),
            ["ok made.txt: present, changed", "ok before.txt: present, unchanged"]
        );
        has(
            String::from_utf8_lossy(&rig.output(&format!("run {options} Other")).stderr),
            &["shares this directory with t1"],
        );
        has(rig.ok("diff t1"), &["+made"]);
        rig.decide("t1", "review", "approve");
        assert_eq!(
            (rig.dir_of("t1"), rig.read("made.txt").as_str(), tracked(), rig.wait("t1")),
            (rig.dir.clone(), "made\n", before, 0)
        );
    }
}

#[test]
fn included_files_are_copied_and_a_failed_setup_is_an_ask() {
    let rig = Rig::new();
    for (path, content) in
        [(".gitignore", ".env\nbig\n"), (".worktreeinclude", ".env\n"), ("app/.env", "KEY"), ("big", "")]
    {
        rig.write(path, content);
    }
    rig.commit();
    rig.config("setup: echo installing; test -e $SCRIPTS/on.open && test -e app/.env && ! test -e big");
    rig.run("", &["report"]);
    has(&rig.ask("t1", "setup")["detail"], &["installing", "exit status 1"]);
    assert_eq!(rig.task("t1")["turns"], 0);
    rig.open_gate("on");
    rig.decide("t1", "setup", "approve");
    rig.ask("t1", "review");
    let time = |dir: &std::path::Path| dir.join("app/.env").metadata().unwrap().modified().unwrap();
    assert_eq!(time(&rig.dir_of("t1")), time(&rig.dir), "a build would take a newer copy for up to date");
}

#[test]
fn every_claim_is_held_against_the_workspace() {
    let rig = Rig::new();
    rig.config("checks: ['echo fine']\nagents:\n  bot: {SCRIPTED, owns: [docs/**, link, README.md]}\n");
    let script = "mkdir docs; touch docs/a.md docs/b.txt stray; ln -s /etc link; rm README.md
        report 'deliverables: [docs, docs/*.md, README.md, gone.md, ../t1/../../journal.db, link/passwd, Updated the whole guide, Wrote the guide in a.md, Q3 board meeting notes.md, https://example.com/x]\\nmetrics_achieved: 3 pages'";
    rig.run("--deliverable required.md --goal 'Three pages' --check 'echo bad >&2; exit 4'", &[script]);
    let review = rig.ask("t1", "review");
    assert_eq!(
        findings(&review),
        [
            "NO required.md: missing, and required",
            "ok docs: present, changed",
            "ok docs/*.md: present, changed",
            "ok README.md: deleted by the task",
            "NO gone.md: missing",
            "NO ../t1/../../journal.db: outside the workspace, so not followed",
            "NO link/passwd: outside the workspace, so not followed",
            "ok Updated the whole guide: not a path, so not judged",
            "ok Wrote the guide in a.md: not a path, so not judged",
            "NO Q3 board meeting notes.md: missing",
            "ok https://example.com/x: not a path, so not judged",
            "NO owns docs/**, link, README.md: changed outside it: stray",
            "ok link, stray: changed, and not mentioned in the report",
            "ok Three pages: it reports: 3 pages",
            "ok echo fine: exit status 0\nfine",
            "NO echo bad >&2; exit 4: exit status 4\nbad",
        ]
    );
    assert_eq!(review["verdict"], "contradicted");
    has(rig.prompt("t1", 1), &["- Three pages", "required.md", "docs/**"]);
}

#[test]
fn a_check_that_does_not_end_fails_at_its_time_limit_and_is_ended() {
    let rig = Rig::new();
    rig.config("check_timeout: 1s");
    rig.run("--check 'sleep 600'", &[]);
    let review = rig.ask("t1", "review");
    assert_eq!(findings(&review), ["NO sleep 600: timed out after 1s"]);
    assert_eq!((&review["verdict"], rig.processes()), (&json!("contradicted"), vec![]));
}

#[test]
fn auto_accept_merges_only_verified_success_and_retries_come_before_the_human() {
    let rig = Rig::new();
    rig.run("--auto-accept --check true", &["echo 1 > verified; report"]);
    rig.run("--auto-accept", &["echo 2 > unverified; report"]);
    rig.run(
        "--auto-accept --retries 2 --check 'test -e mended || { echo not mended; false; }'",
        &["report", "report", "touch mended; report"],
    );
    assert_eq!(rig.wait(""), 0);
    has(rig.prompt("t3", 2), &["not mended"]);
    assert_eq!(rig.git("ls-tree --name-only main"), "README.md\nmended\nverified");
    for (options, script, verdict) in [
        ("--check true", "report '' partial", "verified"),
        ("--retries 1 --check false", "report", "contradicted"),
        ("--permissions read-only", "touch x; report", "contradicted"),
    ] {
        let task = rig.run(&format!("--auto-accept {options}"), &[script]);
        assert_eq!(rig.ask(&task, "review")["verdict"], verdict);
    }
    assert_eq!(rig.task("t5")["turns"], 2);
}

#[test]
fn accepting_a_failed_report_merges_nothing() {
    let rig = Rig::new();
    rig.run("", &["touch half; report '' failed"]);
    rig.decide("t1", "review", "approve");
    assert_eq!((rig.wait("t1"), rig.git("rev-list --count main").as_str()), (1, "1"));
}

#[test]
fn work_that_changes_after_its_review_is_reviewed_again() {
    let rig = Rig::new();
    rig.run("", &[EDIT]);
    let first = rig.ask("t1", "review");
    fs::write(rig.dir_of("t1").join("late.txt"), "unreviewed").unwrap();
    has(String::from_utf8_lossy(&rig.output("approve a1").stderr), &["Nothing has reached main", "review a2"]);
    let second = rig.ask("t1", "review");
    assert_eq!(rig.git("rev-list --count main"), "1");
    assert_ne!(first["commit"], second["commit"]);
    has(&second["detail"], &["late.txt", "changed after its review"]);
}

#[test]
fn a_conflict_leaves_the_checkout_alone_and_the_agent_resolves_it() {
    let rig = Rig::new();
    rig.run("", &[EDIT, "report", "printf 'one\\nTWO deux\\nthree\\n' > README.md; report"]);
    rig.ask("t1", "review");
    rig.write("README.md", "one\ndeux\nthree\n");
    let checkout = || (rig.git("status --porcelain"), rig.git("rev-parse HEAD"), rig.read("README.md"));
    let dirty = checkout();
    rig.comes_back("t1", "review", "approve");
    has(&rig.ask("t1", "conflict")["detail"], &["README.md", "Commit or stash"]);
    assert_eq!(checkout(), dirty);
    rig.commit();
    let committed = checkout();
    rig.comes_back("t1", "conflict", "approve");
    has(&rig.ask("t1", "conflict")["summary"], &["conflicts with main"]);
    assert_eq!(checkout(), committed);
    rig.decide("t1", "conflict", "approve");
    has(rig.prompt("t1", 2), &["conflict", "| README.md"]);
    has(findings(&rig.decide("t1", "review", "reject -m Resolve")).join("\n"), &["NO conflicts resolved"]);
    rig.decide("t1", "review", "approve");
    assert_eq!(
        (rig.read("README.md").as_str(), rig.git("rev-list --count main").as_str()),
        ("one\nTWO deux\nthree\n", "3")
    );
}

#[test]
fn a_parallel_child_starts_from_its_parents_work_and_merges_between_its_turns() {
    let rig = Rig::new();
    rig.config("delegation: {auto_approve: true}");
    rig.script("t2", &["cp draft.txt copy.txt; echo child > both.txt; report 'deliverables: copy.txt, both.txt'"]);
    let first = "echo v1 > draft.txt; delegate Copy parallel; gate on; test ! -e copy.txt && echo v2 > draft.txt && echo parent > both.txt && report";
    rig.run("", &[first, "grep -q '<<<<<<<' both.txt && echo settled > both.txt && report"]);
    until("t2 waits", || rig.list("ls").get(1).filter(|task| task["status"] == "waits to be merged").cloned());
    lacks(rig.ok("diff t2"), &["draft.txt"]);
    rig.open_gate("on");
    rig.ask("t1", "review");
    has(rig.prompt("t1", 2), &["the work of t2 met a conflict", "| both.txt"]);
    assert_eq!(rig.git("rev-list --count main"), "1");
    rig.decide("t1", "review", "approve");
    assert_eq!(["draft.txt", "copy.txt", "both.txt"].map(|path| rig.read(path)), ["v2\n", "v1\n", "settled\n"]);
    assert_eq!([rig.git("rev-list --count main"), rig.git("worktree list").lines().count().to_string()], ["2", "1"]);
}

#[test]
fn children_are_judged_on_their_own_changes_and_an_optional_one_starts_from_the_base() {
    let rig = Rig::new();
    rig.config("delegation: {auto_approve: true}");
    rig.script("t2", &["touch extra; test ! -e parent.txt && report"]);
    rig.script("t3", &["touch child.txt; report 'deliverables: child.txt' partial"]);
    rig.run("", &["touch parent.txt; delegate Extra optional; delegate Part blocking", "report"]);
    until("the children start", || (rig.list("ls").len() == 3).then_some(()));
    assert_eq!(findings(&rig.decide("t3", "review", "approve")), ["ok child.txt: present, changed"]);
    rig.decide("t2", "review", "approve");
    assert_eq!(rig.git("ls-tree --name-only main"), "README.md\nextra");
    has(&rig.ask("t1", "review")["detail"], &["parent.txt", "child.txt"]);
}

#[test]
fn a_worktree_with_something_unmerged_stays_and_clean_saves_it() {
    let rig = Rig::new();
    rig.write(".gitignore", "out\n");
    rig.commit();
    rig.run("", &["echo built > out; report 'deliverables: out'"]);
    rig.ask("t1", "review");
    rig.config("setup: test $BGSUP_TASK != t2 || echo log > setup.log");
    rig.run("", &["report"]);
    for (task, why) in [("t1", "git ignores the deliverable out"), ("t2", "uncommitted changes")] {
        has(&rig.decide(task, "review", "approve")["detail"], &["The worktree stays", why]);
    }
    for _ in ["t3", "t4"] {
        rig.ask(&rig.run("", &["echo half > half.txt; ask 'Colour?'"]), "question");
    }
    rig.ok("cancel t3");
    rig.ok("clean");
    assert_eq!(["t1", "t2", "t3", "t4"].map(|task| rig.dir_of(task).exists()), [false, false, false, true]);
    let saved = rig.git("for-each-ref --format=%(refname) refs/bgsup/saved");
    assert_eq!(
        saved
            .lines()
            .zip(["out", "setup.log", "half.txt"])
            .map(|(name, file)| rig.git(&format!("show {name}:{file}")))
            .collect::<Vec<_>>(),
        ["built", "log", "half"]
    );
}

#[test]
fn a_follow_up_gets_its_worktree_back_and_so_does_one_deleted_by_hand() {
    let rig = Rig::new();
    rig.run("", &[EDIT, "echo more > more.txt; report", "test -e more.txt && report"]);
    rig.decide("t1", "review", "approve");
    let dir = rig.dir_of("t1");
    rig.ok("send t1 'One more thing'");
    rig.ask("t1", "review");
    assert_eq!(rig.dir_of("t1"), dir);
    lacks(rig.ok("diff t1"), &["README"]);
    fs::remove_dir_all(&dir).unwrap();
    rig.decide("t1", "review", "reject -m Again");
    has(rig.prompt("t1", 3), &["directory was deleted"]);
    lacks(rig.prompt("t1", 2), &["directory was deleted"]);
    has(&rig.decide("t1", "review", "approve")["detail"], &["brought back"]);
    assert_eq!((rig.read("more.txt").as_str(), rig.git("rev-list --count main").as_str()), ("more\n", "3"));
}
