//! Lists a repository's open issues, and reads one with its comments.

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Author, Gh, Page, Repository, login};
use crate::pure::prompt::{IssueText, Post};

const QUERY: &str = include_str!("issue.graphql");
/// Of a hundred comments each.
const MOST_PAGES: usize = 10;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IssueHeading {
    pub number: u64,
    pub title: String,
}

#[derive(Deserialize)]
struct Answer {
    viewer: Author,
    repository: Holder,
}

#[derive(Deserialize)]
struct Holder {
    issue: Option<Issue>,
}

#[derive(Deserialize)]
struct Issue {
    url: String,
    title: String,
    state: String,
    #[serde(flatten)]
    opening: Comment,
    comments: Page<Comment>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Comment {
    body: String,
    author: Option<Author>,
    author_association: String,
    /// A maintainer has hidden it, as spam for instance.
    #[serde(default)]
    is_minimized: bool,
}

impl Gh {
    /// The newest first.
    pub fn open_issues(&self, repository: &Repository) -> Result<Vec<IssueHeading>> {
        self.json(&["issue", "list", &repository.flag(), "--state=open", "--limit=500", "--json=number,title"])
    }

    pub fn issue(&self, repository: &Repository, number: u64) -> Result<IssueText> {
        ensure!(self.knows(&repository.host), "gh is not logged in to {}", repository.host);
        let mut variables = json!({"number": number});
        let mut comments = Vec::new();
        for _ in 0..MOST_PAGES {
            let Answer { viewer, repository: holder } = self.graphql(repository, QUERY, variables.clone())?;
            let issue = holder.issue.with_context(|| format!("{} has no such issue", repository.path()))?;
            if issue.comments.add_to(&mut comments, &mut variables["comments"]) {
                continue;
            }
            let shown = [issue.opening].into_iter().chain(comments).filter(|comment| !comment.is_minimized);
            return Ok(IssueText {
                url: issue.url,
                title: issue.title,
                is_open: issue.state == "OPEN",
                posts: shown.map(|comment| comment.post(&viewer.login)).collect(),
            });
        }
        bail!("it has more than the limit of 1,000 comments")
    }
}

impl Comment {
    fn post(self, user: &str) -> Post {
        let author = login(self.author.as_ref()).to_owned();
        let belongs = matches!(self.author_association.as_str(), "OWNER" | "MEMBER" | "COLLABORATOR");
        Post { is_strangers: !belongs && author != user, author, text: self.body }
    }
}
