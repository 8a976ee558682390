//! Ordering the creations, moves and deletions of a plan, so that each finds its parent present and its path free.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use echo_store::Content;

use super::{Conflict, Plan};
use crate::{
    changes::{change_set::ChangeSet, selection::Selection, tree::move_tree},
    content::{disk::Node, document::FileContent},
    error::{Result, ToolError},
    history::{
        layout::{EntryId, Layout, Location, inspect_path},
        timeline::{RestoreKind, Timeline, TurnStep, apply_restore},
    },
    paths::workspace_path::WorkspacePath,
    policy::access::CheckedPath,
};

#[derive(Clone)]
pub(super) enum Placement {
    Create { location: Location, node: Node, content: Content },
    Move { location: Location },
}

/// Why an entry cannot be placed yet. It becomes a conflict if no other operation removes the cause.
type Attempt<T> = std::result::Result<T, Conflict>;

impl From<ToolError> for Conflict {
    fn from(error: ToolError) -> Self {
        Self { message: error.0, blocker: None }
    }
}

pub(super) struct Placer<'a> {
    timeline: &'a Timeline,
    kind: RestoreKind,
    /// What is undone or reverted after this restore.
    inactive: Selection,
    /// The tree as the operations so far will leave it.
    layout: Layout,
    plan: Plan,
    placements: BTreeMap<EntryId, Placement>,
    directories_to_delete: BTreeSet<EntryId>,
    /// Set once no directory can be removed any more, so that a restored one has to share the path of another.
    may_merge_directories: bool,
}

impl<'a> Placer<'a> {
    pub(super) fn new(
        timeline: &'a Timeline,
        layout: Layout,
        changes: ChangeSet,
        selection: &Selection,
        kind: RestoreKind,
    ) -> Self {
        let plan = Plan {
            changes,
            subject_ids: HashMap::new(),
            changed_labels: BTreeSet::new(),
            conflicts: BTreeMap::new(),
            skipped_steps: Vec::new(),
            restored_entries: BTreeSet::new(),
            deleted_directories: Vec::new(),
        };
        Self {
            timeline,
            kind,
            inactive: apply_restore(timeline.get_inactive().clone(), selection, kind),
            layout,
            plan,
            placements: BTreeMap::new(),
            directories_to_delete: BTreeSet::new(),
            may_merge_directories: false,
        }
    }

    pub(super) fn add_conflict(&mut self, entry_id: EntryId, conflict: Conflict) {
        self.plan.conflicts.insert(entry_id, conflict);
    }

    pub(super) fn mark_restored(&mut self, entry_id: EntryId) {
        self.plan.restored_entries.insert(entry_id);
    }

    pub(super) fn edit_file(
        &mut self,
        entry_id: EntryId,
        path: &CheckedPath,
        file: FileContent,
        content: Content,
    ) -> Result<()> {
        self.plan.changes.edit_content(path, file, content)?;
        self.record_subject(entry_id);
        self.plan.changed_labels.insert(path.format_label());
        Ok(())
    }

    pub(super) fn delete_file(
        &mut self,
        entry_id: EntryId,
        path: &CheckedPath,
        node: Node,
        content: Option<Content>,
    ) -> Result<()> {
        self.plan.changes.delete_entry(path, node, content)?;
        self.record_subject(entry_id);
        self.plan.changed_labels.insert(path.format_label());
        self.queue_ancestors(entry_id);
        self.layout.remove_entry(entry_id);
        Ok(())
    }

    /// The directory is kept if it still has entries, such as files that the user added.
    pub(super) fn queue_directory_deletion(&mut self, entry_id: EntryId) {
        self.directories_to_delete.insert(entry_id);
        self.queue_ancestors(entry_id);
    }

    pub(super) fn queue_placement(&mut self, entry_id: EntryId, placement: Placement) {
        if let Placement::Move { .. } = placement {
            self.plan.changed_labels.insert(self.layout.get_path(entry_id).format_label());
            self.queue_ancestors(entry_id);
        }
        self.placements.insert(entry_id, placement);
    }

    /// Queues the ancestors that exist only to hold entries, so that they are deleted with the last one. A review has
    /// no hunk for a created directory that has entries, so for a revert that includes every created directory.
    fn queue_ancestors(&mut self, entry_id: EntryId) {
        let is_unneeded = |step: &TurnStep| {
            is_removal(step, &self.inactive) || (self.kind == RestoreKind::Revert && step.is_creation())
        };
        let ancestors = self.layout.list_lineage(entry_id).skip(1);
        self.directories_to_delete.extend(ancestors.filter(|id| self.timeline.list_steps_of(*id).any(is_unneeded)));
    }

    /// Names the entry as the subject of the newest operation.
    fn record_subject(&mut self, entry_id: EntryId) {
        if let Some(step) = self.timeline.list_steps_of(entry_id).next() {
            self.plan.subject_ids.insert(self.plan.changes.list_operations().len() - 1, step.id);
        }
    }

