//! The jobs of one chat: the running ones, and the ended ones whose output can still be read.

use std::{
    io::{self, PipeWriter},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use echo_process::RunningCommand;
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Serialize;

use super::{job::Job, shell_command::ShellCommand};
use crate::{
    error::{Result, ToolError, bail},
    text::{escape::escape_to_single_line, format::truncate_end},
    workspace::Workspace,
};

const MAX_RUNNING_JOBS: usize = 8;
const MAX_ENDED_JOBS: usize = 16;

type Listener = Arc<dyn Fn(String) + Send + Sync>;

/// A running background job. Its text is printable.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct JobSummary {
    pub id: String,
    pub command: String,
}

impl JobSummary {
    fn new(job: &Job) -> Self {
        Self { id: job.get_id().into(), command: escape_to_single_line(&truncate_end(job.get_script(), 80)) }
    }
}

/// Dropping it stops the jobs.
#[derive(Default)]
pub struct JobList {
    /// Oldest first.
    jobs: Mutex<Vec<Arc<Job>>>,
    kept_count: AtomicUsize,
    listener: Mutex<Option<Listener>>,
}

impl JobList {
    pub(super) fn set_listener(&self, listener: Listener) {
        *self.listener.lock() = Some(listener);
    }

    /// Fails if no further background job may start.
    pub(crate) fn check_capacity(&self) -> Result<()> {
        if self.list_running_jobs().len() >= MAX_RUNNING_JOBS {
            bail!("At most {MAX_RUNNING_JOBS} background jobs may run. Stop one with `job`. {}", self.describe_jobs());
        }
        Ok(())
    }

    /// `spawn_process` receives the pipe for the output. The job's id is valid only after [`Self::keep_job`].
    pub(super) fn start_job(
        &self,
        workspace: &Workspace,
        command: &ShellCommand,
        is_sandboxed: bool,
        spawn_process: impl FnOnce(PipeWriter) -> io::Result<Box<dyn RunningCommand>>,
    ) -> Result<Arc<Job>> {
        let log_directory = workspace.get_store().create_private_directory("output")?;
        let start_process = || {
            let (reader, writer) = io::pipe()?;
            io::Result::Ok((spawn_process(writer)?, reader))
        };
        let (process, output) = start_process().map_err(|error| {
            ToolError(workspace.redact_paths(&format!("The command could not be started: {error}.")))
        })?;
        // A chat starts one command at a time, so only the jobs that are kept use up an id.
        let id = format!("job-{}", self.kept_count.load(Ordering::SeqCst) + 1);
        let job = Arc::new(Job::new(id, command, is_sandboxed, &log_directory));
        let listener = self.listener.lock().clone().filter(|_| command.is_background());
        if command.is_background() {
            self.keep_job(&job);
        }
        job.start_threads(process, output, command.get_timeout(), |job, ending| {
            if let Some(listener) = listener {
                listener(format!("Background {} ({}): {ending}", job.get_id(), JobSummary::new(job).command));
            }
        });
        Ok(job)
    }

    /// Makes the newest job available by its id, and forgets the oldest ended ones.
    pub(crate) fn keep_job(&self, job: &Arc<Job>) {
        self.kept_count.fetch_add(1, Ordering::SeqCst);
        let mut jobs = self.jobs.lock();
        jobs.push(Arc::clone(job));
        let has_ended = |job: &Arc<Job>| job.get_ending().is_some();
        let excess_count = jobs.iter().filter(|job| has_ended(job)).count().saturating_sub(MAX_ENDED_JOBS);
        jobs.extract_if(.., |job| has_ended(job)).take(excess_count).for_each(drop);
    }

    pub(crate) fn find_job(&self, job_id: &str) -> Result<Arc<Job>> {
        let job = self.jobs.lock().iter().find(|job| job.get_id() == job_id).cloned();
        job.ok_or_else(|| {
            let job_id = truncate_end(job_id, 40);
            ToolError(format!("There is no job `{job_id}`. Jobs end with their chat. {}", self.describe_jobs()))
        })
    }

    fn describe_jobs(&self) -> String {
        let ids: Vec<_> = self.list_running_jobs().into_iter().map(|job| job.id).collect();
        if ids.is_empty() { "No job is running.".into() } else { format!("Running: {}.", ids.join(", ")) }
    }

    pub(super) fn list_running_jobs(&self) -> Vec<JobSummary> {
        self.jobs.lock().iter().filter(|job| job.get_ending().is_none()).map(|job| JobSummary::new(job)).collect()
    }

    pub(super) fn stop_all_jobs(&self) {
        let jobs = self.jobs.lock().clone();
        for job in &jobs {
            job.request_stop();
        }
        for job in &jobs {
            job.wait_for_end(|| true);
        }
    }
}

impl Drop for JobList {
    fn drop(&mut self) {
        self.stop_all_jobs();
    }
}
