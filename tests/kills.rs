//! Whatever dies on the way from a new worktree to main, the work lands once and the user's checkout is whole.

use std::collections::BTreeSet;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::Signal;

use crate::support::accidents::{KILL_ALL, KILL_DAEMON, KILL_GIT};
use crate::support::{Rig, has, kill, until};

/// Notes it if its checkout is not whole, then adds a folder and changes a file of its own.
const WORK: &str = "test \"$(ls lib | wc -l)\" = 12 -a -z \"$(git status --porcelain lib)\" || touch $SCRIPTS/partial
    mkdir -p work/$BGSUP_TASK; for name in a b c; do echo $BGSUP_TASK > work/$BGSUP_TASK/$name; done; report";

/// The user has an edited file, a staged one and an untracked one.
fn busy_checkout(rig: Rig) -> Rig {
    rig.config("proof_time: 5m");
    let rig = rig.with_identity();
    rig.sh("mkdir lib; for n in $(seq 12); do echo $n > lib/$n; done; touch edited log; git add .; git commit -qm Lib");
    rig.sh("echo mine > edited; echo mine > staged; git add staged; echo mine > untracked");
    rig.script("all", &[WORK]);
    rig
}

fn users_work(rig: &Rig) -> String {
    rig.sh("git status --porcelain; git diff; git diff --cached; cat untracked")
}

fn is_long_run() -> bool {
    std::env::var_os("BGSUP_KILLS").is_some()
}

fn steps_to_kill() -> &'static str {
    const MILESTONES: &str = "*update-ref*|*symbolic-ref HEAD refs*|*read-tree*|*checkout-index*|*update-index*|*worktree add*|\
                              *reset*|*commit-tree*|*stash list*";
    if is_long_run() { "*" } else { MILESTONES }
}

/// Kills at each git command in turn, from where `start` sets the trap, until none is left or `is_over` says so.
/// Returns how many there were. Without `BGSUP_KILLS`, only at those that write and so move a job on.
fn kill_at_each_step(
    rig: &Rig,
    seed: u64,
    mut start: impl FnMut(&dyn Fn()) -> String,
    is_over: impl Fn(&str) -> bool,
) -> usize {
    let mut rng = fastrand::Rng::with_seed(seed);
    let before = users_work(rig);
    for step in 1.. {
        let accident = format!(
            "echo \"$*\" > $SCRIPTS/victim; {} {}",
            rng.choice(["", "git_itself \"$@\";"]).unwrap(),
            rng.choice([KILL_DAEMON, KILL_GIT, KILL_ALL]).unwrap()
        );
        let task = start(&|| rig.trap(step, steps_to_kill(), &accident));
        assert_eq!(rig.wait(&task), 0, "step {step}: {accident}");
        if !rig.has_sprung() {
            return step - 1;
        }

        let victim = rig.trace("victim");
        let commit = rig.git(&format!("log --format=%H main -- work/{task}"));
        assert_eq!(rig.task(&task)["commit"], commit, "{victim}");
        assert_eq!(rig.git(&format!("show --name-only --format= {commit}")).lines().count(), 3, "{victim}");
        assert_eq!(users_work(rig), before, "{victim}");
        assert!(!rig.scratch("scripts/partial").exists(), "{victim}");
        rig.assert_no_debris();
        if is_over(&victim) {
            return step;
        }
    }
    unreachable!()
}

#[test]
fn a_kill_at_each_step_of_a_creation_gives_the_agent_a_whole_worktree_unasked() {
    let rig = busy_checkout(Rig::with_traps());
    rig.config("setup: test -e lib/12");
    // To look after a stash is the last step before a turn.
    rig.sh("echo stashed > log; git stash -q -- log");
    let start = |set_trap: &dyn Fn()| {
        set_trap();
        String::from_utf8(rig.output("run --auto-accept --check true Work").stdout).unwrap().trim().to_owned()
    };
    let steps = kill_at_each_step(&rig, 1, start, |victim| victim.contains("stash list"));
    assert!(steps > if is_long_run() { 15 } else { 4 }, "{steps}");
}

