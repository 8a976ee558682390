//! The wording of an undo, a revert or a redo, for the user and for the agent.

use std::fmt::Write;

use echo_workspace::{RestoreRequest, UndoReport, format_count};

use crate::operations::changes::format_list;

/// Returns the verb for `request`, in the present and in the past tense.
fn get_verbs(request: &RestoreRequest, report: &UndoReport) -> (&'static str, &'static str) {
    match request {
        _ if report.cancels_revert => ("Undo the revert of", "Undid the revert of"),
        RestoreRequest::Redo => ("Redo", "Redid"),
        RestoreRequest::Revert { .. } => ("Revert", "Reverted"),
        _ => ("Undo", "Undid"),
    }
}

fn describe_subject(report: &UndoReport) -> String {
    let when = if report.is_earlier_turn { " from an earlier turn" } else { "" };
    format!("the changes to {}{when}", format_count(report.files.len(), "file", "files"))
}

fn append_list(text: &mut String, heading: &str, items: &[String]) {
    if !items.is_empty() {
        write!(text, "\n{heading}:{}", format_list(items)).ok();
    }
}

/// For a report that is applied.
pub(super) fn describe_result(request: &RestoreRequest, report: &UndoReport) -> String {
    let (_, verb) = get_verbs(request, report);
    let mut text = format!("{verb} {}.{}", describe_subject(report), format_list(&report.files));
    append_list(&mut text, "Conflicts, left as they are", &report.conflicts);
    append_list(&mut text, "Nothing to change in", &report.already_restored);
    append_list(&mut text, "Not covered", &report.not_covered);
    text
}

/// For a report that needs the user's consent.
pub(super) fn format_question(request: &RestoreRequest, report: &UndoReport) -> String {
    if report.files.is_empty() {
        return "Skip these changes? No file would be changed".into();
    }
    format!("{} {} anyway?", get_verbs(request, report).0, describe_subject(report))
}

/// Says what would happen, for a report that is not applied.
pub(super) fn describe_plan(report: &UndoReport) -> String {
    let mut text = report.warnings.join("\n");
    append_list(&mut text, "Conflicts, which would be left as they are", &report.conflicts);
    append_list(&mut text, "Nothing to change in", &report.already_restored);
    append_list(&mut text, "These files would be changed", &report.files);
    text.trim_start().into()
}

pub(super) fn build_agent_notes(request: &RestoreRequest, report: &UndoReport) -> Vec<String> {
    let action = match request {
        RestoreRequest::Revert { .. } => {
            return report.reverted_hunks.iter().map(|hunk| format!("The user reverted {hunk}")).collect();
        }
        _ if report.files.is_empty() => return Vec::new(),
        _ if report.cancels_revert => "restored the reverted changes",
        RestoreRequest::Redo => "restored one turn's changes",
        _ => "undid one turn's changes",
    };
    vec![format!("The user {action} to:{}", format_list(&report.files))]
}
