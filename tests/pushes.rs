//! Pushing accepted work to a real bare remote, where there is no gh.

use serde_json::json;

use crate::support::accidents::{KILL_ALL, KILL_DAEMON, KILL_GIT};
use crate::support::terminal::Terminal;
use crate::support::{Rig, github, has, lacks, until};

const BRANCH: &str = "bgsup/t1-task-number-1";

fn branches(rig: &Rig) -> Vec<String> {
    rig.origin("branch --format=%(refname:short)").lines().map(String::from).collect()
}

#[test]
fn one_commit_goes_onto_the_remotes_target_without_unpushed_work_and_is_checked_there() {
    let rig = Rig::new().with_remote();
    rig.hook("../origin.git/hooks/post-receive", "echo Open one: https://forge.example/shop/merge_requests/new");
    rig.sh("touch private; git add .; git commit -qm Unpushed");
    rig.teammate("main", "touch theirs");
    rig.run("--check 'echo * >> $SCRIPTS/checked'", &["touch one; git add .; git commit -qm One; touch two; report"]);
    rig.ask("t1", "review");
    let before = rig.git("rev-parse main origin/main");
    assert_eq!(branches(&rig), ["main"], "nothing is pushed unaccepted");

    let said = String::from_utf8(rig.output("approve a1 --pr").stderr).unwrap();
    has(said, &["https://forge.example/shop/merge_requests/new"]);
    assert_eq!(rig.origin(&format!("rev-parse {BRANCH}^@")), rig.origin("rev-parse main"));
    assert_eq!(rig.origin(&format!("diff --name-only main {BRANCH}")), "one\ntwo");
    assert_eq!(rig.trace("checked"), "README.md one private two\nREADME.md one theirs two\n");
    assert_eq!(rig.git("rev-parse main origin/main"), before);
    let task = rig.task("t1");
    assert_eq!(json!([task["state"], task["commit"], task["pull_request"]["state"]]), json!(["done", null, "pushed"]));
}

#[test]
fn work_that_needs_an_unpushed_commit_comes_back_or_conflicts_and_is_not_pushed() {
    let rig = Rig::new().with_remote();
    rig.sh("echo mine > private; git add .; git commit -qm Unpushed");
    rig.run("--check 'test -e private'", &["touch work; report"]);
    rig.comes_back("t1", "review", "approve --pr");
    assert_eq!(rig.ask("t1", "review")["verdict"], "contradicted");

    rig.run("", &["echo more >> private; report", "echo only > private; report"]);
    rig.comes_back("t2", "review", "approve --pr");
    assert_eq!(branches(&rig), ["main"]);
    has(&rig.decide("t2", "conflict", "approve")["summary"], &["the remote's main"]);
    assert_eq!(rig.decide("t2", "review", "approve --pr")["warnings"], json!([]));
    assert_eq!(rig.origin("log --format=%s bgsup/t2-task-number-2"), "Task number 2\nChange");
}

#[test]
fn the_setting_names_the_branch_no_branch_is_overwritten_and_only_verified_work_goes_by_itself() {
    let rig = Rig::new().with_remote();
    rig.config("land: pull_request\nbranch: \"agent/{{ slug }}-{{id}}-{{ agent }}\"");
    rig.git("push -q origin main:agent/task-number-1-t1-bot");
    rig.run("--auto-accept --check true", &["touch work; report"]);
    rig.run("--auto-accept", &["touch work; report"]);
    assert_eq!(rig.wait("t1 t2"), 0);
    assert_eq!(branches(&rig), ["agent/task-number-1-t1-bot", "agent/task-number-1-t1-bot-2", "main"]);
    assert_eq!(rig.origin("rev-parse agent/task-number-1-t1-bot"), rig.git("rev-parse main"));

    for (config, cause) in [
        ("branch: 'a/{{ title }}'", "may use only"),
        ("branch: 'my {{ slug }}'", "git allows no branch"),
        ("land: pr", "merge, keep, pull_request"),
        ("merge: false", "`land: keep`"),
    ] {
        rig.config(config);
        has(rig.refused("run Work"), &["config.yaml", cause]);
    }
}

