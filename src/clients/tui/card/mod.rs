//! The card of the selected ask. It fits what the decision needs into the room that it has, and unfolds on request.

mod fit;
mod sections;

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use sections::Section;
pub use sections::{mark, verdict};

use super::keys::Motion;
use super::model::Model;
use super::widgets::frame;
use super::widgets::page::Page;
use crate::pure::text;
use crate::pure::view::AskView;

/// A copied card is laid out this wide, so that hardly a line of it is broken.
const COPY_WIDTH: usize = 10_000;

#[derive(Default)]
pub struct Card {
    /// What the sections were made from.
    basis: Option<Basis>,
    sections: Vec<Section>,
    /// The height that the page's rows were fitted to.
    fitted_to: Option<usize>,
    page: Page<Line<'static>>,
    folded: usize,
    assumption_end: Option<usize>,
    is_unfolded: bool,
}

struct Basis {
    ask: AskView,
    asked: usize,
    width: usize,
}

/// The rows that a card would like, with its border.
#[derive(Clone, Copy)]
pub struct Heights {
    pub least: u16,
    pub full: u16,
}

impl Card {
    /// Lays the selected ask out for a pane of this width, if there is one.
    pub fn measure(&mut self, model: &Model, width: u16) -> Option<Heights> {
        let ask = model.shown_ask()?;
        let asked = model.question_number(ask.id);
        let width = usize::from(width.saturating_sub(4));
        let old = self.basis.as_ref().filter(|old| old.ask.id == ask.id && old.asked == asked);
        if !old.is_some_and(|old| old.width == width && old.ask == *ask) {
            if old.is_none() {
                *self = Card { is_unfolded: ask.is_document(), ..Card::default() };
            }
            self.sections = sections::of(ask, asked, width);
            self.basis = Some(Basis { ask: ask.clone(), asked, width });
            self.fitted_to = None;
        }

        let with_border = |rows: usize| u16::try_from(rows + 2).unwrap_or(u16::MAX);
        let least = fit::least_height(&self.sections);
        let full = fit::full_height(&self.sections);
        Some(Heights { least: with_border(least), full: with_border(full) })
    }

    pub fn draw(&mut self, frame: &mut Frame, area: Rect, model: &Model, is_focused: bool) {
        let Some(ask) = model.shown_ask() else { return };
        self.measure(model, area.width);

        let from = ask.own_task().map(|task| format!(" from {} ({})", model.name_of(task), ask.agent));
        let title =
            format!("{} · {}{} · {}", ask.id, ask.label_in_words(), from.unwrap_or_default(), model.age(ask.raised));
        let inside = frame::boxed(frame, area, &title, is_focused);
        self.fit(if self.is_unfolded { usize::MAX } else { inside.height.into() });
        self.page.draw(inside, frame.buffer_mut());

        let note = match self.folded {
            0 if self.page.has_more_below() => "↓ more".into(),
            0 => String::new(),
            rows => format!("{} folded · z unfolds", text::count(rows, "line")),
        };
        frame::footnote(frame, area, &note);
    }

    pub fn has_more(&self) -> bool {
        self.is_unfolded || self.folded > 0
    }

    pub fn unfold(&mut self) {
        self.is_unfolded = true;
        self.fit(usize::MAX);
    }

    pub fn fold(&mut self) {
        self.is_unfolded = self.basis.as_ref().is_some_and(|basis| basis.ask.is_document());
        self.page.scroll(Motion::Start);
    }

    pub fn scroll(&mut self, motion: Motion) {
        if self.folded > 0 && motion.is_forward() {
            self.unfold();
        }
        self.page.scroll(motion);
    }

    /// Says whether the assumption is on screen to its end, and if not, brings it there.
    pub fn show_assumption(&mut self) -> bool {
        if self.page.in_view().iter().any(|(row, _)| Some(*row) == self.assumption_end) {
            return true;
        }
        self.unfold();
        self.page.go_to(self.assumption_end.unwrap_or(0));
        false
    }

    pub fn text(&self) -> String {
        let Some(Basis { ask, asked, .. }) = &self.basis else { return String::new() };
        let rows = sections::of(ask, *asked, COPY_WIDTH).into_iter().flat_map(|section| section.rows);
        rows.map(|row| row.to_string().trim_end().to_owned()).collect::<Vec<_>>().join("\n")
    }

    fn fit(&mut self, height: usize) {
        let Some(basis) = &self.basis else { return };
        if self.fitted_to.replace(height) != Some(height) {
            let fitted = fit::fit(&self.sections, basis.width, height);
            *self.page.items_mut() = fitted.rows;
            self.folded = fitted.folded;
            self.assumption_end = fitted.assumption_end;
        }
    }
}
