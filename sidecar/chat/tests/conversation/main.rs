//! Drives a chat through the stub agent, with no agent process and no editor.
#![allow(clippy::unwrap_used, clippy::panic)]

mod extension;
mod fixture;
mod sessions;
mod tool_calls;
mod turns;
