//! What an event does to the record of a task's reviews.

use crate::pure::domain::{Actor, Comeback, Comment, Decision, Event, Preparation, Review, Round, Span, Subject};

impl Review {
    pub(super) fn apply(&mut self, actor: &Actor, event: &Event) {
        match event {
            Event::Commented { comment, .. } => {
                self.comments_made = self.comments_made.max(comment.id.0);
                match self.comments.iter_mut().find(|old| old.id == comment.id) {
                    Some(old) => *old = comment.clone(),
                    None => self.comments.push(comment.clone()),
                }
            }
            Event::Uncommented { comment, .. } => self.comments.retain(|other| other.id != *comment),
            Event::MarkedRead { path, version: Some(version), .. } => {
                self.read.insert(path.clone(), version.clone());
            }
            Event::MarkedRead { path, version: None, .. } => {
                self.read.remove(path);
            }

            Event::Asked { subject: Subject::Review, .. } => self.came_back = self.next.replace(Comeback::Reworked),
            Event::Recalled { .. } if *actor == Actor::Human => self.comes_back(Comeback::Messaged),
            Event::Rechecking { .. } if *actor == Actor::Human => self.comes_back(Comeback::Rechecked),
            Event::Rechecking { .. } => self.comes_back(Comeback::Rewritten),
            Event::Rewinding { turn, .. } if self.next.is_some() => self.next = Some(Comeback::Rewound(*turn)),
            Event::Outdated { .. } => self.comes_back(Comeback::Changed),
            Event::Returned { .. } => self.comes_back(Comeback::FailedOnTarget),
            Event::PreparationNeeded { preparation: Preparation::CatchUp, .. } => self.comes_back(Comeback::Conflicted),

            Event::Ended { .. } => self.read.clear(),
            Event::Reopened { .. } => *self = Review { comments_made: self.comments_made, ..Review::default() },
            Event::Undone { .. } => {
                *self = Review { comments_made: self.comments_made, next: Some(Comeback::Undone), ..Review::default() };
            }
            _ => {}
        }

        let is_rewritten = matches!(event, Event::Rechecking { .. }) && *actor != Actor::Human;
        let voids_acceptance = is_rewritten || matches!(event, Event::Recalled { .. } | Event::Outdated { .. });
        if voids_acceptance && let Some(span) = self.accepted.take() {
            self.end_round(Some(span), Vec::new());
        }
    }

    /// The human has decided the review of this version.
    pub(super) fn judged(&mut self, decision: &Decision, span: Option<Span>) {
        if let Decision::Reject(reason) = decision {
            self.accepted = None;
            self.next = Some(Comeback::SentBack(reason.clone()));
            let comments = std::mem::take(&mut self.comments);
            self.end_round(span, comments);
        } else {
            self.accepted = span;
        }
    }

    pub(super) fn end_round(&mut self, span: Option<Span>, comments: Vec<Comment>) {
        let older = self.last_round.take().map(|round| [round.older, round.comments].concat()).unwrap_or_default();
        self.last_round = Some(Round { span, comments, older });
    }

    /// A rejection explains whatever follows it, and work that was never reviewed does not come back.
    fn comes_back(&mut self, why: Comeback) {
        if !matches!(self.next, None | Some(Comeback::SentBack(_))) {
            self.next = Some(why);
        }
    }
}
