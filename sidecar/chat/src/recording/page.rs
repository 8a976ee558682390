//! Some consecutive turns of a chat, from echo's transcript or from the agent.

use echo_agents::HistoryPage;
use echo_store::{
    EntryTable, Store, StoredEntry,
    records::{EntryRecord, TextRecord},
};

use super::records::convert_turns;
use crate::error::Result;

const PAGE_TURNS: u32 = 10;

#[derive(Clone)]
pub(crate) struct Page {
    pub(crate) entries: Vec<StoredEntry>,
    /// The cursor of the page before this one. For a stored transcript, it is the position of the first entry.
    pub(crate) earlier_cursor: Option<String>,
}

impl Page {
    /// Returns the stored turns before the position `end`. Blocks.
    pub(crate) fn read_stored_page(store: &Store, session_id: &str, end: i64) -> Result<Self> {
        let table = EntryTable::new(store);
        let start = table.find_page_start(session_id, end, PAGE_TURNS)?;
        let entries = table.list_entries(session_id, start..end)?;
        Ok(Self { entries, earlier_cursor: (start > 0).then(|| start.to_string()) })
    }

    /// Returns the entries of the last turn of `agent_page` that this page lacks, because echo exited during that turn.
    pub(crate) fn list_missing_entries(&self, mut agent_page: HistoryPage) -> Vec<StoredEntry> {
        let mut entries = convert_turns(agent_page.turns.pop());
        let turn_id = entries.first().and_then(|entry| entry.turn_id.clone());
        let Some(start) = self.entries.iter().position(|entry| entry.turn_id.is_some() && entry.turn_id == turn_id)
        else {
            return entries;
        };
        let stored_texts: Vec<_> = self.entries[start..].iter().filter_map(get_reply).collect();
        // The agent may have more of an interrupted text than the user saw.
        let is_stored = |reply: &TextRecord| {
            stored_texts.iter().any(|stored| {
                stored.text == reply.text || stored.is_interrupted && reply.text.starts_with(&stored.text)
            })
        };
        entries.retain(|entry| get_reply(entry).is_some_and(|reply| !is_stored(reply)));
        entries
    }
}

impl From<HistoryPage> for Page {
    fn from(page: HistoryPage) -> Self {
        Self { entries: convert_turns(page.turns), earlier_cursor: page.earlier_cursor }
    }
}

fn get_reply(entry: &StoredEntry) -> Option<&TextRecord> {
    if let EntryRecord::Answer(reply) | EntryRecord::Plan(reply) = &entry.record { Some(reply) } else { None }
}
