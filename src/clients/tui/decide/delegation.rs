//! The form that changes a delegation before it starts.

use super::decision;
use crate::clients::tui::form::Form;
use crate::clients::tui::model::Model;
use crate::clients::tui::view::Flow;
use crate::clients::tui::widgets::fields::Field;
use crate::pure::domain::{Approval, Caps, Decision, Measure, Usd};
use crate::pure::view::AskView;

const AGENT: usize = 1;
/// These follow the agent.
const CAPS: [(&str, Measure); 3] = [("Tokens", Measure::Tokens), ("Dollars", Measure::Usd), ("Time", Measure::Time)];

pub fn form(ask: &AskView, caps: &Caps, model: &mut Model) -> Flow {
    let id = ask.id;
    let task = Field::text("Task", ask.signal.as_ref().map_or("", |signal| signal.gist()), "");
    let agents = model.project.board.agents.iter().map(|agent| agent.name.to_string()).collect();
    let cap_field = |(label, measure): (&'static str, Measure)| {
        let cap = caps.get(&measure).map(|cap| exact(measure, *cap)).unwrap_or_default();
        Field::text(label, &cap, "no cap of its own")
    };
    let fields = [task, Field::choice("Agent", agents, &ask.agent)].into_iter().chain(CAPS.map(cap_field)).collect();

    let form = Form::new(format!("{id}: edit, then start it"), fields, move |fields, _| {
        let mut caps = Caps::default();
        for ((_, measure), index) in CAPS.into_iter().zip(AGENT + 1..) {
            if let Some(typed) = fields.filled(index) {
                caps.insert(measure, measure.parse(&typed)?);
            }
        }
        let prompt = Some(fields.required()?);
        let agent = fields.filled(AGENT);
        let approval = Approval { prompt, agent, caps, ..Approval::default() };
        Ok(Some(decision(id, Decision::Approve(approval), "start it, as edited")))
    });
    form.open(format!("delegation {id}"), model)
}

/// Not rounded, so that a cap that is left alone stays what it was.
fn exact(measure: Measure, cap: i64) -> String {
    match measure {
        Measure::Usd => Usd(cap).dollars().to_string(),
        Measure::Time => format!("{}s", cap / 1000),
        _ => cap.to_string(),
    }
}
