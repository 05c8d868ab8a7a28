//! A launcher that shares our paths.

use std::time::{Duration, Instant};

use crate::support::{Rig, has};

/// Its agent `queued` is held until a gate is opened for each job in turn.
fn with_queue(settings: &str) -> Rig {
    let rig = Rig::new();
    let launcher = r#"echo "$PWD" >> "$SCRIPTS/jobs"; job=$(wc -l < "$SCRIPTS/jobs"); echo "job $job queued" >&2
        until [ -e "$SCRIPTS/job$job.open" ]; do sleep 0.02; done; LAUNCHED=yes exec "$@""#;
    rig.program("enqueue", launcher);
    rig.config(&format!("{settings}\nagents:\n  queued: {{SCRIPTED, launcher: [enqueue]}}\n"));
    rig
}

/// Waits until `t1` has this status, and shows that it keeps it for longer than `stall_after`.
fn stays_queued(rig: &Rig, status: &str) {
    rig.until(status, || (rig.task("t1")["status"] == status).then_some(()));
    // A task that is queued later and stalls shows that the time has passed.
    let other = rig.run("", &["hang"]);
    rig.ask(&other, "stalled");
    rig.ok(&format!("cancel {other}"));
    assert_eq!((&rig.task("t1")["status"], rig.list("inbox")), (&status.into(), vec![]));
}

#[test]
fn a_turns_time_and_its_silence_count_from_when_it_leaves_the_queue() {
    let rig = with_queue("stall_after: 1s");
    rig.run("-a queued --max-time 1s", &["hang"]);
    stays_queued(&rig, "waits in its launcher's queue");
    let opened = Instant::now();
    rig.open_gate("job1");
    rig.until("its time runs out", || rig.list("inbox").into_iter().find(|ask| ask["cause"] == "timeout"));
    let booked = rig.task("t1")["usage"]["seconds"].as_f64().unwrap();
    assert!(
        opened.elapsed() >= Duration::from_millis(900) && booked < opened.elapsed().as_secs_f64() + 0.9,
        "{booked}"
    );
}

#[test]
fn a_checks_time_counts_from_when_it_leaves_the_queue() {
    let rig = with_queue("stall_after: 1s\ncheck_timeout: 1s");
    rig.open_gate("job1");
    rig.run("-a queued --check 'sleep 600'", &[]);
    stays_queued(&rig, "its check or setup waits in its launcher's queue");
    let opened = Instant::now();
    rig.open_gate("job2");
    has(&rig.ask("t1", "review")["evidence"], &["timed out after 1s"]);
    assert!(opened.elapsed() >= Duration::from_secs(1), "its time in the queue was counted");
}

#[test]
fn a_turn_and_its_check_go_through_the_launcher_and_its_reviewer_does_not() {
    let rig = with_queue("");
    rig.open_gate("job1");
    rig.open_gate("job2");
    rig.script("t2", &["test -f made.txt && vote approve Seen"]);
    let work = "echo $LAUNCHED > made.txt; report 'deliverables: made.txt'";
    rig.run("-a queued --check 'test $LAUNCHED = yes' --reviewer ann", &[work]);
    rig.ask("t1", "review");

    let dir = rig.dir_of("t1").display().to_string();
    assert_eq!(rig.decide("t1", "review", "approve")["verdict"], "verified");
    let slot = rig.state_dir().join("worktrees/check-1").display().to_string();
    assert_eq!((rig.read("made.txt"), rig.trace("jobs")), ("yes\n".into(), format!("{dir}\n{slot}\n")));
}

#[test]
fn a_stop_ends_a_job_that_waits_and_the_whole_tree_of_one_that_runs() {
    let rig = with_queue("");
    rig.run("-a queued", &["hang"]);
    rig.trace("jobs");
    rig.ok("stop t1");
    assert_eq!(rig.processes(), []);

    rig.open_gate("job2");
    rig.ok("resume t1");
    rig.trace("t1.hangs");
    rig.ok("stop t1");
    assert_eq!(rig.processes(), []);
}

#[test]
fn a_launcher_that_refuses_is_an_ask_in_its_own_words() {
    let rig = with_queue("");
    rig.program("enqueue", "echo 'error: invalid partition' >&2; exit 1");
    rig.run("-a queued", &[]);
    has(&rig.ask("t1", "interrupted")["detail"], &["invalid partition"]);
}
