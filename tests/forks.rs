//! Which repository work is pushed to, which its pull request is opened in, and what it is built on.

use serde_json::json;

use crate::github::{GitHubRig, with_github};
use crate::support::{Rig, has, lacks};

const BRANCH: &str = "bgsup/t1-task-number-1";

#[test]
#[ignore = "needs the real gh"]
fn the_pull_request_is_opened_where_git_and_gh_would_and_holds_only_the_reviewed_commit() {
    let fork = "git remote set-url origin git@github.com:me/shop.git";
    let upstream = "git remote add upstream git@github.com:acme/shop.git";
    let own_commit = "git commit -q --allow-empty -m Ours; git push -q origin main";
    for (remotes, into, from) in [
        (format!("{fork}; {upstream}"), "acme", "me"),
        (format!("{fork}; {upstream}; {own_commit}"), "me", "me"),
        (format!("{fork}; {upstream}; {own_commit}; git config remote.upstream.gh-resolved base"), "acme", "me"),
        (format!("{fork}; {upstream}; git config remote.origin.gh-resolved base"), "me", "me"),
        (format!("{fork}; git config remote.origin.gh-resolved acme/shop"), "acme", "me"),
        ("git remote set-url --push origin git@github.com:me/shop.git".into(), "acme", "me"),
        ("git remote add mine git@github.com:me/shop.git; git config remote.pushDefault mine".into(), "acme", "me"),
    ] {
        let GitHubRig { rig, github } = with_github();
        rig.sh(&format!("git clone -q --bare ../origin.git ../me.git; {remotes}"));
        rig.teammate("main", "touch newer");
        rig.run("", &["echo $BGSUP_TURN > work.txt; report"]);
        rig.decide("t1", "review", "approve --pr");
        rig.ok("send t1 More");
        rig.decide("t1", "review", "approve");

        let pulls = github.facts().pulls.clone();
        let head = if into == from { BRANCH.into() } else { format!("{from}:{BRANCH}") };
        assert_eq!(
            json!([pulls.len(), pulls[0]["into"], pulls[0]["headRefName"]]),
            json!([1, into, head]),
            "{remotes}"
        );
        let base = rig.git(&format!("-C ../{}.git rev-parse main", into.replace("acme", "origin")));
        assert_eq!(rig.git(&format!("-C ../{from}.git rev-parse {BRANCH}~2")), base, "{remotes}");
    }
}

#[test]
#[ignore = "needs the real gh"]
fn no_pull_request_is_opened_once_its_base_has_lost_a_commit_that_the_branch_has() {
    let GitHubRig { rig, github } = with_github();
    rig.teammate("main", "touch withdrawn");
    rig.hook("../origin.git/hooks/post-receive", "git update-ref refs/heads/main main~");
    rig.comes_back(&rig.run("", &["touch work.txt; report"]), "review", "approve --pr");
    has(&rig.ask("t1", "setup")["detail"], &["would hold commits that nobody reviewed"]);
    assert!(github.facts().pulls.is_empty());
}

#[test]
fn work_for_a_pull_request_starts_from_the_remotes_target_and_is_reviewed_against_it_as_it_is_then() {
    let rig = Rig::new().with_remote();
    rig.config("land: pull_request\nchecks: ['ls > $SCRIPTS/checked']");
    rig.write("unpushed", "");
    rig.commit();
    rig.teammate("main", "touch before");
    rig.run("", &["ls > $SCRIPTS/seen; gate on; touch work; report"]);
    rig.prompt("t1", 1);
    rig.teammate("main", "touch meanwhile");
    rig.open_gate("on");

    let review = rig.ask("t1", "review");
    assert_eq!(rig.trace("seen"), "README.md\nbefore\n");
    assert_eq!(rig.trace("checked"), "README.md\nbefore\nmeanwhile\nwork\n");
    has(&review["detail"], &["without your 1 unpushed commit"]);
    rig.ok("approve t1");
    let tree = |git: &str, commit: &str| rig.git(&format!("-C {git} rev-parse {commit}^{{tree}}"));
    assert_eq!(tree("../origin.git", BRANCH), tree(".", review["commit"].as_str().unwrap()));
}

#[test]
fn a_remote_out_of_reach_holds_no_review_up_and_a_kept_branch_brings_only_its_own_change_to_a_local_merge() {
    let rig = Rig::new().with_remote();
    rig.config("land: pull_request");
    rig.teammate("main", "touch theirs");
    rig.run("", &["mv $HOME/../origin.git $HOME/../away.git; touch work; report"]);
    has(&rig.ask("t1", "review")["detail"], &["Nothing could be fetched from origin"]);
    rig.ok("approve t1 --no-merge");
    rig.ok("merge t1");
    assert_eq!(rig.git("ls-tree --name-only main"), "README.md\nwork");
}

#[test]
fn a_review_for_a_merge_says_when_the_target_is_behind_the_branch_that_it_tracks() {
    let rig = Rig::new().with_remote();
    rig.run("", &["touch work; report"]);
    lacks(&rig.ask("t1", "review")["detail"], &["behind"]);
    rig.teammate("main", "touch theirs");
    rig.git("fetch -q");
    rig.until("it says so", || rig.ok("show a1").contains("main is 1 commit behind origin/main").then_some(()));
}
