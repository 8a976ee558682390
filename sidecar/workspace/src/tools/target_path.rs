//! The `root` and `path` arguments of a call.

use std::fmt;

use crate::{
    error::Result,
    paths::{
        relative_path::{PathStyle, fold_case, normalize_path, strip_directory},
        workspace_path::{RootId, WorkspacePath},
    },
    policy::access::CheckedPath,
    workspace::Workspace,
};

/// A `root` and a `path` argument as the model wrote them, not yet checked.
#[derive(Clone, Copy)]
pub(crate) struct TargetPath<'a> {
    root: Option<&'a str>,
    path: &'a str,
}

impl<'a> TargetPath<'a> {
    pub(super) fn new(root: Option<&'a str>, path: &'a str) -> Self {
        Self { root, path }
    }

    /// Returns the target for `path`, which is in this target's root unless it has a root id of its own.
    pub(super) fn with_path(&self, path: &'a str) -> Self {
        if RootId::split_prefix(path).is_some() {
            return Self { root: None, path };
        }
        Self { root: self.get_root_text(), path }
    }

    /// Returns the root id from `path`, or else the `root` argument.
    pub(super) fn get_root_text(&self) -> Option<&'a str> {
        let root_prefix = self.path.split_once(':').map(|(prefix, _)| prefix);
        root_prefix.filter(|prefix| RootId::from_text(prefix).is_some()).or(self.root)
    }

    pub(super) fn parse_path(&self, workspace: &Workspace) -> Result<WorkspacePath> {
        workspace.get_roots().parse_path(self.root, self.path)
    }

    pub(super) fn check_path(&self, workspace: &Workspace) -> Result<CheckedPath> {
        workspace.get_policy().check_path(&self.parse_path(workspace)?)
    }

    /// Whether one path may contain the other. Roots and letter case are ignored, as a false positive only costs a wait.
    pub(super) fn may_overlap(&self, other: &Self) -> bool {
        let path = self.normalize_path();
        let other_path = other.normalize_path();
        strip_directory(&path, &other_path).is_some() || strip_directory(&other_path, &path).is_some()
    }

    fn normalize_path(&self) -> String {
        let path = RootId::split_prefix(self.path).map_or(self.path, |(_, path)| path);
        fold_case(&normalize_path(path, PathStyle::NATIVE).unwrap_or_default()).into_owned()
    }
}

/// Omits the id of the first root.
impl fmt::Display for TargetPath<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.root {
            Some(root) if root != "root-1" && RootId::split_prefix(self.path).is_none() => {
                write!(formatter, "{root}:{}", self.path)
            }
            _ => formatter.write_str(self.path.trim_prefix("root-1:")),
        }
    }
}
