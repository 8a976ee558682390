//! A notebook as its cells: each source, and the start of each output.

use std::fmt::Write;

use echo_redaction::Redactor;
use serde_json::json;

use crate::{
    content::document::Document,
    error::{Result, bail},
    text::{
        escape::escape_to_single_line,
        format::{format_count, truncate_end},
        notebook::{Cell, Notebook},
    },
    tools::output::Output,
};

const MAX_OUTPUT_BYTES: usize = 500;
const MAX_OUTPUTS: usize = 3;

/// Returns `None` if `document` is not a valid notebook. `start_cell` counts from 1.
pub(super) fn read_cells(
    document: &Document,
    redactor: &Redactor,
    sha256: &str,
    start_cell: usize,
    max_bytes: usize,
) -> Result<Option<Output>> {
    let path = document.get_path().get_workspace_path();
    // An edit sees the same placeholders, because it also redacts the JSON before it parses it.
    let json = redactor.redact_text(document.get_text());
    let Some(notebook) = Notebook::parse_json(&json) else { return Ok(None) };
    let cell_count = notebook.list_cells().len();
    if start_cell > cell_count.max(1) {
        bail!("{path} has only {}.", format_count(cell_count, "cell", "cells"));
    }
    let mut cells_text = String::new();
    let mut last_cell = start_cell - 1;
    let mut is_cut = false;
    for (cell, number) in notebook.list_cells().iter().zip(1..).skip(start_cell - 1) {
        let cell_text = format_cell(cell, number, redactor);
        if number > start_cell && cells_text.len() + cell_text.len() > max_bytes {
            break;
        }
        is_cut |= cell_text.len() > max_bytes;
        cells_text.push_str(&truncate_end(&cell_text, max_bytes));
        last_cell = number;
    }

    let cell_range = format!("cells {}-{last_cell} of {cell_count}", start_cell.min(last_cell));
    let state = if document.is_unsaved() { " (unsaved)" } else { "" };
    let text = format!("{path}{state} {cell_range} sha256={sha256}\n{cells_text}");
    let result = json!({
        "root": path.root.to_string(), "path": path.path, "sha256": sha256, "text": cells_text,
        "startCell": start_cell, "endCell": last_cell, "totalCells": cell_count, "truncated": is_cut || last_cell < cell_count,
    });
    let mut output = Output::new(result, text, cell_range);
    if last_cell < cell_count {
        output.append_note(&format!("Read on with startCell={}.", last_cell + 1));
    }
    if is_cut {
        output.append_note(&format!("Cell {start_cell} is cut. Read the notebook by itself, or its JSON."));
    }
    output.append_note("With startLine and endLine, you get the JSON itself, as for adding a cell.");
    Ok(Some(output))
}

/// Redacts again, because the JSON's escapes may have hidden a credential.
fn format_cell(cell: &Cell, number: usize, redactor: &Redactor) -> String {
    let cell_type = escape_to_single_line(&truncate_end(cell.get_type(), 20));
    let source = cell.decode_source();
    let mut text = format!("[cell {number}, {cell_type}]\n{}\n", redactor.redact_text(&source).trim_suffix('\n'));
    let outputs = cell.describe_outputs();
    for output in outputs.iter().take(MAX_OUTPUTS) {
        writeln!(text, "[output] {}", truncate_end(redactor.redact_text(output).trim(), MAX_OUTPUT_BYTES)).ok();
    }
    if outputs.len() > MAX_OUTPUTS {
        writeln!(text, "[{} more outputs]", outputs.len() - MAX_OUTPUTS).ok();
    }
    text
}
