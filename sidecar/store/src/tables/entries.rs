//! The `entries` table, which has the transcripts, and its full-text index.

use std::{collections::HashSet, ops::Range};

use rusqlite::{Connection, TransactionBehavior, params};

use super::json_rows::parse_or_warn;
use crate::{Lock, LockMode, Result, Store, records::EntryRecord};

const MAX_TRANSCRIPT_BYTES: i64 = 512 << 20;
/// Each one holds a lock file open.
const MAX_DROPS_PER_WRITE: u32 = 100;
/// The index cannot find a shorter text.
const TRIGRAM_LENGTH: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredEntry {
    pub position: i64,
    /// The agent's id of the turn that this entry started.
    pub turn_id: Option<String>,
    pub record: EntryRecord,
}

pub struct EntryTable<'a>(&'a Store);

impl<'a> EntryTable<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self(store)
    }

    /// Replaces the entries that have the same positions.
    pub fn save_entries(&self, session_id: &str, entries: &[StoredEntry]) -> Result<()> {
        let mut connection = self.0.lock_connection()?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for StoredEntry { position, turn_id, record } in entries {
            // `INSERT OR REPLACE` would not run the trigger that updates the index.
            transaction
                .prepare_cached("DELETE FROM entries WHERE session = ? AND position = ?")?
                .execute(params![session_id, position])?;
            transaction.prepare_cached("INSERT INTO entries VALUES (NULL, ?, ?, ?, ?)")?.execute(params![
                session_id,
                position,
                turn_id,
                serde_json::to_string(record)?
            ])?;
        }
        let _locks = drop_oldest_transcripts(self.0, &transaction, MAX_TRANSCRIPT_BYTES)?;
        Ok(transaction.commit()?)
    }

    pub fn find_next_position(&self, session_id: &str) -> Result<i64> {
        let query = "SELECT coalesce(max(position) + 1, 0) FROM entries WHERE session = ?";
        Ok(self.0.lock_connection()?.query_row(query, [session_id], |row| row.get(0))?)
    }

    /// Returns the position at which the last `turn_count` turns before `end` begin, or 0 if there are no more.
    pub fn find_page_start(&self, session_id: &str, end: i64, turn_count: u32) -> Result<i64> {
        let query = "SELECT position FROM entries WHERE session = ? AND position < ? AND turn IS NOT NULL \
                     ORDER BY position DESC LIMIT 2 OFFSET ?";
        let positions: Vec<i64> = self
            .0
            .lock_connection()?
            .prepare(query)?
            .query_map(params![session_id, end, turn_count - 1], |row| row.get(0))?
            .collect::<rusqlite::Result<_>>()?;
        Ok(if let [start, _earlier_turn] = positions[..] { start } else { 0 })
    }

    /// Returns the entries at `positions`, in order. Damaged ones are left out.
    pub fn list_entries(&self, session_id: &str, positions: Range<i64>) -> Result<Vec<StoredEntry>> {
        let condition = "session = ? AND position >= ? AND position < ? ORDER BY position";
        self.select_entries(condition, params![session_id, positions.start, positions.end])
    }

    /// Returns the entries that started the newest `turn_count` turns, newest first.
    pub fn list_turn_starts(&self, session_id: &str, turn_count: u32) -> Result<Vec<StoredEntry>> {
        let condition = "session = ? AND turn IS NOT NULL ORDER BY position DESC LIMIT ?";
        self.select_entries(condition, params![session_id, turn_count])
    }

    /// Deletes the earliest of the turns `turn_ids`, and all later entries.
    pub fn delete_turns(&self, session_id: &str, turn_ids: &[String]) -> Result<()> {
        let statement = "DELETE FROM entries WHERE session = ?1 AND position >= (SELECT min(position) FROM entries \
                         WHERE session = ?1 AND turn IN (SELECT value FROM json_each(?2)))";
        self.0.lock_connection()?.execute(statement, [session_id, &serde_json::to_string(turn_ids)?])?;
        Ok(())
    }

    pub fn copy_entries(&self, source_session_id: &str, target_session_id: &str) -> Result<()> {
        let statement = "INSERT INTO entries SELECT NULL, ?2, position, turn, record FROM entries WHERE session = ?1";
        self.0.lock_connection()?.execute(statement, [source_session_id, target_session_id])?;
        Ok(())
    }

    /// Returns the id of each of a workspace's sessions that has a message with `text`, in any case, with the newest
    /// such message. Those with the newest messages come first, and `max_count` at most.
    pub fn search_messages(
        &self,
        (workspace_fingerprint, workspace_identity): (&str, Option<&str>),
        text: &str,
        max_count: usize,
    ) -> Result<Vec<(String, String)>> {
        let (source, condition, pattern) = if text.chars().count() >= TRIGRAM_LENGTH {
            // The quotes make it one literal phrase.
            ("message_index", "message_index MATCH ?1", format!("\"{}\"", text.replace('"', "\"\"")))
        } else {
            ("(SELECT id AS rowid, text FROM messages)", "instr(lower(found.text), lower(?1))", text.to_owned())
        };
        let query = format!(
            "SELECT entries.session, entries.id FROM {source} AS found CROSS JOIN entries ON entries.id = found.rowid \
             CROSS JOIN sessions ON sessions.id = entries.session \
             WHERE {condition} AND (workspace = ?2 OR identity = ?3) ORDER BY found.rowid DESC"
        );
        let connection = self.0.lock_connection()?;
        let mut read_message = connection.prepare("SELECT text FROM messages WHERE id = ?")?;
        let mut statement = connection.prepare(&query)?;
        let mut rows = statement.query(params![pattern, workspace_fingerprint, workspace_identity])?;
        let mut session_ids = HashSet::new();
        let mut matches = Vec::new();
        while matches.len() < max_count
            && let Some(row) = rows.next()?
        {
            let (session_id, entry_id): (String, i64) = row.try_into()?;
            if session_ids.insert(session_id.clone()) {
                matches.push((session_id, read_message.query_row([entry_id], |row| row.get(0))?));
            }
        }
        Ok(matches)
    }

    fn select_entries(&self, condition: &str, parameters: impl rusqlite::Params) -> Result<Vec<StoredEntry>> {
        let connection = self.0.lock_connection()?;
        let mut statement =
            connection.prepare(&format!("SELECT position, turn, record FROM entries WHERE {condition}"))?;
        let mut rows = statement.query(parameters)?;
        let mut entries = Vec::new();
        while let Some(row) = rows.next()? {
            let (position, turn_id, json): (i64, _, String) = row.try_into()?;
            if let Some(record) = parse_or_warn("entries", &position.to_string(), &json) {
                entries.push(StoredEntry { position, turn_id, record });
            }
        }
        Ok(entries)
    }
}

