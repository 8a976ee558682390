//! Reading a chat's history: from echo's transcript, or from the agent if the chat has none.

use std::sync::Arc;

use echo_agents::{HistoryPage, PastMessage, PastTurn, Provider, Query, ResumeState};
use echo_store::{
    EntryTable, SessionTable, Store, StoredEntry,
    records::{EntryRecord, UnsentMessageRecord},
};
use echo_workspace::{Environment, Folder, Workspace};

use crate::{
    agent_config::spawn_query_agent,
    api::{command::ChatCommand, handle::ChatHandle, response::PastPrompt},
    error::{Result, run_blocking},
    recording::{Page, convert_turns, format_records, strip_context},
    references,
    session::{derive_title, find_session},
};

pub(super) const MAX_REWINDABLE_TURNS: usize = 100;
const MAX_EXPORTED_TURNS: usize = 100_000;

/// The history of an open chat.
pub(crate) struct HistoryReader {
    chat: ChatHandle,
    /// `None` if only the agent has the transcript.
    store: Option<Arc<Store>>,
}

impl HistoryReader {
    pub(crate) fn new(chat: ChatHandle, store: Option<Arc<Store>>) -> Self {
        Self { chat, store }
    }

    /// Returns the turns before `cursor`, or the newest turns.
    pub(super) async fn read_page(&self, cursor: Option<String>) -> Result<Page> {
        let Some(store) = self.store.clone() else { return Ok(read_agent_page(&self.chat, cursor).await?.into()) };
        let end = cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(i64::MAX);
        let chat = self.chat.clone();
        run_blocking(move || Page::read_stored_page(&store, chat.get_session_id(), end)).await
    }

    pub(crate) async fn load_earlier_page(self, cursor: String) -> Result<()> {
        let result = self.read_page(Some(cursor.clone())).await;
        self.chat.send_request(|reply| ChatCommand::EarlierPageLoaded { cursor, result, reply }).await
    }

    /// Returns the prompts that started the newest turns, newest first, each in full.
    async fn read_prompts(&self) -> Result<Vec<PastPrompt>> {
        let entries = match self.store.clone() {
            Some(store) => {
                let chat = self.chat.clone();
                let turn_count = MAX_REWINDABLE_TURNS as u32;
                run_blocking(move || Ok(EntryTable::new(&store).list_turn_starts(chat.get_session_id(), turn_count)?))
                    .await?
            }
            None => convert_turns(read_newest_turns(&self.chat, MAX_REWINDABLE_TURNS).await?),
        };
        let convert_entry =
            |entry: &StoredEntry| Some(PastPrompt { turn: entry.turn_id.clone()?, text: get_prompt(entry)?.into() });
        Ok(entries.iter().filter_map(convert_entry).collect())
    }

    pub(crate) async fn list_past_prompts(self) -> Result<Vec<PastPrompt>> {
        let mut prompts = self.read_prompts().await?;
        for prompt in &mut prompts {
            prompt.text = derive_title(&prompt.text);
        }
        Ok(prompts)
    }

    pub(crate) async fn export_chat(self, title: String) -> Result<String> {
        match self.store {
            Some(store) => run_blocking(move || export_transcript(&store, self.chat.get_session_id(), &title)).await,
            None => Ok(format_markdown(&title, read_newest_turns(&self.chat, MAX_EXPORTED_TURNS).await?)),
        }
    }

    /// Deletes the turns `turn_ids` from echo's transcript, with all that follows them.
    pub(super) async fn delete_turns(&self, turn_ids: Vec<String>) -> Result<()> {
        let Some(store) = self.store.clone() else { return Ok(()) };
        let chat = self.chat.clone();
        run_blocking(move || Ok(EntryTable::new(&store).delete_turns(chat.get_session_id(), &turn_ids)?)).await
    }
}

