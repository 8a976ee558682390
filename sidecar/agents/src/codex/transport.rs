//! Sending and receiving whole messages, over a WebSocket or the pipes of a private server.

mod private_server;
mod proxy;
mod quick_ack;
mod socket;
mod tls;

use std::{path::Path, time::Duration};

use futures_util::{SinkExt, StreamExt};
use tokio::time::{Instant, sleep_until, timeout};
use tokio_tungstenite::tungstenite::{self, Bytes, Message};

use self::{private_server::start_private_server, socket::Socket};
use super::{
    server_url::ServerUrl,
    settings::{CodexSettings, SERVER_KEY},
};
use crate::{
    AgentError,
    ErrorKind::{Disconnected, TooLarge, Unreachable},
    Result,
    line_process::LineProcess,
};

/// How far a tool call may exceed `max_message_bytes` and still be rejected individually. Closing the connection would
/// not help, because the server sends a pending call again on the next connection.
const MAX_EXCESS_BYTES: usize = 56 << 20;

pub(super) struct Transport {
    channel: Channel,
    write_timeout: Duration,
    ping_interval: Duration,
    last_received_at: Instant,
    /// Set while a ping is unanswered.
    pinged_at: Option<Instant>,
    /// The error of a failed write, which the next read reports.
    write_error: Option<AgentError>,
}

enum Channel {
    Socket(Box<Socket>),
    PrivateServer(Box<LineProcess>),
}

impl Transport {
    /// `can_run_programs` applies to a private server, which runs in `state_directory`.
    pub(super) async fn open_transport(
        settings: &CodexSettings,
        state_directory: &Path,
        can_run_programs: bool,
    ) -> Result<Self> {
        let server = &settings.app_server;
        let max_frame_bytes = server.max_message_bytes.saturating_add(MAX_EXCESS_BYTES);
        let channel = match &server.url {
            ServerUrl::Stdio => {
                let process =
                    start_private_server(settings, state_directory, can_run_programs, max_frame_bytes).await?;
                Channel::PrivateServer(Box::new(process))
            }
            ServerUrl::Socket(url) => {
                let Ok(socket) =
                    timeout(server.connect_timeout, socket::open_socket(url, server, max_frame_bytes)).await
                else {
                    let message = format!("{} did not answer within {:?}.", server.url, server.connect_timeout);
                    return Err(Unreachable.with_message(message));
                };
                Channel::Socket(Box::new(socket?))
            }
        };
        Ok(Self {
            channel,
            write_timeout: server.request_timeout,
            ping_interval: server.ping_interval,
            last_received_at: Instant::now(),
            pinged_at: None,
            write_error: None,
        })
    }

    pub(super) fn is_private(&self) -> bool {
        matches!(self.channel, Channel::PrivateServer(_))
    }

    /// Lets the next private server start.
    pub(super) fn release_start_lock(&mut self) {
        if let Channel::PrivateServer(process) = &mut self.channel {
            process.release_lock();
        }
    }

    pub(super) async fn send_text(&mut self, text: String) {
        self.send_message(Message::text(text)).await;
    }

    /// Fails if the previous ping is still unanswered.
    pub(super) async fn send_ping(&mut self) -> Result<()> {
        if self.pinged_at.replace(Instant::now()).is_some() {
            return Err(Disconnected.with_message("The server stopped answering."));
        }
        self.send_message(Message::Ping(Bytes::new())).await;
        Ok(())
    }

    async fn send_message(&mut self, message: Message) {
        if self.write_error.is_some() {
            return;
        }
        let write = async {
            match (&mut self.channel, message) {
                (Channel::Socket(socket), message) => return socket.send(message).await.map_err(convert_socket_error),
                (Channel::PrivateServer(process), Message::Text(line)) => process.send_line(line.to_string()).await,
                (Channel::PrivateServer(_), _) => {}
            }
            Ok(())
        };
        self.write_error = match timeout(self.write_timeout, write).await {
            Ok(result) => result.err(),
            Err(_) => Some(Disconnected.with_message("The server stopped reading.")),
        };
    }

    /// Returns `None` if a ping is due, and empty bytes for a control frame. Safe to cancel.
    pub(super) async fn receive_message(&mut self) -> Result<Option<Bytes>> {
        if let Some(error) = &self.write_error {
            return Err(error.clone());
        }
        let socket = match &mut self.channel {
            Channel::PrivateServer(process) => return process.receive_line().await.map(Some),
            Channel::Socket(socket) => socket,
        };
        let ping_deadline = self.pinged_at.unwrap_or(self.last_received_at) + self.ping_interval;
        let message = tokio::select! {
            biased;
            message = socket.next() => message.unwrap_or(Err(tungstenite::Error::ConnectionClosed)),
            () = sleep_until(ping_deadline), if !self.ping_interval.is_zero() => return Ok(None),
        };
        self.last_received_at = Instant::now();
        self.pinged_at = None;
        match message.map_err(convert_socket_error)? {
            Message::Text(text) => Ok(Some(text.into())),
            _ => Ok(Some(Bytes::new())),
        }
    }

    pub(super) async fn close_transport(self) {
        match self.channel {
            Channel::Socket(mut socket) => {
                socket.close().await.ok();
            }
            Channel::PrivateServer(process) => process.close_process().await,
        }
    }
}

pub(super) fn create_too_large_error() -> AgentError {
    TooLarge.with_message(format!("The server sent a message larger than {SERVER_KEY}.max_message_bytes."))
}

fn convert_socket_error(error: tungstenite::Error) -> AgentError {
    match error {
        tungstenite::Error::Capacity(_) => create_too_large_error(),
        error => Disconnected.with_message(format!("The connection to Codex broke: {error}.")),
    }
}
