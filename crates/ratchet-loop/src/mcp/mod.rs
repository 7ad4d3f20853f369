//! The MCP server, on standard input and output.

mod autopilot;
mod loops;
mod tasks;
mod tool;

use std::sync::{Arc, OnceLock};

use ratchet_core::autopilot::Autopilot;
use ratchet_core::host::{Cancel, Host};
use ratchet_core::{Context, Project, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, PaginatedRequestParams,
    ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};

use self::tool::{Call, Tool};

/// Some agents show a model the tools' descriptions only on request, so this names them.
const INSTRUCTIONS: &str = "Ratchet works through this project's backlog and ticks a task only when its checks \
    prove it. autopilot_enable starts the loop, autopilot_predict gives the next task, and task_complete has it \
    verified and ticked: never tick a box yourself. Also: autopilot_status, autopilot_disable, autopilot_config, \
    autopilot_reset, autopilot_log, autopilot_progress, autopilot_learn and autopilot_history; task_create, \
    task_list and task_update; lessons_recall and lessons_add; evolve_failures and evolve_submit.";

#[derive(Clone)]
struct Server(Arc<Shared>);

struct Shared {
    host: Host,
    cancel: Cancel,
    tools: Vec<Tool>,
    /// Opened at the first call, since an agent starts the server in every project. Its settings then stay,
    /// so that an agent cannot weaken the gate by editing them.
    autopilot: OnceLock<Autopilot>,
}

pub fn serve(host: Host, cancel: &Cancel) -> Result<()> {
    let tools = [autopilot::tools(), tasks::tools(), loops::tools()].into_iter().flatten().collect();
    let server = Server(Arc::new(Shared { host, cancel: cancel.clone(), tools, autopilot: OnceLock::new() }));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.context(|| "cannot start the MCP server")?;
    let served = runtime.block_on(async {
        let signalled = cancel.clone();
        let signal = tokio::task::spawn_blocking(move || signalled.receiver().recv());
        let conversation = async {
            match server.serve(rmcp::transport::stdio()).await {
                Ok(service) => service.waiting().await.map(drop).context(|| "the MCP server failed"),
                Err(rmcp::service::ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(cause) => Err(cause).context(|| "the client did not open an MCP conversation"),
            }
        };
        tokio::select! {
            served = conversation => served,
            _ = signal => Ok(()),
        }
    });
    // A check that is running gets a moment to be ended; the thread that reads the input may never return.
    cancel.cancel();
    runtime.shutdown_timeout(std::time::Duration::from_millis(500));
    served
}

impl Shared {
    fn autopilot(&self) -> Result<&Autopilot> {
        if let Some(autopilot) = self.autopilot.get() {
            return Ok(autopilot);
        }
        let project = Project::open(self.host.clone())?;
        Ok(self.autopilot.get_or_init(|| Autopilot::new(project)))
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("ratchet", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.0.tools.iter().map(Tool::listing).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let shared = Arc::clone(&self.0);
        let unknown = || ErrorData::invalid_params(format!("there is no tool `{}`", request.name), None);
        let index = shared.tools.iter().position(|tool| tool.name == request.name).ok_or_else(unknown)?;
        let cancel = shared.cancel.child();
        let _ends_the_work = cancel.on_drop();
        let work = tokio::task::spawn_blocking(move || {
            let call = shared.autopilot().map(|autopilot| Call { autopilot, cancel: &cancel });
            shared.tools[index].answer(call, request.arguments.unwrap_or_default())
        });
        match context.ct.run_until_cancelled(work).await {
            Some(Ok(result)) => Ok(result.into()),
            Some(Err(panic)) => Err(ErrorData::internal_error(panic.to_string(), None)),
            None => Err(ErrorData::internal_error("the call was cancelled", None)),
        }
    }
}
