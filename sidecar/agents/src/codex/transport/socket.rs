//! Opening the WebSocket: the route, TLS and the bearer token.

use std::{env, io};

use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        self,
        client::IntoClientRequest,
        http::{HeaderValue, header::AUTHORIZATION},
        protocol::WebSocketConfig,
    },
};
use url::Url;

use super::{proxy::ProxyRoute, quick_ack::QuickAck, tls};
use crate::{
    ErrorKind::{Configuration, NoLocalServer, Unreachable},
    Result,
    codex::{
        server_url::ServerUrl,
        settings::{SERVER_KEY, ServerSettings},
    },
};

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub(super) type Socket = WebSocketStream<Box<dyn Stream>>;

pub(super) async fn open_socket(url: &Url, server: &ServerSettings, max_frame_bytes: usize) -> Result<Socket> {
    let display_url = &server.url;
    let is_encrypted = url.scheme() == "wss";
    if !is_encrypted && !display_url.is_loopback() && !server.allow_insecure_ws {
        return Err(Configuration.with_message(format!(
            "{display_url} is not encrypted and not on this machine, so echo did not connect. Use wss:// or an SSH tunnel, \
             or on a trusted network set {SERVER_KEY}.allow_insecure_ws to true."
        )));
    }
    let mut request = url
        .as_str()
        .into_client_request()
        .map_err(|_| Configuration.with_message(format!("{display_url} is not a usable URL.")))?;
    if let Some(header) = build_authorization_header(server)? {
        request.headers_mut().insert(AUTHORIZATION, header);
    }
    let tls = is_encrypted.then(|| tls::build_config(server)).transpose()?;

    let tcp = match ProxyRoute::from_environment(url).filter(|_| !display_url.is_loopback()) {
        Some(route) => route.open_tunnel(display_url).await?,
        None => connect_directly(url, display_url).await?,
    };
    // Tool calls are small request and response pairs, which Nagle's algorithm would delay.
    tcp.set_nodelay(true).ok();
    let stream: Box<dyn Stream> = match tls {
        None => Box::new(QuickAck(tcp)),
        Some(config) => Box::new(tls::connect_tls(config, get_host(url), QuickAck(tcp), display_url).await?),
    };
    let limit = Some(max_frame_bytes);
    let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit).read_buffer_size(16 * 1024);
    match tokio_tungstenite::client_async_with_config(request, stream, Some(config)).await {
        Ok((socket, _)) => Ok(socket),
        Err(tungstenite::Error::Http(response)) => Err(match (response.status().as_u16(), &*server.bearer_token_env) {
            (401 | 403, "") => Configuration.with_message(format!(
                "{display_url} wants a token. Put it in an environment variable and name that in {SERVER_KEY}.bearer_token_env."
            )),
            (401 | 403, variable) => Configuration.with_message(format!("{display_url} refused the token in {variable}. Check its value.")),
            (status, _) => {
                Unreachable.with_message(format!("{display_url} answered with HTTP {status}, not as a Codex app-server."))
            }
        }),
        Err(error) => Err(Unreachable.with_message(format!("{display_url} did not answer as a Codex app-server: {error}."))),
    }
}

fn build_authorization_header(server: &ServerSettings) -> Result<Option<HeaderValue>> {
    let variable = &server.bearer_token_env;
    if variable.is_empty() {
        return Ok(None);
    }
    let Some(token) = env::var(variable).ok().filter(|token| !token.trim().is_empty()) else {
        return Err(Configuration.with_message(format!(
            "The environment variable {variable}, named in {SERVER_KEY}.bearer_token_env, is not set. Set it before \
             starting Sublime Text or the terminal."
        )));
    };
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| Configuration.with_message(format!("{variable} holds characters that a token cannot have.")))?;
    header.set_sensitive(true);
    Ok(Some(header))
}

async fn connect_directly(url: &Url, display_url: &ServerUrl) -> Result<TcpStream> {
    let port = url.port_or_known_default().unwrap_or_default();
    TcpStream::connect((get_host(url), port)).await.map_err(|error| match error.kind() {
        io::ErrorKind::ConnectionRefused if display_url.is_loopback() && url.scheme() == "ws" => {
            NoLocalServer.with_message(format!(
                "No Codex server is listening at {display_url}. Start one with `codex app-server --listen {display_url}`. With \
                 the URL stdio://, a new chat starts a private server instead."
            ))
        }
        _ => Unreachable.with_message(format!("Cannot reach {display_url}: {error}.")),
    })
}

/// Without the brackets of an IPv6 address.
fn get_host(url: &Url) -> &str {
    url.host_str().unwrap_or_default().trim_matches(['[', ']'])
}
