//! A command's output as a terminal would display it, and the parts of it that fit one result.

use std::{fmt::Write, ops::Range, sync::LazyLock};

use regex::Regex;

use super::{
    job::Job,
    key_lines::redact_key_lines,
    output_log::count_lines,
    test_output::{find_failure_ranges, may_have_failure},
};
use crate::{
    error::Result,
    text::{
        encoding::decode_output,
        escape::escape_control_characters,
        format::{split_lines, truncate_end},
    },
    workspace::Workspace,
};

/// How much of the output that a summary leaves out is searched for failures, and in what parts.
const MAX_SEARCHED_BYTES: usize = 32 << 20;
const SEARCH_CHUNK_BYTES: usize = 256 << 10;
const MAX_FAILURE_LINE_BYTES: usize = 500;

/// Output for a model.
pub(crate) struct OutputPage {
    pub(crate) text: String,
    pub(crate) is_truncated: bool,
    /// The index of the first finished line after it.
    pub(crate) next_index: usize,
}

/// Decodes `bytes`, removes escape sequences, and keeps only the last state of a progress bar. Each line stays one line.
pub(super) fn render_output(bytes: &[u8]) -> String {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]+[0-~])")
            .expect("the pattern is valid")
    });
    let text = decode_output(bytes);
    if memchr::memchr2(b'\r', 0x1b, bytes).is_none() {
        return escape_control_characters(&text);
    }
    let last_states = split_lines(&text).filter_map(|line| line.trim_end_matches(['\r', '\n']).rsplit('\r').next());
    escape_control_characters(&ESCAPES.replace_all(&last_states.flat_map(|line| [line, "\n"]).collect::<String>(), ""))
}

/// Removes local paths and credentials. This precedes any cut, which could make one unrecognisable.
pub(crate) fn redact_output(workspace: &Workspace, text: &str) -> Result<String> {
    let text = redact_key_lines(workspace, workspace.redact_paths(text))?;
    Ok(workspace.get_policy().get_redactor().redact_text(&text).into_owned())
}

/// Returns the leading lines of `text` that fit `max_bytes`. If the first one does not, it is truncated.
pub(crate) fn take_first_lines(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.into();
    }
    match memchr::memrchr(b'\n', &text.as_bytes()[..max_bytes]) {
        Some(offset) => text[..=offset].into(),
        None => format!("{}\n", truncate_end(text, max_bytes)),
    }
}

/// Returns the trailing lines of `text` that fit `max_bytes`. If the last one does not, it is truncated.
fn take_last_lines(text: &str, max_bytes: usize) -> String {
    let Some(offset) = text.len().checked_sub(max_bytes + 1) else { return text.into() };
    let last_line_start = text.trim_suffix('\n').rfind('\n').map_or(0, |offset| offset + 1);
    let start = memchr::memchr(b'\n', &text.as_bytes()[offset..]).map_or(text.len(), |length| offset + length + 1);
    take_first_lines(&text[start.min(last_line_start)..], max_bytes)
}

/// Reads the output of one job in parts of at most `page_bytes`.
pub(crate) struct OutputPager<'a> {
    workspace: &'a Workspace,
    job: &'a Job,
    page_bytes: usize,
}

impl<'a> OutputPager<'a> {
    pub(crate) fn new(workspace: &'a Workspace, job: &'a Job, page_bytes: usize) -> Self {
        Self { workspace, job, page_bytes }
    }

    /// Returns as many lines from `start_index` as fit.
    pub(crate) fn read_page(&self, start_index: usize) -> Result<OutputPage> {
        let excerpt = self.job.read_output(start_index, self.page_bytes + 1)?;
        let full_text = self.format_bytes(&excerpt.bytes)?;
        let mut text = take_first_lines(&full_text, self.page_bytes);
        let is_truncated = !excerpt.is_last || text != full_text;
        let next_index = excerpt.start_index + count_lines(text.as_bytes()).min(count_lines(&excerpt.bytes));
        if excerpt.start_index > start_index {
            text.insert_str(0, &format!("[The first {} lines are no longer kept.]\n", excerpt.start_index));
        }
        Ok(OutputPage { text, is_truncated, next_index })
    }

    /// Returns all lines from `start_index` if they fit, and otherwise the first, the last and the failures between.
    pub(crate) fn read_summary(&self, start_index: usize) -> Result<OutputPage> {
        let page = self.read_page(start_index)?;
        if !page.is_truncated {
            return Ok(page);
        }
        let head = self.job.read_output(start_index, self.page_bytes / 4)?;
        let mut text = take_first_lines(&self.format_bytes(&head.bytes)?, self.page_bytes / 4);
        // A truncated line counts as left out, so that paging starts with it.
        let omitted_index =
            head.start_index + count_lines(text.as_bytes()) - usize::from(text.len() > self.page_bytes / 4);
        let tail = self.job.read_tail(omitted_index, self.page_bytes / 2)?;
        let tail_text = take_last_lines(&self.format_bytes(&tail.bytes)?, self.page_bytes / 2);
        let next_index = tail.start_index + count_lines(&tail.bytes);
        let whole_count = if tail_text.len() > self.page_bytes / 2 { 0 } else { count_lines(tail_text.as_bytes()) };
        let omitted_count = next_index.saturating_sub(omitted_index + whole_count);
        writeln!(
            text,
            "[{omitted_count} lines left out. To page through them, call `job` with jobId {}, action read and startLine {}.]",
            self.job.get_id(),
            omitted_index + 1
        )
        .ok();
        let failures = self.collect_failures(omitted_index..omitted_index + omitted_count, self.page_bytes / 4)?;
        if !failures.is_empty() {
            write!(text, "[Of those, these look like failures:]\n{failures}[The last lines:]\n").ok();
        }
        Ok(OutputPage { text: text + &tail_text, is_truncated: true, next_index })
    }

    /// Returns the first failures among the lines at `indexes`, with their numbers, in at most `max_bytes`.
    fn collect_failures(&self, mut indexes: Range<usize>, max_bytes: usize) -> Result<String> {
        let mut failures = String::new();
        for _ in 0..MAX_SEARCHED_BYTES / SEARCH_CHUNK_BYTES {
            if indexes.is_empty() {
                break;
            }
            let chunk = self.job.read_output(indexes.start, SEARCH_CHUNK_BYTES)?;
            indexes.start = chunk.start_index + count_lines(&chunk.bytes);
            if !may_have_failure(&chunk.bytes) {
                continue;
            }
            let text = self.format_bytes(&chunk.bytes)?;
            let lines: Vec<_> = text.lines().take(indexes.end.saturating_sub(chunk.start_index)).collect();
            for index in find_failure_ranges(&lines).into_iter().flatten() {
                let number = chunk.start_index + index + 1;
                let line = format!("{number}\t{}\n", truncate_end(lines[index], MAX_FAILURE_LINE_BYTES));
                if failures.len() + line.len() > max_bytes {
                    return Ok(failures);
                }
                failures.push_str(&line);
            }
        }
        Ok(failures)
    }

    fn format_bytes(&self, bytes: &[u8]) -> Result<String> {
        redact_output(self.workspace, &render_output(bytes))
    }
}
