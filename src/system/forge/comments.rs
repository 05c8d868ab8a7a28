//! What a pull request's reviewers still want: their reviews' own words, and every unresolved thread.

use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{Author, Page, login};
use crate::pure::domain::Trouble;
use crate::pure::text;

#[derive(Default)]
pub(super) struct Comments {
    /// The account that gh is logged in to. In a fork's pull request it has no write access, and is no stranger.
    pub user: String,
    pub head: String,
    /// Oldest first.
    pub reviews: Vec<Review>,
    pub threads: Vec<Thread>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Review {
    id: String,
    state: String,
    body: String,
    author: Option<Author>,
    author_can_push_to_repository: bool,
    #[serde(default)]
    commit: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Thread {
    is_resolved: bool,
    is_outdated: bool,
    path: String,
    line: Option<u32>,
    start_line: Option<u32>,
    original_line: Option<u32>,
    original_start_line: Option<u32>,
    comments: Page<Comment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    body: String,
    author: Option<Author>,
    pull_request_review: Option<CommentsReview>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommentsReview {
    state: String,
    author_can_push_to_repository: bool,
}

/// What one account has said at one place.
struct Words<'a> {
    login: &'a str,
    is_strangers: bool,
    body: &'a str,
}

impl Comments {
    pub fn troubles(&self) -> Vec<Trouble> {
        let reviews = self.standing_reviews().into_iter().map(|review| self.of_review(review));
        let threads = self.threads.iter().filter(|thread| !thread.is_resolved);
        reviews.chain(threads.filter_map(|thread| self.of_thread(thread))).collect()
    }

    /// Those that ask for something, and that their authors have not followed with an approval.
    fn standing_reviews(&self) -> Vec<&Review> {
        let mut satisfied = IndexSet::new();
        let mut standing = Vec::new();
        for review in self.reviews.iter().rev() {
            let author = login(review.author.as_ref());
            match review.state.as_str() {
                "APPROVED" | "DISMISSED" => drop(satisfied.insert(author)),
                _ if satisfied.contains(author) => {}
                "CHANGES_REQUESTED" => standing.push(review),
                "COMMENTED" if !review.body.trim().is_empty() => standing.push(review),
                _ => {}
            }
        }
        standing.reverse();
        standing
    }

    fn of_review(&self, review: &Review) -> Trouble {
        let words = self.words(review.author.as_ref(), review.author_can_push_to_repository, &review.body);
        let deed = if review.state == "CHANGES_REQUESTED" { "requests changes" } else { "comments" };
        let is_earlier = review.commit["oid"].as_str().is_some_and(|commit| commit != self.head);
        let summary = format!("{} {deed}", words.speaker());
        let heading = format!("{summary}{}.", if is_earlier { ", on an earlier commit" } else { "" });
        trouble(format!("review {}", review.id), summary, &heading, &[words])
    }

    /// `None` if it is only in a review that the user has not submitted.
    fn of_thread(&self, thread: &Thread) -> Option<Trouble> {
        let mut said = Vec::new();
        for Comment { body, author, pull_request_review: review } in &thread.comments.nodes {
            if review.as_ref().is_none_or(|review| review.state != "PENDING") {
                let can_push = review.as_ref().is_some_and(|review| review.author_can_push_to_repository);
                said.push(self.words(author.as_ref(), can_push, body));
            }
        }
        let summary = format!("{} comments", said.last()?.speaker());

        // Its line moves with each push, and that is no news.
        let mut digest = Sha256::new_with_prefix(format!("{}:{:?}", thread.path, thread.original_line));
        said.iter().for_each(|words| digest.update(words.body));
        let key = text::hex(&digest.finalize()[..8]);
        Some(trouble(format!("thread {key}"), summary, &thread.heading(), &said))
    }

    fn words<'a>(&self, author: Option<&'a Author>, can_push: bool, body: &'a str) -> Words<'a> {
        let login = login(author);
        Words { login, is_strangers: !can_push && login != self.user, body }
    }
}

impl Thread {
    fn heading(&self) -> String {
        let (first, last) = match self.line {
            Some(line) => (self.start_line, Some(line)),
            None => (self.original_start_line, self.original_line),
        };
        let lines = match (first, last) {
            (Some(first), Some(last)) if first != last => format!(":{first}-{last}"),
            (_, Some(last)) => format!(":{last}"),
            (_, None) => String::new(),
        };
        let outdated = if self.is_outdated { ", which has changed since" } else { "" };
        let cut = if self.comments.page_info.has_next_page { " (only its first 100 comments)" } else { "" };
        format!("Unresolved at {}{lines}{outdated}{cut}:", text::name(&self.path))
    }
}

impl Words<'_> {
    fn speaker(&self) -> String {
        if self.is_strangers { format!("{}, a stranger with no write access,", self.login) } else { self.login.into() }
    }

    /// Every line is indented, so none is empty and none can pass for another account's.
    fn quoted(&self) -> String {
        let lines: String =
            text::reveal(&self.body.replace("\r\n", "\n")).lines().map(|line| format!("\n    {line}")).collect();
        if lines.is_empty() { lines } else { format!("\n  {} wrote:{lines}", self.speaker()) }
    }
}

fn trouble(key: String, summary: String, heading: &str, said: &[Words]) -> Trouble {
    let told = |quote: fn(&Words) -> String| heading.to_owned() + &said.iter().map(quote).collect::<String>();
    let without_strangers =
        told(
            |words| if words.is_strangers { "\n  (A stranger's comment is left out.)".into() } else { words.quoted() },
        );
    let strangers = said.iter().filter(|words| words.is_strangers).count();
    Trouble {
        key,
        summary,
        detail: if strangers == said.len() { String::new() } else { without_strangers },
        with_strangers: (strangers > 0).then(|| told(|words| words.quoted())),
        is_comment: true,
    }
}
