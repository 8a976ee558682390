//! Every line that a text file has had, in one sequence, with the region that added or removed it.
//!
//! A removed line is only hidden. Reverting a region therefore swaps known lines, and never searches for equal text.
//! The user's edits are found by comparing the visible lines with the file, and belong to no region.

mod hunks;

use std::ops::Range;

use similar::DiffTag;

use crate::{
    changes::selection::RegionId,
    text::{diff::LineDiff, format::split_lines},
};

type LineId = usize;

#[derive(Clone)]
struct Line {
    /// In `LineHistory::all_text`.
    byte_range: Range<usize>,
    is_visible: bool,
    /// The index of the region that added it.
    region_index: Option<usize>,
    /// Set while it is hidden because of the user.
    removal: Option<UserRemoval>,
}

impl Line {
    fn set_visible(&mut self, is_visible: bool) {
        self.is_visible = is_visible;
        self.removal = None;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum UserRemoval {
    Deleted,
    Replaced,
}

#[derive(Clone)]
struct Region {
    id: RegionId,
    /// These precede `added` in the sequence.
    removed: Vec<LineId>,
    added: Vec<LineId>,
    /// The lines on either side when it was made. The start and the end of the file have none.
    neighbours: Vec<LineId>,
    is_active: bool,
    is_creation: bool,
    /// Whether the user has changed some of the added lines.
    is_edited: bool,
    /// Whether the user has put other lines in the place of some added lines.
    is_reworded: bool,
}

/// One changed region of a diff from the visible lines to another text.
struct Replacement<'a> {
    line_index: usize,
    removed: Vec<LineId>,
    new_lines: &'a [&'a str],
    /// The positions between the unchanged lines on either side.
    gap: Range<usize>,
    /// The position before which new lines are inserted.
    insertion_position: usize,
}

#[derive(Clone, Default)]
pub(super) struct LineHistory {
    all_text: String,
    lines: Vec<Line>,
    /// All lines, in the order of the file. An index into this is called a position.
    sequence: Vec<LineId>,
    /// Oldest first.
    regions: Vec<Region>,
    visible_text: String,
}

impl LineHistory {
    pub(super) fn get_text(&self) -> &str {
        &self.visible_text
    }

    /// Records that the step `step_id` changed the text to `new_text`.
    pub(super) fn record_step(&mut self, step_id: i64, new_text: &str, is_creation: bool) {
        self.replace_text(new_text, |history, replacement| {
            let region_index = Some(history.regions.len());
            let added: Vec<_> = replacement.new_lines.iter().map(|text| history.add_line(text, region_index)).collect();
            let insertions = added.iter().map(|line_id| (replacement.insertion_position, *line_id)).collect();
            let id = RegionId { step_id, line_index: replacement.line_index as u32 };
            let removed = replacement.removed;
            let positions = [replacement.gap.start.checked_sub(1), Some(replacement.gap.end)];
            let neighbours =
                positions.into_iter().filter_map(|position| history.sequence.get(position?).copied()).collect();
            history.regions.push(Region {
                id,
                removed,
                added,
                neighbours,
                is_active: true,
                is_creation,
                is_edited: false,
                is_reworded: false,
            });
            insertions
        });
    }

    /// Records that something other than a step changed the text to `new_text`.
    pub(super) fn record_user_edits(&mut self, new_text: &str) {
        self.terminate_last_line(new_text);
        self.replace_text(new_text, |history, replacement| {
            let insertions = history.reuse_hidden_lines(&replacement);
            history.mark_edited_regions(&replacement, &insertions);
            insertions
        });
        for (index, region) in self.regions.iter_mut().enumerate().filter(|(_, region)| region.is_edited) {
            region.added.retain(|line_id| self.lines[*line_id].region_index == Some(index));
        }
    }

