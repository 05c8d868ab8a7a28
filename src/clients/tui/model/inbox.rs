//! The inbox over all projects: its order, which holds still while the human works through it, and their marks.

use std::collections::{HashMap, HashSet};

use jiff::{SignedDuration, Timestamp};

use super::Model;
use super::projects::{In, ProjectModel};
use crate::pure::domain::AskId;
use crate::pure::view::AskView;

/// How long after a key or a click the rows keep their places.
const HOLD: SignedDuration = SignedDuration::from_secs(30);

#[derive(Default)]
pub struct Inbox {
    /// Where each row was at the last key. New ones go below them.
    places: HashMap<In<AskId>, usize>,
    held_until: Timestamp,
    /// Some may have been closed since.
    pub marked: HashSet<In<AskId>>,
}

impl Model {
    /// The asks of the projects that are shown, in one order.
    pub fn asks(&self) -> Vec<(&ProjectModel, &AskView)> {
        let of = |project| ProjectModel::inbox(project).map(move |ask| (project, ask));
        let mut asks: Vec<_> = self.shown().into_iter().flat_map(of).filter(|(_, ask)| ask.leads_its_row()).collect();
        let is_held = self.now < self.inbox.held_until;
        asks.sort_by_key(|(project, ask)| {
            let place = self.inbox.places.get(&In(project.id, ask.id)).filter(|_| is_held);
            (self.is_out_of_reach(project), place.copied().unwrap_or(usize::MAX), ask.urgency, ask.raised)
        });
        // An attempt that the human has turned to takes the row that it shares.
        if let Some(shown) = self.shown_ask()
            && let Some((_, row)) =
                asks.iter_mut().find(|(project, ask)| project.id == self.project.id && ask.id == shown.leader)
        {
            *row = shown;
        }
        asks
    }

    pub fn ask_ids(&self) -> Vec<In<AskId>> {
        self.asks().into_iter().map(|(project, ask)| In(project.id, ask.id)).collect()
    }

    /// The human's hand is on the inbox.
    pub fn hold_order(&mut self) {
        self.inbox.places = self.asks().into_iter().map(|(project, ask)| In(project.id, ask.leader)).zip(0..).collect();
        self.inbox.held_until = self.now + HOLD;
        self.selection.is_untouched = false;
    }

    pub fn release_order(&mut self) {
        self.inbox.places.clear();
    }

    pub fn marked(&self) -> Vec<(&ProjectModel, &AskView)> {
        let mut asks = self.asks();
        asks.retain(|(project, ask)| self.inbox.marked.contains(&In(project.id, ask.id)));
        asks
    }
}
