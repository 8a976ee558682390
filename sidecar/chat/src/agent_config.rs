//! The configuration that every agent is started with, and agents that only answer queries.

use std::sync::Arc;

use echo_agents::{AgentConfig, AgentHandle, Provider, Query, ResumeState};
use echo_workspace::{Environment, ToolRegistry, create_workspace_tools};

use crate::error::Result;

/// Starts an agent that belongs to no workspace, for queries. `resume_state` selects the thread whose history it reads.
pub fn spawn_query_agent(
    environment: &Environment,
    provider: Provider,
    resume_state: Option<ResumeState>,
) -> Result<AgentHandle> {
    let tools = ToolRegistry::from(create_workspace_tools());
    Ok(provider.spawn_agent(AgentConfig { resume_state, ..build_agent_config(environment, provider, &tools)? })?)
}

/// Starts an agent, sends it one query, and closes it.
pub async fn run_single_query<T>(
    environment: &Environment,
    provider: Provider,
    create_query: impl FnOnce(echo_agents::Reply<T>) -> Query,
) -> Result<T> {
    let mut agent = spawn_query_agent(environment, provider, None)?;
    let result = agent.run_query(create_query).await;
    agent.close_agent().await;
    Ok(result?)
}

pub(crate) fn build_agent_config(
    environment: &Environment,
    provider: Provider,
    tools: &ToolRegistry,
) -> Result<AgentConfig> {
    Ok(AgentConfig {
        settings_file: Arc::clone(environment.get_settings_file()),
        state_directory: environment.get_store().create_private_directory(provider.get_id())?,
        workspace_fingerprint: String::new(),
        project_directory: None,
        tool_sets: tools.build_tool_sets(),
        resume_state: None,
    })
}
