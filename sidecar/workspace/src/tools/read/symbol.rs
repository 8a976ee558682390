//! Finding the lines of a symbol's definitions.

use echo_symbols::split_symbol;

use super::{Selection, items::FilePart, outline::format_outline};
use crate::{
    content::{disk, document::Document},
    error::{Result, ToolError, bail},
    index::query::LineQuery,
    policy::access::CheckedPath,
    text::{escape::escape_to_single_line, format::truncate_end},
    tools::{
        definitions::{LANGUAGES, SEARCH_TIMEOUT, find_definitions},
        file_search::FileSearch,
    },
    workspace::Workspace,
};

const MAX_SYMBOL_BYTES: usize = 400;
const MAX_NAMED_DEFINITIONS: usize = 20;
const MAX_OUTLINE_BYTES: usize = 2000;

/// Returns at most `max_count` definitions of `symbol` in `scopes`, and a note on any others. Fails if there are none.
pub(super) fn find_symbol(
    workspace: &Workspace,
    symbol: &str,
    scopes: &[CheckedPath],
    max_count: usize,
) -> Result<(Vec<FilePart>, Option<String>)> {
    let mut names = split_symbol(symbol);
    let Some(name) = names.pop().filter(|_| symbol.len() <= MAX_SYMBOL_BYTES && !symbol.contains('\n')) else {
        bail!("`symbol` must be a name, such as parse or Parser.parse.");
    };
    let query = LineQuery::new(&regex::escape(&name), false, true)?;
    let search =
        FileSearch { query: &query, glob: None, include_ignored: false, max_results: MAX_NAMED_DEFINITIONS + 1 };
    let mut outcome =
        find_definitions(workspace, scopes, &search, SEARCH_TIMEOUT, |definition| definition.matches_symbol(symbol))?;
    let mut notes = Vec::new();
    // The name of a module or a trait, as in `utils.load`, is not part of a definition.
    if outcome.files.is_empty() && !names.is_empty() {
        outcome = find_definitions(workspace, scopes, &search, SEARCH_TIMEOUT, |definition| {
            definition.matches_symbol(&name)
        })?;
        notes.push("Only the last name of `symbol` matches.".to_owned());
    }
    let mut definitions = Vec::new();
    for file in &outcome.files {
        definitions.extend(file.get_findings().iter().map(|found| (file.get_path(), &found.definition)));
    }
    if definitions.is_empty() {
        return Err(describe_missing_symbol(workspace, symbol, scopes, &outcome.notes));
    }

    let mut parts = Vec::new();
    for (path, definition) in definitions.iter().take(max_count) {
        let lines = definition.get_lines();
        let selection = Selection::from_lines(Some(lines.start + 1), Some(lines.end));
        parts.push(FilePart { path: workspace.get_policy().check_path(path)?, selection });
    }
    let mut labels = Vec::new();
    for (path, definition) in definitions.iter().take(MAX_NAMED_DEFINITIONS).skip(max_count) {
        let lines = definition.get_lines();
        let name = escape_to_single_line(&truncate_end(&definition.format_qualified_name(), MAX_SYMBOL_BYTES));
        labels.push(format!("{name} at {}:{}-{}", path.format_label(), lines.start + 1, lines.end));
    }
    if definitions.len() > MAX_NAMED_DEFINITIONS {
        labels.push("and more".into());
    }
    if !labels.is_empty() {
        notes.push(format!("Also defined as {}. Give a path or the enclosing name to read one.", labels.join(", ")));
    }
    Ok((parts, (!notes.is_empty()).then(|| notes.join(" "))))
}

fn describe_missing_symbol(workspace: &Workspace, symbol: &str, scopes: &[CheckedPath], notes: &[String]) -> ToolError {
    let symbol = escape_to_single_line(symbol);
    if let [path] = scopes
        && !disk::is_directory(path)
        && let Ok(document) = Document::load_for_reading(workspace.get_tabs(), path.clone())
        && let redactor = workspace.get_policy().get_file_redactor(&path.to_absolute())
        && let Some(outline) =
            format_outline(path.get_relative_path(), document.get_text(), &redactor, MAX_OUTLINE_BYTES)
    {
        return ToolError(format!("{path} does not define `{symbol}`. It has:\n{outline}"));
    }
    let mut message = format!(
        "No definition of `{symbol}` was found. Symbols work in {LANGUAGES}. For an ignored folder, such as a dependency, \
         give it as `path`. Otherwise use `search`."
    );
    // `read` has no includeIgnored.
    for note in notes.iter().filter(|note| !note.contains("includeIgnored")) {
        message.extend([" ", note]);
    }
    ToolError(message)
}
