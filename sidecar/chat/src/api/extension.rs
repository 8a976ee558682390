//! How other crates extend a chat: with more tools, or as a background worker.

use std::pin::Pin;

use echo_agents::ThreadAccess;
use echo_workspace::{Journal, ToolRegistry, WorkerPolicy};

use crate::api::handle::ChatHandle;

pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// Tools that a chat offers in addition to the workspace's.
pub trait Extension: Send + Sync {
    /// Adds the tools for `chat` to `registry`.
    fn register_tools(&self, registry: &mut ToolRegistry, chat: ChatHandle);

    /// Stops everything that the extension does for the chat with `session_id`.
    fn close_session(&self, session_id: &str) -> BoxFuture<()>;
}

/// Makes a chat a background worker, which accesses only its first root and starts no turn by itself.
#[derive(Clone, Debug)]
pub struct WorkerOptions {
    pub worker_policy: WorkerPolicy,
    /// Where its changes are recorded, if not in its own session.
    pub journal: Option<Journal>,
    /// The id of another client's thread to continue.
    pub adopted_thread: Option<(String, ThreadAccess)>,
}
