//! The Agent Client Protocol, which gemini and many other agents speak.

use std::collections::HashMap;
use std::path::{Component, Path};

use serde_json::{Value, json};

use super::output::{self, Output};
use super::{Codec, Fact, Launch, failure, int_of, list_of, object, str_of, text_of};
use crate::domain::{Cause, Outcome, Permissions, Reply, Request, SHELL, ToolUse, Usage};

#[derive(Default)]
pub struct Acp {
    launch: Option<Launch>,
    /// Between `initialize` and the session's reply, updates are replayed history.
    opening: bool,
    /// Gemini ends each model call with that call's size, which other agents use for the context's.
    gemini: bool,
    session: Option<String>,
    /// Open requests: their JSON-RPC id and their options.
    requests: HashMap<String, (Value, Value)>,
    /// Announced tool calls, since a permission request may only point to one.
    calls: HashMap<String, Value>,
    reported: Usage,
    streamed: i64,
}

impl Acp {
    pub fn new(launch: Option<Launch>) -> Acp {
        Acp { launch, ..Acp::default() }
    }

    fn response(&mut self, line: &Value, out: &mut Output) {
        let (result, error) = (&line["result"], &line["error"]);
        if error.is_object() {
            let message = format!("{}\n{}", str_of(&error["message"]), str_of(&error["data"]["details"]));
            let code = error["code"].as_i64().unwrap_or_default();
            let resuming = self.opening && self.launch.as_ref().is_none_or(|launch| launch.conversation.is_some());
            let outcome = match code {
                -32000 => failure::of_error(401, message.trim()),
                _ if resuming => Outcome::Forgotten,
                _ => failure::of_error(code, message.trim()),
            };
            out.end(outcome);
        } else if !result["protocolVersion"].is_null() {
            self.opening = true;
            self.gemini = result["agentInfo"]["name"] == "gemini-cli";
            out.provisional = self.gemini;
            out.facts.extend(result["agentInfo"]["version"].as_str().map(|version| Fact::Version(version.into())));
            self.open_session(result["agentCapabilities"]["loadSession"] == true, out);
        } else if let Some(reason) = result["stopReason"].as_str() {
            self.end(reason, &result["usage"], out);
        } else if std::mem::take(&mut self.opening) {
            let resumed = self.launch.as_ref().and_then(|launch| launch.conversation.clone());
            self.session = result["sessionId"].as_str().map(String::from).or(resumed);
            out.facts.extend(self.session.clone().map(Fact::Conversation));
            // At once: another gemini that starts in this directory deletes conversations that are still empty.
            if let Some(launch) = &self.launch {
                out.send(&call(
                    3,
                    "session/prompt",
                    json!({"sessionId": self.session, "prompt": [{"type": "text", "text": launch.prompt}]}),
                ));
            }
        }
    }

    fn open_session(&self, can_load: bool, out: &mut Output) {
        let Some(launch) = &self.launch else { return };
        let servers = launch
            .mcp
            .iter()
            .map(|server| json!({"name": "bgsup", "command": server.command, "args": server.args, "env": []}));
        let mut params = json!({"cwd": launch.dir.to_string_lossy(), "mcpServers": servers.collect::<Value>()});
        match &launch.conversation {
            None => out.send(&call(2, "session/new", params)),
            Some(_) if !can_load => out.end(Outcome::Forgotten),
            Some(session) => {
                params["sessionId"] = json!(session);
                out.send(&call(2, "session/load", params));
            }
        }
    }

    fn end(&mut self, reason: &str, usage: &Value, out: &mut Output) {
        let exact = Usage::tokens(
            int_of(&usage["inputTokens"]),
            int_of(&usage["cachedReadTokens"]),
            int_of(&usage["outputTokens"]),
        );
        self.reported += if usage.is_object() { exact } else { Usage::tokens(self.streamed, 0, 0).as_estimate() };
        self.streamed = 0;
        out.fact(Fact::Usage(self.reported));
        out.end(match reason {
            "end_turn" => Outcome::Completed,
            "cancelled" => Outcome::Stopped,
            other => Outcome::failed(Cause::Crashed, format!("The agent stopped early: {other}"), ""),
        });
    }

    fn update(&mut self, params: &Value, out: &mut Output) {
        let update = &params["update"];
        let text = str_of(&update["content"]["text"]);
        match str_of(&update["sessionUpdate"]) {
            "agent_message_chunk" if !text.starts_with("[MODE_UPDATE]") => {
                if update["_meta"]["reset"] == true || params["_meta"]["reset"] == true {
                    out.rewind();
                }
                out.say(text);
            }
            "agent_thought_chunk" if self.gemini && text.starts_with("[Retry ") => {
                out.notice(text);
                let attempt = text["[Retry ".len()..].split('/').next().and_then(|number| number.parse().ok());
                out.retrying(attempt.unwrap_or(1), 0, text);
            }
            "tool_call" => {
                out.tool(
                    &update["toolCallId"],
                    if update["kind"] == "execute" { "Run" } else { "" },
                    str_of(&update["title"]),
                );
                self.calls.insert(str_of(&update["toolCallId"]).into(), update.clone());
            }
            "tool_call_update" if matches!(str_of(&update["status"]), "completed" | "failed") => {
                self.calls.remove(str_of(&update["toolCallId"]));
                if out.wants_results {
                    self.tool_result(update, out);
                }
            }
            "usage_update" if self.gemini => {
                out.boundary();
                self.streamed += int_of(&update["used"]);
                out.fact(Fact::Usage(self.reported + Usage::tokens(self.streamed, 0, 0).as_estimate()));
            }
            _ => {}
        }
    }

