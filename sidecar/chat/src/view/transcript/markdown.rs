//! Layout of streamed Markdown. Each line is processed once, when it is complete.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;
use unicode_width::UnicodeWidthStr;

/// A wider table would wrap, and padding would only make that worse.
const MAX_TABLE_WIDTH: usize = 200;
const MIN_COLUMN_WIDTH: usize = 3;
/// The row below a table's header, such as `|---|:-:|`.
const DELIMITER_ROW_INDEX: usize = 1;
/// Limits the factor by which padding grows a table, so that the limit on a turn's text still bounds the buffer.
const MAX_GROWTH_FACTOR: usize = 4;
/// The characters that start echo's own lines in the transcript.
const ENTRY_MARKERS: [char; 7] = ['❯', '◆', '⚠', '∴', '○', '✓', '✗'];

#[derive(Default)]
pub(super) struct Layout {
    /// The byte offset of the first unprocessed line.
    line_start: usize,
    /// The byte offset up to which that line has been searched for a newline.
    search_offset: usize,
    /// The fence that closes the open code block, if there is one.
    fence: Option<String>,
    /// The byte offset of the first row of the open table, if there is one.
    table_start: Option<usize>,
    /// Whether `end_text` has run.
    is_trimmed: bool,
}

/// A byte range, and its replacement.
type Edit = (Range<usize>, String);

impl Layout {
    /// Excludes the text before the byte offset `heading_end`, which echo wrote, from the layout.
    pub(super) fn skip_heading(&mut self, heading_end: usize) {
        self.set_line_start(heading_end);
    }

    /// Returns the next edit that `text` needs. The caller must apply it before the next call.
    pub(super) fn find_next_edit(&mut self, text: &str, is_complete: bool) -> Option<Edit> {
        while self.line_start < text.len() {
            let start = self.line_start;
            let end = match text[self.search_offset..].find('\n') {
                Some(offset) => self.search_offset + offset + 1,
                None if is_complete => text.len(),
                None => {
                    self.search_offset = text.len();
                    return None;
                }
            };
            let line = text[start..end].trim();
            let is_row = self.fence.is_none() && line.starts_with('|');
            if !is_row && let Some(edit) = self.end_table(text) {
                return Some(edit);
            }
            self.set_line_start(end);
            match &self.fence {
                Some(fence) if line.starts_with(fence) && line.trim_start_matches(&fence[..1]).is_empty() => {
                    self.fence = None
                }
                Some(_) => {}
                None if is_row => {
                    self.table_start.get_or_insert(start);
                }
                // Indent the line, so that a reply cannot imitate a user's prompt or one of echo's own lines.
                None if text[start..].starts_with(ENTRY_MARKERS) => {
                    self.set_line_start(end + 1);
                    return Some((start..start, " ".into()));
                }
                None => self.fence = parse_opening_fence(line),
            }
        }
        if !is_complete {
            return None;
        }
        self.end_table(text).or_else(|| self.end_text(text))
    }

    fn set_line_start(&mut self, offset: usize) {
        self.line_start = offset;
        self.search_offset = offset;
    }

    /// Returns the edit that aligns the open table.
    fn end_table(&mut self, text: &str) -> Option<Edit> {
        let start = self.table_start.take()?;
        let table = text[start..self.line_start].trim_end();
        let aligned = align_table(table)?;
        self.set_line_start(self.line_start + aligned.len() - table.len());
        Some((start..start + table.len(), aligned))
    }

    /// Returns the edit that removes trailing newlines and closes an open code block.
    fn end_text(&mut self, text: &str) -> Option<Edit> {
        if std::mem::replace(&mut self.is_trimmed, true) {
            return None;
        }
        self.set_line_start(usize::MAX);
        let closing_fence = self.fence.take().map(|fence| format!("\n{fence}")).unwrap_or_default();
        let trailing_newlines = text.trim_end_matches('\n').len()..text.len();
        (!trailing_newlines.is_empty() || !closing_fence.is_empty()).then_some((trailing_newlines, closing_fence))
    }
}

