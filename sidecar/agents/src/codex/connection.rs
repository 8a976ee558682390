//! JSON-RPC with one app-server.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use echo_settings::SettingsFile;
use semver::Version;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, sleep_until, timeout_at},
};

use super::{
    settings::{CodexSettings, ServerSettings},
    transport::{Transport, create_too_large_error},
    wire::{self, Envelope, UPGRADE_ADVICE},
};
use crate::{
    AgentConfig, AgentError,
    ErrorKind::{Configuration, Disconnected, NotLoggedIn, TooLarge},
    QuotaWindow, Result,
};

pub(super) const QUOTA_METHOD: &str = "account/rateLimits/read";
pub(super) const REQUIREMENTS_METHOD: &str = "configRequirements/read";
pub(super) const UNUSED_NOTIFICATIONS: [&str; 4] =
    ["account/rateLimits/updated", "thread/status/changed", "thread/started", "turn/diff/updated"];
/// The most that the server may send during a `call`, counting `MESSAGE_OVERHEAD_BYTES` for each message.
const MAX_BACKLOG_BYTES: usize = 64 << 20;
const MESSAGE_OVERHEAD_BYTES: usize = 256;

pub(super) struct Connection {
    /// Unique in the process.
    id: u64,
    transport: Transport,
    version: Version,
    /// Codex's own directory on the server.
    home_directory: String,
    opened_at: Instant,
    /// The settings with which the connection was opened.
    settings: ServerSettings,
    settings_file: Arc<SettingsFile>,
    /// Whether a private server may run programs, which MCP servers and adopted threads need.
    can_run_programs: bool,
    last_request_id: u64,
    /// The messages that arrived during a `call`, each with its size.
    backlog: VecDeque<(usize, Envelope)>,
    backlog_bytes: usize,
    /// By request id, so the first has the earliest deadline.
    pending_queries: BTreeMap<u64, PendingQuery>,
    quota_state: QuotaState,
}

/// A request whose response goes to another task.
struct PendingQuery {
    method: &'static str,
    deadline: Instant,
    response: oneshot::Sender<Result<Envelope>>,
}

#[derive(PartialEq)]
enum QuotaState {
    Idle,
    Requested {
        request_id: u64,
    },
    /// The account has no ChatGPT login, and so no quota.
    Unavailable,
}

pub(super) enum ConnectionEvent {
    Message(Envelope),
    /// Nothing has arrived for one ping interval.
    PingDue,
    /// The oldest pending query has had no response for the request timeout.
    QueryTimedOut(AgentError),
}

impl Connection {
    pub(super) async fn open_connection(
        settings: &CodexSettings,
        config: &AgentConfig,
        can_run_programs: bool,
    ) -> Result<Self> {
        static CONNECTION_COUNT: AtomicU64 = AtomicU64::new(0);
        let mut connection = Self {
            id: CONNECTION_COUNT.fetch_add(1, Ordering::Relaxed),
            transport: Transport::open_transport(settings, &config.state_directory, can_run_programs).await?,
            version: Version::new(0, 0, 0),
            home_directory: String::new(),
            opened_at: Instant::now(),
            settings: settings.app_server.clone(),
            settings_file: Arc::clone(&config.settings_file),
            can_run_programs,
            last_request_id: 0,
            backlog: VecDeque::new(),
            backlog_bytes: 0,
            pending_queries: BTreeMap::new(),
            quota_state: QuotaState::Idle,
        };
        match connection.send_handshake().await {
            Ok(()) => Ok(connection),
            // A private server that fails this early would fail again, so the error must not cause a retry.
            Err(error) if connection.is_private() => Err(Configuration.with_message(error.to_string())),
            Err(error) => Err(error),
        }
    }

