//! Requests that change nothing, and their results. They may complete in any order.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::oneshot;

use super::{ErrorKind, Result, TextKind};

pub(crate) const HISTORY_PAGE_TURNS: usize = 10;

#[derive(Debug)]
pub enum Query {
    Models(Reply<Vec<Model>>),
    /// The turns before `cursor`, or the newest turns.
    History {
        cursor: Option<String>,
        reply: Reply<HistoryPage>,
    },
    Quota(Reply<Vec<QuotaWindow>>),
    /// The threads of all of the server's clients, newest first.
    Threads(ThreadQuery, Reply<ThreadPage>),
    /// The turn of `thread_id` before `cursor`, or its newest turn.
    RawTurn {
        thread_id: String,
        cursor: Option<String>,
        reply: Reply<Option<RawTurn>>,
    },
    /// A description of the agent, or the reason why it cannot be used.
    Diagnosis(Reply<String>),
}

/// Where to send the result of one request.
#[derive(Debug)]
pub struct Reply<T>(oneshot::Sender<Result<T>>);

impl<T> Reply<T> {
    pub fn create_channel() -> (Self, impl Future<Output = Result<T>>) {
        let (sender, receiver) = oneshot::channel();
        let result =
            async { receiver.await.map_err(|_| ErrorKind::Disconnected.with_message("The agent has ended."))? };
        (Self(sender), result)
    }

    pub fn send_result(self, result: Result<T>) {
        // The caller may have stopped waiting.
        self.0.send(result).ok();
    }

    /// Runs `operation` in its own task, and sends its result.
    pub(crate) fn spawn_operation(self, operation: impl Future<Output = Result<T>> + Send + 'static)
    where
        T: Send + 'static,
    {
        tokio::spawn(async { self.send_result(operation.await) });
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Model {
    pub id: String,
    pub name: String,
    pub efforts: Vec<String>,
}

#[derive(Debug, Default)]
pub struct HistoryPage {
    /// Oldest first.
    pub turns: Vec<PastTurn>,
    /// The cursor of the page before this one.
    pub earlier_cursor: Option<String>,
}

#[derive(Debug)]
pub struct PastTurn {
    pub id: String,
    pub messages: Vec<PastMessage>,
}

#[derive(Debug)]
pub enum PastMessage {
    User { id: Option<String>, text: String },
    Agent { kind: TextKind, text: String },
}

#[derive(Debug)]
pub struct RawTurn {
    pub id: String,
    /// The turn as the server sent it, for display only.
    pub json: Value,
    pub earlier_cursor: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct ThreadQuery {
    /// Only this thread.
    pub id: Option<String>,
    /// Only echo's threads for this workspace.
    pub workspace_fingerprint: Option<String>,
    pub search: Option<String>,
    pub cursor: Option<String>,
    pub limit: usize,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct ThreadPage {
    pub threads: Vec<ThreadSummary>,
    #[serde(rename = "next")]
    pub next_cursor: Option<String>,
}

/// Its serialized names are printed by `dots threads --json`.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct ThreadSummary {
    pub id: String,
    pub title: String,
    /// A path on the server.
    #[serde(rename = "folder")]
    pub directory: String,
    /// `None` unless echo created the thread.
    #[serde(rename = "workspace")]
    pub workspace_fingerprint: Option<String>,
    pub is_active: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct QuotaWindow {
    pub bucket_id: String,
    /// `None` for the account's main bucket.
    pub bucket_name: Option<String>,
    pub minutes: Option<u64>,
    pub percent_left: f64,
}

/// Names a window by its duration, because the server's `primary` window can have any duration.
impl fmt::Display for QuotaWindow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let duration = match self.minutes {
            None => "quota".into(),
            Some(1440) => "day".into(),
            Some(10_080) => "week".into(),
            Some(minutes) if minutes % 1440 == 0 => format!("{}d", minutes / 1440),
            Some(minutes) if minutes % 60 == 0 => format!("{}h", minutes / 60),
            Some(minutes) => format!("{minutes}min"),
        };
        if let Some(bucket_name) = &self.bucket_name {
            write!(formatter, "{bucket_name} ")?;
        }
        write!(formatter, "{duration}: {:.0}% left", self.percent_left)
    }
}
