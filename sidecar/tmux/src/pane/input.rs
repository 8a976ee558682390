//! The keys and the text that may be sent to a pane.

use std::str::FromStr;

use crate::error::{Result, bail};

const MAX_TEXT_BYTES: usize = 2 << 20;

const KEY_BYTES_BY_NAME: [(&str, &str); 9] = [
    ("Tab", "\t"),
    ("Enter", "\r"),
    ("Escape", "\x1b"),
    ("Space", " "),
    ("Escape+Enter", "\x1b\r"),
    ("C-c", "\x03"),
    ("C-d", "\x04"),
    ("C-u", "\x15"),
    ("C-z", "\x1a"),
];

/// The bytes of a key. They are pasted, because `send-keys` would send them to every synchronised pane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key(String);

impl Key {
    pub(crate) fn from_bytes(bytes: String) -> Self {
        Self(bytes)
    }

    pub(crate) fn into_bytes(self) -> String {
        self.0
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }

    pub fn new_enter() -> Self {
        Self("\r".into())
    }

    pub(crate) fn new_tab() -> Self {
        Self("\t".into())
    }

    /// Returns Ctrl+U, which erases the input line.
    pub(crate) fn new_clear_line() -> Self {
        Self("\x15".into())
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        match KEY_BYTES_BY_NAME.into_iter().find(|(key_name, _)| *key_name == name.trim()) {
            Some((_, bytes)) => Ok(Self(bytes.into())),
            None => Err(format!("expected one of {}", KEY_BYTES_BY_NAME.map(|(key_name, _)| key_name).join(", "))),
        }
    }
}

/// Rejects text that is too long or has control characters. For example, an escape can end a bracketed paste early.
pub(crate) fn check_text(text: &str) -> Result<()> {
    if text.len() > MAX_TEXT_BYTES {
        bail!(Failed, "The text has {} bytes; the limit is {} MiB.", text.len(), MAX_TEXT_BYTES >> 20);
    }
    match text.chars().find(|character| character.is_control() && !matches!(character, '\n' | '\t')) {
        Some(character) => {
            bail!(Usage, "The text contains the control character {character:?}. Send keys with --keys.")
        }
        None => Ok(()),
    }
}
