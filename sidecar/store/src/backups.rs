//! Copies of a project's files, from which a command's changes are recorded once it has ended.
//!
//! Each project has a database of its own in the `backups` directory. It is only a cache: rows are added and never
//! changed, and the whole file is deleted when it is old, large or damaged, or its project is gone, and no process
//! has it open.

use std::{
    collections::HashMap,
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, TransactionBehavior, params};
use zstd::bulk::Compressor;

use crate::{
    Content, ContentHash, Lock, LockMode, Result, Store, StoreError,
    contents::COMPRESSION_LEVEL,
    file_system::{is_on_network, open_private_file},
    store::{BUSY_TIMEOUT, enlarge_cache, set_journal_mode},
};

const DIRECTORY_NAME: &str = "backups";
/// It has the path of the project, and is written once.
const ROOT_FILE_NAME: &str = "root";
/// Git keeps an unreachable object for two weeks by default, so a [`Backup::GitBlob`] is valid for that long.
const MAX_AGE: Duration = Duration::from_hours(14 * 24);
const MAX_FILE_BYTES: u64 = 2 << 30;
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS files (key BLOB PRIMARY KEY, hash BLOB, blob_id TEXT) STRICT, WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS contents (hash BLOB NOT NULL UNIQUE, data BLOB NOT NULL) STRICT;";

/// Identifies one version of one file.
pub type BackupKey = [u8; 16];

#[derive(Clone, Debug)]
pub enum Backup {
    Copy(ContentHash),
    /// The id of a blob in the project's repository that has the same bytes.
    GitBlob(Box<str>),
}

pub struct CompressedContent {
    hash: ContentHash,
    data: Vec<u8>,
}

impl CompressedContent {
    /// Returns a function that compresses one content after another.
    pub fn create_compressor() -> impl FnMut(&[u8]) -> Result<Self> {
        let mut compressor = Compressor::default();
        move |bytes| {
            compressor.set_compression_level(COMPRESSION_LEVEL)?;
            Ok(Self { hash: ContentHash::from_bytes(bytes), data: compressor.compress(bytes)? })
        }
    }

    pub fn get_hash(&self) -> ContentHash {
        self.hash
    }
}

pub struct BackupStore {
    connection: Mutex<Connection>,
    /// Prevents the deletion of the file. It is dropped after the connection.
    _lock: Lock,
}

impl BackupStore {
    /// Opens or creates the database `name`, which is safe in a file name. Also deletes the expired ones.
    pub fn open_database(store: &Store, name: &str, root: &Path) -> Result<Self> {
        let directory = store.create_private_directory(DIRECTORY_NAME)?;
        let _setup_lock = store.acquire_lock("backups-setup")?;
        for entry in fs::read_dir(&directory)?.flatten().filter(|entry| is_expired(&entry.path())) {
            delete_if_unused(store, &entry.path())?;
        }
        let path = directory.join(name);
        Self::open_directory(store, &path, root).or_else(|_| {
            delete_if_unused(store, &path)?;
            Self::open_directory(store, &path, root)
        })
    }

