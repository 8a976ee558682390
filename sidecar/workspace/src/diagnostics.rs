//! The errors and warnings that the editor's language servers and linters report, as an agent may see them.

use std::{
    collections::HashMap,
    path::PathBuf,
    thread,
    time::{Duration, Instant},
};

use crate::{
    content::buffers::{Diagnostic, DiagnosticReport},
    error::Result,
    paths::workspace_path::WorkspacePath,
    text::{escape::escape_to_single_line, format::truncate_end},
    workspace::Workspace,
};

pub const NO_DIAGNOSTICS_SOURCE: &str =
    "There are no diagnostics, because neither the LSP nor the SublimeLinter package is running.";
const MAX_MESSAGE_BYTES: usize = 300;
/// No event says that a server has finished, so its results count as final once they have been the same for this long.
const STABLE_DURATION: Duration = Duration::from_secs(1);
const WAIT_TIMEOUT: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A diagnostic in a file that the agent may read. Errors sort first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    is_warning: bool,
    path: WorkspacePath,
    line: u64,
    message: String,
}

impl Problem {
    pub fn get_path(&self) -> &WorkspacePath {
        &self.path
    }

    pub(crate) fn get_severity(&self) -> &'static str {
        if self.is_warning { "warning" } else { "error" }
    }

    pub(crate) fn to_json(&self) -> serde_json::Value {
        serde_json::json!({
            "root": self.path.root.to_string(), "path": self.path.path, "line": self.line,
            "severity": self.get_severity(), "message": self.message,
        })
    }
}

/// Returns one line for each of the first `max_count` of `problems`, and the number of the others.
pub fn format_problems(problems: &[Problem], max_count: usize) -> String {
    let format_line = |problem: &Problem| {
        format!("{}:{} {}: {}\n", problem.path, problem.line, problem.get_severity(), problem.message)
    };
    let mut text: String = problems.iter().take(max_count).map(format_line).collect();
    if problems.len() > max_count {
        text += &format!("[{} more.]\n", problems.len() - max_count);
    }
    text
}

/// Returns the problems of all shared files, or `None` if the editor has no source of them.
pub fn list_problems(workspace: &Workspace) -> Result<Option<Vec<Problem>>> {
    let report = workspace.get_buffers().read_diagnostics(Vec::new())?;
    Ok((!report.sources.is_empty()).then(|| convert_diagnostics(workspace, &report.diagnostics)))
}

/// Drops those outside the roots or in denied files. A message may quote paths and code, so it is redacted.
pub(crate) fn convert_diagnostics(workspace: &Workspace, diagnostics: &[Diagnostic]) -> Vec<Problem> {
    let redactor = workspace.get_policy().get_redactor();
    let mut workspace_paths = HashMap::new();
    let mut problems = Vec::new();
    for Diagnostic { path, line, is_error, message } in diagnostics {
        let workspace_path =
            workspace_paths.entry(path).or_insert_with(|| workspace.get_policy().find_workspace_path(path));
        let Some(path) = workspace_path.clone() else { continue };
        let message = workspace.redact_paths(message);
        let message = escape_to_single_line(&truncate_end(&redactor.redact_text(&message), MAX_MESSAGE_BYTES));
        problems.push(Problem { is_warning: !is_error, path, line: *line, message });
    }
    problems.sort();
    problems.dedup();
    problems
}

/// The diagnostics of some open files from before an edit.
pub(crate) struct DiagnosticBaseline {
    report: DiagnosticReport,
}

impl DiagnosticBaseline {
    /// Returns `None` if nothing checks any of `editor_paths`. The edit then waits for nothing.
    pub(crate) fn read_baseline(workspace: &Workspace, editor_paths: Vec<PathBuf>) -> Option<Self> {
        if editor_paths.is_empty() || workspace.check_tool_enabled("diagnostics").is_err() {
            return None;
        }
        let report = workspace.get_buffers().read_diagnostics(editor_paths).ok()?;
        (!report.checked_paths.is_empty()).then_some(Self { report })
    }

    /// Waits for the results of the edit that was made at `edit_time`, and returns the errors that it has added.
    pub(crate) fn wait_for_new_errors(
        self,
        workspace: &Workspace,
        edit_time: Instant,
        is_cancelled: impl Fn() -> bool,
    ) -> Vec<Problem> {
        let deadline = Instant::now() + WAIT_TIMEOUT;
        let mut diagnostics = self.report.diagnostics.clone();
        let mut change_time = edit_time;
        while let Ok(report) = workspace.get_buffers().read_diagnostics(self.report.checked_paths.clone()) {
            if report.diagnostics != diagnostics {
                diagnostics = report.diagnostics;
                change_time = Instant::now();
            }
            if change_time.elapsed() >= STABLE_DURATION || Instant::now() >= deadline || is_cancelled() {
                break;
            }
            thread::sleep(POLL_INTERVAL);
        }
        // An edit shifts lines, so errors are compared by their files and messages.
        let mut old_counts = HashMap::new();
        for diagnostic in &self.report.diagnostics {
            *old_counts.entry((diagnostic.path.clone(), diagnostic.message.clone())).or_insert(0) += 1;
        }
        diagnostics.retain(|diagnostic| {
            let old_count = old_counts.entry((diagnostic.path.clone(), diagnostic.message.clone())).or_insert(0);
            *old_count -= 1;
            diagnostic.is_error && *old_count < 0
        });
        convert_diagnostics(workspace, &diagnostics)
    }
}
