//! A session's journal, replayed: which steps concern which file, and which of them are still in effect.
//!
//! The journal only grows. A turn adds steps. An undo or a revert deactivates a selection of them, and a redo activates
//! that selection again.

use std::{collections::BTreeMap, sync::Arc};

use echo_store::{
    ChangeState, ContentHash, StoredChange, StoredStep,
    records::{CauseRecord, StepRecord},
};

use crate::{
    changes::{journal::Journal, root_state::RootState, selection::Selection, step::Step},
    content::disk::Node,
    error::Result,
    history::layout::{EntryId, Layout, Location},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RestoreKind {
    Undo,
    Revert,
    /// Cancels an undo or a revert.
    Redo,
}

/// An undo, a revert or a redo.
pub(super) struct Restore {
    pub(super) change_id: i64,
    pub(super) kind: RestoreKind,
    pub(super) selection: Selection,
    /// The steps that it left as they were, because of a conflict.
    pub(super) skipped: Selection,
    pub(super) roots: Arc<[RootState]>,
    pub(super) is_cancelled: bool,
}

/// A step that a turn made.
pub(super) struct TurnStep {
    pub(super) id: i64,
    pub(super) change_id: i64,
    pub(super) turn: u32,
    pub(super) step: Step,
    pub(super) entry_id: EntryId,
    /// The entry's location before and after. They differ only for a move. `None` for an edit.
    pub(super) locations: Option<(Location, Location)>,
    pub(super) roots: Arc<[RootState]>,
}

impl TurnStep {
    pub(super) fn is_edit(&self) -> bool {
        matches!(self.step, Step::Edit { .. })
    }

    pub(super) fn is_creation(&self) -> bool {
        matches!(self.step, Step::Create { .. })
    }

    pub(super) fn writes_content(&self) -> bool {
        self.is_edit() || self.is_creation()
    }

    pub(super) fn is_deletion(&self) -> bool {
        matches!(self.step, Step::Delete { .. })
    }

    pub(super) fn is_move(&self) -> bool {
        matches!(self.step, Step::Move { .. })
    }
}

pub(super) fn select_steps(steps: &[&TurnStep]) -> Selection {
    Selection::from_steps(steps.iter().map(|step| step.id))
}

/// A command that undo does not cover in full, or a change that could not be stored.
pub(super) struct IrreversibleStep {
    pub(super) id: i64,
    pub(super) turn: u32,
    pub(super) description: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Author {
    Turn { step_id: i64 },
    Restore { index: usize },
}

/// What one step or one restore did to the content of a file. A hash is `None` where the file did not exist. Both are
/// `None` for a restore that did not touch the file.
pub(super) struct Revision {
    pub(super) author: Author,
    pub(super) before: Option<ContentHash>,
    pub(super) after: Option<ContentHash>,
    /// Whether the contents are the text of a buffer, and not the file's bytes.
    pub(super) is_unsaved: bool,
}

#[derive(Default)]
struct EntryHistory {
    /// Its last known type and mode.
    node: Option<Node>,
    step_ids: Vec<i64>,
    revisions: Vec<Revision>,
}

/// What restoring some steps of an entry does to it, apart from its content.
pub(super) struct Transition {
    pub(super) exists_before: bool,
    pub(super) exists_after: bool,
    /// `None` if all steps are edits.
    pub(super) new_location: Option<Location>,
}

impl Transition {
    /// `steps` belong to one entry, oldest first.
    pub(super) fn from_steps(steps: &[&TurnStep], kind: RestoreKind) -> Self {
        let has_creation = steps.iter().any(|step| step.is_creation());
        let has_deletion = steps.iter().any(|step| step.is_deletion());
        let mut locations = steps.iter().filter_map(|step| step.locations.as_ref());
        if kind == RestoreKind::Redo {
            let new_location = locations.next_back().map(|(_, destination)| destination.clone());
            return Self { exists_before: !has_creation, exists_after: !has_deletion, new_location };
        }
        let new_location = locations.next().map(|(source, _)| source.clone());
        Self { exists_before: !has_deletion, exists_after: !has_creation, new_location }
    }
}

#[derive(Default)]
pub(super) struct Timeline {
    layout: Layout,
    entries: BTreeMap<EntryId, EntryHistory>,
    steps: BTreeMap<i64, TurnStep>,
    irreversible_steps: Vec<IrreversibleStep>,
    restores: Vec<Restore>,
    /// What is undone or reverted.
    inactive: Selection,
}

impl Timeline {
    pub(super) fn load_timeline(journal: &Journal) -> Result<Self> {
        let mut timeline = Self::default();
        for change in journal.list_changes()? {
            if change.state != ChangeState::Applying {
                timeline.replay_change(change);
            }
        }
        Ok(timeline)
    }

    fn replay_change(&mut self, change: StoredChange) {
        let roots: Arc<[RootState]> = change.record.roots.into_iter().map(Into::into).collect();
        let mut cancelled_index = None;
        let (kind, mut selection): (_, Selection) = match change.record.cause {
            CauseRecord::Turn => {
                // Once a sandboxed command has ended, other steps have everything that it changed.
                let is_covered = |step: &StoredStep| {
                    change.state == ChangeState::Complete && matches!(step.record, StepRecord::Command { .. })
                };
                for step in change.steps.into_iter().filter(|step| !is_covered(step)) {
                    self.replay_turn_step(step, change.id, change.turn, &roots);
                }
                return;
            }
            CauseRecord::Undo(selection) => (RestoreKind::Undo, selection.into()),
            CauseRecord::Revert(selection) => (RestoreKind::Revert, selection.into()),
            CauseRecord::Redo(cancelled_id) => {
                // It is not found if its turn was dropped from the history.
                cancelled_index = self.restores.iter().rposition(|restore| restore.change_id == cancelled_id);
                (RestoreKind::Redo, cancelled_index.map_or_default(|index| self.cancel_restore(index)))
            }
        };
        let skipped = Selection::from_steps(change.record.skipped_steps);
        selection.remove_steps(skipped.list_affected_steps());
        self.replay_restore(
            Restore { change_id: change.id, kind, selection, skipped, roots, is_cancelled: false },
            cancelled_index,
            change.steps,
        );
    }

    /// Marks the restore at `index` as cancelled, and returns its selection.
    fn cancel_restore(&mut self, index: usize) -> Selection {
        let restore = &mut self.restores[index];
        restore.is_cancelled = true;
        restore.selection.clone()
    }

    fn replay_turn_step(&mut self, stored_step: StoredStep, change_id: i64, turn: u32, roots: &Arc<[RootState]>) {
        let id = stored_step.id;
        let step = Step::from(stored_step.record.clone());
        let Some((entry_id, source)) = self.move_entry(&step, None) else {
            self.irreversible_steps.push(IrreversibleStep { id, turn, description: step.describe_step() });
            return;
        };
        self.record_content(entry_id, &step, &stored_step, Author::Turn { step_id: id });
        self.entries.entry(entry_id).or_default().step_ids.push(id);
        let location = self.layout.get_location(entry_id);
        let locations = match step {
            Step::Edit { .. } => None,
            _ => Some((source.unwrap_or_else(|| location.clone()), location.clone())),
        };
        self.steps.insert(id, TurnStep { id, change_id, turn, step, entry_id, locations, roots: Arc::clone(roots) });
    }

    /// `cancelled_index` is the restore that a redo cancels.
    fn replay_restore(&mut self, restore: Restore, cancelled_index: Option<usize>, steps: Vec<StoredStep>) {
        let author = Author::Restore { index: self.restores.len() };
        for stored_step in steps {
            let step = Step::from(stored_step.record.clone());
            let subject = stored_step.subject_id.and_then(|id| self.steps.get(&id)).map(|step| step.entry_id);
            if let Some((entry_id, _)) = self.move_entry(&step, subject) {
                self.record_content(entry_id, &step, &stored_step, author);
            }
        }
        let get_transition =
            |(entry_id, steps): (EntryId, Vec<&TurnStep>)| (entry_id, Transition::from_steps(&steps, restore.kind));
        let mut transitions: Vec<_> = self.group_by_entry(&restore.selection).into_iter().map(get_transition).collect();
        transitions.sort_by_cached_key(|(entry_id, _)| self.layout.list_lineage(*entry_id).count());
        for (entry_id, transition) in transitions {
            let revisions = &mut self.entries.entry(entry_id).or_default().revisions;
            if revisions.last().is_none_or(|revision| revision.author != author) {
                revisions.push(Revision { author, before: None, after: None, is_unsaved: false });
            }
            remove_cancelled_pair(revisions, cancelled_index);
            if !self.layout.is_placed(entry_id) {
                self.update_absent_entry(entry_id, transition);
            }
        }
        self.inactive = apply_restore(std::mem::take(&mut self.inactive), &restore.selection, restore.kind);
        self.restores.push(restore);
    }

    /// Records what a restore means for an entry that it has not put on the disk.
    fn update_absent_entry(&mut self, entry_id: EntryId, transition: Transition) {
        if let Some(location) = transition.new_location {
            self.layout.set_last_location(entry_id, location);
        }
        let is_directory = |entry_id: &EntryId| self.get_node(*entry_id).is_none_or(Node::is_directory);
        if transition.exists_before != transition.exists_after && is_directory(&entry_id) {
            let occupant = self.layout.find_occupant(self.layout.get_location(entry_id));
            self.layout.set_substitute(entry_id, occupant.filter(is_directory).filter(|_| transition.exists_after));
        }
    }

    /// Applies `step` to the layout. `subject` is its entry, if that is known. Returns the entry, and for a move its
    /// previous location. Returns `None` for a step that has no path.
    fn move_entry(&mut self, step: &Step, subject: Option<EntryId>) -> Option<(EntryId, Option<Location>)> {
        let path = step.get_path()?;
        let entry_id = match (subject, step) {
            (Some(entry_id), _) => entry_id,
            (None, Step::Create { .. }) => {
                let location = self.layout.resolve_location(path);
                self.layout.add_entry(location)
            }
            (None, Step::Move { from, .. }) => self.layout.resolve_entry(from),
            (None, _) => self.layout.resolve_entry(path),
        };
        let source = matches!(step, Step::Move { .. }).then(|| self.layout.get_location(entry_id).clone());
        // The entry is removed first, so that it cannot become its own ancestor.
        self.layout.remove_entry(entry_id);
        if !matches!(step, Step::Delete { .. }) {
            let location = self.layout.resolve_location(path);
            self.layout.place_entry(entry_id, location);
        }
        Some((entry_id, source))
    }

    fn record_content(&mut self, entry_id: EntryId, step: &Step, stored_step: &StoredStep, author: Author) {
        let history = self.entries.entry(entry_id).or_default();
        let mut revision =
            Revision { author, before: Some(stored_step.before), after: Some(stored_step.after), is_unsaved: false };
        match step {
            Step::Edit { is_unsaved, .. } => {
                history.node.get_or_insert(Node::File { mode: None });
                revision.is_unsaved = *is_unsaved;
            }
            Step::Create { node, .. } => {
                history.node = Some(node.clone());
                revision.before = None;
            }
            Step::Delete { node, .. } => {
                history.node = Some(node.clone());
                revision.after = None;
            }
            Step::Move { .. } | Step::SetMode { .. } | Step::Command { .. } | Step::Irreversible { .. } => return,
        }
        // An undo in format 1 has one step for each undone step of a file.
        if let Some(last) = history.revisions.last_mut()
            && last.author == author
        {
            last.after = revision.after;
            last.is_unsaved |= revision.is_unsaved;
            return;
        }
        history.revisions.push(revision);
    }

    pub(super) fn get_layout(&self) -> &Layout {
        &self.layout
    }

    pub(super) fn get_inactive(&self) -> &Selection {
        &self.inactive
    }

    pub(super) fn get_node(&self, entry_id: EntryId) -> Option<&Node> {
        self.entries.get(&entry_id)?.node.as_ref()
    }

    pub(super) fn list_revisions(&self, entry_id: EntryId) -> &[Revision] {
        self.entries.get(&entry_id).map_or(&[], |history| &history.revisions)
    }

    pub(super) fn list_restores(&self) -> &[Restore] {
        &self.restores
    }

    pub(super) fn list_irreversible_steps(&self) -> &[IrreversibleStep] {
        &self.irreversible_steps
    }

    /// Oldest first.
    pub(super) fn list_steps(&self) -> impl DoubleEndedIterator<Item = &TurnStep> {
        self.steps.values()
    }

    /// Oldest first.
    pub(super) fn list_steps_of(&self, entry_id: EntryId) -> impl DoubleEndedIterator<Item = &TurnStep> {
        let step_ids = self.entries.get(&entry_id).map_or(&[][..], |history| &history.step_ids);
        step_ids.iter().filter_map(|id| self.steps.get(id))
    }

    /// Whether the step is neither undone nor entirely reverted.
    pub(super) fn is_active(&self, step: &TurnStep) -> bool {
        !self.inactive.contains_step(step.id)
    }

    /// Returns the steps of which `selection` has a part, oldest first.
    pub(super) fn list_selected_steps(&self, selection: &Selection) -> Vec<&TurnStep> {
        selection.list_affected_steps().iter().filter_map(|id| self.steps.get(id)).collect()
    }

    /// Returns the steps of which `selection` has a part, oldest first within each entry.
    pub(super) fn group_by_entry(&self, selection: &Selection) -> BTreeMap<EntryId, Vec<&TurnStep>> {
        let mut groups: BTreeMap<EntryId, Vec<&TurnStep>> = BTreeMap::new();
        for step in self.list_selected_steps(selection) {
            groups.entry(step.entry_id).or_default().push(step);
        }
        groups
    }

    /// Lists the steps that an undo may apply to, oldest first. Those that an earlier undo skipped are left out.
    pub(super) fn list_undoable_steps(&self) -> Vec<&TurnStep> {
        let mut skipped = Selection::default();
        for restore in self.list_undos() {
            skipped.add_selection(&restore.skipped);
        }
        self.list_steps().filter(|step| self.is_active(step) && !skipped.contains_step(step.id)).collect()
    }

    /// Lists the undos that have not been redone.
    fn list_undos(&self) -> impl Iterator<Item = &Restore> {
        self.restores.iter().filter(|restore| restore.kind == RestoreKind::Undo && !restore.is_cancelled)
    }

    /// Returns the newest turn that has a step which is not undone. Its steps may all be reverted.
    pub(super) fn find_last_changed_turn(&self) -> Option<u32> {
        let mut undone = Selection::default();
        for restore in self.list_undos() {
            undone.add_selection(&restore.selection);
        }
        self.list_steps().filter(|step| !undone.contains_step(step.id)).map(|step| step.turn).max()
    }
}

/// Removes the last two revisions if they are the restore `cancelled_index` and its exact inverse. Replaying a file's
/// lines then does not get slower with each undo and redo.
fn remove_cancelled_pair(revisions: &mut Vec<Revision>, cancelled_index: Option<usize>) {
    if let [.., cancelled, redo] = &revisions[..]
        && matches!(cancelled.author, Author::Restore { index } if Some(index) == cancelled_index)
        && (cancelled.before, cancelled.after) == (redo.after, redo.before)
    {
        revisions.truncate(revisions.len() - 2);
    }
}

/// Returns what is inactive after a restore of `selection`.
pub(super) fn apply_restore(mut inactive: Selection, selection: &Selection, kind: RestoreKind) -> Selection {
    match kind {
        RestoreKind::Undo | RestoreKind::Revert => inactive.add_selection(selection),
        RestoreKind::Redo => inactive.remove_selection(selection),
    }
    inactive
}
