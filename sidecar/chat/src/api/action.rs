//! What a front end can ask of a chat.

use std::path::PathBuf;

use echo_agents::Model;
use echo_workspace::{Folder, ReviewScope};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    api::response::{FileMarks, PastPrompt, ReplyType, Review},
    references::{completion::Completion, links::LinkTarget},
    view::{ApprovalDecision, Preview},
};

/// The slash command that `EditPlan` puts in the prompt, before the plan.
pub const IMPLEMENT_COMMAND: &str = "/implement";

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    /// Starts a turn. While one runs, steers it, or with `queue` waits for its end.
    Send {
        text: String,
        queue: bool,
        focus: Option<Focus>,
    },
    /// Starts a turn that changes the selected lines of `focus`.
    EditSelection {
        instruction: String,
        focus: Focus,
    },
    /// Starts a turn about the editor's diagnostics, and about `build_output` if that build failed.
    FixProblems {
        build_output: String,
        focus: Option<Focus>,
    },
    /// Takes a waiting message back into the prompt.
    Unqueue {
        message: String,
    },
    Stop,
    /// Starts the failed turn again. If its message had gone back to the prompt, returns that text.
    Retry {
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Vec<String>>,
    },
    /// Runs a command as the user, and attaches its output to the next message.
    RunCommand {
        script: String,
    },
    Compact,
    Reconnect,
    UsePrivateServer,
    Decide {
        ids: Vec<u64>,
        decision: ApprovalDecision,
        note: String,
        /// Indexes into the `files` of the section. An approval leaves these files unchanged.
        #[serde(default)]
        rejected_files: Vec<usize>,
    },
    /// Returns the file at `index` of the section `id`, or `None` if that has been answered.
    Preview {
        id: u64,
        index: usize,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Option<Preview>>,
    },
    /// `None` dismisses the questions.
    Answer {
        id: u64,
        answers: Option<Vec<String>>,
    },
    /// Rejects the open approvals, with the messages that were sent during them as the note.
    RejectWithMessage,
    WithdrawGrants,
    StopJob {
        job: String,
    },
    SetFolders {
        folders: Vec<Folder>,
    },
    SetDraft {
        text: String,
    },
    SetPlanning {
        on: bool,
    },
    /// `plan` is the user's version of the plan.
    Implement {
        #[serde(default)]
        plan: Option<String>,
    },
    /// Puts the plan in the prompt.
    EditPlan,
    PassReports,
    Models {
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Vec<Model>>,
    },
    SetModel {
        model: Option<String>,
        effort: Option<String>,
        /// Whether the agent does not list the model. New chats then do not start with it.
        #[serde(default)]
        is_unlisted: bool,
    },
    Complete {
        query: String,
        open: Vec<PathBuf>,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Vec<Completion>>,
    },
    /// Puts references to these files and folders in the prompt. A file outside the workspace is attached instead.
    Mention {
        paths: Vec<PathBuf>,
    },
    AttachSelection {
        path: Option<PathBuf>,
        first_line: usize,
        last_line: usize,
        text: String,
    },
    AttachBuildOutput {
        text: String,
    },
    /// Attaches what was piped to the command line.
    AttachInput {
        text: String,
    },
    AttachImage {
        path: PathBuf,
    },
    ClearAttachments,
    PromptHistory {
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Vec<String>>,
    },
    /// Finds the file or URL at `column` of a line of the transcript, or else the first one in it.
    Locate {
        line: String,
        column: usize,
        or_first: bool,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<LinkTarget>,
    },
    StepHistory {
        direction: Direction,
    },
    Review {
        scope: ReviewScope,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Review>,
    },
    /// Returns, for each of these open files, the hunks of the whole chat that await review.
    Marks {
        paths: Vec<PathBuf>,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Vec<FileMarks>>,
    },
    Keep {
        scope: ReviewScope,
        hunks: Vec<String>,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Review>,
    },
    Revert {
        scope: ReviewScope,
        hunks: Vec<String>,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Review>,
    },
    /// Cancels the newest revert, from within a review.
    UndoRevert {
        scope: ReviewScope,
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Review>,
    },
    LoadEarlier,
    PastPrompts {
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<Vec<PastPrompt>>,
    },
    Rewind {
        turn: String,
        undo_files: bool,
    },
    /// Stores a copy of the chat, and returns its session id.
    Fork {
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<String>,
    },
    Rename {
        title: String,
    },
    Archive,
    Export {
        #[serde(skip)]
        #[schemars(!skip)]
        reply: ReplyType<String>,
    },
}

/// Where the user was working when they sent a message.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Focus {
    pub path: PathBuf,
    pub line: u32,
    /// The first and the last selected line.
    #[serde(default)]
    pub selection: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Undo,
    /// Like `Undo`, but leaves conflicting files as they are without asking.
    UndoPastConflicts,
    Redo,
    UndoRevert,
}

impl Action {
    pub fn from_message(text: String) -> Self {
        Self::Send { text, queue: false, focus: None }
    }
}
