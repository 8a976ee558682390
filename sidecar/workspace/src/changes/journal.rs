//! The record of what a session changed. A change is stored before it is applied.

use std::sync::Arc;

use echo_store::{
    ChangeState, Content, ContentHash, JournalTable, MAX_HISTORY_BYTES, NewStep, Store, StoredChange,
    records::{CauseRecord, ChangeRecord},
};

use crate::{
    changes::{selection::Selection, step::Step},
    error::Result,
    paths::workspace_path::WorkspacePath,
};

const MAX_DESCRIBED_STEPS: usize = 50;

/// One session's journal. New changes are recorded under `turn_number`.
#[derive(Clone, Debug)]
pub struct Journal {
    store: Arc<Store>,
    session_id: String,
    turn_number: u32,
    /// If a worker writes the steps, the path of its root in the session's workspace.
    worker_root: Option<WorkspacePath>,
}

impl Journal {
    pub fn new(store: Arc<Store>, session_id: String, turn_number: u32) -> Self {
        Self { store, session_id, turn_number, worker_root: None }
    }

    pub fn with_worker_root(self, worker_root: Option<WorkspacePath>) -> Self {
        Self { worker_root, ..self }
    }

    pub fn get_turn_number(&self) -> u32 {
        self.turn_number
    }

    pub fn set_turn_number(&mut self, turn_number: u32) {
        self.turn_number = turn_number;
    }

    pub(super) fn get_session_id(&self) -> &str {
        &self.session_id
    }

    pub(super) fn get_worker_root(&self) -> Option<&WorkspacePath> {
        self.worker_root.as_ref()
    }

    fn get_table(&self) -> JournalTable<'_> {
        JournalTable::new(&self.store)
    }

    /// Returns the session's changes, oldest first.
    pub(crate) fn list_changes(&self) -> Result<Vec<StoredChange>> {
        Ok(self.get_table().list_changes(&self.session_id)?)
    }

    pub(crate) fn load_content(&self, hash: ContentHash) -> Result<Content> {
        Ok(self.get_table().load_content(hash)?)
    }

    /// Every step that is recorded later has a larger id.
    pub fn find_last_step_id(&self) -> Result<i64> {
        Ok(self.get_table().find_last_step_id()?)
    }

    pub(crate) fn load_kept(&self) -> Result<Selection> {
        Ok(self.get_table().load_kept(&self.session_id)?.into())
    }

    pub(crate) fn add_kept(&self, selection: &Selection) -> Result<()> {
        Ok(self.get_table().add_kept(&selection.into())?)
    }

    /// Returns a notice for the user if `first_turn` or a later turn was dropped from the history.
    pub fn describe_dropped_turns(&self, first_turn: u32) -> Result<Option<String>> {
        let last_dropped_turn = self.get_table().find_last_dropped_turn(&self.session_id)?;
        if last_dropped_turn.is_none_or(|turn| turn < first_turn) {
            return Ok(None);
        }
        Ok(Some(format!(
            "The oldest changes of this chat were dropped when the history of all chats reached {} GiB, so they cannot \
             be reviewed or undone.",
            MAX_HISTORY_BYTES >> 30
        )))
    }

    /// Records that `step`, which has no path, is about to start. Returns an id for [`Self::complete_change`]. Only
    /// notes depend on this record, so it is not synced to disk.
    pub(crate) fn record_start(&self, step: Step) -> Result<i64> {
        let step = NewStep {
            record: step.into(),
            batch_index: 0,
            subject_id: None,
            before: Content::default(),
            after: Content::default(),
        };
        let record = ChangeRecord { cause: CauseRecord::Turn, roots: Vec::new(), skipped_steps: Vec::new() };
        let table = self.get_table().with_durability(false);
        let (change_id, _) =
            table.add_change(&self.session_id, self.turn_number, ChangeState::Running, &record, &[step])?;
        Ok(change_id)
    }

    pub(crate) fn complete_change(&self, change_id: i64) -> Result<()> {
        Ok(self.get_table().with_durability(false).complete_change(change_id)?)
    }

    /// Returns one line for each step of `turn`, for a model that may not have received the results.
    pub fn describe_turn(&self, turn: u32) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for change in self.list_changes()? {
            if change.turn != turn || !matches!(change.record.cause, CauseRecord::Turn) {
                continue;
            }
            for step in change.steps {
                let step = Step::from(step.record);
                let outcome = match step {
                    _ if change.state != ChangeState::Complete => "started, outcome unknown",
                    // The journal does not say whether a command succeeded, failed or was stopped.
                    Step::Command { .. } | Step::Irreversible { .. } => "no longer running",
                    _ => "done",
                };
                lines.push(format!("{outcome}: {}", step.describe_step()));
            }
        }
        if lines.len() > MAX_DESCRIBED_STEPS {
            let omitted_count = lines.split_off(MAX_DESCRIBED_STEPS).len();
            lines.push(format!("and {omitted_count} more"));
        }
        Ok(lines)
    }
}
