//! Reading the state of a root's entries, in parallel and from the index's listings.

use std::{
    collections::HashSet,
    io,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::SystemTime,
};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use rayon::prelude::*;

use super::state::{DirectoryState, FileState};
use crate::{
    content::disk,
    error::{IoResultExt, Result, bail},
    index::{
        cache::RootCache,
        directory_entries::EntryKind,
        listing::{CacheEntry, Lister, Listing, ListingEntry},
        walk::MAX_DEPTH,
    },
    paths::relative_path::join_path,
    policy::{
        access::{AccessPolicy, Protection},
        roots::Root,
    },
};

const MAX_ENTRIES: usize = 1_000_000;
/// These count as ignored even in a project that has no ignore file.
const OUTPUT_DIRECTORIES: [&str; 2] = ["__pycache__", "node_modules"];
/// So does a directory that has one of these: a cache such as Cargo's `target`, or a Python environment.
const OUTPUT_MARKERS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

pub(super) struct Scanner<'a> {
    lister: Lister<'a>,
    root_cache: &'a RootCache,
    protection: Protection,
    tracked_files: &'a HashSet<Box<str>>,
    /// Whether a file of the previous snapshot stays covered although it is now ignored.
    keeps_coverage: bool,
    max_entries: usize,
    scan_time: SystemTime,
    entry_count: AtomicUsize,
}

/// A directory that is about to be scanned.
struct Visit<'a> {
    directory: Dir,
    listing: Arc<Listing>,
    is_ignored: bool,
    depth: usize,
    previous: Option<&'a DirectoryState>,
    /// Whether git tracks the same files as it did for `previous`.
    has_same_tracking: bool,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(
        policy: &'a AccessPolicy,
        root: &'a Root,
        root_cache: &'a RootCache,
        tracked_files: &'a HashSet<Box<str>>,
    ) -> Self {
        Self {
            lister: Lister { policy, root, excludes: root_cache.get_excludes(), timestamp_support: Default::default() },
            root_cache,
            protection: policy.build_protection(),
            tracked_files,
            keeps_coverage: false,
            max_entries: MAX_ENTRIES,
            scan_time: SystemTime::now(),
            entry_count: AtomicUsize::new(0),
        }
    }

    /// For the snapshot after a command. It has no limit, so that a command cannot prevent it.
    pub(super) fn with_same_coverage(self) -> Self {
        Self { keeps_coverage: true, max_entries: usize::MAX, ..self }
    }

    pub(super) fn scan_root(
        &self,
        previous: Option<&DirectoryState>,
        has_same_tracking: bool,
    ) -> Result<DirectoryState> {
        let root = self.lister.root;
        let scan = || {
            let directory = disk::open_root(root)?;
            let outer_rules = self.root_cache.refresh_outer_rules();
            let listing =
                self.lister.load_listing(self.root_cache.get_top_directory(), &directory, ("", ""), &outer_rules)?;
            self.scan_directory(Visit { directory, listing, is_ignored: false, depth: 0, previous, has_same_tracking })
        };
        let outcome = scan();
        if self.entry_count.load(Relaxed) > self.max_entries {
            bail!("{} has more than {MAX_ENTRIES} entries.", root.get_id());
        }
        outcome.with_path_context(root.get_id())
    }

    fn scan_directory(&self, visit: Visit) -> io::Result<DirectoryState> {
        if self.entry_count.fetch_add(visit.listing.entries.len(), Relaxed) > self.max_entries
            || visit.depth > MAX_DEPTH
        {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        let files = self.scan_files(&visit)?;
        let mut state = DirectoryState::new(&visit.directory, Arc::clone(&visit.listing), visit.is_ignored, files)?;
        let entries = visit.listing.entries.iter().filter(|entry| entry.get_kind() == EntryKind::Directory);
        let scan_entry = |entry: &ListingEntry| self.scan_directory(self.enter_subdirectory(&visit, entry)?);
        let outcomes: Vec<_> =
            Vec::from_iter(entries).into_par_iter().map(|entry| (entry, scan_entry(entry))).collect();
        for (entry, outcome) in outcomes {
            state.add_subdirectory(&entry.name, outcome);
        }
        Ok(state)
    }

    fn enter_subdirectory<'b>(&self, parent: &Visit<'b>, entry: &ListingEntry) -> io::Result<Visit<'b>> {
        let CacheEntry::Directory(slot) = &entry.cache else { return Err(io::ErrorKind::NotADirectory.into()) };
        let directory = parent.directory.open_dir_nofollow(&*entry.name)?;
        let path = (parent.listing.path.as_str(), &*entry.name);
        let listing = self.lister.load_listing(slot, &directory, path, &parent.listing.rules)?;
        let is_ignored = parent.is_ignored
            || parent.listing.is_in_ignore_file(entry)
            || OUTPUT_DIRECTORIES.contains(&&*entry.name)
            || OUTPUT_MARKERS.iter().any(|marker| listing.find_entry_index(marker).is_some());
        Ok(Visit {
            directory,
            listing,
            is_ignored,
            depth: parent.depth + 1,
            previous: parent.previous.and_then(|previous| previous.find_subdirectory(&entry.name)),
            has_same_tracking: parent.has_same_tracking,
        })
    }

    fn scan_files(&self, visit: &Visit) -> io::Result<Vec<Arc<FileState>>> {
        let mut files = Vec::new();
        for (name, previous_file) in self.select_files(visit) {
            match FileState::read_state(&visit.directory, name, previous_file, self.scan_time) {
                Ok(file) => files.push(file),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
        Ok(files)
    }

    /// Lists the names of the covered files, each with its previous state.
    fn select_files<'b>(&self, visit: &'b Visit) -> Vec<(&'b str, Option<&'b Arc<FileState>>)> {
        // Matching the ignore rules takes longer than all the rest, so an unchanged selection is reused.
        if let Some(previous) = visit.previous
            && Arc::ptr_eq(previous.get_listing(), &visit.listing)
            && previous.is_ignored() == visit.is_ignored
            && visit.has_same_tracking
        {
            return previous.list_files().map(|file| (file.get_name(), Some(file))).collect();
        }
        let mut selection = Vec::new();
        for entry in &visit.listing.entries {
            let previous_file = visit.previous.and_then(|previous| previous.find_file(&entry.name));
            if matches!(entry.get_kind(), EntryKind::File | EntryKind::Symlink)
                && (self.keeps_coverage && previous_file.is_some() || self.is_covered(visit, entry))
            {
                selection.push((&*entry.name, previous_file));
            }
        }
        selection
    }

    fn is_covered(&self, visit: &Visit, entry: &ListingEntry) -> bool {
        let path = join_path(&visit.listing.path, &entry.name);
        self.tracked_files.contains(path.as_str())
            || !visit.is_ignored && !visit.listing.is_in_ignore_file(entry)
            || self.protection.covers_entry(self.lister.root, &path)
    }
}
