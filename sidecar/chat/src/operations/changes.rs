//! The summary of what a turn changed in the files.

use std::fmt::Write;

use echo_workspace::{ChangeKind, FileChange, Journal, Workspace, format_count};

use crate::error::Result;

const MAX_LISTED_ITEMS: usize = 20;

pub(crate) fn summarize_turn(workspace: &Workspace, journal: &Journal) -> Result<Option<String>> {
    let files = echo_workspace::list_turn_changes(workspace, journal)?;
    if files.is_empty() {
        return Ok(None);
    }
    let lines: Vec<_> = files.iter().map(format_summary_line).collect();
    Ok(Some(format!("Changed {}:{}", format_count(lines.len(), "file", "files"), format_list(&lines))))
}

fn format_summary_line(file: &FileChange) -> String {
    if file.kind != ChangeKind::Edited {
        return format_heading(file);
    }
    let added: usize = file.hunks.iter().map(|hunk| hunk.added).sum();
    let removed: usize = file.hunks.iter().map(|hunk| hunk.removed).sum();
    format!("{}:{}  +{added} −{removed}", file.workspace_path.format_label(), file.hunks[0].line)
}

pub(super) fn format_heading(file: &FileChange) -> String {
    let label = file.workspace_path.format_label();
    match &file.kind {
        ChangeKind::Edited => label,
        ChangeKind::Created => format!("{label}  created"),
        ChangeKind::Deleted => format!("{label}  deleted"),
        ChangeKind::Replaced => format!("{label}  replaced"),
        ChangeKind::Unreadable => format!("{label}  changed, now unreadable"),
        ChangeKind::Moved { from } => format!("{label}  moved from {}", from.format_label()),
    }
}

/// One item a line, each after a line break.
pub(super) fn format_list(items: &[String]) -> String {
    let mut text: String = items.iter().take(MAX_LISTED_ITEMS).map(|item| format!("\n{item}")).collect();
    if items.len() > MAX_LISTED_ITEMS {
        write!(text, "\nand {} more", items.len() - MAX_LISTED_ITEMS).ok();
    }
    text
}
