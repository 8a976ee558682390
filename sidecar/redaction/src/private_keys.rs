//! The base64 lines of PEM, OpenSSH and PGP private keys.
//!
//! In source code and command output, quotes, escapes or line numbers come between those lines, and one marker may have
//! been cut off. So the lines are followed from each marker, and each is redacted by itself, which keeps line numbers.

use std::{ops::Range, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use memchr::memmem;
use regex::bytes::Regex;

use crate::limits::MAX_SECRET_BYTES;

/// Enough for indentation, a path from `grep`, or the headers of an encrypted key.
const MAX_GAP_BYTES: usize = 400;
const MAX_MARKER_BYTES: usize = 50;
/// PEM wraps at 64 characters, OpenSSH at 70 and PGP at up to 76. A diff adds a `+`.
const STANDARD_LINE_BYTES: Range<usize> = 64..78;
/// How the DER structure of a key, and an OpenSSH key, start in base64.
const KEY_HEADERS: &[&str] = &["MII", "MIG", "MHc", "MHQ", "MC4", "b3BlbnNzaC1r"];

/// Any marker, since that of a certificate ends the search for a key's lines.
static MARKER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"----[- ](?:BEGIN|END) [ A-Z0-9]{1,40}[- ]----").expect("the pattern is valid"));
/// An escaped line break is matched too, so that its letters do not count as base64. JSON may escape `/`, `+` and `=`.
static BASE64_RUN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\\+[nr]|&#[0-9a-fA-Fx]+;|<br ?/?>|((?:[A-Za-z0-9+/=]|\\/|\\u00[23][bBdDfF])+)")
        .expect("the pattern is valid")
});

/// The ranges may repeat, and are not sorted.
pub(crate) fn find_private_key_lines(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let mut lines = find_encoded_keys(bytes);
    let Some(first_offset) = memmem::find(bytes, b" PRIVATE KEY") else { return lines };
    let search_start = first_offset.saturating_sub(MAX_MARKER_BYTES + MAX_SECRET_BYTES);
    let markers: Vec<_> = MARKER
        .find_iter(&bytes[search_start..])
        .map(|marker| search_start + marker.start()..search_start + marker.end())
        .collect();

    for (index, marker) in markers.iter().enumerate() {
        let marker_text = &text[marker.clone()];
        if !marker_text.contains(" PRIVATE KEY") {
            continue;
        }
        if marker_text.contains("BEGIN") {
            let end = markers.get(index + 1).map_or(bytes.len(), |next| next.start);
            let runs = list_base64_runs(bytes, marker.end..end.min(marker.end + MAX_SECRET_BYTES));
            lines.extend(follow_key_lines(bytes, marker, &runs));
        } else {
            let start = markers[..index].last().map_or(0, |previous| previous.end);
            let mut runs =
                list_base64_runs(bytes, start.max(marker.start.saturating_sub(MAX_SECRET_BYTES))..marker.start);
            runs.reverse();
            lines.extend(follow_key_lines(bytes, marker, &runs));
        }
    }
    lines
}

/// Whether `text` has a line that could be from the middle of a key. Only the key's file can confirm that.
pub fn has_possible_key_line(text: &str) -> bool {
    let bytes = text.as_bytes();
    let runs = list_base64_runs(bytes, 0..bytes.len());
    runs.into_iter().any(|run| STANDARD_LINE_BYTES.contains(&run.len()) && is_key_data(&bytes[run]))
}

/// Whole PEM files in base64, as a Kubernetes manifest stores them.
fn find_encoded_keys(bytes: &[u8]) -> Vec<Range<usize>> {
    const ENCODED_BEGIN: &[u8] = b"LS0tLS1CRUdJTi";
    const ENCODED_MARKER_BYTES: usize = 52;
    let mut keys: Vec<Range<usize>> = Vec::new();
    for start in memmem::find_iter(bytes, ENCODED_BEGIN) {
        let Some(encoded_marker) = bytes.get(start..start + ENCODED_MARKER_BYTES) else { break };
        let marker = BASE64_STANDARD.decode(encoded_marker).unwrap_or_default();
        let is_in_previous_key = keys.last().is_some_and(|key| start < key.end);
        if !is_in_previous_key && memmem::find(&marker, b" PRIVATE KEY").is_some() {
            keys.extend(BASE64_RUN.find_at(bytes, start).map(|run| run.range()));
        }
    }
    keys
}

fn list_base64_runs(bytes: &[u8], range: Range<usize>) -> Vec<Range<usize>> {
    let runs = BASE64_RUN.captures_iter(&bytes[range.clone()]).filter_map(|captures| captures.get(1));
    runs.map(|run| range.start + run.start()..range.start + run.end()).collect()
}

/// `runs` are ordered by their distance from `marker`.
fn follow_key_lines(bytes: &[u8], marker: &Range<usize>, runs: &[Range<usize>]) -> Vec<Range<usize>> {
    let mut adjacent_runs = runs.iter().take_while(|run| get_distance(marker, run) <= MAX_GAP_BYTES);
    let Some(sample_line) = adjacent_runs.find(|run| is_key_data(&bytes[(*run).clone()])) else { return Vec::new() };
    let min_line_bytes = sample_line.len().min(40);

    let mut lines: Vec<Range<usize>> = Vec::new();
    for run in runs {
        if get_distance(lines.last().unwrap_or(marker), run) > MAX_GAP_BYTES {
            break;
        }
        if run.len() >= min_line_bytes && bytes[run.clone()].iter().any(u8::is_ascii_uppercase) {
            lines.push(run.clone());
        }
    }
    if let Some(last_full_line) = lines.iter().max_by_key(|line| line.start) {
        lines.extend(find_short_last_line(bytes, last_full_line, runs));
    }
    lines
}

/// The remainder of a key is too short to be recognised by itself, but is delimited like the line before it.
fn find_short_last_line(bytes: &[u8], last_full_line: &Range<usize>, runs: &[Range<usize>]) -> Option<Range<usize>> {
    let is_last_line = |run: &&Range<usize>| {
        let is_next = run.start > last_full_line.end && get_distance(last_full_line, run) <= MAX_GAP_BYTES;
        let has_same_start = bytes[..run.start].last() == bytes[..last_full_line.start].last();
        let rest = &bytes[run.end..];
        let has_same_end = rest.first() == bytes.get(last_full_line.end) || rest.starts_with(b"-----");
        is_next && has_same_start && (has_same_end || rest.is_empty())
    };
    runs.iter().filter(is_last_line).min_by_key(|run| run.start).cloned()
}

fn get_distance(first: &Range<usize>, second: &Range<usize>) -> usize {
    second.start.saturating_sub(first.end).max(first.start.saturating_sub(second.end))
}

/// Distinguishes base64 from a long identifier, path or hash in code that only mentions a marker.
fn is_key_data(run: &[u8]) -> bool {
    if run.len() >= 16 && KEY_HEADERS.iter().any(|header| run.starts_with(header.as_bytes())) {
        return true;
    }
    let uppercase_count = run.iter().filter(|byte| byte.is_ascii_uppercase()).count();
    let has_mixed_case = uppercase_count * 5 >= run.len() && run.iter().any(u8::is_ascii_lowercase);
    run.len() >= STANDARD_LINE_BYTES.start && has_mixed_case
}
