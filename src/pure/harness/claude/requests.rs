//! What claude asks while it runs: permission for a tool, its own questions, and the forms of MCP servers.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::sandbox::Witness;
use crate::pure::domain::{Reply, Request, SHELL, Standing, ToolUse};
use crate::pure::harness::form::Form;
use crate::pure::harness::json::{list_of, str_of, yaml_of};
use crate::pure::harness::output::{self, Output};

/// The open ones, by their ids.
#[derive(Default)]
pub struct Requests(HashMap<String, Open>);

enum Open {
    Tool { input: Value },
    Form(Form),
}

impl Requests {
    pub fn open(&mut self, line: &Value, sandbox: &mut Witness, out: &mut Output) {
        let id = str_of(&line["request_id"]);
        let request = &line["request"];
        match str_of(&request["subtype"]) {
            "can_use_tool" => {
                out.request(id.into(), tool_request(request, sandbox));
                self.0.insert(id.into(), Open::Tool { input: request["input"].clone() });
            }
            "elicitation" => {
                let server = str_of(&request["mcp_server_name"]);
                let message = str_of(&request["message"]);
                let form = Form::new(server, message, request["url"].as_str(), &request["requested_schema"]);
                out.request(id.into(), form.ask(None));
                self.0.insert(id.into(), Open::Form(form));
            }
            other => {
                out.unsupported(other);
                let response = json!({"subtype": "error", "request_id": id, "error": "not supported"});
                out.send(&json!({"type": "control_response", "response": response}));
            }
        }
    }

    pub fn is_form(&self, id: &str) -> bool {
        matches!(self.0.get(id), Some(Open::Form(_)))
    }

    pub fn reply(&mut self, id: &str, reply: &Reply, out: &mut Output) {
        let response = match self.0.remove(id) {
            None => return,
            Some(Open::Tool { input }) => tool_response(input, reply),
            Some(Open::Form(form)) => match form.fill(reply) {
                Ok(result) => result,
                Err(complaint) => {
                    out.request(id.into(), form.ask(Some(&complaint)));
                    self.0.insert(id.into(), Open::Form(form));
                    return;
                }
            },
        };
        let response = json!({"subtype": "success", "request_id": id, "response": response});
        out.send(&json!({"type": "control_response", "response": response}));
    }
}

fn tool_request(request: &Value, sandbox: &mut Witness) -> Request {
    let input = &request["input"];
    let questions = output::questions(&input["questions"]);
    let (tool, detail) = match str_of(&request["tool_name"]) {
        "AskUserQuestion" if !questions.is_empty() => return Request::Questions(questions),
        // Each host is a tool of its own, so that a rule allows that one alone.
        "SandboxNetworkAccess" => {
            let tool = format!("Network access to {}", str_of(&input["host"]));
            return Request::Tool(ToolUse { tool, target: "from its sandbox".into(), ..ToolUse::default() });
        }
        "Bash" => (SHELL, String::new()),
        "Write" => ("Write", output::diff("", str_of(&input["content"]))),
        "Edit" => {
            let diff = output::diff(str_of(&input["old_string"]), str_of(&input["new_string"]));
            ("Edit", diff + if input["replace_all"] == true { "(in every place)" } else { "" })
        }
        tool => (tool, yaml_of(input)),
    };
    let paths = ["file_path", "notebook_path", "path"].iter().filter_map(|name| input[name].as_str());
    Request::Tool(ToolUse {
        files: paths.filter(|_| !tool.starts_with("mcp__")).map(String::from).collect(),
        tool: tool.into(),
        target: output::target(input).into(),
        detail,
        reason: input["description"].as_str().map(String::from),
        why_asked: why_asked(request),
        standing: if tool == SHELL { sandbox.standing(request) } else { Standing::Unknown },
        ..ToolUse::default()
    })
}

/// The reasons for which claude would ask even if it were told to bypass permissions.
fn why_asked(request: &Value) -> Option<String> {
    let who = match str_of(&request["decision_reason_type"]) {
        _ if request["decision_reason_code"] == "wide_removal" => "A safety check of claude's",
        "safetyCheck" => "A safety check of claude's",
        "hook" => "A hook of yours",
        "rule" => "An `ask` rule in your claude settings",
        _ if request["matched_ask_rule"].is_object() => "An `ask` rule in your claude settings",
        _ => return None,
    };
    Some(match request["decision_reason"].as_str() {
        Some(reason) => format!("{who} asks for this: {reason}"),
        None => format!("{who} asks for this."),
    })
}

fn tool_response(mut input: Value, reply: &Reply) -> Value {
    match reply {
        Reply::Deny(reason) => return json!({"behavior": "deny", "message": format!("The human said no: {reason}")}),
        Reply::Answers(answers) if input.is_object() => {
            let questions =
                list_of(&input["questions"]).iter().map(|question| str_of(&question["question"]).to_owned());
            input["answers"] = questions.zip(answers.iter().cycle().cloned()).collect();
        }
        Reply::Allow | Reply::Answers(_) => {}
    }
    json!({"behavior": "allow", "updatedInput": input})
}
