//! What a command changed, as the operations that would have made the same change.

use std::{collections::HashSet, ffi::OsString, path::PathBuf, sync::Arc};

use echo_store::{Content, Write};

use crate::{
    changes::operation::{Edit, Operation},
    content::{
        disk::{self, Node},
        tabs::OpenTabs,
    },
    git::Head,
    index::snapshot::{
        FileState, OpaqueReason, Snapshot,
        diff::{FileDifference, diff_snapshots},
    },
    paths::{
        relative_path::split_path,
        workspace_path::{RootId, WorkspacePath},
    },
    policy::{
        access::{CheckedPath, Protection},
        roots::Root,
    },
    workspace::Workspace,
    write_log::Writes,
};

/// The most content that is recorded for one command, counting both versions of each file.
const MAX_RECORDED_BYTES: u64 = 256 << 20;

pub(crate) struct Observation {
    /// In an order in which they could be executed.
    pub(crate) operations: Vec<Operation>,
    /// The changed files that undo cannot restore.
    pub(crate) lost_files: Vec<WorkspacePath>,
    /// The new or changed protected entries that no operation describes.
    pub(super) opaque_entries: Vec<OpaqueChange>,
    /// As it was before the command, and as it is now. A link at `AGENTS.md` may have a new target.
    pub(super) protections: [Protection; 2],
    pub(crate) old_heads: Vec<(RootId, Option<Head>)>,
    pub(crate) tabs: OpenTabs,
}

/// An entry that echo may not or cannot read, such as a new `.git` directory.
pub(super) struct OpaqueChange {
    pub(super) root: Arc<Root>,
    pub(super) relative_path: String,
    /// Its exact name, which may not be UTF-8.
    pub(super) name: OsString,
}

/// A file or a link at one moment.
enum Version {
    Absent,
    Known(Node, Content),
    /// It existed, but its content is too large, unreadable or was not backed up.
    Unknown,
}

pub(super) struct Observer<'a> {
    workspace: &'a Workspace,
    writes: Writes,
    protections: [Protection; 2],
    /// One root can lie inside another.
    visited_paths: HashSet<PathBuf>,
    /// Of the directories and the opaque entries, which may have replaced a file at the same path.
    visited_directories: HashSet<PathBuf>,
    edited_inodes: HashSet<Option<(u64, u64)>>,
    recorded_bytes: u64,
    operations: Vec<Operation>,
    lost_files: Vec<WorkspacePath>,
    opaque_entries: Vec<OpaqueChange>,
}

impl<'a> Observer<'a> {
    pub(super) fn new(workspace: &'a Workspace, writes: Writes, old_protection: Protection) -> Self {
        Self {
            workspace,
            writes,
            protections: [old_protection, workspace.get_policy().build_protection()],
            visited_paths: HashSet::new(),
            visited_directories: HashSet::new(),
            edited_inodes: HashSet::new(),
            recorded_bytes: 0,
            operations: Vec::new(),
            lost_files: Vec::new(),
            opaque_entries: Vec::new(),
        }
    }

    pub(super) fn compare_snapshots(&mut self, before: &Snapshot, after: &Snapshot) {
        let root = before.get_root();
        let differences = diff_snapshots(before, after);
        let mut files = differences.files;
        files.retain(|file| {
            self.visited_paths.insert(root.join_absolute(&file.path)) && !self.was_moved(root, &file.path)
        });
        let (files, oversized_files): (Vec<_>, Vec<_>) =
            files.into_iter().partition(|file| self.reserve_bytes(root, file));
        self.lost_files
            .extend(oversized_files.into_iter().map(|file| WorkspacePath { root: root.get_id(), path: file.path }));
        let old_files: Vec<_> = files.iter().filter_map(|file| file.before).collect();
        let mut old_contents = before.load_contents(&old_files).into_iter();
        let old_identities: HashSet<_> = old_files.iter().map(|file| file.get_identity()).collect();
        // Undoing its creation would delete the only copy of a file that was ignored, or was outside the root.
        let has_unknown_origin = |state: &FileState| {
            state.is_older_than(before.get_time())
                && !state.has_hard_links()
                && !old_identities.contains(&state.get_identity())
        };
        for file in &files {
            let old_content = file.before.and_then(|_| old_contents.next()?);
            let is_moved_in = file.before.is_none() && file.after.is_some_and(has_unknown_origin);
            self.add_file(root, file, old_content, is_moved_in);
        }
        for path in differences.moved_directories {
            if self.writes.find_write(&root.join_absolute(path)).is_none() && !self.was_moved(root, path) {
                self.lost_files.push(WorkspacePath { root: root.get_id(), path: path.into() });
            }
        }
        for (path, node) in differences.deleted_directories {
            if let Some(path) = self.claim_directory(root, path) {
                self.operations.push(Operation::Delete { path, node: node.clone(), content: None });
            }
        }
        for (path, node) in differences.created_directories.into_iter().rev() {
            if let Some(path) = self.claim_directory(root, path) {
                self.operations.push(Operation::Create { path, node: node.clone(), content: Content::default() });
            }
        }
        self.add_opaque_entries(before, after);
    }

