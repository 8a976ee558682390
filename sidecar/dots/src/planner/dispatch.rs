//! `dots_dispatch`.

use echo_workspace::{Effect, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{planner::state::Planner, run::plan::check_not_blank};

/// Give a waiting worker its next turn.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct DispatchTool {
    run_id: String,
    worker: String,
    instruction: String,
    decision_id: String,
}

impl Tool<Planner> for DispatchTool {
    const NAME: &str = "dots_dispatch";

    fn get_effect<'a>(&'a self, planner: &'a Planner) -> Effect<'a> {
        planner.create_task(async move {
            let run = planner.open_run(&self.run_id).await?;
            check_not_blank("instruction", &self.instruction)?;
            run.update_run(|run| run.dispatch_instruction(&self.worker, &self.decision_id, &self.instruction)).await?;
            planner.describe_runs(Some(&self.run_id)).await
        })
    }
}
