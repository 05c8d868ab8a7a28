//! Draws the review: its heading, the earlier comments, the file list and the open file.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span, Text};
use ratatui::widgets::Clear;
use unicode_width::UnicodeWidthStr;

use super::{Diff, Pane, files};
use crate::clients::tui::card;
use crate::clients::tui::model::Model;
use crate::clients::tui::review::{Reading, Sheet};
use crate::clients::tui::widgets::frame::{self, NARROW, WIDE};
use crate::clients::tui::widgets::theme::{ACCENT, BAD, BOLD, DIM, GOOD, KEY, SELECTED, WARN};
use crate::clients::tui::widgets::{list, wrap};
use crate::pure::text;
use crate::pure::view::{EarlierComment, Fate};

impl Diff {
    pub(super) fn draw_panes(&mut self, frame: &mut Frame, body: Rect, model: &Model) {
        frame.render_widget(Clear, body);
        let mut top = vec![self.heading(model, body.width.into())];
        if let Some(reading) = &self.reading
            && !self.is_zoomed
        {
            top.extend(earlier_comments(&reading.review.earlier, body));
            top.extend(caveats(reading).iter().map(|words| Line::styled(format!(" {words}"), WARN)));
        }
        let [heading, rest] = Layout::vertical([Constraint::Length(top.len() as u16), Constraint::Fill(1)]).areas(body);
        frame.render_widget(Text::from(top), heading);

        let [list, lines] = self.arrange(rest);
        self.list_area = list;
        let Some(reading) = self.reading.as_mut().filter(|reading| !reading.files.is_empty()) else {
            let inside = frame::boxed(frame, rest, "Diff", true);
            let why = wrap::text(self.why_empty(), Style::new(), inside.width.into());
            return frame.render_widget(Text::from(why), inside);
        };
        self.file_rows = files::draw(frame, list, reading, model.comments(self.task), self.focus == Pane::Files);

        let place = format!("file {} of {}", reading.current + 1, reading.files.len());
        if let Some(sheet) = reading.sheet_mut() {
            sheet.page.query.clone_from(&self.query);
            draw_sheet(frame, lines, sheet, &place, self.focus == Pane::Lines);
        }
    }

    /// The areas of the list and of the lines.
    fn arrange(&self, area: Rect) -> [Rect; 2] {
        if self.is_zoomed || area.width < NARROW {
            return if self.focus == Pane::Files { [area, Rect::ZERO] } else { [Rect::ZERO, area] };
        }
        if area.width >= WIDE {
            return Layout::horizontal([Constraint::Length((area.width / 4).clamp(30, 56)), Constraint::Fill(1)])
                .areas(area);
        }
        let count = self.reading.as_ref().map_or(0, |reading| reading.files.len().min(1000)) as u16;
        let rows = if self.focus == Pane::Files { area.height / 2 } else { (area.height / 8).max(3) };
        Layout::vertical([Constraint::Length(count.min(rows) + 2), Constraint::Fill(1)]).areas(area)
    }

    fn why_empty(&self) -> &str {
        match (&self.trouble, &self.reading) {
            (Some(why), _) => why,
            (None, None) => "Reading the change…",
            (None, Some(reading)) if reading.is_since_review() == Some(true) => {
                "Nothing has changed since your last review. i shows the whole change."
            }
            (None, Some(_)) => "No changes.",
        }
    }

    /// Where room is short, the title gives way to the facts, and the size to the rest of them.
    fn heading(&self, model: &Model, width: usize) -> Line<'static> {
        let mut facts = Vec::new();
        if let Some(ask) = self.ask(model) {
            if let Some(verdict) = ask.verdict {
                facts.push(card::verdict(verdict));
            }
            if let Some(prospects) = &ask.prospects {
                if !prospects.warnings.is_empty() {
                    facts.push(Span::styled(text::count(prospects.warnings.len(), "warning"), WARN));
                }
                if let count @ 1.. = self.untested(model).len() {
                    facts.push(Span::styled(format!("{count} untested"), WARN));
                }
                if !prospects.conflicts.is_empty() {
                    facts.push(Span::styled("conflicts", BAD));
                }
            }
        } else if let Some(task) = model.task(self.task) {
            facts.push(task.shown_state().to_string().replace('_', " ").into());
        }
        if let Some(reading) = &self.reading {
            match reading.is_since_review() {
                Some(true) if width < NARROW.into() => facts.push(Span::styled("since review", ACCENT)),
                Some(true) => facts.push(Span::styled("since your last review", ACCENT)),
                Some(false) => facts.push(Span::styled("whole change", ACCENT)),
                None => {}
            }
            let size = Span::raw(reading.changes().size().to_string());
            if facts.iter().chain([&size]).map(|fact| fact.width() + 3).sum::<usize>() + 16 <= width {
                facts.push(size);
            }
        }