    fn is_protected(&self, root: &Root, path: &str) -> bool {
        self.protections.iter().any(|protection| protection.covers_entry(root, path))
    }

    /// Whether another author moved a directory that has `path`. Always false for a protected entry.
    fn was_moved(&self, root: &Root, path: &str) -> bool {
        self.writes.has_moved_ancestor(&root.join_absolute(path)) && !self.is_protected(root, path)
    }

    /// Returns whether the file is within the limit. A protected one always is.
    fn reserve_bytes(&mut self, root: &Root, file: &FileDifference) -> bool {
        let sizes = file.before.iter().chain(&file.after).map(|state| state.get_size());
        let total_bytes = self.recorded_bytes + sizes.filter(|size| *size <= disk::MAX_FILE_BYTES).sum::<u64>();
        let is_within_limit = total_bytes <= MAX_RECORDED_BYTES || self.is_protected(root, &file.path);
        if is_within_limit {
            self.recorded_bytes = total_bytes;
        }
        is_within_limit
    }

    fn check_path(&self, root: &Root, path: &str, is_directory: bool) -> Option<CheckedPath> {
        let workspace_path = WorkspacePath { root: root.get_id(), path: path.into() };
        self.workspace.get_policy().check_recorded_path(&workspace_path, is_directory).ok()
    }

    /// Returns the path of a created or deleted directory, unless another author did that.
    fn claim_directory(&mut self, root: &Root, path: &str) -> Option<CheckedPath> {
        let absolute_path = root.join_absolute(path);
        let is_foreign = self.writes.find_write(&absolute_path).is_some() || self.was_moved(root, path);
        let is_new = self.visited_directories.insert(absolute_path);
        self.check_path(root, path, true).filter(|_| is_new && !is_foreign)
    }

    fn add_file(&mut self, root: &Arc<Root>, file: &FileDifference, old_content: Option<Content>, is_moved_in: bool) {
        let Some(path) = self.check_path(root, &file.path, false) else { return };
        let new_version = read_version(&path, file.after);
        let old_version = match (self.writes.find_write(&path.to_absolute()), &new_version) {
            (Some(Write::File(hash)), Version::Known(_, content)) if content.get_hash() == hash => return,
            (Some(Write::DirectoryOrLink | Write::Move), _) if !self.is_protected(root, &file.path) => return,
            (Some(Write::Deletion), _) => Version::Absent,
            (Some(Write::File(hash)), _) => {
                let content = self.workspace.get_write_log().find_content(&path.to_absolute(), hash);
                let node =
                    file.before.or(file.after).map_or(Node::File { mode: None }, |state| state.get_node().clone());
                content.or(old_content).map_or(Version::Unknown, |content| Version::Known(node, content))
            }
            _ => create_version(file.before, old_content),
        };
        match (old_version, new_version) {
            (Version::Absent, Version::Absent) => {}
            (Version::Absent, _) if is_moved_in => self.add_replacement(root, path, Version::Absent, Version::Unknown),
            (Version::Unknown, _)
                if file.before.zip(file.after).is_some_and(|(old, new)| old.has_same_fingerprint(new)) => {}
            (Version::Known(old_node, old), Version::Known(new_node, new)) if old_node == new_node && *old == *new => {}
            (Version::Known(old_node, before), Version::Known(new_node, after))
                if old_node == new_node && is_editable(&new_node) =>
            {
                // Undo writes such a file in place, which restores its other names too.
                let is_repeated = file
                    .after
                    .is_some_and(|state| state.has_hard_links() && !self.edited_inodes.insert(state.get_identity()));
                if !is_repeated || self.is_protected(root, &file.path) {
                    self.operations.push(Operation::Edit(Edit { path, before, after, buffer: None }));
                }
            }
            (old_version, new_version) => self.add_replacement(root, path, old_version, new_version),
        }
    }

