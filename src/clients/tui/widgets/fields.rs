//! Text fields and choices, and the keys that edit them.

use ratatui::style::Style;
use ratatui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};

use super::theme::DIM;
use crate::clients::tui::keys::Key;
use crate::pure::text;

#[derive(Clone)]
pub struct Fields {
    pub all: Vec<Field>,
    pub focus: usize,
}

#[derive(Clone)]
pub struct Field {
    pub label: &'static str,
    pub input: Input,
}

#[derive(Clone)]
pub enum Input {
    Text(Box<TextArea<'static>>),
    Choice { options: Vec<String>, chosen: usize },
}

impl Field {
    pub fn text(label: &'static str, text: &str, placeholder: &str) -> Field {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_placeholder_text(text::clean(placeholder));
        area.set_placeholder_style(DIM);
        area.insert_str(text::clean(text));
        Field { label, input: Input::Text(area.into()) }
    }

    pub fn choice(label: &'static str, options: Vec<String>, chosen: &str) -> Field {
        let chosen = options.iter().position(|option| option == chosen).unwrap_or(0);
        Field { label, input: Input::Choice { options, chosen } }
    }
}

impl FromIterator<Field> for Fields {
    fn from_iter<T: IntoIterator<Item = Field>>(fields: T) -> Fields {
        Fields { all: fields.into_iter().collect(), focus: 0 }
    }
}

impl Fields {
    pub fn single(text: &str, placeholder: &str) -> Fields {
        Fields::from_iter([Field::text("", text, placeholder)])
    }

    pub fn is_single(&self) -> bool {
        self.all.len() == 1
    }

    pub fn value(&self, index: usize) -> String {
        match &self.all[index].input {
            Input::Text(area) => area.lines().join("\n").trim().into(),
            Input::Choice { options, chosen } => options.get(*chosen).cloned().unwrap_or_default(),
        }
    }

    /// The value, unless it is empty.
    pub fn filled(&self, index: usize) -> Option<String> {
        let value = self.value(index);
        if value.is_empty() { None } else { Some(value) }
    }

    /// The first field, which must not be empty.
    pub fn required(&self) -> Result<String, String> {
        self.filled(0).ok_or_else(|| "Type something first, or press Esc.".into())
    }

    pub fn focused_text(&self) -> Option<String> {
        match self.all[self.focus].input {
            Input::Text(_) => Some(self.value(self.focus)),
            Input::Choice { .. } => None,
        }
    }

    pub fn move_focus(&mut self, by: isize) {
        self.focus = around(self.focus, by, self.all.len());
    }

    pub fn key(&mut self, key: &Key) {
        match (&mut self.all[self.focus].input, key.name.as_str()) {
            (Input::Text(area), "Ctrl-U") => {
                area.delete_line_by_head();
            }
            (Input::Text(area), _) => {
                area.input(key.event);
            }
            (Input::Choice { options, chosen }, "Right" | "Space" | "l" | "j") => {
                *chosen = around(*chosen, 1, options.len());
            }
            (Input::Choice { options, chosen }, "Left" | "h" | "k") => *chosen = around(*chosen, -1, options.len()),
            (Input::Choice { .. }, "Down") => self.move_focus(1),
            (Input::Choice { .. }, "Up") => self.move_focus(-1),
            (Input::Choice { .. }, _) => {}
        }
    }

    pub fn paste(&mut self, pasted: &str) {
        if let Input::Text(area) = &mut self.all[self.focus].input {
            area.insert_str(text::clean(&pasted.replace("\r\n", "\n").replace('\r', "\n")));
        }
    }

    /// The focused text up to its cursor.
    pub fn before_cursor(&self) -> String {
        let Input::Text(area) = &self.all[self.focus].input else { return String::new() };
        let DataCursor(row, column) = area.cursor();
        let own: String = area.lines()[row].chars().take(column).collect();
        area.lines()[..row].iter().chain([&own]).cloned().collect::<Vec<_>>().join("\n")
    }

    /// Replaces the word before the cursor.
    pub fn complete(&mut self, word: &str) {
        let typed = self.before_cursor().chars().rev().take_while(|letter| !letter.is_whitespace()).count();
        if let Input::Text(area) = &mut self.all[self.focus].input {
            for _ in 0..typed {
                area.delete_char();
            }
            area.insert_str(format!("{} ", text::clean(word)));
        }
    }

    /// Says whether there was a row above the cursor.
    pub fn move_up(&mut self) -> bool {
        let Input::Text(area) = &mut self.all[self.focus].input else { return false };
        let before = area.cursor();
        area.move_cursor(CursorMove::Up);
        area.cursor() != before
    }

    pub fn replace(&mut self, text: &str) {
        let field = &mut self.all[self.focus];
        *field = Field::text(field.label, text, "");
    }
}

/// A step in a ring.
fn around(from: usize, by: isize, count: usize) -> usize {
    (from + count).saturating_add_signed(by) % count.max(1)
}
