//! What a signal is.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::{Display, EnumString};

/// What one block turned out to be.
pub type Reading = Result<Signal, Malformed>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Kind {
    ClarificationNeeded,
    StopWork,
    DelegateWork,
    CompletionReport,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Signal {
    pub kind: Kind,
    /// Every field that is text, known or not, in the order written.
    pub fields: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deliverables: Option<Vec<String>>,
    pub raw: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Question {
    pub question_id: String,
    pub text: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current_assumption: Option<String>,
    #[serde(flatten)]
    pub extra: IndexMap<String, String>,
}

/// A block that cannot be acted on, kept for the human.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Malformed {
    pub raw: String,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Success,
    PartialSuccess,
    Failed,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Display, EnumString, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Independence {
    #[default]
    CanProceedParallel,
    BlocksCurrentWork,
    Optional,
}

/// Ordered most urgent first.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumString,
    Serialize,
    Deserialize,
    strum::VariantNames,
)]
#[strum(ascii_case_insensitive)]
pub enum Priority {
    P0,
    #[default]
    P1,
    P2,
}

impl Question {
    /// Whether an option is no answer without more words, like "The name is wrong (I will give the right one)".
    pub fn promises_words(option: &str) -> bool {
        let option = option.to_lowercase().replace('’', "'");
        let is_open_ended =
            ["other", "something else"].contains(&option.split([':', '(']).next().unwrap_or_default().trim());
        is_open_ended || ["i will ", "i'll ", "please specify"].iter().any(|promise| option.contains(promise))
    }

    /// The answer that is an option, with words of the human's own.
    pub fn option_with(option: &str, words: &str) -> String {
        format!("{option}\nThey add: {words}")
    }
}

impl Signal {
    /// A text field, unless it is missing or empty.
    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }

    pub fn status(&self) -> Option<Status> {
        if self.kind != Kind::CompletionReport {
            return None;
        }
        self.field("status")?.parse().ok()
    }

    pub fn independence(&self) -> Independence {
        self.field("independence").and_then(|word| word.parse().ok()).unwrap_or_default()
    }

    pub fn priority(&self) -> Option<Priority> {
        self.field("priority")?.parse().ok()
    }

    /// Whether the agent says that its work is over.
    pub fn is_report(&self) -> bool {
        self.kind == Kind::CompletionReport
            || (self.kind == Kind::StopWork && self.field("stop_reason") == Some("completion"))
    }

    /// The sentence that says most about it.
    pub fn gist(&self) -> &str {
        let names: &[&str] = match self.kind {
            Kind::ClarificationNeeded => return self.questions.first().map_or("", |question| &question.text),
            Kind::StopWork => &["details", "resume_requirements"],
            Kind::DelegateWork => &["new_task_description"],
            Kind::CompletionReport => &["summary", "status"],
        };
        names.iter().find_map(|name| self.field(name)).unwrap_or_default()
    }

    /// Whether the two say the same, however they were laid out or stamped.
    pub fn repeats(&self, other: &Signal) -> bool {
        let covers = |a: &Signal, b: &Signal| {
            a.fields.iter().all(|(name, text)| name == "timestamp" || b.fields.get(name) == Some(text))
        };
        let has_same_lists = || self.questions == other.questions && self.deliverables == other.deliverables;
        let has_same_fields = || covers(self, other) && covers(other, self);
        self.kind == other.kind && has_same_lists() && has_same_fields()
    }

    /// The fields as lines of text without the markers, so that quoting it to an agent signals nothing.
    pub fn digest(&self) -> String {
        let fields = self.fields.iter().filter(|(name, _)| !matches!(name.as_str(), "agent_id" | "timestamp"));
        let fields = fields.map(|(name, text)| format!("{name}: {}", text.replace('\n', "\n  ")));
        let questions = self.questions.iter().map(|question| format!("{}: {}", question.question_id, question.text));
        let paths = self.deliverables.iter().map(|paths| format!("deliverables: {}", paths.join(", ")));
        fields.chain(questions).chain(paths).collect::<Vec<_>>().join("\n")
    }

    /// The published SIGNAL shape.
    pub fn to_json(&self) -> Value {
        let mut fields = json!(self.fields);
        if !self.questions.is_empty() {
            fields["questions"] = json!(self.questions);
        }
        if let Some(paths) = &self.deliverables {
            fields["deliverables"] = json!(paths);
        }
        json!({"kind": self.kind, "fields": fields, "raw": self.raw})
    }
}
