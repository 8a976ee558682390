//! The `init` helper: process 1 of a command's PID namespace. It confines itself, and then starts the command.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{self, Child},
    thread,
};

use rustix::{
    io::Errno,
    process::{Pid, WaitOptions, wait},
};

use super::{
    channel::{Channel, Report, Request, describe_failure},
    mounter::enter_layout,
    restrictions::restrict_process,
};

pub(crate) fn run_init() -> io::Result<()> {
    let mut channel = Channel::from_stdin()?;
    let Some(request) = channel.receive_message(None)? else { return Ok(()) };
    let Some(shell) = channel.report_start(start_command(request))? else { return Ok(()) };
    let mut watched_channel = Channel::from_stdin()?;
    thread::spawn(move || {
        watched_channel.wait_until_closed();
        process::exit(0);
    });
    let wait_status = reap_until_exit(Pid::from_child(&shell))?;
    channel.send_message(&Report::Exited { wait_status, has_left_processes: has_running_child() })
}

fn start_command(request: Request) -> io::Result<Child> {
    let (invocation, layout) = request.into_parts();
    enter_layout(&layout)?;
    restrict_process()?;
    // In this process's group, `kill -STOP 0` would reach `enter`, which is outside the namespace.
    invocation.to_command().process_group(0).spawn().map_err(describe_failure("start the shell"))
}

/// Every orphan in the namespace becomes a child of this process. Returns the wait status of `shell_id`.
fn reap_until_exit(shell_id: Pid) -> io::Result<i32> {
    loop {
        match wait(WaitOptions::empty()) {
            Ok(Some((process_id, status))) if process_id == shell_id => return Ok(status.as_raw()),
            Ok(_) | Err(Errno::INTR) => {}
            Err(error) => return Err(error.into()),
        }
    }
}

fn has_running_child() -> bool {
    loop {
        match wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            Ok(None) => return true,
            Err(_) => return false,
        }
    }
}
