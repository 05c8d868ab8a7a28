//! The pages' templates and the files that go with them, all embedded.

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior};
use serde_json::Value;

use crate::pure::text;

pub const SHELL: &str = include_str!("pages/shell.html");

macro_rules! embedded {
    ($($name:literal)*) => {
        [$((concat!($name, ".html"), include_str!(concat!("pages/", $name, ".html")))),*]
    };
}

pub struct Templates(Environment<'static>);

/// A template's name, and what it shows.
pub struct Page(pub &'static str, pub Value);

impl Default for Templates {
    fn default() -> Templates {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        for (name, source) in embedded!("inbox" "ask" "confirm" "diff" "line" "task" "new") {
            templates.add_template(name, source).expect("the embedded templates are valid");
        }
        Templates(templates)
    }
}

impl Templates {
    /// Every value is escaped, since the templates' names end in `.html`.
    pub fn render(&self, Page(name, data): &Page) -> Result<String> {
        Ok(self.0.get_template(name)?.render(Serde(cleaned(data)))?)
    }
}

/// Without control sequences, or the marks that turn text around.
fn cleaned(value: &Value) -> Value {
    match value {
        Value::String(words) => text::clean(words).into(),
        Value::Array(items) => items.iter().map(cleaned).collect(),
        Value::Object(fields) => fields.iter().map(|(name, field)| (name, cleaned(field))).collect(),
        other => other.clone(),
    }
}

/// Its type and its content.
pub fn asset(path: &str) -> Option<(&'static str, &'static [u8])> {
    Some(match path {
        "/page.js" => ("text/javascript", include_bytes!("assets/page.js")),
        "/page.css" => ("text/css", include_bytes!("assets/page.css")),
        "/icon.png" => ("image/png", include_bytes!("assets/icon.png")),
        "/manifest.json" => ("application/manifest+json", include_bytes!("assets/manifest.json")),
        _ => return None,
    })
}
