//! Refreshing the listings under a directory, and returning their entries in path order.

use std::{
    io,
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use rayon::prelude::*;

use crate::{
    content::disk,
    error::{IoResultExt, Result},
    index::{
        cache::{QueryGuard, RootCache},
        directory_entries::EntryKind,
        glob::PathFilter,
        listing::{CacheEntry, Lister, Listing, ListingEntry},
    },
    paths::relative_path::{join_path, split_components},
    policy::{
        access::{AccessPolicy, CheckedPath},
        roots::Root,
    },
};

/// A batch is the unit of parallel work, so a large directory is split into several.
const BATCH_ENTRIES: usize = 32;
pub(super) const MAX_DEPTH: usize = 100;

#[derive(Default)]
pub(crate) struct WalkOptions {
    pub(crate) recursive: bool,
    pub(crate) include_ignored: bool,
    pub(crate) filter: Option<PathFilter>,
    /// The walk may stop once it has this many entries.
    pub(crate) max_entries: Option<usize>,
}

/// The entries of a scope, in path order.
pub(crate) struct WalkResult {
    pub(crate) batches: Vec<EntryBatch>,
    pub(super) root: Arc<Root>,
    pub(super) query: QueryGuard,
    root_cache: Arc<RootCache>,
    unreadable_count: usize,
}

/// Consecutive entries of one directory.
#[derive(Clone)]
pub(crate) struct EntryBatch {
    pub(super) listing: Arc<Listing>,
    range: Range<usize>,
    walk_options: Arc<WalkOptions>,
}

impl EntryBatch {
    pub(crate) fn get_directory(&self) -> &str {
        &self.listing.path
    }

    pub(crate) fn list_entries(&self) -> impl Iterator<Item = &ListingEntry> {
        self.listing.entries[self.range.clone()]
            .iter()
            .filter(|entry| self.matches_entry(entry) && !self.is_omitted_as_ignored(entry))
    }

    fn matches_entry(&self, entry: &ListingEntry) -> bool {
        self.walk_options.filter.as_ref().is_none_or(|filter| filter.matches_entry(self.get_directory(), &entry.name))
    }

    fn is_omitted_as_ignored(&self, entry: &ListingEntry) -> bool {
        !self.walk_options.include_ignored && self.listing.is_ignored(entry)
    }

    /// Whether an entry that could match, or contain a match, was omitted as ignored.
    fn has_ignored_candidate(&self) -> bool {
        let could_match =
            |entry: &ListingEntry| matches!(entry.cache, CacheEntry::Directory(_)) || self.matches_entry(entry);
        self.listing.entries[self.range.clone()]
            .iter()
            .any(|entry| could_match(entry) && self.is_omitted_as_ignored(entry))
    }
}

impl WalkResult {
    pub(crate) fn has_files(&self) -> bool {
        self.batches.iter().flat_map(EntryBatch::list_entries).any(|entry| matches!(entry.cache, CacheEntry::File(_)))
    }

    /// Returns notes for the model about the entries that the walk skipped.
    pub(crate) fn describe_omissions(&self, mention_ignored: bool) -> Vec<String> {
        let mut notes = Vec::new();
        if mention_ignored && self.batches.iter().any(EntryBatch::has_ignored_candidate) {
            notes.push("Ignored files were left out. Set includeIgnored for them.".into());
        }
        if self.unreadable_count > 0 {
            notes.push(format!("Left out: {} unreadable folders or names that are not UTF-8.", self.unreadable_count));
        }
        notes
    }

    /// Lists the ignored files that git tracks, and the ignored directories that hold one. Call it after a scan, which
    /// determines what is ignored.
    pub(crate) fn list_ignored_tracked_paths(&self) -> Vec<String> {
        let mut paths = self.list_paths(|batch, entry| {
            !batch.walk_options.include_ignored
                && batch.listing.is_known_as_ignored(entry)
                && (matches!(entry.cache, CacheEntry::Directory(_)) || batch.matches_entry(entry))
        });
        if !paths.is_empty() {
            let tracked_files = self.root_cache.refresh_tracked_files();
            paths.retain(|path| tracked_files.covers_path(path));
        }
        paths
    }

    pub(crate) fn list_linked_directories(&self) -> Vec<String> {
        let mut paths = self
            .list_paths(|batch, entry| entry.get_kind() == EntryKind::Symlink && !batch.is_omitted_as_ignored(entry));
        paths.retain(|path| self.root.join_absolute(path).is_dir());
        paths
    }

    /// Applies `predicate` to all entries, even those that the walk's options omit.
    fn list_paths(&self, predicate: impl Fn(&EntryBatch, &ListingEntry) -> bool) -> Vec<String> {
        let mut paths = Vec::new();
        for batch in &self.batches {
            let entries = batch.listing.entries[batch.range.clone()].iter().filter(|entry| predicate(batch, entry));
            paths.extend(entries.map(|entry| join_path(batch.get_directory(), &entry.name)));
        }
        paths
    }
}

struct Walker<'a> {
    lister: Lister<'a>,
    walk_options: Arc<WalkOptions>,
    entry_count: AtomicUsize,
    unreadable_count: AtomicUsize,
}

