//! `dots_probe`.

use echo_workspace::{Effect, Tool};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{backend::describe_backends, planner::state::Planner, run::plan::describe_plan_format};

/// Call first: the plan format, models and quota.
#[derive(Deserialize, JsonSchema)]
pub(super) struct ProbeTool {}

impl Tool<Planner> for ProbeTool {
    const NAME: &str = "dots_probe";

    fn get_effect<'a>(&'a self, planner: &'a Planner) -> Effect<'a> {
        planner.create_task(async move {
            Ok(format!(
                "{}\n\n{}",
                describe_plan_format(),
                describe_backends(planner.get_dots().get_environment()).await
            ))
        })
    }
}
