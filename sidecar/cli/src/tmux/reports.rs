//! `tmux report` and `tmux reports`.

use std::{
    io::{self, Write},
    time::Duration,
};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use echo_tmux::{
    Controller, Delivery, Job, Key, Report, Server, SubmitMode, TmuxContext, Watcher, get_prefixed_variable,
};
use serde_json::json;

use super::arguments::{ReportArguments, SubmitKind, create_usage_error, get_explicit_value, resolve_submit_mode};

pub(super) fn send_report(context: &TmuxContext, server: &Server, arguments: ReportArguments) -> Result<()> {
    // A chat has no pane, so its workers have an empty `CODEX_TMUX_ECHO_CONTROLLER_TARGET`, and may pass it to `--to`.
    let target = get_explicit_value(&arguments.to).filter(|target| !target.is_empty());
    let has_target = target.is_some() || get_prefixed_variable("CONTROLLER_TARGET").is_some();
    let submit_kind = resolve_submit_kind(&arguments);
    let submit_mode = resolve_submit_mode(submit_kind, resolve_submit_keys(&arguments, submit_kind)?, has_target)?;

    let mut report = create_report(context, server, target, &arguments.text)?;
    if let Some(submit_mode) = submit_mode {
        report.get_delivery_mut().submit_mode = submit_mode;
    }
    if arguments.clear_input == "on" {
        report.get_delivery_mut().clears_input = true;
    }

    let (Some(pattern), Controller::Pane(address)) = (&arguments.progress_pattern, &report.get_delivery().controller)
    else {
        return Ok(report.store_and_deliver(context)?);
    };
    let pane = address.find_pane(context)?;
    let min_match_count = pattern.count_matches(&pane.capture_text(arguments.progress_lines)?) + 1;
    report.store_and_deliver(context)?;
    let timeout = Duration::from_secs(arguments.progress_timeout);
    ensure!(
        Watcher::new(&pane).wait_for_matches(pattern, min_match_count, arguments.progress_lines, timeout)?,
        "The report was delivered, but the controller showed no new match of --progress-pattern within {timeout:?}."
    );
    Ok(())
}

/// `CODEX_TMUX_ECHO_REPORT_SUBMIT` applies if `--submit` is absent or `none`, and `--keys` is absent.
fn resolve_submit_kind(arguments: &ReportArguments) -> Option<SubmitKind> {
    if matches!(arguments.submit, None | Some(SubmitKind::None))
        && arguments.keys.is_empty()
        && let Some(value) = get_prefixed_variable("REPORT_SUBMIT")
        && let Ok(inherited_kind) = SubmitKind::from_str(&value, true)
    {
        return Some(inherited_kind);
    }
    arguments.submit
}

/// Returns `--keys`. If keys are needed and that is absent, uses `CODEX_TMUX_ECHO_REPORT_KEYS`, or else `--enter`.
fn resolve_submit_keys(arguments: &ReportArguments, submit_kind: Option<SubmitKind>) -> Result<Vec<Key>> {
    if submit_kind != Some(SubmitKind::Keys) || !arguments.keys.is_empty() {
        return Ok(arguments.keys.clone());
    }
    match get_prefixed_variable("REPORT_KEYS") {
        Some(key_names) => key_names
            .split_terminator(',')
            .map(|name| name.parse::<Key>().map_err(|reason| create_usage_error(&reason)))
            .collect(),
        None if arguments.enter => Ok(vec![Key::new_enter()]),
        None => Ok(Vec::new()),
    }
}

/// The first report that a dispatched worker sends to its own controller is the final report of its job.
fn create_report(context: &TmuxContext, server: &Server, target: Option<&str>, text: &str) -> Result<Report> {
    let is_for_own_controller = target.is_none() || target == get_prefixed_variable("CONTROLLER_TARGET").as_deref();
    if is_for_own_controller && let Some(job_id) = get_prefixed_variable("JOB") {
        let job = Job::load_by_id(context, &job_id)?;
        if job.load_final_report(context)?.is_none() {
            return Ok(job.create_final_report_from_text(text));
        }
        return Ok(Report::from_text(text, job.get_delivery().clone()));
    }
    let controller = Controller::find_from_target_or_environment(server, target)?
        .ok_or_else(|| create_usage_error("There is no controller. Pass --to."))?;
    Ok(Report::from_text(text, Delivery { controller, submit_mode: SubmitMode::Never, clears_input: false }))
}

fn is_awaiting_delivery(report: &Report) -> bool {
    !report.is_delivered() && report.get_delivery().controller != Controller::None
}

pub(super) fn retry_deliveries(context: &TmuxContext) -> Result<()> {
    for report in Report::load_all(context)?.into_iter().filter(is_awaiting_delivery) {
        if let Err(error) = report.attempt_delivery(context) {
            eprintln!("echo-sidecar: {error}");
        }
    }
    Ok(())
}

/// Prints the reports that await delivery, or every report if `includes_all` is true.
pub(super) fn print_reports(context: &TmuxContext, includes_all: bool, as_json: bool) -> Result<()> {
    for report in Report::load_all(context)?.iter().filter(|report| includes_all || is_awaiting_delivery(report)) {
        let state = if report.is_delivered() { "delivered" } else { "waiting" };
        let line = report.get_line();
        if as_json {
            writeln!(io::stdout(), "{}", json!({"result": report.get_outcome(), "state": state, "line": line}))?;
        } else {
            writeln!(io::stdout(), "{state:<9}  {line}")?;
        }
    }
    Ok(())
}
