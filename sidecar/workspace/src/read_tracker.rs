//! What the model of one chat has been shown. Each change is checked against it, so the model need not pass a hash.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use parking_lot::Mutex;

use crate::text::{diff::LineDiff, line_set::LineSet};

/// The keys are absolute, because two roots can contain the same file.
#[derive(Default)]
pub(crate) struct ReadTracker {
    files: Mutex<BTreeMap<PathBuf, ShownFile>>,
    /// The directories whose instruction files have been named to the model.
    visited_directories: Mutex<HashSet<PathBuf>>,
}

/// One version of a file, and how much of it the model knows.
#[derive(Clone, Debug)]
pub(crate) struct ShownFile {
    sha256: String,
    /// The form of the latest `read`. After any read, an edit may change any line.
    view: Option<View>,
    /// The lines that the model has read or written. A rewrite needs them all.
    read_lines: LineSet,
    /// Those, and the lines that a search has matched but may not have shown in full. An edit may change them.
    lines: LineSet,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum View {
    Lines,
    /// The cells of a notebook, or a text that the model wrote.
    Content,
}

impl ShownFile {
    pub(crate) fn from_read(sha256: String, view: View, lines: LineSet) -> Self {
        Self { sha256, view: Some(view), read_lines: lines.clone(), lines }
    }

    pub(crate) fn from_search(sha256: String, lines: LineSet) -> Self {
        Self { sha256, view: None, read_lines: LineSet::default(), lines }
    }

    pub(crate) fn from_whole_text(sha256: String) -> Self {
        Self::from_read(sha256, View::Content, LineSet::from_range(0..usize::MAX))
    }

    pub(crate) fn get_sha256(&self) -> &str {
        &self.sha256
    }

    pub(crate) fn get_view(&self) -> Option<View> {
        self.view
    }

    pub(crate) fn is_read(&self) -> bool {
        self.view.is_some()
    }

    pub(crate) fn get_read_lines(&self) -> &LineSet {
        &self.read_lines
    }

    pub(crate) fn get_lines(&self) -> &LineSet {
        &self.lines
    }

    /// Returns the version after the model's own edit, whose text has the hash `sha256`.
    pub(crate) fn apply_diff(&self, diff: &LineDiff, sha256: String) -> Self {
        // Without a read, the model may know only the replaced part of a changed line.
        let read_lines = if self.is_read() { self.read_lines.apply_diff(diff) } else { LineSet::default() };
        Self { sha256, view: self.view, read_lines, lines: self.lines.apply_diff(diff) }
    }
}

impl ReadTracker {
    /// Adds to what was shown of the same version, and replaces any other version.
    pub(crate) fn record_file(&self, path: PathBuf, shown: ShownFile) {
        let mut files = self.files.lock();
        match files.get_mut(&path) {
            Some(earlier) if earlier.sha256 == shown.sha256 => {
                earlier.lines.add_set(&shown.lines);
                earlier.read_lines.add_set(&shown.read_lines);
                earlier.view = shown.view.or(earlier.view);
            }
            _ => {
                files.insert(path, shown);
            }
        }
    }

    pub(crate) fn find_file(&self, path: &Path) -> Option<ShownFile> {
        self.files.lock().get(path).cloned()
    }

    pub(crate) fn record_move(&self, from: &Path, to: PathBuf) {
        let mut files = self.files.lock();
        if let Some(shown) = files.remove(from) {
            files.insert(to, shown);
        }
    }

    /// Returns whether this is the first visit to `directory`.
    pub(crate) fn record_visit(&self, directory: PathBuf) -> bool {
        self.visited_directories.lock().insert(directory)
    }

    pub(crate) fn clear_records(&self) {
        self.files.lock().clear();
        self.visited_directories.lock().clear();
    }
}
