//! A scripted model behind the Anthropic, OpenAI and Gemini APIs, on loopback, with its own count of tokens.

use std::io::Cursor;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response, Server};

/// Used by the first call whose newest user message or tool result holds `cue`.
#[derive(Clone, Default)]
pub struct Step {
    cue: String,
    say: String,
    tool: Option<Tool>,
    failure: Option<Failure>,
    headers: Vec<(String, String)>,
    /// It is never used up.
    repeats: bool,
    /// How often it has been put off for want of its tool.
    delays: u32,
}

#[derive(Clone)]
enum Failure {
    Http(u16, Value),
    /// OpenAI's stream ends with an error of this code.
    Stream(&'static str),
    /// Anthropic's ends with this reason.
    Stop(&'static str),
}

#[derive(Clone)]
enum Tool {
    Shell(String),
    /// A new file's path.
    Write(String),
    /// A server, its tool and the arguments.
    Mcp(&'static str, &'static str, Value),
    /// One that only this CLI has.
    Own(&'static str, Value),
}

pub fn on(cue: &str) -> Step {
    Step { cue: cue.into(), ..Step::default() }
}

impl Step {
    pub fn say(self, text: &str) -> Step {
        Step { say: text.into(), ..self }
    }

    pub fn run(self, command: &str) -> Step {
        Step { tool: Some(Tool::Shell(command.into())), ..self }
    }

    pub fn write(self, path: &str) -> Step {
        Step { tool: Some(Tool::Write(path.into())), ..self }
    }

    pub fn mcp(self, tool: &'static str, arguments: Value) -> Step {
        Step { tool: Some(Tool::Mcp("bgsup", tool, arguments)), ..self }
    }

    /// A tool of `own_mcp.py`.
    pub fn own_mcp(self, tool: &'static str) -> Step {
        Step { tool: Some(Tool::Mcp("own", tool, json!({}))), ..self }
    }

    pub fn tool(self, name: &'static str, arguments: Value) -> Step {
        Step { tool: Some(Tool::Own(name, arguments)), ..self }
    }

    pub fn fail(self, status: u16) -> Step {
        self.fail_with(status, json!({"code": status, "message": "Refused by the script"}))
    }

    /// OpenCode 2 calls the model before its MCP servers are up, and names their tools later. One that it never names
    /// is tried all the same in the end.
    fn waits_for_its_tool(&self, body: &Value) -> bool {
        let Some(Tool::Mcp(server, name, _)) = &self.tool else { return false };
        let calls_by_code = body["tools"].as_array().into_iter().flatten().any(|tool| tool["name"] == "execute");
        calls_by_code && self.delays < 50 && !strings(body).contains(&format!("tools.{server}.{name}("))
    }

    pub fn fail_with(self, status: u16, error: Value) -> Step {
        Step { failure: Some(Failure::Http(status, error)), repeats: true, ..self }
    }

    pub fn fail_in_stream(self, code: &'static str) -> Step {
        Step { failure: Some(Failure::Stream(code)), repeats: true, ..self }
    }

    pub fn stop_for(self, reason: &'static str) -> Step {
        Step { failure: Some(Failure::Stop(reason)), repeats: true, ..self }
    }

    pub fn once(self) -> Step {
        Step { repeats: false, ..self }
    }

    pub fn header(mut self, name: &str, value: impl ToString) -> Step {
        self.headers.push((name.into(), value.to_string()));
        self
    }
}

#[derive(Clone)]
pub struct Call {
    pub newest: String,
    pub whole: String,
    pub model: Value,
    pub tokens: Tokens,
}

/// They differ from call to call, so no wrong sum comes out right.
#[derive(Clone, Copy, Default)]
pub struct Tokens {
    /// Includes the cached ones.
    pub input: i64,
    pub cached: i64,
    pub output: i64,
}

impl Tokens {
    pub fn total<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Tokens {
        let mut total = Tokens::default();
        for call in calls {
            total.input += call.tokens.input;
            total.cached += call.tokens.cached;
            total.output += call.tokens.output;
        }
        total
    }
}

#[derive(Default)]
struct Script {
    steps: Vec<Step>,
    calls: Vec<Call>,
}

pub struct Model {
    server: Arc<Server>,
    script: Arc<Mutex<Script>>,
}

impl Model {
    pub fn start() -> Model {
        let model = Model { server: Server::http("127.0.0.1:0").unwrap().into(), script: Arc::default() };
        let server = model.server.clone();
        let script = model.script.clone();
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                serve(request, &script);
            }
        });
        model
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.server.server_addr())
    }

    /// Replaces the steps that are left.
    pub fn script(&self, steps: impl IntoIterator<Item = Step>) {
        self.script.lock().unwrap().steps = steps.into_iter().collect();
    }

    pub fn calls(&self) -> Vec<Call> {
        self.script.lock().unwrap().calls.clone()
    }

    #[track_caller]
    pub fn call_with(&self, cue: &str) -> Call {
        super::until(&format!("the model is told {cue:?}"), || {
            self.calls().into_iter().find(|call| call.newest.contains(cue))
        })
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn strings(value: &Value) -> String {
    match value {
        Value::String(text) => format!("{text}\n"),
        Value::Array(items) => items.iter().map(strings).collect(),
        Value::Object(fields) => fields.values().map(strings).collect(),
        _ => String::new(),
    }
}

type Stream = fn(&Step, Tokens, usize) -> Vec<Value>;
type Answer = Response<Cursor<Vec<u8>>>;

fn serve(mut request: Request, script: &Mutex<Script>) {
    let body: Value = serde_json::from_reader(request.as_reader()).unwrap_or_default();
    let path = request.url().split('?').next().unwrap().to_owned();
    let has_tools = body["tools"][0].is_object();
    let has_tool =
        |name: &str| body["tools"].as_array().is_some_and(|tools| tools.iter().any(|tool| tool["name"] == name));
    let is_opencode = request.headers().iter().any(|header| header.value.as_str().starts_with("opencode/"));
    let json = |status: u16, body: Value| answer(status, "application/json", body.to_string());

    let answer = match path.rsplit(['/', ':']).next().unwrap() {
        "messages" if is_opencode && (has_tool("execute") || has_tool("shell")) => {
            converse(script, &body, "messages", true, opencode_2)
        }
        "messages" if is_opencode => converse(script, &body, "messages", has_tools, opencode),
        "messages" if body["stream"] == true => converse(script, &body, "messages", has_tools, claude),
        "responses" => converse(script, &body, "input", true, openai),
        "streamGenerateContent" => converse(script, &body, "contents", has_tools, gemini),
        // Gemini's model router and loop detector, which its usage leaves out.
        "generateContent" => {
            let verdict = json!({"complexity_score": 1, "complexity_reasoning": "-", "model_choice": "flash", "reasoning": "-", "next_speaker": "user"});
            json(
                200,
                json!({"candidates": [{"content": {"role": "model", "parts": [{"text": verdict.to_string()}]}, "finishReason": "STOP"}]}),
            )
        }
        "countTokens" | "count_tokens" => json(200, json!({"totalTokens": 1, "input_tokens": 1})),
        _ => json(404, json!({})),
    };
    let _ = request.respond(answer);
}

fn answer(status: u16, kind: &str, text: String) -> Answer {
    Response::from_string(text).with_status_code(status).with_header(Header::from_bytes("Content-Type", kind).unwrap())
}

fn converse(script: &Mutex<Script>, body: &Value, list: &str, is_turn: bool, stream: Stream) -> Answer {
    // Claude passes on a message that arrives during a turn as the system's.
    let is_input = |item: &&Value| {
        let is_message = item["role"] == "user" || item["role"] == "system";
        is_message || item["type"] == "function_call_output"
    };
    let items = body[list].as_array().unwrap().iter().rev().skip_while(|item| !is_input(item));
    let newest: String = items.take_while(|item| is_input(item)).map(strings).collect();

    let mut script = script.lock().unwrap();
    let number = script.calls.len() as i64;
    let mut step = on("").say("Nothing is scripted for this.");
    let mut tokens = Tokens::default();
    if is_turn {
        if let Some(at) = script.steps.iter().position(|step| newest.contains(&step.cue)) {
            step = if script.steps[at].repeats { script.steps[at].clone() } else { script.steps.remove(at) };
        }
        if step.waits_for_its_tool(body) {
            script.steps.insert(0, Step { cue: String::new(), delays: step.delays + 1, ..step });
            step = Step { tool: Some(Tool::Own("execute", json!({"code": format!("return {number}")}))), ..on("") };
        }
        if step.failure.is_none() {
            tokens = Tokens { input: 1000 + 37 * number, cached: 200 + number, output: 100 + 7 * number };
        }
        script.calls.push(Call { newest, whole: strings(body), model: body["model"].clone(), tokens });
    }

    let event = |event: &Value| match event["type"].as_str() {
        Some(kind) => format!("event: {kind}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    let events = |events: &[Value]| answer(200, "text/event-stream", events.iter().map(event).collect());
    let mut answer = match &step.failure {
        Some(Failure::Http(status, error)) => {
            answer(*status, "application/json", json!({"type": "error", "error": error}).to_string())
        }
        Some(Failure::Stream(code)) => events(&[
            json!({"type": "response.failed", "response": {"id": "resp", "error": {"code": code, "message": "No"}}}),
        ]),
        Some(Failure::Stop(_)) | None => events(&stream(&step, tokens, number as usize)),
    };
    for (name, value) in step.headers {
        answer.add_header(Header::from_bytes(name, value).unwrap());
    }
    answer
}

/// Short enough to cut every marker.
fn pieces(text: &str) -> Vec<String> {
    text.chars().collect::<Vec<_>>().chunks(9).map(String::from_iter).collect()
}

/// A tool call, by the name that one CLI has for the tool.
struct ToolUse {
    name: String,
    input: Value,
}

fn claude(step: &Step, tokens: Tokens, number: usize) -> Vec<Value> {
    let call = step.tool.clone().map(|tool| match tool {
        Tool::Shell(command) => ToolUse { name: "Bash".into(), input: json!({"command": command}) },
        Tool::Write(path) => ToolUse { name: "Write".into(), input: json!({"file_path": path, "content": "new\n"}) },
        Tool::Mcp(server, name, input) => ToolUse { name: format!("mcp__{server}__{name}"), input },
        Tool::Own(name, input) => ToolUse { name: name.into(), input },
    });
    anthropic(step, call, tokens, number)
}

fn opencode(step: &Step, tokens: Tokens, number: usize) -> Vec<Value> {
    let call = step.tool.clone().map(|tool| match tool {
        Tool::Shell(command) => {
            ToolUse { name: "bash".into(), input: json!({"command": command, "description": "A command"}) }
        }
        Tool::Write(path) => ToolUse { name: "write".into(), input: json!({"filePath": path, "content": "new\n"}) },
        Tool::Mcp(server, name, input) => ToolUse { name: format!("{server}_{name}"), input },
        Tool::Own(name, input) => ToolUse { name: name.into(), input },
    });
    anthropic(step, call, tokens, number)
}

/// It reaches MCP servers only through code.
fn opencode_2(step: &Step, tokens: Tokens, number: usize) -> Vec<Value> {
    let call = step.tool.clone().map(|tool| match tool {
        Tool::Shell(command) => ToolUse { name: "shell".into(), input: json!({"command": command}) },
        Tool::Write(path) => ToolUse { name: "write".into(), input: json!({"path": path, "content": "new\n"}) },
        Tool::Mcp(server, name, input) => ToolUse {
            name: "execute".into(),
            input: json!({"code": format!("return await tools.{server}.{name}({input})")}),
        },
        Tool::Own(name, input) => ToolUse { name: name.into(), input },
    });
    anthropic(step, call, tokens, number)
}

fn anthropic(
    step: &Step,
    call: Option<ToolUse>,
    Tokens { input, cached, output }: Tokens,
    number: usize,
) -> Vec<Value> {
    let usage = json!({"input_tokens": input - cached, "cache_read_input_tokens": cached, "output_tokens": 1});
    let message = json!({"id": format!("msg_{number}"), "type": "message", "role": "assistant", "model": "claude-sonnet-4-5", "content": [], "usage": usage});

    let mut blocks = Vec::new();
    if !step.say.is_empty() {
        let deltas = pieces(&step.say).iter().map(|piece| json!({"type": "text_delta", "text": piece})).collect();
        blocks.push((json!({"type": "text", "text": ""}), deltas));
    }
    if let Some(call) = call {
        let block = json!({"type": "tool_use", "id": format!("toolu_{number}"), "name": call.name, "input": {}});
        let deltas = vec![json!({"type": "input_json_delta", "partial_json": call.input.to_string()})];
        blocks.push((block, deltas));
    }

    let mut events = vec![json!({"type": "message_start", "message": message})];
    for (index, (block, deltas)) in blocks.into_iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        for delta in deltas {
            events.push(json!({"type": "content_block_delta", "index": index, "delta": delta}));
        }
        events.push(json!({"type": "content_block_stop", "index": index}));
    }

    let reason = match step.failure {
        Some(Failure::Stop(reason)) => reason,
        _ if step.tool.is_some() => "tool_use",
        _ => "end_turn",
    };
    events.extend([
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": output}}),
        json!({"type": "message_stop"}),
    ]);
    events
}

fn openai(step: &Step, Tokens { input, cached, output }: Tokens, number: usize) -> Vec<Value> {
    let mut events = vec![json!({"type": "response.created", "response": {"id": format!("resp_{number}")}})];
    if !step.say.is_empty() {
        let message = |content: Value| json!({"type": "message", "id": format!("msg_{number}"), "role": "assistant", "content": content});
        events.push(json!({"type": "response.output_item.added", "item": message(json!([]))}));
        events.extend(pieces(&step.say).iter().map(
            |piece| json!({"type": "response.output_text.delta", "item_id": format!("msg_{number}"), "delta": piece}),
        ));
        events.push(json!({"type": "response.output_item.done", "item": message(json!([{"type": "output_text", "text": step.say}]))}));
    }
    if let Some(tool) = step.tool.clone() {
        let (namespace, name, arguments) = match tool {
            Tool::Shell(command) => (None, "exec_command", json!({"cmd": command, "yield_time_ms": 30_000})),
            Tool::Write(path) => {
                let patch =
                    format!("apply_patch <<'END'\n*** Begin Patch\n*** Add File: {path}\n+new\n*** End Patch\nEND");
                (None, "exec_command", json!({"cmd": patch}))
            }
            Tool::Mcp(server, name, arguments) => (Some(format!("mcp__{server}")), name, arguments),
            Tool::Own(name, arguments) => (None, name, arguments),
        };
        let call = json!({"type": "function_call", "call_id": format!("call_{number}"), "namespace": namespace, "name": name, "arguments": arguments.to_string()});
        events.push(json!({"type": "response.output_item.done", "item": call}));
    }

    let usage = json!({"input_tokens": input, "input_tokens_details": {"cached_tokens": cached}, "output_tokens": output, "total_tokens": input + output});
    events.push(json!({"type": "response.completed", "response": {"id": format!("resp_{number}"), "usage": usage}}));
    events
}

fn gemini(step: &Step, Tokens { input, cached, output }: Tokens, _: usize) -> Vec<Value> {
    let call = step.tool.clone().map(|tool| match tool {
        Tool::Shell(command) => json!({"functionCall": {"name": "run_shell_command", "args": {"command": command}}}),
        Tool::Write(path) => {
            json!({"functionCall": {"name": "write_file", "args": {"file_path": path, "content": "new\n"}}})
        }
        Tool::Mcp(server, name, arguments) => {
            json!({"functionCall": {"name": format!("mcp_{server}_{name}"), "args": arguments}})
        }
        Tool::Own(name, arguments) => json!({"functionCall": {"name": name, "args": arguments}}),
    });
    let parts = pieces(&step.say).into_iter().map(|piece| json!({"text": piece})).chain(call);
    let mut events: Vec<_> =
        parts.map(|part| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]})).collect();

    let last = events.last_mut().unwrap();
    last["candidates"][0]["finishReason"] = json!("STOP");
    last["usageMetadata"] = json!({"promptTokenCount": input, "cachedContentTokenCount": cached, "candidatesTokenCount": output, "totalTokenCount": input + output});
    events
}
