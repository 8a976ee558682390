//! Finding the files that match a query, for `search`, a symbol and a glob replacement.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use crate::{
    content::{
        buffers::OpenFile,
        disk::{self, MAX_FILE_BYTES},
    },
    error::{IoResultExt, Result, bail},
    index::{glob::PathFilter, query::LineQuery, scan::Scan, walk::WalkOptions},
    paths::{
        links::to_relative_path,
        workspace_path::{RootId, WorkspacePath},
    },
    policy::access::CheckedPath,
    read_tracker::ShownFile,
    text::{escape::escape_to_single_line, format::format_count, line_set::LineSet},
    tools::similar_paths::suggest_similar_paths,
    workspace::Workspace,
};

pub(super) const GLOB_HINT: &str = "`glob` selects no file. `*` does not match `/`, so write src/**/*.py or *.{js,ts}.";
const MAX_NAMED_PATHS: usize = 5;

pub(super) struct FileSearch<'a> {
    pub(super) query: &'a LineQuery,
    pub(super) glob: Option<&'a str>,
    pub(super) include_ignored: bool,
    /// The search may stop after this many matches.
    pub(super) max_results: usize,
}

pub(super) struct SearchOutcome<T> {
    /// In path order.
    pub(super) files: Vec<MatchingFile<T>>,
    pub(super) has_selected_files: bool,
    /// What was left out, for the model.
    pub(super) notes: Vec<String>,
}

pub(super) struct MatchingFile<T> {
    path: WorkspacePath,
    absolute_path: PathBuf,
    sha256: String,
    findings: T,
}

impl<T> MatchingFile<T> {
    pub(super) fn get_path(&self) -> &WorkspacePath {
        &self.path
    }

    pub(super) fn get_findings(&self) -> &T {
        &self.findings
    }

    pub(super) fn record_shown_lines(&self, workspace: &Workspace, lines: LineSet) {
        let shown = ShownFile::from_search(self.sha256.clone(), lines);
        workspace.get_read_tracker().record_file(self.absolute_path.clone(), shown);
    }
}

/// Returns `path` in the named root, or else in each root that has it.
pub(super) fn resolve_scopes(workspace: &Workspace, root: Option<&str>, path: &str) -> Result<Vec<CheckedPath>> {
    let roots = workspace.get_roots();
    let check_path_in = |root: Option<&str>| workspace.get_policy().check_path(&roots.parse_path(root, path)?);
    if root.is_some() || RootId::split_prefix(path).is_some() || !roots.has_multiple_roots() {
        let scope = check_path_in(root)?;
        disk::read_metadata(&scope)
            .with_path_context(&scope)
            .map_err(|error| suggest_similar_paths(workspace, &scope, error))?;
        return Ok(vec![scope]);
    }
    let (scopes, errors): (Vec<_>, Vec<_>) = roots
        .list_shared_roots()
        .iter()
        .map(|root| check_path_in(Some(&root.get_id().to_string())))
        .partition(Result::is_ok);
    let mut scopes: Vec<_> = scopes.into_iter().flatten().collect();
    scopes.retain(disk::entry_exists);
    if scopes.is_empty() {
        errors.into_iter().collect::<Result<Vec<_>>>()?;
        bail!("No root holds {}.", escape_to_single_line(path));
    }
    Ok(scopes)
}

impl FileSearch<'_> {
    /// `new_searcher` is as for [`Scan::scan_files`].
    pub(super) fn search_scopes<T: Send, S: FnMut(&str, &str) -> (usize, T) + Send>(
        &self,
        workspace: &Workspace,
        scopes: &[CheckedPath],
        new_searcher: impl Fn() -> S + Sync,
    ) -> Result<SearchOutcome<T>> {
        let tabs = workspace.get_tabs().list_open_tabs()?.into_tabs();
        let mut outcome = SearchOutcome { files: Vec::new(), has_selected_files: false, notes: Vec::new() };
        let mut max_results = self.max_results;
        let mut reported_paths = HashSet::new();
        for scope in scopes {
            let root = scope.get_root();
            let filter = PathFilter::new(self.glob, scope.get_relative_path())?;
            let walk_options =
                WalkOptions { recursive: true, include_ignored: self.include_ignored, filter, max_entries: None };
            let files = workspace.walk_files(scope, walk_options)?;
            outcome.has_selected_files |= files.has_files();
            let scan = Scan {
                query: self.query,
                unsaved: &read_unsaved_texts(workspace, &tabs, scope)?,
                is_reported: &|path| reported_paths.contains(&root.join_absolute(path)),
                max_results,
                get_redactor: &|path| workspace.get_policy().get_file_redactor(&root.join_absolute(path)),
            };
            let result = scan.scan_files(&files, &new_searcher);
            max_results = max_results.saturating_sub(result.match_count);
            for file in result.files {
                let absolute_path = root.join_absolute(&file.path);
                reported_paths.insert(absolute_path.clone());
                let path = WorkspacePath { root: root.get_id(), path: file.path };
                outcome.files.push(MatchingFile { path, absolute_path, sha256: file.sha256, findings: file.findings });
            }
            if max_results == 0 {
                break;
            }

            let notes = &mut outcome.notes;
            notes.extend(files.describe_omissions(outcome.files.is_empty()));
            if result.unreadable_count > 0 {
                let files = format_count(result.unreadable_count, "file", "files");
                notes.push(format!("Not searched: {files} unreadable or over {} MiB.", MAX_FILE_BYTES >> 20));
            }
            let name_paths = |reason: &str, paths: Vec<String>| format_omission(root.get_id(), reason, paths);
            notes.extend(name_paths("has a match but also a NUL, so it counts as binary", result.binary_paths));
            notes.extend(name_paths(
                "tracked by git but ignored; `search` has includeIgnored",
                files.list_ignored_tracked_paths(),
            ));
            notes.extend(name_paths("a link to a folder", files.list_linked_directories()));
        }
        Ok(outcome)
    }
}

/// Returns the text of each of `tabs` in `scope` that has unsaved changes, by its relative path.
fn read_unsaved_texts(
    workspace: &Workspace,
    tabs: &[(OpenFile, PathBuf)],
    scope: &CheckedPath,
) -> Result<HashMap<String, String>> {
    let mut texts = HashMap::new();
    for (tab, real_path) in tabs {
        if tab.dirty
            && real_path.starts_with(scope.to_absolute())
            && let Some(path) = to_relative_path(real_path, scope.get_root().get_path())
            && workspace.get_policy().find_workspace_path(real_path).is_some()
        {
            texts.insert(path, workspace.get_tabs().read_tab(tab)?.text);
        }
    }
    Ok(texts)
}

/// Returns `None` if there are no `paths`.
fn format_omission(root: RootId, reason: &str, paths: Vec<String>) -> Option<String> {
    let path_count = paths.len();
    let mut labels: Vec<_> =
        paths.into_iter().take(MAX_NAMED_PATHS).map(|path| WorkspacePath { root, path }.format_label()).collect();
    if path_count > MAX_NAMED_PATHS {
        labels.push(format!("{} more", path_count - MAX_NAMED_PATHS));
    }
    (path_count > 0).then(|| format!("Left out ({reason}): {}", labels.join(", ")))
}
