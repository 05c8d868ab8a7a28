//! A task's changes for people to read: all of them, those since the last review, or one turn's.

use anyhow::{Context, Result, bail, ensure};

use super::TaskContext;
use super::snapshot::DIFF;
use crate::pure::domain::{Comment, CommitId, Round, Span, Subject};
use crate::pure::view::{Changes, EarlierComment, Extent, ReviewView, put_in_reading_order};
use crate::pure::{limits, text};
use crate::system::git::{Git, Merged};

/// Two commits or trees, as git takes either.
struct Ends {
    from: String,
    to: String,
}

impl TaskContext {
    /// With `binary` the patch has the content of binary files too, so that git can apply all of it.
    pub fn diff(&self, extent: Extent, binary: bool) -> Result<Vec<u8>> {
        let Ends { from, to } = self.ends(extent)?;
        let mut form = vec!["--unified=3", "--src-prefix=a/", "--dst-prefix=b/"];
        if binary {
            form.push("--binary");
        }
        self.git_for_diffs()?.bytes(DIFF.into_iter().chain(form).chain([&*from, &*to]), b"")
    }

    pub fn changes_by_file(&self, extent: Extent) -> Result<Changes> {
        let mut changes = self.between(self.ends(extent)?)?;
        self.git_for_diffs()?.add_sizes(changes.files.iter_mut())?;
        Ok(changes)
    }

    pub fn review(&self) -> Result<ReviewView> {
        let git = self.git_for_diffs()?;
        let whole = self.whole_ends()?;
        let mut view = ReviewView {
            ask: self.state.asks_of(&self.task).find(|ask| ask.subject == Subject::Review).map(|ask| ask.id),
            read: self.task.review.read.clone(),
            top: self.top()?,
            git_dir: git.run(["rev-parse", "--absolute-git-dir"])?.into(),
            ..ReviewView::default()
        };

        if let Some(Round { span: Some(reviewed), comments, older }) = &self.task.review.last_round
            && !self.task.has_ended()
            && self.has_objects([reviewed.base(), reviewed.work()])?
        {
            let start = self.on_todays_base(reviewed, &whole)?;
            let since = self.between(Ends { from: start.tree.to_string(), to: whole.to.clone() })?;
            for comment in older.iter().chain(comments) {
                let before = self.file_text(&format!("{}:{}", since.from, comment.place.path))?.unwrap_or_default();
                if comments.contains(comment) || EarlierComment::still_applies(comment, &before) {
                    view.earlier.push(EarlierComment::follow(comment, &before, &since));
                }
            }
            view.since_review = Some(since);
            view.resolved = start.conflicts;
        }
        view.whole = self.between(whole)?;
        for changes in view.since_review.iter_mut().chain([&mut view.whole]) {
            put_in_reading_order(&mut changes.files, &self.task);
        }
        Ok(view)
    }

    /// The text of a blob, named by its id or as `TREE:PATH`. `None` if there is no such file, or it is too large.
    pub fn file_text(&self, name: &str) -> Result<Option<String>> {
        let git = self.git_for_diffs()?;
        let Some(object) = git.resolve(name)? else { return Ok(None) };
        if git.blob_sizes([object.as_str()])?.get(&object).is_none_or(|bytes| *bytes > limits::REVIEWED_FILE) {
            return Ok(None);
        }
        Ok(Some(text::escaped(&git.bytes(["cat-file", "blob", &object], b"")?).into()))
    }

    /// The unsent comments whose lines are elsewhere in this version of the work, with their new places.
    pub fn moved_comments(&self, now: &Span) -> Result<Vec<Comment>> {
        let review = &self.task.review;
        if review.comments.is_empty() {
            return Ok(Vec::new());
        }
        let from = match &review.inspected {
            Some(earlier) if self.has_objects([earlier, now.work()])? => earlier,
            _ => now.work(),
        };
        let since = self.between(Ends { from: from.into(), to: now.work().into() })?;
        let text_in =
            |tree: &str, path: &str| anyhow::Ok(self.file_text(&format!("{tree}:{path}"))?.unwrap_or_default());

        let mut moved = Vec::new();
        for comment in &review.comments {
            let followed = EarlierComment::follow(comment, &text_in(from, &comment.place.path)?, &since);
            let after = text_in(now.work(), &followed.comment.place.path)?;
            moved.extend(Some(followed.settled_in(&after)).filter(|settled| settled != comment));
        }
        Ok(moved)
    }

