//! The state of a chat at a glance.

use echo_agents::ConnectionState;
use echo_workspace::JobSummary;
use schemars::JsonSchema;
use serde::Serialize;

/// Its text is printable. Its field names are printed by `chat --json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Status {
    pub session: String,
    /// Whether there is something to resume yet.
    pub is_stored: bool,
    /// Whether echo stores this chat's transcript.
    #[serde(skip)]
    pub has_transcript: bool,
    pub title: String,
    pub line: String,
    #[serde(rename = "link")]
    pub connection_state: ConnectionState,
    pub tokens: u64,
    pub is_busy: bool,
    pub is_planning: bool,
    pub needs_user: bool,
    pub has_earlier: bool,
    /// Whether the transcript ends with a turn that changed files, and that has not been undone.
    pub has_turn_changes: bool,
    pub queue: Vec<WaitingMessage>,
    pub attachments: Vec<String>,
    /// The running background jobs.
    pub jobs: Vec<JobSummary>,
    pub offers: Vec<SuggestedAction>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct WaitingMessage {
    pub id: String,
    pub text: String,
    /// A steering message that was already sent cannot be withdrawn.
    pub is_editable: bool,
}

/// A next step that a front end shows as one button.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SuggestedAction {
    UsePrivateServer,
    Reconnect,
    Implement,
    PassReports,
    Retry,
    RejectWithMessage,
}
