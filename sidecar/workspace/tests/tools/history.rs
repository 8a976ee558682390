//! Review, revert, undo and redo.

#[cfg(unix)]
mod commands;
mod git;
mod model;
mod review;
mod roots;
mod transactions;
mod undo;

use echo_workspace::*;
use serde_json::json;

use crate::fixture::Project;

fn create_numbered_text() -> String {
    (1..=30).map(|number| format!("line {number}.\n")).collect()
}

impl Project {
    fn create_file(&self, path: &str, content: &str) -> Result<Output> {
        self.call_tool("create", json!({"path": path, "content": content}))
    }

    fn move_entry(&self, path: &str, to: &str) -> Result<Output> {
        self.call_tool("move", json!({"path": path, "to": to}))
    }

    /// Applies `request` only if it needs no consent.
    fn try_restore(&self, request: RestoreRequest) -> Result<UndoReport> {
        restore_files(&self.enforcer, &self.journal, &request, || false, UndoReport::is_routine)
    }

    /// Applies `request` as if the user had consented.
    fn force_restore(&self, request: RestoreRequest) -> Result<UndoReport> {
        restore_files(&self.enforcer, &self.journal, &request, || false, |_| true)
    }

    /// Asserts that `request` needs no consent. Returns the changed files.
    #[track_caller]
    pub(crate) fn restore_files(&self, request: RestoreRequest) -> Vec<String> {
        let report = self.try_restore(request).unwrap();
        assert!(report.is_applied, "{report:?}");
        report.files
    }

    /// Asserts that `request` needs consent, and changes nothing without it.
    #[track_caller]
    fn expect_question(&self, request: RestoreRequest) -> UndoReport {
        let expected = self.snapshot_tree();
        let report = self.try_restore(request).unwrap();
        assert!(!report.is_applied, "{report:?}");
        assert!(self.snapshot_tree() == expected);
        report
    }

    fn load_review(&self) -> PendingChanges {
        PendingChanges::load_changes(&self.enforcer.load_workspace().unwrap(), &self.journal, ReviewScope::Chat)
            .unwrap()
    }

    fn list_change_kinds(&self) -> Vec<(String, ChangeKind)> {
        let review = self.load_review();
        review.list_files().iter().map(|file| (file.workspace_path.format_label(), file.kind.clone())).collect()
    }

    fn list_hunk_ids(&self) -> Vec<String> {
        self.load_review().list_files().iter().flat_map(|file| &file.hunks).map(|hunk| hunk.id.clone()).collect()
    }

    /// Returns the added and the removed lines of each hunk, joined by spaces.
    fn list_changed_lines(&self) -> Vec<String> {
        let join_lines =
            |hunk: &Hunk| Vec::from_iter(hunk.text.lines().filter(|line| line.starts_with(['+', '-']))).join(" ");
        self.load_review().list_files().iter().flat_map(|file| &file.hunks).map(join_lines).collect()
    }

    fn keep_hunk(&self, index: usize) {
        self.load_review().keep_hunks(&self.journal, &self.list_hunk_ids()[index..=index]).unwrap();
    }

    fn select_hunk(&self, index: usize) -> RestoreRequest {
        create_revert(&self.list_hunk_ids()[index..=index])
    }

    /// Reverts the first hunk until none is left.
    #[track_caller]
    fn revert_each_hunk(&self) {
        while !self.list_hunk_ids().is_empty() {
            self.restore_files(self.select_hunk(0));
        }
    }
}

fn create_revert(hunk_ids: &[String]) -> RestoreRequest {
    RestoreRequest::Revert { scope: ReviewScope::Chat, hunk_ids: hunk_ids.into() }
}
