//! The transcript as buffer text, and the edits that keep an editor's copy equal to it.
//!
//! Offsets in a patch count code points back from the end of the buffer. Nearly every change is near the end, so its
//! cost does not depend on the chat's length, and text that an earlier process left above does not shift the offsets.

mod markdown;

use std::{collections::VecDeque, ops::Range};

use echo_agents::TextKind;
use echo_workspace::{escape_control_characters, normalize_line_endings};
use schemars::JsonSchema;
use serde::Serialize;

use self::markdown::Layout;
use crate::{Entry, Level, ToolState};

/// Changes to the editor's buffer. The editor applies the fields in the order in which they are declared.
#[derive(Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Patch {
    pub splices: Vec<Splice>,
    /// If set, erase everything except this many code points at the end.
    pub keep: Option<usize>,
    pub prepend: String,
    /// The regions to fold, each as the distance of its start from the end of the buffer, and its length.
    pub folds: Vec<(usize, usize)>,
}

#[derive(Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Splice {
    /// The number of code points after the replaced range.
    pub from_end: usize,
    /// The number of code points in the replaced range.
    pub remove: usize,
    pub text: String,
}

#[derive(Default)]
pub struct Transcript {
    blocks: VecDeque<Block>,
    /// The number of blocks at the front that have not been sent to the editor yet.
    prepended_count: usize,
    /// The number of blocks at the back that may still change or need a fold.
    recent_count: usize,
    replaces_older_text: bool,
    splices: Vec<Splice>,
}

struct Block {
    /// `None` once the block is complete, so that no later entry can change it.
    id: Option<BlockId>,
    kind: BlockKind,
    /// Every block but the first of a chat starts with a line break, and none ends with one.
    text: String,
    /// The number of code points in `text`.
    code_point_count: usize,
    /// The byte offset of the end of the heading, which is the text that the block was created with.
    heading_end: usize,
    needs_fold: bool,
}

/// The agent chooses the ids, and may use the same id for a text and for a tool call.
#[derive(PartialEq)]
enum BlockId {
    Text(String),
    Call(String),
}

enum BlockKind {
    Plain,
    Tool,
    Reasoning,
    Markdown(Layout),
}

impl Transcript {
    pub fn add_entry(&mut self, entry: Entry) {
        match entry {
            Entry::Prompt { text } => {
                self.end_open_text();
                self.push_block(None, BlockKind::Plain, &format_with_marker('❯', &text));
            }
            Entry::Notice { level, text } => {
                let marker = if level == Level::Error { '⚠' } else { '◆' };
                self.push_block(None, BlockKind::Plain, &format_with_marker(marker, &text));
            }
            Entry::Text { item, kind, delta } => self.add_text_delta(BlockId::Text(item), kind, &delta),
            Entry::TextEnded { item } => {
                if let Some(index) = self.find_open_block(&BlockId::Text(item)) {
                    self.finish_block(index);
                }
            }
            Entry::TextDropped { item } => {
                if let Some(index) = self.find_open_block(&BlockId::Text(item)) {
                    self.replace_range(index, 0..self.blocks[index].text.len(), "");
                    self.blocks.remove(index);
                    self.recent_count -= 1;
                }
            }
            Entry::Tool { id, state, description, detail } => {
                let index = self.set_tool_heading(BlockId::Call(id), &state.format_line(&description, &detail));
                if state != ToolState::Running {
                    self.finish_block(index);
                }
            }
            Entry::Output { id, text } => {
                if let Some(index) = self.find_open_block(&BlockId::Call(id)) {
                    let indented_text: String =
                        escape_control_characters(&text).lines().map(|line| format!("\n  │ {line}")).collect();
                    self.append_text(index, &indented_text);
                }
            }
        }
    }

