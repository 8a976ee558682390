//! `run`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    commands::shell_command::{CommandOptions, ShellCommand, parse_timeout},
    error::Result,
    tools::{
        target_path::TargetPath,
        tool::{CommandTool, Effect, Tool},
    },
    workspace::Workspace,
};

/// Run a shell command on the user's machine, with no input. It sees saved files only. It runs in a sandbox: the roots
/// and the temporary folder are writable and localhost works, but there is no network, .git cannot be changed, and
/// secrets and the home folder are hidden. In its output root-N: replaces the path of a root, which the shell does not understand.
/// Use the other tools for files.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct RunTool {
    root: Option<String>,
    #[cfg_attr(windows, doc = "One line for cmd.exe.")]
    command: String,
    /// The folder to run in. Default: the root.
    path: Option<String>,
    /// Default 600, or none in the background. At most 7200.
    #[schemars(extend("exclusiveMinimum" = 0))]
    timeout_seconds: Option<f64>,
    /// Default true. false asks the user to run it outside the sandbox, as for installing packages or `git commit`.
    sandbox: Option<bool>,
    /// Why it has to leave the sandbox. The user sees this.
    reason: Option<String>,
    /// For a server or a watcher: return a jobId for `job` at once. Without it, nothing outlives the command.
    #[serde(default)]
    background: bool,
}

impl RunTool {
    /// A sandboxed command in the top directory of `root`.
    pub(super) fn from_command(root: Option<&str>, command: &str) -> Self {
        Self { root: root.map(Into::into), command: command.into(), ..Self::default() }
    }
}

impl Tool for RunTool {
    const NAME: &str = "run";

    fn describe_subject(&self) -> String {
        self.command.clone()
    }

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Command(self)
    }
}

impl CommandTool for RunTool {
    fn prepare_command(&self, workspace: &Workspace) -> Result<ShellCommand> {
        let target = TargetPath::new(self.root.as_deref(), self.path.as_deref().unwrap_or_default());
        let options = CommandOptions {
            timeout: self.timeout_seconds.map(parse_timeout).transpose()?,
            is_background: self.background,
            reason_to_leave: (self.sandbox == Some(false)).then(|| self.reason.clone().unwrap_or_default()),
        };
        ShellCommand::new(self.command.clone(), target.check_path(workspace)?, options)
    }
}
