//! How other tasks and crates use a chat.

pub(crate) mod action;
pub(crate) mod command;
pub(crate) mod extension;
pub(crate) mod handle;
pub(crate) mod response;
