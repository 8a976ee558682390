//! The page of results that the model sees. Only what is on the page counts as shown.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::{
    paths::workspace_path::WorkspacePath,
    text::{escape::escape_to_single_line, format::format_count, line_set::LineSet},
    tools::{
        definitions::FoundDefinition,
        file_search::MatchingFile,
        output::{Output, get_page_bytes},
        search::matches::{MatchCount, ResultLine},
    },
    workspace::Workspace,
};

pub(super) struct Page<'a> {
    workspace: &'a Workspace,
    offset: usize,
    limit: usize,
    text: String,
    results: Vec<Value>,
    directories: Vec<WorkspacePath>,
    is_truncated: bool,
}

impl<'a> Page<'a> {
    /// `offset` and `limit` count results.
    pub(super) fn new(workspace: &'a Workspace, offset: usize, limit: usize) -> Self {
        Self {
            workspace,
            offset,
            limit,
            text: String::new(),
            results: Vec::new(),
            directories: Vec::new(),
            is_truncated: false,
        }
    }

    pub(super) fn format_lines(mut self, files: &[MatchingFile<Vec<ResultLine>>], context: u64) -> Output {
        let matching_lines = files.iter().flat_map(|file| {
            let lines = file.get_findings().iter().enumerate();
            lines.filter(|(_, line)| line.is_match).map(move |(index, _)| (file, index))
        });
        let mut last_printed: Option<(&WorkspacePath, u64)> = None;
        for (file, index) in matching_lines.skip(self.offset) {
            let lines = file.get_findings();
            let matching_line = &lines[index];
            let last_printed_line = last_printed.filter(|(path, _)| *path == file.get_path()).map(|(_, line)| line);
            let is_context = |line: &&ResultLine| !line.is_match && line.line.abs_diff(matching_line.line) <= context;
            let first_index = index - lines[..index].iter().rev().take_while(is_context).count();
            let last_index = index + lines[index + 1..].iter().take_while(is_context).count();
            let mut text = match last_printed_line {
                Some(_) => String::new(),
                None => self.format_path(file.get_path()) + "\n",
            };
            for line in lines[first_index..=last_index].iter().filter(|line| Some(line.line) > last_printed_line) {
                writeln!(text, "{}{}{}", line.line, if line.is_match { ':' } else { '-' }, line.text).ok();
            }
            let mut result = json!({"line": matching_line.line, "text": matching_line.text});
            if context > 0 {
                result["before"] = json!(lines[first_index..index]);
                result["after"] = json!(lines[index + 1..=last_index]);
            }
            let shown_lines =
                LineSet::from_range(lines[first_index].line as usize - 1..lines[last_index].line as usize);
            if !self.add_result(file, &text, result, shown_lines) {
                break;
            }
            last_printed = Some((file.get_path(), lines[last_index].line));
        }
        self.into_output("match", "matches")
    }

    pub(super) fn format_files(mut self, files: &[MatchingFile<MatchCount>]) -> Output {
        for file in files.iter().skip(self.offset) {
            let MatchCount { line_count, lines } = file.get_findings();
            let text = format!("{} ({line_count})\n", self.format_path(file.get_path()));
            if !self.add_result(file, &text, json!({"matchCount": line_count}), lines.clone()) {
                break;
            }
        }
        self.into_output("file", "files")
    }

    pub(super) fn format_definitions(mut self, files: &[MatchingFile<Vec<FoundDefinition>>]) -> Output {
        let definitions = files.iter().flat_map(|file| file.get_findings().iter().map(move |found| (file, found)));
        for (file, FoundDefinition { definition, signature }) in definitions.skip(self.offset) {
            let lines = definition.get_lines();
            let line_index = definition.get_name_line_index();
            let symbol = escape_to_single_line(&definition.format_qualified_name());
            let path = self.format_path(file.get_path());
            let text = format!("{path}:{}-{} {symbol}: {signature}\n", lines.start + 1, lines.end);
            let result = json!({
                "line": line_index + 1, "text": signature, "symbol": symbol, "startLine": lines.start + 1, "endLine": lines.end,
            });
            if !self.add_result(file, &text, result, LineSet::from_range(line_index..line_index + 1)) {
                break;
            }
        }
        self.into_output("match", "matches")
    }

    /// Returns false, and adds nothing, if the page is full. `fields` are those of the result besides its path.
    fn add_result<T>(&mut self, file: &MatchingFile<T>, text: &str, fields: Value, shown_lines: LineSet) -> bool {
        self.is_truncated = self.results.len() == self.limit
            || !self.results.is_empty() && self.text.len() + text.len() > get_page_bytes(self.workspace);
        if self.is_truncated {
            return false;
        }
        let path = file.get_path();
        let mut result = json!({"root": path.root.to_string(), "path": path.path});
        for (name, value) in fields.as_object().into_iter().flatten() {
            result[name] = value.clone();
        }
        self.text.push_str(text);
        self.results.push(result);
        self.directories.push(path.to_parent());
        file.record_shown_lines(self.workspace, shown_lines);
        true
    }

    fn format_path(&self, path: &WorkspacePath) -> String {
        if self.workspace.get_roots().has_multiple_roots() {
            return path.to_string();
        }
        escape_to_single_line(&path.path)
    }

    /// `plural` is also the key of the results.
    fn into_output(mut self, singular: &str, plural: &str) -> Output {
        let mut summary = format_count(self.results.len(), singular, plural);
        if self.is_truncated {
            summary.push_str(" and more");
            writeln!(self.text, "[More matches follow. Search on with offset={}.]", self.offset + self.results.len())
                .ok();
        } else if self.results.is_empty() {
            self.text.push_str(if self.offset == 0 { "No matches in text files.\n" } else { "No more matches.\n" });
        }
        let result = json!({plural: self.results, "truncated": self.is_truncated});
        Output { directories: self.directories, ..Output::new(result, self.text, summary) }
    }
}
