//! The subset of the open roots that an agent may access.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    error::{Result, ToolError, bail},
    paths::{
        links::to_relative_path,
        relative_path::{PathStyle, is_absolute, normalize_path},
        workspace_path::{RootId, WorkspacePath},
    },
    policy::roots::{Root, Roots},
};

/// Each ancestor of a path is checked from its root, so the time grows with the square of the depth.
const MAX_PATH_DEPTH: usize = 200;

#[derive(Clone)]
pub struct SharedRoots {
    roots: Roots,
    /// The shared roots are the first `shared_count` open roots.
    shared_count: usize,
}

impl SharedRoots {
    pub(crate) fn new(roots: Roots, shares_all: bool) -> Self {
        let open_count = roots.list_open_roots().len();
        // If only the first folder is shared, no other takes its role while it is unavailable.
        let first_count = if roots.is_first_unavailable() { 0 } else { open_count.min(1) };
        Self { roots, shared_count: if shares_all { open_count } else { first_count } }
    }

    pub(crate) fn list_shared_roots(&self) -> &[Arc<Root>] {
        &self.roots.list_open_roots()[..self.shared_count]
    }

    /// Includes the roots that are not shared.
    pub(crate) fn list_open_roots(&self) -> &[Arc<Root>] {
        self.roots.list_open_roots()
    }

    /// Returns the absolute path of every open root, shared or not, with links resolved.
    pub fn list_open_directories(&self) -> Vec<PathBuf> {
        self.list_open_roots().iter().map(|root| root.get_path().to_owned()).collect()
    }

    /// Returns the id and the name of each shared root.
    pub fn list_root_names(&self) -> impl Iterator<Item = (RootId, &str)> {
        self.list_shared_roots().iter().map(|root| (root.get_id(), root.get_name()))
    }

    /// Whether `id` is one of the chat's current folders, even if it is unavailable or not shared.
    /// Splits `root-2:path`, or the same with the name of the root, as a user may type it.
    pub fn split_typed_prefix<'a>(&self, text: &'a str) -> Option<(RootId, &'a str)> {
        let (prefix, path) = text.split_once(':').filter(|_| !is_absolute(text))?;
        let find_by_name = || self.list_root_names().find(|(_, name)| *name == prefix).map(|(id, _)| id);
        Some((RootId::from_text(prefix).or_else(find_by_name)?, path))
    }

    pub(crate) fn has_root(&self, id: RootId) -> bool {
        self.list_open_roots().iter().chain(self.roots.list_unavailable_roots()).any(|root| root.get_id() == id)
    }

    pub(crate) fn has_multiple_roots(&self) -> bool {
        self.shared_count > 1
    }

    pub fn get_first_directory(&self) -> Option<&Path> {
        self.list_shared_roots().first().map(|root| root.get_path())
    }

    pub fn compute_fingerprint(&self) -> String {
        self.roots.compute_fingerprint()
    }

    /// Returns the path at which the editor should open `workspace_path`.
    pub fn get_editor_path(&self, workspace_path: &WorkspacePath) -> Result<PathBuf> {
        Ok(self.find_root(workspace_path.root)?.join_editor_path(&workspace_path.path))
    }

    /// Returns the shortest suffix of `root`'s path that no other open root has, such as `client/app`. It may reveal
    /// directories above the root, so it is for the user only.
    pub(crate) fn get_unique_name(&self, root: &Root) -> String {
        let path = root.get_path();
        for ancestor in path.ancestors().skip(1) {
            let suffix = path.strip_prefix(ancestor).unwrap_or(path);
            let has_same_suffix =
                |other: &Arc<Root>| other.get_id() != root.get_id() && other.get_path().ends_with(suffix);
            if !self.list_open_roots().iter().any(has_same_suffix) {
                return suffix.display().to_string();
            }
        }
        path.display().to_string()
    }

    /// Parses the `root` and `path` arguments of a call. `path` may start with a root id too.
    pub(crate) fn parse_path(&self, root: Option<&str>, path: &str) -> Result<WorkspacePath> {
        if let Some(workspace_path) = self.to_workspace_path(Path::new(path)) {
            bail!("Absolute paths are refused. Give this one as {workspace_path}");
        }
        let root_argument = match root.filter(|root| !root.is_empty()) {
            Some(root) => Some(RootId::from_text(root).ok_or_else(|| self.create_unknown_root_error())?),
            None => None,
        };
        let (root, path) = match (RootId::split_prefix(path), root_argument, self.list_shared_roots()) {
            (Some((root_prefix, _)), Some(root_argument), _) if root_prefix != root_argument => {
                bail!("`root` is {root_argument} but `path` names {root_prefix}.")
            }
            (Some(root_and_path), ..) => root_and_path,
            (None, Some(root_argument), _) => (root_argument, path),
            // A path without a root may be meant for the unavailable one.
            (None, None, [only_root]) if !self.roots.is_first_unavailable() => (only_root.get_id(), path),
            (None, None, _) => return Err(self.create_unknown_root_error()),
        };
        let path = normalize_path(path, PathStyle::NATIVE)?;
        if path.matches('/').count() > MAX_PATH_DEPTH {
            bail!("A path may be at most {MAX_PATH_DEPTH} folders deep.");
        }
        Ok(WorkspacePath { root, path })
    }

    /// Converts `absolute_path` if it is in a shared root. Does not resolve links or check the policy.
    pub(crate) fn to_workspace_path(&self, absolute_path: &Path) -> Option<WorkspacePath> {
        self.list_shared_roots().iter().find_map(|root| {
            Some(WorkspacePath { root: root.get_id(), path: to_relative_path(absolute_path, root.get_path())? })
        })
    }

    pub(crate) fn find_root(&self, id: RootId) -> Result<&Arc<Root>> {
        if self.roots.list_unavailable_roots().iter().any(|root| root.get_id() == id) {
            bail!("{id} is unavailable: its folder does not exist at the moment. Its disk may not be mounted.");
        }
        self.list_shared_roots().iter().find(|root| root.get_id() == id).ok_or_else(|| self.create_unknown_root_error())
    }

    pub(crate) fn create_unknown_root_error(&self) -> ToolError {
        let roots: Vec<_> = self.list_root_names().map(|(id, name)| format!("{id} ({name})")).collect();
        if roots.is_empty() {
            return ToolError("No folder is shared. Ask the user to open or share one.".into());
        }
        ToolError(format!("Set `root` to one of the shared roots: {}.", roots.join(", ")))
    }
}
