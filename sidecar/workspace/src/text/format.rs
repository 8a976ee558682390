//! Splitting, truncating and counting.

use std::{borrow::Cow, collections::BTreeSet};

/// Returns each line with its ending. For long texts this is several times faster than `split_inclusive`.
pub(crate) fn split_lines(text: &str) -> impl Iterator<Item = &str> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).map(|offset| offset + 1).chain([text.len()]);
    ends.scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end])).filter(|line| !line.is_empty())
}

/// Returns the start of `text`, with an ellipsis if it had more than `limit` bytes. Never splits a credential.
pub fn truncate_end(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let end = echo_redaction::Redactor::default().floor_secret_boundary(text, text.floor_char_boundary(limit));
    format!("{}…", &text[..end]).into()
}

/// `1 match`, `2 matches`.
pub fn format_count(number: usize, one: &str, many: &str) -> String {
    format!("{number} {}", if number == 1 { one } else { many })
}

/// Returns the end of `text`, of at most `max_bytes`.
pub fn truncate_start(text: &str, max_bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..]
}

/// Names the first few characters of `text` that `other` lacks and that are easily mistaken for ASCII or for nothing,
/// such as U+00A0. Returns `None` if there are none.
pub(crate) fn format_confusable_characters(text: &str, other: &str) -> Option<String> {
    const MAX_CHARACTERS: usize = 3;
    let list_candidates = |text: &str| -> BTreeSet<char> {
        text.chars().filter(|character| !character.is_ascii() && !character.is_alphanumeric()).collect()
    };
    let code_points: Vec<_> = list_candidates(text)
        .difference(&list_candidates(other))
        .take(MAX_CHARACTERS)
        .map(|character| format!("U+{:04X}", u32::from(*character)))
        .collect();
    (!code_points.is_empty()).then(|| code_points.join(", "))
}
