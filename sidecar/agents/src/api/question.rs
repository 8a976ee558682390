//! A question for the user from a model, an extension or an MCP server.

use schemars::JsonSchema;
use serde::Serialize;

pub(super) const CONSENT_LABEL: &str = "Yes";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Question {
    pub text: String,
    pub options: Vec<Choice>,
    /// Whether the user may type an answer that is not among the options.
    pub takes_text: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Choice {
    pub label: String,
    pub description: String,
}

impl Question {
    /// "No" is the first option, so that an accidental Enter declines.
    pub(crate) fn from_consent_request(text: String) -> Self {
        Self { text, options: ["No", CONSENT_LABEL].map(Choice::from_label).into(), takes_text: false }
    }
}

impl Choice {
    pub(crate) fn from_label(label: &str) -> Self {
        Self { label: label.into(), description: String::new() }
    }
}
