//! Surprises in a change: files that should hardly be in it, and commits that it takes back or brings along.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::TaskContext;
use super::findings::Mentions;
use super::snapshot::LARGE;
use crate::pure::domain::{Change, CommitId, Commits, Concern, Evidence, Move, Warning};
use crate::pure::text;

/// How many of the target's commits are looked at.
const MOST_COMMITS: &str = "--max-count=20";

impl TaskContext {
    /// All but those of secrets.
    pub(super) fn warnings(&self, evidence: &Evidence, mentions: &Mentions) -> Result<Vec<Warning>> {
        let mut warnings = Vec::from_iter(self.withheld_warning()?);
        warnings.extend(self.trespass_warning()?);
        warnings.extend(large_files(evidence, mentions));
        if let Some(span) = &evidence.span {
            warnings.extend(self.protected_warnings(span)?);
        }
        if let Some(Commits { base, work }) = evidence.commits() {
            warnings.extend(self.stash_warnings(base, work)?);
            warnings.extend(self.taken_back(base, work, mentions)?);
            warnings.extend(self.foreign_commits(base, work, evidence)?);
            warnings.extend(self.unpushed_commits(base, work)?);
        }
        Ok(warnings)
    }

    /// Work for a pull request has the changes of commits that only the user's own target has.
    fn unpushed_commits(&self, base: &CommitId, work: &CommitId) -> Result<Vec<Warning>> {
        let Some(remote) = self.fetched_target()? else { return Ok(Vec::new()) };
        let Some(target) = self.task.target() else { return Ok(Vec::new()) };
        let Some(local) = self.git().tip(target)? else { return Ok(Vec::new()) };
        let unpushed = format!("{remote}..{local}");
        let unpushed = self.git().run(["rev-list", "--no-merges", "--min-parents=1", MOST_COMMITS, &unpushed])?;

        let mut warnings = Vec::new();
        for commit in unpushed.lines().map(CommitId::from) {
            let files = self.files_taken_from(&commit, base, work)?;
            let files: Vec<_> = files.iter().map(|path| path.to_string_lossy().into_owned()).collect();
            if !files.is_empty() {
                let subject = text::list(self.subjects(&format!("{commit}^").into(), &commit)?);
                let text =
                    format!("The work holds changes of your unpushed commit {subject}: {}", text::some_of(&files));
                warnings.push(Warning { about: Concern::Files(files), text });
            }
        }
        Ok(warnings)
    }

    fn taken_back(&self, base: &CommitId, work: &CommitId, mentions: &Mentions) -> Result<Option<Warning>> {
        let git = self.git();
        let changes = git.differences(base, work)?;
        let versions: HashMap<_, _> = changes.iter().map(|change| (&change.path, &change.new)).collect();
        let mut subjects = Vec::new();
        let mut files = HashSet::<PathBuf>::new();

        // The agent has moved to an older commit, so that its work lacks what came after.
        let start = &self.worktree()?.start;
        let fork = self.fork(start, work)?;
        if fork != *start {
            files.extend(git.changed_paths(&fork, start)?.into_iter().filter(|path| versions.contains_key(path)));
            if !files.is_empty() {
                subjects = self.subjects(&fork, start)?;
            }
        }

        // Or it has put old versions of files back, and not said so.
        if files.is_empty() && changes.iter().any(|change| change.old.is_some() && change.new.is_some()) {
            let recent = git.run(["rev-list", "--first-parent", "--parents", "--min-parents=1", MOST_COMMITS, base])?;
            let step = |line: &str| {
                let mut ids = line.split(' ').map(CommitId::from);
                Some(Move { to: ids.next()?, from: ids.next()? })
            };
            let mut recent: Vec<_> = recent.lines().filter_map(step).collect();
            // Work that was undone is meant to take its own revert back.
            let reverts = self.task.merging.reverts.iter().map(|revert| self.state.task(*revert));
            let reverts: Vec<_> = reverts.filter_map(|revert| revert.merged()).collect();
            recent.retain(|step| !reverts.contains(&&step.to));
            for (step, mut edits) in recent.iter().zip(git.differences_of_each(&recent)?) {
                edits.retain(|edit| edit.old.is_some() && edit.new.is_some() && edit.old != edit.new);
                let is_undone =
                    !edits.is_empty() && edits.iter().all(|edit| versions.get(&edit.path) == Some(&&edit.old));
                if is_undone && !edits.iter().all(|edit| mentions.covers(&edit.path.to_string_lossy())) {
                    subjects.extend(self.subjects(&step.from, &step.to)?.into_iter().take(1));
                    files.extend(edits.into_iter().map(|edit| edit.path));
                }
            }
        }

        if files.is_empty() {
            return Ok(None);
        }
        let mut files: Vec<_> = files.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        files.sort();
        let target = self.task.target().map_or("its target", |target| target);
        let text = format!(
            "The work takes back newer commits of {target} ({}) in {}",
            text::some_of(subjects),
            text::some_of(&files)
        );
        Ok(Some(Warning { about: Concern::Files(files), text }))
    }

