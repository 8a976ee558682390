//! Opening the database, and naming the lock files.

use std::{
    fs::{self, File, TryLockError},
    mem::DropGuard,
    path::{Path, PathBuf},
    time::Duration,
};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use rusqlite::Connection;

use crate::{
    Lock, LockMode, Result, StoreError,
    file_system::{is_on_network, open_private_file},
    lock::remove_stale_locks,
    migrations::{check_format, migrate_database},
};

const FILE_NAME: &str = "state.sqlite";
pub(crate) const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// SQLite's default is 2 MB, which a long chat fills and an idle process then keeps.
const CACHE_KIB: i64 = 256;
const BULK_CACHE_KIB: i64 = 16 << 10;
/// The write-ahead log is truncated to this size after a large change.
const MAX_IDLE_LOG_BYTES: i64 = 8 << 20;
/// The value of `auto_vacuum` with which every commit returns free pages to the file system.
const FULL_AUTO_VACUUM: i64 = 1;

/// The database is opened on first use, so that starting the sidecar costs no I/O.
#[derive(Debug)]
pub struct Store {
    directory: PathBuf,
    connection: Mutex<Option<Connection>>,
}

impl Store {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, connection: Mutex::default() }
    }

    pub(crate) fn get_directory(&self) -> &Path {
        &self.directory
    }

    /// Creates the subdirectory `name`, which only the user can enter, unless it exists.
    pub fn create_private_directory(&self, name: &str) -> Result<PathBuf> {
        let directory = self.directory.join(name);
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&directory)?;
        Ok(directory)
    }

    /// Waits for the exclusive lock called `name`.
    pub fn acquire_lock(&self, name: &str) -> Result<Lock> {
        let path = self.create_private_directory("locks")?.join(name);
        Lock::lock_file(path, |file| file.lock().map_err(TryLockError::Error))?.ok_or(StoreError::Locked)
    }

    /// Returns `None` if the lock called `name` is held in a mode that conflicts with `mode`.
    pub fn try_lock(&self, name: &str, mode: LockMode) -> Result<Option<Lock>> {
        let path = self.create_private_directory("locks")?.join(name);
        let lock = match mode {
            LockMode::Shared => Lock::lock_file(path, File::try_lock_shared)?,
            LockMode::Exclusive => Lock::lock_file(path, File::try_lock)?,
        };
        Ok(lock)
    }

    /// Makes this process the owner of the session or run `id`. Fails if it has an owner.
    pub fn try_lock_exclusive(&self, id: &str) -> Result<Lock> {
        self.try_lock(id, LockMode::Exclusive)?.ok_or(StoreError::Locked)
    }

    /// Fails if the database cannot be opened or migrated.
    pub fn check_database(&self) -> Result<()> {
        let _connection = self.lock_connection()?;
        Ok(())
    }

    pub(crate) fn lock_connection(&self) -> Result<MappedMutexGuard<'_, Connection>> {
        let mut slot = self.connection.lock();
        let connection = match slot.take() {
            Some(connection) => connection,
            None => self.open_database()?,
        };
        Ok(MutexGuard::map(slot, |slot| slot.insert(connection)))
    }

    fn open_database(&self) -> Result<Connection> {
        // SQLite fails instead of waiting when two processes switch a new file to WAL at once.
        let _setup_lock = self.acquire_lock("setup")?;
        remove_stale_locks(&self.create_private_directory("locks")?)?;
        let path = self.directory.join(FILE_NAME);
        if !path.exists() {
            // SQLite gives its journal files the permissions of this one.
            open_private_file(&path)?;
        }
        self.prepare_connection(&path).map_err(|error| match error {
            StoreError::Database(cause) => StoreError::CannotOpen { path, cause },
            error => error,
        })
    }

    fn prepare_connection(&self, path: &Path) -> Result<Connection> {
        let mut connection = Connection::open(path)?;
        connection.busy_timeout(BUSY_TIMEOUT)?;
        // This precedes every write, so that a file from a newer build is left unchanged.
        let format = check_format(&connection)?;
        if format == 0 {
            connection.pragma_update(None, "auto_vacuum", FULL_AUTO_VACUUM)?;
        }
        set_journal_mode(&connection, is_on_network(&self.directory)?)?;
        // A negative size is in KiB, not in pages.
        connection.pragma_update(None, "cache_size", -CACHE_KIB)?;
        connection.pragma_update(None, "journal_size_limit", MAX_IDLE_LOG_BYTES)?;
        // Otherwise the text of a deleted chat could remain in the file, in rows that were replaced earlier.
        connection.pragma_update(None, "secure_delete", true)?;
        migrate_database(&mut connection, format)?;
        if let Err(error) = enable_auto_vacuum(&connection) {
            tracing::warn!(%error, "could not compact the state file");
        }
        Ok(connection)
    }
}

