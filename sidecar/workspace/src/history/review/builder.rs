//! Comparing each entry of a timeline with the disk, to find what a review shows for it.

use std::collections::{BTreeSet, HashMap, HashSet};

use rayon::prelude::*;

use super::{ChangeKind, FileChange, Hunk};
use crate::{
    changes::{change_set::ChangeSet, journal::Journal, selection::Selection},
    content::{disk::Node, document::FileContent},
    error::Result,
    history::{
        file_history::FileHistory,
        layout::{EntryId, Location},
        timeline::{RestoreKind, Timeline, Transition, TurnStep, select_steps},
    },
    paths::workspace_path::WorkspacePath,
    policy::access::CheckedPath,
    text::{diff::LineDiff, encoding::decode_text},
    workspace::Workspace,
};

/// A change, with what is needed to combine and order it with the others.
struct Item {
    file: FileChange,
    /// The original text of a deleted file, or the current text of a created one. `None` for anything else.
    whole_text: Option<String>,
    /// Whether another entry has to be reverted first, to free the original path.
    is_blocked: bool,
}

impl Item {
    fn new(workspace_path: WorkspacePath, kind: ChangeKind, hunks: Vec<Hunk>) -> Self {
        Self { file: FileChange { workspace_path, kind, hunks }, whole_text: None, is_blocked: false }
    }
}

pub(in crate::history) struct ReviewBuilder<'a> {
    /// It stays empty, and is used to read the files and their unsaved buffers.
    tree: ChangeSet,
    journal: &'a Journal,
    timeline: &'a Timeline,
    first_turn: u32,
    /// What is kept or committed.
    accepted: Selection,
}

impl<'a> ReviewBuilder<'a> {
    pub(in crate::history) fn new(
        workspace: &Workspace,
        journal: &'a Journal,
        timeline: &'a Timeline,
        first_turn: u32,
        accepted: Selection,
    ) -> Result<Self> {
        Ok(Self { tree: ChangeSet::new(workspace)?, journal, timeline, first_turn, accepted })
    }

    /// Returns the changes sorted by path. Those whose original path is occupied come last, after what occupies it.
    pub(super) fn list_changes(&self) -> Result<Vec<FileChange>> {
        let steps = self.timeline.list_steps().filter(|step| self.is_in_scope(step));
        let entry_ids: BTreeSet<_> = steps.map(|step| step.entry_id).collect();
        let covered_directories = self.find_covered_directories(&entry_ids);
        let list_items = |entry_id: &EntryId| self.list_items(*entry_id);
        let shown_ids = entry_ids.par_iter().filter(|entry_id| !covered_directories.contains(entry_id));
        let items: Vec<Vec<Item>> = shown_ids.map(list_items).collect::<Result<_>>()?;
        let mut items = combine_replacements(items.into_iter().flatten().collect());
        items.sort_by(|left, right| {
            (left.is_blocked, &left.file.workspace_path).cmp(&(right.is_blocked, &right.file.workspace_path))
        });
        Ok(items.into_iter().map(|item| item.file).collect())
    }

    fn is_in_scope(&self, step: &TurnStep) -> bool {
        step.turn >= self.first_turn && self.timeline.is_active(step)
    }

