//! Turning the changes that a call asks for into actions, each checked against what the model was shown.

use std::collections::HashSet;

use crate::{
    changes::change_set::ChangeSet,
    content::{
        disk::{MAX_FILE_BYTES, Node},
        document::{Document, FileContent},
    },
    error::{Result, ToolError, bail},
    index::walk::WalkOptions,
    paths::relative_path::join_path,
    policy::access::CheckedPath,
    read_tracker::{ShownFile, View},
    text::{
        encoding::{check_hash, compute_sha256},
        notebook::is_notebook_path,
    },
    tools::{
        batch::{
            Batch,
            action::Action,
            change::{Change, ChangeKind, name_failed_change},
            creation::{Creation, check_content},
            deletion::Deletion,
            draft::{Draft, NotebookTarget},
            edit::{RequiredLines, TextEdit},
            files::PlannedFiles,
            glob::{check_matches_shown, find_glob_candidates},
            relocation::Relocation,
            replacement::{Replacement, Replacer, name_failed_replacement},
        },
        similar_paths::suggest_similar_paths,
    },
    workspace::Workspace,
};

/// Limits on all the changes of one call, which are held in memory and shown in one dialog.
const MAX_FILES: usize = 2000;
const MAX_EDITED_BYTES: usize = 128 << 20;

/// Computes `changes` in order. Changes nothing.
pub(in crate::tools) fn plan_changes(workspace: &Workspace, changes: &[Change]) -> Result<Batch> {
    let mut planner = Planner {
        workspace,
        changes: ChangeSet::new(workspace)?,
        files: PlannedFiles::default(),
        has_glob_edit: changes.iter().any(|change| matches!(change.kind, ChangeKind::GlobEdit { .. })),
        edited_byte_count: 0,
        notes: Vec::new(),
    };
    for change in changes {
        planner.add_change(change).map_err(|error| name_failed_change(change.index, error))?;
    }
    Ok(Batch::new(planner.changes, planner.files.into_actions(), planner.notes))
}

struct Planner<'a> {
    workspace: &'a Workspace,
    changes: ChangeSet,
    files: PlannedFiles,
    has_glob_edit: bool,
    edited_byte_count: usize,
    notes: Vec<String>,
}

