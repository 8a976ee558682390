//! Working out the whole result of an undo, a revert or a redo, as a change set. Nothing here changes a file.

mod placement;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use echo_store::Content;
use rayon::prelude::*;

use self::placement::{Placement, Placer};
use crate::{
    changes::{change_set::ChangeSet, journal::Journal, selection::Selection},
    content::{disk::Node, document::FileContent},
    error::{Result, bail},
    history::{
        file_history::{FileHistory, RestoredContent},
        layout::{EntryId, Layout, Location, inspect_path},
        timeline::{RestoreKind, Timeline, Transition, TurnStep},
    },
    policy::access::CheckedPath,
    text::encoding::decode_text,
    workspace::Workspace,
};

pub(super) struct Conflict {
    pub(super) message: String,
    /// The entry that occupies the path which the conflicting entry needs.
    pub(super) blocker: Option<EntryId>,
}

pub(super) struct Plan {
    /// It leaves out every entry that has a conflict.
    pub(super) changes: ChangeSet,
    /// By the index of an operation, an earlier step of the same entry.
    pub(super) subject_ids: HashMap<usize, i64>,
    pub(super) changed_labels: BTreeSet<String>,
    pub(super) conflicts: BTreeMap<EntryId, Conflict>,
    /// The selected steps of the entries that have a conflict.
    pub(super) skipped_steps: Vec<i64>,
    /// The entries that something else has already restored.
    pub(super) restored_entries: BTreeSet<EntryId>,
    pub(super) deleted_directories: Vec<EntryId>,
}

impl Plan {
    pub(super) fn has_effect(&self) -> bool {
        !self.changes.list_operations().is_empty() || !self.conflicts.is_empty() || !self.restored_entries.is_empty()
    }
}

/// What has to be done to one entry.
enum Action {
    None,
    AlreadyRestored,
    Delete { path: CheckedPath, node: Node, content: Option<Content> },
    DeleteIfEmpty,
    Create { location: Location, node: Node, content: Content },
    Update { edit: Option<Box<(CheckedPath, FileContent, Content)>>, new_location: Option<Location> },
}

pub(super) struct Planner<'a> {
    workspace: &'a Workspace,
    journal: &'a Journal,
    timeline: &'a Timeline,
}

impl<'a> Planner<'a> {
    pub(super) fn new(workspace: &'a Workspace, journal: &'a Journal, timeline: &'a Timeline) -> Self {
        Self { workspace, journal, timeline }
    }

    pub(super) fn plan_restore(&self, selection: &Selection, kind: RestoreKind) -> Result<Plan> {
        let mut groups = self.timeline.group_by_entry(selection);
        let mut conflicts = BTreeMap::new();
        let mut skipped_steps = Vec::new();
        // A conflict can appear after part of its entry's operations were added, so the rest is planned again.
        loop {
            let mut plan = self.plan_entries(&groups, selection, kind)?;
            if plan.conflicts.is_empty() {
                return Ok(Plan { conflicts, skipped_steps, ..plan });
            }
            let skipped_groups = plan.conflicts.keys().filter_map(|entry_id| groups.remove(entry_id));
            skipped_steps.extend(skipped_groups.flatten().map(|step| step.id));
            conflicts.append(&mut plan.conflicts);
        }
    }

    fn plan_entries(
        &self,
        groups: &BTreeMap<EntryId, Vec<&TurnStep>>,
        selection: &Selection,
        kind: RestoreKind,
    ) -> Result<Plan> {
        let changes = ChangeSet::new(self.workspace)?;
        let layout = self.follow_user_moves(&changes);
        let planner = EntryPlanner { planner: self, changes: &changes, layout: &layout, selection, kind };
        let actions: Vec<_> =
            groups.par_iter().map(|(entry_id, steps)| (*entry_id, planner.choose_action(*entry_id, steps))).collect();

        let mut placer = Placer::new(self.timeline, layout, changes, selection, kind);
        for (entry_id, action) in actions {
            let outcome = action.and_then(|action| add_action(&mut placer, entry_id, action));
            if let Err(error) = outcome {
                placer.add_conflict(entry_id, Conflict { message: error.0, blocker: None });
            }
        }
        Ok(placer.finish_plan())
    }

