//! The interface to an editor. Buffers are not mirrored: their text is requested when it is needed.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    error::{Result, bail},
    text::diff::BufferEdit,
};

/// Calls block until the editor answers.
pub trait Buffers: Send + Sync {
    fn list_open_files(&self) -> Result<Vec<OpenFile>>;

    fn read_buffer(&self, buffer: u64) -> Result<BufferText>;

    /// Applies `edits` as one undo step if the buffer is still at `version`, and saves it if `save` is set. Returns the
    /// resulting text.
    fn edit_buffer(&self, buffer: u64, version: u64, edits: Vec<BufferEdit>, save: bool) -> Result<BufferText>;

    /// Points a tab at the file's new path.
    fn retarget_buffer(&self, buffer: u64, path: &Path) -> Result<()>;

    /// Closes a tab that is still at `version`.
    fn close_buffer(&self, buffer: u64, version: u64) -> Result<()>;

    /// Reloads a tab that has no unsaved changes from the disk.
    fn reload_buffer(&self, buffer: u64) -> Result<()>;

    /// Returns what the editor's language servers and linters report for `paths`, or for all files if there are none.
    fn read_diagnostics(&self, _paths: Vec<PathBuf>) -> Result<DiagnosticReport> {
        Ok(DiagnosticReport::default())
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct OpenFile {
    pub buffer: u64,
    pub path: PathBuf,
    pub dirty: bool,
    pub version: u64,
    /// In characters.
    pub size: u64,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct BufferText {
    pub text: String,
    pub version: u64,
    pub dirty: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct DiagnosticReport {
    /// The names of the packages that were read. Empty if none is installed.
    pub sources: Vec<String>,
    /// The open files that a language server or a linter checks.
    pub checked_paths: Vec<PathBuf>,
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct Diagnostic {
    pub path: PathBuf,
    /// From 1.
    pub line: u64,
    pub is_error: bool,
    pub message: String,
}

/// For the terminal, where no file is open.
pub struct NoBuffers;

fn create_not_open_error<T>() -> Result<T> {
    bail!("No editor is attached.")
}

impl Buffers for NoBuffers {
    fn list_open_files(&self) -> Result<Vec<OpenFile>> {
        Ok(Vec::new())
    }

    fn read_buffer(&self, _: u64) -> Result<BufferText> {
        create_not_open_error()
    }

    fn edit_buffer(&self, _: u64, _: u64, _: Vec<BufferEdit>, _: bool) -> Result<BufferText> {
        create_not_open_error()
    }

    fn retarget_buffer(&self, _: u64, _: &Path) -> Result<()> {
        create_not_open_error()
    }

    fn close_buffer(&self, _: u64, _: u64) -> Result<()> {
        create_not_open_error()
    }

    fn reload_buffer(&self, _: u64) -> Result<()> {
        create_not_open_error()
    }
}
