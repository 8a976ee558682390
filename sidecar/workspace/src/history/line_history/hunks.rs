//! Grouping the regions of a line history into hunks.

use std::ops::Range;

use super::LineHistory;
use crate::{
    changes::selection::RegionId,
    text::diff::{CONTEXT_LINES, DiffHunk, LineDiff},
};

pub(crate) struct LineHunk {
    pub(crate) region_ids: Vec<RegionId>,
    /// There are several if the user has inserted many lines within a region.
    pub(crate) diff_hunks: Vec<DiffHunk>,
}

/// For each position, how many lines before it are included in one version of the text.
struct LineCounts(Vec<usize>);

impl LineCounts {
    fn new(history: &LineHistory) -> Self {
        let mut counts = vec![0];
        for position in 0..history.sequence.len() {
            counts.push(counts[position] + usize::from(history.is_visible_at(position)));
        }
        Self(counts)
    }

    /// Extends `span` by the context lines on either side.
    fn add_context(&self, span: &Range<usize>) -> Range<usize> {
        let first_line = self.0[span.start].saturating_sub(CONTEXT_LINES);
        let end_line = self.0[span.end] + CONTEXT_LINES;
        let start = self.0[..span.start].partition_point(|count| *count < first_line);
        let end = self.0.partition_point(|count| *count < end_line).min(self.0.len() - 1);
        start..end
    }
}

impl LineHistory {
    /// Returns the hunks of the active regions that are `is_pending`. A hunk shows exactly what reverting it would do.
    pub(crate) fn list_hunks(&self, is_pending: impl Fn(RegionId) -> bool) -> Vec<LineHunk> {
        let indexes = self.select_with_dependents(is_pending);
        let mut original = self.clone();
        for index in indexes.iter().rev() {
            original.switch_region(*index);
        }
        let old_counts = LineCounts::new(&original);
        let new_counts = LineCounts::new(self);
        let mut hunks = Vec::new();
        for (span, region_ids) in self.group_regions(&indexes, &new_counts) {
            let span = new_counts.add_context(&span);
            let old_text = original.join_lines(span.clone(), |line_id| original.lines[line_id].is_visible);
            let new_text = self.join_lines(span.clone(), |line_id| self.lines[line_id].is_visible);
            let diff = LineDiff::new(&old_text, &new_text);
            let diff_hunks = diff.list_hunks_at(old_counts.0[span.start], new_counts.0[span.start]);
            if !diff_hunks.is_empty() {
                hunks.push(LineHunk { region_ids, diff_hunks });
            }
        }
        hunks
    }

    /// A region cannot be reverted without the later regions that replaced its lines.
    fn select_with_dependents(&self, is_pending: impl Fn(RegionId) -> bool) -> Vec<usize> {
        let mut indexes: Vec<usize> = Vec::new();
        for (index, region) in self.regions.iter().enumerate().filter(|(_, region)| region.is_active) {
            let mut replaced_regions = region.removed.iter().filter_map(|line_id| self.lines[*line_id].region_index);
            if (is_pending(region.id) && !self.is_withdrawn(region))
                || replaced_regions.any(|other| indexes.binary_search(&other).is_ok())
            {
                indexes.push(index);
            }
        }
        indexes
    }

    /// Joins the regions whose context lines would touch. Returns the positions that each group spans.
    fn group_regions(&self, indexes: &[usize], counts: &LineCounts) -> Vec<(Range<usize>, Vec<RegionId>)> {
        let mut line_positions = vec![0; self.lines.len()];
        for (position, line_id) in self.sequence.iter().enumerate() {
            line_positions[*line_id] = position;
        }
        let mut spans = Vec::new();
        for region in indexes.iter().map(|index| &self.regions[*index]) {
            let positions = region.removed.iter().chain(&region.added).map(|line_id| line_positions[*line_id]);
            if let (Some(first), Some(last)) = (positions.clone().min(), positions.max()) {
                spans.push((first..last + 1, region.id));
            }
        }
        spans.sort_by_key(|(span, _)| span.start);
        let mut groups: Vec<(Range<usize>, Vec<RegionId>)> = Vec::new();
        for (span, region_id) in spans {
            match groups.last_mut() {
                Some((group, region_ids)) if counts.0[span.start] <= counts.0[group.end] + 2 * CONTEXT_LINES => {
                    group.end = group.end.max(span.end);
                    region_ids.push(region_id);
                }
                _ => groups.push((span, vec![region_id])),
            }
        }
        groups
    }
}
