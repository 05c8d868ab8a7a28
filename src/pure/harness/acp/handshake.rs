//! From `initialize` to the prompt: logging in if need be, opening the session, and choosing the model.

use serde_json::{Value, json};

use super::dialect::Dialect;
use crate::pure::domain::{Cause, Outcome};
use crate::pure::harness::json::{call, list_of, str_of};
use crate::pure::harness::output::Output;
use crate::pure::harness::{Fact, Launch, Media, failure, find_version};
use crate::pure::text;

const AUTHENTICATE: &str = "authenticate";
pub const COMMAND: &str = "command";
const MODEL: &str = "model";
const AUTHENTICATION_REQUIRED: i64 = -32000;

#[derive(Default)]
pub struct Handshake {
    pub dialect: Dialect,
    pub session: Option<String>,
    /// The agent's reply to `initialize`.
    agent: Value,
    /// Between that and the session's reply, updates are replayed history.
    pub is_opening: bool,
    has_authenticated: bool,
}

impl Handshake {
    pub fn major_version(&self) -> Option<u64> {
        Some(find_version(str_of(&self.agent["agentInfo"]["version"]))?.major)
    }

    /// Takes any response but the prompt's. Without a `launch`, it only listens.
    pub fn response(&mut self, line: &Value, launch: Option<&Launch>, out: &mut Output) {
        let result = &line["result"];
        if line["error"].is_object() {
            return self.error(line, launch, out);
        }
        match str_of(&line["id"]) {
            AUTHENTICATE => {
                out.outcome = None;
                out.notice("The agent has logged in.");
                self.open_session(launch, out);
            }
            MODEL => self.prompt(launch, out),
            _ if !result["protocolVersion"].is_null() => {
                self.is_opening = true;
                self.dialect = Dialect::of_agent(&result["agentInfo"]);
                self.agent = result.clone();
                out.provisional = self.dialect == Dialect::Gemini;
                if let Some(version) = result["agentInfo"]["version"].as_str() {
                    out.fact(Fact::Version(version.into()));
                }
                self.open_session(launch, out);
            }
            _ if self.is_opening => {
                self.is_opening = false;
                let resumed = launch.and_then(|launch| launch.conversation.clone());
                self.session = result["sessionId"].as_str().map(String::from).or(resumed);
                if let Some(session) = &self.session {
                    out.fact(Fact::Conversation(session.clone()));
                }
                self.choose_model(result, launch, out);
            }
            _ => {}
        }
    }

    fn open_session(&self, launch: Option<&Launch>, out: &mut Output) {
        let Some(launch) = launch else { return };
        let servers = launch
            .mcp
            .iter()
            .map(|server| json!({"name": "bgsup", "command": server.command, "args": server.args, "env": []}));
        let mut params = json!({"cwd": launch.dir.to_string_lossy(), "mcpServers": servers.collect::<Value>()});
        let Some(session) = &launch.conversation else { return out.send(&call(2, "session/new", params)) };

        params["sessionId"] = json!(session);
        let capabilities = &self.agent["agentCapabilities"];
        if capabilities["sessionCapabilities"]["resume"].is_object() {
            out.send(&call(2, "session/resume", params));
        } else if capabilities["loadSession"] == true {
            out.send(&call(2, "session/load", params));
        } else {
            out.end(Outcome::Forgotten);
        }
    }

    /// Gemini has its model from a flag, and must be prompted at once: another gemini that starts in this directory
    /// deletes conversations that are still empty.
    fn choose_model(&self, session: &Value, launch: Option<&Launch>, out: &mut Output) {
        let Some(model) = launch.and_then(|launch| launch.model.as_deref()) else { return self.prompt(launch, out) };
        if self.dialect == Dialect::Gemini {
            return self.prompt(launch, out);
        }

        let is_model = |option: &&Value| option["category"] == MODEL || option["id"] == MODEL;
        match list_of(&session["configOptions"]).iter().find(is_model) {
            Some(option) => {
                let params = json!({"sessionId": self.session, "configId": option["id"], "value": model});
                out.send(&call(MODEL, "session/set_config_option", params));
            }
            None if session["models"].is_object() => {
                out.send(&call(MODEL, "session/set_model", json!({"sessionId": self.session, "modelId": model})));
            }
            None => {
                out.fact(Fact::Did(format!("The agent offers no choice of model, so only BGSUP_MODEL names {model}.")));
                self.prompt(launch, out);
            }
        }
    }