#[test]
fn a_missing_remote_or_a_rejected_push_is_an_ask_with_the_remedy() {
    let rig = Rig::new().with_remote();
    rig.git("remote remove origin");
    rig.comes_back(&rig.run("", &["touch work; report"]), "review", "approve --pr");
    has(rig.ask("t1", "setup"), &["git remote add"]);

    rig.sh("git remote add origin $HOME/../origin.git");
    rig.hook("../origin.git/hooks/pre-receive", "echo >> $SCRIPTS/tries; echo Branches start with feature/; exit 1");
    rig.comes_back("t1", "setup", "approve");
    has(rig.ask("t1", "setup"), &["was rejected", "Branches start with feature/", "`branch`"]);
    assert_eq!(rig.trace("tries"), "\n");

    rig.sh("rm ../origin.git/hooks/pre-receive");
    rig.config("branch: feature/{{ id }}");
    rig.decide("t1", "setup", "approve");
    assert_eq!(branches(&rig), ["feature/t1", "main"]);

    rig.ask(&rig.run("--here", &["report"]), "review");
    has(rig.refused("approve a4 --pr"), &["in place"]);
}

#[test]
fn a_follow_up_adds_to_the_branch_and_keeps_what_a_teammate_pushed_before_and_during_it() {
    let rig = Rig::new().with_remote();
    rig.run("", &["touch one; report", "ls > $SCRIPTS/seen; touch two; report 'commit_message: Add two'"]);
    rig.decide("t1", "review", "approve --pr");
    rig.teammate(BRANCH, "touch before");
    rig.teammate("main", "touch elsewhere");
    rig.ok("send t1 More");
    has(&rig.ask("t1", "review")["allows"], &["update the pull request"]);
    assert_eq!(rig.trace("seen"), "README.md\nbefore\none\n");

    rig.teammate(BRANCH, "touch during");
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.origin(&format!("log --format=%s {BRANCH}")), "Add two\nTheirs\nTheirs\nTask number 1\nChange");
    assert_eq!(rig.origin(&format!("ls-tree --name-only {BRANCH}")), "README.md\nbefore\nduring\none\ntwo");
    assert_eq!(rig.landed("main"), [] as [&str; 0]);
}

#[test]
fn a_commit_that_arrives_in_the_moment_of_the_push_is_not_overwritten() {
    let rig = Rig::with_traps().with_remote();
    rig.run("", &["touch one; report", "touch two; report"]);
    rig.decide("t1", "review", "approve --pr");
    rig.ok("send t1 More");
    let theirs =
        format!("cd $HOME/../teammate; git pull -q origin {BRANCH}; touch late; git add .; git commit -qm Late");
    rig.trap(1, "* push *", &format!("({theirs}; git push -q origin HEAD:{BRANCH}) >/dev/null 2>&1"));
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.origin(&format!("ls-tree --name-only {BRANCH}")), "README.md\nlate\none\ntwo");
}

#[test]
fn work_from_a_remote_branch_goes_back_to_that_and_a_fork_gets_the_push() {
    let rig = Rig::new().with_remote();
    rig.sh("git push -q origin main:release; git init -q --bare ../fork.git");
    github::disguise_origin(&rig);
    rig.git("remote add fork git@github.com:fork/shop.git");
    rig.git("config remote.pushDefault fork");
    rig.program("gh", "echo \"$@\" >> $SCRIPTS/gh; echo https://github.com/acme/shop/pull/1");
    rig.decide(&rig.run("--base origin/release", &["touch work; report"]), "review", "approve --pr");
    has(rig.trace("gh"), &["--base=release", &format!("--head=fork:{BRANCH}")]);
    assert_eq!(rig.git(&format!("-C ../fork.git log --format=%s {BRANCH}")), "Task number 1\nChange");
    assert_eq!(branches(&rig), ["main", "release"]);
}

#[test]
fn a_kill_at_each_step_of_a_push_leaves_one_branch_with_one_commit() {
    let rig = Rig::with_traps().with_remote();
    let mut rng = fastrand::Rng::with_seed(4);
    rig.script("all", &["touch work; report"]);
    rig.config("branch: '{{ id }}'");
    for step in 1.. {
        let task = rig.ok("run Work");
        let review = rig.ask(&task, "review")["id"].clone();
        let first = rng.choice(["", "git_itself \"$@\";"]).unwrap();
        let kill = rng.choice([KILL_DAEMON, KILL_GIT, KILL_ALL]).unwrap();
        rig.trap(step, "*", &format!("{first} {kill}"));
        until("it is done", || {
            rig.output(&format!("approve --pr {review}"));
            (rig.wait(&task) == 0).then_some(())
        });
        assert_eq!(
            (branches(&rig).len(), rig.origin(&format!("rev-list --count main..{task}"))),
            (step + 1, "1".into())
        );
        if !rig.has_sprung() {
            assert!(step > 20, "{step}");
            return;
        }
    }
}

