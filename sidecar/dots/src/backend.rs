//! A backend is the agent of a worker. This module queries its models and its quota.

pub(crate) mod threads;

use std::fmt::Write;

use echo_agents::{Capabilities, Model, Provider, Query, QuotaWindow};
use echo_chat::{ChatError, Result};
use echo_workspace::Environment;

use crate::{error::bail, run::plan::WorkerSpec};

/// Querying this costs no model turn.
pub(crate) struct BackendInfo {
    pub(crate) models: Vec<Model>,
    pub(crate) quota: Result<Vec<QuotaWindow>>,
}

/// Returns the capabilities of `backend`. Fails if it cannot be confined as a worker.
pub(crate) fn load_capabilities(environment: &Environment, backend: Provider) -> Result<Capabilities> {
    let capabilities = backend.get_capabilities(&*environment.load_settings()?)?;
    if !capabilities.is_guarded {
        bail!("With its native tools, {backend} cannot be confined to a folder.");
    }
    Ok(capabilities)
}

pub(crate) async fn query_backend(environment: &Environment, backend: Provider) -> Result<BackendInfo> {
    load_capabilities(environment, backend)?;
    let mut agent = echo_chat::spawn_query_agent(environment, backend, None)?;
    let models = agent.run_query(Query::Models).await?;
    let quota = agent.run_query(Query::Quota).await.map_err(ChatError::from);
    agent.close_agent().await;
    Ok(BackendInfo { models, quota })
}

/// Describes each backend's models and quota, or says that it is unavailable.
pub async fn describe_backends(environment: &Environment) -> String {
    let mut text = String::new();
    for backend in Provider::ALL {
        match query_backend(environment, *backend).await {
            Ok(BackendInfo { models, quota }) => {
                writeln!(text, "{backend}: {}", describe_quota(&quota)).ok();
                text.extend(models.iter().map(|model| format!("  {} {}\n", model.id, model.efforts.join("|"))));
            }
            // The error may contain local paths, and a model may read this text.
            Err(_) => text.push_str(&format!("{backend}: not available. `echo-sidecar doctor` says why.\n")),
        }
    }
    text
}

pub(crate) fn describe_quota(quota: &Result<Vec<QuotaWindow>>) -> String {
    match quota.as_deref() {
        Ok([]) | Err(_) => "no quota is reported".into(),
        Ok(windows) => windows.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "),
    }
}

pub(crate) fn check_model(worker: &WorkerSpec, models: &[Model]) -> Result<()> {
    let mut candidates =
        models.iter().filter(|model| worker.model.as_ref().is_none_or(|id| *id == model.id)).peekable();
    if worker.model.is_some() && candidates.peek().is_none() {
        bail!("model: {} has no such model as {:?}.", worker.backend, worker.model.as_deref().unwrap_or_default());
    }
    if worker.effort.as_ref().is_some_and(|effort| !candidates.any(|model| model.efforts.contains(effort))) {
        bail!("effort: the model has no such effort.");
    }
    Ok(())
}
