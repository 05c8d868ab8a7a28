//! What many tasks cost: finished ones in the journal, and the steps of a large plan.

use crate::meter::{self, Samples, millis};
use crate::support::{Rig, SOURCE};
use crate::table::row;

/// A project in which one task really asked, was answered, reported and was merged, and the others are its copies.
fn with_finished(tasks: usize) -> Rig {
    let rig = Rig::new();
    let recordings = std::fs::read_dir(format!("{SOURCE}/fixtures/live")).unwrap().map(|file| file.unwrap().path());
    let longest = recordings.map(|file| std::fs::read_to_string(file).unwrap()).max_by_key(String::len).unwrap();
    std::fs::write(rig.scratch("scripts/words"), longest.replace(['[', '`'], "").repeat(2)).unwrap();

    let turns = ["cat $SCRIPTS/words; ask 'Colour?'", "cat $SCRIPTS/words; touch done; report 'deliverables: done'"];
    rig.run("--check true", &turns);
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

struct Costs {
    ls: f64,
    inbox: f64,
    trail: f64,
    slowest_start: f64,
    megabytes: f64,
}

pub fn finished_tasks() {
    let [few, many] = [1000, 10_000].map(|tasks| {
        let rig = with_finished(tasks);
        let [ls, inbox, trail] =
            ["ls", "inbox", "trail t500"].map(|line| Samples::of(21, |_| millis(|| rig.ok(line))).median());
        let cold = |_| {
            rig.ok("daemon stop");
            millis(|| rig.ok("inbox"))
        };
        Costs {
            ls,
            inbox,
            trail,
            slowest_start: Samples::of(5, cold).most(),
            megabytes: meter::own_megabytes(rig.daemon()),
        }
    });

    let both = |cost: fn(&Costs) -> f64| format!("{:.1} ms / {:.1} ms", cost(&few), cost(&many));
    row("`ls`, 1,000 / 10,000 finished tasks", both(|costs| costs.ls), "linear", many.ls <= 10.0 * few.ls);
    row("`inbox`, the same", both(|costs| costs.inbox), "flat, within 25%", many.inbox <= 1.25 * few.inbox);
    row("`trail TASK`, the same", both(|costs| costs.trail), "flat, within 25%", many.trail <= 1.25 * few.trail);
    row(
        "Cold start, the same, slowest of five",
        both(|costs| costs.slowest_start),
        "500 ms",
        many.slowest_start < 500.0,
    );

    let each = (many.megabytes - few.megabytes) / 9.0;
    let measured = format!("{each:.2} KB ({:.1} MB / {:.1} MB)", few.megabytes, many.megabytes);
    row("The daemon's own memory for each of them", measured, "2 KB", each <= 2.0);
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

pub fn daily_cap() {
    let steps: String = (0..1000).map(|step| format!("- {{id: s{step}, prompt: Work}}\n")).collect();
    let [capped, free] = ["daily: {output_tokens: 100M}", ""].map(|cap| {
        let rig = Rig::new();
        rig.config(&format!("max_running: 1\n{cap}"));
        rig.script("all", &["sleep 600"]);
        rig.write("plan.yaml", format!("steps:\n{steps}"));
        rig.ok("plan plan.yaml");
        rig.prompt("t1", 1);
        Samples::of(31, |_| millis(|| drop(rig.ok("send t500 Hello")))).median()
    });
    let measured = format!("{:.2} times that under none ({capped:.1} ms; {free:.1} ms)", capped / free);
    row("A command under a daily cap, with 1,000 queued tasks", measured, "1.25 times", capped <= 1.25 * free);
}