#[test]
fn p_pushes_from_the_diff_and_the_row_says_so() {
    let rig = Rig::new().with_remote();
    rig.run("", &["echo words > work; report"]);
    let mut tui = Terminal::tui(&rig);
    tui.ready("p pull request").press("d").ready("+ words").press("p").see(&format!("t1: Pushed to {BRANCH}"));
    tui.see("pushed to bgsup/t1");
}

#[test]
fn a_follow_up_goes_on_from_a_branch_that_was_rewritten_and_pushes_nothing_that_was_taken_out() {
    let rig = Rig::new().with_remote();
    let second = "touch two; report 'deliverables: two' | sed 's/Work of t1/Added two./'";
    rig.run("", &["touch one unwanted; report", second]);
    rig.decide("t1", "review", "approve --pr");
    let force = |script: &str| {
        rig.sh(&format!(
            "cd ../teammate; git fetch -q; git checkout -q --detach origin/{BRANCH}; {script}
             git push -qf origin HEAD:{BRANCH}"
        ))
    };
    rig.teammate("main", "touch elsewhere");
    force("git rm -q unwanted; git commit -q --amend --no-edit; git rebase -q origin/main");
    rig.teammate(BRANCH, "touch leak");
    rig.ok("send t1 More");
    lacks(&rig.ask("t1", "review")["evidence"], &["not mentioned"]);

    force("git reset -q --hard HEAD~");
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.origin(&format!("ls-tree --name-only {BRANCH}")), "README.md\nelsewhere\none\ntwo");
    assert_eq!(rig.origin(&format!("log --format=%s main..{BRANCH}")), "Added two\nTask number 1");
}

#[test]
fn a_follow_up_names_the_branch_that_it_conflicts_with_and_the_unpushed_commit_that_it_holds() {
    let rig = Rig::new().with_remote();
    rig.run("", &["touch one; report", "git merge -q --no-edit main; echo ours > one; report"]);
    rig.decide("t1", "review", "approve --pr");
    rig.sh("echo mine > private; git add .; git commit -qm Unpushed");
    rig.ok("send t1 More");
    has(&rig.ask("t1", "review")["warnings"], &["your unpushed commit", "Unpushed: private"]);
    rig.teammate(BRANCH, "echo theirs > one");
    rig.comes_back("t1", "review", "approve --anyway");
    has(&rig.ask("t1", "conflict")["summary"], &["its pull request's branch"]);
}

#[test]
fn a_follow_up_that_was_kept_or_cancelled_says_so_and_can_be_taken_up_again() {
    let rig = Rig::new().with_remote();
    rig.run("", &["touch one; report", "touch two; report", "report", "report"]);
    rig.decide("t1", "review", "approve --pr");
    rig.ok("send t1 More");
    rig.decide("t1", "review", "approve --no-merge");
    has(rig.ok("show t1"), &["is not in the pull request"]);

    rig.ok("send t1 More");
    rig.ask("t1", "review");
    rig.ok("cancel t1");
    has(rig.ok("ls"), &["cancelled", "pushed to"]);
    rig.ok("send t1 More");
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.origin(&format!("ls-tree --name-only {BRANCH}")), "README.md\none\ntwo");
}

#[test]
fn a_pull_request_after_a_closed_one_is_worded_for_the_whole_change() {
    let rig = Rig::new().with_remote();
    github::disguise_origin(&rig);
    let gh = r#"case "$*" in
        'pr create'*) echo "$*" >> $SCRIPTS/created; echo https://github.com/acme/shop/pull/$(wc -l < $SCRIPTS/created);;
        *number=1*) [ -e $SCRIPTS/closed ] && cat $SCRIPTS/closed;;
        *) exit 1;;
    esac"#;
    rig.program("gh", gh);
    rig.run("", &["touch one; report 'commit_message: feat: all'", "touch two; report 'commit_message: fix: part'"]);
    rig.decide("t1", "review", "approve --pr");
    rig.ok("send t1 More");
    rig.ask("t1", "review");
    let none = json!({"nodes": [], "pageInfo": {}});
    let pull = json!({"state": "CLOSED", "headRefOid": "", "baseRefName": "main", "mergeable": "UNKNOWN", "commits": none, "reviews": none, "reviewThreads": none});
    let answer = json!({"data": {"viewer": {"login": "me"}, "repository": {"pullRequest": pull}}});
    rig.sh(&format!("echo '{answer}' > $SCRIPTS/closed"));
    rig.decide("t1", "review", "approve");
    assert_eq!(rig.origin(&format!("log --format=%s main..{BRANCH}-2")), "feat: all");
    assert_eq!(rig.trace("created").matches("--title=feat: all").count(), 2);
}
