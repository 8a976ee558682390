//! One page of numbered lines, with credentials redacted.

use std::fmt::Write;

use echo_redaction::Redactor;
use serde_json::json;

use super::{Selection, items::FilePart};
use crate::{
    error::{Result, bail},
    policy::access::CheckedPath,
    text::{
        format::{format_count, split_lines},
        line_set::LineSet,
    },
    tools::output::Output,
    workspace::Workspace,
};

/// All the text of a file, or enough of it for one page.
pub(super) struct TextWindow<'a> {
    pub(super) text: &'a str,
    /// The number of the first line of `text`, from 1.
    pub(super) first_line: usize,
    /// That of the whole file, if it is known.
    pub(super) line_count: Option<usize>,
}

pub(super) struct LineReader<'a> {
    part: &'a FilePart,
    window: TextWindow<'a>,
    redactor: Redactor,
    /// Limits the file's own text in a page.
    max_text_bytes: usize,
}

pub(super) struct LinePage {
    plain_text: String,
    numbered_text: String,
    start_line: usize,
    last_line: usize,
    line_count: Option<usize>,
    continuation: Option<Continuation>,
}

/// Where the next page starts.
enum Continuation {
    Line { end_line: Option<usize> },
    Column(usize),
}

impl<'a> LineReader<'a> {
    pub(super) fn new(workspace: &Workspace, part: &'a FilePart, window: TextWindow<'a>) -> Self {
        let redactor = workspace.get_policy().get_file_redactor(&part.path.to_absolute());
        Self { part, window, redactor, max_text_bytes: workspace.get_tool_settings().max_read_bytes }
    }

    /// `max_bytes` limits the lines with their numbers.
    pub(super) fn read_page(&self, max_bytes: usize) -> Result<LinePage> {
        let Selection { start_line, end_line, start_column, .. } = self.part.selection;
        let TextWindow { text, first_line, line_count } = self.window;
        if let Some(line_count) = line_count.filter(|line_count| start_line > (*line_count).max(1)) {
            bail!("{} has only {}.", self.part.path, format_count(line_count, "line", "lines"));
        }
        if end_line.is_some_and(|end_line| end_line < start_line) {
            bail!("endLine must not be less than startLine.");
        }
        let end_line = end_line.into_iter().chain(line_count).min();
        let mut page = LinePage {
            plain_text: String::new(),
            numbered_text: String::new(),
            start_line,
            last_line: start_line - 1,
            line_count,
            continuation: None,
        };
        let mut lines =
            split_lines(text).take(end_line.map_or(usize::MAX, |end_line| end_line - (first_line - 1))).peekable();
        let mut offset: usize = lines.by_ref().take(start_line - first_line).map(str::len).sum();
        let skipped_bytes: usize =
            lines.peek().map_or(0, |line| line.chars().take(start_column - 1).map(char::len_utf8).sum());
        offset += skipped_bytes;
        let scan_end = offset + max_bytes;
        let secrets = self.redactor.find_secrets_in(text, offset..scan_end);
        for (line, number) in lines.zip(start_line..) {
            let line = if number == start_line { &line[skipped_bytes..] } else { line };
            let label = format!("{number}\t");
            let remaining_bytes = max_bytes
                .saturating_sub(page.numbered_text.len() + label.len())
                .min(self.max_text_bytes.saturating_sub(page.plain_text.len()));
            let redact_start = |length: usize| secrets.redact_range(offset..offset + length);
            let mut length = line.len();
            if offset + length > scan_end || redact_start(length).len() > remaining_bytes {
                if number > start_line {
                    page.continuation = Some(Continuation::Line { end_line });
                    break;
                }
                let min_length = line.ceil_char_boundary(1);
                length = line.floor_char_boundary(remaining_bytes).max(min_length);
                // A placeholder can be longer than its credential.
                while length > min_length && redact_start(length).len() > remaining_bytes {
                    length = line.floor_char_boundary(length / 2).max(min_length);
                }
                page.continuation = Some(Continuation::Column(start_column + line[..length].chars().count()));
            }
            let redacted = redact_start(length);
            page.plain_text.push_str(&redacted);
            page.numbered_text.extend([&label, &*redacted]);
            offset += length;
            page.last_line = number;
            if page.is_truncated() {
                break;
            }
        }
        Ok(page)
    }
}

impl LinePage {
    pub(super) fn is_truncated(&self) -> bool {
        self.continuation.is_some()
    }

    /// A line that is cut counts once its end has been shown.
    pub(super) fn to_shown_lines(&self) -> LineSet {
        let is_cut = matches!(self.continuation, Some(Continuation::Column(_)));
        LineSet::from_range(self.start_line - 1..self.last_line - usize::from(is_cut))
    }

    /// `sha256` is `None` for a file that is too large to edit.
    pub(super) fn into_output(self, path: &CheckedPath, sha256: Option<&str>, is_unsaved: bool) -> Output {
        let Self { start_line, last_line, line_count, .. } = self;
        let line_range = match line_count {
            Some(0) => "empty".into(),
            Some(line_count) => format!("lines {start_line}-{last_line} of {line_count}"),
            None => format!("lines {start_line}-{last_line}"),
        };
        let state = if is_unsaved { " (unsaved)" } else { "" };
        let version = sha256.map_or("(too large to edit or search)".into(), |sha256| format!("sha256={sha256}"));
        let mut text = format!("{path}{state} {line_range} {version}\n{}", self.numbered_text);
        let next_line = last_line + 1;
        match self.continuation {
            Some(Continuation::Line { end_line }) => {
                let lines = end_line.map_or("Later lines".into(), |end_line| format!("Lines {next_line}-{end_line}"));
                write!(text, "[{lines} are not shown. Read on with startLine={next_line}.]").ok();
            }
            Some(Continuation::Column(column)) => {
                write!(text, "\n[Line {last_line} is cut. Read on with startLine={last_line} startColumn={column}.]")
                    .ok();
            }
            None => {}
        }
        let workspace_path = path.get_workspace_path();
        let result = json!({
            "root": workspace_path.root.to_string(), "path": workspace_path.path, "sha256": sha256, "text": self.plain_text,
            "startLine": start_line, "endLine": last_line, "totalLines": line_count, "truncated": self.continuation.is_some(),
        });
        Output::new(result, text, line_range)
    }
}