#[test]
fn a_kill_at_each_step_of_a_landing_with_its_catch_up_checks_and_removal_lands_the_work_once() {
    let rig = busy_checkout(Rig::with_traps());
    let start = |set_trap: &dyn Fn()| {
        let task = rig.ok("run --check true Work");
        let review = rig.ask(&task, "review");
        rig.sh("echo more >> log; git commit -qm Meanwhile log");
        set_trap();
        // The daemon may die before it has answered, or heard.
        until("it is accepted", || {
            rig.output(&format!("approve --no-wait {}", review["id"]));
            let shown = rig.output(&format!("show {}", review["id"])).stdout;
            String::from_utf8(shown).unwrap().contains("): approved").then_some(())
        });
        task
    };
    let steps = kill_at_each_step(&rig, 2, start, |_| false);
    assert!(steps > if is_long_run() { 50 } else { 12 }, "{steps}");
}

#[test]
fn a_kill_at_each_step_of_the_runs_behind_a_review_changes_nothing_that_it_says() {
    let rig = Rig::with_traps();
    rig.sh("mkdir tests; echo 'total=1' > lib.sh; echo '. ./lib.sh' > tests/load; echo '[ $total -ge 1 ]' > tests/old");
    rig.commit();
    rig.config("proof_time: 5m\nchecks: ['for test in tests/*; do . ./$test || exit; done']");
    rig.script("all", &["echo total=2 > lib.sh; echo idle > other.sh; echo '[ $total = 2 ]' > tests/two; report"]);
    let steps = if is_long_run() { "*" } else { "*check-1*|*fast-import*" };

    let mut rng = fastrand::Rng::with_seed(4);
    for step in 1.. {
        let before = rng.choice(["", "git_itself \"$@\";"]).unwrap();
        rig.trap(step, steps, &format!("{before} {}", rng.choice([KILL_DAEMON, KILL_GIT, KILL_ALL]).unwrap()));
        let task = String::from_utf8(rig.output("run Work").stdout).unwrap().trim().to_owned();
        // Only `wait` gives a new daemon the environment to go on with.
        let review = until("its proof is done", || {
            rig.output(&format!("wait {task} --timeout 90s"));
            let inbox: serde_json::Value = serde_json::from_slice(&rig.output("inbox --json").stdout).ok()?;
            Some(inbox[0].clone()).filter(|ask| ask["proof"]["done"] == true)
        });
        let proof = &review["proof"];
        assert_eq!(
            [&review["verdict"], &proof["old_tests"], &proof["new_tests_before"], &proof["untested"][0]["path"]],
            ["verified", "pass", "fail", "other.sh"],
            "step {step}: {review:#}"
        );
        assert_eq!(proof["hunks_tried"], 2);
        if !rig.has_sprung() {
            assert!(step > 12, "{step}");
            return;
        }
        rig.ok(&format!("cancel {task}"));
    }
}

#[test]
fn a_kill_at_each_step_of_clean_loses_no_unmerged_work() {
    let rig = busy_checkout(Rig::with_traps());
    let mut rng = fastrand::Rng::with_seed(3);
    rig.script("all", &["echo $BGSUP_TASK > half; ask Colour?"]);
    for step in 1.. {
        let task = rig.ok("run Work");
        rig.ask(&task, "question");
        rig.ok(&format!("cancel {task}"));
        rig.trap(step, "*", rng.choice([KILL_DAEMON, KILL_GIT, KILL_ALL]).unwrap());
        until("clean gets through", || rig.output("clean").status.success().then_some(()));
        let saved = rig.git(&format!("for-each-ref --count 1 --format=%(refname) refs/bgsup/saved/{task}-*"));
        assert_eq!(rig.git(&format!("show {saved}:half")), task);
        rig.assert_no_debris();
        if !rig.has_sprung() {
            assert!(step > 8, "{step}");
            return;
        }
    }
}

