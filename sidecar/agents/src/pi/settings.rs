//! The `providers.pi` section of the settings.

use echo_settings::Settings;
use serde::Deserialize;

use crate::{ErrorKind, Result};

pub(super) const PROVIDER_ID: &str = "pi";

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PiSettings {
    pub(super) enabled: bool,
    pub(super) cli_path: String,
    pub(super) extensions: Vec<String>,
    tools: ToolMode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ToolMode {
    Echo,
    Native,
}

impl PiSettings {
    pub(super) fn from_settings(settings: &Settings) -> Result<Self> {
        settings.parse_provider_section(PROVIDER_ID).map_err(|message| ErrorKind::Configuration.with_message(message))
    }

    /// Whether Pi accesses files only through echo's tools.
    pub(super) fn is_guarded(&self) -> bool {
        self.tools == ToolMode::Echo
    }

    /// A session is resumed only with the same binding. It is stored, so the values cannot change.
    pub(super) fn get_binding(&self) -> &'static str {
        match self.tools {
            ToolMode::Echo => "pi-echo",
            ToolMode::Native => "pi-native",
        }
    }
}
