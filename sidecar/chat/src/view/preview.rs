//! One file of an approval, as an editor shows it in a tab.

use std::path::PathBuf;

use echo_workspace::{Approval, Workspace, escape_invisible_characters};
use schemars::JsonSchema;
use serde::Serialize;

/// Its text is printable.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Preview {
    pub title: String,
    pub warnings: Vec<String>,
    /// `None` for a request that is not about a file.
    pub path: Option<PathBuf>,
    /// The unified diff, or the whole request.
    pub diff: String,
    /// `None` if only `diff` shows the change faithfully.
    pub comparison: Option<Comparison>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Comparison {
    pub old: String,
    pub new: String,
    /// The first row of `new` that differs, from 0.
    pub row: usize,
    pub hunk_count: usize,
}

impl Preview {
    /// Shows all of `approval` if it has no file at `file_index`.
    pub(crate) fn new(workspace: &Workspace, approval: &Approval, file_index: usize) -> Self {
        let warnings = approval.warnings.iter().map(|warning| escape_invisible_characters(warning)).collect();
        let Some(file) = approval.files.get(file_index) else {
            let title = escape_invisible_characters(&approval.title);
            return Self { title, warnings, path: None, diff: approval.to_string(), comparison: None };
        };
        let title = escape_invisible_characters(&file.title);
        let diff = escape_invisible_characters(&approval.preview[file.diff_range.clone()]);
        let comparison = file.texts.as_ref().map(|texts| {
            let common_lines = texts.old.split_inclusive('\n').zip(texts.new.split_inclusive('\n'));
            Comparison {
                old: texts.old.clone(),
                new: texts.new.clone(),
                row: common_lines.take_while(|(old_line, new_line)| old_line == new_line).count(),
                hunk_count: diff.lines().filter(|line| line.starts_with("@@")).count(),
            }
        });
        let path = workspace.get_roots().get_editor_path(&file.path).ok();
        Self { diff: format!("◆ {title}\n{diff}"), title, warnings, path, comparison }
    }
}
