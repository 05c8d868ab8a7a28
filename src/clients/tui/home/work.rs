//! The keys that start work, act on the selected task, or open another view.

use strum::VariantNames;

use crate::clients::tui::diff::Diff;
use crate::clients::tui::form::Form;
use crate::clients::tui::keys::{Hint, Keymap, bind};
use crate::clients::tui::message::{Call, Effect};
use crate::clients::tui::model::Model;
use crate::clients::tui::view::Flow;
use crate::clients::tui::widgets::fields::{Field, Fields};
use crate::clients::tui::{decide, picker, reader};
use crate::pure::domain::{Command, Mode, Permissions, TaskState};
use crate::pure::view::TaskView;

#[derive(Clone, Copy, PartialEq)]
pub enum Action {
    NewTask,
    Projects,
    Diff,
    Message,
    Permit,
    Recheck,
    Resume,
    Stop,
    Cancel,
    Undo,
    Conversation,
    Shell,
    Trail,
    Usage,
}

pub const KEYS: Keymap<Action> = Keymap {
    title: "Tasks",
    bindings: &[
        bind(&["N"], Action::NewTask, "New task"),
        bind(&["w"], Action::Projects, "Show this project, another, or all"),
        bind(&["d"], Action::Diff, "Review its diff"),
        bind(&["m"], Action::Message, "Message the agent"),
        bind(&["P"], Action::Permit, "Change its permission level"),
        bind(&["C"], Action::Recheck, "Catch up with the target, and check again; with no checks, add some"),
        bind(&["r"], Action::Resume, "Resume the task"),
        bind(&["x"], Action::Stop, "Stop the task"),
        bind(&["X"], Action::Cancel, "Cancel the task, after asking"),
        bind(&["U"], Action::Undo, "Undo its merge, after asking"),
        bind(&["o"], Action::Conversation, "Open the conversation in the agent's own CLI"),
        bind(&["s"], Action::Shell, "Open a shell in the task's directory"),
        bind(&["t"], Action::Trail, "Papertrail of the task"),
        bind(&["u"], Action::Usage, "Usage"),
    ],
};

pub fn act(action: Action, model: &mut Model) -> Flow {
    match (action, model.shown_task().cloned()) {
        (Action::NewTask, _) => picker::new_task(model),
        (Action::Projects, _) => picker::switch(model),
        (Action::Trail, _) => Flow::open(reader::trail(model.selection.task, model)),
        (Action::Usage, _) => Flow::open(reader::usage(model)),
        (_, Some(task)) => act_on(&task, action, model),
        (_, None) => Flow::Stay,
    }
}

fn act_on(task: &TaskView, action: Action, model: &mut Model) -> Flow {
    let id = task.id;
    match action {
        Action::Diff => return Flow::open(Diff::open(id, model)),
        Action::Message => return message_box(task, model),
        Action::Permit => return level_box(task),
        Action::Shell => model.effect(Effect::Shell(id)),
        // The rest change the task, which must not be one that has only just come up.
        _ if model.is_guarding() => {}
        Action::Cancel => return Flow::open(reader::cancel(task)),
        Action::Undo if task.has_merges => return Flow::open(reader::undo(task)),
        Action::Undo => model.say(format!("{id} has no merge to undo.")),
        Action::Recheck => return decide::recheck(id, model),
        Action::Resume => {
            model.command(Command::Resume { task: id, agent: None, fresh: false }, format!("{id} is resumed."))
        }
        Action::Stop => model.command(Command::Stop(id), format!("{id} is paused; r resumes it.")),
        Action::Conversation => model.effect(Effect::Conversation(id)),
        Action::NewTask | Action::Projects | Action::Trail | Action::Usage => {}
    }
    Flow::Stay
}

fn message_box(task: &TaskView, model: &mut Model) -> Flow {
    let id = task.id;
    let title = format!("Message to {} ({})", model.name_of(id), task.agent);
    let form = Form::new(title, Fields::single("", ""), move |fields, _| {
        let text = fields.required()?;
        Ok(Some(Call { typed: Some(text.clone()), ..Call::command(Command::Send(id, text), format!("Sent to {id}.")) }))
    });
    form.for_agent(Some(id), model).open(format!("message to {id}"), model)
}

fn level_box(task: &TaskView) -> Flow {
    let id = task.id;
    let levels = Permissions::VARIANTS.iter().map(ToString::to_string).collect();
    let fields = Fields::from_iter([Field::choice("", levels, &task.permissions.to_string())]);
    let form = Form::new(format!("Permissions of {id} ({})", task.agent), fields, move |fields, _| {
        let level: Permissions = crate::system::config::name(&fields.required()?)?;
        Ok(Some(Call::command(Command::Permit(id, level), format!("{id} has the level {level}."))))
    });
    Flow::open(form.verb("set"))
}

pub fn hints(task: &TaskView, model: &Model) -> Vec<Hint> {
    let is = |state| task.state == state;
    let message = match task.state {
        TaskState::Done => Some("follow up"),
        state if state.is_finished() => None,
        _ => Some("message"),
    };
    let has_diff = task.turns > 0 && !is(TaskState::InReview) && task.mode != Mode::Question;
    KEYS.hints([
        (Action::Message, message),
        (Action::Stop, (is(TaskState::Running) || is(TaskState::Queued)).then_some("stop")),
        (Action::Resume, (is(TaskState::Paused) && !model.project.board.held).then_some("resume")),
        (Action::Diff, has_diff.then_some("diff")),
        (Action::Undo, (task.has_merges && task.state.is_finished()).then_some("undo")),
        (Action::Trail, Some("trail")),
    ])
}
