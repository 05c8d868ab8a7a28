//! Opens pull requests and asks about them, through the user's own `gh`. bgsup itself holds no credential.

mod status;

use std::io::ErrorKind;
use std::process::Output;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::pure::domain::{CommitId, PullRequest};
use crate::pure::text;
use crate::system::git::{Destination, Git};

/// The exit status of gh when nobody is logged in.
const NEEDS_LOGIN: i32 = 4;

pub struct Gh(pub Git);

pub struct Proposal {
    pub title: String,
    pub body: String,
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
        let owner = self.fork_owner(destination)?.map(|owner| format!("{owner}:")).unwrap_or_default();
        // Joined to their flags, no text can be read as one.
        let head = format!("--head={owner}{}", pushed.branch);
        let base = format!("--base={}", destination.base);
        let args = ["pr", "create", &head, &base, &format!("--title={}", proposal.title), "--body-file=-"];
        let output = match self.output(&args, &proposal.body) {
            Err(error) if is_missing(&error) => return Ok(Opening::Unsupported),
            output => output?,
        };

        let complaint = text::last_lines(&String::from_utf8_lossy(&output.stderr), 12);
        let url = match output.status.code() {
            Some(0) => last_link(&String::from_utf8_lossy(&output.stdout)),
            _ if complaint.contains("already exists") => last_link(&complaint),
            _ if complaint.contains("known GitHub host") => return Ok(Opening::Unsupported),
            code if code == Some(NEEDS_LOGIN) || complaint.contains("gh auth login") => {
                return Ok(Opening::NeedsLogin(complaint));
            }
            _ => None,
        };
        url.map(|url| Opening::Opened { url }).with_context(|| format!("gh: {complaint}"))
    }

    /// The address of one that has this very commit, whatever has become of it since.
    pub fn find(&self, pushed: &PullRequest) -> Result<Option<String>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Listed {
            url: String,
            head_ref_oid: CommitId,
        }
        let head = format!("--head={}", pushed.branch);
        let listed: Vec<Listed> = self.json(&["pr", "list", &head, "--state=all", "--json=url,headRefOid"])?;
        Ok(listed.into_iter().find(|listed| listed.head_ref_oid == pushed.head).map(|listed| listed.url))
    }

    /// Whose repository the branch is in, if that is not the one that gh opens pull requests in.
    fn fork_owner(&self, Destination { remote, push_remote, .. }: &Destination) -> Result<Option<String>> {
        // Gh prefers a remote of this name to any other.
        let has_upstream = self.0.remotes()?.iter().any(|remote| remote == "upstream");
        let base_remote = if has_upstream { "upstream" } else { remote };
        if push_remote == base_remote {
            return Ok(None);
        }
        let url = self.0.run(["remote", "get-url", "--push", "--", push_remote])?;
        Ok(url.trim_end_matches('/').rsplit(['/', ':']).nth(1).map(String::from))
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

/// Whether a link that a remote offered is another forge's than GitHub's.
pub fn is_foreign(link: &str) -> bool {
    !link.contains("/pull/new/")
}

#[test]
fn the_link_for_a_pull_request_is_picked_from_what_the_remote_printed() {
    let printed = "remote: 2 vulnerabilities: https://example.com/security\x1b[K\nremote: Create one:\n\
                   remote:   https://example.com/a/b/-/merge_requests/new?source=x   \nTo https://me:secret@example.com/pull";
    assert_eq!(offered_link(printed).unwrap(), "https://example.com/a/b/-/merge_requests/new?source=x");
    assert_eq!(offered_link("To https://me:secret@example.com/pull"), None);
}
