//! Gives a process time to exit by itself, without delaying echo.
//!
//! An agent that is killed while it refreshes a login loses the rotated token, which logs the user out of that agent.

use std::{
    fs::File,
    io::{self, PipeReader},
    thread,
    time::Duration,
};

use crate::ProcessTree;

const EXIT_TIMEOUT: Duration = Duration::from_secs(10);

/// A process whose stdin has been closed.
pub struct ExitingProcess {
    tree: ProcessTree,
    /// Both pipes stay open until it has exited, because a write to a closed pipe can crash it.
    stdout: PipeReader,
    stderr: PipeReader,
    /// A locked file, to be released when it has exited.
    lock: Option<File>,
}

impl ExitingProcess {
    pub fn new(tree: ProcessTree, stdout: PipeReader, stderr: PipeReader, lock: Option<File>) -> Self {
        Self { tree, stdout, stderr, lock }
    }
}

#[cfg(unix)]
pub use unix::{run_reaper, wait_for_exiting_processes};

#[cfg(unix)]
mod unix {
    use std::{env, process::Stdio, time::Instant};

    use rustix::process::{Pid, test_kill_process};

    use super::{Duration, EXIT_TIMEOUT, ExitingProcess, ProcessTree, io, thread};
    use crate::{create_command, tree::kill_descendants};

    const POLL_INTERVAL: Duration = Duration::from_millis(10);

    impl ExitingProcess {
        /// Returns at once. The process is killed unless it exits within 10 s.
        ///
        /// echo may exit first, so a separate process, `echo-sidecar reap`, holds the pipes and enforces the timeout.
        pub fn detach_process(self) -> io::Result<()> {
            let Self { mut tree, stdout, stderr, lock } = self;
            if tree.wait_with_timeout(Duration::ZERO)?.is_some() {
                return Ok(());
            }
            let mut command = create_command(env::current_exe()?);
            command.arg("reap").arg(tree.get_process_id().to_string()).arg(tree.get_marker());
            // The standard streams are the only descriptors that safe Rust can pass on. The reaper writes to none.
            command.stdin(stdout).stdout(lock.map_or(Stdio::null(), Stdio::from)).stderr(stderr);
            let reaper = ProcessTree::spawn_command(command);
            thread::spawn(move || {
                // Also covers a reaper that did not start, as when an upgrade has replaced this executable.
                tree.wait_with_timeout(EXIT_TIMEOUT).ok();
                drop(tree);
                reaper.and_then(ProcessTree::wait_for_exit)
            });
            Ok(())
        }
    }

    /// The body of `echo-sidecar reap`. Its stdin is the stdout of process `process_id`.
    pub fn run_reaper(process_id: u32, marker: &str) {
        let Some(pid) = i32::try_from(process_id).ok().and_then(Pid::from_raw) else { return };
        thread::spawn(|| {
            // The pipe is non-blocking, so a read fails while it is empty.
            while io::copy(&mut io::stdin(), &mut io::sink()).is_err() {
                thread::sleep(POLL_INTERVAL);
            }
        });
        let deadline = Instant::now() + EXIT_TIMEOUT;
        while test_kill_process(pid).is_ok() {
            if Instant::now() >= deadline {
                kill_descendants(process_id, marker, true);
                return;
            }
            thread::sleep(POLL_INTERVAL);
        }
        kill_descendants(process_id, marker, false);
    }

    /// There is nothing to wait for, as each reaper outlives echo.
    pub fn wait_for_exiting_processes() {}
}

#[cfg(windows)]
pub use windows::wait_for_exiting_processes;

#[cfg(windows)]
mod windows {
    use std::{sync::Mutex, thread::JoinHandle};

    use super::{EXIT_TIMEOUT, ExitingProcess, io, thread};

    static WAITING_THREADS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

    impl ExitingProcess {
        /// Returns at once. The process is killed unless it exits within 10 s.
        pub fn detach_process(self) -> io::Result<()> {
            let Self { mut tree, mut stdout, stderr, lock } = self;
            thread::spawn(move || io::copy(&mut stdout, &mut io::sink()));
            let waiting_thread = thread::spawn(move || {
                tree.wait_with_timeout(EXIT_TIMEOUT).ok();
                drop((tree, stderr, lock));
            });
            if let Ok(mut threads) = WAITING_THREADS.lock() {
                threads.retain(|thread| !thread.is_finished());
                threads.push(waiting_thread);
            }
            Ok(())
        }
    }

    /// Must be called before echo exits, because Windows then kills the job object of each child.
    pub fn wait_for_exiting_processes() {
        let Ok(mut threads) = WAITING_THREADS.lock() else { return };
        for thread in threads.drain(..) {
            thread.join().ok();
        }
    }
}
