//! The things that output is made of, and how each is drawn.

use std::borrow::Cow;

use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::clients::tui::widgets::theme::{ACCENT, BAD, BOLD, DIM, GOOD, WARN};
use crate::clients::tui::widgets::{markdown, page, wrap};
use crate::pure::harness::ToolResult;
use crate::pure::signal::{Kind, Reading};
use crate::pure::text;

pub enum Item {
    /// The agent's words.
    Prose(markdown::Block),
    /// A line of the human's.
    Human(String),
    Fold(Box<Fold>),
    /// A line of bgsup's own, or of a check's.
    Note(String, Style),
}

/// One line, which opens.
pub struct Fold {
    pub content: FoldContent,
    pub is_open: bool,
}

pub enum FoldContent {
    Tool { id: String, line: String, result: Option<ToolResult> },
    Block(Reading),
}

impl Item {
    pub fn fold(content: FoldContent) -> Item {
        Item::Fold(Fold { content, is_open: false }.into())
    }
}

impl FoldContent {
    fn headline(&self) -> Cow<'_, str> {
        match self {
            FoldContent::Tool { line, .. } => line.into(),
            FoldContent::Block(Err(block)) => format!("Unreadable block: {}", block.reason).into(),
            FoldContent::Block(Ok(signal)) => {
                let kind = match signal.kind {
                    Kind::ClarificationNeeded => "Question",
                    Kind::StopWork => "Blocker",
                    Kind::DelegateWork => "Delegation",
                    Kind::CompletionReport => "Report",
                };
                format!("{kind}: {}", signal.gist()).into()
            }
        }
    }

    fn body(&self) -> &str {
        match self {
            FoldContent::Tool { result: Some(result), .. } if result.output.is_empty() => "(no output)",
            FoldContent::Tool { result: Some(result), .. } => &result.output,
            FoldContent::Tool { result: None, .. } => "(no result is recorded)",
            FoldContent::Block(Ok(signal)) => &signal.raw,
            FoldContent::Block(Err(block)) => &block.raw,
        }
    }

    fn outcome(&self) -> Span<'static> {
        match self {
            FoldContent::Tool { result: Some(result), .. } => match result.has_failed {
                Some(true) => Span::styled(format!(" {} {}", result.mark(), result.outcome()), BAD),
                Some(false) => Span::styled(format!(" {}", result.mark()), GOOD),
                None => Span::default(),
            },
            _ => Span::default(),
        }
    }
}

impl Fold {
    fn rows(&self, width: usize) -> Vec<Line<'static>> {
        let headline = self.content.headline();
        let outcome = self.content.outcome();
        let style = if let FoldContent::Block(Err(_)) = self.content { WARN } else { ACCENT };
        if !self.is_open {
            let words = text::one_line(&headline, width.saturating_sub(2 + outcome.width()));
            return vec![vec![Span::styled(format!("▸ {words}"), style), outcome].into()];
        }
        let mut rows = wrap::words(vec![Span::styled(format!("▾ {headline}"), style), outcome].into(), width);
        let body =
            self.content.body().lines().flat_map(|line| wrap::code(line.to_owned().into(), width.saturating_sub(2)));
        rows.extend(wrap::barred(&Span::styled("│ ", DIM), body.collect()));
        rows
    }
}

impl page::PageItem for Item {
    fn rows(&self, width: usize) -> Vec<Line<'static>> {
        match self {
            Item::Prose(block) => block.rows(width),
            Item::Human(line) => {
                let rows = wrap::words(Line::styled(line.clone(), BOLD), width.saturating_sub(2));
                wrap::barred(&Span::styled("» ", ACCENT), rows)
            }
            Item::Fold(fold) => fold.rows(width),
            Item::Note(line, style) => wrap::words(Line::styled(line.clone(), *style), width),
        }
    }

    fn plain(&self) -> Cow<'_, str> {
        match self {
            Item::Prose(block) => block.source().into(),
            Item::Human(line) | Item::Note(line, _) => line.into(),
            Item::Fold(fold) => format!("{}\n{}", fold.content.headline(), fold.content.body()).into(),
        }
    }

    fn takes_cursor(&self) -> bool {
        matches!(self, Item::Fold(_))
    }
}
