//! The entries of one directory, cached while its fingerprint and its ignore rules are unchanged.

use std::{
    ffi::OsString,
    io,
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
    time::SystemTime,
};

use cap_std::fs::Dir;
use parking_lot::Mutex;

use crate::{
    index::{
        directory_entries::{DirectoryEntries, EntryKind},
        fingerprint::{FileFingerprint, TimestampSupport},
        ignore_rules::{IgnoreRules, ProjectExcludes, list_ignore_files},
        trigrams::TrigramFilter,
    },
    paths::relative_path::join_path,
    policy::{access::AccessPolicy, roots::Root},
};

pub(super) struct Listing {
    pub(super) path: String,
    /// Sorted by name. Denied entries are never among them.
    pub(super) entries: Vec<ListingEntry>,
    pub(super) rules: Arc<IgnoreRules>,
    pub(super) has_reliable_timestamps: bool,
    pub(super) denied_names: Vec<String>,
    pub(super) non_utf8_names: Vec<OsString>,
    absolute: PathBuf,
    excludes: Arc<ProjectExcludes>,
    fingerprint: Option<FileFingerprint>,
    ignore_files: Vec<&'static str>,
}

pub(crate) struct ListingEntry {
    pub(crate) name: Box<str>,
    /// Computed on first use, so a query with a glob skips it for most files.
    is_ignored: OnceLock<bool>,
    pub(super) cache: CacheEntry,
}

pub(super) enum CacheEntry {
    File(Mutex<Option<Box<TrigramFilter>>>),
    Directory(DirectorySlot),
    None(EntryKind),
}

#[derive(Default)]
pub(super) struct DirectorySlot(Mutex<Option<Arc<Listing>>>);

/// The inputs that all listings of one walk share.
pub(super) struct Lister<'a> {
    pub(super) policy: &'a AccessPolicy,
    pub(super) root: &'a Root,
    pub(super) excludes: &'a Arc<ProjectExcludes>,
    pub(super) timestamp_support: TimestampSupport,
}

impl ListingEntry {
    pub(crate) fn get_kind(&self) -> EntryKind {
        match self.cache {
            CacheEntry::File(_) => EntryKind::File,
            CacheEntry::Directory(_) => EntryKind::Directory,
            CacheEntry::None(kind) => kind,
        }
    }
}

impl Listing {
    pub(super) fn is_ignored(&self, entry: &ListingEntry) -> bool {
        *entry.is_ignored.get_or_init(|| {
            let path = self.absolute.join(&*entry.name);
            let is_directory = entry.get_kind() == EntryKind::Directory;
            self.excludes.is_excluded(&path, is_directory) || self.rules.is_ignored(&path, is_directory)
        })
    }

    /// Whether an earlier call of [`Self::is_ignored`] returned true.
    pub(super) fn is_known_as_ignored(&self, entry: &ListingEntry) -> bool {
        entry.is_ignored.get() == Some(&true)
    }

    /// Like [`Self::is_ignored`], without the project's exclude patterns, which also hide source files.
    pub(super) fn is_in_ignore_file(&self, entry: &ListingEntry) -> bool {
        let is_directory = entry.get_kind() == EntryKind::Directory;
        self.is_ignored(entry) && self.rules.is_ignored(&self.absolute.join(&*entry.name), is_directory)
    }

    pub(super) fn find_entry_index(&self, name: &str) -> Option<usize> {
        self.entries.binary_search_by(|entry| (*entry.name).cmp(name)).ok()
    }
}

impl DirectorySlot {
    pub(super) fn count_filtered_files(&self) -> usize {
        let Some(listing) = self.0.lock().clone() else { return 0 };
        let count = |entry: &ListingEntry| match &entry.cache {
            CacheEntry::File(trigram_filter) => usize::from(trigram_filter.lock().is_some()),
            CacheEntry::Directory(slot) => slot.count_filtered_files(),
            CacheEntry::None(_) => 0,
        };
        listing.entries.iter().map(count).sum()
    }
}

