//! Starts Codex, recognises its terminal interface, and sends it messages.
//!
//! Codex's screen texts change between versions, so no message is typed into a screen that is not recognised.

use std::{env, iter, ops::RangeInclusive, path::Path, process::Command, str::SplitWhitespace};

use serde::Deserialize;

use super::ScreenState;
use crate::{
    context::TmuxContext,
    error::Result,
    pane::{Pane, input::Key, snapshot::PaneSnapshot, style},
    system::{
        process::Process,
        shell::{Script, has_file_name, quote_word},
    },
};

pub(crate) const PROGRAM_NAME: &str = "codex";
pub(crate) const HOME_VARIABLE: &str = "CODEX_HOME";
/// Codex passes its prompts to the `notify` hook in one argument, and Linux limits an argument to 128 KiB.
pub(crate) const MAX_TASK_BYTES: usize = 60_000;

/// The text by which each dialog is recognised, and its description for a report.
const DIALOGS: [(&str, &str); 4] = [
    ("Trust this folder", "Codex asks whether to trust the folder"),
    ("Do you trust", "Codex asks whether to trust the folder"),
    ("Sign in with", "Codex is not logged in"),
    ("Press enter to continue", "Codex shows a dialog"),
];
const APPROVAL_TITLE: &str = "Action Required";
/// The subcommands that show no composer.
const NON_INTERACTIVE_SUBCOMMANDS: [&str; 9] =
    ["exec", "e", "app-server", "login", "mcp", "mcp-server", "queue", "review", "sandbox"];
/// The cursor's column in an empty composer.
const EMPTY_COMPOSER_COLUMN: usize = 2;
const COMPOSER_PROMPT: char = '›';
/// Separates the fields of the line below the composer, which names the model.
const STATUS_LINE_SEPARATOR: char = '·';
const ERROR_LINE_PREFIX: char = '■';
const NO_DAEMON_FLAG: &str = "--no-daemon";
/// During a turn, the pane's title starts with one of these Braille patterns.
const SPINNER_CHARACTERS: RangeInclusive<char> = '\u{2800}'..='\u{28ff}';

/// Returns the arguments of `process`, or `None` if it is not Codex.
fn parse_codex_arguments(process: &Process) -> Option<SplitWhitespace<'_>> {
    let command_line = process.get_command_line();
    // The program's path may contain spaces, so try each split. A path with a space must exist on disk.
    let mut splits =
        command_line.match_indices(' ').map(|(offset, _)| command_line.split_at(offset)).chain([(command_line, "")]);
    let is_codex = |path: &str| has_file_name(path, PROGRAM_NAME) && (!path.contains(' ') || Path::new(path).is_file());
    splits.find(|(path, _)| is_codex(path)).map(|(_, arguments)| arguments.split_whitespace())
}

/// Like [`is_in_foreground`], with a new snapshot. Returns `false` if the pane cannot be captured.
pub(crate) fn is_running_in(pane: &Pane) -> bool {
    pane.capture_snapshot(0).is_ok_and(|snapshot| is_in_foreground(pane.get_server().get_context(), &snapshot))
}

/// Whether an interactive Codex is in the pane's foreground. This checks processes and not the pane's title, because
/// the title remains after Codex is suspended.
pub(crate) fn is_in_foreground(context: &TmuxContext, snapshot: &PaneSnapshot) -> bool {
    let is_interactive = |mut arguments: SplitWhitespace| {
        arguments.next().is_none_or(|subcommand| !NON_INTERACTIVE_SUBCOMMANDS.contains(&subcommand))
    };
    Process::list_matching(context, &["-t", snapshot.tty.trim_start_matches("/dev/")])
        .iter()
        .any(|process| process.is_in_foreground() && parse_codex_arguments(process).is_some_and(is_interactive))
}

/// Returns the calling thread's id if Codex's shared daemon started this process. The daemon's tmux variables belong
/// to the pane that started the daemon, so they do not identify the caller.
pub(crate) fn find_daemon_thread_id(context: &TmuxContext) -> Option<String> {
    let thread_id = env::var("CODEX_THREAD_ID").ok()?;
    let processes = Process::list_matching(context, &["-A"]);
    let find_process = |pid| processes.iter().find(|process| process.get_pid() == pid);
    let ancestors =
        iter::successors(find_process(std::process::id()), |process| find_process(process.get_parent_pid()));
    // `take` ends the iteration if a process is listed as its own parent.
    ancestors.take(processes.len()).any(is_daemon).then_some(thread_id)
}

fn is_daemon(process: &Process) -> bool {
    !process.has_terminal()
        && parse_codex_arguments(process).is_some_and(|mut arguments| arguments.any(|word| word == "app-server"))
}

pub(crate) fn detect_screen_state(snapshot: &PaneSnapshot) -> ScreenState {
    if snapshot.title.contains(APPROVAL_TITLE) {
        return ScreenState::Dialog("Codex waits for an approval");
    }
    let Some((cursor_column, cursor_row)) = snapshot.cursor else {
        let screen_text: String =
            snapshot.styled_rows.iter().flat_map(|row| style::parse_spans(row)).map(|span| span.text).collect();
        let dialog = DIALOGS.iter().find(|(dialog_text, _)| screen_text.contains(dialog_text));
        return dialog.map_or(ScreenState::Unknown, |(_, description)| ScreenState::Dialog(description));
    };
    let Some([composer_row, rows_below @ ..]) = snapshot.styled_rows.get(cursor_row..) else {
        return ScreenState::Unknown;
    };
    // Until Codex sets a title, a trust dialog may still replace the composer. Until it shows the status line, it
    // accepts text but ignores the submit key.
    let has_started = !snapshot.title.is_empty() && rows_below.iter().any(|row| row.contains(STATUS_LINE_SEPARATOR));
    let has_placeholder = composer_row.split_once(COMPOSER_PROMPT).is_some_and(|(_, rest)| style::starts_dim(rest));
    if has_started && cursor_column == EMPTY_COMPOSER_COLUMN && has_placeholder {
        ScreenState::Ready { is_busy: snapshot.title.starts_with(|character| SPINNER_CHARACTERS.contains(&character)) }
    } else {
        ScreenState::Unknown
    }
}