    pub(super) fn finish_plan(mut self) -> Plan {
        self.keep_substitutes();
        let mut conflicts = self.place_until_blocked();
        // In a cycle, such as a swap of two names, each move waits for another one.
        if !conflicts.is_empty() {
            self.move_to_temporary_names();
            conflicts = self.place_until_blocked();
        }
        if !conflicts.is_empty() {
            self.may_merge_directories = true;
            conflicts = self.place_until_blocked();
        }
        self.plan.conflicts.extend(conflicts);
        // Directories are named only if no file is.
        if self.plan.changed_labels.is_empty() {
            let operations = self.plan.changes.list_operations().iter();
            self.plan.changed_labels = operations.map(|operation| operation.get_path().format_label()).collect();
        }
        self.plan
    }

    /// A directory that stands for a restored one is not deleted, unless that one is deleted again.
    fn keep_substitutes(&mut self) {
        for (entry_id, substitute) in self.layout.list_substitutes() {
            let is_deleted = |step: &TurnStep| step.is_deletion() && !self.inactive.contains_step(step.id);
            let is_removed = self.timeline.list_steps_of(entry_id).any(|step| is_removal(step, &self.inactive));
            if !is_removed && !self.timeline.list_steps_of(substitute).any(is_deleted) {
                self.directories_to_delete.remove(&substitute);
            }
        }
    }

    /// Adds operations until none of the remaining ones is possible. Returns the reason for each remaining placement.
    fn place_until_blocked(&mut self) -> BTreeMap<EntryId, Conflict> {
        loop {
            let remaining_count = self.placements.len() + self.directories_to_delete.len();
            self.delete_empty_directories();
            let mut conflicts = BTreeMap::new();
            for (entry_id, placement) in self.sort_placements() {
                match self.try_placement(entry_id, placement) {
                    Ok(()) => {
                        self.placements.remove(&entry_id);
                    }
                    Err(conflict) => {
                        conflicts.insert(entry_id, conflict);
                    }
                }
            }
            if self.placements.len() + self.directories_to_delete.len() == remaining_count {
                return conflicts;
            }
        }
    }

    /// Directories come first, outermost first, and files last. A change set applies such an order in few batches.
    fn sort_placements(&self) -> Vec<(EntryId, Placement)> {
        let mut placements = Vec::from_iter(self.placements.clone());
        placements.sort_by_cached_key(|(entry_id, placement)| match placement {
            Placement::Create { node: Node::Directory { .. }, .. } => (0, self.layout.list_lineage(*entry_id).count()),
            Placement::Move { .. } => (1, 0),
            Placement::Create { .. } => (2, 0),
        });
        placements
    }

    fn delete_empty_directories(&mut self) {
        let mut entry_ids = Vec::from_iter(self.directories_to_delete.clone());
        entry_ids.sort_by_cached_key(|entry_id| Reverse(self.layout.list_lineage(*entry_id).count()));
        for entry_id in entry_ids {
            if let Ok(Some((path, node))) = self.layout.find_on_disk(&self.plan.changes, entry_id, None)
                && self.plan.changes.is_empty_directory(&path) == Ok(true)
                && self.plan.changes.delete_entry(&path, node, None).is_ok()
            {
                self.record_subject(entry_id);
                self.layout.remove_entry(entry_id);
                self.directories_to_delete.remove(&entry_id);
                self.plan.deleted_directories.push(entry_id);
            }
        }
    }

    fn move_to_temporary_names(&mut self) {
        for (entry_id, placement) in self.placements.clone() {
            if let Placement::Move { .. } = placement {
                let name = format!(".echo-{}.moved", echo_store::generate_id());
                let root = self.layout.list_lineage(entry_id).last().unwrap_or(entry_id);
                // If this fails, the real move fails too and reports the conflict.
                self.move_entry(entry_id, Location::Child { parent: root, name }).ok();
            }
        }
    }

    fn try_placement(&mut self, entry_id: EntryId, placement: Placement) -> Attempt<()> {
        match placement {
            Placement::Create { location, node: node @ Node::Directory { .. }, .. } => {
                self.restore_directory(entry_id, &location, node)?;
            }
            Placement::Create { location, node, content } => {
                let location = self.restore_parent(&location)?;
                self.create_file(entry_id, location, node, content)?;
            }
            Placement::Move { location } => {
                let location = self.restore_parent(&location)?;
                self.move_entry(entry_id, location)?;
                self.plan.changed_labels.insert(self.layout.get_path(entry_id).format_label());
            }
        }
        Ok(())
    }

    /// Creates the missing ancestors of `location`. Returns it with the parent that has that path afterwards.
    fn restore_parent(&mut self, location: &Location) -> Attempt<Location> {
        let (Location::Child { name, .. }, Some(parent)) = (location, self.layout.find_parent(location)) else {
            return Ok(location.clone());
        };
        if let Some(Placement::Create { location: parent_location, .. }) = self.placements.get(&parent) {
            let label = self.layout.to_path(location).format_label();
            let blocker = self.layout.find_occupant(parent_location);
            return Err(Conflict {
                message: format!("{label} cannot be restored, because its folder cannot."),
                blocker,
            });
        }
        let directory = Node::Directory { mode: None };
        let parent_location = self.layout.get_location(parent).clone();
        let is_root = matches!(parent_location, Location::Root(_));
        let parent = if is_root || self.layout.find_on_disk(&self.plan.changes, parent, Some(&directory))?.is_some() {
            parent
        } else {
            self.restore_directory(
                parent,
                &parent_location,
                self.timeline.get_node(parent).cloned().unwrap_or(directory),
            )?
        };
        Ok(Location::Child { parent, name: name.clone() })
    }

