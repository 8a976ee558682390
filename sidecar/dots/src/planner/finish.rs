//! `dots_finish`.

use echo_workspace::{Effect, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{planner::state::Planner, run::plan::check_not_blank};

/// Accept a worker's work, or with no worker end the run.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct FinishTool {
    run_id: String,
    worker: Option<String>,
    conclusion: String,
}

impl Tool<Planner> for FinishTool {
    const NAME: &str = "dots_finish";

    fn get_effect<'a>(&'a self, planner: &'a Planner) -> Effect<'a> {
        planner.create_task(async move {
            let run = planner.open_run(&self.run_id).await?;
            check_not_blank("conclusion", &self.conclusion)?;
            match &self.worker {
                Some(name) => run.update_run(|run| run.accept_worker(name, &self.conclusion)).await?,
                None => run.update_run(|run| run.conclude_run(&self.conclusion)).await?,
            }
            planner.describe_runs(Some(&self.run_id)).await
        })
    }
}
