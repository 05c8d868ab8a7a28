//! An ACP agent's requests for permission. The protocol has no levels, so they are applied here.

use std::collections::HashMap;
use std::path::{Component, Path};

use serde_json::{Value, json};

use super::dialect::Dialect;
use crate::pure::domain::{Permissions, Reply, Request, SHELL, ToolUse};
use crate::pure::harness::json::{list_of, str_of};
use crate::pure::harness::output::{self, Output};
use crate::pure::harness::{Fact, Launch};

#[derive(Default)]
pub struct Requests {
    /// By the text of their ids.
    open: HashMap<String, Open>,
    /// Announced tool calls, since a request may only point to one.
    pub calls: HashMap<String, Value>,
}

struct Open {
    id: Value,
    options: Value,
}

impl Requests {
    pub fn open(&mut self, line: &Value, launch: Option<&Launch>, out: &mut Output) {
        let key = line["id"].to_string();
        let asked = &line["params"]["toolCall"];
        let announced = self.calls.remove(str_of(&asked["toolCallId"])).unwrap_or_default();
        let field = |name: &str| if asked[name].is_null() { &announced[name] } else { &asked[name] };
        let kind = str_of(field("kind"));
        let title = str_of(field("title"));
        let edits = edits(field("content"));

        let detail = match field("rawInput") {
            input if input.is_object() && edits.is_empty() => serde_yaml::to_string(input).unwrap_or_default(),
            _ => edits.iter().copied().map(diff).collect(),
        };
        let (tool, target) = match kind {
            "execute" => (SHELL, field("rawInput")["command"].as_str().unwrap_or(title)),
            "edit" => ("Edit", title),
            "" | "other" => (title, ""),
            kind => (kind, title),
        };
        let mut tool = ToolUse { tool: tool.into(), target: target.into(), detail, ..ToolUse::default() };

        out.boundary();
        self.open.insert(key.clone(), Open { id: line["id"].clone(), options: line["params"]["options"].clone() });
        let Some(launch) = launch else { return out.request(key, Request::Tool(tool)) };

        let dialect = Dialect::of_command(&launch.command);
        let stays_inside =
            !edits.is_empty() && edits.iter().all(|edit| is_inside(Path::new(str_of(&edit["path"])), &launch.dir));
        match (launch.permissions, kind) {
            (Permissions::ReadOnly, "edit" | "delete" | "move" | "execute") => {
                out.fact(Fact::Did(format!("`{tool}` was refused: the task is read-only.")));
                return self.reply(&key, &Reply::Deny(String::new()), out);
            }
            (Permissions::Edits, "edit") if stays_inside && dialect != Dialect::Gemini => {
                return self.reply(&key, &Reply::Allow, out);
            }
            // These have been told that they need not ask.
            (Permissions::Full, _) if dialect != Dialect::Plain => {
                tool.why_asked = Some("A rule of yours, or a safety check of the CLI's, asks for this.".into());
            }
            _ => {}
        }
        out.request(key, Request::Tool(tool));
    }

    /// A choice that would last is never made for the human.
    pub fn reply(&mut self, key: &str, reply: &Reply, out: &mut Output) {
        let Some(Open { id, options }) = self.open.remove(key) else { return };
        let kind = if *reply == Reply::Allow { "allow_once" } else { "reject_once" };
        match list_of(&options).iter().find(|option| option["kind"] == kind) {
            Some(option) => respond(&id, json!({"outcome": "selected", "optionId": option["optionId"]}), out),
            None => {
                out.fact(Fact::Did(format!("The request was cancelled: the agent offers no `{kind}` for it.")));
                respond(&id, json!({"outcome": "cancelled"}), out);
            }
        }
    }

    pub fn cancel_all(&mut self, out: &mut Output) {
        for (_, Open { id, .. }) in self.open.drain() {
            respond(&id, json!({"outcome": "cancelled"}), out);
        }
    }
}

fn respond(id: &Value, outcome: Value, out: &mut Output) {
    out.send(&json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}}));
}

pub fn edits(content: &Value) -> Vec<&Value> {
    list_of(content).iter().filter(|part| part["type"] == "diff").collect()
}

pub fn diff(edit: &Value) -> String {
    format!("+++ {}\n{}", str_of(&edit["path"]), output::diff(str_of(&edit["oldText"]), str_of(&edit["newText"])))
}

fn is_inside(path: &Path, dir: &Path) -> bool {
    path.starts_with(dir) && !path.components().any(|part| part == Component::ParentDir || part.as_os_str() == ".git")
}
