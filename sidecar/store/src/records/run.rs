//! The `state` column of the `runs` table.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRecord {
    pub id: String,
    #[serde(rename = "session")]
    pub session_id: String,
    pub state: RunStateRecord,
    #[serde(rename = "workspace")]
    pub workspace_fingerprint: String,
    pub has_planner: bool,
    pub plan: PlanRecord,
    pub workers: Vec<WorkerRecord>,
    #[serde(rename = "turns")]
    pub turn_count: u64,
    #[serde(rename = "reminders")]
    pub reminder_count: u64,
    pub alerts: Vec<String>,
    pub quota: Vec<QuotaWindowRecord>,
    pub conclusion: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RunStateRecord {
    Running,
    Paused,
    Completed,
    Cancelled,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorkerRecord {
    #[serde(rename = "folder")]
    pub directory: PathBuf,
    pub state: WorkerStateRecord,
    pub instruction: Option<String>,
    #[serde(rename = "decision")]
    pub decision_id: Option<String>,
    #[serde(rename = "session")]
    pub session_id: Option<String>,
    pub worktree: Option<WorktreeRecord>,
    #[serde(rename = "newest_turn")]
    pub newest_turn_id: Option<String>,
    #[serde(rename = "turns")]
    pub turn_count: u64,
    #[serde(rename = "tokens")]
    pub token_count: u64,
    pub reply: String,
    pub changes: Vec<String>,
    pub note: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkerStateRecord {
    Queued,
    Starting,
    Running,
    AwaitingDecision,
    Paused,
    Completed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct WorktreeRecord {
    pub path: PathBuf,
    pub repository: PathBuf,
    #[serde(rename = "git_folder")]
    pub git_directory: PathBuf,
    #[serde(rename = "base")]
    pub base_commit: String,
    #[serde(rename = "unseeded")]
    pub unseeded_commit: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QuotaWindowRecord {
    pub bucket_id: String,
    #[serde(rename = "bucket")]
    pub bucket_name: Option<String>,
    pub minutes: Option<u64>,
    pub percent_left: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PlanRecord {
    pub goal: String,
    pub plan: String,
    pub workers: Vec<WorkerSpecRecord>,
    pub quota: QuotaLimitRecord,
    pub max_turns: u64,
    pub timeout_ms: u64,
    pub allowed_models: Vec<String>,
    pub supervision: SupervisionRecord,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerSpecRecord {
    pub name: String,
    pub backend: String,
    pub cwd: String,
    pub role: String,
    pub instruction: String,
    pub sandbox: SandboxRecord,
    pub depends_on: Vec<String>,
    pub isolation: Option<IsolationRecord>,
    pub allowed_commands: Vec<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub timeout_ms: Option<u64>,
    pub max_tokens: u64,
    pub existing_thread_id: Option<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SandboxRecord {
    ReadOnly,
    WorkspaceWrite,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IsolationRecord {
    Worktree,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QuotaLimitRecord {
    pub stop_at_left_percent: Option<f64>,
    pub bucket: Option<String>,
    pub window_minutes: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SupervisionRecord {
    pub decision_timeout_ms: u64,
    pub max_decision_retries: u64,
    pub max_total_reminders: u64,
}
