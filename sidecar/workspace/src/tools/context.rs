//! How a running call reaches its caller.

use crate::{
    error::{Result, bail},
    policy::approval::{Approval, Decision},
    tools::{output::Output, tool::Task},
};

pub trait CallContext {
    /// Blocks until the user has decided.
    fn request_approval(&self, approval: &Approval) -> Decision;

    /// Shows the output of a running command.
    fn show_output(&self, _text: &str) {}

    /// Whether the call's turn has ended. The call must then make no further change.
    fn is_cancelled(&self) -> bool {
        false
    }

    /// Blocks until `task` ends or the call is cancelled. Only a caller that registers such tools implements it.
    fn wait_for_task(&self, _task: Task) -> Result<Output> {
        bail!("This tool is available only in a chat.")
    }
}
