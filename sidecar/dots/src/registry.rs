//! The runs that this process owns. Every change to one goes through [`RunHandle::update_run`].

use std::sync::Arc;

use echo_agents::QuotaWindow;
use echo_chat::{ChatError, ChatHandle, Level, Result, run_blocking};
use echo_store::{Lock, RunTable, StoreError};
use echo_workspace::Environment;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot, watch};

use crate::{
    error::bail,
    run::{PendingDecision, Run, RunState, report::describe_run},
};

pub(crate) struct RunRegistry {
    environment: Arc<Environment>,
    live_runs: Mutex<Vec<LiveRun>>,
    /// Serializes calls of `try_lock_exclusive` for runs, which also fail while another thread holds the lock.
    ownership_mutex: Mutex<()>,
    save_requests: mpsc::UnboundedSender<SaveRequest>,
    change_signal: watch::Sender<()>,
}

struct LiveRun {
    run: Run,
    host: ChatHandle,
    /// Whether the host is closing. Its workers are then interrupted with no grace period.
    is_closing: bool,
    _lock: Lock,
}

/// Access to one run that this process owns.
#[derive(Clone)]
pub struct RunHandle {
    registry: Arc<RunRegistry>,
    run_id: String,
    host: ChatHandle,
}

/// Asks the engine to store a changed run, and then to start the work that the change made possible.
pub(crate) struct SaveRequest {
    pub(crate) run: RunHandle,
    pub(crate) new_decisions: Vec<PendingDecision>,
    pub(crate) reply: oneshot::Sender<Result<()>>,
}

impl RunRegistry {
    pub(crate) fn new(environment: Arc<Environment>, save_requests: mpsc::UnboundedSender<SaveRequest>) -> Self {
        Self {
            environment,
            live_runs: Mutex::default(),
            ownership_mutex: Mutex::default(),
            save_requests,
            change_signal: watch::Sender::new(()),
        }
    }

    pub(crate) fn get_environment(&self) -> &Arc<Environment> {
        &self.environment
    }

    pub(crate) fn subscribe_to_changes(&self) -> watch::Receiver<()> {
        self.change_signal.subscribe()
    }

    pub(crate) fn signal_change(&self) {
        self.change_signal.send_replace(());
    }

    /// Lists every stored run, most recently changed first. A run whose process has ended is shown as paused. Blocks.
    pub(crate) fn list_runs(&self) -> Result<Vec<Run>> {
        let _ownership_guard = self.ownership_mutex.lock();
        let store = self.environment.get_store();
        let mut runs = Vec::new();
        for record in RunTable::new(store).list_runs()? {
            let Ok(mut run) = Run::try_from(record) else { continue };
            if let Ok(live_run) = self.access_live_run(run.get_id(), |live| live.run.clone()) {
                run = live_run;
            } else if run.is_in_progress() && store.try_lock_exclusive(run.get_id()).is_ok() {
                run.recover_after_exit();
            }
            runs.push(run);
        }
        Ok(runs)
    }

    /// Stores a new run and takes ownership of it. Blocks.
    pub(crate) fn add_run(self: &Arc<Self>, run: Run, host: ChatHandle) -> Result<RunHandle> {
        let _ownership_guard = self.ownership_mutex.lock();
        let lock = self.environment.get_store().try_lock_exclusive(run.get_id())?;
        RunTable::new(self.environment.get_store()).save_run(&run.clone().into())?;
        let handle = self.create_handle(run.get_id(), &host);
        self.add_live_run(run, host, lock)?;
        Ok(handle)
    }

    /// Takes ownership of one of `host`'s runs, unless this process has it already. Blocks.
    pub(crate) fn open_run(self: &Arc<Self>, host: ChatHandle, run_id: &str) -> Result<RunHandle> {
        let _ownership_guard = self.ownership_mutex.lock();
        if self.load_run(run_id)?.is_none_or(|run| run.get_session_id() != host.get_session_id()) {
            bail!("This chat has no run {run_id:?}. A run belongs to the chat that made it.");
        }
        let handle = self.create_handle(run_id, &host);
        if self.access_live_run(run_id, |_| ()).is_ok() {
            return Ok(handle);
        }
        let lock = self.environment.get_store().try_lock_exclusive(run_id).map_err(|error| match error {
            StoreError::Locked => ChatError::from("Another process is driving this run."),
            error => error.into(),
        })?;
        // The previous owner may have saved the run again before it released the lock.
        let mut run = self.load_run(run_id)?.ok_or("The run no longer exists.")?;
        run.recover_after_exit();
        self.add_live_run(run, host, lock)?;
        Ok(handle)
    }

    /// Fails if `host` has closed, because `start_closing` may already have run and nothing else releases the lock.
    fn add_live_run(&self, run: Run, host: ChatHandle, lock: Lock) -> Result<()> {
        let mut live_runs = self.live_runs.lock();
        if !host.is_open() {
            bail!("The chat has closed.");
        }
        live_runs.push(LiveRun { run, host, is_closing: false, _lock: lock });
        Ok(())
    }

    /// Marks every worker that may start now, across all runs. Returns each one's run and index.
    pub(crate) fn start_ready_workers(self: &Arc<Self>) -> Vec<(RunHandle, usize)> {
        let mut live_runs = self.live_runs.lock();
        let mut claims = live_runs.iter().flat_map(|live| live.run.list_claims()).collect();
        let mut started_workers = Vec::new();
        for LiveRun { run, host, .. } in live_runs.iter_mut() {
            while let Some(worker_index) = run.start_next_worker(&mut claims) {
                started_workers.push((self.create_handle(run.get_id(), host), worker_index));
            }
        }
        started_workers
    }

