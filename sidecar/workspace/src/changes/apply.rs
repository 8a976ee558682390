//! Applying a change set: it is recorded, executed in batches, and then marked as complete.
//!
//! If an operation fails, the executed ones are rolled back at once. If the process ends, `recovery` does that later.

use std::{
    collections::{HashMap, HashSet},
    thread,
};

use echo_store::{
    ChangeState, Content, JournalTable, NewStep, ProgressFile,
    records::{CauseRecord, ChangeRecord},
};

use crate::{
    changes::{
        change_set::ChangeSet,
        disk_writer::{self, Phase, TemporaryFile},
        journal::Journal,
        operation::{Edit, Operation},
        root_state::RootState,
    },
    content::{buffers::BufferText, disk::Node},
    error::{IoResultExt, Result, ToolError, bail},
    git::Head,
    paths::{relative_path::fold_case, workspace_path::RootId},
    policy::permit::WritePermit,
    workspace::Workspace,
};

/// The session of a change that has no journal. Its record is deleted when it is complete.
pub(super) const NO_SESSION: &str = "";
/// Writing a file mostly waits for the disk to sync it, and a file system syncs concurrent writes together.
const MAX_WRITER_THREADS: usize = 16;
/// Syncing a file system also waits for other programs' writes, so fewer files than this are synced one by one.
const MIN_FILES_FOR_SHARED_SYNC: usize = 32;

/// How the journal records a change.
pub(crate) struct Attribution<'a> {
    pub(crate) journal: Option<&'a Journal>,
    pub(crate) cause: CauseRecord,
    /// The steps that an undo or a redo leaves as they are, because of a conflict.
    pub(crate) skipped_steps: Vec<i64>,
    /// By the index of an operation, an earlier step of the same file.
    pub(crate) subject_ids: HashMap<usize, i64>,
    /// The `HEAD`s to record for these roots in place of the current ones.
    pub(crate) old_heads: &'a [(RootId, Option<Head>)],
}

impl<'a> Attribution<'a> {
    /// The change is part of the journal's current turn. Without a `journal`, it cannot be undone.
    pub(crate) fn from_turn(journal: Option<&'a Journal>) -> Self {
        Self {
            journal,
            cause: CauseRecord::Turn,
            skipped_steps: Vec::new(),
            subject_ids: HashMap::new(),
            old_heads: &[],
        }
    }
}

/// An operation, with the state of its execution.
struct Task {
    operation: Operation,
    /// Set when the change is recorded.
    step_id: i64,
    batch_index: u32,
    is_executed: bool,
    edited_buffer: Option<BufferText>,
}

/// Applies all of `changes` or none. Returns the text of each buffer that the editor edited.
pub(crate) fn apply_changes(
    changes: ChangeSet,
    attribution: Attribution,
    permit: &WritePermit,
) -> Result<Vec<BufferText>> {
    if !changes.list_operations().iter().all(|operation| permit.covers_path(&operation.get_path().to_absolute())) {
        bail!("The folders changed while this was being prepared, so nothing was changed. Try again.");
    }
    let is_undoable = changes.is_undoable();
    let (workspace, operations, tabs_to_close) = changes.into_parts();
    let mut tasks = assign_batches(operations);
    if is_undoable {
        execute_atomically(&workspace, &mut tasks, attribution)?;
    } else {
        execute_batches(&workspace, &mut tasks, |_, _| Ok(()))
            .map_err(|error| ToolError(format!("{error} Other files may have been deleted already.")))?;
    }
    log_writes(&workspace, &tasks);
    for tab in tabs_to_close {
        if let Err(error) = workspace.get_buffers().close_buffer(tab.buffer, tab.version) {
            tracing::warn!(%error, "could not close the tab of a deleted file");
        }
    }
    Ok(tasks.into_iter().filter_map(|task| task.edited_buffer).collect())
}

/// Adds `operations`, which a command has already executed, to the current turn of `journal`. `old_heads` are the git
/// `HEAD`s of the roots before the command, so that an undo notices a checkout that the command made.
pub(crate) fn record_executed_operations(
    workspace: &Workspace,
    journal: Option<&Journal>,
    operations: Vec<Operation>,
    old_heads: &[(RootId, Option<Head>)],
) -> Result<()> {
    let mut tasks = assign_batches(operations);
    if journal.is_some() && !tasks.is_empty() {
        let table = JournalTable::new(workspace.get_store());
        // Recovery must never roll these back, so they are not recorded as being applied.
        let attribution = Attribution { old_heads, ..Attribution::from_turn(journal) };
        let change_id = record_change(&table, &mut tasks, attribution, ChangeState::Complete)?;
        table.with_durability(false).complete_change(change_id)?;
    }
    log_writes(workspace, &tasks);
    Ok(())
}

