//! `bgsup mcp`: a Model Context Protocol server on standard input and output, for spawned and outside agents.

mod arguments;
mod tools;

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tools::{Caller, Tool};

use crate::pure::domain::TaskId;
use crate::pure::text;
use crate::pure::view::json;
use crate::system::project::Project;
use crate::system::wire::{Briefing, Client, Role};

pub fn serve(project: Project, role: Role) -> Result<()> {
    let client = Client::connect(&project, &role)?;
    let server = Server {
        is_spawned: matches!(role, Role::Turn(_)),
        connection: Mutex::new(Connection { project, role, client: Some(client), last_briefing: None }),
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        server.serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    })
}

struct Server {
    /// A spawned turn signals with blocks, and is offered no tool for that.
    is_spawned: bool,
    connection: Mutex<Connection>,
}

struct Connection {
    project: Project,
    role: Role,
    client: Option<Client>,
    /// Its context and header are given when the daemon cannot be reached.
    last_briefing: Option<Briefing>,
}

impl Connection {
    /// A daemon that has restarted is noticed here, and not by losing a command.
    fn live_client(&mut self) -> Result<&mut Client> {
        if let Some(mut client) = self.client.take()
            && client.rules().is_ok()
        {
            return Ok(self.client.insert(client));
        }
        Ok(self.client.insert(Client::connect(&self.project, &self.role)?))
    }

    fn current_task(&self) -> Option<TaskId> {
        if let Role::Turn(token) = &self.role
            && let Some(task) = self.project.task_of(token)
        {
            return Some(task);
        }
        self.last_briefing.as_ref()?.context.current_task()
    }

    /// A mistaken call checks in too, so that its reply has the agent's mail.
    fn check_in(&mut self, tool: Result<Tool, String>, arguments: Map<String, Value>) -> Result<Value> {
        let named = arguments.get("task").and_then(|id| TaskId::deserialize(id).ok());
        let current_task = self.current_task();
        let is_outside = matches!(self.role, Role::Outside(_));
        let client = self.live_client()?;
        let caller = Caller { current_task, session: client.session };
        let holder = if is_outside { client.session } else { None };

        let call = tool.and_then(|tool| Ok((tool, tool.command(arguments, &caller)?)));
        let (briefing, reply) = match call {
            Ok((tool, command)) => {
                let briefing = client.check_in(command, holder)?;
                let reply = match &briefing.refusal {
                    None => tool.reply(named, &briefing),
                    Some(refusal) => json!({"error": refusal}),
                };
                (briefing, reply)
            }
            Err(mistake) => (client.check_in(None, holder)?, json!({"error": mistake})),
        };

        let messages: Value =
            briefing.messages.iter().map(|(task, text)| json!({"task": task, "text": text})).collect();
        self.last_briefing = Some(briefing);
        Ok(json::joined(reply, json!({"messages": messages})))
    }

    fn call(&mut self, tool: Result<Tool, String>, arguments: Map<String, Value>) -> CallToolResult {
        let reply = self.check_in(tool, arguments).unwrap_or_else(|error| json!({"error": format!("{error:#}")}));
        let header = self.last_briefing.as_ref().map_or("", |briefing| &briefing.header);
        let context = self.last_briefing.as_ref().map(|briefing| &briefing.context);

        let mut result = CallToolResult::success(vec![ContentBlock::text(format!("{header}\n\n{reply:#}"))]);
        result.is_error = Some(reply.get("error").is_some());
        result.structured_content = Some(json::joined(json!({"agentContext": context}), reply));
        result
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let instructions = if self.is_spawned {
            "See other tasks, say how far you are, and send other agents notes. Signal the human with blocks, not with these tools."
        } else {
            "Call discover_environment, claim a task, and work in the directory that the reply names. The human's decisions and other agents' notes arrive under `messages` in later replies."
        };
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("bgsup", env!("CARGO_PKG_VERSION")))
            .with_instructions(instructions)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(Tool::offered(self.is_spawned).map(Tool::describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = Tool::offered(self.is_spawned).find(|tool| tool.to_string() == request.name);
        let tool = tool.ok_or_else(|| {
            format!("there is no tool `{}`; you have {}", request.name, text::list(Tool::offered(self.is_spawned)))
        });
        let arguments = request.arguments.unwrap_or_default();
        Ok(self.connection.lock().unwrap_or_else(PoisonError::into_inner).call(tool, arguments).into())
    }
}
