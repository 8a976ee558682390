//! The pipes to the plugin: one JSON message on each line, with requests in both directions.

use std::{
    collections::HashMap,
    io::{self, Write},
    sync::mpsc,
    thread,
    time::Duration,
};

use anyhow::anyhow;
use echo_workspace::{Result, ToolError, truncate_end};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::protocol::{Notification, PluginRequest, SidecarRequest};
use crate::input::Line;

pub(crate) struct EditorConnection {
    pending_requests: Mutex<PendingRequests>,
    /// A thread writes the output, so that an editor that is slow to read cannot block the event loop.
    output: mpsc::Sender<OutputCommand>,
}

#[derive(Default)]
struct PendingRequests {
    last_id: u64,
    reply_senders: HashMap<u64, mpsc::Sender<Result<Value>>>,
    is_closed: bool,
}

enum OutputCommand {
    Write(Value),
    /// The sender is dropped once all earlier messages are written.
    Flush(oneshot::Sender<()>),
}

#[derive(Deserialize)]
struct ErrorObject {
    message: String,
}

impl EditorConnection {
    pub(crate) fn new() -> Self {
        let (output, commands) = mpsc::channel();
        thread::spawn(move || write_output(commands));
        Self { pending_requests: Mutex::default(), output }
    }

    /// Returns the id and the request that `line` has. A reply is passed to its waiting thread instead, and an invalid
    /// line is answered with an error.
    pub(super) fn handle_line(&self, line: Line) -> Option<(Value, PluginRequest)> {
        if line.as_ref().is_ok_and(|line| line.trim_ascii().is_empty()) {
            return None;
        }
        let parsed_line = line.and_then(|line| serde_json::from_slice(&line).map_err(|error| error.to_string()));
        let mut message: serde_json::Map<String, Value> =
            parsed_line.inspect_err(|reason| self.reject_message(&Value::Null, reason)).ok()?;
        let id = message.remove("id").unwrap_or_default();
        if message.contains_key("method") {
            let request = serde_json::from_value(message.into());
            let request = request.inspect_err(|error| self.reject_message(&id, &error.to_string())).ok()?;
            return Some((id, request));
        }
        let reply_sender = id.as_u64().and_then(|id| self.pending_requests.lock().reply_senders.remove(&id));
        let Some(reply_sender) = reply_sender else {
            self.reject_message(&Value::Null, "it has no `method` and answers no request");
            return None;
        };
        let result = match message.remove("error").map(ErrorObject::deserialize) {
            Some(Ok(error)) => Err(ToolError(error.message)),
            Some(Err(parse_error)) => Err(ToolError(parse_error.to_string())),
            None => Ok(message.remove("result").unwrap_or_default()),
        };
        reply_sender.send(result).ok();
        None
    }

    fn reject_message(&self, id: &Value, reason: &str) {
        self.send_reply(id, Err(anyhow!("The sidecar cannot read a message: {}.", truncate_end(reason, 1000))));
    }

    pub(super) fn send_reply(&self, id: &Value, result: anyhow::Result<Value>) {
        self.send_message(match result {
            Ok(result) => json!({"id": id, "result": result}),
            Err(error) => json!({"id": id, "error": {"message": format!("{error:#}")}}),
        });
    }

    pub(super) fn send_notification(&self, notification: &Notification) {
        self.send_message(json!(notification));
    }

    /// Blocks until the editor replies, or for `timeout`.
    pub(super) fn send_request(&self, request: &SidecarRequest, timeout: Duration) -> Result<Value> {
        let mut message = serde_json::to_value(request).map_err(create_protocol_error)?;
        let (reply_sender, reply) = mpsc::channel();
        let create_closed_error = || ToolError("The editor has closed.".into());
        {
            let mut pending_requests = self.pending_requests.lock();
            if pending_requests.is_closed {
                return Err(create_closed_error());
            }
            pending_requests.last_id += 1;
            let id = pending_requests.last_id;
            pending_requests.reply_senders.insert(id, reply_sender);
            message["id"] = json!(id);
        }
        self.send_message(message);
        reply.recv_timeout(timeout).map_err(|error| match error {
            mpsc::RecvTimeoutError::Timeout => ToolError("The editor did not answer in time.".into()),
            mpsc::RecvTimeoutError::Disconnected => create_closed_error(),
        })?
    }

    /// Fails every pending request to the editor, and all later ones.
    pub(super) fn fail_requests(&self) {
        *self.pending_requests.lock() = PendingRequests { is_closed: true, ..PendingRequests::default() };
    }

    /// Waits until every message that was sent so far is written.
    pub(super) async fn flush_output(&self) {
        let (sender, flushed) = oneshot::channel();
        self.output.send(OutputCommand::Flush(sender)).ok();
        flushed.await.ok();
    }

    fn send_message(&self, message: Value) {
        self.output.send(OutputCommand::Write(message)).ok();
    }
}

pub(super) fn create_protocol_error(error: serde_json::Error) -> ToolError {
    ToolError(format!("Cannot talk to the editor: {error}."))
}

fn write_output(commands: mpsc::Receiver<OutputCommand>) {
    for command in commands {
        match command {
            OutputCommand::Write(message) => {
                // A write fails if the plugin has exited. The end of the input then ends the process.
                io::stdout().write_all(format!("{message}\n").as_bytes()).ok();
            }
            // Dropping the sender ends the wait in `flush_output`.
            OutputCommand::Flush(sender) => drop(sender),
        }
    }
}
