//! The agents behind one interface. Only this crate knows a provider's name, settings or wire format.

mod api;
mod codex;
mod line_process;
mod pi;
mod provider;
mod service_error;
#[cfg(feature = "stub")]
mod stub;

pub use api::*;
pub use codex::{apply_url_override, parse_server_url, use_private_server};
pub use provider::{Provider, validate_provider_settings};
#[cfg(feature = "stub")]
pub use stub::{StubAgent, StubProvider};
