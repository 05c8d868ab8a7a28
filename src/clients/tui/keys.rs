//! Tables of keys. Each view has its own, and its dispatch, its footer and its help all read that.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub struct Key {
    /// As the tables and the manual spell it.
    pub name: String,
    pub event: KeyEvent,
}

pub struct Keymap<A: 'static> {
    pub title: &'static str,
    pub bindings: &'static [Binding<A>],
}

pub struct Binding<A> {
    /// The first is the one that the footer shows.
    keys: &'static [&'static str],
    action: A,
    help: &'static str,
}

pub const fn bind<A>(keys: &'static [&'static str], action: A, help: &'static str) -> Binding<A> {
    Binding { keys, action, help }
}

/// Keys, and what they do.
pub struct Hint {
    pub keys: String,
    pub what: String,
}

/// One table, as the help shows it.
pub struct Help {
    pub title: &'static str,
    pub hints: Vec<Hint>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Motion {
    Rows(isize),
    HalfPages(isize),
    Start,
    End,
}

pub const MOTIONS: Keymap<Motion> = Keymap {
    title: "Moving",
    bindings: &[
        bind(&["j", "Down"], Motion::Rows(1), "Down"),
        bind(&["k", "Up"], Motion::Rows(-1), "Up"),
        bind(&["Ctrl-D"], Motion::HalfPages(1), "Down half a page"),
        bind(&["Ctrl-U"], Motion::HalfPages(-1), "Up half a page"),
        bind(&["PgDn"], Motion::HalfPages(2), "Down a page"),
        bind(&["PgUp"], Motion::HalfPages(-2), "Up a page"),
        bind(&["g", "Home"], Motion::Start, "To the start"),
        bind(&["G", "End"], Motion::End, "To the end, and follow the output"),
    ],
};

impl Motion {
    /// For one notch of the mouse's wheel.
    pub fn wheel(notch: isize) -> Motion {
        Motion::Rows(3 * notch)
    }

    pub fn is_forward(self) -> bool {
        matches!(self, Motion::Rows(1..) | Motion::HalfPages(1..) | Motion::End)
    }

    /// Where it leads from this place in a list.
    pub fn in_list(self, from: usize, count: usize) -> usize {
        let to = match self {
            Motion::Rows(rows) => from.saturating_add_signed(rows),
            Motion::HalfPages(halves) => from.saturating_add_signed(halves * 5),
            Motion::Start => 0,
            Motion::End => count,
        };
        to.min(count.saturating_sub(1))
    }
}

impl Hint {
    pub fn new(keys: &str, what: &str) -> Hint {
        Hint { keys: keys.into(), what: what.into() }
    }
}

impl<A: Copy + PartialEq> Keymap<A> {
    pub fn find(&self, key: &Key) -> Option<A> {
        self.bindings.iter().find(|binding| binding.keys.contains(&key.name.as_str())).map(|binding| binding.action)
    }

    /// For the footer: each action that has words, which it has only while it applies.
    pub fn hints<'a>(&self, actions: impl IntoIterator<Item = (A, Option<&'a str>)>) -> Vec<Hint> {
        let hint = |(action, what): (A, Option<&str>)| {
            let binding = self.bindings.iter().find(|binding| binding.action == action)?;
            Some(Hint::new(binding.keys[0], what?))
        };
        actions.into_iter().filter_map(hint).collect()
    }

    pub fn help(&self) -> Help {
        let hints = self.bindings.iter().map(|binding| Hint::new(&binding.keys.join(" "), binding.help));
        Help { title: self.title, hints: hints.collect() }
    }
}

impl Key {
    pub fn new(event: KeyEvent) -> Key {
        let held = |modifier| event.modifiers.contains(modifier);
        let name = match event.code {
            KeyCode::Char(letter) if held(KeyModifiers::CONTROL) => format!("Ctrl-{}", letter.to_ascii_uppercase()),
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
        Key { name: if held(KeyModifiers::ALT) { format!("Alt-{name}") } else { name }, event }
    }

    /// For `1-9`, the place that it names, counted from 0.
    pub fn place(&self) -> Option<usize> {
        (self.event.code.as_char()?.to_digit(10)? as usize).checked_sub(1)
    }

    /// Layouts differ in where they put a letter, and a wrong guess could approve what was to be rejected.
    pub fn foreign_letter(&self) -> Option<char> {
        self.event.code.as_char().filter(|letter| !letter.is_ascii() && letter.is_alphabetic())
    }
}
