//! Recording what a chat's background jobs change outside any tool call. Each function here blocks.

use echo_workspace::{Approval, ApprovalKind, CallContext, Decision, Journal, PolicyEnforcer, ToolRunner};
use tokio::sync::oneshot;

use crate::api::{command::ChatCommand, handle::ChatHandle};

/// Asks in a dialog that outlasts the turn. A chat that is closing rejects.
struct ConsentContext<'a>(&'a ChatHandle);

impl CallContext for ConsentContext<'_> {
    fn request_approval(&self, approval: &Approval) -> Decision {
        let (reply, decision) = oneshot::channel();
        let approval = Approval { kind: ApprovalKind::Consent, ..approval.clone() };
        self.0.send_command(ChatCommand::RequestApproval(approval, reply));
        decision.blocking_recv().unwrap_or(Decision::Reject(String::new()))
    }
}

/// Between turns the user works in the roots too, so there is no `journal` and only protected files are checked.
pub(crate) fn record_job_changes(chat: &ChatHandle, enforcer: &PolicyEnforcer, journal: Option<&Journal>) {
    let notes = ToolRunner::new(enforcer, journal, &ConsentContext(chat)).record_job_changes();
    if !notes.is_empty() {
        let (reply, _) = oneshot::channel();
        chat.send_command(ChatCommand::AddNotes(notes, reply));
    }
}
