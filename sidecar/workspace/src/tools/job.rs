//! `job`.

use std::{
    fmt::Write,
    ops::ControlFlow,
    time::{Duration, Instant},
};

use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    commands::{job::Job, job_list::JobList, output_text::OutputPager, shell_command::parse_timeout},
    error::{Result, ToolError},
    tools::{
        command_report::describe_ending,
        context::CallContext,
        output::{Output, get_page_bytes},
        tool::{Effect, JobAction, Tool},
    },
    workspace::Workspace,
};

const DEFAULT_WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Read the output of a command that `run` gave a jobId, wait for it, or stop it.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct JobTool {
    job_id: String,
    /// Default read. wait returns when the job ends, or when a line matches `pattern`.
    #[serde(default)]
    action: Action,
    /// A regex, for wait.
    pattern: Option<String>,
    /// For wait. Default 60. The job goes on afterwards.
    #[schemars(extend("exclusiveMinimum" = 0))]
    timeout_seconds: Option<f64>,
    /// Skip the output before this line. Default 1.
    #[schemars(range(min = 1))]
    start_line: Option<usize>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    #[default]
    Read,
    Wait,
    Stop,
}

impl Tool for JobTool {
    const NAME: &str = "job";

    fn describe_subject(&self) -> String {
        let verb = match self.action {
            Action::Read => "read",
            Action::Wait => "wait for",
            Action::Stop => "stop",
        };
        format!("{verb} {}", self.job_id)
    }

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Job(self)
    }
}

impl JobAction for JobTool {
    fn run_action(&self, workspace: &Workspace, jobs: &JobList, context: &dyn CallContext) -> Result<Output> {
        let job = jobs.find_job(&self.job_id)?;
        let start_index = self.start_line.map_or(0, |line| line.saturating_sub(1));
        let mut has_matched = false;
        match self.action {
            Action::Read => {}
            Action::Wait => has_matched = self.wait_for_match(&job, start_index, context)?,
            Action::Stop => {
                job.wait_for_end(|| true);
            }
        }
        // If the job has ended by now, the output that is read next is complete.
        let ending = job.get_ending();
        let pager = OutputPager::new(workspace, &job, get_page_bytes(workspace));
        let is_paging = self.action == Action::Read && self.start_line.is_some();
        let page = if is_paging { pager.read_page(start_index)? } else { pager.read_summary(start_index)? };

        let mut summary = ending.as_ref().map_or("running".into(), ToString::to_string);
        if self.action == Action::Wait && self.pattern.is_some() {
            summary.push_str(if has_matched { ", matched" } else { ", no match" });
        }
        let mut text = format!("{summary}\n{}", page.text);
        if !text.ends_with('\n') {
            text.push('\n');
        }
        if ending.is_none() || is_paging && page.is_truncated {
            writeln!(text, "[For later output, set startLine to {}.]", page.next_index + 1).ok();
        }
        if let Some(ending) = ending.as_ref().filter(|_| job.is_background()) {
            text.push_str(&describe_ending(&job, ending, &page.text));
        }
        let result = json!({
            "running": ending.is_none(),
            "exitCode": ending.and_then(|ending| ending.get_exit_code()),
            "output": page.text,
            "truncated": page.is_truncated,
            "nextLine": page.next_index + 1,
        });
        Ok(Output::new(result, text, summary))
    }
}

impl JobTool {
    /// Returns whether a line from `start_index` matched before the job ended and before the timeout.
    fn wait_for_match(&self, job: &Job, start_index: usize, context: &dyn CallContext) -> Result<bool> {
        let deadline = Instant::now() + self.timeout_seconds.map_or(Ok(DEFAULT_WAIT_TIMEOUT), parse_timeout)?;
        let pattern = self.pattern.as_deref().map(compile_pattern).transpose()?;
        let mut has_matched = false;
        job.follow_output(start_index, |lines, unfinished_line| {
            let is_match =
                |text: &str| !text.is_empty() && pattern.as_ref().is_some_and(|pattern| pattern.is_match(text));
            has_matched = is_match(lines) || is_match(unfinished_line);
            if has_matched || context.is_cancelled() || Instant::now() >= deadline {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        })?;
        Ok(has_matched)
    }
}

/// The pattern also matches as plain text, because a model often copies a line such as `ready (1 worker)`.
fn compile_pattern(pattern: &str) -> Result<Regex> {
    let literal = regex::escape(pattern);
    let compile = |pattern: &str| RegexBuilder::new(pattern).multi_line(true).build();
    compile(pattern)
        .and_then(|_| compile(&format!("{literal}|(?:{pattern})")))
        .or_else(|_| compile(&literal))
        .map_err(|_| ToolError("`pattern` is too long.".into()))
}
