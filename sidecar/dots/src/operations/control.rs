//! Pausing, resuming and cancelling a run.

use echo_chat::Result;
use echo_workspace::escape_to_single_line;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    error::bail,
    operations::consent::{Confirmation, describe_budget},
    registry::RunHandle,
    run::Run,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Pause,
    Resume,
    Cancel,
}

/// Only resuming needs `confirmation`.
pub async fn control_run(handle: &RunHandle, control: Control, confirmation: Confirmation) -> Result<()> {
    let run = handle.get_snapshot()?;
    run.check_unfinished()?;
    if control == Control::Resume {
        if run.is_in_progress() {
            bail!("The run is not paused, or its workers are still stopping.");
        }
        let details = format!(
            "Goal: {}\n{} turns are used. {}\n",
            escape_to_single_line(&run.get_plan().goal),
            run.get_turn_count(),
            describe_budget(run.get_plan())
        );
        confirmation.obtain_consent(handle.get_host(), &format!("Resume run {}?", run.get_id()), &details).await?;
    }
    let apply_control = |run: &mut Run| {
        // The run may have ended while the dialog was open.
        run.check_unfinished()?;
        match control {
            Control::Pause => run.pause_run("It was paused on request.".into()),
            Control::Resume => run.resume_run(),
            Control::Cancel => run.cancel_run(),
        }
        Ok(())
    };
    handle.update_run(apply_control).await
}
