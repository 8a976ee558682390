//! The address of the Codex app-server.

use std::{fmt, str::FromStr};

use serde::Deserialize;
use url::{Host, Url};

#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(try_from = "String")]
pub(super) enum ServerUrl {
    /// A private child process.
    Stdio,
    /// A `ws` or `wss` URL, normalised.
    Socket(Url),
}

impl ServerUrl {
    /// Whether traffic to the server stays on this machine.
    pub(super) fn is_loopback(&self) -> bool {
        let Self::Socket(url) = self else { return true };
        match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }
}

impl FromStr for ServerUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim() == "stdio://" {
            return Ok(Self::Stdio);
        }
        let mut url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "ws" | "wss"))
            .ok_or("expected ws://HOST:PORT, wss://HOST or stdio://")?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err("a URL cannot hold a login; use bearer_token_env");
        }
        url.set_fragment(None);
        Ok(Self::Socket(url))
    }
}

impl TryFrom<String> for ServerUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// Leaves out the query, where some gateways put a key.
impl fmt::Display for ServerUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stdio => formatter.write_str("stdio://"),
            Self::Socket(url) => formatter.write_str(url[..url::Position::AfterPath].trim_end_matches('/')),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_url(text: &str) -> ServerUrl {
        text.parse().unwrap()
    }

    #[test]
    fn spellings_of_one_server_are_equal() {
        assert_eq!(parse_url("WSS://Codex.Example.com:443/#top"), parse_url("wss://codex.example.com"));
        assert_eq!(parse_url("wss://codex.example.com/a?key=secret").to_string(), "wss://codex.example.com/a");
    }

    #[test]
    fn only_real_loopback_hosts_count_as_loopback() {
        for local in ["ws://127.0.0.1:1", "ws://127.8.0.1", "ws://[::1]:1", "ws://LOCALHOST", "stdio://"] {
            assert!(parse_url(local).is_loopback(), "{local}");
        }
        for remote in ["ws://127.0.0.1.example.com", "ws://localhost.example.com", "ws://0.0.0.0"] {
            assert!(!parse_url(remote).is_loopback(), "{remote}");
        }
    }
}
