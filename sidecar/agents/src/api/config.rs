//! What an agent is started with.

use std::{path::PathBuf, sync::Arc};

use echo_settings::SettingsFile;
use echo_tool_api::ToolSet;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{ErrorKind, Result};

pub struct AgentConfig {
    pub settings_file: Arc<SettingsFile>,
    /// A private directory for the provider's own files.
    pub state_directory: PathBuf,
    /// Identifies the workspace without revealing its paths.
    pub workspace_fingerprint: String,
    /// The working directory of an agent that the user allows to use its own tools.
    pub project_directory: Option<PathBuf>,
    pub tool_sets: Vec<ToolSet>,
    pub resume_state: Option<ResumeState>,
}

/// What a provider needs to resume a thread. It is stored with the chat, and only that provider reads it.
#[derive(Clone, Debug)]
pub struct ResumeState(Box<RawValue>);

impl ResumeState {
    pub fn from_json(json: Box<RawValue>) -> Self {
        Self(json)
    }

    pub fn into_json(self) -> Box<RawValue> {
        self.0
    }

    pub(crate) fn encode_state(state: &impl Serialize) -> Self {
        Self(to_raw_value(state).expect("a provider's state has only string keys"))
    }

    pub(crate) fn decode_state<'a, State: Deserialize<'a>>(&'a self) -> Result<State> {
        serde_json::from_str(self.0.get()).map_err(|error| {
            ErrorKind::Configuration.with_message(format!("The stored state of this chat is damaged: {error}."))
        })
    }
}
