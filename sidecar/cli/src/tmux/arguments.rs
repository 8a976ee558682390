//! The command line of `tmux`. Its flags and defaults are those that users' scripts for codex-tmux-echo rely on.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use echo_tmux::{Key, Pattern, SubmitMode, TmuxError};

pub(super) const DEFAULT_SCRIPT: &str = "codex --no-alt-screen";
pub(super) const DEFAULT_REPORT_PREFIX: &str = "ECHO-REPORT";
pub(super) const DEFAULT_TIMEOUT_SECONDS: u64 = 600;

#[derive(Args)]
pub(crate) struct TmuxArguments {
    /// auto, isolated, system or an absolute path [default: system for dispatch and scheduler, else auto]
    #[arg(long, global = true)]
    pub(super) socket: Option<String>,
    /// [default: scheduler for scheduler, else tmux-echo]
    #[arg(long, global = true)]
    pub(super) session: Option<String>,
    /// %ID, SESSION or SESSION:WINDOW.PANE, matched exactly [default: the session]
    #[arg(long, global = true)]
    pub(super) target: Option<String>,
    #[command(subcommand)]
    pub(super) command: TmuxCommand,
}

#[derive(Subcommand)]
pub(super) enum TmuxCommand {
    /// Show the pane that this runs in, and the socket
    Whoami,
    /// Start a session
    New {
        #[arg(long)]
        dir: PathBuf,
        #[arg(long, allow_hyphen_values = true)]
        cmd: String,
        #[arg(long, value_name = "NAME=VALUE")]
        env: Vec<String>,
        #[arg(long)]
        kill_existing: bool,
    },
    /// List the sessions
    List,
    /// End a session
    Kill,
    /// Type text, then keys
    Send {
        /// `-` reads it from standard input
        #[arg(long, allow_hyphen_values = true, required_unless_present = "keys")]
        text: Option<String>,
        /// Tab, Enter, Escape, Space, Escape+Enter, C-c, C-d, C-u or C-z, with commas between
        #[arg(long, value_delimiter = ',')]
        keys: Vec<Key>,
    },
    /// Print a pane
    Capture {
        #[arg(long, default_value_t = 200)]
        lines: u32,
    },
    /// Wait until a pane shows a regex
    Wait {
        #[arg(long, allow_hyphen_values = true)]
        pattern: Pattern,
        /// In seconds
        #[arg(long, default_value_t = 15)]
        timeout: u64,
        /// Seconds between captures, if no control client can be attached
        #[arg(long, default_value_t = 0.5)]
        interval: f64,
        #[arg(long, default_value_t = 1000)]
        lines: u32,
        #[arg(long)]
        quiet: bool,
        /// Wait for this many more matches than there are now
        #[arg(long, default_value_t = 0)]
        count_increase: usize,
    },
    /// Send one line to the controller
    Report(ReportArguments),
    /// List the reports that have not been delivered
    Reports {
        /// List the delivered ones too
        #[arg(long)]
        all: bool,
        /// Try to deliver them again
        #[arg(long)]
        deliver: bool,
        #[arg(long)]
        json: bool,
    },
    /// Start a program, give it a prompt, and wait for a pattern
    Run(Box<RunArguments>),
    /// Start a Codex to dispatch from
    Scheduler {
        #[arg(long, default_value = ".")]
        workdir: PathBuf,
        #[arg(long, default_value = DEFAULT_SCRIPT)]
        cmd: String,
        #[arg(long)]
        kill_existing: bool,
    },
    /// Give a task to a new worker, and report its result to the controller
    Dispatch(Box<DispatchArguments>),
    /// Check all of this against a private tmux server, offline
    Selftest,
    /// Write the skill that teaches an agent to dispatch, and its scripts
    InstallSkill {
        /// [default: skills/codex-tmux-echo in Codex's home]
        #[arg(long)]
        dir: Option<PathBuf>,
    },
    #[command(hide = true)]
    Supervise { job: String },
    #[command(hide = true)]
    Notify { job: String, event: String },
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum SubmitKind {
    /// Leave a draft
    None,
    /// Submit to a Codex; leave anything else a draft
    Codex,
    /// Press the given keys, whatever the pane runs
    Keys,
}

#[derive(Args)]
pub(super) struct ReportArguments {
    #[arg(long, allow_hyphen_values = true)]
    pub(super) text: String,
    #[arg(long, default_value = "auto")]
    pub(super) to: String,
    /// [default: none, or for a dispatched worker what the dispatch chose]
    #[arg(long, value_enum)]
    pub(super) submit: Option<SubmitKind>,
    #[arg(long, value_delimiter = ',')]
    pub(super) keys: Vec<Key>,
    /// With `--submit keys` and no keys: press Enter
    #[arg(long)]
    pub(super) enter: bool,
    #[arg(long, default_value = "off", value_parser = ["on", "off"])]
    pub(super) clear_input: String,
    /// Fail unless the controller then shows one more match of this
    #[arg(long)]
    pub(super) progress_pattern: Option<Pattern>,
    #[arg(long, default_value_t = 12)]
    pub(super) progress_timeout: u64,
    #[arg(long, default_value_t = 800)]
    pub(super) progress_lines: u32,
}

#[derive(Args)]
pub(super) struct RunArguments {
    #[arg(long)]
    pub(super) workdir: PathBuf,
    #[arg(long)]
    pub(super) cmd: String,
    #[arg(long, allow_hyphen_values = true)]
    pub(super) prompt: String,
    /// The regex to wait for. A match in the echo of the prompt does not count
    #[arg(long, allow_hyphen_values = true)]
    pub(super) wait_pattern: Pattern,
    #[arg(long)]
    pub(super) ready_pattern: Option<Pattern>,
    /// Fail unless this shows within 10 s of the prompt
    #[arg(long)]
    pub(super) progress_pattern: Option<Pattern>,
    #[arg(long, default_value_t = 120)]
    pub(super) timeout: u64,
    /// A target, auto or none
    #[arg(long, default_value = "auto")]
    pub(super) report_to: String,
    #[arg(long, value_delimiter = ',')]
    pub(super) report_keys: Vec<Key>,
    #[arg(long, value_enum)]
    pub(super) report_submit: Option<SubmitKind>,
    #[arg(long, default_value = "strict", value_parser = ["strict", "none"])]
    pub(super) prompt_template: String,
    #[arg(long)]
    pub(super) expect_report_pattern: Option<Pattern>,
    #[arg(long, default_value_t = 90)]
    pub(super) expect_report_timeout: u64,
}

#[derive(Args)]
#[group(skip)]
pub(super) struct DispatchArguments {
    #[arg(long, allow_hyphen_values = true, conflicts_with_all = ["task_stdin", "words"])]
    pub(super) task: Option<String>,
    #[arg(long)]
    pub(super) task_stdin: bool,
    /// The task, in place of --task
    #[arg(required_unless_present_any = ["task", "task_stdin"])]
    pub(super) words: Vec<String>,
    /// Return once the worker has started, without waiting for its report
    #[arg(long)]
    pub(super) detach: bool,
    #[arg(long, default_value = ".")]
    pub(super) workdir: PathBuf,
    /// The controller's session
    #[arg(long, default_value = "auto")]
    pub(super) scheduler: String,
    /// The controller's pane
    #[arg(long, default_value = "auto")]
    pub(super) scheduler_target: String,
    #[arg(long, default_value = "auto")]
    pub(super) worker: String,
    #[arg(long, default_value = DEFAULT_SCRIPT)]
    pub(super) cmd: String,
    #[arg(long, default_value_t = DEFAULT_TIMEOUT_SECONDS)]
    pub(super) timeout: u64,
    /// Tell an agent to do the task itself
    #[arg(long, default_value = "auto", value_parser = ["auto", "off"])]
    pub(super) normalize: String,
    #[arg(long, default_value = "auto", value_parser = ["auto", "off"])]
    pub(super) preflight: String,
    /// Stop a risky task
    #[arg(long, default_value = "auto", value_parser = ["auto", "allow", "off"])]
    pub(super) risk: String,
    #[arg(long, default_value = DEFAULT_REPORT_PREFIX)]
    pub(super) report_prefix: String,
    #[arg(long, default_value = "auto", value_parser = ["auto", "draft", "send"])]
    pub(super) report_mode: String,
    /// Overrides --report-mode
    #[arg(long, value_enum)]
    pub(super) report_submit: Option<SubmitKind>,
    #[arg(long, value_delimiter = ',')]
    pub(super) report_keys: Vec<Key>,
    #[arg(long, default_value = "off", value_parser = ["on", "off"])]
    pub(super) clear_input: String,
    #[arg(long, default_value = "auto")]
    pub(super) done_marker: String,
}

/// Returns `None` if a flag's `value` is `auto`.
pub(super) fn get_explicit_value(value: &str) -> Option<&str> {
    if value == "auto" { None } else { Some(value) }
}

/// Creates an error for which the process exits with status 2.
pub(super) fn create_usage_error(message: &str) -> anyhow::Error {
    TmuxError::Usage(message.into()).into()
}

/// Returns `None` if neither `kind` nor `keys` is given. Keys can run a command, so they require a named target.
pub(super) fn resolve_submit_mode(
    kind: Option<SubmitKind>,
    keys: Vec<Key>,
    has_target: bool,
) -> Result<Option<SubmitMode>> {
    match kind {
        None if keys.is_empty() => Ok(None),
        None | Some(SubmitKind::Keys) => {
            if !has_target {
                return Err(create_usage_error("Submitting with keys can run a command, so name the target."));
            }
            Ok(Some(SubmitMode::Keys(keys)))
        }
        Some(SubmitKind::Codex) => Ok(Some(SubmitMode::ToCodex)),
        Some(SubmitKind::None) => Ok(Some(SubmitMode::Never)),
    }
}
