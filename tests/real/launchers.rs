//! Turns and checks behind a real ssh, Slurm and bubblewrap.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{ModelRig, REPORT, sealed, with_model};
use crate::support::model::on;
use crate::support::slurm::Slurm;
use crate::support::ssh::Sshd;
use crate::support::{Rig, SOURCE, has, kill, lacks, until};

/// The profile that the manual gives under this name.
fn recipe(name: &str) -> String {
    let page = fs::read_to_string(format!("{SOURCE}/docs/away.md")).unwrap();
    let (_, rest) = page.split_once(&format!("agents:\n  {name}:")).unwrap();
    format!("  {name}:{}", rest.split_once("```").unwrap().0)
}

fn scripted(profile: &str) -> String {
    let harness = format!("harness: text\n    command: [sh, '{SOURCE}/tests/support/agent.sh']");
    profile.replace("harness: codex", &harness).replace("harness: claude", &harness)
}

#[test]
#[ignore = "needs OpenSSH"]
fn a_turn_runs_through_ssh_and_a_cut_link_ends_its_tree() {
    let mut rig = sealed();
    let server = Sshd::start(&rig);
    let remote = rig.scratch("remote dir");
    fs::create_dir(&remote).unwrap();
    let ssh = server.command("");
    rig.config(&format!("agents:\n  far: {{harness: text, command: [sh, '{SOURCE}/tests/support/agent.sh'], launcher: '{ssh}', dir: '{}'}}\n", remote.display()));
    rig.env.insert("LOCAL_SECRET".into(), "stays here".into());

    rig.run(
        "-a far --check 'test -f env.txt'",
        &["ask 'Colour?'", "hang", "env > env.txt; report 'deliverables: env.txt, absent.txt'"],
    );
    rig.decide("t1", "question", "answer '$(Green); `x`'");
    rig.trace("t1.hangs");
    let client = rig.processes().into_iter().find(|process| process.command_line.starts_with("ssh ")).unwrap();
    kill(client.pid, Signal::KILL);
    let ask = rig.ask("t1", "interrupted");
    until("the remote tree is gone", || rig.processes().is_empty().then_some(()));
    rig.ok(&format!("approve {}", ask["id"]));
    let evidence: Vec<_> = rig.ask("t1", "review")["evidence"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| json!([finding["claim"], finding["ok"]]))
        .collect();
    assert_eq!(Value::from(evidence), json!([["env.txt", true], ["absent.txt", false], ["test -f env.txt", true]]));
    has(rig.prompt("t1", 3), &["$(Green); `x`"]);
    let environment = fs::read_to_string(remote.join("env.txt")).unwrap();
    has(&environment, &["SSH_CONNECTION=", "BGSUP_TURN=3"]);
    lacks(environment, &["LOCAL_SECRET"]);
}

#[test]
#[ignore = "needs OpenSSH"]
fn ending_the_turn_that_opened_a_control_master_leaves_the_turns_that_share_it() {
    for (persist, ending) in [("60", "stop"), ("60", "report"), ("no", "stop"), ("no", "report")] {
        let rig = sealed();
        let server = Sshd::start(&rig);
        let socket = rig.scratch("m");
        let ssh = server.command(&format!("-o ControlMaster=auto -o ControlPersist={persist} -S {}", socket.display()));
        rig.config(&format!("agents:\n  far: {{SCRIPTED, launcher: '{ssh}'}}\n"));
        let script = "touch $SCRIPTS/$BGSUP_TASK.runs; gate $BGSUP_TASK; echo $SSH_CONNECTION > $SCRIPTS/$BGSUP_TASK.link; report";
        for task in ["t1", "t2"] {
            rig.run("-a far", &[script]);
            rig.trace(&format!("{task}.runs"));
        }
        assert!(socket.exists() && server.sessions(&rig).len() == 1, "they share one connection");

        if ending == "stop" {
            rig.ok("stop t1");
            rig.reaches("t1", "paused");
        } else {
            rig.open_gate("t1");
            rig.ask("t1", "review");
        }
        rig.open_gate("t2");
        rig.ask("t2", "review");
        if persist != "no" {
            rig.sh(&format!("ssh -S {} -O exit 127.0.0.1", socket.display()));
        }
        until("all processes end", || rig.processes().is_empty().then_some(()));
    }
}

