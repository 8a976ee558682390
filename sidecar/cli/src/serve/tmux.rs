//! Handles the editor's requests about tmux workers, and adds the workers' reports to a chat.

use std::{path::Path, thread, time::Duration};

use anyhow::{Context, Result, ensure};
use echo_chat::{ChatHandle, Level};
use echo_tmux::{Controller, Inbox, Job, Outcome, Server, TmuxContext};
use echo_workspace::{Workspace, escape_control_characters};
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::protocol::{TmuxTask, TmuxWorker};

/// The store is polled only while one of the chat's jobs has no final report.
const REPORT_POLL_INTERVAL: Duration = Duration::from_millis(500);
const MAX_LISTED_JOBS: usize = 50;
const CAPTURE_HISTORY_LINES: u32 = 200;

pub(super) async fn handle_task(context: TmuxContext, chat: ChatHandle, task: TmuxTask) -> Result<Value> {
    let workspace = chat.load_workspace().await?;
    let is_dispatch = matches!(task, TmuxTask::Dispatch { .. });
    let result = spawn_blocking({
        let context = context.clone();
        let chat = chat.clone();
        move || run_task(&context, &chat, &workspace, task)
    })
    .await?;
    if is_dispatch {
        tokio::spawn(fetch_reports(context, chat));
    }
    result
}

fn run_task(context: &TmuxContext, chat: &ChatHandle, workspace: &Workspace, task: TmuxTask) -> Result<Value> {
    let server = Server::from_socket_option(context, "auto")?;
    match task {
        TmuxTask::Dispatch { mut text, path, selection } => {
            // Only the user's own text is checked, not the selection.
            let risk = echo_tmux::find_risk(&text);
            if !selection.is_empty() {
                text += &format_selection(workspace, path.as_deref(), &selection)?;
            }
            let directory =
                workspace.get_roots().get_first_directory().context("Open a folder for the worker first.")?;
            let controller = Controller::Chat(chat.get_session_id().into());
            let job_spec = crate::tmux::create_default_job_spec(text, directory.into(), controller);
            if let Some(reason) = risk {
                let details = format!("The task was not started, because {reason}.");
                echo_tmux::create_rejection_report(&job_spec, Outcome::Blocked, &details).store_and_deliver(context)?;
                return Ok(Value::Null);
            }
            let job = Job::start_worker(&server, job_spec)?;
            let mut supervisor = echo_tmux::spawn_supervisor(context, &job)?;
            // Reap the supervisor when it exits.
            thread::spawn(move || supervisor.wait());
            chat.set_default_title(format!("tmux: {}", job.get_title()));
            chat.show_notice(Level::Info, format!("Dispatched to {}: {}", job.get_worker_name(), job.get_title()));
            Ok(Value::Null)
        }
        TmuxTask::Workers { reply } => Ok(reply.encode_reply(list_workers(context)?)),
        TmuxTask::Capture { job, reply } => {
            let text = Job::load_by_id(context, &job)?.find_pane(context)?.capture_text(CAPTURE_HISTORY_LINES)?;
            Ok(reply.encode_reply(escape_control_characters(text.trim_end())))
        }
        TmuxTask::Message { job, text } => {
            echo_tmux::send_message(context, &Job::load_by_id(context, &job)?, &text)?;
            Ok(Value::Null)
        }
        TmuxTask::End { job } => {
            Job::load_by_id(context, &job)?.find_pane(context)?.close_pane()?;
            Ok(Value::Null)
        }
    }
}

/// Returns the redacted `selection` as text to append to a task. Fails if `path` is a denied file.
fn format_selection(workspace: &Workspace, path: Option<&Path>, selection: &str) -> Result<String> {
    ensure!(
        !path.is_some_and(|path| workspace.get_policy().is_confidential(path)),
        "The selection is in a denied file."
    );
    let file_label = path
        .and_then(|path| workspace.get_policy().find_workspace_path(path))
        .map_or("a file".into(), |workspace_path| workspace_path.format_label());
    let redacted_selection = escape_control_characters(&workspace.get_policy().get_redactor().redact_text(selection));
    Ok(format!("\n\nThe user's selection in {file_label}:\n{redacted_selection}"))
}

/// Lists those of the last [`MAX_LISTED_JOBS`] jobs whose pane still exists, newest first.
fn list_workers(context: &TmuxContext) -> Result<Vec<TmuxWorker>> {
    let mut workers = Vec::new();
    for job in Job::load_all(context)?.into_iter().rev().take(MAX_LISTED_JOBS) {
        if job.find_pane(context).is_err() {
            continue;
        }
        let outcome = job.load_newest_report(context)?.map(|report| json!(report.get_outcome()));
        workers.push(TmuxWorker {
            job: job.get_id().into(),
            worker: job.get_worker_name().into(),
            title: job.get_title().into(),
            state: outcome.as_ref().and_then(Value::as_str).unwrap_or("working").into(),
        });
    }
    Ok(workers)
}

/// Adds the chat's reports to the chat, until all of its jobs have a final report or the chat has closed.
pub(super) async fn fetch_reports(context: TmuxContext, chat: ChatHandle) {
    let mut inbox = Inbox::new(context, Controller::Chat(chat.get_session_id().into()));
    while chat.is_open() {
        let chat = chat.clone();
        let fetch_task = spawn_blocking(move || {
            let has_pending_jobs = inbox.fetch_reports(|report| chat.add_report(report.get_line().to_owned()));
            (has_pending_jobs, inbox)
        });
        let Ok((Ok(true), returned_inbox)) = fetch_task.await else { return };
        inbox = returned_inbox;
        tokio::time::sleep(REPORT_POLL_INTERVAL).await;
    }
}
