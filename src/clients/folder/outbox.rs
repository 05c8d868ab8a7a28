//! One outside agent's side of the folder: what it wrote, and what it is told.

use std::collections::HashSet;
use std::fs;
use std::io::Write;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::Folder;
use crate::pure::domain::{Command, Holder, Recipient, TaskId, TaskState};
use crate::pure::{signal, text};
use crate::system::config::Source;
use crate::system::project::Project;
use crate::system::wire::{Briefing, Client, Role};

pub struct Outbox<'a> {
    project: &'a Project,
    folder: &'a Folder,
    agent: &'a str,
    client: Client,
}

impl<'a> Outbox<'a> {
    pub fn open(project: &'a Project, folder: &'a Folder, agent: &'a str) -> Result<Outbox<'a>> {
        folder.subfolder(format!("inbox/{agent}"))?;
        Ok(Outbox { project, folder, agent, client: Client::connect(project, &Role::Outside(agent.into()))? })
    }

    /// Acts on each file that is new by its name and content, claims first. The files stay, since a copy would return.
    pub fn take_in(&mut self) -> Result<Vec<String>> {
        let ledger = self.project.state.join("synced");
        let seen: HashSet<_> = fs::read_to_string(&ledger).unwrap_or_default().lines().map(String::from).collect();
        let mut names = self.folder.files(&format!("outbox/{}", self.agent))?;
        names.sort_by_key(|name| !name.to_lowercase().contains("claim"));

        let mut taken = Vec::new();
        for name in names.iter().filter(|name| name.ends_with(".md") && !name.starts_with('.')) {
            let path = format!("outbox/{}/{name}", self.agent);
            let text = Source::read(&self.folder.0.join(&path))
                .map(|source| source.text)
                .map_err(|_| "it is not Unicode text of at most 256 KiB".to_owned());
            let mark = text::hex(&Sha256::digest(format!("{path}\0{text:?}")));
            if seen.contains(&mark) {
                continue;
            }

            let task = name.trim_end_matches(".md").split('-').next().and_then(|id| id.parse().ok());
            let refusal = match (task, text) {
                (Some(task), Ok(text)) => self.act(task, name, text)?,
                (None, _) => Some("its name does not start with a task's id, as t7-report.md does".into()),
                (_, Err(why)) => Some(why),
            };
            if let Some(why) = &refusal {
                self.deliver(task, &format!("{path} was not taken: {why}. To try again, write a new file."))?;
            }
            writeln!(fs::File::options().create(true).append(true).open(&ledger)?, "{mark}")?;
            taken.push(format!("{path}: {}", refusal.as_deref().unwrap_or("taken")));
        }
        Ok(taken)
    }

    /// Says why not, if the file cannot be acted on.
    fn act(&mut self, named: TaskId, name: &str, text: String) -> Result<Option<String>> {
        let mut readings = signal::scan(&text);
        if readings.is_empty() && text.lines().any(|line| line.trim_start().to_lowercase().starts_with("vote:")) {
            readings = signal::scan(&format!("[COMPLETION_REPORT]\nstatus: success\n{text}\n[/COMPLETION_REPORT]"));
        }
        let word = text.trim().trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
        let claims = word == "claim" || word == format!("claim {named}") || name.to_lowercase().ends_with("-claim.md");
        if readings.is_empty() && !claims {
            return Ok(self.check_in(Some(Command::Note { to: Recipient::Task(named), text, wake: false }))?.refusal);
        }

        // A vote may name the work, and not the task of reviewing it.
        let before = self.check_in(None)?;
        let under_vote = before.tasks.iter().any(|task| task.id == named && task.state == TaskState::Delivered);
        let own_review = before.tasks.iter().find(|task| task.agent == self.agent && task.parent == Some(named));
        let task = match own_review {
            Some(review) if under_vote => review.id,
            _ => named,
        };
        let is_claimable = before.claimable.contains(&task);
        let is_unseen_review =
            task != named && is_claimable && !self.folder.0.join(format!("queue/{task}.md")).exists();
        if is_unseen_review {
            return Ok(Some(format!("{named} has changed since you saw it, and its review is now {task}")));
        }

        if readings.is_empty() || is_claimable {
            let refusal = self.check_in(Some(Command::Claim(task, Holder::Folder)))?.refusal;
            if refusal.is_some() || readings.is_empty() {
                return Ok(refusal);
            }
        }
        Ok(self.check_in(Some(Command::HandIn { task, holder: Holder::Folder, readings, message: text }))?.refusal)
    }

    pub fn collect(&mut self) -> Result<()> {
        self.check_in(None).map(drop)
    }

    /// Writes the agent's context header, and returns the tasks that it could claim.
    pub fn status(&mut self) -> Result<Vec<TaskId>> {
        let briefing = self.check_in(None)?;
        self.folder.write(&format!("status/{}.md", self.agent), &briefing.header)?;
        Ok(briefing.claimable)
    }

    fn check_in(&mut self, command: Option<Command>) -> Result<Briefing> {
        let briefing: Briefing = self.client.check_in(command, Some(Holder::Folder))?;
        for (task, text) in &briefing.messages {
            self.deliver(*task, text)?;
        }
        Ok(briefing)
    }

    fn deliver(&self, task: Option<TaskId>, text: &str) -> Result<()> {
        let inbox = format!("inbox/{}", self.agent);
        let about = task.map_or("note".into(), String::from);
        let number = |name: &String| name.strip_prefix(&format!("{about}-"))?.strip_suffix(".md")?.parse::<u32>().ok();
        let next = self.folder.files(&inbox)?.iter().filter_map(number).max().unwrap_or(0).saturating_add(1);
        self.folder.write(&format!("{inbox}/{about}-{next:03}.md"), text)
    }
}
