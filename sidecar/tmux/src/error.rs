//! The crate's error type.

#[derive(Debug, thiserror::Error)]
pub enum TmuxError {
    /// The arguments are invalid.
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Failed(String),
    #[error("{0}.")]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] echo_store::StoreError),
}

pub type Result<T> = std::result::Result<T, TmuxError>;

/// Returns early with the given variant of [`TmuxError`] and a formatted message.
macro_rules! bail {
    ($variant:ident, $($message:tt)+) => {
        return Err($crate::error::TmuxError::$variant(format!($($message)+)))
    };
}
pub(crate) use bail;
