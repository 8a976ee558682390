//! What a batch does to one path, with everything that the dialog shows of it.

use std::borrow::Cow;

use crate::{
    changes::change_set::ChangeSet,
    error::Result,
    policy::access::{CheckedPath, Protection},
    tools::batch::{creation::Creation, deletion::Deletion, edit::TextEdit, relocation::Relocation},
};

pub(super) enum Action {
    Edit(TextEdit),
    Create(Creation),
    Move(Relocation),
    Delete(Deletion),
}

/// What the user approves, apart from the diff. It must be the same when the action is applied.
#[derive(PartialEq, Eq)]
pub(super) struct ActionSummary {
    pub(super) title: String,
    pub(super) warnings: Vec<String>,
    content_fingerprint: String,
}

impl Action {
    /// The tool whose settings apply.
    pub(super) fn get_tool_name(&self) -> &'static str {
        match self {
            Self::Edit(_) => "write",
            Self::Create(_) => "create",
            Self::Move(_) => "move",
            Self::Delete(_) => "delete",
        }
    }

    /// Returns its path, which for a move is the destination.
    pub(super) fn get_path(&self) -> &CheckedPath {
        match self {
            Self::Edit(edit) => edit.get_path(),
            Self::Create(creation) => creation.get_path(),
            Self::Move(relocation) => relocation.get_destination(),
            Self::Delete(deletion) => deletion.get_path(),
        }
    }

    /// Returns its path, which for a move is the source.
    pub(super) fn get_first_path(&self) -> &CheckedPath {
        match self {
            Self::Move(relocation) => relocation.get_source(),
            _ => self.get_path(),
        }
    }

    /// Checks its paths again, and adds it to `changes`.
    pub(super) fn add_again(self, changes: &mut ChangeSet) -> Result<Self> {
        changes.get_workspace().check_tool_enabled(self.get_tool_name())?;
        Ok(match self {
            Self::Edit(edit) => Self::Edit(edit.add_again(changes)?),
            Self::Create(creation) => Self::Create(creation.add_again(changes)?),
            Self::Move(relocation) => Self::Move(relocation.add_again(changes)?),
            Self::Delete(deletion) => Self::Delete(deletion.add_again(changes)?),
        })
    }

    pub(super) fn get_preview(&self) -> Cow<'_, str> {
        match self {
            Self::Edit(edit) => edit.get_preview().into(),
            Self::Create(creation) => creation.get_preview().into(),
            Self::Move(relocation) => relocation.format_preview().into(),
            Self::Delete(deletion) => deletion.get_preview().into(),
        }
    }

    pub(super) fn build_summary(&self, protection: &Protection) -> ActionSummary {
        let mut warnings = Vec::new();
        if let Some(path) = self.list_affected_paths().into_iter().find(|path| protection.covers_path(path)) {
            warnings.push(format!("{} steers an agent or runs by itself.", path.get_workspace_path().format_label()));
        }
        let label = self.get_path().format_label();
        let mut content_fingerprint = String::new();
        let title = match self {
            Self::Edit(edit) => {
                if edit.has_hard_links() {
                    warnings.push(format!("{label} has other names (hard links), which will show the edit too."));
                }
                format!("Edit {label}")
            }
            Self::Create(_) => format!("Create {label}"),
            Self::Move(relocation) => format!("Move {} to {label}", relocation.get_source().format_label()),
            Self::Delete(deletion) => {
                warnings.extend(deletion.format_size_warning());
                content_fingerprint = deletion.get_fingerprint().into();
                deletion.format_title()
            }
        };
        ActionSummary { title, warnings, content_fingerprint }
    }

    fn list_affected_paths(&self) -> Vec<&CheckedPath> {
        match self {
            Self::Edit(_) | Self::Create(_) => vec![self.get_path()],
            Self::Move(relocation) => relocation.list_moved_paths().iter().flatten().collect(),
            Self::Delete(deletion) => deletion.list_deleted_paths().iter().collect(),
        }
    }
}