    /// Returns the directory that is at `location` afterwards.
    fn restore_directory(&mut self, entry_id: EntryId, location: &Location, node: Node) -> Attempt<EntryId> {
        let location = self.restore_parent(location)?;
        let workspace_path = self.layout.to_path(&location);
        let path = self.plan.changes.get_workspace().get_policy().check_recorded_path(&workspace_path, true)?;
        let existing_node = self.plan.changes.read_node(&path)?;
        let occupant = self.layout.find_occupant(&location).filter(|occupant| *occupant != entry_id);
        match (existing_node, occupant) {
            (None, _) => {
                self.plan.changes.create_entry(&path, node, Content::default())?;
                self.record_subject(entry_id);
            }
            (Some(Node::Directory { .. }), None) => {}
            (Some(Node::Directory { mode }), Some(occupant)) if self.can_merge_into(occupant) => {
                // The files of a private directory must not be restored into a public one that replaced it.
                if let (Some(old_mode), Node::Directory { mode: Some(new_mode) }) = (mode, node)
                    && old_mode != new_mode
                    && self.timeline.list_steps_of(occupant).any(|step| step.is_creation())
                {
                    self.plan.changes.set_directory_mode(&path, old_mode, new_mode | 0o700);
                }
                self.directories_to_delete.remove(&occupant);
                self.layout.set_substitute(entry_id, Some(occupant));
                return Ok(occupant);
            }
            _ => return Err(create_occupied_conflict(&workspace_path, occupant)),
        }
        self.layout.place_entry(entry_id, location);
        Ok(entry_id)
    }

    /// A directory that was moved to its path would take the restored files along when it is moved back.
    fn can_merge_into(&self, occupant: EntryId) -> bool {
        let is_moved =
            self.timeline.list_steps_of(occupant).any(|step| step.is_move() && self.timeline.is_active(step));
        self.may_merge_directories && (!is_moved || self.kind == RestoreKind::Redo)
    }

    fn create_file(&mut self, entry_id: EntryId, location: Location, node: Node, content: Content) -> Attempt<()> {
        let workspace_path = self.layout.to_path(&location);
        let path = self.plan.changes.get_workspace().get_policy().check_recorded_path(&workspace_path, false)?;
        if self.plan.changes.is_occupied(&path)? {
            let occupant = self.layout.find_occupant(&location).filter(|occupant| *occupant != entry_id);
            let is_identical = match self.plan.changes.read_node(&path)? {
                Some(Node::File { .. }) => {
                    matches!(node, Node::File { .. }) && *self.plan.changes.load_file(&path)?.to_content() == *content
                }
                existing_node => existing_node == Some(node),
            };
            if occupant.is_some() || !is_identical {
                return Err(create_occupied_conflict(&workspace_path, occupant));
            }
            self.mark_restored(entry_id);
            return Ok(());
        }
        self.plan.changes.create_entry(&path, node, content)?;
        self.record_subject(entry_id);
        self.plan.changed_labels.insert(path.format_label());
        self.layout.place_entry(entry_id, location);
        Ok(())
    }

    fn move_entry(&mut self, entry_id: EntryId, location: Location) -> Attempt<()> {
        let (from, node) = inspect_path(&self.plan.changes, &self.layout.get_path(entry_id))?;
        let is_directory = node.is_some_and(|node| node.is_directory());
        let policy = self.plan.changes.get_workspace().get_policy();
        let to = policy.check_recorded_path(&self.layout.to_path(&location), is_directory)?;
        let parent = self.layout.find_parent(&location).unwrap_or(entry_id);
        if self.layout.is_within(parent, entry_id) {
            let message = format!("{} cannot move into itself.", to.format_label());
            let blocker = self.layout.list_lineage(parent).take_while(|ancestor| *ancestor != entry_id).last();
            return Err(Conflict { message, blocker });
        }
        if let Err(error) = move_tree(&mut self.plan.changes, &from, &to) {
            if !self.plan.changes.is_occupied(&to)? {
                return Err(error.into());
            }
            return Err(create_occupied_conflict(to.get_workspace_path(), self.layout.find_occupant(&location)));
        }
        self.record_subject(entry_id);
        self.layout.place_entry(entry_id, location);
        Ok(())
    }
}

/// Whether `step` implies that its entry does not exist, given what is `inactive`.
fn is_removal(step: &TurnStep, inactive: &Selection) -> bool {
    if inactive.contains_step(step.id) { step.is_creation() } else { step.is_deletion() }
}

fn create_occupied_conflict(path: &WorkspacePath, blocker: Option<EntryId>) -> Conflict {
    Conflict { message: format!("{} exists again, with other content.", path.format_label()), blocker }
}
