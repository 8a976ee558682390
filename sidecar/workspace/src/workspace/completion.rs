//! Finding files by a part of their path.

use std::{
    borrow::Cow,
    cmp::Reverse,
    collections::{HashMap, HashSet},
    path::PathBuf,
};

use nucleo_matcher::{
    Config, Matcher, Utf32Str,
    pattern::{AtomKind, CaseMatching, Normalization, Pattern},
};
use rayon::prelude::*;
use unicode_normalization::UnicodeNormalization;

use crate::{
    error::Result,
    index::{
        directory_entries::EntryKind,
        walk::{EntryBatch, WalkOptions},
    },
    paths::{
        relative_path::{join_path, split_path},
        workspace_path::{RootId, WorkspacePath},
    },
    workspace::Workspace,
};

/// Better candidates sort first: open files, then higher scores, then shorter paths.
type Rank = (Reverse<bool>, Reverse<u32>, usize);

/// The best candidates that one thread has seen.
struct CandidateCollector {
    matcher: Matcher,
    candidates: Vec<(Rank, WorkspacePath)>,
    worst: Option<Rank>,
}

/// Returns the `limit` best matches for `query`, with `open_paths` first. A directory's path ends in `/`.
pub fn complete_path(
    workspace: &Workspace,
    query: &str,
    open_paths: &[PathBuf],
    limit: usize,
) -> Result<Vec<WorkspacePath>> {
    let (root_filter, query) = match workspace.get_roots().split_typed_prefix(query) {
        Some((root, query)) => (Some(root), query),
        None => (None, query),
    };
    let pattern =
        Pattern::new(&query.nfc().collect::<String>(), CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
    let policy = workspace.get_policy();
    let open_paths: Vec<_> = open_paths.iter().filter_map(|path| policy.find_workspace_path(path)).collect();
    let mut candidates = Vec::new();
    let mut scopes = HashMap::new();
    for (root, _) in workspace.get_roots().list_root_names() {
        if root_filter.is_some_and(|root_filter| root_filter != root) {
            continue;
        }
        let open_in_root: HashSet<&str> =
            open_paths.iter().filter(|path| path.root == root).map(|path| &*path.path).collect();
        let scope = policy.check_path(&WorkspacePath { root, path: String::new() })?;
        let files = workspace.walk_files(&scope, WalkOptions { recursive: true, ..WalkOptions::default() })?;
        let partial_results = files.batches.par_chunks(512).map(|batches| {
            let matcher = Matcher::new(Config::DEFAULT.match_paths());
            let mut collector = CandidateCollector { matcher, candidates: Vec::new(), worst: None };
            for batch in batches {
                collector.add_batch(root, batch, &pattern, &open_in_root, limit);
            }
            collector.candidates
        });
        candidates.extend(partial_results.flatten_iter().collect::<Vec<_>>());
        scopes.insert(root, scope);
    }
    candidates.sort_unstable();
    // One root may be inside another.
    let mut absolute_paths = HashSet::new();
    candidates.retain(|(_, path)| absolute_paths.insert(scopes[&path.root].get_root().join_absolute(&path.path)));
    Ok(candidates.into_iter().take(limit).map(|(_, workspace_path)| workspace_path).collect())
}

/// Returns at most `limit` files whose paths end with the components of `suffix`.
pub fn find_files_by_suffix(workspace: &Workspace, suffix: &str, limit: usize) -> Result<Vec<WorkspacePath>> {
    let (_, name) = split_path(suffix);
    let suffix = format!("/{suffix}");
    let mut paths = Vec::new();
    for (root, _) in workspace.get_roots().list_root_names() {
        let scope = workspace.get_policy().check_path(&WorkspacePath { root, path: String::new() })?;
        for batch in &workspace.walk_files(&scope, WalkOptions { recursive: true, ..WalkOptions::default() })?.batches {
            if batch.list_entries().any(|entry| *entry.name == *name && entry.get_kind() == EntryKind::File)
                && let path = join_path(batch.get_directory(), name)
                && path.ends_with(&suffix)
            {
                paths.push(WorkspacePath { root, path });
            }
        }
    }
    paths.truncate(limit);
    Ok(paths)
}

impl CandidateCollector {
    fn add_batch(&mut self, root: RootId, batch: &EntryBatch, pattern: &Pattern, open: &HashSet<&str>, limit: usize) {
        let mut path =
            if batch.get_directory().is_empty() { String::new() } else { format!("{}/", batch.get_directory()) };
        let directory_length = path.len();
        let mut characters = Vec::new();
        // Links are left out, as their targets may be denied.
        for entry in
            batch.list_entries().filter(|entry| matches!(entry.get_kind(), EntryKind::File | EntryKind::Directory))
        {
            path.truncate(directory_length);
            path.extend([&*entry.name, if entry.get_kind() == EntryKind::Directory { "/" } else { "" }]);
            // A file system may store a name decomposed, while a keyboard composes it.
            let composed_path: Cow<str> = if path.is_ascii() { path.as_str().into() } else { path.nfc().collect() };
            let Some(score) = pattern.score(Utf32Str::new(&composed_path, &mut characters), &mut self.matcher) else {
                continue;
            };
            let rank = (Reverse(open.contains(&*path)), Reverse(score), path.len());
            if self.worst.is_some_and(|worst| rank > worst) {
                continue;
            }
            self.candidates.push((rank, WorkspacePath { root, path: path.clone() }));
            if self.candidates.len() > 2 * limit {
                self.candidates.sort_unstable();
                self.candidates.truncate(limit);
                self.worst = self.candidates.last().map(|(rank, _)| *rank);
            }
        }
    }
}
