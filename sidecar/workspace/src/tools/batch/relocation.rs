//! The move of one file or directory.

use crate::{
    changes::{change_set::ChangeSet, tree::move_tree},
    content::document::FileContent,
    error::{Result, bail},
    policy::access::CheckedPath,
    text::encoding::decode_text,
};

pub(super) struct Relocation {
    from: CheckedPath,
    to: CheckedPath,
    /// The source and the destination of the entry, and of each descendant.
    moved_paths: Vec<[CheckedPath; 2]>,
}

impl Relocation {
    pub(super) fn add_to(changes: &mut ChangeSet, from: CheckedPath, to: CheckedPath) -> Result<Self> {
        let moved_paths = move_tree(changes, &from, &to)?;
        for [source, destination] in &moved_paths {
            check_redaction_preserved(changes, source, destination)?;
        }
        Ok(Self { from, to, moved_paths })
    }

    pub(super) fn add_again(self, changes: &mut ChangeSet) -> Result<Self> {
        let policy = changes.get_workspace().get_policy();
        let from = policy.check_existing_entry(&self.from.to_requested_path())?;
        let to = policy.check_entry(&self.to.to_requested_path())?;
        Self::add_to(changes, from, to)
    }

    pub(super) fn get_source(&self) -> &CheckedPath {
        &self.from
    }

    pub(super) fn get_destination(&self) -> &CheckedPath {
        &self.to
    }

    pub(super) fn list_moved_paths(&self) -> &[[CheckedPath; 2]] {
        &self.moved_paths
    }

    pub(super) fn format_preview(&self) -> String {
        let format_label = |path: &CheckedPath| path.get_workspace_path().format_label();
        format!("-{}\n+{}\n", format_label(&self.from), format_label(&self.to))
    }
}

/// A credential would be readable after a move to a path in `allowed_globs`. `changes` has the move already.
fn check_redaction_preserved(changes: &ChangeSet, source: &CheckedPath, destination: &CheckedPath) -> Result<()> {
    let policy = changes.get_workspace().get_policy();
    if !policy.is_exempt_from_redaction(&destination.to_absolute()) {
        return Ok(());
    }
    // An edit or an unsaved buffer may have removed a credential that the disk still has, or added one.
    let saved_content = changes.read_saved_content(destination);
    let saved_text = decode_text(&saved_content);
    let file = changes.load_file(destination).ok();
    // What cannot be read as text here cannot be read by an agent either.
    for text in [saved_text.as_deref(), file.as_ref().and_then(FileContent::get_text)].into_iter().flatten() {
        let redact_as = |path: &CheckedPath| policy.get_file_redactor(&path.to_absolute()).redact_text(text);
        if redact_as(source) != redact_as(destination) {
            bail!("{source} has a credential, which would not be redacted at {destination}. Ask the user to move it.");
        }
    }
    Ok(())
}
