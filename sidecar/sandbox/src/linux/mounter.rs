//! Building a [`Layout`] in a new mount namespace, and making it the root directory.
//!
//! An earlier command may have left links in the temporary directory and in the roots. So each mount point is opened
//! one component at a time without following a link, and the mount is attached to that descriptor.

use std::{
    ffi::{CString, OsStr, OsString},
    fs::{self, File},
    io,
    os::{
        fd::{AsFd, AsRawFd, OwnedFd},
        unix::ffi::OsStringExt,
    },
    path::{Path, PathBuf},
};

use nix::sched::{CloneFlags, unshare};
use rustix::{
    fs::{CWD, FileType, Mode, OFlags, StatVfsMountFlags, fstat, fstatvfs, mkdirat, mknodat, openat, symlinkat},
    io::Errno,
    mount::{
        MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags, mount, mount_change,
        mount_remount, move_mount, open_tree, unmount,
    },
    process::{chdir, pivot_root},
};

use super::{
    channel::describe_failure,
    layout::{Layout, Source},
};

const DEVICES: [&str; 6] = ["/dev/full", "/dev/null", "/dev/random", "/dev/tty", "/dev/urandom", "/dev/zero"];
const DEVICE_LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
];
/// The user `root` could write these without any capability.
const KERNEL_SETTINGS: [&str; 5] = ["/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"];
const RESTRICTED: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

pub(super) fn enter_layout(layout: &Layout) -> io::Result<()> {
    let mut mounter =
        Mounter::new(layout.chat_directory.as_ref()).map_err(describe_failure("mount in a user namespace"))?;
    mounter.mount_devices().map_err(describe_failure("mount /dev"))?;
    mounter.mount_processes().map_err(describe_failure("mount /proc"))?;
    for (path, source) in &layout.mounts {
        mounter.add_mount(path.as_ref(), source).map_err(describe_failure(format!("mount {}", path.display())))?;
    }
    for (link, target) in &layout.links {
        // It exists already if it is in the temporary directory.
        mounter.create_link(link.as_ref(), target).ok();
    }
    for path in &layout.read_only_paths {
        mounter.make_read_only(path.as_ref()).map_err(describe_failure(format!("protect {}", path.display())))?;
    }
    for path in &layout.hidden_paths {
        mounter.hide_path(path.as_ref()).map_err(describe_failure("hide a denied file"))?;
    }
    mounter.switch_root().map_err(describe_failure("change the root directory"))
}

struct Mounter {
    chat_directory: PathBuf,
    /// The new root directory.
    root: OwnedFd,
    /// A tmpfs that the command cannot see, for the masks and the overlays' changes.
    scratch_directory: PathBuf,
    /// The mount points of the machine.
    host_mounts: Vec<PathBuf>,
    /// They are made read-only last, once all mount points in them exist.
    empty_directories: Vec<OwnedFd>,
    overlay_count: usize,
}

impl Mounter {
    fn new(chat_directory: &Path) -> io::Result<Self> {
        unshare(CloneFlags::CLONE_NEWNS)?;
        mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        let host_mounts = list_mount_points()?;
        let root_path = chat_directory.join("root");
        let scratch_directory = chat_directory.join("scratch");
        for directory in [&root_path, &scratch_directory] {
            fs::create_dir_all(directory)?;
            mount("tmpfs", directory, "tmpfs", RESTRICTED, c"mode=755")?;
        }
        let mounter = Self {
            chat_directory: chat_directory.into(),
            root: open_host_path(&root_path)?,
            scratch_directory,
            host_mounts,
            empty_directories: vec![open_host_path(&root_path)?],
            overlay_count: 0,
        };
        mounter.create_masks()?;
        Ok(mounter)
    }

    /// A hidden file becomes a device that cannot be opened. Reading it fails, and a library that loads `.env` only if
    /// it is a regular file skips it.
    fn create_masks(&self) -> io::Result<()> {
        let file_mask = self.get_mask_path(false);
        File::create(&file_mask)?;
        attach_copy(open_host_path("/dev/null".as_ref())?, open_host_path(&file_mask)?)?;
        let directory_mask = self.get_mask_path(true);
        fs::create_dir(&directory_mask)?;
        mount("tmpfs", &directory_mask, "tmpfs", RESTRICTED | MountFlags::RDONLY, c"mode=555")?;
        remount_read_only(open_host_path(&file_mask)?, RESTRICTED)
    }

