//! A command that runs with no terminal and no input, as data, so that a sandbox can run it too.

use std::{
    ffi::OsString,
    io::{self, PipeWriter},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use crate::{ProcessTree, RunningCommand, Variables, create_command, get_user_shell, read_user_variables};

/// With these, no program waits for an editor, a pager or a password, and Python prints each line at once.
const BATCH_VARIABLES: [(&str, &str); 11] = [
    ("EDITOR", "true"),
    ("VISUAL", "true"),
    ("GIT_EDITOR", "true"),
    ("GIT_SEQUENCE_EDITOR", "true"),
    ("PAGER", "cat"),
    ("GH_PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("PYTHONUNBUFFERED", "1"),
    ("TERM", "dumb"),
];

/// Models write for bash. `PATH` is not searched, because it may include a directory of the project.
const BASH_PATHS: [&str; 4] = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash", "/run/current-system/sw/bin/bash"];

#[derive(Clone, Debug)]
pub struct Invocation {
    pub program: OsString,
    /// On Windows, they are passed on without quoting.
    pub arguments: Vec<OsString>,
    /// The whole environment.
    pub variables: Variables,
    pub directory: PathBuf,
}

impl Invocation {
    /// Runs `script` in a POSIX shell or in cmd.exe, with the user's variables except `excluded_variable`.
    pub fn from_script(script: &str, directory: PathBuf, excluded_variable: Option<&str>) -> Self {
        let mut variables = read_user_variables(excluded_variable);
        variables.extend(BATCH_VARIABLES.map(|(name, value)| (name.into(), value.into())));
        let arguments = if cfg!(windows) {
            vec![format!("/d /s /c \"{script}\"").into()]
        } else {
            vec!["-c".into(), script.into()]
        };
        Self { program: find_script_shell(), arguments, variables, directory }
    }

    /// The command has no input.
    pub fn to_command(&self) -> Command {
        let mut command = create_command(&self.program);
        #[cfg(unix)]
        command.args(&self.arguments);
        #[cfg(windows)]
        for argument in &self.arguments {
            std::os::windows::process::CommandExt::raw_arg(&mut command, argument);
        }
        command.env_clear().envs(&self.variables).current_dir(&self.directory).stdin(Stdio::null());
        command
    }

    /// Both output streams go to `output`. With the path of `echo-sidecar` as `helper`, the processes end even if this
    /// process is killed.
    pub fn spawn_process(&self, output: PipeWriter, helper: Option<&Path>) -> io::Result<Box<dyn RunningCommand>> {
        let mut command = self.to_command();
        command.stdout(output.try_clone()?).stderr(output);
        let mut tree = ProcessTree::spawn_command(command)?;
        if let Some(helper) = helper {
            tree.attach_watchdog(helper)?;
        }
        Ok(Box::new(tree))
    }
}

fn find_script_shell() -> OsString {
    if cfg!(windows) {
        return get_user_shell();
    }
    BASH_PATHS.into_iter().find(|path| Path::new(path).is_file()).unwrap_or("/bin/sh").into()
}

/// Returns the shell and the system in which scripts run, such as `bash on linux`.
pub fn describe_shell() -> String {
    let shell = PathBuf::from(find_script_shell());
    format!("{} on {}", shell.file_name().unwrap_or_default().display(), std::env::consts::OS)
}
