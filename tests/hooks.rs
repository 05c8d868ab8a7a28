//! The repository's pre-commit and commit-msg hooks, run by real git.

use serde_json::json;

use crate::support::{Rig, has, until};

/// Like most, it looks only at what is staged.
const NO_TODO: &str = "! git diff --cached | grep '^+.*TODO' || { echo No TODOs please; exit 1; }";
/// It fails when it has had to rewrite, stages nothing, and leaves a cache.
const FORMATTER: &str =
    "touch cache; for file in $(git diff --cached --name-only); do sed -i 's/  */ /g' $file; done; git diff --quiet";

fn with_hook(name: &str, script: &str) -> Rig {
    let rig = Rig::new().with_identity();
    rig.hook(&format!(".git/hooks/{name}"), script);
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

    rig.comes_back("t1", "review", "approve --commit-message Sloppy");
    has(rig.ask("t1", "review"), &["contradicted", "a hook refused it"]);
    rig.comes_back("t1", "review", "approve --anyway --commit-message 'Still sloppy'");
    rig.decide("t1", "review", "approve --anyway --commit-message 'feat: better\n\nChange-Id: I1'");
    assert_eq!(rig.landed("main"), ["feat: better"]);
    assert_eq!(rig.trace("checked"), "\n", "a new message needs no new run of the checks");
}

#[test]
fn hooks_that_first_run_after_the_review_push_nothing_when_they_refuse_or_rewrite() {
    let rig = Rig::new().with_remote();
    for (work, why) in [("TODO", "a hook refused it"), ("a    b", "a hook rewrote it")] {
        rig.sh("rm -f .git/hooks/pre-commit");
        let task = rig.run("", &[&format!("echo '{work}' > work; report")]);
        rig.ask(&task, "review");
        rig.hook(".git/hooks/pre-commit", &format!("{NO_TODO}; {FORMATTER}"));
        assert_eq!(rig.comes_back(&task, "review", "approve --pr")["verdict"], "unverified");
        has(&rig.ask(&task, "review")["detail"], &[why]);
        assert_eq!(rig.origin("branch --format=%(refname:short)"), "main");
    }
    has(rig.ok("diff t2 --since-review"), &["-a    b\n+a b"]);
    rig.decide("t2", "review", "approve");
    assert_eq!(rig.origin("show bgsup/t2-task-number-2:work"), "a b");
}

#[test]
fn hooks_can_be_turned_off_but_for_pre_push_which_is_the_users_own() {
    let rig = Rig::new().with_remote();
    rig.config("commit: {hooks: false}");
    rig.write(".husky/_/.gitignore", "*");
    rig.git("config core.hooksPath .husky/_");
    rig.hook(".husky/_/pre-commit", "exit 1");
    rig.hook(".husky/_/pre-push", "echo $1 $(cat) > $SCRIPTS/told; echo Not today; exit 1");
    rig.comes_back(&rig.run("", &["touch work; report"]), "review", "approve --pr");
    has(rig.ask("t1", "setup"), &["pre-push", "Not today"]);
    has(rig.trace("told"), &["origin ", " refs/heads/bgsup/t1-task-number-1 0000000"]);
    assert_eq!(rig.origin("branch --format=%(refname:short)"), "main");
}

#[test]
fn a_relative_remote_is_found_by_the_push_and_by_its_hook() {
    let rig = Rig::new().with_remote();
    rig.git("remote set-url origin ../origin.git");
    rig.hook(".git/hooks/pre-push", "test -d \"$2\"");
    rig.decide(&rig.run("", &["touch work; report"]), "review", "approve --pr");
    has(rig.origin("branch"), &["bgsup/t1"]);
}

#[test]
fn a_hooks_git_in_another_repository_leaves_the_users_alone() {
    let scratch =
        "cd \"$(mktemp -d -p \"$SCRIPTS\")\" && git init -q && git config user.name Fixture && echo >> $SCRIPTS/ran";
    let rig = Rig::new().with_remote();
    for name in ["pre-commit", "commit-msg", "pre-push"] {
        rig.hook(&format!(".git/hooks/{name}"), scratch);
    }
    rig.decide(&rig.run("", &["touch work; report"]), "review", "approve --pr");
    assert_eq!(rig.trace("ran").lines().count(), 3);
    assert_eq!([rig.git("config core.bare"), rig.git("config user.name")], ["false", "Test"]);
}

#[test]
#[ignore = "needs git 2.55 as `newest-git`"]
fn hooks_in_gits_config_judge_the_work_and_our_own_commands_run_none() {
    let rig = Rig::new().with_identity().with_newest_git();
    rig.sh("git config hook.todo.event pre-commit; git config hook.todo.command '! grep TODO work'
        git config hook.off.event pre-commit; git config hook.off.command false; git config hook.off.enabled false
        git config hook.watch.event reference-transaction; git config hook.watch.command 'touch $SCRIPTS/watched; :'");
    rig.run("", &["echo TODO > work; report", "echo fine > work; report"]);
    assert_eq!(rig.decide("t1", "review", "reject")["verdict"], "contradicted");
    rig.decide("t1", "review", "approve");
    assert!(!rig.scratch("scripts/watched").exists());
}

#[test]
fn hooks_in_an_ignored_folder_run_in_the_check_slot_and_no_other_hook_runs() {
    let rig = Rig::new().with_identity();
    rig.write(".husky/_/.gitignore", "*");
    rig.git("config core.hooksPath .husky/_");
    rig.hook(".husky/_/pre-commit", "pwd -P > $SCRIPTS/place");
    for other in ["post-checkout", "post-commit", "post-merge", "prepare-commit-msg", "reference-transaction"] {
        rig.hook(&format!(".husky/_/{other}"), "touch $SCRIPTS/other");
    }
    rig.decide(&rig.run("", &["touch work; report"]), "review", "approve");
    assert_eq!(rig.trace("place").trim(), rig.state_dir().join("worktrees/check-1").to_str().unwrap());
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
    rig.comes_back("t1", "review", "approve --commit-message Sloppy");
    rig.decide("t1", "review", "reject");
    assert_eq!(rig.ask("t1", "review")["commit_message"], "feat: mended");
}
