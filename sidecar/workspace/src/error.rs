//! Errors that are shown to a model or to the user. No message contains an absolute path.

use std::{fmt::Display, io};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ToolError(pub String);

pub type Result<T> = std::result::Result<T, ToolError>;

/// Returns a [`ToolError`] with a formatted message.
macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::error::ToolError(format!($($message)+)))
    };
}
pub(crate) use bail;

impl ToolError {
    /// A model sees only the text of a result, so the text has to mark it as a failure.
    pub fn format_for_model(&self) -> String {
        format!("FAILED: {self}")
    }
}

impl From<echo_store::StoreError> for ToolError {
    fn from(error: echo_store::StoreError) -> Self {
        Self(error.remove_path().to_string())
    }
}

impl From<echo_redaction::PlaceholderError> for ToolError {
    fn from(error: echo_redaction::PlaceholderError) -> Self {
        Self(format!("Nothing was done. {error}"))
    }
}

pub(crate) trait IoResultExt<T> {
    /// Converts an I/O error to a message that names `file`.
    fn with_path_context(self, file: impl Display) -> Result<T>;
}

impl<T> IoResultExt<T> for io::Result<T> {
    fn with_path_context(self, file: impl Display) -> Result<T> {
        self.map_err(|error| {
            ToolError(match error.kind() {
                io::ErrorKind::NotFound => format!("{file} does not exist."),
                io::ErrorKind::AlreadyExists => format!("{file} already exists."),
                _ => format!("{file}: {error}."),
            })
        })
    }
}
