//! The messages that codex is sent. Its commands are skills, which a `$name` anywhere in a text calls for.

use serde_json::{Value, json};

use crate::pure::harness::{Input, Launch, Media};

/// The turn's prompt, and the one skill that the human has asked for.
pub fn opening(launch: &Launch) -> Vec<Value> {
    let mut items = items(&launch.prompt, &launch.known_commands);
    if let Some(skill) = launch.known_slash_command() {
        items.push(text(&format!("${}", skill.name)));
    }
    items
}

/// The text is cut between each `$` and a skill's name, so that it keeps its letters and calls for none.
pub fn items(input: &Input, skills: &[String]) -> Vec<Value> {
    let mut items = Vec::new();
    let mut start = 0;
    for (dollar, _) in input.text.match_indices('$') {
        let name = dollar + 1;
        if skills.iter().any(|skill| input.text[name..].starts_with(skill)) {
            items.push(text(&input.text[start..name]));
            start = name;
        }
    }
    items.push(text(&input.text[start..]));
    items.extend(input.media.iter().map(image));
    items
}

pub fn text(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn image(Media { mime, base64, .. }: &Media) -> Value {
    json!({"type": "image", "url": format!("data:{mime};base64,{base64}")})
}
