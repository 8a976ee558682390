//! Codex, through its app-server.

mod agent;
mod connection;
mod history;
mod queries;
mod reconnector;
mod restrictions;
mod server_requests;
mod server_url;
mod settings;
mod text_streams;
mod thread;
mod thread_state;
mod transport;
mod turn;
mod warnings;
mod wire;

use echo_settings::{Settings, SettingsFile};

use self::{
    agent::CodexAgent,
    server_url::ServerUrl,
    settings::{CodexSettings, PROVIDER_ID, SERVER_KEY},
    thread_state::ThreadState,
};
use crate::{
    AgentConfig, AgentFactory, AgentHandle, Capabilities, ErrorKind, Result, ResumeFilter, ResumeState, ThreadAccess,
};

pub(crate) struct CodexFactory;

impl AgentFactory for CodexFactory {
    fn get_id(&self) -> &'static str {
        PROVIDER_ID
    }

    fn get_display_name(&self) -> &'static str {
        "Codex"
    }

    fn get_setup_command(&self) -> &'static str {
        "npm install -g @openai/codex && codex login"
    }

    fn validate_settings(&self, settings: &Settings) -> Result<Option<String>> {
        Ok(CodexSettings::from_settings(settings)?.get_token_variable().map(str::to_owned))
    }

    fn get_capabilities(&self, settings: &Settings) -> Result<Capabilities> {
        let warnings = CodexSettings::from_settings(settings)?.list_warnings();
        Ok(Capabilities { is_enabled: true, is_guarded: true, has_quota: true, warnings })
    }

    fn create_resume_filter(&self, settings: &Settings) -> ResumeFilter {
        let bindings = CodexSettings::from_settings(settings).map_or_default(|settings| settings.list_bindings());
        Box::new(move |state| state.decode_state().is_ok_and(|state: ThreadState| bindings.contains(&state.binding)))
    }

    fn spawn_agent(&self, config: AgentConfig) -> Result<AgentHandle> {
        let thread_state = config.resume_state.as_ref().map(ResumeState::decode_state).transpose()?;
        Ok(AgentHandle::spawn_agent(|events| CodexAgent::new(config, thread_state, events)))
    }

    fn has_shared_threads(&self) -> bool {
        true
    }

    fn adopt_thread(&self, settings: &Settings, thread_id: &str, access: ThreadAccess) -> Result<ResumeState> {
        Ok(ResumeState::encode_state(&ThreadState {
            binding: CodexSettings::from_settings(settings)?.compute_binding(),
            thread_id: thread_id.into(),
            adopted_access: Some(access.into()),
            ..ThreadState::default()
        }))
    }
}

/// Checks the value of `--url`.
pub fn parse_server_url(text: &str) -> std::result::Result<String, &'static str> {
    text.parse::<ServerUrl>().map(|_| text.to_owned())
}

/// Makes `url` take precedence over the server URL in `settings_file`.
pub fn apply_url_override(settings_file: &mut SettingsFile, url: &str) {
    settings_file.add_override(&format!("{SERVER_KEY}.url"), url);
}

/// Writes the URL `stdio://` to the user's settings, and returns a notice for the user. Fails if that would detach the
/// chat with `resume_state` from its server.
pub fn use_private_server(settings_file: &SettingsFile, resume_state: Option<&ResumeState>) -> Result<&'static str> {
    let settings = settings_file.load_settings()?;
    if let Some(Ok(ThreadState { binding, .. })) = resume_state.map(ResumeState::decode_state)
        && let Ok(codex_settings) = CodexSettings::for_binding(&settings, &binding)
        && codex_settings.app_server.url != ServerUrl::Stdio
    {
        return Err(ErrorKind::Configuration.with_message(format!(
            "This chat can go on only with the server at {}, so nothing was changed. Start a new chat, and switch \
             there. Your chats with that server come back when you set its URL again.",
            codex_settings.app_server.url
        )));
    }
    settings_file.write_value(&format!("{SERVER_KEY}.url"), "stdio://")?;
    Ok("echo now starts a private Codex server. The URL in your settings is stdio://.")
}
