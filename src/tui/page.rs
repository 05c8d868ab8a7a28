//! A scrolling, searchable list of wrapped lines. Only what is in view is ever laid out, so its length costs nothing.

use std::borrow::Cow;

use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::text::Line;
use regex::{Regex, RegexBuilder};

use super::keymap::Motion;
use super::rich;
use crate::view::Entry;

pub trait Item {
    fn line(&self) -> Line<'static>;
    fn plain(&self) -> Cow<'_, str>;
}

impl Item for Line<'static> {
    fn line(&self) -> Line<'static> {
        self.clone()
    }

    fn plain(&self) -> Cow<'_, str> {
        self.to_string().into()
    }
}

impl Item for Entry {
    fn line(&self) -> Line<'static> {
        rich::entry(self)
    }

    fn plain(&self) -> Cow<'_, str> {
        if let Entry::Text { line, .. } = self { Cow::Borrowed(line) } else { self.to_string().into() }
    }
}

/// An item, and a row of it.
type Place = (usize, usize);

pub struct Page<T> {
    pub items: Vec<T>,
    pub query: Option<Regex>,
    /// The first row in view. `None` follows the end.
    top: Option<Place>,
    /// It reads from the end backwards, as output does.
    follows: bool,
    found: Option<usize>,
    size: (usize, usize),
}

impl<T: Item> Page<T> {
    pub fn from_top(items: Vec<T>) -> Page<T> {
        Page { items, query: None, top: Some((0, 0)), follows: false, found: None, size: (80, 20) }
    }

    pub fn following(items: Vec<T>) -> Page<T> {
        Page { top: None, follows: true, ..Page::from_top(items) }
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    pub fn overflows(&self) -> bool {
        self.last_top() > (0, 0)
    }

    pub fn has_more_below(&self) -> bool {
        self.top.is_some_and(|top| top < self.last_top())
    }

    fn rows(&self, item: usize) -> Vec<Line<'static>> {
        self.items
            .get(item)
            .map(|item| rich::wrap(rich::highlight(item.line(), self.query.as_ref()), self.size.0))
            .unwrap_or_default()
    }

    /// How many rows it has at this width, counting no further than `most`.
    pub fn height(&mut self, width: u16, most: u16) -> u16 {
        self.size.0 = width.into();
        (0..self.items.len()).flat_map(|item| self.rows(item)).take(most.into()).count() as u16
    }

    fn back(&self, (mut item, mut row): Place, mut rows: usize) -> Place {
        while rows > row && item > 0 {
            (rows, item) = (rows - row, item - 1);
            row = self.rows(item).len();
        }
        (item, row.saturating_sub(rows))
    }

    fn forward(&self, (mut item, row): Place, rows: usize) -> Place {
        let mut row = row + rows;
        while item < self.items.len() && row >= self.rows(item).len() {
            (row, item) = (row - self.rows(item).len(), item + 1);
        }
        (item, row)
    }

    /// The top of the view when the last row is at its bottom.
    fn last_top(&self) -> Place {
        self.back((self.items.len(), 0), self.size.1)
    }

    pub fn scroll(&mut self, motion: Motion) {
        let last = self.last_top();
        let rows = match motion {
            Motion::Rows(rows) => rows,
            Motion::Pages(pages) => pages * self.size.1.saturating_sub(1).max(1) as isize,
            Motion::Start | Motion::End => 0,
        };
        let top = match (motion, self.top.unwrap_or(last).min(last)) {
            (Motion::Start, _) => (0, 0),
            (Motion::End, _) => last,
            (_, top) if rows < 0 => self.back(top, rows.unsigned_abs()),
            (_, top) => self.forward(top, rows.unsigned_abs()),
        };
        self.top = (top < last || !self.follows).then_some(top.min(last));
    }

    /// Goes to the next match in the direction of reading, round the end if need be. Says whether there is one.
    pub fn search(&mut self, words: &str) -> bool {
        let Ok(query) = RegexBuilder::new(&regex::escape(words)).case_insensitive(true).build() else { return false };
        let last = self.found.filter(|_| self.query.as_ref().is_some_and(|old| old.as_str() == query.as_str()));
        let (count, matches) = (self.items.len(), |item: &usize| query.is_match(&self.items[*item].plain()));
        self.found = if self.follows {
            let start = last.unwrap_or(count).min(count);
            (0..start).rev().chain((start..count).rev()).find(matches)
        } else {
            let start = last.map_or(0, |last| last + 1).min(count);
            (start..count).chain(0..start).find(matches)
        };
        self.query = Some(query);
        self.top = self.found.map(|item| self.back((item, 0), self.size.1 / 3)).or(self.top);
        self.found.is_some()
    }

    /// Its last lines, within this many bytes.
    pub fn text(&self, most: usize) -> String {
        let mut used = 0;
        let fits = |line: &Cow<str>| {
            used += line.len() + 1;
            used <= most
        };
        let mut lines: Vec<_> = self.items.iter().rev().map(Item::plain).take_while(fits).collect();
        lines.reverse();
        crate::text::clean(&lines.join("\n")).into()
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer) {
        self.size = (area.width.into(), area.height.into());
        let last = self.last_top();
        let (first, skip) = self.top.unwrap_or(last).min(last);
        for (row, line) in area.rows().zip((first..self.items.len()).flat_map(|item| self.rows(item)).skip(skip)) {
            buffer.set_line(row.x, row.y, &line, row.width);
        }
    }
}
