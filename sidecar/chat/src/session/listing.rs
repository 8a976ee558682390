//! Finding the stored sessions of a workspace. Every function here blocks.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use echo_agents::{Provider, ResumeFilter, ResumeState};
use echo_settings::Settings;
use echo_store::{EntryTable, SessionTable, records::SessionRecord};
use echo_workspace::{Environment, Folder, Roots, escape_to_single_line, format_count};
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Serialize;

use super::{
    derive_title,
    roots::{has_moved_root, read_workspace_identity},
};
use crate::{ChatError, Result};

const MAX_SEARCH_RESULTS: usize = 100;
const MAX_QUERY_BYTES: usize = 1000;
/// On each side of a match.
const EXCERPT_CONTEXT_BYTES: usize = 30;

/// Its field names are printed by `sessions --json`.
#[derive(Debug, Serialize, JsonSchema)]
pub struct SessionSummary {
    pub id: String,
    pub title: String,
    pub provider: &'static str,
    /// Milliseconds since 1970.
    pub updated: i64,
    pub age: String,
    pub archived: bool,
    /// In the result of a search, the text around the newest match in a message.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    pub excerpt: Option<String>,
}

/// Lists the chats of `folders` that the current settings can resume, newest first.
pub fn list_sessions(environment: &Environment, folders: &[Folder]) -> Result<Vec<SessionSummary>> {
    summarize_sessions(environment, list_user_sessions(environment, folders)?)
}

/// Like `list_sessions`, for the newest chats that have `text` in a message or in the title, in any case.
pub fn search_sessions(environment: &Environment, folders: &[Folder], text: &str) -> Result<Vec<SessionSummary>> {
    if text.trim().is_empty() || text.len() > MAX_QUERY_BYTES || text.contains('\0') {
        return Err(ChatError(format!("Search for 1 to {MAX_QUERY_BYTES} bytes of text.")));
    }
    let store = environment.get_store();
    let roots = Roots::new(Vec::new(), folders);
    let fingerprint = roots.compute_fingerprint();
    let identity = read_workspace_identity(&roots);
    let workspace_keys = (fingerprint.as_str(), identity.as_deref());
    let messages: HashMap<_, _> =
        EntryTable::new(store).search_messages(workspace_keys, text, MAX_SEARCH_RESULTS)?.into_iter().collect();
    let table = SessionTable::new(store);
    let mut session_ids: HashSet<_> = messages.keys().cloned().collect();
    session_ids.extend(table.search_titles(workspace_keys, text, MAX_SEARCH_RESULTS as u32)?);
    // A damaged record must not hide the others.
    let mut sessions: Vec<_> = session_ids.iter().filter_map(|id| table.load_session(id).ok()?).collect();
    sessions.retain(|session| !session.state.is_worker);
    sessions.sort_by_key(|session| Reverse(session.updated_millis));
    sessions.truncate(MAX_SEARCH_RESULTS);
    let pattern = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().ok();
    let mut summaries = summarize_sessions(environment, sessions)?;
    for summary in &mut summaries {
        summary.excerpt = messages.get(&summary.id).and_then(|message| cut_excerpt(message, pattern.as_ref()?));
    }
    Ok(summaries)
}

fn cut_excerpt(message: &str, pattern: &Regex) -> Option<String> {
    let found = pattern.find(message)?;
    let start = message.floor_char_boundary(found.start().saturating_sub(EXCERPT_CONTEXT_BYTES));
    let end = message.ceil_char_boundary(found.end() + EXCERPT_CONTEXT_BYTES);
    Some(escape_to_single_line(&message[start..end].split_whitespace().collect::<Vec<_>>().join(" ")))
}

