//! A scrolling, searchable list of items with a cursor. Only what is in view is laid out, so its length costs nothing.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Line;
use regex::{Regex, RegexBuilder};

use super::theme::FOUND;
use super::wrap;
use crate::clients::tui::keys::Motion;

/// How many rows the cursor keeps between itself and the edge that it moves towards.
const MARGIN: u16 = 2;

pub trait PageItem {
    fn rows(&self, width: usize) -> Vec<Line<'static>>;

    /// What is searched and copied.
    fn plain(&self) -> Cow<'_, str>;

    fn takes_cursor(&self) -> bool {
        false
    }
}

impl PageItem for Line<'static> {
    fn rows(&self, width: usize) -> Vec<Line<'static>> {
        wrap::words(self.clone(), width)
    }

    fn plain(&self) -> Cow<'_, str> {
        self.to_string().into()
    }
}

/// An item, and a row of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Eq, Ord)]
struct Place {
    item: usize,
    row: usize,
}

pub struct Page<T> {
    items: Vec<T>,
    /// How many rows each item has that was laid out since the items or the width last changed. One key asks for
    /// those of a screenful a dozen times.
    heights: RefCell<HashMap<usize, usize>>,
    /// These items take no room.
    pub hidden: Range<usize>,
    pub query: Option<Regex>,
    /// A search goes on round its end.
    pub wraps: bool,
    /// The first row in view. `None` follows the end.
    top: Option<Place>,
    /// It reads from the end backwards, as output does.
    follows: bool,
    /// Where the cursor was put. While that is out of view, the nearest item in view has it.
    chosen: Option<usize>,
    found: Option<usize>,
    /// Where it was last drawn.
    area: Rect,
}

/// Finds these words as they are, in any case.
pub fn query(words: &str) -> Option<Regex> {
    RegexBuilder::new(&regex::escape(words)).case_insensitive(true).build().ok()
}

impl<T: PageItem> Default for Page<T> {
    fn default() -> Page<T> {
        Page::from_top(Vec::new())
    }
}

impl<T: PageItem> Page<T> {
    pub fn from_top(items: Vec<T>) -> Page<T> {
        Page {
            items,
            heights: RefCell::default(),
            hidden: 0..0,
            query: None,
            wraps: true,
            top: Some(Place::default()),
            follows: false,
            chosen: None,
            found: None,
            area: Rect::new(0, 0, 80, 20),
        }
    }

    pub fn following(items: Vec<T>) -> Page<T> {
        Page { top: None, follows: true, ..Page::from_top(items) }
    }

    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub fn items_mut(&mut self) -> &mut Vec<T> {
        self.heights.get_mut().clear();
        &mut self.items
    }

    pub fn is_following(&self) -> bool {
        self.top.is_none()
    }

    /// For a page that follows its end.
    pub fn take_first(&mut self, count: usize) -> Vec<T> {
        self.chosen = None;
        self.found = None;
        let items = self.items_mut();
        let rest = items.split_off(count);
        std::mem::replace(items, rest)
    }

    pub fn has_more_above(&self) -> bool {
        self.top() > Place::default()
    }

    pub fn has_more_below(&self) -> bool {
        self.top() < self.last_top()
    }

    /// How many rows it has at this width, counting no further than `most`.
    pub fn height(&self, width: u16, most: u16) -> u16 {
        self.items.iter().flat_map(|item| item.rows(width.into())).take(most.into()).count() as u16
    }

    /// Each item in view, with the part of the screen that it has.
    pub fn in_view(&self) -> Vec<(usize, Rect)> {
        let top = self.top();
        let mut y = self.area.y;
        let mut shown = Vec::new();
        for item in top.item..self.items.len() {
            if y >= self.area.bottom() {
                break;
            }
            let rows = self.row_count(item).saturating_sub(if item == top.item { top.row } else { 0 });
            let height = rows.min(usize::from(self.area.bottom() - y)) as u16;
            if height > 0 {
                shown.push((item, Rect { y, height, ..self.area }));
            }
            y += height;
        }
        shown
    }

    pub fn item_at(&self, at: Position) -> Option<usize> {
        self.in_view().into_iter().find(|(_, area)| area.contains(at)).map(|(item, _)| item)
    }

    pub fn scroll(&mut self, motion: Motion) {
        let by = |rows: isize| {
            if rows < 0 {
                self.back(self.top(), rows.unsigned_abs())
            } else {
                self.forward(self.top(), rows.unsigned_abs())
            }
        };
        self.set_top(match motion {
            Motion::Rows(rows) => by(rows),
            Motion::HalfPages(halves) => by(halves * (self.area.height.max(3) as isize - 1) / 2),
            Motion::Start => Place::default(),
            Motion::End => self.last_top(),
        });
    }

