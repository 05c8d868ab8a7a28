//! A task's options: the same on the command line, in a task file and in a plan's step.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::MapAccess;
use strum::IntoEnumIterator;

use super::source::Source;
use super::values::{self, Items, Keyed, Typed};
use super::variables::{Variables, snake_case};
use crate::pure::domain::{Caps, Measure, Mode, Permissions, Playbook, Section, TaskId, Usd, units};
use crate::pure::signal::Priority;

#[derive(Clone, Debug, Default, PartialEq, clap::Args, serde::Serialize, serde::Deserialize)]
pub struct Options {
    /// claude, codex, gemini, opencode, your own, or `any` outside agent; repeat it for attempts
    #[arg(short, long = "agent", value_name = "NAME")]
    pub agents: Vec<String>,
    /// Try the task this many times, up to 8, and rank the results
    #[arg(long, value_name = "N")]
    pub attempts: Option<usize>,
    /// Go on from a CLI's conversation in this folder [default: the latest]
    #[arg(long, value_name = "ID", num_args = 0..=1, default_missing_value = "")]
    pub adopt: Option<String>,
    /// The model, in the CLI's own spelling
    #[arg(long, value_name = "M")]
    pub model: Option<String>,
    /// read-only, ask, edits or full
    #[arg(long, value_name = "LEVEL", value_parser = values::name::<Permissions>)]
    pub permissions: Option<Permissions>,
    /// Only an answer is wanted: read-only, in place, with no checks
    #[arg(long)]
    pub question: bool,
    /// Have the agent propose first, and build once you approve
    #[arg(long)]
    pub propose: bool,
    /// Send this image or file along
    #[arg(long = "attach", value_name = "FILE")]
    pub attachments: Vec<PathBuf>,
    /// Resolve this issue, by number or URL; repeat it for a task for each
    #[arg(long = "issue", value_name = "ISSUE")]
    pub issues: Vec<String>,
    /// What lists call the task [default: the prompt's first line]
    #[arg(long, value_name = "TEXT")]
    pub title: Option<String>,
    /// Work in the current directory, with no worktree
    #[arg(long)]
    pub here: bool,
    /// Start from this branch or commit, not HEAD, or build on this task's work
    #[arg(long, value_name = "REF")]
    pub base: Option<String>,
    /// P0, P1 (the default) or P2
    #[arg(long, value_parser = values::name::<Priority>)]
    pub priority: Option<Priority>,
    /// Wait for this task, and get its report
    #[arg(long, value_name = "TASK")]
    pub after: Vec<TaskId>,
    /// A success criterion
    #[arg(long = "goal", value_name = "TEXT")]
    pub goals: Vec<String>,
    /// A file, folder or glob that must exist at the end
    #[arg(long = "deliverable", value_name = "PATH")]
    pub deliverables: Vec<String>,
    /// A command that must pass on each report
    #[arg(long = "check", value_name = "COMMAND")]
    pub checks: Vec<String>,
    /// Send a contradicted report back this many times before asking you
    #[arg(long, value_name = "N")]
    pub retries: Option<u32>,
    /// An agent that votes on the work
    #[arg(long = "reviewer", value_name = "AGENT")]
    pub reviewers: Vec<String>,
    /// The approving weight that a vote needs [default: over half]
    #[arg(long, value_name = "N")]
    pub threshold: Option<u32>,
    /// Accept a success without warnings, and merge it if it is verified
    #[arg(long)]
    pub auto_accept: bool,
    /// Cap input plus output tokens, without cache reads: 200k
    #[arg(long, value_name = "N", value_parser = units::tokens)]
    pub max_tokens: Option<i64>,
    /// Cap the cost: 2.50
    #[arg(long, value_name = "X", value_parser = units::usd)]
    pub max_usd: Option<Usd>,
    /// Cap the running time: 1h 30m
    #[arg(long, value_name = "D", value_parser = units::duration)]
    pub max_time: Option<i64>,
    #[arg(skip)]
    pub playbook: Option<Playbook>,
    #[arg(skip)]
    pub handoff: Vec<String>,
}