    async fn send_handshake(&mut self) -> Result<()> {
        let params = json!({
            "clientInfo": {"name": "echo", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {"experimentalApi": true, "optOutNotificationMethods": UNUSED_NOTIFICATIONS},
        });
        let response: wire::Initialized = self.call_method("initialize", params).await?;
        self.transport.release_start_lock();
        self.home_directory = response.codex_home;
        // The user agent is `<name of the first client>/<version> (<system>) …`.
        let version = response.user_agent.split_once('/').and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        self.version = version.ok_or_else(|| {
            Configuration.with_message(format!("The server did not say which Codex it is. {UPGRADE_ADVICE}"))
        })?;
        let min_version = &self.settings.minimum_codex_version;
        if self.version < *min_version {
            let server = self.describe_server();
            let message = format!("{server} is older than minimum_codex_version, {min_version}. {UPGRADE_ADVICE}");
            return Err(Configuration.with_message(message));
        }
        let params = self.add_request_fields(json!({}));
        self.send_json(json!({"method": "initialized", "params": params})).await;
        Ok(())
    }

    pub(super) fn get_id(&self) -> u64 {
        self.id
    }

    pub(super) fn get_version(&self) -> &Version {
        &self.version
    }

    pub(super) fn get_home_directory(&self) -> &str {
        &self.home_directory
    }

    pub(super) fn get_age(&self) -> Duration {
        self.opened_at.elapsed()
    }

    pub(super) fn get_settings(&self) -> &ServerSettings {
        &self.settings
    }

    pub(super) fn is_private(&self) -> bool {
        self.transport.is_private()
    }

    /// Whether a new connection with these parameters would be equivalent.
    pub(super) fn is_reusable(&self, settings: &ServerSettings, can_run_programs: bool) -> bool {
        self.settings.has_same_connection(settings) && (!self.is_private() || self.can_run_programs == can_run_programs)
    }

    /// Returns the error to show if the server has no login. `account/read` is not used, because it waits for a remote
    /// backend.
    pub(super) async fn find_login_error(&mut self) -> Result<Option<AgentError>> {
        let params = json!({"includeToken": false, "refreshToken": false});
        let status: wire::AuthStatus = match self.call_method("getAuthStatus", params).await {
            Ok(status) => status,
            // The first turn will report a missing login.
            Err(error) if error.is_rejection() => return Ok(None),
            Err(error) => return Err(error),
        };
        if status.requires_openai_auth == Some(true) && status.auth_method.is_none() {
            return Ok(Some(
                NotLoggedIn.with_message(format!("Codex is not logged in. {}", self.describe_login_fix())),
            ));
        }
        Ok(None)
    }

    pub(super) fn describe_login_fix(&self) -> &'static str {
        if self.is_private() {
            "Run `codex login` in a terminal, then send your message."
        } else {
            "Run `codex login` on the machine that runs the server, then restart the server."
        }
    }

    pub(super) fn describe_server(&self) -> String {
        format!("Codex {} at {}", self.version, self.settings.url)
    }

    /// Sends a request and waits for its response. Other messages are kept in the backlog, in order.
    pub(super) async fn call_method<T: DeserializeOwned>(&mut self, method: &str, params: Value) -> Result<T> {
        let timeout = self.settings.request_timeout;
        let deadline = Instant::now() + timeout;
        loop {
            let request_id = self.send_request(method, params.clone()).await;
            let response = timeout_at(deadline, self.wait_for_response(request_id)).await;
            let response = response.map_err(|_| create_timeout_error(method, timeout))??;
            if !response.is_overloaded() {
                return response.parse_result(method);
            }
            wait_after_overload().await;
        }
    }

    async fn wait_for_response(&mut self, request_id: u64) -> Result<Envelope> {
        loop {
            let Some((size, message)) = self.receive_message().await? else {
                self.send_ping().await?;
                continue;
            };
            if message.get_response_id() == Some(request_id) {
                return Ok(message);
            }
            self.backlog_bytes += size + MESSAGE_OVERHEAD_BYTES;
            self.backlog.push_back((size + MESSAGE_OVERHEAD_BYTES, message));
            if self.backlog_bytes > MAX_BACKLOG_BYTES {
                return Err(Disconnected.with_message("The server flooded the connection."));
            }
        }
    }

    /// Sends a request without waiting for its response. Returns its id.
    pub(super) async fn send_request(&mut self, method: &str, params: Value) -> u64 {
        self.last_request_id += 1;
        let params = match method {
            // The server rejects any parameter to these methods.
            QUOTA_METHOD | REQUIREMENTS_METHOD => Value::Null,
            _ => self.add_request_fields(params),
        };
        tracing::debug!(method, id = self.last_request_id, "request");
        self.send_json(json!({"id": self.last_request_id, "method": method, "params": params})).await;
        self.last_request_id
    }

    /// Uses the current settings, because a change of `request_fields` needs no new connection.
    fn add_request_fields(&self, mut params: Value) -> Value {
        let settings = self.settings_file.load_settings().ok();
        let codex_settings = settings.and_then(|settings| CodexSettings::from_settings(&settings).ok());
        let server_settings = codex_settings.as_ref().map_or(&self.settings, |settings| &settings.app_server);
        if let Some(params) = params.as_object_mut() {
            for (key, value) in &server_settings.request_fields {
                params.entry(key).or_insert_with(|| value.clone());
            }
        }
        params
    }