    pub fn cursor(&self) -> Option<usize> {
        let wanted = self.chosen.unwrap_or(if self.follows { self.items.len() } else { 0 });
        self.stops().into_iter().min_by_key(|stop| stop.abs_diff(wanted))
    }

    /// Moves the cursor, and scrolls where that has nowhere to go in view.
    pub fn move_cursor(&mut self, motion: Motion) {
        if let Motion::Rows(_) = motion {
            return self.step(motion);
        }
        let top = self.top();
        let cursor = self.cursor();
        let nth = self.stops().iter().position(|stop| Some(*stop) == cursor);
        self.scroll(motion);

        let stops = self.stops();
        let same_place = match (motion, nth) {
            (Motion::HalfPages(_), Some(nth)) if self.top() != top => stops.get(nth),
            _ => None,
        };
        let edge = if motion.is_forward() { stops.last() } else { stops.first() };
        self.chosen = same_place.or(edge).copied();
    }

    /// Puts the cursor on an item, and brings that into view.
    pub fn go_to(&mut self, item: usize) {
        self.chosen = Some(item);
        let is_clear_of_edge = |area: &Rect| area.y + MARGIN < self.area.bottom();
        if !self.in_view().iter().any(|(shown, area)| *shown == item && is_clear_of_edge(area)) {
            self.place_cursor(item, self.area.height / 3);
        }
    }

    /// Puts the cursor on an item, and that this many rows from the top.
    pub fn place_cursor(&mut self, item: usize, offset: u16) {
        self.chosen = Some(item);
        self.set_top(self.back(Place { item, row: 0 }, offset.into()));
    }

    /// Scrolls down until all of an item is in view, or else its start.
    pub fn reveal(&mut self, item: usize) {
        let with_it_last = self.back(Place { item: item + 1, row: 0 }, self.area.height.into());
        self.set_top(self.top().max(with_it_last.min(Place { item, row: 0 })));
    }

    /// Brings the first wanted row of a tall item into view.
    pub fn go_to_row(&mut self, item: usize, is_wanted: impl Fn(&Line) -> bool) {
        let row = self.rows(item).iter().position(is_wanted).unwrap_or(0);
        self.chosen = Some(item);
        self.set_top(self.back(Place { item, row }, (self.area.height / 3).into()));
    }

    /// How many rows from the top an item in view begins.
    pub fn offset(&self, item: usize) -> u16 {
        self.in_view().iter().find(|(shown, _)| *shown == item).map_or(0, |(_, area)| area.y - self.area.y)
    }

    /// Goes to the next match in the direction of reading, round the end if need be, and gives it.
    pub fn search(&mut self, words: &str) -> Option<usize> {
        let query = query(words)?;
        let is_repeated = self.query.as_ref().is_some_and(|old| old.as_str() == query.as_str());
        let last = if is_repeated { self.found } else { None };
        let count = self.items.len();
        let matches = |item: &usize| query.is_match(&self.items[*item].plain());
        self.found = if self.follows {
            let start = last.unwrap_or(count).min(count);
            let wrapped = if self.wraps { start..count } else { 0..0 };
            (0..start).rev().chain(wrapped.rev()).find(matches)
        } else {
            let start = last.map_or(0, |last| last + 1).min(count);
            (start..count).chain(0..start).find(matches)
        };

        self.query = Some(query);
        self.place_cursor(self.found?, self.area.height / 3);
        self.found
    }

    /// Its last items, within this many bytes.
    pub fn text(&self, most: usize) -> String {
        let mut used = 0;
        let fits = |line: &Cow<str>| {
            used += line.len() + 1;
            used <= most
        };
        let mut lines: Vec<_> = self.items.iter().rev().map(PageItem::plain).take_while(fits).collect();
        lines.reverse();
        lines.join("\n")
    }

    pub fn draw(&mut self, area: Rect, buffer: &mut Buffer) {
        if area.is_empty() {
            return;
        }
        let must_reveal_cursor = area != self.area && !self.follows && self.chosen.is_some();
        let cursor = if must_reveal_cursor { self.cursor() } else { None };
        if area.width != self.area.width {
            self.heights.get_mut().clear();
        }
        self.area = area;
        if let Some(cursor) = cursor {
            self.chosen = Some(cursor);
            self.reveal(cursor);
        }

        let top = self.top();
        let rows = (top.item..self.items.len()).flat_map(|item| self.rows(item)).skip(top.row);
        for (place, mut row) in area.rows().zip(rows) {
            if let Some(query) = &self.query {
                for found in query.find_iter(&row.to_string()) {
                    row = wrap::restyle(row, found.range(), FOUND);
                }
            }
            buffer.set_line(place.x, place.y, &row, place.width);
        }
    }

