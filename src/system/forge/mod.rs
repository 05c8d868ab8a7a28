//! Opens pull requests, asks about them and reads issues, through the user's own `gh`. bgsup itself holds no credential.

mod checks;
mod comments;
mod destination;
mod issues;
mod repository;
mod status;

use std::io::ErrorKind;
use std::process::Output;

use anyhow::{Context, Result, anyhow, ensure};
pub use destination::Destination;
pub use issues::IssueHeading;
pub use repository::Repository;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::pure::domain::{BranchName, CommitId, PullRequest};
use crate::pure::text;
use crate::system::git::Git;

/// The exit status of gh when nobody is logged in.
const NEEDS_LOGIN: i32 = 4;

const NO_LOGIN: &str = "gh has no login for the remote's host; `gh auth login --hostname HOST` adds one";

pub struct Gh(pub Git);

pub struct Proposal {
    pub title: String,
    pub body: String,
    pub is_draft: bool,
}

pub enum Opening {
    Opened {
        url: String,
    },
    /// There is no gh, or the remote is on a forge that it does not know.
    Unsupported,
    /// With what gh said.
    NeedsLogin(String),
}

impl Gh {
    /// If one is open for the branch already, that is the result.
    pub fn open(&self, destination: &Destination, pushed: &PullRequest, proposal: &Proposal) -> Result<Opening> {
        let Some((into, from)) = destination.into.repository.as_ref().zip(destination.pushed_to.as_ref()) else {
            // Only a GitHub offers such a link, so it is one that gh has no login for.
            let is_github = pushed.url.as_ref().is_some_and(|link| link.contains("/pull/new/"));
            let complaint = self.output(&["--version"], "").ok().filter(|_| is_github).map(|_| NO_LOGIN.into());
            return Ok(complaint.map_or(Opening::Unsupported, Opening::NeedsLogin));
        };
        ensure!(into.host == from.host, "the branch is in {from}, which cannot be a fork of {into}");
        let owner = if into == from { String::new() } else { format!("{}:", from.owner) };
        // Joined to their flags, no text can be read as one.
        let options = [
            into.flag(),
            format!("--head={owner}{}", pushed.branch),
            format!("--base={}", destination.base),
            format!("--title={}", proposal.title),
            format!("--draft={}", proposal.is_draft),
        ];
        let args: Vec<_> =
            ["pr", "create", "--body-file=-"].into_iter().chain(options.iter().map(String::as_str)).collect();
        let output = match self.output(&args, &proposal.body) {
            Err(error) if is_missing(&error) => return Ok(Opening::Unsupported),
            output => output?,
        };

        let complaint = text::last_lines(&String::from_utf8_lossy(&output.stderr), 12);
        let url = match output.status.code() {
            Some(0) => last_link(&String::from_utf8_lossy(&output.stdout)),
            _ if complaint.contains("already exists") => last_link(&complaint),
            code if code == Some(NEEDS_LOGIN) || complaint.contains("gh auth login") => {
                return Ok(Opening::NeedsLogin(complaint));
            }
            _ => None,
        };
        url.map(|url| Opening::Opened { url }).with_context(|| format!("gh: {complaint}"))
    }

