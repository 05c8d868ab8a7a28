//! The terminal UI. Messages `update` the `model`, which returns effects; the `panes` draw it.
//!
//! Only this file, `link`, `terminal` and `visit` touch the world. The rest is tested by snapshots.

mod compose;
mod decide;
mod form;
mod input;
mod keymap;
mod link;
mod model;
mod outcome;
mod page;
mod panes;
mod player;
mod rich;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod update;
mod visit;

use std::path::Path;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};

use anyhow::Result;
use jiff::Timestamp;
use link::Link;
use model::{Effect, Message, Model};
use terminal::Screen;
pub use terminal::require as require_terminal;

use crate::domain::TaskState;
use crate::project::Project;
use crate::text;

/// Runs until the human leaves, and returns what to tell them then.
pub fn run(project: &Project, greeting: Option<&str>) -> Result<String> {
    require_terminal()?;
    let (sender, messages) = mpsc::sync_channel(16);
    let (link, first) = Link::open(project, &sender)?;
    let mut model = Model::new(Timestamp::now());
    model.flash = greeting.map(|greeting| model::Flash::Info(greeting.into()));
    model.update(first, Timestamp::now());
    if let Some(source) = crate::config::untrusted(project) {
        model.update(Message::Untrusted(source), Timestamp::now());
    }
    let settings = crate::config::load(project).or_else(|_| crate::config::load_own(project)).unwrap_or_default();
    drive(&mut model, Some(&link), Screen::open(&sender, settings.mouse)?, &messages)?;
    let working = model.board.tasks.iter().filter(|task| task.state == TaskState::Running).count();
    let (agents, asks) = (text::count(working, "agent"), text::count(model.board.inbox.len(), "ask"));
    Ok(format!("{agents} still working, {asks} waiting for you. Run `bgsup` to come back."))
}

pub fn replay(path: &Path) -> Result<()> {
    require_terminal()?;
    let (sender, messages) = mpsc::sync_channel(16);
    let mut model = Model::new(Timestamp::now());
    model.player = Some(player::Player::load(path, model.now)?);
    model.update(Message::Tick, Timestamp::now());
    let settings = Project::current().and_then(|project| crate::config::load_own(&project)).unwrap_or_default();
    drive(&mut model, None, Screen::open(&sender, settings.mouse)?, &messages)
}

fn drive(model: &mut Model, link: Option<&Link>, mut screen: Screen, messages: &Receiver<Message>) -> Result<()> {
    let mut was_input = false;
    loop {
        while let Some(effect) = model.effects.pop_front() {
            if matches!(effect, Effect::Quit) {
                return Ok(());
            }
            if let Err(error) = perform(effect, model, link, &mut screen) {
                model.update(Message::Failed(None, format!("{error:#}")), Timestamp::now());
            }
        }
        if was_input {
            screen.read_on();
        }
        screen.draw(model)?;
        let first = match model.patience() {
            Some(patience) => messages.recv_timeout(patience),
            None => messages.recv().map_err(RecvTimeoutError::from),
        };
        // Take what has piled up and draw once, but never let a flood of output keep a key from being drawn.
        was_input = false;
        for message in [first.unwrap_or(Message::Tick)].into_iter().chain(messages.try_iter().take(32)) {
            was_input = matches!(message, Message::Input(_));
            model.update(message, Timestamp::now());
            if was_input {
                break;
            }
        }
    }
}

fn perform(effect: Effect, model: &mut Model, link: Option<&Link>, screen: &mut Screen) -> Result<()> {
    match (effect, link) {
        (Effect::Suspend, _) => screen.suspend()?,
        (Effect::Announce(news), _) => screen.announce(&news)?,
        (Effect::Copy(text), _) => screen.copy(&text)?,
        (Effect::Edit(text), _) => model.update(Message::Edited(visit::editor(screen, &text)?), Timestamp::now()),
        (Effect::Shell(task), Some(link)) => visit::shell(screen, &link.project, task)?,
        (Effect::Open(task), Some(link)) => visit::conversation(screen, &link.project, task)?,
        (Effect::Call(call), Some(link)) => link.call(*call),
        (Effect::Follow(task), Some(link)) => link.follow(task),
        (Effect::Quit, _) | (_, None) => {}
    }
    Ok(())
}
