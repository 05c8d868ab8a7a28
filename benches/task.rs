//! A one-file task from its start to main, beside the same steps in worktrunk.

use std::fs;
use std::io::{Read, Write};
use std::path::Path;

use crate::flood::fifo;
use crate::landing::{add_files, rest};
use crate::meter::{Samples, millis};
use crate::support::{Rig, SOURCE};
use crate::table::ratio_row;

const EDITED: &str = "part1/file100";

pub fn beside_worktrunk() {
    let wt = which::which("wt").expect("the benchmark needs worktrunk: `cargo install worktrunk`");
    let sources = walkdir::WalkDir::new(format!("{SOURCE}/src")).sort_by_file_name().into_iter().flatten();
    let sources: Vec<_> = sources.filter_map(|file| fs::read_to_string(file.path()).ok()).collect();
    let tiny = ["One short line\n".to_owned()];
    for (name, files, texts, count) in [
        ("5,000 source files", 5000, &sources[..], 9),
        ("5,000 files of one line", 5000, &tiny, 9),
        ("50,000 files of one line", 50_000, &tiny, 3),
    ] {
        let [ours, theirs] = [(); 2].map(|()| repository(files, texts));
        // In turn, so that both meet the same machine.
        let times: Vec<_> = (0..count).map(|run| (with_bgsup(&ours), with_worktrunk(&theirs, &wt, run))).collect();
        let ours = Samples::of(count, |run| times[run].0).median();
        let theirs = Samples::of(count, |run| times[run].1).median();
        ratio_row(&format!("A one-file task from `run` to main, {name}"), ours, "worktrunk", theirs, 1.0);
    }
}

/// Both tools have a check that does nothing, and bgsup has its default sandbox and proof.
fn repository(files: usize, texts: &[String]) -> Rig {
    let rig = Rig::new().with_identity();
    rig.config("checks: ['true']\nsandbox: {}\nproof_time: 5m");
    rig.write(".config/wt.toml", "pre-merge = 'true'\n");
    add_files(&rig, (0..files).zip(texts.iter().cycle()).map(|(number, text)| format!("{number} {text}")));
    rig
}

fn move_target(rig: &Rig) {
    rig.sh("echo More >> part2/file200; git commit -qm Meanwhile part2/file200");
}

/// Without the time in which the target moves, as for worktrunk.
fn with_bgsup(rig: &Rig) -> f64 {
    let task = format!("t{}", rig.list("ls").len() + 1);
    let (mut started, mut moved) = (fifo(rig, &format!("{task}.started")), fifo(rig, &format!("{task}.moved")));
    let pause = "echo > $SCRIPTS/../$BGSUP_TASK.started; read -r _ < $SCRIPTS/../$BGSUP_TASK.moved";
    rig.script(&task, &[&format!("{pause}; echo {task} >> {EDITED}; report 'deliverables: {EDITED}'")]);
    rest(rig);

    let to_start = millis(|| {
        rig.ok("run Work");
        started.read_exact(&mut [0]).unwrap();
    });
    move_target(rig);
    let to_land = millis(|| {
        moved.write_all(b"\n").unwrap();
        assert_eq!(rig.wait(&task), 3);
        rig.ok(&format!("approve {task}"));
    });
    assert!(rig.read(EDITED).ends_with(&format!("{task}\n")));
    to_start + to_land
}

fn with_worktrunk(rig: &Rig, wt: &Path, run: usize) -> f64 {
    let worktrunk = |line: &str, dir: &Path| {
        let output = rig.command(wt.to_str().unwrap(), line).current_dir(dir).output().unwrap();
        assert!(output.status.success(), "wt {line}: {output:?}");
    };
    let worktree = rig.dir.with_added_extension(format!("w{run}"));
    rest(rig);

    let to_start = millis(|| worktrunk(&format!("switch --create w{run} --yes"), &rig.dir));
    move_target(rig);
    fs::write(worktree.join(EDITED), format!("w{run}\n")).unwrap();
    let to_land = millis(|| worktrunk("merge --yes", &worktree));
    assert_eq!(rig.read(EDITED), format!("w{run}\n"));
    to_start + to_land
}
