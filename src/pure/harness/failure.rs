//! Tells the kinds of failure apart, whichever CLI reports them.

use std::sync::LazyLock;

use jiff::SignedDuration;
use regex::{Regex, RegexSet};

use crate::pure::domain::{Cause, Outcome};
use crate::pure::text;

/// What the CLIs say, most telling first. Gemini's ordinary rate limit speaks of billing too, so that word proves nothing.
const WORDINGS: [(Cause, &str); 6] = [
    (
        Cause::Billing,
        r"billing_error|credit balance|quota exceeded\. check your plan|insufficient_quota|SpendLimitExceeded|usageNotIncluded",
    ),
    (
        Cause::Context,
        r"prompt.(is.)?too.long|contextWindowExceeded|context_length_exceeded|input token count.*exceeds the maximum|ContextOverflow",
    ),
    (Cause::Refused, r"cyberPolicy|bioPolicy|violate our usage policy"),
    (Cause::RateLimit, r"\b429\b|rate.?limit|usage.?limit|quota|resource_exhausted"),
    (Cause::Auth, r"\b401\b|unauthori[sz]ed|unauthenticated|authentication|api[ _]key|not logged in|/login"),
    (
        Cause::Unavailable,
        concat!(
            r"overloaded|high demand|server.?error|service unavailable|bad gateway|(status|http|error|code)\W{1,3}5\d\d\b",
            r"|connection.?(error|failed|refused|reset|closed|lost|dropped)|(unable to|cannot) connect|fetch failed",
            r"|stream.?disconnected|socket.*closed|request timed out|\bE(CONN[A-Z]+|TIMEDOUT|NOTFOUND|AI_AGAIN)\b",
        ),
    ),
];

/// `status` is HTTP's, or 0 where that is unknown.
pub fn cause(status: i64, message: &str) -> Cause {
    static PATTERNS: LazyLock<RegexSet> =
        LazyLock::new(|| RegexSet::new(WORDINGS.map(|(_, pattern)| format!("(?i){pattern}"))).expect("valid"));
    let said = PATTERNS.matches(message).iter().next().map(|at| WORDINGS[at].0);
    match (said, status) {
        (Some(cause @ (Cause::Billing | Cause::Context | Cause::Refused)), _) => cause,
        (_, 401) => Cause::Auth,
        (_, 402) => Cause::Billing,
        (_, 429) => Cause::RateLimit,
        (_, 408 | 500..600) => Cause::Unavailable,
        (said, _) => said.unwrap_or(Cause::Crashed),
    }
}

pub fn of_error(status: i64, message: &str) -> Outcome {
    of_cause(cause(status, message), message)
}

pub fn of_cause(cause: Cause, message: &str) -> Outcome {
    let summary = match cause {
        Cause::Auth => "Not logged in, or the key was rejected".into(),
        Cause::RateLimit => "Rate limited".into(),
        Cause::Unavailable => "The model is overloaded or out of reach".into(),
        Cause::Billing => "The account has no credit left, or its billing has failed".into(),
        Cause::Context => "The conversation has outgrown the model's context".into(),
        Cause::Refused => "The model refused to go on".into(),
        _ => format!("The turn failed: {}", text::one_line(message, 160)),
    };
    Outcome::failed(cause, summary, text::head(message, 4000))
}

/// The failure to report at once, if the CLI's own retries, which go on for minutes, are not worth waiting for.
pub fn of_retry(attempt: i64, status: i64, message: &str) -> Option<Outcome> {
    let cause = cause(status, message);
    let patience = match cause {
        Cause::Billing | Cause::Context | Cause::Refused => 1,
        // The first may only mean that a token has to be renewed.
        Cause::Auth => 2,
        Cause::RateLimit | Cause::Unavailable => 3,
        _ => return None,
    };
    if attempt < patience {
        return None;
    }
    Some(of_cause(cause, message))
}

/// The wait in a message such as "Your quota will reset after 9h2m1s".
pub fn wait_in(message: &str) -> Option<SignedDuration> {
    static WAIT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"reset after ((\d+[hms])+)").expect("valid"));
    WAIT.captures(message)?[1].parse().ok()
}

/// A process that ended before its turn did. Only a CLI's last words are read for a cause: any program may print "quota".
pub fn of_exit(status: i32, stderr: String, is_cli: bool) -> Outcome {
    let summary = match cause(0, &text::last_lines(&stderr, 2)) {
        Cause::Auth if is_cli => return of_cause(Cause::Auth, &stderr),
        _ if status > 128 => format!("The agent was killed by signal {} (exit status {status})", status - 128),
        _ => format!("The agent ended with exit status {status} before its turn did"),
    };
    Outcome::failed(Cause::Crashed, summary, stderr)
}
