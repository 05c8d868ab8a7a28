//! What it costs to start and to land work: many tasks at once, a large repository, and a project that builds.

use std::fs;
use std::time::Duration;

use crate::meter::{Samples, millis};
use crate::support::{Rig, until};
use crate::table::{ratio_row, row};

const FILES: usize = 50_000;
const STARTING: usize = 8;

pub fn runs_before_review() {
    for (name, work, most) in [("no test", "echo new >> code", 1), ("a test", "echo new | tee -a code > tests/new", 2)]
    {
        let rig = Rig::new();
        rig.write("tests/old", "");
        rig.commit();
        rig.config("checks: ['true']");
        rig.ask(&rig.run("", &[&format!("{work}; report")]), "review");
        // The runs that follow a review are in no transcript.
        let runs = rig.ok("logs t1").matches(": passed").count();
        row(
            &format!("Runs before the review of work that touches {name}"),
            runs.to_string(),
            &most.to_string(),
            runs <= most,
        );
    }

    let rig = Rig::new().with_identity();
    rig.config("checks: ['true']");
    for number in 0..5000 {
        rig.write(&format!("part{}/file{number}", number / 100), format!("{number}\n"));
    }
    rig.commit();
    let times = Samples::of(9, |_| {
        let task = rig.run("", &["gate $BGSUP_TASK; echo $BGSUP_TASK >> part1/file100; report"]);
        rig.prompt(&task, 1);
        rig.sh("sleep 1");
        let time = millis(|| {
            rig.open_gate(&task);
            assert_eq!(rig.wait(&task), 3);
        });
        rig.ok(&format!("approve {task}"));
        time
    });
    let gits = Samples::of(9, |_| millis(|| drop(rig.git("status --porcelain"))));
    ratio_row("From report to review, 5,000 files", times.median(), "`git status`", gits.median(), 35.0);
}

