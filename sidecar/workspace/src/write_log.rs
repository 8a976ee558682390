//! Who else wrote a file while a command ran. A save from the editor, or another chat's change, is not the command's.
//!
//! The log is shared by echo's processes, and is written only while one of them has a [`WriteCursor`].

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use echo_store::{Content, ContentHash, JournalTable, Lock, LockMode, Store, Write, WriteTable};
use parking_lot::Mutex;

use crate::{content::disk::MAX_FILE_BYTES, error::Result, paths::links::resolve_links_or_keep};

const LOCK_NAME: &str = "write-log";

pub struct WriteLog {
    store: Arc<Store>,
    unread_saves: Mutex<Vec<PathBuf>>,
    /// The newest save of each file. A command that changes the file afterwards replaces this content.
    saved_contents: Mutex<HashMap<PathBuf, Content>>,
}

/// A position in the log.
pub(crate) struct WriteCursor {
    last_id: i64,
    _lock: Lock,
}

/// The newest write to each absolute path since a cursor.
pub(crate) struct Writes(HashMap<Vec<u8>, Write>);

impl WriteLog {
    pub(crate) fn new(store: Arc<Store>) -> Self {
        Self { store, unread_saves: Mutex::default(), saved_contents: Mutex::default() }
    }

    /// Notes that the editor has saved `path`. This does not block; [`Self::read_saved_files`] does the rest.
    pub fn add_saved_file(&self, path: PathBuf) {
        self.unread_saves.lock().push(path);
    }

    /// Returns once every save that was added before the call is in the log.
    pub fn read_saved_files(&self) {
        let mut saved_contents = self.saved_contents.lock();
        let paths = std::mem::take(&mut *self.unread_saves.lock());
        if paths.is_empty() || !self.has_cursor() {
            return;
        }
        let mut writes = Vec::new();
        for path in paths.iter().map(|path| resolve_links_or_keep(path)) {
            if fs::metadata(&path).is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES)
                && let Ok(content) = fs::read(&path).map(Content::new)
            {
                writes.push((path.clone(), Write::File(content.get_hash())));
                saved_contents.insert(path, content);
            }
        }
        self.add_writes(|| writes);
    }

    fn has_cursor(&self) -> bool {
        matches!(self.store.try_lock(LOCK_NAME, LockMode::Exclusive), Ok(None))
    }

    /// `list_writes` is called only if a command is running.
    pub(crate) fn add_writes(&self, list_writes: impl FnOnce() -> Vec<(PathBuf, Write)>) {
        if self.has_cursor()
            && let Err(error) = WriteTable::new(&self.store).add_writes(&list_writes())
        {
            tracing::warn!(%error, "could not log a write, which a running command may now claim");
        }
    }

    pub(crate) fn create_cursor(&self) -> Result<WriteCursor> {
        let table = WriteTable::new(&self.store);
        let mut saved_contents = self.saved_contents.lock();
        if let Some(_lock) = self.store.try_lock(LOCK_NAME, LockMode::Exclusive)? {
            table.delete_writes()?;
            saved_contents.clear();
        }
        loop {
            match self.store.try_lock(LOCK_NAME, LockMode::Shared)? {
                Some(lock) => return Ok(WriteCursor { last_id: table.find_last_id()?, _lock: lock }),
                // An exclusive holder only tests the lock, or empties the log.
                None => thread::yield_now(),
            }
        }
    }

    pub(crate) fn load_writes(&self, cursor: &WriteCursor) -> Result<Writes> {
        self.read_saved_files();
        Ok(Writes(WriteTable::new(&self.store).load_writes(cursor.last_id)?))
    }

    /// Returns the content that a write gave `path`, if this process or the history still has it.
    pub(crate) fn find_content(&self, path: &Path, hash: ContentHash) -> Option<Content> {
        let saved_content = self.saved_contents.lock().get(path).filter(|content| content.get_hash() == hash).cloned();
        saved_content.or_else(|| JournalTable::new(&self.store).load_content(hash).ok())
    }
}

impl Writes {
    pub(crate) fn find_write(&self, path: &Path) -> Option<Write> {
        self.0.get(path.as_os_str().as_encoded_bytes()).copied()
    }

    /// Whether an ancestor of `path` was the source or the destination of a move.
    pub(crate) fn has_moved_ancestor(&self, path: &Path) -> bool {
        !self.0.is_empty() && path.ancestors().skip(1).any(|ancestor| self.find_write(ancestor) == Some(Write::Move))
    }
}
