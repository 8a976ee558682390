//! The system calls that change files. Like those of `disk`, they follow no link.
//!
//! A file's content is written to a temporary file and then renamed, so the file is never seen incomplete.

#[cfg(windows)]
mod windows;

use std::{
    ffi::OsStr,
    io::{self, Seek, Write},
    path::Path,
};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, File, OpenOptions};

use crate::{
    content::disk::{self, Node, open_file, open_parent, read_file_in},
    paths::relative_path::split_path,
    policy::{access::CheckedPath, roots::Root},
};

/// The file beside the target in which its new content is written.
pub(super) struct TemporaryFile {
    name: String,
    phase: Phase,
}

impl TemporaryFile {
    pub(super) fn new(step_id: i64, phase: Phase) -> Self {
        Self { name: format_temporary_name(step_id), phase }
    }
}

/// The name follows from the step, so that recovery can find the file.
fn format_temporary_name(step_id: i64) -> String {
    format!(".echo-{step_id}.tmp")
}

/// Many files are written faster in two passes, with one sync of the file system between them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    WriteAndPublish,
    /// Writes the temporary file without syncing it, and leaves the target unchanged.
    Write,
    Publish,
}

fn check_content(directory: &Dir, name: &str, expected: &[u8]) -> io::Result<()> {
    let (content, _) = read_file_in(directory, name)?;
    if content != expected {
        return Err(io::Error::other("it changed a moment ago; read it again"));
    }
    Ok(())
}

/// Replaces a file's content, provided that it is still `old`.
pub(super) fn replace_content(path: &CheckedPath, old: &[u8], new: &[u8], temporary: &TemporaryFile) -> io::Result<()> {
    let (directory, name) = open_parent(path)?;
    let (original, metadata) = open_file(&directory, name, OpenOptions::new().read(true).write(true))?;
    let check_unchanged = || check_content(&directory, name, old);
    if disk::needs_write_in_place(&metadata) {
        if temporary.phase == Phase::Write {
            return Ok(());
        }
        check_unchanged()?;
        return overwrite_in_place(original, old.len(), new);
    }
    #[cfg(unix)]
    {
        let mode = Some(cap_std::fs::MetadataExt::mode(&metadata) & 0o7777);
        let copy_metadata = |file: &File| copy_owner_and_attributes(&original, &metadata, file);
        write_then_publish(&directory, temporary, new, mode, copy_metadata, || {
            check_unchanged()?;
            directory.rename(&temporary.name, &directory, name)
        })
    }
    #[cfg(windows)]
    {
        drop(original);
        windows::replace_file(&path.to_absolute(), new, &temporary.name, check_unchanged)
    }
}

/// Writes `content` to `temporary`, which `publish` renames. Removes it on a failure. Without a `mode`, it gets the
/// default one.
fn write_then_publish(
    directory: &Dir,
    temporary: &TemporaryFile,
    content: &[u8],
    mode: Option<u32>,
    set_metadata: impl FnOnce(&File) -> io::Result<()>,
    publish: impl FnOnce() -> io::Result<()>,
) -> io::Result<()> {
    let write_file = || {
        let mut options = OpenOptions::new();
        // Another user who opened the file before its mode is set could read it afterwards.
        #[cfg(unix)]
        cap_std::fs::OpenOptionsExt::mode(&mut options, mode.map_or(0o666, |mode| mode & 0o700 | 0o600));
        let mut file = directory.open_with(&temporary.name, options.write(true).create_new(true))?;
        set_metadata(&file)?;
        to_permissions(mode).map_or(Ok(()), |mode| file.set_permissions(mode))?;
        file.write_all(content)?;
        io::Result::Ok(file)
    };
    let outcome = match temporary.phase {
        Phase::WriteAndPublish => write_file().and_then(|file| file.sync_all()).and_then(|()| publish()),
        Phase::Write => write_file().map(|_| ()),
        Phase::Publish => publish(),
    };
    if outcome.is_err() {
        directory.remove_file(&temporary.name).ok();
    }
    outcome
}

/// Syncs each file system that has one of `paths`.
#[cfg(target_os = "linux")]
pub(super) fn sync_file_systems<'a>(paths: impl Iterator<Item = &'a CheckedPath>) -> io::Result<()> {
    use cap_fs_ext::MetadataExt;

    let mut synced_devices = std::collections::HashSet::new();
    for path in paths {
        let (directory, _) = open_parent(path)?;
        if synced_devices.insert(directory.dir_metadata()?.dev()) {
            // The handle of a `Dir` is an `O_PATH` one, which cannot be synced.
            rustix::fs::syncfs(directory.open(".")?)?;
        }
    }
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn sync_file_systems<'a>(_paths: impl Iterator<Item = &'a CheckedPath>) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Removes the temporary file of the step `step_id` beside `path`, if there is one.
pub(super) fn remove_temporary_file(path: &CheckedPath, step_id: i64) {
    if let Ok((directory, _)) = open_parent(path) {
        directory.remove_file(format_temporary_name(step_id)).ok();
    }
}

/// Keeps the inode, and with it the file's owner and its other hard links.
fn overwrite_in_place(mut file: File, old_length: usize, new: &[u8]) -> io::Result<()> {
    // The file is extended first, so that a full disk causes an error before any old byte is overwritten.
    let (start, growth) = new.split_at(old_length.min(new.len()));
    file.seek(io::SeekFrom::End(0))?;
    if let Err(error) = file.write_all(growth) {
        file.set_len(old_length as u64)?;
        return Err(error);
    }
    file.rewind()?;
    file.write_all(start)?;
    file.set_len(new.len() as u64)?;
    file.sync_all()
}

