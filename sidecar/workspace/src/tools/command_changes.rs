//! Recording what a command or the background jobs changed, and asking about the protected files among it.

use std::{collections::BTreeSet, fmt::Display};

use serde_json::json;

use crate::{
    changes::{apply::record_executed_operations, journal::Journal, operation::Operation, step::Step},
    commands::{
        Commands, JobWatch,
        observation::Observation,
        protected::{WithheldChanges, remove_foreign_changes},
        tracker::{Tracker, lock_shared_roots},
    },
    error::Result,
    paths::workspace_path::WorkspacePath,
    policy::{approval::Decision, permit::WritePermit},
    text::format::truncate_end,
    tools::{context::CallContext, output::Output},
    workspace::Workspace,
};

const MAX_LISTED_PATHS: usize = 20;

#[derive(Default)]
pub(super) struct ChangeReport {
    changed_files: BTreeSet<WorkspacePath>,
    /// Sentences for the model.
    notes: Vec<String>,
    has_rejection: bool,
    has_irreversible_change: bool,
}

impl ChangeReport {
    pub(super) fn into_notes(self) -> Vec<String> {
        self.notes
    }

    pub(super) fn append_to(self, output: &mut Output) {
        if !self.changed_files.is_empty() {
            output.append_note(&format!("Changed: {}", format_paths(self.changed_files.iter())));
        }
        for note in &self.notes {
            output.append_note(note);
        }
        let files = self.changed_files.iter().map(|file| json!({"root": file.root.to_string(), "path": file.path}));
        output.result["changedFiles"] = files.collect();
        if self.has_rejection {
            output.summary.push_str(", protected files put back");
        }
        if self.has_irreversible_change {
            output.summary.push_str(", not all undoable");
        }
    }
}

/// Lists the first few of `paths`, and counts the others.
pub(super) fn format_paths(mut paths: impl Iterator<Item = impl Display>) -> String {
    let labels: Vec<_> = paths.by_ref().take(MAX_LISTED_PATHS).map(|path| path.to_string()).collect();
    let omitted_count = paths.count();
    let text = truncate_end(&labels.join(", "), 700).into_owned();
    if omitted_count == 0 { text } else { format!("{text} and {omitted_count} more") }
}

pub(super) struct ChangeRecorder<'a> {
    journal: Option<&'a Journal>,
    context: &'a dyn CallContext,
    report: ChangeReport,
}

impl<'a> ChangeRecorder<'a> {
    pub(super) fn new(journal: Option<&'a Journal>, context: &'a dyn CallContext) -> Self {
        Self { journal, context, report: ChangeReport::default() }
    }

    /// The command has had its effect, so a failure here becomes a note and does not fail the call.
    pub(super) fn record_command(mut self, tracker: Tracker, is_sandboxed: bool) -> ChangeReport {
        let workspace = tracker.get_workspace().clone();
        let outcome = tracker.observe_changes(is_sandboxed).and_then(|(mut observation, permit)| {
            let mut withheld = None;
            if is_sandboxed {
                withheld = WithheldChanges::withhold_changes(&workspace, &mut observation, false, &permit);
            }
            self.record_observation(&workspace, observation, permit);
            withheld.map_or(Ok(()), |withheld| self.ask_about_withheld(&workspace, withheld, "The command"))
        });
        self.finish_report(outcome)
    }

    /// Covers the time since the last call. If the user rejects a change to a protected file, all jobs are stopped.
    pub(super) fn record_jobs(mut self, workspace: &Workspace, commands: &Commands) -> ChangeReport {
        let mut outcome = self.record_job_watch(workspace, commands, true);
        if self.report.has_rejection && commands.has_job_watch() {
            commands.stop_all_jobs();
            self.report.notes.push("The background jobs were stopped.".into());
            // A job may have made its change again while the dialog was open.
            outcome = outcome.and(self.record_job_watch(workspace, commands, false));
        }
        self.finish_report(outcome)
    }

    fn record_job_watch(&mut self, workspace: &Workspace, commands: &Commands, should_ask: bool) -> Result<()> {
        let begin_tracker = || Tracker::begin_tracking(workspace, true, || false);
        let Some(JobWatch { tracker, read_only_paths }) = commands.renew_job_watch(begin_tracker) else {
            return Ok(());
        };
        let workspace = tracker.get_workspace().clone();
        let (mut observation, permit) = tracker.observe_changes(read_only_paths.is_some())?;
        let mut withheld = None;
        if let Some(read_only_paths) = read_only_paths {
            remove_foreign_changes(&mut observation, &read_only_paths);
            withheld = WithheldChanges::withhold_changes(&workspace, &mut observation, true, &permit);
        }
        self.record_observation(&workspace, observation, permit);
        let author = "A background job, or another program,";
        withheld.filter(|_| should_ask).map_or(Ok(()), |withheld| self.ask_about_withheld(&workspace, withheld, author))
    }

    fn record_observation(&mut self, workspace: &Workspace, observation: Observation, _permit: WritePermit) {
        let Observation { operations, lost_files, old_heads, tabs, .. } = observation;
        for operation in operations.iter().filter(|operation| !operation.is_on_directory()) {
            self.report.changed_files.insert(operation.get_path().get_workspace_path().clone());
            // Sublime reloads a tab only when it gets the focus, and an edit or an undo needs its text to be current.
            if !matches!(operation, Operation::Delete { .. }) {
                for tab in tabs.list_tabs_of(operation.get_path()).iter().filter(|tab| !tab.dirty) {
                    workspace.get_tabs().reload_tab(tab).ok();
                }
            }
        }
        if let Err(error) = record_executed_operations(workspace, self.journal, operations, &old_heads) {
            self.add_irreversible(format!("The changes could not be recorded. {error}"));
        }
        if !lost_files.is_empty() {
            self.add_irreversible(format!(
                "Denied, too large, unreadable or moved with ignored files, so not undoable: {}",
                format_paths(lost_files.iter())
            ));
            self.report.changed_files.extend(lost_files);
        }
    }

    fn ask_about_withheld(&mut self, workspace: &Workspace, withheld: WithheldChanges, author: &str) -> Result<()> {
        let paths: Vec<_> = withheld.list_paths().cloned().collect();
        let user_note = match self.context.request_approval(&withheld.build_approval(author)) {
            Decision::Reject(note) => note,
            _ => {
                withheld.apply_approved(workspace, self.journal, &lock_shared_roots(workspace, || false)?)?;
                self.report.changed_files.extend(paths);
                return Ok(());
            }
        };
        self.report.has_rejection = true;
        let mut note =
            format!("The user did not approve the changes to {}, so they were put back.", format_paths(paths.iter()));
        if !user_note.trim().is_empty() {
            note.push_str(&format!(" Their note: {user_note}"));
        }
        self.report.notes.push(note);
        for failure in withheld.list_failures() {
            self.add_irreversible(format!("A protected file could not be put back: {failure}"));
        }
        Ok(())
    }

    /// Tells the model now, and the user when they undo the turn.
    fn add_irreversible(&mut self, description: String) {
        if let Some(journal) = self.journal {
            let step = Step::Irreversible { description: description.clone() };
            journal.record_start(step).and_then(|change_id| journal.complete_change(change_id)).ok();
        }
        self.report.has_irreversible_change = true;
        self.report.notes.push(description);
    }

    fn finish_report(mut self, outcome: Result<()>) -> ChangeReport {
        if let Err(error) = outcome {
            self.add_irreversible(format!("Not all changes could be recorded or made again. {error}"));
        }
        self.report
    }
}
