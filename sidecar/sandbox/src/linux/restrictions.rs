//! What a mount cannot prevent: the use of capabilities, and of the kernel's interfaces that have no namespace.

use std::{collections::BTreeMap, env, io};

use landlock::{AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr};
use rustix::{
    process::{DumpableBehavior, set_dumpable_behavior},
    thread::{CapabilitySet, CapabilitySets, remove_capability_from_bounding_set, set_capabilities, set_no_new_privs},
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::channel::describe_failure;

/// A network namespace does not confine every other family. `AF_VSOCK` reaches the host of a virtual machine.
const SOCKET_FAMILIES: [i32; 4] = [libc::AF_UNIX, libc::AF_INET, libc::AF_INET6, libc::AF_NETLINK];
/// The keyring holds the session's credentials, and io_uring creates sockets without the `socket` call.
const BLOCKED_CALLS: [i64; 4] = [libc::SYS_add_key, libc::SYS_keyctl, libc::SYS_request_key, libc::SYS_io_uring_setup];
/// On x86-64, a call number with this bit is the same call in the x32 ABI.
const X32_CALL_BIT: i64 = 0x4000_0000;

/// Every later child of this process inherits the restrictions.
pub(super) fn restrict_process() -> io::Result<()> {
    drop_capabilities().map_err(describe_failure("drop capabilities"))?;
    restrict_unix_sockets().map_err(describe_failure("apply Landlock"))?;
    let filter = build_call_filter().map_err(describe_failure("build a seccomp filter"))?;
    seccompiler::apply_filter(&filter).map_err(describe_failure("apply a seccomp filter"))
}

fn drop_capabilities() -> io::Result<()> {
    for capability in CapabilitySet::all().iter() {
        // This fails for a capability that is newer than the kernel. `no_new_privs` covers any other failure.
        remove_capability_from_bounding_set(capability).ok();
    }
    let empty = CapabilitySet::empty();
    set_capabilities(None, CapabilitySets { effective: empty, permitted: empty, inheritable: empty })?;
    set_no_new_privs(true)?;
    // Otherwise a command could trace this process, and use its channel.
    Ok(set_dumpable_behavior(DumpableBehavior::NotDumpable)?)
}

/// The layout hides the sockets that exist at the start. With Landlock ABI 9, this also blocks those that another
/// process creates later, except in the chat's own temporary directory. It does nothing on an older kernel.
fn restrict_unix_sockets() -> Result<(), Box<dyn std::error::Error>> {
    Ruleset::default()
        .handle_access(AccessFs::ResolveUnix)?
        // Unless a ruleset allows it, Landlock refuses every rename between directories.
        .handle_access(AccessFs::Refer)?
        .create()?
        .add_rule(PathBeneath::new(PathFd::new("/")?, AccessFs::Refer))?
        .add_rule(PathBeneath::new(PathFd::new("/tmp")?, AccessFs::ResolveUnix))?
        .restrict_self()?;
    Ok(())
}

fn build_call_filter() -> Result<BpfProgram, seccompiler::BackendError> {
    let is_other_family = |family| SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Ne, family as u64);
    let conditions = SOCKET_FAMILIES.into_iter().map(is_other_family).collect::<Result<_, _>>()?;
    let mut rules = BTreeMap::from(BLOCKED_CALLS.map(|number| (number, Vec::new())));
    rules.insert(libc::SYS_socket, vec![SeccompRule::new(conditions)?]);
    if cfg!(target_arch = "x86_64") {
        rules.extend(rules.clone().into_keys().map(|number| (number | X32_CALL_BIT, Vec::new())));
    }
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(rules, SeccompAction::Allow, refusal, env::consts::ARCH.try_into()?)?.try_into()
}
