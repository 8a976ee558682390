//! The supervisor: submits a job's task, and ensures that the job gets a final report however it ends.

use std::{
    process::{Child, Stdio},
    thread,
    time::{Duration, Instant},
};

use super::{
    Job,
    handover::{HandoverResult, submit_task},
};
use crate::{
    context::TmuxContext,
    error::Result,
    pane::{
        Pane,
        snapshot::{PaneSnapshot, join_last_lines},
    },
    programs::{MESSAGE_BULLETS, ScreenState, codex},
    report::{Outcome, Report},
    system::environment::get_current_executable,
};

/// The supervisor polls instead of waiting for output: a pane's exit and a report from a hook produce no output, and a
/// spinner produces it continuously.
const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// How long Codex must stay idle with an error in its pane before its turn counts as failed.
const ERROR_TIMEOUT: Duration = Duration::from_secs(2);
const HISTORY_LINES: u32 = 1200;

/// Runs [`supervise_job`] in a separate process, so that the job is reported even if the dispatching process exits.
pub fn spawn_supervisor(context: &TmuxContext, job: &Job) -> Result<Child> {
    let mut command = context.create_command(get_current_executable()?);
    command.args(["tmux", "supervise", &job.id]);
    command.env("ECHO_STATE_DIR", context.get_store().create_private_directory("")?);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    Ok(command.spawn()?)
}

/// Submits the task, and returns when the job has a final report.
pub fn supervise_job(context: &TmuxContext, job: &Job) -> Result<()> {
    let report = match submit_and_monitor(context, job) {
        Ok(Some(report)) => report,
        Ok(None) => return Ok(()),
        Err(error) => job.create_final_report(Outcome::Fail, &error.to_string()),
    };
    report.store_and_deliver(context)
}

fn submit_and_monitor(context: &TmuxContext, job: &Job) -> Result<Option<Report>> {
    let pane = job.find_pane(context)?;
    match submit_task(job, &pane, None)? {
        HandoverResult::Submitted { .. } => monitor_worker(context, job, &pane),
        HandoverResult::NotSubmitted(report) => Ok(Some(report)),
    }
}

/// Waits for the job to end. Returns the final report to store, or `None` if the worker or its hook has stored one.
fn monitor_worker(context: &TmuxContext, job: &Job, pane: &Pane) -> Result<Option<Report>> {
    let start_time = Instant::now();
    let mut error_start_time = None;
    let runs_codex = job.is_codex || codex::is_running_in(pane);
    while job.load_final_report(context)?.is_none() {
        let snapshot = pane.capture_snapshot(HISTORY_LINES)?;
        if let Some(report) = detect_done_marker(job, &snapshot).or_else(|| detect_exit(job, &snapshot)) {
            return Ok(Some(report));
        }
        match runs_codex.then(|| codex::detect_screen_state(&snapshot)) {
            Some(ScreenState::Dialog(description)) => {
                // The job continues, because the user may still answer. If delivery fails, the report remains stored.
                job.create_interim_report(&format!("{description} in its pane.")).store_and_deliver(context).ok();
            }
            // Codex does not run the `notify` hook for a turn that fails or is interrupted.
            Some(ScreenState::Ready { is_busy: false }) if let Some(error) = codex::find_last_error(&snapshot) => {
                if error_start_time.get_or_insert_with(Instant::now).elapsed() > ERROR_TIMEOUT {
                    return Ok(Some(job.create_final_report(Outcome::Fail, error)));
                }
            }
            _ => error_start_time = None,
        }
        if start_time.elapsed().as_secs() >= job.timeout_seconds {
            let details = format!("No result after {} s. It is still running.", job.timeout_seconds);
            return Ok(Some(job.create_final_report(Outcome::Fail, &details)));
        }
        thread::sleep(POLL_INTERVAL);
    }
    Ok(None)
}

/// Returns the final report if the worker has printed the done marker on a line of its own.
fn detect_done_marker(job: &Job, snapshot: &PaneSnapshot) -> Option<Report> {
    if job.is_codex {
        return None;
    }
    let (text_before_marker, _) = snapshot.text.rsplit_once(&job.done_marker)?;
    let is_marker = |line: &&str| line.trim().trim_start_matches(MESSAGE_BULLETS).trim() == job.done_marker;
    let count_markers = |text: &str| text.lines().filter(is_marker).count();
    // Each marker line in the prompt appears once in the pane, as the prompt's echo.
    if count_markers(&snapshot.text) <= count_markers(&job.prompt) {
        return None;
    }
    Some(job.create_final_report(Outcome::Ok, &join_last_lines(text_before_marker)))
}

/// Returns the final report if the worker has exited. Codex reports success through its hook, so its exit is a failure.
fn detect_exit(job: &Job, snapshot: &PaneSnapshot) -> Option<Report> {
    let status = snapshot.exit_status.as_ref()?;
    let outcome = if status == "0" && !job.is_codex { Outcome::Ok } else { Outcome::Fail };
    Some(job.create_final_report(outcome, &format!("It exited ({status}): {}", join_last_lines(&snapshot.text))))
}
