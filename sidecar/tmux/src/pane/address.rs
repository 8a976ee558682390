//! Identifies a pane across processes and over time.

use std::path::PathBuf;

use echo_store::{generate_id, records::PaneAddressRecord};

use super::Pane;
use crate::{
    context::TmuxContext,
    error::{Result, bail},
    server::Server,
};

/// Identifies one pane. The socket and the pane id are not sufficient, because a restarted server reuses ids from `%0`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PaneAddress {
    socket_path: PathBuf,
    pane_id: String,
    /// A random value, also stored in the pane's `@echo_token` option.
    token: String,
}

impl PaneAddress {
    /// Returns the address of `pane`, and sets the pane's token if it has none.
    pub fn from_pane(pane: &Pane) -> Result<Self> {
        // With `-o`, the command fails if the pane already has a token, and that token is kept.
        pane.server.run_command(&["set-option", "-p", "-o", "-t", &pane.id, "@echo_token", &generate_id()]).ok();
        let output = pane.expand_format("#{@echo_token} #{socket_path}")?;
        let Some((token, socket_path)) = parse_token_and_socket(&output) else {
            bail!(Failed, "Cannot identify the pane {}: its @echo_token option is not hexadecimal.", pane.id);
        };
        Ok(Self { socket_path: socket_path.into(), pane_id: pane.id.clone(), token: token.into() })
    }

    pub fn find_pane(&self, context: &TmuxContext) -> Result<Pane> {
        let server = Server::new(context, Some(self.socket_path.clone()))?;
        let pane = Pane::find_by_target(&server, &self.pane_id)?;
        if pane.expand_format("#{@echo_token}")? != self.token {
            bail!(Failed, "The pane {} is no longer the one that had this id.", self.pane_id);
        }
        Ok(pane)
    }

    pub(crate) fn get_pane_id(&self) -> &str {
        &self.pane_id
    }

    pub(crate) fn get_token(&self) -> &str {
        &self.token
    }
}

impl From<PaneAddress> for PaneAddressRecord {
    fn from(address: PaneAddress) -> Self {
        Self { socket: address.socket_path, pane_id: address.pane_id, token: address.token }
    }
}

impl From<PaneAddressRecord> for PaneAddress {
    fn from(record: PaneAddressRecord) -> Self {
        Self { socket_path: record.socket, pane_id: record.pane_id, token: record.token }
    }
}

/// Parses `TOKEN SOCKET`. The token must be hexadecimal, because any tmux client can set it, and it is inserted into
/// tmux formats and into the name of a lock file.
fn parse_token_and_socket(output: &str) -> Option<(&str, &str)> {
    output.split_once(' ').filter(|(token, _)| !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        fuzz::{create_config, generate_text},
        pane::strip_pane_id,
    };

    proptest! {
        #![proptest_config(create_config())]

        #[test]
        fn other_pane_ids_and_invalid_tokens_are_rejected(
            output in generate_text(&["%1", "2", " ", "\n", "a0", "#{"]),
        ) {
            prop_assert!(strip_pane_id(&output, "%1").is_none() || output.starts_with("%1 "));
            let fields = parse_token_and_socket(&output);
            prop_assert!(fields.is_none_or(|(token, _)| token.chars().all(char::is_alphanumeric)));
        }

        #[test]
        fn token_and_socket_round_trip(token in "[0-9a-f]{12}", socket in "(?s)/.{0,9}") {
            let output = format!("%12 {token} {socket}\n");
            prop_assert_eq!(strip_pane_id(&output, "%12").and_then(parse_token_and_socket), Some((&*token, &*socket)));
            prop_assert_eq!(strip_pane_id(&output, "%1"), None);
        }
    }
}
