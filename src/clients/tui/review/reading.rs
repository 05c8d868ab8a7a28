//! A review as it is being read: which change, which file, and what has been seen of each.

use std::collections::{BTreeSet, HashMap, HashSet};

use regex::Regex;

use super::detail::Detail;
use super::sheet::Sheet;
use crate::pure::domain::{Command, Comment, TaskId, Untested};
use crate::pure::view::{Changes, FileChange, ReviewView};

pub struct Reading {
    pub review: ReviewView,
    /// The whole change is shown, though there is one since the last review.
    is_whole: bool,
    pub files: Vec<ListedFile>,
    pub current: usize,
    /// The files that have been open, by path.
    sheets: HashMap<String, Sheet>,
}

pub struct ListedFile {
    pub file: FileChange,
    /// What a read mark is given to: the whole change to the file, whichever part of that is shown.
    version: String,
    pub is_read: bool,
}

impl Reading {
    /// It goes on from `before`, if that was of the same review. Otherwise it starts at the first unread file.
    pub fn new(review: ReviewView, before: Option<Reading>, comments: &[Comment]) -> Reading {
        let before = before.filter(|before| before.review.ask == review.ask && before.review.earlier == review.earlier);
        let path = before.as_ref().and_then(Reading::path).map(String::from);
        let is_whole = before.as_ref().is_some_and(|before| before.is_whole);
        let sheets = before.map(|before| before.sheets).unwrap_or_default();

        let mut reading = Reading { review, is_whole, files: Vec::new(), current: 0, sheets };
        reading.list_files(path.as_deref(), comments);
        reading
    }

    pub fn changes(&self) -> &Changes {
        match &self.review.since_review {
            Some(since) if !self.is_whole => since,
            _ => &self.review.whole,
        }
    }

    /// Whether it shows only what is new since the last review. `None` if there has been none.
    pub fn is_since_review(&self) -> Option<bool> {
        if self.review.since_review.is_some() { Some(!self.is_whole) } else { None }
    }

    pub fn switch_extent(&mut self, comments: &[Comment]) {
        let path = self.path().map(String::from);
        self.is_whole = !self.is_whole;
        self.list_files(path.as_deref(), comments);
    }

    pub fn path(&self) -> Option<&str> {
        Some(&self.files.get(self.current)?.file.path)
    }

    pub fn sheet(&self) -> Option<&Sheet> {
        self.sheets.get(self.path()?)
    }

    pub fn sheet_mut(&mut self) -> Option<&mut Sheet> {
        self.sheets.get_mut(&self.files.get(self.current)?.file.path)
    }

    pub fn go_to(&mut self, index: usize) {
        let Some(ListedFile { file, .. }) = self.files.get(index) else { return };
        self.current = index;
        if self.sheets.get(&file.path).is_none_or(|sheet| sheet.file != *file) {
            self.sheets.insert(file.path.clone(), Sheet::new(file.clone(), &self.review.earlier));
        }
    }

    pub fn take_detail(&mut self, detail: Detail) {
        if let Some(sheet) = self.sheet_mut()
            && detail.is_of(&sheet.file)
        {
            sheet.take_detail(detail);
        }
    }

    /// Marks the open file, and gives the command that stores that.
    pub fn mark(&mut self, task: TaskId, is_read: bool) -> Option<Command> {
        let listed = self.files.get_mut(self.current)?;
        let path = listed.file.path.clone();
        let version = if is_read { Some(listed.version.clone()) } else { None };
        listed.is_read = is_read;
        match &version {
            Some(version) => self.review.read.insert(path.clone(), version.clone()),
            None => self.review.read.remove(&path),
        };
        Some(Command::MarkRead { task, path, version })
    }

    /// The nearest one after the open file, round the end if need be.
    pub fn next_unread(&self) -> Option<usize> {
        self.others(true).find(|index| !self.files[*index].is_read)
    }

    /// How many files of the whole change are neither listed nor read. None, to a reader who marks no files.
    pub fn unread_elsewhere(&self) -> usize {
        if self.review.read.is_empty() {
            return 0;
        }
        let paths: HashSet<_> = self.files.iter().map(|listed| &listed.file.path).collect();
        let others = self.review.whole.files.iter().filter(|file| !file.is_generated && !paths.contains(&file.path));
        others.filter(|file| !self.review.read.contains_key(&file.path)).count()
    }

