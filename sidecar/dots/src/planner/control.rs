//! `dots_control`.

use echo_chat::Result;
use echo_workspace::{Effect, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    operations::{
        consent::{Confirmation, describe_budget},
        control::control_run,
    },
    planner::state::Planner,
    registry::RunHandle,
    run::plan::{Plan, Quota, parse_json_value},
};

/// Pause, resume or cancel a run, or change its budget.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ControlTool {
    run_id: String,
    #[schemars(extend("enum" = ["pause", "resume", "cancel", "budget"]))]
    action: String,
    budget: Option<Budget>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Budget {
    stop_at_left_percent: Option<f64>,
    bucket: Option<String>,
    #[schemars(range(min = 1))]
    window_minutes: Option<u64>,
    #[schemars(range(min = 1))]
    max_turns: Option<u64>,
}

impl Tool<Planner> for ControlTool {
    const NAME: &str = "dots_control";

    fn get_effect<'a>(&'a self, planner: &'a Planner) -> Effect<'a> {
        planner.create_task(async move {
            let run = planner.open_run(&self.run_id).await?;
            if self.action == "budget" {
                set_budget(&run, self.budget.as_ref().ok_or("budget is missing.")?).await?;
            } else {
                control_run(&run, parse_json_value(&json!(self.action))?, Confirmation::Ask).await?;
            }
            planner.describe_runs(Some(&self.run_id)).await
        })
    }
}

/// Leaves the run paused, so that resuming needs its own confirmation.
async fn set_budget(handle: &RunHandle, budget: &Budget) -> Result<()> {
    let run = handle.get_snapshot()?;
    run.check_unfinished()?;
    let old_plan = run.get_plan();
    let max_turns = budget.max_turns.unwrap_or(old_plan.max_turns);
    let quota = Quota {
        stop_at_left_percent: budget.stop_at_left_percent.or(old_plan.quota.stop_at_left_percent),
        bucket: budget.bucket.clone().or(old_plan.quota.bucket.clone()),
        window_minutes: budget.window_minutes.or(old_plan.quota.window_minutes),
    };
    let new_plan = Plan { max_turns, quota, ..old_plan.clone() };
    new_plan.validate_plan()?;
    let title = format!("Change the budget of run {}?", run.get_id());
    let details = format!("-{}\n+{}\n", describe_budget(old_plan), describe_budget(&new_plan));
    Confirmation::Ask.obtain_consent(handle.get_host(), &title, &details).await?;
    handle.update_run(|run| run.set_budget(new_plan.max_turns, new_plan.quota)).await
}
