//! The sandbox of one chat. Its commands share a temporary directory and a loopback interface.

use std::{
    io::{self, PipeWriter},
    path::Path,
};

use echo_process::{Invocation, RunningCommand};

use crate::{backend::Backend, credentials::is_credential_variable, policy::SandboxPolicy};

/// These name sockets, proxies and directories that a confined command cannot reach. Without them, programs use their
/// defaults. The numbered `GIT_CONFIG_*` variables go together, because git fails if one of them is missing.
const UNREACHABLE_PREFIXES: [&str; 12] = [
    "ALL_PROXY",
    "DBUS_",
    "DISPLAY",
    "GIT_CONFIG_",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "SSH_",
    "TMUX",
    "WAYLAND_",
    "XAUTHORITY",
    "XDG_CACHE_HOME",
    "XDG_RUNTIME_DIR",
];

/// Dropping it deletes its temporary directory.
pub struct Sandbox(Box<dyn Backend>);

impl Sandbox {
    /// `helper` is the path of `echo-sidecar`. No policy may expose `private_directory`, in which the sandbox keeps its
    /// files.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables))]
    pub fn new(helper: &Path, private_directory: &Path) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        return Ok(Self(Box::new(crate::linux::Namespaces::new(helper, private_directory)?)));
        #[cfg(target_os = "macos")]
        return Ok(Self(Box::new(crate::seatbelt::Seatbelt::new(helper)?)));
        #[cfg(not(any(target_os = "linux", target_os = "macos")))]
        Err(io::Error::other("echo has no sandbox for this system"))
    }

    /// Starts `invocation` without its credential variables. Both output streams go to `output`.
    pub fn spawn_process(
        &mut self,
        mut invocation: Invocation,
        policy: &SandboxPolicy,
        output: PipeWriter,
    ) -> io::Result<Box<dyn RunningCommand>> {
        invocation.variables.retain(|name, value| {
            let name = name.to_string_lossy().to_ascii_uppercase();
            !UNREACHABLE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                && !is_credential_variable(&name, &value.to_string_lossy())
        });
        self.0.spawn_process(invocation, policy, output)
    }
}
