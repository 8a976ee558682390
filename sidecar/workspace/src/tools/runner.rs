//! Runs a call of any tool. A call is checked, prepared, approved, recorded, applied and redacted, in that order.

use std::time::Instant;

use crate::{
    changes::{
        apply::{Attribution, apply_changes},
        journal::Journal,
        operation::Operation,
        recovery::lock_directories,
        step::Step,
    },
    diagnostics::{DiagnosticBaseline, format_problems},
    enforcer::PolicyEnforcer,
    error::{Result, ToolError, bail},
    policy::{
        approval::{Approval, ApprovalKind, Decision},
        permit::WritePermit,
    },
    text::format::truncate_end,
    tools::{
        batch::{
            Batch,
            change::{Change, name_failed_change},
            planner::plan_changes,
        },
        call::Call,
        command_changes::{ChangeRecorder, ChangeReport},
        command_report::append_command_outcome,
        command_runner::PreparedCommand,
        context::CallContext,
        instruction_notes::append_instruction_notes,
        output::{MAX_PAGE_BYTES, Output},
        redaction::redact_outcome,
        tool::{ChangeTool, CommandTool, Effect, JobAction, QueryTool, Task},
    },
    workspace::Workspace,
};

const MAX_NEW_ERRORS: usize = 10;

pub struct ToolRunner<'a> {
    enforcer: &'a PolicyEnforcer,
    journal: Option<&'a Journal>,
    context: &'a dyn CallContext,
}

impl<'a> ToolRunner<'a> {
    /// Without a `journal`, changes cannot be undone.
    pub fn new(enforcer: &'a PolicyEnforcer, journal: Option<&'a Journal>, context: &'a dyn CallContext) -> Self {
        Self { enforcer, journal, context }
    }

    /// Credentials in the result, or in the error, are redacted.
    pub fn run_call(&self, call: &Call) -> Result<Output> {
        let outcome = match call.get_effect() {
            Effect::Query(tool) => self.run_query(call, tool),
            Effect::Change(tool) => self.run_after_jobs(|| self.run_change(call, tool)),
            Effect::Command(tool) => self.run_after_jobs(|| self.run_command(tool)),
            Effect::Job(action) => self.run_job_action(call, action),
            Effect::Task(task) => self.run_task(task),
        };
        redact_outcome(self.enforcer.get_environment(), outcome)
    }

    /// Records what the background jobs have changed since the last call, and asks about protected files. Returns notes
    /// for the model. A chat calls this at both ends of a turn.
    pub fn record_job_changes(&self) -> Vec<String> {
        self.build_job_report().into_notes()
    }

    fn build_job_report(&self) -> ChangeReport {
        let commands = self.enforcer.get_commands();
        match commands.has_job_watch().then(|| self.enforcer.load_workspace()) {
            Some(Ok(workspace)) => ChangeRecorder::new(self.journal, self.context).record_jobs(&workspace, commands),
            _ => ChangeReport::default(),
        }
    }

    /// The journal must have a job's change to a file before the next change to it.
    fn run_after_jobs(&self, run: impl FnOnce() -> Result<Output>) -> Result<Output> {
        let notes = self.record_job_changes();
        let mut output = run()?;
        if !notes.is_empty() {
            output.append_note(&notes.join(" "));
        }
        Ok(output)
    }

    fn run_job_action(&self, call: &Call, action: &dyn JobAction) -> Result<Output> {
        let workspace = self.check_call_allowed(call)?;
        let mut output = action.run_action(&workspace, self.enforcer.get_commands().get_jobs(), self.context)?;
        self.build_job_report().append_to(&mut output);
        Ok(output)
    }

    fn run_query(&self, call: &Call, tool: &dyn QueryTool) -> Result<Output> {
        let workspace = self.check_call_allowed(call)?;
        let run_query = tool.prepare_query(&workspace)?;
        if needs_approval(&workspace, call.get_tool_name()) {
            let title = format!("Allow {}", call.get_description());
            self.request_approval(&Approval::new(ApprovalKind::Read, title, tool.format_preview()))?;
        }
        let mut output = run_query()?;
        append_instruction_notes(&workspace, &mut output);
        Ok(output)
    }

