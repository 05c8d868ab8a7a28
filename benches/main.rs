//! Drives the release binary, with tmux and plain pipe readers beside it, and prints the table in
//! `docs/performance.md`. `cargo bench -- flood` runs one group. It needs Linux and tmux.

mod flood;
mod history;
mod landing;
mod latency;
mod meter;
mod parse;
mod screens;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../tests/support/mod.rs"]
mod support;
mod table;
mod tmux;

fn main() {
    let groups: [(&str, fn()); 16] = [
        ("flood", flood::cost),
        ("asks", latency::asks),
        ("keys", latency::keys),
        ("start", latency::first_frame),
        ("history", history::finished_tasks),
        ("plan", history::large_plan),
        ("cap", history::daily_cap),
        ("checks", landing::runs_before_review),
        ("sandbox", landing::cost_of_the_sandbox),
        ("batch", landing::ten_together),
        ("large", landing::large_repository),
        ("build", landing::first_build),
        ("output", screens::long_output),
        ("diff", screens::long_diff),
        ("projects", screens::many_projects),
        ("parse", parse::speed),
    ];

    let wanted: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!("| Work | Measured | Target | |\n|---|---|---|---|");
    for (name, group) in groups {
        if wanted.is_empty() || wanted.iter().any(|word| word == name) {
            group();
        }
    }
}
