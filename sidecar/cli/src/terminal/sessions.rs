//! The `sessions` and `export` subcommands.

use std::{
    io::{self, Write},
    sync::Arc,
};

use anyhow::Result;
use echo_chat::SessionSummary;
use echo_workspace::{Environment, escape_control_characters};
use serde_json::json;

use crate::{
    arguments::{Options, SessionsArguments},
    runtime::run_event_loop,
};

pub(super) const NO_SESSIONS: &str = "These folders have no chats with the current server.";

pub(crate) fn manage_sessions(environment: Arc<Environment>, arguments: SessionsArguments) -> Result<()> {
    let SessionsArguments { archived, search, delete, options } = arguments;
    let folders = options.list_folders()?;
    if let Some(selector) = delete {
        let outcome = run_event_loop(async { Ok(echo_chat::delete_chat(environment, folders, selector).await?) })?;
        eprintln!("{}", escape_control_characters(&outcome));
        return Ok(());
    }
    let mut sessions = match &search {
        Some(text) => echo_chat::search_sessions(&environment, &folders, text)?,
        None => echo_chat::list_sessions(&environment, &folders)?,
    };
    sessions.retain(|session| session.archived == archived || search.is_some() && !archived);
    if sessions.is_empty() && !options.json {
        eprintln!("{}", if search.is_some() { "No chat of these folders has that text." } else { NO_SESSIONS });
    }
    let mut output = io::BufWriter::new(io::stdout().lock());
    for session in sessions {
        let line = if options.json { json!(session).to_string() } else { format_session(&session) };
        writeln!(output, "{line}")?;
    }
    Ok(output.flush()?)
}

pub(crate) async fn export_chat(environment: &Environment, options: &Options, selector: &str) -> Result<()> {
    let markdown = echo_chat::export_stored_chat(environment, &options.list_folders()?, selector).await?;
    let text = if options.json { format!("{}\n", json!({"markdown": markdown})) } else { markdown };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

pub(super) fn format_session(session: &SessionSummary) -> String {
    let excerpt = session.excerpt.as_ref().map_or_default(|excerpt| format!("\n    {excerpt}"));
    format!("{}  {:<14}  {:<5}  {}{excerpt}", session.id, session.age, session.provider, session.title)
}
