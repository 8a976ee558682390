//! The contents that one file has had, and the content that a restore gives it.

use std::collections::BTreeSet;

use echo_store::{Content, ContentHash};

use crate::{
    changes::{journal::Journal, selection::Selection},
    content::document::FileContent,
    error::{Result, ToolError, bail},
    history::{
        layout::EntryId,
        line_history::LineHistory,
        timeline::{Author, RestoreKind, Revision, Timeline, apply_restore},
    },
    text::encoding::{decode_text, encode_edited_text, encode_with_encoding_of},
};

pub(super) enum RestoredContent {
    Changed(Content),
    /// The selected steps cancel each other.
    NoEffect,
    /// Something else has already given the file this content.
    AlreadyRestored,
}

pub(super) struct FileHistory<'a> {
    timeline: &'a Timeline,
    journal: &'a Journal,
    entry_id: EntryId,
    revisions: &'a [Revision],
}

impl<'a> FileHistory<'a> {
    pub(super) fn new(timeline: &'a Timeline, journal: &'a Journal, entry_id: EntryId) -> Self {
        Self { timeline, journal, entry_id, revisions: timeline.list_revisions(entry_id) }
    }

    /// Returns the hash of the content that the file had when echo last changed or deleted it.
    pub(super) fn find_last_hash(&self) -> Option<ContentHash> {
        self.revisions.iter().rev().find_map(|revision| revision.after.or(revision.before))
    }

    /// Returns the lines since `first_step_id`, as echo last left them. Returns `None` if a version is binary.
    pub(super) fn replay_lines(&self, first_step_id: i64) -> Result<Option<LineHistory>> {
        let is_earlier =
            |revision: &&Revision| !matches!(revision.author, Author::Turn { step_id } if step_id >= first_step_id);
        let mut lines = LineHistory::default();
        let mut inactive = Selection::default();
        let mut current_hash = None;
        for revision in self.revisions.iter().skip_while(is_earlier) {
            if let Some(hash) = revision.before.filter(|_| revision.before != current_hash) {
                let Some(text) = self.load_text(hash)? else { return Ok(None) };
                lines.record_user_edits(&text);
            }
            if let Author::Restore { index } = revision.author {
                let restore = &self.timeline.list_restores()[index];
                inactive = apply_restore(inactive, &self.narrow_selection(&restore.selection), restore.kind);
                lines.switch_regions(|region_id| !inactive.contains_region(region_id));
            }
            current_hash = revision.after;
            let Some(hash) = revision.after else { continue };
            let Some(text) = self.load_text(hash)? else { return Ok(None) };
            match revision.author {
                Author::Turn { step_id } => lines.record_step(step_id, &text, revision.before.is_none()),
                Author::Restore { .. } => lines.record_user_edits(&text),
            }
        }
        Ok(Some(lines))
    }

    fn load_text(&self, hash: ContentHash) -> Result<Option<String>> {
        Ok(decode_text(&self.journal.load_content(hash)?).map(String::from))
    }

    /// Returns the part of `selection` that concerns this file's content.
    fn narrow_selection(&self, selection: &Selection) -> Selection {
        let content_steps = self.timeline.list_steps_of(self.entry_id).filter(|step| step.writes_content());
        selection.filter_steps(content_steps.map(|step| step.id))
    }

    /// Returns `current` after a restore of `selection`. Fails on a conflict, naming the file as `label`.
    pub(super) fn restore_content(
        &self,
        current: &FileContent,
        selection: &Selection,
        kind: RestoreKind,
        label: &str,
    ) -> Result<RestoredContent> {
        let selection = self.narrow_selection(selection);
        let Some(&first_step_id) = selection.list_affected_steps().first() else {
            return Ok(RestoredContent::NoEffect);
        };
        match self.restore_by_hash(current, &selection, first_step_id, kind)? {
            Some(restored) => Ok(restored),
            None => self.restore_by_lines(current, &selection, first_step_id, kind, label),
        }
    }

