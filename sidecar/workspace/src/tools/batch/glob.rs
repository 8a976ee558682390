//! The files that a glob replacement may change.

use std::collections::BTreeMap;

use crate::{
    changes::change_set::ChangeSet,
    content::disk::{MAX_FILE_BYTES, Node},
    error::{Result, bail},
    index::{glob::PathFilter, query::LineQuery},
    paths::relative_path::split_path,
    policy::access::CheckedPath,
    read_tracker::ShownFile,
    text::notebook::is_notebook_path,
    tools::{
        batch::replacement::Replacer,
        file_search::{FileSearch, GLOB_HINT},
    },
};

const MAX_MATCHING_FILES: usize = 1000;

pub(super) struct GlobCandidates {
    /// In path order.
    pub(super) paths: Vec<CheckedPath>,
    /// What the search left out.
    pub(super) notes: Vec<String>,
}

/// Finds the files in `root` that `glob` selects and one of `replacers` may match, as `changes` leaves the tree.
/// `changed_paths` are the entries that `changes` has created, edited or moved.
pub(super) fn find_glob_candidates<'a>(
    changes: &ChangeSet,
    root: &CheckedPath,
    glob: &str,
    replacers: &[Replacer],
    changed_paths: impl Iterator<Item = &'a CheckedPath>,
) -> Result<GlobCandidates> {
    let workspace = changes.get_workspace();
    let fragments: Vec<_> = replacers.iter().map(|replacer| regex::escape(replacer.get_required_fragment())).collect();
    let query = LineQuery::new(&fragments.join("|"), false, false)?;
    let search =
        FileSearch { query: &query, glob: Some(glob), include_ignored: false, max_results: MAX_MATCHING_FILES + 1 };
    let outcome = search.search_scopes(workspace, std::slice::from_ref(root), || {
        |path: &str, text: &str| {
            let has_match = replacers.iter().any(|replacer| replacer.find_matches(text).next().is_some());
            (usize::from(has_match || is_notebook_path(path)), ())
        }
    })?;
    if outcome.files.len() > MAX_MATCHING_FILES {
        bail!(
            "`old` is in more than {MAX_MATCHING_FILES} files that `glob` selects. Narrow the glob, and use several calls."
        );
    }
    let mut paths = BTreeMap::new();
    for file in &outcome.files {
        let path = workspace.get_policy().check_path(file.get_path())?;
        paths.insert(path.to_absolute(), path);
    }
    let filter = PathFilter::new(Some(glob), "")?;
    let mut has_selected_files = outcome.has_selected_files;
    for path in changed_paths.filter(|path| path.get_workspace_path().root == root.get_workspace_path().root) {
        let (directory, name) = split_path(path.get_relative_path());
        if filter.as_ref().is_some_and(|filter| filter.matches_entry(directory, name)) {
            paths.insert(path.to_absolute(), path.clone());
            has_selected_files = true;
        }
    }
    if !has_selected_files {
        bail!("{GLOB_HINT}");
    }
    let is_file = |path: &CheckedPath| {
        matches!(changes.read_node_and_size(path), Ok(Some((Node::File { .. }, ..=MAX_FILE_BYTES))))
    };
    Ok(GlobCandidates { paths: paths.into_values().filter(is_file).collect(), notes: outcome.notes })
}

/// Fails if one of `replacers` matches a line of the redacted `text` that the model has not been shown. The edit would
/// fail too, but could not say what to search for.
pub(super) fn check_matches_shown(
    path: &CheckedPath,
    text: &str,
    replacers: &[Replacer],
    shown: &ShownFile,
) -> Result<()> {
    if shown.is_read() {
        return Ok(());
    }
    for replacer in replacers {
        let mut offset = 0;
        let mut line_index = 0;
        for range in replacer.find_matches(text) {
            line_index += text[offset..range.start].matches('\n').count();
            offset = range.start;
            if shown.get_lines().find_missing_index(line_index..line_index + 1).is_some() {
                bail!(
                    "`{}` is on line {} of {path}, which you have not been shown. Search for each `old` with this glob \
                     first. outputMode files is enough.",
                    replacer.format_old_text(),
                    line_index + 1
                );
            }
        }
    }
    Ok(())
}