/// Whether `message` is in the last turn of `page`. If the agent stores no message ids, the text is compared.
pub(crate) fn was_delivered(message: &UnsentMessageRecord, page: &HistoryPage, workspace: Option<&Workspace>) -> bool {
    let sent_text = workspace.map_or_default(|workspace| references::convert_references(workspace, &message.text).0);
    page.turns.last().into_iter().flat_map(|turn| &turn.messages).any(|past_message| match past_message {
        PastMessage::User { id: Some(id), .. } => *id == message.id,
        PastMessage::User { id: None, text } => strip_context(text) == sent_text,
        PastMessage::Agent { .. } => false,
    })
}

/// Returns the chat of `folders` that `selector` names, as Markdown. Another process may have it open.
pub async fn export_stored_chat(environment: &Environment, folders: &[Folder], selector: &str) -> Result<String> {
    let session_id = find_session(environment, folders, selector, |_| true)?;
    let store = environment.get_store();
    let session = SessionTable::new(store).load_session(&session_id)?.ok_or("That chat no longer exists.")?;
    if session.state.has_transcript {
        return export_transcript(store, &session_id, &session.title);
    }
    let resume_state = session.state.resume_state.map(ResumeState::from_json);
    let turns = read_thread_turns(environment, session.state.provider.parse()?, resume_state, usize::MAX).await?;
    Ok(format_markdown(&session.title, turns))
}

fn export_transcript(store: &Store, session_id: &str, title: &str) -> Result<String> {
    Ok(format_records(title, &EntryTable::new(store).list_entries(session_id, 0..i64::MAX)?))
}

/// `turns` are newest first.
pub fn format_markdown(title: &str, turns: Vec<PastTurn>) -> String {
    format_records(title, &convert_turns(turns.into_iter().rev()))
}

async fn read_agent_page(chat: &ChatHandle, cursor: Option<String>) -> Result<HistoryPage> {
    chat.query_agent(|reply| Query::History { cursor, reply }).await
}

/// Returns up to `max_turn_count` turns of a thread that no open chat has, newest first. Does not load or change it.
pub async fn read_thread_turns(
    environment: &Environment,
    provider: Provider,
    resume_state: Option<ResumeState>,
    max_turn_count: usize,
) -> Result<Vec<PastTurn>> {
    let mut agent = spawn_query_agent(environment, provider, resume_state)?;
    let mut collector = TurnCollector::new(max_turn_count.min(MAX_EXPORTED_TURNS));
    while let Some(cursor) = collector.take_next_cursor() {
        collector.add_page(agent.run_query(|reply| Query::History { cursor, reply }).await?);
    }
    agent.close_agent().await;
    collector.turns.truncate(max_turn_count);
    Ok(collector.turns)
}

/// Returns at least `min_turn_count` turns if there are that many, newest first.
pub(super) async fn read_newest_turns(chat: &ChatHandle, min_turn_count: usize) -> Result<Vec<PastTurn>> {
    let mut collector = TurnCollector::new(min_turn_count);
    while let Some(cursor) = collector.take_next_cursor() {
        collector.add_page(read_agent_page(chat, cursor).await?);
    }
    Ok(collector.turns)
}

/// Collects pages of history, newest turn first, until it has `min_turn_count` turns or there are no more.
struct TurnCollector {
    turns: Vec<PastTurn>,
    min_turn_count: usize,
    /// `Some(None)` requests the newest page, and `None` ends the collection.
    next_cursor: Option<Option<String>>,
}

impl TurnCollector {
    fn new(min_turn_count: usize) -> Self {
        Self { turns: Vec::new(), min_turn_count, next_cursor: Some(None) }
    }

    fn take_next_cursor(&mut self) -> Option<Option<String>> {
        self.next_cursor.take()
    }

    fn add_page(&mut self, page: HistoryPage) {
        // An empty page ends the collection, so that a server cannot keep it going indefinitely.
        let has_more = page.earlier_cursor.is_some() && !page.turns.is_empty();
        self.turns.extend(page.turns.into_iter().rev());
        if has_more && self.turns.len() < self.min_turn_count {
            self.next_cursor = Some(page.earlier_cursor);
        }
    }
}

fn get_prompt(entry: &StoredEntry) -> Option<&str> {
    if let EntryRecord::Prompt { text } = &entry.record { Some(text) } else { None }
}
