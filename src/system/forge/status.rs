//! Reads a pull request's state, and what is wrong with it: failed CI, requested changes or a conflict.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::Gh;
use crate::pure::domain::{Ci, PullState, PullStatus, Trouble};
use crate::pure::text;

/// How many failed checks have their logs fetched, and how many lines of each are kept.
const MOST_LOGS: usize = 3;
const LOG_LINES: usize = 40;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PullRequestView {
    state: String,
    head_ref_oid: String,
    base_ref_name: String,
    mergeable: String,
    status_check_rollup: Option<Vec<Check>>,
    reviews: Option<Vec<Review>>,
}

/// A check run, or a status, which has other names for the same things.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Check {
    #[serde(alias = "context")]
    name: String,
    /// Only a check run has one.
    status: Option<String>,
    #[serde(alias = "state")]
    conclusion: String,
    #[serde(alias = "targetUrl")]
    details_url: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Review {
    id: String,
    author: Author,
    state: String,
    body: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Author {
    login: String,
}

/// From the REST API, whose comments name their review by another id.
#[derive(Deserialize)]
struct ReviewIds {
    id: u64,
    node_id: String,
}

#[derive(Deserialize)]
struct Comment {
    pull_request_review_id: Option<u64>,
    path: String,
    line: Option<u32>,
    original_line: Option<u32>,
    body: String,
}

/// The parts of `https://HOST/OWNER/NAME/pull/NUMBER`.
struct Address<'a> {
    host: &'a str,
    repository: &'a str,
    number: &'a str,
}

impl Check {
    fn has_failed(&self) -> bool {
        matches!(self.conclusion.as_str(), "FAILURE" | "ERROR" | "TIMED_OUT" | "STARTUP_FAILURE")
    }

    /// A pending status may be waiting for a person, and so does not count.
    fn is_running(&self) -> bool {
        matches!(self.status.as_deref(), Some("QUEUED" | "IN_PROGRESS"))
    }
}

impl Gh {
    /// Logs and comments are fetched only for the troubles whose keys are wanted.
    pub fn pull_request_status(&self, url: &str, is_wanted: impl Fn(&str) -> bool) -> Result<PullStatus> {
        let fields = "--json=state,headRefOid,baseRefName,mergeable,statusCheckRollup,reviews";
        let view: PullRequestView = self.json(&["pr", "view", fields, url])?;
        let state = match view.state.as_str() {
            "MERGED" => PullState::Merged,
            "CLOSED" => PullState::Closed,
            _ => PullState::Open,
        };
        let checks = view.status_check_rollup.as_deref().unwrap_or_default();
        let is_running = checks.iter().any(Check::is_running);
        let troubles = if state == PullState::Open { self.troubles(url, &view, is_wanted)? } else { Vec::new() };
        let is_final = !is_running && view.mergeable != "UNKNOWN";
        Ok(PullStatus { url: url.into(), state, ci: ci(checks), troubles, is_final })
    }

