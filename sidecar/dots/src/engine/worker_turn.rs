//! The start of one turn of one worker: its chat, the checks before the turn, and its prompt.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use echo_agents::ThreadAccess;
use echo_chat::{Action, ChatHandle, OpenOptions, Result, Update, WorkerOptions, run_blocking};
use echo_workspace::{WorkerPolicy, Workspace};
use tokio::sync::mpsc::UnboundedReceiver;

use crate::{
    backend::{check_model, load_capabilities, threads::find_newest_turn_id},
    error::bail,
    registry::RunHandle,
    run::{
        Run,
        plan::{Sandbox, WorkerSpec},
        report::format_worker_output,
    },
    worktree::Worktree,
};

pub(super) struct WorkerTurn {
    run: RunHandle,
    /// The run at the time when the worker was scheduled.
    snapshot: Run,
    worker_index: usize,
    /// The worker's own chat.
    chat: ChatHandle,
    has_quota: bool,
}

impl WorkerTurn {
    pub(super) async fn open_worker_chat(
        run: RunHandle,
        worker_index: usize,
    ) -> Result<(Self, UnboundedReceiver<Update>)> {
        let snapshot = run.get_snapshot()?;
        let spec = snapshot.get_worker_spec(worker_index);
        let worker = snapshot.get_worker(worker_index);
        let capabilities = load_capabilities(run.get_environment(), spec.backend)?;
        // The user's roots are included but not shared, because `denied_globs` are relative to them.
        let mut directories = vec![worker.directory.clone()];
        directories.extend(run.get_host().load_workspace().await?.get_roots().list_open_directories());
        let mut journal = None;
        let mut copy_mapping = None;
        if spec.isolation.is_some() {
            let worktree = ensure_worktree(&run, &snapshot, worker_index, directories.clone()).await?;
            copy_mapping = Some(worktree.build_copy_mapping(&directories));
            directories = directories.iter().filter_map(|directory| worktree.map_to_worktree(directory)).collect();
        } else {
            journal = Some(run.get_host().reserve_turn(Some(worker.directory.clone())).await?);
        }
        // Otherwise one of the other directories would become the worker's root.
        if !directories.first().is_some_and(|directory| is_canonical_directory(directory)) {
            bail!("Its folder is gone, or has become a link.");
        }
        let may_write = spec.sandbox == Sandbox::WorkspaceWrite;
        let access = if may_write { ThreadAccess::Write } else { ThreadAccess::Read };
        let worker_options = WorkerOptions {
            worker_policy: WorkerPolicy { may_write, allowed_commands: spec.allowed_commands.clone(), copy_mapping },
            journal,
            adopted_thread: spec.existing_thread_id.clone().map(|thread_id| (thread_id, access)),
        };
        let options = OpenOptions {
            folders: directories.into_iter().map(Into::into).collect(),
            resume: worker.session_id.clone(),
            reattach: true,
            provider: Some(spec.backend),
            worker_options: Some(worker_options),
            ..OpenOptions::default()
        };
        let (chat, updates) = echo_chat::open_chat(Arc::clone(run.get_environment()), options).await?;
        Ok((Self { run, snapshot, worker_index, chat, has_quota: capabilities.has_quota }, updates))
    }

    pub(super) fn get_run(&self) -> &RunHandle {
        &self.run
    }

    pub(super) fn get_snapshot(&self) -> &Run {
        &self.snapshot
    }

    pub(super) fn get_worker_index(&self) -> usize {
        self.worker_index
    }

    pub(super) fn get_chat(&self) -> &ChatHandle {
        &self.chat
    }

    pub(super) fn get_spec(&self) -> &WorkerSpec {
        self.snapshot.get_worker_spec(self.worker_index)
    }

    /// Runs the checks and sends the prompt. Returns `false` if the run stopped before the turn could begin.
    pub(super) async fn send_instruction(&self) -> Result<bool> {
        let spec = self.get_spec();
        self.chat.send_action(Action::Rename { title: spec.name.clone() }).await?;
        self.chat
            .send_action(Action::SetModel {
                model: spec.model.clone(),
                effort: spec.effort.clone(),
                is_unlisted: false,
            })
            .await?;
        // This also connects, so that an agent that cannot start does not use up the instruction.
        check_model(spec, &self.chat.list_models().await?)?;
        let workspace = self.chat.load_workspace().await?;
        self.check_token_budget(self.snapshot.get_worker(self.worker_index).token_count)?;
        self.check_quota().await?;
        self.check_adopted_thread().await?;
        let mut instruction = None;
        let begin_turn = |run: &mut Run| {
            instruction = run.begin_turn(self.worker_index, self.chat.get_session_id());
            Ok(())
        };
        self.run.update_run(begin_turn).await?;
        let Some(instruction) = instruction else { return Ok(false) };
        self.chat.queue_prompt(String::new(), self.build_prompt(&instruction, &workspace));
        Ok(true)
    }

