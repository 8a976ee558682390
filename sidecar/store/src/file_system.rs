//! The parts of file access that differ between operating systems.

use std::{fs::File, io, path::Path};

/// Creates the file if it is missing, readable by the user alone.
pub(crate) fn open_private_file(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

#[cfg(target_os = "linux")]
pub(crate) fn is_on_network(directory: &Path) -> io::Result<bool> {
    // The field's type differs between C libraries, and every magic number fits 32 bits.
    Ok(is_network_magic_number(rustix::fs::statfs(directory)?.f_type as u32))
}

#[cfg(target_os = "linux")]
fn is_network_magic_number(magic_number: u32) -> bool {
    const NFS: u32 = 0x6969;
    const SMB: u32 = 0x517b;
    const SMB2: u32 = 0xfe53_4d42;
    const CIFS: u32 = 0xff53_4d42;
    const AFS: u32 = 0x5346_414f;
    const KERNEL_AFS: u32 = 0x6b41_4653;
    const CEPH: u32 = 0x00c3_6400;
    const LUSTRE: u32 = 0x0bd0_0bd0;
    const GPFS: u32 = 0x4750_4653;
    const PLAN_9: u32 = 0x0102_1997;
    // Includes sshfs and GlusterFS.
    const FUSE: u32 = 0x6573_5546;
    [NFS, SMB, SMB2, CIFS, AFS, KERNEL_AFS, CEPH, LUSTRE, GPFS, PLAN_9, FUSE].contains(&magic_number)
}

#[cfg(all(unix, not(target_os = "linux")))]
pub(crate) fn is_on_network(directory: &Path) -> io::Result<bool> {
    const MNT_LOCAL: u32 = 0x1000;
    Ok(rustix::fs::statfs(directory)?.f_flags & MNT_LOCAL == 0)
}

#[cfg(windows)]
pub(crate) fn is_on_network(directory: &Path) -> io::Result<bool> {
    // A mapped drive resolves to its UNC path too.
    Ok(directory.canonicalize()?.to_string_lossy().starts_with(r"\\?\UNC\"))
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn nfs_is_a_network_file_system_and_procfs_is_not() {
        assert!(super::is_network_magic_number(rustix::fs::NFS_SUPER_MAGIC as u32));
        assert!(!super::is_on_network("/proc".as_ref()).unwrap());
    }
}
