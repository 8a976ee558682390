//! Finding the definitions whose names match, in many files. `search` lists them, `read` shows one, and `@` offers them.

use std::{
    ops::Range,
    path::PathBuf,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::{Duration, Instant},
};

use echo_symbols::{Definition, Language, list_definitions};
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;

use crate::{
    content::disk,
    error::Result,
    index::{query::LineQuery, walk::WalkOptions},
    paths::workspace_path::WorkspacePath,
    policy::access::CheckedPath,
    text::format::{format_count, truncate_end},
    tools::file_search::{FileSearch, SearchOutcome, resolve_scopes},
    workspace::Workspace,
};

pub(super) const LANGUAGES: &str = "Python, JavaScript, TypeScript, Rust, Go, C, C++, Java, C#, PHP and Ruby";
/// A common word occurs in more files than can be parsed while a user waits.
pub(super) const SEARCH_TIMEOUT: Duration = Duration::from_secs(5);
/// A completion runs on each keystroke, so it searches a larger root only in the open files.
const COMPLETION_TIMEOUT: Duration = Duration::from_millis(100);
const MAX_COMPLETION_ENTRIES: usize = 5000;
const MAX_SIGNATURE_BYTES: usize = 200;

pub(super) struct FoundDefinition {
    pub(super) definition: Definition,
    /// The line that has its name.
    pub(super) signature: String,
}

/// Finds the definitions whose names overlap a match of the query, and which `predicate` accepts.
pub(super) fn find_definitions(
    workspace: &Workspace,
    scopes: &[CheckedPath],
    search: &FileSearch,
    timeout: Duration,
    predicate: impl Fn(&Definition) -> bool + Sync,
) -> Result<SearchOutcome<Vec<FoundDefinition>>> {
    let deadline = Instant::now() + timeout;
    let unparsed_count = AtomicUsize::new(0);
    let search_file = |matcher: &RegexMatcher, path: &str, text: &str| {
        let Some(language) = Language::from_path(path) else { return Vec::new() };
        let definitions = if Instant::now() < deadline { list_definitions(language, text) } else { None };
        unparsed_count.fetch_add(usize::from(definitions.is_none()), Relaxed);
        let mut found_definitions = Vec::new();
        for definition in definitions.into_iter().flatten().filter(&predicate) {
            if let Some(line) = match_name_line(matcher, text, definition.get_name_bytes()) {
                let signature = truncate_end(line.trim(), MAX_SIGNATURE_BYTES).into();
                found_definitions.push(FoundDefinition { definition, signature });
            }
        }
        found_definitions
    };
    let mut outcome = search.search_scopes(workspace, scopes, || {
        let matcher = search.query.clone_matcher();
        let search_file = &search_file;
        move |path: &str, text: &str| {
            let found_definitions = search_file(&matcher, path, text);
            (found_definitions.len(), found_definitions)
        }
    })?;
    if let unparsed_count @ 1.. = unparsed_count.into_inner() {
        let files = format_count(unparsed_count, "file", "files");
        outcome.notes.push(format!("Not parsed: {files}, for size or time. Narrow the search with `path`."));
    }
    Ok(outcome)
}

pub struct SymbolMatch {
    /// Such as `Parser.parse`.
    pub name: String,
    pub path: WorkspacePath,
    /// From 0.
    pub lines: Range<usize>,
}

/// Returns at most `limit` definitions whose own names start with `prefix`, in any case. Those in `open_paths` come first.
pub fn complete_symbol(
    workspace: &Workspace,
    prefix: &str,
    open_paths: &[PathBuf],
    limit: usize,
) -> Result<Vec<SymbolMatch>> {
    let policy = workspace.get_policy();
    let open_files = open_paths.iter().filter_map(|path| policy.check_path(&policy.find_workspace_path(path)?).ok());
    let mut scopes: Vec<_> = open_files
        .filter(|path| Language::from_path(path.get_relative_path()).is_some() && disk::entry_exists(path))
        .collect();
    for root in resolve_scopes(workspace, None, "")? {
        let walk_options =
            WalkOptions { recursive: true, max_entries: Some(MAX_COMPLETION_ENTRIES), ..WalkOptions::default() };
        let files = workspace.walk_files(&root, walk_options)?;
        if files.batches.iter().map(|batch| batch.list_entries().count()).sum::<usize>() < MAX_COMPLETION_ENTRIES {
            scopes.push(root);
        }
    }
    let query = LineQuery::new(&format!(r"(?-u:\b){}", regex::escape(prefix)), true, false)?;
    let search = FileSearch { query: &query, glob: None, include_ignored: false, max_results: limit };
    let outcome = find_definitions(workspace, &scopes, &search, COMPLETION_TIMEOUT, |_| true)?;
    let mut matches = Vec::new();
    for file in &outcome.files {
        for FoundDefinition { definition, .. } in file.get_findings() {
            let name = definition.format_qualified_name();
            matches.push(SymbolMatch { name, path: file.get_path().clone(), lines: definition.get_lines() });
        }
    }
    matches.truncate(limit);
    Ok(matches)
}

/// Returns the line of `text` that has the bytes `name`, if a match overlaps them. `def load` thus finds `load`.
fn match_name_line<'a>(matcher: &RegexMatcher, text: &'a str, name: Range<usize>) -> Option<&'a str> {
    // The limit keeps a minified file, which has all its definitions on one line, from taking quadratic time.
    let window = text.floor_char_boundary(name.start.saturating_sub(MAX_SIGNATURE_BYTES))
        ..text.ceil_char_boundary(name.end + MAX_SIGNATURE_BYTES);
    let start =
        text.get(window.start..name.start)?.rfind('\n').map_or(window.start, |offset| window.start + offset + 1);
    let end = text[name.start..window.end].find('\n').map_or(window.end, |offset| name.start + offset);
    let overlaps_name =
        |found: grep_matcher::Match| start + found.start() < name.end && start + found.end() > name.start;
    let mut has_overlap = false;
    let line = &text[start..end];
    matcher
        .find_iter(line.as_bytes(), |found| {
            has_overlap = overlaps_name(found);
            !has_overlap
        })
        .ok()?;
    has_overlap.then_some(line)
}
