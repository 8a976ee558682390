//! What this crate needs from the rest of echo: the store, and the rules for starting child processes.

use std::{ffi::OsStr, path::Path, process::Command, sync::Arc};

use echo_process::Program;
use echo_store::{Store, TmuxTables};

use crate::error::{Result, TmuxError};

#[derive(Clone)]
pub struct TmuxContext {
    store: Arc<Store>,
    /// The environment variable that no child process may inherit.
    excluded_variable: Option<String>,
}

impl TmuxContext {
    pub fn new(store: Arc<Store>, excluded_variable: Option<String>) -> Self {
        Self { store, excluded_variable }
    }

    /// Returns a copy that uses `store`.
    pub fn with_store(&self, store: Arc<Store>) -> Self {
        Self::new(store, self.excluded_variable.clone())
    }

    pub(crate) fn get_store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn get_tables(&self) -> TmuxTables<'_> {
        TmuxTables::new(&self.store)
    }

    /// `program` must be an absolute path or be on every `PATH`. For other programs, use [`Self::find_program`].
    pub(crate) fn create_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = echo_process::create_command(program);
        if let Some(variable) = &self.excluded_variable {
            command.env_remove(variable);
        }
        command
    }

    pub(crate) fn find_program(&self, name: &str) -> Result<Program> {
        Program::find_executable(name, Path::new(""), self.excluded_variable.as_deref())
            .map_err(|error| TmuxError::Failed(format!("{error}.")))
    }
}
