//! Starting git for a query.

use std::{
    env,
    io::{self, Read},
    path::Path,
    process::{Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use echo_process::ProcessTree;

/// They turn off the programs that any command runs when it reads or refreshes the index.
const SAFE_SETTINGS: [&str; 3] = ["core.fsmonitor=false", "core.hooksPath=/dev/null", "safe.bareRepository=explicit"];
/// These select the user's own configuration and installation.
const KEPT_VARIABLES: [&str; 4] = ["GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM", "GIT_CONFIG_SYSTEM", "GIT_EXEC_PATH"];

/// The command has no input, and its errors are discarded.
pub(crate) fn create_git_command(directory: &Path) -> Command {
    let mut command = echo_process::create_command("git");
    // An editor that git started inherits variables that would direct every command to that repository.
    for (name, _) in env::vars_os() {
        if name.as_encoded_bytes().starts_with(b"GIT_") && !KEPT_VARIABLES.iter().any(|kept_name| name == *kept_name) {
            command.env_remove(name);
        }
    }
    command.arg("-C").arg(directory).args(["--no-pager", "--no-optional-locks"]);
    command.args(SAFE_SETTINGS.into_iter().flat_map(|setting| ["-c", setting]));
    // A partial clone would otherwise download a missing object. An older git knows only the second variable.
    command.env("GIT_NO_LAZY_FETCH", "1").env("GIT_ALLOW_PROTOCOL", "none");
    command.stdin(Stdio::null()).stderr(Stdio::null());
    command
}

pub(crate) struct GitOutput {
    pub(crate) bytes: Vec<u8>,
    /// `None` if git was killed because it printed too much.
    pub(crate) has_succeeded: Option<bool>,
}

/// Reads at most `max_bytes` of the command's output. Fails with `TimedOut` after `timeout`.
pub(crate) fn read_limited_output(mut command: Command, max_bytes: u64, timeout: Duration) -> io::Result<GitOutput> {
    command.stdout(Stdio::piped());
    let mut process = ProcessTree::spawn_command(command)?;
    let mut output = process.take_stdout().ok_or(io::ErrorKind::BrokenPipe)?.take(max_bytes);
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        sender.send(output.read_to_end(&mut bytes).map(|_| bytes)).ok();
    });
    let bytes = receiver.recv_timeout(timeout).map_err(|_| io::ErrorKind::TimedOut)??;
    if bytes.len() as u64 == max_bytes {
        return Ok(GitOutput { bytes, has_succeeded: None });
    }
    Ok(GitOutput { bytes, has_succeeded: Some(process.wait_for_exit()?.success()) })
}
