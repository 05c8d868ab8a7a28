//! The markup within one line of Markdown.

use std::borrow::Cow;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};

use super::theme::{ACCENT, DIM};

pub fn inline(line: &str) -> Line<'static> {
    let body = line.trim_start();
    let mut spans = vec![Span::raw(line[..line.len() - body.len()].to_owned())];
    let mut styles = vec![Style::new()];
    for (event, range) in Parser::new(body).into_offset_iter() {
        let style = styles.last().copied().unwrap_or_default();
        match event {
            // A link's address matters as much as its words.
            Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::CodeBlock(_)) => {
                return Line::raw(line.to_owned());
            }
            // Among programmers, `__init__.py` is far more often a name than an emphasis.
            Event::Start(tag @ (Tag::Strong | Tag::Emphasis)) if body[range.clone()].starts_with('_') => {
                spans.push(Span::styled(underscores(tag.to_end()), style));
                styles.push(style);
            }
            Event::End(tag @ (TagEnd::Strong | TagEnd::Emphasis)) if body[range.clone()].starts_with('_') => {
                spans.push(Span::styled(underscores(tag), style));
                styles.pop();
            }
            Event::Start(tag) => {
                spans.push(opening(&tag, &body[range]));
                styles.push(style.add_modifier(match tag {
                    Tag::Heading { .. } | Tag::Strong => Modifier::BOLD,
                    Tag::Emphasis => Modifier::ITALIC,
                    _ => Modifier::empty(),
                }));
            }
            Event::End(_) => {
                styles.pop();
            }
            Event::Code(code) => spans.push(Span::styled(code.into_string(), style.patch(ACCENT))),
            Event::Text(words) | Event::Html(words) | Event::InlineHtml(words) => {
                spans.push(Span::styled(words.into_string(), style))
            }
            _ => spans.push(Span::styled(body[range].to_owned(), DIM)),
        }
    }
    if spans.len() == 1 { Line::raw(line.to_owned()) } else { spans.into() }
}

/// What stands for a list's or a quote's marker.
fn opening(tag: &Tag, source: &str) -> Span<'static> {
    let marker: Cow<str> = match tag {
        Tag::Item if source.starts_with(char::is_numeric) => {
            format!("{} ", source.split(' ').next().unwrap_or_default()).into()
        }
        Tag::Item => "• ".into(),
        Tag::BlockQuote(_) => return Span::styled("│ ", DIM),
        _ => "".into(),
    };
    Span::raw(marker)
}

fn underscores(tag: TagEnd) -> &'static str {
    if tag == TagEnd::Strong { "__" } else { "_" }
}

#[test]
fn markup_is_drawn_and_names_keep_their_underscores() {
    let line = inline("- **See** pkg/__init__.py and _private_, not `a_b`");
    assert_eq!(line.to_string(), "• See pkg/__init__.py and _private_, not a_b");
}
