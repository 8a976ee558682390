//! The planner's tools. Every chat's prompt has them, so their descriptions are short and `dots_probe` has the details.

mod control;
mod dispatch;
mod finish;
mod probe;
mod start;
pub(crate) mod state;
mod status;
mod thread_read;
mod threads;
mod tune;

use echo_chat::{BoxFuture, ChatHandle, Extension};
use echo_workspace::{ToolGroup, ToolRegistry};

use crate::{engine::Dots, planner::state::Planner};

/// Makes a chat's agent the planner of that chat's runs.
pub struct PlannerExtension(Dots);

impl PlannerExtension {
    pub fn new(dots: Dots) -> Self {
        Self(dots)
    }
}

impl Extension for PlannerExtension {
    fn register_tools(&self, registry: &mut ToolRegistry, chat: ChatHandle) {
        let planner = Planner::new(self.0.clone(), chat);
        let tools = ToolGroup::new("dots", "Background workers, when the user asks for them.", planner)
            .defer_loading()
            .add_tool::<probe::ProbeTool>()
            .add_tool::<threads::ThreadsTool>()
            .add_tool::<thread_read::ThreadReadTool>()
            .add_tool::<start::StartTool>()
            .add_tool::<status::StatusTool>()
            .add_tool::<dispatch::DispatchTool>()
            .add_tool::<tune::TuneTool>()
            .add_tool::<control::ControlTool>()
            .add_tool::<finish::FinishTool>();
        registry.add_group(tools);
    }

    fn close_session(&self, session_id: &str) -> BoxFuture<()> {
        let dots = self.0.clone();
        let session_id = session_id.to_owned();
        Box::pin(async move { dots.release_runs(&session_id).await })
    }
}
