//! What a vote's events do to the author's task.

use super::event::VoteEvent;
use super::{Tally, Vote};
use crate::pure::domain::task::Task;

impl Task {
    pub(in crate::pure::domain) fn fold_vote(&mut self, event: &VoteEvent) {
        match event {
            VoteEvent::VoteOpened { vote } => {
                if let Some(work) = self.stage.work_mut() {
                    work.vote = Some(vote.clone());
                }
            }
            VoteEvent::Voted { reviewer, ballot } => self.edit_vote(|vote| {
                for member in vote.members.iter_mut().filter(|member| member.task == *reviewer) {
                    member.ballot = Some(ballot.clone());
                }
            }),
            VoteEvent::VoteSettled { tally } => {
                self.setbacks.votes_lost += u32::from(*tally == Tally::Failed);
                self.edit_vote(|vote| vote.tally = Some(*tally));
            }
            VoteEvent::Ruled { for_author } => self.edit_vote(|vote| vote.overruled = *for_author),
            VoteEvent::RulingReceived { by } => self.remarks.push(format!("The ruling on the vote reached {by}.")),
        }
    }

    fn edit_vote(&mut self, edit: impl FnOnce(&mut Vote)) {
        if let Some(vote) = self.stage.work_mut().and_then(|work| work.vote.as_mut()) {
            edit(vote);
        }
    }
}
