//! The one table of keys. Dispatch, the footer and the help all read it.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    Approve,
    Reject,
    Pick,
    Answer,
    Skip,
    Always,
    Keep,
    Edit,
    Recheck,
    NewTask,
    Message,
    Resume,
    Stop,
    Cancel,
    Open,
    Shell,
    Diff,
    Trail,
    Usage,
    Help,
    StopAll,
    Release,
    Move(Motion),
    NextPane,
    PreviousPane,
    Close,
    Search,
    Copy,
    Suspend,
    Quit,
    Play,
    Step,
    NextSignal,
    Faster,
    Slower,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Motion {
    Rows(isize),
    Pages(isize),
    Start,
    End,
}

pub struct Binding {
    /// The first is the one to show.
    pub keys: &'static [&'static str],
    pub action: Action,
    pub help: &'static str,
}

const fn bind(keys: &'static [&'static str], action: Action, help: &'static str) -> Binding {
    Binding { keys, action, help }
}

pub const KEYS: &[Binding] = &[
    bind(&["y"], Action::Approve, "Approve and continue"),
    bind(&["n"], Action::Reject, "Reject, with a reason"),
    bind(&["1-9"], Action::Pick, "Pick an option"),
    bind(&["Enter"], Action::Answer, "Type an answer, or open"),
    bind(&["Space"], Action::Skip, "Skip to the next ask"),
    bind(&["A"], Action::Always, "Always allow this tool or command"),
    bind(&["b"], Action::Keep, "Accept, but keep the branch"),
    bind(&["e"], Action::Edit, "Edit a delegation before approving"),
    bind(&["C"], Action::Recheck, "Catch up with the target, and check again"),
    bind(&["N"], Action::NewTask, "New task"),
    bind(&["m"], Action::Message, "Message the agent"),
    bind(&["r"], Action::Resume, "Resume the task"),
    bind(&["x"], Action::Stop, "Stop the task"),
    bind(&["X"], Action::Cancel, "Cancel the task, after asking"),
    bind(&["o"], Action::Open, "Open the conversation in the agent's own CLI"),
    bind(&["s"], Action::Shell, "Open a shell in the task's directory"),
    bind(&["d"], Action::Diff, "Diff"),
    bind(&["t"], Action::Trail, "Papertrail of the task; again for all tasks"),
    bind(&["u"], Action::Usage, "Usage"),
    bind(&["?"], Action::Help, "Status of all agents, and the keys"),
    bind(&["!"], Action::StopAll, "Stop everything at once"),
    bind(&["R"], Action::Release, "Release the stop"),
    bind(&["j", "Down"], Action::Move(Motion::Rows(1)), "Down"),
    bind(&["k", "Up"], Action::Move(Motion::Rows(-1)), "Up"),
    bind(&["PgDn"], Action::Move(Motion::Pages(1)), "Scroll down a page"),
    bind(&["PgUp"], Action::Move(Motion::Pages(-1)), "Scroll up a page"),
    bind(&["g", "Home"], Action::Move(Motion::Start), "To the start"),
    bind(&["G", "End"], Action::Move(Motion::End), "To the end, and follow the output"),
    bind(&["Tab", "Right"], Action::NextPane, "Next pane"),
    bind(&["Shift-Tab", "Left"], Action::PreviousPane, "Previous pane"),
    bind(&["Esc"], Action::Close, "Close, or go back a question"),
    bind(&["/"], Action::Search, "Search; with nothing typed, for the next match"),
    bind(&["Y"], Action::Copy, "Copy the ask, the output or the open page"),
    bind(&["Ctrl-Z"], Action::Suspend, "Suspend"),
    bind(&["q", "Ctrl-C"], Action::Quit, "Leave; agents keep working"),
];

/// In a replay these come first.
pub const REPLAY_KEYS: &[Binding] = &[
    bind(&["Space"], Action::Play, "Pause or play"),
    bind(&["."], Action::Step, "One step"),
    bind(&["n"], Action::NextSignal, "To the next signal"),
    bind(&["+", "="], Action::Faster, "Faster"),
    bind(&["-"], Action::Slower, "Slower"),
];

impl Action {
    /// Whether it acts on the ask or task on screen, which must not have changed a moment ago.
    pub fn is_guarded(self) -> bool {
        use Action::*;
        matches!(self, Approve | Reject | Pick | Always | Keep | Edit | Recheck | Resume | Stop | Cancel | Open)
    }

    /// Whether it changes nothing, and so works in a replay.
    pub fn only_looks(self) -> bool {
        use Action::*;
        matches!(self, Help | Move(_) | NextPane | PreviousPane | Close | Search | Copy | Suspend | Quit)
    }

    pub fn key(self) -> &'static str {
        KEYS.iter().chain(REPLAY_KEYS).find(|binding| binding.action == self).map_or("", |binding| binding.keys[0])
    }
}

pub fn action(key: KeyEvent, replaying: bool) -> Option<Action> {
    let name = name(key);
    let usual = KEYS.iter().filter(|binding| !replaying || binding.action.only_looks());
    REPLAY_KEYS
        .iter()
        .filter(|_| replaying)
        .chain(usual)
        .find(|binding| binding.keys.contains(&name.as_str()))
        .map(|binding| binding.action)
}

/// A key as the table and the docs spell it.
pub fn name(key: KeyEvent) -> String {
    let held = |modifier| key.modifiers.contains(modifier);
    let name = match key.code {
        KeyCode::Char(letter) if held(KeyModifiers::CONTROL) => return format!("Ctrl-{}", letter.to_ascii_uppercase()),
        KeyCode::Char(' ') => "Space".into(),
        KeyCode::Char('1'..='9') => "1-9".into(),
        KeyCode::Char(letter) => letter.into(),
        KeyCode::Enter if held(KeyModifiers::SHIFT) => "Shift-Enter".into(),
        KeyCode::Tab if held(KeyModifiers::SHIFT) => "Shift-Tab".into(),
        KeyCode::BackTab => "Shift-Tab".into(),
        KeyCode::PageUp => "PgUp".into(),
        KeyCode::PageDown => "PgDn".into(),
        other => format!("{other:?}"),
    };
    if held(KeyModifiers::ALT) { format!("Alt-{name}") } else { name }
}
