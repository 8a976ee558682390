//! A tmux client in control mode, which reports when a pane may have changed.

use std::{
    io::{self, BufRead, BufReader},
    process::{Child, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::Duration,
};

use super::Pane;
use crate::{error::Result, server::Server};

const ATTACH_TIMEOUT: Duration = Duration::from_secs(5);

pub(super) struct ControlClient {
    server: Server,
    process: Child,
    change_receiver: Receiver<()>,
}

impl ControlClient {
    /// Returns `None` on tmux 3.2, or if the server lock is unavailable.
    pub(super) fn attach_to_pane(pane: &Pane) -> Result<Option<Self>> {
        // tmux 3.2 crashes if a pane's program exits while output is still queued for a control client.
        if pane.expand_format("#{version}")?.starts_with("3.2") {
            return Ok(None);
        }
        let session_id = pane.expand_format("#{session_id}")?;
        let Some(_lock_guard) = pane.server.acquire_lock() else { return Ok(None) };
        // `-E` keeps the session's environment unchanged, and `ignore-size` keeps its size unchanged.
        let mut command =
            pane.server.create_command(&["-C", "attach-session", "-E", "-f", "ignore-size", "-t", &session_id]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (change_sender, change_receiver) = mpsc::sync_channel(1);
        if let Some(stdout) = process.stdout.take() {
            let pane_id = pane.id.clone();
            thread::spawn(move || {
                for notification in read_notifications(BufReader::new(stdout)) {
                    if notification.may_affect_pane(&pane_id) {
                        // If the channel is full, the pending message also covers this change.
                        change_sender.try_send(()).ok();
                    }
                }
            });
        }
        // Hold the lock until the first notification, which shows that the client has connected.
        change_receiver.recv_timeout(ATTACH_TIMEOUT).ok();
        Ok(Some(Self { server: pane.server.clone(), process, change_receiver }))
    }

    /// Fails with `Disconnected` if the client has exited.
    pub(super) fn wait_for_change(&self, timeout: Duration) -> std::result::Result<(), RecvTimeoutError> {
        self.change_receiver.recv_timeout(timeout)
    }
}

impl Drop for ControlClient {
    fn drop(&mut self) {
        let _lock_guard = self.server.acquire_lock();
        // Closing its standard input detaches the client. Killing it can leave the server blocked on a write to it.
        self.process.stdin.take();
        self.process.wait().ok();
    }
}

/// One line of a control client's output.
#[derive(Debug, PartialEq, Eq)]
enum Notification {
    Output {
        pane_id: String,
    },
    /// Any other line. The first shows that the client is attached, and a later one may mean that a pane has closed.
    Other,
}

impl Notification {
    fn parse_line(line: &[u8]) -> Self {
        match line.strip_prefix(b"%output ").and_then(|rest| rest.split(|byte| *byte == b' ').next()) {
            Some(pane_id) => Self::Output { pane_id: String::from_utf8_lossy(pane_id).into_owned() },
            None => Self::Other,
        }
    }

    fn may_affect_pane(&self, watched_pane_id: &str) -> bool {
        match self {
            Self::Output { pane_id } => pane_id == watched_pane_id,
            Self::Other => true,
        }
    }
}

/// Splits bytes, not text: tmux escapes the newlines in a pane's output, but that output need not be UTF-8.
fn read_notifications(stream: impl BufRead) -> impl Iterator<Item = Notification> {
    stream.split(b'\n').map_while(io::Result::ok).map(|line| Notification::parse_line(&line))
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use proptest::{collection::vec, option, prelude::*};

    use super::*;
    use crate::fuzz::{create_config, generate_bytes};

    const TOKENS: &[&str] = &["%output ", "%1", "2", " ", "\n", "\r", "\\012", "%exit", "中"];

    /// Returns a reader that yields `stream` in chunks of `chunk_sizes`, and then the rest.
    fn create_chunked_reader<'a>(mut stream: &'a [u8], chunk_sizes: &[usize]) -> impl BufRead + 'a {
        let mut reader: Box<dyn Read + 'a> = Box::new(io::empty());
        for size in chunk_sizes {
            let (chunk, rest) = stream.split_at(stream.len().min(*size));
            reader = Box::new(reader.chain(chunk));
            stream = rest;
        }
        BufReader::new(reader.chain(stream))
    }

    /// Encodes a pane's `output` as tmux does.
    fn encode_output_line(pane_id: &str, output: &[u8]) -> Vec<u8> {
        let escape_byte = |byte: &u8| match byte {
            ..b' ' | b'\\' => format!("\\{byte:03o}").into_bytes(),
            _ => vec![*byte],
        };
        format!("%output {pane_id} ").bytes().chain(output.iter().flat_map(escape_byte)).chain(*b"\n").collect()
    }

    proptest! {
        #![proptest_config(create_config())]

        #[test]
        fn notifications_do_not_depend_on_chunk_sizes(
            stream in generate_bytes(TOKENS),
            chunk_sizes in vec(1..9usize, 0..40),
        ) {
            let actual: Vec<_> = read_notifications(create_chunked_reader(&stream, &chunk_sizes)).collect();
            let expected: Vec<_> = read_notifications(&stream[..]).collect();
            prop_assert_eq!(actual, expected);
        }

        #[test]
        fn output_of_other_panes_is_ignored(
            events in vec((option::of(0..13u8), generate_bytes(TOKENS)), 0..5),
            chunk_sizes in vec(1..99usize, 0..20),
        ) {
            let encode_event = |(pane_number, output): &(Option<u8>, Vec<u8>)| match pane_number {
                Some(pane_number) => encode_output_line(&format!("%{pane_number}"), output),
                None => b"%window-close @1\n".to_vec(),
            };
            let stream: Vec<_> = events.iter().flat_map(encode_event).collect();
            let notifications = read_notifications(create_chunked_reader(&stream, &chunk_sizes));
            let actual: Vec<_> = notifications.map(|notification| notification.may_affect_pane("%1")).collect();
            let expected: Vec<_> =
                events.iter().map(|(pane_number, _)| matches!(pane_number, None | Some(1))).collect();
            prop_assert_eq!(actual, expected);
        }
    }
}
