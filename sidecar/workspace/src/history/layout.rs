//! Where each file and directory of a history is. An entry keeps its identity when it or an ancestor is moved, and a
//! deleted entry is distinct from a later one at the same path.

use std::{collections::HashMap, iter};

use crate::{
    changes::change_set::ChangeSet,
    content::disk::Node,
    error::Result,
    paths::{
        relative_path::{split_components, split_path},
        workspace_path::{RootId, WorkspacePath},
    },
    policy::access::CheckedPath,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct EntryId(usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Location {
    Root(RootId),
    Child { parent: EntryId, name: String },
}

/// The tree as echo left it. The user may have changed the disk since.
#[derive(Clone, Default)]
pub(super) struct Layout {
    /// By entry id. A deleted entry keeps its last location.
    locations: Vec<Location>,
    occupants: HashMap<Location, EntryId>,
    /// For a deleted directory that was restored where another one is, that other one. It has the entries of both.
    substitutes: HashMap<EntryId, EntryId>,
}

impl Layout {
    /// Returns the entry at `path`. It and its ancestors are added if they are not known yet.
    pub(super) fn resolve_entry(&mut self, path: &WorkspacePath) -> EntryId {
        let mut entry_id = self.resolve_occupant(Location::Root(path.root));
        for name in split_components(&path.path) {
            entry_id = self.resolve_occupant(Location::Child { parent: entry_id, name: name.into() });
        }
        entry_id
    }

    pub(super) fn resolve_location(&mut self, path: &WorkspacePath) -> Location {
        let (directory, name) = split_path(&path.path);
        let parent = self.resolve_entry(&WorkspacePath { root: path.root, path: directory.into() });
        Location::Child { parent, name: name.into() }
    }

    fn resolve_occupant(&mut self, location: Location) -> EntryId {
        self.find_occupant(&location).unwrap_or_else(|| self.add_entry(location))
    }

    /// Replaces any entry at `location`.
    pub(super) fn add_entry(&mut self, location: Location) -> EntryId {
        let entry_id = EntryId(self.locations.len());
        self.locations.push(location.clone());
        self.occupants.insert(location, entry_id);
        entry_id
    }

    /// Replaces any entry at `location`.
    pub(super) fn place_entry(&mut self, entry_id: EntryId, location: Location) {
        self.remove_entry(entry_id);
        self.substitutes.remove(&entry_id);
        self.locations[entry_id.0] = location.clone();
        self.occupants.insert(location, entry_id);
    }

    pub(super) fn remove_entry(&mut self, entry_id: EntryId) {
        if self.is_placed(entry_id) {
            self.occupants.remove(&self.locations[entry_id.0]);
        }
    }

    /// Sets where a deleted entry would be recreated. Does nothing if that would make it its own ancestor.
    pub(super) fn set_last_location(&mut self, entry_id: EntryId, location: Location) {
        if self.find_parent(&location).is_none_or(|parent| !self.is_within(parent, entry_id)) {
            self.locations[entry_id.0] = location;
        }
    }

    pub(super) fn set_substitute(&mut self, entry_id: EntryId, substitute: Option<EntryId>) {
        match substitute {
            Some(substitute) => self.substitutes.insert(entry_id, substitute),
            None => self.substitutes.remove(&entry_id),
        };
    }

    /// Lists each directory that has a substitute, with that substitute.
    pub(super) fn list_substitutes(&self) -> impl Iterator<Item = (EntryId, EntryId)> {
        self.substitutes.iter().map(|(entry_id, substitute)| (*entry_id, *substitute))
    }

    /// Returns `None` for a root.
    pub(super) fn find_parent(&self, location: &Location) -> Option<EntryId> {
        let Location::Child { parent, .. } = location else { return None };
        iter::successors(Some(*parent), |directory| self.substitutes.get(directory).copied()).last()
    }

    pub(super) fn find_occupant(&self, location: &Location) -> Option<EntryId> {
        match (location, self.find_parent(location)) {
            (Location::Child { parent, name }, Some(substitute)) if substitute != *parent => {
                self.occupants.get(&Location::Child { parent: substitute, name: name.clone() }).copied()
            }
            _ => self.occupants.get(location).copied(),
        }
    }

    pub(super) fn get_location(&self, entry_id: EntryId) -> &Location {
        &self.locations[entry_id.0]
    }

    pub(super) fn is_placed(&self, entry_id: EntryId) -> bool {
        self.find_occupant(self.get_location(entry_id)) == Some(entry_id)
    }

    /// Lists the entry and then its ancestors, innermost first.
    pub(super) fn list_lineage(&self, entry_id: EntryId) -> impl Iterator<Item = EntryId> {
        iter::successors(Some(entry_id), |child| self.find_parent(self.get_location(*child)))
    }

    /// Whether the entry is `ancestor` or one of its descendants.
    pub(super) fn is_within(&self, entry_id: EntryId, ancestor: EntryId) -> bool {
        self.list_lineage(entry_id).any(|other| other == ancestor)
    }

    /// Returns another entry that has taken the location of the entry, or of one of its ancestors.
    pub(super) fn find_replacement(&self, entry_id: EntryId) -> Option<EntryId> {
        let find_other = |own: EntryId| self.find_occupant(self.get_location(own)).filter(|other| *other != own);
        self.list_lineage(entry_id).find_map(find_other)
    }

    pub(super) fn get_path(&self, entry_id: EntryId) -> WorkspacePath {
        self.to_path(self.get_location(entry_id))
    }

    pub(super) fn to_path(&self, location: &Location) -> WorkspacePath {
        match location {
            Location::Root(root) => WorkspacePath { root: *root, path: String::new() },
            Location::Child { parent, name } => {
                self.get_path(self.find_parent(location).unwrap_or(*parent)).join_path(name)
            }
        }
    }

    /// Returns the entry's path and type if the tree of `changes` has it. `recorded_node` is its last known type. An
    /// entry that the user has restored counts, and one that was replaced by another does not.
    pub(super) fn find_on_disk(
        &self,
        changes: &ChangeSet,
        entry_id: EntryId,
        recorded_node: Option<&Node>,
    ) -> Result<Option<(CheckedPath, Node)>> {
        if self.find_replacement(entry_id).is_some() {
            return Ok(None);
        }
        let (path, node) = inspect_path(changes, &self.get_path(entry_id))?;
        let has_same_type = |node: &Node| recorded_node.is_none_or(|recorded| recorded.has_same_type(node));
        Ok(node.filter(has_same_type).map(|node| (path, node)))
    }
}

/// Checks a path from the history, and returns what the tree of `changes` has there.
pub(super) fn inspect_path(changes: &ChangeSet, workspace_path: &WorkspacePath) -> Result<(CheckedPath, Option<Node>)> {
    let policy = changes.get_workspace().get_policy();
    // Whether a name is denied can depend on the entry's type, which is not known yet.
    let path = policy
        .check_recorded_path(workspace_path, true)
        .or_else(|_| policy.check_recorded_path(workspace_path, false))?;
    let node = changes.read_node(&path)?;
    if let Some(node) = &node {
        policy.check_recorded_path(workspace_path, node.is_directory())?;
    }
    Ok((path, node))
}
