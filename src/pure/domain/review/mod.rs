//! The human's side of a task's reviews: their comments, what they have read, and the last version that they judged.

pub mod event;
mod rules;

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::evidence::Span;
use super::id::{CommentId, TaskId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Review {
    /// They go to the agent with the next rejection.
    pub comments: Vec<Comment>,
    /// The commit or tree of the work that was last inspected, to whose lines they refer.
    pub inspected: Option<String>,
    /// How many comments there have ever been, so that no id is used twice.
    pub comments_made: u32,
    /// The files that are marked as read, each with the version of its change that was.
    pub read: BTreeMap<String, String>,
    /// The last version that the human judged and that did not land.
    pub last_round: Option<Round>,
    /// The version that the human accepted, while it is on its way.
    pub accepted: Option<Span>,
    /// Why the latest review was raised, unless it was the first.
    pub came_back: Option<ReturnReason>,
    /// Why the next one will be. `None` before the first.
    pub next: Option<ReturnReason>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// `None` where changes are not measured.
    pub span: Option<Span>,
    pub comments: Vec<Comment>,
    /// Those of the rounds before it.
    pub older: Vec<Comment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    pub id: CommentId,
    pub place: Location,
    pub text: String,
}

/// A reason or a comment, kept to tell when it is given again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Correction {
    pub task: TaskId,
    /// How many turns that task had had.
    pub turn: u32,
    pub text: String,
}

/// What a comment is about.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Location {
    /// From the top of the checkout.
    pub path: String,
    /// In the agent's version of the file. A removed line counts as the one that follows it. `None` is the whole file.
    pub lines: Option<LineRange>,
    /// Those lines as the human saw them. If one was a removed line, each has its sign in front, as in a diff.
    pub quote: String,
}

/// Counted from 1, with both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LineRange {
    pub first: u32,
    pub last: u32,
}

/// Why work is before the human once more.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ReturnReason {
    /// With the reason, which may be empty.
    SentBack(String),
    Messaged,
    Rechecked,
    /// Its files were not those of the review.
    Changed,
    FailedOnTarget,
    Conflicted,
    /// A hook changed it after it was accepted.
    Rewritten,
    Undone,
    /// To this turn.
    Rewound(u32),
    /// The agent took it up again for a reason of its own, such as a note.
    Reworked,
}

impl Review {
    pub fn find_comment(&self, id: CommentId) -> Option<&Comment> {
        self.comments.iter().find(|comment| comment.id == id)
    }

    pub fn send_back(&mut self, span: Option<Span>, reason: String) {
        self.accepted = None;
        self.next = Some(ReturnReason::SentBack(reason));
        let comments = std::mem::take(&mut self.comments);
        self.end_round(span, comments);
    }

    /// The version that the human accepted will not land as it is.
    pub fn void_acceptance(&mut self) {
        if let Some(span) = self.accepted.take() {
            self.end_round(Some(span), Vec::new());
        }
    }

    pub fn end_round(&mut self, span: Option<Span>, comments: Vec<Comment>) {
        let older = self.last_round.take().map(|round| [round.older, round.comments].concat()).unwrap_or_default();
        self.last_round = Some(Round { span, comments, older });
    }

    /// A rejection explains whatever follows it, and work that was never reviewed does not come back.
    pub fn comes_back(&mut self, why: ReturnReason) {
        if !matches!(self.next, None | Some(ReturnReason::SentBack(_))) {
            self.next = Some(why);
        }
    }

    pub fn start_over(&mut self, next: Option<ReturnReason>) {
        *self = Review { comments_made: self.comments_made, next, ..Review::default() };
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.lines {
            None => write!(f, "{}", self.path),
            Some(LineRange { first, last }) if first == last => write!(f, "{}:{first}", self.path),
            Some(LineRange { first, last }) => write!(f, "{}:{first}-{last}", self.path),
        }
    }
}
