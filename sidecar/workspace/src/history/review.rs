//! The net effect of some turns on the current files, as hunks. The user's own edits are excluded.

pub(super) mod builder;

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use schemars::JsonSchema;
use serde::Deserialize;

use self::builder::ReviewBuilder;
use crate::{
    changes::{journal::Journal, selection::Selection},
    error::{Result, bail},
    history::{committed::find_committed, timeline::Timeline},
    paths::workspace_path::WorkspacePath,
    text::{diff::DiffHunk, encoding::compute_sha256},
    workspace::Workspace,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReviewScope {
    /// The newest turn whose changes are not undone.
    Turn,
    Chat,
}

#[derive(Debug)]
pub struct FileChange {
    pub workspace_path: WorkspacePath,
    pub kind: ChangeKind,
    pub hunks: Vec<Hunk>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChangeKind {
    Edited,
    Created,
    Deleted,
    /// Deleted, and then created again.
    Replaced,
    /// An edited or created file that can no longer be read as text.
    Unreadable,
    Moved {
        from: WorkspacePath,
    },
}

#[derive(Debug)]
pub struct Hunk {
    /// It changes only when the hunk's own lines do. Equal hunks have different ids.
    pub id: String,
    /// In unified format. Empty for a move, and for a file with no text.
    pub text: String,
    /// Its first changed line in the file as it is now.
    pub line: usize,
    /// The indexes of its changed lines. A range is empty where lines were only removed.
    pub changed_lines: Vec<Range<usize>>,
    pub added: usize,
    pub removed: usize,
    pub(super) selection: Selection,
}

impl Hunk {
    fn new(selection: Selection, diff_hunks: Vec<DiffHunk>) -> Self {
        let text: String = diff_hunks.iter().map(|hunk| hunk.text.as_str()).collect();
        let changed_lines: String = text.split_inclusive('\n').filter(|line| line.starts_with(['+', '-'])).collect();
        Self {
            id: compute_sha256(&format!("{selection}\n{changed_lines}"))[..16].into(),
            text,
            line: diff_hunks.first().map_or(1, |hunk| hunk.line),
            changed_lines: diff_hunks.iter().flat_map(|hunk| hunk.changed_lines.clone()).collect(),
            added: diff_hunks.iter().map(|hunk| hunk.added).sum(),
            removed: diff_hunks.iter().map(|hunk| hunk.removed).sum(),
            selection,
        }
    }
}

/// Lists everything that the journal's current turn changed.
pub fn list_turn_changes(workspace: &Workspace, journal: &Journal) -> Result<Vec<FileChange>> {
    let timeline = Timeline::load_timeline(journal)?;
    ReviewBuilder::new(workspace, journal, &timeline, journal.get_turn_number(), Selection::default())?.list_changes()
}

/// What awaits review: the changes of a scope that are neither kept, reverted, undone nor committed.
pub struct PendingChanges {
    first_turn: u32,
    files: Vec<FileChange>,
    /// What is kept or committed.
    accepted: Selection,
}

impl PendingChanges {
    pub fn load_changes(workspace: &Workspace, journal: &Journal, scope: ReviewScope) -> Result<Self> {
        Self::from_timeline(workspace, journal, &Timeline::load_timeline(journal)?, scope)
    }

    pub(super) fn from_timeline(
        workspace: &Workspace,
        journal: &Journal,
        timeline: &Timeline,
        scope: ReviewScope,
    ) -> Result<Self> {
        let first_turn = match scope {
            ReviewScope::Turn => timeline.find_last_changed_turn().unwrap_or(0),
            ReviewScope::Chat => 0,
        };
        let mut accepted = journal.load_kept()?;
        let steps = timeline.list_steps();
        let steps = steps
            .filter(|step| step.turn >= first_turn && timeline.is_active(step) && !accepted.contains_step(step.id));
        let committed = find_committed(workspace, journal, timeline, steps)?;
        accepted.add_selection(&committed);
        let files = ReviewBuilder::new(workspace, journal, timeline, first_turn, accepted.clone())?.list_changes()?;
        Ok(Self { first_turn, files, accepted })
    }

    pub fn get_first_turn(&self) -> u32 {
        self.first_turn
    }

    pub fn list_files(&self) -> &[FileChange] {
        &self.files
    }

    pub(super) fn get_accepted(&self) -> &Selection {
        &self.accepted
    }

    pub(super) fn list_hunks(&self) -> impl Iterator<Item = (&FileChange, &Hunk)> {
        self.files.iter().flat_map(|file| file.hunks.iter().map(move |hunk| (file, hunk)))
    }

    /// Fails if one of the hunks no longer exists.
    pub(super) fn find_hunks(&self, hunk_ids: &[String]) -> Result<Vec<(&FileChange, &Hunk)>> {
        let hunks_by_id: HashMap<_, _> = self.list_hunks().map(|(file, hunk)| (&hunk.id, (file, hunk))).collect();
        let Some(hunks) = hunk_ids.iter().map(|id| hunks_by_id.get(id).copied()).collect() else {
            bail!("That hunk has changed since it was shown, so nothing was done.");
        };
        Ok(hunks)
    }

    /// Records that the user accepts these hunks, and removes them from `self`.
    pub fn keep_hunks(&mut self, journal: &Journal, hunk_ids: &[String]) -> Result<()> {
        let mut kept = Selection::default();
        for (_, hunk) in self.find_hunks(hunk_ids)? {
            kept.add_selection(&hunk.selection);
        }
        journal.add_kept(&kept)?;
        self.accepted.add_selection(&kept);
        let hunk_ids: HashSet<_> = hunk_ids.iter().collect();
        for file in &mut self.files {
            file.hunks.retain(|hunk| !hunk_ids.contains(&hunk.id));
        }
        self.files.retain(|file| !file.hunks.is_empty());
        Ok(())
    }
}
