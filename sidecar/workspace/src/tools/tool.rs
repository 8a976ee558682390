//! What a tool implements. The runner does everything else: policy, approval, the journal and redaction.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use crate::{
    commands::{job_list::JobList, shell_command::ShellCommand},
    error::Result,
    tools::{batch::change::Change, context::CallContext, output::Output},
    workspace::Workspace,
};

/// A value of this type is the arguments of one call. The doc comments of the type and its fields are sent to the model.
///
/// An agent stores the schema with each thread, so a field may be added, but never renamed or made required. Defaults
/// and bounds are removed from the schema, so the doc comments state them.
///
/// `State` is what the tool's group passes to all its tools. The workspace tools need none.
pub trait Tool<State = ()>: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &str;

    /// What the transcript shows after the tool's name, such as a path.
    fn describe_subject(&self) -> String {
        String::new()
    }

    /// Has no side effect, and may be called more than once.
    fn get_effect<'a>(&'a self, state: &'a State) -> Effect<'a>;
}

/// Determines which rules and which approval apply to a call.
pub enum Effect<'a> {
    Query(&'a dyn QueryTool),
    Change(&'a dyn ChangeTool),
    Command(&'a dyn CommandTool),
    Job(&'a dyn JobAction),
    Task(Task<'a>),
}

/// Asynchronous work that accesses no file, and requests any confirmation itself. Plan mode refuses it.
pub type Task<'a> = std::pin::Pin<Box<dyn Future<Output = Result<Output>> + 'a>>;

pub trait CommandTool {
    /// Checks the arguments. Runs nothing.
    fn prepare_command(&self, workspace: &Workspace) -> Result<ShellCommand>;
}

/// An action on a command that was already approved, so it never asks.
pub trait JobAction {
    fn run_action(&self, workspace: &Workspace, jobs: &JobList, context: &dyn CallContext) -> Result<Output>;
}

/// A query whose paths have been checked, and whose files have not been opened yet.
pub(crate) type PreparedQuery<'a> = Box<dyn FnOnce() -> Result<Output> + 'a>;

pub trait QueryTool {
    fn prepare_query<'a>(&'a self, workspace: &'a Workspace) -> Result<PreparedQuery<'a>>;

    /// What a dialog shows below the call's description, if the settings make the tool ask.
    fn format_preview(&self) -> String {
        String::new()
    }
}

pub trait ChangeTool {
    /// Checks only the form of the arguments.
    fn list_changes(&self) -> Result<Vec<Change<'_>>>;

    /// The command to run once all the changes are applied.
    fn build_post_command(&self) -> Option<Box<dyn CommandTool>> {
        None
    }
}
