//! The `state` column of the `jobs` and `reports` tables.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobRecord {
    pub id: String,
    #[serde(rename = "worker")]
    pub worker_name: String,
    pub title: String,
    pub delivery: DeliveryRecord,
    pub address: PaneAddressRecord,
    pub prompt: String,
    pub is_codex: bool,
    #[serde(default)]
    pub is_pi: bool,
    pub done_marker: String,
    pub timeout_seconds: u64,
    #[serde(rename = "prefix")]
    pub report_prefix: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReportRecord {
    pub id: String,
    #[serde(rename = "job")]
    pub job_id: Option<String>,
    pub outcome: ReportOutcomeRecord,
    pub line: String,
    pub delivery: DeliveryRecord,
    pub is_delivered: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReportOutcomeRecord {
    Ok,
    Fail,
    Blocked,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeliveryRecord {
    pub controller: ControllerRecord,
    #[serde(rename = "submit")]
    pub submit_mode: SubmitModeRecord,
    pub clears_input: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ControllerRecord {
    Pane(PaneAddressRecord),
    Thread(String),
    Chat(String),
    #[serde(rename = "nobody")]
    None,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SubmitModeRecord {
    ToCodex,
    Never,
    /// The bytes of each key.
    Keys(Vec<String>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PaneAddressRecord {
    pub socket: PathBuf,
    #[serde(rename = "id")]
    pub pane_id: String,
    pub token: String,
}
