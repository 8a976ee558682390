//! The thread configuration that turns off the server's own tools.

use semver::Version;
use serde_json::{Value, json};

use super::{connection::Connection, settings::ServerTool, wire};
use crate::{ErrorKind, Result};

/// Features that let the model bypass the access policy, or let it start turns or agents by itself.
const DISABLED_FEATURES: [&str; 14] = [
    "apps",
    "goals",
    "hooks",
    "image_generation",
    "memories",
    "model_catalog_lookup",
    "multi_agent",
    "multi_agent_v2",
    "plugins",
    "shell_tool",
    "sleep_tool",
    "tool_suggest",
    "unbounded_connection_retries",
    "view_image",
];

/// The first releases that have these keys. An earlier one refuses a thread that names them.
const FIRST_WITH_AGENTS_KEY: Version = Version::new(0, 145, 0);
const FIRST_WITH_DIRECT_NAMESPACES_KEY: Version = Version::new(0, 142, 0);
/// The oldest release on which this key has been tested.
const FIRST_WITH_YIELD_TIME_KEY: Version = Version::new(0, 177, 4);
/// A deferred tool is called from a script, which must keep waiting while the user reads a confirmation.
const SCRIPT_YIELD_MILLISECONDS: u32 = 30 * 60 * 1000;

pub(super) fn has_direct_namespaces_key(connection: &Connection) -> bool {
    *connection.get_version() >= FIRST_WITH_DIRECT_NAMESPACES_KEY
}

/// The `config` parameter for a thread. The tools in `direct_namespaces` are neither deferred nor called from a script.
pub(super) fn build_thread_config(
    connection: &Connection,
    server_config: &wire::Config,
    allowed_tools: &[ServerTool],
    direct_namespaces: &[&str],
) -> Value {
    let mut config = json!({
        "skills.include_instructions": false,
        "include_permissions_instructions": false,
        "tool_output_token_limit": 20_000,
    });
    for feature in DISABLED_FEATURES {
        config[format!("features.{feature}")] = json!(false);
    }
    if *connection.get_version() >= FIRST_WITH_AGENTS_KEY {
        config["agents.enabled"] = json!(false);
    }
    if has_direct_namespaces_key(connection) {
        // In code mode a call would otherwise stop blocking after 30 s, and an approval could outlive its turn.
        config["features.code_mode.direct_only_tool_namespaces"] = json!(direct_namespaces);
    }
    if *connection.get_version() >= FIRST_WITH_YIELD_TIME_KEY {
        config["features.code_mode.default_exec_yield_time_ms"] = json!(SCRIPT_YIELD_MILLISECONDS);
    }
    if !allowed_tools.contains(&ServerTool::WebSearch) {
        config["web_search"] = json!("disabled");
    }
    // MCP servers can only be configured by name.
    for (name, server) in server_config.mcp_servers.iter().flatten() {
        if !allowed_tools.contains(&ServerTool::Mcp) {
            config["mcp_servers"][name] = json!({"enabled": false});
        } else if server.command.is_some() && server.cwd.is_none() {
            // It would be started in the thread's directory, which does not exist.
            config["mcp_servers"][name] = json!({"cwd": connection.get_home_directory()});
        }
    }
    config
}

/// Returns a notice if the user's Codex has MCP servers that echo turns off.
pub(super) fn describe_disabled_mcp_servers(
    server_config: &wire::Config,
    allowed_tools: &[ServerTool],
) -> Option<String> {
    let servers = server_config.mcp_servers.iter().flatten();
    let names: Vec<_> = servers.filter(|(_, server)| server.enabled != false).map(|(name, _)| name.as_str()).collect();
    if names.is_empty() || allowed_tools.contains(&ServerTool::Mcp) {
        return None;
    }
    Some(format!(
        "Codex's MCP servers are off here, because they work outside echo's access policy: {}. To use them, add \"mcp\" to \
         providers.codex.server_tools.",
        names.join(", ")
    ))
}

/// Fails if an administrator's configuration turns on something that `thread_config` turns off. Codex lets the
/// administrator win, and does not say so.
pub(super) fn check_managed_config(
    thread_config: &Value,
    server: &wire::ConfigEnvelope,
    requirements: Option<&wire::Requirements>,
) -> Result<()> {
    let required_features = requirements.and_then(|requirements| requirements.feature_requirements.as_ref());
    let mut overridden_keys = Vec::new();
    for (key, value) in list_disabling_keys(thread_config) {
        let feature = key.strip_prefix("features.");
        let is_required = feature.and_then(|feature| required_features?.get(feature)) == Some(&true);
        if is_required || server.get_managed_value(&key).is_some_and(|managed| managed != value) {
            overridden_keys.push(key);
        }
    }
    if overridden_keys.is_empty() {
        return Ok(());
    }
    Err(ErrorKind::Configuration.with_message(format!(
        "Codex's managed configuration turns on {}, which would bypass echo's access policy, so nothing was sent. Ask \
         its administrator to remove that, or allow web_search or mcp in providers.codex.server_tools.",
        overridden_keys.join(", ")
    )))
}

/// The dotted keys of `thread_config` that turn a tool off, with their values.
fn list_disabling_keys(thread_config: &Value) -> Vec<(String, &Value)> {
    let mut keys = Vec::new();
    for (key, value) in thread_config.as_object().into_iter().flatten() {
        let is_tool_switch = key.starts_with("features.") || key == "agents.enabled";
        if key == "web_search" || is_tool_switch && value == false {
            keys.push((key.clone(), value));
        }
    }
    for (name, server) in thread_config["mcp_servers"].as_object().into_iter().flatten() {
        if let Some(value) = server.get("enabled") {
            keys.push((format!("mcp_servers.{name}.enabled"), value));
        }
    }
    keys
}
