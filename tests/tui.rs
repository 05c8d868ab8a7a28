//! The TUI of the built binary, by keys in a pseudo-terminal.

use rustix::process::Signal;
use serde_json::json;

use crate::support::terminal::Terminal;
use crate::support::{BINARY, Rig, has, kill, lacks, until};

#[test]
fn the_whole_story_by_keys() {
    let rig = Rig::new();
    rig.script("t1", &["ask 'Which colour?'", "block 'No paint'", "delegate 'Paint the door' blocking", "report"]);
    rig.script("t2", &["permit 'paint --door'; echo green > door.txt; report 'deliverables: door.txt'"]);
    let mut tui = Terminal::tui(&rig);
    tui.see("Nothing is running yet");
    tui.press("N").see("[bot]");
    tui.press("Paint it! y or q\t\x1b[C\x1b[C\x1b[C").see("[acp]");
    tui.press("\r").ready("question from t1").press("2");
    tui.ready("blocker from t1").press("\rIn the shed\r");
    tui.ready("blocks_current_work: t1 waits").press("y");
    tui.ready("│ paint --door").press("y");
    tui.ready("y accept and merge into main").press("d").see("+ green");
    tui.press("q").ready("review from t1").press("y").see("Merged into main");
    assert_eq!(
        json!([rig.read("door.txt"), rig.task("t1")["title"], rig.task("t2")["agent"]]),
        json!(["green\n", "Paint it! y or q", "acp"])
    );
    has(rig.prompt("t1", 2) + &rig.prompt("t1", 3), &["Answer: Green", "In the shed"]);
    has(tui.bytes(), &["\x07", "\x1b]9;bgsup: question from t1", "(1) bgsup"]);
    tui.press("N").see("[acp]");
    tui.press("\x03q").see("0 agents still working");
    assert_eq!(tui.exit_code(), 0);
}

#[test]
fn a_review_follows_its_target_by_itself_and_its_checks_can_be_run_again_and_watched() {
    let rig = Rig::new();
    let check = "test ! -e newer || { echo Running-$BGSUP_TASK; until [ -e $SCRIPTS/on.open ]; do sleep 0.02; done; }";
    rig.run(&format!("--check '{check}'"), &["touch work; report"]);
    let mut tui = Terminal::tui(&rig);
    tui.ready("main, up to date");
    rig.write("newer", "");
    rig.commit();
    tui.ready("main, 1 commit newer").press("C").see("being checked again");
    tui.see("Running-t1");
    rig.open_gate("on");
    tui.see("main, up to date");
}

#[test]
fn untested_hunks_are_marked_in_an_open_diff_and_t_goes_from_one_to_the_next() {
    let rig = Rig::new();
    rig.config("proof_time: 5m");
    let check = "until [ -e $SCRIPTS/on.open -o $(cat [abc].sh | wc -l) = 3 ]; do sleep 0.02; done; test -e b.sh";
    rig.run(&format!("--check '{check}'"), &["for name in a b c; do echo $name=1 > $name.sh; done; report"]);
    let mut tui = Terminal::tui(&rig);
    tui.ready("0 of 3 hunks tried so far").press("d").see("+ a=1");
    tui.press("T").see("No hunk has been found untested");

    rig.open_gate("on");
    let mark = "untested: the checks pass without this hunk";
    tui.see("2 untested");
    tui.see(mark);
    tui.press("]").see("+ b=1");
    lacks(tui.text(), &[mark]);
    for line in ["+ c=1", "+ a=1"] {
        tui.press("T").see(line);
        tui.see(mark);
    }
    tui.press("cWhy?\r").see("Why?");
    let comment = rig.until("it is saved", || rig.list("comment t1").pop());
    assert!(comment["path"] == "a.sh" && comment["line"] == 1, "{comment}");
    tui.press("q").see("No check needs a.sh:1, c.sh:1 (all 3 hunks tried)");
}

