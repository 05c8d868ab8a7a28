//! Codex's app-server.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::output::{self, Output};
use super::{Codec, Fact, Launch, failure, int_of, list_of, object, str_of, text_of};
use crate::domain::{MailId, Outcome, Permissions, Reply, Request, SHELL, ToolUse, Usage};
use crate::signal::{self, Kind};

const INITIALIZE: i64 = 1;
const THREAD: i64 = 2;
const TURN: i64 = 3;
/// Steering and interrupting, whose replies say nothing that the turn's own events do not.
const OTHER: i64 = 4;

#[derive(Default)]
pub struct Codex {
    launch: Option<Launch>,
    thread: Option<String>,
    turn: Option<String>,
    /// The thread's total before this turn.
    baseline: Option<Usage>,
    /// Files and diff of each edit, which its approval request only points to.
    edits: HashMap<String, (String, String)>,
    requests: HashMap<String, Value>,
    /// Messages sent during the turn that have not come back as items.
    steering: Vec<(String, MailId)>,
    sent: i64,
}

impl Codex {
    pub fn new(launch: Option<Launch>) -> Codex {
        Codex { launch, ..Codex::default() }
    }

    fn response(&mut self, line: &Value, out: &mut Output) {
        let (id, result) = (int_of(&line["id"]), &line["result"]);
        if let Some(message) = line["error"]["message"].as_str() {
            match id {
                OTHER.. => out.notice(message),
                _ if message.contains("no rollout found") => out.end(Outcome::Forgotten),
                _ => out.end(failure::of_error(0, message)),
            }
        } else if let Some(agent) = result["userAgent"].as_str() {
            out.facts.extend(agent.split(['/', ' ']).nth(1).map(|version| Fact::Version(version.into())));
            self.open_thread(out);
        } else if let Some(thread) = result["thread"]["id"].as_str() {
            self.thread = Some(thread.into());
            out.fact(Fact::Conversation(thread.into()));
            if let Some(launch) = &self.launch {
                out.send(&json!({"id": TURN, "method": "turn/start", "params": {"threadId": thread, "input": input(&launch.prompt)}}));
            }
        } else if let Some(turn) = result["turn"]["id"].as_str() {
            self.turn = Some(turn.into());
        }
    }

    /// A resume forgets the sandbox and, in time, the instructions, so both go every time. `cwd` never does: it would
    /// mark the project as trusted in the user's own config.
    fn open_thread(&self, out: &mut Output) {
        let Some(launch) = &self.launch else { return };
        let (sandbox, approvals) = match launch.permissions {
            Permissions::ReadOnly => ("read-only", "never"),
            Permissions::Ask => ("workspace-write", "untrusted"),
            Permissions::Edits => ("workspace-write", "on-request"),
            Permissions::Full => ("danger-full-access", "never"),
        };
        let mut params = json!({"sandbox": sandbox, "approvalPolicy": approvals, "developerInstructions": launch.protocol, "model": launch.model});
        if let Some(thread) = &launch.conversation {
            (params["threadId"], params["excludeTurns"]) = (json!(thread), json!(true));
        }
        let method = if launch.conversation.is_some() { "thread/resume" } else { "thread/start" };
        out.send(&json!({"method": "initialized"}));
        out.send(&json!({"id": THREAD, "method": method, "params": params}));
    }

    fn request(&mut self, line: Value, out: &mut Output) {
        let params = &line["params"];
        let tool = |tool: &str, target: String, detail: String| {
            Request::Tool(ToolUse {
                tool: tool.into(),
                target,
                detail,
                reason: params["reason"].as_str().map(String::from),
            })
        };
        let request = match str_of(&line["method"]) {
            "item/commandExecution/requestApproval" => {
                tool(SHELL, unwrapped(str_of(&params["command"])), String::new())
            }
            "item/fileChange/requestApproval" => {
                let (files, diff) = self.edits.remove(str_of(&params["itemId"])).unwrap_or_default();
                tool("Edit", files, diff)
            }
            "mcpServer/elicitation/request" => {
                let name = format!("mcp__{}__{}", str_of(&params["serverName"]), str_of(&params["_meta"]["tool_name"]));
                tool(
                    &name,
                    str_of(&params["message"]).into(),
                    serde_yaml::to_string(&params["_meta"]["tool_params"]).unwrap_or_default(),
                )
            }
            "item/tool/requestUserInput" if !list_of(&params["questions"]).is_empty() => {
                Request::Questions(output::questions(&params["questions"]))
            }
            _ => return out.send(&json!({"id": line["id"], "error": {"code": -32601, "message": "not supported"}})),
        };
        let id = line["id"].to_string();
        out.request(id.clone(), request);
        self.requests.insert(id, line);
    }