    /// Decides without a diff if `current` is a recorded version. Returns `None` otherwise.
    fn restore_by_hash(
        &self,
        current: &FileContent,
        selection: &Selection,
        first_step_id: i64,
        kind: RestoreKind,
    ) -> Result<Option<RestoredContent>> {
        let current_hash = current.to_content().get_hash();
        let last_hash = self.find_last_hash();
        if !current.is_unsaved()
            && let Some(hash) = self.find_recorded_version(selection)
        {
            if Some(hash) == last_hash {
                return Ok(Some(RestoredContent::NoEffect));
            } else if Some(current_hash) == last_hash {
                return Ok(Some(RestoredContent::Changed(self.journal.load_content(hash)?)));
            } else if current_hash == hash {
                return Ok(Some(RestoredContent::AlreadyRestored));
            }
        }
        if kind != RestoreKind::Undo {
            return Ok(None);
        }
        // The file is as the selected edits left it, whatever has happened to it in between.
        if !current.is_unsaved()
            && let Some((before, after)) = self.find_span(selection)
            && current_hash == after
            && before != after
        {
            return Ok(Some(RestoredContent::Changed(self.journal.load_content(before)?)));
        }
        Ok(self.is_reset_before(current_hash, first_step_id).then_some(RestoredContent::AlreadyRestored))
    }

    fn restore_by_lines(
        &self,
        current: &FileContent,
        selection: &Selection,
        first_step_id: i64,
        kind: RestoreKind,
        label: &str,
    ) -> Result<RestoredContent> {
        let Some(current_text) = current.get_text() else { bail!("{label} has changed since, and is a binary file.") };
        let Some(mut lines) = self.replay_lines(first_step_id)? else { bail!("{label} was edited since.") };
        let inactive = apply_restore(self.narrow_selection(self.timeline.get_inactive()), selection, kind);
        let should_be_active = |region_id| !inactive.contains_region(region_id);

        let mut expected_lines = lines.clone();
        expected_lines.switch_regions(should_be_active);
        let has_effect = expected_lines.get_text() != lines.get_text();
        if has_effect && expected_lines.get_text() == current_text {
            return Ok(RestoredContent::AlreadyRestored);
        }
        lines.record_user_edits(current_text);
        // Removing only the agent's remaining lines would leave fragments, as after a formatter has run.
        let removes_creation = kind != RestoreKind::Redo
            && self
                .timeline
                .list_steps_of(self.entry_id)
                .any(|step| step.is_creation() && selection.contains_step(step.id));
        if removes_creation && lines.is_creation_reworded() {
            bail!("{label} was edited since, in the same lines. Delete it yourself if you do not need it.");
        }
        // A revert does what its hunk showed, which includes the user's rewording of the same lines.
        if !lines.switch_regions(should_be_active) && has_effect && kind != RestoreKind::Revert {
            bail!("{label} was edited since, in the same lines.");
        }
        if lines.get_text() == current_text {
            return Ok(if has_effect { RestoredContent::AlreadyRestored } else { RestoredContent::NoEffect });
        }
        if current.is_unsaved() {
            return Ok(RestoredContent::Changed(Content::new(lines.get_text().into())));
        }
        Ok(RestoredContent::Changed(self.encode_text(current.to_content(), lines.get_text(), label)?))
    }

    /// Returns the content with which a restore of `selection` recreates the deleted file. Returns `None` if that would
    /// drop lines that the user had written among the agent's.
    pub(super) fn restore_deleted_content(
        &self,
        selection: &Selection,
        kind: RestoreKind,
        label: &str,
    ) -> Result<Option<Content>> {
        let selection = self.narrow_selection(selection);
        if let Some(hash) = self.find_recorded_version(&selection) {
            return self.journal.load_content(hash).map(Some);
        }
        let last_content = self.load_last_content()?;
        let Some(mut lines) = self.replay_lines(0)? else { return Ok(Some(last_content)) };
        let inactive = apply_restore(self.narrow_selection(self.timeline.get_inactive()), &selection, kind);
        if !lines.switch_regions(|region_id| !inactive.contains_region(region_id)) && kind != RestoreKind::Redo {
            return Ok(None);
        }
        self.encode_text(last_content, lines.get_text(), label).map(Some)
    }

    /// Whether something else, such as `git stash`, has set the file back to `hash`, a version from before `step_id`.
    pub(super) fn is_reset_before(&self, hash: ContentHash, step_id: i64) -> bool {
        let is_earlier =
            |revision: &&Revision| matches!(revision.author, Author::Turn { step_id: id } if id <= step_id);
        Some(hash) != self.find_last_hash()
            && self.revisions.iter().filter(is_earlier).any(|revision| revision.before == Some(hash))
    }

