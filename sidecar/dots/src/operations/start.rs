//! Starting a run: every check of its plan, and then the user's two confirmations.

use std::{collections::HashMap, fmt::Write, path::PathBuf, sync::Arc};

use echo_agents::Provider;
use echo_chat::{ChatError, ChatHandle, Result, run_blocking};
use echo_workspace::{Workspace, format_count};
use serde_json::Value;

use crate::{
    backend::{BackendInfo, check_model, describe_quota, query_backend},
    engine::Dots,
    error::prefix_error,
    operations::{
        adoption::{Adoption, check_adoption, check_thread_unowned},
        consent::{Confirmation, describe_budget, describe_cost, describe_goal, describe_worker},
    },
    run::{
        Run,
        plan::{Plan, TIMEOUTS_MS, WorkerSpec, check_range, parse_json_value},
    },
    worktree::find_repository,
};

type BackendInfos = HashMap<Provider, BackendInfo>;

/// The result of checking one worker of a plan.
struct CheckedWorker {
    directory: PathBuf,
    adoption: Option<Adoption>,
}

/// A plan that is not confirmed yet, with what its checks need.
struct Proposal<'a> {
    dots: &'a Dots,
    host: &'a ChatHandle,
    workspace: &'a Workspace,
    plan: &'a Plan,
    has_planner: bool,
}

/// Returns the id of the new run.
pub async fn start_run(
    dots: &Dots,
    host: &ChatHandle,
    plan_json: &Value,
    has_planner: bool,
    confirmation: Confirmation,
) -> Result<String> {
    let plan: Plan = parse_json_value(plan_json)?;
    plan.validate_plan()?;
    let workspace = host.load_workspace().await?;
    let proposal = Proposal { dots, host, workspace: &workspace, plan: &plan, has_planner };
    let mut backend_infos = BackendInfos::new();
    let mut checked_workers = Vec::new();
    for (index, worker) in plan.workers.iter().enumerate() {
        let checked_worker = proposal.check_worker(worker, &mut backend_infos).await;
        checked_workers.push(checked_worker.map_err(prefix_error(format!("workers[{index}].")))?);
    }

    let worker_count = format_count(plan.workers.len(), "background worker", "background workers");
    confirmation.obtain_consent(host, &format!("1 of 2: pay for {worker_count}?"), &describe_cost(&plan)).await?;
    let details = proposal.describe_plan(&checked_workers, &backend_infos);
    confirmation.obtain_consent(host, "2 of 2: start this plan?", &details).await?;

    let directories = checked_workers.iter().map(|worker| worker.directory.clone()).collect();
    let fingerprint = workspace.get_roots().compute_fingerprint();
    let mut run = Run::new(plan, directories, host.get_session_id().into(), fingerprint, has_planner);
    for (index, worker) in checked_workers.into_iter().enumerate() {
        run.set_newest_turn_id(index, worker.adoption.and_then(|adoption| adoption.newest_turn_id));
    }
    run.set_quota(backend_infos.into_values().filter_map(|backend_info| backend_info.quota.ok()).flatten().collect());
    // Another run may have adopted one of the threads while the dialogs were open.
    let store = Arc::clone(dots.get_environment().get_store());
    let threads_lock = run_blocking(move || Ok(store.acquire_lock("threads")?)).await?;
    let thread_ids: Vec<_> = run.get_plan().list_adopted_threads().collect();
    for thread_id in thread_ids {
        check_thread_unowned(dots, run.get_plan(), thread_id).await?;
    }
    let run_id = run.get_id().to_owned();
    dots.launch_run(run, host, threads_lock).await?;
    Ok(run_id)
}

impl Proposal<'_> {
    /// An error starts with the name of the field. Each backend is queried once.
    async fn check_worker(&self, worker: &WorkerSpec, backend_infos: &mut BackendInfos) -> Result<CheckedWorker> {
        let plan = self.plan;
        let environment = self.dots.get_environment();
        // The plan's timeout is the upper limit only here. The user can confirm a longer one later.
        check_range("timeoutMs", plan.get_timeout_ms(worker), *TIMEOUTS_MS.start()..=plan.timeout_ms)?;
        let directory = self.workspace.resolve_worker_directory(&worker.cwd);
        let directory = directory.map_err(ChatError::from).map_err(prefix_error("cwd: "))?;
        if worker.isolation.is_some() {
            let environment = Arc::clone(environment);
            let directory = directory.clone();
            let repository = run_blocking(move || find_repository(&environment, &directory));
            repository.await.map_err(prefix_error("isolation: "))?;
        }
        if let std::collections::hash_map::Entry::Vacant(entry) = backend_infos.entry(worker.backend) {
            entry.insert(query_backend(environment, worker.backend).await.map_err(prefix_error("backend: "))?);
        }
        check_model(worker, &backend_infos[&worker.backend].models)?;
        let adoption = check_adoption(self.dots, self.host, plan, worker, self.has_planner).await;
        Ok(CheckedWorker { directory, adoption: adoption.map_err(prefix_error("existingThreadId: "))? })
    }

    fn describe_plan(&self, checked_workers: &[CheckedWorker], backend_infos: &BackendInfos) -> String {
        let mut text = describe_goal(self.plan);
        for (worker, CheckedWorker { directory, adoption }) in self.plan.workers.iter().zip(checked_workers) {
            text += &describe_worker(self.plan, worker, self.workspace, directory);
            if let Some(Adoption { thread, .. }) = adoption {
                writeln!(text, "  The thread is {:?} ({}), in {:?}.", thread.title, thread.id, thread.directory).ok();
            }
        }
        writeln!(text, "\n{}", describe_budget(self.plan)).ok();
        for (backend, backend_info) in backend_infos {
            writeln!(text, "Now, {backend}: {}", describe_quota(&backend_info.quota)).ok();
        }
        text
    }
}