    fn get_mask_path(&self, is_directory: bool) -> PathBuf {
        self.scratch_directory.join(if is_directory { "directory-mask" } else { "file-mask" })
    }

    /// Opens `path` in the new root. With a `new_type`, it and its ancestors are created if they are missing.
    fn open_entry(&self, path: &Path, new_type: Option<FileType>) -> io::Result<OwnedFd> {
        let mut entry = self.root.try_clone()?;
        let mut names = path.iter().skip(1).peekable();
        while let Some(name) = names.next() {
            // If a creation fails, the open fails too.
            match new_type {
                Some(FileType::RegularFile) if names.peek().is_none() => {
                    mknodat(&entry, name, FileType::RegularFile, Mode::RUSR, 0).ok();
                }
                Some(_) => {
                    mkdirat(&entry, name, Mode::from_raw_mode(0o755)).ok();
                }
                None => {}
            }
            entry = openat(&entry, name, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?;
        }
        Ok(entry)
    }

    /// Returns `None` if `path` is not in the new root, or no longer exists.
    fn find_entry(&self, path: &Path) -> io::Result<Option<OwnedFd>> {
        match self.open_entry(path, None) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
            // A command cannot enter a directory that its user does not own and may not search.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(None),
            outcome => outcome.map(Some),
        }
    }

    fn mount_file_system(&self, file_system: &str, path: &Path, flags: MountFlags, options: &str) -> io::Result<()> {
        let mount_point = self.open_entry(path, Some(FileType::Directory))?;
        let options = CString::new(options)?;
        Ok(mount(file_system, format_descriptor_path(&mount_point), file_system, flags, options.as_c_str())?)
    }

    fn bind_path(&self, source_path: &Path, path: &Path) -> io::Result<()> {
        let source = open_host_path(source_path)?;
        let file_type = if is_directory(&source)? { FileType::Directory } else { FileType::RegularFile };
        attach_copy(source, self.open_entry(path, Some(file_type))?)
    }

    fn create_link(&self, link: &Path, target: &OsStr) -> io::Result<()> {
        let (Some(directory), Some(name)) = (link.parent(), link.file_name()) else { return Ok(()) };
        Ok(symlinkat(target, self.open_entry(directory, Some(FileType::Directory))?, name)?)
    }

    fn mount_devices(&self) -> io::Result<()> {
        for device in DEVICES.map(Path::new).into_iter().filter(|device| device.exists()) {
            self.bind_path(device, device)?;
            // The device stays writable, but the user `root` cannot change its mode.
            remount_read_only(self.open_entry(device, None)?, MountFlags::NOSUID)?;
        }
        for (link, target) in DEVICE_LINKS {
            self.create_link(link.as_ref(), target.as_ref())?;
        }
        self.mount_file_system("devpts", "/dev/pts".as_ref(), MountFlags::NOSUID, "newinstance,ptmxmode=666")?;
        self.mount_file_system("tmpfs", "/dev/shm".as_ref(), RESTRICTED, "mode=1777")
    }

    fn mount_processes(&self) -> io::Result<()> {
        self.mount_file_system("proc", "/proc".as_ref(), RESTRICTED | MountFlags::NOEXEC, "")?;
        KERNEL_SETTINGS.iter().try_for_each(|path| self.make_read_only(path.as_ref()))
    }

    fn add_mount(&mut self, path: &Path, source: &Source) -> io::Result<()> {
        match source {
            Source::Empty => {
                self.mount_file_system("tmpfs", path, RESTRICTED, "mode=755")?;
                self.empty_directories.push(self.open_entry(path, None)?);
            }
            Source::Private(name) => {
                let directory = self.chat_directory.join(name);
                fs::create_dir_all(&directory)?;
                // A home directory that the user has made readable may lack the mount point.
                if self.open_entry(path, Some(FileType::Directory)).is_ok_and(|entry| is_directory(entry) == Ok(true)) {
                    self.bind_path(&directory, path)?;
                }
            }
            // An overlay needs Linux 5.11, and a directory with no mount beneath it.
            Source::CopyOnWrite if self.mount_overlay(path).is_ok() => {}
            Source::CopyOnWrite | Source::ReadOnly => {
                self.bind_path(path, path)?;
                self.remount_tree(path)?;
            }
            Source::Writable(pinned_directories) => self.mount_writable(path, pinned_directories)?,
        }
        Ok(())
    }

