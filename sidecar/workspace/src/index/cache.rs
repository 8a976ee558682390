//! The lifetime of cached data: which root it is for, when it is cleared, and when background work may run.

use std::{
    sync::{Arc, Weak},
    thread,
    time::{Duration, Instant},
};

use echo_settings::Settings;
use parking_lot::{Condvar, Mutex};

use crate::{
    index::{
        ignore_rules::{IgnoreRules, ProjectExcludes},
        listing::DirectorySlot,
        snapshot::SnapshotCache,
        tracked_files::TrackedFiles,
    },
    policy::{
        access::AccessPolicy,
        roots::{Folder, Root},
    },
};

pub(super) struct IndexCache {
    state: Mutex<CacheState>,
    query_ended: Condvar,
    idle_timeout: Duration,
}

struct CacheState {
    root_caches: Vec<Arc<RootCache>>,
    active_query_count: usize,
    last_used: Instant,
    is_building_filters: bool,
}

/// The cached data of one root under one snapshot of the settings.
pub(super) struct RootCache {
    folder: Folder,
    settings: Arc<Settings>,
    /// The user's globs can be relative to any open root, so the cache depends on all of them.
    roots_fingerprint: String,
    excludes: Arc<ProjectExcludes>,
    outer_rules: Mutex<Option<Arc<IgnoreRules>>>,
    top_directory: DirectorySlot,
    snapshot_cache: Mutex<SnapshotCache>,
    tracked_files: Mutex<Option<Arc<TrackedFiles>>>,
}

/// Pauses background work until it is dropped.
pub(super) struct QueryGuard(Arc<IndexCache>);

impl IndexCache {
    pub(super) fn new(idle_timeout: Duration) -> Self {
        let state = CacheState {
            root_caches: Vec::new(),
            active_query_count: 0,
            last_used: Instant::now(),
            is_building_filters: false,
        };
        Self { state: Mutex::new(state), query_ended: Condvar::new(), idle_timeout }
    }

    pub(super) fn get_filter_progress(&self) -> (usize, bool) {
        let state = self.state.lock();
        let file_count = state.root_caches.iter().map(|cache| cache.top_directory.count_filtered_files()).sum();
        (file_count, state.is_building_filters)
    }

    pub(super) fn begin_query(self: &Arc<Self>, policy: &AccessPolicy, root: &Root) -> (Arc<RootCache>, QueryGuard) {
        let mut state = self.state.lock();
        state.active_query_count += 1;
        let guard = QueryGuard(Arc::clone(self));
        if state.root_caches.is_empty() {
            let cache = Arc::downgrade(self);
            thread::spawn(move || clear_when_idle(&cache));
        }
        // Different settings may deny different files.
        state.root_caches.retain(|cache| Arc::ptr_eq(&cache.settings, policy.get_settings()));
        let folder = Folder { path: root.get_path().to_owned(), ..root.get_folder().clone() };
        let roots_fingerprint = policy.get_roots().compute_fingerprint();
        let is_match = |cache: &&Arc<RootCache>| cache.folder == folder && cache.roots_fingerprint == roots_fingerprint;
        if let Some(root_cache) = state.root_caches.iter().find(is_match) {
            return (Arc::clone(root_cache), guard);
        }
        let root_cache = Arc::new(RootCache {
            excludes: Arc::new(ProjectExcludes::new(&folder)),
            folder,
            settings: Arc::clone(policy.get_settings()),
            roots_fingerprint,
            outer_rules: Mutex::default(),
            top_directory: DirectorySlot::default(),
            snapshot_cache: Mutex::default(),
            tracked_files: Mutex::default(),
        });
        state.root_caches.push(Arc::clone(&root_cache));
        (root_cache, guard)
    }
}

impl RootCache {
    pub(super) fn get_excludes(&self) -> &Arc<ProjectExcludes> {
        &self.excludes
    }

    pub(super) fn get_top_directory(&self) -> &DirectorySlot {
        &self.top_directory
    }

    pub(super) fn get_snapshot_cache(&self) -> &Mutex<SnapshotCache> {
        &self.snapshot_cache
    }

    pub(super) fn refresh_tracked_files(&self) -> Arc<TrackedFiles> {
        let mut cached_files = self.tracked_files.lock();
        let current_files = TrackedFiles::load_files(&self.folder.path, cached_files.take());
        Arc::clone(cached_files.insert(current_files))
    }

    /// Returns the current ignore rules from outside the root.
    pub(super) fn refresh_outer_rules(&self) -> Arc<IgnoreRules> {
        let mut cached_rules = self.outer_rules.lock();
        let current_rules = IgnoreRules::load_outer_rules(&self.folder.path, cached_rules.take());
        Arc::clone(cached_rules.insert(current_rules))
    }
}

impl QueryGuard {
    /// Runs `work` on a new thread, unless earlier work is still running. `work` receives a function that blocks while
    /// any query is active.
    pub(super) fn run_in_background(&self, work: impl FnOnce(&dyn Fn()) + Send + 'static) {
        if std::mem::replace(&mut self.0.state.lock().is_building_filters, true) {
            return;
        }
        let cache = Arc::clone(&self.0);
        thread::spawn(move || {
            work(&|| cache.query_ended.wait_while(&mut cache.state.lock(), |state| state.active_query_count > 0));
            cache.state.lock().is_building_filters = false;
        });
    }
}

impl Drop for QueryGuard {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.active_query_count -= 1;
        state.last_used = Instant::now();
        self.0.query_ended.notify_all();
    }
}

fn clear_when_idle(cache: &Weak<IndexCache>) {
    while let Some(cache) = cache.upgrade() {
        let mut state = cache.state.lock();
        let idle_time = if state.active_query_count == 0 { state.last_used.elapsed() } else { Duration::ZERO };
        let Some(remaining_time) = cache.idle_timeout.checked_sub(idle_time) else {
            // Freeing a large cache takes time, so the lock is released first.
            let root_caches = std::mem::take(&mut state.root_caches);
            drop(state);
            drop(root_caches);
            return;
        };
        drop(state);
        drop(cache);
        thread::sleep(remaining_time);
    }
}