/// Enlarges the page cache until the result is dropped. Inserting thousands of hashes touches index pages at random,
/// and a small cache would write each of them many times.
pub(crate) fn enlarge_cache(connection: &Connection) -> Result<impl Drop> {
    connection.pragma_update(None, "cache_size", -BULK_CACHE_KIB)?;
    Ok(DropGuard::new(connection, |connection| {
        connection.pragma_update(None, "cache_size", -CACHE_KIB).ok();
    }))
}

/// A file that was created without `auto_vacuum` has to be rewritten once. That needs free disk space.
fn enable_auto_vacuum(connection: &Connection) -> rusqlite::Result<()> {
    if connection.pragma_query_value(None, "auto_vacuum", |row| row.get::<_, i64>(0))? != FULL_AUTO_VACUUM {
        connection.pragma_update(None, "auto_vacuum", FULL_AUTO_VACUUM)?;
        connection.execute_batch("VACUUM")?;
    }
    Ok(())
}

/// The write-ahead log needs memory that all processes share, which a network file system cannot provide.
pub(crate) fn set_journal_mode(connection: &Connection, is_on_network: bool) -> rusqlite::Result<()> {
    connection.pragma_update(None, "journal_mode", if is_on_network { "DELETE" } else { "WAL" })?;
    connection.pragma_update(None, "synchronous", "NORMAL")
}

#[cfg(test)]
mod tests {
    use std::{assert_matches, time::SystemTime};

    use super::*;

    fn create_store() -> (tempfile::TempDir, Store) {
        let directory = tempfile::tempdir().unwrap();
        let store = Store::new(directory.path().into());
        (directory, store)
    }

    fn list_lock_files(store: &Store) -> Vec<String> {
        let entries = fs::read_dir(store.create_private_directory("locks").unwrap()).unwrap();
        entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
    }

    #[test]
    fn a_database_in_wal_mode_moves_to_a_rollback_journal_on_a_network() {
        let (directory, store) = create_store();
        let connection = store.lock_connection().unwrap();
        assert!(directory.path().join("state.sqlite-wal").exists());
        set_journal_mode(&connection, true).unwrap();
        assert!(connection.table_exists(None, "sessions").unwrap());
        assert!(!directory.path().join("state.sqlite-wal").exists());
    }

    #[test]
    fn a_newer_format_is_refused_and_left_unchanged() {
        let (directory, store) = create_store();
        let path = directory.path().join(FILE_NAME);
        Connection::open(&path).unwrap().pragma_update(None, "user_version", 99).unwrap();
        let expected = fs::read(&path).unwrap();
        assert_matches!(store.check_database(), Err(StoreError::NewerFormat(99)));
        assert!(fs::read(&path).unwrap() == expected);
    }

    #[test]
    fn the_error_for_a_corrupt_file_has_its_path() {
        let (directory, store) = create_store();
        let path = directory.path().join(FILE_NAME);
        fs::write(&path, "not a database".repeat(100)).unwrap();
        let message = store.check_database().unwrap_err().to_string();
        assert!(message.contains(path.to_str().unwrap()) && message.contains("Move it"), "{message}");
    }

    #[test]
    fn a_session_has_one_owner_at_a_time() {
        let (_directory, store) = create_store();
        let first = store.try_lock_exclusive("a").unwrap();
        assert_matches!(store.try_lock_exclusive("a"), Err(StoreError::Locked));
        drop(first);
        store.try_lock_exclusive("a").unwrap();
    }

    #[test]
    fn the_last_holder_deletes_the_lock_file() {
        let (_directory, store) = create_store();
        let first = store.try_lock("a", LockMode::Shared).unwrap().unwrap();
        let second = store.try_lock("a", LockMode::Shared).unwrap().unwrap();
        drop(first);
        assert_matches!(store.try_lock_exclusive("a"), Err(StoreError::Locked));
        drop(second);
        assert!(list_lock_files(&store).is_empty());
    }

    #[test]
    fn deleting_lock_files_never_admits_two_holders() {
        let (_directory, store) = create_store();
        let critical_section = Mutex::new(());
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    for _ in 0..500 {
                        let _lock = store.acquire_lock("a").unwrap();
                        let _guard = critical_section.try_lock().expect("no other holder");
                        std::thread::yield_now();
                    }
                });
            }
        });
    }

    #[test]
    fn opening_the_database_deletes_old_lock_files_that_are_not_held() {
        let (_directory, store) = create_store();
        let _held = store.try_lock_exclusive("held").unwrap();
        for name in ["held", "stale"] {
            let file = open_private_file(&store.create_private_directory("locks").unwrap().join(name)).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }
        store.check_database().unwrap();
        assert_eq!(list_lock_files(&store), ["held"]);
    }
}
