//! What the TUI costs on a long output, a long diff and many projects.

use std::time::Duration;

use crate::flood;
use crate::meter::{self, Samples, millis};
use crate::support::terminal::Terminal;
use crate::support::{BINARY, Rig};
use crate::table::{ratio_row, row};

/// A TUI, and the milliseconds that it took to show what was waited for.
struct TimedTui {
    millis: f64,
    tui: Terminal,
}

struct OutputCost {
    millis: f64,
    peak_megabytes: f64,
}

/// From starting the TUI until it shows this.
fn first_sight(rig: &Rig, args: &[&str], text: &str) -> TimedTui {
    let mut terminal = None;
    let time = millis(|| terminal.insert(Terminal::start(rig, BINARY, args)).see(text));
    TimedTui { millis: time, tui: terminal.unwrap() }
}

pub fn long_output() {
    let [short, long] = [20, 200].map(|megabytes| {
        let rig = Rig::bare();
        std::fs::write(rig.scratch("scripts/text"), &flood::text()[..4_000_000]).unwrap();
        let texts = "$SCRIPTS/text ".repeat(megabytes / 4);
        rig.run("", &[&format!("echo Opening words; cat {texts}; echo Closing words; touch $SCRIPTS/done; sleep 600")]);
        rig.trace("done");
        let time = Samples::of(11, |_| first_sight(&rig, &[], "Closing words").millis).median();
        let mut tui = first_sight(&rig, &[], "Closing words").tui;
        tui.press("\t\t/Opening words\r").see("── turn 1");
        OutputCost { millis: time, peak_megabytes: meter::own_peak_megabytes(tui.pid()) }
    });

    let short_peak = short.peak_megabytes;
    let long_peak = long.peak_megabytes;
    let measured = format!("{:.2} times ({long_peak:.1} MB; {short_peak:.1} MB)", long_peak / short_peak);
    let work = "The TUI's own peak memory on 200 MB of output against 20, after a search of it all";
    row(work, measured, "1.25 times", long_peak <= 1.25 * short_peak);
    ratio_row("Until its end shows", long.millis, "that of 20 MB", short.millis, 1.25);
}

pub fn long_diff() {
    for (shape, files) in [("500 files", 500), ("one file", 1)] {
        let rig = Rig::new();
        let line = |number: usize| format!("let total{number} = sum(items[{}], 0); // cents\n", number % 97);
        let lines = 100_000 / files;
        for file in 0..files {
            rig.write(&format!("src/part{file}.rs"), (file * lines..(file + 1) * lines).map(line).collect::<String>());
        }
        rig.commit();
        let task = rig.run("", &["sed -i '0~2s/cents/whole cents/' src/*.rs; report"]);
        let commit = rig.ask(&task, "review")["commit"].as_str().unwrap().to_owned();
        let git = Samples::of(11, |_| millis(|| rig.git(&format!("diff --color=always main {commit}")))).median();

        let open = || {
            let mut tui = Terminal::tui(&rig);
            tui.ready("review");
            let time = millis(|| tui.press("d").see("whole cents"));
            TimedTui { millis: time, tui }
        };
        let time = Samples::of(11, |_| open().millis).median();
        ratio_row(&format!("First frame of a diff of 100,000 changed lines in {shape}"), time, "`git diff`", git, 2.0);

        let mut tui = open().tui;
        let keys = Samples::of(600, |sample| {
            let (key, is_at_top) = if sample % 2 == 0 { ("G", false) } else { ("g", true) };
            std::thread::sleep(Duration::from_millis(3));
            millis(|| tui.press(key).until(key, |screen| screen.contents().contains("let total0 ") == is_at_top))
        });
        row("Key to redraw there, while it is being coloured", keys.to_string(), "p99 16 ms", keys.p99() <= 16.0);
    }
}

pub fn many_projects() {
    let parent = Rig::bare();
    let mut projects = Vec::new();
    let mut view_of = |count: usize| {
        while projects.len() < count {
            let project = parent.beside(&format!("project{}", projects.len()));
            project.ask(&project.run("", &["ask 'Colour?'"]), "question");
            projects.push(project);
        }
        let all_asks = format!("Inbox · {count} ");
        ["Colour?", &all_asks].map(|text| Samples::of(31, |_| first_sight(&projects[0], &["-g"], text).millis).median())
    };
    let [one_frame, one_asks] = view_of(1);
    let [twenty_frame, twenty_asks] = view_of(20);
    ratio_row("First frame of the view of 20 projects", twenty_frame, "that of one", one_frame, 2.0);
    ratio_row("Until it has the asks of all", twenty_asks, "that of one", one_asks, 2.0);

    let tui = first_sight(&projects[0], &["-g"], "Inbox · 20 ").tui;
    // For their first minute, ages are counted in seconds.
    std::thread::sleep(Duration::from_secs(50));
    let pids: Vec<_> = projects.iter().map(Rig::daemon).chain([tui.pid()]).collect();
    let percent = meter::idle_percent(&pids);
    row("That view at rest, with its daemons", format!("{percent:.3}% of a core"), "0.1%", percent < 0.1);
}
