//! The terminal UI. The `app` holds a stack of views, each in a folder of its own, and the `model` that they share.
//! A message changes those, and may leave effects for this file to perform.
//!
//! Only this file, `link`, `terminal` and `visit` touch the world. The rest is tested by snapshots.

mod app;
mod bars;
mod card;
mod decide;
mod diff;
mod form;
mod home;
mod keys;
mod link;
mod message;
mod model;
mod outcome;
mod output;
mod reader;
mod replay;
mod selection;
mod terminal;
#[cfg(test)]
mod tests;
mod view;
mod visit;
mod widgets;

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

use anyhow::Result;
use app::App;
use home::Home;
use jiff::Timestamp;
use link::Link;
use message::{Call, Effect, Message, News};
use replay::Replay;
use terminal::Screen;
pub use terminal::require as require_terminal;

use crate::domain::{Command, TaskState};
use crate::project::Project;
use crate::text;

/// Runs until the human leaves, and returns what to tell them then.
pub fn run(project: &Project, greeting: Option<&str>) -> Result<String> {
    require_terminal()?;
    let (sender, messages) = mpsc::sync_channel(16);
    let (link, first) = Link::open(project, &sender)?;
    let mut app = App::new(Home::default(), Timestamp::now());
    app.update(first, Timestamp::now());
    if let Some(last_look) = note_look(project) {
        app.model.tell_of_absence(last_look);
    }
    if let Some(greeting) = greeting {
        app.model.say(greeting);
    }
    if let Some(source) = crate::config::untrusted(project) {
        app.update(Message::Untrusted(source), Timestamp::now());
    }

    let settings = crate::config::load(project).or_else(|_| crate::config::load_own(project)).unwrap_or_default();
    let ended = drive(&mut app, Some(&link), Screen::open(&sender, settings.mouse)?, &messages);
    note_look(project);
    ended?;

    let board = &app.model.board;
    let working = board.tasks.iter().filter(|task| task.shown_state() == TaskState::Running).count();
    let (agents, asks) = (text::count(working, "agent"), text::count(app.model.inbox().count(), "ask"));
    Ok(format!("{agents} still working, {asks} waiting for you. Run `bgsup` to come back."))
}

pub fn replay(path: &Path) -> Result<()> {
    require_terminal()?;
    let (sender, messages) = mpsc::sync_channel(16);
    let mut app = App::new(Replay::load(path, Timestamp::now())?, Timestamp::now());
    app.update(Message::Tick, Timestamp::now());
    let settings = Project::current().and_then(|project| crate::config::load_own(&project)).unwrap_or_default();
    drive(&mut app, None, Screen::open(&sender, settings.mouse)?, &messages)
}

/// Notes that the human is looking now, and gives when they did before.
fn note_look(project: &Project) -> Option<Timestamp> {
    let before = std::fs::read_to_string(project.last_look()).unwrap_or_default();
    // Without the note, the next opening merely tells of more.
    let _ = std::fs::write(project.last_look(), Timestamp::now().to_string());
    before.parse().ok()
}

fn drive(app: &mut App, link: Option<&Link>, mut screen: Screen, messages: &Receiver<Message>) -> Result<()> {
    let mut was_input = false;
    loop {
        while let Some(effect) = app.model.effects.pop_front() {
            if matches!(effect, Effect::Quit) {
                return Ok(());
            }
            match perform(effect, link, &mut screen) {
                Ok(None) => {}
                Ok(Some(message)) => app.update(message, Timestamp::now()),
                Err(error) => app.update(Message::failed(&error), Timestamp::now()),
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

/// A replay has no link, and so changes nothing.
fn perform(effect: Effect, link: Option<&Link>, screen: &mut Screen) -> Result<Option<Message>> {
    match (effect, link) {
        (Effect::Suspend, _) => screen.suspend()?,
        (Effect::Announce(news), _) => screen.announce(&news)?,
        (Effect::Copy(text), _) => screen.copy(&text)?,
        (Effect::EditText(text), _) => return Ok(Some(Message::News(News::Edited(visit::edit_text(screen, &text)?)))),
        (Effect::EditFile { path, line }, _) => {
            if visit::edit_file(screen, &path, line)? {
                return Ok(Some(Message::done("Saved. In a review, C has your edit checked and shown.")));
            }
        }
        (Effect::EditProposal(ask, text), Some(link)) => {
            let command = Command::Revise(ask, visit::edit_text(screen, &text)?);
            link.call(Call::Do { command, said: "y builds the proposal as it is now.".into(), draft: None }.into());
        }
        (Effect::Pager { git_dir, from, to }, Some(link)) => visit::pager(screen, &link.project, &git_dir, &from, &to)?,
        (Effect::Shell(task), Some(link)) => visit::shell(screen, &link.project, task)?,
        (Effect::Conversation(task), Some(link)) => visit::conversation(screen, &link.project, task)?,
        (Effect::Call(call), Some(link)) => link.call(call),
        (Effect::Query(query), Some(link)) => link.query(query),
        (Effect::Follow(task), Some(link)) => link.follow(task),
        (Effect::Detail(task, file), Some(link)) => link.detail(task, *file),
        (Effect::Quit, _) | (_, None) => {}
    }
    Ok(None)
}
