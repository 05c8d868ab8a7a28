//! Tells a missing login and a rate limit from other failures, whichever CLI reports them.

use std::sync::LazyLock;

use regex::Regex;

use crate::domain::{Cause, Outcome};
use crate::text;

/// The CLIs retry a rate limit for minutes. After this many tries the agent is parked instead.
const PATIENCE: i64 = 3;

pub fn cause(status: i64, message: &str) -> Cause {
    static AUTH: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(
            r"(?i)\b401\b|unauthori[sz]ed|unauthenticated|authentication|api[ _]key|not logged in|/login|billing_error",
        )
        .expect("valid")
    });
    static RATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\b429\b|rate.?limit|usage.?limit|quota|resource_exhausted").expect("valid"));
    match status {
        401 => Cause::Auth,
        429 => Cause::RateLimit,
        _ if RATE.is_match(message) => Cause::RateLimit,
        _ if AUTH.is_match(message) => Cause::Auth,
        _ => Cause::Crashed,
    }
}

pub fn of_error(status: i64, message: &str) -> Outcome {
    let cause = cause(status, message);
    let summary = match cause {
        Cause::Auth => "Not logged in, or the key was rejected".into(),
        Cause::RateLimit => "Rate limited".into(),
        _ => format!("The turn failed: {}", text::one_line(message, 160)),
    };
    Outcome::failed(cause, summary, text::head(message, 4000))
}

/// The failure to report at once, if the CLI's own retries are not worth waiting for.
pub fn of_retry(attempt: i64, status: i64, message: &str) -> Option<Outcome> {
    let cause = cause(status, message);
    (cause == Cause::Auth || (cause == Cause::RateLimit && attempt >= PATIENCE)).then(|| of_error(status, message))
}

/// A process that ended before its turn did. Only a CLI's last words are read for a cause: any program may print "quota".
pub fn of_exit(status: i32, stderr: String, is_cli: bool) -> Outcome {
    let last = text::last_lines(&stderr, 2);
    match cause(0, &last) {
        Cause::Auth if is_cli => of_error(401, &stderr),
        _ if status > 128 => Outcome::failed(
            Cause::Crashed,
            format!("The agent was killed by signal {} (exit status {status})", status - 128),
            stderr,
        ),
        _ => Outcome::failed(
            Cause::Crashed,
            format!("The agent ended with exit status {status} before its turn did"),
            stderr,
        ),
    }
}
