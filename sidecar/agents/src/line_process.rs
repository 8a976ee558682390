//! A child process that speaks one message per line.

use std::{
    fs::File,
    io::{self, PipeReader},
    path::Path,
    process::{Command, ExitStatus, Stdio},
    time::Duration,
};

use echo_process::{ExitingProcess, ProcessTree, Program};
use echo_settings::expand_home;
use futures_util::StreamExt;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    process::{ChildStderr, ChildStdin, ChildStdout},
    task::JoinHandle,
    time::timeout,
};
use tokio_util::{
    bytes::Bytes,
    codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead},
};

use crate::{AgentError, ErrorKind, Result};

const MAX_STDERR_BYTES: usize = 2000;
const STDERR_TIMEOUT: Duration = Duration::from_millis(500);

/// Both agents normally exit this soon after their stdin closes.
const CLOSE_TIMEOUT: Duration = Duration::from_millis(200);

/// Dropping it closes the process's stdin, on which both agents save their state and exit. The process is killed only
/// if it still runs 10 s later.
pub(crate) struct LineProcess {
    name: &'static str,
    stdin: Option<ChildStdin>,
    stdout: FramedRead<ChildStdout, AnyDelimiterCodec>,
    stderr: Option<JoinHandle<String>>,
    /// `None` only during the drop.
    child: Option<Child>,
}

/// The parts that outlive a [`LineProcess`] while its process exits.
struct Child {
    tree: ProcessTree,
    stdout: PipeReader,
    stderr: PipeReader,
    lock: Option<File>,
}

/// Finds an agent's program, which npm has as `package`.
pub(crate) async fn find_program(
    name: &'static str,
    package: &str,
    configured_path: &str,
    token_variable: Option<&str>,
) -> Result<Program> {
    let configured_path = expand_home(configured_path);
    let token_variable = token_variable.map(str::to_owned);
    let task = tokio::task::spawn_blocking(move || {
        Program::find_executable(name, &configured_path, token_variable.as_deref())
    });
    task.await.map_err(|error| ErrorKind::Configuration.with_message(error.to_string()))?.map_err(|error| {
        let fix = format!("Install it with `npm install -g {package}`, or set providers.{name}.cli_path");
        ErrorKind::Configuration.with_message(format!("{error}. {fix}."))
    })
}

impl LineProcess {
    /// `lock` is a locked file, which stays locked until [`Self::release_lock`] or the exit of the process.
    pub(crate) fn spawn_process(
        name: &'static str,
        mut command: Command,
        max_line_bytes: usize,
        lock: Option<File>,
    ) -> Result<Self> {
        if cfg!(windows) {
            if is_batch_file_on_a_share(&command) {
                let message = format!("{name} cannot be started in a network folder. Map it to a drive letter.");
                return Err(ErrorKind::Configuration.with_message(message));
            }
            // npm's batch file would otherwise take a `node` from the working directory, which may be a project.
            command.env("NoDefaultCurrentDirectoryInExePath", "1");
        }
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let start = || -> io::Result<Self> {
            let mut tree = ProcessTree::spawn_command(command)?;
            let pipes = tree.take_stdin().zip(tree.take_stdout()).zip(tree.take_stderr());
            let ((stdin, stdout), stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
            let lines = AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), max_line_bytes);
            let child = Child { tree, stdout: duplicate_pipe(&stdout)?, stderr: duplicate_pipe(&stderr)?, lock };
            Ok(Self {
                name,
                stdin: Some(ChildStdin::from_std(stdin)?),
                stdout: FramedRead::new(ChildStdout::from_std(stdout)?, lines),
                stderr: Some(tokio::spawn(read_stderr_tail(ChildStderr::from_std(stderr)?))),
                child: Some(child),
            })
        };
        start().map_err(|error| ErrorKind::Configuration.with_message(format!("Cannot start {name}: {error}.")))
    }

    /// A failed write is not reported here, because the next read reports why the process exited.
    pub(crate) async fn send_line(&mut self, mut line: String) {
        line.push('\n');
        if let Some(stdin) = &mut self.stdin {
            stdin.write_all(line.as_bytes()).await.ok();
        }
    }

    pub(crate) fn release_lock(&mut self) {
        if let Some(lock) = self.child.as_mut().and_then(|child| child.lock.take()) {
            lock.unlock().ok();
        }
    }

    /// Safe to cancel.
    pub(crate) async fn receive_line(&mut self) -> Result<Bytes> {
        match self.stdout.next().await {
            Some(Ok(line)) => Ok(line),
            Some(Err(AnyDelimiterCodecError::MaxChunkLengthExceeded)) => {
                let limit = self.stdout.decoder().max_length();
                Err(ErrorKind::TooLarge
                    .with_message(format!("{} sent a message over the limit of {limit} bytes.", self.name)))
            }
            _ => Err(self.create_exit_error().await),
        }
    }

    async fn create_exit_error(&mut self) -> AgentError {
        let mut stderr_tail = String::new();
        if let Some(stderr) = &mut self.stderr {
            stderr_tail =
                timeout(STDERR_TIMEOUT, stderr).await.ok().and_then(|stderr_tail| stderr_tail.ok()).unwrap_or_default();
            self.stderr = None;
        }
        let status = self.wait_for_exit(Duration::from_millis(50));
        let hint = get_node_hint(status.and_then(|status| status.code()), &stderr_tail);
        let status = status.map(|status| format!(" ({status})")).unwrap_or_default();
        ErrorKind::Disconnected.with_message(format!("{} stopped{status}.{hint}\n{stderr_tail}", self.name).trim_end())
    }

    fn wait_for_exit(&mut self, timeout: Duration) -> Option<ExitStatus> {
        self.child.as_mut()?.tree.wait_with_timeout(timeout).ok()?
    }

    /// Like a drop, but waits a moment, so that the next process normally finds the saved state.
    pub(crate) async fn close_process(mut self) {
        self.stdin = None;
        let drain = async { while let Some(Ok(_)) = self.stdout.next().await {} };
        if timeout(CLOSE_TIMEOUT, drain).await.is_ok() {
            // The end of the output comes an instant before the exit.
            self.wait_for_exit(Duration::from_millis(10));
        }
    }
}

