//! One file of a change as a page: its hunks, the context that has been opened, and the comments on it.

use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};

use regex::Regex;

use super::detail::Detail;
use super::row::{RowContent, SheetRow};
use crate::clients::tui::widgets::page::{Page, PageItem};
use crate::pure::domain::{Comment, Location, Untested};
use crate::pure::view::{self, DiffLine, EarlierComment, FileChange, Hunk, Sign};

/// How many lines of context open at a time, at each hunk that a gap touches.
const CONTEXT_STEP: u32 = 10;

pub struct Sheet {
    pub file: FileChange,
    pub page: Page<SheetRow>,
    /// The row at which a range begins. The cursor is at its other end.
    pub anchor: Option<usize>,
    hunks: Vec<Hunk>,
    detail: Option<Detail>,
    /// Unchanged lines that have been opened, by their numbers in the new version.
    opened: BTreeSet<u32>,
    is_folded: bool,
    comments: Vec<Comment>,
    earlier: Vec<EarlierComment>,
    untested: Vec<Untested>,
}

impl Sheet {
    pub fn new(file: FileChange, earlier: &[EarlierComment]) -> Sheet {
        let mut sheet = Sheet {
            page: Page::default(),
            anchor: None,
            hunks: file.hunks(),
            detail: None,
            opened: BTreeSet::new(),
            is_folded: file.is_generated && !file.patch.is_empty(),
            comments: Vec::new(),
            untested: Vec::new(),
            earlier: earlier.iter().filter(|earlier| earlier.comment.place.path == file.path).cloned().collect(),
            file,
        };
        *sheet.page.items_mut() = sheet.rows();
        // The cursor starts on the first change, with all that is above that in view.
        let first = sheet.page.items().iter().position(SheetRow::is_change).unwrap_or(0);
        sheet.page.place_cursor(first, u16::MAX);
        sheet
    }

    pub fn wants_detail(&self) -> bool {
        let shows_lines = !self.is_folded && !self.hunks.is_empty();
        shows_lines && !self.detail.as_ref().is_some_and(|detail| detail.is_whole)
    }

    pub fn take_detail(&mut self, detail: Detail) {
        self.detail = Some(detail);
        self.rebuild();
    }

    /// Takes those of a task's comments that are on this file.
    pub fn take_comments(&mut self, all: &[Comment]) {
        let own = || all.iter().filter(|comment| comment.place.path == self.file.path);
        if !own().eq(&self.comments) {
            self.comments = own().cloned().collect();
            self.rebuild();
            if let Some(row) = self.comment_row() {
                self.page.reveal(row);
            }
        }
    }

    /// Takes those of a change's untested hunks that are in this file.
    pub fn take_untested(&mut self, all: &[Untested]) {
        let own = || all.iter().filter(|hunk| hunk.path == self.file.path);
        if !own().eq(&self.untested) {
            self.untested = own().cloned().collect();
            self.rebuild();
        }
    }

    pub fn next_untested(&self, from: Option<usize>) -> Option<usize> {
        self.next_row(from, true, |index| matches!(self.page.items()[index].content, RowContent::Untested(_)))
    }

    /// The unsent comment that the cursor is on, or else the first one under its line.
    pub fn comment_at_cursor(&self) -> Option<&Comment> {
        self.page.items()[self.comment_row()?].comment()
    }

    fn comment_row(&self) -> Option<usize> {
        let cursor = self.page.cursor()?;
        let rows = self.page.items();
        let mut near = (cursor..rows.len()).take_while(|index| *index == cursor || rows[*index].is_note());
        near.find(|index| rows[*index].comment().is_some())
    }

    pub fn at_cursor(&self) -> Option<&RowContent> {
        Some(&self.page.items()[self.page.cursor()?].content)
    }

    /// The rows from the anchor to the cursor.
    pub fn selected(&self) -> Option<RangeInclusive<usize>> {
        let cursor = self.page.cursor()?;
        let anchor = self.anchor.unwrap_or(cursor);
        Some(anchor.min(cursor)..=anchor.max(cursor))
    }

    pub fn selected_lines(&self) -> Vec<&DiffLine> {
        self.selected().into_iter().flatten().filter_map(|index| self.page.items()[index].code()).collect()
    }

