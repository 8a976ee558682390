//! Exclusive write access to some roots, across all of echo's processes.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use echo_store::{Lock, LockMode, Store};
use sha2::{Digest, Sha256};

use crate::error::{Result, bail};

const POLL_INTERVAL: Duration = Duration::from_millis(2);

pub(crate) struct WritePermit {
    directories: Vec<PathBuf>,
    _locks: Vec<Lock>,
}

impl WritePermit {
    /// Waits until nothing else changes `directories`, or until `is_cancelled`.
    pub(crate) fn acquire_locks(
        store: &Store,
        directories: &[PathBuf],
        is_cancelled: impl Fn() -> bool,
    ) -> Result<Self> {
        // One root can lie inside another. A shared lock on each ancestor makes the two exclude each other.
        let mut modes = BTreeMap::new();
        for directory in directories {
            for ancestor in directory.ancestors().skip(1) {
                modes.entry(ancestor).or_insert(LockMode::Shared);
            }
            modes.insert(directory.as_path(), LockMode::Exclusive);
        }
        loop {
            if let Some(locks) = try_lock_all(store, &modes)? {
                return Ok(Self { directories: directories.into(), _locks: locks });
            }
            if is_cancelled() {
                bail!("Stopped while waiting for another change to these folders. Nothing was changed.");
            }
            thread::sleep(POLL_INTERVAL);
        }
    }

    pub(crate) fn covers_path(&self, path: &Path) -> bool {
        self.directories.iter().any(|directory| path.starts_with(directory))
    }
}

/// Acquires all locks or none, so that a waiting call blocks no other root and cannot deadlock.
fn try_lock_all(store: &Store, modes: &BTreeMap<&Path, LockMode>) -> Result<Option<Vec<Lock>>> {
    let mut locks = Vec::new();
    for (directory, mode) in modes {
        let hash = Sha256::digest(directory.as_os_str().as_encoded_bytes());
        match store.try_lock(&format!("directory-{}", hex::encode(&hash[..16])), *mode)? {
            Some(lock) => locks.push(lock),
            None => return Ok(None),
        }
    }
    Ok(Some(locks))
}