    fn notification(&mut self, method: &str, params: &Value, out: &mut Output) {
        let item = &params["item"];
        match (method, str_of(&item["type"])) {
            ("turn/started", _) => (self.turn, out.outcome) = (params["turn"]["id"].as_str().map(String::from), None),
            ("item/agentMessage/delta", _) => out.preview(str_of(&params["delta"])),
            ("item/started", "agentMessage") => out.abandon_preview(),
            ("item/completed", "agentMessage") => message(item, out),
            ("item/completed", "userMessage") => {
                let taken = self.steering.iter().position(|(text, _)| item["content"][0]["text"] == **text);
                out.facts.extend(taken.map(|at| Fact::Steered(self.steering.remove(at).1)));
            }
            ("item/started", "commandExecution") => out.tool(&item["id"], "Run", &unwrapped(str_of(&item["command"]))),
            ("item/started", "fileChange") => {
                let (files, diff) = changes(item);
                out.tool(&item["id"], "Edit", &files);
                self.edits.insert(str_of(&item["id"]).into(), (files, diff));
            }
            ("item/completed", "commandExecution" | "fileChange" | "mcpToolCall") => {
                let diff = self.edits.remove(str_of(&item["id"])).map(|(_, diff)| diff);
                let output = diff.unwrap_or_else(|| item_output(item));
                out.tool_result(&item["id"], Some(item["status"] != "completed"), item["exitCode"].as_i64(), &output);
            }
            ("item/started", "mcpToolCall") => out.tool(&item["id"], str_of(&item["server"]), str_of(&item["tool"])),
            ("item/started", "webSearch") => out.tool(&item["id"], "Search", str_of(&item["query"])),
            ("serverRequest/resolved", _) => {
                let id = params["requestId"].to_string();
                out.facts.extend(self.requests.remove(&id).map(|_| Fact::Withdrawn(id)));
            }
            // The total is the thread's, and a resume repeats the last one before this turn has an id.
            ("thread/tokenUsage/updated", _)
                if self.turn.is_some() && params["turnId"].as_str() == self.turn.as_deref() =>
            {
                let [total, last] = ["total", "last"].map(|name| usage(&params["tokenUsage"][name]));
                out.fact(Fact::Usage(total - *self.baseline.get_or_insert(total - last)));
            }
            ("thread/tokenUsage/updated", _) if self.turn.is_none() => {
                self.baseline = Some(usage(&params["tokenUsage"]["total"]))
            }
            ("error", _) if params["willRetry"] == true => {
                out.notice(str_of(&params["error"]["message"]));
                out.retrying(1, 0, &describe(&params["error"]));
            }
            ("turn/completed", _) => out.end(match str_of(&params["turn"]["status"]) {
                "completed" => Outcome::Completed,
                "interrupted" => Outcome::Stopped,
                _ => failure::of_error(0, &describe(&params["turn"]["error"])),
            }),
            _ => {}
        }
    }

    fn send_to_turn(&mut self, method: &str, turn_key: &str, mut params: Value, out: &mut Output) -> bool {
        let (Some(thread), Some(turn)) = (&self.thread, &self.turn) else { return false };
        (params["threadId"], params[turn_key]) = (json!(thread), json!(turn));
        out.send(&json!({"id": OTHER + self.sent, "method": method, "params": params}));
        self.sent += 1;
        true
    }
}

/// The model's own question tool does not wait for an answer, so its questions are treated as a block.
fn message(item: &Value, out: &mut Output) {
    out.whole(str_of(&item["text"]));
    out.boundary();
    let questions = output::questions(&item["questions"]);
    if !questions.is_empty() {
        out.accept([signal::from_json(Kind::ClarificationNeeded, &json!({"questions": questions}))]);
    }
}

/// What a command or an MCP tool gave back, in the app-server's spelling or in that of `codex exec`.
pub fn item_output(item: &Value) -> String {
    let places =
        [&item["aggregatedOutput"], &item["aggregated_output"], &item["result"]["content"], &item["error"]["message"]];
    places.map(text_of).concat()
}

