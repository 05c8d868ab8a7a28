//! How an event takes a task from one stage to the next.

use std::sync::Arc;

use crate::pure::domain::{Actor, Event, Landing, Stage, Step, Work};

impl Stage {
    /// An event that does not fit the stage leaves it as it is.
    pub(super) fn after(self, actor: &Actor, event: &Event) -> Stage {
        match (self, event) {
            (Stage::Ended(_, reached), Event::Accepted { .. } | Event::PlanClosing { .. }) => {
                reached.after(actor, event)
            }
            (Stage::Ended(_, reached), Event::Undone { .. }) => {
                reached.work().cloned().map_or(Stage::Working, Stage::Rechecking)
            }
            (Stage::Ended(..), Event::Reopened { .. }) => Stage::Working,
            // In a journal of format 1, a cancelled task's merge may have gone through all the same.
            (Stage::Ended(end, reached), Event::Landed { .. }) => Stage::Ended(end, reached.after(actor, event).into()),
            (ended @ Stage::Ended(..), _) => ended,
            (reached, Event::Ended { end, .. }) => Stage::Ended(*end, reached.into()),

            (_, Event::Delivered { delivery, .. }) => Stage::Inspecting(delivery.clone()),
            (_, Event::Recalled { .. }) => Stage::Working,
            (stage, Event::Outdated { .. } | Event::PlanClosing { .. }) => {
                stage.delivery().cloned().map_or(Stage::Working, Stage::Inspecting)
            }

            (Stage::Inspecting(delivery), Event::Inspected { evidence, .. }) => {
                Stage::Reviewing(Work { delivery, evidence: evidence.clone(), vote: None })
            }
            (Stage::Rechecking(work), Event::Inspected { evidence, .. }) => {
                Stage::Reviewing(Work { evidence: evidence.clone(), ..work })
            }
            (Stage::Landing(work, landing), Event::Inspected { evidence, .. }) => {
                Stage::Landing(Work { evidence: evidence.clone(), ..work }, Landing { step: Step::Queued, ..landing })
            }
            (Stage::Reviewing(work) | Stage::Landing(work, _), Event::Rechecking { .. }) => Stage::Rechecking(work),

            (Stage::Reviewing(work) | Stage::Landing(work, _), Event::Accepted { land, .. }) => {
                let landing = Landing {
                    land: *land,
                    overrides_stop: *actor == Actor::Human,
                    accepted: Arc::clone(&work.evidence),
                    step: Step::Queued,
                    batch: Vec::new(),
                    largest_batch: usize::MAX,
                };
                Stage::Landing(work, landing)
            }
            (Stage::Landing(work, landing), Event::Paused { .. } | Event::Held) => {
                Stage::Landing(work, Landing { overrides_stop: false, ..landing })
            }
            (Stage::Landing(work, landing), Event::Stepped { step, .. }) => {
                Stage::Landing(work, Landing { step: step.clone(), ..landing })
            }
            (Stage::Landing(work, landing), Event::Batched { ahead, .. }) => {
                Stage::Landing(work, Landing { batch: ahead.clone(), ..landing })
            }
            (Stage::Landing(work, landing), Event::Split { largest, .. }) => {
                Stage::Landing(work, Landing { batch: Vec::new(), largest_batch: *largest, ..landing })
            }
            (Stage::Landing(work, landing), Event::Landed { merge, .. }) => {
                Stage::Landing(work, Landing { step: Step::Landed(merge.commit.clone()), ..landing })
            }
            (Stage::Landing(work, _), Event::Returned { .. }) => Stage::Reviewing(work),

            (stage, _) => stage,
        }
    }
}
