//! `bgsup parse` on much text, and on text that is past the limits.

use std::io::Write;
use std::process::Stdio;

use crate::flood;
use crate::meter::{self, Samples, millis};
use crate::support::{BINARY, Rig};
use crate::table::row;

const BLOCK: &str = "[STOP_WORK]\ndetails: The database is down\n[/STOP_WORK]\n";

pub fn speed() {
    let rig = Rig::bare();
    let part = flood::text() + BLOCK;
    rig.write("text", part.repeat(16));
    let parse = |_| millis(|| assert_eq!(rig.json("parse text")["signals"].as_array().unwrap().len(), 16));
    let speed = 128e3 / Samples::of(5, parse).median();
    row("`parse`, 128 MB", format!("{speed:.0} MB/s"), "300 MB/s", speed >= 300.0);

    let [small, large] = [1, 16].map(|parts| feed(&rig, &part.repeat(parts)));
    row(
        "Its peak memory, 8 MB / 128 MB",
        format!("{small:.1} MB / {large:.1} MB"),
        "constant, within 10%",
        large <= 1.1 * small,
    );

    let stop = |body: String| format!("[STOP_WORK]\n{body}\n[/STOP_WORK]\n");
    let bomb = (1..30).map(|level| format!("k{level}: &k{level} [{}]\n", format!("*k{},", level - 1).repeat(9)));
    let hostile = [
        stop(format!("details: {}", "[".repeat(60_000))),
        stop(bomb.collect()),
        stop(format!("details: {}", "x".repeat(40 << 20))),
        format!("[STOP_WORK]\n{}", "details: on and on\n".repeat(2_000_000)),
        "[STOP_WORK]\n".repeat(20_000),
    ];
    let mut time = 0_f64;
    let mut peak = 0_f64;
    for text in hostile {
        let elapsed = millis(|| peak = peak.max(feed(&rig, &text)));
        time = time.max(elapsed);
    }
    row(
        "`parse` past the limits, worst of five",
        format!("{time:.0} ms, {peak:.1} MB"),
        "3,000 ms, 512 MB",
        time < 3000.0 && peak < 512.0,
    );
}

/// The peak memory of parsing a text. Blank lines follow it, so that all of it has been taken in when that is read.
fn feed(rig: &Rig, text: &str) -> f64 {
    let mut child = rig.command(BINARY, "parse").stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    for part in [text, &"\n".repeat(1 << 20)] {
        child.stdin.as_ref().unwrap().write_all(part.as_bytes()).unwrap();
    }
    let peak = meter::peak_megabytes(child.id() as i32);
    assert!(child.wait().unwrap().success());
    peak
}
