//! Tells the core when a target whose `target` ask is open has moved, so that it is checked again.

use tracing::warn;

use super::blocking::in_time;
use super::engine::{Engine, Handle};
use crate::pure::domain::Observation;

pub async fn refresh(engine: &Handle) {
    let watched = |engine: &mut Engine| {
        let targets: Vec<_> =
            engine.state.watched_targets().map(|(branch, red)| (branch.clone(), red.witness)).collect();
        targets.into_iter().map(|(branch, witness)| (branch, engine.context(witness))).collect::<Vec<_>>()
    };
    for (branch, context) in engine.with(watched).await {
        match in_time(context, move |context| Ok((context.tip_of(&branch)?, branch))).await {
            Ok((tip, branch)) => engine.with(|engine| engine.observe(Observation::TargetSeen(branch, tip))).await,
            Err(error) => warn!("cannot look at a target whose checks fail: {error}"),
        }
    }
}
