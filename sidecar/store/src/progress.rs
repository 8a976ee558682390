//! How far a change has been applied, as one file for each change.
//!
//! It is not in the database, because a rollback has to record its progress even when the disk is full. Overwriting a
//! file in place needs no free space.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
};

use crate::{Result, Store, file_system::open_private_file};

const DIRECTORY_NAME: &str = "progress";

pub struct ProgressFile<'a> {
    store: &'a Store,
    change_id: i64,
}

impl<'a> ProgressFile<'a> {
    pub fn new(store: &'a Store, change_id: i64) -> Self {
        Self { store, change_id }
    }

    fn get_path(&self) -> PathBuf {
        self.store.get_directory().join(DIRECTORY_NAME).join(self.change_id.to_string())
    }

    /// Returns the index of the last batch that may have started. The first batch needs no file.
    pub fn read_batch_index(&self) -> Result<u32> {
        match fs::read(self.get_path()) {
            Ok(bytes) => Ok(bytes.try_into().map_or(0, u32::from_le_bytes)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(0),
            Err(error) => Err(error.into()),
        }
    }

    pub fn write_batch_index(&self, batch_index: u32) -> Result<()> {
        self.store.create_private_directory(DIRECTORY_NAME)?;
        let mut file = open_private_file(&self.get_path())?;
        file.write_all(&batch_index.to_le_bytes())?;
        Ok(file.sync_all()?)
    }

    pub(crate) fn remove_file(&self) {
        fs::remove_file(self.get_path()).ok();
    }
}