fn log_writes(workspace: &Workspace, tasks: &[Task]) {
    if !tasks.is_empty() {
        workspace.get_write_log().add_writes(|| tasks.iter().flat_map(|task| task.operation.list_writes()).collect());
    }
}

/// Whether the record of a change has the contents of its files. One operation is atomic by itself, so without a
/// journal it is recorded only to remove its temporary file after a crash.
pub(super) fn has_stored_contents(session_id: &str, step_count: usize) -> bool {
    session_id != NO_SESSION || step_count > 1
}

fn execute_atomically(workspace: &Workspace, tasks: &mut [Task], attribution: Attribution) -> Result<()> {
    let table = JournalTable::new(workspace.get_store());
    let has_journal = attribution.journal.is_some();
    let is_single_call = tasks.len() == 1 && matches!(attribution.cause, CauseRecord::Turn);
    // One operation without a journal is never rolled back, so its record need not survive a power failure.
    let recording_table = table.with_durability(has_journal || !is_single_call);
    // If a power failure loses the completion of one operation, recovery finds it executed and completes it again.
    let completion_table = table.with_durability(!is_single_call);
    let change_id = record_change(&recording_table, tasks, attribution, ChangeState::Applying)
        .map_err(|error| ToolError(format!("Nothing was changed. {error}")))?;
    let progress = ProgressFile::new(workspace.get_store(), change_id);
    let record_progress = |batch_index, executed_tasks: &[Task]| {
        for task in executed_tasks.iter().filter(|task| has_journal && task.edited_buffer.is_some()) {
            table.set_content_after(task.step_id, &task.operation.to_step().2)?;
        }
        match batch_index {
            Some(batch_index) => progress.write_batch_index(batch_index)?,
            None if has_journal => completion_table.complete_change(change_id)?,
            None => completion_table.delete_change(change_id)?,
        }
        Ok(())
    };
    let Err(error) = execute_batches(workspace, tasks, record_progress) else { return Ok(()) };
    let mut message = error.0;
    let failures = roll_back_tasks(workspace, tasks, &progress);
    if failures.is_empty() {
        if tasks.iter().any(|task| task.is_executed) {
            message.push_str(" Nothing was changed.");
        }
        table.delete_change(change_id).ok();
    } else {
        // The record stays, so that the next change in these roots tries the rollback again.
        message.push_str(&format!(" Not all of the earlier operations could be rolled back: {}", failures.join(" ")));
    }
    Err(ToolError(message))
}

/// Stores the steps, and gives each task its step's id. Returns the id of the change.
fn record_change(
    table: &JournalTable,
    tasks: &mut [Task],
    attribution: Attribution,
    state: ChangeState,
) -> Result<i64> {
    let Attribution { journal, cause, skipped_steps, subject_ids, old_heads } = attribution;
    let session_id = journal.map_or(NO_SESSION, Journal::get_session_id);
    let worker_root = journal.and_then(Journal::get_worker_root);
    let mut paths = Vec::new();
    let mut steps = Vec::new();
    for (index, task) in tasks.iter().enumerate() {
        paths.push(task.operation.get_path());
        if let Operation::Move { from, .. } = &task.operation {
            paths.push(from);
        }
        let (mut step, mut before, mut after) = task.operation.to_step();
        if let Some(worker_root) = worker_root {
            step.rebase_paths(worker_root);
        }
        if !has_stored_contents(session_id, tasks.len()) {
            before = Content::default();
            after = Content::default();
        }
        let subject_id = subject_ids.get(&index).copied();
        steps.push(NewStep { record: step.into(), batch_index: task.batch_index, subject_id, before, after });
    }
    let mut roots = RootState::read_states(paths.into_iter(), worker_root);
    if worker_root.is_none() {
        roots.iter_mut().for_each(|root| root.restore_head(old_heads));
    }
    let roots = roots.into_iter().map(Into::into).collect();
    let turn = journal.map_or(0, Journal::get_turn_number);
    let (change_id, step_ids) =
        table.add_change(session_id, turn, state, &ChangeRecord { cause, roots, skipped_steps }, &steps)?;
    for (task, step_id) in tasks.iter_mut().zip(step_ids) {
        task.step_id = step_id;
    }
    Ok(change_id)
}

/// After a crash, the disk alone shows which operations of a batch were executed. That is so because no operation of a
/// batch undoes or reuses the effect of another.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BatchKind {
    /// Operations on distinct files, which run in parallel.
    Files,
    DirectoryCreations,
    DirectoryDeletions,
    /// An operation that shares its batch with no other.
    Single,
}

