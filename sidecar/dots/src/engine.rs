//! The task that stores each change to a run, and then starts worker turns and requests to the planner.

mod decision;
mod monitor;
mod worker_turn;

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use echo_chat::{ChatHandle, Result, run_blocking};
use echo_workspace::Environment;
use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use crate::{
    engine::{decision::request_decision, monitor::monitor_turn, worker_turn::WorkerTurn},
    registry::{RunHandle, RunRegistry, SaveRequest},
    run::Run,
};

/// The background runs of one process.
#[derive(Clone)]
pub struct Dots {
    registry: Arc<RunRegistry>,
    /// The ids of the threads that the user has handed over, by the session id of the receiving chat.
    handed_over_threads: Arc<Mutex<HashMap<String, BTreeSet<String>>>>,
}

impl Dots {
    /// Starts the engine's task.
    pub fn new(environment: Arc<Environment>) -> Self {
        let (sender, save_requests) = mpsc::unbounded_channel();
        let registry = Arc::new(RunRegistry::new(environment, sender));
        tokio::spawn(process_save_requests(Arc::clone(&registry), save_requests));
        Self { registry, handed_over_threads: Arc::default() }
    }

    pub fn get_environment(&self) -> &Arc<Environment> {
        self.registry.get_environment()
    }

    /// The receiver is signalled after every change to any run.
    pub fn subscribe_to_changes(&self) -> watch::Receiver<()> {
        self.registry.subscribe_to_changes()
    }

    /// Lists every run, most recently changed first. A run whose process has ended is shown as paused.
    pub async fn list_runs(&self) -> Result<Vec<Run>> {
        let registry = Arc::clone(&self.registry);
        run_blocking(move || registry.list_runs()).await
    }

    /// Returns one of `host`'s runs, which this process owns from then on.
    pub async fn open_run(&self, host: &ChatHandle, run_id: &str) -> Result<RunHandle> {
        let registry = Arc::clone(&self.registry);
        let host = host.clone();
        let run_id = run_id.to_owned();
        run_blocking(move || registry.open_run(host, &run_id)).await
    }

    /// `threads_lock` is held until `run` is stored, so that no other run can adopt the same threads.
    pub(crate) async fn launch_run(&self, run: Run, host: &ChatHandle, threads_lock: echo_store::Lock) -> Result<()> {
        let registry = Arc::clone(&self.registry);
        let host = host.clone();
        // A separate task, so that a Stop between the two steps cannot leave a running run with no workers.
        let launch = async move {
            let handle = run_blocking(move || registry.add_run(run, host)).await?;
            drop(threads_lock);
            handle.save_and_schedule().await
        };
        tokio::spawn(launch).await?
    }

    /// Pauses the runs of the chat `session_id`, waits for their workers to stop, and gives up their ownership.
    pub(crate) async fn release_runs(&self, session_id: &str) {
        for run in self.registry.start_closing(session_id) {
            let pause_result = run.pause_run("Its chat was closed.".into()).await;
            run.wait_until_idle().await.ok();
            // The end of the last turn may still be waiting to be stored.
            let save_result = run.save_and_schedule().await;
            if let Err(error) = pause_result.and(save_result) {
                tracing::warn!(%error, "could not store a paused run");
            }
            run.release_run();
        }
    }

    pub(crate) fn add_handed_over_thread(&self, host: &ChatHandle, thread_id: String) {
        self.handed_over_threads.lock().entry(host.get_session_id().into()).or_default().insert(thread_id);
    }

    pub(crate) fn list_handed_over_threads(&self, host: &ChatHandle) -> BTreeSet<String> {
        self.handed_over_threads.lock().get(host.get_session_id()).cloned().unwrap_or_default()
    }
}

async fn process_save_requests(registry: Arc<RunRegistry>, mut save_requests: mpsc::UnboundedReceiver<SaveRequest>) {
    while let Some(SaveRequest { run, new_decisions, reply }) = save_requests.recv().await {
        let result = run.save_run().await;
        for decision in new_decisions {
            tokio::spawn(request_decision(run.clone(), decision));
        }
        for (run, worker_index) in registry.start_ready_workers() {
            tokio::spawn(run_worker(run, worker_index));
        }
        registry.signal_change();
        // The caller may have been cancelled.
        reply.send(result).ok();
    }
}

/// Runs one turn of a starting worker. Whatever the outcome, the worker is no longer active afterwards.
async fn run_worker(run: RunHandle, worker_index: usize) {
    let error_message = run_worker_turn(run.clone(), worker_index).await.err().map(|error| error.0);
    let result = run.update_run(|run| {
        run.end_turn(worker_index, error_message);
        Ok(())
    });
    if let Err(error) = result.await {
        tracing::warn!(%error, "could not store the end of a worker's turn");
    }
}

async fn run_worker_turn(run: RunHandle, worker_index: usize) -> Result<()> {
    let (turn, updates) = WorkerTurn::open_worker_chat(run, worker_index).await?;
    let result = match turn.send_instruction().await {
        Ok(true) => {
            let result = monitor_turn(&turn, updates).await;
            turn.record_newest_turn().await;
            result
        }
        Ok(false) => Ok(()),
        Err(error) => Err(error),
    };
    turn.get_chat().close_chat().await;
    result
}
