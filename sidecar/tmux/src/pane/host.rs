//! The host: the first process of each pane that echo creates.
//!
//! When a pane's first process exits, tmux discards the output that it has not read yet. The host therefore runs the
//! pane's script as a child, the guest, and exits only after tmux has read the output.

use std::{convert::Infallible, env, fs::File, io, os::unix::process::CommandExt, sync::mpsc, thread, time::Duration};

use echo_process::{create_command, get_user_shell};
use rustix::{
    io::retry_on_intr,
    process::{Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group, waitpid},
    stdio, termios,
};
use signal_hook::{consts::SIGHUP, iterator::Signals};

/// Limits the wait for tmux to close the terminal, which a background process can keep open.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// As in a shell, the exit status of a program that a signal has ended is this value plus the signal's number.
const SIGNAL_STATUS_BASE: i32 = 128;

enum HostEvent {
    GuestExited(io::Result<i32>),
    PaneClosed,
}

/// Runs `script` as tmux would, and returns its exit status once tmux has read all of its output.
pub fn run_host(script: &str) -> io::Result<i32> {
    let mut hangup_signals = Signals::new([SIGHUP])?;
    // The guest gets its own process group, because tmux names a pane's program after the foreground group's leader.
    let mut guest_command = create_command(env::current_exe()?);
    let guest_pid = Pid::from_child(&guest_command.args(["guest", "--", script]).process_group(0).spawn()?);
    // This call and the `kill_*` calls below fail only if the guest has already exited.
    termios::tcsetpgrp(stdio::stdin(), guest_pid).ok();

    let (exit_sender, events) = mpsc::channel();
    let close_sender = exit_sender.clone();
    thread::spawn(move || exit_sender.send(HostEvent::GuestExited(wait_for_exit(guest_pid))));
    thread::spawn(move || hangup_signals.forever().try_for_each(|_| close_sender.send(HostEvent::PaneClosed)));
    let Ok(HostEvent::GuestExited(exit_status)) = events.recv() else {
        // Only a pane's first process receives SIGHUP. Forward it, so that a shell can forward it to its own jobs.
        kill_process(guest_pid, Signal::HUP).ok();
        return Ok(SIGNAL_STATUS_BASE + SIGHUP);
    };

    // Release the terminal. When no process has it open, tmux reads the remaining output and closes it.
    kill_process_group(guest_pid, Signal::HUP).ok();
    let null_device = File::open("/dev/null")?;
    stdio::dup2_stdin(&null_device)?;
    stdio::dup2_stdout(&null_device)?;
    stdio::dup2_stderr(&null_device)?;
    events.recv_timeout(CLOSE_TIMEOUT).ok();
    exit_status
}

/// Replaces this process with a shell that runs `script`. It first stops until the host has made it the foreground
/// process group, because a background process cannot read the terminal.
pub fn run_guest(script: &str) -> io::Result<Infallible> {
    kill_process(getpid(), Signal::STOP)?;
    // tmux sets `SHELL` to its `default-shell`.
    Err(create_command(get_user_shell()).args(["-c", script]).exec())
}

/// Returns the guest's exit status, and resumes the guest whenever it stops.
fn wait_for_exit(guest_pid: Pid) -> io::Result<i32> {
    loop {
        if let Some((_, wait_status)) = retry_on_intr(|| waitpid(Some(guest_pid), WaitOptions::UNTRACED))? {
            if let Some(exit_status) = wait_status.exit_status() {
                return Ok(exit_status);
            }
            if let Some(signal) = wait_status.terminating_signal() {
                return Ok(SIGNAL_STATUS_BASE + signal);
            }
        }
        // The guest has stopped, either at its start or by Ctrl+Z. The pane has no shell from which to resume it.
        kill_process_group(guest_pid, Signal::CONT).ok();
    }
}
