//! The `providers.codex` section of the settings.

use std::time::Duration;

use echo_settings::{
    Settings,
    validators::{parse_byte_limit, parse_positive_seconds, parse_seconds, parse_variable_name},
};
use serde::Deserialize;

use super::{server_url::ServerUrl, thread_state::compute_digest};
use crate::{AgentError, ErrorKind, Result};

pub(super) const PROVIDER_ID: &str = "codex";
/// The prefix of the keys that error messages refer to.
pub(super) const SERVER_KEY: &str = "providers.codex.app_server";
/// The default URL of the release that wrote state format 1. Its chats store only the hash of their URL.
const FORMAT_1_DEFAULT_URL: &str = "ws://127.0.0.1:4500/";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CodexSettings {
    pub(super) app_server: ServerSettings,
    pub(super) base_instructions: BaseInstructions,
    pub(super) cli_path: String,
    pub(super) server_tools: Vec<ServerTool>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ServerSettings {
    pub(super) url: ServerUrl,
    #[serde(deserialize_with = "parse_variable_name")]
    pub(super) bearer_token_env: String,
    pub(super) allow_insecure_ws: bool,
    pub(super) tls_verify: bool,
    pub(super) ca_file: String,
    #[serde(rename = "connect_timeout_seconds", deserialize_with = "parse_positive_seconds")]
    pub(super) connect_timeout: Duration,
    #[serde(rename = "request_timeout_seconds", deserialize_with = "parse_positive_seconds")]
    pub(super) request_timeout: Duration,
    #[serde(rename = "ping_interval_seconds", deserialize_with = "parse_seconds")]
    pub(super) ping_interval: Duration,
    #[serde(deserialize_with = "parse_byte_limit")]
    pub(super) max_message_bytes: usize,
    pub(super) minimum_codex_version: semver::Version,
    pub(super) reconnect_max_attempts: u32,
    #[serde(rename = "reconnect_base_delay_seconds", deserialize_with = "parse_seconds")]
    pub(super) reconnect_base_delay: Duration,
    pub(super) request_fields: serde_json::Map<String, serde_json::Value>,
}

/// Whose system prompt a new thread gets. Codex's own describes tools that echo turns off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum BaseInstructions {
    Echo,
    Codex,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub(super) enum ServerTool {
    WebSearch,
    Mcp,
}

impl CodexSettings {
    pub(super) fn from_settings(settings: &Settings) -> Result<Self> {
        settings.parse_provider_section(PROVIDER_ID).map_err(|message| ErrorKind::Configuration.with_message(message))
    }

    /// The settings for a thread with `binding`. Fails if they lead to another server. A thread from the old default
    /// server stays on that server while the user has set no URL.
    pub(super) fn for_binding(settings: &Settings, binding: &str) -> Result<Self> {
        let mut codex_settings = Self::from_settings(settings)?;
        if !codex_settings.list_bindings().iter().any(|accepted_binding| accepted_binding == binding) {
            return Err(AgentError::from_changed_binding());
        }
        if codex_settings.compute_binding() != binding {
            codex_settings.app_server.url = FORMAT_1_DEFAULT_URL.parse().expect("the URL is valid");
        }
        Ok(codex_settings)
    }

    /// Lists the bindings that [`Self::for_binding`] accepts.
    pub(super) fn list_bindings(&self) -> Vec<String> {
        let mut bindings = vec![self.compute_binding()];
        if self.app_server.url == ServerUrl::Stdio {
            bindings.push(compute_digest(FORMAT_1_DEFAULT_URL));
        }
        bindings
    }

    /// Identifies the server without revealing its URL, whose query may have a key.
    pub(super) fn compute_binding(&self) -> String {
        match &self.app_server.url {
            ServerUrl::Stdio => compute_digest("stdio"),
            ServerUrl::Socket(url) => compute_digest(url.as_str()),
        }
    }

    pub(super) fn get_token_variable(&self) -> Option<&str> {
        Some(self.app_server.bearer_token_env.as_str()).filter(|name| !name.is_empty())
    }

    /// Lists the protections that the user has turned off.
    pub(super) fn list_warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = self.server_tools.iter().map(|tool| format!("server {tool} on")).collect();
        if let ServerUrl::Socket(url) = &self.app_server.url {
            let is_encrypted = url.scheme() == "wss";
            if is_encrypted && !self.app_server.tls_verify {
                warnings.push("TLS not verified".into());
            }
            if !is_encrypted && !self.app_server.url.is_loopback() {
                warnings.push("not encrypted".into());
            }
        }
        warnings
    }
}

impl ServerSettings {
    /// Whether a connection that was opened with `other` is equivalent to one opened with these settings.
    pub(super) fn has_same_connection(&self, other: &Self) -> bool {
        self.url == other.url
            && self.bearer_token_env == other.bearer_token_env
            && self.allow_insecure_ws == other.allow_insecure_ws
            && self.tls_verify == other.tls_verify
            && self.ca_file == other.ca_file
            && self.max_message_bytes == other.max_message_bytes
    }
}