    fn mount_overlay(&mut self, path: &Path) -> io::Result<()> {
        self.overlay_count += 1;
        let mut layers = vec![open_host_path(path)?];
        for name in ["upper", "work"] {
            let directory = self.scratch_directory.join(format!("{name}-{}", self.overlay_count));
            fs::create_dir(&directory)?;
            layers.push(open_host_path(&directory)?);
        }
        // A path could have a comma, which separates the options.
        let [lower, upper, work] = [0, 1, 2].map(|index| format_descriptor_path(&layers[index]));
        let options = format!("lowerdir={lower},upperdir={upper},workdir={work},userxattr");
        self.mount_file_system("overlay", path, RESTRICTED, &options)
    }

    /// The kernel refuses to rename a directory that is a mount point anywhere in the namespace. A rename across a
    /// visible mount point would fail too, so the pins are in a first mount of `path`, which a second one covers.
    fn mount_writable(&self, path: &Path, pinned_directories: &[OsString]) -> io::Result<()> {
        if !pinned_directories.is_empty() {
            self.bind_path(path, path)?;
            for directory in pinned_directories {
                self.hide_path(directory.as_ref())?;
            }
        }
        self.bind_path(path, path)
    }

    fn make_read_only(&self, path: &Path) -> io::Result<()> {
        let Some(entry) = self.find_entry(path)? else { return Ok(()) };
        attach_copy(&entry, &entry)?;
        self.remount_tree(path)
    }

    /// Makes the mount at `path` read-only, and each mount beneath it.
    fn remount_tree(&self, path: &Path) -> io::Result<()> {
        remount_read_only(self.open_entry(path, None)?, RESTRICTED)?;
        for inner_path in self.host_mounts.iter().filter(|inner_path| inner_path.starts_with(path)) {
            let Some(mount_point) = self.find_entry(inner_path)? else { continue };
            match remount_read_only(mount_point, RESTRICTED) {
                // Another mount covers it.
                Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn hide_path(&self, path: &Path) -> io::Result<()> {
        let Some(entry) = self.find_entry(path)? else { return Ok(()) };
        attach_copy(open_host_path(&self.get_mask_path(is_directory(&entry)?))?, entry)
    }

    fn switch_root(self) -> io::Result<()> {
        for directory in self.empty_directories {
            remount_read_only(directory, RESTRICTED)?;
        }
        rustix::process::fchdir(self.root)?;
        // This stacks the old root on the new one, from which it is then detached.
        pivot_root(".", ".")?;
        unmount(".", UnmountFlags::DETACH)?;
        Ok(chdir("/")?)
    }
}

fn open_host_path(path: &Path) -> io::Result<OwnedFd> {
    Ok(openat(CWD, path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?)
}

fn is_directory(entry: impl AsFd) -> Result<bool, Errno> {
    Ok(FileType::from_raw_mode(fstat(entry)?.st_mode).is_dir())
}

fn format_descriptor_path(descriptor: impl AsFd) -> String {
    format!("/proc/self/fd/{}", descriptor.as_fd().as_raw_fd())
}

/// A recursive bind mount, by descriptor.
fn attach_copy(source: impl AsFd, mount_point: impl AsFd) -> io::Result<()> {
    let copy_flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let copy = open_tree(source, "", copy_flags | OpenTreeFlags::AT_EMPTY_PATH)?;
    let move_flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    Ok(move_mount(copy, "", mount_point, "", move_flags)?)
}

fn remount_read_only(mount_point: OwnedFd, restrictions: MountFlags) -> io::Result<()> {
    let mut flags = restrictions | MountFlags::BIND | MountFlags::RDONLY;
    // A user namespace may not clear a restriction that it has inherited.
    if fstatvfs(&mount_point).is_ok_and(|status| status.f_flag.contains(StatVfsMountFlags::NOEXEC)) {
        flags |= MountFlags::NOEXEC;
    }
    Ok(mount_remount(format_descriptor_path(&mount_point), flags, "")?)
}

fn list_mount_points() -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/self/mounts")?;
    let paths = table.split(|byte| *byte == b'\n').filter_map(|row| row.split(|byte| *byte == b' ').nth(1));
    Ok(paths.map(unescape_mount_point).collect())
}

/// The kernel writes white space and a backslash as a backslash and three octal digits.
fn unescape_mount_point(escaped_path: &[u8]) -> PathBuf {
    let mut parts = escaped_path.split(|byte| *byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        path.push(digits.iter().fold(0, |value, digit| value << 3 | digit & 7));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}
