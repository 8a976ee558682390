//! Reads standard input line by line, on a dedicated thread.

use std::{
    io::{self, BufRead, Read},
    thread,
};

use tokio::sync::mpsc;

/// Large enough for the JSON encoding of the largest file that echo reads.
const MAX_LINE_BYTES: u64 = 256 << 20;

/// A line with its line ending, or the reason why it was skipped.
pub(crate) type Line = Result<Vec<u8>, String>;

/// Passes each line to `convert_line`, and sends each `Some` result to the returned channel, until the input ends.
pub(crate) fn read_lines<T: Send + 'static>(
    convert_line: impl Fn(Line) -> Option<T> + Send + 'static,
) -> mpsc::Receiver<T> {
    let (sender, receiver) = mpsc::channel(64);
    thread::spawn(move || {
        while let Some(line) = read_stdin_line() {
            if convert_line(line).is_some_and(|item| sender.blocking_send(item).is_err()) {
                break;
            }
        }
    });
    receiver
}

/// Blocks. Returns `None` at the end of the input, or on a read error.
fn read_stdin_line() -> Option<Line> {
    read_line(&mut io::stdin().lock(), MAX_LINE_BYTES).ok()?
}

/// Decodes `line` as UTF-8, and removes a BOM and the line ending.
pub(crate) fn decode_line(line: Line) -> Result<String, String> {
    let text = String::from_utf8(line?).map_err(|_| "the line is not UTF-8")?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}

fn read_line(input: &mut impl BufRead, max_bytes: u64) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    match input.take(max_bytes).read_until(b'\n', &mut line)? as u64 {
        0 => Ok(None),
        length if length == max_bytes && !line.ends_with(b"\n") => {
            input.skip_until(b'\n')?;
            Ok(Some(Err(format!("the line is longer than {} MiB", max_bytes >> 20))))
        }
        _ => Ok(Some(Ok(line))),
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use proptest::prelude::*;

    proptest! {
        #[test]
        fn lines_do_not_depend_on_the_chunk_size(
            bytes in prop::collection::vec(prop_oneof![Just(b'\n'), Just(b'\r'), any::<u8>()], 0..60),
            chunk_size in 1..9usize,
            max_bytes in 1..9usize,
        ) {
            let mut input = BufReader::with_capacity(chunk_size, &bytes[..]);
            let lines = std::iter::from_fn(|| super::read_line(&mut input, max_bytes as u64).unwrap()).map(Result::ok);
            let is_within_limit = |line: &[u8]| line.strip_suffix(b"\n").unwrap_or(line).len() < max_bytes;
            let expected = bytes
                .split_inclusive(|byte| *byte == b'\n')
                .map(|line| is_within_limit(line).then(|| line.to_vec()));
            prop_assert_eq!(lines.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_line_over_the_limit_is_skipped_entirely() {
        let mut input = &b"abc\ntoo long\nend"[..];
        let lines: Vec<_> = std::iter::from_fn(|| super::read_line(&mut input, 4).unwrap()).map(Result::ok).collect();
        assert_eq!(lines, [Some(b"abc\n".to_vec()), None, Some(b"end".to_vec())]);
    }
}