    /// Records the id of an adopted thread's newest turn, so that a later turn by another client can be detected.
    pub(super) async fn record_newest_turn(&self) {
        if let Some(thread_id) = &self.get_spec().existing_thread_id
            && let Ok(turn_id) = find_newest_turn_id(self.run.get_environment(), thread_id).await
        {
            self.run.update_in_memory(|run| run.set_newest_turn_id(self.worker_index, turn_id));
        }
    }

    /// Pauses the run if an adopted thread has a new turn from another client.
    async fn check_adopted_thread(&self) -> Result<()> {
        let Some(thread_id) = &self.get_spec().existing_thread_id else { return Ok(()) };
        let turn_id = find_newest_turn_id(self.run.get_environment(), thread_id).await?;
        if turn_id == self.snapshot.get_worker(self.worker_index).newest_turn_id {
            return Ok(());
        }
        self.run.update_in_memory(|run| run.set_newest_turn_id(self.worker_index, turn_id));
        self.run.pause_run(format!("Someone else has used the thread of {}.", self.get_spec().name)).await
    }

    /// The first prompt also has the worker's role, and the results of the workers that it depends on.
    fn build_prompt(&self, instruction: &str, workspace: &Workspace) -> String {
        if self.snapshot.get_worker(self.worker_index).turn_count > 0 {
            return instruction.into();
        }
        let plan = self.snapshot.get_plan();
        let spec = self.get_spec();
        let mut text = format!(
            "You are {}, a background worker. Nobody is there to answer questions. End with a short account of what \
             you did and how you checked it.\nGoal: {}\nYour role: {}\n",
            spec.name, plan.goal, spec.role
        );
        if spec.sandbox == Sandbox::ReadOnly {
            text.push_str("You may only read.\n");
        }
        if !spec.allowed_commands.is_empty() && spec.isolation.is_some() {
            writeln!(
                text,
                "These exact commands run in the sandbox without waiting for the user: {:?}",
                spec.allowed_commands
            )
            .ok();
        }
        for dependency_index in spec.depends_on.iter().filter_map(|name| plan.find_worker_index(name)) {
            text.push_str(&format_worker_output(&self.snapshot, dependency_index, workspace));
        }
        format!("{text}\n{instruction}")
    }

    /// The token budget applies only to a backend that has no quota.
    pub(super) fn check_token_budget(&self, token_count: u64) -> Result<()> {
        let max_tokens = self.get_spec().max_tokens;
        if !self.has_quota && token_count >= max_tokens {
            bail!("It has used its budget of {max_tokens} tokens.");
        }
        Ok(())
    }

    pub(super) fn has_quota_threshold(&self) -> bool {
        self.has_quota && self.snapshot.get_plan().quota.stop_at_left_percent.is_some()
    }

    /// Pauses the run if the quota is at its threshold or cannot be read.
    pub(super) async fn check_quota(&self) -> Result<()> {
        if !self.has_quota_threshold() {
            return Ok(());
        }
        self.run.record_quota(self.chat.read_quota().await).await
    }
}

/// Returns the worker's worktree. The first call creates it from the user's files and the predecessors' results.
async fn ensure_worktree(
    run: &RunHandle,
    snapshot: &Run,
    worker_index: usize,
    user_roots: Vec<PathBuf>,
) -> Result<Worktree> {
    if let Some(worktree) = &snapshot.get_worker(worker_index).worktree {
        return Ok(worktree.clone());
    }
    let environment = Arc::clone(run.get_environment());
    let snapshot = snapshot.clone();
    let worktree = run_blocking(move || {
        let mut changes = Vec::new();
        for predecessor_index in snapshot.get_plan().list_predecessors(worker_index) {
            if let Some(worktree) = &snapshot.get_worker(predecessor_index).worktree {
                changes.extend(worktree.compute_changes(&environment)?);
            }
        }
        let name = &snapshot.get_worker_spec(worker_index).name;
        let worktree = Worktree::create_worktree(&environment, name, &snapshot.get_worker(worker_index).directory)?;
        worktree.add_to_base(&environment, changes, &user_roots)
    })
    .await?;
    run.update_in_memory(|run| run.set_worktree(worker_index, Some(worktree.clone())));
    run.save_and_schedule().await?;
    Ok(worktree)
}

fn is_canonical_directory(path: &Path) -> bool {
    path.is_dir() && dunce::canonicalize(path).is_ok_and(|canonical_path| canonical_path == path)
}
