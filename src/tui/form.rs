//! Text fields and choices. The answer box is a form with one field.

use crossterm::event::KeyEvent;
use ratatui::style::Style;
use ratatui_textarea::{TextArea, WrapMode};
use serde::{Deserialize, Serialize};
use strum::VariantNames;

use crate::domain::{AskId, Caps, Measure, Permissions, TaskId, Usd};
use crate::text;
use crate::view::{AgentView, AskView};

/// What a form is for. Each purpose keeps a draft of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    NewTask,
    /// To this question of the ask.
    Answer(AskId, usize),
    Reject(AskId),
    Prefix(AskId),
    Delegation(AskId),
    /// A decision by one key, with no form.
    Key(AskId),
    Message(TaskId),
    Search,
}

impl Purpose {
    pub fn ask(self) -> Option<AskId> {
        match self {
            Purpose::Answer(ask, _)
            | Purpose::Reject(ask)
            | Purpose::Prefix(ask)
            | Purpose::Delegation(ask)
            | Purpose::Key(ask) => Some(ask),
            Purpose::NewTask | Purpose::Message(_) | Purpose::Search => None,
        }
    }
}

/// The new-task form as it was last sent.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remembered {
    pub agent: String,
    pub model: String,
    pub permissions: String,
    pub checks: String,
}

pub struct Choices {
    /// Those that can be started.
    pub agents: Vec<String>,
    pub last: Remembered,
}

pub struct Form {
    pub purpose: Purpose,
    pub title: String,
    pub fields: Vec<(&'static str, Field)>,
    pub focus: usize,
}

pub enum Field {
    Text(Box<TextArea<'static>>),
    Choice { options: Vec<String>, chosen: usize },
}

impl Field {
    fn text(text: &str, placeholder: &str) -> Field {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        area.set_placeholder_text(placeholder);
        area.set_placeholder_style(super::theme::DIM);
        area.insert_str(text::clean(text));
        Field::Text(area.into())
    }

    fn choice(options: Vec<String>, chosen: &str) -> Field {
        Field::Choice { chosen: options.iter().position(|option| option == chosen).unwrap_or(0), options }
    }
}

impl Form {
    pub const CAPS: [(&'static str, Measure); 3] =
        [("Tokens", Measure::Tokens), ("Dollars", Measure::Usd), ("Time", Measure::Time)];

    pub fn single(purpose: Purpose, title: String, text: &str) -> Form {
        Form { purpose, title, fields: vec![("", Field::text(text, ""))], focus: 0 }
    }

    /// It takes keys at once; its choices follow when the config has been read.
    pub fn new_task() -> Form {
        let fields =
            vec![("Task", Field::text("", "What should change, where, and how the agent knows that it is done"))];
        let mut form = Form { purpose: Purpose::NewTask, title: "New task".into(), fields, focus: 0 };
        form.fill(&Choices { agents: Vec::new(), last: Remembered::default() });
        form
    }

    /// Takes the choices, unless it has them already and the human may have changed them.
    pub fn offer(&mut self, choices: &Choices) {
        if self.value(1).is_empty() {
            self.fill(choices);
        }
    }

    fn fill(&mut self, Choices { agents, last }: &Choices) {
        let levels = ["default"].iter().chain(Permissions::VARIANTS).map(|level| (*level).into()).collect();
        self.fields.truncate(1);
        self.fields.extend([
            ("Agent", Field::choice(agents.clone(), &last.agent)),
            ("Model", Field::text(&last.model, "the agent's own")),
            ("Permissions", Field::choice(levels, &last.permissions)),
            ("Checks", Field::text(&last.checks, "a command that must pass, one a line")),
        ]);
    }

    pub fn delegation(ask: &AskView, caps: &Caps, agents: &[AgentView]) -> Form {
        let exact = |measure: Measure, cap: i64| match measure {
            Measure::Usd => Usd(cap).dollars().to_string(),
            Measure::Time => format!("{}s", cap / 1000),
            _ => cap.to_string(),
        };
        let cap = |(label, measure): (&'static str, Measure)| {
            (
                label,
                Field::text(
                    &caps.get(&measure).map(|cap| exact(measure, *cap)).unwrap_or_default(),
                    "no cap of its own",
                ),
            )
        };
        let task = Field::text(ask.signal.as_ref().map_or("", |signal| signal.gist()), "");
        let agent = Field::choice(agents.iter().map(|agent| agent.name.to_string()).collect(), &ask.agent);
        let fields = [("Task", task), ("Agent", agent)].into_iter().chain(Form::CAPS.map(cap)).collect();
        Form {
            purpose: Purpose::Delegation(ask.id),
            title: format!("{}: edit, then start it", ask.id),
            fields,
            focus: 0,
        }
    }

    pub fn value(&self, index: usize) -> String {
        match &self.fields[index].1 {
            Field::Text(area) => area.lines().join("\n").trim().into(),
            Field::Choice { options, chosen } => options.get(*chosen).cloned().unwrap_or_default(),
        }
    }

    pub fn focused_text(&self) -> Option<String> {
        matches!(self.fields[self.focus].1, Field::Text(_)).then(|| self.value(self.focus))
    }

    pub fn key(&mut self, name: &str, key: KeyEvent) {
        let (count, agent) = (self.fields.len(), self.fields.get(1).map(|_| self.value(1)));
        match (name, &mut self.fields[self.focus].1) {
            ("Tab", _) | ("Down", Field::Choice { .. }) => self.focus = (self.focus + 1) % count,
            ("Shift-Tab", _) | ("Up", Field::Choice { .. }) => self.focus = (self.focus + count - 1) % count,
            ("Shift-Enter" | "Alt-Enter" | "Ctrl-J", Field::Text(area)) => area.insert_newline(),
            ("Ctrl-U", Field::Text(area)) => drop(area.delete_line_by_head()),
            (_, Field::Text(area)) => drop(area.input(key)),
            ("Right" | "Space" | "l" | "j", Field::Choice { options, chosen }) => {
                *chosen = (*chosen + 1) % options.len().max(1)
            }
            ("Left" | "h" | "k", Field::Choice { options, chosen }) => {
                *chosen = chosen.checked_sub(1).unwrap_or(options.len().saturating_sub(1))
            }
            (_, Field::Choice { .. }) => {}
        }
        // One agent's model means nothing to another.
        if self.purpose == Purpose::NewTask && agent != Some(self.value(1)) {
            self.fields[2].1 = Field::text("", "the agent's own");
        }
    }

    pub fn paste(&mut self, pasted: &str) {
        if let Field::Text(area) = &mut self.fields[self.focus].1 {
            area.insert_str(text::clean(&pasted.replace("\r\n", "\n").replace('\r', "\n")));
        }
    }

    pub fn replace(&mut self, text: &str) {
        self.fields[self.focus].1 = Field::text(text, "");
    }
}