    /// Adds the missing final newline if `new_text` has it. Appending to a file then does not count as a change of its
    /// last line.
    fn terminate_last_line(&mut self, new_text: &str) {
        if self.visible_text.ends_with('\n') {
            return;
        }
        let Some(line_id) = self.sequence.iter().copied().rfind(|line_id| self.lines[*line_id].is_visible) else {
            return;
        };
        let last_line = self.get_line_text(line_id);
        let terminated_line = format!("{last_line}\n");
        if split_lines(new_text).last() != Some(last_line) && split_lines(new_text).any(|line| line == terminated_line)
        {
            self.lines[line_id].byte_range = self.store_text(&terminated_line);
            self.visible_text.push('\n');
        }
    }

    /// Hides the removed lines. `add_lines` returns each new line with the position before which it is inserted.
    fn replace_text(&mut self, new_text: &str, add_lines: impl Fn(&mut Self, Replacement) -> Vec<(usize, LineId)>) {
        if self.visible_text == new_text {
            return;
        }
        let old_text = std::mem::replace(&mut self.visible_text, new_text.into());
        let diff = LineDiff::new(&old_text, new_text);
        let visible_positions: Vec<_> =
            (0..self.sequence.len()).filter(|position| self.is_visible_at(*position)).collect();
        let get_position_after =
            |line_count: usize| visible_positions[..line_count].last().map_or(0, |position| position + 1);
        let mut insertions = Vec::new();
        for operation in diff.get_operations().iter().filter(|operation| operation.tag() != DiffTag::Equal) {
            let old_range = operation.old_range();
            let gap_end = visible_positions.get(old_range.end).copied().unwrap_or(self.sequence.len());
            // The hidden lines of an inactive region follow its visible ones, and nothing may come between them.
            let is_free = |position: &usize| !self.is_inactive_at(*position);
            let replacement = Replacement {
                line_index: old_range.start,
                removed: visible_positions[old_range.clone()].iter().map(|position| self.sequence[*position]).collect(),
                new_lines: &diff.get_new_lines()[operation.new_range()],
                gap: get_position_after(old_range.start)..gap_end,
                insertion_position: (get_position_after(old_range.end)..gap_end).find(is_free).unwrap_or(gap_end),
            };
            for line_id in &replacement.removed {
                self.lines[*line_id].is_visible = false;
            }
            insertions.extend(add_lines(self, replacement));
        }
        self.insert_lines(insertions);
    }

    fn add_line(&mut self, text: &str, region_index: Option<usize>) -> LineId {
        let byte_range = self.store_text(text);
        self.lines.push(Line { byte_range, is_visible: true, region_index, removal: None });
        self.lines.len() - 1
    }

    fn store_text(&mut self, text: &str) -> Range<usize> {
        let start = self.all_text.len();
        self.all_text.push_str(text);
        start..self.all_text.len()
    }

    /// `insertions` are ordered by position.
    fn insert_lines(&mut self, insertions: Vec<(usize, LineId)>) {
        let mut sequence = Vec::with_capacity(self.sequence.len() + insertions.len());
        let mut copied_count = 0;
        for (position, line_id) in insertions {
            let end = position.max(copied_count);
            sequence.extend(&self.sequence[copied_count..end]);
            sequence.push(line_id);
            copied_count = end;
        }
        sequence.extend(&self.sequence[copied_count..]);
        self.sequence = sequence;
    }

    /// Shows each hidden line that the user has brought back, as `git stash` or Ctrl+Z does. Adds the other new lines.
    fn reuse_hidden_lines(&mut self, replacement: &Replacement) -> Vec<(usize, LineId)> {
        let hidden_positions: Vec<_> = replacement.gap.clone().collect();
        let hidden_lines =
            hidden_positions.iter().map(|position| self.get_line_text(self.sequence[*position])).collect();
        let operations = LineDiff::from_lines(hidden_lines, replacement.new_lines.into()).get_operations().to_vec();
        let mut insertions = Vec::new();
        let mut position = replacement.insertion_position;
        for (index, operation) in operations.iter().enumerate() {
            if operation.tag() == DiffTag::Equal {
                for hidden_position in &hidden_positions[operation.old_range()] {
                    self.lines[self.sequence[*hidden_position]].set_visible(true);
                    position = position.max(hidden_position + 1);
                }
                continue;
            }
            let next_reused = operations[index..].iter().find(|operation| operation.tag() == DiffTag::Equal);
            let position = next_reused.map_or(position, |reused| hidden_positions[reused.old_range().start]);
            for text in &replacement.new_lines[operation.new_range()] {
                insertions.push((position, self.add_line(text, None)));
            }
        }
        insertions
    }

