//! The `runs` table.

use rusqlite::params;

use super::json_rows::{select_record, select_records};
use crate::{Result, Store, get_unix_millis, records::RunRecord};

pub struct RunTable<'a>(&'a Store);

impl<'a> RunTable<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self(store)
    }

    pub fn save_run(&self, run: &RunRecord) -> Result<()> {
        let values = params![run.id, get_unix_millis(), serde_json::to_string(run)?];
        self.0.lock_connection()?.prepare_cached("INSERT OR REPLACE INTO runs VALUES (?, ?, ?)")?.execute(values)?;
        Ok(())
    }

    pub fn load_run(&self, id: &str) -> Result<Option<RunRecord>> {
        select_record(self.0, "runs", id)
    }

    /// Returns the runs of all workspaces, most recently saved first.
    pub fn list_runs(&self) -> Result<Vec<RunRecord>> {
        let rows = select_records(self.0, "runs", "ORDER BY updated DESC", [])?;
        Ok(rows.into_iter().map(|(_, run)| run).collect())
    }
}