impl Drop for LineProcess {
    fn drop(&mut self) {
        self.stdin = None;
        if let Some(Child { tree, stdout, stderr, lock }) = self.child.take()
            && let Err(error) = ExitingProcess::new(tree, stdout, stderr, lock).detach_process()
        {
            tracing::warn!(%error, name = self.name, "killed a process without waiting for its exit");
        }
    }
}

#[cfg(unix)]
fn duplicate_pipe(pipe: &impl std::os::fd::AsFd) -> io::Result<PipeReader> {
    Ok(pipe.as_fd().try_clone_to_owned()?.into())
}

#[cfg(windows)]
fn duplicate_pipe(pipe: &impl std::os::windows::io::AsHandle) -> io::Result<PipeReader> {
    Ok(pipe.as_handle().try_clone_to_owned()?.into())
}

/// cmd.exe cannot start in a UNC directory, and uses the Windows directory instead.
fn is_batch_file_on_a_share(command: &Command) -> bool {
    let extension = Path::new(command.get_program()).extension().unwrap_or_default();
    ["cmd", "bat"].iter().any(|batch| extension.eq_ignore_ascii_case(batch))
        && command.get_current_dir().is_some_and(|directory| directory.to_string_lossy().starts_with(r"\\"))
}

/// Both agents are started by a Node.js script.
fn get_node_hint(exit_code: Option<i32>, stderr_tail: &str) -> &'static str {
    // The first is from `env`. The second is how cmd.exe names the missing program, in any language.
    if exit_code == Some(127) || stderr_tail.lines().next().is_some_and(|line| line.contains(r#""node""#)) {
        " It needs Node.js, which is not on the PATH."
    } else if stderr_tail.contains("SyntaxError") {
        " It needs a newer Node.js than the one on the PATH."
    } else {
        ""
    }
}

async fn read_stderr_tail(mut stderr: ChildStderr) -> String {
    let mut tail = Vec::new();
    while let Ok(1..) = stderr.read_buf(&mut tail).await {
        tail.drain(..tail.len().saturating_sub(MAX_STDERR_BYTES));
    }
    String::from_utf8_lossy(&tail).trim().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_batch_file_cannot_start_on_a_share() {
        let check =
            |program, directory| is_batch_file_on_a_share(echo_process::create_command(program).current_dir(directory));
        assert!(check(r"C:\npm\pi.CMD", r"\\server\share\app"));
        assert!(!check(r"C:\npm\pi.cmd", r"Z:\app"));
        assert!(!check(r"C:\bin\pi.exe", r"\\server\share\app"));
    }

    #[test]
    fn a_missing_node_is_named_on_every_system() {
        let from_cmd = r#"'"node"' is not recognized as an internal or external command,"#;
        assert!(get_node_hint(Some(1), from_cmd).contains("not on the PATH"));
        assert!(get_node_hint(Some(127), "env: node: No such file or directory").contains("not on the PATH"));
        assert_eq!(get_node_hint(Some(1), "Error: no such model\n    at node:internal/main"), "");
    }
}
