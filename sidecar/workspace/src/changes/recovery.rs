//! Taking the write locks, and rolling back a change whose process ended while it held them.

use std::path::PathBuf;

use echo_store::{JournalTable, ProgressFile, StoredChange, StoredStep, records::CauseRecord};

use crate::{
    changes::{
        apply::{NO_SESSION, has_stored_contents},
        disk_writer::{self, Phase, TemporaryFile},
        operation::{Edit, Operation},
        root_state::RootState,
        step::Step,
    },
    content::{
        disk::{self, Node},
        document::FileContent,
    },
    error::{IoResultExt, Result, ToolError, bail},
    paths::workspace_path::WorkspacePath,
    policy::{access::CheckedPath, permit::WritePermit},
    workspace::Workspace,
};

/// Waits for exclusive write access to `directories`, or until `is_cancelled`. No change in them is then incomplete.
pub(crate) fn lock_directories(
    workspace: &Workspace,
    directories: &[PathBuf],
    is_cancelled: impl Fn() -> bool,
) -> Result<WritePermit> {
    let mut locked_directories = directories.to_vec();
    loop {
        let permit = WritePermit::acquire_locks(workspace.get_store(), &locked_directories, &is_cancelled)?;
        let changes = list_incomplete_changes(workspace, directories)?;
        // A change may span other roots too. Its process is known to have ended only once all of them are locked.
        let locked_count = locked_directories.len();
        for root in changes.iter().flat_map(|(_, roots)| roots) {
            if !locked_directories.iter().any(|directory| directory == root.get_path()) {
                locked_directories.push(root.get_path().into());
            }
        }
        if locked_directories.len() == locked_count {
            for (change, roots) in changes.into_iter().rev() {
                recover_change(workspace, &change, &roots)?;
            }
            return Ok(permit);
        }
    }
}

/// Rolls back the interrupted changes in the workspace, unless another process is changing it.
pub fn recover_workspace(workspace: &Workspace) {
    let directories = workspace.get_roots().list_open_directories();
    if list_incomplete_changes(workspace, &directories).is_ok_and(|changes| !changes.is_empty())
        && let Err(error) = lock_directories(workspace, &directories, || true)
    {
        tracing::info!(%error, "an incomplete change is left to the next writer");
    }
}

/// Lists the incomplete changes that have a root within or around one of `directories`.
fn list_incomplete_changes(
    workspace: &Workspace,
    directories: &[PathBuf],
) -> Result<Vec<(StoredChange, Vec<RootState>)>> {
    let overlaps = |root: &RootState| {
        directories
            .iter()
            .any(|directory| directory.starts_with(root.get_path()) || root.get_path().starts_with(directory))
    };
    let mut changes = Vec::new();
    for change in JournalTable::new(workspace.get_store()).list_incomplete_changes()? {
        let roots: Vec<RootState> = change.record.roots.iter().cloned().map(Into::into).collect();
        if roots.iter().any(overlaps) {
            changes.push((change, roots));
        }
    }
    Ok(changes)
}

fn recover_change(workspace: &Workspace, change: &StoredChange, roots: &[RootState]) -> Result<()> {
    let table = JournalTable::new(workspace.get_store());
    let recovery = Recovery { workspace, roots };
    // After a commit or a checkout, the files are the user's, whatever the interrupted change had done to them.
    let may_roll_back = roots.iter().all(RootState::is_current) && !recovery.is_finished_call(change);
    let mut is_rolled_back = may_roll_back;
    let progress = ProgressFile::new(workspace.get_store(), change.id);
    let last_batch_index = progress.read_batch_index()?;
    let started_steps = change.steps.partition_point(|step| step.batch_index <= last_batch_index);
    for batch in change.steps[..started_steps].chunk_by(|left, right| left.batch_index == right.batch_index).rev() {
        progress.write_batch_index(batch[0].batch_index)?;
        for step in batch.iter().rev() {
            recovery.remove_temporary_file(step);
            if may_roll_back
                && has_stored_contents(&change.session_id, change.steps.len())
                && let Err(error) = recovery.roll_back_step(step)
            {
                tracing::warn!(%error, "could not roll back a step of an interrupted change");
                is_rolled_back = false;
            }
        }
    }
    if is_rolled_back || change.session_id == NO_SESSION {
        return Ok(table.delete_change(change.id)?);
    }
    // It joins the history, which keeps the bytes that it replaced.
    Ok(table.complete_change(change.id)?)
}

