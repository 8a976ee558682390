//! An agent's errors: a kind for code to match on, and a message for the user.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct AgentError {
    kind: ErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// Nothing listens at a loopback address, so a private server would help.
    NoLocalServer,
    /// No connection could be made. A later attempt may succeed.
    Unreachable,
    /// The connection was lost. The last message may or may not have arrived.
    Disconnected,
    /// A message exceeded the size limit, which also closes the connection.
    TooLarge,
    /// The agent has no valid login. Only a new process of the agent sees a later login.
    NotLoggedIn,
    /// The settings or the installation have to change first.
    Configuration,
    /// The agent answered a request with an error. The kinds below are the ones that echo recovers from.
    Rejected,
    /// The agent does not have the requested method.
    Unsupported,
    /// The server has unloaded an idle thread.
    ThreadNotLoaded,
    /// The server has no history for the thread.
    ThreadNotFound,
    /// Another process has the thread open for writing.
    ThreadLocked,
}

pub type Result<T> = std::result::Result<T, AgentError>;

impl ErrorKind {
    pub fn with_message(self, message: impl Into<String>) -> AgentError {
        AgentError { kind: self, message: message.into() }
    }
}

impl AgentError {
    pub fn get_kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the agent received the request and answered with an error.
    pub(crate) fn is_rejection(&self) -> bool {
        use ErrorKind::{Rejected, ThreadLocked, ThreadNotFound, ThreadNotLoaded, Unsupported};
        matches!(self.kind, Rejected | Unsupported | ThreadNotLoaded | ThreadNotFound | ThreadLocked)
    }

    /// Whether the connection can no longer be used.
    pub(crate) fn is_connection_loss(&self) -> bool {
        matches!(self.kind, ErrorKind::Disconnected | ErrorKind::TooLarge)
    }

    pub(crate) fn from_changed_binding() -> Self {
        let message = "This chat began with another server or tool mode. Change the setting back, or start a new chat.";
        ErrorKind::Configuration.with_message(message)
    }
}

impl From<echo_settings::SettingsError> for AgentError {
    fn from(error: echo_settings::SettingsError) -> Self {
        ErrorKind::Configuration.with_message(error.to_string())
    }
}
