//! Drives the release binary, with a peer or a floor beside it in the same run, and prints a table. `cargo bench --
//! flood` runs one group, and `docs/performance.md` names those that it quotes. It needs Linux, tmux and worktrunk.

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
mod task;
mod tmux;

fn main() {
    let groups: [(&str, fn()); 17] = [
        ("task", task::beside_worktrunk),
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
