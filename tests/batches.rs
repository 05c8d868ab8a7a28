//! Work that is accepted together is checked together.

use serde_json::json;

use crate::support::accidents::KILL_DAEMON;
use crate::support::{Rig, has, until};

/// It counts its runs, waits while the test holds it, and fails where `lock` and `key` meet.
const CHECK: &str =
    r#"checks: ['echo >> "$SCRIPTS/runs"; while [ -e "$SCRIPTS/hold" ]; do sleep 0.02; done; ! ls lock key']"#;

/// Tasks in review whose target has moved on, with the first one accepted and its check held.
fn accepted(rig: &Rig, scripts: &[String]) -> Vec<String> {
    rig.config(CHECK);
    let tasks: Vec<_> = scripts.iter().map(|script| rig.run("", &[&format!("{script}; report")])).collect();
    for task in &tasks {
        rig.ask(task, "review");
    }
    rig.write("lock", "");
    rig.commit();

    for name in ["hold", "runs"] {
        std::fs::write(rig.scratch("scripts").join(name), "").unwrap();
    }
    rig.ok("approve t1 --no-wait");
    until("its check runs", || (runs(rig) == 1).then_some(()));
    for task in &tasks[1..] {
        rig.ok(&format!("approve {task} --no-wait"));
    }
    tasks
}

fn release(rig: &Rig) {
    std::fs::remove_file(rig.scratch("scripts/hold")).unwrap();
}

fn runs(rig: &Rig) -> usize {
    rig.trace("runs").lines().count()
}

fn touching(files: &str) -> Vec<String> {
    files.split(' ').map(|file| format!("echo $BGSUP_TASK > {file}")).collect()
}

