//! One change as a call asks for it. Its paths have not been checked.

use crate::{
    error::ToolError,
    tools::{batch::replacement::Replacement, target_path::TargetPath},
};

pub struct Change<'a> {
    /// The index in `changes`, or `None` for a call that has no such argument.
    pub(crate) index: Option<usize>,
    /// For a glob, its root.
    pub(crate) target: TargetPath<'a>,
    pub(crate) expected_sha256: Option<&'a str>,
    pub(crate) kind: ChangeKind<'a>,
}

pub(crate) enum ChangeKind<'a> {
    Edit(&'a [Replacement]),
    GlobEdit {
        glob: &'a str,
        replacements: &'a [Replacement],
    },
    /// Fails if the file exists.
    Create(&'a str),
    /// Creates the file, or replaces its text.
    Write(&'a str),
    Move(TargetPath<'a>),
    Delete,
}

/// Lists the paths that `changes` affect. Their roots are locked, and calls with overlapping paths run in order.
pub(crate) fn list_targets<'a>(changes: &[Change<'a>]) -> Vec<TargetPath<'a>> {
    changes.iter().flat_map(Change::list_targets).collect()
}

impl<'a> Change<'a> {
    pub(crate) fn list_targets(&self) -> Vec<TargetPath<'a>> {
        match self.kind {
            ChangeKind::Move(to) => vec![self.target, to],
            _ => vec![self.target],
        }
    }
}

pub(crate) fn name_failed_change(index: Option<usize>, error: ToolError) -> ToolError {
    match index {
        Some(index) => ToolError(format!("No file was changed, because changes[{index}] failed: {error}")),
        None => error,
    }
}
