//! Splits a change into its code side and its test side, and makes the commits that have one without the other.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::{Context, Result};

use super::{TaskContext, deliverable};
use crate::pure::domain::{CommitId, Commits, Evidence, Move, Sides, Span, TaskId};
use crate::pure::proof::{self, Classifier, Hunk, Side, install};
use crate::system::git::{Content, Difference, Edit};

/// The task's ref that holds the commit which is being run.
pub(super) const RUN: &str = "run";

pub struct SplitChange {
    pub ends: Move,
    files: Vec<File>,
    dropped_tests: usize,
}

/// One attempt's code with another's tests.
pub struct Crossed {
    pub commit: CommitId,
    pub own: Move,
    /// The other's work.
    pub theirs: CommitId,
}

struct File {
    name: String,
    difference: Difference,
    side: Side,
    /// Whether it is a regular file of text, and not too large to read.
    is_text: bool,
    /// It is on the code side, and more than its tests and comments have changed.
    changes_code: bool,
    /// Both versions, where a file of code has a test side too, and that has changed.
    mixed: Option<Versions>,
}

/// Empty where the file is not there.
struct Versions {
    old: String,
    new: String,
}

/// A hunk of the code side, with the file that it is in.
pub struct CodeHunk {
    pub hunk: Hunk,
    file: Difference,
    text: Arc<str>,
}

impl TaskContext {
    /// The commits before and after the work. `None` for work that is checked where it is.
    pub fn commits_to_check(&self, evidence: &Evidence) -> Result<Option<Move>> {
        match &evidence.span {
            Some(Span::Commits { base, work }) => Ok(Some(Move { from: base.clone(), to: work.clone() })),
            // A child in its parent's worktree has no commits of its own.
            Some(Span::Trees { base, work }) if self.state.host(&self.task).worktree().is_some() => {
                let (git, head) = (self.git(), self.host().head()?);
                let from = git.commit_onto(&head, base, "What the child began with")?;
                let to = git.commit_onto(&from, work, &self.task.spec.title)?;
                self.hold(RUN, &to, &head)?;
                Ok(Some(Move { from, to }))
            }
            _ => Ok(None),
        }
    }

    pub fn split_change(&self, evidence: &Evidence) -> Result<SplitChange> {
        let Commits { base, work } = evidence.commits().context("the work has no commit")?;
        let classifier = self.classifier(base)?;
        let is_users_test = deliverable::ruling(&self.settings().tests);
        let opaque: HashSet<_> =
            evidence.changes.iter().filter(|change| change.bytes.is_some()).map(|change| &change.path).collect();

        let file = |difference: Difference| {
            let name = difference.path.to_string_lossy().into_owned();
            let side = match is_users_test(&name) {
                Some(true) => Side::Tests,
                Some(false) => Side::Code,
                None => classifier.side(&name),
            };
            let is_text = difference.is_regular() && !opaque.contains(&name);
            File { name, difference, side, is_text, changes_code: side == Side::Code, mixed: None }
        };
        let mut files: Vec<_> = self.git().differences(base, work)?.into_iter().map(file).collect();

        let texts = self.git().texts(files.iter().filter(|file| file.may_hold_tests()).map(|file| &file.difference))?;
        let dropped = |Versions { old, new }| proof::tests_that_run(&old) - proof::tests_that_run(&new);
        let with_tests = files.iter().filter(|file| file.side == Side::Tests || file.is_rust());
        let dropped_tests: isize = with_tests.filter_map(|file| file.versions(&texts)).map(dropped).sum();

        for file in files.iter_mut().filter(|file| file.is_code_text()) {
            let Some(Versions { old, new }) = file.versions(&texts) else { continue };
            // With the same text, its mode has changed, or it is new and empty.
            file.changes_code = old == new || proof::differ_in_code(&file.name, &old, &new);

            let is_whole = file.difference.old.is_none() && proof::needs_its_runner(&file.name);
            let may_be_mixed = proof::is_mixed(&file.name) && !is_whole;
            if may_be_mixed && proof::tests_in(&file.name, &old) != proof::tests_in(&file.name, &new) {
                file.mixed = Some(Versions { old, new });
            }
        }
        let ends = Move { from: base.clone(), to: work.clone() };
        Ok(SplitChange { ends, files, dropped_tests: dropped_tests.try_into().unwrap_or(0) })
    }

    /// It knows the scripts that the checks run, as the base has them.
    fn classifier(&self, base: &CommitId) -> Result<Classifier> {
        let mut classifier = Classifier::new(self.state.checks(&self.task));
        while let paths = classifier.files_to_follow()
            && !paths.is_empty()
        {
            self.git().texts_at(base, &paths)?.iter().for_each(|text| classifier.follow(text));
        }
        Ok(classifier)
    }

    /// The work, with the test side as its base has it.
    pub fn with_old_tests(&self, change: &SplitChange) -> Result<CommitId> {
        let edit = |file: &File| match &file.mixed {
            Some(Versions { old, new }) => Some(file.difference.reduced_to(proof::graft(&file.name, new, old))),
            None => file.is_on_test_side().then(|| file.difference.undone()),
        };
        self.variant(&change.ends.to, change.files.iter().filter_map(edit).collect(), "The work, with the old tests")
    }

    /// The base, with the work's test side.
    pub fn with_new_tests(&self, change: &SplitChange) -> Result<CommitId> {
        let edit = |file: &File| match &file.mixed {
            Some(_) if file.is_new_rust() => None,
            Some(Versions { old, new }) => Some(file.difference.with_text(proof::graft(&file.name, old, new))),
            None => file.is_on_test_side().then(|| file.difference.done()),
        };
        self.variant(
            &change.ends.from,
            change.files.iter().filter_map(edit).collect(),
            "The new tests, without the work",
        )
    }

