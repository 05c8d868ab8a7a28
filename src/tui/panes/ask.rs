//! The selected ask: as a pane, or for a delegation as a popup.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_width::UnicodeWidthStr;

use super::{age, border, framed};
use crate::domain::{Finding, Test, Verdict};
use crate::signal::Question;
use crate::text;
use crate::tui::model::{Model, Pane};
use crate::tui::rich;
use crate::tui::theme::{BAD, BOLD, DIM, GOOD, KEY, WARN};
use crate::view::{AskView, Part};

/// The rows that it would like, borders included. It lays the card out, if that has changed.
pub fn height(model: &mut Model, width: u16, most: u16) -> u16 {
    let (inner, asked) = (width.saturating_sub(4), model.question_number());
    let Some(ask) = model.shown_ask() else { return 0 };
    let key = Some((ask.id, asked, inner));
    if key != model.card_key {
        model.card.items = card(ask, asked, inner.into());
        model.card_key = key;
    }
    (model.card.height(inner, most) + 2).min(most)
}

pub fn draw(frame: &mut Frame, area: Rect, model: &mut Model, focused: bool) {
    let Some(ask) = model.shown_ask() else { return };
    let title = format!("{} · {} from {} ({}) · {}", ask.id, ask.label(), ask.task, ask.agent, age(model, ask.raised));
    let block = border(&title, focused, area.width);
    framed(frame, area, block, &mut model.card, |page| if page.has_more_below() { " ↓ more: PgDn " } else { "" });
    model.areas.insert(Pane::Ask, area);
}

/// `lead`, with a text beside it whose further rows hang under its first.
fn hanging(lead: Span<'static>, text: &str, style: Style, width: usize) -> Vec<Line<'static>> {
    let gap = Span::raw(" ".repeat(lead.width()));
    let rows = text
        .lines()
        .flat_map(|line| rich::wrap(Line::styled(line.to_owned(), style), width.saturating_sub(gap.width())));
    rows.enumerate()
        .map(|(index, row)| {
            [if index == 0 { lead.clone() } else { gap.clone() }].into_iter().chain(row.spans).collect()
        })
        .collect()
}

fn card(ask: &AskView, asked: usize, width: usize) -> Vec<Line<'static>> {
    let mut lines = ask
        .questions
        .get(asked)
        .map(|question| self::question(question, asked, ask.questions.len(), width))
        .unwrap_or_default();
    lines.extend((!lines.is_empty() && !ask.parts.is_empty()).then(Line::default));
    let labels = ask
        .parts
        .iter()
        .filter_map(|part| if let Part::Field { label, .. } = part { Some(label.width()) } else { None });
    let column = labels.chain(ask.verdict.map(|_| "Evidence".len())).max().unwrap_or(0).min(13).min(width / 3) + 2;
    let label = |label: &str| Span::styled(text::pad(&text::one_line(label, column - 2), column), DIM);
    for part in &ask.parts {
        match part {
            Part::Field { label: name, text } if name.width() + 2 > column => {
                lines.push(Line::styled(name.clone(), DIM));
                lines.extend(hanging(label(""), text, Style::new(), width));
            }
            Part::Field { label: name, text } => lines.extend(hanging(label(name), text, Style::new(), width)),
            Part::Verbatim { label, text } => {
                lines.push(Line::styled(label.clone(), DIM));
                lines.extend(hanging(
                    Span::styled("│ ", DIM),
                    text,
                    if ask.kind == "permission" { BOLD } else { Style::new() },
                    width,
                ));
            }
            Part::Prose { label, text } => {
                lines.extend([Line::default(), Line::styled(label.clone(), DIM)].into_iter().chain(rich::prose(text)))
            }
            Part::Diff(diff) => lines.extend(diff.lines().map(rich::diff_line)),
            Part::Warning(words) => lines.extend(hanging(Span::styled("! ", WARN), words, BOLD, width)),
            Part::Evidence => {
                let (verdict, style) = match ask.verdict {
                    Some(Verdict::Verified) => ("verified", GOOD),
                    Some(Verdict::Contradicted) => ("contradicted", BAD),
                    _ => ("unverified: no check was run", WARN),
                };
                lines.extend(hanging(label("Evidence"), verdict, style.patch(BOLD), width));
                // What may explain a failure is short, and must not be pushed out of sight by a check's output.
                let mut findings: Vec<_> = ask.findings.iter().collect();
                findings.sort_by_key(|found| (!found.explains_failure(), !found.fails()));
                lines.extend(findings.into_iter().flat_map(|found| finding(found, width)));
            }
        }
    }
    lines
}

fn finding(finding: &Finding, width: usize) -> Vec<Line<'static>> {
    let (first, output) = finding.detail.split_once('\n').unwrap_or((&finding.detail, ""));
    let mark = Span::styled(format!("  {} ", finding.mark()), finding.ok.map_or(DIM, |ok| if ok { GOOD } else { BAD }));
    let claim = match finding.test {
        Test::Goal | Test::Section | Test::Step => format!("{} {}", finding.test, finding.claim),
        _ => finding.claim.clone(),
    };
    [hanging(mark, &format!("{claim}: {first}"), Style::new(), width), hanging(Span::raw("    "), output, DIM, width)]
        .concat()
}

fn question(question: &Question, asked: usize, count: usize, width: usize) -> Vec<Line<'static>> {
    let number = Span::styled(if count > 1 { format!("{}/{count} ", asked + 1) } else { String::new() }, DIM);
    let mut lines = hanging(number, &question.text, BOLD, width);
    let notes =
        question.context.iter().cloned().chain(question.extra.iter().map(|(name, text)| format!("{name}: {text}")));
    lines.extend(notes.flat_map(|note| hanging(Span::raw(""), &note, Style::new(), width)));
    for (option, number) in question.options.iter().zip(1..) {
        lines.extend(hanging(
            Span::styled(if number <= 9 { format!("  {number} ") } else { "  · ".into() }, KEY),
            option,
            Style::new(),
            width,
        ));
    }
    lines.extend(question.current_assumption.iter().flat_map(|assumption| {
        hanging(Span::styled("  y ", KEY), &format!("Its assumption: {assumption}"), Style::new(), width)
    }));
    lines
}