/// A task in review that changes `a`, `m.slow` and `z`, adds `new/file` and removes `old`.
/// Checking out `m.slow` plays `$SCRIPTS/filter` once.
fn half_written(filter: &str) -> Rig {
    let rig = busy_checkout(Rig::new());
    rig.sh("echo '*.slow filter=slow' > .gitattributes; for f in a m.slow old z; do echo before > $f; done
        git add .gitattributes a m.slow old z; git commit -qm Files .gitattributes a m.slow old z");
    let work = "for f in a m.slow z; do echo 'after, and longer' > $f; done; rm old; mkdir b; touch b/new; report";
    rig.ask(&rig.run("", &[work]), "review");
    rig.git("config filter.slow.smudge 'if mv $SCRIPTS/filter $SCRIPTS/playing; then . $SCRIPTS/playing; fi; cat'");
    fs::write(rig.scratch("scripts/filter"), filter.replace("DAEMON", &rig.daemon().to_string())).unwrap();
    rig
}

#[test]
fn a_checkout_that_was_half_written_is_mended_by_any_command_and_what_the_user_wrote_since_is_theirs() {
    for (since, is_merged) in [("printf aft > m.slow", true), ("rm .git/index.lock", true), ("echo mine > a", false)] {
        let rig = half_written("kill -KILL DAEMON 0");
        let before = users_work(&rig);
        rig.ok("approve a1");
        assert_eq!(rig.read("a"), "after, and longer\n");
        assert!(!rig.command("git", "commit -qam Half").output().unwrap().status.success(), "it is still locked");
        rig.sh(since);
        if is_merged {
            rig.reaches("t1", "done");
            assert_eq!((users_work(&rig), rig.landed("main").len()), (before, 1));
            rig.assert_no_debris();
        } else {
            has(&rig.ask("t1", "conflict")["summary"], &["Uncommitted changes"]);
            assert_eq!(
                rig.sh("cat a m.slow old z; ls -d b .git/index.lock 2>/dev/null || true"),
                "mine\nbefore\nbefore\nbefore"
            );
        }
    }
}

#[test]
fn a_git_that_hangs_in_the_checkout_blocks_neither_other_tasks_nor_a_stop_and_a_cancel_then_is_too_late() {
    let rig = half_written("touch $SCRIPTS/hangs; sleep 600");
    let before = users_work(&rig);
    rig.ok("approve --no-wait a1");
    rig.trace("hangs");
    has(rig.refused("cancel t1"), &["too late"]);
    assert_eq!(rig.ask(&rig.run("--check true", &["touch other; report"]), "review")["verdict"], "verified");
    rig.ok("daemon stop");
    assert_eq!((users_work(&rig), rig.processes(), rig.landed("main")), (before.clone(), vec![], vec![]));
    assert!(fs::symlink_metadata(rig.dir.join(".git/index.lock")).is_err());
    assert_eq!((rig.wait("t1"), users_work(&rig), rig.landed("main").len()), (0, before, 1));
}

#[test]
fn a_git_that_hangs_in_one_tasks_worktree_holds_up_no_other() {
    // The first `add` is the turn's own checkpoint.
    for (count, pattern) in
        [(1, "*worktree add*t1*"), (1, "*/t1 *read-tree*"), (2, "*/t1 *add --all*"), (1, "*/t1 *symbolic-ref*")]
    {
        let rig = Rig::with_traps();
        rig.trap(count, pattern, "sleep 600");
        rig.run("--check true", &["touch one; report"]);
        until("git hangs", || rig.has_sprung().then_some(()));
        assert_eq!(rig.wait(&rig.run("--auto-accept --check true", &["touch two; report"])), 0, "{pattern}");
        rig.ok("daemon stop");
        assert_eq!((rig.processes(), rig.wait("t1")), (vec![], 3), "{pattern}");
        rig.decide("t1", "review", "approve");
        rig.assert_no_debris();
    }
}

#[test]
fn a_checkout_for_the_checks_that_is_killed_leaves_no_lock_on_the_users_refs() {
    let rig = Rig::with_traps();
    let lock = rig.dir.join(".git/packed-refs.lock");
    rig.trap(1, "*checkout --quiet --force*", &format!("touch '{}'; {KILL_GIT}", lock.display()));
    rig.decide(&rig.run("--check true", &["touch work; report"]), "review", "approve");
    assert!(rig.has_sprung());
    rig.assert_no_debris();
}

#[test]
fn the_lock_of_a_killed_git_is_removed_and_no_lock_of_the_users_is() {
    for accident in [KILL_GIT, KILL_ALL] {
        let rig = Rig::with_traps();
        rig.ask(&rig.run("", &["touch work; report"]), "review");
        rig.sh("touch .git/refs/heads/other.lock .git/config.lock");
        rig.trap(
            1,
            "*update-ref*refs/heads/main*",
            &format!("touch .git/refs/heads/main.lock .git/HEAD.lock; {accident}"),
        );
        rig.ok("approve a1");
        assert_eq!((rig.wait("t1"), rig.landed("main").len(), rig.git("status --porcelain").as_str()), (0, 1, ""));
        assert!(rig.has_sprung());
        rig.sh("rm .git/refs/heads/other.lock .git/config.lock");
        rig.assert_no_debris();
    }
    for (lock, cause) in [("index.lock", "conflict"), ("refs/heads/main.lock", "setup")] {
        let rig = Rig::with_traps();
        rig.ask(&rig.run("", &["touch work; report"]), "review");
        rig.sh(&format!("touch .git/{lock}"));
        rig.trap(1, "*update-ref*refs/heads/main*", KILL_ALL);
        rig.output("approve a1");
        has(&rig.ask("t1", cause)["detail"], &[lock]);
        assert_eq!(rig.sh(&format!("rm .git/{lock}; git status --porcelain")), "");
        rig.trap(1, "nothing", "");
        rig.decide("t1", cause, "approve");
        assert_eq!(rig.landed("main").len(), 1);
    }
}

/// One thing after another, any of which may meet our lock and fail.
fn be_the_user(rig: &Rig, seed: u64, is_over: &AtomicBool) {
    let mut rng = fastrand::Rng::with_seed(seed);
    for number in 0.. {
        if is_over.load(Ordering::Relaxed) {
            break;
        }
        let script = match rng.u8(..40) {
            0..3 => "n=$(date +%N); echo $n > mine-$n; git add mine-*; git commit -qm Mine",
            3..7 => &format!("git switch -qc feature-{number}"),
            7..10 => "git switch -q old",
            10..20 => "git switch -q main",
            20 => "git gc -q --prune=now",
            21 | 22 => "git stash -q",
            23..28 => "git stash pop -q",
            _ => {
                rig.output("ls");
                continue;
            }
        };
        // Under reftable, a switch that meets any other git's lock has written the files and left HEAD. It says so.
        until("the user's switch is let through", || {
            let complaint = rig.command("sh", "-ec").arg(script).output().unwrap().stderr;
            let is_half_done = String::from_utf8_lossy(&complaint).contains("unable to update HEAD");
            if is_half_done {
                println!("`{script}` met a lock");
            }
            (!is_half_done || script.contains("-qc")).then_some(())
        });
    }
}

/// `BGSUP_KILLS=1000 BGSUP_SEED=7 cargo test --test binary random_kills` is the long run.
#[test]
fn random_kills_beside_a_user_who_commits_and_switches_harm_nothing() {
    kill_at_random(Rig::new());
}

#[test]
#[ignore = "needs git 2.55 as `newest-git`"]
fn random_kills_harm_nothing_under_reftable() {
    kill_at_random(Rig::with_reftable());
}

#[test]
#[ignore = "needs git 2.55 as `newest-git`"]
fn under_reftable_a_paused_cherry_pick_is_seen_and_an_agents_locks_are_cleared() {
    let rig = Rig::with_reftable().with_identity();
    let tables = "\"$(git rev-parse --git-dir)\" \"$(git rev-parse --git-common-dir)\"";
    let script = format!("for dir in {tables}; do touch \"$dir/reftable/tables.list.lock\"; done; touch work; report");
    rig.ask(&rig.run("", &[&script]), "review");
    rig.sh("git switch -qc side; echo side > README.md; git commit -qam Side; git switch -q main
        echo main > README.md; git commit -qam Main; git cherry-pick side || git add README.md");
    rig.comes_back("t1", "review", "approve");
    rig.git("cherry-pick --abort");
    rig.decide("t1", "conflict", "approve");
    rig.assert_no_debris();
}

fn kill_at_random(rig: Rig) {
    let number = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let kills: u64 = number("BGSUP_KILLS", 40);
    let seed: u64 = number("BGSUP_SEED", 5);
    let rig = busy_checkout(rig);
    let mut rng = fastrand::Rng::with_seed(seed);
    let is_over = AtomicBool::new(false);
    rig.sh("git commit -qm Staged; git branch old");
    let mut cancelled = BTreeSet::new();
    let mut struck = [0; 4];

    // Only a turn that was interrupted may need the human.
    let continue_turns = || {
        for ask in serde_json::from_slice::<Vec<serde_json::Value>>(&rig.output("inbox --json").stdout).unwrap() {
            assert_eq!(ask["cause"], "interrupted", "{ask:#}");
            rig.ok(&format!("approve --no-wait {}", ask["id"]));
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| be_the_user(&rig, seed, &is_over));
        let _stop_user = OnDrop(|| is_over.store(true, Ordering::Relaxed));
        while struck.iter().sum::<u64>() < kills {
            continue_turns();
            let tasks = rig.list("ls");
            let unfinished: Vec<_> = tasks.iter().filter(|task| task["ended_at"].is_null()).collect();
            if unfinished.len() < 3 {
                rig.ok("run --base main --auto-accept --check 'test -e lib/12' Work");
            }
            if let Some(task) = unfinished.first()
                && rng.u8(..40) == 0
                && rig.output(&format!("cancel {}", task["id"])).status.success()
            {
                cancelled.insert(task["id"].to_string());
            }
            rig.output("wait --timeout 0s");

            // The moment is a random number of commands away, so that tasks get on at any speed.
            let daemon = rig.daemon();
            let kind = rng.usize(..4);
            for _ in 0..rng.usize(..30) {
                rig.output("daemon status");
            }
            let named = |word: &str| {
                let found =
                    || rig.descendants(daemon).into_iter().find(|process| process.command_line.starts_with(word));
                match (0..200).find_map(|_| found()) {
                    Some(process) => vec![process.pid],
                    None => Vec::new(),
                }
            };
            let victims: Vec<_> = match kind {
                0 => vec![daemon],
                1 => named("git "),
                2 => named("bgsup keep"),
                _ => {
                    [daemon].into_iter().chain(rig.descendants(daemon).into_iter().map(|process| process.pid)).collect()
                }
            };
            for pid in &victims {
                kill(*pid, Signal::KILL);
            }
            if !victims.is_empty() {
                struck[kind] += 1;
            }
            if victims.contains(&daemon) {
                until("the daemon dies", || rig.descendants(daemon).is_empty().then_some(()));
                until("another answers", || rig.output("ls").status.success().then_some(()));
            }
        }
    });
    while rig.wait("") == 3 {
        continue_turns();
    }

    let tasks = rig.list("ls");
    for task in &tasks {
        let commits = rig.git(&format!("log --format=%H main -- work/{}", task["id"].as_str().unwrap()));
        let expected = if cancelled.contains(&task["id"].to_string()) { "cancelled" } else { "done" };
        assert_eq!(
            (&task["state"], task["commit"].as_str().unwrap_or_default()),
            (&expected.into(), &*commits),
            "{task}\n{}",
            rig.sh(&format!("git log --stat main -- work/{}; git reflog --date=iso", task["id"].as_str().unwrap()))
        );
        assert_eq!(commits.is_empty(), expected == "cancelled");
    }

    let done = tasks.len() - cancelled.len();
    assert_eq!(rig.git("ls-tree -r --name-only main work").lines().count(), 3 * done);
    assert_eq!(
        rig.sh("git log --branches --exclude='bgsup/*' --grep '^Mine' --format=%H -- work lib"),
        "",
        "the user committed ours"
    );
    assert_eq!(rig.git("status --porcelain work lib"), "");
    let stashed = rig.sh("git stash list --format=%H | xargs -rn1 git stash show --name-only");
    assert!(!stashed.lines().any(|path| path.starts_with("work/")), "the user stashed ours: {stashed}");
    has(rig.sh("cat edited; git stash list -p"), &["mine"]);
    assert!(!rig.scratch("scripts/partial").exists() && rig.read("untracked") == "mine\n");
    rig.git("fsck --connectivity-only");
    rig.ok("clean");
    rig.assert_no_debris();
    println!("kills of the daemon, git, a keeper and all: {struck:?}; {done} landed, {} cancelled", cancelled.len());
}

struct OnDrop<F: Fn()>(F);

impl<F: Fn()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        self.0();
    }
}
