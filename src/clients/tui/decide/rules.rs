//! Saving rules from a permission: one for its tool, or one for each uncovered part of its command.

use super::decision;
use crate::clients::tui::form::{Form, Purpose};
use crate::clients::tui::message::Call;
use crate::clients::tui::model::Model;
use crate::clients::tui::view::Flow;
use crate::clients::tui::widgets::fields::{Field, Fields};
use crate::pure::domain::{Approval, AskId, Decision, Rule};
use crate::pure::text;
use crate::pure::view::AskView;

const PREFIXES: usize = 0;
const SCOPE: usize = 1;
const FOR_PROJECT: &str = "this project";
const FOR_TASK: &str = "only this task";

struct Prefixes {
    ask: AskId,
    suggested: String,
    offered: Vec<Rule>,
}

pub fn offer(ask: &AskView, model: &mut Model) -> Flow {
    let id = ask.id;
    let rules = &ask.offer.always;
    let prefixes: Vec<_> = rules.iter().filter_map(|rule| rule.prefix.as_deref()).collect();
    if prefixes.is_empty() {
        let approval = Approval { always: true, ..Approval::default() };
        model.call(decision(id, Decision::Approve(approval), &format!("always allow {}", text::list(rules))));
        return Flow::Stay;
    }

    let fields = Fields::from_iter([
        Field::text("Commands", &prefixes.join("\n"), "a command or its first words, one a line"),
        Field::choice("In", vec![FOR_PROJECT.into(), FOR_TASK.into()], FOR_PROJECT),
    ]);
    let purpose = Prefixes { ask: id, suggested: fields.value(PREFIXES), offered: rules.clone() };
    let form = Form::with_purpose(format!("{id}: always allow"), fields, purpose);
    form.verb("allow").open(format!("rule for {id}"), model)
}

impl Purpose for Prefixes {
    fn send(&self, fields: &Fields, _: &mut Model) -> Result<Option<Call>, String> {
        let typed = fields.required()?;
        let said = format!("always allow `{}`", typed.replace('\n', "`, `"));
        // A suggestion may have a line break of its own.
        let prefix = (typed != self.suggested).then_some(typed);
        let for_task = fields.value(SCOPE) == FOR_TASK;
        let approval = Approval { always: true, prefix, edits_offer: true, for_task, ..Approval::default() };
        Ok(Some(decision(self.ask, Decision::Approve(approval), &said)))
    }

    fn warning(&self, fields: &Fields) -> Option<String> {
        Rule::typed(&fields.value(PREFIXES), &self.offered).iter().find_map(Rule::warning)
    }

    fn advice(&self, fields: &Fields) -> Option<String> {
        let rules = text::list(Rule::typed(&fields.value(PREFIXES), &self.offered));
        Some(format!("This allows {}. A line that you shorten allows any words after it.", text::reveal(&rules)))
    }
}
