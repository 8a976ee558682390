//! The state of the running turn, and the events that its notifications produce. Nothing here does I/O.

use super::{
    text_streams::TextStreams,
    wire::{self, Item, Notification},
};
use crate::{ErrorKind, Event, Prompt, TurnInput, TurnOutcome, Usage};

pub(super) struct Turn {
    input: TurnInput,
    delivery: Delivery,
    is_stopping: bool,
    /// Whether the turn, with its tool results, no longer fits in one message.
    is_too_large: bool,
    /// Steering messages that were sent while there was no connection.
    queued_prompts: Vec<Prompt>,
    texts: TextStreams,
}

#[derive(Clone, PartialEq)]
pub(super) enum Delivery {
    Unsent,
    /// The server may or may not have the turn.
    Sent,
    Confirmed {
        turn_id: String,
    },
}

impl Turn {
    pub(super) fn new(input: TurnInput) -> Self {
        Self {
            input,
            delivery: Delivery::Unsent,
            is_stopping: false,
            is_too_large: false,
            queued_prompts: Vec::new(),
            texts: TextStreams::default(),
        }
    }

    /// Returns `None` for a compaction.
    pub(super) fn get_prompt(&self) -> Option<&Prompt> {
        match &self.input {
            TurnInput::Prompt(prompt) => Some(prompt),
            TurnInput::Compact => None,
        }
    }

    /// Returns `None` until the server has confirmed the turn.
    pub(super) fn get_id(&self) -> Option<&str> {
        match &self.delivery {
            Delivery::Confirmed { turn_id } => Some(turn_id),
            _ => None,
        }
    }

    pub(super) fn is_unsent(&self) -> bool {
        self.delivery == Delivery::Unsent
    }

    pub(super) fn set_delivery(&mut self, delivery: Delivery) {
        self.delivery = delivery;
    }

    pub(super) fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    pub(super) fn mark_stopping(&mut self) {
        self.is_stopping = true;
    }

    /// The `itemsView` with which to read this turn from the history.
    pub(super) fn get_history_view(&self) -> &'static str {
        if self.is_too_large { "summary" } else { "full" }
    }

    pub(super) fn mark_too_large(&mut self) {
        self.is_too_large = true;
    }

    pub(super) fn queue_prompt(&mut self, prompt: Prompt) {
        self.queued_prompts.push(prompt);
    }

    pub(super) fn take_queued_prompts(&mut self) -> Vec<Prompt> {
        std::mem::take(&mut self.queued_prompts)
    }

    pub(super) fn is_over_text_limit(&self) -> bool {
        self.texts.is_over_limit()
    }

    /// Records that notifications may have been missed.
    pub(super) fn mark_gap(&mut self) {
        self.texts.mark_gap();
    }

    /// Returns the events that were missed, given the turn as the server's history has it.
    pub(super) fn recover_events(&mut self, server_turn: &wire::Turn) -> Vec<Event> {
        let mut events = Vec::new();
        let mut matched_count = 0;
        for item in &server_turn.items {
            if let Item::UserMessage { client_id: Some(prompt_id), .. } = item {
                events.push(Event::PromptAccepted { prompt_id: prompt_id.clone(), turn_id: server_turn.id.clone() });
            } else if let Some((item_id, kind, text)) = item.get_text() {
                events.extend(self.texts.recover_item(&mut matched_count, item_id, kind, &text));
            }
        }
        events
    }

    /// `notification` must be about this turn.
    pub(super) fn convert_notification(&mut self, notification: Notification) -> Vec<Event> {
        match notification {
            Notification::ItemStarted(envelope) => self.convert_item(envelope.item, false),
            Notification::ItemCompleted(envelope) => self.convert_item(envelope.item, true),
            Notification::Delta(chunk) => Vec::from_iter(self.texts.append_delta(&chunk.item_id, 0, &chunk.delta)),
            Notification::SummaryDelta(chunk) => {
                Vec::from_iter(self.texts.append_delta(&chunk.item_id, chunk.summary_index, &chunk.delta))
            }
            Notification::Usage(wire::UsageEnvelope { token_usage }) => vec![Event::Usage(Usage {
                context_tokens: token_usage.last.total_tokens,
                context_window: token_usage.model_context_window,
                response_tokens: token_usage.last.total_tokens,
                response_cost: 0.0,
            })],
            // An error that is not retried is repeated in `turn/completed`.
            Notification::Error(wire::ErrorNotice { error, will_retry: true }) => {
                let mut events = self.texts.drop_unfinished_items();
                events.push(Event::Progress(error.describe_cause()));
                events
            }
            Notification::Rerouted(wire::Rerouted { from_model, to_model }) => {
                let notice = format!("The model service sent this turn to {to_model} instead of {from_model}.");
                vec![Event::Notice(notice), Event::Model { name: to_model, effort: None }]
            }
            _ => Vec::new(),
        }
    }

    fn convert_item(&mut self, item: Item, is_complete: bool) -> Vec<Event> {
        if let Some((item_id, kind, text)) = item.get_text() {
            self.texts.start_item(item_id, kind);
            return if is_complete { self.texts.complete_item(item_id, kind, &text) } else { Vec::new() };
        }
        let (id, description, succeeded) = match item {
            Item::UserMessage { client_id: Some(prompt_id), .. } => {
                return vec![Event::PromptAccepted { prompt_id, turn_id: self.get_id().unwrap_or_default().into() }];
            }
            Item::McpToolCall { id, server, tool, status } => {
                (id, format!("MCP {server}: {tool}"), status == "completed")
            }
            Item::WebSearch { id, query } => (id, format!("web search {query}"), true),
            Item::ContextCompaction { id } => (id, "compact the conversation".into(), true),
            _ => return Vec::new(),
        };
        vec![Event::Activity { id, description, succeeded: is_complete.then_some(succeeded) }]
    }

    /// `login_fix` is the advice for a rejected login.
    pub(super) fn into_outcome(self, server_turn: wire::Turn, login_fix: &str) -> TurnOutcome {
        if server_turn.status == wire::TurnStatus::Completed {
            return TurnOutcome::Completed;
        }
        if self.is_stopping {
            return TurnOutcome::Stopped;
        }
        TurnOutcome::Failed(match server_turn.error {
            Some(error) => error.into_agent_error(login_fix),
            None => ErrorKind::Rejected.with_message("The server cut the turn short. Send a message to go on."),
        })
    }
}
