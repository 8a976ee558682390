//! Reading any number of items into one result, whose size they share.

use serde_json::{Value, json};

use super::{ItemArguments, Selection, excerpt::Excerpt, file::read_file_part, symbol::find_symbol};
use crate::{
    error::{Result, ToolError, bail},
    policy::access::CheckedPath,
    text::format::{format_count, truncate_end},
    tools::{
        file_search::resolve_scopes,
        output::{Output, get_page_bytes},
        redaction::redact_error,
        target_path::TargetPath,
    },
    workspace::Workspace,
};

/// The size of an excerpt's header and hint, apart from its path.
const HEADER_BYTES: usize = 220;
const MIN_SHARE_BYTES: usize = 64;
/// The errors and notes of all items take at most one in this many bytes of the result.
const NOTE_SHARE: usize = 4;
/// The definitions that all items show together, and that one item shows.
const MAX_DEFINITIONS: usize = 50;
const MAX_ITEM_DEFINITIONS: usize = 3;

/// An item whose paths have been checked.
pub(super) enum ReadRequest<'a> {
    File(FilePart),
    Symbol { symbol: &'a str, scopes: Vec<CheckedPath> },
}

pub(super) struct FilePart {
    pub(super) path: CheckedPath,
    pub(super) selection: Selection,
}

/// An item has several parts if its symbol has several definitions.
struct Item {
    /// Never empty.
    parts: Vec<(FilePart, Excerpt)>,
    note: Option<String>,
}

impl<'a> ReadRequest<'a> {
    pub(super) fn new(workspace: &Workspace, arguments: &ItemArguments<'a>) -> Result<Self> {
        let ItemArguments { root, path, symbol, selection } = *arguments;
        match (symbol, path) {
            (Some(symbol), _) => {
                Ok(Self::Symbol { symbol, scopes: resolve_scopes(workspace, root, path.unwrap_or_default())? })
            }
            (None, Some(path)) => {
                Ok(Self::File(FilePart { path: TargetPath::new(root, path).check_path(workspace)?, selection }))
            }
            (None, None) => bail!("Give `path`, `symbol` or `items`."),
        }
    }
}

pub(super) fn read_single_item(workspace: &Workspace, request: ReadRequest) -> Result<Output> {
    let mut items = [Item::read_request(workspace, request, 1)];
    fit_into_page(workspace, &mut items);
    let [item] = items;
    Ok(item?.into_output(workspace))
}

/// An item that fails has its error in the result, and does not fail the call.
pub(super) fn read_items(workspace: &Workspace, requests: Vec<Result<ReadRequest>>) -> Output {
    let item_count = requests.len();
    let mut items: Vec<_> =
        requests.into_iter().map(|request| Item::read_request(workspace, request?, item_count)).collect();
    for item in items.iter_mut().filter(|item| item.as_ref().is_ok_and(Item::has_image)).skip(1) {
        *item = Err(ToolError("One call shows one image. Read this one by itself.".into()));
    }
    for error in items.iter_mut().filter_map(|item| item.as_mut().err()) {
        let ToolError(message) = redact_error(workspace.get_environment(), error.clone());
        error.0 = truncate_end(&message, get_note_bytes(workspace, item_count)).into();
    }
    fit_into_page(workspace, &mut items);
    let failure_count = items.iter().filter(|item| item.is_err()).count();
    let mut output = Output::new(Value::Null, String::new(), format_count(items.len(), "item", "items"));
    if failure_count > 0 {
        output.summary += &format!(", {failure_count} failed");
    }
    output.has_failed = failure_count == items.len();
    output.is_redacted = true;
    let mut results = Vec::new();
    for (index, item) in items.into_iter().enumerate() {
        let item_output =
            item.map_or_else(|error| build_error_output(index, error), |item| item.into_output(workspace));
        results.push(append_output(&mut output, item_output));
    }
    output.result = json!({"items": results});
    output
}

fn build_error_output(index: usize, error: ToolError) -> Output {
    Output::new(json!({"error": error.0}), format!("items[{index}] FAILED: {error}\n"), "")
}