        let end = facts.into_iter().flat_map(|fact| [Span::styled(" · ", DIM), fact]).skip(1);
        let end = ["  ".into()].into_iter().chain(end).chain([" ".into()]).collect();
        let title = model.task(self.task).map_or("", |task| &task.title);
        list::line(vec![Span::styled(format!(" {} ", model.name_of(self.task)), KEY)], title, BOLD, end, width)
    }
}

/// What is easily missed or misread in the change since the last review.
fn caveats(reading: &Reading) -> Vec<String> {
    let mut caveats = Vec::new();
    if reading.is_since_review() != Some(true) {
        return caveats;
    }
    if let unread @ 1.. = reading.unread_elsewhere() {
        caveats.push(format!("i shows {} from before.", text::count(unread, "unread file")));
    }
    if !reading.review.resolved.is_empty() {
        caveats.push("Removed conflict markers show how a conflict was resolved.".into());
    }
    caveats
}

/// A row for each, and first those that seem not to have been heeded.
fn earlier_comments(earlier: &[EarlierComment], body: Rect) -> Vec<Line<'static>> {
    let width = usize::from(body.width);
    let most = usize::from(body.height / 5).max(1);
    let mut sorted: Vec<_> = earlier.iter().collect();
    sorted.sort_by_key(|earlier| earlier.fate);
    let row = |earlier: &&EarlierComment| {
        let (mark, style, short) = match earlier.fate {
            Fate::Changed => (" ✓ ", GOOD, "changed"),
            Fate::AddedBeside => (" + ", Style::new(), "added to"),
            Fate::Unchanged => (" ! ", WARN, "unchanged"),
        };
        let place = files::shorten(&earlier.comment.place.to_string(), width / 3);
        let fate = if width < NARROW.into() { short } else { earlier.describe_fate() };
        let lead = vec![Span::styled(mark, style), Span::styled(format!("{place}  "), DIM)];
        list::line(lead, &earlier.comment.text, Style::new(), vec![Span::styled(format!("  {fate} "), style)], width)
    };

    let shown = if sorted.len() > most { most - 1 } else { sorted.len() };
    let mut rows: Vec<_> = sorted[..shown].iter().map(row).collect();
    if shown < sorted.len() {
        let rest = text::count(sorted.len() - shown, "more earlier comment");
        rows.push(Span::styled(format!("   {rest}, each in its file"), DIM).into());
    }
    rows
}

fn draw_sheet(frame: &mut Frame, area: Rect, sheet: &mut Sheet, place: &str, is_focused: bool) {
    let size = sheet.file.size();
    let size = if size.is_empty() { size } else { format!(" · {size}") };
    let name = files::shorten(&sheet.file.path, usize::from(area.width).saturating_sub(4 + size.width()));
    let inside = frame::border(frame, area, &format!("{name}{size}"), is_focused);
    if inside.is_empty() {
        return;
    }
    sheet.page.draw(inside, frame.buffer_mut());
    frame::footnote(frame, area, &if sheet.page.has_more_below() { format!("↓ more · {place}") } else { place.into() });

    let (Some(cursor), Some(selected)) = (sheet.page.cursor(), sheet.selected()) else { return };
    for (index, rows) in sheet.page.in_view().into_iter().filter(|(index, _)| selected.contains(index)) {
        let gutter = (sheet.page.items()[index].gutter(inside.width.into()) as u16).min(rows.width);
        if index == cursor {
            frame.render_widget(list::pointer(true), Rect { width: 1, height: 1, ..rows });
        }
        if is_focused {
            let style = SELECTED.fg(Color::Reset).remove_modifier(Modifier::DIM);
            frame.buffer_mut().set_style(Rect { width: gutter, ..rows }, style);
        }
    }
}
