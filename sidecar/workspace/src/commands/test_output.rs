//! Telling the failures in a command's output from its passing tests, for the common test runners and compilers.

use std::{fmt::Write, ops::Range, sync::LazyLock};

use regex::{Regex, bytes};

use crate::text::format::split_lines;

/// Shorter output is cheap enough as it is.
const MIN_FOLDED_BYTES: usize = 4096;
const MIN_FOLDED_LINES: usize = 3;
const LINES_BEFORE_FAILURE: usize = 2;
const LINES_AFTER_FAILURE: usize = 12;

static FAILURE: LazyLock<bytes::Regex> = LazyLock::new(|| {
    let pattern =
        r"FAIL|ERROR|Error[: ]|error[:\[]|error TS|Exception|Traceback|panicked at|panic: |not ok |✗|✘|✖|✕|× ";
    bytes::Regex::new(pattern).expect("the pattern is valid")
});

/// `output` may still have escape sequences.
pub(super) fn may_have_failure(output: &[u8]) -> bool {
    FAILURE.is_match(output)
}

fn is_passing_line(line: &str) -> bool {
    static PASS: LazyLock<Regex> = LazyLock::new(|| {
        let pattern =
            r"^\s*(✓|✔|√|ok [0-9]|ok  |PASS[ :]|PASSED |--- PASS|=== RUN)|( PASSED| \.\.\. ok)( +\[ *[0-9]+%\])?\s*$";
        Regex::new(pattern).expect("the pattern is valid")
    });
    PASS.is_match(line)
}

/// Returns the indexes of the `lines` that report a failure, with the lines around them that may explain it.
pub(super) fn find_failure_ranges(lines: &[&str]) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for (index, line) in lines.iter().enumerate() {
        if !may_have_failure(line.as_bytes()) || is_passing_line(line) {
            continue;
        }
        let is_context = |line: &&&str| !is_passing_line(line);
        let start = index - lines[..index].iter().rev().take(LINES_BEFORE_FAILURE).take_while(is_context).count();
        let end = index + 1 + lines[index + 1..].iter().take(LINES_AFTER_FAILURE).take_while(is_context).count();
        match ranges.last_mut() {
            Some(last_range) if last_range.end >= start => last_range.end = end,
            _ => ranges.push(start..end),
        }
    }
    ranges
}

/// Returns the label for a run of lines like `line`, or `None` if such lines are kept.
fn classify_line(line: &str) -> Option<&'static str> {
    if line.trim_start().starts_with("at ") && (line.contains("(node:") || line.contains(" node:")) {
        return Some("stack frames of Node itself");
    }
    is_passing_line(line).then_some("passing lines")
}

/// Replaces each run of passing tests or of Node's own stack frames in a long `output` with its length. Returns `None`
/// if there is nothing to fold.
pub(crate) fn fold_passing_lines(output: &str) -> Option<String> {
    if output.len() < MIN_FOLDED_BYTES {
        return None;
    }
    let lines: Vec<_> = split_lines(output).map(|line| (line, classify_line(line))).collect();
    let mut folded = String::new();
    for run in lines.chunk_by(|(_, label), (_, next_label)| label == next_label) {
        match run {
            [(_, Some(label)), ..] if run.len() >= MIN_FOLDED_LINES => {
                writeln!(folded, "[{} {label}]", run.len()).ok();
            }
            _ => folded.extend(run.iter().map(|(line, _)| *line)),
        }
    }
    (folded.len() < output.len()).then_some(folded)
}