    /// Sends a request whose response [`Self::route_response`] will pass to `response`.
    pub(super) async fn send_query(
        &mut self,
        method: &'static str,
        params: Value,
        response: oneshot::Sender<Result<Envelope>>,
    ) {
        let deadline = Instant::now() + self.settings.request_timeout;
        let request_id = self.send_request(method, params).await;
        self.pending_queries.insert(request_id, PendingQuery { method, deadline, response });
    }

    /// Requests the quota for the status line. The server asks a remote backend, so nothing waits for the response.
    pub(super) async fn request_quota(&mut self) {
        if self.quota_state == QuotaState::Idle {
            let request_id = self.send_request(QUOTA_METHOD, Value::Null).await;
            self.quota_state = QuotaState::Requested { request_id };
        }
    }

    /// Passes `response` to the query that waits for it. Returns the quota if it answers [`Self::request_quota`].
    pub(super) fn route_response(&mut self, response: Envelope) -> Option<Vec<QuotaWindow>> {
        let request_id = response.get_response_id()?;
        if let Some(query) = self.pending_queries.remove(&request_id) {
            query.response.send(Ok(response)).ok();
            return None;
        }
        if self.quota_state != (QuotaState::Requested { request_id }) {
            return None;
        }
        self.quota_state = if response.is_invalid_request() { QuotaState::Unavailable } else { QuotaState::Idle };
        response.parse_result(QUOTA_METHOD).ok().map(wire::RateLimits::into_windows)
    }

    pub(super) async fn send_json(&mut self, message: Value) {
        self.transport.send_text(message.to_string()).await;
    }

    /// Fails if the previous ping is still unanswered.
    pub(super) async fn send_ping(&mut self) -> Result<()> {
        self.transport.send_ping().await
    }

    /// Fails the oldest pending query with `error`, and keeps the connection.
    pub(super) fn fail_oldest_query(&mut self, error: AgentError) {
        if let Some((_, query)) = self.pending_queries.pop_first() {
            query.response.send(Err(error)).ok();
        }
    }

    /// Safe to cancel.
    pub(super) async fn wait_for_event(&mut self) -> Result<ConnectionEvent> {
        if let Some((size, message)) = self.backlog.pop_front() {
            self.backlog_bytes -= size;
            return Ok(ConnectionEvent::Message(message));
        }
        let oldest_query = self.pending_queries.values().next().map(|query| (query.method, query.deadline));
        let timeout = self.settings.request_timeout;
        let query_timeout = async {
            let Some((method, deadline)) = oldest_query else { return std::future::pending().await };
            sleep_until(deadline).await;
            create_timeout_error(method, timeout)
        };
        tokio::select! {
            biased;
            message = self.receive_message() => match message? {
                Some((_, message)) => Ok(ConnectionEvent::Message(message)),
                None => Ok(ConnectionEvent::PingDue),
            },
            error = query_timeout => Ok(ConnectionEvent::QueryTimedOut(error)),
        }
    }

    /// Returns the next valid message with its size, or `None` if a ping is due.
    async fn receive_message(&mut self) -> Result<Option<(usize, Envelope)>> {
        while let Some(bytes) = self.transport.receive_message().await? {
            let message = serde_json::from_slice::<Envelope>(&bytes);
            let is_too_large = bytes.len() > self.settings.max_message_bytes;
            if is_too_large && !message.as_ref().is_ok_and(Envelope::is_about_tool_call) {
                return Err(create_too_large_error());
            }
            match message {
                Ok(message) => return Ok(Some((bytes.len(), message))),
                // Without this yield, a flood of buffered frames would block every other task.
                Err(_) => tokio::task::coop::consume_budget().await,
            }
        }
        Ok(None)
    }

    /// Drops the connection, and fails its pending queries with `error`.
    pub(super) fn abort_connection(self, error: &AgentError) {
        for query in self.pending_queries.into_values() {
            // A response that is too large is normally history. Any other query is retried after `Disconnected`.
            let is_unrelated = error.get_kind() == TooLarge && query.method != "thread/turns/list";
            let query_error = if is_unrelated { Disconnected.with_message(error.to_string()) } else { error.clone() };
            query.response.send(Err(query_error)).ok();
        }
    }

    pub(super) async fn close_connection(self) {
        self.transport.close_transport().await;
    }
}

/// The random delay keeps several clients from retrying at the same time.
pub(super) async fn wait_after_overload() {
    sleep(Duration::from_millis(fastrand::u64(100..400))).await;
}

pub(super) fn create_timeout_error(method: &str, timeout: Duration) -> AgentError {
    Disconnected.with_message(format!("Codex did not answer {method} within {timeout:?}."))
}
