//! The edit of one file's text.

use crate::{
    changes::change_set::ChangeSet,
    content::{disk, document::Document},
    error::{Result, bail},
    policy::access::CheckedPath,
    read_tracker::ShownFile,
    text::{
        diff::{LineDiff, check_line_count},
        encoding::compute_sha256,
        format::split_lines,
        notebook::is_notebook_path,
    },
};

pub(super) struct TextEdit {
    path: CheckedPath,
    /// Where the file is before the call, which differs from `path` after a move.
    disk_path: CheckedPath,
    old: String,
    new: String,
    /// The version of `old`.
    old_sha256: String,
    /// What the model knows of `new`. `None` if the user's later changes were merged into it.
    shown: Option<ShownFile>,
    preview: String,
    diff_stat: String,
}

/// Which lines the model must have been shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum RequiredLines {
    /// The call has the file's hash.
    None,
    /// Unless the file was read.
    Changed,
    All,
}

impl TextEdit {
    /// Adds the edit to `changes`. `shown` is what the model knows of the text of `document`.
    pub(super) fn add_to(
        changes: &mut ChangeSet,
        path: CheckedPath,
        document: Document,
        new: String,
        shown: &ShownFile,
        required_lines: RequiredLines,
    ) -> Result<Self> {
        check_line_count(document.get_text())?;
        check_line_count(&new)?;
        let old = document.get_text().to_owned();
        if required_lines == RequiredLines::All
            && let Some(index) = shown.get_read_lines().find_missing_index(0..split_lines(&old).count())
        {
            if is_notebook_path(path.get_relative_path()) {
                bail!("You have not read all the JSON of {path}, so it cannot be overwritten. Use `replacements`.");
            }
            bail!(
                "You have not been shown line {} of {path}, so it cannot be overwritten. Read all of it, or use \
                 `replacements`.",
                index + 1
            );
        }
        let diff = LineDiff::new(&old, &new);
        if required_lines == RequiredLines::Changed
            && !shown.is_read()
            && let Some(index) = shown.get_lines().find_missing_change(&diff)
        {
            bail!("You have not been shown line {} of {path}. Read the file, or search for `old` first.", index + 1);
        }
        let new_shown = shown.apply_diff(&diff, compute_sha256(&new));
        let (preview, diff_stat) = diff.format_unified();
        let disk_path = document.get_path().clone();
        changes.edit_text(&path, document, &new)?;
        Ok(Self {
            path,
            disk_path,
            old,
            new,
            old_sha256: shown.get_sha256().into(),
            shown: Some(new_shown),
            preview,
            diff_stat,
        })
    }

    /// Makes this edit end with the text of `later_edit`, so that the dialog has one diff for the file.
    pub(super) fn merge_edit(&mut self, later_edit: Self) {
        self.new = later_edit.new;
        self.shown = later_edit.shown;
        (self.preview, self.diff_stat) = LineDiff::new(&self.old, &self.new).format_unified();
    }

    /// Adds the approved hunks to `changes`, for the file as it is now. Only they and their context must be unchanged.
    pub(super) fn add_again(mut self, changes: &mut ChangeSet) -> Result<Self> {
        self.path = changes.get_workspace().get_policy().check_path(&self.path.to_requested_path())?;
        let document = changes.load_document(&self.path)?;
        if document.get_path().to_absolute() != self.disk_path.to_absolute() {
            bail!("{} is now another file than the one in the dialog, so nothing was done.", self.path);
        }
        if document.get_text() != self.old {
            let Some(merged) = LineDiff::new(&self.old, &self.new).reapply_to(document.get_text()) else {
                bail!(
                    "{} changed at the edited lines while the user was deciding, so nothing was done. Read it again.",
                    self.path
                );
            };
            self.new = merged;
            self.shown = None;
        }
        changes.edit_text(&self.path, document, &self.new)?;
        Ok(self)
    }

    pub(super) fn get_path(&self) -> &CheckedPath {
        &self.path
    }

    pub(super) fn get_old_sha256(&self) -> &str {
        &self.old_sha256
    }

    pub(super) fn get_old_text(&self) -> &str {
        &self.old
    }

    pub(super) fn get_new_text(&self) -> &str {
        &self.new
    }

    pub(super) fn get_shown_file(&self) -> Option<&ShownFile> {
        self.shown.as_ref()
    }

    pub(super) fn has_hard_links(&self) -> bool {
        disk::has_hard_links(&self.disk_path)
    }

    pub(super) fn get_preview(&self) -> &str {
        &self.preview
    }

    pub(super) fn get_diff_stat(&self) -> &str {
        &self.diff_stat
    }
}
