//! Importing changes from a copy of the workspace. The user's own edits are merged, or reported as conflicts.

use std::{iter, path::PathBuf};

use echo_store::Content;

use crate::{
    changes::{
        apply::{Attribution, apply_changes},
        change_set::ChangeSet,
        journal::Journal,
        recovery::lock_directories,
    },
    content::disk::Node,
    enforcer::PolicyEnforcer,
    error::{Result, bail},
    history::{layout::inspect_path, report::UndoReport},
    policy::access::CheckedPath,
    text::{diff::LineDiff, encoding::decode_text, escape::escape_to_single_line, merge::merge_three_way},
};

/// One file of the copy. `before` and `after` are `None` where it did not exist.
#[derive(Clone, Debug)]
pub struct Import {
    /// Its absolute path in the workspace.
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
    pub is_executable: bool,
    /// Why it cannot be merged. The message is the file's name followed by this text.
    pub conflict_reason: Option<&'static str>,
}

impl Import {
    /// In unified format.
    pub fn format_diff(&self) -> String {
        if let Some(conflict_reason) = self.conflict_reason {
            return format!("It {conflict_reason}\n");
        }
        match [&self.before, &self.after].map(|bytes| decode_text(bytes.as_deref().unwrap_or_default())) {
            [Some(before), Some(after)] => LineDiff::new(&before, &after).format_unified().0,
            _ => "A binary file.\n".into(),
        }
    }
}

/// Merges the changes of all `copies` as one change set. A conflict skips only its own file. Returns a report for each
/// copy.
pub fn import_changes(
    enforcer: &PolicyEnforcer,
    copies: Vec<Vec<Import>>,
    journal: Option<&Journal>,
    is_cancelled: impl Fn() -> bool,
) -> Result<Vec<UndoReport>> {
    let workspace = enforcer.load_workspace()?;
    let mut directories = workspace.get_roots().list_open_directories();
    directories.retain(|directory| copies.iter().flatten().any(|import| import.path.starts_with(directory)));
    let permit = lock_directories(&workspace, &directories, is_cancelled)?;
    let mut changes = ChangeSet::new(&enforcer.load_workspace()?)?;
    let mut reports = Vec::new();
    for imports in copies {
        let mut report = UndoReport { is_applied: true, ..UndoReport::default() };
        for import in imports {
            match add_import(&mut changes, import) {
                Ok(label) => report.files.extend(label),
                Err(conflict) => report.conflicts.push(conflict.0),
            }
        }
        reports.push(report);
    }
    if !changes.list_operations().is_empty() {
        apply_changes(changes, Attribution::from_turn(journal), &permit)?;
    }
    Ok(reports)
}

/// Returns the file's label, or `None` if it needs no change.
fn add_import(changes: &mut ChangeSet, import: Import) -> Result<Option<String>> {
    let workspace = changes.get_workspace();
    let Import { path, before, after, is_executable, conflict_reason } = import;
    let name = escape_to_single_line(&path.file_name().unwrap_or_default().to_string_lossy());
    let workspace_path = match workspace.get_policy().find_workspace_path(&path) {
        Some(workspace_path) => workspace_path,
        // An import into another worker's copy skips such a file.
        None if workspace.get_policy().is_worker() => return Ok(None),
        None => bail!("{name} is denied or outside the workspace."),
    };
    let (path, node) = inspect_path(changes, &workspace_path)?;
    // A sandboxed command can write a protected file without approval.
    let protected = workspace
        .get_policy()
        .find_first_protected(iter::once(&path))
        .map(|_| "steers an agent or runs by itself. Copy it from the worktree yourself.");
    match conflict_reason.or(protected) {
        // An import into another worker's copy skips it. The conflict is reported when the first copy is applied.
        Some(_) if workspace.get_policy().is_worker() => return Ok(None),
        Some(conflict_reason) => bail!("{} {conflict_reason}", workspace_path.format_label()),
        None => {}
    }
    let label = workspace_path.format_label();
    match (before, after, node) {
        (None, Some(after), None) => {
            changes.create_entry(&path, Node::File { mode: is_executable.then_some(0o755) }, Content::new(after))?;
        }
        (None, after, Some(node)) => {
            if !matches!(node, Node::File { .. }) || after.as_deref() != Some(&changes.load_file(&path)?.to_content()) {
                bail!("{label} exists again, with other content.");
            }
            return Ok(None);
        }
        (_, None, None) => return Ok(None),
        (Some(_), Some(_), None) => bail!("{label} no longer exists."),
        (Some(before), None, Some(node)) => {
            let content = changes.load_file(&path)?.to_content();
            if *content != *before {
                bail!("{label} was edited since.");
            }
            changes.delete_entry(&path, node, Some(content))?;
        }
        (Some(before), Some(after), Some(_)) => return Ok(merge_edit(changes, &path, &before, after)?.then_some(label)),
    }
    Ok(Some(label))
}

/// Returns `false` if the file already has the edit.
fn merge_edit(changes: &mut ChangeSet, path: &CheckedPath, before: &[u8], after: Vec<u8>) -> Result<bool> {
    let file = changes.load_file(path)?;
    let content = file.to_content();
    if *content == *after {
        return Ok(false);
    }
    if !file.is_unsaved() && *content == *before {
        changes.edit_content(path, file, Content::new(after))?;
        return Ok(true);
    }
    let (Some(from), Some(to), Some(current)) = (decode_text(before), decode_text(&after), file.get_text()) else {
        bail!("{} was edited since.", path.format_label());
    };
    let merged = merge_three_way(&from, &to, current);
    if merged.has_conflicts {
        bail!("{} was edited since, in the same lines.", path.format_label());
    }
    if merged.text == current {
        return Ok(false);
    }
    changes.edit_text(path, file.into_document(path)?, &merged.text)?;
    Ok(true)
}
