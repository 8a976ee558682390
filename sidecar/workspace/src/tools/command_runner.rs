//! Running a command: where it runs, whether it needs approval, and what is recorded around it.

use std::{collections::HashSet, path::PathBuf, thread};

use crate::{
    changes::{journal::Journal, step::Step},
    commands::{output_text::OutputPager, sandbox_policy::Confinement, shell_command::ShellCommand, tracker::Tracker},
    content::buffers::OpenFile,
    enforcer::PolicyEnforcer,
    error::{Result, ToolError, bail},
    paths::workspace_path::WorkspacePath,
    policy::{
        approval::{Approval, CommandChoices, Decision},
        permissions::Permission,
        prefix::CommandPrefix,
    },
    text::{escape::escape_to_single_line, format::truncate_end},
    tools::{
        command_changes::{ChangeRecorder, format_paths},
        command_report::{build_finished_output, build_started_output},
        context::CallContext,
        output::{Output, get_page_bytes},
    },
    workspace::Workspace,
};

/// Each file without a backup needs a mount to be read-only. With more of them, a sandboxed command asks instead.
const MAX_READ_ONLY_FILES: usize = 2000;

#[derive(PartialEq, Eq)]
enum Isolation {
    Sandbox,
    /// For plan mode.
    ReadOnlySandbox,
    /// The call has `sandbox: false`.
    Declined,
    /// Has the reason why there is no sandbox.
    Unavailable(ToolError),
}

/// A command that may run once it is allowed or approved. Preparing it changes nothing in the roots.
pub(super) struct PreparedCommand<'a> {
    enforcer: &'a PolicyEnforcer,
    workspace: Workspace,
    command: ShellCommand,
    isolation: Isolation,
    /// An error if the roots cannot be scanned. There is then no sandbox and no undo.
    tracker: Result<Tracker>,
    files_without_backup: Vec<(WorkspacePath, PathBuf)>,
    unsaved_tabs: Vec<UnsavedTab>,
}

struct UnsavedTab {
    file: OpenFile,
    path: WorkspacePath,
    has_agent_edit: bool,
}

impl<'a> PreparedCommand<'a> {
    pub(super) fn new(
        enforcer: &'a PolicyEnforcer,
        workspace: Workspace,
        command: ShellCommand,
        context: &dyn CallContext,
    ) -> Result<Self> {
        let is_planning = enforcer.is_planning();
        enforcer.check_not_read_only_worker()?;
        if command.get_reason_to_leave().is_some() {
            enforcer.check_writes_allowed()?;
        }
        if command.is_background() {
            enforcer.get_commands().get_jobs().check_capacity()?;
        }
        let mut sandbox_check = None;
        let tracker = thread::scope(|scope| {
            if command.get_reason_to_leave().is_none() {
                scope.spawn(|| sandbox_check = Some(enforcer.get_commands().check_sandbox(&workspace)));
            }
            Tracker::begin_tracking(&workspace, !is_planning, || context.is_cancelled())
        });
        // Without a scan, the denied files are unknown and cannot be hidden.
        let isolation = match sandbox_check.map(|outcome| tracker.as_ref().map_err(Clone::clone).and(outcome)) {
            None => Isolation::Declined,
            Some(Ok(())) if is_planning => Isolation::ReadOnlySandbox,
            Some(Ok(())) => Isolation::Sandbox,
            Some(Err(reason)) if is_planning => {
                bail!("Plan mode allows commands only in the sandbox, which is unavailable: {reason}")
            }
            Some(Err(reason)) => Isolation::Unavailable(reason),
        };
        let files_without_backup =
            tracker.as_ref().ok().filter(|_| !is_planning).map_or_default(Tracker::list_files_without_backup);
        let unsaved_tabs = list_unsaved_tabs(enforcer, &workspace);
        Ok(Self { enforcer, workspace, command, isolation, tracker, files_without_backup, unsaved_tabs })
    }

    fn is_sandboxed(&self) -> bool {
        matches!(self.isolation, Isolation::Sandbox | Isolation::ReadOnlySandbox)
    }

