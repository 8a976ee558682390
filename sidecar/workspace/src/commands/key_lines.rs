//! `sed`, `grep` and `diff` print lines of a private key without its markers, so only the key's file identifies them.

use std::collections::HashMap;

use echo_redaction::Redactor;

use crate::{
    error::Result,
    index::{query::LineQuery, scan::Scan, walk::WalkOptions},
    workspace::Workspace,
};

/// Redacts each line of `output` that belongs to a private key in a file of the workspace.
pub(super) fn redact_key_lines(workspace: &Workspace, output: String) -> Result<String> {
    // The files are searched only in the rare case that they can matter.
    if !echo_redaction::has_possible_key_line(&workspace.get_policy().get_redactor().redact_text(&output)) {
        return Ok(output);
    }
    let redactor = workspace.get_policy().get_redactor().with_key_lines(collect_key_lines(workspace)?);
    Ok(redactor.redact_text(&output).into_owned())
}

fn collect_key_lines(workspace: &Workspace) -> Result<Vec<String>> {
    let query = LineQuery::new(" PRIVATE KEY", false, false)?;
    let unsaved = HashMap::new();
    let scan = Scan {
        query: &query,
        unsaved: &unsaved,
        is_reported: &|_| false,
        max_results: usize::MAX,
        get_redactor: &|_| Redactor::default().without_formats(),
    };
    let mut key_lines = Vec::new();
    for root in workspace.get_roots().list_shared_roots() {
        let scope = workspace
            .get_policy()
            .check_path(&workspace.get_roots().parse_path(Some(&root.get_id().to_string()), "")?)?;
        // A file with a key in it is usually ignored by git.
        let walk_options = WalkOptions { recursive: true, include_ignored: true, ..WalkOptions::default() };
        let files = workspace.walk_files(&scope, walk_options)?;
        let outcome = scan.scan_files(&files, || |_: &str, text: &str| (1, Redactor::list_key_lines(text)));
        for file in outcome.files {
            if !workspace.get_policy().is_exempt_from_redaction(&root.join_absolute(&file.path)) {
                key_lines.extend(file.findings);
            }
        }
    }
    Ok(key_lines)
}