    /// The work, with the tests that another attempt has written. The runner stays its own.
    pub fn with_tests_of(&self, rival: TaskId) -> Result<Crossed> {
        let evidence = self.task.evidence().context("the work is not inspected")?;
        let own = self.commits_to_check(evidence)?.context("the work has no commit")?;
        let rival = self.of(rival);
        let change = rival.split_change(rival.task.evidence().context("the other work is not inspected")?)?;

        let mut edits = Vec::new();
        for file in change.files.iter().filter(|file| file.writes_tests()) {
            edits.extend(match &file.mixed {
                Some(Versions { new, .. }) => {
                    let code = self.git().texts_at(&own.to, std::slice::from_ref(&file.name))?.pop();
                    code.map(|code| file.difference.with_text(proof::graft(&file.name, &code, new)))
                }
                None => Some(file.difference.done()),
            });
        }
        let commit = self.variant(&own.to, edits, "The work, with another attempt's tests")?;
        Ok(Crossed { commit, own, theirs: change.ends.to })
    }

    /// The largest first, since time may run out. Manifests and dot-files are no code that a test could cover.
    pub fn code_hunks(&self, change: &SplitChange) -> Result<Vec<CodeHunk>> {
        let files: Vec<_> = change.files.iter().filter(|file| file.may_have_hunks()).collect();
        let texts = self.git().texts(files.iter().map(|file| &file.difference))?;

        let mut hunks = Vec::new();
        for file in files {
            let Some(Versions { old, new }) = file.versions(&texts) else { continue };
            let text: Arc<str> = new.into();
            let found = proof::hunks(&file.name, &old, &text);
            hunks.extend(found.into_iter().map(|hunk| CodeHunk {
                hunk,
                file: file.difference.clone(),
                text: text.clone(),
            }));
        }
        hunks.sort_by_key(|found| Reverse(found.hunk.size));
        Ok(hunks)
    }

    pub fn without_hunk(&self, work: &CommitId, CodeHunk { hunk, file, text }: &CodeHunk) -> Result<CommitId> {
        self.variant(work, vec![file.reduced_to(hunk.taken_out_of(text))], "The work, less one hunk")
    }

    fn variant(&self, parent: &CommitId, edits: Vec<Edit>, message: &str) -> Result<CommitId> {
        let commit = self.git().commit_edits(parent, &edits, message)?;
        self.hold(RUN, &commit, parent)?;
        Ok(commit)
    }
}

impl SplitChange {
    pub fn sides(&self) -> Sides {
        let has = |quality: fn(&File) -> bool| self.files.iter().any(quality);
        Sides {
            code: has(|file| file.changes_code),
            tests: has(|file| file.is_on_test_side() || file.mixed.is_some()),
            writes_tests: has(File::writes_tests),
            dropped_tests: self.dropped_tests,
        }
    }

    pub fn may_have_hunks(&self) -> bool {
        self.files.iter().any(File::may_have_hunks)
    }

    /// The files of the test side that its base lacks.
    pub fn new_test_files(&self) -> Vec<String> {
        let new = self.files.iter().filter(|file| file.is_on_test_side() && file.difference.old.is_none());
        new.map(|file| file.name.clone()).collect()
    }

    /// Whether some of the new tests lie in a new file of code, so that they cannot run without the change.
    pub fn has_tests_in_new_code(&self) -> bool {
        self.files.iter().any(|file| file.mixed.is_some() && file.is_new_rust())
    }
}

impl File {
    fn is_on_test_side(&self) -> bool {
        matches!(self.side, Side::Tests | Side::Runner)
    }

    fn may_hold_tests(&self) -> bool {
        self.is_text && matches!(self.side, Side::Code | Side::Tests)
    }

    fn is_code_text(&self) -> bool {
        self.side == Side::Code && self.is_text && self.difference.new.is_some()
    }

    fn is_rust(&self) -> bool {
        self.name.ends_with(".rs")
    }

    fn is_new_rust(&self) -> bool {
        self.is_rust() && self.difference.old.is_none()
    }

    fn writes_tests(&self) -> bool {
        match &self.mixed {
            Some(Versions { new, .. }) => self.is_rust() && !proof::tests_in(&self.name, new).is_empty(),
            None => self.side == Side::Tests && self.difference.new.is_some(),
        }
    }

    fn may_have_hunks(&self) -> bool {
        self.is_code_text() && self.changes_code && !install::is_manifest(&self.name) && !self.name.starts_with('.')
    }

    /// `None` if either is not UTF-8.
    fn versions(&self, texts: &HashMap<String, String>) -> Option<Versions> {
        let text = |blob: &Option<String>| blob.as_ref().map_or(Some(String::new()), |blob| texts.get(blob).cloned());
        Some(Versions { old: text(&self.difference.old)?, new: text(&self.difference.new)? })
    }
}

impl Difference {
    fn undone(&self) -> Edit {
        self.edit(&self.old_mode, self.old.clone().map_or(Content::Gone, Content::Object))
    }

    fn done(&self) -> Edit {
        self.edit(&self.new_mode, self.new.clone().map_or(Content::Gone, Content::Object))
    }

    /// A new file goes if nothing is left of it.
    fn reduced_to(&self, text: String) -> Edit {
        if text.is_empty() && self.old.is_none() { self.undone() } else { self.with_text(text) }
    }

    fn with_text(&self, text: String) -> Edit {
        self.edit(&self.new_mode, Content::Text(text))
    }

    fn edit(&self, mode: &str, content: Content) -> Edit {
        Edit { path: self.path.clone(), mode: mode.into(), content }
    }
}
