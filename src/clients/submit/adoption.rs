//! A task that goes on from a conversation which the human began in an agent's CLI.

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;

use super::{Author, Draft, Submitter, attempts};
use crate::pure::domain::{Adopted, Place, Spec, units};
use crate::pure::text;
use crate::pure::view::Entry;
use crate::system::config::Options;
use crate::system::conversations::{self, Conversation};
use crate::system::git::Git;

const GO_ON: &str = "Go on from that conversation, and finish the work that it is about.";
const COPIED: &str = "It has a copy of your uncommitted changes. Before you merge it, `git stash -u` your own.";
/// Of a longer conversation, the text has the start and the end.
const LONGEST_TEXT: usize = 200 << 10;
const MOST_LISTED: usize = 10;

impl Submitter {
    /// `wanted` is the start of a conversation's id, or empty for the latest.
    pub(super) fn adopt(
        &self,
        wanted: &str,
        prompt: String,
        author: Author,
        mut options: Options,
        place: Place,
    ) -> Result<Draft> {
        let head = place.start.as_ref().map(|start| &start.commit);
        let head = head.context("--adopt goes on in a worktree: it needs a repository, and no --here or --question")?;
        // In `--adopt 'add tests'` the prompt is taken for the option's value.
        let is_prompt = prompt.is_empty() && wanted.contains(char::is_whitespace);
        let (wanted, prompt) = if is_prompt { ("", wanted.into()) } else { (wanted, prompt) };

        let (conversation, entries) = self.find_conversation(wanted)?;
        let Conversation { cli, id, .. } = conversation;
        let changes = Git::at(&place.dir).commit_of_files(head).context("your changes cannot be copied")?;
        let mut caveats = vec![format!("It goes on from {cli}'s conversation {id}: {}", opening(&entries))];
        if changes.is_some() {
            caveats.push(COPIED.into());
        }

        if options.agents.is_empty() {
            options.agents.push(cli.into());
        }
        options.title.get_or_insert_with(|| opening(&entries));
        let whole = entries.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
        let adopted = Adopted { cli: cli.into(), id, text: text::ends(&whole, LONGEST_TEXT).into(), changes };
        let prompt = if prompt.trim().is_empty() { GO_ON.into() } else { prompt };
        let specs = self.attempts(&options, |options| {
            Ok(Spec { adopted: Some(adopted.clone()), ..self.spec(prompt.clone(), options, place.clone())?.by(author) })
        })?;
        Ok(Draft { specs: attempts::in_one_list(vec![specs]), caveats })
    }

    /// One in which nothing was said is passed over: a CLI may save one whenever it is opened.
    fn find_conversation(&self, wanted: &str) -> Result<(Conversation, Vec<Entry>)> {
        for conversation in conversations::begun_in(&self.dir).filter(|found| found.id.starts_with(wanted)) {
            let entries = conversation.read()?;
            if has_reply(&entries) {
                return Ok((conversation, entries));
            }
        }

        let line = |conversation: Conversation| {
            let entries = conversation.read().ok().filter(|entries| has_reply(entries))?;
            let Conversation { cli, id, changed, .. } = conversation;
            let age = units::show_interval(changed, Timestamp::now());
            Some(format!("\n  {id}  {cli}, {age} ago: {}", opening(&entries)))
        };
        let recent: String = conversations::begun_in(&self.dir).filter_map(line).take(MOST_LISTED).collect();
        let dir = self.dir.display();
        Err(if recent.is_empty() {
            anyhow!("claude, codex and gemini have saved no conversation that you began in {dir}")
        } else {
            anyhow!("no conversation `{}` was begun in {dir}. The recent ones:{recent}", text::name(wanted))
        })
    }
}

fn has_reply(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| matches!(entry, Entry::Text(_) | Entry::Tool { .. }))
}

/// The human's first words that are no command.
fn opening(entries: &[Entry]) -> String {
    let first = entries.iter().find_map(|entry| match entry {
        Entry::Prompt(words) if !words.starts_with(['/', '!']) => Some(words.as_str()),
        _ => None,
    });
    text::one_line(first.unwrap_or("An adopted conversation"), 80)
}
