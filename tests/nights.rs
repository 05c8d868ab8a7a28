//! Work goes on while nobody is there: past an unanswered permission, and through a restart.

use std::fs;

use crate::support::{Rig, has, lacks};

#[test]
fn a_turn_that_waits_for_a_permission_gives_up_its_slot_but_not_without_limit() {
    let rig = Rig::new();
    rig.config("max_running: 1");
    for _ in 0..3 {
        rig.run("-a acp", &["permit 'paint'; report"]);
    }
    rig.ask("t1", "permission");
    rig.ask("t2", "permission");
    assert_eq!(rig.task("t3")["state"], "queued");
    rig.decide("t1", "permission", "approve");
    rig.ask("t3", "permission");
}

#[test]
fn a_restart_raises_no_ask_and_each_task_goes_on_in_the_environment_of_its_own_shell() {
    let mut rig = Rig::new();
    rig.config("max_running: 2");
    fs::create_dir(rig.home.join("prompts")).unwrap();
    fs::write(rig.home.join("prompts/header.md"), "My own header").unwrap();
    for flavour in ["first-flavour", "second-flavour", "third-flavour"] {
        rig.env.insert("FLAVOUR".into(), flavour.into());
        rig.run("", &["gate go; echo $FLAVOUR > $SCRIPTS/$BGSUP_TASK.flavour; report"]);
    }
    rig.prompt("t1", 1);
    rig.prompt("t2", 1);

    rig.env.insert("FLAVOUR".into(), "restarter".into());
    let old = rig.daemon();
    assert_ne!(rig.json("daemon restart")["pid"], old);
    rig.open_gate("go");
    for (task, flavour) in [("t1", "first-flavour\n"), ("t2", "second-flavour\n"), ("t3", "third-flavour\n")] {
        rig.ask(task, "review");
        assert_eq!(rig.task(task)["asks"].as_array().unwrap().len(), 1);
        assert_eq!(rig.trace(&format!("{task}.flavour")), flavour);
    }
    has(rig.prompt("t1", 2), &["My own header"]);
    for file in walkdir::WalkDir::new(rig.state_dir()).into_iter().flatten().filter(|file| file.file_type().is_file()) {
        lacks(String::from_utf8_lossy(&fs::read(file.path()).unwrap_or_default()), &["-flavour"]);
    }
}

#[test]
fn interrupted_turns_go_on_together_and_a_restart_releases_no_stop() {
    for command in ["resume --all", "daemon restart"] {
        let rig = Rig::new();
        for task in ["t1", "t2"] {
            rig.run("", &["hang", "report"]);
            rig.prompt(task, 1);
        }
        rig.kill_daemon();
        rig.ask("t1", "interrupted");
        rig.ok("stop t2");
        rig.ok(command);
        rig.ask("t1", "review");
        assert_eq!(rig.task("t2")["state"], "paused");

        rig.ok("stop --all");
        rig.ok("daemon restart");
        has(rig.refused("resume t2"), &["everything is stopped"]);
    }
}

#[test]
fn an_agent_cannot_restart_the_daemon() {
    let rig = Rig::new();
    rig.run(
        "",
        &["bgsup daemon restart 2> $SCRIPTS/said; env -u BGSUP_TOKEN bgsup daemon restart 2>> $SCRIPTS/said; report"],
    );
    let daemon = rig.daemon();
    rig.ask("t1", "review");
    assert_eq!((rig.trace("said").matches("an agent cannot").count(), rig.daemon()), (2, daemon));
}

#[test]
fn a_permission_that_a_restart_cancels_is_asked_for_again() {
    let rig = Rig::new();
    rig.run("-a acp", &["permit 'paint'; report", "permit 'paint again'; report"]);
    rig.ask("t1", "permission");
    rig.ok("daemon restart");
    has(&rig.ask("t1", "permission")["summary"], &["paint again"]);
}
