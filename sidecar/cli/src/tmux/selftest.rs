//! `tmux selftest`: dispatches a task from one shell to another, with a temporary state directory and server.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use echo_store::Store;
use echo_tmux::{Controller, Job, JobSpec, Key, Server, TmuxContext, Watcher};

use super::jobs::create_default_job_spec;

const CONTROLLER_SESSION: &str = "controller";
const WORKER_SESSION: &str = "worker";
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(15);
const HISTORY_LINES: u32 = 100;

pub(super) fn run_selftest(context: &TmuxContext) -> Result<()> {
    let directory = tempfile::tempdir()?;
    let context = context.with_store(Arc::new(Store::new(directory.path().join("state"))));
    let socket_path = directory.path().join("socket");
    let socket_option = socket_path.to_str().context("The temporary folder's name is not UTF-8.")?;
    let server = Server::from_socket_option(&context, socket_option)?;
    let result = check_input_and_report(&context, &server, directory.path());
    server.kill_session(WORKER_SESSION)?;
    server.kill_session(CONTROLLER_SESSION)?;
    result
}

fn check_input_and_report(context: &TmuxContext, server: &Server, working_directory: &Path) -> Result<()> {
    let controller_pane = echo_tmux::create_session(server, CONTROLLER_SESSION, working_directory, "sh", &[])?;
    let mut watcher = Watcher::new(&controller_pane);
    controller_pane.send_input("echo $((6 * 7))", &[Key::new_enter()])?;
    ensure!(
        watcher.wait_for_matches(&"42 *$".parse()?, 1, HISTORY_LINES, OUTPUT_TIMEOUT)?,
        "The self-test failed: typing or waiting does not work."
    );

    let controller = Controller::from_pane(&controller_pane)?;
    let job_spec = JobSpec {
        worker_name: WORKER_SESSION.into(),
        script: "sh".into(),
        ..create_default_job_spec("exit 0".into(), working_directory.into(), controller)
    };
    echo_tmux::supervise_job(context, &Job::start_worker(server, job_spec)?)?;
    let report_pattern = r"# ECHO-REPORT: from=worker \| result=ok".parse()?;
    ensure!(
        watcher.wait_for_matches(&report_pattern, 1, HISTORY_LINES, OUTPUT_TIMEOUT)?,
        "The self-test failed: the report did not arrive."
    );
    Ok(())
}
