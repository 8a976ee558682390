//! Creates tmux sessions.

use std::{
    env,
    path::{self, Path},
};

use crate::{
    context::TmuxContext,
    error::{Result, bail},
    pane::Pane,
    programs::{codex, pi},
    server::{Server, check_session_name, run_to_completion},
    skill::install_skill,
    system::{
        environment::{VARIABLE_PREFIX, get_current_executable},
        shell::Script,
    },
};

/// Copied from the caller, because a pane inherits the server's environment, which may be older.
const FORWARDED_VARIABLES: [&str; 2] = [codex::HOME_VARIABLE, pi::HOME_VARIABLE];

/// Creates a session that runs the shell command `script`. Each entry of `environment` is `NAME=VALUE`.
///
/// The pane stays open after the script exits, so that its last output can be read.
pub fn create_session(
    server: &Server,
    session_name: &str,
    working_directory: &Path,
    script: &str,
    environment: &[String],
) -> Result<Pane> {
    if !working_directory.is_dir() {
        bail!(Failed, "{} is not a folder.", working_directory.display());
    }
    if let Some(invalid_entry) = environment.iter().find(|entry| entry.find('=').is_none_or(|offset| offset == 0)) {
        bail!(Usage, "--env takes NAME=VALUE, not {invalid_entry:?}.");
    }
    check_session_name(session_name)?;
    let mut command = server.create_command(&["new-session", "-d", "-x", "200", "-y", "50", "-s", session_name]);
    for entry in environment {
        command.arg("-e").arg(escape_argument(entry));
    }
    command.arg("--").args([&get_current_executable()?.to_string_lossy(), "host", "--", script].map(escape_argument));
    command.args([";", "set-option", "-w", "-t", &format!("={session_name}:"), "remain-on-exit", "on"]);
    // The directory is not passed with `-c`, because tmux would run a `#(…)` in its name. `PWD` must be absolute,
    // because the server uses it unchanged, and has a different working directory.
    command.current_dir(working_directory).env("PWD", path::absolute(working_directory)?);
    let _lock_guard = server.acquire_lock();
    run_to_completion(command, None)?;
    Pane::find_by_target(server, session_name)
}

/// Creates a session for a controller. If `script` starts Codex, Codex runs without its shared daemon, so that the
/// commands that it runs can identify their pane.
pub fn create_controller_session(
    server: &Server,
    session_name: &str,
    working_directory: &Path,
    script: &str,
) -> Result<Pane> {
    let context = server.get_context();
    let codex_script = codex::extend_script(context, &Script::new(script), working_directory, None);
    let environment = prepare_shared_environment(context)?;
    create_session(server, session_name, working_directory, codex_script.as_deref().unwrap_or(script), &environment)
}

/// Installs the skill in the state directory, and returns the `NAME=VALUE` entries for controllers and workers.
pub(crate) fn prepare_shared_environment(context: &TmuxContext) -> Result<Vec<String>> {
    let state_directory = context.get_store().create_private_directory("")?;
    let skill_directory = context.get_store().create_private_directory("skill")?;
    install_skill(&skill_directory)?;
    let mut environment = Vec::new();
    for name in FORWARDED_VARIABLES {
        if let Ok(value) = env::var(name) {
            environment.push(format!("{name}={value}"));
        }
    }
    environment.push(format!("ECHO_STATE_DIR={}", state_directory.display()));
    environment.push(format!("{VARIABLE_PREFIX}HOME={}", skill_directory.display()));
    Ok(environment)
}

/// Escapes a trailing `;`, which tmux would parse as the end of the command.
fn escape_argument(argument: &str) -> String {
    argument.strip_suffix(';').map_or_else(|| argument.to_owned(), |rest| format!(r"{rest}\;"))
}
