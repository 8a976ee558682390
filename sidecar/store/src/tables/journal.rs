//! The tables of the history: each change with its steps, what the user has kept, and what was dropped.

#[cfg(test)]
mod tests;

use rusqlite::{Connection, OptionalExtension, Params, TransactionBehavior, params};

use crate::{
    ProgressFile, Result, Store,
    contents::{Content, ContentHash, ContentWriter, decompress_chunks, select_chunks},
    records::{ChangeRecord, SelectionRecord, StepRecord},
    store::enlarge_cache,
};

/// Above this size, the oldest turns of all sessions are dropped.
pub const MAX_HISTORY_BYTES: i64 = 1 << 30;
/// In the `line` column of `kept`.
const WHOLE_STEP: i64 = -1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeState {
    /// Its files are being changed. If its process has ended, it has to be rolled back.
    Applying = 0,
    Complete = 1,
    /// A command that has not ended. If its process has ended, its outcome is unknown.
    Running = 2,
}

pub struct NewStep {
    pub record: StepRecord,
    /// The steps of one batch do not depend on each other.
    pub batch_index: u32,
    pub subject_id: Option<i64>,
    pub before: Content,
    pub after: Content,
}

#[derive(Debug)]
pub struct StoredStep {
    pub id: i64,
    pub record: StepRecord,
    pub batch_index: u32,
    pub subject_id: Option<i64>,
    pub before: ContentHash,
    pub after: ContentHash,
}

#[derive(Debug)]
pub struct StoredChange {
    pub id: i64,
    pub session_id: String,
    pub turn: u32,
    pub state: ChangeState,
    pub record: ChangeRecord,
    pub steps: Vec<StoredStep>,
}

pub struct JournalTable<'a> {
    store: &'a Store,
    /// Whether a write is synced to disk before it returns, so that it also survives a power failure.
    is_durable: bool,
}

