//! Drives the release binary, with tmux and plain pipe readers beside it, and prints the table in
//! `docs/performance.md`. `cargo bench -- flood` runs one group. It needs Linux and tmux.

mod flood;
mod history;
mod latency;
mod meter;
mod parse;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/support/mod.rs"]
mod support;
mod tmux;

fn main() {
    let groups: [(&str, fn()); 7] = [
        ("flood", flood::cost),
        ("asks", latency::asks),
        ("keys", latency::keys),
        ("start", latency::first_frame),
        ("history", history::finished_tasks),
        ("plan", history::large_plan),
        ("parse", parse::speed),
    ];
    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!("| Work | Measured | Target | |\n|---|---|---|---|");
    for (_, group) in groups.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|word| word == name)) {
        group();
    }
}

fn row(work: &str, measured: String, target: &str, is_met: bool) {
    println!("| {work} | {measured} | {target} | {} |", if is_met { "met" } else { "**missed**" });
}
