//! The structure of the settings. `Default.sublime-settings` has the defaults and documents each key.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value};

use crate::{
    PathGlobs, ToolNames,
    validators::{parse_absolute_paths, parse_byte_limit, parse_positive_seconds},
};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// The id of the provider for new chats.
    pub provider: String,
    /// A section for each provider id. Only that provider's code knows its structure.
    providers: Map<String, Value>,
    pub local_tools: LocalTools,
    pub sandbox: SandboxSettings,
    pub dots: Dots,
    pub share_workspace_folders: bool,
    pub log_level: LogLevel,
    #[serde(skip)]
    token_variable: Option<String>,
}

impl Settings {
    /// The environment variable with the bearer token, which no child process may inherit.
    pub fn get_token_variable(&self) -> Option<&str> {
        self.token_variable.as_deref()
    }

    pub(crate) fn set_token_variable(&mut self, name: Option<String>) {
        self.token_variable = name;
    }

    pub fn list_provider_sections(&self) -> impl Iterator<Item = &str> {
        self.providers.keys().map(String::as_str)
    }

    /// The error starts with the dotted key of the invalid value.
    pub fn parse_provider_section<Section: DeserializeOwned>(&self, provider_id: &str) -> Result<Section, String> {
        let section = self.providers.get(provider_id).unwrap_or(&Value::Null);
        serde_path_to_error::deserialize(section).map_err(|error| match error.path().iter().next() {
            Some(_) => format!("providers.{provider_id}.{error}"),
            None => format!("providers.{provider_id}: {error}"),
        })
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LocalTools {
    pub enabled: ToolNames,
    pub auto_approve: ToolNames,
    pub always_confirm: ToolNames,
    pub denied_globs: PathGlobs,
    pub allowed_globs: PathGlobs,
    #[serde(deserialize_with = "parse_byte_limit")]
    pub max_read_bytes: usize,
    #[serde(deserialize_with = "parse_byte_limit")]
    pub max_output_bytes: usize,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SandboxSettings {
    #[serde(deserialize_with = "parse_absolute_paths")]
    pub readable_paths: Vec<PathBuf>,
    #[serde(deserialize_with = "parse_absolute_paths")]
    pub writable_paths: Vec<PathBuf>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dots {
    pub enabled: bool,
    #[serde(rename = "quota_poll_seconds", deserialize_with = "parse_positive_seconds")]
    pub quota_poll_interval: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogLevel {
    Off,
    Error,
    Warn,
    Info,
    Debug,
}
