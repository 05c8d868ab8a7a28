//! An ACP agent's tool calls. Each update has only what has changed, so they are put together here.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::{Map, Value};

use crate::pure::harness::json::{list_of, str_of};
use crate::pure::harness::output::{self, Output};

/// Those under way, by their ids.
#[derive(Default)]
pub struct Calls(HashMap<String, Call>);

#[derive(Default)]
struct Call {
    fields: Map<String, Value>,
    is_shown: bool,
}

impl Calls {
    /// Shows the call once it is known what it does.
    pub fn take_in(&mut self, update: &Value, out: &mut Output) {
        let id = str_of(&update["toolCallId"]);
        if update["sessionUpdate"] == "tool_call" {
            out.boundary();
            self.0.remove(id);
        } else if !self.0.contains_key(id) {
            return;
        }
        // OpenCode announces a call while the model is still writing its input.
        let is_being_written =
            update["status"] == "pending" && update["rawInput"].as_object().is_some_and(Map::is_empty);
        self.update(update, !is_being_written, out);
    }

    /// The whole of the call that a request for permission is about.
    pub fn complete(&mut self, asked: &Value, out: &mut Output) -> Value {
        let call = self.update(asked, true, out);
        if asked["toolCallId"].is_null() {
            self.forget(asked);
        }
        call
    }

    pub fn forget(&mut self, update: &Value) {
        self.0.remove(str_of(&update["toolCallId"]));
    }

    fn update(&mut self, update: &Value, may_show: bool, out: &mut Output) -> Value {
        let known = self.0.entry(str_of(&update["toolCallId"]).into()).or_default();
        let is_told = |value: &Value| !value.is_null() && !value.as_object().is_some_and(Map::is_empty);
        let told = update.as_object().into_iter().flatten().filter(|(_, value)| is_told(value));
        known.fields.extend(told.map(|(name, value)| (name.clone(), value.clone())));

        let call = Value::Object(known.fields.clone());
        if may_show && !std::mem::replace(&mut known.is_shown, true) {
            let title = str_of(&call["title"]);
            match str_of(&call["kind"]) {
                "execute" => {
                    let command = command(&call).unwrap_or(title.into());
                    out.tool(&call["toolCallId"], "Run", &command);
                    out.may_write(&command);
                }
                kind => {
                    out.tool(&call["toolCallId"], "", title);
                    files(&call)
                        .iter()
                        .filter(|_| !matches!(kind, "read" | "search"))
                        .for_each(|file| out.may_write(file));
                }
            }
        }
        call
    }
}

/// Some agents give it as a list of words.
pub fn command(call: &Value) -> Option<String> {
    match &call["rawInput"]["command"] {
        Value::Array(words) => shlex::try_join(words.iter().map(str_of)).ok(),
        command => command.as_str().map(String::from),
    }
}

pub fn files(call: &Value) -> Vec<String> {
    let places = edits(call).chain(list_of(&call["locations"])).map(|place| &place["path"]);
    let inputs = ["filePath", "filepath", "file_path", "path"].map(|name| &call["rawInput"][name]);
    let paths: IndexSet<_> = places.chain(inputs).filter_map(Value::as_str).filter(|path| !path.is_empty()).collect();
    paths.into_iter().map(String::from).collect()
}

pub fn edits(call: &Value) -> impl Iterator<Item = &Value> {
    list_of(&call["content"]).iter().filter(|part| part["type"] == "diff")
}

pub fn diff(edit: &Value) -> String {
    format!("+++ {}\n{}", str_of(&edit["path"]), output::diff(str_of(&edit["oldText"]), str_of(&edit["newText"])))
}