pub(crate) fn find_last_error(snapshot: &PaneSnapshot) -> Option<&str> {
    snapshot.text.lines().rev().find_map(|line| line.strip_prefix(ERROR_LINE_PREFIX))
}

/// Returns a tmux format that is true while no dialog is open.
fn build_no_dialog_condition() -> String {
    format!("#{{==:#{{cursor_flag}} #{{m:*{APPROVAL_TITLE}*,#{{pane_title}}}},1 0}}")
}

/// Types `text` into the composer, if the composer is empty, no dialog is open and the tmux format `extra_condition` is
/// true. Returns whether it did.
pub(crate) fn type_message(
    pane: &Pane,
    extra_condition: Option<&str>,
    text: &str,
    should_submit: bool,
) -> Result<bool> {
    let no_dialog = build_no_dialog_condition();
    let is_composer_empty = format!("#{{==:#{{cursor_x}},{EMPTY_COMPOSER_COLUMN}}}");
    let conditions = [&no_dialog, &is_composer_empty, extra_condition.unwrap_or("1")];
    // The leading space prevents a `!` or `/` from starting a command. The trailing one prevents Tab from completing
    // the last word.
    let padded_text = format!(" {text} ");
    // Tab submits as Enter does, but during a turn it queues the message instead of steering the turn.
    let keys = if should_submit { vec![Key::new_tab()] } else { Vec::new() };
    pane.send_input_if(&conditions, &padded_text, &keys)
}

/// Presses the submit key, unless a dialog is open. Returns whether it did. An empty composer ignores the key.
pub(crate) fn press_submit_key(pane: &Pane) -> Result<bool> {
    pane.send_input_if(&[&build_no_dialog_condition()], "", &[Key::new_tab()])
}

/// Sends `text` to a thread with `codex queue`, which needs no pane. Returns whether Codex accepted it.
pub(crate) fn queue_message(context: &TmuxContext, thread_id: &str, text: &str) -> Result<bool> {
    let mut command = context.find_program(PROGRAM_NAME)?.create_command();
    command.args(["queue", &format!("--thread={thread_id}"), &format!("--message={text}")]);
    Ok(command.output()?.status.success())
}

/// Returns `None` unless `script` starts Codex directly. Otherwise returns `script` with these additions:
///
/// - the `PATH` that Codex needs;
/// - `--no-daemon`, if supported, so that Codex has the pane's environment and exits with the pane;
/// - `notify_command` as the `notify` hook.
pub(crate) fn extend_script(
    context: &TmuxContext,
    script: &Script,
    working_directory: &Path,
    notify_command: Option<&[String]>,
) -> Option<String> {
    if !script.starts_program(PROGRAM_NAME) {
        return None;
    }
    let (program, text_through_program, arguments_text) = script.split_after_program()?;
    let mut extended_script = String::new();
    // The `PATH` of an editor, or of an agent's login shell, often lacks Codex and its Node.js.
    if let Ok(codex) = context.find_program(program)
        && let Some(search_path) = get_path_override(&codex.create_command())
    {
        extended_script += &format!("env PATH={} ", quote_word(&search_path));
    }
    extended_script += text_through_program;

    // Run `--help` through a shell, because the program can be a path such as `~/bin/codex` or `./codex`.
    let mut help_command = context.create_command("/bin/sh");
    help_command.args(["-c", &format!("{extended_script} --help")]).current_dir(working_directory);
    let supports_no_daemon =
        help_command.output().is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains(NO_DAEMON_FLAG));
    if supports_no_daemon && !script.has_word(NO_DAEMON_FLAG) {
        extended_script += &format!(" {NO_DAEMON_FLAG}");
    }
    if let Some(words) = notify_command {
        extended_script += &format!(" -c {}", quote_word(&format!("notify={}", serde_json::json!(words))));
    }
    Some(extended_script + arguments_text)
}

fn get_path_override(command: &Command) -> Option<String> {
    let (_, value) = command.get_envs().find(|(name, _)| *name == "PATH")?;
    Some(value?.to_string_lossy().into_owned())
}

/// The JSON argument that Codex passes to its `notify` hook.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct NotifyEvent {
    r#type: String,
    input_messages: Vec<String>,
    last_assistant_message: Option<String>,
}

/// Returns Codex's last message, if `event_json` reports the end of the turn that `prompt` started.
pub(crate) fn parse_final_message(prompt: &str, event_json: &str) -> Option<String> {
    let event: NotifyEvent = serde_json::from_str(event_json).ok()?;
    // Compare whole messages: the hook also runs for a hidden thread that generates a title, and quotes the prompt.
    let is_draft_shown = event.input_messages.iter().any(|text| text.trim() == prompt);
    if !is_draft_shown || event.r#type != "agent-turn-complete" {
        return None;
    }
    Some(event.last_assistant_message.unwrap_or_else(|| "The turn ended with no message.".into()))
}