#[test]
fn twenty_mixed_asks_from_ten_agents_take_twenty_keys() {
    let rig = Rig::new();
    rig.config("max_running: 10");
    for number in 0..10 {
        match number % 4 {
            0 => rig.run("", &["ask 'Colour?'", "report"]),
            1 => rig.run("", &["block Down", "report"]),
            2 => rig.run("-a acp", &["permit make; report"]),
            _ => rig.run("", &["echo 'Done, I think'"]),
        };
    }
    until("ten asks", || (rig.list("inbox").len() == 10).then_some(()));
    let mut tui = Terminal::tui(&rig);
    for _ in 0..20 {
        let next = until("an ask", || rig.list("inbox").first().cloned());
        let key = if next["kind"] == "question" { "1" } else { "y" };
        tui.ready(&format!(" {} · ", next["id"].as_str().unwrap())).press(key);
        until("it is decided", || rig.task(next["id"].as_str().unwrap())["closed"].as_str().map(drop));
    }
    assert_eq!(rig.wait(""), 0);
    tui.see("Nothing needs you");
}

#[test]
fn a_key_never_lands_on_an_ask_that_was_not_read() {
    let rig = Rig::new();
    for name in ["First", "Second"] {
        rig.ask(&rig.run("", &[&format!("block {name}"), "hang"]), "blocker");
    }
    let mut tui = Terminal::tui(&rig);
    tui.ready("a1 · blocker").press("yy");
    tui.ready("a2 · blocker").press("\x1b[200~y!q\r\x1b[201~").see("Pasted text is ignored");
    tui.press("  \rHalf a tho");
    rig.run("--priority P0", &["delegate Urgent optional"]);
    tui.see("2 need you");
    tui.press("ught \x1b[200~y\r!\x1b[201~").see("Half a thought y");
    lacks(tui.text(), &["Independence"]);
    tui.press("\x1b").ready("a2 · blocker");
    assert_eq!(rig.list("inbox").iter().map(|ask| &ask["id"]).collect::<Vec<_>>(), ["a3", "a2"]);
    tui.press("X").see("Cancel t2?");
    tui.press("n\r\r").ready("Independence");
    assert_eq!(rig.task("a2")["closed"], "answered: Half a thought y\n!");
    assert_eq!(rig.trail("stop"), [] as [serde_json::Value; 0]);
}

#[test]
fn a_delegation_is_edited_and_a_rule_is_saved() {
    let rig = Rig::new();
    rig.script("t2", &["permit 'cargo test --lib'; permit 'cargo build'; hang"]);
    rig.run("", &["delegate Docs blocking"]);
    let mut tui = Terminal::tui(&rig);
    tui.ready("Independence").press("e in French\t\x1b[C\x1b[C\x1b[C\t30k\r");
    tui.ready("│ cargo test --lib").press("A").see("This allows commands that start with");
    tui.press("\x7f\x7f\x7f\x7f\x7f\r");
    rig.trace("t2.hangs");
    let child = rig.task("t2");
    assert_eq!(
        json!([child["title"], child["agent"], child["caps"][0]["cap"], rig.json("rules")[0]["prefix"]]),
        json!(["Docs in French", "acp", 30_000, "cargo"])
    );
    tui.press("!").see("STOPPED");
    rig.reaches("t2", "paused");
    assert_eq!(rig.processes(), []);
    tui.press("R");
    rig.reaches("t2", "running");
}

#[test]
fn it_reconnects_by_itself_and_keeps_the_draft() {
    let rig = Rig::new();
    rig.run("", &["ask 'Colour?'", "report"]);
    rig.reaches("t1", "waiting");
    let mut tui = Terminal::tui(&rig);
    tui.ready("Colour?").press("\rSea gr").see("Sea gr");
    rig.kill_daemon();
    tui.see("reconnecting");
    tui.until("it is back", |screen| !screen.contents().contains("reconnecting"));
    tui.press("een\r");
    has(rig.prompt("t1", 2), &["Answer: Sea green"]);
}

#[test]
fn however_it_ends_the_terminal_is_given_back_and_the_agents_go_on() {
    let rig = Rig::new();
    rig.run("", &["hang"]);
    rig.trace("t1.hangs");
    for signal in [Signal::TERM, Signal::HUP, Signal::KILL] {
        let mut tui = Terminal::tui(&rig);
        kill(tui.pid(), signal);
        if signal != Signal::KILL {
            tui.wait_until_given_back();
        }
        tui.exit_code();
    }
    let mut shell = Terminal::start(&rig, "sh", &["-i"]);
    shell.press("bgsup\r").see("Inbox");
    shell.press("\x1a").wait_until_given_back();
    shell.see("Stopped");
    shell.press("fg\r").see("Inbox");
    shell.press("q").see("1 agent still working");
    assert_eq!(rig.task("t1")["state"], "running");
}

