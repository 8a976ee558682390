//! The actions of one call, and which file each belongs to. The user approves or rejects all actions on a file together.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    path::PathBuf,
};

use crate::{
    error::{Result, bail},
    policy::access::CheckedPath,
    tools::batch::{action::Action, deletion::Deletion, relocation::Relocation},
};

#[derive(Default)]
pub(super) struct PlannedFiles {
    /// Each with the id of its file.
    actions: Vec<(usize, Action)>,
    /// The entries that the actions have changed, by the absolute paths that they now have.
    files: BTreeMap<PathBuf, PlannedFile>,
    /// The id of the deletion at each path. What replaces the entry shares it, so that a rejection keeps the old one.
    deletion_ids: HashMap<PathBuf, usize>,
    /// The entries that were deleted or moved away.
    removed_paths: Vec<PathBuf>,
    file_count: usize,
}

struct PlannedFile {
    path: CheckedPath,
    /// `None` for an entry that has only been moved with its directory.
    id: Option<usize>,
    /// The action that created or edited it.
    text_action_index: Option<usize>,
    /// Whether a glob may select it although the call has not named it.
    is_searchable: bool,
}

impl PlannedFiles {
    pub(super) fn get_file_count(&self) -> usize {
        self.file_count
    }

    /// Lists the entries that have a new text or a new path, apart from the ignored ones in a moved directory.
    pub(super) fn list_changed_paths(&self) -> impl Iterator<Item = &CheckedPath> {
        self.files.values().filter(|file| file.is_searchable || file.id.is_some()).map(|file| &file.path)
    }

    pub(super) fn find_text_action(&self, path: &CheckedPath) -> Option<&Action> {
        Some(&self.actions[self.files.get(&path.to_absolute())?.text_action_index?].1)
    }

    pub(super) fn find_text_action_mut(&mut self, path: &CheckedPath) -> Option<&mut Action> {
        Some(&mut self.actions[self.files.get(&path.to_absolute())?.text_action_index?].1)
    }

    /// Links are resolved on the disk, so this fails if `path` may have been resolved through one that an action removes.
    pub(super) fn check_links_kept(&self, path: CheckedPath) -> Result<CheckedPath> {
        let requested_path = path.to_requested_path();
        let absolute_path = path.get_root().join_absolute(&requested_path.path);
        if requested_path != *path.get_workspace_path()
            && self
                .removed_paths
                .iter()
                .any(|removed_path| absolute_path.starts_with(removed_path) || removed_path.is_symlink())
        {
            bail!("{requested_path} leads through a link, and an earlier change removes a link. Use two calls.");
        }
        Ok(path)
    }

    /// `action` creates a file, or is its first edit.
    pub(super) fn add_text_action(&mut self, action: Action) {
        let action_index = self.actions.len();
        self.add_action(action).text_action_index = Some(action_index);
    }

    /// `searchable_paths` are the relative paths of the moved entries that are not ignored.
    pub(super) fn add_relocation(&mut self, relocation: Relocation, searchable_paths: &HashSet<String>) {
        for [source, destination] in relocation.list_moved_paths() {
            let path = destination.clone();
            let file = match self.files.remove(&source.to_absolute()) {
                Some(file) => PlannedFile { path, ..file },
                None => PlannedFile {
                    is_searchable: searchable_paths.contains(source.get_relative_path()),
                    ..PlannedFile::new(path)
                },
            };
            self.files.insert(destination.to_absolute(), file);
        }
        self.removed_paths.push(relocation.get_source().to_absolute());
        self.add_action(Action::Move(relocation));
    }

    pub(super) fn add_deletion(&mut self, deletion: Deletion) {
        let path = deletion.get_path().to_absolute();
        let deleted_paths: Vec<_> = deletion.list_deleted_paths().iter().map(CheckedPath::to_absolute).collect();
        if let Some(id) = self.add_action(Action::Delete(deletion)).id {
            self.deletion_ids.insert(path.clone(), id);
        }
        for deleted_path in deleted_paths {
            self.files.remove(&deleted_path);
        }
        self.removed_paths.push(path);
    }

    fn add_action(&mut self, action: Action) -> &mut PlannedFile {
        let path = action.get_path().to_absolute();
        let file = self.files.entry(path.clone()).or_insert_with(|| PlannedFile::new(action.get_path().clone()));
        let id = *file.id.get_or_insert(self.file_count);
        self.file_count = self.file_count.max(id + 1);
        if let Some(deletion_id) = self.deletion_ids.remove(&path) {
            for (file_id, _) in self.actions.iter_mut().filter(|(file_id, _)| *file_id == deletion_id) {
                *file_id = id;
            }
        }
        self.actions.push((id, action));
        file
    }

    /// Returns each action with the index of its file. The files are numbered in the order of their first actions.
    pub(super) fn into_actions(mut self) -> Vec<(usize, Action)> {
        let mut indexes = HashMap::new();
        for (file_id, _) in &mut self.actions {
            let next_index = indexes.len();
            *file_id = *indexes.entry(*file_id).or_insert(next_index);
        }
        self.actions
    }
}

impl PlannedFile {
    fn new(path: CheckedPath) -> Self {
        Self { path, id: None, text_action_index: None, is_searchable: false }
    }
}
