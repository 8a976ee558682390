//! The permissions of a background worker.

use std::path::{Path, PathBuf};

/// What the user has confirmed for a worker. It replaces a chat's grants.
#[derive(Clone, Debug, Default)]
pub struct WorkerPolicy {
    pub may_write: bool,
    /// In a copy, these exact commands run in the sandbox without approval.
    pub allowed_commands: Vec<String>,
    /// Set if the worker's root is in a copy of the user's files.
    pub copy_mapping: Option<CopyMapping>,
}

/// Relates a worker's copy to the user's files.
#[derive(Clone, Debug)]
pub struct CopyMapping {
    pub copy_directory: PathBuf,
    pub original_directory: PathBuf,
    /// The user's open roots, which can be ancestors of `original_directory`.
    pub user_roots: Vec<PathBuf>,
}

impl WorkerPolicy {
    /// The user confirms a plan's commands for a copy, and not for their own files.
    pub(crate) fn allows_command(&self, command: &str) -> bool {
        self.copy_mapping.is_some() && self.allowed_commands.iter().any(|allowed_command| allowed_command == command)
    }
}

impl CopyMapping {
    pub(crate) fn to_original_path(&self, path_in_copy: &Path) -> Option<PathBuf> {
        Some(self.original_directory.join(path_in_copy.strip_prefix(&self.copy_directory).ok()?))
    }
}
