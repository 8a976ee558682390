//! Locks between processes, as files in the `locks` directory. A file is deleted when its last holder releases it.

use std::{
    fs::{self, File, TryLockError},
    io,
    path::{Path, PathBuf},
    time::Duration,
};

use same_file::Handle;

use crate::file_system::open_private_file;

/// A younger file may be one that another process has created and is about to lock.
const MIN_STALE_AGE: Duration = Duration::from_secs(60);

/// The system releases it when it is dropped or the process dies.
#[derive(Debug)]
pub struct Lock {
    file: Handle,
    path: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LockMode {
    Shared,
    Exclusive,
}

impl Lock {
    /// Returns `None` if `lock` finds that the file at `path` has another holder.
    pub(crate) fn lock_file(
        path: PathBuf,
        lock: impl Fn(&File) -> Result<(), TryLockError>,
    ) -> io::Result<Option<Self>> {
        loop {
            let file = Handle::from_file(open_private_file(&path)?)?;
            match lock(file.as_file()) {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => return Ok(None),
                Err(TryLockError::Error(error)) => return Err(error),
            }
            // The previous holder may have deleted the file between the open and the lock.
            if is_file_at(&file, &path) {
                return Ok(Some(Self { file, path }));
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let file = self.file.as_file();
        // Closing is not enough while a child that another thread is starting still shares the handle.
        file.unlock().ok();
        if file.try_lock().is_ok() {
            if is_file_at(&self.file, &self.path) {
                fs::remove_file(&self.path).ok();
            }
            file.unlock().ok();
        }
    }
}

fn is_file_at(file: &Handle, path: &Path) -> bool {
    Handle::from_path(path).is_ok_and(|current| current == *file)
}

/// Deletes the lock files that killed processes have left in `directory`.
pub(crate) fn remove_stale_locks(directory: &Path) -> io::Result<()> {
    for entry in fs::read_dir(directory)?.flatten() {
        let modified = entry.metadata().and_then(|metadata| metadata.modified());
        if modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > MIN_STALE_AGE)) {
            // Dropping the lock deletes its file.
            Lock::lock_file(entry.path(), File::try_lock).ok();
        }
    }
    Ok(())
}
