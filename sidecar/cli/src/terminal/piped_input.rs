//! What is piped to `chat PROMPT`.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};

/// A program that starts echo may leave its input open and never write to it.
const FIRST_BYTE_TIMEOUT: Duration = Duration::from_secs(3);
/// A message holds a million characters, with its prompt.
const MAX_INPUT_BYTES: usize = 900_000;

/// Returns `None` if the input has no text.
pub(super) async fn read_piped_input() -> Result<Option<String>> {
    let mut input = BufReader::new(tokio::io::stdin()).take(MAX_INPUT_BYTES as u64 + 1);
    let Ok(first_read) = tokio::time::timeout(FIRST_BYTE_TIMEOUT, input.fill_buf()).await else {
        eprintln!("Nothing arrived on standard input in 3 s, so it is not sent. To skip the wait, add </dev/null.");
        return Ok(None);
    };
    // `nohup` leaves an input that cannot be read.
    if first_read.map_or(true, <[u8]>::is_empty) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).await.context("Cannot read the piped input")?;
    ensure!(
        bytes.len() <= MAX_INPUT_BYTES,
        "The piped input has over {MAX_INPUT_BYTES} bytes. Save it in the project, and point at it with @."
    );
    let text = echo_workspace::decode_text(&bytes).context("The piped input is not text.")?;
    let text = echo_workspace::normalize_line_endings(text);
    Ok((!text.trim().is_empty()).then(|| text.into_owned()))
}