impl Planner<'_> {
    fn add_change(&mut self, change: &Change) -> Result<()> {
        let policy = self.workspace.get_policy();
        let path = change.target.parse_path(self.workspace)?;
        let expected_sha256 = change.expected_sha256;
        let check_target = || self.files.check_links_kept(policy.check_path(&path)?);
        let check_entry = || self.files.check_links_kept(policy.check_entry(&path)?);
        match change.kind {
            ChangeKind::Edit(replacements) => self.add_edit(check_target()?, replacements, expected_sha256)?,
            ChangeKind::GlobEdit { glob, replacements } => {
                self.add_glob_edit(&check_target()?, glob, replacements, expected_sha256)?
            }
            ChangeKind::Write(content) if self.changes.is_occupied(&check_entry()?)? => {
                self.add_rewrite(check_target()?, content, expected_sha256)?
            }
            ChangeKind::Write(_) if expected_sha256.is_some() => {
                bail!("{path} does not exist, so expectedSha256 does not match. Omit it to create the file.")
            }
            ChangeKind::Create(content) | ChangeKind::Write(content) => {
                self.workspace.check_tool_enabled("create")?;
                let creation = Creation::add_to(&mut self.changes, check_entry()?, content)?;
                self.files.add_text_action(Action::Create(creation));
            }
            ChangeKind::Move(to) => {
                let to = self.files.check_links_kept(policy.check_entry(&to.parse_path(self.workspace)?)?)?;
                self.add_move(self.files.check_links_kept(policy.check_existing_entry(&path)?)?, to, expected_sha256)?
            }
            ChangeKind::Delete => {
                self.add_deletion(self.files.check_links_kept(policy.check_existing_entry(&path)?)?, expected_sha256)?
            }
        }
        if self.files.get_file_count() > MAX_FILES {
            bail!("One call may change at most {MAX_FILES} files. Use several calls.");
        }
        Ok(())
    }

    fn add_edit(
        &mut self,
        path: CheckedPath,
        replacements: &[Replacement],
        expected_sha256: Option<&str>,
    ) -> Result<()> {
        let in_file = |error| ToolError(format!("{path} was not edited. {error}"));
        let replacers = Replacer::compile_all(replacements).map_err(in_file)?;
        let document = self.load_document(&path)?;
        let shown = self.check_version(&path, &document, expected_sha256)?;
        let redactor = self.workspace.get_policy().get_file_redactor(&path.to_absolute());
        let target =
            if shown.get_view() == Some(View::Lines) { NotebookTarget::Json } else { NotebookTarget::CellsOrJson };
        let mut draft = Draft::new(path.get_relative_path(), document.get_text(), &redactor, target);
        draft.apply_all(&replacers).map_err(in_file)?;
        let Some(new) = draft.into_new_text().map_err(in_file)? else {
            bail!("The replacements leave {path} as it is.")
        };
        self.add_new_text(path, document, new, &shown, select_required_lines(expected_sha256))
    }

    fn add_rewrite(&mut self, path: CheckedPath, content: &str, expected_sha256: Option<&str>) -> Result<()> {
        check_content(content)?;
        let document = self.load_document(&path)?;
        let shown = self.check_version(&path, &document, expected_sha256)?;
        let redactor = self.workspace.get_policy().get_file_redactor(&path.to_absolute());
        let mut draft = Draft::new(path.get_relative_path(), document.get_text(), &redactor, NotebookTarget::Json);
        draft.replace_text(content);
        let Some(new) = draft.into_new_text()? else { bail!("{path} has that content already.") };
        self.add_new_text(path, document, new, &shown, RequiredLines::All)
    }

    /// A file need not have a match for each replacement, but each replacement must match in some file.
    fn add_glob_edit(
        &mut self,
        root: &CheckedPath,
        glob: &str,
        replacements: &[Replacement],
        expected_sha256: Option<&str>,
    ) -> Result<()> {
        let replacers = Replacer::compile_all(replacements)?;
        let changed_paths = self.files.list_changed_paths();
        let candidates = find_glob_candidates(&self.changes, root, glob, &replacers, changed_paths)?;
        self.notes.extend(candidates.notes);
        let mut has_matched = vec![false; replacers.len()];
        let mut has_changed = false;
        for path in candidates.paths {
            let FileContent::Text(document) = self.changes.load_file(&path)? else { continue };
            let in_file = |error| ToolError(format!("{path} was not edited. {error}"));
            let redactor = self.workspace.get_policy().get_file_redactor(&path.to_absolute());
            let mut draft = Draft::new(path.get_relative_path(), document.get_text(), &redactor, NotebookTarget::Cells);
            for (index, replacer) in replacers.iter().enumerate() {
                let outcome = draft.apply_replacer(replacer).map_err(|error| name_failed_replacement(index, error));
                has_matched[index] |= outcome.map_err(in_file)?;
            }
            let Some(new) = draft.into_new_text().map_err(in_file)? else { continue };
            self.workspace.check_tool_enabled("write")?;
            let shown = self.check_version(&path, &document, expected_sha256)?;
            if expected_sha256.is_none() && !is_notebook_path(path.get_relative_path()) {
                check_matches_shown(&path, &redactor.redact_text(document.get_text()), &replacers, &shown)?;
            }
            self.add_new_text(path, document, new, &shown, select_required_lines(expected_sha256))?;
            has_changed = true;
        }
        if let Some(index) = has_matched.iter().position(|has_matched| !has_matched) {
            return Err(name_failed_replacement(index, ToolError("`old` is in no file that `glob` selects.".into())));
        }
        if !has_changed {
            bail!("The replacements leave every file as it is.");
        }
        Ok(())
    }

    fn load_document(&self, path: &CheckedPath) -> Result<Document> {
        self.workspace.check_tool_enabled("write")?;
        self.changes.load_document(path).map_err(|error| suggest_similar_paths(self.workspace, path, error))
    }

    /// Fails unless `document`, which is the file at `path`, is the version that the model knows. Returns how much of it
    /// the model knows.
    fn check_version(
        &self,
        path: &CheckedPath,
        document: &Document,
        expected_sha256: Option<&str>,
    ) -> Result<ShownFile> {
        match self.files.find_text_action(path) {
            Some(Action::Edit(edit)) if let Some(shown) = edit.get_shown_file() => {
                if let Some(expected_sha256) = expected_sha256 {
                    check_hash(path, edit.get_old_sha256(), expected_sha256)?;
                }
                return Ok(shown.clone());
            }
            Some(Action::Create(creation)) => return Ok(ShownFile::from_whole_text(creation.get_sha256().into())),
            _ => {}
        }
        let sha256 = compute_sha256(document.get_text());
        if let Some(expected_sha256) = expected_sha256 {
            check_hash(path, &sha256, expected_sha256)?;
        }
        match self.workspace.get_read_tracker().find_file(&document.get_path().to_absolute()) {
            Some(shown) if shown.get_sha256() == sha256 => Ok(shown),
            // A hash that echo has not given out is from an earlier process, or from a script.
            _ if expected_sha256.is_some() || document.get_text().is_empty() => Ok(ShownFile::from_whole_text(sha256)),
            Some(_) => bail!("{path} has changed since you were shown it, so nothing was done. Read it again."),
            None => bail!(
                "You have not been shown {path}, so nothing was done. Read it first. For `replacements`, a search that \
                 matches the lines is enough."
            ),
        }
    }

    fn add_new_text(
        &mut self,
        path: CheckedPath,
        document: Document,
        new: String,
        shown: &ShownFile,
        required_lines: RequiredLines,
    ) -> Result<()> {
        if self.files.find_text_action(&path).is_none() {
            self.edited_byte_count += new.len().max(document.get_text().len());
        }
        if self.edited_byte_count > MAX_EDITED_BYTES {
            bail!("One call may edit files of at most {} MiB in total. Use several calls.", MAX_EDITED_BYTES >> 20);
        }
        let edit = TextEdit::add_to(&mut self.changes, path.clone(), document, new, shown, required_lines)?;
        match self.files.find_text_action_mut(&path) {
            Some(Action::Edit(earlier_edit)) => earlier_edit.merge_edit(edit),
            Some(Action::Create(creation)) => creation.replace_content(self.changes.load_file(&path)?.to_content()),
            _ => self.files.add_text_action(Action::Edit(edit)),
        }
        Ok(())
    }

    fn add_move(&mut self, from: CheckedPath, to: CheckedPath, expected_sha256: Option<&str>) -> Result<()> {
        self.workspace.check_tool_enabled("move")?;
        // A move loses no text, so the model need not have been shown it.
        if expected_sha256.is_some() {
            self.check_if_text_file(&from, expected_sha256)?;
        }
        let mut searchable_paths = HashSet::new();
        if self.has_glob_edit
            && let Ok(files) =
                self.workspace.walk_files(&from, WalkOptions { recursive: true, ..WalkOptions::default() })
        {
            for batch in &files.batches {
                searchable_paths
                    .extend(batch.list_entries().map(|entry| join_path(batch.get_directory(), &entry.name)));
            }
        }
        self.files.add_relocation(Relocation::add_to(&mut self.changes, from, to)?, &searchable_paths);
        Ok(())
    }

    fn add_deletion(&mut self, path: CheckedPath, expected_sha256: Option<&str>) -> Result<()> {
        self.workspace.check_tool_enabled("delete")?;
        self.changes.check_no_unsaved_tab(&path)?;
        let shown = self.check_if_text_file(&path, expected_sha256)?;
        if expected_sha256.is_none() && shown.is_some_and(|shown| !shown.is_read()) {
            bail!("You have not read {path}, so it was not deleted. Read it first.");
        }
        self.files.add_deletion(Deletion::add_to(&mut self.changes, path)?);
        Ok(())
    }

    /// [`Self::check_version`] for an entry of any type. Returns `None` unless `read` could show it as text.
    fn check_if_text_file(&self, path: &CheckedPath, expected_sha256: Option<&str>) -> Result<Option<ShownFile>> {
        if let Some((Node::File { .. }, ..=MAX_FILE_BYTES)) = self.changes.read_node_and_size(path)?
            && let FileContent::Text(document) = self.changes.load_file(path)?
        {
            return self.check_version(path, &document, expected_sha256).map(Some);
        }
        Ok(None)
    }
}

fn select_required_lines(expected_sha256: Option<&str>) -> RequiredLines {
    if expected_sha256.is_some() { RequiredLines::None } else { RequiredLines::Changed }
}
