//! The `writes` table: what echo and the editor wrote while a command ran in any of echo's processes.

use std::{collections::HashMap, path::PathBuf};

use rusqlite::params;

use crate::{ContentHash, Result, Store};

/// What a path holds after a write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Write {
    File(ContentHash),
    Deletion,
    DirectoryOrLink,
    /// The source or the destination of a moved directory, with all its descendants.
    Move,
}

pub struct WriteTable<'a>(&'a Store);

impl<'a> WriteTable<'a> {
    pub fn new(store: &'a Store) -> Self {
        Self(store)
    }

    pub fn add_writes(&self, writes: &[(PathBuf, Write)]) -> Result<()> {
        let mut connection = self.0.lock_connection()?;
        let transaction = connection.transaction()?;
        for (path, write) in writes {
            let (kind, hash) = match write {
                Write::File(hash) => (0, Some(hash)),
                Write::Deletion => (1, None),
                Write::DirectoryOrLink => (2, None),
                Write::Move => (3, None),
            };
            let values = params![path.as_os_str().as_encoded_bytes(), kind, hash];
            transaction.prepare_cached("INSERT INTO writes VALUES (NULL, ?, ?, ?)")?.execute(values)?;
        }
        Ok(transaction.commit()?)
    }

    /// Every later write has a larger id.
    pub fn find_last_id(&self) -> Result<i64> {
        Ok(self.0.lock_connection()?.query_row("SELECT coalesce(max(id), 0) FROM writes", [], |row| row.get(0))?)
    }

    /// Returns the newest write after `last_id` for each path, by the path's encoded bytes.
    pub fn load_writes(&self, last_id: i64) -> Result<HashMap<Vec<u8>, Write>> {
        self.0
            .lock_connection()?
            .prepare_cached("SELECT path, kind, hash FROM writes WHERE id > ? ORDER BY id")?
            .query_and_then([last_id], |row| {
                let write = match row.get(1)? {
                    0 => Write::File(row.get(2)?),
                    1 => Write::Deletion,
                    2 => Write::DirectoryOrLink,
                    _ => Write::Move,
                };
                Ok((row.get(0)?, write))
            })?
            .collect()
    }

    pub fn delete_writes(&self) -> Result<()> {
        self.0.lock_connection()?.execute("DELETE FROM writes WHERE id > 0", [])?;
        Ok(())
    }
}