    fn add_text_delta(&mut self, id: BlockId, kind: TextKind, delta: &str) {
        let index = self.find_open_block(&id).unwrap_or_else(|| {
            match kind {
                TextKind::Answer => self.push_block(Some(id), BlockKind::Markdown(Layout::default()), ""),
                TextKind::Plan => self.push_block(Some(id), BlockKind::Markdown(Layout::default()), "◆ Plan\n\n"),
                TextKind::Reasoning => self.push_block(Some(id), BlockKind::Reasoning, "∴ Thinking"),
            }
            self.blocks.len() - 1
        });
        self.append_delta(index, &escape_control_characters(&delta.replace('\r', "")));
    }

    /// Creates the block of a tool call, or replaces its heading. Returns the block's index.
    fn set_tool_heading(&mut self, id: BlockId, heading: &str) -> usize {
        let index = self.find_open_block(&id).unwrap_or_else(|| {
            self.push_block(Some(id), BlockKind::Tool, heading);
            self.blocks.len() - 1
        });
        let block = &self.blocks[index];
        let heading_start = block.text.len() - block.text.trim_start_matches('\n').len();
        if block.text[heading_start..block.heading_end] != *heading {
            self.replace_range(index, heading_start..block.heading_end, heading);
            self.blocks[index].heading_end = heading_start + heading.len();
        }
        index
    }

    /// Completes every unfinished text block, so that an open code fence does not extend over later entries.
    pub fn end_open_text(&mut self) {
        for index in self.blocks.len() - self.recent_count..self.blocks.len() {
            if matches!(self.blocks[index].id, Some(BlockId::Text(_))) {
                self.finish_block(index);
            }
        }
    }

    /// Inserts `entries` before all other blocks. If `is_newest`, they replace the text that an earlier process left.
    pub fn add_history(&mut self, entries: Vec<Entry>, is_newest: bool) {
        let mut page = Self::default();
        for entry in entries {
            page.add_entry(entry);
        }
        if !page.blocks.is_empty() && !self.blocks.is_empty() {
            page.append_text(page.blocks.len() - 1, "\n\n");
        }
        self.replaces_older_text |= is_newest;
        self.prepended_count += page.blocks.len();
        for block in page.blocks.into_iter().rev() {
            self.blocks.push_front(block);
        }
    }

    pub fn clear_entries(&mut self) {
        *self = Self { replaces_older_text: true, ..Self::default() };
    }

    /// Returns the changes since the last call, or `None` if there are none.
    pub fn take_patch(&mut self) -> Option<Patch> {
        let prepended_count = std::mem::take(&mut self.prepended_count);
        let mut patch = Patch {
            splices: std::mem::take(&mut self.splices),
            keep: std::mem::take(&mut self.replaces_older_text)
                .then(|| self.blocks.range(prepended_count..).map(|block| block.code_point_count).sum()),
            prepend: self.blocks.range(..prepended_count).map(|block| block.text.as_str()).collect(),
            folds: Vec::new(),
        };
        let mut following_length = 0;
        let mut new_recent_count = 0;
        let scanned_count = if prepended_count > 0 { self.blocks.len() } else { self.recent_count };
        for (block, count) in self.blocks.iter_mut().rev().take(scanned_count).zip(1..) {
            if std::mem::take(&mut block.needs_fold) {
                let body = &block.text[block.heading_end..];
                patch
                    .folds
                    .push((following_length + body.chars().count(), body.trim_end_matches('\n').chars().count()));
            }
            following_length += block.code_point_count;
            if block.id.is_some() {
                new_recent_count = count;
            }
        }
        self.recent_count = new_recent_count;
        (patch != Patch::default()).then_some(patch)
    }

    /// Returns the code block that is `from_end` code points before the end, or else the nearest one above that.
    pub fn find_code_block(&self, from_end: usize) -> Option<String> {
        let mut following_length = 0;
        self.blocks.iter().rev().find_map(|block| {
            let distance_from_block_end = from_end.saturating_sub(following_length);
            following_length += block.code_point_count;
            let character_index = block
                .code_point_count
                .checked_sub(distance_from_block_end)
                .filter(|_| matches!(block.kind, BlockKind::Markdown(_)))?;
            let offset = block.text.char_indices().nth(character_index).map_or(block.text.len(), |(offset, _)| offset);
            markdown::find_code_block(&block.text, offset)
        })
    }

