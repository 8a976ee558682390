//! What can be asked of a provider without starting its agent.

use echo_settings::Settings;

use super::{AgentConfig, AgentHandle, Result, ResumeState};

/// What callers check instead of a provider's name. It depends on the settings.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Capabilities {
    pub is_enabled: bool,
    /// Whether the agent accesses files only through echo's tools.
    pub is_guarded: bool,
    /// Whether its account reports the remaining quota.
    pub has_quota: bool,
    /// The protections that the user has turned off.
    pub warnings: Vec<String>,
}

/// What a thread of another client may do under its server's own sandbox.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadAccess {
    Read,
    Write,
}

/// Returns whether the settings that it was created from lead to the server and tool mode of a stored chat. A list of
/// chats calls it for each one, so it does not parse those settings again.
pub type ResumeFilter = Box<dyn Fn(&ResumeState) -> bool>;

pub(crate) trait AgentFactory: Sync {
    /// The name in settings, plans and stored chats. It must never change.
    fn get_id(&self) -> &'static str;
    fn get_display_name(&self) -> &'static str;
    /// The shell command with which a new user installs the agent and logs in.
    fn get_setup_command(&self) -> &'static str;

    /// Checks the provider's section. Returns the environment variable with its bearer token, if one is set.
    fn validate_settings(&self, settings: &Settings) -> Result<Option<String>>;
    fn get_capabilities(&self, settings: &Settings) -> Result<Capabilities>;
    fn create_resume_filter(&self, settings: &Settings) -> ResumeFilter;
    fn spawn_agent(&self, config: AgentConfig) -> Result<AgentHandle>;

    /// Whether its threads are shared with other clients, so that they can be listed and adopted.
    fn has_shared_threads(&self) -> bool {
        false
    }

    /// Returns the state that resumes `thread_id`, which another client created.
    fn adopt_thread(&self, _settings: &Settings, _thread_id: &str, _access: ThreadAccess) -> Result<ResumeState> {
        let message = format!("{} cannot continue a thread of another client.", self.get_display_name());
        Err(super::ErrorKind::Unsupported.with_message(message))
    }
}
