//! The form for a new task. It takes keys at once, and its choices follow when the config has been read.

use strum::VariantNames;

use super::issues::{self, IssueList};
use super::{Form, Purpose};
use crate::clients::submit::{self, Choices, Remembered};
use crate::clients::tui::message::{Call, Change, Query, ViewEvent};
use crate::clients::tui::model::Model;
use crate::clients::tui::view::Flow;
use crate::clients::tui::widgets::fields::{Field, Fields};
use crate::pure::domain::{Mode, Permissions};
use crate::pure::text;
use crate::system::config::Options;

const TASK: usize = 0;
const AGENT: usize = 1;
const MODEL: usize = 2;
const PERMISSIONS: usize = 3;
const CHECKS: usize = 4;
const MODE: usize = 5;
const TITLE: usize = 6;
const BASE: usize = 7;
const ISSUES: usize = 8;

#[derive(Default)]
struct NewTask {
    /// The one that the model was typed for.
    agent: Option<String>,
    has_choices: bool,
    project_checks: Vec<String>,
}

pub fn new_task(model: &mut Model) -> Flow {
    model.query(Query::Choices);
    let task = Field::text("Task", "", "What should change, where, and how the agent knows that it is done");
    let modes = Mode::VARIANTS.iter().map(ToString::to_string).collect();
    let this_time = [
        Field::choice("Mode", modes, ""),
        Field::text("Title", "", "the task's first line"),
        Field::text("Base", "", "your branch; or a task, such as t7"),
        issues::field(""),
    ];
    let fields = [task].into_iter().chain(options(&Choices::default())).chain(this_time).collect();
    let title = if model.shows_all { format!("New task in {}", model.project.name()) } else { "New task".into() };
    let form = Form { issues: Some(IssueList::new(ISSUES)), ..Form::with_purpose(title, fields, NewTask::default()) };
    form.for_agent(None, model).open("new task".into(), model)
}

/// The fields that start as they were left. The levels at either end are for one task only.
fn options(Choices { agents, last, .. }: &Choices) -> [Field; 4] {
    let levels = ["default"].iter().chain(Permissions::VARIANTS).map(|level| (*level).into()).collect();
    let is_remembered = matches!(last.permissions.parse(), Ok(Permissions::Ask | Permissions::Edits));
    [
        Field::choice("Agent", agents.clone(), &last.agent),
        model_field(&last.model),
        Field::choice("Permissions", levels, if is_remembered { &last.permissions } else { "" }),
        Field::text("Checks", &last.checks, "a command that must pass, one a line"),
    ]
}

fn mode(fields: &Fields) -> Mode {
    fields.value(MODE).parse().unwrap_or_default()
}

fn model_field(model: &str) -> Field {
    Field::text("Model", model, "the agent's own")
}

impl Purpose for NewTask {
    fn send(&self, fields: &Fields, _: &mut Model) -> Result<Option<Call>, String> {
        let issues = Vec::from_iter(fields.filled(ISSUES));
        let prompt =
            if issues.is_empty() { fields.required()? } else { issues::without_search(&fields.value(TASK)).into() };
        let is_only_search = issues.is_empty() && issues::without_search(&prompt).is_empty();
        if is_only_search {
            return Err("Mark an issue with Tab first, or type a task.".into());
        }
        let remember = Remembered {
            agent: fields.value(AGENT),
            model: fields.value(MODEL),
            permissions: fields.value(PERMISSIONS),
            checks: fields.value(CHECKS),
        };

        let checks = remember.checks.lines().map(str::trim).filter(|check| !check.is_empty());
        let mut options = Options {
            agents: Vec::from_iter(fields.filled(AGENT)),
            model: fields.filled(MODEL),
            question: mode(fields) == Mode::Question,
            propose: mode(fields) == Mode::Propose,
            title: fields.filled(TITLE),
            issues,
            ..Options::default()
        };
        if !options.question {
            options.permissions = remember.permissions.parse().ok();
            options.checks = checks.map(String::from).collect();
            options.base = fields.filled(BASE);
        }

        Ok(Some(Call::new(Change::Queue { prompt, options: options.into(), remember }, "")))
    }

    /// One agent's model means nothing to another.
    fn adjust(&mut self, fields: &mut Fields) {
        let agent = fields.filled(AGENT);
        if self.agent.is_some() && self.agent != agent {
            fields.all[MODEL] = model_field("");
        }
        self.agent = agent;
    }

    fn hear(&mut self, event: ViewEvent, fields: &mut Fields) -> Option<ViewEvent> {
        let ViewEvent::Choices(choices) = event else { return Some(event) };
        self.has_choices = true;
        self.project_checks = choices.project_checks.clone();
        // A draft has its choices already, and the human may have changed them.
        if self.agent.is_none() {
            fields.all.splice(AGENT..MODE, options(&choices));
            self.agent = fields.filled(AGENT);
        }
        None
    }

    fn advice(&self, fields: &Fields) -> Option<String> {
        if self.has_choices && self.agent.is_none() {
            return Some("No agent is installed; `bgsup doctor` says how to get one.".into());
        }
        if mode(fields) == Mode::Question {
            return Some("A question only reads, in place. Permissions, checks and base do not apply.".into());
        }

        let has_checks = fields.filled(CHECKS).is_some() || !self.project_checks.is_empty();
        let checks = text::one_line(&self.project_checks.join("; "), 120);
        let mut lines = Vec::new();
        if !checks.is_empty() {
            lines.push(format!("The project's checks: {checks}"));
        }
        if fields.filled(ISSUES).is_none()
            && let Some(hint) = submit::hint(text::head(&fields.value(TASK), 2000), has_checks)
        {
            lines.push(hint);
        }
        Some(lines.join("\n"))
    }

    fn agent(&self, fields: &Fields) -> Option<String> {
        fields.filled(AGENT)
    }
}