#[test]
#[ignore = "needs Slurm"]
fn twenty_tasks_run_through_slurm_and_land_and_a_job_cancelled_from_outside_is_interrupted() {
    let mut rig = sealed();
    let slurm = Slurm::start(&mut rig);
    let check = "test -n \"$SLURM_JOB_ID\"";
    rig.config(&format!("checks: ['{check}']\nmax_checks: 2\nagents:\n{}", scripted(&recipe("batch"))));
    let work = "echo $SLURM_JOB_ID > $BGSUP_TASK.job; report \"deliverables: $BGSUP_TASK.job\"";
    let job_of = |task: &str, state: &str| {
        let is_it = |job: &String| job.contains(state) && job.ends_with(&format!("/{task}"));
        until("its job", || Some(slurm.jobs(&rig).into_iter().find(is_it)?.split(' ').next()?.to_owned()))
    };

    // These two fill the node, so the others wait in the queue.
    for task in ["t1", "t2"] {
        rig.run("-a batch --auto-accept", &["hang", work]);
        rig.trace(&format!("{task}.hangs"));
    }
    for _ in 3..=20 {
        rig.run("-a batch --auto-accept", &[work]);
    }
    job_of("t3", "PENDING");
    let waiting = rig.task("t3");
    assert_eq!(waiting["status"], "waits in its launcher's queue");
    rig.ok("stop t3");
    assert_eq!(rig.task("t3")["usage"]["seconds"], waiting["usage"]["seconds"]);
    let has_job = |task: &str| slurm.jobs(&rig).iter().any(|job| job.ends_with(&format!("/{task}")));
    until("the waiting job is cancelled", || (!has_job("t3")).then_some(()));

    rig.sh(&format!("scancel {}", job_of("t1", "RUNNING")));
    rig.decide("t1", "interrupted", "approve");
    rig.ok("stop t2");
    until("the running job ends", || (!has_job("t2")).then_some(()));
    rig.ok("resume t2");
    rig.ok("resume t3");

    assert_eq!(rig.output("wait --timeout 10m").status.code(), Some(0));
    let jobs: Vec<u32> = (1..=20).map(|task| rig.read(&format!("t{task}.job")).trim().parse().unwrap()).collect();
    assert_eq!(jobs.iter().collect::<std::collections::HashSet<_>>().len(), 20);
    assert_eq!(rig.git("rev-list --count --first-parent HEAD"), "21");
    assert_eq!((slurm.jobs(&rig), rig.processes()), (vec![], vec![]));
}

#[test]
#[ignore = "needs bubblewrap and the real CLIs"]
fn in_the_sandbox_full_writes_only_to_the_worktree_and_the_clis_own_state() {
    let ModelRig { rig, model } = with_model();
    rig.config(&format!("agents:\n{}", recipe("boxed")));
    let outside = [rig.dir.join("in the checkout"), rig.home.join(".profile"), rig.dir.join(".git/hooks/pre-commit")];
    let writes: String = outside.iter().map(|path| format!("echo no > '{}'; ", path.display())).collect();
    model.script([on("WORK").run(&format!("{writes} echo no > .git; echo yes > made.txt")), on("").say(REPORT)]);

    let check = format!("! touch {}/checked && git status --short", rig.home.display());
    rig.ok(&format!("run -a boxed --check '{check}' 'Some WORK'"));
    let conversation = rig.reaches("t1", "in_review")["conversation"].clone();
    model.script([on("AGAIN").say(REPORT)]);
    rig.decide("t1", "review", "reject -m AGAIN");
    assert_eq!(rig.decide("t1", "review", "approve")["verdict"], "verified");
    assert_eq!((rig.read("made.txt"), &rig.task("t1")["conversation"]), ("yes\n".into(), &conversation));
    assert!(outside.iter().all(|path| !path.exists()));
    assert!(has_files(&rig, ".claude/projects"));
}

fn has_files(rig: &Rig, folder: &str) -> bool {
    fs::read_dir(rig.home.join(folder)).is_ok_and(|mut entries| entries.next().is_some())
}
