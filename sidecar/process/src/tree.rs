//! A child process together with everything that it starts.

use std::{
    ffi::OsStr,
    io,
    path::Path,
    process::{Child, ChildStderr, ChildStdin, ChildStdout, Command, ExitStatus, Stdio},
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::{Duration, Instant},
};

use process_wrap::std::{ChildWrapper, CommandWrap};

const MARKER_VARIABLE: &str = "ECHO_PROCESS_TREE";
#[cfg(windows)]
const CREATE_NO_WINDOW: u32 = 0x0800_0000;

/// A command for which Windows opens no console. Clippy rejects `Command::new` everywhere else.
pub fn create_command(program: impl AsRef<OsStr>) -> Command {
    #[expect(clippy::disallowed_methods)]
    #[cfg_attr(not(windows), expect(unused_mut))]
    let mut command = Command::new(program);
    #[cfg(windows)]
    std::os::windows::process::CommandExt::creation_flags(&mut command, CREATE_NO_WINDOW);
    command
}

/// A command with every process that it has started. Dropping it kills them.
pub trait RunningCommand: Send {
    /// Returns the exit status of the first process, or `None` if it still runs after `timeout`.
    fn wait_with_timeout(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>>;

    /// Kills all processes. Returns whether the first one had exited and left others running, where that is known.
    fn kill_processes(self: Box<Self>) -> bool;
}

/// Dropping it kills the whole tree, with one exception: on Unix, if the first process has already exited, processes
/// that have left its session, such as daemons, keep running.
#[derive(Debug)]
pub struct ProcessTree {
    child: Box<dyn ChildWrapper>,
    /// The value of [`MARKER_VARIABLE`] that its processes inherit. If `None`, only the process group is killed.
    marker: Option<String>,
    watchdog: Option<Child>,
}

impl ProcessTree {
    /// Starts `command` detached from the user's terminal: in a new Unix session, or in a Windows job with no console.
    pub fn spawn_command(mut command: Command) -> io::Result<Self> {
        static SPAWN_COUNT: AtomicU64 = AtomicU64::new(0);
        let marker = format!("{}-{}", std::process::id(), SPAWN_COUNT.fetch_add(1, Ordering::Relaxed));
        command.env(MARKER_VARIABLE, &marker);
        let mut command = CommandWrap::from(command);
        #[cfg(unix)]
        command.wrap(process_wrap::std::ProcessSession);
        #[cfg(windows)]
        {
            use process_wrap::std::{CreationFlags, JobObject, KillOnDrop};
            // With `KillOnDrop` the system ends the job even if this process is killed.
            command.wrap(CreationFlags(CREATE_NO_WINDOW)).wrap(KillOnDrop).wrap(JobObject);
        }
        command.spawn().map(|child| Self { child, marker: Some(marker), watchdog: None })
    }

    /// Starts `helper watch`, which kills the tree if this process ends without doing so. A Windows job needs none.
    pub(crate) fn attach_watchdog(&mut self, helper: &Path) -> io::Result<()> {
        let mut command = create_command(helper);
        command.arg("watch").arg(self.child.id().to_string()).args(&self.marker);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // A signal for this process's group must not reach it.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        if cfg!(unix) {
            self.watchdog = Some(command.spawn()?);
        }
        Ok(())
    }

    pub fn get_process_id(&self) -> u32 {
        self.child.id()
    }

    #[cfg(unix)]
    pub(crate) fn get_marker(&self) -> &str {
        self.marker.as_deref().unwrap_or_default()
    }

    pub fn take_stdin(&mut self) -> Option<ChildStdin> {
        self.child.stdin().take()
    }

    pub fn take_stdout(&mut self) -> Option<ChildStdout> {
        self.child.stdout().take()
    }

    pub fn take_stderr(&mut self) -> Option<ChildStderr> {
        self.child.stderr().take()
    }

    /// Waits for the exit, then kills only the process group, which avoids a scan of all processes. Do not use it for a
    /// shell, whose jobs can be in other process groups.
    pub fn wait_for_exit(mut self) -> io::Result<ExitStatus> {
        self.marker = None;
        self.child.inner_mut().wait()
    }

    /// Returns the exit status of the first process, or `None` if it still runs after `timeout`.
    pub fn wait_with_timeout(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        let start_time = Instant::now();
        loop {
            // The wrapper of a Windows job would wait for all of its processes.
            let status = if cfg!(windows) { self.child.inner_mut().try_wait()? } else { self.child.try_wait()? };
            if status.is_some() || start_time.elapsed() >= timeout {
                return Ok(status);
            }
            thread::sleep(Duration::from_millis(1));
        }
    }

    /// Returns whether the first process had exited and left others running.
    fn kill_marked_processes(&mut self) -> bool {
        #[cfg(unix)]
        if let Some(marker) = self.marker.take() {
            let is_running = matches!(self.child.try_wait(), Ok(None));
            return kill_descendants(self.child.id(), &marker, is_running) > 0 && !is_running;
        }
        false
    }
}

impl RunningCommand for ProcessTree {
    fn wait_with_timeout(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        Self::wait_with_timeout(self, timeout)
    }

    fn kill_processes(mut self: Box<Self>) -> bool {
        self.kill_marked_processes()
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        self.kill_marked_processes();
        // This fails when the group is already empty.
        self.child.start_kill().ok();
        self.child.wait().ok();
        if let Some(watchdog) = &mut self.watchdog {
            watchdog.kill().ok();
            watchdog.wait().ok();
        }
    }
}

/// The body of `echo-sidecar watch`. Its stdin is a pipe that closes when its parent ends.
#[cfg(unix)]
pub fn run_watchdog(leader_id: u32, marker: &str) {
    io::copy(&mut io::stdin(), &mut io::sink()).ok();
    kill_descendants(leader_id, marker, true);
}

/// Kills the session of process `leader_id`. If that `is_running`, also kills its descendants outside the session:
/// nothing can leave a Windows job, but a Unix process can leave its group, its session and its parent.
/// Returns the number of killed processes.
#[cfg(unix)]
pub(crate) fn kill_descendants(leader_id: u32, marker: &str, is_running: bool) -> usize {
    use std::iter;
    use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

    let environment = if is_running { UpdateKind::Always } else { UpdateKind::Never };
    let Ok(mut system) = System::new() else { return 0 };
    let details = ProcessRefreshKind::nothing().without_tasks().with_environ(environment);
    system.refresh_processes_specifics(ProcessesToUpdate::All, false, details);

    let leader = Pid::from_u32(leader_id);
    let processes = system.processes();
    let entry = format!("{MARKER_VARIABLE}={marker}");
    let has_marker = |process: &Process| process.environ().iter().any(|other| *other == *entry);
    let list_ancestors = |process| {
        iter::successors(Some(process), |child: &&Process| processes.get(&child.parent()?)).take(processes.len())
    };
    let mut descendants: Vec<_> = processes.values().collect();
    descendants.retain(|process| {
        process.session_id() == Some(leader)
            || is_running && (has_marker(process) || list_ancestors(process).any(|ancestor| ancestor.pid() == leader))
    });
    // Kill parents first. Otherwise a shell would see its command exit and start the next one.
    descendants.sort_by_cached_key(|process| list_ancestors(process).count());
    for process in &descendants {
        process.kill();
    }
    descendants.iter().filter(|process| process.status() != ProcessStatus::Zombie).count()
}
