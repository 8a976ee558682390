//! Comparing two snapshots of a root by their metadata.

use std::{sync::Arc, time::SystemTime};

use super::{
    Snapshot,
    state::{DirectoryState, FileState},
};
use crate::{
    content::disk::Node,
    paths::relative_path::{join_path, strip_directory},
};

/// A file or a link that may have changed. A side is `None` if it did not exist.
pub(crate) struct FileDifference<'a> {
    pub(crate) path: String,
    pub(crate) before: Option<&'a FileState>,
    pub(crate) after: Option<&'a FileState>,
}

#[derive(Default)]
pub(crate) struct Differences<'a> {
    pub(crate) files: Vec<FileDifference<'a>>,
    /// Each follows its descendants.
    pub(crate) deleted_directories: Vec<(&'a str, &'a Node)>,
    /// Each follows its descendants.
    pub(crate) created_directories: Vec<(&'a str, &'a Node)>,
    /// The directories that were moved here together with ignored or denied entries.
    pub(crate) moved_directories: Vec<&'a str>,
    start_time: Option<SystemTime>,
}

/// `after` was taken with `before` as its baseline.
pub(crate) fn diff_snapshots<'a>(before: &'a Snapshot, after: &'a Snapshot) -> Differences<'a> {
    let mut differences = Differences { start_time: Some(before.get_time()), ..Differences::default() };
    differences.compare_directories(&before.top_directory, &after.top_directory);
    differences
}

impl<'a> Differences<'a> {
    fn compare_directories(&mut self, before: &'a DirectoryState, after: &'a DirectoryState) {
        for old_file in before.list_files() {
            let new_file = after.find_file(old_file.get_name());
            if !new_file.is_some_and(|new_file| Arc::ptr_eq(old_file, new_file)) {
                self.add_file(before, Some(old_file), new_file);
            }
        }
        if !Arc::ptr_eq(before.get_listing(), after.get_listing()) {
            // A file that existed and was ignored has not been created.
            for new_file in after.list_files().filter(|file| !before.has_file(file.get_name())) {
                self.add_file(after, None, Some(new_file));
            }
        }
        for old_directory in before.list_subdirectories() {
            match after.find_subdirectory(old_directory.get_name()) {
                Some(new_directory) => self.compare_directories(old_directory, new_directory),
                None if after.is_unreadable(old_directory.get_name()) => {}
                None => self.add_deleted_tree(old_directory),
            }
        }
        for new_directory in after.list_subdirectories() {
            let name = new_directory.get_name();
            if before.find_subdirectory(name).is_none() && !before.is_unreadable(name) {
                self.add_created_tree(new_directory);
            }
        }
    }

    fn add_file(
        &mut self,
        directory: &DirectoryState,
        before: Option<&'a Arc<FileState>>,
        after: Option<&'a Arc<FileState>>,
    ) {
        let name = before.or(after).map_or("", |file| file.get_name());
        let path = join_path(directory.get_path(), name);
        self.files.push(FileDifference { path, before: before.map(AsRef::as_ref), after: after.map(AsRef::as_ref) });
    }

    fn count_entries(&self) -> usize {
        self.files.len() + self.deleted_directories.len() + self.created_directories.len()
    }

    /// Whether `directory` is part of the change, given how many entries there were before its own were added. One
    /// that holds only ignored files is left out with them.
    fn is_covered(&self, directory: &DirectoryState, earlier_count: usize) -> bool {
        self.count_entries() > earlier_count || directory.is_empty() && !directory.is_ignored()
    }

    fn add_deleted_tree(&mut self, directory: &'a DirectoryState) {
        let earlier_count = self.count_entries();
        for file in directory.list_files() {
            self.add_file(directory, Some(file), None);
        }
        for subdirectory in directory.list_subdirectories() {
            self.add_deleted_tree(subdirectory);
        }
        if self.is_covered(directory, earlier_count) {
            self.deleted_directories.push((directory.get_path(), directory.get_node()));
        }
    }

    fn add_created_tree(&mut self, directory: &'a DirectoryState) {
        let earlier_count = self.count_entries();
        for file in directory.list_files() {
            self.add_file(directory, None, Some(file));
        }
        let is_listed =
            self.moved_directories.last().is_some_and(|path| strip_directory(directory.get_path(), path).is_some());
        if !is_listed && self.start_time.is_some_and(|time| directory.has_old_uncovered_entry(time)) {
            self.moved_directories.push(directory.get_path());
        }
        for subdirectory in directory.list_subdirectories() {
            self.add_created_tree(subdirectory);
        }
        if self.is_covered(directory, earlier_count) {
            self.created_directories.push((directory.get_path(), directory.get_node()));
        }
    }
}
