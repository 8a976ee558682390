//! What an agent sends to its chat.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::{AgentError, PendingRequest, Question, QuotaWindow, ResumeState};

#[derive(Debug)]
pub enum Event {
    Connection(ConnectionState),
    /// The state to store. `None` while there is nothing to resume.
    ResumeState(Option<ResumeState>),
    /// The prompt `prompt_id` is now part of the turn `turn_id`.
    PromptAccepted {
        prompt_id: String,
        turn_id: String,
    },
    Text {
        item_id: String,
        kind: TextKind,
        delta: String,
    },
    TextEnded {
        item_id: String,
    },
    /// Discard the text of `item_id`: the model is generating it again.
    TextDropped {
        item_id: String,
    },
    /// A `call_id` is repeated, with a new `request`, only after a reconnect. It is not the model's id for the call,
    /// which some providers reuse.
    ToolCall {
        request: PendingRequest,
        call_id: String,
        tool: String,
        arguments: Value,
    },
    /// An `id` is repeated only after a reconnect.
    Questions {
        request: PendingRequest,
        id: String,
        questions: Vec<Question>,
    },
    QuestionsWithdrawn {
        id: String,
    },
    /// An action of the agent that uses none of echo's tools. `succeeded` is `None` while it runs.
    Activity {
        id: String,
        description: String,
        succeeded: Option<bool>,
    },
    /// A temporary status, such as a retry.
    Progress(String),
    Notice(String),
    Model {
        name: String,
        effort: Option<String>,
    },
    Usage(Usage),
    Quota(Vec<QuotaWindow>),
    TurnEnded(TurnOutcome),
    /// An error that does not end a turn.
    Error(AgentError),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ConnectionState {
    #[default]
    Connecting,
    Connected,
    Reconnecting,
    Offline,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TextKind {
    Answer,
    Reasoning,
    Plan,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub context_tokens: u64,
    pub context_window: Option<u64>,
    /// The tokens of the latest model response only.
    pub response_tokens: u64,
    /// In US dollars.
    pub response_cost: f64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TurnOutcome {
    Completed,
    Stopped,
    Failed(AgentError),
}