    fn open_directory(store: &Store, directory: &Path, root: &Path) -> Result<Self> {
        let lock = store.try_lock(&format_lock_name(directory), LockMode::Shared)?.ok_or(StoreError::Locked)?;
        let path = directory.join("files.sqlite");
        if !path.exists() {
            fs::create_dir_all(directory)?;
            fs::write(directory.join(ROOT_FILE_NAME), root.as_os_str().as_encoded_bytes())?;
            open_private_file(&path)?;
        }
        let connection = Connection::open(path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        set_journal_mode(&connection, is_on_network(directory)?)?;
        // Each content is checked against its hash, so a power failure can only lose a copy.
        connection.pragma_update(None, "synchronous", "OFF")?;
        connection.pragma_update(None, "journal_size_limit", 0)?;
        connection.execute_batch(SCHEMA)?;
        Ok(Self { connection: Mutex::new(connection), _lock: lock })
    }

    pub fn load_backups(&self) -> Result<HashMap<BackupKey, Backup>> {
        self.connection
            .lock()
            .prepare("SELECT key, hash, blob_id FROM files")?
            .query_and_then([], |row| {
                let backup = match row.get(1)? {
                    Some(hash) => Backup::Copy(hash),
                    None => Backup::GitBlob(row.get(2)?),
                };
                Ok((row.get(0)?, backup))
            })?
            .collect()
    }

    pub fn add_backups(&self, backups: &[(BackupKey, Backup)], contents: &[CompressedContent]) -> Result<()> {
        let mut connection = self.connection.lock();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let cache = enlarge_cache(&transaction)?;
        for CompressedContent { hash, data } in contents {
            transaction.prepare_cached("INSERT OR IGNORE INTO contents VALUES (?, ?)")?.execute(params![hash, data])?;
        }
        for (key, backup) in backups {
            let (hash, blob_id) = match backup {
                Backup::Copy(hash) => (Some(hash), None),
                Backup::GitBlob(blob_id) => (None, Some(blob_id)),
            };
            let mut statement = transaction.prepare_cached("INSERT OR IGNORE INTO files VALUES (?, ?, ?)")?;
            statement.execute(params![key, hash, blob_id])?;
        }
        drop(cache);
        Ok(transaction.commit()?)
    }

    /// Fails unless the result has the hash `hash`.
    pub fn load_content(&self, hash: ContentHash) -> Result<Content> {
        let query = "SELECT data FROM contents WHERE hash = ?";
        let data: Option<Vec<u8>> =
            self.connection.lock().prepare_cached(query)?.query_row([hash], |row| row.get(0)).optional()?;
        let content = data.and_then(|data| zstd::decode_all(&data[..]).ok()).map(Content::new);
        content.filter(|content| content.get_hash() == hash).ok_or(StoreError::DamagedContent)
    }
}

fn format_lock_name(directory: &Path) -> String {
    format!("backups-{}", directory.file_name().unwrap_or_default().display())
}

fn is_expired(directory: &Path) -> bool {
    let creation_time = fs::metadata(directory.join(ROOT_FILE_NAME)).and_then(|metadata| metadata.modified());
    creation_time.is_ok_and(|time| time + MAX_AGE < SystemTime::now())
        || fs::read_to_string(directory.join(ROOT_FILE_NAME)).is_ok_and(|root| !Path::new(&root).exists())
        || fs::metadata(directory.join("files.sqlite")).is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES)
}

fn delete_if_unused(store: &Store, directory: &Path) -> Result<()> {
    if let Some(_lock) = store.try_lock(&format_lock_name(directory), LockMode::Exclusive)? {
        fs::remove_dir_all(directory)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expired_database_is_deleted_only_when_it_is_closed() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::new(directory.path().into());
        let backups = BackupStore::open_database(&store, "a", directory.path()).unwrap();
        let content = CompressedContent::create_compressor()(b"text").unwrap();
        let hash = content.get_hash();
        backups.add_backups(&[([1; 16], Backup::Copy(hash))], &[content]).unwrap();
        let marker = open_private_file(&directory.path().join("backups/a/root")).unwrap();
        marker.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        drop(marker);

        assert_eq!(
            *BackupStore::open_database(&store, "a", directory.path()).unwrap().load_content(hash).unwrap(),
            *b"text"
        );
        drop(backups);
        BackupStore::open_database(&store, "b", &directory.path().join("deleted")).unwrap();
        assert!(!directory.path().join("backups/a").exists());
        BackupStore::open_database(&store, "a", directory.path()).unwrap();
        assert!(!directory.path().join("backups/b").exists());
    }

    #[test]
    fn a_damaged_database_is_replaced() {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::new(directory.path().into());
        drop(BackupStore::open_database(&store, "a", directory.path()).unwrap());
        fs::write(directory.path().join("backups/a/files.sqlite"), "not a database".repeat(100)).unwrap();
        assert!(BackupStore::open_database(&store, "a", directory.path()).unwrap().load_backups().unwrap().is_empty());
    }
}
