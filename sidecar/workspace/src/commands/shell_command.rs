//! A command whose arguments have been checked, and how a dialog shows it.

use std::time::Duration;

use echo_process::Invocation;

use crate::{
    content::disk,
    error::{IoResultExt, Result, bail},
    policy::{
        access::CheckedPath,
        approval::{Approval, ApprovalKind},
        grants::CommandKey,
    },
    text::escape::{escape_control_characters, escape_to_single_line},
    workspace::Workspace,
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const MAX_TIMEOUT_SECONDS: f64 = 7200.0;
/// cmd.exe takes 8,191 characters, which include its own path and flags.
const MAX_COMMAND_BYTES: usize = if cfg!(windows) { 8000 } else { 32 * 1024 };

pub struct ShellCommand {
    script: String,
    directory: CheckedPath,
    options: CommandOptions,
}

pub(crate) struct CommandOptions {
    pub(crate) timeout: Option<Duration>,
    pub(crate) is_background: bool,
    /// Set if the model asks to leave the sandbox. It may be empty.
    pub(crate) reason_to_leave: Option<String>,
}

/// Checks a `timeoutSeconds` argument.
pub(crate) fn parse_timeout(seconds: f64) -> Result<Duration> {
    if seconds <= 0.0 || seconds > MAX_TIMEOUT_SECONDS {
        bail!("`timeoutSeconds` must be above 0 and at most {MAX_TIMEOUT_SECONDS}, not {seconds}.");
    }
    Ok(Duration::from_secs_f64(seconds))
}

impl ShellCommand {
    pub(crate) fn new(script: String, directory: CheckedPath, options: CommandOptions) -> Result<Self> {
        if !disk::read_metadata(&directory).with_path_context(&directory)?.is_dir() {
            bail!("{directory} is not a folder.");
        }
        if script.trim().is_empty() || script.len() > MAX_COMMAND_BYTES || script.contains('\0') {
            bail!("`command` must be 1 to {MAX_COMMAND_BYTES} bytes of text.");
        }
        echo_redaction::refuse_placeholders(&script)?;
        if cfg!(windows) && script.trim().contains('\n') {
            bail!("The shell is cmd.exe, which would run the first line only. Join the lines with &&.");
        }
        Ok(Self { script, directory, options })
    }

    pub(crate) fn get_directory(&self) -> &CheckedPath {
        &self.directory
    }

    /// A background job has none unless the call sets one.
    pub(crate) fn get_timeout(&self) -> Option<Duration> {
        if self.options.is_background { self.options.timeout } else { self.options.timeout.or(Some(DEFAULT_TIMEOUT)) }
    }

    pub(crate) fn is_background(&self) -> bool {
        self.options.is_background
    }

    pub(crate) fn get_reason_to_leave(&self) -> Option<&str> {
        self.options.reason_to_leave.as_deref()
    }

    pub(crate) fn get_script(&self) -> &str {
        &self.script
    }

    /// A grant covers this exact script in this directory.
    pub(crate) fn get_grant_key(&self) -> CommandKey {
        (self.directory.get_workspace_path().clone(), self.script.clone())
    }

    pub(crate) fn build_approval(&self, workspace: &Workspace, is_sandboxed: bool) -> Approval {
        let root_name = escape_to_single_line(&workspace.get_roots().get_unique_name(self.directory.get_root()));
        let directory = if self.directory.get_relative_path().is_empty() {
            root_name
        } else if workspace.get_roots().has_multiple_roots() {
            format!("{} of {root_name}", self.directory.format_label())
        } else {
            self.directory.format_label()
        };
        // Unlike `lines`, this keeps a CR, which to a shell is part of the line.
        let lines: Vec<_> = self.script.split_terminator('\n').collect();
        // The line count reveals a command that hides its end below blank lines.
        let mut title = match lines.len() {
            1 => format!("Run in {directory}"),
            line_count => format!("Run {line_count} lines in {directory}"),
        };
        title.push_str(if is_sandboxed { ", sandboxed" } else { ", outside the sandbox" });
        if self.is_background() {
            title.push_str(", in the background");
        }
        let preview = lines.iter().map(|line| format!("$ {}\n", escape_control_characters(line))).collect();
        Approval::new(ApprovalKind::Command, title, preview)
    }

    pub(super) fn build_invocation(&self, workspace: &Workspace) -> Invocation {
        let token_variable = workspace.get_policy().get_settings().get_token_variable();
        Invocation::from_script(&self.script, self.directory.to_absolute(), token_variable)
    }
}