impl Lister<'_> {
    /// Returns the current listing of `directory`, whose path is `parent/name`. Reuses or replaces the one in `slot`.
    pub(super) fn load_listing(
        &self,
        slot: &DirectorySlot,
        directory: &Dir,
        (parent, name): (&str, &str),
        inherited: &Arc<IgnoreRules>,
    ) -> io::Result<Arc<Listing>> {
        let now = SystemTime::now();
        let metadata = directory.dir_metadata()?;
        let cached = slot.0.lock().clone();
        if let Some(cached) = &cached
            && cached.fingerprint.is_some()
            && cached.fingerprint == FileFingerprint::from_metadata(&metadata)
            && Arc::ptr_eq(
                &cached.rules,
                &IgnoreRules::load_directory_rules(
                    directory,
                    &cached.absolute,
                    &cached.ignore_files,
                    inherited,
                    Some(&cached.rules),
                ),
            )
        {
            return Ok(Arc::clone(cached));
        }

        let DirectoryEntries { mut names, non_utf8_names } = DirectoryEntries::read_directory(directory)?;
        names.sort_unstable_by(|left, right| left.0.cmp(&right.0));
        let path = join_path(parent, name);
        let absolute = self.root.join_absolute(&path);
        let ignore_files =
            list_ignore_files(|file_name| names.binary_search_by(|(name, _)| (**name).cmp(file_name)).is_ok());
        let rules = IgnoreRules::load_directory_rules(
            directory,
            &absolute,
            &ignore_files,
            inherited,
            cached.as_ref().map(|cached| &cached.rules),
        );
        let denied_names = self.remove_denied_names(&mut names, &path, &absolute);
        let entries = Self::build_entries(names, cached.as_deref());
        let has_reliable_timestamps = self.timestamp_support.is_reliable(directory, &metadata);
        let fingerprint = FileFingerprint::from_stable_metadata(&metadata, now).filter(|_| has_reliable_timestamps);
        let listing = Arc::new(Listing {
            path,
            entries,
            rules,
            has_reliable_timestamps,
            denied_names,
            non_utf8_names,
            absolute,
            excludes: Arc::clone(self.excludes),
            fingerprint,
            ignore_files,
        });
        *slot.0.lock() = Some(Arc::clone(&listing));
        Ok(listing)
    }

    fn remove_denied_names(
        &self,
        names: &mut Vec<(String, EntryKind)>,
        directory: &str,
        absolute: &Path,
    ) -> Vec<String> {
        let is_denied = self.policy.build_deny_filter(self.root, directory, absolute);
        names
            .extract_if(.., |(name, kind)| is_denied(name, *kind == EntryKind::Directory))
            .map(|(name, _)| name)
            .collect()
    }

    fn build_entries(names: Vec<(String, EntryKind)>, cached: Option<&Listing>) -> Vec<ListingEntry> {
        let mut entries = Vec::with_capacity(names.len());
        for (name, kind) in names {
            // A reused cache entry is still validated against its own fingerprint on use.
            let earlier = cached.and_then(|cached| Some(&cached.entries[cached.find_entry_index(&name)?].cache));
            let cache = match (kind, earlier) {
                (EntryKind::File, Some(CacheEntry::File(trigram_filter))) => {
                    CacheEntry::File(trigram_filter.lock().take().into())
                }
                (EntryKind::File, _) => CacheEntry::File(Mutex::default()),
                (EntryKind::Directory, Some(CacheEntry::Directory(slot))) => {
                    CacheEntry::Directory(DirectorySlot(slot.0.lock().clone().into()))
                }
                (EntryKind::Directory, _) => CacheEntry::Directory(DirectorySlot::default()),
                (kind, _) => CacheEntry::None(kind),
            };
            entries.push(ListingEntry { name: name.into(), is_ignored: OnceLock::new(), cache });
        }
        entries
    }
}