/// An option as a task file or a plan's step names it.
#[derive(Clone, Copy, PartialEq, strum::EnumString, strum::EnumIter, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Key {
    Agent,
    Model,
    Permissions,
    Question,
    Propose,
    Attach,
    Title,
    Here,
    Base,
    Priority,
    After,
    Goals,
    Deliverables,
    Checks,
    Retries,
    Reviewers,
    Threshold,
    AutoAccept,
    MaxTokens,
    MaxUsd,
    MaxTime,
    Playbook,
    Handoff,
}

impl Key {
    /// These are ordinary words, so a task file may also have them as variables or as prose.
    pub fn is_ordinary_word(self) -> bool {
        matches!(self, Key::Question | Key::Propose | Key::Attach)
    }

    /// The names that can mean nothing else.
    pub fn distinct_names() -> impl Iterator<Item = &'static str> {
        Key::iter().filter(|key| !key.is_ordinary_word()).map(Into::into)
    }

    pub fn takes_list(self) -> bool {
        use Key::{After, Attach, Checks, Deliverables, Goals, Handoff, Reviewers};
        matches!(self, After | Goals | Deliverables | Checks | Reviewers | Handoff | Attach)
    }
}

/// A key in snake case, with the plural where the option is a list.
pub fn canonical(key: &str) -> String {
    let key = snake_case(key);
    if matches!(key.as_str(), "goal" | "deliverable" | "check" | "reviewer") { key + "s" } else { key }
}

/// Only a list may be written either way. Any other value is kept as typed, so that `2.50` or `3.10` stay so.
impl Keyed for Items {
    fn next<'de, A: MapAccess<'de>>(key: &str, map: &mut A) -> Result<Self, A::Error> {
        if canonical(key).parse().is_ok_and(Key::takes_list) {
            return map.next_value();
        }
        Ok(map.next_value::<Option<String>>()?.map_or(Items::Many(Vec::new()), Items::One))
    }
}

/// Names or paths: one text may hold several, with commas between.
pub fn names(items: Items) -> Vec<String> {
    match items {
        Items::One(text) if !text.contains('{') => text
            .split(',')
            .map(|name| name.trim().trim_matches('`').to_owned())
            .filter(|name| !name.is_empty())
            .collect(),
        items => items.into_vec(),
    }
}

impl Options {
    pub(super) fn set(&mut self, key: Key, value: Items, source: &Source, variables: &Variables) -> Result<(), String> {
        // With every field named, an option that has no key does not compile.
        let Options {
            agents,
            attempts: _,
            adopt: _,
            model,
            base,
            title,
            permissions,
            priority,
            question,
            propose,
            attachments,
            here,
            auto_accept,
            retries,
            threshold,
            max_tokens,
            max_usd,
            max_time,
            after,
            goals,
            checks,
            handoff,
            deliverables,
            reviewers,
            playbook,
            issues: _,
        } = self;
        let text = value.clone().into_vec().join(", ");
        match key {
            _ if text.is_empty() => {}
            Key::Agent => *agents = vec![text],
            Key::Model => *model = Some(text),
            Key::Base => *base = Some(text),
            Key::Title => *title = Some(text),
            Key::Permissions => *permissions = Some(values::name(&text)?),
            Key::Priority => *priority = Some(values::name(&text)?),
            Key::Question => *question = bool::read(&text)?,
            Key::Propose => *propose = bool::read(&text)?,
            Key::Attach => attachments.extend(names(value).iter().map(|name| source.resolve(name))),
            Key::Here => *here = bool::read(&text)?,
            Key::AutoAccept => *auto_accept = bool::read(&text)?,
            Key::Retries => *retries = Some(u32::read(&text)?),
            Key::Threshold => *threshold = Some(u32::read(&text)?),
            Key::MaxTokens => *max_tokens = Some(units::tokens(&text)?),
            Key::MaxUsd => *max_usd = Some(units::usd(&text)?),
            Key::MaxTime => *max_time = Some(units::duration(&text)?),
            Key::After => {
                after.extend(names(value).iter().map(|id| id.parse::<TaskId>()).collect::<Result<Vec<_>, _>>()?)
            }
            Key::Goals => goals.extend(value.into_vec()),
            Key::Checks => checks.extend(value.into_vec()),
            Key::Handoff => handoff.extend(value.into_vec()),
            Key::Deliverables => deliverables.extend(names(value)),
            Key::Reviewers => reviewers.extend(names(value)),
            Key::Playbook => *playbook = Some(read_playbook(&text, source, variables)?),
        }
        Ok(())
    }