fn changes(item: &Value) -> (String, String) {
    let changes = list_of(&item["changes"]);
    let diff = |change: &Value| {
        let (path, text) = (str_of(&change["path"]), str_of(&change["diff"]));
        match str_of(&change["kind"]["type"]) {
            "add" => format!("+++ {path}\n{}", output::diff("", text)),
            "delete" => format!("--- {path}\n{}", output::diff(text, "")),
            _ => format!("--- {path}\n+++ {}\n{text}\n", change["kind"]["move_path"].as_str().unwrap_or(path)),
        }
    };
    (crate::text::list(changes.iter().map(|change| str_of(&change["path"]))), changes.iter().map(diff).collect())
}

fn usage(counts: &Value) -> Usage {
    Usage::tokens(int_of(&counts["inputTokens"]), int_of(&counts["cachedInputTokens"]), int_of(&counts["outputTokens"]))
}

fn describe(error: &Value) -> String {
    let parts = [&error["message"], &error["additionalDetails"], &error["codexErrorInfo"]];
    parts.iter().filter_map(|part| part.as_str()).filter(|part| *part != "other").collect::<Vec<_>>().join("\n")
}

fn input(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

/// The script inside `/bin/bash -lc '…'`. Only a system shell is looked through: `./bash` could be anything.
pub fn unwrapped(command: &str) -> String {
    let is_shell = |path: &str| {
        let (dir, name) = path.rsplit_once('/').unwrap_or(("/bin", path));
        ["/bin", "/usr/bin", "/usr/local/bin", "/opt/homebrew/bin"].contains(&dir)
            && ["bash", "sh", "zsh"].contains(&name)
    };
    match shlex::split(command).as_deref() {
        Some([shell, flag, script]) if is_shell(shell) && matches!(flag.as_str(), "-lc" | "-c") => script.clone(),
        _ => command.into(),
    }
}

impl Codec for Codex {
    fn start(&mut self, out: &mut Output) {
        let client = json!({"name": "bgsup", "version": env!("CARGO_PKG_VERSION")});
        out.send(&json!({"id": INITIALIZE, "method": "initialize", "params": {"clientInfo": client}}));
    }

    fn line(&mut self, line: &str, out: &mut Output) -> Option<()> {
        let line = object(line)?;
        match line["method"].as_str() {
            None => self.response(&line, out),
            Some(_) if !line["id"].is_null() => self.request(line, out),
            // Built-in subagents report on the same stream, under threads of their own.
            Some(method) => {
                let thread = line["params"]["threadId"].as_str();
                if thread.is_none_or(|thread| self.thread.get_or_insert_with(|| thread.into()) == thread) {
                    self.notification(method, &line["params"], out);
                }
            }
        }
        Some(())
    }

    fn reply(&mut self, request: &str, reply: &Reply, out: &mut Output) {
        let Some(request) = self.requests.remove(request) else { return };
        let verb = if *reply == Reply::Allow { "accept" } else { "decline" };
        let result = match str_of(&request["method"]) {
            "item/tool/requestUserInput" => {
                let texts = match reply {
                    Reply::Answers(answers) => answers.clone(),
                    Reply::Deny(reason) => vec![format!("The human will not answer: {reason}")],
                    Reply::Allow => Vec::new(),
                };
                let ids = list_of(&request["params"]["questions"]).iter().map(|question| str_of(&question["id"]));
                json!({"answers": ids.zip(texts.iter().cycle().map(|text| json!({"answers": [text]}))).collect::<Value>()})
            }
            method => {
                // A refusal has no place for its reason, which goes ahead of it as a message.
                if let Reply::Deny(reason) = reply {
                    let params = json!({"input": input(&format!("The human refused that request: {reason}"))});
                    self.send_to_turn("turn/steer", "expectedTurnId", params, out);
                }
                if method.starts_with("mcpServer") {
                    json!({"action": verb, "content": {}})
                } else {
                    json!({"decision": verb})
                }
            }
        };
        out.send(&json!({"id": request["id"], "result": result}));
    }

    fn steer(&mut self, mail: MailId, text: &str, out: &mut Output) -> bool {
        self.steering.push((text.into(), mail));
        self.send_to_turn("turn/steer", "expectedTurnId", json!({"input": input(text)}), out)
    }

    fn interrupt(&mut self, out: &mut Output) -> bool {
        self.send_to_turn("turn/interrupt", "turnId", json!({}), out)
    }
}