    fn troubles(&self, url: &str, view: &PullRequestView, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Trouble>> {
        let address = Address::of(url).with_context(|| format!("{url} is no pull request's address"))?;
        let mut troubles = Vec::new();

        // The jobs of one run fail one by one, and are told of together.
        let checks = view.status_check_rollup.as_deref().unwrap_or_default();
        let failed: Vec<_> = checks.iter().filter(|check| check.has_failed()).collect();
        if !failed.is_empty() && !checks.iter().any(Check::is_running) {
            let key = format!("ci {}", view.head_ref_oid);
            let names = text::one_line(&text::some_of(failed.iter().map(|check| &check.name)), 100);
            let detail = if is_wanted(&key) { self.failures(&address, &failed) } else { String::new() };
            troubles.push(Trouble { key, summary: format!("CI failed: {names}"), detail });
        }

        for review in standing_objections(view.reviews.as_deref().unwrap_or_default()) {
            let key = format!("review {}", review.id);
            let detail = if is_wanted(&key) { self.requested_changes(&address, review)? } else { String::new() };
            troubles.push(Trouble { key, summary: format!("{} requests changes", review.author.login), detail });
        }

        if view.mergeable == "CONFLICTING" {
            let summary = format!("It conflicts with {}", view.base_ref_name);
            troubles.push(Trouble {
                key: format!("conflict {}", view.head_ref_oid),
                detail: format!("{summary}."),
                summary,
            });
        }
        Ok(troubles)
    }

    fn failures(&self, address: &Address, failed: &[&Check]) -> String {
        let tell = |(index, check): (usize, &&Check)| {
            let heading = format!("The check {} failed: {}", check.name, check.details_url);
            let job = if index < MOST_LOGS { actions_job(&check.details_url) } else { None };
            match job.map(|job| self.api(address, &format!("actions/jobs/{job}/logs"), &[])) {
                Some(Ok(log)) => format!("{heading}\n{}", end_of_log(&log)),
                Some(Err(error)) => format!("{heading}\nIts log could not be fetched ({error:#})."),
                None => heading,
            }
        };
        failed.iter().enumerate().map(tell).collect::<Vec<_>>().join("\n\n")
    }

    fn requested_changes(&self, address: &Address, review: &Review) -> Result<String> {
        let reviews: Vec<ReviewIds> = self.list(address, "reviews")?;
        let id = reviews.iter().find(|ids| ids.node_id == review.id).map(|ids| ids.id);
        let comments: Vec<Comment> = self.list(address, "comments")?;

        let mut lines =
            vec![format!("{} requests changes. {}", review.author.login, review.body).trim_end().to_owned()];
        for comment in comments.iter().filter(|comment| id.is_some() && comment.pull_request_review_id == id) {
            let line = comment.line.or(comment.original_line).map(|line| format!(":{line}")).unwrap_or_default();
            lines.push(format!("{}{line}: {}", comment.path, comment.body));
        }
        // An empty line is what parts one trouble from the next.
        let told = lines.join("\n");
        Ok(text::clean(&told).lines().filter(|line| !line.trim().is_empty()).collect::<Vec<_>>().join("\n"))
    }

    fn list<T: DeserializeOwned>(&self, address: &Address, what: &str) -> Result<Vec<T>> {
        let items = self.api(address, &format!("pulls/{}/{what}", address.number), &["--paginate", "--jq=.[]"])?;
        let items = serde_json::Deserializer::from_str(&items).into_iter();
        items.collect::<Result<_, _>>().context("gh's answer cannot be read")
    }

    fn api(&self, Address { host, repository, .. }: &Address, path: &str, options: &[&str]) -> Result<String> {
        let host = format!("--hostname={host}");
        let path = format!("repos/{repository}/{path}");
        self.text(&[&["api", &host, &path], options].concat())
    }
}

impl Address<'_> {
    fn of(url: &str) -> Option<Address<'_>> {
        let (host, path) = url.split_once("://")?.1.split_once('/')?;
        let (repository, number) = path.rsplit_once("/pull/")?;
        Some(Address { host, repository, number })
    }
}

fn ci(checks: &[Check]) -> Option<Ci> {
    let is_pending = |check: &Check| matches!(check.conclusion.as_str(), "" | "PENDING" | "EXPECTED");
    let has_passed = |check: &Check| matches!(check.conclusion.as_str(), "SUCCESS" | "NEUTRAL" | "SKIPPED");
    if checks.is_empty() {
        None
    } else if checks.iter().any(Check::has_failed) {
        Some(Ci::Failed)
    } else if checks.iter().any(is_pending) {
        Some(Ci::Running)
    } else if checks.iter().all(has_passed) {
        Some(Ci::Passed)
    } else {
        None
    }
}

/// The requests for changes that their authors have not followed with an approval, and that nobody has dismissed.
fn standing_objections(reviews: &[Review]) -> impl Iterator<Item = &Review> {
    let is_verdict = |review: &&Review| matches!(review.state.as_str(), "APPROVED" | "CHANGES_REQUESTED" | "DISMISSED");
    let latest: IndexMap<_, _> =
        reviews.iter().filter(is_verdict).map(|review| (&review.author.login, review)).collect();
    latest.into_values().filter(|review| review.state == "CHANGES_REQUESTED")
}

/// From `…/actions/runs/RUN/job/JOB`.
fn actions_job(url: &str) -> Option<u64> {
    url.split_once("/actions/runs/")?.1.split(['/', '?']).nth(2)?.parse().ok()
}

/// Up to the last error, after which a job only cleans up, and without the time that starts each line.
fn end_of_log(log: &str) -> String {
    let last_error = log.rfind("##[error]").and_then(|at| Some(at + log[at..].find('\n')?));
    let end = text::last_lines(&log[..last_error.unwrap_or(log.len())], LOG_LINES);
    let untimed = end.lines().map(|line| match line.split_once(' ') {
        Some((time, rest)) if time.parse::<jiff::Timestamp>().is_ok() => rest,
        _ => line,
    });
    untimed.collect::<Vec<_>>().join("\n")
}
