//! An MCP server's form, as questions for the human and their answers as the values that it wants.

use serde_json::{Map, Value, json};

use super::json::{list_of, str_of};
use crate::pure::domain::{Reply, Request};
use crate::pure::signal::Question;

const LEAVE_EMPTY: &str = "Leave it empty";

pub struct Form {
    server: String,
    message: String,
    /// A form that only wants a yes has none.
    fields: Vec<Field>,
}

struct Field {
    name: String,
    schema: Value,
    is_required: bool,
}

/// One of the values that a field allows, with the words for it.
struct Choice {
    label: String,
    value: Value,
}

impl Form {
    /// With a `url`, the human is to visit that.
    pub fn new(server: &str, message: &str, url: Option<&str>, schema: &Value) -> Form {
        let field = |(name, field): (&String, &Value)| Field {
            name: name.clone(),
            schema: field.clone(),
            is_required: list_of(&schema["required"]).iter().any(|required| required == name),
        };
        let fields = schema["properties"].as_object().into_iter().flatten().map(field).collect();
        let message = [message].into_iter().chain(url).collect::<Vec<_>>().join("\n");
        Form { server: server.into(), message, fields }
    }

    /// `complaint` says what was wrong with the last answers.
    pub fn ask(&self, complaint: Option<&str>) -> Request {
        let source = format!("The MCP server `{}` asks this.", self.server);
        let question = |number: usize, text: String, hints: Vec<String>, options: Vec<String>| {
            let notes = complaint.map(String::from).into_iter().chain([source.clone()]).chain(hints);
            let context = Some(notes.collect::<Vec<_>>().join("\n"));
            Question { question_id: format!("Q{number}"), text, context, options, ..Question::default() }
        };
        if self.fields.is_empty() {
            let options = vec!["Yes".into(), "No".into()];
            return Request::Questions(vec![question(1, self.message.clone(), Vec::new(), options)]);
        }

        let of_field = |(field, number): (&Field, usize)| {
            let mut options: Vec<_> = field.choices().into_iter().map(|choice| choice.label).collect();
            if !field.is_required {
                options.push(LEAVE_EMPTY.into());
            }
            question(number, format!("{} ({})", self.message, field.title()), field.hints(), options)
        };
        Request::Questions(self.fields.iter().zip(1..).map(of_field).collect())
    }

    /// The result to send, or what is wrong with the answers.
    pub fn fill(&self, reply: &Reply) -> Result<Value, String> {
        let Reply::Answers(answers) = reply else { return Ok(json!({"action": "decline"})) };
        if self.fields.is_empty() {
            return match answers.concat().trim().to_lowercase().as_str() {
                "yes" | "y" => Ok(json!({"action": "accept", "content": {}})),
                "no" | "n" => Ok(json!({"action": "decline"})),
                _ => Err("It takes only a yes or a no.".into()),
            };
        }
        if answers.len() != self.fields.len() {
            return Err("Each field needs an answer of its own.".into());
        }

        let mut content = Map::new();
        for (field, answer) in self.fields.iter().zip(answers) {
            if field.is_required || answer != LEAVE_EMPTY {
                let complain = |wanted| format!("`{answer}` does not fit {}, which takes {wanted}.", field.title());
                content.insert(field.name.clone(), field.read(answer.trim()).map_err(complain)?);
            }
        }
        Ok(json!({"action": "accept", "content": content}))
    }
}

impl Field {
    fn title(&self) -> &str {
        self.schema["title"].as_str().unwrap_or(&self.name)
    }

    fn is_list(&self) -> bool {
        self.schema["type"] == "array"
    }

    fn hints(&self) -> Vec<String> {
        let mut hints = Vec::new();
        if let Some(description) = self.schema["description"].as_str() {
            hints.push(description.into());
        }
        if !self.schema["default"].is_null() {
            hints.push(format!("Its default is {}.", self.schema["default"]));
        }
        if self.is_list() {
            hints.push("To choose several, type them with commas between them.".into());
        }
        hints
    }

    fn choices(&self) -> Vec<Choice> {
        if self.schema["type"] == "boolean" {
            return [("Yes", true), ("No", false)]
                .map(|(label, value)| Choice { label: label.into(), value: value.into() })
                .into();
        }
        let schema = if self.is_list() { &self.schema["items"] } else { &self.schema };
        let choice = |title: &Value, value: &Value| {
            let label = title.as_str().or(value.as_str()).map_or_else(|| value.to_string(), String::from);
            Choice { label, value: value.clone() }
        };
        let plain =
            list_of(&schema["enum"]).iter().enumerate().map(|(at, value)| choice(&schema["enumNames"][at], value));
        let titled = ["oneOf", "anyOf"].iter().flat_map(|key| list_of(&schema[key]));
        plain.chain(titled.map(|option| choice(&option["title"], &option["const"]))).collect()
    }

    /// Fails with what it takes.
    fn read(&self, answer: &str) -> Result<Value, &'static str> {
        let choices = self.choices();
        let choose = |words: &str| {
            let is_meant = |choice: &&Choice| choice.label.eq_ignore_ascii_case(words) || choice.value == words;
            choices.iter().find(is_meant).map(|choice| choice.value.clone()).ok_or("one of its options")
        };
        match str_of(&self.schema["type"]) {
            "array" if let Ok(one) = choose(answer) => Ok(json!([one])),
            "array" => answer.split(',').map(|words| choose(words.trim())).collect(),
            _ if !choices.is_empty() => choose(answer),
            "integer" => answer.parse::<i64>().map(Value::from).or(Err("a whole number")),
            "number" => answer.parse::<serde_json::Number>().map(Value::from).or(Err("a number")),
            _ => Ok(answer.into()),
        }
    }
}