    /// Marks the runs of the chat `session_id` as closing, and returns them.
    pub(crate) fn start_closing(self: &Arc<Self>, session_id: &str) -> Vec<RunHandle> {
        let mut handles = Vec::new();
        for live in self.live_runs.lock().iter_mut().filter(|live| live.run.get_session_id() == session_id) {
            live.is_closing = true;
            handles.push(self.create_handle(live.run.get_id(), &live.host));
        }
        handles
    }

    fn create_handle(self: &Arc<Self>, run_id: &str, host: &ChatHandle) -> RunHandle {
        RunHandle { registry: Arc::clone(self), run_id: run_id.into(), host: host.clone() }
    }

    fn load_run(&self, run_id: &str) -> Result<Option<Run>> {
        Ok(RunTable::new(self.environment.get_store()).load_run(run_id)?.map(Run::try_from).transpose()?)
    }

    fn access_live_run<T>(&self, run_id: &str, access: impl FnOnce(&mut LiveRun) -> T) -> Result<T> {
        let mut live_runs = self.live_runs.lock();
        let live = live_runs.iter_mut().find(|live| live.run.get_id() == run_id).ok_or("The run is not open here.")?;
        Ok(access(live))
    }
}

impl RunHandle {
    pub(crate) fn get_host(&self) -> &ChatHandle {
        &self.host
    }

    pub(crate) fn get_environment(&self) -> &Arc<Environment> {
        &self.registry.environment
    }

    pub(crate) fn subscribe_to_changes(&self) -> watch::Receiver<()> {
        self.registry.subscribe_to_changes()
    }

    pub(crate) fn read_run<T>(&self, read: impl FnOnce(&Run) -> T) -> Result<T> {
        self.registry.access_live_run(&self.run_id, |live| read(&live.run))
    }

    pub(crate) fn get_snapshot(&self) -> Result<Run> {
        self.read_run(Run::clone)
    }

    pub(crate) fn is_closing(&self) -> bool {
        self.registry.access_live_run(&self.run_id, |live| live.is_closing).unwrap_or(true)
    }

    /// Waits until nothing more happens in the run without the user. Returns its state then.
    pub async fn wait_until_idle(&self) -> Result<RunState> {
        let mut changes = self.subscribe_to_changes();
        while self.read_run(Run::is_in_progress)? {
            changes.changed().await.ok();
        }
        self.read_run(Run::get_state)
    }

    /// Changes the run without storing it, as for a worker's streamed output. The next save stores the change.
    pub(crate) fn update_in_memory(&self, change: impl FnOnce(&mut Run)) {
        self.registry.access_live_run(&self.run_id, |live| change(&mut live.run)).ok();
        self.registry.signal_change();
    }

    /// Applies `change` unless it fails. Returns once the run is stored and the ready workers are started.
    pub(crate) async fn update_run(&self, change: impl FnOnce(&mut Run) -> Result<()>) -> Result<()> {
        let new_decisions = self.apply_change(change)?;
        let (reply, result) = oneshot::channel();
        self.registry.save_requests.send(SaveRequest { run: self.clone(), new_decisions, reply }).ok();
        result.await.unwrap_or_else(|_| Err("echo is exiting.".into()))
    }

    /// Stores the run as it is, and starts the ready workers.
    pub(crate) async fn save_and_schedule(&self) -> Result<()> {
        self.update_run(|_| Ok(())).await
    }

    pub(crate) async fn pause_run(&self, reason: String) -> Result<()> {
        self.update_run(|run| {
            run.pause_run(reason);
            Ok(())
        })
        .await
    }

    /// Records the quota, and pauses the run if it is at its threshold or cannot be read.
    pub(crate) async fn record_quota(&self, quota_result: Result<Vec<QuotaWindow>>) -> Result<()> {
        self.update_run(|run| {
            run.record_quota(quota_result);
            Ok(())
        })
        .await
    }

    /// Writes the run to the store. If that fails, pauses it, so that no further worker starts. Only the engine calls
    /// this, which keeps the writes in order.
    pub(crate) async fn save_run(&self) -> Result<()> {
        let record = self.get_snapshot()?.into();
        let store = Arc::clone(self.get_environment().get_store());
        let result = run_blocking(move || Ok(RunTable::new(&store).save_run(&record)?)).await;
        if let Err(error) = &result {
            self.apply_change(|run| {
                run.pause_run(error.to_string());
                Ok(())
            })?;
        }
        result
    }

    /// Gives up ownership, so that another process can open the run.
    pub(crate) fn release_run(self) {
        self.registry.live_runs.lock().retain(|live| live.run.get_id() != self.run_id);
    }

    /// Changes the run in memory, and notifies the user if it has stopped. Returns the decisions that became pending.
    fn apply_change(&self, change: impl FnOnce(&mut Run) -> Result<()>) -> Result<Vec<PendingDecision>> {
        self.registry.access_live_run(&self.run_id, |live| {
            // A copy is changed, so that a failure leaves no partial change.
            let mut run = live.run.clone();
            change(&mut run)?;
            run.update_run_state();
            if run.get_state() != live.run.get_state() {
                show_state_change(&run, &self.host);
            }
            let new_decisions = run.list_new_decisions(&live.run);
            live.run = run;
            Ok(new_decisions)
        })?
    }
}

fn show_state_change(run: &Run, host: &ChatHandle) {
    match run.get_state() {
        RunState::Running => {}
        RunState::Paused => {
            let reason = run.get_alerts().last().map_or("", String::as_str);
            host.show_notice(Level::Error, format!("Run {} is paused. {reason}", run.get_id()));
        }
        RunState::Completed | RunState::Cancelled => host.show_notice(Level::Info, describe_run(run)),
    }
}
