//! A pull request's CI: the latest run of each check, and the logs of those that did not pass.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::{Gh, Repository};
use crate::pure::domain::{Ci, Trouble};
use crate::pure::text;

const LOG_LINES: usize = 40;

/// A current gh prints a log's colours only with this flag, which older ones refuse.
const ALLOW_ESCAPES: &str = "--allow-escape-sequences";

/// A check run, or a commit status, which has other names for the same things.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Check {
    #[serde(alias = "context")]
    name: String,
    /// Only a check run has one.
    status: Option<String>,
    #[serde(alias = "state")]
    conclusion: Option<String>,
    /// `None` while it waits for a runner.
    #[serde(alias = "createdAt")]
    started_at: Option<String>,
    #[serde(alias = "targetUrl")]
    details_url: Option<String>,
    /// Its app, workflow and event, which tell it from other checks of its name.
    check_suite: Value,
}

enum Outcome {
    Pending,
    Passed,
    /// With the words for that.
    Failed(&'static str),
}

pub(super) struct Checks(Vec<Check>);

impl Checks {
    /// GitHub goes on listing the runs that later ones have replaced.
    pub fn latest(mut all: Vec<Check>) -> Checks {
        all.sort_by_key(|check| (check.started_at.is_none() && check.conclusion.is_none(), check.started_at.clone()));
        let latest: IndexMap<_, _> =
            all.into_iter().map(|check| ((check.name.clone(), check.check_suite.to_string()), check)).collect();
        Checks(latest.into_values().collect())
    }

    pub fn ci(&self) -> Option<Ci> {
        if self.0.is_empty() {
            None
        } else if self.0.iter().any(Check::has_failed) {
            Some(Ci::Failed)
        } else if self.is_pending() {
            Some(Ci::Running)
        } else {
            Some(Ci::Passed)
        }
    }

    pub fn is_pending(&self) -> bool {
        self.0.iter().any(|check| matches!(check.outcome(), Outcome::Pending))
    }

    /// The jobs of one run fail one by one, and are told of together. A commit status may stay pending for good.
    pub fn failures(&self) -> Vec<&Check> {
        let is_running = |check: &Check| check.status.is_some() && matches!(check.outcome(), Outcome::Pending);
        if self.0.iter().any(is_running) {
            Vec::new()
        } else {
            self.0.iter().filter(|check| check.has_failed()).collect()
        }
    }
}

impl Check {
    fn outcome(&self) -> Outcome {
        match self.conclusion.as_deref().or(self.status.as_deref()).unwrap_or_default() {
            "SUCCESS" | "NEUTRAL" | "SKIPPED" => Outcome::Passed,
            "FAILURE" | "ERROR" | "STARTUP_FAILURE" => Outcome::Failed("failed"),
            "TIMED_OUT" | "STALE" => Outcome::Failed("timed out"),
            // A job that meets its `timeout-minutes` ends so too.
            "CANCELLED" => Outcome::Failed("was cancelled or ran out of time"),
            "ACTION_REQUIRED" | "WAITING" => Outcome::Failed("waits for somebody's action"),
            _ => Outcome::Pending,
        }
    }

    fn has_failed(&self) -> bool {
        matches!(self.outcome(), Outcome::Failed(_))
    }

    /// Each run is a trouble of its own, so a second failure on one commit is news.
    pub fn trouble(&self, head: &str) -> Trouble {
        let fate = if let Outcome::Failed(fate) = self.outcome() { fate } else { "" };
        let name = text::one_line(&self.name, 100);
        let url = text::one_line(self.details_url.as_deref().unwrap_or_default(), 300);
        Trouble {
            key: format!("ci {head} {name} {fate} {} {url}", self.started_at.as_deref().unwrap_or_default()),
            summary: format!("CI {fate}: {name}"),
            detail: format!("The check {name} {fate}: {url}"),
            ..Trouble::default()
        }
    }

    /// For GitHub Actions, from `…/actions/runs/RUN/job/JOB`, once it has ended.
    pub fn job(&self) -> Option<u64> {
        let url = self.details_url.as_ref().filter(|_| self.conclusion.is_some())?;
        url.split_once("/actions/runs/")?.1.split(['/', '?']).nth(2)?.parse().ok()
    }
}

impl Gh {
    pub(super) fn end_of_log(&self, repository: &Repository, job: u64) -> String {
        let host = format!("--hostname={}", repository.host);
        let path = format!("repos/{}/actions/jobs/{job}/logs", repository.path());
        let log = match self.text(&["api", &host, &path]) {
            Err(refusal) if refusal.to_string().contains(ALLOW_ESCAPES) => {
                self.text(&["api", &host, &path, ALLOW_ESCAPES])
            }
            log => log,
        };
        match log {
            Ok(log) => up_to_last_error(&log),
            Err(error) => format!("Its log could not be fetched ({}).", text::one_line(&format!("{error:#}"), 300)),
        }
    }
}

/// After that, a job only cleans up. The time that starts each line is left out.
fn up_to_last_error(log: &str) -> String {
    let last_error = log.rfind("##[error]").and_then(|at| Some(at + log[at..].find('\n')?));
    let end = text::last_lines(&log[..last_error.unwrap_or(log.len())], LOG_LINES);
    let untimed = end.lines().map(|line| match line.split_once(' ') {
        Some((time, rest)) if time.parse::<jiff::Timestamp>().is_ok() => rest,
        _ => line,
    });
    untimed.filter(|line| !line.is_empty()).collect::<Vec<_>>().join("\n")
}

#[test]
fn ci_is_the_latest_run_of_each_check() {
    use serde_json::json;
    let run = |workflow: &str, started: Option<&str>, status: &str, conclusion: Option<&str>| json!({"name": "test", "status": status, "conclusion": conclusion, "startedAt": started, "checkSuite": workflow});
    let ended = |started, conclusion| run("CI", Some(started), "COMPLETED", Some(conclusion));
    let status = |state: &str| json!({"context": "deploy", "state": state, "createdAt": "1", "targetUrl": null});
    for (checks, ci, told) in [
        (json!([ended("2", "SUCCESS"), ended("1", "FAILURE")]), Ci::Passed, ""),
        (json!([ended("1", "FAILURE"), run("CI", None, "QUEUED", None)]), Ci::Running, ""),
        (json!([ended("1", "FAILURE"), run("Docs", Some("2"), "IN_PROGRESS", None)]), Ci::Failed, ""),
        (
            json!([ended("1", "FAILURE"), run("Docs", Some("2"), "COMPLETED", Some("SUCCESS"))]),
            Ci::Failed,
            "CI failed: test",
        ),
        (json!([ended("1", "CANCELLED")]), Ci::Failed, "CI was cancelled or ran out of time: test"),
        (json!([ended("1", "TIMED_OUT"), status("PENDING")]), Ci::Failed, "CI timed out: test"),
        (json!([ended("1", "ACTION_REQUIRED")]), Ci::Failed, "CI waits for somebody's action: test"),
        (json!([ended("1", "SKIPPED"), status("PENDING")]), Ci::Running, ""),
        (json!([status("ERROR")]), Ci::Failed, "CI failed: deploy"),
    ] {
        let latest = Checks::latest(serde_json::from_value(checks.clone()).unwrap());
        let summaries = text::list(latest.failures().iter().map(|check| check.trouble("").summary));
        assert_eq!((latest.ci(), &*summaries), (Some(ci), told), "{checks}");
    }
}