    /// Whether the approval of `other` holds for this command too.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.command.get_grant_key() == other.command.get_grant_key() && self.is_sandboxed() == other.is_sandboxed()
    }

    pub(super) fn needs_approval(&self) -> Result<bool> {
        let could_lose_files = self.is_sandboxed() && self.files_without_backup.len() > MAX_READ_ONLY_FILES;
        // A test that ran without the agent's edit would mislead both the agent and the user.
        if could_lose_files || self.unsaved_tabs.iter().any(|tab| tab.has_agent_edit) {
            return Ok(true);
        }
        let script = self.command.get_script();
        if let Some(worker_policy) = self.enforcer.get_worker_policy() {
            return Ok(!(self.is_sandboxed() && worker_policy.allows_command(script)));
        }
        let permissions = self.workspace.get_permissions();
        let is_allowed = permissions.allows_script(self.command.get_directory().get_root().get_path(), script)?
            || self.is_sandboxed()
                && (self.enforcer.get_grants().has_command(&self.command.get_grant_key())
                    || permissions.allows_sandboxed()?);
        Ok(!is_allowed)
    }

    pub(super) fn build_approval(&self) -> Approval {
        let mut approval = self.command.build_approval(&self.workspace, self.is_sandboxed());
        let warnings = &mut approval.warnings;
        if let Isolation::Unavailable(reason) = &self.isolation {
            warnings.push(format!("The sandbox is unavailable: {}", escape_to_single_line(&reason.0)));
        }
        if !self.is_sandboxed() {
            warnings.push("It can read your secrets, use the network and change anything that you can.".into());
        }
        if let Some(reason) = self.command.get_reason_to_leave().filter(|reason| !reason.trim().is_empty()) {
            warnings.push(format!("The agent's reason: {}", escape_to_single_line(&truncate_end(reason, 300))));
        }
        if let Err(error) = &self.tracker {
            warnings.push(format!("What it changes cannot be undone. {error}"));
        } else if !self.files_without_backup.is_empty() {
            let labels = format_paths(self.files_without_backup.iter().map(|(path, _)| path.format_label()));
            warnings.push(format!("Too large to back up, so a change to these cannot be undone: {labels}"));
        }
        if !self.unsaved_tabs.is_empty() {
            let labels = format_paths(self.unsaved_tabs.iter().map(|tab| tab.path.format_label()));
            warnings.push(format!("It will not see the unsaved changes in {labels}."));
        }
        approval.command_choices = CommandChoices {
            accepts_grant: self.is_sandboxed(),
            permission: self.suggest_permission(),
            can_save_files: !self.unsaved_tabs.is_empty(),
        };
        approval
    }

    fn suggest_permission(&self) -> Option<Permission> {
        match self.enforcer.get_worker_policy() {
            Some(_) => None,
            None if self.is_sandboxed() => Some(Permission::Sandboxed),
            None => CommandPrefix::suggest_prefix(self.command.get_script()).map(Permission::Prefix),
        }
    }

    /// Does what the user chose in the dialog besides approving.
    pub(super) fn apply_decision(&self, decision: &Decision) -> Result<()> {
        self.enforcer.get_commands().clear_unsaved_edits();
        match decision {
            Decision::Grant(_) => self.enforcer.get_grants().grant_command(self.command.get_grant_key()),
            Decision::Remember if let Some(permission) = self.suggest_permission() => {
                self.workspace.get_permissions().add_permission(&permission)?;
            }
            Decision::SaveAndApprove => {
                // The user may have typed, saved or closed a tab while the dialog was open.
                for tab in list_unsaved_tabs(self.enforcer, &self.workspace) {
                    if self.unsaved_tabs.iter().any(|listed_tab| listed_tab.file.buffer == tab.file.buffer) {
                        self.workspace.get_buffers().edit_buffer(
                            tab.file.buffer,
                            tab.file.version,
                            Vec::new(),
                            true,
                        )?;
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// `is_approved` says whether the user has seen the dialog, with its list of the files that have no backup.
    pub(super) fn run_command(
        self,
        is_approved: bool,
        journal: Option<&Journal>,
        context: &dyn CallContext,
    ) -> Result<Output> {
        let commands = self.enforcer.get_commands();
        let confinement = self.build_confinement(is_approved);
        let change_id = journal.map(|journal| journal.record_start(self.describe_step())).transpose()?;
        let job = commands.start_job(&self.workspace, &self.command, confinement.as_ref())?;
        let read_only_paths = confinement.map(|confinement| confinement.read_only_paths);
        let tracker = self.tracker.ok().filter(|_| self.isolation != Isolation::ReadOnlySandbox);

        let mut output = if job.is_background() {
            if let Some(tracker) = tracker {
                commands.watch_job(tracker, read_only_paths);
            }
            build_started_output(&job)
        } else {
            // The bearer token is kept out of the transcript too. Other credentials are redacted only for the model.
            let token_redactor = self.workspace.get_policy().get_redactor().without_formats();
            let show_output = |text: &str| context.show_output(&token_redactor.redact_text(text));
            let ending = job.stream_until_end(show_output, || context.is_cancelled());
            let report = tracker.map_or_default(|tracker| {
                ChangeRecorder::new(journal, context).record_command(tracker, job.is_sandboxed())
            });
            let page = OutputPager::new(&self.workspace, &job, get_page_bytes(&self.workspace)).read_summary(0)?;
            let mut output = build_finished_output(&job, commands.get_jobs(), &ending?, page);
            report.append_to(&mut output);
            output
        };
        if let (Some(journal), Some(change_id)) = (journal, change_id) {
            // The command has had its effect, so it must not be reported as failed.
            journal.complete_change(change_id).ok();
        }
        match self.isolation {
            Isolation::Unavailable(_) => output.append_note("The sandbox is unavailable, so it ran outside."),
            Isolation::ReadOnlySandbox if output.has_failed => {
                output.append_note("In plan mode the roots are read-only.")
            }
            _ => {}
        }
        if !self.unsaved_tabs.is_empty() {
            let paths = format_paths(self.unsaved_tabs.iter().map(|tab| &tab.path));
            output.append_note(&format!("The command did not see the unsaved changes in {paths}."));
        }
        Ok(output)
    }

    fn build_confinement(&self, is_approved: bool) -> Option<Confinement<'_>> {
        let tracker = self.tracker.as_ref().ok().filter(|_| self.is_sandboxed())?;
        let mut read_only_paths = HashSet::new();
        if !is_approved {
            read_only_paths.extend(self.files_without_backup.iter().map(|(_, path)| path.clone()));
        }
        // Nothing could put a job's change back before an agent or another program reads the file.
        if self.command.is_background() {
            read_only_paths.extend(tracker.list_protected_entries());
        }
        let is_read_only = self.isolation == Isolation::ReadOnlySandbox;
        Some(Confinement { snapshots: tracker.get_snapshots(), is_read_only, read_only_paths })
    }

    fn describe_step(&self) -> Step {
        let script = self.workspace.redact_paths(self.command.get_script());
        let description = format!("run {}", escape_to_single_line(&truncate_end(&script, 160)));
        match (&self.tracker, self.is_sandboxed()) {
            (Ok(_), true) => Step::Command { description },
            (Ok(_), false) => {
                Step::Irreversible { description: format!("{description} (outside the project's files)") }
            }
            (Err(_), _) => Step::Irreversible { description },
        }
    }
}

fn list_unsaved_tabs(enforcer: &PolicyEnforcer, workspace: &Workspace) -> Vec<UnsavedTab> {
    let mut tabs = Vec::new();
    for (file, real_path) in workspace.get_tabs().list_open_tabs().unwrap_or_default().into_tabs() {
        if file.dirty
            && let Some(path) = workspace.get_policy().find_workspace_path(&file.path)
        {
            tabs.push(UnsavedTab { file, path, has_agent_edit: enforcer.get_commands().has_unsaved_edit(&real_path) });
        }
    }
    tabs
}
