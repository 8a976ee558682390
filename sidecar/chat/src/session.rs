//! A session is the stored state of a chat, without its transcript.

mod listing;
mod roots;

use std::sync::Arc;

use echo_agents::{Provider, ResumeState, TurnOptions, Usage};
use echo_store::{
    Lock, ModelTable, SessionTable, Store,
    records::{ContextRecord, FailedTurnRecord, SessionRecord, SessionStateRecord, UnsentMessageRecord},
};
use echo_workspace::{Environment, Folder, Journal, RestoreRequest, Roots, escape_to_single_line, truncate_end};

pub use self::listing::{SessionSummary, list_sessions, load_resume_state, search_sessions};
pub(crate) use self::{
    listing::{ProviderFinder, find_session},
    roots::list_known_roots,
};
use crate::{Result, run_blocking};

const MAX_TITLE_BYTES: usize = 80;
const FORK_NOTE: &str = "This chat is a copy of another. Files may have changed since, so read them again.";

/// A session that this process owns until it is dropped. Changes are stored only by [`Session::save_record`].
pub(crate) struct Session {
    record: SessionRecord,
    store: Arc<Store>,
    _lock: Lock,
}

impl Session {
    pub(crate) fn create_session(environment: &Environment, provider: Provider, is_worker: bool) -> Result<Self> {
        // A worker's model comes from its plan.
        let (model, effort) = if is_worker {
            (None, None)
        } else {
            ModelTable::new(environment.get_store()).load_choice(provider.get_id())?
        };
        let record = SessionRecord {
            id: echo_store::generate_id(),
            updated_millis: echo_store::get_unix_millis(),
            state: SessionStateRecord {
                provider: provider.get_id().into(),
                is_worker,
                model,
                effort,
                has_transcript: !is_worker,
                ..SessionStateRecord::default()
            },
            ..SessionRecord::default()
        };
        let lock = environment.get_store().try_lock_exclusive(&record.id)?;
        Ok(Self { record, store: Arc::clone(environment.get_store()), _lock: lock })
    }

    /// Fails if the session has another owner.
    pub(crate) fn load_session(environment: &Environment, id: &str) -> Result<Self> {
        // The lock comes first, because the previous owner may save until it releases it.
        let lock = environment.get_store().try_lock_exclusive(id)?;
        let mut record =
            SessionTable::new(environment.get_store()).load_session(id)?.ok_or("That chat no longer exists.")?;
        // A chat that has only a draft has no history that the transcript would lack.
        record.state.has_transcript |= record.state.turn_count == 0 && !record.state.is_worker;
        Ok(Self { record, store: Arc::clone(environment.get_store()), _lock: lock })
    }

    pub(crate) fn get_record(&self) -> &SessionRecord {
        &self.record
    }

    /// Whether it has a title or a draft. An empty chat is not stored.
    pub(crate) fn has_content(&self) -> bool {
        !self.record.title.is_empty() || !self.record.state.draft.trim().is_empty()
    }

    /// Stores the session together with `unsent_messages`, or deletes it unless `should_exist`.
    pub(crate) async fn save_record(
        &self,
        unsent_messages: Vec<UnsentMessageRecord>,
        should_exist: bool,
    ) -> Result<()> {
        let store = Arc::clone(&self.store);
        let mut record = self.record.clone();
        record.state.unsent_messages.extend(unsent_messages);
        run_blocking(move || {
            let table = SessionTable::new(&store);
            if should_exist { Ok(table.save_session(&record)?) } else { Ok(table.delete_session(&record.id)?) }
        })
        .await
    }

    /// Returns the record of a copy whose title starts with `title_prefix`. The undo history stays with this session, and
    /// so does the selector `last`.
    pub(crate) fn build_fork_record(&self, title_prefix: &str) -> SessionRecord {
        let mut record = self.record.clone();
        record.id = echo_store::generate_id();
        record.title = derive_title(&format!("{title_prefix}: {}", record.title));
        record.updated_millis -= 1;
        let state = &mut record.state;
        state.draft.clear();
        state.unsent_messages.clear();
        state.journal_turns.clear();
        state.steering_steps.clear();
        state.has_turn_changes = false;
        state.notes.push(FORK_NOTE.into());
        record
    }

