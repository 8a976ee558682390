//! `dots_start`.

use echo_workspace::{Effect, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::run::plan::Plan;
use crate::{
    operations::{consent::Confirmation, start::start_run},
    planner::state::Planner,
};

/// Propose a run. The user confirms. Then end your turn: you will be woken.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct StartTool {
    #[schemars(with = "Plan")]
    proposal: Value,
}

impl Tool<Planner> for StartTool {
    const NAME: &str = "dots_start";

    fn get_effect<'a>(&'a self, planner: &'a Planner) -> Effect<'a> {
        planner.create_task(async move {
            let run_id =
                start_run(planner.get_dots(), planner.get_chat(), &self.proposal, true, Confirmation::Ask).await?;
            planner.describe_runs(Some(&run_id)).await
        })
    }
}