impl<'a> JournalTable<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self { store, is_durable: true }
    }

    pub fn with_durability(&self, is_durable: bool) -> Self {
        Self { store: self.store, is_durable }
    }

    /// Returns the id of the change, and the ids of its steps.
    pub fn add_change(
        &self,
        session_id: &str,
        turn: u32,
        state: ChangeState,
        record: &ChangeRecord,
        steps: &[NewStep],
    ) -> Result<(i64, Vec<i64>)> {
        let json = serde_json::to_string(record)?;
        self.write_transaction(|connection| {
            let _cache = enlarge_cache(connection)?;
            let mut statement = connection.prepare_cached("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?)")?;
            let change_id = statement.insert(params![session_id, turn, state as i64, json])?;
            // Ids start again if the user replaces the database.
            ProgressFile::new(self.store, change_id).remove_file();
            let mut writer = ContentWriter::new(connection)?;
            let mut statement = connection.prepare_cached("INSERT INTO steps VALUES (NULL, ?, ?, ?, ?, ?, ?)")?;
            let mut step_ids = Vec::new();
            for NewStep { record, batch_index, subject_id, before, after } in steps {
                writer.store_content(before)?;
                writer.store_content(after)?;
                let json = serde_json::to_string(record)?;
                let values = params![change_id, batch_index, subject_id, json, before.get_hash(), after.get_hash()];
                step_ids.push(statement.insert(values)?);
            }
            Ok((change_id, step_ids))
        })
    }

    pub fn load_content(&self, hash: ContentHash) -> Result<Content> {
        let chunks = select_chunks(&*self.store.lock_connection()?, hash)?;
        decompress_chunks(&chunks, hash)
    }

    /// For a step whose file the editor changed further on saving.
    pub fn set_content_after(&self, step_id: i64, after: &Content) -> Result<()> {
        self.write_transaction(|connection| {
            ContentWriter::new(connection)?.store_content(after)?;
            connection.execute("UPDATE steps SET after = ? WHERE id = ?", params![after.get_hash(), step_id])?;
            Ok(())
        })
    }

    /// Also drops the oldest turns if the history is over its limit.
    pub fn complete_change(&self, change_id: i64) -> Result<()> {
        self.write_transaction(|connection| {
            let values = [ChangeState::Complete as i64, change_id];
            connection.prepare_cached("UPDATE changes SET state = ? WHERE id = ?")?.execute(values)?;
            drop_oldest_turns(connection, change_id, MAX_HISTORY_BYTES)
        })?;
        ProgressFile::new(self.store, change_id).remove_file();
        Ok(())
    }

    pub fn delete_change(&self, change_id: i64) -> Result<()> {
        self.write_transaction(|connection| {
            connection.execute("DELETE FROM changes WHERE id = ?", [change_id])?;
            Ok(())
        })?;
        ProgressFile::new(self.store, change_id).remove_file();
        Ok(())
    }

    /// Returns the changes of a session, oldest first. A damaged record is an error, because an undo that skipped it
    /// would be incomplete.
    pub fn list_changes(&self, session_id: &str) -> Result<Vec<StoredChange>> {
        self.select_changes("session = ?", [session_id])
    }

    /// Returns the changes of all sessions that are being applied, or whose process ended while they were.
    pub fn list_incomplete_changes(&self) -> Result<Vec<StoredChange>> {
        self.select_changes("state = 0", [])
    }

    /// Returns each session that has a change, with the id of its newest one. The newest comes first.
    pub fn list_sessions(&self) -> Result<Vec<(String, i64)>> {
        let connection = self.store.lock_connection()?;
        let mut statement = connection.prepare("SELECT session, max(id) FROM changes GROUP BY 1 ORDER BY 2 DESC")?;
        Ok(statement.query_map([], |row| row.try_into())?.collect::<rusqlite::Result<_>>()?)
    }

    /// Returns the id that the newest step of any session has, or had.
    pub fn find_last_step_id(&self) -> Result<i64> {
        let query = "SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'steps'";
        Ok(self.store.lock_connection()?.query_row(query, [], |row| row.get(0))?)
    }

    /// Returns the newest turn of the session that was dropped to keep the history within its limit.
    pub fn find_last_dropped_turn(&self, session_id: &str) -> Result<Option<u32>> {
        let query = "SELECT turn FROM dropped_turns WHERE session = ?";
        Ok(self.store.lock_connection()?.query_row(query, [session_id], |row| row.get(0)).optional()?)
    }

    pub fn add_kept(&self, selection: &SelectionRecord) -> Result<()> {
        self.write_transaction(|connection| {
            let mut statement = connection.prepare_cached("INSERT OR IGNORE INTO kept VALUES (?, ?)")?;
            for step_id in &selection.steps {
                statement.execute([*step_id, WHOLE_STEP])?;
            }
            for (step_id, line_index) in &selection.regions {
                statement.execute(params![step_id, line_index])?;
            }
            Ok(())
        })
    }

    pub fn load_kept(&self, session_id: &str) -> Result<SelectionRecord> {
        let query = "SELECT step, line FROM changes JOIN steps ON change = changes.id JOIN kept ON step = steps.id \
                     WHERE session = ?";
        let connection = self.store.lock_connection()?;
        let mut statement = connection.prepare_cached(query)?;
        let mut rows = statement.query([session_id])?;
        let mut selection = SelectionRecord::default();
        while let Some(row) = rows.next()? {
            if row.get::<_, i64>(1)? == WHOLE_STEP {
                selection.steps.push(row.get(0)?);
            } else {
                selection.regions.push(row.try_into()?);
            }
        }
        Ok(selection)
    }

    fn select_changes(&self, condition: &str, parameters: impl Params) -> Result<Vec<StoredChange>> {
        let mut connection = self.store.lock_connection()?;
        // One transaction reads a change and its steps from the same version of the file.
        let transaction = connection.transaction()?;
        let mut statement =
            transaction.prepare_cached(&format!("SELECT * FROM changes WHERE {condition} ORDER BY id"))?;
        let mut rows = statement.query(parameters)?;
        let mut changes = Vec::new();
        while let Some(row) = rows.next()? {
            let id = row.get(0)?;
            changes.push(StoredChange {
                id,
                session_id: row.get(1)?,
                turn: row.get(2)?,
                state: match row.get(3)? {
                    0 => ChangeState::Applying,
                    1 => ChangeState::Complete,
                    _ => ChangeState::Running,
                },
                record: serde_json::from_str(&row.get::<_, String>(4)?)?,
                steps: select_steps(&transaction, id)?,
            });
        }
        Ok(changes)
    }

    fn write_transaction<T>(&self, write: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.store.lock_connection()?;
        connection.pragma_update(None, "synchronous", if self.is_durable { "FULL" } else { "NORMAL" })?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let output = write(&transaction)?;
        transaction.commit()?;
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        Ok(output)
    }
}

fn select_steps(connection: &Connection, change_id: i64) -> Result<Vec<StoredStep>> {
    connection
        .prepare_cached("SELECT id, batch, subject, record, before, after FROM steps WHERE change = ? ORDER BY id")?
        .query_and_then([change_id], |row| {
            Ok(StoredStep {
                id: row.get(0)?,
                batch_index: row.get(1)?,
                subject_id: row.get(2)?,
                record: serde_json::from_str(&row.get::<_, String>(3)?)?,
                before: row.get(4)?,
                after: row.get(5)?,
            })
        })?
        .collect()
}

/// Drops whole turns until the history fits `max_bytes`. Spares the turn of `current_change_id`, and every turn with a
/// change that is being applied.
fn drop_oldest_turns(connection: &Connection, current_change_id: i64, max_bytes: i64) -> Result<()> {
    let find_oldest_turn = "SELECT session, turn FROM changes WHERE (session, turn) NOT IN \
                            (SELECT session, turn FROM changes WHERE id = ? OR state = 0) ORDER BY id LIMIT 1";
    let mark_dropped = "INSERT INTO dropped_turns VALUES (?1, ?2) ON CONFLICT DO UPDATE SET turn = max(turn, ?2)";
    while connection.query_row("SELECT size FROM history_total", [], |row| row.get::<_, i64>(0))? > max_bytes {
        let oldest_turn: Option<(String, u32)> =
            connection.query_row(find_oldest_turn, [current_change_id], |row| row.try_into()).optional()?;
        let Some((session_id, turn)) = oldest_turn else { break };
        connection.execute("DELETE FROM changes WHERE session = ? AND turn = ?", params![session_id, turn])?;
        connection.execute(mark_dropped, params![session_id, turn])?;
    }
    Ok(())
}
