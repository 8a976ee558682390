//! Access to the operating system. Nothing here runs tmux.

pub(crate) mod environment;
pub(crate) mod process;
pub(crate) mod shell;
