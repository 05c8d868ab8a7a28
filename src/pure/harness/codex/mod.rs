//! Codex's app-server.

mod input;
mod items;
mod requests;
mod thread;
mod usage;

pub use items::{item_output, unwrapped};
use requests::Requests;
use semver::Version;
use serde_json::{Value, json};
pub use thread::complete;
use usage::UsageCounter;

use super::json::{int_of, list_of, object, str_of};
use super::output::{self, Output};
use super::{Codec, Fact, Input, Launch, failure, find_version};
use crate::pure::domain::{MailId, Outcome, Permissions, Reply};
use crate::pure::signal::{self, Kind};
use crate::pure::text;

const INITIALIZE: i64 = 1;
const THREAD: i64 = 2;
const TURN: i64 = 3;
/// Steering and interrupting, whose replies say nothing that the turn's own events do not.
const OTHER: i64 = 4;
const CONFIG: &str = "config";
const NO_SUCH_METHOD: i64 = -32601;

#[derive(Default)]
pub struct Codex {
    launch: Option<Launch>,
    version: Option<Version>,
    /// The user's config has been asked for.
    awaits_config: bool,
    thread: Option<String>,
    turn: Option<String>,
    counts: UsageCounter,
    requests: Requests,
    /// Messages sent during the turn that have not come back as items.
    steering: Vec<(String, MailId)>,
    sent: i64,
    /// How often in a row the model call has failed.
    retries: i64,
}

impl Codex {
    pub fn new(launch: Option<Launch>) -> Codex {
        Codex { launch, ..Codex::default() }
    }

    fn response(&mut self, line: &Value, out: &mut Output) {
        let result = &line["result"];
        let error = &line["error"];
        let can_go_on = error.is_null() || error["code"] == NO_SUCH_METHOD;
        if line["id"] == CONFIG && can_go_on {
            self.awaits_config = false;
            self.open_thread(&result["config"], out);
        } else if let Some(message) = error["message"].as_str() {
            match int_of(&line["id"]) {
                OTHER.. => out.notice(message),
                _ if message.contains("no rollout found") => out.end(Outcome::Forgotten),
                _ => out.end(failure::of_error(0, message)),
            }
        } else if let Some(agent) = result["userAgent"].as_str() {
            let version = agent.split(['/', ' ']).nth(1);
            self.version = version.and_then(find_version);
            if let Some(version) = version {
                out.fact(Fact::Version(version.into()));
            }
            self.greet(out);
        } else if let Some(thread) = result["thread"]["id"].as_str() {
            self.thread = Some(thread.into());
            out.fact(Fact::Conversation(thread.into()));
            if let Some(launch) = &self.launch {
                let params = json!({"threadId": thread, "input": input::opening(launch)});
                out.send(&json!({"id": TURN, "method": "turn/start", "params": params}));
            }
        } else if let Some(turn) = result["turn"]["id"].as_str() {
            self.turn = Some(turn.into());
        }
    }

    /// A thread's settings replace the user's own, so those are asked for first.
    fn greet(&mut self, out: &mut Output) {
        let Some(launch) = &self.launch else { return };
        out.send(&json!({"method": "initialized"}));
        self.awaits_config = true;
        out.send(&json!({"id": CONFIG, "method": "config/read", "params": {"cwd": launch.dir.to_string_lossy()}}));
    }

    fn open_thread(&mut self, config: &Value, out: &mut Output) {
        let Some(launch) = &self.launch else { return };
        self.requests.servers = config["mcp_servers"].clone();
        let params = thread::settings(launch, self.version.clone(), config.clone());
        let method = if launch.conversation.is_some() { "thread/resume" } else { "thread/start" };
        out.send(&json!({"id": THREAD, "method": method, "params": params}));
    }

