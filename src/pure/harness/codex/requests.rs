//! What codex asks while it runs: approvals, its own questions, and the forms of MCP servers.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::items::{Edit, unwrapped};
use super::thread::lacks_rules;
use crate::pure::domain::{Allowed, Permissions, Reply, Request, SHELL, Standing, ToolUse};
use crate::pure::harness::Launch;
use crate::pure::harness::form::Form;
use crate::pure::harness::json::{list_of, str_of, yaml_of};
use crate::pure::harness::output::{self, Output};
use crate::pure::text;

const WITHOUT_RULES: &str = "The project's .codex/rules may forbid this. Codex cannot be given them while the \
    project's settings are not trusted, or differ between your checkout and the task's directory.";

#[derive(Default)]
pub struct Requests {
    /// By the text of their JSON-RPC ids.
    open: HashMap<String, Open>,
    /// The edits under way, which their approval requests only point to.
    pub edits: HashMap<String, Edit>,
    /// The user's settings for MCP servers.
    pub servers: Value,
}

struct Open {
    id: Value,
    expected: Expected,
}

/// What a reply has to look like.
enum Expected {
    Approval,
    McpApproval,
    Permissions { wanted: Value },
    Questions { ids: Vec<String> },
    Form(Form),
}

impl Requests {
    pub fn open(&mut self, line: &Value, launch: Option<&Launch>, out: &mut Output) {
        let id = &line["id"];
        let method = str_of(&line["method"]);
        let Some((request, expected)) = self.read(method, &line["params"], launch) else {
            out.unsupported(method);
            return out.send(&json!({"id": id, "error": {"code": -32601, "message": "not supported"}}));
        };
        out.request(id.to_string(), request);
        self.open.insert(id.to_string(), Open { id: id.clone(), expected });
    }

    fn read(&mut self, method: &str, params: &Value, launch: Option<&Launch>) -> Option<(Request, Expected)> {
        let reason = params["reason"].as_str().map(String::from);
        let tool = |tool: &str, target: String, detail: String| ToolUse {
            tool: tool.into(),
            target,
            detail,
            reason: reason.clone(),
            allowed: Allowed::OnlyByRule,
            ..ToolUse::default()
        };

        let (tool, expected) = match method {
            "item/commandExecution/requestApproval" => {
                let command = unwrapped(str_of(&params["command"]));
                let mut tool = match params["networkApprovalContext"]["host"].as_str() {
                    // Each host is a tool of its own, so that a rule allows that one alone.
                    Some(host) => tool(&format!("Network access to {host}"), command, String::new()),
                    None => tool(SHELL, command, String::new()),
                };
                // At `full`, codex asks about a command only where the user's settings or a check of its own say so.
                let is_at_full = launch.is_some_and(|launch| launch.permissions == Permissions::Full);
                if launch.is_some_and(lacks_rules) {
                    tool.why_asked = Some(WITHOUT_RULES.into());
                } else if is_at_full || reason.as_deref().is_some_and(|reason| reason.contains("` requires approval")) {
                    let who = "A rule of yours, or a safety check of codex's, asks for this";
                    tool.why_asked = Some(match tool.reason.take() {
                        Some(why) => format!("{who}: {why}"),
                        None => format!("{who}."),
                    });
                }
                // At `edits` it asks about nothing that stays inside, and a reason is the model's for leaving.
                let leaves =
                    |launch: &Launch| launch.permissions == Permissions::Edits && launch.confinement().is_some();
                if tool.tool == SHELL && tool.why_asked.is_none() && reason.is_some() && launch.is_some_and(leaves) {
                    tool.standing = Standing::Leaves;
                }
                (tool, Expected::Approval)
            }
            "item/fileChange/requestApproval" => {
                let Edit { files, diff } = self.edits.remove(str_of(&params["itemId"])).unwrap_or_default();
                (ToolUse { files: files.clone(), ..tool("Edit", text::list(files), diff) }, Expected::Approval)
            }
            "item/permissions/requestApproval" => {
                let wanted = params["permissions"].clone();
                let tool = tool("Widen the sandbox", "for the rest of this turn".into(), yaml_of(&wanted));
                (tool, Expected::Permissions { wanted })
            }
            "mcpServer/elicitation/request" => {
                let server = str_of(&params["serverName"]);
                let message = str_of(&params["message"]);
                let meta = &params["_meta"];
                if meta["codex_approval_kind"].is_null() {
                    let form = Form::new(server, message, params["url"].as_str(), &params["requestedSchema"]);
                    return Some((form.ask(None), Expected::Form(form)));
                }
                let name = str_of(&meta["tool_name"]);
                let own = &self.servers[server];
                let mode = own["tools"][name]["approval_mode"].as_str().or(own["default_tools_approval_mode"].as_str());
                let allowed = if mode == Some("prompt") { Allowed::OnlyByRule } else { Allowed::AtFull };
                let tool = tool(&format!("mcp__{server}__{name}"), message.into(), yaml_of(&meta["tool_params"]));
                (ToolUse { allowed, ..tool }, Expected::McpApproval)
            }
            "item/tool/requestUserInput" if !list_of(&params["questions"]).is_empty() => {
                let ids = list_of(&params["questions"]).iter().map(|question| str_of(&question["id"]).into()).collect();
                return Some((
                    Request::Questions(output::questions(&params["questions"])),
                    Expected::Questions { ids },
                ));
            }
            _ => return None,
        };
        Some((Request::Tool(tool), expected))
    }

    /// Says whether it was still open.
    pub fn close(&mut self, key: &str) -> bool {
        self.open.remove(key).is_some()
    }

    /// Whether the request is open, and a refusal of it has no place for its reason.
    pub fn drops_reason(&self, key: &str) -> bool {
        self.open.get(key).is_some_and(|open| !matches!(open.expected, Expected::Questions { .. }))
    }

    pub fn reply(&mut self, key: &str, reply: &Reply, out: &mut Output) {
        let Some(Open { id, expected }) = self.open.get(key) else { return };
        let is_allowed = *reply == Reply::Allow;
        let verb = if is_allowed { "accept" } else { "decline" };
        let result = match expected {
            Expected::Approval => json!({"decision": verb}),
            Expected::McpApproval => json!({"action": verb, "content": {}}),
            Expected::Permissions { wanted } if is_allowed => json!({"permissions": wanted, "scope": "turn"}),
            Expected::Permissions { .. } => json!({"permissions": {}, "scope": "turn"}),
            Expected::Questions { ids } => {
                let texts = match reply {
                    Reply::Answers(answers) => answers.clone(),
                    Reply::Deny(reason) => vec![format!("The human will not answer: {reason}")],
                    Reply::Allow => Vec::new(),
                };
                let answers = texts.iter().cycle().map(|text| json!({"answers": [text]}));
                json!({"answers": ids.iter().zip(answers).collect::<Value>()})
            }
            Expected::Form(form) => match form.fill(reply) {
                Ok(result) => result,
                Err(complaint) => return out.request(key.into(), form.ask(Some(&complaint))),
            },
        };
        out.send(&json!({"id": id, "result": result}));
        self.open.remove(key);
    }
}