    fn tool_result(&self, update: &Value, out: &mut Output) {
        let output = text_of(&update["content"]) + &edits(&update["content"]).into_iter().map(diff).collect::<String>();
        let has_failed = update["status"] == "failed";
        // To gemini any command that ran has completed, whatever its exit status.
        let is_untold = self.gemini && update["kind"] == "execute" && !has_failed;
        out.tool_result(&update["toolCallId"], if is_untold { None } else { Some(has_failed) }, None, &output);
    }

    fn permission(&mut self, line: &Value, out: &mut Output) {
        let (id, asked) = (line["id"].to_string(), &line["params"]["toolCall"]);
        let announced = self.calls.remove(str_of(&asked["toolCallId"])).unwrap_or_default();
        let field = |name: &str| if asked[name].is_null() { &announced[name] } else { &asked[name] };
        let diffs = edits(field("content"));
        let (kind, title) = (str_of(field("kind")), str_of(field("title")));
        let input = Some(field("rawInput")).filter(|input| input.is_object() && diffs.is_empty());
        let detail = input
            .and_then(|input| serde_yaml::to_string(input).ok())
            .unwrap_or_else(|| diffs.iter().copied().map(diff).collect());
        let (tool, target) = match kind {
            "execute" => (SHELL, field("rawInput")["command"].as_str().unwrap_or(title)),
            "edit" => ("Edit", title),
            "" | "other" => (title, ""),
            kind => (kind, title),
        };
        out.boundary();
        self.requests.insert(id.clone(), (line["id"].clone(), line["params"]["options"].clone()));
        // The protocol has no permission levels, so they are applied here to agents that have no flags for them.
        let inside =
            |dir: &Path| !diffs.is_empty() && diffs.iter().all(|part| is_inside(Path::new(str_of(&part["path"])), dir));
        match self.launch.as_ref().map(|launch| (launch.permissions, kind, inside(&launch.dir))) {
            Some((Permissions::ReadOnly, "edit" | "delete" | "move" | "execute", _)) => {
                self.reply(&id, &Reply::Deny(String::new()), out)
            }
            Some((Permissions::Edits, "edit", true)) if !self.gemini => self.reply(&id, &Reply::Allow, out),
            _ => {
                let request = Request::Tool(ToolUse { tool: tool.into(), target: target.into(), detail, reason: None });
                out.request(id, request);
            }
        }
    }
}

fn edits(content: &Value) -> Vec<&Value> {
    list_of(content).iter().filter(|part| part["type"] == "diff").collect()
}

fn diff(edit: &Value) -> String {
    format!("+++ {}\n{}", str_of(&edit["path"]), output::diff(str_of(&edit["oldText"]), str_of(&edit["newText"])))
}

fn is_inside(path: &Path, dir: &Path) -> bool {
    path.starts_with(dir) && !path.components().any(|part| part == Component::ParentDir || part.as_os_str() == ".git")
}

fn call(id: u32, method: &str, params: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

fn choice(id: &Value, option: Option<&Value>) -> Value {
    let outcome = option.map_or_else(
        || json!({"outcome": "cancelled"}),
        |option| json!({"outcome": "selected", "optionId": option["optionId"]}),
    );
    json!({"jsonrpc": "2.0", "id": id, "result": {"outcome": outcome}})
}

impl Codec for Acp {
    fn start(&mut self, out: &mut Output) {
        out.send(&call(1, "initialize", json!({"protocolVersion": 1, "clientCapabilities": {}})));
    }

    fn line(&mut self, line: &str, out: &mut Output) -> Option<()> {
        let line = object(line)?;
        match line["method"].as_str() {
            None => self.response(&line, out),
            Some("session/update") if !self.opening => self.update(&line["params"], out),
            Some("session/request_permission") => self.permission(&line, out),
            Some(_) if line["id"].is_null() => {}
            Some(_) => out.send(
                &json!({"jsonrpc": "2.0", "id": line["id"], "error": {"code": -32601, "message": "not supported"}}),
            ),
        }
        Some(())
    }

    fn reply(&mut self, request: &str, reply: &Reply, out: &mut Output) {
        let Some((id, options)) = self.requests.remove(request) else { return };
        let kind = if *reply == Reply::Allow { "allow_once" } else { "reject_once" };
        out.send(&choice(&id, list_of(&options).iter().find(|option| option["kind"] == kind)));
    }

    fn interrupt(&mut self, out: &mut Output) -> bool {
        out.send(&json!({"jsonrpc": "2.0", "method": "session/cancel", "params": {"sessionId": self.session}}));
        // A cancel alone does not end a turn that awaits permission.
        self.requests.drain().for_each(|(_, (id, _))| out.send(&choice(&id, None)));
        self.session.is_some()
    }
}
