//! The messages that claude is sent. It looks for `/command` and `@file` in a message's last text, and old versions do
//! so whatever `client_composed` says. So that text is never an agent's.

use serde_json::{Value, json};

use crate::pure::domain::SlashCommand;
use crate::pure::harness::{Input, Media};

const LAST_TEXT: &str = "(End of message.)";

pub fn message(input: &Input) -> Value {
    with_last_text(input, LAST_TEXT, true)
}

pub fn message_with_command(input: &Input, command: &SlashCommand) -> Value {
    with_last_text(input, &command.line("\\@"), false)
}

fn with_last_text(input: &Input, last: &str, is_composed: bool) -> Value {
    let text = |text: &str| json!({"type": "text", "text": text});
    let content: Value = input.media.iter().map(block).chain([text(&input.text), text(last)]).collect();
    json!({"type": "user", "message": {"role": "user", "content": content}, "client_composed": is_composed})
}

fn block(media: &Media) -> Value {
    let source = json!({"type": "base64", "media_type": media.mime, "data": media.base64});
    json!({"type": if media.is_image() { "image" } else { "document" }, "source": source})
}
