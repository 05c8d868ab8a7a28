//! Sixteen children that print 8 MB each, under bgsup, tmux and plain pipe readers.

use std::fs::File;
use std::io::Read;
use std::process::Stdio;

use serde_json::json;

use crate::meter::{self, Samples};
use crate::support::{Process, Rig, until};
use crate::table::row;
use crate::tmux::Tmux;

pub const CHILDREN: usize = 16;
const BYTES: usize = 8_000_000;
const QUESTION: &str = "[CLARIFICATION_NEEDED]\nquestion: Was all of that read?\n[/CLARIFICATION_NEEDED]\n";

/// The writing end of a new named pipe.
pub fn fifo(rig: &Rig, name: &str) -> File {
    assert!(rig.command("mkfifo", "").arg(rig.scratch(name)).status().unwrap().success());
    File::options().read(true).write(true).open(rig.scratch(name)).unwrap()
}

/// Lines of 100 bytes, with the brackets and backticks that make a scanner look twice.
pub fn text() -> String {
    let line = |number: usize| {
        let words = match number % 40 {
            0 | 8 => return format!("{:<99}\n", "```"),
            1..8 => "    let total = items[index].price * rates[currency]; // rounded when the cart is shown",
            _ => "The `total` in src/cart.rs is complete now, so I will stop here and check [the docs] next.",
        };
        format!("{words:<92}{number:>7}\n")
    };
    (0..BYTES / 100).map(line).collect()
}