pub(super) fn walk_scope(
    policy: &AccessPolicy,
    root_cache: &Arc<RootCache>,
    scope: &CheckedPath,
    walk_options: WalkOptions,
    query: QueryGuard,
) -> Result<WalkResult> {
    let lister = Lister {
        policy,
        root: scope.get_root(),
        excludes: root_cache.get_excludes(),
        timestamp_support: Default::default(),
    };
    let walker =
        Walker { lister, walk_options: Arc::new(walk_options), entry_count: 0.into(), unreadable_count: 0.into() };
    Ok(WalkResult {
        batches: walker.enter_scope(root_cache, scope.get_relative_path()).with_path_context(scope)?,
        root: Arc::clone(scope.get_root()),
        query,
        root_cache: Arc::clone(root_cache),
        unreadable_count: walker.unreadable_count.into_inner(),
    })
}

impl Walker<'_> {
    /// Walks `scope` even if it is ignored, because the call named it explicitly.
    fn enter_scope(&self, root_cache: &RootCache, scope: &str) -> io::Result<Vec<EntryBatch>> {
        let outer_rules = root_cache.refresh_outer_rules();
        let mut directory = disk::open_root(self.lister.root)?;
        let mut listing =
            self.lister.load_listing(root_cache.get_top_directory(), &directory, ("", ""), &outer_rules)?;
        for name in split_components(scope) {
            let index = listing
                .find_entry_index(name)
                .ok_or_else(|| io::Error::other("it cannot be searched or listed; try `read`"))?;
            match self.open_child(&directory, &listing, &listing.entries[index]) {
                Some(child) => (directory, listing) = child?,
                None => {
                    let walk_options = Arc::new(WalkOptions { include_ignored: true, ..WalkOptions::default() });
                    return Ok(vec![EntryBatch { listing, range: index..index + 1, walk_options }]);
                }
            }
        }
        Ok(self.walk_directory(&directory, &listing, 0))
    }

    /// Returns `None` if `entry` is not a directory.
    fn open_child(
        &self,
        directory: &Dir,
        listing: &Listing,
        entry: &ListingEntry,
    ) -> Option<io::Result<(Dir, Arc<Listing>)>> {
        let CacheEntry::Directory(slot) = &entry.cache else { return None };
        Some(directory.open_dir_nofollow(&*entry.name).and_then(|child| {
            let listing = self.lister.load_listing(slot, &child, (&listing.path, &entry.name), &listing.rules)?;
            Ok((child, listing))
        }))
    }

    fn walk_directory(&self, directory: &Dir, listing: &Arc<Listing>, depth: usize) -> Vec<EntryBatch> {
        let WalkOptions { recursive, include_ignored, max_entries, .. } = *self.walk_options;
        // Each range ends at a subdirectory to enter, at `BATCH_ENTRIES` entries, or at the last entry.
        let mut ranges = Vec::new();
        let mut start = 0;
        for (entry, end) in listing.entries.iter().zip(1..) {
            let should_enter = recursive
                && matches!(entry.cache, CacheEntry::Directory(_))
                && (include_ignored || !listing.is_ignored(entry));
            if should_enter || end - start == BATCH_ENTRIES || end == listing.entries.len() {
                ranges.push((start..end, should_enter.then_some(entry)));
                start = end;
            }
        }
        self.unreadable_count.fetch_add(listing.non_utf8_names.len(), Relaxed);
        let is_leaf = ranges.iter().all(|(_, subdirectory)| subdirectory.is_none());
        let expand_range = |(range, subdirectory): (Range<usize>, Option<&ListingEntry>)| {
            let batch =
                EntryBatch { listing: Arc::clone(listing), range, walk_options: Arc::clone(&self.walk_options) };
            if max_entries.is_some_and(|max_entries| {
                self.entry_count.fetch_add(batch.list_entries().count(), Relaxed) >= max_entries
            }) {
                return Vec::new();
            }
            let mut batches = vec![batch];
            match subdirectory.and_then(|entry| self.open_child(directory, listing, entry)) {
                Some(Ok((child, listing))) if depth < MAX_DEPTH => {
                    batches.extend(self.walk_directory(&child, &listing, depth + 1))
                }
                Some(_) => {
                    self.unreadable_count.fetch_add(1, Relaxed);
                }
                None => {}
            }
            batches
        };
        // Stopping early needs the entries in order.
        if max_entries.is_some() || is_leaf {
            ranges.into_iter().flat_map(expand_range).collect()
        } else {
            ranges.into_par_iter().flat_map_iter(expand_range).collect()
        }
    }
}
