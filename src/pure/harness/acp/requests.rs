//! An ACP agent's requests for permission. The protocol has no levels, so they are applied here.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Value, json};

use super::calls::{self, Calls};
use super::dialect::Dialect;
use super::opencode::Stance;
use crate::pure::domain::{Allowed, Permissions, Reply, Request, SHELL, ToolUse, shell};
use crate::pure::harness::json::{list_of, str_of, yaml_of};
use crate::pure::harness::output::Output;
use crate::pure::harness::{Fact, Launch};

#[derive(Default)]
pub struct Requests {
    /// By the text of their ids.
    open: HashMap<String, Open>,
    /// A request may only point to one of them.
    pub calls: Calls,
}

struct Open {
    id: Value,
    options: Value,
}

impl Requests {
    pub fn open(&mut self, line: &Value, launch: Option<&Launch>, out: &mut Output) {
        let key = line["id"].to_string();
        let call = self.calls.complete(&line["params"]["toolCall"], out);
        let (kind, title) = (str_of(&call["kind"]), str_of(&call["title"]));
        let diffs: String = calls::edits(&call).map(calls::diff).collect();
        let detail = match &call["rawInput"] {
            Value::Object(input) if diffs.is_empty() => {
                let mut rest = input.clone();
                // The command is the request's target.
                rest.retain(|key, _| kind != "execute" || key != "command");
                if rest.is_empty() { String::new() } else { yaml_of(&rest.into()) }
            }
            _ => diffs,
        };
        let (tool, target, files) = match kind {
            "execute" => (SHELL, calls::command(&call).unwrap_or(title.into()), Vec::new()),
            "edit" => ("Edit", title.into(), calls::files(&call)),
            "" | "other" if !title.starts_with('/') => (title, String::new(), Vec::new()),
            kind => (kind, title.into(), calls::files(&call)),
        };
        let mut tool = ToolUse { tool: tool.into(), target, detail, files, ..ToolUse::default() };

        out.boundary();
        self.open.insert(key.clone(), Open { id: line["id"].clone(), options: line["params"]["options"].clone() });
        let Some(launch) = launch else { return out.request(key, Request::Tool(tool)) };
        if launch.permissions == Permissions::ReadOnly && matches!(kind, "edit" | "delete" | "move" | "execute") {
            out.fact(Fact::Did(format!("`{tool}` was refused: the task is read-only.")));
            return self.reply(&key, &Reply::Deny(String::new()), out);
        }

        let dialect = Dialect::of_command(&launch.command);
        let stance = match dialect {
            Dialect::Plain => Stance::Allowed,
            // These have been told that they need not ask.
            _ if launch.permissions == Permissions::Full => Stance::AskedByName,
            Dialect::Gemini => Stance::Asked,
            Dialect::OpenCode => stance_of_opencode(launch, &tool, &call),
        };
        if stance == Stance::AskedByName {
            tool.why_asked = Some("A rule of yours, or a safety check of the CLI's, asks for this.".into());
        }
        tool.allowed = match stance {
            Stance::Allowed if kind == "edit" => Allowed::AtEdits,
            _ if dialect == Dialect::Plain => Allowed::AtFull,
            _ => Allowed::OnlyByRule,
        };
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

    /// Says whether any was open.
    pub fn cancel_all(&mut self, out: &mut Output) -> bool {
        let was_any_open = !self.open.is_empty();
        for (_, Open { id, .. }) in self.open.drain() {
            respond(&id, json!({"outcome": "cancelled"}), out);
        }
        was_any_open
    }
}

fn respond(id: &Value, outcome: Value, out: &mut Output) {
    out.send(&json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}}));
}

/// Its rules have a file's path from the top of the checkout, which may be above the task's directory.
fn stance_of_opencode(launch: &Launch, tool: &ToolUse, call: &Value) -> Stance {
    let spellings = |file: &String| {
        let paths = launch.dir.ancestors().filter_map(|top| Path::new(file).strip_prefix(top).ok());
        paths.map(|path| path.to_string_lossy().into()).chain([file.clone()]).collect::<Vec<_>>()
    };
    let rules = &launch.opencode;
    match str_of(&call["kind"]) {
        "execute" => {
            let parts = shell::commands(&tool.target).unwrap_or_default().into_iter().map(|words| words.join(" "));
            rules.stance(&["bash", "shell"], &parts.collect::<Vec<_>>())
        }
        kind @ ("edit" | "read") => rules.stance(&[kind], &tool.files.iter().flat_map(spellings).collect::<Vec<_>>()),
        "fetch" => rules.stance(&["webfetch"], &[str_of(&call["rawInput"]["url"]).into()]),
        _ => Stance::Asked,
    }
}
