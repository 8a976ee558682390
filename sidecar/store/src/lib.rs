//! The state directory: one SQLite database and lock files, private to the user and shared by echo's processes.
//!
//! Every function here blocks.

mod backups;
mod contents;
mod error;
mod file_system;
mod lock;
mod migrations;
mod progress;
pub mod records;
mod store;
mod tables;

use std::time::SystemTime;

pub use backups::{Backup, BackupKey, BackupStore, CompressedContent};
pub use contents::{Content, ContentHash};
pub use error::{Result, StoreError};
pub use lock::{Lock, LockMode};
pub use progress::ProgressFile;
pub use store::Store;
pub use tables::{
    ChangeState, EntryTable, JournalTable, MAX_HISTORY_BYTES, ModelTable, NewStep, PermissionTable, PromptTable,
    RunTable, SessionTable, StoredChange, StoredEntry, StoredStep, TmuxTables, Write, WriteTable,
};

/// The current time, as it is stored.
pub fn get_unix_millis() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as i64)
}

/// Returns twelve random hex digits: short enough to type, and safe in a file name.
pub fn generate_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()[..12].to_owned()
}
