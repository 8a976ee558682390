//! The queries, with one type for each table.

mod entries;
mod journal;
mod json_rows;
mod models;
mod permissions;
mod prompts;
mod runs;
mod sessions;
mod tmux;
mod writes;

pub use entries::{EntryTable, StoredEntry};
pub use journal::{ChangeState, JournalTable, MAX_HISTORY_BYTES, NewStep, StoredChange, StoredStep};
pub use models::ModelTable;
pub use permissions::PermissionTable;
pub use prompts::PromptTable;
pub use runs::RunTable;
pub use sessions::SessionTable;
pub use tmux::TmuxTables;
pub use writes::{Write, WriteTable};