    /// What a comment would be about: the selected lines, those of the note at the cursor, or else the file.
    pub fn place(&self) -> Location {
        match (self.at_cursor(), self.anchor) {
            (Some(RowContent::Comment { comment, .. }), None) => comment.place.clone(),
            (Some(RowContent::Earlier { is_astray: true, earlier }), None) => earlier.comment.place.clone(),
            (Some(RowContent::Earlier { is_astray: false, earlier }), None) => self.locate(|line| {
                earlier.comment.place.lines.is_some_and(|lines| (lines.first..=lines.last).contains(&line))
            }),
            (Some(RowContent::Untested(lines)), None) => self.locate(|line| lines.contains(&line)),
            _ => view::locate(&self.file.path, &self.selected_lines()),
        }
    }

    /// The lines of the new version that have these numbers.
    fn locate(&self, has: impl Fn(u32) -> bool) -> Location {
        let lines = self.page.items().iter().filter_map(SheetRow::code);
        let lines: Vec<_> = lines.filter(|line| line.sign != Sign::Removed && has(line.new)).collect();
        view::locate(&self.file.path, &lines)
    }

    /// The line of the new version that is nearest to the cursor.
    pub fn line_number(&self) -> u32 {
        let (above, below) = self.page.items().split_at(self.page.cursor().map_or(0, |cursor| cursor + 1));
        above.iter().rev().chain(below).find_map(SheetRow::code).map_or(1, |line| line.new.max(1))
    }

    pub fn unfold(&mut self) {
        if std::mem::take(&mut self.is_folded) {
            self.rebuild();
        }
    }

    /// Opens more of the gap at the cursor, or of the gaps around the hunk that the cursor is in.
    pub fn open_context(&mut self) {
        let Some(cursor) = self.page.cursor() else { return };
        let gap =
            |row: &SheetRow| if let RowContent::Gap { lines, .. } = &row.content { Some(lines.clone()) } else { None };
        let above = self.page.items()[..=cursor].iter().rev().find_map(gap);
        let below = self.page.items()[cursor..].iter().find_map(gap);
        let is_on_gap = above.is_some() && above == below;
        let is_first = cursor == 0;
        let is_last = cursor + 1 == self.page.items().len();

        if let Some(lines) = above
            && !(is_on_gap && is_last)
        {
            self.opened.extend(lines.rev().take(CONTEXT_STEP as usize));
        }
        if let Some(lines) = below
            && !(is_on_gap && is_first)
        {
            self.opened.extend(lines.take(CONTEXT_STEP as usize));
        }
        self.rebuild();
    }

    /// The first row of the next or the previous run of changed lines.
    pub fn next_change(&self, from: Option<usize>, is_forward: bool) -> Option<usize> {
        let rows = self.page.items();
        let follows_change =
            |index: usize| rows[..index].iter().rfind(|row| !row.is_note()).is_some_and(SheetRow::is_change);
        self.next_row(from, is_forward, |index| rows[index].is_change() && !follows_change(index))
    }

    pub fn next_match(&self, from: Option<usize>, is_forward: bool, query: &Regex) -> Option<usize> {
        self.next_row(from, is_forward, |index| query.is_match(&self.page.items()[index].plain()))
    }

    /// Without a row to start from, it starts at the edge.
    fn next_row(&self, from: Option<usize>, is_forward: bool, is_wanted: impl Fn(usize) -> bool) -> Option<usize> {
        let count = self.page.items().len();
        if is_forward {
            (from.map_or(0, |from| from + 1)..count).find(|index| is_wanted(*index))
        } else {
            (0..from.unwrap_or(count)).rfind(|index| is_wanted(*index))
        }
    }

    /// The cursor and the anchor stay on their lines, and the cursor at its height.
    fn rebuild(&mut self) {
        let cursor = self.page.cursor().unwrap_or(0);
        let offset = self.page.offset(cursor);
        let rows = self.rows();
        let old = std::mem::replace(self.page.items_mut(), rows);

        let moved = |index: usize| {
            let line = old.get(index).and_then(SheetRow::code);
            let same = line.and_then(|line| self.page.items().iter().position(|row| row.code() == Some(line)));
            same.unwrap_or(index).min(self.page.items().len().saturating_sub(1))
        };
        let cursor = moved(cursor);
        self.anchor = self.anchor.map(moved);
        self.page.place_cursor(cursor, offset);
    }

    fn rows(&self) -> Vec<SheetRow> {
        let remarks = self.file.remarks();
        let mut contents = Vec::new();
        if !remarks.is_empty() {
            contents.push(RowContent::Remark(crate::pure::text::name(&remarks.join(" · "))));
        } else if self.hunks.is_empty() {
            contents.push(RowContent::Remark("no change here".into()));
        }
        let head = contents.len();
        if self.is_folded {
            contents.push(RowContent::Folded);
        } else {
            self.add_lines(&mut contents);
        }
        self.mark_untested(&mut contents);
        self.add_comments(&mut contents, head);

        let number =
            |content: &RowContent| if let RowContent::Code(line, _) = content { line.old.max(line.new) } else { 0 };
        let digits = contents.iter().map(number).max().unwrap_or(0).to_string().len().max(3);
        contents.into_iter().map(|content| SheetRow { content, digits }).collect()
    }

