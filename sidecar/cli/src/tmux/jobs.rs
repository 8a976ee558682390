//! `tmux dispatch` and `tmux run`.

use std::{
    io::{self, Write},
    path::{self, PathBuf},
    process::Child,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail, ensure};
use echo_tmux::{
    Controller, Delivery, HandoverResult, Job, JobSpec, Outcome, Pattern, Report, Server, SubmitMode, TmuxContext,
    Watcher, create_rejection_report, generate_worker_name,
};

use super::arguments::{
    DEFAULT_REPORT_PREFIX, DEFAULT_SCRIPT, DEFAULT_TIMEOUT_SECONDS, DispatchArguments, RunArguments,
    create_usage_error, get_explicit_value, resolve_submit_mode,
};
use crate::runtime::Exit;

/// Other processes write the reports, so the store has to be polled.
const STORE_POLL_INTERVAL: Duration = Duration::from_millis(50);
const PROGRESS_TIMEOUT: Duration = Duration::from_secs(10);
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(5);
const HISTORY_LINES: u32 = 1200;

pub(crate) fn create_default_job_spec(task: String, working_directory: PathBuf, controller: Controller) -> JobSpec {
    JobSpec {
        worker_name: generate_worker_name(),
        working_directory,
        script: DEFAULT_SCRIPT.into(),
        task,
        adds_instructions: true,
        done_marker: None,
        timeout_seconds: DEFAULT_TIMEOUT_SECONDS,
        report_prefix: DEFAULT_REPORT_PREFIX.into(),
        delivery: Delivery { controller, submit_mode: SubmitMode::ToCodex, clears_input: false },
    }
}

/// Prints the report's line, and returns the exit status for its outcome.
fn print_report(report: &Report) -> Result<Exit> {
    writeln!(io::stdout(), "{}", report.get_line())?;
    Ok(match report.get_outcome() {
        Outcome::Ok => Exit::Done,
        Outcome::Fail => Exit::Failed,
        Outcome::Blocked => Exit::Paused,
    })
}

/// An error is only printed, because an undelivered report remains in the store.
fn deliver_or_warn(context: &TmuxContext, report: &Report) {
    if let Err(error) = report.clone().store_and_deliver(context) {
        eprintln!("echo-sidecar: {error}");
    }
}

pub(super) fn dispatch_task(context: &TmuxContext, server: &Server, arguments: DispatchArguments) -> Result<Exit> {
    let task = if arguments.task_stdin {
        io::read_to_string(io::stdin())?
    } else {
        arguments.task.clone().unwrap_or_else(|| arguments.words.join(" "))
    };
    let job_spec = create_dispatch_spec(server, &task, &arguments)?;
    if let Some((outcome, details)) = find_rejection_reason(&task, &arguments) {
        let report = create_rejection_report(&job_spec, outcome, &details);
        deliver_or_warn(context, &report);
        return print_report(&report);
    }

    let requires_codex = arguments.report_mode == "send" && arguments.report_submit.is_none();
    if requires_codex && !job_spec.delivery.controller.is_codex(context) {
        let details = "The controller is not Codex, so the report will be left as a draft.";
        deliver_or_warn(context, &create_rejection_report(&job_spec, Outcome::Blocked, details));
    }

    let job = Job::start_worker(server, job_spec)?;
    let supervisor = echo_tmux::spawn_supervisor(context, &job)?;
    if arguments.detach {
        writeln!(io::stdout(), "Dispatched to {}.", job.get_worker_name())?;
        return Ok(Exit::Done);
    }
    print_report(&wait_for_report(context, &job, supervisor)?)
}

fn create_dispatch_spec(server: &Server, task: &str, arguments: &DispatchArguments) -> Result<JobSpec> {
    let target = get_explicit_value(&arguments.scheduler_target);
    let scheduler_session = get_explicit_value(&arguments.scheduler);
    let default_submit_mode = if arguments.report_mode == "draft" { SubmitMode::Never } else { SubmitMode::ToCodex };
    let submit_mode = resolve_submit_mode(arguments.report_submit, arguments.report_keys.clone(), target.is_some())?;
    Ok(JobSpec {
        worker_name: get_explicit_value(&arguments.worker).map_or_else(generate_worker_name, str::to_owned),
        working_directory: path::absolute(&arguments.workdir)?,
        script: arguments.cmd.clone(),
        task: task.trim_start_matches('\u{feff}').into(),
        adds_instructions: arguments.normalize == "auto",
        done_marker: get_explicit_value(&arguments.done_marker).map(str::to_owned),
        timeout_seconds: arguments.timeout,
        report_prefix: arguments.report_prefix.clone(),
        delivery: Delivery {
            controller: Controller::find_for_dispatch(server, target, scheduler_session)?,
            submit_mode: submit_mode.unwrap_or(default_submit_mode),
            clears_input: arguments.clear_input == "on",
        },
    })
}

