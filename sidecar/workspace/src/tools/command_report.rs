//! The result of a command, for the model.

use std::sync::{Arc, LazyLock};

use regex::Regex;
use serde_json::json;

use crate::{
    commands::{
        job::{Ending, Job},
        job_list::JobList,
        output_text::OutputPage,
        test_output::fold_passing_lines,
    },
    error::Result,
    tools::output::Output,
};

const SANDBOX_NOTE: &str = "[It ran in the sandbox: no network, no writes to .git or outside the roots, and secrets and \
    the home folder are hidden. If that blocked it, call `run` again with sandbox: false and a reason.]\n";
const LEFT_PROCESSES_NOTE: &str = "[It left processes running, which were ended. For a server or a watcher, call `run` \
    with background: true and without `&`.]\n";

/// Returns the notes that apply to a job which has ended with `output`.
pub(super) fn describe_ending(job: &Job, ending: &Ending, output: &str) -> String {
    // A script can go on after a blocked step, and exit with 0.
    static BLOCKED: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = "Read-only file system|Permission denied|not permitted|resource busy|is unreachable|name resolution|\
                       ould not resolve|not a git repository|EROFS|EACCES|ENETUNREACH|EAI_AGAIN";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let mut notes = String::new();
    if matches!(ending, Ending::Exited { has_left_processes: true, .. }) {
        notes.push_str(LEFT_PROCESSES_NOTE);
    }
    if job.is_sandboxed() && output.contains("not a git repository") {
        notes.push_str("[The sandbox may hide .git. The `git` tool can read it.]\n");
    }
    let has_failed = ending.get_exit_code() != Some(0) && !matches!(ending, Ending::Stopped);
    if job.is_sandboxed() && (has_failed || BLOCKED.is_match(output)) {
        notes.push_str(SANDBOX_NOTE);
    }
    notes
}

/// Adds `job` to `jobs` if the model is not shown all its output.
pub(super) fn build_finished_output(job: &Arc<Job>, jobs: &JobList, ending: &Ending, page: OutputPage) -> Output {
    let mut shown_output = fold_passing_lines(&page.text);
    if page.is_truncated || shown_output.is_some() {
        jobs.keep_job(job);
    }
    if let Some(folded) = shown_output.as_mut().filter(|_| !page.is_truncated) {
        folded.push_str(&format!("[For the folded lines, call `job` with jobId {} and action read.]\n", job.get_id()));
    }
    let notes = describe_ending(job, ending, &page.text);
    let text = format!("{ending}\n{}{notes}", shown_output.as_ref().unwrap_or(&page.text));
    let mut result = json!({
        "exitCode": ending.get_exit_code(),
        "output": page.text,
        "truncated": page.is_truncated,
        "timedOut": matches!(ending, Ending::TimedOut(_)),
        "sandboxed": job.is_sandboxed(),
        "changedFiles": [],
    });
    if page.is_truncated {
        result["jobId"] = job.get_id().into();
    }
    let summary = format_summary(job, &ending.to_string());
    Output { has_failed: ending.get_exit_code() != Some(0), ..Output::new(result, text, summary) }
}

pub(super) fn build_started_output(job: &Job) -> Output {
    let id = job.get_id();
    let result = json!({"jobId": id, "running": true, "sandboxed": job.is_sandboxed(), "changedFiles": []});
    let text = format!("Started {id}. Use `job` to read its output, wait for a line or stop it.\n");
    Output::new(result, text, format_summary(job, &format!("started {id}")))
}

/// The transcript marks each command that was not confined.
fn format_summary(job: &Job, state: &str) -> String {
    if job.is_sandboxed() { state.into() } else { format!("{state}, outside the sandbox") }
}

/// Adds the outcome of `postCommand` to the `output` of a change. That has been applied, so the call does not fail.
pub(super) fn append_command_outcome(output: &mut Output, outcome: Result<Output>) {
    let summary = match outcome {
        Ok(command_output) => {
            output.text = format!("{}\npostCommand: {}", output.text.trim_end(), command_output.text);
            output.result["postCommand"] = command_output.result;
            output.has_failed = command_output.has_failed;
            command_output.summary
        }
        Err(error) => {
            output.append_note(&format!("The changes are applied, but postCommand was not run: {error}"));
            output.result["postCommand"] = json!({"error": error.0});
            "command not run".into()
        }
    };
    output.summary = if output.summary.is_empty() { summary } else { format!("{}, {summary}", output.summary) };
}