    /// Makes the model and the effort those that new chats start with.
    pub(crate) async fn remember_model(&self) -> Result<()> {
        let store = Arc::clone(&self.store);
        let SessionStateRecord { provider, model, effort, .. } = self.record.state.clone();
        run_blocking(move || Ok(ModelTable::new(&store).save_choice(&provider, model.as_deref(), effort.as_deref())?))
            .await
    }

    /// The journal, positioned at the newest turn.
    pub(crate) fn get_journal(&self) -> Journal {
        let SessionRecord { id, state, .. } = &self.record;
        Journal::new(Arc::clone(&self.store), id.clone(), state.turn_count)
    }

    pub(crate) fn get_resume_state(&self) -> Option<ResumeState> {
        self.record.state.resume_state.clone().map(ResumeState::from_json)
    }

    pub(crate) fn set_resume_state(&mut self, state: Option<ResumeState>) {
        self.record.state.resume_state = state.map(ResumeState::into_json);
    }

    pub(crate) fn build_turn_options(&self, instructions: String) -> TurnOptions {
        let SessionStateRecord { model, effort, is_planning, .. } = &self.record.state;
        TurnOptions { instructions, model: model.clone(), effort: effort.clone(), is_planning: *is_planning }
    }

    /// Returns the roots for `folders`. A directory keeps the root id that it had before, even if it was renamed.
    pub(crate) fn open_roots(&self, folders: &[Folder]) -> Roots {
        Roots::new(roots::relocate_roots(&self.record.state, folders), folders)
    }

    /// Makes the only one of `folders` the session's root, if its only root no longer exists.
    pub(crate) fn follow_missing_root(&mut self, folders: &[Folder]) {
        if let Some(directory) = roots::find_substitute_root(&self.record.state, folders) {
            self.record.state.root_table = vec![directory];
        }
    }

    /// Moves the session to the workspace of `folders`, and returns its roots.
    pub(crate) fn set_folders(&mut self, folders: &[Folder]) -> Roots {
        let roots = self.open_roots(folders);
        let record = &mut self.record;
        // A session stays in its workspace while some of that workspace's folders are unavailable.
        let fingerprint = roots.compute_fingerprint();
        let full_fingerprint = roots.compute_full_fingerprint();
        if fingerprint == full_fingerprint || record.workspace_fingerprint != full_fingerprint {
            record.workspace_fingerprint = fingerprint;
            record.workspace_identity = roots::read_workspace_identity(&roots);
        }
        record.state.root_table = roots.get_table().to_vec();
        for (number, directory) in roots.list_numbered_directories() {
            if let Some(identity) = roots::read_unique_identity(directory) {
                record.state.root_numbers.insert(identity, number);
            }
        }
        roots
    }

    pub(crate) fn set_title(&mut self, text: &str) -> Result<()> {
        let title = derive_title(text);
        if title.is_empty() {
            return Err("A title cannot be empty.".into());
        }
        self.record.title = title;
        Ok(())
    }

    pub(crate) fn set_model(&mut self, model: Option<String>, effort: Option<String>) {
        self.record.state.model = model;
        self.record.state.effort = effort;
    }

    pub(crate) fn set_planning(&mut self, is_planning: bool) {
        if self.record.state.is_planning && !is_planning {
            self.add_note("Plan mode is off. You may change files again.".into());
        }
        self.record.state.is_planning = is_planning;
        self.record.state.plan = None;
    }

    pub(crate) fn mark_archived(&mut self) {
        self.record.is_archived = true;
    }

    pub(crate) fn set_draft(&mut self, text: String) {
        self.record.state.draft = text;
    }

    pub(crate) fn append_to_draft(&mut self, text: &str) {
        let draft = &mut self.record.state.draft;
        if !draft.is_empty() {
            draft.push('\n');
        }
        draft.push_str(text);
    }

    /// Returns the messages that had not reached the agent when the session was last saved.
    pub(crate) fn take_unsent_messages(&mut self) -> Vec<UnsentMessageRecord> {
        std::mem::take(&mut self.record.state.unsent_messages)
    }

    /// Adds a fact to send to the agent with the next message.
    pub(crate) fn add_note(&mut self, note: String) {
        self.record.state.notes.push(note);
    }

