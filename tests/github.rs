//! Pull requests through the real gh, against a scripted API and a real bare remote.

use serde_json::json;

use crate::real::sealed;
use crate::support::github::GitHub;
use crate::support::terminal::Terminal;
use crate::support::{Rig, has, lacks, until};

const BRANCH: &str = "bgsup/t1-task-number-1";
const URL: &str = "https://github.com/acme/shop/pull/1";

pub struct GitHubRig {
    pub rig: Rig,
    pub github: GitHub,
}

pub fn with_github() -> GitHubRig {
    with_gh("gh")
}

/// `program` is the name under which that gh is on the path.
pub fn with_gh(program: &str) -> GitHubRig {
    let mut rig = sealed().with_origin();
    let gh = rig.sh(&format!("command -v {program}"));
    rig.program("gh", &format!("exec {gh} \"$@\""));
    rig.env.insert("GH_TELEMETRY".into(), "0".into());
    rig.env.insert("GH_TOKEN".into(), "dummy".into());
    let github = GitHub::start(&rig);
    GitHubRig { rig, github }
}

pub fn wait_for_pull_request(rig: &Rig, state: &str) {
    until(state, || (rig.task("t1")["pull_request"]["state"] == state).then_some(()));
}

#[test]
#[ignore = "needs the real gh"]
fn a_task_goes_through_push_pull_request_failed_ci_follow_up_and_merge() {
    let GitHubRig { rig, github } = with_github();
    let title = "--draft $(touch pwned) `id`";
    let turns = [
        &format!("echo one > work.txt; report 'commit_message: {title}'"),
        "echo two >> work.txt; report 'commit_message: Mend the test'",
    ];
    rig.run("--check 'echo SECRET | tr S Z'", &turns);
    rig.decide("t1", "review", "approve --pr");
    let pull = github.facts().pulls[0].clone();
    assert_eq!(
        json!([pull["title"], pull["draft"], pull["headRefName"], pull["baseRefName"]]),
        json!([title, false, BRANCH, "main"])
    );
    has(&pull["body"], &["Work of t1", "verified", "echo SECRET"]);
    lacks(pull["body"].to_string() + &rig.sh("ls . ../home/projects/*/worktrees/t1"), &["ZECRET", "pwned"]);
    assert_eq!(json!([rig.task("t1")["state"], rig.task("t1")["pull_request"]["url"]]), json!(["done", URL]));

    // With no client for longer than it would linger, the daemon goes on asking.
    let daemon = rig.daemon();
    github.wait_until_seen();
    github.finish_ci("FAILURE");
    let ask = rig.ask("t1", "pull_request");
    has(&ask["detail"], &["CI failed: test", "\\ntest cart ... FAILED", "exit code 101"]);
    lacks(&ask["detail"], &["cleanup"]);
    assert_eq!((rig.daemon(), rig.wait(""), rig.wait("t1")), (daemon, 0, 0));
    assert_eq!(rig.ok("clean"), "removed a checkout that checks ran in; the next check makes a new one");
    rig.kill_daemon();
    assert_eq!(rig.wait(""), 0);
    github.wait_until_seen();
    assert_eq!(rig.list("inbox").iter().map(|ask| &ask["id"]).collect::<Vec<_>>(), [&ask["id"]]);

    let mut tui = Terminal::tui(&rig);
    tui.see("pull request #1 open, CI failed");
    tui.ready("y have the agent see to it").press("y");
    has(rig.prompt("t1", 2), &["| test cart ... FAILED\n| [STOP_WORK]"]);
    tui.ready("y accept and update the pull request").press("y").see("Updated the pull request");
    assert_eq!(rig.origin(&format!("log --format=%s main..{BRANCH}")), format!("Mend the test\n{title}"));
    github.finish_ci("SUCCESS");
    tui.see("CI passed");

    let worktree = rig.dir_of("t1");
    assert!(worktree.exists());
    github.set("state", json!("MERGED"));
    tui.see("pull request #1 merged");
    until("the worktree goes", || {
        (rig.git("for-each-ref refs/heads/bgsup").is_empty() && !worktree.exists()).then_some(())
    });
    assert_eq!((github.facts().pulls.len(), rig.list("inbox").len(), rig.landed("main").len()), (1, 0, 0));
    has(rig.ok("diff t1"), &["+one\n+two"]);
    let daemon = rig.daemon();
    tui.press("q").exit_code();
    until("the daemon leaves", || (!std::path::Path::new(&format!("/proc/{daemon}/exe")).exists()).then_some(()));
}