    /// Returns the entry's steps that await review, oldest first. Accepting a move accepts the earlier moves too.
    fn list_pending_steps(&self, entry_id: EntryId) -> Vec<&'a TurnStep> {
        let mut steps: Vec<&TurnStep> = Vec::new();
        for step in self.timeline.list_steps_of(entry_id).filter(|step| self.timeline.is_active(step)) {
            if self.is_in_scope(step) && !self.accepted.contains_step(step.id) {
                steps.push(step);
            } else if step.is_move() {
                steps.retain(|earlier_step| !earlier_step.is_move());
            }
        }
        steps
    }

    /// Returns the deleted directories that have to be restored for the entry to return to its original location.
    /// They come innermost first, each with its own original location. The entry itself is the first element.
    fn list_original_locations(&self, entry_id: EntryId) -> Vec<(EntryId, Location)> {
        let layout = self.timeline.get_layout();
        let mut lineage: Vec<(EntryId, Location)> = Vec::new();
        let mut next_id = Some(entry_id);
        while let Some(entry_id) = next_id {
            let transition = Transition::from_steps(&self.list_pending_steps(entry_id), RestoreKind::Revert);
            let location = transition.new_location.unwrap_or_else(|| layout.get_location(entry_id).clone());
            next_id = layout.find_parent(&location).filter(|parent| !layout.is_placed(*parent));
            lineage.push((entry_id, location));
            next_id = next_id.filter(|parent| lineage.iter().all(|(listed_id, _)| listed_id != parent));
        }
        lineage
    }

    /// Returns the pending steps of the deleted directories that reverting the entry restores too.
    pub(in crate::history) fn select_deleted_ancestors(&self, entry_id: EntryId) -> Selection {
        let ancestors = self.list_original_locations(entry_id).into_iter().skip(1);
        let steps = ancestors.flat_map(|(ancestor, _)| self.list_pending_steps(ancestor));
        Selection::from_steps(steps.filter(|step| !step.is_creation()).map(|step| step.id))
    }

    /// Returns the path that reverting the entry gives it, and whether another entry is in the way.
    fn find_original_path(&self, entry_id: EntryId) -> (WorkspacePath, bool) {
        let layout = self.timeline.get_layout();
        let mut lineage = self.list_original_locations(entry_id).into_iter().rev();
        let Some((outermost_id, location)) = lineage.next() else { return (layout.get_path(entry_id), false) };
        let mut path = layout.to_path(&location);
        for (_, location) in lineage {
            if let Location::Child { name, .. } = location {
                path = path.join_path(&name);
            }
        }
        (path, layout.find_occupant(&location).is_some_and(|occupant| occupant != outermost_id))
    }

    /// Returns the deleted directories that are restored with one of their entries, and so have no hunk of their own.
    fn find_covered_directories(&self, entry_ids: &BTreeSet<EntryId>) -> HashSet<EntryId> {
        let layout = self.timeline.get_layout();
        let mut directories = HashSet::new();
        for entry_id in entry_ids.iter().copied() {
            // Kept steps count too, so that no hunk appears for a directory when its last file is kept.
            let steps: Vec<_> = self.timeline.list_steps_of(entry_id).filter(|step| self.is_in_scope(step)).collect();
            let Transition { exists_before, exists_after, new_location } =
                Transition::from_steps(&steps, RestoreKind::Revert);
            let is_moved =
                new_location.as_ref().is_some_and(|location| layout.to_path(location) != layout.get_path(entry_id));
            if exists_after && (!exists_before || is_moved) {
                let parent = layout.find_parent(new_location.as_ref().unwrap_or(layout.get_location(entry_id)));
                directories.extend(parent.filter(|parent| !layout.is_placed(*parent)));
            }
        }
        directories
    }

    /// Returns nothing for an entry whose steps have no remaining effect, or whose path is now denied.
    fn list_items(&self, entry_id: EntryId) -> Result<Vec<Item>> {
        let layout = self.timeline.get_layout();
        let steps = self.list_pending_steps(entry_id);
        let workspace_path = layout.get_path(entry_id);
        let policy = self.tree.get_workspace().get_policy();
        let recorded_node = self.timeline.get_node(entry_id);
        if steps.is_empty()
            || policy.check_recorded_path(&workspace_path, recorded_node.is_none_or(Node::is_directory)).is_err()
        {
            return Ok(Vec::new());
        }
        let Ok(found) = layout.find_on_disk(&self.tree, entry_id, recorded_node) else {
            return Ok(vec![create_textless_item(workspace_path, ChangeKind::Unreadable, &steps)]);
        };
        let revert = Transition::from_steps(&steps, RestoreKind::Revert);
        let existed_originally = revert.exists_after;
        let exists_now = revert.exists_before;
        Ok(match (existed_originally, exists_now, found) {
            // Reverting the entries of a created directory does not move its other entries back.
            (false, true, Some((path, Node::Directory { .. })))
                if steps.iter().any(|step| step.is_move()) && self.has_other_entries(entry_id, &path) =>
            {
                let moves: Vec<_> = steps.into_iter().filter(|step| step.is_move()).collect();
                Vec::from_iter(self.describe_move(entry_id, &moves))
            }
            (false, true, Some((path, node))) => Vec::from_iter(self.describe_creation(entry_id, &path, &node)?),
            (true, false, None) => vec![self.describe_deletion(entry_id, steps)],
            // A file that the agent created and deleted is shown only if the user had written in it.
            (false, false, None) => {
                let item = self.describe_deletion(entry_id, steps);
                Vec::from_iter(item.whole_text.as_ref().is_some_and(|text| !text.is_empty()).then_some(item))
            }
            (true, true, Some((path, _))) => {
                let (moves, edits): (Vec<_>, Vec<_>) = steps.into_iter().partition(|step| step.is_move());
                let mut items = Vec::from_iter(self.describe_move(entry_id, &moves));
                items.extend(self.describe_edits(entry_id, &path, &edits)?);
                items
            }
            _ => Vec::new(),
        })
    }

    /// Whether the directory has an entry, at any depth, that no pending step has put there.
    fn has_other_entries(&self, directory: EntryId, path: &CheckedPath) -> bool {
        let layout = self.timeline.get_layout();
        self.tree.list_children(path, usize::MAX).unwrap_or_default().into_keys().any(|name| {
            let Some(child) = layout.find_occupant(&Location::Child { parent: directory, name }) else { return true };
            let steps = self.list_pending_steps(child);
            match layout.find_on_disk(&self.tree, child, None) {
                Ok(Some((path, Node::Directory { .. }))) if steps.iter().any(|step| step.is_creation()) => {
                    self.has_other_entries(child, &path)
                }
                _ => !steps.iter().any(|step| step.is_creation() || step.is_move()),
            }
        })
    }

    fn get_history(&self, entry_id: EntryId) -> FileHistory<'_> {
        FileHistory::new(self.timeline, self.journal, entry_id)
    }

    fn describe_creation(&self, entry_id: EntryId, path: &CheckedPath, node: &Node) -> Result<Option<Item>> {
        let workspace_path = path.get_workspace_path().clone();
        let steps: Vec<_> =
            self.timeline.list_steps_of(entry_id).filter(|step| self.timeline.is_active(step)).collect();
        if !matches!(node, Node::File { .. }) {
            // A directory that has entries is deleted with the last of them.
            let is_shown = !node.is_directory() || self.tree.is_empty_directory(path) == Ok(true);
            return Ok(is_shown.then(|| create_textless_item(workspace_path, ChangeKind::Created, &steps)));
        }
        let history = self.get_history(entry_id);
        let file = self.tree.load_file(path).ok();
        let (Some(text), Some(mut lines)) = (file.as_ref().and_then(FileContent::get_text), history.replay_lines(0)?)
        else {
            let kind =
                if is_as_recorded(&history, file.as_ref()) { ChangeKind::Created } else { ChangeKind::Unreadable };
            return Ok(Some(create_textless_item(workspace_path, kind, &steps)));
        };
        lines.record_user_edits(text);
        lines.switch_regions(|_| false);
        let user_text = lines.get_text();
        if !text.is_empty() && user_text == text {
            return Ok(None);
        }
        let hunk = Hunk::new(select_steps(&steps), LineDiff::new(user_text, text).list_hunks());
        let whole_text = user_text.is_empty().then(|| text.to_owned());
        Ok(Some(Item { whole_text, ..Item::new(workspace_path, ChangeKind::Created, vec![hunk]) }))
    }

    fn describe_deletion(&self, entry_id: EntryId, mut steps: Vec<&TurnStep>) -> Item {
        // If some edits of the file are accepted, it is restored with all of them, and the others are then shown.
        let is_accepted =
            |step: &TurnStep| self.accepted.contains_step(step.id) || self.accepted.has_region_of(step.id);
        let mut edits = self.timeline.list_steps_of(entry_id).filter(|step| step.is_edit() && self.is_in_scope(step));
        if edits.any(is_accepted) {
            steps.retain(|step| !step.is_edit() && !step.is_creation());
        }
        let history = self.get_history(entry_id);
        // The deletion is shown without its text if that cannot be restored. Reverting it then says why.
        let restore_content =
            |steps: &[&TurnStep]| history.restore_deleted_content(&select_steps(steps), RestoreKind::Revert, "");
        let mut whole_text = None;
        if matches!(self.timeline.get_node(entry_id), Some(Node::File { .. })) {
            let mut content = restore_content(&steps);
            // If the user had written among the agent's lines, the file is restored as it was when it was deleted.
            if let Ok(None) = content {
                steps.retain(|step| !step.is_edit() && !step.is_creation());
                content = restore_content(&steps);
            }
            whole_text = content.ok().flatten().and_then(|content| decode_text(&content).map(String::from));
        }
        let (workspace_path, is_blocked) = self.find_original_path(entry_id);
        let diff_hunks = LineDiff::new(whole_text.as_deref().unwrap_or_default(), "").list_hunks();
        let hunk = Hunk::new(select_steps(&steps), diff_hunks);
        Item { whole_text, is_blocked, ..Item::new(workspace_path, ChangeKind::Deleted, vec![hunk]) }
    }

    fn describe_move(&self, entry_id: EntryId, moves: &[&TurnStep]) -> Option<Item> {
        let workspace_path = self.timeline.get_layout().get_path(entry_id);
        let (from, is_blocked) = self.find_original_path(entry_id);
        if moves.is_empty() || from == workspace_path {
            return None;
        }
        Some(Item { is_blocked, ..create_textless_item(workspace_path, ChangeKind::Moved { from }, moves) })
    }

    fn describe_edits(&self, entry_id: EntryId, path: &CheckedPath, edits: &[&TurnStep]) -> Result<Option<Item>> {
        let Some(first_edit) = edits.first() else { return Ok(None) };
        let workspace_path = path.get_workspace_path().clone();
        let history = self.get_history(entry_id);
        let file = self.tree.load_file(path).ok();
        if file.as_ref().is_some_and(|file| history.is_reset_before(file.to_content().get_hash(), first_edit.id)) {
            return Ok(None);
        }
        let (Some(text), Some(mut lines)) =
            (file.as_ref().and_then(FileContent::get_text), history.replay_lines(first_edit.id)?)
        else {
            let kind =
                if is_as_recorded(&history, file.as_ref()) { ChangeKind::Edited } else { ChangeKind::Unreadable };
            return Ok(Some(create_textless_item(workspace_path, kind, edits)));
        };
        lines.record_user_edits(text);
        let pending = select_steps(edits);
        let is_pending = |region_id| pending.contains_region(region_id) && !self.accepted.contains_region(region_id);
        let hunks: Vec<_> = lines
            .list_hunks(is_pending)
            .into_iter()
            .map(|hunk| Hunk::new(Selection::from_regions(hunk.region_ids), hunk.diff_hunks))
            .collect();
        Ok((!hunks.is_empty()).then(|| Item::new(workspace_path, ChangeKind::Edited, hunks)))
    }
}

