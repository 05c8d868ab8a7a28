//! `bgsup mcp`: a Model Context Protocol server on standard input and output, for spawned and outside agents.

mod tools;

use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};
use tools::Tool;

use crate::pure::domain::Command;
use crate::pure::view::{Context, json};
use crate::system::project::Project;
use crate::system::wire::{Briefing, Client, Role};

pub fn serve(project: Project, role: Role) -> Result<()> {
    let client = Client::connect(&project, &role)?;
    let server = Server {
        spawned: matches!(role, Role::Turn(_)),
        link: Mutex::new(Link { project, role, client: Some(client), last: None }),
    };
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        server.serve(rmcp::transport::stdio()).await?.waiting().await?;
        Ok(())
    })
}

struct Server {
    /// A spawned turn signals with blocks, and is offered no tool for that.
    spawned: bool,
    link: Mutex<Link>,
}

struct Link {
    project: Project,
    role: Role,
    client: Option<Client>,
    /// The context and header to give when the daemon cannot be reached.
    last: Option<(Context, String)>,
}

impl Link {
    fn check_in(&mut self, command: impl FnOnce(&Client) -> Result<Option<Command>, String>) -> Result<Briefing> {
        // A daemon that has restarted is noticed here, and not by losing a command.
        let alive = self.client.take().and_then(|mut client| client.rules().is_ok().then_some(client));
        let client = self.client.insert(alive.map_or_else(|| Client::connect(&self.project, &self.role), Ok)?);
        let (command, mistake) =
            command(client).map_or_else(|mistake| (None, Some(mistake)), |command| (command, None));
        let holder = client.session.filter(|_| matches!(self.role, Role::Outside(_)));
        let briefing: Briefing = client.check_in(command, holder)?;
        self.last = Some((briefing.context.clone(), briefing.header.clone()));
        Ok(Briefing { refusal: mistake.or(briefing.refusal), ..briefing })
    }

    fn call(&mut self, tool: Result<Tool, String>, arguments: &Value) -> CallToolResult {
        let own = if let Role::Turn(token) = &self.role { self.project.task_of(token) } else { None };
        let current = own.or_else(|| self.last.as_ref()?.0.current_task());
        let data = match self.check_in(|client| tool.clone()?.command(arguments, current, client.session)) {
            Ok(briefing) => {
                let messages: Vec<_> =
                    briefing.messages.iter().map(|(task, text)| json!({"task": task, "text": text})).collect();
                let data = match (&briefing.refusal, tool) {
                    (None, Ok(tool)) => tool.data(arguments, &briefing),
                    (refusal, _) => json!({"error": refusal}),
                };
                json::joined(data, json!({"messages": messages}))
            }
            Err(error) => json!({"error": format!("{error:#}")}),
        };
        let (context, header) = self.last.clone().unzip();
        let mut result =
            CallToolResult::success(vec![ContentBlock::text(format!("{}\n\n{data:#}", header.unwrap_or_default()))]);
        result.is_error = Some(data.get("error").is_some());
        result.structured_content = Some(json::joined(json!({"agentContext": context}), data));
        result
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let instructions = if self.spawned {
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
        Ok(ListToolsResult::with_all_items(Tool::offered(self.spawned).map(Tool::describe).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = Tool::offered(self.spawned).find(|tool| tool.to_string() == request.name);
        let tool = tool.ok_or_else(|| {
            format!(
                "there is no tool `{}`; you have {}",
                request.name,
                crate::pure::text::list(Tool::offered(self.spawned))
            )
        });
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        Ok(self.link.lock().unwrap_or_else(PoisonError::into_inner).call(tool, &arguments).into())
    }
}