/// Each commit's task and files, the oldest first.
fn landed(rig: &Rig) -> String {
    let log = rig.git("log --reverse --name-only --grep=Bgsup-Task '--format=%(trailers:key=Bgsup-Task,valueonly)'");
    log.replace("(bot)", "").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_batch_lands_in_order_in_one_move_and_any_of_it_can_be_undone() {
    let rig = Rig::new();
    accepted(&rig, &touching("a b c d e"));
    release(&rig);
    assert_eq!(rig.wait(""), 0);
    assert_eq!((landed(&rig), runs(&rig)), ("t1 a t2 b t3 c t4 d t5 e".into(), 2));
    assert_eq!(rig.git("reflog main").matches("bgsup: merge").count(), 2);
    assert_eq!((rig.git("status --porcelain"), rig.read("c")), (String::new(), "t3\n".into()));
    assert_eq!(rig.task("t3")["commit"], json!(rig.git("rev-parse main~2")));
    has(rig.ok("diff t5 --stat"), &["1 file"]);

    rig.ok("undo t5");
    rig.ok("undo t3");
    assert_eq!(rig.git("ls-files").replace('\n', " "), "README.md a b d lock");
}

#[test]
fn a_hook_judges_each_commit_of_a_batch_whose_checks_run_once() {
    let rig = Rig::new();
    rig.hook(".git/hooks/pre-commit", "echo $(git diff --cached --name-only) in $(ls) >> $SCRIPTS/judged");
    accepted(&rig, &touching("a b c d"));
    std::fs::write(rig.scratch("scripts/judged"), "").unwrap();
    release(&rig);
    assert_eq!(rig.wait(""), 0);
    assert_eq!((landed(&rig), runs(&rig)), ("t1 a t2 b t3 c t4 d".into(), 2));
    assert_eq!(
        rig.trace("judged"),
        "b in README.md a b lock\nc in README.md a b c lock\nd in README.md a b c d lock\n"
    );
    assert_eq!(rig.git("for-each-ref refs/bgsup/saved"), "");
}

#[test]
fn a_commit_of_a_batch_that_a_hook_refuses_or_rewrites_comes_back_alone() {
    for (bad, file, deed) in [("t3", "c", "exit 1"), ("t3", "c", "echo new > c"), ("t4", "d", "echo new > d")] {
        let rig = Rig::new();
        let is_its_turn = format!("[ -e b ] && [ \"$(git diff --cached --name-only)\" = {file} ]");
        rig.hook(".git/hooks/pre-commit", &format!("if {is_its_turn}; then {deed}; fi"));
        accepted(&rig, &touching("a b c d"));
        release(&rig);
        rig.ask(bad, "review");
        until("the others land", || (rig.landed("main").len() == 3).then_some(()));
        has(rig.ok(&format!("diff {bad} --stat")), &["1 file"]);
        assert!(!rig.dir.join(file).exists());
    }
}

#[test]
fn one_that_fails_or_conflicts_is_found_wherever_it_stands_and_the_rest_land() {
    for (files, bad, kind) in [
        ("a key c d e", "t2", "review"),
        ("a b c d key", "t5", "review"),
        ("a b b d e", "t3", "conflict"),
        ("a b c d b", "t5", "conflict"),
    ] {
        let rig = Rig::new();
        let tasks = accepted(&rig, &touching(files));
        release(&rig);
        rig.ask(bad, kind);
        let good: Vec<_> = tasks.iter().zip(files.split(' ')).filter(|(task, _)| *task != bad).collect();
        for (task, _) in &good {
            rig.reaches(task, "done");
        }
        assert_eq!(
            landed(&rig),
            good.iter().map(|(task, file)| format!("{task} {file}")).collect::<Vec<_>>().join(" ")
        );
        has(rig.ok(&format!("diff {bad} --stat")), &["1 file"]);
    }
}

#[test]
fn what_is_cancelled_or_edited_while_its_batch_is_checked_does_not_land() {
    let rig = Rig::new();
    accepted(&rig, &touching("a b c d e"));
    rig.ok("stop t1");
    until("the batch's check runs", || (runs(&rig) == 2).then_some(()));
    rig.ok("cancel t2");
    std::fs::write(rig.dir_of("t3").join("c"), "edited").unwrap();
    release(&rig);
    rig.ask("t3", "review");
    for task in ["t4", "t5"] {
        rig.reaches(task, "done");
    }
    assert_eq!(landed(&rig), "t4 d t5 e");
}

#[test]
fn a_daemon_that_is_killed_on_either_side_of_a_batchs_move_lands_each_task_once() {
    for accident in [KILL_DAEMON, &format!("git_itself \"$@\"; {KILL_DAEMON}")] {
        let rig = Rig::with_traps();
        accepted(&rig, &touching("a b c"));
        rig.trap(1, "*update-ref*merge t3*", accident);
        release(&rig);
        rig.trace("trap.sprung");
        assert_eq!(rig.wait(""), 0);
        assert_eq!((landed(&rig), rig.git("status --porcelain")), ("t1 a t2 b t3 c".into(), String::new()));
    }
}

#[test]
fn a_batch_that_is_split_drops_no_line_that_two_of_its_tasks_share() {
    let rig = Rig::new();
    accepted(
        &rig,
        &["touch a", "touch key; echo pad >> README.md", "touch b; echo pad >> README.md"].map(String::from),
    );
    release(&rig);
    rig.reaches("t3", "done");
    assert_eq!((landed(&rig), rig.read("README.md")), ("t1 a t3 README.md b".into(), "one\ntwo\nthree\npad\n".into()));
}

#[test]
fn the_last_of_a_batch_goes_back_to_its_agent_without_the_others_work() {
    let rig = Rig::new();
    accepted(&rig, &touching("a b c d"));
    rig.script("t4", &["ls > $SCRIPTS/part; mv $SCRIPTS/part $SCRIPTS/seen; report"]);
    rig.ok("stop t1");
    until("the batch's check runs", || (runs(&rig) == 2).then_some(()));
    for line in ["stop t4", "cancel t3", "stop t2", "send t4 More", "resume t4"] {
        rig.ok(line);
    }
    assert_eq!(rig.trace("seen"), "README.md\nd\n");
}