fn parse_opening_fence(line: &str) -> Option<String> {
    static LIST_MARKERS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(?:(?:[-+*]|[0-9]{1,9}[.)]) +)+").expect("the pattern is valid"));
    // A code block may begin on a list item's own line.
    let line = &line[LIST_MARKERS.find(line).map_or(0, |markers| markers.end())..];
    let character = line.chars().next().filter(|character| matches!(character, '`' | '~'))?;
    let rest = line.trim_start_matches(character);
    let fence = &line[..line.len() - rest.len()];
    (fence.len() >= 3 && (character == '~' || !rest.contains('`'))).then(|| fence.to_owned())
}

/// Pads the cells of each column to the same display width. Returns `None` if `table` is invalid or exceeds a limit.
fn align_table(table: &str) -> Option<String> {
    let indent = &table[..table.len() - table.trim_start().len()];
    let rows: Vec<Vec<String>> = table.lines().map(split_cells).collect();
    let is_delimiter =
        |cell: &String| cell.contains('-') && cell.chars().all(|character| matches!(character, '-' | ':'));
    let delimiters = rows.get(DELIMITER_ROW_INDEX).filter(|row| row.iter().all(is_delimiter))?;
    if rows.iter().any(|row| row.len() > delimiters.len()) || delimiters.len() > MAX_TABLE_WIDTH {
        return None;
    }

    let mut column_widths = vec![MIN_COLUMN_WIDTH; delimiters.len()];
    for (_, row) in rows.iter().enumerate().filter(|(row_index, _)| *row_index != DELIMITER_ROW_INDEX) {
        for (width, cell) in column_widths.iter_mut().zip(row) {
            *width = cell.width().max(*width);
        }
    }
    let table_width: usize = column_widths.iter().map(|width| width + " | ".len()).sum();
    if table_width > MAX_TABLE_WIDTH || table_width * rows.len() > table.len() * MAX_GROWTH_FACTOR {
        return None;
    }

    let mut lines = Vec::new();
    for (row_index, row) in rows.iter().enumerate() {
        let mut padded_cells = Vec::new();
        for (column, (delimiter, width)) in delimiters.iter().zip(&column_widths).enumerate() {
            padded_cells.push(if row_index == DELIMITER_ROW_INDEX {
                // The first and last characters give the column's alignment.
                format!("{}{}{}", &delimiter[..1], "-".repeat(width - 2), &delimiter[delimiter.len() - 1..])
            } else {
                pad_cell(row.get(column).map_or("", String::as_str), *width, delimiter)
            });
        }
        lines.push(format!("{indent}| {} |", padded_cells.join(" | ")));
    }
    Some(lines.join("\n"))
}

/// Pads `cell` to `width`, with the alignment that its column's `delimiter` specifies.
fn pad_cell(cell: &str, width: usize, delimiter: &str) -> String {
    let padding = width.saturating_sub(cell.width());
    let left_padding = match (delimiter.starts_with(':'), delimiter.ends_with(':')) {
        (true, true) => padding / 2,
        (false, true) => padding,
        (_, false) => 0,
    };
    format!("{}{cell}{}", " ".repeat(left_padding), " ".repeat(padding - left_padding))
}

fn split_cells(row: &str) -> Vec<String> {
    // Control characters are already escaped, so NUL can be the placeholder for an escaped `|`.
    let row = row.trim().replace("\\|", "\0");
    let row = row.strip_prefix('|').unwrap_or(&row);
    row.strip_suffix('|').unwrap_or(row).split('|').map(|cell| cell.trim().replace('\0', "\\|")).collect()
}

/// Returns the code of the last code block that starts at or before `offset`.
pub(super) fn find_code_block(text: &str, offset: usize) -> Option<String> {
    let mut last_code = None;
    let mut is_in_code_block = false;
    for (event, range) in Parser::new(text).into_offset_iter() {
        match event {
            Event::Start(Tag::CodeBlock(_)) if range.start > offset => break,
            Event::Start(Tag::CodeBlock(_)) => {
                last_code = Some(String::new());
                is_in_code_block = true;
            }
            Event::End(TagEnd::CodeBlock) => is_in_code_block = false,
            Event::Text(code) if is_in_code_block => last_code.get_or_insert_default().push_str(&code),
            _ => {}
        }
    }
    last_code
}
