//! The directories that a chat has open, and the ids by which an agent names them.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::{
    paths::{links::resolve_missing_directory, relative_path::split_components, workspace_path::RootId},
    policy::deny_list::DenyContext,
};

/// A project folder, in the form of Sublime's project files.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Folder {
    pub path: PathBuf,
    pub folder_exclude_patterns: Vec<String>,
    pub file_exclude_patterns: Vec<String>,
}

impl From<PathBuf> for Folder {
    fn from(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }
}

#[derive(Debug)]
pub(crate) struct Root {
    id: RootId,
    name: String,
    /// The absolute path, with links resolved.
    path: PathBuf,
    folder: Folder,
    deny_context: DenyContext,
}

impl Root {
    pub(super) fn new(id: RootId, path: PathBuf, folder: Folder) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self { id, name, deny_context: DenyContext::for_root(&path), path, folder }
    }

    pub(crate) fn get_id(&self) -> RootId {
        self.id
    }

    pub(crate) fn get_name(&self) -> &str {
        &self.name
    }

    pub(crate) fn get_path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn get_folder(&self) -> &Folder {
        &self.folder
    }

    pub(crate) fn get_deny_context(&self) -> &DenyContext {
        &self.deny_context
    }

    /// Returns the resolved path, and the path by which the user opened the root. They differ if that is a link.
    pub(crate) fn list_path_aliases(&self) -> [&Path; 2] {
        [&self.path, &self.folder.path]
    }

    /// Returns the absolute form of `relative_path`, with the platform's separators.
    pub(crate) fn join_absolute(&self, relative_path: &str) -> PathBuf {
        join_components(&self.path, relative_path)
    }

    /// Like `join_absolute`, but from the path by which the user opened the root, as the editor's side bar has it.
    pub(crate) fn join_editor_path(&self, relative_path: &str) -> PathBuf {
        join_components(&self.folder.path, relative_path)
    }
}

fn join_components(directory: &Path, relative_path: &str) -> PathBuf {
    let mut path = directory.to_owned();
    path.extend(split_components(relative_path));
    path
}

#[derive(Clone, Debug, Default)]
pub struct Roots {
    /// The path of `root-N` is at index N - 1. Entries are never removed, so an id in an old message keeps its meaning.
    table: Vec<PathBuf>,
    folders: Vec<Folder>,
    open_roots: Vec<Arc<Root>>,
    /// The folders that do not exist at the moment, such as those on a disk that is not mounted.
    unavailable_roots: Vec<Arc<Root>>,
    is_first_unavailable: bool,
}

impl Roots {
    /// Opens `folders`, keeping the ids in `table`. Skips duplicates, and paths of files.
    pub fn new(table: Vec<PathBuf>, folders: &[Folder]) -> Self {
        let mut roots = Self { table, folders: folders.into(), ..Self::default() };
        for folder in folders {
            roots.add_folder(folder);
        }
        roots
    }

    fn add_folder(&mut self, folder: &Folder) {
        let path = resolve_missing_directory(&folder.path);
        let is_available = path.is_dir();
        let is_duplicate = self.open_roots.iter().chain(&self.unavailable_roots).any(|root| root.path == path);
        if is_duplicate || !path.is_absolute() || (!is_available && path.exists()) {
            return;
        }
        let index = self.table.iter().position(|known_path| *known_path == path).unwrap_or(self.table.len());
        if index == self.table.len() {
            self.table.push(path.clone());
        }
        let root = Arc::new(Root::new(RootId::from_number(index + 1), path, folder.clone()));
        if is_available {
            self.open_roots.push(root);
        } else {
            self.is_first_unavailable |= self.open_roots.is_empty();
            self.unavailable_roots.push(root);
        }
    }

    /// Opens the unavailable folders that have appeared since.
    pub(crate) fn refresh_availability(&mut self) {
        if self.unavailable_roots.iter().any(|root| root.folder.path.is_dir()) {
            *self = Self::new(self.table.clone(), &self.folders);
        }
    }

    pub fn get_table(&self) -> &[PathBuf] {
        &self.table
    }

    pub(crate) fn list_open_roots(&self) -> &[Arc<Root>] {
        &self.open_roots
    }

    pub(super) fn list_unavailable_roots(&self) -> &[Arc<Root>] {
        &self.unavailable_roots
    }

    pub(super) fn is_first_unavailable(&self) -> bool {
        self.is_first_unavailable
    }

    /// Returns the `N` of each open `root-N`, with its directory.
    pub fn list_numbered_directories(&self) -> impl Iterator<Item = (usize, &Path)> {
        self.open_roots.iter().map(|root| (root.id.get_number(), root.get_path()))
    }

    /// Identifies the set of open folders, in any order, without revealing them.
    pub fn compute_fingerprint(&self) -> String {
        hash_paths(self.open_roots.iter())
    }

    /// Returns the fingerprint that the roots have when all of them are available.
    pub fn compute_full_fingerprint(&self) -> String {
        hash_paths(self.open_roots.iter().chain(&self.unavailable_roots))
    }
}

fn hash_paths<'a>(roots: impl Iterator<Item = &'a Arc<Root>>) -> String {
    let mut paths: Vec<_> = roots.map(|root| root.path.as_os_str().as_encoded_bytes()).collect();
    paths.sort_unstable();
    hex::encode(&Sha256::digest(paths.join(&0))[..16])
}
