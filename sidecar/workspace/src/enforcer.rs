//! The permissions of one chat: its roots, its grants, plan mode, and the limits of a worker. It also owns the
//! chat's commands, which end when it is dropped, and the record of what its model was shown.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use parking_lot::Mutex;

use crate::{
    commands::Commands,
    environment::Environment,
    error::{Result, ToolError, bail},
    policy::{access::AccessPolicy, grants::Grants, roots::Roots, worker::WorkerPolicy},
    read_tracker::ReadTracker,
    workspace::Workspace,
};

pub struct PolicyEnforcer {
    environment: Arc<Environment>,
    roots: Mutex<Roots>,
    grants: Grants,
    commands: Commands,
    read_tracker: Arc<ReadTracker>,
    is_planning: AtomicBool,
    worker_policy: Option<WorkerPolicy>,
}

impl PolicyEnforcer {
    pub fn new(environment: Arc<Environment>, roots: Roots) -> Self {
        Self {
            environment,
            roots: Mutex::new(roots),
            grants: Grants::default(),
            commands: Commands::default(),
            read_tracker: Arc::default(),
            is_planning: AtomicBool::new(false),
            worker_policy: None,
        }
    }

    /// A background worker can access only the first of `roots`.
    pub fn for_worker(environment: Arc<Environment>, roots: Roots, worker_policy: WorkerPolicy) -> Self {
        Self { worker_policy: Some(worker_policy), ..Self::new(environment, roots) }
    }

    pub(crate) fn get_environment(&self) -> &Environment {
        &self.environment
    }

    pub(crate) fn get_worker_policy(&self) -> Option<&WorkerPolicy> {
        self.worker_policy.as_ref()
    }

    pub fn get_grants(&self) -> &Grants {
        &self.grants
    }

    pub fn get_commands(&self) -> &Commands {
        &self.commands
    }

    pub(crate) fn is_planning(&self) -> bool {
        self.is_planning.load(Ordering::SeqCst)
    }

    pub fn set_roots(&self, roots: Roots) {
        *self.roots.lock() = roots;
    }

    pub fn set_planning(&self, is_planning: bool) {
        self.is_planning.store(is_planning, Ordering::SeqCst);
    }

    /// For a rewind, after which the model no longer has all that it was shown.
    pub fn clear_shown_files(&self) {
        self.read_tracker.clear_records();
    }

    /// Fails in plan mode, and for a read-only worker.
    pub(crate) fn check_writes_allowed(&self) -> Result<()> {
        if self.is_planning() {
            bail!(
                "Plan mode is on, so changes and commands outside the sandbox are refused. Describe the step in your plan."
            );
        }
        self.check_not_read_only_worker()
    }

    pub(crate) fn check_not_read_only_worker(&self) -> Result<()> {
        if self.worker_policy.as_ref().is_some_and(|worker_policy| !worker_policy.may_write) {
            bail!("You are a read-only worker, so changes and commands are refused.");
        }
        Ok(())
    }

    /// Returns the workspace under the current settings and roots.
    pub fn load_workspace(&self) -> Result<Workspace> {
        // The error has the path of the settings file, so a model gets a generic message.
        let settings = self.environment.load_settings().map_err(|error| {
            tracing::warn!(%error, "refusing a call");
            ToolError("echo's settings file has an error. Nothing works until the user fixes it.".into())
        })?;
        let mut roots = self.roots.lock();
        roots.refresh_availability();
        let policy = AccessPolicy::new(
            settings,
            self.environment.get_settings_file().get_path(),
            self.environment.get_locations().clone(),
            roots.clone(),
            self.worker_policy.as_ref(),
        );
        Ok(Workspace::new(Arc::clone(&self.environment), policy, Arc::clone(&self.read_tracker)))
    }
}