#[test]
fn output_has_all_its_history_and_answers_search_mouse_and_resize() {
    let rig = Rig::new();
    rig.run("", &["printf 'Evil \\033]0;owned\\007\\n'; seq -f 'line %g' 70000; echo '**東京** done'; hang"]);
    rig.run("", &["echo 'The other one'; hang"]);
    let mut tui = Terminal::tui(&rig);
    tui.see("東京 done");
    tui.press("/LINE 345\r").see("line 34599");
    tui.press("\t\tg").see("Evil");
    tui.press("\x1b[<65;80;10M").until("it scrolls", |screen| !screen.contents().contains("Evil"));
    for (rows, columns) in [(3, 9), (1, 1), (70, 250)] {
        tui.resize(rows, columns);
    }
    tui.press("G").until("the end, at the new size", |screen| {
        screen.contents().contains("line 69945") && screen.contents().contains("東京 done")
    });
    tui.press("\x1b[<0;10;7M").see("The other one");
    lacks(tui.bytes(), &["owned"]);
}

#[test]
fn other_programs_get_the_terminal_and_give_it_back() {
    let mut rig = Rig::new();
    let init = r#"{"type":"system","subtype":"init","session_id":"talk"}"#;
    rig.program("claude", &format!("[ $1 = -p ] || {{ echo \"Opened $*\"; read -r _; exit; }}\necho '{init}'; touch \"$SCRIPTS/turn$BGSUP_TURN\"; sleep 600"));
    rig.program("editor", "echo \"$(cat \"$1\") from the editor\" > \"$1\"");
    rig.env.extend([("EDITOR".into(), "editor".into()), ("SHELL".into(), "/bin/sh".into())]);
    rig.ok("run -a claude Work");
    until("it has a conversation", || rig.task("t1")["conversation"].as_str().map(drop));
    let mut tui = Terminal::tui(&rig);
    tui.press("o").see("Opened --resume talk");
    assert_eq!(rig.task("t1")["state"], "paused");
    tui.press("\r").see("Inbox");
    rig.trace("turn2");
    // The keys that come with it would stop everything, if they were kept for the return.
    tui.press("s!").wait_until_given_back();
    tui.press("basename \"$PWD\" > \"$SCRIPTS/shell\"; exit\r").see("Inbox");
    tui.press("mHello\x07").see("Hello from the editor");
    assert_eq!((rig.trace("shell").as_str(), &rig.task("t1")["state"]), ("t1\n", &json!("running")));
}

#[test]
fn a_projects_config_can_be_trusted_with_a_yes() {
    let rig = Rig::new();
    rig.write(".bgsup.yaml", "checks: [make lint]");
    let mut tui = Terminal::start(&rig, BINARY, &[]);
    tui.ready("checks: [make lint]").press("y").see("are trusted");
    rig.ok("run Work");
}

#[test]
fn the_demo_goes_through_all_four_signals_and_a_permission() {
    let mut rig = Rig::bare();
    rig.env.insert("TMPDIR".into(), rig.dir.display().to_string());
    let mut tui = Terminal::start(&rig, BINARY, &["demo"]);
    tui.see("scripts, not models");
    tui.see("3 need you");
    let mut kinds = std::collections::BTreeSet::new();
    let (mut has_clashed, mut has_caught_cheat) = (false, false);
    loop {
        tui.until("an ask, or the end", |screen| {
            ["need you", "needs you ", "3 landed"]
                .iter()
                .any(|text| screen.contents().lines().next().unwrap().contains(text))
        });
        if tui.text().contains("3 landed") {
            break;
        }
        let screen = tui.ready(" from t").text();
        let title = screen.split(" from t").next().unwrap().rsplit_once(" a").unwrap().1;
        let kind = title.rsplit(' ').next().unwrap().to_owned();
        if screen.contains("contradicted") && screen.contains("nothing exports it") {
            has_clashed = true;
            tui.press("n\r");
        } else if screen.contains("It passes only with its own changes") {
            has_caught_cheat = true;
            tui.press("nMend the code\r");
        } else {
            tui.press(if kind == "question" { "11" } else { "y" });
            if screen.contains("contradicted") {
                tui.ready("accept anyway").press("y");
            }
        }
        tui.until("the ask's end", |screen| !screen.contents().contains(&format!(" a{title} from t")));
        kinds.insert(kind);
    }
    assert_eq!(kinds.into_iter().collect::<Vec<_>>(), ["blocker", "delegation", "permission", "question", "review"]);
    assert!(has_clashed && has_caught_cheat, "two of its tasks break together, and one switches a test off");
    assert_eq!((tui.press("q").exit_code(), rig.sh("ls -A")), (0, String::new()));
}

