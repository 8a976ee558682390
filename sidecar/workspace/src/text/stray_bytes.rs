//! UTF-8 with a few invalid bytes, such as a log that was cut inside a character. Each invalid sequence is read as
//! U+FFFD, and an edit writes the original bytes back.

use crate::{
    error::{Result, bail},
    text::diff::LineDiff,
};

const REPLACEMENT: &str = "\u{fffd}";

/// Text in a legacy encoding has few valid UTF-8 sequences, and those only by chance.
pub(super) fn is_mostly_utf8(bytes: &[u8]) -> bool {
    let mut non_ascii_count = 0;
    let mut invalid_count = 0;
    for chunk in bytes.utf8_chunks() {
        non_ascii_count += chunk.valid().chars().filter(|character| !character.is_ascii()).count();
        invalid_count += usize::from(!chunk.invalid().is_empty());
    }
    non_ascii_count + 1 >= 2 * invalid_count
}

/// Encodes `new`, which is an edit of the text of `old_bytes`. Each U+FFFD gets the bytes that it stood for.
pub(super) fn restore_stray_bytes(old_bytes: &[u8], new: &str) -> Result<Vec<u8>> {
    let old = String::from_utf8_lossy(old_bytes);
    let lines = LineDiff::new(&old, new);
    let mut remaining_sources = list_replacement_sources(old_bytes).into_iter();
    let mut bytes = Vec::with_capacity(new.len());
    for operation in lines.get_operations() {
        let old_count = lines.get_old_lines()[operation.old_range()].concat().matches(REPLACEMENT).count();
        let sources: Vec<_> = remaining_sources.by_ref().take(old_count).collect();
        let new_text = lines.get_new_lines()[operation.new_range()].concat();
        let new_count = new_text.matches(REPLACEMENT).count();
        if new_count != 0 && new_count != old_count {
            bail!(
                "Its U+FFFD characters stand for bytes that are not valid UTF-8. An edit must keep all of those in the \
                 lines that it changes, or remove all of them, and cannot add or move one."
            );
        }
        for (index, segment) in new_text.split(REPLACEMENT).enumerate() {
            if index > 0 {
                bytes.extend(sources[index - 1]);
            }
            bytes.extend(segment.as_bytes());
        }
    }
    Ok(bytes)
}

/// Returns the bytes behind each U+FFFD in the text of `bytes`, which may also have that character itself.
fn list_replacement_sources(bytes: &[u8]) -> Vec<&[u8]> {
    let mut sources = Vec::new();
    for chunk in bytes.utf8_chunks() {
        sources.extend(chunk.valid().matches(REPLACEMENT).map(str::as_bytes));
        if !chunk.invalid().is_empty() {
            sources.push(chunk.invalid());
        }
    }
    sources
}
