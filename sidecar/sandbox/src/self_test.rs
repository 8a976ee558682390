//! Proving that the sandbox confines a command on this machine, with dummy files and sockets on loopback.

use std::{
    env,
    ffi::OsStr,
    fs,
    io::{self, Read},
    net::{Ipv4Addr, TcpListener, TcpStream},
    os::unix::net::{UnixListener, UnixStream},
    path::Path,
    time::Duration,
};

use echo_process::{Invocation, Variables};

use crate::{
    policy::{Access, SandboxPolicy},
    sandbox::Sandbox,
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
const SECRET_VARIABLE: &str = "ECHO_PROBE_TOKEN";
/// The probe prints this if every property holds, so that a probe which does not run is not a success.
const SUCCESS_LINE: &str = "confined\n";

/// The dummy home directory has `document`, `tools/socket`, and `project` with `.git/HEAD` and `config/.env`.
pub(crate) fn run_self_test(sandbox: &mut Sandbox, probe_program: &Path) -> io::Result<()> {
    let directory = tempfile::tempdir()?;
    let home = fs::canonicalize(directory.path())?;
    let project = home.join("project");
    for name in ["tools", "project/.git", "project/config"] {
        fs::create_dir_all(home.join(name))?;
    }
    for name in ["document", "project/.git/HEAD", "project/config/.env"] {
        fs::write(home.join(name), "dummy")?;
    }
    let _unix_listener = UnixListener::bind(home.join("tools/socket"))?;
    let tcp_listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;

    let mut policy = SandboxPolicy::new(vec![project.clone()], Some(&home));
    policy.allow_path(&project, Access::Write);
    policy.allow_path(&home.join("tools"), Access::Read);
    policy.make_read_only(project.join(".git"));
    policy.hide_path(project.join("config/.env"));
    policy.allow_path(probe_program, Access::Read);
    let invocation = Invocation {
        program: probe_program.into(),
        arguments: vec!["sandbox".into(), "probe".into(), tcp_listener.local_addr()?.port().to_string().into()],
        variables: Variables::from([(SECRET_VARIABLE.into(), "dummy".into())]),
        directory: project,
    };

    let (mut reader, writer) = io::pipe()?;
    let mut process = sandbox.spawn_process(invocation, &policy, writer)?;
    process.wait_with_timeout(PROBE_TIMEOUT)?;
    process.kill_processes();
    let mut output = String::new();
    reader.read_to_string(&mut output)?;
    if output != SUCCESS_LINE {
        return Err(io::Error::other(format!("its self-test failed: {}", output.trim().replace('\n', "; "))));
    }
    Ok(())
}

/// The `probe` helper, which runs in the dummy project. It prints each property that does not hold.
pub(crate) fn run_probe(outside_port: &OsStr) -> io::Result<()> {
    let outside_port: u16 = outside_port.to_string_lossy().parse().map_err(io::Error::other)?;
    let failures = [
        ("the project is not writable", fs::write("new", "").is_err()),
        ("the temporary directory is not writable", tempfile::tempfile().is_err()),
        (".git is writable", fs::write(".git/HEAD", "").is_ok()),
        ("a denied file is readable", fs::read("config/.env").is_ok()),
        ("a denied file's directory can be renamed", fs::rename("config", "renamed").is_ok()),
        ("the home directory is readable", fs::read("../document").is_ok()),
        ("a toolchain is writable", fs::write("../tools/new", "").is_ok()),
        ("a credential variable is set", env::var_os(SECRET_VARIABLE).is_some()),
        ("an outside Unix socket is reachable", UnixStream::connect("../tools/socket").is_ok()),
        ("an outside port is reachable", TcpStream::connect((Ipv4Addr::LOCALHOST, outside_port)).is_ok()),
        ("loopback does not work", connect_to_own_port().is_err()),
    ];
    for (description, _) in failures.iter().filter(|(_, has_failed)| *has_failed) {
        println!("{description}");
    }
    if failures.iter().all(|(_, has_failed)| !has_failed) {
        print!("{SUCCESS_LINE}");
    }
    Ok(())
}

fn connect_to_own_port() -> io::Result<TcpStream> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    TcpStream::connect(listener.local_addr()?)
}
