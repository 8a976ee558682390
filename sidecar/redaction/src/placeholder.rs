//! The text that stands for a credential, such as `[REDACTED:github-pat:1a2b3c4d]`.

use std::{ops::Range, sync::LazyLock};

use regex::Regex;
use sha2::{Digest, Sha256};

/// Worded for the model that made the call.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum PlaceholderError {
    #[error(
        "{0} is a placeholder for a credential, and can be used only in an edit of the file that holds it. Refer to \
         the credential by a variable, or ask the user to enter it."
    )]
    Unknown(String),
    #[error(
        "The credential behind {0} would no longer be recognised, and so be disclosed. Keep the characters next to it, \
         and the BEGIN and END lines of a key."
    )]
    Disclosed(String),
    #[error("A placeholder was altered, so its credential would be lost. Copy each placeholder exactly.")]
    Altered,
    #[error("{0} stands for more than one value in this file. Ask the user to make the edit.")]
    Ambiguous(String),
}

pub(crate) fn count_placeholder_prefixes(text: &str) -> usize {
    text.matches("[REDACTED").count()
}

/// The hash tells credentials apart, and is the same in every process, so that a resumed chat can still edit.
pub(crate) fn format_placeholder(format_name: &str, secret: &str) -> String {
    format!("[REDACTED:{format_name}:{}]", hex::encode(&Sha256::digest(secret)[..4]))
}

pub fn find_placeholders(text: &str) -> Vec<Range<usize>> {
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[REDACTED:[a-z0-9-]+:[0-9a-f]{8}\]").expect("the pattern is valid"));
    PLACEHOLDER.find_iter(text).map(|placeholder| placeholder.range()).collect()
}

/// For new content and commands, in which a placeholder would be taken literally.
pub fn refuse_placeholders(text: &str) -> Result<(), PlaceholderError> {
    match find_placeholders(text).pop() {
        Some(range) => Err(PlaceholderError::Unknown(text[range].into())),
        None => Ok(()),
    }
}
