//! Killed daemons and keepers, a disk that takes no more, and journals that cannot be trusted.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;

use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use serde_json::{Value, json};

use crate::support::{BINARY, Rig, has, kill, proc_file, until};

fn keeper(rig: &Rig) -> i32 {
    rig.processes().iter().find(|process| process.is_keeper()).unwrap().pid
}

#[test]
fn a_daemon_kill_leaves_no_process_and_loses_no_ask_or_decision() {
    let rig = Rig::new();
    rig.run("", &["ask 'Colour?'", "ask 'Size?'; hang", "report"]);
    rig.decide("t1", "question", "answer Green");
    rig.trace("t1.hangs");
    rig.ask("t1", "question");
    rig.kill_daemon();
    until("the tree is gone", || rig.processes().is_empty().then_some(()));
    assert_eq!(
        rig.list("inbox").iter().map(|ask| json!([ask["kind"], ask["cause"]])).collect::<Vec<_>>(),
        [json!(["question", null]), json!(["problem", "interrupted"])]
    );
    rig.decide("t1", "question", "answer Large");
    assert_eq!(rig.task("t1")["turns"], 2, "an interrupted turn is not rerun unasked");
    rig.decide("t1", "interrupted", "approve");
    has(rig.prompt("t1", 3).split("# New for you").nth(1).unwrap(), &["Green", "Large"]);
}

#[test]
fn a_killed_keeper_leaves_no_process_whether_or_not_the_daemon_dies_too() {
    for with_daemon in [false, true] {
        let rig = Rig::new();
        rig.run("", &["hang"]);
        rig.trace("t1.hangs");
        let keeper = keeper(&rig);
        if with_daemon {
            kill(keeper, Signal::STOP);
            rig.kill_daemon();
        }
        kill(keeper, Signal::KILL);
        rig.ask("t1", "interrupted");
        assert_eq!(rig.processes(), []);
    }
}

#[test]
fn what_a_finished_turn_left_behind_is_ended() {
    let rig = Rig::new();
    rig.run("", &["hang & until [ -e $SCRIPTS/t1.hangs ]; do sleep 0.02; done; report"]);
    rig.ask("t1", "review");
    assert_eq!(rig.processes(), []);
}

/// The kills fall after a random number of commands, in every phase from queueing to merging.
#[test]
fn fifty_daemon_kills_at_random_moments_lose_nothing() {
    let rig = Rig::new();
    let mut rng = fastrand::Rng::with_seed(4);
    rig.script("all", &["(setsid sleep 600 &); if grep -q Answer: \"$saved\"; then echo $BGSUP_TASK > $BGSUP_TASK.txt; report; else ask 'Colour?'; fi"]);
    let mut seen = BTreeSet::new();
    let mut acknowledged = Vec::new();
    let mut decide = |most: usize| {
        // A listing that the kill cuts short shows nothing.
        let inbox: Vec<Value> = serde_json::from_slice(&rig.output("inbox --json").stdout).unwrap_or_default();
        seen.extend(inbox.iter().map(|ask| ask["id"].to_string()));
        for ask in inbox.iter().take(most) {
            let line = if ask["kind"] == "question" {
                format!("answer {0} Shade-{0}", ask["id"])
            } else {
                format!("approve {}", ask["id"])
            };
            if rig.output(&line).status.success() {
                acknowledged.push(ask.clone());
            }
        }
    };

    for round in 0..50 {
        if round % 4 == 0 {
            rig.ok("run --check true Work");
        }
        rig.output("wait --timeout 0s");
        let daemon = rig.daemon();
        let commands = rng.usize(..6);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                for _ in 0..commands {
                    rig.output("daemon status");
                }
                kill(daemon, Signal::KILL);
            });
            decide(2);
        });
    }
    while rig.wait("") == 3 {
        decide(usize::MAX);
    }

    for ask in &seen {
        assert!(rig.task(ask)["closed"].is_string());
    }
    let prompts = json!(rig.trail("prompt")).to_string();
    for ask in acknowledged.iter().filter(|ask| ask["kind"] == "question") {
        let id = ask["id"].as_str().unwrap();
        let stored = rig.task(id);
        assert_eq!(json!([stored["closed"], stored["delivered"]]), json!([format!("answered: Shade-{id}"), true]));
        has(&prompts, &[&format!("Shade-{id}")]);
    }
    for task in (1..=13).map(|number| format!("t{number}")) {
        assert_eq!(rig.task(&task)["merged"], rig.git(&format!("log --format=%H {task}.txt")));
        has(&rig.task(&task)["status"], &["Merged into main"]);
    }
    assert_eq!(
        (rig.git("rev-list --count main").as_str(), rig.git("status --porcelain").as_str(), rig.processes()),
        ("14", "", vec![])
    );
}

