//! The confirmations of a run, and the text that they show.

use std::{fmt::Write, path::Path};

use echo_chat::{ChatHandle, Result};
use echo_workspace::{Workspace, format_count};

use crate::{
    error::bail,
    run::plan::{Plan, Sandbox, WorkerSpec},
};

/// How to confirm a step that costs money or extends a worker's permissions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confirmation {
    /// The user is asked in the run's chat.
    Ask,
    /// The user's own command or click is the confirmation.
    Given,
}

impl Confirmation {
    pub(crate) async fn obtain_consent(self, host: &ChatHandle, title: &str, details: &str) -> Result<()> {
        if self == Self::Ask && !host.request_consent(title, details).await {
            bail!("The user did not confirm, so nothing was started or changed.");
        }
        Ok(())
    }
}

/// Indents the planner's text, so that it cannot be mistaken for a line that echo wrote.
fn indent_text(text: &str) -> String {
    text.trim().replace('\n', "\n    | ")
}

pub(crate) fn describe_cost(plan: &Plan) -> String {
    format!(
        "They take up to {}, which use your subscription's quota, credits or API billing. Supervising them takes \
         turns of this chat too. A quota threshold is checked now and then, so it is not a hard cap.\n",
        format_count(plan.max_turns as usize, "model turn", "model turns")
    )
}

pub(crate) fn describe_goal(plan: &Plan) -> String {
    format!("Goal: {}\nPlan: {}\n", indent_text(&plan.goal), indent_text(&plan.plan))
}

pub(crate) fn describe_worker(plan: &Plan, worker: &WorkerSpec, workspace: &Workspace, directory: &Path) -> String {
    let workspace_path = workspace.get_policy().find_workspace_path(directory).map_or_default(|path| path.to_string());
    let access = if worker.sandbox == Sandbox::ReadOnly { "reads" } else { "changes files, without asking, in" };
    let mut text = format!("\n{} ({}): {access} {workspace_path}", worker.name, worker.backend);
    text.push_str(if worker.isolation.is_some() { ", in a git worktree of its own\n" } else { "\n" });
    let seconds = plan.get_timeout_ms(worker) / 1000;
    let model = [&worker.model, &worker.effort].into_iter().flatten().cloned().collect::<Vec<_>>().join(" ");
    writeln!(text, "  Role: {}\n  Task: {}", indent_text(&worker.role), indent_text(&worker.instruction)).ok();
    let model = if model.is_empty() { "the default model" } else { &model };
    writeln!(text, "  Uses {model}, {seconds} s a turn, and without a quota {} tokens", worker.max_tokens).ok();
    if !worker.depends_on.is_empty() {
        writeln!(text, "  After: {}", worker.depends_on.join(", ")).ok();
    }
    text.extend(worker.allowed_commands.iter().map(|command| format!("$ {}\n", indent_text(command))));
    if worker.existing_thread_id.is_some() {
        let backend_name = worker.backend.get_display_name();
        writeln!(
            text,
            "⚠ It goes on with another client's thread under {backend_name}'s own sandbox, on the server's disk. \
             echo's deny list, approvals, review and undo do not apply to it."
        )
        .ok();
    }
    if !worker.allowed_commands.is_empty() && worker.isolation.is_none() {
        text.push_str("  It has no worktree, so each of these asks you first.\n");
    } else if !worker.allowed_commands.is_empty() {
        text.push_str(
            "⚠ These run unasked in the sandbox, which has no network and hides secrets. With no sandbox they ask.\n",
        );
    }
    text
}

pub(crate) fn describe_budget(plan: &Plan) -> String {
    let quota = &plan.quota;
    let mut text = format!("At most {} turns. ", plan.max_turns);
    match quota.stop_at_left_percent {
        Some(percent) => write!(text, "Pauses at {percent}% left").ok(),
        None => write!(text, "No quota threshold").ok(),
    };
    if let Some(minutes) = quota.window_minutes {
        write!(text, " in the {minutes}-minute window").ok();
    }
    if let Some(bucket) = &quota.bucket {
        write!(text, " of {bucket:?}").ok();
    }
    if !plan.allowed_models.is_empty() {
        write!(text, ". May switch to {:?}", plan.allowed_models).ok();
    }
    text + "."
}
