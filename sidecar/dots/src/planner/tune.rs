//! `dots_tune`.

use echo_chat::Result;
use echo_workspace::{Effect, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    backend::{check_model, query_backend},
    operations::consent::{Confirmation, describe_worker},
    planner::state::Planner,
    registry::RunHandle,
    run::plan::{Sandbox, TIMEOUTS_MS, WorkerSpec, check_range},
};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(description = "Change a worker.")]
pub(super) struct TuneTool {
    run_id: String,
    worker: String,
    model: Option<String>,
    effort: Option<String>,
    #[schemars(range(min = 1))]
    timeout_ms: Option<u64>,
    #[schemars(range(min = 1))]
    max_tokens: Option<u64>,
    /// "read-only", "workspace-write", or empty for no change.
    #[schemars(with = "Option<String>")]
    sandbox: Option<Sandbox>,
}

impl Tool<Planner> for TuneTool {
    const NAME: &str = "dots_tune";

    fn get_effect<'a>(&'a self, planner: &'a Planner) -> Effect<'a> {
        planner.create_task(async move {
            let run = planner.open_run(&self.run_id).await?;
            self.tune_worker(&run).await?;
            planner.describe_runs(Some(&self.run_id)).await
        })
    }
}

impl TuneTool {
    /// Applies from the worker's next turn. A value beyond the confirmed plan needs a new confirmation.
    async fn tune_worker(&self, handle: &RunHandle) -> Result<()> {
        let run = handle.get_snapshot()?;
        run.check_unfinished()?;
        let index = run.find_worker_index(&self.worker)?;
        let old_spec = run.get_worker_spec(index);
        let new_spec = self.build_spec(old_spec);
        let mut plan = run.get_plan().clone();
        plan.workers[index] = new_spec.clone();
        check_range("timeoutMs", plan.get_timeout_ms(&new_spec), TIMEOUTS_MS)?;
        plan.validate_plan()?;
        check_model(&new_spec, &query_backend(handle.get_environment(), new_spec.backend).await?.models)?;

        let is_allowed_model = new_spec.model == old_spec.model
            || new_spec.model.as_ref().is_some_and(|model| plan.allowed_models.contains(model));
        let exceeds_plan = !is_allowed_model
            || plan.get_timeout_ms(&new_spec) > plan.get_timeout_ms(old_spec)
            || new_spec.sandbox > old_spec.sandbox
            || new_spec.max_tokens > old_spec.max_tokens;
        if exceeds_plan {
            let workspace = handle.get_host().load_workspace().await?;
            let title = format!("Change worker {} to this?", new_spec.name);
            let details = describe_worker(&plan, &new_spec, &workspace, &run.get_worker(index).directory);
            Confirmation::Ask.obtain_consent(handle.get_host(), &title, &details).await?;
        }
        handle.update_run(|run| run.replace_worker_spec(index, new_spec)).await
    }

    fn build_spec(&self, old_spec: &WorkerSpec) -> WorkerSpec {
        let mut spec = old_spec.clone();
        spec.model = self.model.clone().or(spec.model);
        spec.effort = self.effort.clone().or(spec.effort);
        spec.timeout_ms = self.timeout_ms.or(spec.timeout_ms);
        spec.max_tokens = self.max_tokens.unwrap_or(spec.max_tokens);
        spec.sandbox = self.sandbox.unwrap_or(spec.sandbox);
        if spec.sandbox == Sandbox::ReadOnly {
            spec.allowed_commands.clear();
        }
        spec
    }
}
