//! The output pane: one task's conversation, with each tool call and block as a line that opens.
//!
//! Of a long transcript it holds a few parts, and asks for another when a key leads past them.

use std::ops::Range;

use ratatui::Frame;
use ratatui::layout::{Position, Rect};

use super::keys::Motion;
use super::message::{Effect, OutputRequest};
use super::model::{MOST_COPIED, Model};
use super::transcript::{Addition, Arrival, Batch, FoldContent, Item, Wanted};
use super::widgets::frame;
use super::widgets::page::{self, Page};
use super::widgets::theme::SELECTED;
use crate::pure::domain::{AskId, TaskId};
use crate::pure::harness::ToolResult;
use crate::pure::view::{AskView, Part};

/// How many items back a result looks for its call, and a card for its words.
const RECENT: usize = 5000;
/// How many parts the page holds while it follows the end, and while the human has scrolled away from that.
const PARTS_FOLLOWED: usize = 2;
const MOST_PARTS: usize = 4;

/// A part of the transcript that the page has.
struct HeldPart {
    number: u64,
    first_item: usize,
}

pub struct Output {
    task: Option<TaskId>,
    page: Page<Item>,
    /// Never empty.
    parts: Vec<HeldPart>,
    /// The part after them, unless they reach to the end.
    next_part: Option<u64>,
    /// It is yet to be asked for.
    wanted: Option<Wanted>,
    /// The last item is still being written.
    has_unfinished: bool,
    /// The items that this ask's card shows, until more come.
    on_card: Option<(AskId, Range<usize>)>,
}

impl Default for Output {
    fn default() -> Output {
        Output {
            task: None,
            page: Page::following(Vec::new()),
            parts: vec![HeldPart { number: 0, first_item: 0 }],
            next_part: None,
            wanted: None,
            has_unfinished: false,
            on_card: None,
        }
    }
}

impl Output {
    /// Turns to the selected task, if that is another.
    pub fn follow(&mut self, model: &mut Model) {
        if model.selection.task != self.task {
            self.clear(model.selection.task);
            self.wanted = Some(Wanted::End);
        }
        if let Some(wanted) = self.wanted.take() {
            model.effect(Effect::Follow(self.task.map(|task| OutputRequest { task, wanted })));
        }
    }

    /// For when the task's machine has been out of reach.
    pub fn read_again(&mut self) {
        self.wanted = Some(Wanted::End);
    }

    pub fn take(&mut self, task: TaskId, batch: Batch, last_search: &str) {
        if Some(task) != self.task {
            return;
        }
        let Some(opening) = batch.opening else { return self.append(batch) };

        self.clear(self.task);
        self.parts[0].number = opening.first_part;
        self.append(batch);
        self.next_part = opening.next_part;
        match opening.arrival {
            Arrival::Top => self.page.scroll(Motion::Start),
            Arrival::Bottom => {}
            Arrival::Match => {
                self.search(last_search);
            }
        }
    }

    fn append(&mut self, batch: Batch) {
        if std::mem::take(&mut self.has_unfinished) {
            self.page.items_mut().pop();
        }
        for addition in batch.additions {
            if self.next_part.is_some() {
                return;
            }
            match addition {
                Addition::Item(item) => self.add(item),
                Addition::ToolResult(result) => self.attach(*result),
                Addition::Part(number) => self.begin_part(number),
            }
        }
        if self.next_part.is_some() {
            return;
        }
        self.has_unfinished = batch.unfinished.is_some();
        self.page.items_mut().extend(batch.unfinished);
        self.on_card = None;
    }

    /// The oldest part makes room, unless the human may be reading it. Then the page ends here.
    fn begin_part(&mut self, number: u64) {
        if !self.page.is_following() && self.parts.len() == MOST_PARTS {
            self.next_part = Some(number);
            return;
        }
        while self.page.is_following() && self.parts.len() >= PARTS_FOLLOWED {
            self.parts.remove(0);
            let dropped = self.parts[0].first_item;
            discard(self.page.take_first(dropped));
            for part in &mut self.parts {
                part.first_item -= dropped;
            }
        }
        self.parts.push(HeldPart { number, first_item: self.page.items().len() });
    }

    /// What the card of `beside` shows is left out, unless the human is reading or searching here.
    pub fn draw(&mut self, frame: &mut Frame, area: Rect, title: &str, is_focused: bool, beside: Option<&AskView>) {
        self.page.hidden = match beside {
            Some(ask) if !is_focused && self.page.query.is_none() => self.items_on_card(ask),
            _ => 0..0,
        };
        let inside = frame::boxed(frame, area, title, is_focused);
        if inside.is_empty() {
            return;
        }
        self.page.draw(inside, frame.buffer_mut());
        let is_at_end = self.page.is_following() && self.next_part.is_none();
        frame::footnote(frame, area, if is_at_end { "" } else { "scrolled · G follows" });

        let cursor = if is_focused { self.page.cursor() } else { None };
        if let Some((_, place)) = self.page.in_view().into_iter().find(|(item, _)| Some(*item) == cursor) {
            frame.buffer_mut().set_style(Rect { height: 1, ..place }, SELECTED);
        }
    }

