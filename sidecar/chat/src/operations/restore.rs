//! Undo, revert and redo in an open chat. Anything but a routine result needs the user's consent first.

use echo_workspace::{RestoreRequest, UndoReport};
use tokio_util::sync::CancellationToken;

use crate::{
    api::{
        action::Direction,
        command::{ChatCommand, FileAccess},
        handle::ChatHandle,
    },
    error::{Result, run_blocking},
    operations::{
        changes::format_list,
        restore_text::{build_agent_notes, describe_plan, describe_result, format_question},
    },
    view::Level,
};

/// Reverting more hunks than this at once is reported to the agent by file.
const MAX_QUOTED_HUNKS: usize = 10;

/// One running undo, revert, redo or rewind. Stop cancels `stop_token`.
#[derive(Clone)]
pub(crate) struct Restorer {
    chat: ChatHandle,
    stop_token: CancellationToken,
}

impl Restorer {
    pub(crate) fn new(chat: ChatHandle, stop_token: CancellationToken) -> Self {
        Self { chat, stop_token }
    }

    pub(crate) async fn step_history(self, direction: Direction) -> Result<()> {
        let request = match direction {
            Direction::Undo | Direction::UndoPastConflicts => RestoreRequest::Undo,
            Direction::Redo => RestoreRequest::Redo,
            Direction::UndoRevert => RestoreRequest::CancelRevert,
        };
        let is_accepted = match direction {
            Direction::UndoPastConflicts => |report: &UndoReport| report.warnings.is_empty(),
            _ => UndoReport::is_routine,
        };
        let report = self.restore_with_consent(&request, is_accepted).await?;
        // The save comes first, so that the chat accepts the next action as soon as the user sees the report.
        let save_result = self.add_notes(build_agent_notes(&request, &report)).await;
        self.show_result(&request, &report);
        save_result
    }

    /// For a revert in the review, which shows the result itself.
    pub(crate) async fn restore_quietly(self, request: RestoreRequest) -> Result<()> {
        let mut report = self.restore_with_consent(&request, UndoReport::is_routine).await?;
        if report.reverted_hunks.len() > MAX_QUOTED_HUNKS {
            let file_list = format_list(&report.files);
            report.reverted_hunks = vec![format!("{} hunks, in:{file_list}", report.reverted_hunks.len())];
        }
        self.add_notes(build_agent_notes(&request, &report)).await
    }

    /// For a rewind. The agent no longer has those turns, so it is told only if some of their changes remain.
    pub(super) async fn undo_rewound_turns(&self, request: RestoreRequest) -> Result<()> {
        let is_accepted = |report: &UndoReport| report.conflicts.is_empty() && report.warnings.is_empty();
        let result = self.restore_with_consent(&request, is_accepted).await;
        if !result.as_ref().is_ok_and(|report| report.conflicts.is_empty()) {
            self.add_notes(vec!["The user rewound the conversation. Some file changes made since remain.".into()])
                .await?;
        }
        let report = result?;
        if !report.files.is_empty() || !report.conflicts.is_empty() {
            self.show_result(&request, &report);
        }
        Ok(())
    }

    /// Asks the user unless `is_accepted`. Fails if they decline.
    async fn restore_with_consent(
        &self,
        request: &RestoreRequest,
        is_accepted: fn(&UndoReport) -> bool,
    ) -> Result<UndoReport> {
        let mut report = self.try_restore(request, is_accepted).await?;
        // The locks are released while the user decides, so the plan is made again and has to be the same.
        while !report.is_applied {
            let question = format_question(request, &report);
            let details = describe_plan(&report) + "\n";
            let consent = self.stop_token.run_until_cancelled(self.chat.request_consent(&question, &details)).await;
            if consent != Some(true) {
                return Err("No file was changed.".into());
            }
            report = self.try_restore(request, move |current_report| *current_report == report).await?;
        }
        Ok(report)
    }

    async fn try_restore(
        &self,
        request: &RestoreRequest,
        is_accepted: impl FnOnce(&UndoReport) -> bool + Send + 'static,
    ) -> Result<UndoReport> {
        let FileAccess { enforcer, journal, .. } = self.chat.get_file_access().await?;
        let request = request.clone();
        let stop_token = self.stop_token.clone();
        let is_cancelled = move || stop_token.is_cancelled();
        run_blocking(move || {
            Ok(echo_workspace::restore_files(&enforcer, &journal, &request, is_cancelled, is_accepted)?)
        })
        .await
    }

    async fn add_notes(&self, notes: Vec<String>) -> Result<()> {
        self.chat.send_request(|reply| ChatCommand::AddNotes(notes, reply)).await
    }

    fn show_result(&self, request: &RestoreRequest, report: &UndoReport) {
        self.chat.show_notice(Level::Info, describe_result(request, report));
    }
}
