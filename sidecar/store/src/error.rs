//! Failures of the store, worded for the user.

use std::{io, path::PathBuf};

use rusqlite::ErrorCode;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("Cannot use echo's state file, {}: {}", path.display(), describe_database_error(cause))]
    CannotOpen { path: PathBuf, cause: rusqlite::Error },
    #[error("Cannot use state.sqlite in echo's state directory: {}", describe_database_error(.0))]
    Database(#[from] rusqlite::Error),
    #[error("Cannot use echo's state directory: {0}. Check the disk, or set ECHO_STATE_DIR to another directory.")]
    Io(#[from] io::Error),
    #[error("echo's state file holds a damaged record: {0}.")]
    DamagedRecord(#[from] serde_json::Error),
    #[error("The stored content of a file is missing or damaged in state.sqlite, in echo's state directory.")]
    DamagedContent,
    #[error("echo's state file has format {0}, from a newer echo. Upgrade echo.")]
    NewerFormat(u32),
    #[error("This chat is open in another window or terminal. Close it there first.")]
    Locked,
}

pub type Result<T> = std::result::Result<T, StoreError>;

impl StoreError {
    /// Returns the error without the path of the state file, for a model.
    pub fn remove_path(self) -> Self {
        match self {
            Self::CannotOpen { cause, .. } => Self::Database(cause),
            error => error,
        }
    }
}

/// Returns the cause and the advice. SQLite's own message is not used, because it may have the file's path.
fn describe_database_error(error: &rusqlite::Error) -> String {
    const DEFAULT_ADVICE: &str = "Check the disk, or set ECHO_STATE_DIR to another directory.";
    match error.sqlite_error() {
        Some(failure) if failure.code == ErrorCode::DiskFull => "its disk is full. Free some space.".into(),
        Some(failure) if matches!(failure.code, ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => {
            "it is damaged. Move it away to start again, without your chats and their undo history.".into()
        }
        Some(failure) => format!("{failure}. {DEFAULT_ADVICE}"),
        None => format!("{error}. {DEFAULT_ADVICE}"),
    }
}