/// Deletes whole transcripts, least recently used first, until the rest fit `max_bytes`. Their chats then load from
/// their agents. Spares the chats that are open, and returns the locks of the others, to hold until the commit.
fn drop_oldest_transcripts(store: &Store, connection: &Connection, max_bytes: i64) -> Result<Vec<Lock>> {
    let read_size = || connection.query_row("SELECT size FROM entries_total", [], |row| row.get::<_, i64>(0));
    let mut locks = Vec::new();
    if read_size()? <= max_bytes {
        return Ok(locks);
    }
    let list_oldest = "SELECT id FROM sessions WHERE json_valid(state) \
                       AND EXISTS (SELECT 1 FROM entries WHERE session = sessions.id) ORDER BY updated LIMIT ?";
    let mark_dropped = "UPDATE sessions SET state = json_remove(state, '$.has_transcript') WHERE id = ?";
    let session_ids: Vec<String> = connection
        .prepare(list_oldest)?
        .query_map([MAX_DROPS_PER_WRITE], |row| row.get(0))?
        .collect::<rusqlite::Result<_>>()?;
    for session_id in session_ids {
        if read_size()? > max_bytes
            && let Some(lock) = store.try_lock(&session_id, LockMode::Exclusive)?
        {
            connection.execute("DELETE FROM entries WHERE session = ?", [&session_id])?;
            connection.execute(mark_dropped, [&session_id])?;
            locks.push(lock);
        }
    }
    Ok(locks)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{SessionTable, records::SessionRecord};

    fn save_chat(store: &Store, id: &str, updated_millis: i64, text: &str) {
        let mut session = SessionRecord { id: id.into(), updated_millis, ..SessionRecord::default() };
        session.state.has_transcript = true;
        SessionTable::new(store).save_session(&session).unwrap();
        let entry = StoredEntry { position: 0, turn_id: None, record: EntryRecord::Prompt { text: text.into() } };
        EntryTable::new(store).save_entries(id, &[entry]).unwrap();
    }

    fn search_ids(store: &Store, text: &str) -> Vec<String> {
        let matches = EntryTable::new(store).search_messages(("", None), text, 10).unwrap();
        matches.into_iter().map(|(id, _)| id).collect()
    }

    #[test]
    fn a_search_is_literal_and_follows_a_replaced_entry() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::new(directory.path().into());
        save_chat(&store, "a", 0, "parse_\"Über\" OR 100% 解析");
        save_chat(&store, "b", 0, "parse other");
        for text in ["se_\"über\" or", "0% 解析", "%", "解析"] {
            assert_eq!(search_ids(&store, text), ["a"], "{text}");
        }
        assert_eq!(search_ids(&store, "PARSE"), ["b", "a"]);
        save_chat(&store, "b", 0, "replaced");
        assert_eq!(search_ids(&store, "parse"), ["a"]);
    }

    #[test]
    fn the_least_recently_used_transcript_that_is_not_open_is_dropped_past_the_limit() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::new(directory.path().into());
        for (id, updated_millis) in [("new", 3), ("old", 2), ("current", 1)] {
            save_chat(&store, id, updated_millis, &"text ".repeat(200));
        }
        let _open_chat_lock = store.try_lock_exclusive("current").unwrap();
        drop_oldest_transcripts(&store, &store.lock_connection().unwrap(), 2500).unwrap();
        assert_eq!(search_ids(&store, "text"), ["current", "new"]);
        assert!(!SessionTable::new(&store).load_session("old").unwrap().unwrap().state.has_transcript);
    }
}