pub fn ten_together() {
    let runs = |bad: Option<usize>| {
        let rig = Rig::new();
        rig.config(r#"checks: ['echo >> "$SCRIPTS/runs"; sleep 0.5; ! ls lock key']"#);
        let file = |number| if bad == Some(number) { "key".into() } else { format!("file{number}") };
        let tasks: Vec<_> = (0..10).map(|number| rig.run("", &[&format!("touch {}; report", file(number))])).collect();
        for task in &tasks {
            rig.ask(task, "review");
        }
        rig.write("lock", "");
        rig.commit();

        let before = rig.trace("runs").len();
        for task in &tasks {
            rig.ok(&format!("approve {task} --no-wait"));
        }
        until("all are through", || rig.list("ls").iter().all(|task| task["state"] != "delivered").then_some(()));
        assert_eq!(rig.landed("main").len(), if bad.is_some() { 9 } else { 10 });
        rig.trace("runs").len() - before
    };
    let all_good = runs(None);
    row("Ten tasks accepted together", format!("{all_good} runs of the checks"), "3", all_good <= 3);
    let worst = [0, 1, 5, 9].map(|bad| runs(Some(bad))).into_iter().max().unwrap();
    row("The same with a bad one, the worst of four places", format!("{worst} runs"), "12", worst <= 12);
}

/// The milliseconds that the same work takes bgsup and plain git.
struct Times {
    ours: f64,
    gits: f64,
}

pub fn large_repository() {
    let rig = Rig::new().with_identity();
    rig.config("max_running: 20");
    add_files(&rig, (0..FILES).map(|number| format!("{number}\n").repeat(50)));

    let starts = [(); 3].map(|()| Times { ours: start_tasks(&rig), gits: add_worktrees(&rig) });
    let ours = Samples::of(3, |run| starts[run].ours);
    let gits = Samples::of(3, |run| starts[run].gits);
    ratio_row("Eight tasks starting, 50,000 files", ours.median(), "`git worktree add`", gits.median(), 1.0);

    for (name, is_busy) in [("From `y` to the moved branch there", false), ("The same while eight tasks start", true)] {
        let merges = [(); 3].map(|()| merge_both_ways(&rig, is_busy));
        let ours = Samples::of(3, |run| merges[run].ours);
        let gits = Samples::of(3, |run| merges[run].gits);
        ratio_row(name, ours.median(), "`git merge --ff-only`", gits.median(), 3.0);
    }
}

/// Commits and packs a file with each text, a hundred to a folder.
pub fn add_files(rig: &Rig, texts: impl Iterator<Item = String>) {
    rig.git("config gc.auto 0");
    for (number, text) in texts.enumerate() {
        rig.write(&format!("part{}/file{number}", number / 100), text);
    }
    rig.commit();
    rig.git("gc --quiet");
}

/// Neither side is to pay for what the other has left the disk to do. For five seconds, ext4 steps around the inodes
/// of deleted files.
pub fn rest(rig: &Rig) {
    rig.sh("sync; sleep 6; git status --short");
}

fn queue_tasks(rig: &Rig) -> Vec<String> {
    (0..STARTING).map(|_| rig.run("", &["sleep 600"])).collect()
}

fn remove_tasks(rig: &Rig, tasks: &[String]) {
    for task in tasks {
        rig.ok(&format!("cancel {task}"));
    }
    rig.ok("clean");
}

/// Until each agent has its prompt.
fn start_tasks(rig: &Rig) -> f64 {
    rest(rig);
    let mut tasks = Vec::new();
    let time = millis(|| {
        tasks = queue_tasks(rig);
        for task in &tasks {
            rig.prompt(task, 1);
        }
    });
    remove_tasks(rig, &tasks);
    time
}

fn add_worktrees(rig: &Rig) -> f64 {
    rest(rig);
    let add = |number| rig.command("git", &format!("worktree add --quiet --detach ../other{number}")).spawn().unwrap();
    // Now and then one fails on another's registration, which is only half written.
    for _ in 0..3 {
        let mut has_failed = false;
        let time = millis(|| {
            let children: Vec<_> = (0..STARTING).map(add).collect();
            for mut child in children {
                has_failed |= !child.wait().unwrap().success();
            }
        });
        rig.sh("rm -rf ../other?; git worktree prune");
        if !has_failed {
            return time;
        }
    }
    panic!("git cannot add the worktrees")
}

/// The time of bgsup's merge, and then of git's own of the same commit.
fn merge_both_ways(rig: &Rig, is_busy: bool) -> Times {
    let task =
        rig.run("--check true", &["for part in 1 2 3; do echo $BGSUP_TASK >> part$part/file${part}00; done; report"]);
    rig.ask(&task, "review");
    let before = rig.git("rev-parse main");
    let branch = rig.dir.join(".git/refs/heads/main");
    let has_moved = || fs::read_to_string(&branch).is_ok_and(|tip| tip.trim() != before);
    let measure = |merge: &dyn Fn()| {
        rest(rig);
        let others = if is_busy { queue_tasks(rig) } else { Vec::new() };
        let time = millis(|| {
            merge();
            while !has_moved() {
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        assert!(others.iter().all(|other| rig.task(other)["turns"] == 0), "they had started already");
        if is_busy {
            remove_tasks(rig, &others);
        }
        time
    };

    let ours = measure(&|| {
        rig.ok(&format!("approve {task} --no-wait"));
    });
    rig.reaches(&task, "done");
    let after = rig.git("rev-parse main");
    rig.git(&format!("reset --quiet --hard {before}"));
    let gits = measure(&|| {
        rig.git(&format!("merge --quiet --ff-only {after}"));
    });
    Times { ours, gits }
}

/// A crate with a chain of dependencies that lie outside its repository, as those of a registry do.
pub fn first_build() {
    let rig = Rig::new();
    let cargo = std::path::Path::new(env!("CARGO"));
    let build = format!("RUSTC={} {} build --offline 2>&1", cargo.with_file_name("rustc").display(), cargo.display());
    let package = |name: &str, dir: &str, needs: Option<&str>| {
        let needs = needs.map(|other| format!("{other}.path = {:?}", rig.scratch(other))).unwrap_or_default();
        rig.write(&format!("{dir}/Cargo.toml"), format!("[package]\nname = {name:?}\n[dependencies]\n{needs}\n"));
        rig.write(&format!("{dir}/src/lib.rs"), "");
    };
    package("low", "../low", None);
    package("middle", "../middle", Some("low"));
    package("high", "../high", Some("middle"));
    rig.write("../low/build.rs", "fn main() {}");
    package("shop", ".", Some("high"));
    for file in [".gitignore", ".worktreeinclude"] {
        rig.write(file, "target/\n");
    }
    assert_eq!(rig.sh(&build).matches("Compiling").count(), 4);
    rig.commit();

    rig.ask(&rig.run("", &[&format!("({build}) > $SCRIPTS/built; report")]), "review");
    let output = rig.trace("built");
    assert!(output.contains("Compiling shop") && output.contains("Finished"), "{output}");
    let rebuilt = output.matches("Compiling").count() - 1;
    row(
        "A worktree's first build, with `target/` included",
        format!("{rebuilt} of 3 dependencies rebuilt"),
        "none",
        rebuilt == 0,
    );
}

pub fn cost_of_the_sandbox() {
    const CHECKS: usize = 20;
    let checks: Vec<_> = (0..CHECKS).map(|number| format!("true {number}")).collect();
    let [confined, bare] = [true, false].map(|is_on| {
        let rig = Rig::new();
        rig.config(&format!("sandbox: {is_on}\nchecks: {checks:?}"));
        let times = Samples::of(5, |_| {
            let task = rig.run("", &["gate $BGSUP_TASK; touch work; report"]);
            rig.prompt(&task, 1);
            millis(|| {
                rig.open_gate(&task);
                assert_eq!(rig.wait(&task), 3);
            })
        });
        assert_eq!(rig.ask("t1", "review")["verdict"], "verified");
        times.median() / CHECKS as f64
    });
    let measured = format!("{:.1} ms ({confined:.1} ms; {bare:.1} ms without)", confined - bare);
    row("What the sandbox adds to a check", measured, "50 ms", confined - bare <= 50.0);
}