    /// Returns the layout, corrected for each move that is undone although the user, not echo, moved the entry back.
    fn follow_user_moves(&self, changes: &ChangeSet) -> Layout {
        let mut layout = self.timeline.get_layout().clone();
        for step in self.timeline.list_steps().rev().filter(|step| step.is_move() && !self.timeline.is_active(step)) {
            let Some((source, destination)) = &step.locations else { continue };
            let exists =
                |location| inspect_path(changes, &layout.to_path(location)).is_ok_and(|(_, node)| node.is_some());
            let is_inside_itself =
                layout.find_parent(source).is_some_and(|parent| layout.is_within(parent, step.entry_id));
            if layout.find_occupant(destination) == Some(step.entry_id)
                && layout.find_occupant(source).is_none()
                && !is_inside_itself
                && !exists(destination)
                && exists(source)
            {
                layout.place_entry(step.entry_id, source.clone());
            }
        }
        layout
    }
}

fn add_action(placer: &mut Placer, entry_id: EntryId, action: Action) -> Result<()> {
    match action {
        Action::None => {}
        Action::AlreadyRestored => placer.mark_restored(entry_id),
        Action::Delete { path, node, content } => placer.delete_file(entry_id, &path, node, content)?,
        Action::DeleteIfEmpty => placer.queue_directory_deletion(entry_id),
        Action::Create { location, node, content } => {
            placer.queue_placement(entry_id, Placement::Create { location, node, content });
        }
        Action::Update { edit, new_location } => {
            if let Some(edit) = edit {
                let (path, file, content) = *edit;
                placer.edit_file(entry_id, &path, file, content)?;
            }
            if let Some(location) = new_location {
                placer.queue_placement(entry_id, Placement::Move { location });
            }
        }
    }
    Ok(())
}

/// Chooses the action for each entry from the files as they are now.
struct EntryPlanner<'a> {
    planner: &'a Planner<'a>,
    changes: &'a ChangeSet,
    layout: &'a Layout,
    selection: &'a Selection,
    kind: RestoreKind,
}

