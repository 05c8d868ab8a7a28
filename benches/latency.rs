//! How long the screen takes to show an ask, a key and its first frame, and what waiting costs.

use std::io::Write;
use std::time::Duration;

use crate::flood;
use crate::meter::{self, Samples, millis};
use crate::support::terminal::Terminal;
use crate::support::{BINARY, Process, Rig, until};
use crate::table::{ratio_row, row};
use crate::tmux::Tmux;

const AGENTS: usize = 100;

fn rig() -> Rig {
    let rig = Rig::bare();
    rig.config("max_running: 200");
    std::fs::write(rig.scratch("text"), flood::text()).unwrap();
    rig
}

/// Measures while sixteen more agents print as fast as they can.
fn in_flood(rig: &Rig, measure: impl FnOnce() -> Samples) -> Samples {
    // The gate is open only if there has been a flood before.
    let _ = std::fs::remove_file(rig.scratch("scripts/flood.open"));
    let script = "gate flood; while cat \"$SCRIPTS/../text\"; do :; done";
    let tasks: Vec<_> = (0..flood::CHILDREN).map(|_| rig.run("", &[script])).collect();
    for task in &tasks {
        rig.prompt(task, 1);
    }
    rig.open_gate("flood");

    let samples = measure();
    assert!(tasks.iter().all(|task| rig.task(task)["state"] == "running"), "the flood ended too soon");

    for task in tasks {
        rig.ok(&format!("cancel {task}"));
        std::fs::remove_file(rig.state_dir().join("transcripts").join(task)).unwrap();
    }
    samples
}

pub fn asks() {
    let rig = rig();
    let agent = |number| {
        let input = flood::fifo(&rig, &format!("in{number}"));
        rig.prompt(&rig.run("", &[&format!("exec cat \"$SCRIPTS/../in{number}\"")]), 1);
        input
    };
    let agents: Vec<_> = (0..AGENTS).map(agent).collect();
    let peer = under_tmux();
    quiet(&rig, peer.megabytes);

    let tui = Terminal::tui(&rig);
    let mut asked = 0;
    let mut ask = |sample: usize| {
        asked += 1;
        let block = format!("[CLARIFICATION_NEEDED]\nquestion: Is it {asked}?\n[/CLARIFICATION_NEEDED]\n");
        let time = millis(|| {
            (&agents[sample % AGENTS]).write_all(block.as_bytes()).unwrap();
            tui.see(&format!(" a{asked} · question"));
        });
        rig.ok(&format!("answer a{asked} Yes"));
        tui.see("Nothing needs you");
        time
    };

    let calm = Samples::of(300, &mut ask);
    let measured = format!("{calm}; a line in tmux: {}", peer.line_to_screen);
    row("Block to ask on screen, 100 agents", measured, "5 ms, 20 ms", calm.median() <= 5.0 && calm.p99() <= 20.0);

    let p99s = Samples::of(5, |_| in_flood(&rig, || Samples::of(100, &mut ask)).p99());
    let measured = format!("p99 {:.1} to {:.1} ms", p99s.least(), p99s.most());
    row("The same, during a flood, in five runs", measured, "p99 50 ms in each", p99s.most() <= 50.0);
}

struct TmuxCost {
    line_to_screen: Samples,
    megabytes: f64,
}

/// A window for each agent, of which one is shown.
fn under_tmux() -> TmuxCost {
    let rig = Rig::bare();
    let tmux = Tmux::start(&rig);
    let mut input = flood::fifo(&rig, "in");
    for _ in 1..AGENTS {
        tmux.run("new-window -d 'exec sleep 600'");
    }
    tmux.run("new-window 'exec cat ../in'");
    let megabytes = meter::proportional_megabytes(tmux.pid());

    let terminal = Terminal::start(&rig, "tmux", &["-S", &tmux.socket, "attach"]);
    let line_to_screen = Samples::of(300, |sample| {
        std::thread::sleep(Duration::from_millis(20));
        millis(|| {
            input.write_all(format!("Is it {sample}?\n").as_bytes()).unwrap();
            terminal.see(&format!("Is it {sample}?"));
        })
    });
    TmuxCost { line_to_screen, megabytes }
}

fn quiet(rig: &Rig, tmux_megabytes: f64) {
    let percent = meter::idle_percent(&[rig.daemon()]);
    row("100 quiet agents: the daemon's CPU", format!("{percent:.3}% of a core"), "0.1%", percent < 0.1);
    let keepers = rig.processes().into_iter().filter(Process::is_keeper);
    let each = keepers.map(|keeper| meter::proportional_megabytes(keeper.pid)).sum::<f64>() / AGENTS as f64;
    let all = meter::proportional_megabytes(rig.daemon()) + each * AGENTS as f64;
    let measured = format!("{all:.0} MB, {each:.2} MB a keeper; tmux {tmux_megabytes:.1} MB");
    row("Their daemon's and keepers' proportional memory", measured, "1 MB a keeper", each < 1.0);
}

pub fn keys() {
    // With the output pane focused, `k` leaves the end and `G` goes back to it.
    let scroll = |tui: &mut Terminal| {
        Samples::of(600, |sample| {
            let (key, scrolled) = if sample % 2 == 0 { ("k", true) } else { ("G", false) };
            std::thread::sleep(Duration::from_millis(3));
            millis(|| tui.press(key).until(key, |screen| screen.contents().contains("scrolled") == scrolled))
        })
    };

    let long = rig();
    long.run("", &["seq -f 'This is **line** %.0f of the history' 1000000; sleep 600"]);
    let mut tui = Terminal::tui(&long);
    tui.press("\t\t").see("line 1000000 of");
    let samples = scroll(&mut tui);
    row("Key to redraw, with a million lines", samples.to_string(), "p99 16 ms", samples.p99() <= 16.0);

    let flooded = rig();
    let samples = in_flood(&flooded, || {
        let mut tui = Terminal::tui(&flooded);
        tui.press("\t\t").see("cart.rs");
        scroll(&mut tui)
    });
    row("Key to redraw, watching a flood", samples.to_string(), "p99 16 ms", samples.p99() <= 16.0);
}

pub fn first_frame() {
    let rig = Rig::new();
    rig.ask(&rig.run("", &["ask 'Colour?'"]), "question");
    let tmux = Tmux::start(&rig);
    let open = |program: &str, args: &[&str], text: &str| {
        let mut terminal = None;
        millis(|| terminal.insert(Terminal::start(&rig, program, args)).see(text))
    };

    let attach = Samples::of(31, |_| open("tmux", &["-S", &tmux.socket, "attach"], "Attached")).median();
    for (name, is_cold, most) in [("up", false, 2.0), ("cold", true, 5.0)] {
        let sample = |_| {
            if is_cold {
                rig.ok("daemon stop");
                until("it is down", || (rig.json("daemon status")["running"] == false).then_some(()));
            }
            open(BINARY, &[], "Colour?")
        };
        let time = Samples::of(31, sample).median();
        ratio_row(&format!("First frame, daemon {name}"), time, "tmux's attach", attach, most);
    }
}
