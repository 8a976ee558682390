//! The stages of one turn.

use echo_agents::TurnOutcome;

use super::tool_calls::ToolCalls;
use crate::recording::UpdateSender;

pub(super) struct Turn {
    /// Its number in the chat's journal. Workers may allocate later numbers while it runs.
    number: u32,
    stage: Stage,
    /// The agent's id for the turn, once the agent has accepted its prompt.
    id: Option<String>,
    /// The prompt that started the turn, once the agent has accepted it.
    prompt_id: Option<String>,
    /// How many of the session's notes were sent with the prompt.
    sent_note_count: usize,
    calls: ToolCalls,
}

pub(super) enum Stage {
    /// The instructions are being read. The agent does not know of the turn yet.
    Preparing,
    Running,
    /// The agent has finished, and tool calls may still be running.
    Draining(TurnOutcome),
    /// The changed files are being listed.
    Summarizing(TurnOutcome),
}

impl Turn {
    pub(super) fn new(number: u32, updates: UpdateSender) -> Self {
        Self {
            number,
            stage: Stage::Preparing,
            id: None,
            prompt_id: None,
            sent_note_count: 0,
            calls: ToolCalls::new(number, updates),
        }
    }

    pub(super) fn get_number(&self) -> u32 {
        self.number
    }

    pub(super) fn get_id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    pub(super) fn get_stage(&self) -> &Stage {
        &self.stage
    }

    pub(super) fn get_calls(&mut self) -> &mut ToolCalls {
        &mut self.calls
    }

    pub(super) fn is_stopping(&self) -> bool {
        matches!(self.stage, Stage::Running) && self.calls.is_cancelled()
    }

    pub(super) fn accepts_calls(&self) -> bool {
        matches!(self.stage, Stage::Running) && !self.calls.is_cancelled()
    }

    pub(super) fn start_running(&mut self, sent_note_count: usize) {
        self.stage = Stage::Running;
        self.sent_note_count = sent_note_count;
    }

    /// Records that the agent has accepted the prompt. Returns the number of notes that were delivered with it.
    pub(super) fn mark_accepted(&mut self, prompt_id: &str, turn_id: String) -> usize {
        self.id = Some(turn_id);
        self.prompt_id = Some(prompt_id.into());
        self.sent_note_count
    }

    /// An agent that sends the turn's prompt again, in a new thread, gives the turn a new id. Returns whether
    /// `prompt_id` is that prompt.
    pub(super) fn update_id(&mut self, prompt_id: &str, turn_id: &str) -> bool {
        let is_own_prompt = self.prompt_id.as_deref() == Some(prompt_id);
        if is_own_prompt {
            self.id = Some(turn_id.into());
        }
        is_own_prompt
    }

    /// Returns `false`, and changes nothing, if the turn already has an outcome.
    pub(super) fn start_draining(&mut self, outcome: TurnOutcome) -> bool {
        if !matches!(self.stage, Stage::Preparing | Stage::Running) {
            return false;
        }
        // A turn that completes just as it is stopped must not start the next one.
        self.stage = Stage::Draining(if self.is_stopping() { TurnOutcome::Stopped } else { outcome });
        true
    }

    /// Returns `false`, and changes nothing, unless the turn is draining and has no open call.
    pub(super) fn start_summarizing(&mut self) -> bool {
        let Stage::Draining(outcome) = &self.stage else { return false };
        if !self.calls.is_idle() {
            return false;
        }
        self.stage = Stage::Summarizing(outcome.clone());
        true
    }
}