    fn add_lines(&self, contents: &mut Vec<RowContent>) {
        let mut next_old = 1;
        let mut next_new = 1;
        for hunk in &self.hunks {
            let (Some(first), Some(last)) = (hunk.lines.first(), hunk.lines.last()) else { continue };
            contents.extend(self.between(next_old, next_new..first.new, &hunk.heading));
            contents.extend(hunk.lines.iter().map(|line| self.code(line.clone())));
            next_old = last.next_old();
            next_new = last.next_new();
        }
        if let Some(detail) = &self.detail {
            contents.extend(self.between(next_old, next_new..detail.lines.len() as u32 + 1, ""));
        }
    }

    /// Unchanged lines, of which the first was `old` in the old version. Those that are not open make gaps.
    fn between(&self, old: u32, lines: Range<u32>, heading: &str) -> Vec<RowContent> {
        let mut contents = Vec::new();
        let mut unseen = lines.start;
        for new in self.opened.iter().copied().filter(|new| lines.contains(new)) {
            let Some(text) = self.detail.as_ref().and_then(|detail| detail.lines.get(new as usize - 1)) else {
                continue;
            };
            if unseen < new {
                contents.push(RowContent::Gap { lines: unseen..new, heading: String::new() });
            }
            let old = old + (new - lines.start);
            contents.push(self.code(DiffLine::new(Sign::Same, old, new, text)));
            unseen = new + 1;
        }
        if unseen < lines.end {
            contents.push(RowContent::Gap { lines: unseen..lines.end, heading: heading.into() });
        }
        contents
    }

    fn code(&self, line: DiffLine) -> RowContent {
        let marks = self.detail.as_ref().map(|detail| detail.marks(&line)).unwrap_or_default();
        RowContent::Code(line, marks)
    }

    /// Each mark goes above the run of changed lines that has its hunk, if that is shown.
    fn mark_untested(&self, contents: &mut Vec<RowContent>) {
        let changed = |content: &RowContent| match content {
            RowContent::Code(line, _) if line.sign != Sign::Same => Some(line.new),
            _ => None,
        };
        for Untested { line, end_line, .. } in self.untested.iter().rev() {
            // What is removed from a file's end has no line after it.
            let is_of_hunk =
                |content: &RowContent| changed(content).is_some_and(|new| (*line..=end_line + 1).contains(&new));
            let Some(mut row) = contents.iter().position(is_of_hunk) else { continue };
            while row > 0 && matches!(&contents[row - 1], RowContent::Code(line, _) if line.sign == Sign::Removed) {
                row -= 1;
            }
            contents.insert(row, RowContent::Untested(*line..=*end_line));
        }
    }

    /// Each goes under its last line, or where that is not shown, at `head`.
    fn add_comments(&self, contents: &mut Vec<RowContent>, head: usize) {
        for comment in self.comments.iter().rev() {
            let row = row_after(&comment.place, contents);
            contents.insert(
                row.unwrap_or(head),
                RowContent::Comment { comment: comment.clone().into(), is_astray: row.is_none() },
            );
        }
        for earlier in self.earlier.iter().rev() {
            let row = row_after(&earlier.comment.place, contents);
            contents.insert(
                row.unwrap_or(head),
                RowContent::Earlier { earlier: earlier.clone().into(), is_astray: row.is_none() },
            );
        }
    }
}

/// A removed line counts as the one that follows it, so the quote tells which of them was meant.
fn row_after(place: &Location, contents: &[RowContent]) -> Option<usize> {
    let number = place.lines?.last;
    let quoted = place.quote.lines().last().unwrap_or_default();
    let row_of = |is_meant: &dyn Fn(&DiffLine) -> bool| {
        contents.iter().rposition(|content| matches!(content, RowContent::Code(line, _) if is_meant(line)))
    };
    let removed = row_of(&|line| {
        let is_quoted = quoted.strip_prefix('-') == Some(line.text.trim_end_matches('\r'));
        line.sign == Sign::Removed && (number..=number + 1).contains(&line.new) && is_quoted
    });
    Some(removed.or_else(|| row_of(&|line| line.new == number))? + 1)
}
