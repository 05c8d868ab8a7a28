//! What a view is: something on the screen that owns its state and its keys.

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::{Position, Rect};

use super::keys::{Help, Hint, Key};
use super::message::ViewEvent;
use super::model::Model;

/// Views lie on a stack. All are drawn and hear news, and the top one alone gets the input.
pub trait View {
    fn draw(&mut self, frame: &mut Frame, area: Rect, model: &Model);

    fn key(&mut self, key: &Key, model: &mut Model) -> Flow;

    /// For the footer, the most useful first, and last the one that leaves.
    fn hints(&self, model: &Model) -> Vec<Hint>;

    fn help(&self) -> Vec<Help> {
        Vec::new()
    }

    fn mouse(&mut self, _: Mouse, _: &mut Model) {}

    /// Whether keys are text to it.
    fn is_typing(&self) -> bool {
        false
    }

    fn paste(&mut self, _: &str, _: &mut Model) {}

    /// The human has typed this into the search box that it opened.
    fn search(&mut self, _: &str, _: &mut Model) {}

    /// Takes what is meant for it, and hands back what is not.
    fn hear(&mut self, event: ViewEvent, _: &mut Model) -> Option<ViewEvent> {
        Some(event)
    }

    /// Catches up with the model. The top view is called after every message.
    fn follow(&mut self, _: &mut Model) -> Flow {
        Flow::Stay
    }

    /// How long it stays right without a message.
    fn patience(&self, _: &Model) -> Option<Duration> {
        None
    }

    /// Its height at this width, if it sits below the other views and not over them.
    fn docked_height(&self, _: u16) -> Option<u16> {
        None
    }
}

/// What is to become of the stack.
pub enum Flow {
    Stay,
    /// The key means nothing to this view.
    Pass,
    Open(Box<dyn View>),
    Replace(Box<dyn View>),
    Close,
    /// Close, and have the view below search for this.
    Search(String),
}

impl Flow {
    pub fn open(view: impl View + 'static) -> Flow {
        Flow::Open(Box::new(view))
    }
}

#[derive(Clone, Copy)]
pub struct Mouse {
    pub at: Position,
    /// One notch up or down, as -1 or 1. `None` is a click.
    pub wheel: Option<isize>,
}
