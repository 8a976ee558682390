//! Line diffs between two normalized texts.

use std::{borrow::Cow, fmt::Write, ops::Range};

use schemars::JsonSchema;
use serde::Serialize;
use similar::{Algorithm, DiffOp, DiffTag};

use crate::error::{Result, bail};
use crate::text::{
    escape::escape_invisible_characters,
    format::{split_lines, truncate_end},
};

pub(crate) const CONTEXT_LINES: usize = 3;
const CONTEXT_LINE_BYTES: usize = 500;
/// Of a longer changed line, only the change and [`EXCERPT_CONTEXT_BYTES`] on each side are shown.
pub(crate) const LONG_LINE_BYTES: usize = 2000;
const EXCERPT_CONTEXT_BYTES: usize = 60;
/// A diff takes memory for each line, which for very short lines is many times the size of the text.
const MAX_LINES: usize = 3_000_000;

/// `start` and `end` are offsets in code points, as the editor counts, into the text before any of the edits.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct BufferEdit {
    pub start: usize,
    pub end: usize,
    pub text: String,
}

pub(crate) struct LineDiff<'a> {
    old: Vec<&'a str>,
    new: Vec<&'a str>,
    operations: Vec<DiffOp>,
}

/// Adjacent changes, with their context lines.
pub(crate) struct DiffHunk {
    /// In unified format.
    pub(crate) text: String,
    pub(crate) old: Range<usize>,
    pub(crate) new: Range<usize>,
    /// The first changed line of the new text, from 1.
    pub(crate) line: usize,
    /// The indexes of the changed lines in the new text. A range is empty where lines were only removed.
    pub(crate) changed_lines: Vec<Range<usize>>,
    pub(crate) added: usize,
    pub(crate) removed: usize,
}

impl<'a> LineDiff<'a> {
    pub(crate) fn new(old: &'a str, new: &'a str) -> Self {
        Self::from_lines(split_lines(old).collect(), split_lines(new).collect())
    }

    pub(crate) fn from_lines(old: Vec<&'a str>, new: Vec<&'a str>) -> Self {
        // The search is bounded by the input size and has no deadline, because hunk ids need the same result each time.
        let raw_operations = similar::capture_diff_slices(Algorithm::Myers, &old, &new);
        // The indexes are recomputed from the lengths, because `similar` gives an unreliable index for an empty side.
        let mut old_index = 0;
        let mut new_index = 0;
        let mut operations = Vec::with_capacity(raw_operations.len());
        for operation in raw_operations {
            let old_len = operation.old_range().len();
            let new_len = operation.new_range().len();
            operations.push(match operation.tag() {
                DiffTag::Equal => DiffOp::Equal { old_index, new_index, len: old_len },
                _ => DiffOp::Replace { old_index, old_len, new_index, new_len },
            });
            old_index += old_len;
            new_index += new_len;
        }
        Self { old, new, operations }
    }

    pub(super) fn get_old_lines(&self) -> &[&'a str] {
        &self.old
    }

    pub(crate) fn get_new_lines(&self) -> &[&'a str] {
        &self.new
    }

    pub(crate) fn get_operations(&self) -> &[DiffOp] {
        &self.operations
    }

    pub(crate) fn list_hunks(&self) -> Vec<DiffHunk> {
        self.list_hunks_at(0, 0)
    }

    /// Returns a unified diff, and its line counts as `+3 −1`.
    pub(crate) fn format_unified(&self) -> (String, String) {
        let hunks = self.list_hunks();
        let added: usize = hunks.iter().map(|hunk| hunk.added).sum();
        let removed: usize = hunks.iter().map(|hunk| hunk.removed).sum();
        (hunks.into_iter().map(|hunk| hunk.text).collect(), format!("+{added} −{removed}"))
    }

    /// For parts of two texts, which begin after `old_offset` and `new_offset` lines. The offsets apply to the line
    /// numbers that are shown.
    pub(crate) fn list_hunks_at(&self, old_offset: usize, new_offset: usize) -> Vec<DiffHunk> {
        let hunks = similar::group_diff_ops(self.operations.clone(), CONTEXT_LINES);
        hunks.iter().filter_map(|operations| self.build_hunk(operations, old_offset, new_offset)).collect()
    }

