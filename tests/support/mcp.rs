//! An MCP client: plain JSON-RPC, or the official SDK's behind `mcp_client.py`, which takes the same lines.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

use super::{BINARY, Rig, SOURCE};

pub struct Mcp {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Mcp {
    pub fn plain(rig: &Rig, agent: &str) -> Mcp {
        let mut mcp = Mcp::start(rig.command(BINARY, &format!("mcp --agent {agent}")));
        mcp.request("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}));
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        writeln!(mcp.child.stdin.as_mut().unwrap(), "{initialized}").unwrap();
        mcp
    }

    pub fn official(rig: &Rig, agent: &str) -> Mcp {
        Mcp::start(
            rig.command("python3", &format!("'{SOURCE}/tests/support/mcp_client.py' '{BINARY}' mcp --agent {agent}")),
        )
    }

    fn start(mut command: Command) -> Mcp {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Mcp { replies: BufReader::new(child.stdout.take().unwrap()), child }
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        writeln!(self.child.stdin.as_mut().unwrap(), "{request}").unwrap();

        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    /// The structured reply, which like every reply must carry the context.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        let data = result["structuredContent"].take();
        let fields: Vec<_> = data["agentContext"].as_object().unwrap().keys().collect();
        assert_eq!(
            fields,
            ["agentId", "modelId", "role", "project", "projectProgress", "yourTasks", "budget", "systemStatus"]
        );
        assert!(result["content"][0]["text"].as_str().unwrap().starts_with("# Context\nAgent: "));
        assert_eq!(result["isError"] == true, data["error"].is_string());
        data
    }
}

impl Drop for Mcp {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        let _ = self.child.wait();
    }
}
