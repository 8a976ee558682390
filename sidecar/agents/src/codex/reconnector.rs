//! The current connection, and the schedule for replacing a lost one.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::{
    connection::{Connection, ConnectionEvent},
    settings::{CodexSettings, ServerSettings},
};
use crate::{AgentConfig, AgentError, ErrorKind, Result};

const MAX_RETRY_DELAY: Duration = Duration::from_secs(60);
/// After a connection has lasted this long, the attempts are counted from zero again.
const STABLE_CONNECTION_AGE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Reconnector {
    state: State,
    failed_attempt_count: u32,
    /// Set if the connected server has no valid login.
    login_error: Option<AgentError>,
}

#[derive(Default)]
enum State {
    #[default]
    Disconnected,
    Waiting {
        retry_at: Instant,
    },
    Connected(Box<Connection>),
}

impl Reconnector {
    pub(super) fn get_connection(&mut self) -> Result<&mut Connection> {
        match &mut self.state {
            State::Connected(connection) => Ok(connection),
            _ => Err(ErrorKind::Disconnected.with_message("The connection to Codex is down.")),
        }
    }

    pub(super) fn is_connected(&self) -> bool {
        matches!(self.state, State::Connected(_))
    }

    pub(super) fn is_retry_scheduled(&self) -> bool {
        matches!(self.state, State::Waiting { .. })
    }

    pub(super) fn get_login_error(&self) -> Option<&AgentError> {
        self.login_error.as_ref()
    }

    pub(super) fn set_login_error(&mut self, error: AgentError) {
        self.login_error = Some(error);
    }

    /// Returns `None` when a retry is due. Safe to cancel.
    pub(super) async fn wait_for_event(&mut self) -> Option<Result<ConnectionEvent>> {
        match &mut self.state {
            State::Connected(connection) => Some(connection.wait_for_event().await),
            State::Waiting { retry_at } => {
                sleep_until(*retry_at).await;
                None
            }
            State::Disconnected => std::future::pending().await,
        }
    }

    /// Replaces any connection. A server with no login stays connected, because its history can still be read.
    pub(super) async fn open_connection(
        &mut self,
        settings: &CodexSettings,
        config: &AgentConfig,
        can_run_programs: bool,
    ) -> Result<()> {
        self.state = State::Disconnected;
        let mut connection = Connection::open_connection(settings, config, can_run_programs).await?;
        self.login_error = connection.find_login_error().await?;
        connection.request_quota().await;
        self.state = State::Connected(Box::new(connection));
        Ok(())
    }

    pub(super) fn reset_attempt_count(&mut self) {
        self.failed_attempt_count = 0;
    }

    /// Drops any connection, fails its queries with `error`, and cancels any retry.
    pub(super) fn abort_connection(&mut self, error: &AgentError) {
        if let State::Connected(connection) = std::mem::take(&mut self.state) {
            if connection.get_age() > STABLE_CONNECTION_AGE {
                self.reset_attempt_count();
            }
            connection.abort_connection(error);
        }
    }

    /// Schedules the next attempt with exponential backoff. Returns `false` if no attempt is left.
    pub(super) fn schedule_retry(&mut self, settings: &ServerSettings) -> bool {
        if self.failed_attempt_count >= settings.reconnect_max_attempts {
            return false;
        }
        let factor = 2u32.saturating_pow(self.failed_attempt_count);
        let delay = settings.reconnect_base_delay.saturating_mul(factor).min(MAX_RETRY_DELAY);
        self.state = State::Waiting { retry_at: Instant::now() + delay.mul_f64(0.5 + fastrand::f64()) };
        self.failed_attempt_count += 1;
        true
    }

    pub(super) fn schedule_immediate_retry(&mut self) {
        self.state = State::Waiting { retry_at: Instant::now() };
        self.reset_attempt_count();
    }

    pub(super) async fn close_connection(&mut self) {
        self.login_error = None;
        if let State::Connected(connection) = std::mem::take(&mut self.state) {
            connection.close_connection().await;
        }
    }
}
