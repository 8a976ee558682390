//! Reaching the server through the proxy that the usual environment variables name.

use hyper_util::client::{
    legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    proxy::matcher::{Intercept, Matcher},
};
use tokio::net::TcpStream;
use tokio_tungstenite::tungstenite::http::Uri;
use tower_service::Service;
use url::Url;

use crate::{
    ErrorKind::{Configuration, Unreachable},
    Result,
    codex::server_url::ServerUrl,
};

pub(super) struct ProxyRoute {
    proxy: Intercept,
    target: Uri,
}

impl ProxyRoute {
    /// Returns `None` if no proxy applies to `url`.
    pub(super) fn from_environment(url: &Url) -> Option<Self> {
        let scheme = if url.scheme() == "wss" { "https" } else { "http" };
        let target = format!("{scheme}://{}:{}", url.host_str()?, url.port_or_known_default()?).parse().ok()?;
        Some(Self { proxy: Matcher::from_env().intercept(&target)?, target })
    }

    pub(super) async fn open_tunnel(self, server: &ServerUrl) -> Result<TcpStream> {
        // The address comes without its login, so it can be shown.
        let address = self.proxy.uri();
        let mut connector = HttpConnector::new();
        connector.enforce_http(false);
        let stream = match address.scheme_str() {
            Some("http") => {
                let mut tunnel = Tunnel::new(address.clone(), connector);
                if let Some(login) = self.proxy.basic_auth() {
                    tunnel = tunnel.with_auth(login.clone());
                }
                tunnel.call(self.target).await.map_err(|error| format_error_chain(&error))
            }
            Some("socks5" | "socks5h") => {
                let mut socks = SocksV5::new(address.clone(), connector);
                if let Some((user, password)) = self.proxy.raw_auth() {
                    socks = socks.with_auth(user.into(), password.into());
                }
                socks.call(self.target).await.map_err(|error| format_error_chain(&error))
            }
            _ => {
                let message = format!("The proxy {address} is not of a kind that echo can use: http or socks5.");
                return Err(Configuration.with_message(message));
            }
        };
        match stream {
            Ok(stream) => Ok(stream.into_inner()),
            Err(reason) => {
                Err(Unreachable.with_message(format!("Cannot reach {server} through the proxy {address}: {reason}.")))
            }
        }
    }
}

/// Formats `error` followed by its causes.
fn format_error_chain(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    let mut messages: Vec<_> = chain.map(ToString::to_string).collect();
    messages.dedup_by(|cause, effect| effect.contains(cause.as_str()));
    messages.join(": ")
}