    /// Keeps the version that the human last judged, before a new inspection takes over the refs that hold it.
    pub fn hold_last_round(&self) -> Result<()> {
        let Some(Round { span: Some(span), .. }) = &self.task.review.last_round else { return Ok(()) };
        let base = span.base();
        let work = span.work();
        if self.is_measured_in_repository()? && self.has_objects([base, work])? {
            let git = self.git_for_diffs()?;
            git.set_ref(&self.task_ref("reviewed-base"), base)?;
            git.set_ref(&self.task_ref("reviewed"), work)?;
        }
        Ok(())
    }

    fn between(&self, Ends { from, to }: Ends) -> Result<Changes> {
        Ok(Changes { files: self.git_for_diffs()?.file_changes(&from, &to)?, from, to })
    }

    fn ends(&self, extent: Extent) -> Result<Ends> {
        let id = self.task.id;
        let review = &self.task.review;
        match extent {
            Extent::Whole => self.whole_ends(),
            Extent::Turn(number) => self.turn_ends(number),
            Extent::SinceReview => match review.last_round.as_ref().and_then(|round| round.span.as_ref()) {
                Some(reviewed) => {
                    ensure!(
                        self.has_objects([reviewed.base(), reviewed.work()])?,
                        "the version of {id} that you sent back is no longer kept"
                    );
                    let whole = self.whole_ends()?;
                    Ok(Ends { from: self.on_todays_base(reviewed, &whole)?.tree.to_string(), to: whole.to })
                }
                // Nothing has been sent back, so all of it is new.
                None => self.whole_ends(),
            },
        }
    }

    /// What is under review if it has reported, else what is in its directory now.
    fn whole_ends(&self) -> Result<Ends> {
        let workspace = self.workspace()?;
        if let Some(span) = self.task.evidence().and_then(|evidence| evidence.span.as_ref()) {
            return Ok(Ends { from: span.base().into(), to: span.work().into() });
        }
        let from = workspace.base().with_context(|| self.unmeasured())?.into();
        let now = if self.is_lost() { None } else { self.measure(&workspace.dir)? };
        let to =
            now.map(|now| now.tree).or(self.task.checkpoints.snapshot.clone()).with_context(|| self.unmeasured())?;
        Ok(Ends { from, to: to.to_string() })
    }

    /// The reviewed work as it would be on today's base, so that what the target brought is on both sides of a diff.
    fn on_todays_base(&self, reviewed: &Span, whole: &Ends) -> Result<Merged> {
        match reviewed {
            Span::Commits { base, work } => self.git().merge(base, &CommitId::from(&*whole.from), work),
            Span::Trees { work, .. } => Ok(Merged { tree: work.clone(), conflicts: Vec::new() }),
        }
    }

    fn turn_ends(&self, number: u32) -> Result<Ends> {
        let id = self.task.id;
        let turns = &self.task.checkpoints.turns;
        let Some(turn) = turns.get((number as usize).wrapping_sub(1)) else {
            bail!("{id} has no turn {number}; it has had {}", text::count(turns.len(), "turn"))
        };
        let from = turn.from.clone().with_context(|| self.unmeasured())?;
        let to = match &turn.to {
            Some(to) => to.clone(),
            None if self.task.turn.is_some() && number == self.task.turns => self.whole_ends()?.to,
            None => bail!("turn {number} of {id} left no checkpoint"),
        };
        ensure!(self.has_objects([&from, &to])?, "the checkpoints of {id} are no longer kept");
        Ok(Ends { from, to })
    }

    fn has_objects(&self, names: [&str; 2]) -> Result<bool> {
        let git = self.git_for_diffs()?;
        let has = |name| anyhow::Ok(git.resolve(&format!("{name}^{{tree}}"))?.is_some());
        Ok(has(names[0])? && has(names[1])?)
    }

    fn unmeasured(&self) -> String {
        format!(
            "the changes of {} are not measured: its directory is gone, on another machine, or too large",
            self.task.id
        )
    }

    /// Git at the top of a checkout, where the task's commits or trees are found.
    fn git_for_diffs(&self) -> Result<Git> {
        match self.state.host(&self.task).worktree() {
            Some(_) => Ok(self.git()),
            None if self.dir()?.is_dir() => self.git_for_trees(&self.top()?),
            None => self.git_for_trees(&self.project.root),
        }
    }
}
