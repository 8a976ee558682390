//! A set of line indexes, which can follow an edit of its text.

use std::ops::Range;

use similar::DiffTag;

use crate::text::diff::LineDiff;

/// The ranges are sorted, and neither overlap nor touch.
#[derive(Clone, Debug, Default)]
pub(crate) struct LineSet(Vec<Range<usize>>);

impl LineSet {
    pub(crate) fn from_range(lines: Range<usize>) -> Self {
        let mut set = Self::default();
        set.add_range(lines);
        set
    }

    pub(crate) fn add_range(&mut self, mut lines: Range<usize>) {
        if lines.is_empty() {
            return;
        }
        let start_index = self.0.partition_point(|range| range.end < lines.start);
        let end_index = self.0.partition_point(|range| range.start <= lines.end);
        for range in &self.0[start_index..end_index] {
            lines = lines.start.min(range.start)..lines.end.max(range.end);
        }
        self.0.splice(start_index..end_index, [lines]);
    }

    pub(crate) fn add_set(&mut self, other: &Self) {
        for lines in &other.0 {
            self.add_range(lines.clone());
        }
    }

    pub(crate) fn get_range_count(&self) -> usize {
        self.0.len()
    }

    /// Returns the first index in `lines` that is not in the set.
    pub(crate) fn find_missing_index(&self, lines: Range<usize>) -> Option<usize> {
        let index = match self.list_overlapping_ranges(&lines).first() {
            Some(range) if range.start <= lines.start => range.end,
            _ => lines.start,
        };
        lines.contains(&index).then_some(index)
    }

    /// Returns the first old line that `diff` changes and the set lacks. An insertion needs one adjacent line.
    pub(crate) fn find_missing_change(&self, diff: &LineDiff) -> Option<usize> {
        let changes = diff.get_operations().iter().filter(|operation| operation.tag() != DiffTag::Equal);
        changes.map(|operation| operation.old_range()).find_map(|lines| {
            if !lines.is_empty() {
                return self.find_missing_index(lines);
            }
            let adjacent_lines = lines.start.saturating_sub(1)..lines.end + 1;
            self.list_overlapping_ranges(&adjacent_lines).is_empty().then_some(adjacent_lines.start)
        })
    }

    /// Returns the same lines in the new text of `diff`, along with the lines that it adds.
    pub(crate) fn apply_diff(&self, diff: &LineDiff) -> Self {
        let mut new_set = Self::default();
        for operation in diff.get_operations() {
            let old_lines = operation.old_range();
            let new_lines = operation.new_range();
            if operation.tag() != DiffTag::Equal {
                new_set.add_range(new_lines);
                continue;
            }
            let to_new_index =
                |index: usize| index.clamp(old_lines.start, old_lines.end) - old_lines.start + new_lines.start;
            for range in self.list_overlapping_ranges(&old_lines) {
                new_set.add_range(to_new_index(range.start)..to_new_index(range.end));
            }
        }
        new_set
    }

    fn list_overlapping_ranges(&self, lines: &Range<usize>) -> &[Range<usize>] {
        let later_ranges = &self.0[self.0.partition_point(|range| range.end <= lines.start)..];
        &later_ranges[..later_ranges.partition_point(|range| range.start < lines.end)]
    }
}
