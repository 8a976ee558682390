//! The state of every entry of a root at one moment. Comparing two snapshots shows what a command changed.
//!
//! A snapshot **covers** the files that are neither denied nor ignored, and also the ignored ones that are protected or
//! tracked by git. It lists ignored directories too, because they can hold denied and protected files.

mod backups;
pub(crate) mod diff;
mod scanner;
mod state;

use std::{path::PathBuf, sync::Arc, time::SystemTime};

use echo_store::{Content, Store};

pub(crate) use self::state::{FileState, OpaqueReason};
use self::{backups::Backups, scanner::Scanner, state::DirectoryState};
use crate::{
    error::Result,
    index::{cache::RootCache, tracked_files::TrackedFiles},
    paths::relative_path::join_path,
    policy::{access::AccessPolicy, deny_list::is_protected, roots::Root},
};

#[derive(Clone)]
pub(crate) struct Snapshot {
    root: Arc<Root>,
    /// When the scan had ended. For a snapshot with a baseline, it is that of the baseline.
    time: SystemTime,
    top_directory: Arc<DirectoryState>,
    tracked_files: Arc<TrackedFiles>,
    backups: Arc<Backups>,
}

/// An entry whose content a snapshot does not know.
pub(crate) struct OpaqueEntry {
    /// Relative to the root. A name that is not UTF-8 has replacement characters.
    pub(crate) relative_path: String,
    pub(crate) absolute_path: PathBuf,
    pub(crate) reason: OpaqueReason,
    pub(crate) is_in_ignored_directory: bool,
}

/// The newest snapshot of a root. The next one reuses the state, and so the backup, of each unchanged file.
#[derive(Default)]
pub(super) struct SnapshotCache(Option<Snapshot>);

pub(super) fn take_snapshot(
    policy: &AccessPolicy,
    root: &Arc<Root>,
    root_cache: &RootCache,
    baseline: Option<&Snapshot>,
) -> Result<Snapshot> {
    if let Some(baseline) = baseline {
        let scanner = Scanner::new(policy, root, root_cache, baseline.tracked_files.get_paths()).with_same_coverage();
        let top_directory = Arc::new(scanner.scan_root(Some(&baseline.top_directory), true)?);
        return Ok(Snapshot { top_directory, ..baseline.clone() });
    }
    let mut cache = root_cache.get_snapshot_cache().lock();
    let backups = Backups::new(root.get_path());
    let previous = cache.0.take().filter(|previous| previous.backups.has_same_source(&backups));
    let tracked_files = root_cache.refresh_tracked_files();
    let has_same_tracking = previous.as_ref().is_some_and(|previous| {
        Arc::ptr_eq(&previous.tracked_files, &tracked_files)
            || previous.tracked_files.get_paths() == tracked_files.get_paths()
    });
    let scanner = Scanner::new(policy, root, root_cache, tracked_files.get_paths());
    let top_directory =
        scanner.scan_root(previous.as_ref().map(|previous| &*previous.top_directory), has_same_tracking)?;
    let backups = previous.map_or_else(|| Arc::new(backups), |previous| previous.backups);
    let snapshot = Snapshot {
        root: Arc::clone(root),
        time: SystemTime::now(),
        top_directory: Arc::new(top_directory),
        tracked_files,
        backups,
    };
    cache.0 = Some(snapshot.clone());
    Ok(snapshot)
}

impl Snapshot {
    pub(crate) fn get_root(&self) -> &Arc<Root> {
        &self.root
    }

    pub(crate) fn get_time(&self) -> SystemTime {
        self.time
    }

    /// Makes the bytes of the covered files recoverable, within the size limits. Reads only the files that have changed.
    pub(crate) fn back_up_files(&self, store: &Store) {
        if let Err(error) = self.backups.back_up_files(store, &self.root, &self.top_directory) {
            tracing::warn!(%error, "could not back up the files before a command");
        }
    }

    /// Returns the bytes that each of `files` had, or `None` if they were not backed up.
    pub(crate) fn load_contents(&self, files: &[&FileState]) -> Vec<Option<Content>> {
        self.backups.load_contents(self.root.get_path(), files)
    }

    /// Lists the relative paths of the covered files that could not be restored.
    pub(crate) fn list_files_without_backup(&self) -> Vec<String> {
        let mut paths = Vec::new();
        self.top_directory.visit_directories(&mut |directory| {
            let files = directory.list_files().filter(|file| file.needs_backup());
            paths.extend(files.map(|file| join_path(directory.get_path(), file.get_name())));
        });
        paths
    }

    pub(crate) fn list_opaque_entries(&self) -> Vec<OpaqueEntry> {
        let mut entries = Vec::new();
        self.top_directory.visit_directories(&mut |directory| {
            for (name, reason) in directory.list_opaque_names() {
                entries.push(OpaqueEntry {
                    relative_path: join_path(directory.get_path(), &name.to_string_lossy()),
                    absolute_path: self.root.join_absolute(directory.get_path()).join(name),
                    reason,
                    is_in_ignored_directory: directory.is_ignored(),
                });
            }
        });
        entries
    }

    /// Lists the absolute path of each protected entry that is not in a protected directory.
    pub(crate) fn list_protected_entries(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        self.top_directory.visit_directories(&mut |directory| {
            if !is_protected(self.root.get_name(), directory.get_path()) {
                let files = directory.list_files().map(|file| join_path(directory.get_path(), file.get_name()));
                let subdirectories = directory.list_subdirectories().map(|child| child.get_path().to_owned());
                paths.extend(files.chain(subdirectories).filter(|path| is_protected(self.root.get_name(), path)));
            }
        });
        paths.iter().map(|path| self.root.join_absolute(path)).collect()
    }

    /// Lists the absolute path of each directory that has an entry called `name`.
    pub(crate) fn list_directories_with(&self, name: &str) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        self.top_directory.visit_directories(&mut |directory| {
            if directory.has_entry(name) {
                paths.push(self.root.join_absolute(directory.get_path()));
            }
        });
        paths
    }
}
