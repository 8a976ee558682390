//! Queries, which run in their own tasks. The agent's task only forwards their requests and responses.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::{
    sync::{mpsc, oneshot},
    time::Instant,
};

use super::{
    connection::{QUOTA_METHOD, create_timeout_error, wait_after_overload},
    thread::THREAD_DIRECTORY_PREFIX,
    wire::{self, Envelope},
};
use crate::{
    ErrorKind, Model, QuotaWindow, RawTurn, Result, ThreadPage, ThreadQuery, ThreadSummary,
    service_error::truncate_message,
};

const MAX_MODEL_PAGES: usize = 20;
/// How long a query is repeated while the server reports that it is overloaded.
const OVERLOAD_TIMEOUT: Duration = Duration::from_secs(60);

/// One JSON-RPC request, for the agent's task to send.
pub(super) struct QueryRequest {
    pub(super) method: &'static str,
    pub(super) params: Value,
    pub(super) response: oneshot::Sender<Result<Envelope>>,
}

/// Makes a JSON-RPC call, and connects first if necessary.
pub(super) trait Caller: Send {
    fn call_once<T: DeserializeOwned + Send>(
        &mut self,
        method: &'static str,
        params: Value,
    ) -> impl Future<Output = Result<T>> + Send;

    /// Retries once after a disconnect, since an idle connection may have been lost unnoticed.
    fn call_method<T: DeserializeOwned + Send>(
        &mut self,
        method: &'static str,
        params: Value,
    ) -> impl Future<Output = Result<T>> + Send {
        async move {
            match self.call_once(method, params.clone()).await {
                Err(error) if error.get_kind() == ErrorKind::Disconnected => self.call_once(method, params).await,
                result => result,
            }
        }
    }
}

#[derive(Clone)]
pub(super) struct QueryClient(mpsc::UnboundedSender<QueryRequest>);

impl Caller for QueryClient {
    async fn call_once<T: DeserializeOwned + Send>(&mut self, method: &'static str, params: Value) -> Result<T> {
        let deadline = Instant::now() + OVERLOAD_TIMEOUT;
        while Instant::now() < deadline {
            let (sender, receiver) = oneshot::channel();
            // If the agent has ended, this drops `sender`, which the next line reports.
            self.0.send(QueryRequest { method, params: params.clone(), response: sender }).ok();
            let response =
                receiver.await.map_err(|_| ErrorKind::Disconnected.with_message("The agent has ended."))??;
            if !response.is_overloaded() {
                return response.parse_result(method);
            }
            wait_after_overload().await;
        }
        Err(create_timeout_error(method, OVERLOAD_TIMEOUT))
    }
}

impl QueryClient {
    pub(super) fn create_channel() -> (Self, mpsc::UnboundedReceiver<QueryRequest>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self(sender), receiver)
    }

    pub(super) async fn list_models(mut self) -> Result<Vec<Model>> {
        let mut models = Vec::new();
        let mut cursor = None;
        for _ in 0..MAX_MODEL_PAGES {
            let page: wire::Page<wire::Model> = self.call_method("model/list", json!({"cursor": cursor})).await?;
            models.extend(page.data.into_iter().filter(|model| !model.hidden).map(Model::from));
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        Ok(models)
    }

    pub(super) async fn read_quota(mut self) -> Result<Vec<QuotaWindow>> {
        self.call_method(QUOTA_METHOD, Value::Null).await.map(wire::RateLimits::into_windows)
    }

    pub(super) async fn read_raw_turn(mut self, thread_id: String, cursor: Option<String>) -> Result<Option<RawTurn>> {
        let params = wire::build_turn_list_params(&thread_id, cursor.as_deref(), 1, "full");
        let mut page: wire::Page<Value> = self.call_method("thread/turns/list", params).await?;
        let Some(json) = page.data.pop() else { return Ok(None) };
        let id = json["id"].as_str().unwrap_or_default().to_owned();
        Ok(Some(RawTurn { id, json, earlier_cursor: page.next_cursor }))
    }

    pub(super) async fn list_threads(mut self, query: ThreadQuery) -> Result<ThreadPage> {
        if let Some(thread_id) = query.id {
            let wire::ListedEnvelope { thread } =
                self.call_method("thread/read", json!({"threadId": thread_id})).await?;
            return Ok(ThreadPage { threads: vec![summarize_thread(thread)], next_cursor: None });
        }
        let params = json!({
            "cwd": query.workspace_fingerprint.as_deref().map(list_thread_directories),
            "searchTerm": query.search,
            "cursor": query.cursor,
            "limit": query.limit,
            "modelProviders": [],
            "sourceKinds": ["cli", "vscode", "exec", "appServer"],
            // Without this, the oldest supported release skips threads that were created in the same second.
            "useStateDbOnly": true,
        });
        let page: wire::Page<wire::ListedThread> = self.call_method("thread/list", params).await?;
        Ok(ThreadPage { threads: page.data.into_iter().map(summarize_thread).collect(), next_cursor: page.next_cursor })
    }
}

fn summarize_thread(thread: wire::ListedThread) -> ThreadSummary {
    let name = thread.name.as_ref().unwrap_or(&thread.preview);
    // On Windows, `thread.cwd` has a drive prefix and backslashes, so only its suffix is matched.
    let directory = thread.cwd.replace('\\', "/");
    let suffix = directory.rsplit_once(THREAD_DIRECTORY_PREFIX).map(|(_, suffix)| suffix.to_owned());
    ThreadSummary {
        title: truncate_message(name.lines().next().unwrap_or_default()),
        workspace_fingerprint: suffix.filter(|suffix| suffix.len() == 32 && hex::decode(suffix).is_ok()),
        is_active: thread.status.kind == "active",
        id: thread.id,
        directory: thread.cwd,
    }
}

/// The filter on `cwd` is an exact match, and a server on Windows stores the path with the drive that it ran on.
fn list_thread_directories(workspace_fingerprint: &str) -> Vec<String> {
    let directory = format!("{THREAD_DIRECTORY_PREFIX}{workspace_fingerprint}");
    let windows_directory = directory.replace('/', "\\");
    let mut directories: Vec<_> = ('A'..='Z').map(|drive| format!("{drive}:{windows_directory}")).collect();
    directories.push(directory);
    directories
}
