//! The description of a job that has not started yet.

use std::path::PathBuf;

use echo_store::generate_id;

use crate::report::{Outcome, Report, delivery::Delivery};

pub struct JobSpec {
    /// Also the name of the worker's session.
    pub worker_name: String,
    pub working_directory: PathBuf,
    /// The shell command that starts the worker.
    pub script: String,
    pub task: String,
    /// Whether to add the instructions for an agent to `task`. An interpreter never gets them.
    pub adds_instructions: bool,
    /// The line that a worker prints when it has finished. `None` generates one.
    pub done_marker: Option<String>,
    pub timeout_seconds: u64,
    pub report_prefix: String,
    pub delivery: Delivery,
}

pub fn generate_worker_name() -> String {
    format!("worker-{}", &generate_id()[..8])
}

/// Creates a report about `spec` that belongs to no job, such as the reason for not starting the task.
pub fn create_rejection_report(spec: &JobSpec, outcome: Outcome, details: &str) -> Report {
    Report::new(&spec.report_prefix, &spec.worker_name, outcome, details, spec.delivery.clone())
}
