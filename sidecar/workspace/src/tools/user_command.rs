//! A command that the user typed. It runs as in their own terminal: no sandbox, no approval and no undo.

use crate::{
    commands::{
        output_text::OutputPager,
        shell_command::{CommandOptions, ShellCommand},
    },
    enforcer::PolicyEnforcer,
    error::Result,
    tools::{
        command_report::build_finished_output,
        output::{Output, get_page_bytes},
        redaction::redact_outcome,
        target_path::TargetPath,
    },
};

/// Runs `script` in the first root. The result is redacted like that of `run`, so an agent may receive it.
pub fn run_user_command(
    enforcer: &PolicyEnforcer,
    script: String,
    show_output: impl Fn(&str),
    is_cancelled: impl Fn() -> bool,
) -> Result<Output> {
    let workspace = enforcer.load_workspace()?;
    let root_id = workspace.get_roots().list_open_roots().first().map(|root| root.get_id().to_string());
    let directory = TargetPath::new(root_id.as_deref(), "").check_path(&workspace)?;
    let options = CommandOptions { timeout: None, is_background: false, reason_to_leave: Some(String::new()) };
    let commands = enforcer.get_commands();
    let job = commands.start_job(&workspace, &ShellCommand::new(script, directory, options)?, None)?;
    let token_redactor = workspace.get_policy().get_redactor().without_formats();
    let ending = job.stream_until_end(|text| show_output(&token_redactor.redact_text(text)), is_cancelled)?;
    let page = OutputPager::new(&workspace, &job, get_page_bytes(&workspace)).read_summary(0)?;
    let output = build_finished_output(&job, commands.get_jobs(), &ending, page);
    redact_outcome(enforcer.get_environment(), Ok(Output { summary: ending.to_string(), ..output }))
}
