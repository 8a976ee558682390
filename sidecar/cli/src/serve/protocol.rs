//! The only definition of the messages between the plugin and the sidecar. `plugin/protocol.py` is generated from it.
//!
//! A request's `reply` field declares the type of its result. A request without one is answered with `null`.

#[cfg(test)]
mod python;

use std::path::PathBuf;

use echo_agents::{Provider, ThreadPage};
use echo_chat::{Action, Dialog, Focus, Patch, ReplyType, SessionSummary, Status};
use echo_dots::{Board, Control, ThreadView};
use echo_workspace::{BufferEdit, BufferText, DiagnosticReport, Folder, OpenFile, UndoReport};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::slash::{CommandUsage, ViewCommand};

pub(super) const PROTOCOL_VERSION: u32 = 6;

/// Identifies an open chat. The plugin chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub(super) struct ChatId(u64);

impl std::fmt::Display for ChatId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "method", content = "params", rename_all = "snake_case")]
pub(super) enum PluginRequest {
    /// Must be the first request. Fails unless `protocol` is the sidecar's version.
    Hello {
        protocol: u32,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Greeting>,
    },
    /// Opens a new chat, or resumes a session. Returns the session's id.
    Open {
        chat: ChatId,
        folders: Vec<Folder>,
        resume: Option<String>,
        #[schemars(with = "Option<String>")]
        provider: Option<Provider>,
        #[serde(default)]
        reattach: bool,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<String>,
    },
    Close {
        chat: ChatId,
    },
    Act {
        chat: ChatId,
        action: Action,
    },
    /// Handles the text of the prompt: a slash command, a `!` command, or a message as for the action `send`.
    Submit {
        chat: ChatId,
        text: String,
        queue: bool,
        focus: Option<Focus>,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Submission>,
    },
    SlashCommands {
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Vec<CommandUsage>>,
    },
    Dots {
        chat: ChatId,
        task: DotsTask,
    },
    Tmux {
        chat: ChatId,
        task: TmuxTask,
    },
    /// Returns the code block at or above the position `from_end` code points before the end of the transcript.
    CodeBlock {
        chat: ChatId,
        from_end: usize,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Option<String>>,
    },
    /// Deletes a chat that is not open. Returns what happened, for the user.
    DeleteSession {
        folders: Vec<Folder>,
        session: String,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<String>,
    },
    /// Lists the chats that can be resumed, or those that have the text `search`.
    Sessions {
        folders: Vec<Folder>,
        search: Option<String>,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Vec<SessionSummary>>,
    },
    /// Returns one line for each permission of these folders. With `reset`, they are first forgotten.
    Permissions {
        folders: Vec<Folder>,
        reset: bool,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Vec<String>>,
    },
    /// The editor has saved a file. A command that is running did not make that change.
    FileSaved {
        path: PathBuf,
    },
    /// Lists the enabled agents.
    Providers {
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Vec<ProviderSummary>>,
    },
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "task", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum DotsTask {
    /// Returns this workspace's runs as text, with the actions for each.
    Board {
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Board>,
    },
    Control {
        run: String,
        control: Control,
    },
    /// Merges the worktrees of a run into the user's files.
    Apply {
        run: String,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<UndoReport>,
    },
    /// Returns a worker's conversation as Markdown.
    Transcript {
        run: String,
        worker: String,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<String>,
    },
    /// Returns a page of the threads on the agent's server.
    Threads {
        search: Option<String>,
        cursor: Option<String>,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<ThreadPage>,
    },
    ReadThread {
        thread: String,
        view: ThreadView,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<String>,
    },
    /// Asks the chat's planner to continue a thread in a worker.
    HandOver {
        thread: String,
        goal: String,
    },
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "task", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum TmuxTask {
    /// Starts a worker with the task `text`. `selection` is text from the file at `path`.
    Dispatch {
        text: String,
        path: Option<PathBuf>,
        selection: String,
    },
    /// Lists the workers that still have a pane.
    Workers {
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Vec<TmuxWorker>>,
    },
    /// Returns the text on a worker's screen.
    Capture {
        job: String,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<String>,
    },
    Message {
        job: String,
        text: String,
    },
    /// Closes a worker's pane.
    End {
        job: String,
    },
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "method", content = "params", rename_all = "snake_case")]
pub(super) enum SidecarRequest {
    ListOpenFiles {
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Vec<OpenFile>>,
    },
    ReadBuffer {
        buffer: u64,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<BufferText>,
    },
    /// Returns the buffer after the edit. Fails if `version` is stale, or if the view is read-only or loading.
    EditBuffer {
        buffer: u64,
        version: u64,
        edits: Vec<BufferEdit>,
        save: bool,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<BufferText>,
    },
    RetargetBuffer {
        buffer: u64,
        path: PathBuf,
    },
    CloseBuffer {
        buffer: u64,
        version: u64,
    },
    ReloadBuffer {
        buffer: u64,
    },
    /// Returns what LSP and SublimeLinter report for `paths`, or for all files if there are none.
    ReadDiagnostics {
        paths: Vec<PathBuf>,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<DiagnosticReport>,
    },
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "method", content = "params", rename_all = "snake_case")]
pub(super) enum Notification {
    UpdateChat {
        chat: ChatId,
        update: Box<ChatUpdate>,
    },
    /// A run has changed, so an open board may be out of date.
    RefreshBoards {},
}

/// Everything that changed in a chat since its last update. A field that did not change is absent.
#[derive(Debug, Default, PartialEq, Serialize, JsonSchema)]
pub(super) struct ChatUpdate {
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Patch")]
    pub(super) patch: Option<Patch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Status")]
    pub(super) status: Option<Status>,
    /// `null` closes the dialog.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) dialog: Option<Option<Dialog>>,
    /// Texts to put back into the prompt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) returned: Vec<String>,
    /// Whether open reviews and marks may be out of date.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_review_stale: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) has_turn_ended: bool,
}

/// What is left for the plugin to do after `submit`.
#[derive(Debug, Default, Serialize, JsonSchema)]
pub(super) struct Submission {
    pub(super) has_started_turn: bool,
    pub(super) view_command: Option<ViewCommand>,
    /// The id of a session to open.
    pub(super) session: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct Greeting {
    pub(super) protocol: u32,
    pub(super) version: &'static str,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct ProviderSummary {
    pub(super) id: &'static str,
    pub(super) name: &'static str,
    pub(super) warnings: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub(super) struct TmuxWorker {
    /// The job's id.
    pub(super) job: String,
    pub(super) worker: String,
    pub(super) title: String,
    /// The outcome of the newest report, or `working`.
    pub(super) state: String,
}
