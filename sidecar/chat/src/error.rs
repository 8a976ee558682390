//! A chat's errors, which are shown to the user.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ChatError(pub String);

pub type Result<T> = std::result::Result<T, ChatError>;

/// For errors whose message is already written for the user.
macro_rules! impl_from_display {
    ($($error:ty),+) => {$(
        impl From<$error> for ChatError {
            fn from(error: $error) -> Self {
                Self(error.to_string())
            }
        }
    )+};
}

impl_from_display!(
    &str,
    echo_agents::AgentError,
    echo_settings::SettingsError,
    echo_store::StoreError,
    echo_workspace::ToolError,
    tokio::task::JoinError
);

/// Runs `operation` off the event loop. For anything that reads files, uses SQLite or waits for the editor.
pub async fn run_blocking<T: Send + 'static>(operation: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(operation).await?
}
