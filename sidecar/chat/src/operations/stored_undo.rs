//! Undo and redo for a chat that is not open, as on the command line. Everything here blocks.

use std::sync::Arc;

use echo_store::{JournalTable, SessionTable};
use echo_workspace::{Environment, Folder, Journal, PolicyEnforcer, RestoreRequest, UndoReport};

use crate::{
    error::Result,
    operations::restore_text::{build_agent_notes, describe_plan, describe_result},
    session::{Session, find_session, list_known_roots},
};

/// Applies `request` to the session that `selector` names, if `is_accepted`. Without a `selector`, it applies to the
/// newest change in `folders`. Returns the report, and what happened or would happen.
pub fn restore_stored_chat(
    environment: Arc<Environment>,
    folders: &[Folder],
    selector: Option<&str>,
    request: &RestoreRequest,
    is_accepted: impl FnOnce(&UndoReport) -> bool,
) -> Result<(UndoReport, String)> {
    environment.load_settings()?;
    let session_id = find_changed_session(&environment, folders, selector, matches!(request, RestoreRequest::Redo))?;
    let mut session = Session::load_session(&environment, &session_id)?;
    session.follow_missing_root(folders);
    let enforcer = PolicyEnforcer::new(Arc::clone(&environment), session.open_roots(folders));
    let report = echo_workspace::restore_files(&enforcer, &session.get_journal(), request, || false, is_accepted)?;
    if !report.is_applied {
        let description = describe_plan(&report);
        return Ok((report, description));
    }
    let mut description = describe_result(request, &report);
    session.set_turn_changes(false);
    for note in build_agent_notes(request, &report) {
        session.add_note(note);
    }
    // The files have changed, so this must not be reported as a failure.
    if let Err(error) = SessionTable::new(environment.get_store()).save_session(session.get_record()) {
        description.push_str(&format!("\nThe agent will not be told of this. {error}"));
    }
    Ok((report, description))
}

/// Returns the id of the session that `selector` names, or else of the one with the next change to undo or to redo.
pub fn find_changed_session(
    environment: &Environment,
    folders: &[Folder],
    selector: Option<&str>,
    is_redo: bool,
) -> Result<String> {
    if selector.is_none()
        && let Some(session_id) = find_newest_change(environment, folders, is_redo)?
    {
        return Ok(session_id);
    }
    // If there is no such change, the newest chat explains why.
    find_session(environment, folders, selector.unwrap_or("last"), |_| true)
}

/// Returns the session that has the newest change in `folders` which can be undone, or if `is_redo` redone.
fn find_newest_change(environment: &Environment, folders: &[Folder], is_redo: bool) -> Result<Option<String>> {
    let store = environment.get_store();
    let mut newest: Option<(i64, String)> = None;
    for (session_id, last_change_id) in JournalTable::new(store).list_sessions()? {
        if newest.as_ref().is_some_and(|(change_id, _)| *change_id > last_change_id) {
            break;
        }
        // A damaged record of another chat must not block this one.
        let Ok(Some(record)) = SessionTable::new(store).load_session(&session_id) else { continue };
        let root_numbers = list_known_roots(&record.state, folders);
        if record.state.is_worker || root_numbers.is_empty() {
            continue;
        }
        let journal = Journal::new(Arc::clone(store), session_id.clone(), record.state.turn_count);
        if let Some(change_id) = echo_workspace::find_next_change(&journal, is_redo, &root_numbers)? {
            newest = newest.max(Some((change_id, session_id)));
        }
    }
    Ok(newest.map(|(_, session_id)| session_id))
}