    fn find_open_block(&self, id: &BlockId) -> Option<usize> {
        (self.blocks.len() - self.recent_count..self.blocks.len())
            .rev()
            .find(|index| self.blocks[*index].id.as_ref() == Some(id))
    }

    fn push_block(&mut self, id: Option<BlockId>, mut kind: BlockKind, text: &str) {
        let separator = match (self.blocks.back(), &kind) {
            (None, _) => "",
            (
                Some(Block { kind: BlockKind::Tool | BlockKind::Reasoning, .. }),
                BlockKind::Tool | BlockKind::Reasoning,
            ) => "\n",
            _ => "\n\n",
        };
        let heading_end = separator.len() + text.len();
        if let BlockKind::Markdown(layout) = &mut kind {
            layout.skip_heading(heading_end);
        }
        self.blocks.push_back(Block {
            id,
            kind,
            text: String::new(),
            code_point_count: 0,
            heading_end,
            needs_fold: false,
        });
        self.recent_count += 1;
        self.append_text(self.blocks.len() - 1, &format!("{separator}{text}"));
    }

    fn append_delta(&mut self, index: usize, delta: &str) {
        let block = &self.blocks[index];
        if matches!(block.kind, BlockKind::Reasoning) {
            let start = if block.text.len() == block.heading_end { "\n" } else { "" };
            return self.append_text(index, &format!("{start}{delta}").replace('\n', "\n  ┆ "));
        }
        // An edit takes time for all the text after it, so each line is laid out before the next is appended.
        for line in delta.split_inclusive('\n') {
            self.append_text(index, line);
            self.apply_layout(index, false);
        }
    }

    fn finish_block(&mut self, index: usize) {
        self.apply_layout(index, true);
        let block = &mut self.blocks[index];
        block.id = None;
        block.needs_fold =
            matches!(block.kind, BlockKind::Tool | BlockKind::Reasoning) && block.text.len() > block.heading_end;
    }

    fn apply_layout(&mut self, index: usize, is_complete: bool) {
        while let Block { kind: BlockKind::Markdown(layout), text, .. } = &mut self.blocks[index]
            && let Some((range, replacement)) = layout.find_next_edit(text, is_complete)
        {
            self.replace_range(index, range, &replacement);
        }
    }

    fn append_text(&mut self, index: usize, text: &str) {
        let end = self.blocks[index].text.len();
        self.replace_range(index, end..end, text);
    }

    fn replace_range(&mut self, index: usize, range: Range<usize>, text: &str) {
        let following_length: usize = self.blocks.range(index + 1..).map(|block| block.code_point_count).sum();
        let block = &mut self.blocks[index];
        let from_end = following_length + block.text[range.end..].chars().count();
        let remove = block.text[range.clone()].chars().count();
        block.text.replace_range(range, text);
        block.code_point_count = block.code_point_count + text.chars().count() - remove;
        if let Some(last) = self.splices.last_mut()
            && let Some(distance) = from_end.checked_sub(last.from_end)
            && let Some(start) = find_offset_from_end(&last.text, distance + remove)
            && let Some(end) = find_offset_from_end(&last.text, distance)
        {
            // The editor has not received that text yet, so it is spared the edit.
            return last.text.replace_range(start..end, text);
        }
        self.splices.push(Splice { from_end, remove, text: text.into() });
    }
}

/// Returns the byte offset of the last `code_point_count` code points of `text`, or `None` if it has fewer.
fn find_offset_from_end(text: &str, code_point_count: usize) -> Option<usize> {
    match code_point_count.checked_sub(1) {
        Some(index) => Some(text.char_indices().nth_back(index)?.0),
        None => Some(text.len()),
    }
}

/// Prefixes `text` with `marker`. Continuation lines are indented, so that they cannot be mistaken for other entries.
fn format_with_marker(marker: char, text: &str) -> String {
    let escaped_text = escape_control_characters(&normalize_line_endings(text.trim_end().into()));
    format!("{marker} {}", escaped_text.replace('\n', "\n  "))
}

#[cfg(test)]
mod tests;
