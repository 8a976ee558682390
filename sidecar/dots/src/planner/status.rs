//! `dots_status`.

use echo_workspace::{Effect, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::planner::state::Planner;

/// The state of this chat's runs.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct StatusTool {
    run_id: Option<String>,
}

impl Tool<Planner> for StatusTool {
    const NAME: &str = "dots_status";

    fn get_effect<'a>(&'a self, planner: &'a Planner) -> Effect<'a> {
        planner.create_task(async move { planner.describe_runs(self.run_id.as_deref()).await })
    }
}
