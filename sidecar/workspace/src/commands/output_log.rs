//! All the output of one command, as numbered lines of bytes. Beyond a small size it is kept in an anonymous file.

use std::{
    collections::VecDeque,
    io::{self, Read, Seek, SeekFrom, Write},
    path::Path,
};

use tempfile::SpooledTempFile;

/// A longer line is wrapped, so that each line fits one result.
const MAX_LINE_BYTES: usize = 40_000;
/// Beyond this size, new lines overwrite the oldest ones.
const MAX_LOG_BYTES: u64 = 256 << 20;
const MAX_MEMORY_BYTES: usize = 64 << 10;
const BLOCK_BYTES: usize = 64 << 10;
/// An unfinished word of this length may be the start of a credential, which could not be recognised yet.
const MIN_TOKEN_BYTES: usize = 12;

pub(super) struct OutputLog {
    file: SpooledTempFile,
    blocks: VecDeque<Block>,
    write_offset: u64,
    line_count: usize,
    unfinished_line: Vec<u8>,
}

/// Consecutive whole lines.
struct Block {
    first_index: usize,
    offset: u64,
    length: usize,
}

impl OutputLog {
    pub(super) fn new(directory: &Path) -> Self {
        Self {
            file: SpooledTempFile::new_in(MAX_MEMORY_BYTES, directory),
            blocks: VecDeque::new(),
            write_offset: 0,
            line_count: 0,
            unfinished_line: Vec::new(),
        }
    }

    pub(super) fn append_bytes(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut buffer = std::mem::take(&mut self.unfinished_line);
        buffer.extend_from_slice(bytes);
        let mut rest = &buffer[..];
        loop {
            let window = &rest[..rest.len().min(MAX_LINE_BYTES)];
            let consumed_length = if let Some(offset) = memchr::memrchr(b'\n', window) {
                self.store_lines(&window[..=offset])?;
                offset + 1
            } else if window.len() < MAX_LINE_BYTES {
                break;
            } else if let Some(offset) = memchr::memrchr(b'\r', &window[..MAX_LINE_BYTES - 1]) {
                // A progress bar overwrites its line after each CR.
                offset + 1
            } else {
                let line = &window[..find_wrap_offset(window)];
                self.store_lines(&[line, b"\n"].concat())?;
                line.len()
            };
            rest = &rest[consumed_length..];
        }
        self.unfinished_line = rest.to_vec();
        Ok(())
    }

    pub(super) fn finish_last_line(&mut self) -> io::Result<()> {
        if self.unfinished_line.is_empty() { Ok(()) } else { self.append_bytes(b"\n") }
    }

    fn store_lines(&mut self, lines: &[u8]) -> io::Result<()> {
        if self.write_offset + lines.len() as u64 > MAX_LOG_BYTES {
            self.drop_blocks_within(self.write_offset, u64::MAX);
            self.write_offset = 0;
        }
        let offset = self.write_offset;
        self.drop_blocks_within(offset, offset + lines.len() as u64);
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.write_all(lines)?;
        match self.blocks.back_mut() {
            Some(block) if block.length < BLOCK_BYTES && offset > 0 => block.length += lines.len(),
            _ => self.blocks.push_back(Block { first_index: self.line_count, offset, length: lines.len() }),
        }
        self.write_offset += lines.len() as u64;
        self.line_count += count_lines(lines);
        Ok(())
    }

    fn drop_blocks_within(&mut self, start_offset: u64, end_offset: u64) {
        while self.blocks.pop_front_if(|block| (start_offset..end_offset).contains(&block.offset)).is_some() {}
    }

    /// The number of finished lines.
    pub(super) fn get_line_count(&self) -> usize {
        self.line_count
    }

    /// The index of the oldest line that has not been overwritten.
    pub(super) fn get_first_index(&self) -> usize {
        self.blocks.front().map_or(self.line_count, |block| block.first_index)
    }

    /// Returns the text after the last line break, such as a prompt.
    pub(super) fn get_unfinished_line(&self) -> &[u8] {
        let line = &self.unfinished_line;
        let word_start =
            line.iter().rposition(|byte| !echo_redaction::is_token_byte(*byte)).map_or(0, |offset| offset + 1);
        if line.len() - word_start < MIN_TOKEN_BYTES { line } else { &line[..word_start] }
    }

    /// Returns whole lines from `start_index`, until they have `min_bytes` or the log ends.
    pub(super) fn read_lines(&mut self, start_index: usize, min_bytes: usize) -> io::Result<Vec<u8>> {
        let mut lines = Vec::new();
        if start_index >= self.line_count {
            return Ok(lines);
        }
        let first_block = self.blocks.partition_point(|block| block.first_index <= start_index).saturating_sub(1);
        for block_index in first_block..self.blocks.len() {
            let skipped_count = start_index.saturating_sub(self.blocks[block_index].first_index);
            let bytes = self.read_block(block_index)?;
            let skipped_length =
                memchr::memchr_iter(b'\n', &bytes).take(skipped_count).last().map_or(0, |offset| offset + 1);
            lines.extend_from_slice(&bytes[skipped_length..]);
            if lines.len() >= min_bytes {
                break;
            }
        }
        Ok(lines)
    }

    /// Returns the index of a line after which there are at least `min_bytes`, or else that of the oldest line.
    pub(super) fn find_tail_index(&self, min_bytes: usize) -> usize {
        let mut byte_count = 0;
        let tail_block = self.blocks.iter().rev().find(|block| {
            byte_count += block.length;
            byte_count >= min_bytes
        });
        tail_block.map_or(self.get_first_index(), |block| block.first_index)
    }

    fn read_block(&mut self, block_index: usize) -> io::Result<Vec<u8>> {
        let Block { offset, length, .. } = self.blocks[block_index];
        let mut bytes = vec![0; length];
        self.file.seek(SeekFrom::Start(offset))?;
        self.file.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

pub(super) fn count_lines(bytes: &[u8]) -> usize {
    memchr::memchr_iter(b'\n', bytes).count()
}

/// Avoids a cut within a path, a credential or a character, none of which could be recognised afterwards.
fn find_wrap_offset(line: &[u8]) -> usize {
    // Text in another encoding can grow by half when it is decoded.
    let is_utf8 = str::from_utf8(line).err().is_none_or(|error| error.error_len().is_none());
    let line = if is_utf8 { line } else { &line[..line.len() / 2] };
    let find_last =
        |is_boundary: fn(&u8) -> bool| line.iter().rposition(is_boundary).filter(|offset| *offset > line.len() / 2);
    find_last(u8::is_ascii_whitespace)
        .or_else(|| find_last(|byte| byte.is_ascii() && *byte != b'/' && !echo_redaction::is_token_byte(*byte)))
        .or_else(|| find_last(|byte| !(0x80..0xc0).contains(byte) && !echo_redaction::is_token_byte(*byte)))
        .unwrap_or(line.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_log_keeps_its_newest_lines() {
        let mut log = OutputLog::new(&std::env::temp_dir());
        let format_line = |index: usize| format!("{index:08}{}\n", " ".repeat(30_000));
        for index in 0..10_000 {
            log.append_bytes(format_line(index).as_bytes()).unwrap();
        }
        assert!((1000..1100).contains(&log.get_first_index()), "{}", log.get_first_index());
        for index in [log.get_first_index(), 8944, 8945, 8946, 9999] {
            assert!(log.read_lines(index, 1).unwrap().starts_with(format_line(index).as_bytes()), "{index}");
        }
    }
}
