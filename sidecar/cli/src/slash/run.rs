//! Running a slash command, as far as that is the same in both front ends.

use anyhow::{Context, Result, bail};
use echo_chat::{Action, ChatHandle, Response, run_blocking};
use echo_workspace::{Workspace, escape_to_single_line};

use super::{Command, ViewCommand, format_help};

const REWIND_NOTICE: &str = "The turns that were removed are kept as another chat, \"Before rewind\".";

/// What is left for the front end to do.
pub(crate) enum Outcome {
    Done,
    TurnStarted,
    ShowText(String),
    OpenChat { session_id: String },
    View(ViewCommand),
}

pub(crate) async fn run_command(chat: ChatHandle, command: Command) -> Result<Outcome> {
    let text = match command {
        Command::View(command) => return Ok(Outcome::View(command)),
        Command::Resume { session_id } => return Ok(Outcome::OpenChat { session_id }),
        Command::Fork => {
            let response = chat.send_action(Action::Fork { reply: Default::default() }).await?;
            let Response::Text(session_id) = response else { bail!("The fork has no session id.") };
            return Ok(Outcome::OpenChat { session_id });
        }
        Command::StartTurn(action) => {
            chat.send_action(action).await?;
            return Ok(Outcome::TurnStarted);
        }
        Command::SendAction(action) => {
            chat.send_action(action).await?;
            return Ok(Outcome::Done);
        }
        Command::SetModel { model_id, effort } => {
            let warning = check_model_listed(&chat, &model_id, effort.as_deref()).await;
            chat.send_action(Action::SetModel { model: Some(model_id), effort, is_unlisted: warning.is_some() })
                .await?;
            return Ok(warning.map_or(Outcome::Done, Outcome::ShowText));
        }
        Command::ShowHelp => format_help(),
        Command::ShowStatus => chat.get_status().await?.line,
        Command::ListJobs => {
            let jobs = chat.get_status().await?.jobs;
            join_lines(jobs.iter().map(|job| format!("{}  {}", job.id, job.command)).collect(), "No job is running.")
        }
        Command::ListPermissions { should_reset } => {
            let workspace = chat.load_workspace().await?;
            let lines = run_blocking(move || list_permissions(&workspace, should_reset)).await?;
            join_lines(lines, "Nothing is remembered, so each command asks.")
        }
        Command::TogglePlanning => {
            let was_planning = chat.get_status().await?.is_planning;
            chat.send_action(Action::SetPlanning { on: !was_planning }).await?;
            if was_planning { "Plan mode is off." } else { "Plan mode is on." }.into()
        }
        Command::WithdrawGrants => {
            chat.send_action(Action::WithdrawGrants).await?;
            "Edits and commands ask again, except for what /permissions lists.".into()
        }
        Command::Rewind { prompt_number, undo_files } => {
            rewind_to_prompt(&chat, &prompt_number, undo_files).await?;
            REWIND_NOTICE.into()
        }
    };
    Ok(Outcome::ShowText(text))
}

/// Returns one line for each permission of `workspace`. If `should_reset`, they are first forgotten. Blocks.
pub(crate) fn list_permissions(workspace: &Workspace, should_reset: bool) -> echo_chat::Result<Vec<String>> {
    if should_reset {
        workspace.get_permissions().reset_permissions()?;
    }
    let permissions = workspace.get_permissions().list_permissions()?;
    Ok(permissions
        .iter()
        .map(|(root_name, permission)| escape_to_single_line(&format!("{root_name}: {permission}")))
        .collect())
}

fn join_lines(lines: Vec<String>, text_if_empty: &str) -> String {
    if lines.is_empty() { text_if_empty.into() } else { lines.join("\n") }
}

/// Returns a warning and no error, because an unlisted model can exist, for example with the user's own provider.
async fn check_model_listed(chat: &ChatHandle, model_id: &str, effort: Option<&str>) -> Option<String> {
    let models = chat.list_models().await.ok()?;
    let Some(model) = models.iter().find(|model| model.id == model_id) else {
        return Some(format!("{model_id} is not in the list that /model shows, so it may fail."));
    };
    let effort = effort.filter(|effort| !model.efforts.iter().any(|listed_effort| listed_effort == effort))?;
    Some(format!("{model_id} lists only these efforts, so {effort} may fail: {}", model.efforts.join(" ")))
}

async fn rewind_to_prompt(chat: &ChatHandle, prompt_number: &str, undo_files: bool) -> Result<()> {
    let Response::PastPrompts(prompts) = chat.send_action(Action::PastPrompts { reply: Default::default() }).await?
    else {
        bail!("The chat has no prompts.")
    };
    let prompt = select_by_number(&prompts, prompt_number).with_context(|| {
        format!("Invalid prompt number {prompt_number:?}: expected one of the {} that /rewind lists.", prompts.len())
    })?;
    chat.send_action(Action::Rewind { turn: prompt.turn.clone(), undo_files }).await?;
    Ok(())
}

/// Returns the item whose one-based number is `number_text`.
pub(crate) fn select_by_number<'a, T>(items: &'a [T], number_text: &str) -> Option<&'a T> {
    items.get(number_text.parse::<usize>().ok()?.checked_sub(1)?)
}
