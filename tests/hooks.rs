//! The repository's pre-commit and commit-msg hooks, run by real git.

use serde_json::json;

use crate::support::{Rig, has, lacks, until};

/// Like most, it looks only at what is staged.
const NO_TODO: &str = "! git diff --cached | grep '^+.*TODO' || { echo No TODOs please; exit 1; }";
/// It fails when it has had to rewrite, stages nothing, and leaves a cache.
const FORMATTER: &str =
    "touch cache; for file in $(git diff --cached --name-only); do sed -i 's/  */ /g' $file; done; git diff --quiet";

fn with_hook(name: &str, script: &str) -> Rig {
    let rig = Rig::new().with_identity();
    rig.hook(&format!(".git/hooks/{name}"), script);
    rig.config("commit: {hooks: true}");
    rig
}

#[test]
fn a_refusal_contradicts_and_goes_back_and_a_pass_verifies_nothing() {
    let rig = with_hook("pre-commit", NO_TODO);
    rig.run(
        "",
        &["echo TODO > work; git add .; git commit -q --no-verify -m Mine; report", "echo fine > work; report"],
    );
    assert_eq!(rig.decide("t1", "review", "reject")["verdict"], "contradicted");
    has(rig.prompt("t1", 2), &["hook pre-commit", "No TODOs please"]);
    let review = rig.decide("t1", "review", "approve");
    assert_eq!((&review["verdict"], rig.read("work")), (&json!("unverified"), "fine\n".into()));
    has(rig.ok("logs t1"), &["hook pre-commit: passed"]);
}

#[test]
fn what_a_formatter_rewrites_is_checked_reviewed_and_merged_and_its_leftovers_are_not() {
    let rig = with_hook("pre-commit", FORMATTER);
    rig.run("--check 'grep -qx \"a b\" work'", &["echo 'a    b' > work; report"]);
    let review = rig.ask("t1", "review");
    assert_eq!(review["verdict"], "verified");
    has(&review["evidence"], &["it rewrote work"]);
    has(rig.ok("diff t1"), &["+a b"]);
    rig.decide("t1", "review", "approve");
    assert_eq!((rig.read("work"), rig.git("ls-files")), ("a b\n".into(), "README.md\nwork".into()));
    rig.assert_no_debris();
}

#[test]
fn the_commit_msg_hook_judges_the_message_that_would_land_also_after_an_edit() {
    let rig =
        with_hook("commit-msg", "grep -q ^Change-Id $1 || echo 'Change-Id: I1' >> $1; head -1 $1 | grep -q ^feat:");
    rig.run("--check 'echo >> $SCRIPTS/checked'", &["touch work; report 'commit_message: feat: work'"]);
    let review = rig.ask("t1", "review");
    assert_eq!(review["commit_message"], "feat: work\n\nChange-Id: I1");

    rig.decide("t1", "review", "approve --commit-message Sloppy");
    has(rig.ask("t1", "review"), &["contradicted", "a hook refused it"]);
    rig.decide("t1", "review", "approve --commit-message 'Still sloppy'");
    rig.decide("t1", "review", "approve --commit-message 'feat: better\n\nChange-Id: I1'");
    assert_eq!(rig.landed("main"), ["feat: better"]);
    assert_eq!(rig.trace("checked"), "\n", "a new message needs no new run of the checks");
}

#[test]
fn hooks_that_first_run_for_a_pull_request_push_nothing_when_they_refuse_or_rewrite() {
    let rig = Rig::new().with_remote();
    rig.hook(".git/hooks/pre-commit", &format!("{NO_TODO}; {FORMATTER}"));
    for (work, why) in [("TODO", "a hook refused it"), ("a    b", "a hook rewrote it")] {
        let task = rig.run("", &[&format!("echo '{work}' > work; report")]);
        assert_eq!(rig.decide(&task, "review", "approve --pr")["verdict"], "unverified");
        has(&rig.ask(&task, "review")["detail"], &[why]);
        assert_eq!(rig.origin("branch --format=%(refname:short)"), "main");
    }
    has(rig.ok("diff t2 --since-review"), &["-a    b\n+a b"]);
    rig.decide("t2", "review", "approve");
    assert_eq!(rig.origin("show bgsup/t2-task-number-2:work"), "a b");
}

#[test]
fn hooks_that_are_off_are_mentioned_once_and_init_turns_them_on() {
    let rig = Rig::new();
    rig.hook(".git/hooks/pre-commit", "touch $SCRIPTS/ran; exit 1");
    has(&rig.decide(&rig.run("", &["touch one; report"]), "review", "approve")["evidence"], &["hooks: true"]);
    lacks(rig.decide(&rig.run("", &["touch two; report"]), "review", "approve"), &["hook"]);
    assert!(!rig.scratch("scripts/ran").exists());

    has(rig.ok("init"), &["hooks on"]);
    assert_eq!(rig.ask(&rig.run("", &["touch three; report"]), "review")["verdict"], "contradicted");
}

#[test]
fn hooks_in_an_ignored_folder_run_in_the_worktree_and_no_other_hook_runs() {
    let rig = Rig::new().with_identity();
    rig.config("commit: {hooks: true}");
    rig.write(".husky/_/.gitignore", "*");
    rig.git("config core.hooksPath .husky/_");
    rig.hook(".husky/_/pre-commit", "pwd -P > $SCRIPTS/place");
    for other in ["post-checkout", "post-commit", "post-merge", "prepare-commit-msg", "reference-transaction"] {
        rig.hook(&format!(".husky/_/{other}"), "touch $SCRIPTS/other");
    }
    rig.decide(&rig.run("", &["touch work; report"]), "review", "approve");
    assert_eq!(rig.trace("place").trim(), rig.dir_of("t1").to_str().unwrap());
    assert!(!rig.scratch("scripts/other").exists());
}

#[test]
fn a_kill_while_a_hook_runs_loses_nothing_and_lands_nothing_of_the_hooks() {
    let rig = with_hook(
        "pre-commit",
        "[ -e $SCRIPTS/began ] && exit; echo half > work; touch litter $SCRIPTS/began; sleep 600",
    );
    rig.run("", &["echo whole > work; report"]);
    rig.trace("began");
    rig.kill_daemon();
    assert_eq!(rig.wait("t1"), 3);
    rig.decide("t1", "review", "approve");
    assert_eq!((rig.read("work"), rig.git("ls-files")), ("whole\n".into(), "README.md\nwork".into()));
}

#[test]
fn a_stop_while_a_hook_runs_puts_the_worktree_back_at_once() {
    let rig =
        with_hook("pre-commit", "[ -e $SCRIPTS/began ] && exit; git rm -qf work; touch $SCRIPTS/began; sleep 600");
    rig.run("", &["echo whole > work; report"]);
    rig.trace("began");
    rig.ok("stop t1");
    until("the work is back", || rig.dir_of("t1").join("work").exists().then_some(()));
    has(rig.git(&format!("-C '{}' branch --show-current", rig.dir_of("t1").display())), &["bgsup/t1"]);
}

#[test]
fn the_agent_can_mend_a_message_of_the_humans_that_the_hook_refuses() {
    let rig = with_hook("commit-msg", "head -1 $1 | grep -q ^feat:");
    rig.run("", &["touch work; report 'commit_message: feat: work'", "report 'commit_message: feat: mended'"]);
    rig.decide("t1", "review", "approve --commit-message Sloppy");
    rig.decide("t1", "review", "reject");
    assert_eq!(rig.ask("t1", "review")["commit_message"], "feat: mended");
}
