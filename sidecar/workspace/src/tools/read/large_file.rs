//! Reading some lines of a file that is too large to load.

use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

use echo_redaction::MAX_SECRET_BYTES;
use encoding_rs::{Encoding, UTF_8};

use super::{
    items::FilePart,
    lines::{LineReader, TextWindow},
};
use crate::{
    content::disk::{self, MAX_FILE_BYTES},
    error::{IoResultExt, Result, bail},
    text::{
        encoding::{decode_text, normalize_line_endings},
        format::format_count,
    },
    tools::output::Output,
    workspace::Workspace,
};

/// How far into a file `startLine` may be.
const MAX_SKIPPED_BYTES: u64 = 2 << 30;
const BUFFER_BYTES: usize = 256 << 10;
/// The most bytes that one character, or a line ending, takes in a file.
const MAX_CHARACTER_BYTES: usize = 4;

pub(super) fn read_large_file(workspace: &Workspace, part: &FilePart, max_bytes: usize) -> Result<Output> {
    let FilePart { path, selection } = part;
    let (file, metadata) = disk::open_any_size(path).with_path_context(path)?;
    let mut reader = BufReader::with_capacity(BUFFER_BYTES, file);
    let start = reader.fill_buf().with_path_context(path)?;
    if start.contains(&0) || Encoding::for_bom(start).is_some_and(|(encoding, _)| encoding != UTF_8) {
        bail!("{path} is binary or UTF-16, and over the limit of {} MiB.", MAX_FILE_BYTES >> 20);
    }
    let (skipped_count, offset) = skip_lines(&mut reader, selection.start_line - 1).with_path_context(path)?;
    if offset >= metadata.len() {
        bail!("{path} has only {}.", format_count(skipped_count, "line", "lines"));
    }
    if offset > MAX_SKIPPED_BYTES || selection.start_column as u64 > MAX_FILE_BYTES {
        bail!("That position is too far into {path}. Use `run`.");
    }

    // A credential is recognised only with the text around it.
    let context_length = offset.min(MAX_SECRET_BYTES as u64);
    let page_length = (selection.start_column + max_bytes + MAX_SECRET_BYTES) * MAX_CHARACTER_BYTES;
    reader.seek(SeekFrom::Start(offset - context_length)).with_path_context(path)?;
    let mut read_bytes = |length: u64| {
        let mut bytes = Vec::new();
        reader.by_ref().take(length).read_to_end(&mut bytes).map(|_| bytes).with_path_context(path)
    };
    let context = read_bytes(context_length)?;
    let page = read_bytes(page_length as u64)?;
    let Some(page_text) = decode_text(&page) else { bail!("{path} is a binary file.") };
    let context_text = normalize_line_endings(String::from_utf8_lossy(&context));
    // A lone CR is a line break in the text, but `skip_lines` has not counted it.
    let context_lines: Vec<_> = context_text.split_inclusive('\n').collect();
    let context_lines = &context_lines[context_lines.len().saturating_sub(skipped_count)..];
    let text = context_lines.concat() + &page_text;
    let window = TextWindow { text: &text, first_line: selection.start_line - context_lines.len(), line_count: None };
    Ok(LineReader::new(workspace, part, window).read_page(max_bytes)?.into_output(path, None, false))
}

/// Skips `line_count` lines, or fewer at the end of the file or after [`MAX_SKIPPED_BYTES`]. Returns the number of lines
/// and of bytes that were skipped.
fn skip_lines(reader: &mut impl BufRead, line_count: usize) -> io::Result<(usize, u64)> {
    let mut reader = reader.take(MAX_SKIPPED_BYTES + 1);
    let mut offset = 0;
    for skipped_count in 0..line_count {
        match reader.skip_until(b'\n')? {
            0 => return Ok((skipped_count, offset)),
            length => offset += length as u64,
        }
    }
    Ok((line_count, offset))
}