/// Model calls as claude reports them: forty deltas, the whole text, a tool call, its result, and the usage.
fn stream_json() -> String {
    let id = "0f8fad5b-d9cb-469f-a165-70867728950e";
    let line = |kind: &str, name: &str, body| {
        format!("{}\n", json!({"type": kind, name: body, "session_id": id, "parent_tool_use_id": null, "uuid": id}))
    };
    let event = |event| line("stream_event", "event", event);
    let said = |block| line("assistant", "message", json!({"role": "assistant", "content": [block]}));
    let piece = "The total is rounded now.\n";
    let result = &text()[..2000];
    let call = [
        event(json!({"type": "message_start", "message": {"usage": {"input_tokens": 1000}}})),
        event(json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": piece}}))
            .repeat(40),
        said(json!({"type": "text", "text": piece.repeat(40)})),
        said(json!({"type": "tool_use", "id": "toolu_1", "name": "Read", "input": {"file_path": "src/cart.rs"}})),
        event(json!({"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 300}})),
        line("user", "message", json!({"role": "user", "content": [{"type": "tool_result", "content": result}]})),
    ]
    .concat();
    call.repeat(BYTES / call.len()) + &said(json!({"type": "text", "text": QUESTION}))
}

struct FloodCost {
    cpu_seconds: f64,
    peak_megabytes: f64,
}

pub fn cost() {
    for (name, harness, output, most) in
        [("text", "text", text() + QUESTION, 0.05), ("claude stream-json", "claude", stream_json(), 0.25)]
    {
        let FloodCost { cpu_seconds: tmux_cpu, peak_megabytes: tmux_peak } = under_tmux(&output);
        let floor = Samples::of(3, |_| under_pipes(&output)).median();
        let runs = [(); 3].map(|()| under_bgsup(harness, &output, 1));
        let cpu = Samples::of(3, |run| runs[run].cpu_seconds).median();
        let peak = Samples::of(3, |run| runs[run].peak_megabytes).median();

        let measured = format!("{:.3} of tmux ({cpu:.2} s; tmux {tmux_cpu:.2} s, pipes {floor:.2} s)", cpu / tmux_cpu);
        row(
            &format!("Flood of {name}: CPU of daemon and keepers"),
            measured,
            &format!("{most} of tmux"),
            cpu <= most * tmux_cpu,
        );
        if harness == "text" {
            let measured = format!("{:.2} of tmux ({peak:.1} MB; {tmux_peak:.1} MB)", peak / tmux_peak);
            row("The daemon's own peak memory in it", measured, "0.25 of tmux", peak <= 0.25 * tmux_peak);
            let tenfold = under_bgsup(harness, &output, 10).peak_megabytes;
            row(
                "The same, at ten times the output",
                format!("{tenfold:.1} MB"),
                "no higher, within 5%",
                tenfold <= 1.05 * peak,
            );
        }
    }
}

/// The CPU of the daemon and the keepers since they started, and the daemon's own peak memory.
fn under_bgsup(harness: &str, output: &str, times: usize) -> FloodCost {
    let rig = Rig::bare();
    let (body, end) =
        output.split_at(output.rfind("[CLARIFICATION_NEEDED]").and_then(|at| output[..at].rfind('\n')).unwrap());
    std::fs::write(rig.scratch("body"), body).unwrap();
    std::fs::write(rig.scratch("end"), end).unwrap();
    rig.program(
        "flood",
        &format!("cd \"$SCRIPTS/..\"; gate=$(cat - < go); cat {} end; exec sleep 600", "body ".repeat(times)),
    );
    rig.config(&format!("max_running: {CHILDREN}\nagents:\n  bot: {{harness: {harness}, command: flood}}\n"));

    let gate = fifo(&rig, "go");
    for _ in 0..CHILDREN {
        rig.ok("run Work");
    }
    let is_waiting = |process: &&Process| process.command_line == "cat - ";
    until("all wait", || (rig.processes().iter().filter(is_waiting).count() == CHILDREN).then_some(()));

    drop(gate);
    let is_asleep = |process: &&Process| process.command_line.starts_with("sleep");
    until("all is printed", || (rig.processes().iter().filter(is_asleep).count() == CHILDREN).then_some(()));
    if harness == "text" {
        until("all is scanned", || (rig.list("inbox").len() == CHILDREN).then_some(()));
    }
    let transcript_sizes = || {
        std::fs::read_dir(rig.state_dir().join("transcripts"))
            .unwrap()
            .map(|file| file.unwrap().metadata().unwrap().len())
    };
    until("all is kept", || {
        transcript_sizes().all(|bytes| bytes as usize > body.len() * times + end.len()).then_some(())
    });

    let keepers = rig.processes().into_iter().filter(Process::is_keeper).map(|keeper| keeper.pid);
    let daemon = rig.daemon();
    FloodCost {
        cpu_seconds: keepers.chain([daemon]).map(meter::cpu).sum(),
        peak_megabytes: meter::own_peak_megabytes(daemon),
    }
}

fn under_tmux(output: &str) -> FloodCost {
    let rig = Rig::bare();
    rig.write("output", output);
    let tmux = Tmux::start(&rig);
    for child in 0..CHILDREN {
        tmux.run(&format!("new-window -d 'cat output; tmux wait-for -S done{child}; exec sleep 600'"));
    }
    for child in 0..CHILDREN {
        tmux.run(&format!("wait-for done{child}"));
    }
    FloodCost { cpu_seconds: meter::cpu(tmux.pid()), peak_megabytes: meter::peak_megabytes(tmux.pid()) }
}

/// The CPU of threads that read each child's output and drop it.
fn under_pipes(output: &str) -> f64 {
    let rig = Rig::bare();
    rig.write("output", output);
    let read = || {
        let mut child = rig.command("cat", "output").stdout(Stdio::piped()).spawn().unwrap();
        let mut buffer = vec![0; 128 << 10];
        while child.stdout.as_mut().unwrap().read(&mut buffer).unwrap() > 0 {}
        child.wait().unwrap();
        meter::thread_cpu("/proc/thread-self")
    };
    std::thread::scope(|scope| {
        [(); CHILDREN].map(|()| scope.spawn(read)).map(|reader| reader.join().unwrap()).iter().sum()
    })
}
