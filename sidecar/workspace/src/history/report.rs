//! What an undo, a revert, a redo or an Apply did, or would do.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct UndoReport {
    /// The files that were changed. Unless `is_applied`, the files that would be.
    pub files: Vec<String>,
    /// A message for each file that is left unchanged because of a conflict.
    pub conflicts: Vec<String>,
    /// The descriptions of the irreversible steps, such as commands outside the sandbox.
    pub not_covered: Vec<String>,
    /// Whether an earlier turn was undone, because the last turn had no changes.
    pub is_earlier_turn: bool,
    /// The reasons to doubt that the user expects this result, such as another git `HEAD`.
    pub warnings: Vec<String>,
    /// The files that something else has already restored.
    pub already_restored: Vec<String>,
    /// Whether it cancels a revert.
    pub cancels_revert: bool,
    pub is_applied: bool,
    /// A description of each reverted hunk, for the agent.
    #[serde(skip)]
    pub reverted_hunks: Vec<String>,
}

impl UndoReport {
    /// Whether it would use up an undo or a redo without changing a file.
    pub fn is_redundant(&self) -> bool {
        self.files.is_empty() && !self.already_restored.is_empty()
    }

    /// Whether it may be applied without asking the user.
    pub fn is_routine(&self) -> bool {
        self.conflicts.is_empty() && self.warnings.is_empty() && !self.is_redundant()
    }
}