#[test]
fn twenty_clients_starting_at_once_get_one_daemon() {
    let rig = Rig::bare();
    let clients: Vec<_> = (0..20)
        .map(|_| {
            rig.command(BINARY, "run Work")
                .stdout(std::process::Stdio::piped())
                .stderr(std::process::Stdio::null())
                .spawn()
                .unwrap()
        })
        .collect();
    let ids: BTreeSet<_> = clients
        .into_iter()
        .map(|client| String::from_utf8(client.wait_with_output().unwrap().stdout).unwrap())
        .collect();
    assert_eq!(ids, (1..=20).map(|number| format!("t{number}\n")).collect());
    assert_eq!(rig.list("ls").len(), 20);
}

#[test]
fn state_that_another_host_is_using_is_refused_with_that_hosts_name_until_its_daemon_has_gone() {
    let rig = Rig::new();
    rig.ask(&rig.run("", &["ask 'Colour?'"]), "question");
    // This is how a second host sees it: the lock is held under another name, and the socket leads nowhere.
    let state = rig.state_dir();
    let daemon = rig.daemon();
    assert_eq!(fs::read_to_string(state.join("locks/daemon")).unwrap(), rig.sh("uname -n"));
    fs::write(state.join("locks/daemon"), "login2").unwrap();
    assert_eq!(rig.list("inbox -g").len(), 1, "a host that has only changed its name");
    fs::remove_file(state.join("daemon.sock")).unwrap();

    for line in ["ls", "run Work", "daemon status", "daemon stop", "daemon restart"] {
        has(rig.refused(line), &["on the host login2", "network file system", "BGSUP_HOME"]);
    }
    has(&rig.list("projects")[0]["error"], &["on the host login2"]);

    kill(daemon, Signal::KILL);
    until("it dies", || rig.output("ls").status.success().then_some(()));
    rig.ask("t1", "question");
}

#[test]
fn the_daemon_leaves_when_nothing_is_unfinished_and_its_stop_interrupts() {
    let rig = Rig::new();
    assert_eq!(rig.json("daemon status")["running"], false);
    rig.run("", &["hang"]);
    rig.trace("t1.hangs");
    rig.ok("daemon stop");
    assert_eq!((&rig.json("daemon status")["running"], rig.processes()), (&json!(false), vec![]));
    rig.decide("t1", "interrupted", "reject -m Enough");
    let daemon = rig.daemon();
    until("it exits", || proc_file(daemon, "cmdline").is_empty().then_some(()));
}

