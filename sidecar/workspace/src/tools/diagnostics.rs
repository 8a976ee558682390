//! `diagnostics`.

use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    content::disk,
    diagnostics::{NO_DIAGNOSTICS_SOURCE, Problem, convert_diagnostics, format_problems},
    error::Result,
    paths::links::resolve_links_or_keep,
    policy::access::CheckedPath,
    text::format::format_count,
    tools::{
        file_search::resolve_scopes,
        output::Output,
        tool::{Effect, PreparedQuery, QueryTool, Tool},
    },
    workspace::Workspace,
};

const MAX_PROBLEMS: usize = 100;

/// Get the errors and warnings of the editor's language servers and linters. They mostly check only open files.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct DiagnosticsTool {
    root: Option<String>,
    /// A file or folder. Default: all.
    path: Option<String>,
}

impl Tool for DiagnosticsTool {
    const NAME: &str = "diagnostics";

    fn describe_subject(&self) -> String {
        self.path.clone().unwrap_or_default()
    }

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Query(self)
    }
}

impl QueryTool for DiagnosticsTool {
    fn prepare_query<'a>(&'a self, workspace: &'a Workspace) -> Result<PreparedQuery<'a>> {
        let scopes = resolve_scopes(workspace, self.root.as_deref(), self.path.as_deref().unwrap_or_default())?;
        Ok(Box::new(move || list_diagnostics(workspace, &scopes)))
    }
}

fn list_diagnostics(workspace: &Workspace, scopes: &[CheckedPath]) -> Result<Output> {
    let mut report = workspace.get_buffers().read_diagnostics(Vec::new())?;
    let is_in_scope = |path: &Path| {
        let real_path = resolve_links_or_keep(path);
        scopes.iter().any(|scope| real_path.starts_with(scope.to_absolute()))
    };
    report.diagnostics.retain(|diagnostic| is_in_scope(&diagnostic.path));
    let problems = convert_diagnostics(workspace, &report.diagnostics);
    let checked_count = report.checked_paths.iter().filter(|path| is_in_scope(path)).count();
    let text = if report.sources.is_empty() {
        format!("{NO_DIAGNOSTICS_SOURCE} Use `run` for the project's own checks.")
    } else if !problems.is_empty() {
        format_problems(&problems, MAX_PROBLEMS)
    } else if checked_count == 0 {
        let subject = if scopes.iter().all(disk::is_directory) { "any file there" } else { "this file" };
        format!(
            "No server or linter has {subject}, as they check only open files. Use `run` for the project's own checks."
        )
    } else {
        format!(
            "No problems in {}. A check may lag behind an edit.",
            format_count(checked_count, "open file", "open files")
        )
    };
    let diagnostics: Vec<_> = problems.iter().take(MAX_PROBLEMS).map(Problem::to_json).collect();
    let result =
        json!({"diagnostics": diagnostics, "sources": report.sources, "truncated": problems.len() > MAX_PROBLEMS});
    Ok(Output::new(result, text, format_count(problems.len(), "problem", "problems")))
}
