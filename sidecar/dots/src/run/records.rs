//! Conversions between a run and its stored form.

use echo_agents::{AgentError, QuotaWindow};
use echo_store::records::{
    IsolationRecord, PlanRecord, QuotaLimitRecord, QuotaWindowRecord, RunRecord, RunStateRecord, SandboxRecord,
    SupervisionRecord, WorkerRecord, WorkerSpecRecord, WorkerStateRecord,
};

use crate::run::{
    Run, RunState, Worker, WorkerState,
    plan::{Isolation, Plan, Quota, Sandbox, Supervision, WorkerSpec},
};

impl From<Run> for RunRecord {
    fn from(run: Run) -> Self {
        let convert_window = |window: QuotaWindow| QuotaWindowRecord {
            bucket_id: window.bucket_id,
            bucket_name: window.bucket_name,
            minutes: window.minutes,
            percent_left: window.percent_left,
        };
        Self {
            id: run.id,
            session_id: run.session_id,
            state: match run.state {
                RunState::Running => RunStateRecord::Running,
                RunState::Paused => RunStateRecord::Paused,
                RunState::Completed => RunStateRecord::Completed,
                RunState::Cancelled => RunStateRecord::Cancelled,
            },
            workspace_fingerprint: run.workspace_fingerprint,
            has_planner: run.has_planner,
            plan: run.plan.into(),
            workers: run.workers.into_iter().map(Into::into).collect(),
            turn_count: run.turn_count,
            reminder_count: run.reminder_count,
            alerts: run.alerts,
            quota: run.quota.into_iter().map(convert_window).collect(),
            conclusion: run.conclusion,
        }
    }
}

/// Fails if the plan names a provider that this release does not have.
impl TryFrom<RunRecord> for Run {
    type Error = AgentError;

    fn try_from(record: RunRecord) -> Result<Self, AgentError> {
        let convert_window = |window: QuotaWindowRecord| QuotaWindow {
            bucket_id: window.bucket_id,
            bucket_name: window.bucket_name,
            minutes: window.minutes,
            percent_left: window.percent_left,
        };
        Ok(Self {
            id: record.id,
            session_id: record.session_id,
            state: match record.state {
                RunStateRecord::Running => RunState::Running,
                RunStateRecord::Paused => RunState::Paused,
                RunStateRecord::Completed => RunState::Completed,
                RunStateRecord::Cancelled => RunState::Cancelled,
            },
            workspace_fingerprint: record.workspace_fingerprint,
            has_planner: record.has_planner,
            plan: record.plan.try_into()?,
            workers: record.workers.into_iter().map(Into::into).collect(),
            turn_count: record.turn_count,
            reminder_count: record.reminder_count,
            alerts: record.alerts,
            quota: record.quota.into_iter().map(convert_window).collect(),
            conclusion: record.conclusion,
        })
    }
}

impl From<Worker> for WorkerRecord {
    fn from(worker: Worker) -> Self {
        Self {
            directory: worker.directory,
            state: match worker.state {
                WorkerState::Queued => WorkerStateRecord::Queued,
                WorkerState::Starting => WorkerStateRecord::Starting,
                WorkerState::Running => WorkerStateRecord::Running,
                WorkerState::AwaitingDecision => WorkerStateRecord::AwaitingDecision,
                WorkerState::Paused => WorkerStateRecord::Paused,
                WorkerState::Completed => WorkerStateRecord::Completed,
            },
            instruction: worker.instruction,
            decision_id: worker.decision_id,
            session_id: worker.session_id,
            worktree: worker.worktree.map(Into::into),
            newest_turn_id: worker.newest_turn_id,
            turn_count: worker.turn_count,
            token_count: worker.token_count,
            reply: worker.reply,
            changes: worker.changes,
            note: worker.note,
        }
    }
}

