//! Where a change set's operations make the tree differ from the disk.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::{paths::links::to_relative_path, policy::access::CheckedPath};

/// What will be at a path.
#[derive(Clone)]
pub(super) enum Source {
    Absent,
    Created {
        operation_index: usize,
    },
    /// The entry that the disk has at `path`. `edit_index` is the operation that edits it.
    Disk {
        path: CheckedPath,
        edit_index: Option<usize>,
    },
}

/// The keys are absolute, because two roots can contain the same file.
#[derive(Default)]
pub(super) struct Overlay(BTreeMap<PathBuf, Source>);

impl Overlay {
    /// Returns the source of `path` or of its nearest ancestor that has one, with `path` relative to that.
    pub(super) fn find_nearest(&self, path: &Path) -> Option<(&Source, String)> {
        if self.0.is_empty() {
            return None;
        }
        path.ancestors().find_map(|ancestor| Some((self.0.get(ancestor)?, to_relative_path(path, ancestor)?)))
    }

    /// Returns the name and the source of each direct child of `directory` that has one.
    pub(super) fn list_children<'a>(&'a self, directory: &'a Path) -> impl Iterator<Item = (String, &'a Source)> {
        let children = self.list_subtree(directory).filter(move |(path, _)| path.parent() == Some(directory));
        children.filter_map(|(path, source)| Some((to_relative_path(path, directory)?, source)))
    }

    pub(super) fn set_source(&mut self, path: PathBuf, source: Source) {
        self.0.insert(path, source);
    }

    /// Marks `path` as absent. Returns the sources that it and its descendants had, by their relative paths.
    pub(super) fn remove_subtree(&mut self, path: &Path) -> Vec<(PathBuf, Source)> {
        let keys: Vec<_> = self.list_subtree(path).map(|(key, _)| key.clone()).collect();
        let remove_key = |key: PathBuf| Some((key.strip_prefix(path).ok()?.to_owned(), self.0.remove(&key)?));
        let removed = keys.into_iter().filter_map(remove_key).collect();
        self.0.insert(path.to_owned(), Source::Absent);
        removed
    }

    /// `source` is what will be at `from`.
    pub(super) fn move_subtree(&mut self, from: &Path, to: &Path, source: Source) {
        for (relative_path, source) in self.remove_subtree(from) {
            self.0.insert(to.join(relative_path), source);
        }
        self.0.insert(to.to_owned(), source);
    }

    /// Paths are ordered by component, so a subtree is a contiguous range.
    fn list_subtree<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = (&'a PathBuf, &'a Source)> {
        self.0.range(path.to_owned()..).take_while(move |(key, _)| key.starts_with(path))
    }
}
