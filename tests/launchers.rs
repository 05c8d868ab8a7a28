//! A launcher that shares our paths.

use crate::support::{Rig, has, until};

/// Its agent `queued` is held until a gate is opened for each job in turn.
fn with_queue(settings: &str) -> Rig {
    let rig = Rig::new();
    let launcher = r#"echo "$PWD" >> "$SCRIPTS/jobs"; job=$(wc -l < "$SCRIPTS/jobs"); echo "job $job queued" >&2
        until [ -e "$SCRIPTS/job$job.open" ]; do sleep 0.02; done; LAUNCHED=yes exec "$@""#;
    rig.program("enqueue", launcher);
    rig.config(&format!("{settings}\nagents:\n  queued: {{SCRIPTED, launcher: [enqueue]}}\n"));
    rig
}

#[test]
fn waiting_in_its_queue_is_no_stall_and_no_time_for_a_turn_or_a_check() {
    let rig = with_queue("stall_after: 2s\ncheck_timeout: 2s");
    let has_status = |status: &str| until(status, || (rig.task("t1")["status"] == status).then_some(()));
    // A task that is queued later and stalls shows that the time has passed.
    let outlast_a_stall = || {
        let other = rig.run("", &["hang"]);
        rig.ask(&other, "stalled");
        rig.ok(&format!("cancel {other}"));
    };
    let work = "echo $LAUNCHED > made.txt; report 'deliverables: made.txt'";
    rig.run("-a queued --max-time 2s --check 'test $LAUNCHED = yes' --reviewer ann", &[work]);

    has_status("waits in its launcher's queue");
    outlast_a_stall();
    assert!(rig.list("inbox").is_empty());
    rig.open_gate("job1");
    has_status("its check or setup waits in its launcher's queue");
    outlast_a_stall();
    rig.script("t4", &["test -f made.txt && vote approve Seen"]);
    rig.open_gate("job2");

    let dir = rig.dir_of("t1").display().to_string();
    assert_eq!(rig.decide("t1", "review", "approve")["verdict"], "verified");
    assert_eq!((rig.read("made.txt"), rig.trace("jobs")), ("yes\n".into(), format!("{dir}\n{dir}\n")));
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
