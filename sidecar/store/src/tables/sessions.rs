//! The `sessions` table.

use rusqlite::{Row, TransactionBehavior, params};

use super::json_rows::parse_or_warn;
use crate::{
    Result, Store,
    records::{SessionRecord, SessionStateRecord},
};

const STATE_COLUMN: usize = 5;

pub struct SessionTable<'a>(&'a Store);

impl<'a> SessionTable<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self(store)
    }

    pub fn save_session(&self, session: &SessionRecord) -> Result<()> {
        let SessionRecord { id, workspace_fingerprint, workspace_identity, title, is_archived, updated_millis, state } =
            session;
        let json = serde_json::to_string(state)?;
        self.0
            .lock_connection()?
            .prepare_cached("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![
                id,
                workspace_fingerprint,
                title,
                is_archived,
                updated_millis,
                json,
                workspace_identity
            ])?;
        Ok(())
    }

    pub fn delete_session(&self, id: &str) -> Result<()> {
        self.0.lock_connection()?.execute("DELETE FROM sessions WHERE id = ?", [id])?;
        Ok(())
    }

    /// Deletes a session with its transcript, its undo history and its prompts, and overwrites their bytes.
    pub fn erase_session(&self, id: &str) -> Result<()> {
        let statements = [
            "DELETE FROM prompts WHERE session = ?",
            "DELETE FROM entries WHERE session = ?",
            // A change that is being applied is needed for its rollback.
            "DELETE FROM changes WHERE session = ? AND state != 0",
            "DELETE FROM dropped_turns WHERE session = ?",
            "DELETE FROM sessions WHERE id = ?",
        ];
        let mut connection = self.0.lock_connection()?;
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        for statement in statements {
            transaction.execute(statement, [id])?;
        }
        // The index keeps the trigrams of deleted messages until it is merged.
        transaction.execute("INSERT INTO message_index (message_index) VALUES ('optimize')", [])?;
        transaction.commit()?;
        // This fails without harm while another process reads the log.
        connection.pragma_update(None, "wal_checkpoint", "TRUNCATE").ok();
        Ok(())
    }

    /// Returns the ids of a workspace's sessions whose titles have `text`, most recently updated first.
    pub fn search_titles(
        &self,
        (workspace_fingerprint, workspace_identity): (&str, Option<&str>),
        text: &str,
        max_count: u32,
    ) -> Result<Vec<String>> {
        let query = "SELECT id FROM sessions INDEXED BY session_titles WHERE instr(lower(title), lower(?)) \
                     AND (workspace = ? OR identity = ?) ORDER BY updated DESC LIMIT ?";
        self.0
            .lock_connection()?
            .prepare(query)?
            .query_and_then(params![text, workspace_fingerprint, workspace_identity, max_count], |row| Ok(row.get(0)?))?
            .collect()
    }

    /// Fails if the record is damaged.
    pub fn load_session(&self, id: &str) -> Result<Option<SessionRecord>> {
        let connection = self.0.lock_connection()?;
        let mut statement = connection.prepare_cached("SELECT * FROM sessions WHERE id = ?")?;
        let mut rows = statement.query([id])?;
        let Some(row) = rows.next()? else { return Ok(None) };
        let state = serde_json::from_str(&row.get::<_, String>(STATE_COLUMN)?)?;
        Ok(Some(read_session(row, state)?))
    }

    /// Returns the sessions with either key, most recently updated first. Damaged records are left out.
    pub fn list_sessions(
        &self,
        workspace_fingerprint: &str,
        workspace_identity: Option<&str>,
    ) -> Result<Vec<SessionRecord>> {
        let connection = self.0.lock_connection()?;
        let mut statement =
            connection.prepare("SELECT * FROM sessions WHERE workspace = ? OR identity = ? ORDER BY updated DESC")?;
        let mut rows = statement.query(params![workspace_fingerprint, workspace_identity])?;
        let mut sessions = Vec::new();
        while let Some(row) = rows.next()? {
            if let Some(state) =
                parse_or_warn("sessions", &row.get::<_, String>(0)?, &row.get::<_, String>(STATE_COLUMN)?)
            {
                sessions.push(read_session(row, state)?);
            }
        }
        Ok(sessions)
    }
}

/// Columns are read by index, in the table's order, because a lookup by name is slow for a long list.
fn read_session(row: &Row, state: SessionStateRecord) -> rusqlite::Result<SessionRecord> {
    Ok(SessionRecord {
        id: row.get(0)?,
        workspace_fingerprint: row.get(1)?,
        title: row.get(2)?,
        is_archived: row.get(3)?,
        updated_millis: row.get(4)?,
        state,
        workspace_identity: row.get(6)?,
    })
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use super::*;
    use crate::StoreError;

    #[test]
    fn a_damaged_record_is_left_out_of_a_list_and_fails_to_load() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::new(directory.path().into());
        let table = SessionTable::new(&store);
        for id in ["intact", "damaged"] {
            table.save_session(&SessionRecord { id: id.into(), ..SessionRecord::default() }).unwrap();
        }
        store.lock_connection().unwrap().execute("UPDATE sessions SET state = '{' WHERE id = 'damaged'", []).unwrap();
        let ids: Vec<_> = table.list_sessions("", None).unwrap().into_iter().map(|session| session.id).collect();
        assert_eq!(ids, ["intact"]);
        assert_matches!(table.load_session("damaged"), Err(StoreError::DamagedRecord(_)));
    }
}
