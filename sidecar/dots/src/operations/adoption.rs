//! Adoption: a worker continues a thread that another client of the agent's server started.

use echo_agents::{Provider, ThreadSummary};
use echo_chat::{Action, ChatHandle, Result};

use crate::{
    backend::threads::{find_newest_turn_id, find_thread},
    engine::Dots,
    error::bail,
    run::plan::{Plan, WorkerSpec},
};

pub(crate) struct Adoption {
    pub(crate) thread: ThreadSummary,
    pub(crate) newest_turn_id: Option<String>,
}

/// Lets `host`'s planner read a thread, and asks it to continue that thread in a worker.
pub async fn hand_over_thread(dots: &Dots, host: &ChatHandle, thread_id: &str, goal: &str) -> Result<()> {
    let thread_id = find_thread(dots.get_environment(), thread_id).await?.id;
    let name = Provider::find_with_shared_threads()?.get_display_name();
    let text = format!("Go on with the {name} thread {thread_id} in a background worker. Read it first. Goal: {goal}");
    dots.add_handed_over_thread(host, thread_id);
    host.send_action(Action::Send { text, queue: true, focus: None }).await?;
    Ok(())
}

/// Fails if another worker of `plan`, or a worker of an unfinished run, has adopted the thread.
pub(crate) async fn check_thread_unowned(dots: &Dots, plan: &Plan, thread_id: &str) -> Result<()> {
    let count_owners = |plan: &Plan| plan.list_adopted_threads().filter(|other_id| *other_id == thread_id).count();
    let runs = dots.list_runs().await?;
    if count_owners(plan) > 1 || runs.iter().any(|run| !run.is_over() && count_owners(run.get_plan()) > 0) {
        bail!("Another worker owns that thread until its run is over.");
    }
    Ok(())
}

/// Checks the `existingThreadId` of `worker`, if it has one. A planner may name only a thread that was handed over.
pub(crate) async fn check_adoption(
    dots: &Dots,
    host: &ChatHandle,
    plan: &Plan,
    worker: &WorkerSpec,
    has_planner: bool,
) -> Result<Option<Adoption>> {
    let Some(thread_id) = &worker.existing_thread_id else { return Ok(None) };
    let provider = Provider::find_with_shared_threads()?;
    if worker.backend != provider || (has_planner && !dots.list_handed_over_threads(host).contains(thread_id)) {
        bail!("It has to be a {provider} thread that the user has handed over.");
    }
    check_thread_unowned(dots, plan, thread_id).await?;
    let thread = find_thread(dots.get_environment(), thread_id).await?;
    if thread.workspace_fingerprint.is_some() {
        bail!("That thread belongs to one of echo's chats. Resume the chat instead.");
    }
    if thread.is_active {
        bail!("A turn is running in that thread.");
    }
    Ok(Some(Adoption { thread, newest_turn_id: find_newest_turn_id(dots.get_environment(), thread_id).await? }))
}
