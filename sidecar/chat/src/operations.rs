//! Actions that take several steps. They run outside the chat's task, and reach it through a `ChatHandle`.

mod branching;
mod changes;
mod history;
mod jobs;
mod restore;
mod restore_text;
mod review;
mod stored_undo;
mod user_command;

pub use branching::delete_chat;
pub(crate) use branching::{Fork, rewind_chat};
pub(crate) use changes::summarize_turn;
pub(crate) use history::{HistoryReader, was_delivered};
pub use history::{export_stored_chat, format_markdown, read_thread_turns};
pub(crate) use jobs::record_job_changes;
pub(crate) use restore::Restorer;
pub(crate) use review::{build_review, list_marks};
pub use stored_undo::{find_changed_session, restore_stored_chat};
pub(crate) use user_command::run_user_command;