    /// The address of one that has this very commit, whatever has become of it since.
    pub fn find(&self, repository: &Repository, pushed: &PullRequest) -> Result<Option<String>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Listed {
            url: String,
            head_ref_oid: CommitId,
        }
        let head = format!("--head={}", pushed.branch);
        let listed: Vec<Listed> =
            self.json(&["pr", "list", &repository.flag(), &head, "--state=all", "--json=url,headRefOid"])?;
        Ok(listed.into_iter().find(|listed| listed.head_ref_oid == pushed.head).map(|listed| listed.url))
    }

    /// Gives an open pull request another base. An old `gh pr edit` asks for fields that GitHub has dropped.
    pub fn retarget(&self, url: &str, base: &BranchName) -> Result<()> {
        let (repository, number) = Repository::of_page(url, "pull").context("that is no pull request's address")?;
        let path = format!("repos/{}/pulls/{number}", repository.path());
        let host = format!("--hostname={}", repository.host);
        self.text(&["api", &host, "--method=PATCH", &path, &format!("--raw-field=base={base}")]).map(drop)
    }

    /// The `data` of the answer to a query about a repository, whose `$owner` and `$name` are filled in.
    fn graphql<T: DeserializeOwned>(&self, repository: &Repository, query: &str, mut variables: Value) -> Result<T> {
        #[derive(Deserialize)]
        struct Answer<T> {
            data: T,
        }
        variables["owner"] = repository.owner.as_str().into();
        variables["name"] = repository.name.as_str().into();
        variables["query"] = query.into();
        let field = |(name, value): (&String, &Value)| match value {
            Value::String(text) => format!("--raw-field={name}={text}"),
            number_or_null => format!("--field={name}={number_or_null}"),
        };
        let fields = variables.as_object().into_iter().flatten().map(field);
        let options: Vec<_> = fields.chain([format!("--hostname={}", repository.host)]).collect();
        let args: Vec<_> = ["api", "graphql"].into_iter().chain(options.iter().map(String::as_str)).collect();
        Ok(self.json::<Answer<T>>(&args)?.data)
    }

    fn output(&self, args: &[&str], input: &str) -> Result<Output> {
        let mut command = self.0.command("gh");
        command.args(args).env("GH_PROMPT_DISABLED", "1").env("GH_NO_UPDATE_NOTIFIER", "1").env("NO_COLOR", "1");
        command.env_remove("CLICOLOR_FORCE").env_remove("GH_FORCE_TTY");
        self.0.execute(command, input.as_bytes())
    }

    fn text(&self, args: &[&str]) -> Result<String> {
        let output = self.output(args, "")?;
        if !output.status.success() {
            return Err(anyhow!("gh: {}", text::last_lines(&String::from_utf8_lossy(&output.stderr), 5)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    fn json<T: DeserializeOwned>(&self, args: &[&str]) -> Result<T> {
        serde_json::from_str(&self.text(args)?).context("gh's answer cannot be read")
    }
}

/// One page of a list in GitHub's GraphQL.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page<T> {
    nodes: Vec<T>,
    page_info: PageInfo,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PageInfo {
    has_next_page: bool,
    end_cursor: Option<String>,
}

impl<T> Page<T> {
    /// Adds its items to the earlier ones, and moves the cursor past them. Says whether more follow.
    fn add_to(self, items: &mut Vec<T>, cursor: &mut Value) -> bool {
        items.extend(self.nodes);
        if let Some(end) = self.page_info.end_cursor {
            *cursor = end.into();
        }
        self.page_info.has_next_page
    }
}

/// A deleted account has none.
#[derive(Clone, Deserialize)]
struct Author {
    login: String,
}

fn login(author: Option<&Author>) -> &str {
    author.map_or("a deleted account", |author| &author.login)
}

fn is_missing(error: &anyhow::Error) -> bool {
    error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::NotFound)
}

fn links(words: &str) -> impl DoubleEndedIterator<Item = &str> {
    words.split_whitespace().filter(|word| word.starts_with("https://") || word.starts_with("http://"))
}

fn last_link(words: &str) -> Option<String> {
    links(&text::clean(words)).next_back().map(String::from)
}

/// Where a remote, answering a push, says that a pull request can be opened. It may print other links too.
pub fn offered_link(push_output: &str) -> Option<String> {
    let said = text::clean(push_output);
    let offered: Vec<_> = said.lines().filter_map(|line| line.strip_prefix("remote:")).flat_map(links).collect();
    let is_for_request = |link: &&&str| ["pull", "merge_request", "compare"].iter().any(|word| link.contains(word));
    offered.iter().find(is_for_request).or(offered.first()).map(|link| (*link).into())
}

#[test]
fn the_link_for_a_pull_request_is_picked_from_what_the_remote_printed() {
    let printed = "remote: 2 vulnerabilities: https://example.com/security\x1b[K\nremote: Create one:\n\
                   remote:   https://example.com/a/b/-/merge_requests/new?source=x   \nTo https://me:secret@example.com/pull";
    assert_eq!(offered_link(printed).unwrap(), "https://example.com/a/b/-/merge_requests/new?source=x");
    assert_eq!(offered_link("To https://me:secret@example.com/pull"), None);
}