fn summarize_sessions(environment: &Environment, sessions: Vec<SessionRecord>) -> Result<Vec<SessionSummary>> {
    let settings = environment.load_settings()?;
    let mut provider_finder = ProviderFinder::new(&settings, None);
    let mut summaries = Vec::new();
    for session in sessions {
        let Some(provider) = provider_finder.find_provider(&session) else { continue };
        let title = if session.title.is_empty() {
            format!("Draft: {}", derive_title(&session.state.draft))
        } else {
            session.title
        };
        summaries.push(SessionSummary {
            id: session.id,
            title,
            provider: provider.get_display_name(),
            updated: session.updated_millis,
            age: format_age(echo_store::get_unix_millis() - session.updated_millis),
            archived: session.is_archived,
            excerpt: None,
        });
    }
    Ok(summaries)
}

/// Returns the state with which an agent can read the history of a session that it does not own.
pub fn load_resume_state(environment: &Environment, session_id: &str) -> Result<Option<ResumeState>> {
    let session = SessionTable::new(environment.get_store()).load_session(session_id)?;
    Ok(session.and_then(|session| session.state.resume_state).map(ResumeState::from_json))
}

/// Returns the id of the session of `folders` that `selector` names. `last` is the newest one that `is_candidate`.
pub(crate) fn find_session(
    environment: &Environment,
    folders: &[Folder],
    selector: &str,
    mut is_candidate: impl FnMut(&SessionRecord) -> bool,
) -> Result<String> {
    let sessions = list_user_sessions(environment, folders)?;
    let is_selected = |session: &&SessionRecord| match selector {
        "last" => !session.is_archived && session.state.turn_count > 0 && is_candidate(session),
        id => session.id == id,
    };
    if let Some(session) = sessions.iter().find(is_selected) {
        return Ok(session.id.clone());
    }
    if let Some(session) = SessionTable::new(environment.get_store()).load_session(selector)?
        && !session.state.is_worker
        && has_moved_root(&session.state, folders)
    {
        return Ok(session.id);
    }
    Err(match selector {
        "last" if sessions.iter().all(is_candidate) => "These folders have no chat yet.".into(),
        "last" => "These folders have no chat with the current agent and server.".into(),
        id => ChatError(format!(
            "These folders have no chat {}. A chat belongs to the folders that it was last used with.",
            escape_to_single_line(id)
        )),
    })
}

/// Finds the provider that can resume a session under the current settings.
pub(crate) struct ProviderFinder<'a> {
    settings: &'a Settings,
    required_provider: Option<Provider>,
    filters: HashMap<Provider, ResumeFilter>,
}

impl<'a> ProviderFinder<'a> {
    pub(crate) fn new(settings: &'a Settings, required_provider: Option<Provider>) -> Self {
        Self { settings, required_provider, filters: HashMap::new() }
    }

    /// Returns `None` if the session's provider is not the required one, or if the settings lead to another server.
    pub(crate) fn find_provider(&mut self, session: &SessionRecord) -> Option<Provider> {
        let provider = self.required_provider.or_else(|| session.state.provider.parse().ok())?;
        if provider.get_id() != session.state.provider {
            return None;
        }
        let Some(state) = session.state.resume_state.clone() else { return Some(provider) };
        let can_resume = self.filters.entry(provider).or_insert_with(|| provider.create_resume_filter(self.settings));
        can_resume(&ResumeState::from_json(state)).then_some(provider)
    }
}

fn list_user_sessions(environment: &Environment, folders: &[Folder]) -> Result<Vec<SessionRecord>> {
    let roots = Roots::new(Vec::new(), folders);
    let table = SessionTable::new(environment.get_store());
    let mut sessions = table.list_sessions(&roots.compute_fingerprint(), read_workspace_identity(&roots).as_deref())?;
    sessions.retain(|session| !session.state.is_worker);
    Ok(sessions)
}

fn format_age(milliseconds: i64) -> String {
    match usize::try_from(milliseconds / 60_000).unwrap_or_default() {
        0 => "just now".into(),
        minutes @ ..60 => format_count(minutes, "minute ago", "minutes ago"),
        minutes @ ..1440 => format_count(minutes / 60, "hour ago", "hours ago"),
        minutes => format_count(minutes / 1440, "day ago", "days ago"),
    }
}
