//! Pi, through `pi --mode rpc`. A bridge extension forwards its tool calls to echo.

mod agent;
mod dialog;
mod process;
mod session_file;
mod settings;
mod turn;
mod wire;

use echo_settings::Settings;

use self::{
    agent::PiAgent,
    session_file::SessionState,
    settings::{PROVIDER_ID, PiSettings},
};
use crate::{AgentConfig, AgentFactory, AgentHandle, Capabilities, Result, ResumeFilter, ResumeState};

pub(crate) struct PiFactory;

impl AgentFactory for PiFactory {
    fn get_id(&self) -> &'static str {
        PROVIDER_ID
    }

    fn get_display_name(&self) -> &'static str {
        "Pi"
    }

    fn get_setup_command(&self) -> &'static str {
        "npm install -g @earendil-works/pi-coding-agent && pi"
    }

    fn validate_settings(&self, settings: &Settings) -> Result<Option<String>> {
        PiSettings::from_settings(settings)?;
        Ok(None)
    }

    fn get_capabilities(&self, settings: &Settings) -> Result<Capabilities> {
        let pi_settings = PiSettings::from_settings(settings)?;
        let is_guarded = pi_settings.is_guarded();
        let warnings = if is_guarded { Vec::new() } else { vec!["unguarded".into()] };
        Ok(Capabilities { is_enabled: pi_settings.enabled, is_guarded, has_quota: false, warnings })
    }

    fn create_resume_filter(&self, settings: &Settings) -> ResumeFilter {
        let Ok(settings) = PiSettings::from_settings(settings) else { return Box::new(|_| false) };
        let binding = settings.get_binding().to_owned();
        Box::new(move |state| state.decode_state().is_ok_and(|state: SessionState| state.binding == binding))
    }

    fn spawn_agent(&self, config: AgentConfig) -> Result<AgentHandle> {
        let session = config.resume_state.as_ref().map(ResumeState::decode_state).transpose()?;
        Ok(AgentHandle::spawn_agent(|events| PiAgent::new(config, session, events)))
    }
}
