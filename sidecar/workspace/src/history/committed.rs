//! Finding the steps that the user has committed to git since, which no longer await review.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
};

use crate::{
    changes::{change_set::ChangeSet, journal::Journal, selection::Selection},
    error::Result,
    git::{self, Blob, Head},
    history::{
        file_history::FileHistory,
        layout::{EntryId, inspect_path},
        timeline::{Timeline, TurnStep},
    },
    paths::relative_path::strip_directory,
    text::encoding::decode_text,
    workspace::Workspace,
};

/// A step that was made before its work tree's current commit.
struct Candidate<'a> {
    step: &'a TurnStep,
    /// Of the step's file as it is now, relative to the directory in which git runs.
    path: String,
    /// `None` if there was no commit yet, or if it was not recorded.
    old_commit: Option<&'a str>,
}

/// Returns the committed part of `steps`. Without git, that is nothing.
pub(super) fn find_committed<'a>(
    workspace: &Workspace,
    journal: &Journal,
    timeline: &Timeline,
    steps: impl Iterator<Item = &'a TurnStep>,
) -> Result<Selection> {
    let mut heads: HashMap<PathBuf, Option<Head>> = HashMap::new();
    let mut candidates: BTreeMap<(PathBuf, String), Vec<Candidate>> = BTreeMap::new();
    for step in steps {
        let path = timeline.get_layout().get_path(step.entry_id);
        let Ok(root) = workspace.get_roots().find_root(path.root) else { continue };
        let root_state = step.roots.iter().find(|state| state.get_id() == path.root);
        let (work_tree, old_head) = root_state.and_then(|state| state.find_head(&path.path)).unwrap_or_default();
        let directory = root.join_absolute(work_tree);
        let Some(head) = heads.entry(directory.clone()).or_insert_with(|| git::read_head(&directory)) else { continue };
        let old_commit = old_head.map(|head| head.commit.as_str());
        if old_commit != Some(&head.commit) {
            let path = strip_directory(&path.path, work_tree).unwrap_or_default().into();
            candidates.entry((directory, head.commit.clone())).or_default().push(Candidate { step, path, old_commit });
        }
    }
    let mut committed = Selection::default();
    for ((directory, commit), candidates) in &candidates {
        let mut requests: Vec<(&str, &str)> = Vec::new();
        for candidate in candidates {
            requests.push((commit, &candidate.path));
            requests.extend(candidate.old_commit.map(|old_commit| (old_commit, candidate.path.as_str())));
        }
        let tree = ChangeSet::new(workspace)?;
        requests.sort_unstable();
        requests.dedup();
        match git::read_blobs(directory, &requests) {
            Ok(blobs) => {
                let blobs =
                    requests.into_iter().zip(blobs).filter_map(|(request, blob)| Some((request, blob?))).collect();
                committed.add_selection(&compare_with_commit(&tree, journal, timeline, commit, candidates, &blobs)?);
            }
            Err(error) => tracing::warn!(%error, "could not read the committed files"),
        }
    }
    Ok(committed)
}

/// `blobs` are by commit and path.
fn compare_with_commit(
    tree: &ChangeSet,
    journal: &Journal,
    timeline: &Timeline,
    commit: &str,
    candidates: &[Candidate],
    blobs: &HashMap<(&str, &str), Blob>,
) -> Result<Selection> {
    let mut committed = Selection::default();
    let mut edits: BTreeMap<EntryId, (&Blob, Vec<i64>)> = BTreeMap::new();
    for Candidate { step, path, old_commit } in candidates {
        let blob = blobs.get(&(commit, path));
        let old_blob = old_commit.and_then(|old_commit| blobs.get(&(old_commit, path)));
        // The commits since the step have not touched its file.
        if blob.map(|blob| &blob.id) == old_blob.map(|blob| &blob.id) {
            continue;
        }
        match blob {
            Some(blob) if step.is_edit() => edits.entry(step.entry_id).or_insert((blob, Vec::new())).1.push(step.id),
            Some(_) if !step.is_deletion() => committed.add_step(step.id),
            // A deletion that was followed by a creation at the same path is committed with it.
            Some(_) if timeline.get_layout().find_replacement(step.entry_id).is_some() => committed.add_step(step.id),
            None if step.is_deletion() => committed.add_step(step.id),
            _ => {}
        }
    }
    for (entry_id, (blob, step_ids)) in edits {
        let text = blob.bytes.as_deref().and_then(decode_text);
        match (text, FileHistory::new(timeline, journal, entry_id).replay_lines(step_ids[0])?) {
            (Some(text), Some(mut lines)) => {
                // The commit may have the lines as the agent wrote them, or as the user has reworded them since.
                let mut region_ids = lines.clone().list_regions_in(&text);
                let file = inspect_path(tree, &timeline.get_layout().get_path(entry_id))
                    .and_then(|(path, _)| tree.load_file(&path));
                if let Some(current_text) = file.as_ref().ok().and_then(|file| file.get_text()) {
                    lines.record_user_edits(current_text);
                    region_ids.extend(lines.list_regions_in(&text));
                }
                committed.add_selection(&Selection::from_regions(region_ids).filter_steps(step_ids));
            }
            _ => committed.add_selection(&Selection::from_steps(step_ids)),
        }
    }
    Ok(committed)
}
