//! The files that a model may have meant by a path that does not exist.

use std::{fmt::Write, io, path::Path};

use crate::{
    content::disk,
    error::{Result, ToolError},
    index::{directory_entries::EntryKind, walk::WalkOptions},
    paths::{
        relative_path::{join_path, split_path},
        workspace_path::WorkspacePath,
    },
    policy::access::CheckedPath,
    text::format::format_confusable_characters,
    workspace::Workspace,
};

const MAX_SUGGESTIONS: usize = 3;
const MAX_EDIT_DISTANCE: usize = 2;

/// Appends similar paths to `error` if `path` does not exist.
pub(super) fn suggest_similar_paths(workspace: &Workspace, path: &CheckedPath, mut error: ToolError) -> ToolError {
    if !disk::read_metadata(path).is_err_and(|error| error.kind() == io::ErrorKind::NotFound) {
        return error;
    }
    let root = path.get_workspace_path().root;
    for similar_path in find_similar_paths(workspace, path).into_iter().take(MAX_SUGGESTIONS) {
        let code_points = format_confusable_characters(&similar_path, path.get_relative_path());
        write!(error.0, "\nA similar file is {}", WorkspacePath { root, path: similar_path }).ok();
        if let Some(code_points) = code_points {
            write!(error.0, " (its name has {code_points})").ok();
        }
    }
    error
}

/// Returns the files with that name in other directories, and those with a similar name in the same one, best first.
fn find_similar_paths(workspace: &Workspace, path: &CheckedPath) -> Vec<String> {
    let root = path.get_workspace_path().root;
    let (directory, name) = split_path(path.get_relative_path());
    let name = name.to_lowercase();
    let is_similar = |other: &str| {
        let other = other.to_lowercase();
        Path::new(&other).file_stem() == Path::new(&name).file_stem()
            || strsim::osa_distance(&other, &name) <= MAX_EDIT_DISTANCE
    };
    let sibling_options = WalkOptions { include_ignored: true, ..WalkOptions::default() };
    let siblings = find_files(workspace, &WorkspacePath { root, path: directory.into() }, sibling_options, is_similar);
    let root_options = WalkOptions { recursive: true, ..WalkOptions::default() };
    let root_path = WorkspacePath { root, path: String::new() };
    let same_name_paths = find_files(workspace, &root_path, root_options, |other| other.to_lowercase() == name);

    let mut paths = [siblings.unwrap_or_default(), same_name_paths.unwrap_or_default()].concat();
    paths.sort_by_cached_key(|other| {
        let name_distance = strsim::osa_distance(&split_path(other).1.to_lowercase(), &name);
        (name_distance, strsim::osa_distance(other, path.get_relative_path()), other.clone())
    });
    paths.dedup();
    paths
}

/// A walk has no denied entries. Links are left out, as their targets may be denied.
fn find_files(
    workspace: &Workspace,
    scope: &WorkspacePath,
    walk_options: WalkOptions,
    matches_name: impl Fn(&str) -> bool,
) -> Result<Vec<String>> {
    let files = workspace.walk_files(&workspace.get_policy().check_path(scope)?, walk_options)?;
    let mut paths = Vec::new();
    for batch in &files.batches {
        for entry in batch.list_entries() {
            if entry.get_kind() == EntryKind::File && matches_name(&entry.name) {
                paths.push(join_path(batch.get_directory(), &entry.name));
            }
        }
    }
    Ok(paths)
}
