//! The slash commands of both front ends: their table, and parsing what the user typed.

mod run;

use anyhow::{Result, bail};
use echo_chat::{Action, Direction, IMPLEMENT_COMMAND};
use schemars::JsonSchema;
use serde::Serialize;

pub(crate) use self::run::{Outcome, list_permissions, run_command, select_by_number};

const REVIEW_PROMPT: &str = "Review the uncommitted changes, or the last commit if there are none. Report defects first, \
    the most serious at the top, each with its file and line. Change nothing.";
const INIT_PROMPT: &str = "Look through this project, and write a short AGENTS.md for it, or improve the one that it \
    has: how to build and test it, its layout, and the conventions that the code does not make obvious.";

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct CommandUsage {
    pub(crate) name: &'static str,
    pub(crate) arguments: &'static str,
    pub(crate) description: &'static str,
}

const fn describe_command(name: &'static str, arguments: &'static str, description: &'static str) -> CommandUsage {
    CommandUsage { name, arguments, description }
}

pub(crate) const COMMANDS: &[CommandUsage] = &[
    describe_command("/model", "[ID [EFFORT]|default]", "List the models, or choose one"),
    describe_command("/plan", "[edit]", "Switch plan mode, or edit the plan"),
    describe_command(IMPLEMENT_COMMAND, "[PLAN]", "Carry the plan out"),
    describe_command("/diff", "", "Show this chat's changes"),
    describe_command("/review", "[FOCUS]", "Have the agent review uncommitted work"),
    describe_command("/init", "", "Have the agent write AGENTS.md"),
    describe_command("/undo", "[past]", "Undo the last turn's changes"),
    describe_command("/redo", "", "Cancel the last undo"),
    describe_command("/retry", "", "Start a failed turn again"),
    describe_command("/rewind", "[N [files]]", "Go back to before a prompt"),
    describe_command("/fork", "", "Continue in a copy of this chat"),
    describe_command("/compact", "", "Summarise the chat to free its context"),
    describe_command("/new", "", "Start another chat"),
    describe_command("/clear", "", "Replace this chat with a new one"),
    describe_command("/resume", "[ID]", "List the chats, or open one"),
    describe_command("/jobs", "[stop ID]", "List the background jobs, or stop one"),
    describe_command("/permissions", "[reset]", "List or forget the allowed commands"),
    describe_command("/withdraw", "", "Remove this chat's grants"),
    describe_command("/status", "", "Show the model, context and quota"),
    describe_command("/reconnect", "", "Connect to the agent again"),
    describe_command("/private", "", "Let echo run the server"),
    describe_command("/help", "", "List these commands"),
    describe_command("/exit", "", "Close the chat"),
    describe_command("/quit", "", "The same as /exit"),
];

pub(crate) enum Command {
    ShowHelp,
    ShowStatus,
    ListJobs,
    ListPermissions {
        should_reset: bool,
    },
    SetModel {
        model_id: String,
        effort: Option<String>,
    },
    TogglePlanning,
    WithdrawGrants,
    Rewind {
        prompt_number: String,
        undo_files: bool,
    },
    Fork,
    Resume {
        session_id: String,
    },
    /// Sends an action that starts a turn.
    StartTurn(Action),
    /// Sends an action that starts no turn.
    SendAction(Action),
    View(ViewCommand),
}

/// What each front end does in its own way.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ViewCommand {
    ListModels,
    ListPrompts,
    ListSessions,
    ShowDiff,
    NewChat,
    ClearChat,
    Exit,
}

impl Command {
    /// Whether it may open a dialog or take long, so that the front end must go on showing updates meanwhile.
    pub(crate) fn runs_in_background(&self) -> bool {
        matches!(
            self,
            Self::Fork | Self::Rewind { .. } | Self::SendAction(Action::StepHistory { .. } | Action::RunCommand { .. })
        )
    }
}

/// Returns `None` if `text` is a message, as it is if it merely starts with a path.
///
/// Text that was not `is_typed` by a person, such as a piped document, never runs a shell command, and is not checked for
/// typing errors.
pub(crate) fn parse_input(text: &str, is_typed: bool) -> Result<Option<Command>> {
    // Pasted logs start with `! ` or `!!!` and have several lines, and `![` starts an image in Markdown.
    if let Some(script) = text.trim_end().strip_prefix('!')
        && is_typed
        && !script.starts_with([' ', '\t', '!', '['])
        && !script.contains('\n')
    {
        return Ok(Some(Command::SendAction(Action::RunCommand { script: script.trim().into() })));
    }
    if !text.starts_with('/') {
        return Ok(None);
    }
    let command = parse_slash_command(text);
    if command.is_none()
        && is_typed
        && let Some(usage) = find_similar_usage(text)
    {
        bail!("Did you mean {}? To send the line as a message, start it with a space.", format_usage(usage));
    }
    Ok(command)
}

