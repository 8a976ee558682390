//! The `prompts` table: what the user has sent in each workspace.

use rusqlite::params;

use crate::{Result, Store};

const MAX_PROMPTS_PER_WORKSPACE: u32 = 200;

pub struct PromptTable<'a>(&'a Store);

impl<'a> PromptTable<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self(store)
    }

    /// Replaces an equal prompt, and deletes the oldest ones beyond the limit.
    pub fn add_prompt(&self, workspace_fingerprint: &str, session_id: &str, text: &str) -> Result<()> {
        let mut connection = self.0.lock_connection()?;
        let transaction = connection.transaction()?;
        transaction.execute(
            "DELETE FROM prompts WHERE workspace = ?1 AND (text = ?2 OR id NOT IN
                (SELECT id FROM prompts WHERE workspace = ?1 ORDER BY id DESC LIMIT ?3))",
            params![workspace_fingerprint, text, MAX_PROMPTS_PER_WORKSPACE - 1],
        )?;
        transaction.execute(
            "INSERT INTO prompts (workspace, session, text) VALUES (?, ?, ?)",
            [workspace_fingerprint, session_id, text],
        )?;
        Ok(transaction.commit()?)
    }

    /// Returns the newest first.
    pub fn list_prompts(&self, workspace_fingerprint: &str) -> Result<Vec<String>> {
        self.0
            .lock_connection()?
            .prepare("SELECT text FROM prompts WHERE workspace = ? ORDER BY id DESC")?
            .query_and_then([workspace_fingerprint], |row| Ok(row.get(0)?))?
            .collect()
    }
}
