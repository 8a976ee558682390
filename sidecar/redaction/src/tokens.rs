//! Tokens whose format has a literal prefix, such as `ghp_`. `build.rs` generates the table of formats.

use std::{
    ops::Range,
    sync::{LazyLock, OnceLock},
};

use aho_corasick::{AhoCorasick, AhoCorasickKind, Anchored, Input, MatchKind, StartKind};
use regex::bytes::Regex;

use crate::limits::MAX_SECRET_BYTES;

include!(concat!(env!("OUT_DIR"), "/formats.rs"));

/// A lookup table, as this is the inner loop.
const IS_TOKEN_BYTE: [bool; 256] = {
    let mut table = [false; 256];
    let mut index = 0;
    while index < table.len() {
        let byte = index as u8;
        table[index] =
            byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'+' | b'/' | b'=' | b'.' | b':' | b'~');
        index += 1;
    }
    table
};

/// Finds the longest prefix at a given offset.
static PREFIX_MATCHER: LazyLock<AhoCorasick> = LazyLock::new(|| {
    AhoCorasick::builder()
        .kind(Some(AhoCorasickKind::ContiguousNFA))
        .match_kind(MatchKind::LeftmostLongest)
        .start_kind(StartKind::Anchored)
        .ascii_case_insensitive(true)
        .build(PREFIXES.iter().map(|(prefix, _)| prefix))
        .expect("the prefixes are within the library's limits")
});

struct TokenFormat {
    name: &'static str,
    pattern: &'static str,
    min_bytes: usize,
    needs_end_boundary: bool,
    /// Compiled on first use, since compiling all would take far longer than any scan.
    regex: OnceLock<Regex>,
}

impl TokenFormat {
    const fn new(name: &'static str, pattern: &'static str, min_bytes: usize, needs_end_boundary: bool) -> Self {
        Self { name, pattern, min_bytes, needs_end_boundary, regex: OnceLock::new() }
    }

    fn get_regex(&self) -> &Regex {
        self.regex.get_or_init(|| Regex::new(self.pattern).expect("build.rs has parsed the pattern"))
    }

    /// The length of the token at the start of `bytes`, if there is one.
    fn match_token(&self, bytes: &[u8]) -> Option<usize> {
        if bytes.len() < self.min_bytes {
            return None;
        }
        let length = self.get_regex().find(bytes)?.end();
        // A service may have made its tokens longer since the rule was written.
        let excess = bytes[length..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        if excess > 0 && self.needs_end_boundary && bytes[length - 1] != b'=' {
            return None;
        }
        Some(length + excess).filter(|length| *length >= self.min_bytes)
    }
}

/// The range and the format's name of each token in `text`.
pub(crate) fn find_tokens(text: &str) -> Vec<(Range<usize>, &'static str)> {
    let bytes = text.as_bytes();
    let mut tokens = Vec::new();
    let mut offset = 0;
    while let Some(run) = find_long_run(bytes, offset) {
        // No part of an identifier is a token, and trying each of its words could take quadratic time.
        offset = if is_identifier(&bytes[run.clone()]) { run.end } else { run.start };
        while offset + MIN_TOKEN_BYTES <= run.end {
            let end = run.end.min(offset + MAX_SECRET_BYTES);
            if is_word_start(bytes, offset)
                && let Some((length, name)) = match_longest_token(&bytes[offset..end])
            {
                tokens.push((offset..offset + length, name));
                offset += length;
            } else {
                offset += 1;
            }
        }
        offset = run.end;
    }
    tokens
}

/// Whether `byte` can be part of a token.
pub fn is_token_byte(byte: u8) -> bool {
    IS_TOKEN_BYTE[usize::from(byte)]
}

/// The next run of at least `MIN_TOKEN_BYTES` token characters from `start` on.
fn find_long_run(bytes: &[u8], mut start: usize) -> Option<Range<usize>> {
    let is_separator = |byte: &u8| !is_token_byte(*byte);
    // Looking at each window from its end skips most bytes of ordinary text.
    while let Some(separator_index) = bytes.get(start..start + MIN_TOKEN_BYTES)?.iter().rposition(is_separator) {
        start += separator_index + 1;
    }
    let length = bytes[start..].iter().position(is_separator).unwrap_or(bytes.len() - start);
    Some(start..start + length)
}

/// An escape such as `\n` or `%3D` ends a word too.
fn is_word_start(bytes: &[u8], offset: usize) -> bool {
    match bytes[..offset] {
        [.., b'\\', b'n' | b'r' | b't'] | [.., b'%', _, _] | [] => true,
        [.., previous] => !previous.is_ascii_alphanumeric(),
    }
}

/// Whether `token` is words of one letter case, such as `hop_pat_table_entry_count`. A format that allows `_` or `-`
/// anywhere matches those too.
fn is_identifier(token: &[u8]) -> bool {
    let is_word = |part: &[u8]| part.len() < 20 && part.iter().filter(|byte| byte.is_ascii_digit()).count() <= 3;
    let has_one_case = !token.iter().any(u8::is_ascii_uppercase) || !token.iter().any(u8::is_ascii_lowercase);
    has_one_case && token.split(|byte| !byte.is_ascii_alphanumeric()).all(is_word)
}

fn match_longest_token(bytes: &[u8]) -> Option<(usize, &'static str)> {
    let mut longest: Option<(usize, &str)> = None;
    // One prefix can be the start of another, as `sk-` is of `sk-ant-`.
    let mut max_prefix_length = bytes.len();
    while let Some(prefix) = PREFIX_MATCHER.find(Input::new(&bytes[..max_prefix_length]).anchored(Anchored::Yes)) {
        for format in PREFIXES[prefix.pattern().as_usize()].1.iter().map(|index| &FORMATS[*index]) {
            if let Some(length) = format.match_token(bytes)
                && !is_identifier(&bytes[..length])
                && longest.is_none_or(|(longest_length, _)| length > longest_length)
            {
                longest = Some((length, format.name));
            }
        }
        max_prefix_length = prefix.len() - 1;
    }
    longest
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{find_placeholders, placeholder::format_placeholder};

    #[test]
    fn every_generated_format_compiles_and_has_a_valid_placeholder() {
        assert!(FORMATS.len() > 200, "only {} formats were kept", FORMATS.len());
        for format in &FORMATS {
            assert!(!format.get_regex().is_match(b""));
            assert_eq!(find_placeholders(&format_placeholder(format.name, "")).len(), 1, "{}", format.name);
        }
    }
}
