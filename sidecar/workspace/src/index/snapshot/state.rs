//! The directories and files of a snapshot.

use std::{
    ffi::OsStr,
    io,
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use cap_std::fs::Dir;
use echo_store::Backup;

use crate::{
    content::disk::{self, Node},
    index::{
        directory_entries::EntryKind,
        fingerprint::{FileFingerprint, read_creation_time},
        listing::Listing,
    },
    paths::relative_path::split_path,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum OpaqueReason {
    Denied,
    NameIsNotUtf8,
    /// A directory that cannot be listed, or is nested too deeply.
    Unreadable,
    /// A socket, a named pipe or a device.
    Special,
}

pub(super) struct DirectoryState {
    listing: Arc<Listing>,
    node: Node,
    creation_time: SystemTime,
    is_ignored: bool,
    /// The covered files and links, sorted by name.
    files: Vec<Arc<FileState>>,
    /// Sorted by name.
    subdirectories: Vec<Self>,
    unreadable_names: Vec<Box<str>>,
}

/// One version of a file or a link. Snapshots share it for as long as it is certain to be unchanged.
pub(crate) struct FileState {
    name: Box<str>,
    node: Node,
    size: u64,
    fingerprint: Option<FileFingerprint>,
    /// Whether any later change is certain to alter `fingerprint`.
    is_stable: bool,
    creation_time: SystemTime,
    has_hard_links: bool,
    backup: OnceLock<Backup>,
}

impl DirectoryState {
    pub(super) fn new(
        directory: &Dir,
        listing: Arc<Listing>,
        is_ignored: bool,
        files: Vec<Arc<FileState>>,
    ) -> io::Result<Self> {
        let metadata = directory.dir_metadata()?;
        Ok(Self {
            listing,
            node: disk::convert_metadata(directory, ".", &metadata)?,
            creation_time: read_creation_time(&metadata),
            is_ignored,
            files,
            subdirectories: Vec::new(),
            unreadable_names: Vec::new(),
        })
    }

    /// Must be called in the order of the names.
    pub(super) fn add_subdirectory(&mut self, name: &str, outcome: io::Result<Self>) {
        match outcome {
            Ok(subdirectory) => self.subdirectories.push(subdirectory),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(_) => self.unreadable_names.push(name.into()),
        }
    }

    pub(super) fn get_listing(&self) -> &Arc<Listing> {
        &self.listing
    }

    pub(super) fn get_path(&self) -> &str {
        &self.listing.path
    }

    pub(super) fn get_name(&self) -> &str {
        split_path(self.get_path()).1
    }

    pub(super) fn get_node(&self) -> &Node {
        &self.node
    }

    pub(super) fn is_ignored(&self) -> bool {
        self.is_ignored
    }

    pub(super) fn is_empty(&self) -> bool {
        self.listing.entries.is_empty() && self.list_opaque_names().next().is_none()
    }

    /// Whether it existed at `time` under any name, and has an entry that the snapshot does not cover.
    pub(super) fn has_old_uncovered_entry(&self, time: SystemTime) -> bool {
        let covered_count = self.files.len() + self.subdirectories.len();
        self.creation_time < time && covered_count < self.listing.entries.len() + self.listing.denied_names.len()
    }

    pub(super) fn has_entry(&self, name: &str) -> bool {
        self.listing.find_entry_index(name).is_some()
    }

    /// Whether it has an entry `name` that is not a directory, covered or not.
    pub(super) fn has_file(&self, name: &str) -> bool {
        self.listing
            .find_entry_index(name)
            .is_some_and(|index| self.listing.entries[index].get_kind() != EntryKind::Directory)
    }

    pub(super) fn is_unreadable(&self, name: &str) -> bool {
        self.unreadable_names.iter().any(|other| **other == *name)
    }

    pub(super) fn list_files(&self) -> impl Iterator<Item = &Arc<FileState>> {
        self.files.iter()
    }

    pub(super) fn find_file(&self, name: &str) -> Option<&Arc<FileState>> {
        self.files.get(self.files.binary_search_by(|file| file.get_name().cmp(name)).ok()?)
    }

    pub(super) fn list_subdirectories(&self) -> impl Iterator<Item = &Self> {
        self.subdirectories.iter()
    }

    pub(super) fn find_subdirectory(&self, name: &str) -> Option<&Self> {
        self.subdirectories.get(self.subdirectories.binary_search_by(|child| child.get_name().cmp(name)).ok()?)
    }

    pub(super) fn list_opaque_names(&self) -> impl Iterator<Item = (&OsStr, OpaqueReason)> {
        let denied = self.listing.denied_names.iter().map(|name| (OsStr::new(name), OpaqueReason::Denied));
        let non_utf8 = self.listing.non_utf8_names.iter().map(|name| (name.as_os_str(), OpaqueReason::NameIsNotUtf8));
        let unreadable = self.unreadable_names.iter().map(|name| (OsStr::new(&**name), OpaqueReason::Unreadable));
        let special_entries = self.listing.entries.iter().filter(|entry| entry.get_kind() == EntryKind::Other);
        let special = special_entries.map(|entry| (OsStr::new(&*entry.name), OpaqueReason::Special));
        denied.chain(non_utf8).chain(unreadable).chain(special)
    }

    /// Calls `visit` for this directory and then for each descendant.
    pub(super) fn visit_directories<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        for subdirectory in &self.subdirectories {
            subdirectory.visit_directories(visit);
        }
    }
}

impl FileState {
    /// Returns the state of `name` in `directory`, which is `previous` if that is still valid. `scan_time` precedes the
    /// call.
    pub(super) fn read_state(
        directory: &Dir,
        name: &str,
        previous: Option<&Arc<Self>>,
        scan_time: SystemTime,
    ) -> io::Result<Arc<Self>> {
        let metadata = directory.symlink_metadata(name)?;
        let fingerprint = FileFingerprint::from_metadata(&metadata);
        if let Some(previous) = previous.filter(|previous| previous.is_stable && previous.fingerprint == fingerprint) {
            return Ok(Arc::clone(previous));
        }
        Ok(Arc::new(Self {
            name: name.into(),
            node: disk::convert_metadata(directory, name, &metadata)?,
            size: metadata.len(),
            fingerprint,
            is_stable: FileFingerprint::from_stable_metadata(&metadata, scan_time).is_some(),
            creation_time: read_creation_time(&metadata),
            has_hard_links: cfg!(unix) && cap_fs_ext::MetadataExt::nlink(&metadata) > 1,
            backup: OnceLock::new(),
        }))
    }

    pub(super) fn get_name(&self) -> &str {
        &self.name
    }

    pub(crate) fn get_node(&self) -> &Node {
        &self.node
    }

    pub(crate) fn get_size(&self) -> u64 {
        self.size
    }

    /// The device and the inode. On Windows it is the same for all files.
    pub(crate) fn get_identity(&self) -> Option<(u64, u64)> {
        self.fingerprint.map(FileFingerprint::get_identity)
    }

    pub(crate) fn has_hard_links(&self) -> bool {
        self.has_hard_links
    }

    /// Whether it existed at `time`, under any name.
    pub(crate) fn is_older_than(&self, time: SystemTime) -> bool {
        self.creation_time < time
    }

    pub(super) fn get_stable_fingerprint(&self) -> Option<FileFingerprint> {
        self.fingerprint.filter(|_| self.is_stable)
    }

    /// For a file that has no backup to compare with.
    pub(crate) fn has_same_fingerprint(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint
    }

    pub(super) fn get_backup(&self) -> Option<&Backup> {
        self.backup.get()
    }

    pub(super) fn set_backup(&self, backup: Backup) {
        // Another chat may have backed up the same version.
        self.backup.set(backup).ok();
    }

    pub(super) fn needs_backup(&self) -> bool {
        matches!(self.node, Node::File { .. }) && self.backup.get().is_none()
    }
}
