//! The pattern of a search.

use crate::{
    error::{Result, bail},
    index::query::LineQuery,
    text::notebook::is_notebook_path,
    tools::search::SearchTool,
};

const MAX_QUERY_BYTES: usize = 4096;
/// Common in a regex, and rare in the text that a model looks for.
const REGEX_FRAGMENTS: [&str; 12] = [".*", ".+", "|", "^", "[a-z", "[0-9", r"\b", r"\d", r"\s", r"\w", r"\(", r"\."];

pub(super) fn compile_query(arguments: &SearchTool) -> Result<LineQuery> {
    let query = &arguments.query;
    if query.is_empty() || query.len() > MAX_QUERY_BYTES || query.contains(['\n', '\r']) {
        bail!("`query` must be one line of 1 to {MAX_QUERY_BYTES} bytes.");
    }
    let pattern = if arguments.regex == Some(true) { query.clone() } else { regex_syntax::escape(query) };
    LineQuery::new(&pattern, arguments.ignore_case.unwrap_or(false), arguments.whole_word.unwrap_or(false))
}

/// Returns notes on why a query may have found nothing.
pub(super) fn list_query_problems(arguments: &SearchTool) -> Vec<&'static str> {
    let query = &arguments.query;
    let mut notes = Vec::new();
    if query.contains("REDACTED") {
        notes.push("A placeholder for a credential cannot be searched for. Search for the text next to it.");
    }
    let is_for_notebooks = [&arguments.glob, &arguments.path].into_iter().flatten().any(|path| is_notebook_path(path));
    if is_for_notebooks && query.contains(['"', '\\']) {
        notes.push(
            "A notebook is searched as JSON, which escapes quotes and backslashes. Search for text without them.",
        );
    }
    let has_regex_syntax = query.ends_with('$') || REGEX_FRAGMENTS.iter().any(|fragment| query.contains(fragment));
    if arguments.regex != Some(true) && has_regex_syntax && regex_syntax::parse(query).is_ok() {
        notes.push("`query` was taken literally. Set regex to use it as a pattern.");
    }
    notes
}
