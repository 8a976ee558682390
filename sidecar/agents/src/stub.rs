//! An agent for tests. The test receives its requests and sends its events.

use echo_settings::Settings;
use serde_json::Value;
use tokio::sync::mpsc;

use crate::{
    AgentConfig, AgentFactory, AgentHandle, Capabilities, Event, EventSender, PendingRequest, Provider, Request,
    ResponseFormat, Result, ResumeFilter,
};

/// A provider that is not in the registry, and the agents that have been spawned from it.
pub struct StubProvider {
    provider: Provider,
    agents: mpsc::UnboundedReceiver<StubAgent>,
}

impl Default for StubProvider {
    fn default() -> Self {
        let (sender, agents) = mpsc::unbounded_channel();
        Self { provider: Provider::from_factory(Box::leak(Box::new(StubFactory(sender)))), agents }
    }
}

impl StubProvider {
    pub fn get_provider(&self) -> Provider {
        self.provider
    }

    pub async fn wait_for_agent(&mut self) -> StubAgent {
        self.agents.recv().await.expect("the factory is never dropped")
    }
}

/// The agent's end of an [`AgentHandle`]. Dropping it looks like a crash of the agent's task.
pub struct StubAgent {
    config: AgentConfig,
    requests: mpsc::UnboundedReceiver<Request>,
    events: EventSender,
}

impl StubAgent {
    pub fn get_config(&self) -> &AgentConfig {
        &self.config
    }

    /// Returns `None` once the handle is closed.
    pub async fn receive_request(&mut self) -> Option<Request> {
        self.requests.recv().await
    }

    pub async fn emit_event(&self, event: Event) {
        self.events.emit_event(event).await;
    }

    pub async fn call_tool(&self, call_id: &str, tool: &str, arguments: Value) {
        let request = PendingRequest::new(0, call_id.into(), ResponseFormat::ToolResult);
        self.emit_event(Event::ToolCall { request, call_id: call_id.into(), tool: tool.into(), arguments }).await;
    }
}

struct StubFactory(mpsc::UnboundedSender<StubAgent>);

impl AgentFactory for StubFactory {
    fn get_id(&self) -> &'static str {
        "stub"
    }

    fn get_display_name(&self) -> &'static str {
        "Stub"
    }

    fn get_setup_command(&self) -> &'static str {
        ""
    }

    fn validate_settings(&self, _settings: &Settings) -> Result<Option<String>> {
        Ok(None)
    }

    fn get_capabilities(&self, _settings: &Settings) -> Result<Capabilities> {
        Ok(Capabilities { is_enabled: true, is_guarded: true, ..Capabilities::default() })
    }

    fn create_resume_filter(&self, _settings: &Settings) -> ResumeFilter {
        Box::new(|_| true)
    }

    fn spawn_agent(&self, config: AgentConfig) -> Result<AgentHandle> {
        Ok(AgentHandle::spawn_task(|requests, events| {
            self.0.send(StubAgent { config, requests, events }).ok();
            std::future::ready(())
        }))
    }
}
