//! A cache of each root's directory listings and of trigram filters for its files, for `list`, `search`, `@`
//! and the snapshots around a command.
//!
//! Nothing is watched. Every query checks the fingerprint of each directory and file that it relies on, so a result is
//! never older than the query. On a file system whose timestamps are unreliable, nothing is reused.

mod cache;
pub(crate) mod directory_entries;
pub(crate) mod fingerprint;
pub(crate) mod glob;
mod ignore_rules;
mod listing;
pub(crate) mod query;
mod reader;
pub(crate) mod scan;
pub(crate) mod snapshot;
mod tracked_files;
mod trigrams;
pub(crate) mod walk;

use std::{sync::Arc, time::Duration};

use crate::{
    error::Result,
    index::{
        cache::IndexCache,
        snapshot::Snapshot,
        walk::{WalkOptions, WalkResult, walk_scope},
    },
    policy::{
        access::{AccessPolicy, CheckedPath},
        roots::Root,
    },
};

const IDLE_TIMEOUT: Duration = Duration::from_secs(15 * 60);

pub struct Index(Arc<IndexCache>);

impl Default for Index {
    fn default() -> Self {
        Self::with_idle_timeout(IDLE_TIMEOUT)
    }
}

impl Index {
    /// The cache is cleared after `idle_timeout` without a query.
    pub fn with_idle_timeout(idle_timeout: Duration) -> Self {
        Self(Arc::new(IndexCache::new(idle_timeout)))
    }

    /// Returns the number of files that have a trigram filter, and whether more filters are being built.
    pub fn get_filter_progress(&self) -> (usize, bool) {
        self.0.get_filter_progress()
    }

    /// Lists the entries at and beneath `scope`, as they are now.
    pub(crate) fn walk_files(
        &self,
        policy: &AccessPolicy,
        scope: &CheckedPath,
        walk_options: WalkOptions,
    ) -> Result<WalkResult> {
        let (root_cache, query) = self.0.begin_query(policy, scope.get_root());
        walk_scope(policy, &root_cache, scope, walk_options, query)
    }

    /// Returns the state of `root` as it is now. The result covers every file that `baseline` covers, ignored or not.
    pub(crate) fn take_snapshot(
        &self,
        policy: &AccessPolicy,
        root: &Arc<Root>,
        baseline: Option<&Snapshot>,
    ) -> Result<Snapshot> {
        let (root_cache, _query) = self.0.begin_query(policy, root);
        snapshot::take_snapshot(policy, root, &root_cache, baseline)
    }
}