    /// Moves to the next or the previous run of changed lines, in this file or the one beside it.
    pub fn next_change(&mut self, is_forward: bool) {
        let Some(sheet) = self.sheet_mut() else { return };
        if let Some(row) = sheet.next_change(sheet.page.cursor(), is_forward) {
            return sheet.page.go_to(row);
        }

        let beside = self.current.checked_add_signed(if is_forward { 1 } else { -1 });
        let Some(beside) = beside.filter(|index| *index < self.files.len()) else { return };
        self.go_to(beside);
        if let Some(sheet) = self.sheet_mut() {
            sheet.page.go_to(sheet.next_change(None, is_forward).unwrap_or(0));
        }
    }

    /// Moves to the next untested hunk, round the end if need be. Says whether one is shown.
    pub fn next_untested(&mut self, untested: &[Untested]) -> bool {
        let start = self.current;
        let has_one = |index: &usize| untested.iter().any(|hunk| hunk.path == self.files[*index].file.path);
        let others: Vec<_> = self.others(true).filter(has_one).collect();
        let cursor = self.sheet().and_then(|sheet| sheet.page.cursor());

        for (index, from) in [(start, cursor)].into_iter().chain(others.into_iter().map(|index| (index, None))) {
            self.go_to(index);
            let Some(sheet) = self.sheet_mut() else { continue };
            sheet.take_untested(untested);
            if let Some(row) = sheet.next_untested(from) {
                sheet.page.go_to(row);
                return true;
            }
        }
        self.go_to(start);
        false
    }

    /// Moves to the next match in any file, by its lines or its name. Says whether there is one.
    pub fn next_match(&mut self, query: &Regex, is_forward: bool) -> bool {
        let Some(sheet) = self.sheet_mut() else { return false };
        if let Some(row) = sheet.next_match(sheet.page.cursor(), is_forward, query) {
            sheet.page.go_to(row);
            return true;
        }

        let has_match = |index: &usize| {
            let FileChange { path, patch, .. } = &self.files[*index].file;
            query.is_match(path) || patch.lines().any(|line| !line.starts_with("@@") && query.is_match(line))
        };
        let Some(index) = self.others(is_forward).find(has_match) else { return false };
        self.go_to(index);
        if let Some(sheet) = self.sheet_mut() {
            sheet.unfold();
            sheet.page.go_to(sheet.next_match(None, is_forward, query).unwrap_or(0));
        }
        true
    }

    /// Every file, from the one beside the open one round to that itself.
    fn others(&self, is_forward: bool) -> impl Iterator<Item = usize> + use<> {
        let current = self.current;
        let count = self.files.len();
        (1..=count).map(move |step| if is_forward { current + step } else { current + count - step } % count)
    }

    /// A file that has a comment is listed even if it has no change, so that every comment can be found.
    fn list_files(&mut self, open: Option<&str>, comments: &[Comment]) {
        let review = &self.review;
        let changes = self.changes();
        let commented = review.earlier.iter().map(|earlier| &earlier.comment).chain(comments);
        let mut unchanged: BTreeSet<_> = commented.map(|comment| &comment.place.path).collect();
        unchanged.retain(|path| changes.file(path).is_none());
        let unchanged = unchanged.into_iter().map(|path| FileChange { path: path.clone(), ..FileChange::default() });

        let whole: HashMap<_, _> = review.whole.files.iter().map(|file| (&file.path, file)).collect();
        let listed = |file: FileChange| {
            let version = whole.get(&file.path).copied().unwrap_or(&file).version();
            ListedFile { is_read: review.read.get(&file.path) == Some(&version), version, file }
        };
        self.files = changes.files.iter().cloned().chain(unchanged).map(listed).collect();

        let still_open = self.files.iter().position(|listed| Some(listed.file.path.as_str()) == open);
        let first_unread = self.files.iter().position(|listed| !listed.is_read && !listed.file.is_generated);
        self.go_to(still_open.or(first_unread).unwrap_or(0));
    }
}
