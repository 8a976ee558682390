//! A sandboxed command's changes to protected files. They are put back at once, and made again if the user approves.

use std::{
    collections::{BTreeSet, HashSet},
    fmt::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::observation::{Observation, OpaqueChange};
use crate::{
    changes::{
        apply::{Attribution, apply_changes},
        change_set::ChangeSet,
        journal::Journal,
        operation::{Edit, Operation},
        quarantine::{Quarantine, format_rejected_name, unlock_directory},
    },
    content::disk::Node,
    error::{IoResultExt, Result},
    git,
    paths::{
        relative_path::{split_components, split_path},
        workspace_path::WorkspacePath,
    },
    policy::{
        approval::{Approval, ApprovalKind},
        deny_list::is_parent_of_protected,
        permit::WritePermit,
    },
    text::{
        diff::LineDiff,
        encoding::{decode_output, decode_text},
        escape::escape_control_characters,
    },
    workspace::Workspace,
};

/// How one part of the change was taken back.
enum Reversal {
    /// Its inverse was executed.
    Operation(Operation),
    Quarantine(Quarantine, WorkspacePath),
}

#[derive(Default)]
pub(crate) struct WithheldChanges {
    /// In the order in which they were made.
    reversals: Vec<Reversal>,
    /// The creations of the copies that keep the withheld contents.
    copies: Vec<Operation>,
    paths: BTreeSet<WorkspacePath>,
    preview: String,
    /// A message for each change that is still in effect.
    failures: Vec<String>,
}

/// Removes from `observation` the changes to protected files that a background job cannot have made: those within its
/// `read_only_paths`, and those after which a file is as in git's `HEAD`, as after the user's checkout.
pub(crate) fn remove_foreign_changes(observation: &mut Observation, read_only_paths: &HashSet<PathBuf>) {
    let is_in_read_only_directory =
        |path: &Path| path.ancestors().skip(1).any(|ancestor| read_only_paths.contains(ancestor));
    observation.operations.retain(|operation| !is_in_read_only_directory(&operation.get_path().to_absolute()));
    observation
        .opaque_entries
        .retain(|entry| !is_in_read_only_directory(&entry.root.join_absolute(&entry.relative_path)));
    let protected_paths = list_protected_paths(observation);
    let mut foreign_paths = HashSet::new();
    for operation in &observation.operations {
        let path = operation.get_path().to_absolute();
        if protected_paths.contains(&path) && is_as_committed(operation, observation) {
            foreign_paths.insert(path);
        }
    }
    observation.operations.retain(|operation| !foreign_paths.contains(&operation.get_path().to_absolute()));
}

fn is_as_committed(operation: &Operation, observation: &Observation) -> bool {
    let root = operation.get_path().get_root();
    let request = ("HEAD", operation.get_path().get_relative_path());
    let blob = git::read_blobs(root.get_path(), &[request]).unwrap_or_default().pop().flatten();
    match operation {
        Operation::Edit(Edit { after: content, .. }) | Operation::Create { node: Node::File { .. }, content, .. } => {
            blob.is_some_and(|blob| blob.bytes.as_deref() == Some(content))
        }
        Operation::Delete { .. } => {
            blob.is_none() && !observation.old_heads.contains(&(root.get_id(), git::read_head(root.get_path())))
        }
        _ => blob.is_some() && operation.is_on_directory(),
    }
}

/// Lists the absolute path of each operation that has to be withheld.
fn list_protected_paths(observation: &Observation) -> HashSet<PathBuf> {
    let mut paths = HashSet::new();
    for operation in &observation.operations {
        let path = operation.get_path();
        // Some packages ship their workflows and editor settings. Deleting those affects no agent and no tool.
        let is_in_package = split_components(path.get_relative_path()).any(|name| name == "node_modules");
        if is_in_package && matches!(operation, Operation::Delete { .. }) {
            continue;
        }
        let is_link = matches!(operation, Operation::Create { node: Node::Symlink { .. }, .. });
        if observation.protections.iter().any(|protection| protection.covers_path(path))
            || is_link && is_parent_of_protected(path.get_relative_path())
        {
            paths.insert(path.to_absolute());
            // A deleted file can be put back only together with its deleted directories.
            if matches!(operation, Operation::Delete { .. }) {
                paths.extend(path.list_ancestors().map(|ancestor| ancestor.to_absolute()));
            }
        }
    }
    paths
}

impl WithheldChanges {
    /// Takes the changes to protected files out of `observation`, and reverses them on disk. With `keeps_copies`, each
    /// withheld content is kept beside its file, because it may be the user's own work.
    pub(crate) fn withhold_changes(
        workspace: &Workspace,
        observation: &mut Observation,
        keeps_copies: bool,
        permit: &WritePermit,
    ) -> Option<Self> {
        let paths = list_protected_paths(observation);
        let is_protected = |operation: &mut Operation| paths.contains(&operation.get_path().to_absolute());
        let operations: Vec<_> = observation.operations.extract_if(.., is_protected).collect();
        let mut withheld = Self::default();
        for entry in std::mem::take(&mut observation.opaque_entries) {
            withheld.disable_entry(entry, permit);
        }
        for operation in &operations {
            withheld.paths.insert(operation.get_path().get_workspace_path().clone());
            withheld.preview.push_str(&format_preview(operation));
        }
        for operation in operations.into_iter().rev() {
            if keeps_copies {
                withheld.keep_copy(workspace, &operation, permit);
            }
            withheld.reverse_operation(workspace, operation, permit);
        }
        observation.lost_files.retain(|path| !withheld.paths.contains(path));
        (!withheld.paths.is_empty()).then_some(withheld)
    }

    fn disable_entry(&mut self, entry: OpaqueChange, permit: &WritePermit) {
        let OpaqueChange { root, relative_path, name } = entry;
        unlock_directory(&root, split_path(&relative_path).0, permit);
        let outcome = Quarantine::disable_entry(&root, &relative_path, name, permit);
        let path = WorkspacePath { root: root.get_id(), path: relative_path };
        self.paths.insert(path.clone());
        match outcome.with_path_context(path.format_label()) {
            Ok(quarantine) => {
                let new_name = escape_control_characters(quarantine.get_new_name());
                writeln!(
                    self.preview,
                    "◆ Keep {}, which echo does not read and has renamed to {new_name}",
                    path.format_label()
                )
                .ok();
                self.reversals.push(Reversal::Quarantine(quarantine, path));
            }
            Err(error) => self.failures.push(error.0),
        }
    }

    fn keep_copy(&mut self, workspace: &Workspace, operation: &Operation, permit: &WritePermit) {
        let (Operation::Edit(Edit { path, after: content, .. })
        | Operation::Create { path, node: Node::File { .. }, content }) = operation
        else {
            return;
        };
        let WorkspacePath { root, path } = path.get_workspace_path();
        let copy_path = WorkspacePath { root: *root, path: format_rejected_name(path) };
        let Ok(path) = workspace.get_policy().check_recorded_path(&copy_path, false) else { return };
        let creation = Operation::Create { path, node: Node::File { mode: Some(0o600) }, content: content.clone() };
        if execute_operations(workspace, None, vec![creation.clone()], permit).is_ok() {
            writeln!(self.preview, "If you reject this, the new content stays in {}.", copy_path.format_label()).ok();
            self.copies.push(creation);
        }
    }

    fn reverse_operation(&mut self, workspace: &Workspace, operation: Operation, permit: &WritePermit) {
        let path = operation.get_path().clone();
        let (directory, name) = split_path(path.get_relative_path());
        unlock_directory(path.get_root(), directory, permit);
        match execute_operations(workspace, None, vec![operation.clone().into_inverse()], permit) {
            Ok(()) => self.reversals.push(Reversal::Operation(operation)),
            Err(error) if matches!(operation, Operation::Delete { .. }) => self.failures.push(error.0),
            // The file has changed again, or the directory has further entries.
            Err(_) => {
                let relative_path = path.get_relative_path().into();
                self.disable_entry(
                    OpaqueChange { root: Arc::clone(path.get_root()), relative_path, name: name.into() },
                    permit,
                );
            }
        }
    }

    pub(crate) fn list_paths(&self) -> impl Iterator<Item = &WorkspacePath> {
        self.paths.iter()
    }

    pub(crate) fn list_failures(&self) -> &[String] {
        &self.failures
    }

    /// `author` is such as `The command`.
    pub(crate) fn build_approval(&self, author: &str) -> Approval {
        let title = format!("{author} changed files that steer an agent or run by themselves");
        let mut warnings = vec!["These changes have been put back. Approve to make them again.".to_owned()];
        warnings.extend(self.failures.iter().map(|failure| format!("Not put back: {failure}")));
        Approval { warnings, ..Approval::new(ApprovalKind::Change, title, self.preview.clone()) }
    }

    /// Makes the changes again, and records them in `journal`.
    pub(crate) fn apply_approved(
        self,
        workspace: &Workspace,
        journal: Option<&Journal>,
        permit: &WritePermit,
    ) -> Result<()> {
        let mut operations = Vec::new();
        for reversal in self.reversals.into_iter().rev() {
            match reversal {
                Reversal::Operation(operation) => operations.push(operation),
                Reversal::Quarantine(quarantine, path) => {
                    execute_operations(workspace, journal, std::mem::take(&mut operations), permit)?;
                    quarantine.enable_entry(permit).with_path_context(path)?;
                }
            }
        }
        execute_operations(workspace, journal, operations, permit)?;
        execute_operations(workspace, None, self.copies.into_iter().map(Operation::into_inverse).collect(), permit)
    }
}

fn execute_operations(
    workspace: &Workspace,
    journal: Option<&Journal>,
    operations: Vec<Operation>,
    permit: &WritePermit,
) -> Result<()> {
    if !operations.is_empty() {
        apply_changes(ChangeSet::from_operations(workspace, operations), Attribution::from_turn(journal), permit)?;
    }
    Ok(())
}

fn format_preview(operation: &Operation) -> String {
    let label = operation.get_path().format_label();
    // The text is not normalized, because that would show a lone CR as a line break.
    let format_diff = |old: &[u8], new: &[u8]| match (decode_text(old), decode_text(new)) {
        (Some(_), Some(_)) => LineDiff::new(&decode_output(old), &decode_output(new)).format_unified().0,
        _ => "(binary)\n".into(),
    };
    match operation {
        Operation::Edit(edit) => format!("◆ Edit {label}\n{}", format_diff(&edit.before, &edit.after)),
        Operation::Create { node: Node::Symlink { target }, .. } => format!("◆ Create {label}, a link to {target:?}\n"),
        Operation::Create { content, .. } => format!("◆ Create {label}\n{}", format_diff(b"", content)),
        _ => format!("◆ Delete {label}\n"),
    }
}