impl From<WorkerRecord> for Worker {
    fn from(record: WorkerRecord) -> Self {
        Self {
            directory: record.directory,
            state: match record.state {
                WorkerStateRecord::Queued => WorkerState::Queued,
                WorkerStateRecord::Starting => WorkerState::Starting,
                WorkerStateRecord::Running => WorkerState::Running,
                WorkerStateRecord::AwaitingDecision => WorkerState::AwaitingDecision,
                WorkerStateRecord::Paused => WorkerState::Paused,
                WorkerStateRecord::Completed => WorkerState::Completed,
            },
            instruction: record.instruction,
            decision_id: record.decision_id,
            session_id: record.session_id,
            worktree: record.worktree.map(Into::into),
            newest_turn_id: record.newest_turn_id,
            turn_count: record.turn_count,
            token_count: record.token_count,
            reply: record.reply,
            changes: record.changes,
            note: record.note,
        }
    }
}

impl From<Plan> for PlanRecord {
    fn from(plan: Plan) -> Self {
        let Quota { stop_at_left_percent, bucket, window_minutes } = plan.quota;
        let Supervision { decision_timeout_ms, max_decision_retries, max_total_reminders } = plan.supervision;
        Self {
            goal: plan.goal,
            plan: plan.plan,
            workers: plan.workers.into_iter().map(Into::into).collect(),
            quota: QuotaLimitRecord { stop_at_left_percent, bucket, window_minutes },
            max_turns: plan.max_turns,
            timeout_ms: plan.timeout_ms,
            allowed_models: plan.allowed_models,
            supervision: SupervisionRecord { decision_timeout_ms, max_decision_retries, max_total_reminders },
        }
    }
}

impl TryFrom<PlanRecord> for Plan {
    type Error = AgentError;

    fn try_from(record: PlanRecord) -> Result<Self, AgentError> {
        let QuotaLimitRecord { stop_at_left_percent, bucket, window_minutes } = record.quota;
        let SupervisionRecord { decision_timeout_ms, max_decision_retries, max_total_reminders } = record.supervision;
        Ok(Self {
            goal: record.goal,
            plan: record.plan,
            workers: record.workers.into_iter().map(TryInto::try_into).collect::<Result<_, _>>()?,
            quota: Quota { stop_at_left_percent, bucket, window_minutes },
            max_turns: record.max_turns,
            timeout_ms: record.timeout_ms,
            allowed_models: record.allowed_models,
            supervision: Supervision { decision_timeout_ms, max_decision_retries, max_total_reminders },
        })
    }
}

impl From<WorkerSpec> for WorkerSpecRecord {
    fn from(spec: WorkerSpec) -> Self {
        Self {
            name: spec.name,
            backend: spec.backend.to_string(),
            cwd: spec.cwd,
            role: spec.role,
            instruction: spec.instruction,
            sandbox: match spec.sandbox {
                Sandbox::ReadOnly => SandboxRecord::ReadOnly,
                Sandbox::WorkspaceWrite => SandboxRecord::WorkspaceWrite,
            },
            depends_on: spec.depends_on,
            isolation: spec.isolation.map(|Isolation::Worktree| IsolationRecord::Worktree),
            allowed_commands: spec.allowed_commands,
            model: spec.model,
            effort: spec.effort,
            timeout_ms: spec.timeout_ms,
            max_tokens: spec.max_tokens,
            existing_thread_id: spec.existing_thread_id,
        }
    }
}

impl TryFrom<WorkerSpecRecord> for WorkerSpec {
    type Error = AgentError;

    fn try_from(record: WorkerSpecRecord) -> Result<Self, AgentError> {
        Ok(Self {
            name: record.name,
            backend: record.backend.parse()?,
            cwd: record.cwd,
            role: record.role,
            instruction: record.instruction,
            sandbox: match record.sandbox {
                SandboxRecord::ReadOnly => Sandbox::ReadOnly,
                SandboxRecord::WorkspaceWrite => Sandbox::WorkspaceWrite,
            },
            depends_on: record.depends_on,
            isolation: record.isolation.map(|IsolationRecord::Worktree| Isolation::Worktree),
            allowed_commands: record.allowed_commands,
            model: record.model,
            effort: record.effort,
            timeout_ms: record.timeout_ms,
            max_tokens: record.max_tokens,
            existing_thread_id: record.existing_thread_id,
        })
    }
}