    fn run_change(&self, call: &Call, tool: &dyn ChangeTool) -> Result<Output> {
        let changes = tool.list_changes()?;
        let post_command = tool.build_post_command();
        let (mut workspace, mut permit) = self.lock_targets(call, &changes)?;
        if let Some(command) = &post_command {
            let outcome = workspace.check_tool_enabled("run").and_then(|()| command.prepare_command(&workspace));
            outcome
                .map_err(|error| ToolError(format!("No file was changed, because postCommand cannot run: {error}")))?;
        }
        let mut batch = plan_changes(&workspace, &changes)?;
        if !self.is_batch_granted(&batch, &workspace) {
            // Other writers must not wait for as long as the dialog is open.
            drop(permit);
            let rejected_indexes = self.request_batch_approval(&batch.build_approval())?;
            (workspace, permit) = self.lock_targets(call, &changes)?;
            batch = batch.prepare_approved(&workspace, &rejected_indexes)?;
        }
        self.check_not_cancelled()?;
        let has_rejected_files = batch.has_rejected_files();
        let baseline = DiagnosticBaseline::read_baseline(&workspace, batch.get_changes().list_edited_tab_paths());
        let mut output = self.apply_batch(call, batch, permit)?;
        let edit_time = Instant::now();
        append_instruction_notes(&workspace, &mut output);
        match post_command {
            Some(_) if has_rejected_files => output.append_note("postCommand was not run, because of that rejection."),
            Some(command) => append_command_outcome(&mut output, self.run_command(&*command)),
            None => {}
        }
        let new_errors = baseline.map_or_default(|baseline| {
            baseline.wait_for_new_errors(&workspace, edit_time, || self.context.is_cancelled())
        });
        if !new_errors.is_empty() {
            output.append_note("The editor reports new errors:");
            output.text.push_str(&format_problems(&new_errors, MAX_NEW_ERRORS));
        }
        Ok(output)
    }

    /// Returns the indexes of the files that the user rejected.
    fn request_batch_approval(&self, approval: &Approval) -> Result<Vec<usize>> {
        let (rejected_indexes, grant) = match self.request_approval(approval)? {
            Decision::Grant(scope) => (Vec::new(), Some(scope)),
            Decision::ApproveExcept { rejected_indexes, grant } => (rejected_indexes, grant),
            _ => (Vec::new(), None),
        };
        if let Some(scope) = grant.filter(|scope| approval.accepts_grant(*scope)) {
            self.enforcer.get_grants().grant_edits(scope);
        }
        Ok(rejected_indexes)
    }

    /// Releases `permit`, so that other writers need not wait for a command that follows.
    fn apply_batch(&self, call: &Call, batch: Batch, permit: WritePermit) -> Result<Output> {
        for operation in batch.get_changes().list_operations() {
            if matches!(operation, Operation::Edit(edit) if edit.is_unsaved()) {
                self.enforcer.get_commands().add_unsaved_edit(operation.get_path().to_absolute());
            }
        }
        batch.apply_with(|changes| {
            let workspace = changes.get_workspace().clone();
            let is_undoable = changes.is_undoable();
            let apply = || apply_changes(changes, Attribution::from_turn(self.journal), &permit);
            if is_undoable { apply() } else { self.run_irreversible(&workspace, call, apply) }
        })
    }

    /// Records in the journal that `run` did something which undo does not cover.
    fn run_irreversible<T>(&self, workspace: &Workspace, call: &Call, run: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(journal) = self.journal else { return run() };
        let change_id =
            journal.record_start(Step::Irreversible { description: workspace.redact_paths(call.get_description()) })?;
        let output = run()?;
        // The call has had its effect, so it must not be reported as failed.
        if let Err(error) = journal.complete_change(change_id) {
            tracing::warn!(%error, "could not record the end of a call");
        }
        Ok(output)
    }

