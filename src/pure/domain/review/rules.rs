//! The human's comments on a task's change, and their marks on the files that they have read.

use super::event::ReviewEvent;
use super::{Comment, Location};
use crate::pure::domain::command::Rejection;
use crate::pure::domain::draft::{Draft, RuleResult, check_text, refuse};
use crate::pure::domain::event::Event;
use crate::pure::domain::id::{CommentId, TaskId};
use crate::pure::limits;

impl Draft<'_> {
    pub fn comment(&mut self, id: TaskId, place: Location, text: String) -> RuleResult {
        let next = CommentId::new(self.unfinished(id)?.review.comments_made + 1);
        self.save_comment(id, Comment { id: next, place, text })
    }

    pub fn edit_comment(&mut self, id: TaskId, comment: CommentId, text: String) -> RuleResult {
        let old = self.unsent_comment(id, comment)?;
        self.save_comment(id, Comment { text, ..old })
    }

    pub fn delete_comment(&mut self, id: TaskId, comment: CommentId) -> RuleResult {
        self.unsent_comment(id, comment)?;
        self.emit(Event::Review(id, ReviewEvent::Uncommented { comment }));
        Ok(())
    }

    /// The human may have edited or deleted one meanwhile.
    pub fn move_comments(&mut self, id: TaskId, moved: Vec<Comment>) {
        for Comment { id: comment, place, .. } in moved {
            if let Ok(old) = self.unsent_comment(id, comment) {
                self.emit(Event::Review(id, ReviewEvent::Commented { comment: Comment { place, ..old } }));
            }
        }
    }

    pub fn mark_read(&mut self, id: TaskId, path: String, version: Option<String>) -> RuleResult {
        let task = self.state.find_task(id)?;
        if !task.has_ended() && task.review.read.get(&path) != version.as_ref() {
            self.emit(Event::Review(id, ReviewEvent::MarkedRead { path, version }));
        }
        Ok(())
    }

    fn save_comment(&mut self, id: TaskId, comment: Comment) -> RuleResult {
        check_text("comment", &comment.text)?;
        if self.task(id).is_reviewer() {
            refuse!("{id} is a reviewer, and has no change of its own; comment on the author's");
        }
        self.emit(Event::Review(id, ReviewEvent::Commented { comment }));

        let size = |comment: &Comment| comment.text.len() + comment.place.quote.len();
        if self.task(id).review.comments.iter().map(size).sum::<usize>() > limits::PROMPT {
            refuse!("the comments on {id} would be larger than the limit of 512 KiB; send these back first");
        }
        Ok(())
    }

    fn unsent_comment(&self, id: TaskId, comment: CommentId) -> Result<Comment, Rejection> {
        match self.unfinished(id)?.review.find_comment(comment) {
            Some(found) => Ok(found.clone()),
            None => refuse!("{id} has no unsent comment {comment}; `bgsup comment {id}` lists them"),
        }
    }
}
