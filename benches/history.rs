//! What many tasks cost: finished ones in the journal, and the steps of a large plan.

use crate::meter::{Samples, millis};
use crate::row;
use crate::support::Rig;

/// A project in which one task really asked, was answered, reported and was merged, and the others are its copies.
fn with_finished(tasks: usize) -> Rig {
    let rig = Rig::new();
    rig.run("--check true", &["ask 'Colour?'", "touch done; report 'deliverables: done'"]);
    rig.decide("t1", "question", "answer Green");
    rig.decide("t1", "review", "approve");
    rig.ok("daemon stop");
    let journal = rusqlite::Connection::open(rig.state_dir().join("journal.db")).unwrap();
    let copy = r#"
        WITH RECURSIVE copies(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM copies WHERE n < ?)
        INSERT INTO events (at, actor, kind, version, body)
        SELECT at, replace(actor, 't1', 't' || n), kind, version, replace(replace(replace(replace(body,
            '"t1"', '"t' || n || '"'), '"a2"', '"a' || (2 * n) || '"'), '"a1"', '"a' || (2 * n - 1) || '"'), '"m1"', '"m' || n || '"')
        FROM copies, events WHERE kind != 'configured' ORDER BY n, seq"#;
    journal.execute(copy, [tasks as i64]).unwrap();
    drop(journal);
    assert_eq!(rig.list("ls").iter().filter(|task| task["state"] == "done").count(), tasks);
    rig
}

pub fn finished_tasks() {
    let [few, many] = [1000, 10_000].map(|tasks| {
        let rig = with_finished(tasks);
        let [ls, inbox] = ["ls", "inbox"].map(|line| Samples::of(21, |_| millis(|| rig.ok(line))).median());
        let cold = |_| {
            rig.ok("daemon stop");
            millis(|| rig.ok("inbox"))
        };
        [ls, inbox, Samples::of(7, cold).median()]
    });
    let both = |at: usize| format!("{:.1} ms / {:.1} ms", few[at], many[at]);
    row("`ls`, 1,000 / 10,000 finished tasks", both(0), "linear", many[0] <= 10.0 * few[0]);
    row("`inbox`, the same", both(1), "flat, within 25%", many[1] <= 1.25 * few[1]);
    row("Cold start, the same", both(2), "linear; 500 ms", many[2] <= 10.0 * few[2] && many[2] < 500.0);
}

pub fn large_plan() {
    let step = |step: usize| format!("- {{id: s{step}, prompt: Work, after: [s{}]}}\n", step / 2);
    let plan = "steps:\n- {id: s0, prompt: Work}\n".to_owned() + &(1..1000).map(step).collect::<String>();
    let queue = |_| {
        let rig = Rig::new();
        rig.write("plan.yaml", &plan);
        millis(|| assert_eq!(rig.ok("plan plan.yaml").lines().count(), 1000))
    };
    let time = Samples::of(5, queue).median();
    row("Queueing a plan of 1,000 steps", format!("{time:.0} ms"), "1,000 ms", time < 1000.0);
}
