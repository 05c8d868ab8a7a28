//! The table that the benchmarks print.

pub fn row(work: &str, measured: String, target: &str, is_met: bool) {
    println!("| {work} | {measured} | {target} | {} |", if is_met { "met" } else { "**missed**" });
}

/// For a time that is held against another's in the same run.
pub fn ratio_row(work: &str, millis: f64, other: &str, others_millis: f64, most: f64) {
    let ratio = millis / others_millis;
    let measured = format!("{ratio:.2} times {other} ({millis:.1} ms; {others_millis:.1} ms)");
    row(work, measured, &format!("{most} times"), ratio <= most);
}
