//! What supervising costs, where that can be counted.

use std::fs::{self, File};
use std::process::Stdio;

use crate::support::{BINARY, Rig};

#[test]
fn a_one_file_task_whose_target_has_moved_takes_at_most_90_git_processes() {
    let rig = Rig::new().with_identity();
    rig.config("proof_time: 5m");
    let log = rig.scratch("git.log");
    let real = rig.scratch("real-git");
    fs::rename(rig.scratch("bin/git"), &real).unwrap();
    rig.program("git", &format!("echo \"$*\" >> '{}'; exec '{}' \"$@\"", log.display(), real.display()));
    // Each command starts one to find its project, and a user does not have to wait by command.
    let wait_for = |status| {
        let waited = rig.command(BINARY, "wait t1 --timeout 90s").env("PATH", std::env::var("PATH").unwrap()).output();
        assert_eq!(waited.unwrap().status.code(), Some(status));
    };

    rig.script("t1", &["touch $SCRIPTS/working; gate moved; echo work > work; report 'deliverables: work'"]);
    rig.ok("run --check true Work");
    rig.trace("working");
    rig.sh(&format!("git() {{ '{}' \"$@\"; }}; echo new > newer; git add newer; git commit -qm Newer", real.display()));
    rig.open_gate("moved");
    wait_for(3);
    rig.ok("approve a1");
    wait_for(0);

    let log = fs::read_to_string(log).unwrap();
    assert!(log.lines().count() <= 90, "{} of them:\n{log}", log.lines().count());
    assert_eq!(rig.git("ls-tree --name-only main"), "README.md\nnewer\nwork");
}

#[test]
fn an_agents_output_is_read_while_the_engine_waits_for_the_disk() {
    let rig = Rig::new();
    rig.run("", &["echo Begun; gate held; yes | head -c 4000000; touch $SCRIPTS/written; report"]);
    rig.until("its first words are booked", || rig.task("t1")["usage"]["output_tokens"].as_i64().filter(|n| *n > 0));

    // The engine reads the user's prompts for each command. This one has no end until it is closed.
    let slow = rig.home.join("prompts/header.md");
    rig.sh(&format!("mkdir -p \"$BGSUP_HOME/prompts\"; mkfifo '{}'", slow.display()));
    let mut command = rig.command(BINARY, "resume --all").stdout(Stdio::null()).spawn().unwrap();
    let held = File::options().write(true).open(&slow).unwrap();
    fs::remove_file(slow).unwrap();

    rig.open_gate("held");
    rig.trace("written");
    drop(held);
    command.wait().unwrap();
    rig.ask("t1", "review");
}

#[test]
fn git_need_not_read_a_new_worktrees_files_and_still_sees_an_edit_of_the_same_size_at_once() {
    let rig = Rig::new();
    let times = "stat -c %Y README.md \"$(git rev-parse --git-path index)\" > $SCRIPTS/times";
    let edit = "printf 'ONE\\ntwo\\nthree\\n' > README.md";
    let script = format!("{times}; git diff-files --quiet && {edit}; report");
    rig.decide(&rig.run("", &[&script]), "review", "approve");
    assert_eq!(rig.read("README.md"), "ONE\ntwo\nthree\n");

    let seconds: Vec<u64> = rig.trace("times").lines().map(|line| line.parse().unwrap()).collect();
    assert!(seconds[0] < seconds[1], "{seconds:?}");
}

#[test]
fn a_worktree_in_review_has_all_its_work_committed_and_an_index_that_says_so() {
    let rig = Rig::new();
    let work = "echo staged > new; git add new; echo edited > new; git rm -q README.md; touch meant; git add -N meant";
    let task = rig.run("", &[&format!("{work}; report")]);
    rig.ask(&task, "review");
    let dir = rig.task(&task)["dir"].as_str().unwrap().to_owned();
    // Unlike `git status`, these two go by the index alone.
    rig.git(&format!("-C '{dir}' diff-index --quiet --cached HEAD"));
    rig.git(&format!("-C '{dir}' diff-files --quiet"));
    assert_eq!(rig.git(&format!("-C '{dir}' ls-files")), "meant\nnew");
}
