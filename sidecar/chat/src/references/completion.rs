//! Completing what follows an `@`: roots, paths and symbols.

use std::path::PathBuf;

use echo_workspace::{Workspace, WorkspacePath, complete_path, complete_symbol, escape_to_single_line};
use schemars::JsonSchema;
use serde::Serialize;
use unicode_normalization::UnicodeNormalization;

use super::{format_line_reference, format_reference};
use crate::Result;

const MAX_PATHS: usize = 50;
const MAX_SYMBOLS: usize = 20;
/// A shorter prefix is in nearly every file.
const MIN_SYMBOL_BYTES: usize = 3;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Completion {
    /// It starts with any quote and root that were typed, because the editor filters the labels by the typed text.
    pub label: String,
    /// The root of a path, or the file of a symbol.
    pub note: String,
    /// The text that replaces the typed `@…`.
    pub text: String,
}

/// `typed_text` is what follows the `@`.
pub(crate) fn list_completions(
    workspace: &Workspace,
    typed_text: &str,
    open_paths: &[PathBuf],
) -> Result<Vec<Completion>> {
    let roots = workspace.get_roots();
    let query = typed_text.trim_prefix('"');
    let relative_query = roots.split_typed_prefix(query).map_or(query, |(_, path)| path);
    let typed_prefix = &typed_text[..typed_text.len() - relative_query.len()];
    let has_multiple_roots = roots.list_root_names().count() > 1;
    let create_completion = |label: &str, note: &str, text: String| Completion {
        label: format!("{typed_prefix}{}", escape_to_single_line(label).nfc()),
        note: escape_to_single_line(note),
        text,
    };

    let mut completions = Vec::new();
    for (root, name) in roots.list_root_names() {
        if !query.is_empty() && name.to_lowercase().starts_with(&query.to_lowercase()) {
            let path = WorkspacePath { root, path: ".".into() };
            completions.push(create_completion(&format!("{name}:"), "root", format!("@{path}")));
        }
    }
    for path in complete_path(workspace, query, open_paths, MAX_PATHS)? {
        let root_name = roots.list_root_names().find(|(root, _)| has_multiple_roots && *root == path.root);
        completions.push(create_completion(
            &path.path,
            root_name.map_or("", |(_, name)| name),
            format_reference(workspace, &path),
        ));
    }
    if typed_text.len() >= MIN_SYMBOL_BYTES
        && typed_text.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
    {
        for symbol in complete_symbol(workspace, typed_text, open_paths, MAX_SYMBOLS)? {
            let text = format_line_reference(workspace, &symbol.path, symbol.lines);
            completions.push(create_completion(&symbol.name, &symbol.path.format_label(), text));
        }
    }
    Ok(completions)
}
