//! Reading checked paths. Each function opens one component at a time from the root and follows no link, so replacing
//! a component with a link after the check has no effect.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    mem,
    path::PathBuf,
};

use cap_fs_ext::{DirExt, FollowSymlinks, MetadataExt, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, Metadata, OpenOptions};

use crate::{
    paths::relative_path::{fold_case, split_components, split_path},
    policy::{access::CheckedPath, roots::Root},
};

/// The largest file that is read, searched or edited.
pub(crate) const MAX_FILE_BYTES: u64 = 64 << 20;

/// The metadata needed to recreate a directory entry.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Node {
    File { mode: Option<u32> },
    Directory { mode: Option<u32> },
    Symlink { target: PathBuf },
}

impl Node {
    pub(crate) fn is_directory(&self) -> bool {
        matches!(self, Self::Directory { .. })
    }

    pub(crate) fn has_same_type(&self, other: &Self) -> bool {
        mem::discriminant(self) == mem::discriminant(other)
    }
}

pub(crate) fn open_root(root: &Root) -> io::Result<Dir> {
    Dir::open_ambient_dir(root.get_path(), cap_std::ambient_authority())
}

pub(crate) fn open_directory(root: &Root, path: &str) -> io::Result<Dir> {
    split_components(path).try_fold(open_root(root)?, |directory, name| directory.open_dir_nofollow(name))
}

pub(crate) fn open_parent(path: &CheckedPath) -> io::Result<(Dir, &str)> {
    let (directory, name) = split_path(path.get_relative_path());
    Ok((open_directory(path.get_root(), directory)?, if name.is_empty() { "." } else { name }))
}

pub(crate) fn read_metadata(path: &CheckedPath) -> io::Result<Metadata> {
    let (directory, name) = open_parent(path)?;
    directory.symlink_metadata(name)
}

pub(crate) fn entry_exists(path: &CheckedPath) -> bool {
    read_metadata(path).is_ok()
}

pub(crate) fn is_directory(path: &CheckedPath) -> bool {
    read_metadata(path).is_ok_and(|metadata| metadata.is_dir())
}

pub(crate) fn has_hard_links(path: &CheckedPath) -> bool {
    read_metadata(path).is_ok_and(|metadata| metadata.nlink() > 1)
}

/// Whether a rename over the file would detach it from its hard links, or change its owner.
pub(crate) fn needs_write_in_place(metadata: &Metadata) -> bool {
    #[cfg(unix)]
    {
        // Only root can give a new file to another user.
        let user = rustix::process::geteuid();
        if !user.is_root() && user.as_raw() != cap_std::fs::MetadataExt::uid(metadata) {
            return true;
        }
    }
    metadata.nlink() > 1
}

/// Returns the names of at most `max_count` entries of `directory`, and whether each is a directory.
pub(crate) fn list_children(directory: &CheckedPath, max_count: usize) -> io::Result<BTreeMap<String, bool>> {
    let mut children = BTreeMap::new();
    for entry in open_directory(directory.get_root(), directory.get_relative_path())?.entries()?.take(max_count) {
        let entry = entry?;
        let name =
            entry.file_name().into_string().map_err(|_| io::Error::other("it holds a name that is not UTF-8"))?;
        children.insert(name, entry.file_type()?.is_dir());
    }
    Ok(children)
}

/// Returns the entry at `path`, and its size in bytes.
pub(crate) fn read_node(path: &CheckedPath) -> io::Result<(Node, u64)> {
    let (directory, name) = open_parent(path)?;
    let metadata = directory.symlink_metadata(name)?;
    let size = if metadata.is_file() { metadata.len() } else { 0 };
    Ok((convert_metadata(&directory, name, &metadata)?, size))
}

/// `metadata` is that of the entry `name` in `directory`.
pub(crate) fn convert_metadata(directory: &Dir, name: &str, metadata: &Metadata) -> io::Result<Node> {
    #[cfg(unix)]
    let mode = Some(cap_std::fs::MetadataExt::mode(metadata) & 0o7777);
    #[cfg(not(unix))]
    let mode = None;
    match metadata.file_type() {
        file_type if file_type.is_file() => Ok(Node::File { mode }),
        file_type if file_type.is_dir() => Ok(Node::Directory { mode }),
        file_type if file_type.is_symlink() => Ok(Node::Symlink { target: directory.read_link_contents(name)? }),
        _ => Err(create_not_a_file_error(metadata)),
    }
}

pub(crate) fn read_file(path: &CheckedPath) -> io::Result<(Vec<u8>, Metadata)> {
    let (directory, name) = open_parent_of_file(path)?;
    read_file_in(&directory, name)
}

/// Opens a regular file, for a caller that reads only part of it.
pub(crate) fn open_any_size(path: &CheckedPath) -> io::Result<(File, Metadata)> {
    let (directory, name) = open_parent_of_file(path)?;
    open_file(&directory, name, OpenOptions::new().read(true))
}

/// Fails unless `path` is a regular file, because merely opening a device can have an effect.
fn open_parent_of_file(path: &CheckedPath) -> io::Result<(Dir, &str)> {
    let (directory, name) = open_parent(path)?;
    let entry = directory.symlink_metadata(name)?;
    if !entry.is_file() {
        return Err(create_not_a_file_error(&entry));
    }
    Ok((directory, name))
}

/// Reads all of a regular file. The metadata is from before the read.
pub(crate) fn read_file_in(directory: &Dir, name: &str) -> io::Result<(Vec<u8>, Metadata)> {
    let (mut file, metadata) = open_to_read(directory, name)?;
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.read_to_end(&mut bytes)?;
    Ok((bytes, metadata))
}

/// Opens a regular file that is within the size limit. Reading ends at the size that it has now.
pub(crate) fn open_to_read(directory: &Dir, name: &str) -> io::Result<(io::Take<std::fs::File>, Metadata)> {
    let (file, metadata) = open_file(directory, name, OpenOptions::new().read(true))?;
    if metadata.len() > MAX_FILE_BYTES {
        let message = format!("it has {} bytes, over the limit of {} MiB", metadata.len(), MAX_FILE_BYTES >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
    }
    Ok((file.into_std().take(metadata.len()), metadata))
}

pub(crate) fn open_file(directory: &Dir, name: &str, options: &mut OpenOptions) -> io::Result<(File, Metadata)> {
    // Without `nonblock`, opening a FIFO waits for a writer.
    let file = directory.open_with(name, options.follow(FollowSymlinks::No).nonblock(true))?;
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file, metadata)) } else { Err(create_not_a_file_error(&metadata)) }
}

fn create_not_a_file_error(metadata: &Metadata) -> io::Error {
    io::Error::other(match metadata.file_type() {
        file_type if file_type.is_dir() => "it is a folder; use `list`",
        file_type if file_type.is_symlink() => "it is a link that leads nowhere",
        _ => "it is a pipe, socket or device, not a regular file",
    })
}

/// Whether `to` is the entry `from` in another letter case, on a case-insensitive disk.
pub(crate) fn is_other_spelling(from: &CheckedPath, to: &CheckedPath) -> bool {
    let old = from.get_relative_path();
    let new = to.get_relative_path();
    let get_identity = |path: &CheckedPath| file_id::get_file_id(path.to_absolute()).ok();
    old != new && fold_case(old) == fold_case(new) && get_identity(from) == get_identity(to)
}
