//! The registry of providers.

use std::{fmt, str::FromStr};

use echo_settings::Settings;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    AgentConfig, AgentError, AgentFactory, AgentHandle, Capabilities, ErrorKind, Result, ResumeFilter, ResumeState,
    ThreadAccess,
};

/// A kind of agent, such as Codex. It is parsed from, and displayed as, its id.
#[derive(Clone, Copy)]
pub struct Provider(&'static dyn AgentFactory);

impl Provider {
    /// To add an agent, add its factory here. The first one is the default, which `install` tells a new user to set up.
    pub const ALL: &[Self] = &[Self(&crate::codex::CodexFactory), Self(&crate::pi::PiFactory)];

    #[cfg(feature = "stub")]
    pub(crate) fn from_factory(factory: &'static dyn AgentFactory) -> Self {
        Self(factory)
    }

    /// The provider whose threads are shared with other clients, so that they can be listed and adopted.
    pub fn find_with_shared_threads() -> Result<Self> {
        let provider = Self::ALL.iter().find(|provider| provider.0.has_shared_threads());
        provider.copied().ok_or_else(|| ErrorKind::Unsupported.with_message("No agent has shared threads."))
    }

    pub fn get_id(self) -> &'static str {
        self.0.get_id()
    }

    pub fn get_display_name(self) -> &'static str {
        self.0.get_display_name()
    }

    pub fn get_setup_command(self) -> &'static str {
        self.0.get_setup_command()
    }

    pub fn get_capabilities(self, settings: &Settings) -> Result<Capabilities> {
        self.0.get_capabilities(settings)
    }

    pub fn create_resume_filter(self, settings: &Settings) -> ResumeFilter {
        self.0.create_resume_filter(settings)
    }

    /// Returns the state that resumes `thread_id`, which another client created.
    pub fn adopt_thread(self, settings: &Settings, thread_id: &str, access: ThreadAccess) -> Result<ResumeState> {
        self.0.adopt_thread(settings, thread_id, access)
    }

    /// Starts the agent's task. It connects on its first request.
    pub fn spawn_agent(self, config: AgentConfig) -> Result<AgentHandle> {
        self.0.spawn_agent(config)
    }
}

/// The [`echo_settings::ProviderValidator`] for the registered providers.
pub fn validate_provider_settings(settings: &Settings) -> std::result::Result<Option<String>, String> {
    settings.provider.parse::<Provider>().map_err(|error| format!("provider: {error}"))?;
    for id in settings.list_provider_sections() {
        id.parse::<Provider>().map_err(|error| format!("providers: {error}"))?;
    }
    let mut token_variable = None;
    for provider in Provider::ALL {
        let variable = provider.0.validate_settings(settings).map_err(|error| error.to_string())?;
        token_variable = token_variable.or(variable);
    }
    Ok(token_variable)
}

impl FromStr for Provider {
    type Err = AgentError;

    fn from_str(id: &str) -> Result<Self> {
        Self::ALL.iter().copied().find(|provider| provider.get_id() == id).ok_or_else(|| {
            let known_ids: Vec<_> = Self::ALL.iter().map(|provider| format!("`{provider}`")).collect();
            ErrorKind::Configuration.with_message(format!("unknown agent `{id}`, expected {}", known_ids.join(" or ")))
        })
    }
}

impl PartialEq for Provider {
    fn eq(&self, other: &Self) -> bool {
        self.get_id() == other.get_id()
    }
}

impl Eq for Provider {}

impl std::hash::Hash for Provider {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.get_id().hash(state);
    }
}

impl fmt::Display for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.get_id())
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.get_id())
    }
}

impl Serialize for Provider {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_str(self.get_id())
    }
}

impl<'de> Deserialize<'de> for Provider {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use echo_settings::SettingsFile;
    use serde_json::{Value, json};

    use super::*;

    fn get_settings_error(values: &Value) -> String {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("echo.sublime-settings");
        std::fs::write(&path, values.to_string()).unwrap();
        SettingsFile::new(path, validate_provider_settings).load_settings().unwrap_err().to_string()
    }

    fn build_server_settings(server: &Value) -> Value {
        json!({"providers": {"codex": {"app_server": server}}})
    }

    #[test]
    fn an_invalid_provider_setting_is_named() {
        for (values, expected) in [
            (json!({"provider": "codx"}), "provider: unknown agent `codx`, expected `codex` or `pi`"),
            (json!({"providers": {"codx": {}}}), "providers: unknown agent `codx`"),
            (json!({"providers": {"pi": {"enabld": true}}}), "unknown field `enabld`"),
            (build_server_settings(&json!({"url": "http://x"})), "providers.codex.app_server.url: expected ws://"),
            (build_server_settings(&json!({"request_timeout_seconds": -1})), "0 to 86400"),
        ] {
            let error = get_settings_error(&values);
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn a_pasted_token_is_not_repeated() {
        let error = get_settings_error(&build_server_settings(&json!({"bearer_token_env": "sk-123"})));
        assert!(error.contains("not the token") && !error.contains("sk-123"), "{error}");
    }
}
