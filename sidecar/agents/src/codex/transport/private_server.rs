//! Starting a `codex app-server` that serves one chat over its pipes.

use std::{
    fs::{File, TryLockError},
    io,
    path::Path,
    time::Duration,
};

use tokio::time::{sleep, timeout};

use crate::{
    ErrorKind, Result,
    codex::settings::CodexSettings,
    line_process::{LineProcess, find_program},
};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// The process holds the start lock until [`LineProcess::release_lock`] is called or it has exited.
pub(super) async fn start_private_server(
    settings: &CodexSettings,
    directory: &Path,
    can_run_programs: bool,
    max_line_bytes: usize,
) -> Result<LineProcess> {
    let program = find_program("codex", "@openai/codex", &settings.cli_path, settings.get_token_variable()).await?;
    let mut command = program.create_command();
    command.arg("app-server").current_dir(directory);
    if !can_run_programs {
        // This removes the server's shell, whatever a thread asks for.
        command.env("CODEX_EXEC_SERVER_URL", "none");
    }
    let lock_timeout = settings.app_server.request_timeout;
    let lock = match timeout(lock_timeout, acquire_start_lock(directory)).await {
        Ok(Ok(lock)) => lock,
        Ok(Err(error)) => {
            return Err(ErrorKind::Configuration.with_message(format!("Cannot lock Codex's start.lock: {error}.")));
        }
        Err(_) => {
            let message = format!("Another echo process has been starting Codex for {lock_timeout:?}. Try again.");
            return Err(ErrorKind::Configuration.with_message(message));
        }
    };
    LineProcess::spawn_process("Codex", command, max_line_bytes, Some(lock))
}

/// A starting server refreshes an expired login, and a refresh token that two servers use is revoked
/// (openai/codex#10332). So starts are serial across echo's processes.
async fn acquire_start_lock(directory: &Path) -> io::Result<File> {
    let file = File::create(directory.join("start.lock"))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => sleep(LOCK_POLL_INTERVAL).await,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    }
}