/// Returns the outcome and the details to report if `task` must not be started.
fn find_rejection_reason(task: &str, arguments: &DispatchArguments) -> Option<(Outcome, String)> {
    if arguments.risk == "auto"
        && let Some(reason) = echo_tmux::find_risk(task)
    {
        let details = format!("The task was not started, because {reason}. If the user agrees, add --risk allow.");
        return Some((Outcome::Blocked, details));
    }
    if arguments.preflight == "auto"
        && let Some(reason) = echo_tmux::find_platform_problem(task)
    {
        return Some((Outcome::Fail, reason.into()));
    }
    None
}

/// Also waits up to [`DELIVERY_TIMEOUT`] for delivery, because the caller may read the controller's pane next.
fn wait_for_report(context: &TmuxContext, job: &Job, mut supervisor: Child) -> Result<Report> {
    let mut first_seen_time = None;
    loop {
        let has_supervisor_exited = supervisor.try_wait()?.is_some();
        match job.load_newest_report(context)? {
            Some(report) if report.is_delivered() => return Ok(report),
            Some(report) if first_seen_time.get_or_insert_with(Instant::now).elapsed() > DELIVERY_TIMEOUT => {
                eprintln!("echo-sidecar: The controller has not taken the report. It is kept; see `tmux reports`.");
                return Ok(report);
            }
            None if has_supervisor_exited => {
                bail!("The supervisor of worker {} exited without a report.", job.get_worker_name())
            }
            _ => thread::sleep(STORE_POLL_INTERVAL),
        }
    }
}

pub(super) fn run_prompt(
    context: &TmuxContext,
    server: &Server,
    session_name: Option<String>,
    arguments: RunArguments,
) -> Result<Exit> {
    let session_name = session_name.ok_or_else(|| create_usage_error("--session is required."))?;
    let job_spec = create_run_spec(server, session_name, &arguments)?;
    server.kill_session(&job_spec.worker_name)?;
    let job = Job::start_worker(server, job_spec)?;
    let pane = job.find_pane(context)?;
    let mut watcher = Watcher::new(&pane);
    // Matches in the earlier output, or in the echo of the prompt, do not count.
    let baseline_text = match echo_tmux::submit_task(&job, &pane, arguments.ready_pattern.as_ref())? {
        HandoverResult::Submitted { previous_text } => previous_text + "\n" + &job.format_prompt_echo(),
        HandoverResult::NotSubmitted(report) => {
            deliver_or_warn(context, &report);
            return print_report(&report);
        }
    };
    let mut wait_for_new_match = |pattern_name: &str, pattern: &Pattern, timeout: Duration| {
        let min_match_count = pattern.count_matches(&baseline_text) + 1;
        ensure!(
            watcher.wait_for_matches(pattern, min_match_count, HISTORY_LINES, timeout)?,
            "The {pattern_name} pattern did not show within {timeout:?}. The pane has:\n{}",
            pane.capture_text(0)?.trim_end()
        );
        Ok(())
    };
    if let Some(pattern) = &arguments.progress_pattern {
        wait_for_new_match("progress", pattern, PROGRESS_TIMEOUT)?;
    }
    wait_for_new_match("wait", &arguments.wait_pattern, Duration::from_secs(arguments.timeout))?;
    if let Some(pattern) = &arguments.expect_report_pattern {
        wait_for_matching_report(context, &job, pattern, arguments.expect_report_timeout)?;
    }
    Ok(Exit::Done)
}

fn create_run_spec(server: &Server, session_name: String, arguments: &RunArguments) -> Result<JobSpec> {
    let target = get_explicit_value(&arguments.report_to);
    let controller =
        if target == Some("none") { None } else { Controller::find_from_target_or_environment(server, target)? };
    if controller.is_none() && arguments.expect_report_pattern.is_some() {
        return Err(create_usage_error("--expect-report-pattern needs a controller. Pass --report-to."));
    }
    let submit_mode = resolve_submit_mode(arguments.report_submit, arguments.report_keys.clone(), target.is_some())?;
    let working_directory = path::absolute(&arguments.workdir)?;
    let mut job_spec = JobSpec {
        worker_name: session_name,
        script: arguments.cmd.clone(),
        adds_instructions: arguments.prompt_template == "strict",
        ..create_default_job_spec(arguments.prompt.clone(), working_directory, controller.unwrap_or(Controller::None))
    };
    job_spec.delivery.submit_mode = submit_mode.unwrap_or(SubmitMode::ToCodex);
    Ok(job_spec)
}

/// Waits until the job's final report is delivered and matches `pattern`.
fn wait_for_matching_report(context: &TmuxContext, job: &Job, pattern: &Pattern, timeout_seconds: u64) -> Result<()> {
    let start_time = Instant::now();
    let is_expected = |report: Report| report.is_delivered() && pattern.count_matches(report.get_line()) > 0;
    while !job.load_final_report(context)?.is_some_and(is_expected) {
        ensure!(
            start_time.elapsed().as_secs() < timeout_seconds,
            "No report that matches --expect-report-pattern reached the controller within {timeout_seconds} s."
        );
        thread::sleep(STORE_POLL_INTERVAL);
    }
    Ok(())
}
