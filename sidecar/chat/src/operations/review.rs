//! Reviewing a chat's changes one hunk at a time.

use std::path::PathBuf;

use echo_workspace::{ChangeKind, FileChange, Hunk, PendingChanges, ReviewScope, Workspace, truncate_end};

use crate::{
    api::{
        command::{ChatCommand, FileAccess},
        handle::ChatHandle,
        response::{FileMarks, Mark, Review, ReviewHunk},
    },
    error::{Result, run_blocking},
    operations::changes::format_heading,
    references::format_line_reference,
};

/// Each mark takes time on the editor's main thread. The review has the further hunks.
const MAX_MARKS_PER_FILE: usize = 300;
const MAX_REMOVED_LINES: usize = 30;
const MAX_LINE_BYTES: usize = 200;

/// Keeps the hunks `kept_hunk_ids`, and returns what then awaits review.
pub(crate) async fn build_review(chat: ChatHandle, scope: ReviewScope, kept_hunk_ids: Vec<String>) -> Result<Review> {
    let access = chat.get_file_access().await?;
    run_blocking(move || {
        let mut changes = PendingChanges::load_changes(&access.workspace, &access.journal, scope)?;
        if !kept_hunk_ids.is_empty() {
            changes.keep_hunks(&access.journal, &kept_hunk_ids)?;
            chat.send_command(ChatCommand::HunksKept);
        }
        let mut review = format_review(&access, &changes);
        let dropped_notice = access.journal.describe_dropped_turns(changes.get_first_turn())?;
        if review.hunks.is_empty() {
            review.text.push_str("Nothing is left to review.\n");
        }
        if let Some(notice) = dropped_notice {
            review.text.extend([&notice, "\n"]);
        }
        Ok(review)
    })
    .await
}

fn format_review(access: &FileAccess, changes: &PendingChanges) -> Review {
    let mut review = Review { text: String::new(), hunks: Vec::new() };
    let mut row = 0;
    for file in changes.list_files() {
        let editor_path = access.workspace.get_roots().get_editor_path(&file.workspace_path).ok();
        let path = editor_path.filter(|_| file.kind != ChangeKind::Deleted);
        let mut title = format!("◆ {}\n", format_heading(file));
        for hunk in &file.hunks {
            // Only the first hunk of a file gets the title.
            let text = format!("{}{}\n", std::mem::take(&mut title), hunk.text);
            let label = file.workspace_path.format_label();
            review.hunks.push(ReviewHunk {
                id: hunk.id.clone(),
                row,
                file: label,
                path: path.clone(),
                line: hunk.line,
                reference: format_hunk_reference(&access.workspace, file, hunk),
            });
            row += text.matches('\n').count();
            review.text.push_str(&text);
        }
    }
    review
}

fn format_hunk_reference(workspace: &Workspace, file: &FileChange, hunk: &Hunk) -> String {
    let end = hunk.changed_lines.last().map_or(0, |lines| lines.end);
    format_line_reference(workspace, &file.workspace_path, hunk.line - 1..end)
}

/// Returns the marks of each of `paths`, which are as the editor has them.
pub(crate) async fn list_marks(chat: ChatHandle, paths: Vec<PathBuf>) -> Result<Vec<FileMarks>> {
    let FileAccess { workspace, journal, .. } = chat.get_file_access().await?;
    run_blocking(move || {
        let changes = PendingChanges::load_changes(&workspace, &journal, ReviewScope::Chat)?;
        let build_file_marks = |path: &PathBuf| {
            let workspace_path = workspace.get_policy().find_workspace_path(path)?;
            let has_text = |file: &&FileChange| {
                matches!(file.kind, ChangeKind::Edited | ChangeKind::Created | ChangeKind::Replaced)
            };
            let file =
                changes.list_files().iter().filter(has_text).find(|file| file.workspace_path == workspace_path)?;
            Some(FileMarks { marks: build_marks(&workspace, file, &workspace.read_text(&workspace_path).ok()?) })
        };
        Ok(paths.iter().map(|path| build_file_marks(path).unwrap_or_default()).collect())
    })
    .await
}

fn build_marks(workspace: &Workspace, file: &FileChange, text: &str) -> Vec<Mark> {
    let mut line_offsets = vec![0];
    for line in text.split_inclusive('\n') {
        line_offsets.push(line_offsets[line_offsets.len() - 1] + line.chars().count());
    }
    let get_offset = |line_index: usize| line_offsets[line_index.min(line_offsets.len() - 1)];
    let build_mark = |hunk: &Hunk| {
        let removed_lines = hunk.text.lines().filter_map(|line| line.strip_prefix('-')).take(MAX_REMOVED_LINES);
        Mark {
            id: hunk.id.clone(),
            spans: hunk.changed_lines.iter().map(|lines| (get_offset(lines.start), get_offset(lines.end))).collect(),
            label: format!("+{} −{}", hunk.added, hunk.removed),
            removed_lines: removed_lines.map(|line| truncate_end(line, MAX_LINE_BYTES).into()).collect(),
            reference: format_hunk_reference(workspace, file, hunk),
        }
    };
    file.hunks.iter().filter(|hunk| !hunk.changed_lines.is_empty()).take(MAX_MARKS_PER_FILE).map(build_mark).collect()
}
