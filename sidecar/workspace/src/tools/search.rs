//! `search`.

mod matches;
mod page;
mod query;

use echo_symbols::split_symbol;
use grep_searcher::{Searcher, SearcherBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    error::{Result, bail},
    index::query::LineQuery,
    policy::access::CheckedPath,
    tools::{
        definitions::{LANGUAGES, SEARCH_TIMEOUT, find_definitions},
        file_search::{FileSearch, GLOB_HINT, SearchOutcome, resolve_scopes},
        output::Output,
        search::{
            matches::{collect_matching_lines, count_matching_lines},
            page::Page,
            query::{compile_query, list_query_problems},
        },
        tool::{Effect, PreparedQuery, QueryTool, Tool},
    },
    workspace::Workspace,
};

const DEFAULT_RESULTS: usize = 100;
const MAX_RESULTS: usize = 500;
const MAX_OFFSET: usize = 100_000;
const MAX_CONTEXT: usize = 10;

/// Find lines in text files, in path order, with the user's unsaved changes and without ignored files. Covers
/// every root unless one is named.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct SearchTool {
    root: Option<String>,
    /// Literal text on one line, unless regex is true.
    query: String,
    /// A folder or file to search in.
    path: Option<String>,
    /// Such as *.py, or !*.md to exclude.
    glob: Option<String>,
    /// Rust regex syntax.
    regex: Option<bool>,
    ignore_case: Option<bool>,
    whole_word: Option<bool>,
    /// Default lines. files counts the matching lines of each file. definitions finds functions and types by a part of their name.
    #[serde(default)]
    output_mode: OutputMode,
    /// Lines around each match, at most 10.
    context: Option<usize>,
    include_ignored: Option<bool>,
    /// Default 100, at most 500.
    #[schemars(range(min = 1))]
    max_results: Option<usize>,
    /// Results to skip, for paging.
    offset: Option<usize>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum OutputMode {
    #[default]
    Lines,
    Files,
    Definitions,
}

impl Tool for SearchTool {
    const NAME: &str = "search";

    fn describe_subject(&self) -> String {
        format!("“{}”", self.query)
    }

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Query(self)
    }
}

impl QueryTool for SearchTool {
    fn prepare_query<'a>(&'a self, workspace: &'a Workspace) -> Result<PreparedQuery<'a>> {
        let scopes = resolve_scopes(workspace, self.root.as_deref(), self.path.as_deref().unwrap_or_default())?;
        Ok(Box::new(move || search_files(workspace, &scopes, self)))
    }
}

fn search_files(workspace: &Workspace, scopes: &[CheckedPath], arguments: &SearchTool) -> Result<Output> {
    let query = compile_query(arguments)?;
    let limit = arguments.max_results.unwrap_or(DEFAULT_RESULTS).clamp(1, MAX_RESULTS);
    let context = arguments.context.unwrap_or(0).min(MAX_CONTEXT);
    let offset = arguments.offset.unwrap_or(0);
    if offset > MAX_OFFSET {
        bail!("`offset` is at most {MAX_OFFSET}. Narrow the search with `path` or `glob`.");
    }
    // One result more than the page holds shows whether another page follows.
    let max_results = offset + limit + 1;
    let include_ignored = arguments.include_ignored.unwrap_or(false);
    let search = FileSearch { query: &query, glob: arguments.glob.as_deref(), include_ignored, max_results };
    let page = Page::new(workspace, offset, limit);
    let output = match arguments.output_mode {
        OutputMode::Lines => {
            let outcome = search.search_scopes(workspace, scopes, || {
                let mut searcher = create_searcher(context);
                let matcher = query.clone_matcher();
                move |_: &str, text: &str| collect_matching_lines(&mut searcher, &matcher, text, max_results)
            })?;
            append_notes(page.format_lines(&outcome.files, context as u64), &outcome, arguments)
        }
        OutputMode::Files => {
            let outcome = search.search_scopes(workspace, scopes, || {
                let mut searcher = create_searcher(0);
                let matcher = query.clone_matcher();
                move |_: &str, text: &str| {
                    let count = count_matching_lines(&mut searcher, &matcher, text);
                    (count.line_count.min(1), count)
                }
            })?;
            append_notes(page.format_files(&outcome.files), &outcome, arguments)
        }
        OutputMode::Definitions => {
            let mut outcome = find_definitions(workspace, scopes, &search, SEARCH_TIMEOUT, |_| true)?;
            // A qualified name such as `Parser.parse` is not in the text of its definition.
            if outcome.files.is_empty()
                && arguments.regex != Some(true)
                && let [_, .., name] = &split_symbol(&arguments.query)[..]
            {
                let name_query = LineQuery::new(&regex::escape(name), false, true)?;
                let search = FileSearch { query: &name_query, ..search };
                outcome = find_definitions(workspace, scopes, &search, SEARCH_TIMEOUT, |definition| {
                    definition.matches_symbol(&arguments.query)
                })?;
            }
            if outcome.files.is_empty() {
                outcome.notes.push(format!("Only the names of definitions in {LANGUAGES} were searched."));
            }
            append_notes(page.format_definitions(&outcome.files), &outcome, arguments)
        }
    };
    Ok(Output { is_redacted: true, ..output })
}

fn create_searcher(context: usize) -> Searcher {
    SearcherBuilder::new().before_context(context).after_context(context).bom_sniffing(false).build()
}

fn append_notes<T>(mut output: Output, outcome: &SearchOutcome<T>, arguments: &SearchTool) -> Output {
    for note in &outcome.notes {
        output.append_note(note);
    }
    if arguments.glob.is_some() && !outcome.has_selected_files {
        output.append_note(GLOB_HINT);
    } else if outcome.files.is_empty() {
        for problem in list_query_problems(arguments) {
            output.append_note(problem);
        }
    }
    output
}