    fn build_hunk(&self, operations: &[DiffOp], old_offset: usize, new_offset: usize) -> Option<DiffHunk> {
        let first = operations.first()?;
        let last = operations.last()?;
        let old = first.old_range().start..last.old_range().end;
        let new = first.new_range().start..last.new_range().end;
        let line =
            operations.iter().find(|operation| operation.tag() != DiffTag::Equal)?.new_range().start + new_offset + 1;
        let format_range = |lines: &Range<usize>, offset: usize| {
            format!("{},{}", offset + lines.start + usize::from(!lines.is_empty()), lines.len())
        };
        let text = format!("@@ -{} +{} @@\n", format_range(&old, old_offset), format_range(&new, new_offset));
        let mut hunk = DiffHunk { text, old, new, line, changed_lines: Vec::new(), added: 0, removed: 0 };
        for operation in operations {
            let before = &self.old[operation.old_range()];
            let after = &self.new[operation.new_range()];
            if operation.tag() == DiffTag::Equal {
                for line in before {
                    let line = truncate_end(line.trim_end_matches('\n'), CONTEXT_LINE_BYTES);
                    writeln!(hunk.text, " {}", escape_invisible_characters(&line)).ok();
                }
                continue;
            }
            hunk.removed += before.len();
            hunk.added += after.len();
            hunk.changed_lines.push(operation.new_range().start + new_offset..operation.new_range().end + new_offset);
            for (sign, lines, other_lines) in [("-", before, after), ("+", after, before)] {
                for (index, line) in lines.iter().enumerate() {
                    let line = match other_lines.get(index) {
                        Some(other_line) if line.len().max(other_line.len()) > LONG_LINE_BYTES => {
                            elide_common_ends(line, other_line)
                        }
                        _ => Cow::from(*line),
                    };
                    let ending = if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
                    hunk.text.extend([sign, &escape_invisible_characters(&line), ending]);
                }
            }
        }
        Some(hunk)
    }

    /// Applies this diff to `current`, a later version of the old text. Returns `None` unless the lines of every hunk,
    /// with its context, are unchanged there.
    pub(crate) fn reapply_to(&self, current: &str) -> Option<String> {
        let old_text = self.old.concat();
        let later_diff = LineDiff::new(&old_text, current);
        let mut unchanged_runs =
            later_diff.operations.iter().filter(|operation| operation.tag() == DiffTag::Equal).peekable();
        let mut lines = Vec::new();
        let mut next_index = 0;
        for hunk in self.list_hunks() {
            while unchanged_runs.next_if(|run| run.old_range().end < hunk.old.end).is_some() {}
            let run = unchanged_runs.peek()?;
            let start = run.new_range().start + hunk.old.start.checked_sub(run.old_range().start)?;
            lines.extend(&later_diff.new[next_index..start]);
            lines.extend(&self.new[hunk.new]);
            next_index = start + hunk.old.len();
        }
        // A change that removes the final newline would join two lines if the user has appended one.
        if next_index < later_diff.new.len() && lines.last().is_some_and(|line: &&str| !line.ends_with('\n')) {
            return None;
        }
        lines.extend(&later_diff.new[next_index..]);
        Some(lines.concat())
    }

    /// Returns minimal replacements in text order, so that a buffer's carets and regions are preserved.
    pub(crate) fn compute_buffer_edits(&self) -> Vec<BufferEdit> {
        let mut offset = 0;
        let mut edits = Vec::new();
        for operation in &self.operations {
            let length: usize = self.old[operation.old_range()].iter().map(|line| line.chars().count()).sum();
            if operation.tag() != DiffTag::Equal {
                let old = self.old[operation.old_range()].concat();
                let new = self.new[operation.new_range()].concat();
                let is_same_character = |(left, right): &(char, char)| left == right;
                let prefix_length = old.chars().zip(new.chars()).take_while(is_same_character).count();
                let max_suffix_length = length.min(new.chars().count()) - prefix_length;
                let suffix_length = old
                    .chars()
                    .rev()
                    .zip(new.chars().rev())
                    .take(max_suffix_length)
                    .take_while(is_same_character)
                    .count();
                let text =
                    new.chars().skip(prefix_length).take(new.chars().count() - prefix_length - suffix_length).collect();
                edits.push(BufferEdit { start: offset + prefix_length, end: offset + length - suffix_length, text });
            }
            offset += length;
        }
        edits
    }
}

/// Replaces most of the start and the end that `line` shares with `other_line` by a note.
fn elide_common_ends<'a>(line: &'a str, other_line: &str) -> Cow<'a, str> {
    let is_same = |(left, right): &(u8, u8)| left == right;
    let prefix_length = line.bytes().zip(other_line.bytes()).take_while(is_same).count();
    let max_suffix_length = line.len().min(other_line.len()) - prefix_length;
    let suffix_length =
        line.bytes().rev().zip(other_line.bytes().rev()).take(max_suffix_length).take_while(is_same).count();
    let start = line.floor_char_boundary(prefix_length.saturating_sub(EXCERPT_CONTEXT_BYTES));
    let end = line.ceil_char_boundary(line.len() - suffix_length + EXCERPT_CONTEXT_BYTES);
    let describe_omission =
        |length: usize| if length > 0 { format!("[… {length} bytes unchanged …]") } else { String::new() };
    let line_break = if end < line.len() && line.ends_with('\n') { "\n" } else { "" };
    format!("{}{}{}{line_break}", describe_omission(start), &line[start..end], describe_omission(line.len() - end))
        .into()
}

/// Fails if `text` is too long for the diff in a dialog.
pub(crate) fn check_line_count(text: &str) -> Result<()> {
    if memchr::memchr_iter(b'\n', text.as_bytes()).count() > MAX_LINES {
        bail!("A file of more than {MAX_LINES} lines cannot be edited or created. Use `run`.");
    }
    Ok(())
}
