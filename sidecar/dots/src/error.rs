//! Building error messages.

use std::fmt::Display;

use echo_chat::ChatError;

/// Returns an error with a formatted message.
macro_rules! bail {
    ($($message:tt)+) => {
        return Err(echo_chat::ChatError(format!($($message)+)))
    };
}

pub(crate) use bail;

/// Returns a function that prefixes an error with `field`.
pub(crate) fn prefix_error(field: impl Display) -> impl FnOnce(ChatError) -> ChatError {
    move |error| ChatError(format!("{field}{error}"))
}