fn parse_slash_command(text: &str) -> Option<Command> {
    let words: Vec<_> = text.split_whitespace().collect();
    let rest = text.split_once(char::is_whitespace).map_or("", |(_, rest)| rest.trim());
    let send_prompt = |text: String| Command::StartTurn(Action::Send { text, queue: true, focus: None });
    let step_history = |direction| Command::SendAction(Action::StepHistory { direction });
    Some(match words[..] {
        ["/model"] => Command::View(ViewCommand::ListModels),
        ["/model", "default"] => {
            Command::SendAction(Action::SetModel { model: None, effort: None, is_unlisted: false })
        }
        ["/model", model_id] => Command::SetModel { model_id: model_id.into(), effort: None },
        ["/model", model_id, effort] => Command::SetModel { model_id: model_id.into(), effort: Some(effort.into()) },
        ["/plan"] => Command::TogglePlanning,
        ["/plan", "edit"] => Command::SendAction(Action::EditPlan),
        [IMPLEMENT_COMMAND] => Command::StartTurn(Action::Implement { plan: None }),
        [IMPLEMENT_COMMAND, ..] => Command::StartTurn(Action::Implement { plan: Some(rest.into()) }),
        ["/diff"] => Command::View(ViewCommand::ShowDiff),
        ["/review"] => send_prompt(REVIEW_PROMPT.into()),
        ["/review", ..] => send_prompt(format!("{REVIEW_PROMPT}\nFocus on: {rest}")),
        ["/init"] => send_prompt(INIT_PROMPT.into()),
        ["/undo"] => step_history(Direction::Undo),
        ["/undo", "past"] => step_history(Direction::UndoPastConflicts),
        ["/redo"] => step_history(Direction::Redo),
        ["/retry"] => Command::StartTurn(Action::Retry { reply: Default::default() }),
        ["/rewind"] => Command::View(ViewCommand::ListPrompts),
        ["/rewind", number] => Command::Rewind { prompt_number: number.into(), undo_files: false },
        ["/rewind", number, "files"] => Command::Rewind { prompt_number: number.into(), undo_files: true },
        ["/fork"] => Command::Fork,
        ["/compact"] => Command::StartTurn(Action::Compact),
        ["/new"] => Command::View(ViewCommand::NewChat),
        ["/clear"] => Command::View(ViewCommand::ClearChat),
        ["/resume"] => Command::View(ViewCommand::ListSessions),
        ["/resume", session_id] => Command::Resume { session_id: session_id.into() },
        ["/jobs"] => Command::ListJobs,
        ["/jobs", "stop", job_id] => Command::SendAction(Action::StopJob { job: job_id.into() }),
        ["/permissions"] => Command::ListPermissions { should_reset: false },
        ["/permissions", "reset"] => Command::ListPermissions { should_reset: true },
        ["/withdraw"] => Command::WithdrawGrants,
        ["/status"] => Command::ShowStatus,
        ["/reconnect"] => Command::SendAction(Action::Reconnect),
        ["/private"] => Command::SendAction(Action::UsePrivateServer),
        ["/help"] => Command::ShowHelp,
        ["/exit" | "/quit"] => Command::View(ViewCommand::Exit),
        _ => return None,
    })
}

/// Returns the command that is at most one edit away from the first word of `text`.
fn find_similar_usage(text: &str) -> Option<&'static CommandUsage> {
    let first_word = text.split_whitespace().next()?.to_lowercase();
    let get_edit_distance = |usage: &&CommandUsage| strsim::osa_distance(usage.name, &first_word);
    let is_path = first_word[1..].contains('/');
    COMMANDS.iter().min_by_key(get_edit_distance).filter(|usage| !is_path && get_edit_distance(usage) <= 1)
}

fn format_usage(usage: &CommandUsage) -> String {
    format!("{} {}", usage.name, usage.arguments).trim_end().into()
}

fn format_help() -> String {
    let lines = COMMANDS.iter().map(|usage| format!("{:<30}{}\n", format_usage(usage), usage.description));
    format!("{}{:<30}Run it as you, and attach its output", lines.collect::<String>(), "!COMMAND")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_of_the_table_parses() {
        for usage in COMMANDS {
            assert!(parse_slash_command(usage.name).is_some(), "{}", usage.name);
        }
        assert!(format_help().lines().all(|line| line.len() < 78));
    }

    #[test]
    fn paths_images_and_piped_lines_are_messages() {
        for text in [
            "/usr/bin/env fails",
            "/new/ is empty",
            "/diff.py is wrong",
            " /help",
            "![a](b.png)",
            "! Undefined",
            "!!! failed",
            "!a\nb",
        ] {
            assert!(parse_input(text, true).unwrap().is_none(), "{text}");
        }
        assert!(parse_input("!rm x", false).unwrap().is_none());
        assert!(parse_input("/undo now", true).is_err());
    }
}
