//! Reading a worker's conversation.

use std::sync::Arc;

use echo_chat::{Result, run_blocking};
use echo_workspace::Environment;

use crate::run::Run;

/// Returns the whole conversation of the worker `name`, as Markdown.
pub async fn read_worker_transcript(environment: &Arc<Environment>, run: &Run, name: &str) -> Result<String> {
    let worker_index = run.find_worker_index(name)?;
    let session_id = run.get_worker(worker_index).session_id.clone().ok_or("It has not started yet.")?;
    let blocking_environment = Arc::clone(environment);
    let resume_state = run_blocking(move || echo_chat::load_resume_state(&blocking_environment, &session_id)).await?;
    let backend = run.get_worker_spec(worker_index).backend;
    let turns = echo_chat::read_thread_turns(environment, backend, resume_state, usize::MAX).await?;
    Ok(echo_chat::format_markdown(&format!("Worker {name}"), turns))
}