    /// If the user has reworded lines that an edit added, the new wording becomes part of that edit's region.
    fn mark_edited_regions(&mut self, replacement: &Replacement, insertions: &[(usize, LineId)]) {
        let find_active_region =
            |line_id: &LineId| self.lines[*line_id].region_index.filter(|index| self.regions[*index].is_active);
        let mut region_indexes: Vec<_> = replacement.removed.iter().filter_map(find_active_region).collect();
        region_indexes.sort_unstable();
        region_indexes.dedup();

        let previous_region =
            replacement.gap.start.checked_sub(1).and_then(|position| find_active_region(&self.sequence[position]));
        let next_region = self.sequence.get(replacement.gap.end).and_then(find_active_region);
        if let Some(index) = previous_region.filter(|_| previous_region == next_region) {
            self.regions[index].is_edited = true;
        }
        let hidden_lines: Vec<_> =
            replacement.removed.iter().copied().filter(|id| !self.lines[*id].is_visible).collect();
        for line_id in &hidden_lines {
            self.lines[*line_id].removal =
                Some(if insertions.is_empty() { UserRemoval::Deleted } else { UserRemoval::Replaced });
        }
        for index in &region_indexes {
            self.regions[*index].is_reworded |= !insertions.is_empty();
        }
        let Some(&index) = region_indexes.last() else { return };
        // A region whose lines are all gone is kept as it is, because the user may bring them back.
        if insertions.is_empty() && self.regions[index].added.iter().all(|line_id| !self.lines[*line_id].is_visible) {
            return;
        }
        self.regions[index].is_edited = true;
        let takes_new_lines = !insertions.is_empty() && !self.regions[index].is_creation;
        for line_id in hidden_lines {
            let is_own_line = self.lines[line_id].region_index.take_if(|owner| *owner == index).is_some();
            // Reverting the region then also restores the lines around it that the user overwrote.
            if takes_new_lines && !is_own_line {
                self.regions[index].removed.push(line_id);
            }
        }
        if !takes_new_lines {
            return;
        }
        for (_, line_id) in insertions {
            self.lines[*line_id].region_index = Some(index);
            self.regions[index].added.push(*line_id);
        }
    }

    /// Activates the regions for which `should_be_active` is true, and deactivates the others. Returns `false` if a
    /// region that it switched had been changed since.
    pub(super) fn switch_regions(&mut self, should_be_active: impl Fn(RegionId) -> bool) -> bool {
        let needs_switch = |index: &usize| self.regions[*index].is_active != should_be_active(self.regions[*index].id);
        let indexes = (0..self.regions.len()).filter(needs_switch);
        let (active, inactive): (Vec<_>, Vec<_>) = indexes.partition(|index| self.regions[*index].is_active);
        let mut is_clean = true;
        for index in active.into_iter().rev().chain(inactive) {
            is_clean &= self.switch_region(index);
        }
        self.visible_text = self.join_lines(0..self.sequence.len(), |line_id| self.lines[line_id].is_visible);
        is_clean
    }

