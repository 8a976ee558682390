//! Confines a command: with namespaces, seccomp and Landlock on Linux, and with Seatbelt on macOS.
//!
//! The caller decides which paths a command may use, in a [`SandboxPolicy`]. This crate knows nothing of projects. Parts
//! of it run in helper processes, which are `echo-sidecar sandbox ROLE`.

mod backend;
mod credentials;
#[cfg(target_os = "linux")]
mod linux;
mod policy;
mod sandbox;
#[cfg(any(target_os = "macos", all(test, unix)))]
mod seatbelt;
#[cfg(unix)]
mod self_test;
mod toolchains;

use std::{io, path::Path};

pub use credentials::has_credential;
pub use policy::{Access, SandboxPolicy};
pub use sandbox::Sandbox;
pub use toolchains::{Toolchains, allow_toolchains};

/// Proves that `sandbox` confines a command on this machine. The error names the cause, and the fix if one is known.
pub fn run_self_test(sandbox: &mut Sandbox, probe_program: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return self_test::run_self_test(sandbox, probe_program);
    #[cfg(not(unix))]
    {
        let _ = (sandbox, probe_program);
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// The body of `echo-sidecar sandbox ROLE ARGUMENT`. It must be called while the process has only one thread.
#[cfg(unix)]
pub fn run_helper(role: &str, argument: &std::ffi::OsStr) -> io::Result<()> {
    match role {
        #[cfg(target_os = "linux")]
        "hold" => linux::hold_namespaces(argument.as_ref()),
        #[cfg(target_os = "linux")]
        "enter" => linux::enter_namespaces(argument),
        #[cfg(target_os = "linux")]
        "init" => linux::run_init(),
        "probe" => self_test::run_probe(argument),
        _ => Err(io::Error::other(format!("unknown role {role:?}"))),
    }
}
