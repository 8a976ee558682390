//! The paths that an agent sees: a root id and a relative path.

use std::fmt;

use crate::{
    paths::relative_path::{join_path, split_path, strip_directory},
    text::escape::escape_to_single_line,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RootId(usize);

impl RootId {
    pub(crate) fn from_number(number: usize) -> Self {
        Self(number)
    }

    /// The `N` of `root-N`.
    pub(crate) fn get_number(self) -> usize {
        self.0
    }

    pub(crate) fn from_text(text: &str) -> Option<Self> {
        text.strip_prefix("root-")?.parse().ok().map(Self)
    }

    /// Splits `root-2:src/a.py`.
    pub(crate) fn split_prefix(path: &str) -> Option<(Self, &str)> {
        let (id, rest) = path.split_once(':')?;
        Some((Self::from_text(id)?, rest))
    }
}

impl fmt::Display for RootId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "root-{}", self.0)
    }
}

/// A path as an agent sees it. `path` is relative to the root, with `/` as its separator.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkspacePath {
    pub root: RootId,
    pub path: String,
}

impl WorkspacePath {
    pub(crate) fn join_path(&self, rest: &str) -> Self {
        Self { root: self.root, path: join_path(&self.path, rest) }
    }

    pub(crate) fn to_parent(&self) -> Self {
        Self { root: self.root, path: split_path(&self.path).0.into() }
    }

    pub(crate) fn strip_directory(&self, directory: &Self) -> Option<&str> {
        strip_directory(&self.path, &directory.path).filter(|_| self.root == directory.root)
    }

    /// Formats the path for the user, without the id of the first root.
    pub fn format_label(&self) -> String {
        if self.root.0 == 1 && !self.path.is_empty() { escape_to_single_line(&self.path) } else { self.to_string() }
    }
}

impl fmt::Display for WorkspacePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = if self.path.is_empty() { "." } else { &self.path };
        write!(formatter, "{}:{}", self.root, escape_to_single_line(path))
    }
}