/// Returns the most bytes that the error or the note of one item may have.
fn get_note_bytes(workspace: &Workspace, item_count: usize) -> usize {
    (get_page_bytes(workspace) / NOTE_SHARE / item_count).max(MIN_SHARE_BYTES)
}

/// Returns the structured result of `other`, and adds the rest of it to `output`.
fn append_output(output: &mut Output, other: Output) -> Value {
    if !output.text.is_empty() {
        output.text.push_str(if output.text.ends_with('\n') { "\n" } else { "\n\n" });
    }
    output.text.push_str(&other.text);
    output.image = output.image.take().or(other.image);
    output.directories.extend(other.directories);
    other.result
}

/// Reads the longest parts again with a smaller limit, until all fit one page. Short parts stay whole.
fn fit_into_page(workspace: &Workspace, items: &mut [Result<Item>]) {
    let mut remaining_bytes = get_page_bytes(workspace);
    let mut parts = Vec::new();
    for item in items {
        let other_bytes = match item {
            Ok(item) => {
                parts.extend(&mut item.parts);
                item.note.as_ref().map_or(0, String::len)
            }
            Err(error) => error.0.len(),
        };
        remaining_bytes = remaining_bytes.saturating_sub(other_bytes);
    }
    if parts.len() == 1 && remaining_bytes == get_page_bytes(workspace) {
        return;
    }
    parts.sort_by_key(|(_, excerpt)| excerpt.get_output().text.len());
    let part_count = parts.len();
    for (index, (part, excerpt)) in parts.into_iter().enumerate() {
        let share = remaining_bytes / (part_count - index);
        if excerpt.get_output().text.len() > share {
            let max_bytes =
                share.saturating_sub(HEADER_BYTES + part.path.get_relative_path().len()).max(MIN_SHARE_BYTES);
            // The file may have been deleted since the first read.
            *excerpt = read_file_part(workspace, part, max_bytes).unwrap_or_else(|error| {
                Excerpt::new(Output::new(json!({"error": error.0}), error.format_for_model(), ""), None)
            });
        }
        remaining_bytes = remaining_bytes.saturating_sub(excerpt.get_output().text.len());
    }
}

impl Item {
    fn read_request(workspace: &Workspace, request: ReadRequest, item_count: usize) -> Result<Self> {
        let max_definitions = MAX_ITEM_DEFINITIONS.min(MAX_DEFINITIONS / item_count);
        let (file_parts, note) = match request {
            ReadRequest::File(part) => (vec![part], None),
            ReadRequest::Symbol { symbol, scopes } => find_symbol(workspace, symbol, &scopes, max_definitions)?,
        };
        let mut parts = Vec::new();
        for part in file_parts {
            let excerpt = read_file_part(workspace, &part, get_page_bytes(workspace))?;
            parts.push((part, excerpt));
        }
        Ok(Self { parts, note: note.map(|note| truncate_end(&note, get_note_bytes(workspace, item_count)).into()) })
    }

    fn has_image(&self) -> bool {
        self.parts.iter().any(|(_, excerpt)| excerpt.get_output().image.is_some())
    }

    /// The result is that of the first part. With several parts, `definitions` has them all.
    fn into_output(self, workspace: &Workspace) -> Output {
        let mut output = Output { is_redacted: true, ..Output::new(Value::Null, String::new(), "") };
        let mut results = Vec::new();
        for (part, excerpt) in self.parts {
            let part_output = excerpt.into_shown_output(workspace);
            output.summary.clone_from(&part_output.summary);
            output.directories.push(part.path.get_workspace_path().to_parent());
            results.push(append_output(&mut output, part_output));
        }
        output.result = results.first().cloned().unwrap_or_default();
        if results.len() > 1 {
            output.summary = format!("{} definitions", results.len());
            output.result["definitions"] = results.into();
        }
        if let Some(note) = &self.note {
            output.append_note(note);
        }
        output
    }
}
