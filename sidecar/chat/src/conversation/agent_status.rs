//! What the agent last reported, for the status line.

use echo_agents::{AgentError, ConnectionState, ErrorKind, QuotaWindow};

const MAX_NOTICES_PER_TURN: usize = 100;

#[derive(Default)]
pub(super) struct AgentStatus {
    connection: ConnectionState,
    /// Whether the last error was that nothing listens at the configured local URL.
    lacks_local_server: bool,
    notice_count: usize,
    progress: Option<String>,
    model_label: Option<String>,
    quota: Vec<QuotaWindow>,
}

impl AgentStatus {
    pub(super) fn get_connection(&self) -> ConnectionState {
        self.connection
    }

    pub(super) fn is_offline(&self) -> bool {
        self.connection == ConnectionState::Offline
    }

    pub(super) fn set_connection(&mut self, connection: ConnectionState) {
        self.connection = connection;
        self.lacks_local_server &= self.is_offline();
    }

    pub(super) fn lacks_local_server(&self) -> bool {
        self.lacks_local_server
    }

    pub(super) fn record_error(&mut self, error: &AgentError) {
        self.lacks_local_server = error.get_kind() == ErrorKind::NoLocalServer;
    }

    pub(super) fn reset_for_turn(&mut self) {
        self.notice_count = 0;
        if self.is_offline() {
            self.set_connection(ConnectionState::Connecting);
        }
    }

    /// Counts a notice. Returns whether it is within the limit for one turn.
    pub(super) fn admit_notice(&mut self) -> bool {
        self.notice_count += 1;
        self.notice_count <= MAX_NOTICES_PER_TURN
    }

    pub(super) fn get_progress(&self) -> Option<&str> {
        self.progress.as_deref()
    }

    pub(super) fn set_progress(&mut self, progress: Option<String>) {
        self.progress = progress;
    }

    pub(super) fn get_model_label(&self) -> Option<&str> {
        self.model_label.as_deref()
    }

    pub(super) fn set_model(&mut self, model: Option<&str>, effort: Option<&str>) {
        self.model_label = model.map(|model| match effort {
            Some(effort) => format!("{model} {effort}"),
            None => model.to_owned(),
        });
    }

    pub(super) fn get_quota(&self) -> &[QuotaWindow] {
        &self.quota
    }

    pub(super) fn set_quota(&mut self, quota: Vec<QuotaWindow>) {
        self.quota = quota;
    }
}