    fn step(&mut self, motion: Motion) {
        let cursor = self.cursor();
        let next = |page: &Page<T>| {
            let mut stops = page.stops().into_iter();
            if motion.is_forward() {
                stops.find(|stop| Some(*stop) > cursor)
            } else {
                stops.rfind(|stop| cursor.is_none_or(|cursor| *stop < cursor))
            }
        };
        let is_clear_of_edge = |item: usize| {
            if motion.is_forward() {
                self.offset(item) + MARGIN < self.area.height
            } else {
                self.offset(item) >= MARGIN
            }
        };

        if !next(self).is_some_and(is_clear_of_edge) {
            self.scroll(motion);
        }
        self.chosen = next(self).or(cursor);
    }

    /// The items in view that take the cursor.
    fn stops(&self) -> Vec<usize> {
        self.in_view().into_iter().map(|(item, _)| item).filter(|item| self.items[*item].takes_cursor()).collect()
    }

    fn rows(&self, item: usize) -> Vec<Line<'static>> {
        match self.items.get(item) {
            Some(shown) if !self.hidden.contains(&item) => shown.rows(self.area.width.into()),
            _ => Vec::new(),
        }
    }

    fn row_count(&self, item: usize) -> usize {
        if self.hidden.contains(&item) {
            return 0;
        }
        *self.heights.borrow_mut().entry(item).or_insert_with(|| self.rows(item).len())
    }

    fn top(&self) -> Place {
        let last = self.last_top();
        self.top.unwrap_or(last).min(last)
    }

    fn set_top(&mut self, top: Place) {
        let is_at_end = top >= self.last_top();
        self.top = if self.follows && is_at_end { None } else { Some(top) };
    }

    /// The top of the view when the last row is at its bottom.
    fn last_top(&self) -> Place {
        self.back(Place { item: self.items.len(), row: 0 }, self.area.height.into())
    }

    fn back(&self, Place { mut item, mut row }: Place, mut rows: usize) -> Place {
        while rows > row && item > 0 {
            rows -= row;
            item -= 1;
            row = self.row_count(item);
        }
        Place { item, row: row.saturating_sub(rows) }
    }

    fn forward(&self, Place { mut item, row }: Place, rows: usize) -> Place {
        let mut row = row + rows;
        while item < self.items.len() && row >= self.row_count(item) {
            row -= self.row_count(item);
            item += 1;
        }
        Place { item, row }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// A line that counts how often it is laid out.
    struct Counted<'a>(String, &'a Cell<usize>);

    impl PageItem for Counted<'_> {
        fn rows(&self, width: usize) -> Vec<Line<'static>> {
            self.1.set(self.1.get() + 1);
            Line::from(self.0.clone()).rows(width)
        }

        fn plain(&self) -> Cow<'_, str> {
            self.0.as_str().into()
        }
    }

    fn draw<T: PageItem>(page: &mut Page<T>, width: u16) -> Vec<u16> {
        let area = Rect::new(0, 0, width, 10);
        page.draw(area, &mut Buffer::empty(area));
        page.in_view().into_iter().map(|(_, place)| place.height).collect()
    }

    #[test]
    fn a_key_and_its_frame_lay_out_little_more_than_one_screenful() {
        let layouts = Cell::new(0);
        let mut page = Page::following((0..1000).map(|number| Counted(number.to_string(), &layouts)).collect());
        draw(&mut page, 20);

        layouts.set(0);
        page.move_cursor(Motion::Rows(-1));
        draw(&mut page, 20);
        assert!(layouts.get() <= 12, "{} layouts for 10 rows", layouts.get());
    }

    #[test]
    fn heights_follow_the_width_the_items_and_what_is_hidden() {
        let mut page = Page::from_top(vec![Line::raw("one two"), Line::raw("three")]);
        assert_eq!(draw(&mut page, 20), [1, 1]);
        assert_eq!(draw(&mut page, 5), [2, 1]);
        page.items_mut()[1] = Line::raw("three four five");
        assert_eq!(draw(&mut page, 5), [2, 3]);
        page.hidden = 0..1;
        assert_eq!(draw(&mut page, 5), [3]);
    }
}
