//! Monitors a worker's turn until it ends. A turn that has to stop is asked for a summary, and then interrupted.

use std::time::Duration;

use echo_chat::{
    Action, ApprovalDecision, ChatError, ConnectionState, Dialog, Entry, Level, Result, TextKind, TurnEnding, Update,
};
use tokio::{
    sync::mpsc::UnboundedReceiver,
    task::JoinSet,
    time::{Instant, sleep_until},
};

use crate::{
    engine::worker_turn::WorkerTurn,
    error::bail,
    run::{Run, RunState},
};

const SUMMARY_PROMPT: &str =
    "The run is being paused. Call no more tools. In at most five lines, say where things stand.";
const STOP_GRACE_PERIOD: Duration = Duration::from_secs(10);
/// The delay before a second Stop, which replaces the agent.
const STOP_TIMEOUT: Duration = Duration::from_secs(2);

struct TurnMonitor<'a> {
    turn: &'a WorkerTurn,
    /// The turn's timeout or, once it is stopping, the time of the next interrupt.
    deadline: Instant,
    stop_reason: Option<ChatError>,
    last_error: Option<ChatError>,
    /// The task that shows the worker's current dialog in the host chat.
    dialog_task: JoinSet<()>,
    has_reported_approval: bool,
}

pub(super) async fn monitor_turn(turn: &WorkerTurn, mut updates: UnboundedReceiver<Update>) -> Result<()> {
    let poll_interval = turn.get_run().get_environment().load_settings()?.dots.quota_poll_interval;
    let timeout = Duration::from_millis(turn.get_snapshot().get_plan().get_timeout_ms(turn.get_spec()));
    let mut monitor = TurnMonitor {
        turn,
        deadline: Instant::now() + timeout,
        stop_reason: None,
        last_error: None,
        dialog_task: JoinSet::new(),
        has_reported_approval: false,
    };
    let mut next_quota_check = Instant::now() + poll_interval;
    let mut changes = turn.get_run().subscribe_to_changes();
    changes.mark_changed();
    loop {
        let is_stopping = monitor.stop_reason.is_some();
        tokio::select! {
            update = updates.recv() => match update.ok_or("Its chat has closed.")? {
                Update::TurnEnded { ending } => return monitor.into_result(ending),
                update => monitor.handle_update(update),
            },
            Ok(()) = changes.changed() => monitor.handle_run_change(),
            () = sleep_until(monitor.deadline) => {
                if is_stopping {
                    monitor.interrupt_turn().await?;
                } else {
                    monitor.start_stopping(ChatError(format!("Its turn ran past {timeout:?}.")));
                }
            }
            () = sleep_until(next_quota_check), if !is_stopping && turn.has_quota_threshold() => {
                turn.check_quota().await?;
                next_quota_check = Instant::now() + poll_interval;
            }
        }
    }
}

impl TurnMonitor<'_> {
    fn into_result(self, ending: TurnEnding) -> Result<()> {
        match self.stop_reason {
            Some(reason) => Err(reason),
            None if ending == TurnEnding::Completed => Ok(()),
            None => Err(self.last_error.unwrap_or_else(|| "Its turn was stopped.".into())),
        }
    }

    fn handle_update(&mut self, update: Update) {
        let run = self.turn.get_run();
        let worker_index = self.turn.get_worker_index();
        match update {
            Update::Entry(Entry::Notice { level: Level::Error, text }) => self.last_error = Some(ChatError(text)),
            Update::Entry(Entry::Text { kind: TextKind::Answer, delta, .. }) => {
                run.update_in_memory(|run| run.append_reply(worker_index, &delta));
            }
            Update::Entry(Entry::TextEnded { .. }) => run.update_in_memory(|run| run.end_reply_line(worker_index)),
            Update::FilesChanged { description } => {
                run.update_in_memory(|run| run.add_change(worker_index, description))
            }
            Update::Status(status) => {
                run.update_in_memory(|run| run.set_token_count(worker_index, status.tokens));
                if !status.is_busy {
                    return;
                }
                if let Err(reason) = self.turn.check_token_budget(status.tokens) {
                    self.start_stopping(reason);
                } else if status.connection_state == ConnectionState::Offline {
                    self.start_stopping("Its connection was lost, so the outcome is unknown.".into());
                }
            }
            Update::Dialog { dialog } => {
                self.dialog_task.abort_all();
                let note = dialog.as_ref().map_or_default(|dialog| format!("Waiting for the user: {}", dialog.title));
                run.update_in_memory(|run| run.set_note(worker_index, note));
                if let Some(dialog) = dialog {
                    self.forward_dialog(dialog);
                }
            }
            _ => {}
        }
    }

    fn handle_run_change(&mut self) {
        let run = self.turn.get_run();
        if run.read_run(Run::get_state) != Ok(RunState::Running) {
            self.start_stopping("The run was stopped.".into());
            if run.is_closing() {
                self.deadline = Instant::now();
            }
        }
    }

    /// Only the first `reason` is kept.
    fn start_stopping(&mut self, reason: ChatError) {
        if self.stop_reason.is_some() {
            return;
        }
        self.stop_reason = Some(reason);
        self.deadline = Instant::now();
        let run = self.turn.get_run();
        if !run.is_closing() && run.read_run(Run::is_over) != Ok(true) {
            self.turn.get_chat().steer_turn(SUMMARY_PROMPT.into());
            self.deadline += STOP_GRACE_PERIOD;
        }
    }

    async fn interrupt_turn(&mut self) -> Result<()> {
        if self.turn.get_run().is_closing() {
            bail!("Its chat was closed in mid-turn.");
        }
        self.turn.get_chat().send_action(Action::Stop).await?;
        self.deadline = Instant::now() + STOP_TIMEOUT;
        Ok(())
    }

    /// Shows a worker's approval dialog in the host chat. A dialog with questions is dismissed.
    fn forward_dialog(&mut self, dialog: Dialog) {
        let name = &self.turn.get_spec().name;
        let host = self.turn.get_run().get_host().clone();
        let is_approval = dialog.questions.is_empty();
        if is_approval && self.turn.get_snapshot().has_planner() && !self.has_reported_approval {
            self.has_reported_approval = true;
            let text = format!(
                "[echo] Run {}: {name} is blocked until the user answers an approval. There is nothing for you to \
                 decide yet.",
                self.turn.get_snapshot().get_id()
            );
            host.queue_prompt(format!("Worker {name} is waiting for you."), text);
        }
        let chat = self.turn.get_chat().clone();
        let title = format!("Worker {name} asks");
        self.dialog_task.spawn(async move {
            let ids: Vec<_> = dialog.sections.iter().map(|section| section.id).collect();
            let action = if is_approval {
                let details: String = dialog.sections.iter().map(|section| section.text.as_str()).collect();
                let is_approved = host.request_consent(&title, &details).await;
                let decision = if is_approved { ApprovalDecision::Approve } else { ApprovalDecision::Reject };
                Action::Decide { ids, decision, note: String::new(), rejected_files: Vec::new() }
            } else {
                Action::Answer { id: ids[0], answers: None }
            };
            chat.send_action(action).await.ok();
        });
    }
}
