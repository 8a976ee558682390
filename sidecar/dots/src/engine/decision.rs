//! Asking the planner for a decision about a worker.

use std::time::Duration;

use echo_chat::Result;
use echo_workspace::Workspace;
use tokio::time::sleep;

use crate::{
    backend::{load_capabilities, query_backend},
    registry::RunHandle,
    run::{PendingDecision, Run, WorkerState, report::format_worker_output},
};

/// Prompts the planner, reminds it a bounded number of times, and then pauses the run.
pub(super) async fn request_decision(run: RunHandle, decision: PendingDecision) {
    if let Err(error) = prompt_until_decided(&run, &decision).await {
        tracing::debug!(%error, "stopped waiting for a decision");
    }
}

async fn prompt_until_decided(handle: &RunHandle, decision: &PendingDecision) -> Result<()> {
    let host = handle.get_host();
    for reminder_count in 0.. {
        let is_reminder = reminder_count > 0;
        // After a turn, the quota has just been polled. After a resume or a wait, it has not.
        if is_reminder || decision.follows_resume {
            check_quota(handle, decision).await?;
        }
        let workspace = host.load_workspace().await.ok();
        let run = handle.get_snapshot()?;
        if !run.is_pending(decision) {
            break;
        }
        let (summary, prompt) = build_prompt(&run, decision, is_reminder, workspace.as_ref());
        host.queue_prompt(summary, prompt);
        // The timeout restarts while the host chat has a running turn.
        loop {
            sleep(Duration::from_millis(run.get_plan().supervision.decision_timeout_ms)).await;
            if !handle.read_run(|run| run.is_pending(decision))? {
                return Ok(());
            }
            if !host.is_busy().await {
                break;
            }
        }
        let record_timeout = |run: &mut Run| {
            run.record_decision_timeout(decision, reminder_count);
            Ok(())
        };
        handle.update_run(record_timeout).await?;
    }
    Ok(())
}

/// Pauses the run if the worker could not take another turn, because prompting the planner uses quota too.
async fn check_quota(handle: &RunHandle, decision: &PendingDecision) -> Result<()> {
    let run = handle.get_snapshot()?;
    if !run.is_pending(decision) || run.get_plan().quota.stop_at_left_percent.is_none() {
        return Ok(());
    }
    let backend = run.get_worker_spec(decision.worker_index).backend;
    if !load_capabilities(handle.get_environment(), backend).is_ok_and(|capabilities| capabilities.has_quota) {
        return Ok(());
    }
    let backend_info = query_backend(handle.get_environment(), backend).await;
    handle.record_quota(backend_info.and_then(|backend_info| backend_info.quota)).await
}

/// Returns the summary for the user and the prompt for the planner.
fn build_prompt(
    run: &Run,
    decision: &PendingDecision,
    is_reminder: bool,
    workspace: Option<&Workspace>,
) -> (String, String) {
    let name = &run.get_worker_spec(decision.worker_index).name;
    let event = match run.get_worker(decision.worker_index).state {
        _ if is_reminder => "is still waiting for a decision",
        WorkerState::Paused => "has failed",
        _ => "has ended its turn",
    };
    let mut prompt = format!(
        "[echo] Run {}: {name} {event}. decisionId={}. Check its work, then call dots_dispatch or dots_finish.\n",
        run.get_id(),
        decision.id
    );
    if !is_reminder && let Some(workspace) = workspace {
        prompt.push_str(&format_worker_output(run, decision.worker_index, workspace));
    }
    (format!("Worker {name} {event}."), prompt)
}
