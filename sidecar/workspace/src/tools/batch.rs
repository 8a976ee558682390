//! All the changes of one call, as one change set with one dialog. `write`, `create`, `move` and `delete` all use it.

pub(crate) mod change;
pub(super) mod planner;
pub(super) mod replacement;

mod action;
mod creation;
mod deletion;
mod draft;
mod edit;
mod files;
mod glob;
mod line_endings;
mod nearest_match;
mod relocation;
mod report;

use std::{fmt::Write, sync::Arc};

use self::{
    action::{Action, ActionSummary},
    report::{Report, describe_rejection},
};
use crate::{
    changes::{change_set::ChangeSet, operation::Operation},
    content::buffers::BufferText,
    error::{Result, ToolError, bail},
    paths::workspace_path::WorkspacePath,
    policy::approval::{Approval, ApprovalKind, ChangedText, FilePreview},
    tools::output::Output,
    workspace::Workspace,
};

/// Computed in full before any part of it is applied.
pub(super) struct Batch {
    changes: ChangeSet,
    steps: Vec<Step>,
    /// For the model.
    notes: Vec<String>,
    /// The paths of the files that the user rejected.
    rejected_paths: Vec<WorkspacePath>,
}

struct Step {
    /// A file keeps its index when it is moved.
    file_index: usize,
    action: Action,
    summary: ActionSummary,
}

impl Batch {
    fn new(changes: ChangeSet, actions: Vec<(usize, Action)>, notes: Vec<String>) -> Self {
        let protection = changes.get_workspace().get_policy().build_protection();
        let create_step = |(file_index, action): (usize, Action)| {
            let summary = action.build_summary(&protection);
            Step { file_index, action, summary }
        };
        Self { changes, steps: actions.into_iter().map(create_step).collect(), notes, rejected_paths: Vec::new() }
    }

    pub(super) fn get_changes(&self) -> &ChangeSet {
        &self.changes
    }

    /// Lists the tool that each step stands for.
    pub(super) fn list_tool_names(&self) -> impl Iterator<Item = &'static str> {
        self.steps.iter().map(|step| step.action.get_tool_name())
    }

    pub(super) fn has_warnings(&self) -> bool {
        self.steps.iter().any(|step| !step.summary.warnings.is_empty())
    }

    pub(super) fn has_rejected_files(&self) -> bool {
        !self.rejected_paths.is_empty()
    }

    pub(super) fn build_approval(&self) -> Approval {
        let mut steps: Vec<_> = self.steps.iter().collect();
        steps.sort_by_key(|step| step.file_index);
        let files: Vec<_> = steps.chunk_by(|step, next_step| step.file_index == next_step.file_index).collect();
        let mut approval = Approval::new(ApprovalKind::Change, format!("Change {} files", files.len()), String::new());
        for (file_steps, number) in files.iter().zip(1..) {
            let titles: Vec<_> = file_steps.iter().map(|step| step.summary.title.as_str()).collect();
            let title = titles.join(" · ");
            if files.len() == 1 {
                approval.title.clone_from(&title);
            } else {
                writeln!(approval.preview, "\n◆ {number}. {title}").ok();
            }
            let diff_start = approval.preview.len();
            for step in *file_steps {
                approval.preview.push_str(&step.action.get_preview());
                approval.warnings.extend(step.summary.warnings.iter().cloned());
            }
            approval.files.push(FilePreview {
                title,
                path: file_steps[0].action.get_first_path().get_workspace_path().clone(),
                diff_range: diff_start..approval.preview.len(),
                texts: find_changed_text(file_steps),
            });
        }
        approval.warnings.dedup();
        approval
    }

    /// Prepares the batch again, without the files at `rejected_indexes`. A file may have been edited, opened, closed or
    /// replaced with a link while the dialog was shown.
    pub(super) fn prepare_approved(self, workspace: &Workspace, rejected_indexes: &[usize]) -> Result<Self> {
        let (rejected_steps, approved_steps): (Vec<_>, Vec<_>) =
            self.steps.into_iter().partition(|step| rejected_indexes.contains(&step.file_index));
        if approved_steps.is_empty() {
            bail!("The user rejected every file, so nothing was done.");
        }
        let mut rejected_paths: Vec<_> =
            rejected_steps.iter().map(|step| step.action.get_first_path().get_workspace_path().clone()).collect();
        rejected_paths.dedup();
        let explain_failure = |error: ToolError| match &rejected_paths[..] {
            [] => error,
            paths => ToolError(format!(
                "{} The other changes fail without that, so nothing was done: {error}",
                describe_rejection(paths)
            )),
        };
        let mut changes = ChangeSet::new(workspace)?;
        let protection = workspace.get_policy().build_protection();
        let mut steps = Vec::new();
        for step in approved_steps {
            let action = step.action.add_again(&mut changes).map_err(explain_failure)?;
            if action.build_summary(&protection) != step.summary {
                let message = "The files changed while the user was deciding, so nothing was done. Look at them again.";
                return Err(explain_failure(ToolError(message.into())));
            }
            steps.push(Step { action, ..step });
        }
        Ok(Self { changes, steps, notes: self.notes, rejected_paths })
    }

    /// `apply` applies the change set, and returns the text of each buffer that the editor edited.
    pub(super) fn apply_with(self, apply: impl FnOnce(ChangeSet) -> Result<Vec<BufferText>>) -> Result<Output> {
        let workspace = self.changes.get_workspace().clone();
        let mut buffer_paths = Vec::new();
        for operation in self.changes.list_operations() {
            if matches!(operation, Operation::Edit(edit) if edit.buffer.is_some()) {
                buffer_paths.push(operation.get_path().to_absolute());
            }
        }
        let edited_buffers = buffer_paths.into_iter().zip(apply(self.changes)?).collect();
        let mut report = Report::new(&workspace, edited_buffers);
        for step in &self.steps {
            report.add_action(&step.action);
        }
        let mut output = report.into_output(&self.rejected_paths);
        for note in &self.notes {
            output.append_note(note);
        }
        Ok(output)
    }
}

/// Returns `None` if one of the `steps` of a file is a deletion, which only the diff shows.
fn find_changed_text(steps: &[&Step]) -> Option<Arc<ChangedText>> {
    let mut text = None;
    for step in steps {
        match &step.action {
            Action::Edit(edit) => text = ChangedText::from_texts(edit.get_old_text(), edit.get_new_text()),
            Action::Create(creation) => text = ChangedText::from_texts("", &creation.decode_content()),
            Action::Move(_) => {}
            Action::Delete(_) => return None,
        }
    }
    text
}
