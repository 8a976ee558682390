//! The state of the running turn, and the events that Pi's lines produce. Nothing here does I/O.
//!
//! A turn ends with `agent_settled`. `agent_end` is not used, because it also precedes each retry and compaction.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};

use super::wire::{self, Line, Message, Update};
use crate::{Event, Prompt, TextKind, TurnInput, TurnOutcome, Usage, service_error::summarize_service_error};

/// The request ids of the commands that start a turn. A steering command has the id of its prompt.
pub(super) const PROMPT_COMMAND_ID: &str = "prompt";
pub(super) const COMPACT_COMMAND_ID: &str = "compact";

const OUTPUT_LIMIT_REACHED: &str = "The answer is incomplete: the model reached its output limit. Ask it to continue.";

#[derive(Default)]
pub(super) struct Turn {
    /// Known once Pi has added the prompt to the conversation.
    id: Option<String>,
    /// The prompts that Pi has not added to the conversation yet, oldest first.
    undelivered_prompt_ids: VecDeque<String>,
    is_stopping: bool,
    /// The error of the last model response.
    error_message: Option<String>,
    /// The number of finished model responses, which is part of each item id.
    response_count: usize,
    /// The items of the current response.
    item_ids: Vec<String>,
    /// The description of each running call of a native tool, by call id.
    activities: HashMap<String, String>,
}

impl Turn {
    /// Returns the turn and the command that starts it.
    pub(super) fn from_input(input: TurnInput) -> (Self, Value) {
        let mut turn = Self::default();
        let TurnInput::Prompt(prompt) = input else {
            return (turn, json!({"id": COMPACT_COMMAND_ID, "type": "compact"}));
        };
        let mut command = turn.build_steer_command(prompt);
        command["id"] = json!(PROMPT_COMMAND_ID);
        command["type"] = json!("prompt");
        (turn, command)
    }

    /// A `steer` command never starts a turn, so one that arrives too late can be withdrawn.
    pub(super) fn build_steer_command(&mut self, prompt: Prompt) -> Value {
        let images: Vec<_> = prompt.images.iter().map(wire::build_image).collect();
        self.undelivered_prompt_ids.push_back(prompt.id.clone());
        json!({"id": prompt.id, "type": "steer", "message": prompt.text, "images": images})
    }

    pub(super) fn has_started(&self) -> bool {
        self.id.is_some()
    }

    pub(super) fn has_undelivered_prompts(&self) -> bool {
        !self.undelivered_prompt_ids.is_empty()
    }

    pub(super) fn mark_stopping(&mut self) {
        self.is_stopping = true;
    }

    /// For a prompt that will never become a message, so that the next message is not mistaken for it.
    pub(super) fn remove_prompt(&mut self, prompt_id: &str) {
        self.undelivered_prompt_ids.retain(|id| id != prompt_id);
    }

    pub(super) fn accept_prompt(&mut self, prompt_id: String) -> Event {
        self.remove_prompt(&prompt_id);
        Event::PromptAccepted { prompt_id, turn_id: self.id.clone().unwrap_or_default() }
    }

    pub(super) fn accept_oldest_prompt(&mut self) -> Option<Event> {
        let prompt_id = self.undelivered_prompt_ids.front()?.clone();
        Some(self.accept_prompt(prompt_id))
    }

    pub(super) fn get_outcome(&self) -> TurnOutcome {
        match &self.error_message {
            _ if self.is_stopping => TurnOutcome::Stopped,
            Some(message) => TurnOutcome::Failed(wire::convert_error(message)),
            None => TurnOutcome::Completed,
        }
    }

    pub(super) fn convert_line(
        &mut self,
        line: Line,
        bridge_tool_names: &[String],
        context_window: Option<u64>,
    ) -> Vec<Event> {
        match line {
            Line::ExtensionError { error } => vec![Event::Notice(format!("A Pi extension failed: {error}"))],
            Line::MessageUpdate { assistant_message_event } => {
                Vec::from_iter(self.convert_update(assistant_message_event))
            }
            Line::MessageEnd { message } => Vec::from_iter(self.convert_message(&message, context_window)),
            Line::ToolExecutionStart { tool_call_id, tool_name, args } if !bridge_tool_names.contains(&tool_name) => {
                let subject = ["command", "path", "pattern"].iter().find_map(|key| args[key].as_str());
                let description = format!("{tool_name} {}", subject.unwrap_or_default());
                self.activities.insert(tool_call_id.clone(), description.clone());
                vec![Event::Activity { id: tool_call_id, description, succeeded: None }]
            }
            Line::ToolExecutionEnd { tool_call_id, is_error } => match self.activities.remove(&tool_call_id) {
                Some(description) => {
                    vec![Event::Activity { id: tool_call_id, description, succeeded: Some(!is_error) }]
                }
                None => Vec::new(),
            },
            Line::AutoRetryStart { attempt, max_attempts, error_message } => {
                let mut events: Vec<_> =
                    self.item_ids.drain(..).map(|item_id| Event::TextDropped { item_id }).collect();
                let cause = summarize_service_error(&error_message);
                events.push(Event::Progress(format!("Retrying… {attempt}/{max_attempts}: {cause}")));
                events
            }
            Line::CompactionStart => vec![create_compaction_event(None)],
            Line::CompactionEnd { result } if result.is_null() => vec![create_compaction_event(Some(false))],
            // The size of the context is unknown until the next response.
            Line::CompactionEnd { .. } => vec![create_compaction_event(Some(true)), Event::Usage(Usage::default())],
            _ => Vec::new(),
        }
    }

    fn convert_update(&mut self, update: Update) -> Option<Event> {
        let item_id = format!("{}.{}", self.response_count, update.content_index);
        let kind = match update.kind.as_str() {
            "text_delta" => TextKind::Answer,
            "thinking_delta" => TextKind::Reasoning,
            "text_end" | "thinking_end" => return Some(Event::TextEnded { item_id }),
            _ => return None,
        };
        if !self.item_ids.contains(&item_id) {
            self.item_ids.push(item_id.clone());
        }
        Some(Event::Text { item_id, kind, delta: update.delta })
    }

    fn convert_message(&mut self, message: &Message, context_window: Option<u64>) -> Option<Event> {
        if message.role == "user" {
            // In Pi's history, a steering message begins a turn of its own too.
            let turn_id = message.timestamp.to_string();
            self.id.get_or_insert_with(|| turn_id.clone());
            let prompt_id = self.undelivered_prompt_ids.pop_front()?;
            return Some(Event::PromptAccepted { prompt_id, turn_id });
        }
        if message.role != "assistant" {
            return None;
        }
        self.response_count += 1;
        let stop_reason = message.stop_reason.as_deref();
        if matches!(stop_reason, Some("error" | "aborted")) {
            // `item_ids` is kept, so that a retry can drop the partial text.
            self.error_message = Some(message.error_message.clone().unwrap_or_default());
        } else {
            self.error_message = (stop_reason == Some("length")).then(|| OUTPUT_LIMIT_REACHED.into());
            self.item_ids.clear();
        }
        let token_count = message.usage["totalTokens"].as_u64().filter(|count| *count > 0)?;
        let response_cost = message.usage["cost"]["total"].as_f64().unwrap_or_default();
        Some(Event::Usage(Usage {
            context_tokens: token_count,
            context_window,
            response_tokens: token_count,
            response_cost,
        }))
    }
}

fn create_compaction_event(succeeded: Option<bool>) -> Event {
    Event::Activity { id: "compaction".into(), description: "compact the conversation".into(), succeeded }
}
