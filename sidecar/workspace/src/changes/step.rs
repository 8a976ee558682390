//! An operation as the journal has it. The contents of its file are stored beside it.

mod records;

use crate::{content::disk::Node, paths::workspace_path::WorkspacePath};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    /// The contents are the file's bytes, or a buffer's text if `is_unsaved`.
    Edit {
        workspace_path: WorkspacePath,
        is_unsaved: bool,
    },
    Create {
        workspace_path: WorkspacePath,
        node: Node,
    },
    Delete {
        workspace_path: WorkspacePath,
        node: Node,
    },
    Move {
        from: WorkspacePath,
        to: WorkspacePath,
    },
    SetMode {
        workspace_path: WorkspacePath,
        old_mode: u32,
        new_mode: u32,
    },
    /// The start of a sandboxed command. What it changed follows as other steps, if it ended.
    Command {
        description: String,
    },
    /// A command outside the sandbox, or a change that could not be stored.
    Irreversible {
        description: String,
    },
}

impl Step {
    pub(crate) fn describe_step(&self) -> String {
        match self {
            Self::Edit { workspace_path, .. } => format!("edit {workspace_path}"),
            Self::Create { workspace_path, .. } => format!("create {workspace_path}"),
            Self::Delete { workspace_path, .. } => format!("delete {workspace_path}"),
            Self::Move { from, to } => format!("move {from} to {to}"),
            Self::SetMode { workspace_path, .. } => format!("change the mode of {workspace_path}"),
            Self::Command { description } | Self::Irreversible { description } => description.clone(),
        }
    }

    /// Returns its path, which for a move is the destination.
    pub(crate) fn get_path(&self) -> Option<&WorkspacePath> {
        match self {
            Self::Edit { workspace_path, .. }
            | Self::Create { workspace_path, .. }
            | Self::Delete { workspace_path, .. }
            | Self::Move { to: workspace_path, .. }
            | Self::SetMode { workspace_path, .. } => Some(workspace_path),
            Self::Command { .. } | Self::Irreversible { .. } => None,
        }
    }

    /// Converts paths that are relative to `directory` to paths in the root that contains it.
    pub(super) fn rebase_paths(&mut self, directory: &WorkspacePath) {
        match self {
            Self::Edit { workspace_path, .. }
            | Self::Create { workspace_path, .. }
            | Self::Delete { workspace_path, .. }
            | Self::SetMode { workspace_path, .. } => *workspace_path = directory.join_path(&workspace_path.path),
            Self::Move { from, to } => {
                *from = directory.join_path(&from.path);
                *to = directory.join_path(&to.path);
            }
            Self::Command { .. } | Self::Irreversible { .. } => {}
        }
    }
}
