//! Reads a pull request's state, and what is wrong with it: its CI, its reviewers' comments or a conflict.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::json;

use super::checks::{Check, Checks};
use super::comments::{Comments, Review, Thread};
use super::{Author, Gh, Page, Repository};
use crate::pure::domain::{PullState, PullStatus, Trouble};

const QUERY: &str = include_str!("pull_request.graphql");
/// Of a hundred checks, reviews and threads each.
const MOST_PAGES: usize = 20;
/// How many failed checks have their logs fetched.
const MOST_LOGS: usize = 3;

#[derive(Deserialize)]
struct Answer {
    viewer: Author,
    repository: Holder,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Holder {
    pull_request: PullRequest,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct PullRequest {
    state: String,
    head_ref_oid: String,
    base_ref_name: String,
    mergeable: String,
    commits: Commits,
    reviews: Page<Review>,
    review_threads: Page<Thread>,
}

#[derive(Deserialize)]
struct Commits {
    nodes: Vec<CommitNode>,
}

#[derive(Deserialize)]
struct CommitNode {
    commit: Commit,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Commit {
    status_check_rollup: Option<Rollup>,
}

#[derive(Deserialize)]
struct Rollup {
    contexts: Page<Check>,
}

/// All pages together.
#[derive(Default)]
struct Whole {
    state: String,
    base: String,
    mergeable: String,
    checks: Vec<Check>,
    comments: Comments,
}

impl Gh {
    /// Jobs' logs are fetched only if `wants_logs` says so of the status without them.
    pub fn pull_request_status(&self, url: &str, wants_logs: impl Fn(&PullStatus) -> bool) -> Result<PullStatus> {
        let (repository, number) =
            Repository::of_page(url, "pull").with_context(|| format!("{url} is no pull request's address"))?;
        let Whole { state, base, mergeable, checks, comments } = self.read_whole(&repository, number)?;
        let state = match state.as_str() {
            "MERGED" => PullState::Merged,
            "CLOSED" => PullState::Closed,
            _ => PullState::Open,
        };
        let checks = Checks::latest(checks);
        let is_final = !checks.is_pending() && mergeable != "UNKNOWN";
        let mut status = PullStatus {
            url: url.into(),
            base: base.as_str().into(),
            state,
            ci: checks.ci(),
            troubles: Vec::new(),
            is_final,
        };
        if state != PullState::Open {
            return Ok(status);
        }

        let head = &comments.head;
        let failures = checks.failures();
        status.troubles.extend(failures.iter().map(|check| check.trouble(head)));
        status.troubles.extend(comments.troubles());
        if mergeable == "CONFLICTING" {
            let summary = format!("It conflicts with {base}");
            let detail = format!("{summary}.");
            status.troubles.push(Trouble { key: format!("conflict {head}"), summary, detail, ..Trouble::default() });
        }
        if wants_logs(&status) {
            let jobs = failures.iter().zip(&mut status.troubles).filter_map(|(check, told)| Some((check.job()?, told)));
            for (job, trouble) in jobs.take(MOST_LOGS) {
                trouble.detail = format!("{}\n{}", trouble.detail, self.end_of_log(&repository, job));
            }
        }
        Ok(status)
    }

    fn read_whole(&self, repository: &Repository, number: u64) -> Result<Whole> {
        let mut whole = Whole::default();
        let mut variables = json!({"number": number});
        for _ in 0..MOST_PAGES {
            let Answer { viewer, repository } = self.graphql(repository, QUERY, variables.clone())?;
            let mut page = repository.pull_request;
            let rollup = page.commits.nodes.pop().and_then(|node| node.commit.status_check_rollup);
            let has_more = [
                rollup.is_some_and(|rollup| rollup.contexts.add_to(&mut whole.checks, &mut variables["checks"])),
                page.reviews.add_to(&mut whole.comments.reviews, &mut variables["reviews"]),
                page.review_threads.add_to(&mut whole.comments.threads, &mut variables["threads"]),
            ];
            whole.state = page.state;
            whole.base = page.base_ref_name;
            whole.mergeable = page.mergeable;
            whole.comments.head = page.head_ref_oid;
            whole.comments.user = viewer.login;
            if !has_more.contains(&true) {
                break;
            }
        }
        Ok(whole)
    }
}