fn get_batch_kind(operation: &Operation) -> BatchKind {
    match operation {
        Operation::Create { node: Node::Directory { .. }, .. } => BatchKind::DirectoryCreations,
        Operation::Delete { node: Node::Directory { .. }, .. } => BatchKind::DirectoryDeletions,
        Operation::Edit(Edit { buffer: None, .. }) | Operation::Create { .. } | Operation::Delete { .. } => {
            BatchKind::Files
        }
        Operation::Edit(_) | Operation::Move { .. } | Operation::SetMode { .. } => BatchKind::Single,
    }
}

fn assign_batches(operations: Vec<Operation>) -> Vec<Task> {
    let mut tasks: Vec<Task> = Vec::new();
    let mut batch_index = 0;
    let mut batch_paths = HashSet::new();
    for operation in operations {
        let kind = get_batch_kind(&operation);
        let path = fold_case(&operation.get_path().to_absolute().to_string_lossy()).to_string();
        if let Some(previous) = tasks.last()
            && (kind == BatchKind::Single || kind != get_batch_kind(&previous.operation) || batch_paths.contains(&path))
        {
            batch_index += 1;
            batch_paths.clear();
        }
        batch_paths.insert(path);
        tasks.push(Task { operation, step_id: 0, batch_index, is_executed: false, edited_buffer: None });
    }
    tasks
}

/// After each batch, `record_progress` receives the index of the next one and the tasks that were just executed. The
/// index is `None` at the end.
fn execute_batches(
    workspace: &Workspace,
    tasks: &mut [Task],
    record_progress: impl Fn(Option<u32>, &[Task]) -> Result<()>,
) -> Result<()> {
    let Some(last_batch_index) = tasks.last().map(|task| task.batch_index) else { return record_progress(None, &[]) };
    for batch in tasks.chunk_by_mut(|left, right| left.batch_index == right.batch_index) {
        if batch.len() > 1 && get_batch_kind(&batch[0].operation) == BatchKind::Files {
            execute_file_batch(workspace, batch)?;
        } else {
            execute_in_order(workspace, batch, Phase::WriteAndPublish)?;
        }
        let batch_index = batch[0].batch_index;
        record_progress((batch_index < last_batch_index).then_some(batch_index + 1), batch)?;
    }
    Ok(())
}

fn execute_file_batch(workspace: &Workspace, tasks: &mut [Task]) -> Result<()> {
    let file_count = tasks.iter().filter(|task| task.operation.writes_file()).count();
    if !cfg!(target_os = "linux") || file_count < MIN_FILES_FOR_SHARED_SYNC {
        return execute_in_parallel(workspace, tasks, Phase::WriteAndPublish);
    }
    let outcome = execute_with_shared_sync(workspace, tasks);
    if outcome.is_err() {
        for task in tasks {
            disk_writer::remove_temporary_file(task.operation.get_path(), task.step_id);
        }
    }
    outcome
}

fn execute_with_shared_sync(workspace: &Workspace, tasks: &mut [Task]) -> Result<()> {
    execute_in_parallel(workspace, tasks, Phase::Write)?;
    disk_writer::sync_file_systems(tasks.iter().map(|task| task.operation.get_path())).with_path_context("The disk")?;
    execute_in_parallel(workspace, tasks, Phase::Publish)
}

fn execute_in_order(workspace: &Workspace, tasks: &mut [Task], phase: Phase) -> Result<()> {
    for task in tasks.iter_mut().filter(|task| phase != Phase::Write || task.operation.writes_file()) {
        task.edited_buffer = task.operation.execute_operation(workspace, &TemporaryFile::new(task.step_id, phase))?;
        task.is_executed = phase != Phase::Write;
    }
    Ok(())
}

fn execute_in_parallel(workspace: &Workspace, tasks: &mut [Task], phase: Phase) -> Result<()> {
    let chunks = tasks.chunks_mut(tasks.len().div_ceil(MAX_WRITER_THREADS));
    thread::scope(|scope| {
        let threads: Vec<_> = chunks.map(|chunk| scope.spawn(|| execute_in_order(workspace, chunk, phase))).collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Executes the inverse of each executed task, newest first. Returns a message for each one that failed.
fn roll_back_tasks(workspace: &Workspace, tasks: &[Task], progress: &ProgressFile) -> Vec<String> {
    let mut failures = Vec::new();
    for batch in tasks.chunk_by(|left, right| left.batch_index == right.batch_index).rev() {
        if batch.iter().all(|task| !task.is_executed) {
            continue;
        }
        // Restoring the files matters more than recording the progress.
        progress.write_batch_index(batch[0].batch_index).ok();
        for task in batch.iter().rev().filter(|task| task.is_executed) {
            let mut inverse = task.operation.clone().into_inverse();
            if let Err(error) =
                inverse.execute_operation(workspace, &TemporaryFile::new(task.step_id, Phase::WriteAndPublish))
            {
                failures.push(error.0);
            }
        }
    }
    failures
}
