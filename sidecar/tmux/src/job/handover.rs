//! Types a job's task, and any later messages, into its worker. Nothing is typed into a recognised dialog.

use std::{
    thread,
    time::{Duration, Instant},
};

use super::Job;
use crate::{
    context::TmuxContext,
    error::{Result, bail},
    pane::{
        Pane,
        input::Key,
        pattern::Pattern,
        snapshot::{PaneSnapshot, join_last_lines},
    },
    programs::{ScreenState, codex, pi},
    report::{Outcome, Report},
};

const READY_TIMEOUT: Duration = Duration::from_secs(60);
const READY_POLL_INTERVAL: Duration = Duration::from_millis(80);
const SUBMIT_TIMEOUT: Duration = Duration::from_secs(10);
const SUBMIT_RETRY_INTERVAL: Duration = Duration::from_millis(300);
/// An unrecognised program counts as ready when its output has not changed for this long.
const IDLE_TIME_AFTER_OUTPUT: Duration = Duration::from_millis(300);
/// The same, for a program that has printed nothing.
const IDLE_TIME_WITHOUT_OUTPUT: Duration = Duration::from_secs(2);
const HISTORY_LINES: u32 = 400;

pub enum HandoverResult {
    /// The task was submitted. `previous_text` is the pane's text just before that.
    Submitted { previous_text: String },
    /// The worker exited, showed a dialog or timed out. This is the job's final report, which is not stored yet.
    NotSubmitted(Report),
}

/// Waits until the worker is ready, and submits the task once. For a program other than Codex, a match of
/// `ready_pattern` replaces the idle time as the sign that it is ready.
pub fn submit_task(job: &Job, pane: &Pane, ready_pattern: Option<&Pattern>) -> Result<HandoverResult> {
    let start_time = Instant::now();
    let mut last_change_time = Instant::now();
    let mut pane_text = String::new();
    while start_time.elapsed() < READY_TIMEOUT {
        let snapshot = pane.capture_snapshot(HISTORY_LINES)?;
        if snapshot.text != pane_text {
            pane_text = snapshot.text.clone();
            last_change_time = Instant::now();
        }
        if let Some(status) = &snapshot.exit_status {
            let details = format!("It exited ({status}) before it got its task: {}", join_last_lines(&pane_text));
            return Ok(HandoverResult::NotSubmitted(job.create_final_report(Outcome::Fail, &details)));
        }
        match detect_worker_state(job, pane, &snapshot) {
            Some(ScreenState::Dialog(description)) => {
                let details = format!("{description}. Answer it in the pane, then dispatch again.");
                return Ok(HandoverResult::NotSubmitted(job.create_final_report(Outcome::Blocked, &details)));
            }
            Some(ScreenState::Ready { is_busy: false }) if codex::type_message(pane, None, &job.prompt, true)? => {
                ensure_codex_submitted(pane)?;
                return Ok(HandoverResult::Submitted { previous_text: pane_text });
            }
            None if appears_ready(job, &snapshot, ready_pattern, last_change_time.elapsed())
                && pane.send_input_if(&[], &job.prompt, &[Key::new_enter()])? =>
            {
                return Ok(HandoverResult::Submitted { previous_text: pane_text });
            }
            _ => thread::sleep(READY_POLL_INTERVAL),
        }
    }
    let details = format!("It did not become ready: {}", join_last_lines(&pane_text));
    Ok(HandoverResult::NotSubmitted(job.create_final_report(Outcome::Fail, &details)))
}

/// Sends another message to a running worker. Fails if the worker shows a dialog.
pub fn send_message(context: &TmuxContext, job: &Job, text: &str) -> Result<()> {
    let pane = job.find_pane(context)?;
    match detect_worker_state(job, &pane, &pane.capture_snapshot(0)?) {
        None => pane.send_input(text, &[Key::new_enter()]),
        Some(ScreenState::Ready { .. }) if codex::type_message(&pane, None, text, true)? => Ok(()),
        Some(_) => bail!(Failed, "The worker {} cannot take a message now. Look at its pane.", job.worker_name),
    }
}

/// Returns `None` if the pane's program is not recognised.
fn detect_worker_state(job: &Job, pane: &Pane, snapshot: &PaneSnapshot) -> Option<ScreenState> {
    // Check the processes even if `job.is_codex` is false, because a script can start Codex indirectly.
    if codex::is_in_foreground(pane.get_server().get_context(), snapshot) {
        Some(codex::detect_screen_state(snapshot))
    } else if job.is_codex {
        Some(ScreenState::Unknown)
    } else {
        pi::detect_dialog(snapshot)
    }
}

/// Estimates whether a program other than Codex is ready. `idle_time` is the time since its output last changed.
fn appears_ready(job: &Job, snapshot: &PaneSnapshot, ready_pattern: Option<&Pattern>, idle_time: Duration) -> bool {
    if !snapshot.accepts_input {
        return false;
    }
    if let Some(pattern) = ready_pattern {
        return pattern.count_matches(&snapshot.text) > 0;
    }
    let is_pi = job.is_pi || snapshot.program_name == pi::PROGRAM_NAME;
    if is_pi && !pi::has_loaded(snapshot) {
        return false;
    }
    let min_idle_time = if snapshot.text.trim().is_empty() { IDLE_TIME_WITHOUT_OUTPUT } else { IDLE_TIME_AFTER_OUTPUT };
    idle_time > min_idle_time
}

/// Just after it starts, Codex can ignore the submit key and keep the task as a draft. This repeats the key while the
/// composer is not empty. It never types the task again.
fn ensure_codex_submitted(pane: &Pane) -> Result<()> {
    let start_time = Instant::now();
    while start_time.elapsed() < SUBMIT_TIMEOUT {
        thread::sleep(SUBMIT_RETRY_INTERVAL);
        let may_have_draft = codex::detect_screen_state(&pane.capture_snapshot(0)?) == ScreenState::Unknown;
        if !may_have_draft || !codex::press_submit_key(pane)? {
            break;
        }
    }
    Ok(())
}
