//! A row of the `entries` table: one part of a chat's transcript.

use serde::{Deserialize, Serialize};

/// The view `messages` relies on the names `kind` and `text`, and on those of the first three variants.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum EntryRecord {
    Prompt { text: String },
    Answer(TextRecord),
    Plan(TextRecord),
    Reasoning(TextRecord),
    Call(CallRecord),
    Notice { text: String, is_error: bool },
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TextRecord {
    pub text: String,
    pub is_interrupted: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CallRecord {
    pub description: String,
    pub detail: String,
    pub output: String,
    /// `None` if the call had not ended when it was stored.
    pub has_succeeded: Option<bool>,
    /// Whether the user approved it in a dialog.
    pub is_approved: bool,
}
