//! The macOS backend: a Seatbelt profile for `sandbox-exec`. In a profile, the last rule that matches applies.
//!
//! macOS has no network namespace. So a command may use loopback, except for the ports on which other programs listen.
#![cfg_attr(not(target_os = "macos"), expect(dead_code))]

use std::{
    collections::BTreeSet,
    ffi::OsString,
    fs,
    io::{self, PipeWriter},
    path::{Path, PathBuf},
    process::ExitStatus,
    sync::Arc,
    time::Duration,
};

use echo_process::{Invocation, RunningCommand, create_command};
use tempfile::TempDir;

use crate::{
    backend::Backend,
    policy::{Access, SandboxPolicy},
};

const BASE_PROFILE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork sysctl-read pseudo-tty ipc-posix-sem ipc-posix-shm file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.bsd.dirhelper"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read* file-write* file-ioctl (literal "/dev/null" "/dev/zero" "/dev/ptmx") (subpath "/dev/fd"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
(allow network-outbound (remote tcp "localhost:*"))
"#;

pub(crate) struct Seatbelt {
    helper: PathBuf,
    temporary_directory: TempDir,
    /// The TCP ports that were in use when none of the chat's commands ran. Each running command has a clone.
    foreign_ports: Arc<BTreeSet<u16>>,
}

impl Seatbelt {
    pub(crate) fn new(helper: &Path) -> io::Result<Self> {
        let temporary_directory = tempfile::tempdir_in(fs::canonicalize(std::env::temp_dir())?)?;
        Ok(Self { helper: helper.into(), temporary_directory, foreign_ports: Arc::default() })
    }
}

impl Backend for Seatbelt {
    fn spawn_process(
        &mut self,
        mut invocation: Invocation,
        policy: &SandboxPolicy,
        output: PipeWriter,
    ) -> io::Result<Box<dyn RunningCommand>> {
        if let Some(foreign_ports) = Arc::get_mut(&mut self.foreign_ports) {
            let table = create_command("/usr/sbin/netstat").args(["-an", "-p", "tcp"]).output()?.stdout;
            *foreign_ports = parse_listening_ports(&String::from_utf8_lossy(&table));
        }
        let temporary_directory = self.temporary_directory.path();
        let mut arguments = build_profile(policy, temporary_directory, &self.foreign_ports).into_arguments();
        arguments.push(std::mem::replace(&mut invocation.program, "/usr/bin/sandbox-exec".into()));
        invocation.arguments.splice(0..0, arguments);
        invocation.variables.insert("TMPDIR".into(), temporary_directory.into());
        invocation.variables.insert("XDG_CACHE_HOME".into(), temporary_directory.join("cache").into());
        let process = invocation.spawn_process(output, Some(&self.helper))?;
        Ok(Box::new(ConfinedCommand { process, _foreign_ports: Arc::clone(&self.foreign_ports) }))
    }
}

struct ConfinedCommand {
    process: Box<dyn RunningCommand>,
    _foreign_ports: Arc<BTreeSet<u16>>,
}

impl RunningCommand for ConfinedCommand {
    fn wait_with_timeout(&mut self, timeout: Duration) -> io::Result<Option<ExitStatus>> {
        self.process.wait_with_timeout(timeout)
    }

    fn kill_processes(self: Box<Self>) -> bool {
        self.process.kill_processes()
    }
}

/// The fourth column of `netstat` is the local address, such as `127.0.0.1.4500`.
fn parse_listening_ports(table: &str) -> BTreeSet<u16> {
    let rows = table.lines().filter(|row| row.contains("LISTEN"));
    rows.filter_map(|row| row.split_whitespace().nth(3)?.rsplit('.').next()?.parse().ok()).collect()
}

/// Each path is a parameter, so that no file name is parsed as part of the profile.
struct Profile {
    text: String,
    paths: Vec<PathBuf>,
}

impl Profile {
    /// `rule` has `PATH` in place of `path`.
    fn add_rule(&mut self, rule: &str, path: &Path) {
        self.text.push_str(&rule.replace("PATH", &format!("(param \"P{}\")", self.paths.len())));
        self.text.push('\n');
        self.paths.push(path.into());
    }

    fn into_arguments(self) -> Vec<OsString> {
        let mut arguments = vec!["-p".into(), self.text.into()];
        for (index, path) in self.paths.iter().enumerate() {
            let mut definition = OsString::from(format!("-DP{index}="));
            definition.push(path);
            arguments.push(definition);
        }
        arguments.push("--".into());
        arguments
    }
}

fn build_profile(policy: &SandboxPolicy, temporary_directory: &Path, foreign_ports: &BTreeSet<u16>) -> Profile {
    let mut profile = Profile { text: BASE_PROFILE.into(), paths: Vec::new() };
    for port in foreign_ports {
        profile.text.push_str(&format!("(deny network-outbound (remote tcp \"localhost:{port}\"))\n"));
    }
    profile
        .add_rule("(allow file-read* file-write* network-bind network-outbound (subpath PATH))", temporary_directory);
    for (path, access) in policy.list_allowed_paths() {
        let operations = if access == Access::Write { "file-read* file-write*" } else { "file-read*" };
        profile.add_rule(&format!("(allow {operations} (subpath PATH))"), path);
    }
    for (path, _) in policy.list_allowed_paths().filter(|(_, access)| *access == Access::Write) {
        for directory in policy.list_pinned_directories(path).into_iter().chain([path]) {
            profile.add_rule("(deny file-write-unlink (literal PATH))", directory);
        }
    }
    for path in policy.get_read_only_paths() {
        profile.add_rule("(deny file-write* file-link (subpath PATH))", path);
    }
    for path in policy.get_hidden_paths() {
        profile.add_rule("(deny file-read* file-write* file-link (subpath PATH))", path);
    }
    profile
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hidden_path_is_a_parameter_of_the_last_rule() {
        let directory = tempfile::tempdir().unwrap();
        let mut policy = SandboxPolicy::default();
        let root = policy.allow_path(directory.path(), Access::Write).unwrap();
        let hidden_path = root.join("a\") (allow default/.env");
        policy.hide_path(hidden_path.clone());
        let profile = build_profile(&policy, "/t".as_ref(), &BTreeSet::from([4500]));
        assert!(!profile.text.contains("allow default") && profile.text.contains("localhost:4500"));
        assert!(profile.text.ends_with("(deny file-read* file-write* file-link (subpath (param \"P4\")))\n"));
        assert_eq!(profile.paths[2..], [hidden_path.parent().unwrap(), &root, &hidden_path]);
    }

    #[test]
    fn only_listening_ports_are_foreign() {
        let table =
            "tcp4 0 0 127.0.0.1.4500 *.* LISTEN\ntcp6 0 0 *.22 *.* LISTEN\ntcp4 0 0 10.0.0.2.50 a.1 ESTABLISHED";
        assert_eq!(parse_listening_ports(table), BTreeSet::from([22, 4500]));
    }
}
