//! The helpers that create and enter namespaces.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io,
    path::Path,
};

use echo_process::create_command;
use nix::sched::{CloneFlags, setns, unshare};
use rustix::{
    net::{AddressFamily, RecvFlags, SendFlags, SocketType},
    process::{getegid, geteuid},
    thread::{CapabilitySet, capabilities, configure_capability_in_ambient_set, set_capabilities},
};

use super::channel::{Channel, Report, describe_failure};

/// What `init` needs to mount, to use an overlay, and to drop its bounding set.
const INIT_CAPABILITIES: [CapabilitySet; 4] =
    [CapabilitySet::SYS_ADMIN, CapabilitySet::DAC_OVERRIDE, CapabilitySet::FOWNER, CapabilitySet::SETPCAP];
const LOOPBACK_INDEX: u32 = 1;

/// The `hold` helper. Deletes `directory` when the sidecar closes the channel, or is killed.
pub(crate) fn hold_namespaces(directory: &Path) -> io::Result<()> {
    let mut channel = Channel::from_stdin()?;
    if channel.report_start(create_namespaces())?.is_some() {
        channel.wait_until_closed();
    }
    fs::remove_dir_all(directory)
}

fn create_namespaces() -> io::Result<()> {
    let user_id = geteuid().as_raw();
    let group_id = getegid().as_raw();
    unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET)
        .map_err(describe_failure("create a user namespace"))?;
    let id_files = [
        ("setgroups", "deny".to_owned()),
        ("uid_map", format!("{user_id} {user_id} 1")),
        ("gid_map", format!("{group_id} {group_id} 1")),
    ];
    for (name, content) in id_files {
        fs::write(Path::new("/proc/self").join(name), content).map_err(describe_failure("set up a user namespace"))?;
    }
    enable_loopback().map_err(describe_failure("enable loopback in a user namespace"))
}

/// Does what `ip link set lo up` does, with one netlink message.
fn enable_loopback() -> io::Result<()> {
    let flags = (libc::NLM_F_REQUEST | libc::NLM_F_ACK) as u16;
    let up_flag = (libc::IFF_UP as u32).to_ne_bytes();
    // `nlmsghdr`: length, type, flags, sequence number and port.
    let header = [&32_u32.to_ne_bytes()[..], &libc::RTM_NEWLINK.to_ne_bytes(), &flags.to_ne_bytes(), &[0; 8]].concat();
    // `ifinfomsg`: family and type, index, new flags, and the mask of the flags to change.
    let body = [[0; 4], LOOPBACK_INDEX.to_ne_bytes(), up_flag, up_flag].concat();
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    rustix::net::send(&socket, &[header, body].concat(), SendFlags::empty())?;
    // The reply is a header of 16 bytes, and then a negated error number.
    let mut reply = [0; 20];
    rustix::net::recv(&socket, &mut reply, RecvFlags::empty())?;
    match i32::from_ne_bytes([reply[16], reply[17], reply[18], reply[19]]) {
        0 => Ok(()),
        negated_error => Err(io::Error::from_raw_os_error(-negated_error)),
    }
}

/// The `enter` helper. A process cannot move itself to a new PID namespace, so it starts `init` there.
pub(crate) fn enter_namespaces(holder_id: &OsStr) -> io::Result<()> {
    if let Err(error) = run_in_namespaces(&Path::new("/proc").join(holder_id)) {
        Channel::from_stdin()?.send_message(&Report::Failed(error.to_string()))?;
    }
    Ok(())
}

fn run_in_namespaces(holder: &Path) -> io::Result<()> {
    let open_namespace = |name| File::open(holder.join(name)).map_err(describe_failure("open the chat's namespace"));
    let network_namespace = open_namespace("ns/net")?;
    setns(open_namespace("ns/user")?, CloneFlags::CLONE_NEWUSER).map_err(describe_failure("enter a user namespace"))?;
    setns(network_namespace, CloneFlags::CLONE_NEWNET).map_err(describe_failure("enter a network namespace"))?;
    unshare(CloneFlags::CLONE_NEWPID | CloneFlags::CLONE_NEWIPC).map_err(describe_failure("create a PID namespace"))?;

    // Only ambient capabilities survive the execution of a program by a user other than root.
    let mut sets = capabilities(None)?;
    sets.inheritable = INIT_CAPABILITIES.into_iter().collect();
    set_capabilities(None, sets)?;
    for capability in INIT_CAPABILITIES {
        configure_capability_in_ambient_set(capability, true)?;
    }
    create_command("/proc/self/exe").args(["sandbox", "init", "-"]).status()?;
    Ok(())
}
