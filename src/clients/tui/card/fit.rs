//! Shares a height out among a card's sections, and marks what is folded away.

use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::sections::{Rank, Role, Section};
use crate::clients::tui::widgets::theme::ACCENT;
use crate::clients::tui::widgets::wrap;
use crate::pure::proof::first_error;

/// A section that leads gets this many rows before any other gets one.
const LEAD_SHARE: usize = 8;
/// One that supports gets this many before a long lead gets the rest.
const SUPPORT_SHARE: usize = 2;

#[derive(Default)]
pub struct Fitted {
    pub rows: Vec<Line<'static>>,
    /// How many rows are left out.
    pub folded: usize,
    /// The last row of the assumption, if all of that is there.
    pub assumption_end: Option<usize>,
}

struct Shares<'a> {
    sections: &'a [Section],
    given: Vec<usize>,
    left: usize,
}

/// The rows without which nobody can decide.
pub fn least_height(sections: &[Section]) -> usize {
    let lead = sections.iter().filter(|section| section.rank == Rank::Lead);
    lead.map(|section| section.rows.len().min(LEAD_SHARE)).sum()
}

pub fn full_height(sections: &[Section]) -> usize {
    sections.iter().map(|section| section.rows.len()).sum::<usize>() + usize::from(gap_at(sections).is_some())
}

pub fn fit(sections: &[Section], width: usize, height: usize) -> Fitted {
    let mut shares = Shares { sections, given: vec![0; sections.len()], left: height };
    shares.deal(Rank::Lead, LEAD_SHARE);
    shares.deal(Rank::Support, SUPPORT_SHARE);
    shares.deal(Rank::Lead, usize::MAX);
    let gap = if shares.left > 0 { gap_at(sections) } else { None };
    shares.left -= usize::from(gap.is_some());
    shares.deal(Rank::Support, usize::MAX);
    shares.fill(Rank::Background);

    let mut fitted = Fitted::default();
    for (index, (section, given)) in sections.iter().zip(shares.given).enumerate() {
        if Some(index) == gap {
            fitted.rows.push(Line::default());
        }
        let folded = cut(section, given, width, &mut fitted.rows);
        fitted.folded += folded;
        if section.role == Role::Assumption && folded == 0 {
            fitted.assumption_end = Some(fitted.rows.len() - 1);
        }
    }
    fitted
}

/// An empty row follows the lead, if anything else does.
fn gap_at(sections: &[Section]) -> Option<usize> {
    let after_lead = sections.iter().rposition(|section| section.rank == Rank::Lead)? + 1;
    (after_lead < sections.len()).then_some(after_lead)
}

impl Shares<'_> {
    /// Gives the sections of this rank a row each in turn, up to `most`.
    fn deal(&mut self, rank: Rank, most: usize) {
        loop {
            let before = self.left;
            for (section, given) in self.sections.iter().zip(&mut self.given) {
                let wants_more = section.rank == rank && *given < section.rows.len().min(most);
                if wants_more && self.left > 0 {
                    *given += 1;
                    self.left -= 1;
                }
            }
            if self.left == before {
                return;
            }
        }
    }

    /// Gives each section of this rank all that it wants, while there is any.
    fn fill(&mut self, rank: Rank) {
        for (section, given) in self.sections.iter().zip(&mut self.given).filter(|(section, _)| section.rank == rank) {
            *given = section.rows.len().min(self.left);
            self.left -= *given;
        }
    }
}

/// Adds as much of a section as fits, and gives how many rows it left out. Empty rows go first.
fn cut(section: &Section, height: usize, width: usize, into: &mut Vec<Line<'static>>) -> usize {
    if section.rows.len() <= height {
        into.extend_from_slice(&section.rows);
        return 0;
    }

    let has_words = |row: &&Line| row.spans.iter().any(|span| !span.content.trim().is_empty());
    let rows: Vec<_> = section.rows.iter().filter(has_words).collect();
    let folded = rows.len().saturating_sub(height);
    let above = if section.role == Role::Log { excerpt_start(&rows, folded) } else { 0 };
    let below = folded - above;
    let mut shown: Vec<_> = rows.into_iter().skip(above).take(height).cloned().collect();

    if let Some(row) = shown.first_mut()
        && above > 0
    {
        mark(row, format!(" ↑ +{above}"), width);
    }
    if let Some(row) = shown.last_mut()
        && below > 0
    {
        mark(row, format!(" … +{below}"), width);
    }
    into.extend(shown);
    folded
}

/// A log shows its end, unless its error would then be out of view. Node.js prints its stack under the `TypeError:`
/// line, and a linter goes on to its warnings.
fn excerpt_start(rows: &[&Line], folded: usize) -> usize {
    let thrown = rows.iter().rposition(|row| row.to_string().contains("Error:"));
    let error = thrown.or_else(|| rows.iter().position(|row| first_error(&row.to_string()).is_some()));
    error.map_or(folded, |error| error.min(folded))
}

fn mark(row: &mut Line<'static>, words: String, width: usize) {
    *row = wrap::words(row.clone(), width.saturating_sub(words.width())).remove(0);
    row.push_span(Span::styled(words, ACCENT));
}

#[test]
fn a_long_log_opens_on_its_error() {
    for (log, start) in
        [("one\ntwo\nthree", 2), ("one\n 3:1  error  Unused\nwarning", 1), ("error 1\nTypeError: x\nat y", 1)]
    {
        let rows: Vec<_> = log.lines().map(Line::from).collect();
        assert_eq!(excerpt_start(&Vec::from_iter(&rows), 2), start, "{log}");
    }
}
