//! The list of a change's files, with their read marks, comments and sizes.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use crate::clients::tui::review::{ListedFile, Reading};
use crate::clients::tui::widgets::list::{self, Row, Targets};
use crate::clients::tui::widgets::theme::{ACCENT, BAD, DIM, GOOD};
use crate::pure::domain::Comment;
use crate::pure::text;
use crate::pure::view::FileChange;

pub fn draw(
    frame: &mut Frame,
    area: Rect,
    reading: &Reading,
    comments: &[Comment],
    is_focused: bool,
) -> Targets<usize> {
    let width = usize::from(area.width.saturating_sub(2));
    let height = usize::from(area.height);
    let near = reading.files.iter().enumerate().skip(reading.current.saturating_sub(height)).take(2 * height + 1);
    let row = |(index, listed): (usize, &ListedFile)| {
        let file = &listed.file;
        let is_selected = index == reading.current;
        let mark = if listed.is_read { Span::styled("✓ ", GOOD) } else { "  ".into() };
        let mut end = match comments.iter().filter(|comment| comment.place.path == file.path).count() {
            0 => Vec::new(),
            count => vec![Span::styled(format!(" ✎{count}"), ACCENT)],
        };
        end.extend(size(file));
        let room = width.saturating_sub(3 + end.iter().map(Span::width).sum::<usize>());
        let style = if listed.is_read || file.is_generated { DIM } else { Style::new() };
        let line = list::line(vec![list::pointer(is_selected), mark], &shorten(&file.path, room), style, end, width);
        Row { line, target: Some(index), is_selected }
    };

    let read = reading.files.iter().filter(|listed| listed.is_read).count();
    let title = format!("Files · {read} of {} read", reading.files.len());
    list::draw(frame, area, &title, is_focused, near.map(row).collect())
}

/// A path in this many columns. Its start goes first, since its end says most.
pub fn shorten(path: &str, width: usize) -> String {
    let path = text::name(path);
    if path.width() <= width {
        return path;
    }
    let mut tails = path.char_indices().map(|(start, _)| &path[start..]);
    format!("…{}", tails.find(|tail| tail.width() < width).unwrap_or_default())
}

fn size(file: &FileChange) -> Vec<Span<'static>> {
    let style = |word: &str| match word.as_bytes() {
        [b'+', ..] => GOOD,
        [b'-', ..] => BAD,
        _ => DIM,
    };
    let size = file.size();
    size.split(' ').map(|word| Span::styled(format!(" {word}"), style(word))).chain([" ".into()]).collect()
}
