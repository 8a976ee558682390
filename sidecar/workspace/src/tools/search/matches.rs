//! The matches in one file.

use std::io;

use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkMatch, sinks};
use serde::Serialize;

use crate::text::{format::truncate_end, line_set::LineSet};

/// How much of a long line is shown.
const EXCERPT_BYTES: usize = 400;
/// Bounds the memory that a chat keeps for each file.
const MAX_LINE_RANGES: usize = 10_000;

/// A matching line, or one near it.
#[derive(Debug, Serialize)]
pub(super) struct ResultLine {
    pub(super) line: u64,
    pub(super) text: String,
    #[serde(skip)]
    pub(super) is_match: bool,
}

#[derive(Default)]
pub(super) struct MatchCount {
    pub(super) line_count: usize,
    /// The matching lines, up to [`MAX_LINE_RANGES`].
    pub(super) lines: LineSet,
}

/// Returns the number of matching lines, up to `max_results`, and those lines with their context.
pub(super) fn collect_matching_lines(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    text: &str,
    max_results: usize,
) -> (usize, Vec<ResultLine>) {
    let mut collector = LineCollector { matcher, lines: Vec::new(), match_count: 0, max_results };
    // Neither a slice nor this sink can fail.
    searcher.search_slice(matcher, text.as_bytes(), &mut collector).ok();
    (collector.match_count, collector.lines)
}

pub(super) fn count_matching_lines(searcher: &mut Searcher, matcher: &RegexMatcher, text: &str) -> MatchCount {
    let mut count = MatchCount::default();
    let counter = sinks::Bytes(|number, _| {
        count.line_count += 1;
        if count.lines.get_range_count() < MAX_LINE_RANGES {
            count.lines.add_range(number as usize - 1..number as usize);
        }
        Ok(true)
    });
    searcher.search_slice(matcher, text.as_bytes(), counter).ok();
    count
}

struct LineCollector<'a> {
    matcher: &'a RegexMatcher,
    lines: Vec<ResultLine>,
    match_count: usize,
    max_results: usize,
}

impl LineCollector<'_> {
    fn add_line(&mut self, number: Option<u64>, bytes: &[u8], is_match: bool) {
        let line = String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes));
        let mut text = truncate_end(&line, EXCERPT_BYTES).into_owned();
        if line.len() > EXCERPT_BYTES
            && let Ok(Some(regex_match)) = grep_matcher::Matcher::find(self.matcher, line.as_bytes())
            && regex_match.end() > EXCERPT_BYTES
        {
            let start = line.floor_char_boundary(regex_match.start().saturating_sub(EXCERPT_BYTES / 4));
            text = format!("…{}", truncate_end(&line[start..], EXCERPT_BYTES));
        }
        self.lines.push(ResultLine { line: number.unwrap_or_default(), text, is_match });
    }
}

impl Sink for LineCollector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, regex_match: &SinkMatch<'_>) -> io::Result<bool> {
        self.add_line(regex_match.line_number(), regex_match.bytes(), true);
        self.match_count += 1;
        Ok(self.match_count < self.max_results)
    }

    fn context(&mut self, _: &Searcher, context_line: &SinkContext<'_>) -> io::Result<bool> {
        self.add_line(context_line.line_number(), context_line.bytes(), false);
        Ok(true)
    }
}
