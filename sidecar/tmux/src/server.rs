//! Runs commands on one tmux server.

mod socket;

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use echo_process::Program;
use echo_store::Lock;

use crate::{
    context::TmuxContext,
    error::{Result, TmuxError, bail},
};

#[derive(Clone)]
pub struct Server {
    context: TmuxContext,
    tmux_program: Arc<Program>,
    /// `None` lets tmux choose the socket.
    socket_path: Option<PathBuf>,
}

impl Server {
    /// `socket_option` is the value of `--socket`: `auto`, `isolated`, `system` or an absolute path.
    pub fn from_socket_option(context: &TmuxContext, socket_option: &str) -> Result<Self> {
        Self::new(context, socket::resolve_socket_path(socket_option)?)
    }

    pub(crate) fn new(context: &TmuxContext, socket_path: Option<PathBuf>) -> Result<Self> {
        if let Some(path) = &socket_path {
            socket::check_path_length(path)?;
        }
        let tmux_program = context
            .find_program("tmux")
            .map_err(|_| TmuxError::Failed("tmux is not installed on this system.".into()))?;
        Ok(Self { context: context.clone(), tmux_program: Arc::new(tmux_program), socket_path })
    }

    pub(crate) fn get_context(&self) -> &TmuxContext {
        &self.context
    }

    /// Returns `None` if tmux chooses the socket.
    pub fn get_socket_path(&self) -> Option<&Path> {
        self.socket_path.as_deref()
    }

    pub(crate) fn create_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.tmux_program.create_command();
        // Without `-u`, tmux prints non-ASCII characters as `_` in some locales.
        command.arg("-u");
        if let Some(path) = &self.socket_path {
            command.arg("-S").arg(path);
        }
        command.args(arguments);
        command
    }

    /// Runs tmux with `arguments`, and returns its standard output.
    pub(crate) fn run_command(&self, arguments: &[&str]) -> Result<String> {
        run_to_completion(self.create_command(arguments), None)
    }

    /// Also writes `input` to tmux's standard input. Unlike an argument, `input` has no length limit and cannot be
    /// parsed as a flag, a format or a key name.
    pub(crate) fn run_command_with_input(&self, arguments: &[&str], input: &str) -> Result<String> {
        run_to_completion(self.create_command(arguments), Some(input))
    }

    /// Acquires the lock that all echo processes share. Returns `None` if the state directory is not writable.
    ///
    /// Hold it while connecting a control client, and while creating or removing a session, a buffer or a client:
    /// tmux notifies control clients of those events, and crashes if one of them is still connecting. The lock also
    /// prevents two clients that both find no server from each starting one.
    pub(crate) fn acquire_lock(&self) -> Option<Lock> {
        self.context.get_store().acquire_lock("tmux-server").ok()
    }

    /// Returns one line for each session, or an empty string if the server is not running.
    pub fn list_sessions(&self) -> String {
        self.run_command(&["list-sessions"]).unwrap_or_default()
    }

    pub fn kill_session(&self, session_name: &str) -> Result<()> {
        let _lock_guard = self.acquire_lock();
        check_session_name(session_name)?;
        // `kill-session` fails only if the session does not exist.
        self.run_command(&["kill-session", "-t", &format!("={session_name}")]).ok();
        Ok(())
    }
}

/// Rejects the characters that tmux would replace, parse as parts of a target, or expand as a format.
pub(crate) fn check_session_name(name: &str) -> Result<()> {
    let has_valid_characters =
        name.chars().all(|character| character.is_ascii_alphanumeric() || matches!(character, '_' | '-'));
    if !has_valid_characters || name.is_empty() || name.starts_with('-') {
        bail!(Usage, "Invalid session name {name:?}: expected letters, digits, `_` and `-`, with no leading `-`.");
    }
    Ok(())
}

/// Runs a command from [`Server::create_command`], and returns its standard output.
pub(crate) fn run_to_completion(mut command: Command, input: Option<&str>) -> Result<String> {
    command.stdin(if input.is_some() { Stdio::piped() } else { Stdio::null() });
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    if let Some(mut stdin) = child.stdin.take()
        && let Some(input) = input
    {
        // A write error means that tmux has failed. Its standard error gives the better message.
        stdin.write_all(input.as_bytes()).ok();
    }
    let output = child.wait_with_output()?;
    if !output.status.success() {
        bail!(Failed, "tmux: {}", String::from_utf8_lossy(&output.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
