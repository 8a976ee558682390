//! This process's environment variables and executable.

use std::{env, path::PathBuf};

use crate::error::Result;

/// The prefix of the environment variables that users' scripts rely on.
pub(crate) const VARIABLE_PREFIX: &str = "CODEX_TMUX_ECHO_";

/// Returns the value of `CODEX_TMUX_ECHO_<name>`, or `None` if it is unset or empty.
pub fn get_prefixed_variable(name: &str) -> Option<String> {
    env::var(format!("{VARIABLE_PREFIX}{name}")).ok().filter(|value| !value.is_empty())
}

/// Resolves symlinks. On macOS, `current_exe` can return the skill's `codex-tmux-echo` link, and a process that is
/// started under that name treats all its arguments as those of `tmux dispatch`.
pub(crate) fn get_current_executable() -> Result<PathBuf> {
    Ok(env::current_exe()?.canonicalize()?)
}
