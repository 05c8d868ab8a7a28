//! The pieces that a card is made of.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Part {
    Field {
        label: String,
        text: String,
    },
    /// An agent's message, in Markdown.
    Prose {
        label: String,
        text: String,
    },
    /// The same, when it is all that the ask is about.
    Document(String),
    /// Shown line for line.
    Verbatim {
        label: String,
        text: String,
    },
    /// The same, of a text whose end says most.
    Log {
        label: String,
        text: String,
    },
    /// Lines whose columns are aligned.
    Table {
        label: String,
        lines: Vec<String>,
    },
    Diff(String),
    /// A review's verdict, with these facts beside it.
    Verdict(String),
    /// The place of the findings.
    Evidence,
    Warning(String),
}

impl Part {
    pub(super) fn field(label: &str, text: impl Into<String>) -> Part {
        Part::Field { label: label.into(), text: text.into() }
    }

    pub(super) fn verbatim(label: &str, text: &str) -> Option<Part> {
        if text.is_empty() { None } else { Some(Part::Verbatim { label: label.into(), text: text.into() }) }
    }

    pub(super) fn prose(label: &str, text: &str) -> Option<Part> {
        if text.is_empty() { None } else { Some(Part::Prose { label: label.into(), text: text.into() }) }
    }
}