    fn notification(&mut self, method: &str, params: &Value, out: &mut Output) {
        let item = &params["item"];
        match (method, str_of(&item["type"])) {
            ("turn/started", _) => {
                self.turn = params["turn"]["id"].as_str().map(String::from);
                out.outcome = None;
            }
            ("item/agentMessage/delta", _) => out.preview(str_of(&params["delta"])),
            ("item/started", "agentMessage") => out.abandon_preview(),
            ("item/completed", "agentMessage") => message(item, out),
            ("item/completed", "userMessage") => {
                let whole: String = list_of(&item["content"]).iter().map(|part| str_of(&part["text"])).collect();
                if let Some(at) = self.steering.iter().position(|(text, _)| *text == whole) {
                    let (_, mail) = self.steering.remove(at);
                    out.fact(Fact::Steered(mail));
                }
            }
            ("item/started", "commandExecution") => {
                let command = unwrapped(str_of(&item["command"]));
                out.tool(&item["id"], "Run", &command);
                out.may_write(&format!("{command} {}", str_of(&item["cwd"])));
            }
            ("item/started", "fileChange") => {
                let edit = items::edit(item);
                out.tool(&item["id"], "Edit", &text::list(&edit.files));
                edit.files.iter().for_each(|file| out.may_write(file));
                self.requests.edits.insert(str_of(&item["id"]).into(), edit);
            }
            ("item/completed", "commandExecution" | "fileChange" | "mcpToolCall") => {
                let output = match self.requests.edits.remove(str_of(&item["id"])) {
                    Some(edit) => edit.diff,
                    None => item_output(item),
                };
                out.tool_result(&item["id"], Some(item["status"] != "completed"), item["exitCode"].as_i64(), &output);
            }
            ("item/started", "mcpToolCall") => out.tool(&item["id"], str_of(&item["server"]), str_of(&item["tool"])),
            ("item/started", "webSearch") => out.tool(&item["id"], "Search", str_of(&item["query"])),
            ("serverRequest/resolved", _) => {
                let id = params["requestId"].to_string();
                if self.requests.close(&id) {
                    out.fact(Fact::Withdrawn(id));
                }
            }
            ("thread/tokenUsage/updated", _) => match self.turn.as_deref() {
                None => self.counts.start_from(&params["tokenUsage"]),
                Some(turn) if params["turnId"] == turn => {
                    self.retries = 0;
                    out.fact(Fact::Usage(self.counts.update(&params["tokenUsage"])));
                }
                Some(_) => {}
            },
            ("account/rateLimits/updated", _) => {
                let windows = usage::windows(&params["rateLimits"]);
                if !windows.is_empty() {
                    out.facts.extend([Fact::Windows(windows), Fact::Subscribed(true)]);
                }
            }
            ("error", _) if params["willRetry"] == true => {
                self.retries += 1;
                out.notice(str_of(&params["error"]["message"]));
                out.retrying(self.retries, status(&params["error"]), &describe(&params["error"]));
            }
            ("turn/completed", _) => out.end(match str_of(&params["turn"]["status"]) {
                "completed" => Outcome::Completed,
                "interrupted" => Outcome::Stopped,
                _ => failure::of_error(status(&params["turn"]["error"]), &describe(&params["turn"]["error"])),
            }),
            _ => {}
        }
    }

    fn send_to_turn(&mut self, method: &str, turn_key: &str, mut params: Value, out: &mut Output) -> bool {
        let (Some(thread), Some(turn)) = (&self.thread, &self.turn) else { return false };
        params["threadId"] = json!(thread);
        params[turn_key] = json!(turn);
        out.send(&json!({"id": OTHER + self.sent, "method": method, "params": params}));
        self.sent += 1;
        true
    }
}

/// The model's own question tool does not wait for an answer, so its questions are treated as a block.
fn message(item: &Value, out: &mut Output) {
    out.message(str_of(&item["text"]));
    let questions = output::questions(&item["questions"]);
    if !questions.is_empty() {
        out.accept(vec![signal::from_json(Kind::ClarificationNeeded, &json!({"questions": questions}))]);
    }
}

/// `codexErrorInfo` is the name of the error's kind, or an object with that name as its one key.
fn describe(error: &Value) -> String {
    let info = &error["codexErrorInfo"];
    let kind = info.as_str().or_else(|| Some(info.as_object()?.keys().next()?));
    let parts = [error["message"].as_str(), error["additionalDetails"].as_str(), kind];
    parts.into_iter().flatten().filter(|part| *part != "other").collect::<Vec<_>>().join("\n")
}

fn status(error: &Value) -> i64 {
    let details = error["codexErrorInfo"].as_object().and_then(|info| info.values().next());
    details.map_or(0, |details| int_of(&details["httpStatusCode"]))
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
            Some(_) if !line["id"].is_null() => self.requests.open(&line, self.launch.as_ref(), out),
            // Built-in subagents report on the same stream, under threads of their own.
            Some(method) => {
                let is_main_thread = match line["params"]["threadId"].as_str() {
                    Some(thread) => self.thread.get_or_insert_with(|| thread.into()) == thread,
                    None => true,
                };
                if is_main_thread {
                    self.notification(method, &line["params"], out);
                }
            }
        }
        Some(())
    }

    fn reply(&mut self, request: &str, reply: &Reply, out: &mut Output) {
        if let Reply::Deny(reason) = reply
            && self.requests.drops_reason(request)
        {
            let params = json!({"input": [input::text(&format!("The human refused that request: {reason}"))]});
            self.send_to_turn("turn/steer", "expectedTurnId", params, out);
        }
        self.requests.reply(request, reply, out);
    }

    fn is_starting(&self) -> bool {
        self.thread.is_none()
    }

    fn is_confidential(&self) -> bool {
        self.awaits_config
    }

    fn steer(&mut self, mail: MailId, input: &Input, out: &mut Output) -> bool {
        self.steering.push((input.text.clone(), mail));
        let skills = self.launch.as_ref().map_or(&[][..], |launch| &launch.known_commands);
        let items = input::items(input, skills);
        self.send_to_turn("turn/steer", "expectedTurnId", json!({"input": items}), out)
    }

    fn permit(&mut self, level: Permissions, _: &mut Output) -> bool {
        self.launch.as_ref().is_some_and(|launch| launch.permissions == level)
    }

    fn interrupt(&mut self, out: &mut Output) -> bool {
        self.send_to_turn("turn/interrupt", "turnId", json!({}), out)
    }
}
