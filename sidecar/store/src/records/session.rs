//! A row of the `sessions` table. A session is the state of a chat, without its transcript.

use std::{collections::BTreeMap, path::PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

#[derive(Clone, Debug, Default)]
pub struct SessionRecord {
    pub id: String,
    pub workspace_fingerprint: String,
    /// Like `workspace_fingerprint`, but unchanged when a root is renamed.
    pub workspace_identity: Option<String>,
    pub title: String,
    pub is_archived: bool,
    pub updated_millis: i64,
    pub state: SessionStateRecord,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SessionStateRecord {
    pub provider: String,
    /// Whether it belongs to a background worker, and so is not listed among the user's chats.
    pub is_worker: bool,
    /// Only the provider's own code reads it.
    #[serde(rename = "bookmark")]
    pub resume_state: Option<Box<RawValue>>,
    /// The directory of `root-N` is at index `N - 1`.
    #[serde(rename = "roots")]
    pub root_table: Vec<PathBuf>,
    /// The `N` of `root-N` by the identity of its directory, so that a renamed directory keeps its root id.
    #[serde(default)]
    pub root_numbers: BTreeMap<String, usize>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub is_planning: bool,
    pub draft: String,
    /// The messages that had not reached the agent when this was saved.
    #[serde(rename = "unsent")]
    pub unsent_messages: Vec<UnsentMessageRecord>,
    /// Facts to send to the agent with the next message, such as an undo.
    pub notes: Vec<String>,
    /// It is also the journal's number for the newest turn.
    #[serde(rename = "turns")]
    pub turn_count: u32,
    /// A turn that did not complete, so that the model may not know what it changed.
    pub unfinished_turn: Option<u32>,
    /// The journal's turn number for each of the agent's turn ids that requested a change.
    pub journal_turns: BTreeMap<String, u32>,
    /// The id of the journal's newest step when a steering message arrived, by the turn id that the agent gave it.
    #[serde(default)]
    pub steering_steps: BTreeMap<String, i64>,
    #[serde(rename = "tokens")]
    pub token_count: u64,
    /// In US dollars.
    pub cost: f64,
    /// Whether the `entries` table has the transcript. Otherwise only the agent has it.
    #[serde(default)]
    pub has_transcript: bool,
    /// Whether a turn was started and its end was not recorded, so that the agent may have more of its text.
    #[serde(default)]
    pub has_open_turn: bool,
    /// Whether the last turn changed files, and nothing has been restored since.
    #[serde(default)]
    pub has_turn_changes: bool,
    /// What the model may not have received of `unfinished_turn`.
    pub interruption_note: Option<String>,
    /// The result of the last turn, if that was in plan mode and completed.
    pub plan: Option<String>,
    /// Set if the last turn failed.
    pub failed_turn: Option<FailedTurnRecord>,
    pub context: Option<ContextRecord>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct FailedTurnRecord {
    /// What the user typed, if the agent never accepted it.
    pub undelivered_text: Option<String>,
    /// What that message said about the editor's state.
    pub editor_notes: Vec<String>,
    pub selection_label: Option<String>,
}

/// The use of the model's context, in tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct ContextRecord {
    pub used: u64,
    pub capacity: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UnsentMessageRecord {
    pub id: String,
    pub text: String,
}