#[cfg(unix)]
fn copy_owner_and_attributes(original: &File, metadata: &cap_std::fs::Metadata, copy: &File) -> io::Result<()> {
    use cap_std::fs::MetadataExt;
    use std::os::unix::fs::fchown;
    use xattr::FileExt;

    // Only root may change the owner, and some attributes cannot be set. Neither failure should stop an edit.
    fchown(copy, Some(metadata.uid()), Some(metadata.gid())).or_else(|_| fchown(copy, None, Some(metadata.gid()))).ok();
    let original = original.try_clone()?.into_std();
    let copy = copy.try_clone()?.into_std();
    for name in original.list_xattr().into_iter().flatten() {
        if let Ok(Some(value)) = original.get_xattr(&name) {
            copy.set_xattr(&name, &value).ok();
        }
    }
    Ok(())
}

/// Fails if the entry exists.
pub(super) fn create_entry(
    path: &CheckedPath,
    node: &Node,
    content: &[u8],
    temporary: &TemporaryFile,
) -> io::Result<()> {
    let (directory, name) = open_parent(path)?;
    match node {
        Node::Symlink { target } => create_symlink(&directory, target, name),
        Node::Directory { mode } => {
            directory.create_dir(name)?;
            // The owner needs full access, so that the directory's contents can be restored next.
            to_permissions(mode.map(|mode| mode | 0o700)).map_or(Ok(()), |mode| directory.set_permissions(name, mode))
        }
        Node::File { mode } => write_then_publish(
            &directory,
            temporary,
            content,
            *mode,
            |_| Ok(()),
            || rename_without_replacing(&directory, &temporary.name, &directory, name, || disk::entry_exists(path)),
        ),
    }
}

pub(super) fn set_directory_mode(path: &CheckedPath, mode: u32) -> io::Result<()> {
    let directory = disk::open_directory(path.get_root(), path.get_relative_path())?;
    to_permissions(Some(mode)).map_or(Ok(()), |mode| directory.set_permissions(".", mode))
}

#[cfg(unix)]
fn to_permissions(mode: Option<u32>) -> Option<cap_std::fs::Permissions> {
    mode.map(cap_std::fs::PermissionsExt::from_mode)
}

#[cfg(not(unix))]
fn to_permissions(_mode: Option<u32>) -> Option<cap_std::fs::Permissions> {
    None
}

fn create_symlink(directory: &Dir, target: &Path, name: &str) -> io::Result<()> {
    #[cfg(unix)]
    return directory.symlink_contents(target, name);
    #[cfg(not(unix))]
    return DirExt::symlink(directory, target, name);
}

/// Removes a file, a link or an empty directory. Fails if `expected_content` is given and the file differs from it.
pub(super) fn remove_entry(path: &CheckedPath, node: &Node, expected_content: Option<&[u8]>) -> io::Result<()> {
    let (directory, name) = open_parent(path)?;
    if let Some(expected_content) = expected_content {
        check_content(&directory, name, expected_content)?;
    }
    match node {
        Node::Directory { .. } => directory.remove_dir(name),
        _ => directory.remove_file_or_symlink(name),
    }
}

/// Fails if `to` exists.
pub(super) fn rename_entry(from: &CheckedPath, to: &CheckedPath) -> io::Result<()> {
    let (from_directory, from_name) = open_parent(from)?;
    let (to_directory, to_name) = open_parent(to)?;
    let is_destination_taken = || disk::entry_exists(to) && !disk::is_other_spelling(from, to);
    rename_without_replacing(&from_directory, from_name, &to_directory, to_name, is_destination_taken)
}

/// Fails if `to_name` exists.
pub(super) fn rename_in_directory(directory: &Dir, from_name: &OsStr, to_name: &OsStr) -> io::Result<()> {
    rename_without_replacing(directory, from_name, directory, to_name, || directory.symlink_metadata(to_name).is_ok())
}

/// Gives the owner full access to the directory `relative_path`. Returns whether that changed its mode.
pub(super) fn unlock_directory(root: &Root, relative_path: &str) -> io::Result<bool> {
    let (parent, name) = match (relative_path, root.get_path().parent()) {
        ("", Some(parent)) => (Dir::open_ambient_dir(parent, cap_std::ambient_authority())?, root.get_name()),
        _ => (disk::open_directory(root, split_path(relative_path).0)?, split_path(relative_path).1),
    };
    let Node::Directory { mode } = disk::convert_metadata(&parent, name, &parent.symlink_metadata(name)?)? else {
        return Ok(false);
    };
    let Some(permissions) = to_permissions(mode.filter(|mode| mode & 0o700 != 0o700).map(|mode| mode | 0o700)) else {
        return Ok(false);
    };
    parent.set_permissions(name, permissions)?;
    Ok(true)
}

/// `is_destination_taken` is called only if the system cannot check that as part of the rename.
fn rename_without_replacing(
    from_directory: &Dir,
    from_name: impl AsRef<Path>,
    to_directory: &Dir,
    to_name: impl AsRef<Path>,
    is_destination_taken: impl FnOnce() -> bool,
) -> io::Result<()> {
    let from_name = from_name.as_ref();
    let to_name = to_name.as_ref();
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use rustix::{fs, io::Errno};
        match fs::renameat_with(from_directory, from_name, to_directory, to_name, fs::RenameFlags::NOREPLACE) {
            // Network file systems lack the flag.
            Err(Errno::INVAL | Errno::NOTSUP) => {}
            outcome => return Ok(outcome?),
        }
    }
    if is_destination_taken() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    from_directory.rename(from_name, to_directory, to_name)
}
