//! The terminal UI. The `app` holds a stack of views, each in a folder of its own, and the `model` that they share.
//! A message changes those, and may leave effects for this file to perform.
//!
//! Only this file, `link`, `terminal` and `external` touch the world. The rest is tested by snapshots.

mod app;
mod bars;
mod card;
mod decide;
mod diff;
mod external;
mod form;
mod home;
mod keys;
mod link;
mod message;
mod model;
mod output;
mod picker;
mod reader;
mod replay;
mod review;
mod terminal;
#[cfg(test)]
mod tests;
mod transcript;
mod view;
mod widgets;

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

use anyhow::Result;
use app::App;
use home::Home;
use jiff::Timestamp;
use link::Links;
use message::{Call, Effect, Message, ProjectEffect, ProjectId, Report, ViewEvent};
use replay::Replay;
use terminal::Screen;
pub use terminal::require as require_terminal;

use crate::clients::fleet::Fleet;
use crate::clients::replay::Summary;
use crate::pure::domain::{Command, TaskState};
use crate::pure::text;
use crate::system::project::Project;
use crate::system::{config, os};

/// Runs until the human leaves, and returns what to tell them then.
pub fn run(fleet: Fleet, is_global: bool, greeting: Option<&str>) -> Result<String> {
    require_terminal()?;
    let own_project = &fleet.own.paths();
    let config_fault = fleet.config_fault.clone();
    let (sender, messages) = mpsc::sync_channel(16);
    let links = Links::open(fleet, &sender)?;

    let mut app = App::new(Home::default(), Timestamp::now());
    app.update(messages.recv()?, Timestamp::now());
    let is_nowhere = own_project.git_dir.is_none() && !app.model.has_tasks();
    app.model.shows_all = is_global || is_nowhere;
    if let Some(fault) = config_fault {
        app.model.complain(fault);
    }
    if let Some(last_present) = note_presence(own_project) {
        app.model.tell_of_absence(last_present);
    }
    if let Some(greeting) = greeting {
        app.model.say(greeting);
    }
    if let Some(source) = config::untrusted(own_project) {
        app.update(Message::Project(ProjectId::default(), Report::Untrusted(source)), Timestamp::now());
    }

    let settings = config::load(own_project).or_else(|_| config::load_own(own_project)).unwrap_or_default();
    let ended = drive(&mut app, Some(&links), Screen::open(&sender, settings.mouse)?, &messages);
    note_presence(own_project);
    ended?;

    let working = app.model.shown().iter().map(|project| project.count(TaskState::Running)).sum();
    let agents = text::count(working, "agent");
    let asks = text::count(app.model.asks().len(), "ask");
    let elsewhere = match app.model.waiting_elsewhere() {
        0 => String::new(),
        count => format!(", and {count} elsewhere"),
    };
    let again = if is_global { "bgsup -g" } else { "bgsup" };
    Ok(format!("{agents} still working, {asks} waiting for you{elsewhere}. Run `{again}` to come back."))
}

pub fn replay(path: &Path, summary: &mut Summary) -> Result<()> {
    require_terminal()?;
    let (sender, messages) = mpsc::sync_channel(16);
    let mut app = App::new(Replay::load(path, Timestamp::now(), summary)?, Timestamp::now());
    app.model.project.board.notices =
        summary.warnings().iter().map(|warning| format!("In this file, {warning}")).collect();
    app.update(Message::Tick, Timestamp::now());
    let settings = Project::current().and_then(|project| config::load_own(&project)).unwrap_or_default();
    drive(&mut app, None, Screen::open(&sender, settings.mouse)?, &messages)
}

/// Notes that the human is looking now, and gives when they did before.
fn note_presence(project: &Project) -> Option<Timestamp> {
    let before = project.last_opened().metadata().and_then(|note| note.modified());
    // Without the note, the next opening merely tells of more.
    let _ = os::touch(&project.last_opened());
    before.ok()?.try_into().ok()
}

fn drive(app: &mut App, links: Option<&Links>, mut screen: Screen, messages: &Receiver<Message>) -> Result<()> {
    let mut was_input = false;
    loop {
        while let Some(next) = app.model.effects.pop_front() {
            if matches!(next.effect, Effect::Quit) {
                return Ok(());
            }
            let project = next.project;
            let report = perform(next, links, &mut screen).unwrap_or_else(|error| Some(Report::failed(&error)));
            if let Some(report) = report {
                app.update(Message::Project(project, report), Timestamp::now());
            }
        }

        if was_input {
            screen.read_on();
        }
        screen.draw(app)?;

        let first = match app.patience() {
            Some(patience) => messages.recv_timeout(patience),
            None => messages.recv().map_err(RecvTimeoutError::from),
        };
        // Take what has piled up and draw once, but never let a flood of output keep a key from being drawn.
        was_input = false;
        for message in [first.unwrap_or(Message::Tick)].into_iter().chain(messages.try_iter().take(32)) {
            was_input = matches!(message, Message::Input(_));
            app.update(message, Timestamp::now());
            if was_input {
                break;
            }
        }
    }
}

/// A replay has no links, and so changes nothing.
fn perform(
    ProjectEffect { project, effect }: ProjectEffect,
    links: Option<&Links>,
    screen: &mut Screen,
) -> Result<Option<Report>> {
    match (effect, links.map(|links| links.get(project))) {
        (Effect::Suspend, _) => screen.suspend()?,
        (Effect::Announce(news), _) => screen.announce(&news)?,
        (Effect::Copy(text), _) => screen.copy(&text)?,
        (Effect::EditText(text), _) => {
            return Ok(Some(Report::ViewEvent(ViewEvent::Edited(external::edit_text(screen, &text)?))));
        }
        (Effect::StopEverywhere, _) if let Some(links) = links => {
            links.everywhere(|fleet| fleet.stop_all().outcome("Stopped"))
        }
        (Effect::ReleaseEverywhere, _) if let Some(links) = links => {
            links.everywhere(|fleet| fleet.resume_all().outcome("Released"))
        }
        (Effect::Quit | Effect::StopEverywhere | Effect::ReleaseEverywhere, _) | (_, None) => {}
        (Effect::EditFile { task, path, line }, Some(link)) => {
            return external::hands_on(&link.project(), task, |project| {
                external::edit_file(screen, project, &path, line)
            });
        }
        (Effect::EditProposal(ask, text), Some(link)) => {
            let command = Command::Revise(ask, external::edit_text(screen, &text)?);
            link.call(Call::command(command, "y builds the proposal as it is now.").into());
        }
        (Effect::Pager { git_dir, from, to }, Some(link)) => {
            external::pager(screen, &link.project(), git_dir, from, to)?
        }
        (Effect::Shell(task), Some(link)) => {
            return external::hands_on(&link.project(), task, |project| external::shell(screen, project, task));
        }
        (Effect::Conversation(task), Some(link)) => {
            return external::hands_on(&link.project(), task, |project| external::conversation(screen, project, task));
        }
        (Effect::Call(call), Some(link)) => link.call(call),
        (Effect::Query(query), Some(link)) => link.query(query),
        (Effect::Follow(request), Some(link)) => link.follow(request),
        (Effect::Detail(task, file), Some(link)) => link.detail(task, *file),
    }
    Ok(None)
}
