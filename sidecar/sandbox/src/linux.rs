//! The Linux backend, which needs no privilege and no other program.
//!
//! ```text
//! sidecar ─┬─ hold                     one for each chat: keeps its user and network namespaces
//!          └─ enter ── init ── shell   one for each command: new mount, PID and IPC namespaces
//! ```
//!
//! The input of each helper is a socket to the sidecar. When that closes, the helper exits, and the kernel kills every
//! process in the namespace of an `init`.

mod channel;
mod init;
mod layout;
mod mounter;
mod namespaces;
mod restrictions;

use std::{
    ffi::OsStr,
    fs,
    io::{self, PipeWriter},
    os::unix::process::ExitStatusExt,
    path::Path,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use echo_process::{Invocation, ProcessTree, RunningCommand, create_command};
use tempfile::TempDir;

use self::{
    channel::{Channel, Report, Request},
    layout::Layout,
};
pub(crate) use self::{
    init::run_init,
    namespaces::{enter_namespaces, hold_namespaces},
};
use crate::{backend::Backend, policy::SandboxPolicy};

const START_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Namespaces {
    helper: Box<Path>,
    holder: Helper,
    directory: TempDir,
}

impl Namespaces {
    pub(crate) fn new(helper: &Path, private_directory: &Path) -> io::Result<Self> {
        let directory = tempfile::tempdir_in(fs::canonicalize(private_directory)?)?;
        let mut holder = Helper::spawn_helper(helper, "hold", directory.path().as_os_str(), None)?;
        holder.wait_until_started()?;
        Ok(Self { helper: helper.into(), holder, directory })
    }
}

impl Backend for Namespaces {
    fn spawn_process(
        &mut self,
        mut invocation: Invocation,
        policy: &SandboxPolicy,
        output: PipeWriter,
    ) -> io::Result<Box<dyn RunningCommand>> {
        let holder_id = self.holder.get_process_id().to_string();
        let mut helper = Helper::spawn_helper(&self.helper, "enter", holder_id.as_ref(), Some(output))?;
        for name in ["TMPDIR", "TMP", "TEMP"] {
            invocation.variables.insert(name.into(), "/tmp".into());
        }
        let request = Request::new(invocation, Layout::new(policy, self.directory.path()));
        // If the helper has failed, its report has the cause.
        helper.channel.send_message(&request).ok();
        helper.wait_until_started()?;
        Ok(Box::new(helper))
    }
}

/// Dropping it closes the channel, and waits until the helper has exited.
struct Helper {
    process: Option<ProcessTree>,
    channel: Channel,
    has_left_processes: bool,
}

impl Helper {
    fn spawn_helper(helper: &Path, role: &str, argument: &OsStr, output: Option<PipeWriter>) -> io::Result<Self> {
        let (channel, input) = Channel::create_pair()?;
        let mut command = create_command(helper);
        command.args(["sandbox", role]).arg(argument).env_clear().current_dir("/").stdin(input);
        match output {
            Some(output) => command.stdout(output.try_clone()?).stderr(output),
            None => command.stdout(Stdio::null()).stderr(Stdio::null()),
        };
        Ok(Self { process: Some(ProcessTree::spawn_command(command)?), channel, has_left_processes: false })
    }

    fn get_process_id(&self) -> u32 {
        self.process.as_ref().map_or(0, ProcessTree::get_process_id)
    }

    fn wait_until_started(&mut self) -> io::Result<()> {
        match self.channel.receive_message(Some(START_TIMEOUT))? {
            Some(Report::Started) => Ok(()),
            Some(Report::Failed(message)) => Err(io::Error::other(message)),
            _ => {
                // It may never read its channel again.
                self.process = None;
                Err(io::Error::other("the sandbox's helper process did not respond"))
            }
        }
    }
}

impl RunningCommand for Helper {
    fn wait_with_timeout(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        let Some(Report::Exited { wait_status, has_left_processes }) = self.channel.receive_message(Some(timeout))?
        else {
            return Ok(None);
        };
        self.has_left_processes = has_left_processes;
        Ok(Some(ExitStatus::from_raw(wait_status)))
    }

    fn kill_processes(self: Box<Self>) -> bool {
        self.has_left_processes
    }
}

impl Drop for Helper {
    fn drop(&mut self) {
        self.channel.close_channel();
        if let Some(process) = self.process.take() {
            process.wait_for_exit().ok();
        }
    }
}