    /// Waits for exclusive write access to the roots of `changes`.
    fn lock_targets(&self, call: &Call, changes: &[Change]) -> Result<(Workspace, WritePermit)> {
        let workspace = self.check_call_allowed(call)?;
        let mut directories = Vec::new();
        for change in changes {
            for target in change.list_targets() {
                let root = target.parse_path(&workspace).and_then(|path| workspace.get_roots().find_root(path.root));
                directories.push(root.map_err(|error| name_failed_change(change.index, error))?.get_path().to_owned());
            }
        }
        directories.sort();
        directories.dedup();
        let permit = lock_directories(&workspace, &directories, || self.context.is_cancelled())?;
        // The settings may have changed during the wait.
        Ok((self.check_call_allowed(call)?, permit))
    }

    fn is_batch_granted(&self, batch: &Batch, workspace: &Workspace) -> bool {
        if batch.has_warnings() {
            return false;
        }
        if self.enforcer.get_worker_policy().is_some() {
            return !batch.get_changes().affects_unsaved_text();
        }
        self.enforcer.get_grants().get_summary().edit_scope.is_some()
            || !batch.list_tool_names().any(|tool_name| needs_approval(workspace, tool_name))
    }

    fn run_command(&self, tool: &dyn CommandTool) -> Result<Output> {
        let prepare_command = || {
            let workspace = self.load_workspace_for_tool("run")?;
            let command = tool.prepare_command(&workspace)?;
            let prepared_command = PreparedCommand::new(self.enforcer, workspace, command, self.context)?;
            self.check_not_cancelled()?;
            Result::Ok(prepared_command)
        };
        let command = prepare_command()?;
        if !command.needs_approval()? {
            return command.run_command(false, self.journal, self.context);
        }
        command.apply_decision(&self.request_approval(&command.build_approval())?)?;
        // The files may have changed while the dialog was open.
        let current_command = prepare_command()?;
        if !current_command.is_same_as(&command) {
            bail!("The folder or the sandbox changed while the user was deciding, so nothing was run.");
        }
        drop(command);
        current_command.run_command(true, self.journal, self.context)
    }

    /// A task's text is often written for the user and may have local paths, so they are redacted here.
    fn run_task(&self, task: Task) -> Result<Output> {
        let workspace = self.enforcer.load_workspace()?;
        self.check_not_cancelled()?;
        self.enforcer.check_writes_allowed()?;
        let sanitize_text = |text: &str| truncate_end(&workspace.redact_paths(text), MAX_PAGE_BYTES).into_owned();
        match self.context.wait_for_task(task) {
            Ok(output) => Ok(Output { text: sanitize_text(&output.text), ..output }),
            Err(error) => Err(ToolError(sanitize_text(&error.0))),
        }
    }

    /// Checks the rules that no approval overrides.
    fn check_call_allowed(&self, call: &Call) -> Result<Workspace> {
        let workspace = self.load_workspace_for_tool(call.get_tool_name())?;
        if call.is_file_change() {
            self.enforcer.check_writes_allowed()?;
        }
        Ok(workspace)
    }

    fn load_workspace_for_tool(&self, tool_name: &str) -> Result<Workspace> {
        let workspace = self.enforcer.load_workspace()?;
        self.check_not_cancelled()?;
        workspace.check_tool_enabled(tool_name)?;
        Ok(workspace)
    }

    fn check_not_cancelled(&self) -> Result<()> {
        if self.context.is_cancelled() {
            bail!("The turn has ended.");
        }
        Ok(())
    }

    /// Fails on a rejection. A grant that the dialog does not offer counts as a plain approval.
    fn request_approval(&self, approval: &Approval) -> Result<Decision> {
        let decision = self.context.request_approval(approval);
        self.check_not_cancelled()?;
        match decision {
            Decision::Grant(scope) if !approval.accepts_grant(scope) => Ok(Decision::Approve),
            Decision::Reject(note) if note.trim().is_empty() => bail!("The user rejected this, so nothing was done."),
            Decision::Reject(note) => bail!("The user rejected this, so nothing was done. Their note: {note}"),
            decision => Ok(decision),
        }
    }
}

fn needs_approval(workspace: &Workspace, tool_name: &str) -> bool {
    let settings = workspace.get_tool_settings();
    settings.always_confirm.contains_name(tool_name) || !settings.auto_approve.contains_name(tool_name)
}
