//! The demo's agent: a process that plays its script over the Agent Client Protocol.

use std::io::{self, Write};
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::script::{self, Act};

pub fn main(name: &str) -> Result<()> {
    let number = std::env::var("BGSUP_TURN").ok().and_then(|number| number.parse().ok()).unwrap_or(1);
    while let Some(request) = receive() {
        let result = match request["method"].as_str() {
            Some("initialize") => json!({"protocolVersion": 1, "agentCapabilities": {"loadSession": true}}),
            Some("session/new" | "session/load") => json!({"sessionId": "demo"}),
            Some("session/prompt") => {
                let prompt = request["params"]["prompt"][0]["text"].as_str().unwrap_or_default();
                let part = if prompt.contains("delegated this to you") { script::HELPER } else { name };
                for act in script::turn(part, number) {
                    perform(act)?;
                }
                json!({"stopReason": "end_turn", "usage": {"inputTokens": 9000 + prompt.len(), "outputTokens": 1200}})
            }
            _ => continue,
        };
        send(json!({"id": request["id"], "result": result}))?;
    }
    Ok(())
}

fn perform(act: &Act) -> Result<()> {
    let update =
        |update: Value| send(json!({"method": "session/update", "params": {"sessionId": "demo", "update": update}}));
    let say =
        |text: &str| update(json!({"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}}));
    let tool = |title: String| {
        update(json!({"sessionUpdate": "tool_call", "toolCallId": "call", "title": title}))?;
        sleep(Duration::from_millis(500));
        Ok(())
    };

    match act {
        Act::Say(text) => {
            for word in text.split_inclusive(' ') {
                say(word)?;
                sleep(Duration::from_millis(25));
            }
            Ok(())
        }
        Act::Read(path) => tool(format!("Read {path}")),
        Act::Write(path, content) => {
            std::fs::create_dir_all(Path::new(".").join(path).parent().context("a file has a folder")?)?;
            std::fs::write(path, content)?;
            tool(format!("Write {path}"))
        }
        Act::Mend => {
            if std::fs::read_to_string("src/auth.js")?.contains("signIn") {
                std::fs::write("src/pay.js", std::fs::read_to_string("src/pay.js")?.replace("login", "signIn"))?;
            }
            tool("Edit src/pay.js".into())
        }
        Act::Run(command) => {
            let options = json!([{"optionId": "yes", "kind": "allow_once"}, {"optionId": "no", "kind": "reject_once"}]);
            send(
                json!({"id": 0, "method": "session/request_permission", "params": {"toolCall": {"kind": "execute", "title": command}, "options": options}}),
            )?;
            let allowed = receive().context("stopped")?["result"]["outcome"]["optionId"] == "yes";
            if allowed { tool(format!("Run {command}")) } else { say("I will do without that.\n") }
        }
    }
}

fn receive() -> Option<Value> {
    serde_json::from_str(&io::stdin().lines().next()?.ok()?).ok()
}

fn send(mut message: Value) -> Result<()> {
    message["jsonrpc"] = json!("2.0");
    Ok(writeln!(io::stdout(), "{message}")?)
}