#[test]
fn shift_enter_breaks_the_line_and_notices_and_copies_get_out_of_tmux() {
    let mut rig = Rig::new();
    rig.config("mouse: false");
    rig.env.insert("TMUX".into(), "inside".into());
    let mut tui = Terminal::tui(&rig);
    tui.see("Nothing is running yet");
    rig.run("", &["ask 'Colour?'", "report"]);
    tui.ready("1 Red").press("Y").see("clipboard");
    tui.press("\rOne\x1b[13;2uTwo\r");
    has(rig.prompt("t1", 2), &["One\nTwo"]);
    // "Colour" in base64.
    has(tui.bytes(), &["\x1bPtmux;\x1b\x1b]9;bgsup: question from t1", "\x1b]52;c;Q29sb3Vy"]);
    lacks(tui.bytes(), &["\x1b[?1000h"]);
}

#[test]
fn a_shell_has_the_tasks_ports_and_its_failure_is_told() {
    let mut rig = Rig::new();
    rig.program("shell", "echo $BGSUP_PORT > $SCRIPTS/shell.port; exit 3");
    rig.env.insert("SHELL".into(), "shell".into());
    rig.run("", &["echo $BGSUP_PORT > $SCRIPTS/turn.port; ask 'Colour?'"]);
    Terminal::tui(&rig).ready("1 Red").press("s").see("shell ended with exit status: 3");
    assert_eq!(
        rig.trace("shell.port").trim().parse::<u16>().unwrap(),
        rig.trace("turn.port").trim().parse::<u16>().unwrap()
    );
}

#[test]
fn a_dumb_terminal_is_refused() {
    let rig = Rig::new();
    let mut terminal = Terminal::start(&rig, "env", &["TERM=dumb", BINARY]);
    terminal.see("cannot draw the TUI");
    assert_eq!(terminal.exit_code(), 1);
}

#[test]
fn a_long_output_opens_at_its_end_and_is_scrolled_and_searched_as_a_whole() {
    let rig = Rig::bare();
    rig.run(
        "",
        &["seq -f 'Line %.0f of the history, which has enough words to fill a good many bytes.' 120000; report"],
    );
    rig.ask("t1", "review");
    let mut tui = Terminal::tui(&rig);
    tui.press("\t\t\t").see("Line 120000 of");
    tui.press("g").see("» Task number 1");
    tui.press("/Line 50000 of\r").see("Line 49999 of");
    tui.press("/Line 119000 of\r").see("Line 118999 of");
    tui.press("/no such words\r").see("Nothing matches `no such words`");

    // No line is lost or shown twice between two parts.
    let numbers = |text: &str| -> Vec<usize> {
        text.split("Line ").skip(1).filter_map(|rest| rest.split_once(" of the")?.0.parse().ok()).collect()
    };
    let transcript = std::fs::read_to_string(rig.state_dir().join("transcripts/t1")).unwrap();
    let second = numbers(transcript.split_once("\nmark ").unwrap().1)[0];
    tui.press(&format!("/Line {second} of\r")).see(&format!("Line {} of", second + 1));
    tui.press("k").see(&format!("Line {} of", second - 1));
    assert_eq!(numbers(&tui.text()).last(), Some(&(second - 1)));
    tui.press("j").see(&format!("Line {} of", second + 1));
    tui.press("G").see("Line 120000 of");
}

#[test]
fn the_demo_takes_its_daemon_and_its_folder_along_when_its_terminal_is_closed() {
    let rig = Rig::bare();
    let pair = portable_pty::native_pty_system().openpty(portable_pty::PtySize::default()).unwrap();
    let mut command = portable_pty::CommandBuilder::from_argv(vec![BINARY.into(), "demo".into()]);
    command.env_clear();
    for (name, value) in &rig.env {
        command.env(name, value);
    }
    command.env("TMPDIR", &rig.dir);
    let mut demo = pair.slave.spawn_command(command).unwrap();
    std::io::Read::read_exact(&mut pair.master.try_clone_reader().unwrap(), &mut [0; 1000]).unwrap();
    drop(pair);
    demo.wait().unwrap();
    assert_eq!((std::fs::read_dir(&rig.dir).unwrap().count(), rig.processes()), (0, Vec::new()));
}
