//! The `models` table: the model and the effort that the user last chose for each provider.

use rusqlite::{OptionalExtension, params};

use crate::{Result, Store};

pub struct ModelTable<'a>(&'a Store);

impl<'a> ModelTable<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self(store)
    }

    pub fn save_choice(&self, provider_id: &str, model: Option<&str>, effort: Option<&str>) -> Result<()> {
        let values = params![provider_id, model, effort];
        self.0.lock_connection()?.execute("INSERT OR REPLACE INTO models VALUES (?, ?, ?)", values)?;
        Ok(())
    }

    /// Returns the model and the effort. `None` stands for the agent's default.
    pub fn load_choice(&self, provider_id: &str) -> Result<(Option<String>, Option<String>)> {
        let query = "SELECT model, effort FROM models WHERE provider = ?";
        let choice = self.0.lock_connection()?.query_row(query, [provider_id], |row| row.try_into()).optional()?;
        Ok(choice.unwrap_or_default())
    }
}
