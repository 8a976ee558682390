//! The files in git's index.

use std::{collections::HashSet, path::Path, sync::Arc};

use crate::{git, index::fingerprint::FileFingerprint, paths::relative_path::split_path};

/// The paths are relative to the root.
#[derive(Default)]
pub(super) struct TrackedFiles {
    index_fingerprint: Option<FileFingerprint>,
    paths: HashSet<Box<str>>,
    directories: HashSet<Box<str>>,
}

impl TrackedFiles {
    /// Returns `cached` if the index has not changed since it was read.
    pub(super) fn load_files(root: &Path, cached: Option<Arc<Self>>) -> Arc<Self> {
        let Some(work_tree) = git::find_work_tree(root) else { return Arc::default() };
        let index_fingerprint = FileFingerprint::read_stable_fingerprint(&work_tree.join(".git/index"));
        if let Some(cached) =
            cached.filter(|cached| index_fingerprint.is_some() && cached.index_fingerprint == index_fingerprint)
        {
            return cached;
        }
        let paths = git::list_tracked_files(root);
        let mut directories = HashSet::new();
        for path in &paths {
            let (mut directory, _) = split_path(path);
            while !directory.is_empty() && !directories.contains(directory) {
                directories.insert(directory.into());
                (directory, _) = split_path(directory);
            }
        }
        Arc::new(Self { index_fingerprint, paths, directories })
    }

    pub(super) fn get_paths(&self) -> &HashSet<Box<str>> {
        &self.paths
    }

    /// Whether `path` is a tracked file, or a directory that holds one.
    pub(super) fn covers_path(&self, path: &str) -> bool {
        self.paths.contains(path) || self.directories.contains(path)
    }
}
