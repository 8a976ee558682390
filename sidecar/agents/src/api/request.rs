//! What a chat sends to its agent.

use echo_tool_api::Image;
use serde_json::Value;

use super::{Query, Reply, ResumeState, question::CONSENT_LABEL};

#[derive(Debug)]
pub enum Request {
    /// Connects, or reconnects.
    Connect(TurnOptions),
    /// Results in exactly one `Event::TurnEnded`.
    StartTurn(TurnInput, TurnOptions),
    /// Adds a message to the running turn. It was delivered only if an `Event::PromptAccepted` names it.
    Steer(Prompt),
    Stop,
    Answer(PendingRequest, Answer),
    /// Removes the turn `turn_id` and all later turns from the thread.
    Rewind {
        turn_id: String,
        reply: Reply<()>,
    },
    /// Continues in a copy of the thread, and returns the copy's state. The original stays as it is.
    Fork(Reply<Option<ResumeState>>),
    /// Deletes the thread, if the agent can.
    Delete(Reply<()>),
    Query(Query),
}

#[derive(Clone, Debug)]
pub enum TurnInput {
    Prompt(Prompt),
    Compact,
}

#[derive(Clone, Debug)]
pub struct Prompt {
    pub id: String,
    pub text: String,
    pub images: Vec<Image>,
}

#[derive(Clone, Debug, Default)]
pub struct TurnOptions {
    pub instructions: String,
    /// `None` leaves the choice to the agent.
    pub model: Option<String>,
    pub effort: Option<String>,
    pub is_planning: bool,
}

/// A request from an agent that has not been answered yet.
#[derive(Clone, Debug)]
pub struct PendingRequest {
    connection_id: u64,
    request_id: Value,
    format: ResponseFormat,
}

/// The structure that an answer must have on the wire.
#[derive(Clone, Debug)]
pub(crate) enum ResponseFormat {
    ToolResult,
    /// One answer for each of these question ids.
    Answers(Vec<String>),
    Consent,
    Text,
}

impl PendingRequest {
    pub(crate) fn new(connection_id: u64, request_id: Value, format: ResponseFormat) -> Self {
        Self { connection_id, request_id, format }
    }

    /// Whether the answer goes to the model, and not to an extension or an MCP server.
    pub fn is_from_model(&self) -> bool {
        matches!(self.format, ResponseFormat::ToolResult | ResponseFormat::Answers(_))
    }

    /// Returns the request id and the format, or `None` if the request did not come from `connection_id`.
    pub(crate) fn into_parts(self, connection_id: u64) -> Option<(Value, ResponseFormat)> {
        (self.connection_id == connection_id).then_some((self.request_id, self.format))
    }
}

#[derive(Clone, Debug)]
pub enum Answer {
    Tool {
        succeeded: bool,
        text: String,
        image: Option<Image>,
    },
    /// One answer for each question.
    Chosen(Vec<String>),
    Dismissed,
}

impl Answer {
    /// For a call that never reaches the chat. The model sees only the text, so the text states the failure.
    pub(crate) fn from_failure(reason: &str) -> Self {
        Self::Tool { succeeded: false, text: format!("FAILED: {reason}"), image: None }
    }

    pub(crate) fn is_consent(&self) -> bool {
        matches!(self, Self::Chosen(answers) if answers == &[CONSENT_LABEL])
    }
}