/// Whether `file` could be read, and has the content that echo last gave it.
fn is_as_recorded(history: &FileHistory, file: Option<&FileContent>) -> bool {
    file.is_some_and(|file| history.find_last_hash() == Some(file.to_content().get_hash()))
}

fn create_textless_item(workspace_path: WorkspacePath, kind: ChangeKind, steps: &[&TurnStep]) -> Item {
    Item::new(workspace_path, kind, vec![Hunk::new(select_steps(steps), Vec::new())])
}

/// Joins the deletion of a text file and the creation of one at the same path into one hunk.
fn combine_replacements(items: Vec<Item>) -> Vec<Item> {
    let (created_files, mut items): (Vec<_>, Vec<_>) =
        items.into_iter().partition(|item| item.file.kind == ChangeKind::Created && item.whole_text.is_some());
    let mut created_files: HashMap<_, _> =
        created_files.into_iter().map(|item| (item.file.workspace_path.clone(), item)).collect();
    for item in items.iter_mut().filter(|item| item.file.kind == ChangeKind::Deleted) {
        if let Some(old_text) = &item.whole_text
            && let Some(created) = created_files.remove(&item.file.workspace_path)
        {
            let mut selection = item.file.hunks[0].selection.clone();
            selection.add_selection(&created.file.hunks[0].selection);
            let diff_hunks = LineDiff::new(old_text, created.whole_text.as_deref().unwrap_or_default()).list_hunks();
            *item =
                Item::new(created.file.workspace_path, ChangeKind::Replaced, vec![Hunk::new(selection, diff_hunks)]);
        }
    }
    items.extend(created_files.into_values());
    items
}
