//! The state of a run, and the rules that say which worker may start. Nothing here does I/O.

pub(crate) mod board;
pub(crate) mod plan;
mod records;
pub(crate) mod report;

use std::path::PathBuf;

use echo_agents::QuotaWindow;
use echo_chat::{ChatError, Result};
use echo_store::generate_id;
use echo_workspace::truncate_start;
use serde::Serialize;

use crate::{
    error::bail,
    run::plan::{Plan, Quota, Sandbox, WorkerSpec},
    worktree::Worktree,
};

const MAX_ACTIVE_WORKERS: usize = 3;
const MAX_ALERT_COUNT: usize = 30;
const MAX_CHANGE_COUNT: usize = 200;
const MAX_REPLY_BYTES: usize = 24_000;

#[derive(Clone, Debug)]
pub struct Run {
    id: String,
    /// The session id of the chat that owns the run.
    session_id: String,
    state: RunState,
    workspace_fingerprint: String,
    /// Without a planner, a worker is finished when its turn succeeds.
    has_planner: bool,
    plan: Plan,
    /// In the same order as `plan.workers`.
    workers: Vec<Worker>,
    turn_count: u64,
    reminder_count: u64,
    alerts: Vec<String>,
    quota: Vec<QuotaWindow>,
    conclusion: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunState {
    Running,
    Paused,
    Completed,
    Cancelled,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Worker {
    /// In the user's workspace, with links resolved.
    pub(crate) directory: PathBuf,
    pub(crate) state: WorkerState,
    /// It is removed when it is sent, so that it is never sent twice.
    pub(crate) instruction: Option<String>,
    /// The id that `dots_dispatch` must pass as `decisionId`.
    pub(crate) decision_id: Option<String>,
    pub(crate) session_id: Option<String>,
    pub(crate) worktree: Option<Worktree>,
    /// For an adopted thread. A different newest turn means that another client has used the thread.
    pub(crate) newest_turn_id: Option<String>,
    pub(crate) turn_count: u64,
    pub(crate) token_count: u64,
    pub(crate) reply: String,
    pub(crate) changes: Vec<String>,
    /// The last error, the pending dialog, or the planner's conclusion.
    pub(crate) note: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum WorkerState {
    #[default]
    Queued,
    Starting,
    Running,
    AwaitingDecision,
    Paused,
    Completed,
}

/// The directory that an active worker uses, and whether it writes there.
#[derive(Clone, Debug)]
pub(crate) struct DirectoryClaim {
    /// `None` for a worktree, which no other worker uses.
    directory: Option<PathBuf>,
    may_write: bool,
}

impl DirectoryClaim {
    fn conflicts_with(&self, other: &Self) -> bool {
        let (Some(directory), Some(other_directory)) = (&self.directory, &other.directory) else { return false };
        let overlaps = directory.starts_with(other_directory) || other_directory.starts_with(directory);
        overlaps && (self.may_write || other.may_write)
    }
}

/// A request for the planner's decision about one worker.
pub(crate) struct PendingDecision {
    pub(crate) id: String,
    pub(crate) worker_index: usize,
    /// Whether resuming the run caused the request, rather than the end of a turn.
    pub(crate) follows_resume: bool,
}

impl Worker {
    fn is_active(&self) -> bool {
        matches!(self.state, WorkerState::Starting | WorkerState::Running)
    }
}

impl Run {
    pub(crate) fn new(
        plan: Plan,
        directories: Vec<PathBuf>,
        session_id: String,
        workspace_fingerprint: String,
        has_planner: bool,
    ) -> Self {
        let instructions = plan.workers.iter().map(|worker| Some(worker.instruction.clone()));
        let workers = directories.into_iter().zip(instructions).map(|(directory, instruction)| Worker {
            directory,
            instruction,
            ..Worker::default()
        });
        Self {
            id: generate_id(),
            session_id,
            state: RunState::Running,
            workspace_fingerprint,
            has_planner,
            workers: workers.collect(),
            plan,
            turn_count: 0,
            reminder_count: 0,
            alerts: Vec::new(),
            quota: Vec::new(),
            conclusion: String::new(),
        }
    }

    pub fn get_id(&self) -> &str {
        &self.id
    }

    pub fn get_session_id(&self) -> &str {
        &self.session_id
    }

    pub fn get_workspace_fingerprint(&self) -> &str {
        &self.workspace_fingerprint
    }

    pub(crate) fn get_state(&self) -> RunState {
        self.state
    }

    pub(crate) fn get_plan(&self) -> &Plan {
        &self.plan
    }

    pub(crate) fn has_planner(&self) -> bool {
        self.has_planner
    }

    pub(crate) fn get_turn_count(&self) -> u64 {
        self.turn_count
    }

    pub(crate) fn get_alerts(&self) -> &[String] {
        &self.alerts
    }

    pub(crate) fn get_worker(&self, index: usize) -> &Worker {
        &self.workers[index]
    }

    pub(crate) fn get_worker_spec(&self, index: usize) -> &WorkerSpec {
        &self.plan.workers[index]
    }

    pub(crate) fn list_workers(&self) -> impl Iterator<Item = (&WorkerSpec, &Worker)> {
        self.plan.workers.iter().zip(&self.workers)
    }

    pub fn is_over(&self) -> bool {
        matches!(self.state, RunState::Completed | RunState::Cancelled)
    }

    /// Whether the run can still change without an action of the user.
    pub fn is_in_progress(&self) -> bool {
        self.state == RunState::Running || self.workers.iter().any(Worker::is_active)
    }

    pub(crate) fn find_worker_index(&self, name: &str) -> Result<usize> {
        self.plan.find_worker_index(name).ok_or_else(|| ChatError(format!("worker: the run has no worker {name:?}.")))
    }

    pub(crate) fn check_unfinished(&self) -> Result<()> {
        if self.is_over() { Err("The run is over.".into()) } else { Ok(()) }
    }

    // Scheduling.

    pub(crate) fn list_claims(&self) -> impl Iterator<Item = DirectoryClaim> {
        (0..self.workers.len()).filter(|index| self.workers[*index].is_active()).map(|index| self.get_claim(index))
    }

    fn get_claim(&self, index: usize) -> DirectoryClaim {
        let spec = &self.plan.workers[index];
        let directory = spec.isolation.is_none().then(|| self.workers[index].directory.clone());
        DirectoryClaim { directory, may_write: spec.sandbox == Sandbox::WorkspaceWrite }
    }

    fn is_ready(&self, index: usize) -> bool {
        let is_completed = |other_index: &usize| self.workers[*other_index].state == WorkerState::Completed;
        self.workers[index].state == WorkerState::Queued && self.plan.list_predecessors(index).iter().all(is_completed)
    }

    /// Marks the next ready worker that conflicts with none of `claims` as starting, and adds its claim. `claims` are
    /// those of all runs.
    pub(crate) fn start_next_worker(&mut self, claims: &mut Vec<DirectoryClaim>) -> Option<usize> {
        let starting_count = self.workers.iter().filter(|worker| worker.state == WorkerState::Starting).count() as u64;
        if self.state != RunState::Running
            || claims.len() >= MAX_ACTIVE_WORKERS
            || self.turn_count + starting_count >= self.plan.max_turns
        {
            return None;
        }
        let can_start = |index: &usize| {
            self.is_ready(*index) && !claims.iter().any(|claim| claim.conflicts_with(&self.get_claim(*index)))
        };
        let index = (0..self.workers.len()).find(can_start)?;
        self.workers[index].state = WorkerState::Starting;
        claims.push(self.get_claim(index));
        Some(index)
    }

    /// Counts a starting worker's turn, and returns its instruction. Returns `None` if the run has stopped meanwhile.
    /// `session_id` is that of the worker's chat.
    pub(crate) fn begin_turn(&mut self, index: usize, session_id: &str) -> Option<String> {
        let worker = &mut self.workers[index];
        worker.session_id = Some(session_id.into());
        if self.state != RunState::Running || self.turn_count >= self.plan.max_turns {
            return None;
        }
        self.turn_count += 1;
        worker.turn_count += 1;
        worker.state = WorkerState::Running;
        worker.reply.clear();
        worker.note.clear();
        worker.instruction.take()
    }

    /// An `error_message` pauses only this worker. A worker that has no error and never began its turn is queued again.
    pub(crate) fn end_turn(&mut self, index: usize, error_message: Option<String>) {
        let worker = &mut self.workers[index];
        if worker.state == WorkerState::Starting {
            if error_message.is_none() {
                worker.state = WorkerState::Queued;
                return;
            }
            // A failed start counts as a turn. Otherwise the planner could retry it indefinitely.
            if self.has_planner {
                self.turn_count += 1;
            }
        }
        worker.state = match error_message {
            Some(_) => WorkerState::Paused,
            None if self.has_planner => WorkerState::AwaitingDecision,
            None => WorkerState::Completed,
        };
        worker.note = error_message.unwrap_or_default();
        worker.decision_id = (self.has_planner && self.state == RunState::Running).then(generate_id);
    }

    // The progress of a worker.

    pub(crate) fn append_reply(&mut self, index: usize, text: &str) {
        let reply = &mut self.workers[index].reply;
        reply.push_str(text);
        reply.drain(..reply.len() - truncate_start(reply, MAX_REPLY_BYTES).len());
    }

    pub(crate) fn end_reply_line(&mut self, index: usize) {
        let reply = &self.workers[index].reply;
        if !reply.is_empty() && !reply.ends_with('\n') {
            self.append_reply(index, "\n");
        }
    }

    pub(crate) fn add_change(&mut self, index: usize, description: String) {
        let changes = &mut self.workers[index].changes;
        if !changes.contains(&description) && changes.len() < MAX_CHANGE_COUNT {
            changes.push(description);
        }
    }

    pub(crate) fn set_token_count(&mut self, index: usize, token_count: u64) {
        self.workers[index].token_count = token_count;
    }

    pub(crate) fn set_note(&mut self, index: usize, note: String) {
        self.workers[index].note = note;
    }

    pub(crate) fn set_worktree(&mut self, index: usize, worktree: Option<Worktree>) {
        self.workers[index].worktree = worktree;
    }

    pub(crate) fn set_newest_turn_id(&mut self, index: usize, turn_id: Option<String>) {
        self.workers[index].newest_turn_id = turn_id;
    }

    // The planner's decisions.

    /// Lists the decisions that are pending now and were not in `previous`, an earlier state of this run.
    pub(crate) fn list_new_decisions(&self, previous: &Self) -> Vec<PendingDecision> {
        let mut decisions = Vec::new();
        for (worker_index, worker) in self.workers.iter().enumerate() {
            if let Some(id) = &worker.decision_id
                && worker.decision_id != previous.workers[worker_index].decision_id
            {
                let follows_resume = previous.state == RunState::Paused;
                decisions.push(PendingDecision { id: id.clone(), worker_index, follows_resume });
            }
        }
        decisions
    }

    pub(crate) fn is_pending(&self, decision: &PendingDecision) -> bool {
        self.workers[decision.worker_index].decision_id.as_ref() == Some(&decision.id)
    }

    /// Counts the next reminder, or pauses the run at a limit. `reminder_count` is for this decision alone.
    pub(crate) fn record_decision_timeout(&mut self, decision: &PendingDecision, reminder_count: u64) {
        if !self.is_pending(decision) {
            return;
        }
        let limits = &self.plan.supervision;
        if reminder_count >= limits.max_decision_retries || self.reminder_count >= limits.max_total_reminders {
            self.pause_run(format!(
                "The planner made no decision about {}.",
                self.plan.workers[decision.worker_index].name
            ));
        } else {
            self.reminder_count += 1;
        }
    }

    /// Queues another turn for the worker `name`.
    pub(crate) fn dispatch_instruction(&mut self, name: &str, decision_id: &str, instruction: &str) -> Result<()> {
        let index = self.find_worker_index(name)?;
        let worker = &mut self.workers[index];
        if worker.decision_id.take_if(|pending_id| pending_id == decision_id).is_none() {
            bail!("decisionId: {decision_id:?} is stale for worker {name}, or the run is paused. Call dots_status.");
        }
        worker.state = WorkerState::Queued;
        worker.instruction = Some(instruction.into());
        Ok(())
    }

    pub(crate) fn accept_worker(&mut self, name: &str, conclusion: &str) -> Result<()> {
        self.check_not_cancelled()?;
        let index = self.find_worker_index(name)?;
        let worker = &mut self.workers[index];
        if !matches!(worker.state, WorkerState::AwaitingDecision | WorkerState::Paused) {
            bail!("worker: {name} has no turn to accept.");
        }
        worker.state = WorkerState::Completed;
        worker.decision_id = None;
        worker.note = conclusion.into();
        Ok(())
    }

    /// A completed run still accepts a conclusion, because accepting its last worker completes it.
    pub(crate) fn conclude_run(&mut self, conclusion: &str) -> Result<()> {
        self.check_not_cancelled()?;
        if self.workers.iter().any(Worker::is_active) {
            bail!("Workers are still running. Wait for them, or pause the run.");
        }
        self.conclusion = conclusion.into();
        self.stop_as(RunState::Completed);
        Ok(())
    }

    fn check_not_cancelled(&self) -> Result<()> {
        if self.state == RunState::Cancelled {
            bail!("Cannot finish run {}: it was cancelled.", self.id);
        }
        Ok(())
    }

    pub(crate) fn replace_worker_spec(&mut self, index: usize, spec: WorkerSpec) -> Result<()> {
        if spec.sandbox != self.plan.workers[index].sandbox && self.workers[index].is_active() {
            bail!("sandbox: it can change only between the worker's turns.");
        }
        self.plan.workers[index] = spec;
        Ok(())
    }

    // The budget, and the state of the whole run.

    pub(crate) fn set_budget(&mut self, max_turns: u64, quota: Quota) -> Result<()> {
        self.check_unfinished()?;
        self.plan.max_turns = max_turns;
        self.plan.quota = quota;
        self.pause_run("Its budget was changed.".into());
        Ok(())
    }

    pub(crate) fn set_quota(&mut self, windows: Vec<QuotaWindow>) {
        self.quota = windows;
    }

    /// Pauses the run if `quota_result` is an error or is at the plan's threshold.
    pub(crate) fn record_quota(&mut self, quota_result: Result<Vec<QuotaWindow>>) {
        if let Some(reason) = self.plan.quota.check_threshold(&quota_result) {
            self.pause_run(reason);
        }
        self.quota = quota_result.unwrap_or_default();
    }

    /// Completes a run that has nothing left to do, and pauses one that cannot go on.
    pub(crate) fn update_run_state(&mut self) {
        if self.state != RunState::Running
            || self.workers.iter().any(|worker| worker.is_active() || worker.decision_id.is_some())
        {
            return;
        }
        if self.workers.iter().all(|worker| worker.state == WorkerState::Completed) {
            self.state = RunState::Completed;
        } else if !(0..self.workers.len()).any(|index| self.is_ready(index)) {
            self.pause_run("No worker can go on.".into());
        } else if self.turn_count >= self.plan.max_turns {
            self.pause_run(format!("All {} turns of the budget are used.", self.plan.max_turns));
        }
    }

    pub(crate) fn pause_run(&mut self, reason: String) {
        if self.state == RunState::Running {
            self.stop_as(RunState::Paused);
            self.alerts.push(reason);
            self.alerts.drain(..self.alerts.len().saturating_sub(MAX_ALERT_COUNT));
        }
    }

    pub(crate) fn cancel_run(&mut self) {
        self.stop_as(RunState::Cancelled);
    }

    fn stop_as(&mut self, state: RunState) {
        self.state = state;
        for worker in &mut self.workers {
            worker.decision_id = None;
        }
    }

    /// No instruction is sent twice. The planner decides again about each stopped worker. Without a planner, such a
    /// worker is told to check its progress and continue.
    pub(crate) fn resume_run(&mut self) {
        self.state = RunState::Running;
        let is_stopped =
            |worker: &&mut Worker| matches!(worker.state, WorkerState::Paused | WorkerState::AwaitingDecision);
        for worker in self.workers.iter_mut().filter(is_stopped) {
            if self.has_planner && worker.instruction.is_none() {
                worker.state = WorkerState::AwaitingDecision;
                worker.decision_id = Some(generate_id());
            } else {
                worker.state = WorkerState::Queued;
                worker.instruction.get_or_insert_with(|| {
                    "You were interrupted. Check what is done already, then finish your task.".into()
                });
            }
        }
    }

    /// Pauses a stored run whose process has exited, and ends the turns that were active then.
    pub(crate) fn recover_after_exit(&mut self) {
        self.pause_run("echo was closed while it ran.".into());
        for index in 0..self.workers.len() {
            match self.workers[index].state {
                WorkerState::Starting => self.workers[index].state = WorkerState::Queued,
                WorkerState::Running => self.end_turn(index, Some("The outcome of its last turn is unknown.".into())),
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests;