    /// These options, with a file's wherever these say nothing. Lists add up.
    pub fn over(self, file: Options) -> Options {
        Options {
            agents: if self.agents.is_empty() { file.agents } else { self.agents },
            attempts: self.attempts,
            adopt: self.adopt,
            model: self.model.or(file.model),
            permissions: self.permissions.or(file.permissions),
            question: self.question || file.question,
            propose: self.propose || file.propose,
            attachments: [file.attachments, self.attachments].concat(),
            issues: self.issues,
            title: self.title.or(file.title),
            here: self.here || file.here,
            base: self.base.or(file.base),
            priority: self.priority.or(file.priority),
            after: [file.after, self.after].concat(),
            goals: [file.goals, self.goals].concat(),
            deliverables: [file.deliverables, self.deliverables].concat(),
            checks: [file.checks, self.checks].concat(),
            retries: self.retries.or(file.retries),
            reviewers: [file.reviewers, self.reviewers].concat(),
            threshold: self.threshold.or(file.threshold),
            auto_accept: self.auto_accept || file.auto_accept,
            max_tokens: self.max_tokens.or(file.max_tokens),
            max_usd: self.max_usd.or(file.max_usd),
            max_time: self.max_time.or(file.max_time),
            playbook: file.playbook,
            handoff: file.handoff,
        }
    }

    /// Refuses what a question has no use for, which the human would take to be in force.
    pub fn mode(&self) -> Result<Mode, String> {
        if !self.question {
            return Ok(if self.propose { Mode::Propose } else { Mode::Work });
        }
        let given = [
            ("propose", self.propose),
            ("permissions", self.permissions.is_some_and(|level| level != Permissions::ReadOnly)),
            ("base", self.base.is_some()),
            ("checks", !self.checks.is_empty()),
            ("deliverables", !self.deliverables.is_empty()),
            ("reviewers", !self.reviewers.is_empty()),
            ("retries", self.retries.is_some()),
            ("auto-accept", self.auto_accept),
        ];
        match given.into_iter().find(|(_, is_given)| *is_given) {
            Some((name, _)) => Err(format!("a question only reads, in place, and has no review: leave out `{name}`")),
            None => Ok(Mode::Question),
        }
    }

    pub fn caps(&self) -> Caps {
        let caps = [
            (Measure::Tokens, self.max_tokens),
            (Measure::Usd, self.max_usd.map(|usd| usd.0)),
            (Measure::Time, self.max_time),
        ];
        caps.into_iter().filter_map(|(measure, cap)| Some((measure, cap?))).collect()
    }
}

#[derive(Deserialize)]
struct SectionIndex {
    sections: Vec<Section>,
}

/// Finds NAME.prompt.md beside the file that names it, or in `playbooks/` there or in the current directory.
fn read_playbook(name: &str, source: &Source, variables: &Variables) -> Result<Playbook, String> {
    let stem = name.trim_end_matches(".prompt.md");
    let names = [format!("{stem}.prompt.md"), format!("playbooks/{stem}.prompt.md"), name.into()];
    let mut places =
        names.iter().map(|name| source.resolve(name)).chain(names.iter().map(|name| Path::new(name).into()));
    let path = places
        .find(|path| path.is_file())
        .ok_or_else(|| format!("the playbook {} does not exist", source.resolve(&names[0]).display()))?;

    let book = Source::read(&path).map_err(|error| format!("{error:#}"))?;
    let text = variables.fill(&book.text).map_err(|name| book.error_at(&name, variables.unknown(&name)).to_string())?;
    Ok(Playbook { name: stem.into(), text, sections: read_sections(&path)? })
}

/// From NAME.sections.json beside the playbook, if there is one.
fn read_sections(playbook: &Path) -> Result<Vec<Section>, String> {
    let playbook = playbook.to_string_lossy();
    let Some(stem) = playbook.strip_suffix(".prompt.md") else { return Ok(Vec::new()) };
    let found = Source::optional(Path::new(&format!("{stem}.sections.json"))).map_err(|error| format!("{error:#}"))?;
    let Some(source) = found else { return Ok(Vec::new()) };
    let index: SectionIndex =
        serde_json::from_str(&source.text).map_err(|error| source.error(error.line(), &error).to_string())?;
    Ok(index.sections)
}
