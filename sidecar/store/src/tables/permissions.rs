//! The `permissions` table: what the user has allowed for each root.

use std::path::Path;

use rusqlite::params;

use crate::{Result, Store, records::PermissionRecord};

pub struct PermissionTable<'a>(&'a Store);

impl<'a> PermissionTable<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self(store)
    }

    pub fn add_permission(&self, root: &Path, record: &PermissionRecord) -> Result<()> {
        let values = params![root.as_os_str().as_encoded_bytes(), serde_json::to_string(record)?];
        self.0.lock_connection()?.execute("INSERT OR IGNORE INTO permissions VALUES (?, ?)", values)?;
        Ok(())
    }

    pub fn list_permissions(&self, root: &Path) -> Result<Vec<PermissionRecord>> {
        self.0
            .lock_connection()?
            .prepare_cached("SELECT record FROM permissions WHERE root = ? ORDER BY record")?
            .query_and_then([root.as_os_str().as_encoded_bytes()], |row| {
                Ok(serde_json::from_str(&row.get::<_, String>(0)?)?)
            })?
            .collect()
    }

    pub fn delete_permissions(&self, root: &Path) -> Result<()> {
        let values = [root.as_os_str().as_encoded_bytes()];
        self.0.lock_connection()?.execute("DELETE FROM permissions WHERE root = ?", values)?;
        Ok(())
    }
}