    fn switch_region(&mut self, index: usize) -> bool {
        let was_active = self.regions[index].is_active;
        let region = &self.regions[index];
        // If the region has no visible line, only its neighbours determine where its hidden lines belong.
        let own_lines = if was_active { &region.added } else { &region.removed };
        let is_deleted = |line_id: &LineId| self.lines[*line_id].removal == Some(UserRemoval::Deleted);
        let has_lost_context =
            region.neighbours.iter().any(is_deleted) || self.has_lost_neighbours(region, |removal| removal.is_some());
        let is_anchored = !own_lines.is_empty() || !has_lost_context;
        let has_known_version = self.shows_version(region, true) || self.shows_version(region, false);
        let is_clean = is_anchored && has_known_version && !(was_active && region.is_edited);
        for line_id in &region.removed {
            self.lines[*line_id].set_visible(was_active);
        }
        for line_id in &region.added {
            self.lines[*line_id].set_visible(!was_active);
        }
        self.regions[index].is_active = !was_active;
        is_clean
    }

    fn has_lost_neighbours(&self, region: &Region, is_lost: impl Fn(Option<UserRemoval>) -> bool) -> bool {
        !region.neighbours.is_empty() && region.neighbours.iter().all(|line_id| is_lost(self.lines[*line_id].removal))
    }

    /// Whether the user has removed the whole passage that the region changed, as `git stash` does with older edits.
    fn is_withdrawn(&self, region: &Region) -> bool {
        let is_visible = |line_id: &LineId| self.lines[*line_id].is_visible;
        let shows_older_version = |line_id: &LineId| {
            let older_region = self.lines[*line_id].region_index.map(|index| &self.regions[index]);
            older_region.is_some_and(|older| {
                older.is_active && !older.removed.is_empty() && older.removed.iter().all(is_visible)
            })
        };
        !region.added.iter().any(is_visible)
            && (self.has_lost_neighbours(region, |removal| removal == Some(UserRemoval::Deleted))
                || region.removed.first().is_some_and(shows_older_version))
    }

    /// Whether the user has put other lines in the place of some that the file was created with.
    pub(super) fn is_creation_reworded(&self) -> bool {
        self.regions.iter().any(|region| region.is_creation && region.is_reworded)
    }

    /// Whether exactly the region's added lines are visible, or if not `is_new`, exactly its removed lines.
    fn shows_version(&self, region: &Region, is_new: bool) -> bool {
        region.added.iter().all(|line_id| self.lines[*line_id].is_visible == is_new)
            && region.removed.iter().all(|line_id| self.lines[*line_id].is_visible != is_new)
    }

    /// Lists the active regions whose change `text` has too.
    pub(super) fn list_regions_in(mut self, text: &str) -> Vec<RegionId> {
        self.terminate_last_line(text);
        self.replace_text(text, |history, replacement| history.reuse_hidden_lines(&replacement));
        let mut region_ids = Vec::new();
        for index in (0..self.regions.len()).rev() {
            let region = &self.regions[index];
            let is_in_text = if region.added.is_empty() {
                self.shows_version(region, true)
            } else {
                region.added.iter().all(|line_id| self.lines[*line_id].is_visible)
            };
            if region.is_active && is_in_text {
                region_ids.push(region.id);
                // This uncovers the older regions that it replaced.
                self.switch_region(index);
            }
        }
        region_ids
    }

    pub(super) fn list_active_regions(&self) -> impl Iterator<Item = RegionId> {
        self.regions.iter().filter(|region| region.is_active).map(|region| region.id)
    }

    fn is_visible_at(&self, position: usize) -> bool {
        self.lines[self.sequence[position]].is_visible
    }

    fn is_inactive_at(&self, position: usize) -> bool {
        self.lines[self.sequence[position]].region_index.is_some_and(|index| !self.regions[index].is_active)
    }

    fn get_line_text(&self, line_id: LineId) -> &str {
        &self.all_text[self.lines[line_id].byte_range.clone()]
    }

    fn join_lines(&self, positions: Range<usize>, is_included: impl Fn(LineId) -> bool) -> String {
        let mut text = String::new();
        for line_id in self.sequence[positions].iter().copied().filter(|line_id| is_included(*line_id)) {
            // A line that once ended the file may now be followed by others.
            if !text.is_empty() && !text.ends_with('\n') {
                text.push('\n');
            }
            text.push_str(self.get_line_text(line_id));
        }
        text
    }
}
