//! Shell commands: their sandbox, their processes and output, and finding what they changed.

mod git_visibility;
pub(crate) mod job;
pub(crate) mod job_list;
mod key_lines;
pub(crate) mod observation;
mod output_log;
pub(crate) mod output_text;
pub(crate) mod protected;
pub(crate) mod sandbox_policy;
pub(crate) mod shell_command;
pub(crate) mod test_output;
pub(crate) mod tracker;

use std::{
    collections::HashSet,
    io,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use echo_sandbox::Sandbox;
use parking_lot::Mutex;

use self::{
    git_visibility::GitVisibility,
    job::Job,
    job_list::{JobList, JobSummary},
    sandbox_policy::Confinement,
    shell_command::ShellCommand,
    tracker::Tracker,
};
use crate::{
    error::{Result, ToolError},
    workspace::Workspace,
};

/// The commands of one chat. Dropping it kills them.
#[derive(Default)]
pub struct Commands {
    /// It precedes `sandbox`, so that the jobs end before their temporary directory is deleted.
    jobs: JobList,
    sandbox: Mutex<Option<Sandbox>>,
    git_visibility: GitVisibility,
    job_watch: Mutex<Option<JobWatch>>,
    /// The files in which the agent's edit was left unsaved, since the last dialog of a command.
    unsaved_edits: Mutex<HashSet<PathBuf>>,
}

/// Follows the roots while background jobs run.
pub(crate) struct JobWatch {
    pub(crate) tracker: Tracker,
    /// The protected entries that every sandboxed job has mounted read-only. `None` if no job is sandboxed.
    pub(crate) read_only_paths: Option<HashSet<PathBuf>>,
}

impl Commands {
    /// `listener` receives a line for the user when a background job ends. It is called from another thread.
    pub fn set_job_listener(&self, listener: impl Fn(String) + Send + Sync + 'static) {
        self.jobs.set_listener(Arc::new(listener));
    }

    pub fn list_running_jobs(&self) -> Vec<JobSummary> {
        self.jobs.list_running_jobs()
    }

    /// Returns at once. The job ends shortly after.
    pub fn stop_job(&self, job_id: &str) -> Result<()> {
        self.jobs.find_job(job_id)?.request_stop();
        Ok(())
    }

    /// Returns once all jobs have ended.
    pub fn stop_all_jobs(&self) {
        self.jobs.stop_all_jobs();
    }

    /// Whether a job may have changed files since `ToolRunner::record_job_changes` last ran.
    pub fn has_job_watch(&self) -> bool {
        self.job_watch.lock().is_some()
    }

    pub(crate) fn get_jobs(&self) -> &JobList {
        &self.jobs
    }

    /// Creates the chat's sandbox on first use. The error says why there is none.
    pub(crate) fn check_sandbox(&self, workspace: &Workspace) -> Result<()> {
        let mut sandbox = self.sandbox.lock();
        if sandbox.is_none() {
            let outcome = thread::scope(|scope| {
                // These results are cached, and each takes about as long as the self-test.
                scope.spawn(|| {
                    echo_process::read_user_variables(workspace.get_policy().get_settings().get_token_variable());
                    for root in workspace.get_roots().list_shared_roots() {
                        self.git_visibility.is_readable(workspace.get_policy(), root);
                    }
                });
                workspace.get_environment().create_sandbox()
            });
            *sandbox = Some(outcome.map_err(|reason| ToolError(workspace.redact_paths(&reason)))?);
        }
        Ok(())
    }

    /// Without a `confinement`, the command runs outside the sandbox.
    pub(crate) fn start_job(
        &self,
        workspace: &Workspace,
        command: &ShellCommand,
        confinement: Option<&Confinement>,
    ) -> Result<Arc<Job>> {
        let invocation = command.build_invocation(workspace);
        let policy = confinement
            .map(|confinement| confinement.build_policy(workspace, &invocation.variables, &self.git_visibility));
        self.jobs.start_job(workspace, command, policy.is_some(), |output| {
            let Some(policy) = &policy else {
                return invocation.spawn_process(output, workspace.get_environment().get_helper());
            };
            let mut sandbox = self.sandbox.lock();
            let outcome = sandbox.as_mut().ok_or(io::ErrorKind::NotFound)?.spawn_process(invocation, policy, output);
            // Its helper may have been killed. The next command then gets a new sandbox.
            if outcome.is_err() && self.jobs.list_running_jobs().is_empty() {
                *sandbox = None;
            }
            outcome
        })
    }

    /// Extends the watch to a job that started after `tracker` began. `read_only_paths` is `None` outside the sandbox.
    pub(crate) fn watch_job(&self, tracker: Tracker, read_only_paths: Option<HashSet<PathBuf>>) {
        let mut slot = self.job_watch.lock();
        let watch = slot.get_or_insert(JobWatch { tracker, read_only_paths: None });
        if let Some(new_paths) = read_only_paths {
            watch.read_only_paths.get_or_insert_with(|| new_paths.clone()).retain(|path| new_paths.contains(path));
        }
    }

    /// Returns the watch so far. If jobs still run, a new one has begun, so that no change falls between the two.
    pub(crate) fn renew_job_watch(&self, begin_tracker: impl FnOnce() -> Result<Tracker>) -> Option<JobWatch> {
        let read_only_paths = self.job_watch.lock().as_ref()?.read_only_paths.clone();
        let mut new_watch = None;
        if !self.list_running_jobs().is_empty() {
            match begin_tracker() {
                Ok(tracker) => new_watch = Some(JobWatch { tracker, read_only_paths }),
                // A job that nothing watches could change a protected file unnoticed.
                Err(_) => self.stop_all_jobs(),
            }
        }
        std::mem::replace(&mut self.job_watch.lock(), new_watch)
    }

    pub(crate) fn add_unsaved_edit(&self, path: PathBuf) {
        self.unsaved_edits.lock().insert(path);
    }

    pub(crate) fn has_unsaved_edit(&self, path: &Path) -> bool {
        self.unsaved_edits.lock().contains(path)
    }

    pub(crate) fn clear_unsaved_edits(&self) {
        self.unsaved_edits.lock().clear();
    }
}
