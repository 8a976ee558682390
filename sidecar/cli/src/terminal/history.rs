//! The `undo` and `redo` subcommands.

use std::{
    io::{self, Write},
    sync::Arc,
};

use anyhow::Result;
use echo_workspace::{Environment, RestoreRequest, UndoReport};
use serde_json::{Value, json};

use crate::{arguments::HistoryArguments, runtime::Exit};

pub(crate) fn step_history(
    environment: Arc<Environment>,
    arguments: &HistoryArguments,
    request: &RestoreRequest,
) -> Result<Exit> {
    let folders = arguments.options.list_folders()?;
    let is_accepted = |report: &UndoReport| {
        report.is_routine() || arguments.force || (arguments.past_conflicts && report.warnings.is_empty())
    };
    let (report, description) =
        echo_chat::restore_stored_chat(environment, &folders, arguments.resume.as_deref(), request, is_accepted)?;
    if arguments.options.json {
        writeln!(io::stdout(), "{}", format_json(&report))?;
    } else if report.is_applied {
        writeln!(io::stdout(), "{description}")?;
    }
    if !report.is_applied {
        let flag = if report.warnings.is_empty() { "--past-conflicts" } else { "--force" };
        eprintln!("{description}\nNo file was changed. To go on anyway, run this again with {flag}.");
    }
    Ok(Exit::from_success(report.is_applied))
}

/// A script reads `files` as the files that were changed, so those of a refused plan get another key.
fn format_json(report: &UndoReport) -> Value {
    let mut json = json!(report);
    json["planned_files"] = json!(report.files);
    if !report.is_applied {
        json["files"] = json!([]);
    }
    json
}