    pub(crate) fn remove_oldest_notes(&mut self, note_count: usize) {
        self.record.state.notes.drain(..note_count);
    }

    pub(crate) fn add_usage(&mut self, usage: &Usage) {
        let state = &mut self.record.state;
        state.token_count = state.token_count.saturating_add(usage.response_tokens);
        state.cost += usage.response_cost;
        state.context = usage.context_window.map(|capacity| ContextRecord { used: usage.context_tokens, capacity });
    }

    /// Records that the user has sent `text`.
    pub(crate) fn record_message(&mut self, text: &str) {
        if self.record.title.is_empty() {
            self.record.title = derive_title(text);
        }
        self.record.is_archived = false;
        self.record.state.draft.clear();
        self.mark_updated();
    }

    pub(crate) fn mark_updated(&mut self) {
        self.record.updated_millis = echo_store::get_unix_millis();
    }

    pub(crate) fn allocate_turn_number(&mut self) -> u32 {
        self.record.state.turn_count += 1;
        self.record.state.turn_count
    }

    /// Discards what the last turn left for the user to act on.
    pub(crate) fn clear_turn_results(&mut self) {
        let state = &mut self.record.state;
        state.plan = None;
        state.failed_turn = None;
        state.has_turn_changes = false;
    }

    /// Discards what describes the turns that a rewind has removed.
    pub(crate) fn clear_rewound_state(&mut self) {
        self.clear_turn_results();
        let state = &mut self.record.state;
        state.unfinished_turn = None;
        state.interruption_note = None;
        state.context = None;
    }

    pub(crate) fn set_open_turn(&mut self, has_open_turn: bool) {
        self.record.state.has_open_turn = has_open_turn;
    }

    pub(crate) fn set_turn_changes(&mut self, has_turn_changes: bool) {
        self.record.state.has_turn_changes = has_turn_changes;
    }

    pub(crate) fn set_plan(&mut self, plan: String) {
        self.record.state.plan = Some(plan);
    }

    pub(crate) fn mark_turn_failed(&mut self, failed_turn: FailedTurnRecord) {
        self.record.state.failed_turn = Some(failed_turn);
    }

    pub(crate) fn set_interruption_note(&mut self, note: String) {
        self.record.state.interruption_note = Some(note);
    }

    pub(crate) fn take_interruption_note(&mut self) -> Option<String> {
        self.record.state.interruption_note.take()
    }

    /// Sets the turn whose results the model may not have seen. Returns the previous one.
    pub(crate) fn replace_unfinished_turn(&mut self, turn_number: Option<u32>) -> Option<u32> {
        std::mem::replace(&mut self.record.state.unfinished_turn, turn_number)
    }

    /// Records that the agent's turn `turn_id` requested a change, which the journal has under `turn_number`.
    pub(crate) fn add_journal_turn(&mut self, turn_id: &str, turn_number: u32) {
        self.record.state.journal_turns.insert(turn_id.into(), turn_number);
    }

    /// Records that the agent's turn `turn_id` is the part of turn `turn_number` that follows the step `last_step_id`.
    pub(crate) fn add_steering_turn(&mut self, turn_id: &str, turn_number: u32, last_step_id: i64) {
        self.add_journal_turn(turn_id, turn_number);
        self.record.state.steering_steps.insert(turn_id.into(), last_step_id);
    }

    /// Returns the request that undoes the removed turns, or `None` if none of them can have changed a file.
    pub(crate) fn remove_journal_turns(&mut self, turn_ids: &[String]) -> Option<RestoreRequest> {
        let state = &mut self.record.state;
        let remove_turn = |turn_id| {
            Some((state.journal_turns.remove(turn_id)?, state.steering_steps.remove(turn_id).unwrap_or_default()))
        };
        let (turn, after_step_id) = turn_ids.iter().filter_map(remove_turn).min()?;
        Some(RestoreRequest::UndoSince { turn, after_step_id })
    }
}

/// The first line of `text`, shortened and printable.
pub(crate) fn derive_title(text: &str) -> String {
    escape_to_single_line(&truncate_end(text.trim().lines().next().unwrap_or_default(), MAX_TITLE_BYTES))
}
