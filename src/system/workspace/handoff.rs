//! What a task is told of one that came before it: the report, and only the sections that it asks for.

use super::TaskContext;
use super::deliverable::{self, Presence};
use crate::pure::domain::{BranchName, End, Excerpt, Message, Task, Workspace};
use crate::pure::{limits, text};

impl TaskContext {
    /// The branch that has an earlier task's work, if that is not where this task starts from.
    pub(super) fn unmerged_branch(&self, from: &Task, into: &Workspace) -> Option<BranchName> {
        let theirs = from.worktree()?;
        let has_changes = from.evidence().is_some_and(|evidence| !evidence.changes.is_empty());
        let is_of_same_plan = from.plan().is_some() && from.plan() == self.task.plan();
        if !has_changes || is_of_same_plan {
            return None;
        }

        let holder = match from.merged() {
            Some(_) => theirs.target.as_ref()?,
            None if theirs.is_gone() && from.end() != Some(End::Done) => return None,
            None => &theirs.branch,
        };
        let own = match into.worktree() {
            Some(worktree) => worktree.target.as_ref(),
            None => self.task.spec.place.settings_branch.as_ref(),
        };
        (own != Some(holder)).then(|| holder.clone())
    }

    pub(super) fn handoff(&self, from: &Task, into: &Workspace, unmerged: Option<BranchName>) -> Message {
        let end = from.end().unwrap_or(End::Done);
        let delivered = if end == End::Done { from.delivery() } else { None };
        let report = match (delivered, &from.conclusion) {
            (Some(delivery), _) => delivery.digest(),
            (None, Some(answer)) if end == End::Done => answer.to_string(),
            (None, _) => from.remarks.last().cloned().unwrap_or_default(),
        };

        let claims =
            delivered.iter().flat_map(|delivery| delivery.deliverables().iter().chain(&from.spec.deliverables));
        // Its own directory if that is still there; otherwise its work has been merged into ours.
        let mut places = from.workspace.iter().filter(|theirs| theirs.dir.is_dir()).chain([into]);
        let place = places.find(|place| place.is_local());
        let mut paths: Vec<String> = place
            .iter()
            .flat_map(|place| claims.clone().map(|claim| deliverable::probe(&place.dir, claim)))
            .flat_map(Presence::files)
            .collect();
        paths.sort();
        paths.dedup();

        let headings = &self.task.spec.handoff;
        let mut excerpts = Vec::new();
        let mut full_bytes = report.len();
        let mut room = limits::FILE;
        for path in paths.into_iter().filter(|path| deliverable::is_markdown(path)) {
            let Some(document) = place.and_then(|place| deliverable::read(&place.dir, &path)) else { continue };
            full_bytes += document.len();
            if !headings.is_empty() {
                let sections: Vec<_> =
                    headings.iter().filter_map(|heading| text::markdown::section(&document, heading)).collect();
                let chosen = if sections.is_empty() { document.clone() } else { sections.join("\n\n") };
                let cut = if chosen.len() > room { "\n(The rest is in the file.)" } else { "" };
                excerpts.push(Excerpt { path, text: format!("{}{cut}", text::head(&chosen, room)) });
                room = room.saturating_sub(chosen.len());
            }
        }
        Message::Handoff { task: from.id, title: from.spec.title.clone(), end, report, excerpts, full_bytes, unmerged }
    }
}