#[test]
fn the_environment_is_never_on_disk_so_a_restart_waits_for_a_human_to_supply_it() {
    let mut rig = Rig::new();
    rig.config("max_running: 1");
    rig.env.insert("API_KEY".into(), "hunter2-value".into());
    rig.run("", &["hang"]);
    rig.run("", &["test \"$API_KEY\" = \"$(echo hunter2)-value\" && report"]);
    rig.trace("t1.hangs");
    rig.kill_daemon();
    has(String::from_utf8_lossy(&rig.output("ls").stderr), &["nothing starts until"]);
    assert_eq!(rig.task("t2")["state"], "queued");
    assert_eq!(rig.wait("t2"), 3);
    rig.ask("t2", "review");
    let state = rig.state_dir();
    assert_eq!(
        rig.command("grep", "-r hunter2-value").arg(&rig.home).arg(&rig.dir).output().unwrap().status.code(),
        Some(1)
    );
    for path in ["", "journal.db", "daemon.sock", "transcripts/t1"] {
        assert_eq!(fs::metadata(state.join(path)).unwrap().permissions().mode() & 0o077, 0, "{path}");
    }
}

#[test]
fn a_state_path_too_long_for_a_socket_still_works() {
    let mut rig = Rig::bare();
    rig.env.insert("BGSUP_HOME".into(), rig.home.join("long".repeat(30)).display().to_string());
    assert_eq!(rig.json("ls"), json!([]));
}

/// A limit on the daemon's file size stands in for a full disk.
#[test]
fn a_journal_that_cannot_be_written_stops_the_turns_and_says_so() {
    let rig = Rig::new();
    rig.run("", &["hang", "report"]);
    rig.trace("t1.hangs");
    let limit = |bytes| {
        prlimit(Pid::from_raw(rig.daemon()), Resource::Fsize, Rlimit { current: bytes, maximum: None }).unwrap()
    };
    limit(Some(1));
    has(rig.refused("send t1 Lost"), &["journal cannot be written", "nothing was changed"]);
    rig.ask("t1", "interrupted");
    has(String::from_utf8_lossy(&rig.output("ls").stderr), &["journal cannot be written"]);
    assert_eq!((rig.processes(), &rig.json("context t1")["systemStatus"]["health"]), (vec![], &json!("failing")));
    limit(None);
    rig.decide("t1", "interrupted", "approve");
    rig.ask("t1", "review");
}

#[test]
fn a_transcript_that_cannot_be_written_stops_its_turn_and_stays_readable() {
    let rig = Rig::new();
    rig.run("", &["echo Begun; gate on; yes"]);
    until("it has begun", || rig.ok("logs t1").contains("Begun").then_some(()));
    prlimit(Pid::from_raw(rig.daemon()), Resource::Fsize, Rlimit { current: Some(3_000_000), maximum: None }).unwrap();
    rig.open_gate("on");
    has(&rig.ask("t1", "crashed")["summary"], &["disk full"]);
    assert_eq!(rig.json("replay t1")["outcome"], "failed");
}

#[test]
fn a_corrupt_or_newer_journal_is_refused_and_left_untouched() {
    let rig = Rig::new();
    rig.run("", &["report"]);
    rig.ask("t1", "review");
    rig.ok("daemon stop");
    let path = rig.state_dir().join("journal.db");
    rusqlite::Connection::open(&path).unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    let sound = fs::read(&path).unwrap();
    let changed = |sql: &str| {
        fs::write(&path, &sound).unwrap();
        rusqlite::Connection::open(&path).unwrap().execute_batch(sql).unwrap();
        fs::read(&path).unwrap()
    };
    for (bytes, words) in [
        (b"not a database at all".repeat(300), "corrupt"),
        (sound[..sound.len() - 5000].to_vec(), "corrupt"),
        (changed("DELETE FROM events WHERE seq = 2"), "event 2 is missing"),
        (changed("UPDATE events SET body = replace(body, 't1', 't9') WHERE seq = 3"), "corrupt"),
        (changed("PRAGMA user_version = 99"), "newer bgsup"),
        (changed("UPDATE events SET version = 99 WHERE seq = 3"), "newer bgsup"),
    ] {
        fs::write(&path, &bytes).unwrap();
        has(rig.refused("ls"), &[words, "untouched"]);
        assert!(fs::read(&path).unwrap() == bytes, "{words}");
    }
}
