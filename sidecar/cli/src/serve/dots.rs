//! Handles the editor's requests about background runs and the server's threads.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use echo_agents::ThreadQuery;
use echo_chat::ChatHandle;
use echo_dots::{Board, Confirmation, Dots};
use serde_json::Value;

use super::{
    connection::EditorConnection,
    protocol::{DotsTask, Notification},
};

const MIN_BOARD_INTERVAL: Duration = Duration::from_millis(250);
const THREAD_PAGE_SIZE: usize = 100;

pub(super) async fn handle_task(dots: Dots, chat: ChatHandle, task: DotsTask) -> Result<Value> {
    let environment = dots.get_environment();
    match task {
        DotsTask::Board { reply } => {
            let fingerprint = chat.load_workspace().await?.get_roots().compute_fingerprint();
            let session_id = chat.get_session_id();
            let mut runs = dots.list_runs().await?;
            runs.retain(|run| run.get_workspace_fingerprint() == fingerprint || run.get_session_id() == session_id);
            Ok(reply.encode_reply(Board::new(&runs, session_id)))
        }
        DotsTask::Control { run, control } => {
            echo_dots::control_run(&dots.open_run(&chat, &run).await?, control, Confirmation::Ask).await?;
            Ok(Value::Null)
        }
        DotsTask::Apply { run, reply } => {
            Ok(reply.encode_reply(echo_dots::apply_worktrees(&dots.open_run(&chat, &run).await?, None).await?))
        }
        DotsTask::Transcript { run: run_id, worker, reply } => {
            let runs = dots.list_runs().await?;
            let run = runs.iter().find(|run| run.get_id() == run_id).context("The run no longer exists.")?;
            Ok(reply.encode_reply(echo_dots::read_worker_transcript(environment, run, &worker).await?))
        }
        DotsTask::Threads { search, cursor, reply } => {
            let query = ThreadQuery { search, cursor, limit: THREAD_PAGE_SIZE, ..ThreadQuery::default() };
            let mut page = echo_dots::list_threads(environment, query).await?;
            page.threads.sort_by(|left, right| left.directory.cmp(&right.directory));
            Ok(reply.encode_reply(page))
        }
        DotsTask::ReadThread { thread, view, reply } => {
            Ok(reply.encode_reply(echo_dots::read_thread(environment, &thread, view, usize::MAX).await?))
        }
        DotsTask::HandOver { thread, goal } => {
            echo_dots::hand_over_thread(&dots, &chat, &thread, &goal).await?;
            Ok(Value::Null)
        }
    }
}

/// Tells the editor whenever a board may be out of date. The editor then requests only the boards that are open.
pub(super) async fn notify_run_changes(dots: Dots, connection: Arc<EditorConnection>) {
    let mut changes = dots.subscribe_to_changes();
    while changes.changed().await.is_ok() {
        connection.send_notification(&Notification::RefreshBoards {});
        tokio::time::sleep(MIN_BOARD_INTERVAL).await;
    }
}