#[test]
#[ignore = "needs the real gh"]
fn requested_changes_and_a_conflict_are_one_ask_and_the_follow_up_resolves_both() {
    let GitHubRig { rig, github } = with_github();
    rig.run("", &["echo ours > work.txt; report", "cp work.txt $SCRIPTS/seen; echo both > work.txt; report"]);
    rig.decide("t1", "review", "approve --pr");
    github.review("lead", "CHANGES_REQUESTED", "An old remark");
    github.review("lead", "APPROVED", "");
    github.thread(&[("lead", "Name it $(touch pwned)")]);
    github.review("lead", "CHANGES_REQUESTED", "See below");
    let ask_with = |words: &str| until(words, || rig.list("inbox").into_iter().find(|ask| ask["summary"] == words));
    ask_with("lead requests changes; lead comments");
    rig.teammate("main", "echo theirs > work.txt; touch unrelated");
    github.set("mergeable", json!("CONFLICTING"));
    ask_with("lead requests changes; lead comments; It conflicts with main");
    assert_eq!(rig.list("inbox").len(), 1);

    rig.decide("t1", "pull_request", "approve");
    has(
        rig.prompt("t1", 2),
        &["work.txt:2:\n|   lead wrote:\n|     Name it $(touch pwned)", "conflicts with main", "need resolving"],
    );
    lacks(rig.prompt("t1", 2), &["An old remark"]);
    assert_eq!(rig.ask("t1", "review")["warnings"], json!([]));
    has(rig.trace("seen"), &["ours", "theirs"]);
    lacks(rig.ok("diff t1"), &["unrelated"]);
    github.set("mergeable", json!("MERGEABLE"));
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.origin(&format!("rev-parse {BRANCH}^2")), rig.origin("rev-parse main"));
    assert_eq!(rig.origin(&format!("diff --name-only main...{BRANCH}")), "work.txt");
    github.wait_until_seen();
    assert_eq!(rig.list("inbox").len(), 0, "the same review is not told twice");
}

#[test]
#[ignore = "needs the real gh"]
fn an_ask_can_be_left_and_a_closed_pull_request_loses_its_worktree_and_keeps_its_branch() {
    let GitHubRig { rig, github } = with_github();
    rig.decide(&rig.run("", &["touch work.txt; report"]), "review", "approve --pr");
    has(rig.refused("merge t1") + &rig.refused("undo t1"), &["which is open", "on the forge"]);
    github.finish_ci("FAILURE");
    rig.decide("t1", "pull_request", "reject");
    github.wait_until_seen();
    assert_eq!((rig.list("inbox").len(), &rig.task("t1")["state"]), (0, &json!("done")));

    github.set("state", json!("CLOSED"));
    wait_for_pull_request(&rig, "closed");
    until("the worktree goes", || (!rig.dir_of("t1").exists()).then_some(()));
    rig.ok("merge t1");
    assert_eq!(rig.landed("main"), ["Task number 1"]);
}

#[test]
#[ignore = "needs the real gh"]
fn a_follow_up_to_a_pull_request_that_was_merged_meanwhile_gets_a_new_one_with_only_its_own_change() {
    let GitHubRig { rig, github } = with_github();
    rig.run("", &["echo one > work.txt; report", "echo two > work.txt; report"]);
    rig.decide("t1", "review", "approve --pr");
    rig.ok("send t1 More");
    rig.ask("t1", "review");
    rig.teammate("main", &format!("git merge -q --squash origin/{BRANCH}"));
    github.set("state", json!("MERGED"));
    rig.decide("t1", "review", "approve");
    assert_eq!(github.facts().pulls[1]["headRefName"], format!("{BRANCH}-2"));
    assert_eq!(rig.origin(&format!("rev-parse {BRANCH}-2^@")), rig.origin("rev-parse main"));
    has(rig.origin(&format!("diff main {BRANCH}-2")), &["-one\n+two"]);
}

#[test]
#[ignore = "needs the real gh"]
fn a_missing_login_is_an_ask_and_a_forge_that_gh_does_not_know_gives_its_link() {
    let GitHubRig { mut rig, github } = with_github();
    rig.env.remove("GH_TOKEN");
    rig.comes_back(&rig.run("", &["touch work.txt; report"]), "review", "approve --pr");
    has(&rig.ask("t1", "auth")["detail"], &["is pushed", "gh auth login"]);
    rig.env.insert("GH_TOKEN".into(), "dummy".into());
    rig.decide("t1", "auth", "approve");
    assert_eq!((github.facts().pulls.len(), rig.origin(&format!("rev-list --count main..{BRANCH}"))), (1, "1".into()));

    rig.sh("git remote set-url origin $HOME/../origin.git");
    rig.hook("../origin.git/hooks/post-receive", "echo https://forge.example/merge_requests/new");
    for _ in ["logged in", "logged out"] {
        let task = rig.run("", &["touch work.txt; report"]);
        rig.decide(&task, "review", "approve --pr");
        assert_eq!(rig.task(&task)["pull_request"]["url"], "https://forge.example/merge_requests/new");
        rig.env.remove("GH_TOKEN");
    }
}

#[test]
#[ignore = "needs the real gh"]
fn a_crash_just_after_opening_one_opens_no_second_even_if_that_is_closed_by_then() {
    let GitHubRig { rig, github } = with_github();
    let gh = rig.sh("PATH=${PATH#*:} command -v gh");
    rig.program("gh", &format!("[ $2 = create ] || exec {gh} \"$@\"; {gh} \"$@\"; kill -KILL $PPID"));
    rig.output(&format!("approve --pr {}", rig.ask(&rig.run("", &["touch work.txt; report"]), "review")["id"]));
    github.set("state", json!("CLOSED"));
    assert_eq!(rig.wait("t1"), 0);
    wait_for_pull_request(&rig, "closed");
    assert_eq!(github.facts().pulls.len(), 1);
}
