//! The socket between the sidecar and a helper process, with one JSON message on each line.

use std::{
    ffi::OsString,
    fmt::Display,
    io::{self, BufRead, BufReader, Write},
    net::Shutdown,
    os::{
        fd::{AsFd, OwnedFd},
        unix::net::UnixStream,
    },
    time::Duration,
};

use echo_process::Invocation;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::layout::Layout;

/// From the sidecar to `init`. Paths are `OsString`s, because JSON has no form for a `PathBuf` that is not UTF-8.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    program: OsString,
    arguments: Vec<OsString>,
    variables: Vec<(OsString, OsString)>,
    directory: OsString,
    layout: Layout,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    Started,
    Failed(String),
    Exited { wait_status: i32, has_left_processes: bool },
}

impl Request {
    pub(super) fn new(invocation: Invocation, layout: Layout) -> Self {
        let Invocation { program, arguments, variables, directory } = invocation;
        Self { program, arguments, variables: variables.into_iter().collect(), directory: directory.into(), layout }
    }

    pub(super) fn into_parts(self) -> (Invocation, Layout) {
        let Self { program, arguments, variables, directory, layout } = self;
        let variables = variables.into_iter().collect();
        (Invocation { program, arguments, variables, directory: directory.into() }, layout)
    }
}

pub(super) struct Channel {
    reader: BufReader<UnixStream>,
    /// What a read that timed out has received.
    partial_line: Vec<u8>,
}

impl Channel {
    fn new(stream: UnixStream) -> Self {
        Self { reader: BufReader::new(stream), partial_line: Vec::new() }
    }

    /// Returns the sidecar's end, and the input for the helper.
    pub(super) fn create_pair() -> io::Result<(Self, OwnedFd)> {
        let (stream, helper_stream) = UnixStream::pair()?;
        Ok((Self::new(stream), helper_stream.into()))
    }

    /// Returns the helper's end.
    pub(super) fn from_stdin() -> io::Result<Self> {
        Ok(Self::new(io::stdin().as_fd().try_clone_to_owned()?.into()))
    }

    pub(super) fn send_message(&self, message: &impl Serialize) -> io::Result<()> {
        let mut line = serde_json::to_vec(message)?;
        line.push(b'\n');
        self.reader.get_ref().write_all(&line)
    }

    /// Sends `Started`, or the error of `outcome`. Returns its value if it has one.
    pub(super) fn report_start<T>(&self, outcome: io::Result<T>) -> io::Result<Option<T>> {
        match &outcome {
            Ok(_) => self.send_message(&Report::Started)?,
            Err(error) => self.send_message(&Report::Failed(error.to_string()))?,
        }
        Ok(outcome.ok())
    }

    /// Returns `None` after `timeout`.
    pub(super) fn receive_message<T: DeserializeOwned>(&mut self, timeout: Option<Duration>) -> io::Result<Option<T>> {
        self.reader.get_ref().set_read_timeout(timeout.map(|timeout| timeout.max(Duration::from_micros(1))))?;
        match self.reader.read_until(b'\n', &mut self.partial_line) {
            Ok(0) => Err(io::Error::other("the sandbox's helper process ended unexpectedly")),
            Ok(_) => Ok(Some(serde_json::from_slice(&std::mem::take(&mut self.partial_line))?)),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) fn wait_until_closed(&mut self) {
        io::copy(&mut self.reader, &mut io::sink()).ok();
    }

    pub(super) fn close_channel(&self) {
        self.reader.get_ref().shutdown(Shutdown::Both).ok();
    }
}

/// Returns a function that prefixes an error with the step `action`, because a system error names no operation.
pub(super) fn describe_failure<E: Display>(action: impl Display) -> impl FnOnce(E) -> io::Error {
    move |error| io::Error::other(format!("cannot {action}: {error}"))
}