impl EntryPlanner<'_> {
    /// `steps` are the entry's selected steps. Fails on a conflict.
    fn choose_action(&self, entry_id: EntryId, steps: &[&TurnStep]) -> Result<Action> {
        let timeline = self.planner.timeline;
        let label = self.layout.get_path(entry_id).format_label();
        self.check_no_later_step(entry_id, steps, &label)?;
        let Transition { exists_before, exists_after, new_location } = Transition::from_steps(steps, self.kind);
        let is_directory = timeline.get_node(entry_id).is_some_and(Node::is_directory);
        if !exists_before && !exists_after && !self.layout.is_placed(entry_id) {
            // A file that the agent created and deleted is restored only if the user had written in it.
            if self.kind == RestoreKind::Redo || !matches!(timeline.get_node(entry_id), Some(Node::File { .. })) {
                return Ok(Action::None);
            }
            let action = self.plan_creation(entry_id, new_location, &label)?;
            let is_empty =
                matches!(&action, Action::Create { content, .. } if decode_text(content).as_deref() == Some(""));
            return Ok(if is_empty { Action::None } else { action });
        }
        let found = self.layout.find_on_disk(self.changes, entry_id, timeline.get_node(entry_id))?;
        match found {
            None if !exists_after && is_directory => Ok(Action::None),
            None if !exists_after => Ok(Action::AlreadyRestored),
            Some(_) if !exists_after && is_directory => Ok(Action::DeleteIfEmpty),
            Some((path, node)) if !exists_after => self.plan_deletion(entry_id, path, node, &label),
            // A revert leaves a created file in place if the user has added lines to it.
            Some((path, _)) if exists_before || self.layout.is_placed(entry_id) => {
                self.plan_update(entry_id, path, new_location, &label)
            }
            _ if !exists_before => self.plan_creation(entry_id, new_location, &label),
            _ => match new_location {
                Some(location) if inspect_path(self.changes, &self.layout.to_path(&location))?.1.is_some() => {
                    Ok(Action::AlreadyRestored)
                }
                _ => bail!("{label} no longer exists."),
            },
        }
    }

    /// Fails if a later step that stays in effect has moved or deleted the entry. That happens with concurrent workers.
    fn check_no_later_step(&self, entry_id: EntryId, steps: &[&TurnStep], label: &str) -> Result<()> {
        let timeline = self.planner.timeline;
        let Some(first_step) = steps.iter().find(|step| !step.is_edit()) else { return Ok(()) };
        let stays_in_effect = |step: &TurnStep| timeline.is_active(step) && !self.selection.contains_step(step.id);
        if timeline
            .list_steps_of(entry_id)
            .any(|step| step.id > first_step.id && !step.is_edit() && stays_in_effect(step))
        {
            bail!("{label} was moved or deleted by a later change.");
        }
        Ok(())
    }

    fn get_history(&self, entry_id: EntryId) -> FileHistory<'_> {
        FileHistory::new(self.planner.timeline, self.planner.journal, entry_id)
    }

    fn plan_deletion(&self, entry_id: EntryId, path: CheckedPath, node: Node, label: &str) -> Result<Action> {
        if matches!(node, Node::Symlink { .. }) {
            if self.planner.timeline.get_node(entry_id) != Some(&node) {
                bail!("{label} was edited since.");
            }
            return Ok(Action::Delete { path, node, content: None });
        }
        let history = self.get_history(entry_id);
        let file = self.changes.load_file(&path)?;
        let content = file.to_content();
        if self.kind == RestoreKind::Redo {
            if history.find_last_hash() != Some(content.get_hash()) {
                bail!("{label} was edited since.");
            }
            return Ok(Action::Delete { path, node, content: Some(content) });
        }
        // Whatever remains without the selected steps is not the agent's, so it is never deleted.
        let remainder = match history.restore_content(&file, self.selection, self.kind, label)? {
            RestoredContent::Changed(remainder) => remainder,
            RestoredContent::NoEffect | RestoredContent::AlreadyRestored => content.clone(),
        };
        if decode_text(&remainder).as_deref() == Some("") {
            return Ok(Action::Delete { path, node, content: Some(content) });
        }
        if self.kind == RestoreKind::Undo || *remainder == *content {
            bail!("{label} was edited since.");
        }
        Ok(Action::Update { edit: Some(Box::new((path, file, remainder))), new_location: None })
    }

    fn plan_creation(&self, entry_id: EntryId, new_location: Option<Location>, label: &str) -> Result<Action> {
        let location = new_location.unwrap_or_else(|| self.layout.get_location(entry_id).clone());
        let node = self.planner.timeline.get_node(entry_id).cloned().unwrap_or(Node::File { mode: None });
        let history = self.get_history(entry_id);
        let content = match node {
            // If the edits cannot be separated from the user's, the file returns as it was when it was deleted.
            Node::File { .. } => match history.restore_deleted_content(self.selection, self.kind, label)? {
                Some(content) => content,
                None => history.load_last_content()?,
            },
            Node::Directory { .. } | Node::Symlink { .. } => Content::default(),
        };
        Ok(Action::Create { location, node, content })
    }

    fn plan_update(
        &self,
        entry_id: EntryId,
        path: CheckedPath,
        new_location: Option<Location>,
        label: &str,
    ) -> Result<Action> {
        let timeline = self.planner.timeline;
        let new_location = new_location.filter(|location| location != self.layout.get_location(entry_id));
        let is_selected =
            |step: &TurnStep| self.selection.contains_step(step.id) || self.selection.has_region_of(step.id);
        let changes_content = matches!(timeline.get_node(entry_id), Some(Node::File { .. }))
            && timeline.list_steps_of(entry_id).any(|step| step.writes_content() && is_selected(step));
        if !changes_content {
            return Ok(Action::Update { edit: None, new_location });
        }
        let file = self.changes.load_file(&path)?;
        Ok(match self.get_history(entry_id).restore_content(&file, self.selection, self.kind, label)? {
            RestoredContent::Changed(content) => {
                Action::Update { edit: Some(Box::new((path, file, content))), new_location }
            }
            RestoredContent::AlreadyRestored if new_location.is_none() => Action::AlreadyRestored,
            RestoredContent::AlreadyRestored | RestoredContent::NoEffect => Action::Update { edit: None, new_location },
        })
    }
}
