//! The life of the process: its event loop, its signals, its log and its exit status.

use std::{io, time::Duration};

use anyhow::Result;
use echo_settings::LogLevel;
use echo_workspace::Environment;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

/// A command that returns `Failed` or `Paused` has already printed the reason.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exit {
    Done = 0,
    Failed = 1,
    Paused = 3,
}

impl Exit {
    pub(crate) fn from_success(has_succeeded: bool) -> Self {
        if has_succeeded { Self::Done } else { Self::Failed }
    }
}

/// Runs the event loop on this thread until `command` ends.
pub(crate) fn run_event_loop<T>(command: impl Future<Output = Result<T>>) -> Result<T> {
    // An idle thread holds memory, and starting a new one is cheap.
    let runtime =
        tokio::runtime::Builder::new_current_thread().enable_all().thread_keep_alive(Duration::from_secs(1)).build()?;
    let result = runtime.block_on(command);
    // Every child process has been killed or told to exit by now. A search that is still running need not finish.
    runtime.shutdown_background();
    echo_process::wait_for_exiting_processes();
    result
}

/// Waits for SIGTERM or SIGHUP. Child processes are in their own sessions and do not receive these signals.
pub(crate) async fn wait_for_termination() -> io::Result<()> {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let mut terminate = signal(SignalKind::terminate())?;
        let mut hangup = signal(SignalKind::hangup())?;
        tokio::select! {
            _ = terminate.recv() => Ok(()),
            _ = hangup.recv() => Ok(()),
        }
    }
    #[cfg(not(unix))]
    tokio::signal::windows::ctrl_close()?.recv().await.ok_or(io::ErrorKind::Other.into())
}

/// Runs `flush`, unless the reader of the output has stalled and the process is told to exit, or `is_terminated` already.
pub(crate) async fn flush_before_exit<T>(flush: impl Future<Output = T>, is_terminated: bool) -> Option<T> {
    const FINAL_FLUSH_TIMEOUT: Duration = Duration::from_secs(1);
    tokio::select! {
        output = flush => Some(output),
        () = tokio::time::sleep(FINAL_FLUSH_TIMEOUT), if is_terminated => None,
        _ = wait_for_termination() => None,
    }
}

/// Only echo's own crates log: libraries would print request headers.
pub(crate) fn start_logging(environment: &Environment) {
    let level = match environment.load_settings().map_or(LogLevel::Warn, |settings| settings.log_level) {
        LogLevel::Off => LevelFilter::OFF,
        LogLevel::Error => LevelFilter::ERROR,
        LogLevel::Warn => LevelFilter::WARN,
        LogLevel::Info => LevelFilter::INFO,
        LogLevel::Debug => LevelFilter::DEBUG,
    };
    let format = tracing_subscriber::fmt::layer().with_writer(io::stderr).without_time();
    tracing_subscriber::registry().with(format).with(Targets::new().with_target("echo_", level)).init();
}