    pub fn scroll(&mut self, motion: Motion) {
        self.wanted = self.part_beyond(motion);
        self.page.scroll(motion);
    }

    pub fn move_cursor(&mut self, motion: Motion) {
        self.wanted = self.part_beyond(motion);
        self.page.move_cursor(motion);
    }

    /// Where the motion leads, if the page does not have that.
    fn part_beyond(&self, motion: Motion) -> Option<Wanted> {
        let earlier = self.parts[0].number.checked_sub(1);
        match motion {
            Motion::Start if earlier.is_some() => Some(Wanted::Part(0, Arrival::Top)),
            Motion::End if self.next_part.is_some() => Some(Wanted::End),
            Motion::Start | Motion::End => None,
            _ if motion.is_forward() && !self.page.has_more_below() => {
                Some(Wanted::Part(self.next_part?, Arrival::Top))
            }
            _ if !motion.is_forward() && !self.page.has_more_above() => Some(Wanted::Part(earlier?, Arrival::Bottom)),
            _ => None,
        }
    }

    /// What Enter would do, if the cursor is on anything.
    pub fn verb(&self) -> Option<&'static str> {
        match &self.page.items()[self.page.cursor()?] {
            Item::Fold(fold) if fold.is_open => Some("close"),
            _ => Some("open"),
        }
    }

    /// Opens or closes the line at this place, or else the one at the cursor.
    pub fn toggle(&mut self, at: Option<Position>) {
        let index = match at {
            Some(at) => self.page.item_at(at),
            None => self.page.cursor(),
        };
        let Some(index) = index else { return };
        let offset = self.page.offset(index);
        if let Item::Fold(fold) = &mut self.page.items_mut()[index] {
            fold.is_open = !fold.is_open;
            let is_open = fold.is_open;
            // What opens has to come into view, even from the last row.
            self.page.place_cursor(index, if is_open { offset.min(2) } else { offset });
        }
    }

    /// Says whether anything matches, or still may in another part. A match in a tool's result or in a block opens that.
    pub fn search(&mut self, words: &str) -> bool {
        self.page.hidden = 0..0;
        let before = self.parts[0].number;
        let has_all = before == 0 && self.next_part.is_none();
        self.page.wraps = has_all;

        let Some(index) = self.page.search(words) else {
            if !has_all {
                self.wanted = page::query(words).map(|query| Wanted::Match { query, before });
            }
            return !has_all;
        };
        if let Item::Fold(fold) = &mut self.page.items_mut()[index] {
            fold.is_open = true;
        }
        self.page.go_to_row(index, |row| page::query(words).is_some_and(|query| query.is_match(&row.to_string())));
        true
    }

    pub fn end_search(&mut self) {
        self.page.query = None;
    }

    pub fn text(&self) -> String {
        self.page.text(MOST_COPIED)
    }

    fn clear(&mut self, task: Option<TaskId>) {
        let mut old = std::mem::replace(self, Output { task, ..Output::default() });
        discard(std::mem::take(old.page.items_mut()));
    }

    fn add(&mut self, item: Item) {
        if let (Some(Item::Prose(last)), Item::Prose(next)) = (self.page.items_mut().last_mut(), &item)
            && last.absorb(next)
        {
            return;
        }
        self.page.items_mut().push(item);
    }

    fn attach(&mut self, new: ToolResult) {
        for item in self.page.items_mut().iter_mut().rev().take(RECENT) {
            if let Item::Fold(fold) = item
                && let FoldContent::Tool { id, result, .. } = &mut fold.content
                && *id == new.id
            {
                *result = Some(new);
                return;
            }
        }
    }

    fn items_on_card(&mut self, ask: &AskView) -> Range<usize> {
        if let Some((known, items)) = &self.on_card
            && *known == ask.id
        {
            return items.clone();
        }
        let items = find_on_card(self.page.items(), ask);
        self.on_card = Some((ask.id, items.clone()));
        items
    }
}

/// Freeing a long history takes longer than a frame may.
fn discard(items: Vec<Item>) {
    if items.len() > 5000 {
        std::thread::spawn(move || drop(items));
    }
}

/// The ask's block and the prose around it, as far as the card has that.
fn find_on_card(items: &[Item], ask: &AskView) -> Range<usize> {
    let prose = ask.parts().find_map(|part| if let Part::Prose { text, .. } = part { Some(text) } else { None });
    let is_its_block = |item: &Item| match (item, &ask.signal) {
        (Item::Fold(fold), Some(shown)) if let FoldContent::Block(Ok(read)) = &fold.content => {
            read.fields == shown.fields
        }
        _ => false,
    };
    let is_its_prose = |item: &&Item| match (item, prose) {
        (Item::Prose(block), Some(prose)) => prose.contains(block.source().trim()),
        _ => false,
    };
    let is_anchor = |item: &Item| if ask.signal.is_some() { is_its_block(item) } else { is_its_prose(&item) };

    let first = items.len().saturating_sub(RECENT);
    let Some(anchor) = (first..items.len()).rfind(|index| is_anchor(&items[*index])) else { return 0..0 };
    let before = items[first..anchor].iter().rev().take_while(is_its_prose).count();
    let after = items[anchor + 1..].iter().take_while(is_its_prose).count();
    anchor - before..anchor + 1 + after
}