    pub(super) fn load_last_content(&self) -> Result<Content> {
        self.find_last_hash().map_or(Ok(Content::default()), |hash| self.journal.load_content(hash))
    }

    /// Returns the hashes before and after the edits of `selection`, if nothing else changed the file between them.
    pub(super) fn find_span(&self, selection: &Selection) -> Option<(ContentHash, ContentHash)> {
        let is_selected = |revision: &&Revision| match revision.author {
            Author::Turn { step_id } => selection.contains_step(step_id),
            Author::Restore { .. } => false,
        };
        let revisions: Vec<_> = self.revisions.iter().filter(is_selected).collect();
        let is_continuous = revisions.array_windows().all(|[earlier, later]| earlier.after == later.before);
        if !is_continuous || revisions.iter().any(|revision| revision.is_unsaved) {
            return None;
        }
        Some((revisions.first()?.before?, revisions.last()?.after?))
    }

    /// Returns the version that differs from the last one by exactly the steps of `selection`, if there is one. This
    /// needs no diff, and works for any bytes.
    fn find_recorded_version(&self, selection: &Selection) -> Option<ContentHash> {
        let mut differing_steps = selection.list_whole_steps()?;
        for revision in self.list_contiguous_revisions() {
            let switched_steps = match revision.author {
                Author::Turn { .. } if revision.after.is_none() => BTreeSet::new(),
                Author::Turn { step_id } => BTreeSet::from([step_id]),
                Author::Restore { index } => {
                    self.narrow_selection(&self.timeline.list_restores()[index].selection).list_whole_steps()?
                }
            };
            differing_steps = &differing_steps ^ &switched_steps;
            match (differing_steps.is_empty(), revision.before, revision.author) {
                (true, Some(hash), _) => return Some(hash),
                (true, None, Author::Turn { .. }) => return Some(ContentHash::from_bytes(&[])),
                _ => {}
            }
        }
        None
    }

    /// Lists the newest revisions between which nothing else changed the file, newest first.
    fn list_contiguous_revisions(&self) -> impl Iterator<Item = &Revision> {
        let mut expected_hash = self.find_last_hash();
        self.revisions.iter().rev().take_while(move |revision| {
            let is_continuous = revision.after.is_none() || expected_hash.is_none() || revision.after == expected_hash;
            if revision.before.is_some() || revision.after.is_some() {
                expected_hash = revision.before;
            }
            is_continuous && !revision.is_unsaved
        })
    }

    /// Returns `text` in the encoding of `template`, the current bytes. An earlier version with the same text is reused.
    fn encode_text(&self, mut template: Content, text: &str, label: &str) -> Result<Content> {
        if self.find_last_hash() == Some(template.get_hash()) {
            let hashes: Vec<_> = self.list_contiguous_revisions().filter_map(|revision| revision.before).collect();
            for hash in hashes.into_iter().rev() {
                let content = self.journal.load_content(hash)?;
                if decode_text(&content).as_deref() == Some(text) {
                    return Ok(content);
                }
            }
        }
        let mut earlier_contents = self.list_earlier_contents();
        // An empty file does not show which line ending and encoding it had.
        if template.is_empty() {
            template = earlier_contents.find(|content| !content.is_empty()).unwrap_or(template);
        }
        let bytes = encode_edited_text(&template, text)
            .map_err(|problem| ToolError(format!("{label} cannot be restored. {problem}")))?;
        // ASCII does not show which encoding the restored characters had.
        if template.is_ascii()
            && !bytes.is_ascii()
            && let Some(earlier_content) = earlier_contents.find(|content| !content.is_ascii())
            && let Some(bytes) = encode_with_encoding_of(&earlier_content, &String::from_utf8_lossy(&bytes))
        {
            return Ok(Content::new(bytes));
        }
        Ok(Content::new(bytes))
    }

    /// Newest first. Each is loaded when it is reached.
    fn list_earlier_contents(&self) -> impl Iterator<Item = Content> {
        let revisions = self.revisions.iter().rev().filter(|revision| !revision.is_unsaved);
        revisions.filter_map(|revision| self.journal.load_content(revision.before?).ok())
    }
}
