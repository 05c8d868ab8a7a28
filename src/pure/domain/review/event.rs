//! What the human notes while reading a task's change.

use serde::{Deserialize, Serialize};

use super::{Comment, Review};
use crate::pure::domain::id::CommentId;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ReviewEvent {
    /// A new comment, or a new text for one.
    Commented {
        comment: Comment,
    },
    Uncommented {
        comment: CommentId,
    },
    /// Without a version, the mark is taken off.
    MarkedRead {
        path: String,
        version: Option<String>,
    },
}

impl Review {
    pub(in crate::pure::domain) fn fold(&mut self, event: &ReviewEvent) {
        match event {
            ReviewEvent::Commented { comment } => {
                self.comments_made = self.comments_made.max(comment.id.0);
                match self.comments.iter_mut().find(|old| old.id == comment.id) {
                    Some(old) => *old = comment.clone(),
                    None => self.comments.push(comment.clone()),
                }
            }
            ReviewEvent::Uncommented { comment } => self.comments.retain(|other| other.id != *comment),
            ReviewEvent::MarkedRead { path, version: Some(version) } => {
                self.read.insert(path.clone(), version.clone());
            }
            ReviewEvent::MarkedRead { path, version: None } => {
                self.read.remove(path);
            }
        }
    }
}