struct Recovery<'a> {
    workspace: &'a Workspace,
    roots: &'a [RootState],
}

impl Recovery<'_> {
    fn resolve_path(&self, workspace_path: &WorkspacePath) -> Result<CheckedPath> {
        let root = self.roots.iter().find(|root| root.get_id() == workspace_path.root);
        let root = root.ok_or_else(|| ToolError(format!("The root of {workspace_path} was not recorded.")))?;
        Ok(CheckedPath::from_interrupted_change(root.get_path(), workspace_path))
    }

    fn remove_temporary_file(&self, step: &StoredStep) {
        if let Some(workspace_path) = Step::from(step.record.clone()).get_path()
            && let Ok(path) = self.resolve_path(workspace_path)
        {
            disk_writer::remove_temporary_file(&path, step.id);
        }
    }

    /// Whether `change` is one step of a turn, which was executed in full. The user has seen its result, so it stays.
    fn is_finished_call(&self, change: &StoredChange) -> bool {
        let ([step], CauseRecord::Turn) = (&change.steps[..], &change.record.cause) else { return false };
        match self.find_executed_operation(step) {
            Ok(Some(Operation::Edit(edit))) => edit.after.get_hash() == step.after,
            outcome => matches!(outcome, Ok(Some(_))),
        }
    }

    fn roll_back_step(&self, step: &StoredStep) -> Result<()> {
        if let Some(operation) = self.find_executed_operation(step)? {
            operation
                .into_inverse()
                .execute_operation(self.workspace, &TemporaryFile::new(step.id, Phase::WriteAndPublish))?;
        }
        Ok(())
    }

    /// Returns `None` if the step was not executed. Fails if its file has changed since.
    fn find_executed_operation(&self, stored_step: &StoredStep) -> Result<Option<Operation>> {
        let table = JournalTable::new(self.workspace.get_store());
        let before = table.load_content(stored_step.before)?;
        let after = table.load_content(stored_step.after)?;
        let step = Step::from(stored_step.record.clone());
        let Some(workspace_path) = step.get_path() else { return Ok(None) };
        let path = self.resolve_path(workspace_path)?;
        let exists = disk::entry_exists(&path);
        Ok(match step {
            Step::Edit { is_unsaved, .. } => {
                let edit = Edit { path, before, after, buffer: None };
                self.find_executed_edit(edit, is_unsaved)?.map(Operation::Edit)
            }
            Step::Create { node, .. } => exists.then_some(Operation::Create { path, node, content: after }),
            Step::Delete { node, .. } if exists => {
                if matches!(node, Node::File { .. }) && disk::read_file(&path).with_path_context(&path)?.0 != *before {
                    bail!("{path} has changed since.");
                }
                None
            }
            Step::Delete { node, .. } => Some(Operation::Delete { path, node, content: Some(before) }),
            Step::Move { from, .. } => {
                let from = self.resolve_path(&from)?;
                let is_executed = exists && (!disk::entry_exists(&from) || disk::is_other_spelling(&from, &path));
                is_executed.then_some(Operation::Move { from, to: path })
            }
            Step::SetMode { old_mode, new_mode, .. } => Some(Operation::SetMode { path, old_mode, new_mode }),
            Step::Command { .. } | Step::Irreversible { .. } => None,
        })
    }

    fn find_executed_edit(&self, edit: Edit, is_unsaved: bool) -> Result<Option<Edit>> {
        let tabs = self.workspace.get_tabs();
        let open_files = if is_unsaved { tabs.list_tabs_of(&edit.path)? } else { Vec::new() };
        let file = FileContent::load_file(tabs, edit.path.clone(), &open_files)?;
        let current = file.to_content();
        if *current == *edit.before {
            return Ok(None);
        }
        let is_in_place = disk::read_metadata(&edit.path).is_ok_and(|metadata| disk::needs_write_in_place(&metadata));
        if *current != *edit.after && !(is_in_place && is_partly_overwritten(&current, &edit.before, &edit.after)) {
            bail!("{} has changed since.", edit.path);
        }
        Ok(Some(Edit { after: current, buffer: file.get_buffer(), ..edit }))
    }
}

/// A crash can leave a file that is overwritten in place with a mixture of both contents.
fn is_partly_overwritten(current: &[u8], before: &[u8], after: &[u8]) -> bool {
    let is_from_either = |(offset, byte)| before.get(offset) == Some(byte) || after.get(offset) == Some(byte);
    current.len() >= before.len().min(after.len()) && current.iter().enumerate().all(is_from_either)
}
