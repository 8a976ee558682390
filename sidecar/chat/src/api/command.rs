//! Everything that can happen to a chat, apart from its agent's events.

use std::{path::PathBuf, sync::Arc};

use echo_agents::{HistoryPage, Request};
use echo_workspace::{Approval, Decision, Journal, Output, PolicyEnforcer, RestoreRequest, Workspace};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::{
    api::{action::Action, response::Response},
    error::Result,
    instructions::Instructions,
    recording::Page,
    view::{Entry, Status},
};

pub(crate) type Reply<T> = oneshot::Sender<Result<T>>;

/// A hash of a tool call's id, tool name and arguments.
pub(crate) type CallKey = [u8; 32];

pub(crate) enum ChatCommand {
    // From a front end.
    Action(Action, Reply<Response>),
    /// Ends the event loop. The sender is dropped once the agent has ended and the session is unlocked.
    Close(oneshot::Sender<()>),

    // From background runs, tmux jobs and this crate's operations.
    ShowEntry(Entry),
    QueuePrompt {
        summary: String,
        text: String,
    },
    SteerTurn(String),
    AddReport(String),
    SetDefaultTitle(String),
    /// Facts to send to the agent with the next message.
    AddNotes(Vec<String>, Reply<()>),
    AttachText {
        label: String,
        text: String,
        reply: Reply<()>,
    },
    GetStatus(Reply<Status>),
    GetFileAccess(Reply<FileAccess>),
    ReserveTurn {
        directory: Option<PathBuf>,
        reply: Reply<Journal>,
    },
    ForwardToAgent(Request),
    RequestApproval(Approval, oneshot::Sender<Decision>),
    /// A caller of `RequestApproval` has stopped waiting.
    DropAbandonedApprovals,

    // The results of tasks that the chat started.
    InstructionsLoaded {
        turn_number: u32,
        result: Result<Instructions>,
    },
    CallEnded {
        key: CallKey,
        result: echo_workspace::Result<Output>,
    },
    /// The user has approved the call that has this entry id.
    CallApproved(String),
    /// Has a line for the transcript.
    JobEnded(String),
    CallsTimedOut {
        turn_number: u32,
    },
    ChangesSummarized(Result<Option<String>>),
    NewestPageLoaded(Result<HistoryPage>),
    EarlierPageLoaded {
        cursor: String,
        result: Result<Page>,
        reply: Reply<()>,
    },
    /// The reply is the undo of the removed turns, if they may have changed files.
    ThreadRewound(Rewind, Reply<Option<RestoreRequest>>),
    /// An operation that excludes turns has ended, so a turn may start again.
    OperationEnded {
        may_have_restored_files: bool,
    },
    HunksKept,
}

pub(crate) struct Rewind {
    /// Newest first.
    pub(crate) removed_turn_ids: Vec<String>,
    /// The prompt of the oldest removed turn.
    pub(crate) prompt: String,
    pub(crate) newest_page: Result<Page>,
    pub(crate) keeps_file_changes: bool,
}

/// What another task needs to read or change a chat's files.
pub(crate) struct FileAccess {
    pub(crate) enforcer: Arc<PolicyEnforcer>,
    pub(crate) workspace: Workspace,
    pub(crate) journal: Journal,
    /// The next Stop cancels it.
    pub(crate) stop_token: CancellationToken,
}
