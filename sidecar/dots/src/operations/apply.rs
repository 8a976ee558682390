//! Applying the changes in workers' worktrees to the user's files.

use std::{fmt::Write, sync::Arc};

use echo_chat::{Level, Result, run_blocking};
use echo_workspace::{Environment, Import, UndoReport, escape_to_single_line, format_count, truncate_end};

use crate::{
    error::bail,
    registry::RunHandle,
    run::{Run, WorkerState},
    worktree::Worktree,
};

/// Returns the diff that applying the worktree of the worker `name`, or of all workers, would make.
pub async fn format_worktree_diff(environment: &Arc<Environment>, run: &Run, name: Option<&str>) -> Result<String> {
    let mut text = String::new();
    for (worker_index, worktree) in list_worktrees(run, name)? {
        let name = &run.get_worker_spec(worker_index).name;
        for change in read_changes(environment, &worktree).await? {
            let path = change.path.strip_prefix(&run.get_worker(worker_index).directory).unwrap_or(&change.path);
            let path = escape_to_single_line(&path.to_string_lossy());
            writeln!(text, "◆ {name}: {path}\n{}", change.format_diff()).ok();
        }
    }
    Ok(text)
}

/// Merges worktrees into the user's files, as one turn of the host chat. Removes each one that has no conflict.
pub async fn apply_worktrees(handle: &RunHandle, name: Option<&str>) -> Result<UndoReport> {
    let run = handle.get_snapshot()?;
    let worktrees = list_worktrees(&run, name)?;
    let is_unfinished = |worker_index: usize| run.get_worker(worker_index).state != WorkerState::Completed;
    if run.is_in_progress() && worktrees.iter().any(|(worker_index, _)| is_unfinished(*worker_index)) {
        bail!("A worker is not finished yet. Wait for it, or pause the run.");
    }
    let mut changes = Vec::new();
    for (_, worktree) in &worktrees {
        changes.push(read_changes(handle.get_environment(), worktree).await?);
    }
    let host = handle.get_host();
    let reports = host.import_changes(changes).await?;
    let mut total_report = UndoReport { is_applied: true, ..UndoReport::default() };
    let mut retained_paths = String::new();
    for ((worker_index, worktree), report) in worktrees.into_iter().zip(reports) {
        if report.conflicts.is_empty() {
            handle.update_in_memory(|run| run.set_worktree(worker_index, None));
            handle.save_and_schedule().await?;
            remove_applied_worktree(handle, worktree).await?;
        } else {
            write!(retained_paths, "\nIts worktree is kept: {}", worktree.get_path().display()).ok();
        }
        total_report.files.extend(report.files);
        total_report.conflicts.extend(report.conflicts);
    }
    let file_count = format_count(total_report.files.len(), "file", "files");
    host.show_notice(Level::Info, format!("Applied the workers' changes to {file_count}."));
    if !total_report.conflicts.is_empty() {
        let conflicts = total_report.conflicts.join("\n");
        host.show_notice(Level::Error, format!("Conflicts, left as they are:\n{conflicts}{retained_paths}"));
    }
    Ok(total_report)
}

async fn read_changes(environment: &Arc<Environment>, worktree: &Worktree) -> Result<Vec<Import>> {
    let environment = Arc::clone(environment);
    let worktree = worktree.clone();
    run_blocking(move || worktree.compute_changes(&environment)).await
}

/// Keeps the worktree, and tells the user, if it has files that are never applied.
async fn remove_applied_worktree(handle: &RunHandle, worktree: Worktree) -> Result<()> {
    let environment = Arc::clone(handle.get_environment());
    let worktree_path = worktree.get_path().to_owned();
    let unapplied_paths = run_blocking(move || worktree.remove_if_clean(&environment)).await?;
    let names: Vec<_> = unapplied_paths.iter().map(|path| escape_to_single_line(&path.to_string_lossy())).collect();
    if !names.is_empty() {
        let text = format!(
            "Ignored files and nested repositories are not applied: {}\nTheir worktree is kept: {}",
            truncate_end(&names.join(", "), 1000),
            worktree_path.display()
        );
        handle.get_host().show_notice(Level::Info, text);
    }
    Ok(())
}

/// Lists the worktree of the worker `name`, or of all workers, with its worker's index. The worktrees of a worker's
/// predecessors are included, and come first.
fn list_worktrees(run: &Run, name: Option<&str>) -> Result<Vec<(usize, Worktree)>> {
    let plan = run.get_plan();
    let selected_indexes = match name {
        Some(name) => vec![run.find_worker_index(name)?],
        None => (0..plan.workers.len()).collect(),
    };
    let mut worktrees: Vec<(usize, Worktree)> = Vec::new();
    for selected_index in selected_indexes {
        for index in plan.list_predecessors(selected_index).into_iter().chain([selected_index]) {
            let is_listed = worktrees.iter().any(|(listed_index, _)| *listed_index == index);
            if !is_listed && let Some(worktree) = &run.get_worker(index).worktree {
                worktrees.push((index, worktree.clone()));
            }
        }
    }
    if worktrees.is_empty() {
        bail!("No worktree is waiting. The changes of other workers are in the chat's review.");
    }
    Ok(worktrees)
}