    /// The agent has checked out or merged one of the user's other branches.
    fn foreign_commits(&self, base: &CommitId, work: &CommitId, evidence: &Evidence) -> Result<Option<Warning>> {
        let git = self.git();
        let users = self.users_branches()?;
        let own = git.run([
            "rev-list",
            "--reverse",
            "--no-merges",
            work,
            &format!("^{base}"),
            &format!("^{}", self.worktree()?.start),
        ])?;
        let Some(oldest) = own.lines().next() else { return Ok(None) };
        let holders = git.run(["for-each-ref", "--format=%(refname:lstrip=2)", "--contains", oldest, "refs/heads/"])?;
        let is_foreign =
            |name: &&str| users.contains(Path::new(name)) && self.task.target().is_none_or(|target| target != name);
        let branches = text::some_of(holders.lines().filter(is_foreign));

        let files: Vec<_> = evidence.changes.iter().map(|change| change.path.clone()).collect();
        if branches.is_empty() || files.is_empty() {
            return Ok(None);
        }
        let text = format!("The work holds commits of your branch {branches}");
        Ok(Some(Warning { about: Concern::Files(files), text }))
    }

    /// Where the work's own line of commits meets the history of `start`.
    fn fork(&self, start: &CommitId, work: &CommitId) -> Result<CommitId> {
        let own = self.git().run(["rev-list", "--first-parent", "--parents", work, &format!("^{start}")])?;
        Ok(match own.lines().next_back() {
            Some(oldest) => oldest.split(' ').nth(1).map_or_else(|| start.clone(), Into::into),
            None => work.clone(),
        })
    }

    /// A line for each commit after `from` up to `to`, newest first, with the task that it came from.
    pub(super) fn subjects(&self, from: &CommitId, to: &CommitId) -> Result<Vec<String>> {
        let format = "--format=%h %s%x1f%(trailers:key=Bgsup-Task,valueonly,separator=%x20)";
        let log =
            self.git().run(["log", "--no-show-signature", "--max-count=200", format, &format!("{from}..{to}")])?;
        let line = |(subject, task): (&str, &str)| match task.split(' ').next() {
            Some("") | None => text::one_line(subject, 80),
            Some(task) => format!("{} ({})", text::one_line(subject, 80), text::one_line(task, 12)),
        };
        Ok(log.lines().filter_map(|entry| entry.rsplit_once('\x1f')).map(line).collect())
    }
}

fn large_files(evidence: &Evidence, mentions: &Mentions) -> impl Iterator<Item = Warning> {
    evidence.changes.iter().filter_map(|Change { path, bytes, .. }| {
        let size = bytes.filter(|size| *size > LARGE && !mentions.covers(path))?;
        let text = format!("{path} ({}) is over 5 MB, and the report does not name it", text::size(size));
        Some(Warning { about: Concern::Files(vec![path.clone()]), text })
    })
}
