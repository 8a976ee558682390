//! One command, from its start until its output is no longer needed. A foreground command is a job that is waited for.

use std::{
    fmt,
    io::{PipeReader, Read},
    ops::ControlFlow,
    path::Path,
    process::ExitStatus,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use echo_process::RunningCommand;
use parking_lot::{Condvar, Mutex};

use super::{
    output_log::{OutputLog, count_lines},
    output_text::render_output,
    shell_command::ShellCommand,
};
use crate::error::{IoResultExt, Result};

/// How often a stop, a timeout and a cancelled call are checked for.
const POLL_INTERVAL: Duration = Duration::from_millis(25);
/// A daemon that has escaped the process tree may keep the pipe open indefinitely.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const READ_BYTES: usize = 64 << 10;
/// How much of a command's output the chat shows while it runs.
const LIVE_BYTES: usize = 64 << 10;
const LAST_LINES_SHOWN: usize = 20;

#[derive(Clone, Debug)]
pub(crate) enum Ending {
    Exited { status: ExitStatus, has_left_processes: bool },
    TimedOut(Duration),
    Stopped,
    Failed(String),
}

impl Ending {
    pub(crate) fn get_exit_code(&self) -> Option<i32> {
        match self {
            Self::Exited { status, .. } => status.code(),
            _ => None,
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited { status, .. } if let Some(code) = status.code() => write!(formatter, "exit {code}"),
            Self::Exited { status, .. } => status.fmt(formatter),
            Self::TimedOut(timeout) => write!(formatter, "timed out after {} s", timeout.as_secs_f64()),
            Self::Stopped => formatter.write_str("stopped"),
            Self::Failed(message) => write!(formatter, "ended, because {message}"),
        }
    }
}

pub(crate) struct Job {
    id: String,
    script: String,
    is_background: bool,
    is_sandboxed: bool,
    should_stop: AtomicBool,
    state: Mutex<JobState>,
    state_changed: Condvar,
}

struct JobState {
    log: OutputLog,
    is_output_closed: bool,
    /// Why the output could not be stored, such as a full disk.
    log_error: Option<String>,
    /// Set once all processes have ended and the log is complete.
    ending: Option<Ending>,
}

/// Consecutive lines of output.
pub(super) struct Excerpt {
    pub(super) start_index: usize,
    /// If `is_last`, they may end with an unfinished line.
    pub(super) bytes: Vec<u8>,
    pub(super) is_last: bool,
}

impl Job {
    /// `log_directory` is for output that is too large for memory.
    pub(super) fn new(id: String, command: &ShellCommand, is_sandboxed: bool, log_directory: &Path) -> Self {
        let state =
            JobState { log: OutputLog::new(log_directory), is_output_closed: false, log_error: None, ending: None };
        Self {
            id,
            script: command.get_script().into(),
            is_background: command.is_background(),
            is_sandboxed,
            should_stop: AtomicBool::new(false),
            state: Mutex::new(state),
            state_changed: Condvar::new(),
        }
    }

    /// Reads `output` and supervises `process` on threads of their own. `on_end` runs after the job has ended.
    pub(super) fn start_threads(
        self: &Arc<Self>,
        process: Box<dyn RunningCommand>,
        output: PipeReader,
        timeout: Option<Duration>,
        on_end: impl FnOnce(&Self, &Ending) + Send + 'static,
    ) {
        let job = Arc::clone(self);
        thread::spawn(move || job.store_output(output));
        let job = Arc::clone(self);
        thread::spawn(move || {
            let ending = job.supervise_process(process, timeout);
            let mut state = job.state.lock();
            job.state_changed.wait_while_for(&mut state, |state| !state.is_output_closed, DRAIN_TIMEOUT);
            state.log.finish_last_line().ok();
            let ending = state.log_error.take().map_or(ending, Ending::Failed);
            state.ending = Some(ending.clone());
            drop(state);
            job.state_changed.notify_all();
            on_end(&job, &ending);
        });
    }

    fn store_output(&self, mut output: PipeReader) {
        let mut buffer = vec![0; READ_BYTES];
        while let Ok(length @ 1..) = output.read(&mut buffer) {
            let mut state = self.state.lock();
            if let Err(error) = state.log.append_bytes(&buffer[..length]) {
                state.log_error = Some(format!("its output could not be stored: {}", error.kind()));
                self.request_stop();
                break;
            }
            self.state_changed.notify_all();
        }
        self.state.lock().is_output_closed = true;
        self.state_changed.notify_all();
    }

    fn supervise_process(&self, mut process: Box<dyn RunningCommand>, timeout: Option<Duration>) -> Ending {
        let start_time = Instant::now();
        loop {
            match (process.wait_with_timeout(POLL_INTERVAL), timeout) {
                (Ok(Some(status)), _) => {
                    return Ending::Exited { status, has_left_processes: process.kill_processes() };
                }
                (Err(error), _) => return Ending::Failed(error.to_string()),
                _ if self.should_stop.load(Ordering::SeqCst) => return Ending::Stopped,
                (_, Some(timeout)) if start_time.elapsed() >= timeout => return Ending::TimedOut(timeout),
                _ => {}
            }
        }
    }

    pub(crate) fn get_id(&self) -> &str {
        &self.id
    }

    pub(super) fn get_script(&self) -> &str {
        &self.script
    }

    pub(crate) fn is_background(&self) -> bool {
        self.is_background
    }

    pub(crate) fn is_sandboxed(&self) -> bool {
        self.is_sandboxed
    }

    pub(crate) fn get_ending(&self) -> Option<Ending> {
        self.state.lock().ending.clone()
    }

    pub(crate) fn request_stop(&self) {
        self.should_stop.store(true, Ordering::SeqCst);
    }

    /// Stops the job as soon as `is_cancelled` returns true.
    pub(crate) fn wait_for_end(&self, is_cancelled: impl Fn() -> bool) -> Ending {
        loop {
            if is_cancelled() {
                self.request_stop();
            }
            let mut state = self.state.lock();
            self.state_changed.wait_while_for(&mut state, |state| state.ending.is_none(), POLL_INTERVAL);
            if let Some(ending) = &state.ending {
                return ending.clone();
            }
        }
    }

    /// Like [`Self::wait_for_end`], and passes the start of the output to `show_output` as it arrives, and then its end.
    pub(crate) fn stream_until_end(
        &self,
        show_output: impl Fn(&str),
        is_cancelled: impl Fn() -> bool,
    ) -> Result<Ending> {
        let mut shown_bytes = 0;
        let outcome = self.follow_output(0, |lines, _| {
            if !lines.is_empty() {
                show_output(lines);
                shown_bytes += lines.len();
            }
            if shown_bytes > LIVE_BYTES || is_cancelled() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let ending = self.wait_for_end(is_cancelled);
        let tail = self.read_tail(outcome?, LIVE_BYTES / 4)?;
        if !tail.bytes.is_empty() {
            let text = render_output(&tail.bytes);
            let start = text.rmatch_indices('\n').nth(LAST_LINES_SHOWN).map_or(0, |(offset, _)| offset + 1);
            show_output(&format!("…\n{}", &text[start..]));
        }
        Ok(ending)
    }

    /// Calls `visit` with the new finished lines from `start_index` and with the unfinished line, at least once in each
    /// poll interval, until it breaks or the output is complete. Returns the index of the first line not visited.
    pub(crate) fn follow_output(
        &self,
        mut start_index: usize,
        mut visit: impl FnMut(&str, &str) -> ControlFlow<()>,
    ) -> Result<usize> {
        loop {
            let mut state = self.state.lock();
            if state.ending.is_none() && start_index >= state.log.get_line_count() {
                self.state_changed.wait_for(&mut state, POLL_INTERVAL);
            }
            start_index = start_index.max(state.log.get_first_index());
            let lines = state.log.read_lines(start_index, 1).with_path_context("The output")?;
            start_index += count_lines(&lines);
            let is_complete = state.ending.is_some() && start_index >= state.log.get_line_count();
            let unfinished_line = render_output(state.log.get_unfinished_line());
            drop(state);
            if visit(&render_output(&lines), &unfinished_line).is_break() || is_complete {
                return Ok(start_index);
            }
        }
    }

    /// Returns the lines from `start_index`, or from the oldest one that is kept, until they have `min_bytes`.
    pub(super) fn read_output(&self, start_index: usize, min_bytes: usize) -> Result<Excerpt> {
        read_excerpt(&mut self.state.lock().log, start_index, min_bytes)
    }

    /// Returns the last lines, until they have `min_bytes` or reach `min_index`.
    pub(super) fn read_tail(&self, min_index: usize, min_bytes: usize) -> Result<Excerpt> {
        let log = &mut self.state.lock().log;
        read_excerpt(log, log.find_tail_index(min_bytes).max(min_index), usize::MAX)
    }
}

fn read_excerpt(log: &mut OutputLog, start_index: usize, min_bytes: usize) -> Result<Excerpt> {
    let start_index = start_index.clamp(log.get_first_index(), log.get_line_count());
    let mut bytes = log.read_lines(start_index, min_bytes).with_path_context("The output")?;
    let is_last = start_index + count_lines(&bytes) == log.get_line_count();
    if is_last {
        bytes.extend_from_slice(log.get_unfinished_line());
    }
    Ok(Excerpt { start_index, bytes, is_last })
}