    /// A change of a file's mode, or of a link's target, is recorded as a deletion and a creation too.
    fn add_replacement(&mut self, root: &Arc<Root>, path: CheckedPath, old_version: Version, new_version: Version) {
        let is_old_unknown = matches!(old_version, Version::Unknown);
        if is_old_unknown || matches!(new_version, Version::Unknown) {
            self.lost_files.push(path.get_workspace_path().clone());
            let relative_path = path.get_relative_path();
            if !matches!(new_version, Version::Absent) && self.is_protected(root, relative_path) {
                let name = split_path(relative_path).1.into();
                self.opaque_entries.push(OpaqueChange {
                    root: Arc::clone(root),
                    relative_path: relative_path.into(),
                    name,
                });
            }
        }
        if let Version::Known(node, content) = old_version {
            let content = matches!(node, Node::File { .. }).then_some(content);
            self.operations.push(Operation::Delete { path: path.clone(), node, content });
        }
        // Undoing a creation would delete all that is left of a file whose old content is unknown.
        if let Version::Known(node, content) = new_version
            && !is_old_unknown
        {
            self.operations.push(Operation::Create { path, node, content });
        }
    }

    fn add_opaque_entries(&mut self, before: &Snapshot, after: &Snapshot) {
        let root = before.get_root();
        let old_paths: HashSet<_> = before.list_opaque_entries().into_iter().map(|entry| entry.absolute_path).collect();
        for entry in after.list_opaque_entries().into_iter().filter(|entry| !old_paths.contains(&entry.absolute_path)) {
            if self.writes.find_write(&entry.absolute_path).is_some()
                || self.was_moved(root, &entry.relative_path)
                || !self.visited_directories.insert(entry.absolute_path.clone())
            {
                continue;
            }
            // A snapshot cannot see the protected files in such a directory.
            let may_hide_files = entry.reason == OpaqueReason::NameIsNotUtf8 && entry.absolute_path.is_dir();
            let is_protected = may_hide_files || self.is_protected(root, &entry.relative_path);
            if is_protected || !entry.is_in_ignored_directory && entry.reason != OpaqueReason::Special {
                self.lost_files.push(WorkspacePath { root: root.get_id(), path: entry.relative_path.clone() });
            }
            if is_protected {
                let name = entry.absolute_path.file_name().unwrap_or_default().into();
                self.opaque_entries.push(OpaqueChange {
                    root: Arc::clone(root),
                    relative_path: entry.relative_path,
                    name,
                });
            }
        }
    }

    pub(super) fn into_observation(self, old_heads: Vec<(RootId, Option<Head>)>, tabs: OpenTabs) -> Observation {
        let Self { mut operations, lost_files, opaque_entries, protections, .. } = self;
        // Deleted files come first, then deleted directories, created directories, and the rest. The sort is stable, so
        // the directories keep their order.
        operations.sort_by_key(|operation| match operation {
            Operation::Delete { node, .. } => u8::from(node.is_directory()),
            Operation::Create { node: Node::Directory { .. }, .. } => 2,
            _ => 3,
        });
        Observation { operations, lost_files, opaque_entries, protections, old_heads, tabs }
    }
}

fn create_version(state: Option<&FileState>, content: Option<Content>) -> Version {
    match (state.map(FileState::get_node), content) {
        (None, _) => Version::Absent,
        // The journal stores a link's target as text.
        (Some(node @ Node::Symlink { target }), _) if target.to_str().is_some() => {
            Version::Known(node.clone(), Content::default())
        }
        (Some(node @ Node::File { .. }), Some(content)) => Version::Known(node.clone(), content),
        _ => Version::Unknown,
    }
}

fn read_version(path: &CheckedPath, state: Option<&FileState>) -> Version {
    let content = state.and_then(|_| disk::read_file(path).ok()).map(|(bytes, _)| Content::new(bytes));
    create_version(state, content)
}

/// Undo does not edit a read-only file, but can replace it.
fn is_editable(node: &Node) -> bool {
    matches!(node, Node::File { mode } if mode.is_none_or(|mode| mode & 0o200 != 0))
}
