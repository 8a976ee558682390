//! Replacing a file on Windows. A rename would give it the ACL of its directory, so this uses `ReplaceFileW`.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
    thread,
    time::{Duration, Instant},
};

use winsafe::co::{ERROR, REPLACEFILE};

/// A virus scanner or the search indexer opens a file for a moment after it changes.
const SHARING_TIMEOUT: Duration = Duration::from_secs(2);
const RETRY_INTERVAL: Duration = Duration::from_millis(20);
const TRANSIENT_ERRORS: [ERROR; 3] = [ERROR::SHARING_VIOLATION, ERROR::ACCESS_DENIED, ERROR::UNABLE_TO_REMOVE_REPLACED];

/// The caller holds the parent directory open, so it cannot be swapped for a link.
pub(super) fn replace_file(
    path: &Path,
    content: &[u8],
    temporary_name: &str,
    check_unchanged: impl Fn() -> io::Result<()>,
) -> io::Result<()> {
    // `canonicalize` returns a `\\?\` path, which is exempt from the limit of 260 characters.
    let path = fs::canonicalize(path.parent().unwrap_or(path))?.join(path.file_name().unwrap_or_default());
    let temporary_path = path.with_file_name(temporary_name);
    let outcome = write_new_file(&temporary_path, content)
        .and_then(|()| replace_with_retries(&path, &temporary_path, check_unchanged));
    if outcome.is_err() {
        // After ERROR_UNABLE_TO_MOVE_REPLACEMENT the original is gone, and the temporary file is the only copy.
        if !path.exists() {
            return fs::rename(&temporary_path, &path);
        }
        fs::remove_file(&temporary_path).ok();
    }
    outcome
}

fn write_new_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    file.write_all(content)?;
    file.sync_all()
}

fn replace_with_retries(
    path: &Path,
    replacement: &Path,
    check_unchanged: impl Fn() -> io::Result<()>,
) -> io::Result<()> {
    let deadline = Instant::now() + SHARING_TIMEOUT;
    loop {
        check_unchanged()?;
        let flags = REPLACEFILE::IGNORE_MERGE_ERRORS;
        match winsafe::ReplaceFile(&path.to_string_lossy(), &replacement.to_string_lossy(), None, flags) {
            Err(error) if TRANSIENT_ERRORS.contains(&error) && Instant::now() < deadline => {
                thread::sleep(RETRY_INTERVAL)
            }
            outcome => return outcome.map_err(|error| io::Error::from_raw_os_error(error.raw().cast_signed())),
        }
    }
}