    /// An agent takes a command only as a whole prompt, so ours follows when that has been answered.
    fn prompt(&self, launch: Option<&Launch>, out: &mut Output) {
        let Some(command) = launch.and_then(Launch::known_slash_command) else { return self.send_prompt(launch, out) };
        let params = json!({"sessionId": self.session, "prompt": [{"type": "text", "text": command.line("")}]});
        out.send(&call(COMMAND, "session/prompt", params));
    }

    pub fn send_prompt(&self, launch: Option<&Launch>, out: &mut Output) {
        let Some(launch @ Launch { prompt, .. }) = launch else { return };
        let stand_in = launch.stand_in().filter(|_| launch.conversation.is_none());
        let instructions = stand_in.map_or("", |stand_in| &stand_in.instructions);
        let mut blocks =
            vec![json!({"type": "text", "text": format!("{instructions}\n\n{}", prompt.text).trim_start()})];
        let takes = &self.agent["agentCapabilities"]["promptCapabilities"];
        for media @ Media { path, mime, base64 } in &prompt.media {
            let block = if media.is_image() && takes["image"] == true {
                json!({"type": "image", "mimeType": mime, "data": base64})
            } else if !media.is_image() && takes["embeddedContext"] == true {
                json!({"type": "resource", "resource": {"uri": format!("file://{path}"), "mimeType": mime, "blob": base64}})
            } else {
                out.fact(Fact::Did(format!("The agent takes no {mime}, so it is given only the path {path}.")));
                json!({"type": "text", "text": format!("The human points you to the file {path}.")})
            };
            blocks.push(block);
        }
        out.send(&call(3, "session/prompt", json!({"sessionId": self.session, "prompt": blocks})));
    }

    fn error(&mut self, line: &Value, launch: Option<&Launch>, out: &mut Output) {
        let error = &line["error"];
        let parts = [&error["message"], &error["data"]["details"], &error["data"]["errorName"]];
        let message = parts.iter().filter_map(|part| part.as_str()).collect::<Vec<_>>().join("\n");
        if let Some(wait) = failure::wait_in(&message) {
            out.fact(Fact::ResetsAfter(wait));
        }

        let is_resuming = self.is_opening && launch.is_none_or(|launch| launch.conversation.is_some());
        let is_live_gemini = launch.is_some() && self.is_gemini(launch);
        let outcome = match error["code"].as_i64().unwrap_or_default() {
            _ if line["id"] == MODEL => Outcome::failed(Cause::Setup, "The agent does not take that model", message),
            _ if line["id"] == AUTHENTICATE => failure::of_cause(Cause::Auth, &message),
            // With only a key in its environment, gemini starts a conversation but does not load one.
            AUTHENTICATION_REQUIRED if is_resuming && is_live_gemini => Outcome::Forgotten,
            AUTHENTICATION_REQUIRED => return self.authenticate(message, launch, out),
            _ if is_resuming && !failure::cause(0, &message).is_passing() => Outcome::Forgotten,
            // Gemini gives this code to every error that has no other.
            500 => failure::of_error(0, &message),
            status => failure::of_error(status, &message),
        };
        out.end(outcome);
    }

    /// The wrong method can start a login that nobody sees. Gemini's would rewrite the user's settings.
    fn authenticate(&mut self, mut message: String, launch: Option<&Launch>, out: &mut Output) {
        let offered: Vec<_> = list_of(&self.agent["authMethods"]).iter().map(|method| str_of(&method["id"])).collect();
        let may_log_in = self.is_opening && !self.has_authenticated && !self.is_gemini(launch);
        if may_log_in && let Some(launch) = launch {
            match (launch.auth_method.as_deref(), &offered[..]) {
                (Some(method), _) | (None, &[method]) => {
                    self.has_authenticated = true;
                    return out.send(&call(AUTHENTICATE, AUTHENTICATE, json!({"methodId": method})));
                }
                (None, []) => {}
                (None, _) => message += &format!("\nSet the agent's `auth_method` to one of: {}", text::list(offered)),
            }
        }
        out.end(failure::of_cause(Cause::Auth, &message));
    }

    fn is_gemini(&self, launch: Option<&Launch>) -> bool {
        self.dialect == Dialect::Gemini
            || launch.is_some_and(|launch| Dialect::of_command(&launch.command) == Dialect::Gemini)
    }
}
