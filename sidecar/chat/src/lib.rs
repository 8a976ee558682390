//! Conversations. The editor and the terminal drive the same code: they send [`Action`]s and show [`Update`]s.

mod agent_config;
mod api;
mod conversation;
mod error;
mod instructions;
mod operations;
mod recording;
mod references;
mod session;
mod view;

pub use agent_config::{run_single_query, spawn_query_agent};
pub use api::{
    action::{Action, Direction, Focus, IMPLEMENT_COMMAND},
    extension::{BoxFuture, Extension, WorkerOptions},
    handle::ChatHandle,
    response::{ReplyType, Response, Review},
};
pub use conversation::{OpenOptions, open_chat};
pub use echo_agents::{ConnectionState, Question, TextKind};
pub use error::{ChatError, Result, run_blocking};
pub use operations::{
    delete_chat, export_stored_chat, find_changed_session, format_markdown, read_thread_turns, restore_stored_chat,
};
pub use session::{SessionSummary, list_sessions, load_resume_state, search_sessions};
pub use view::{
    ApprovalDecision, Button, Dialog, Entry, Level, Patch, Preview, Status, SuggestedAction, ToolState, Transcript,
    TurnEnding, Update, list_buttons,
};
