//! Which tree a change belongs to: the identity of each root, and the git `HEAD` of each changed file.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
};

use echo_store::records::RootRecord;

use crate::{
    git::{self, Head},
    paths::{
        identity::DirectoryIdentity,
        relative_path::{split_components, split_path, strip_directory},
        workspace_path::{RootId, WorkspacePath},
    },
    policy::access::CheckedPath,
};

/// A root at the time of a change.
#[derive(Clone, Debug)]
pub(crate) struct RootState {
    id: RootId,
    path: PathBuf,
    identity: Option<String>,
    /// By the path of a git work tree relative to the root. The empty path is the work tree that contains the root.
    heads: BTreeMap<String, Option<Head>>,
}

impl RootState {
    /// Returns the state of each root that contains one of `paths`. `worker_root` is the path of their root in another
    /// workspace, whose root is then described instead.
    pub(super) fn read_states<'a>(
        paths: impl Iterator<Item = &'a CheckedPath>,
        worker_root: Option<&WorkspacePath>,
    ) -> Vec<Self> {
        let mut states: BTreeMap<RootId, Self> = BTreeMap::new();
        let mut visited_directories = HashSet::new();
        for path in paths {
            let mut root_path = path.get_root().get_path();
            let mut workspace_path = path.get_workspace_path().clone();
            if let Some(worker_root) = worker_root {
                root_path = root_path.ancestors().nth(split_components(&worker_root.path).count()).unwrap_or(root_path);
                workspace_path = worker_root.join_path(&workspace_path.path);
            }
            workspace_path.path = split_path(&workspace_path.path).0.into();
            if visited_directories.insert(workspace_path.clone()) {
                let state =
                    states.entry(workspace_path.root).or_insert_with(|| Self::new(workspace_path.root, root_path));
                state.add_head(&workspace_path.path);
            }
        }
        states.into_values().collect()
    }

    fn new(id: RootId, path: &Path) -> Self {
        Self { id, path: path.into(), identity: read_identity(path), heads: BTreeMap::new() }
    }

    fn add_head(&mut self, mut directory: &str) {
        while !directory.is_empty() && !git::is_work_tree(&self.path.join(directory)) {
            directory = split_path(directory).0;
        }
        self.heads.entry(directory.into()).or_insert_with(|| git::read_head(&self.path.join(directory)));
    }

    /// Replaces the `HEAD` of the work tree that contains the root, if `old_heads` has one for it.
    pub(super) fn restore_head(&mut self, old_heads: &[(RootId, Option<Head>)]) {
        if let Some((_, old_head)) = old_heads.iter().find(|(id, _)| *id == self.id)
            && let Some(head) = self.heads.get_mut("")
        {
            head.clone_from(old_head);
        }
    }

    pub(crate) fn get_id(&self) -> RootId {
        self.id
    }

    pub(super) fn get_path(&self) -> &Path {
        &self.path
    }

    /// Whether `directory` is the same directory as the root was, under any name.
    pub(crate) fn is_same_directory(&self, directory: &Path) -> bool {
        self.identity == read_identity(directory)
    }

    /// Returns the relative path of the work tree that contained `relative_path`, and its `HEAD`.
    pub(crate) fn find_head(&self, relative_path: &str) -> Option<(&str, Option<&Head>)> {
        let (directory, head) =
            self.heads.iter().rfind(|(directory, _)| strip_directory(relative_path, directory).is_some())?;
        Some((directory, head.as_ref()))
    }

    /// Whether the root and its work trees are as they were.
    pub(super) fn is_current(&self) -> bool {
        self.is_same_directory(&self.path)
            && self.heads.iter().all(|(directory, head)| *head == git::read_head(&self.path.join(directory)))
    }
}

fn read_identity(directory: &Path) -> Option<String> {
    DirectoryIdentity::read_identity(directory).map(|identity| identity.to_string())
}

impl From<RootState> for RootRecord {
    fn from(state: RootState) -> Self {
        let heads = state.heads.into_iter().map(|(directory, head)| (directory, head.map(Into::into))).collect();
        Self { number: state.id.get_number(), path: state.path.into(), identity: state.identity, heads }
    }
}

impl From<RootRecord> for RootState {
    fn from(record: RootRecord) -> Self {
        let heads = record.heads.into_iter().map(|(directory, head)| (directory, head.map(Into::into))).collect();
        Self { id: RootId::from_number(record.number), path: record.path.into(), identity: record.identity, heads }
    }
}
