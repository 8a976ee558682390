//! Disabling an entry by renaming it, for one that echo may not read or cannot restore, such as a new `.git`.

use std::{ffi::OsString, io};

use cap_std::fs::Dir;

use crate::{
    changes::disk_writer,
    content::disk,
    paths::relative_path::split_path,
    policy::{permit::WritePermit, roots::Root},
};

pub(crate) struct Quarantine {
    directory: Dir,
    original_name: OsString,
    new_name: String,
}

impl Quarantine {
    /// Renames the entry at `relative_path`, whose final name is `original_name`.
    pub(crate) fn disable_entry(
        root: &Root,
        relative_path: &str,
        original_name: OsString,
        _permit: &WritePermit,
    ) -> io::Result<Self> {
        let (directory_path, name) = split_path(relative_path);
        let directory = disk::open_directory(root, directory_path)?;
        let new_name = format_rejected_name(name);
        disk_writer::rename_in_directory(&directory, &original_name, new_name.as_ref())?;
        Ok(Self { directory, original_name, new_name })
    }

    pub(crate) fn get_new_name(&self) -> &str {
        &self.new_name
    }

    pub(crate) fn enable_entry(self, _permit: &WritePermit) -> io::Result<()> {
        disk_writer::rename_in_directory(&self.directory, self.new_name.as_ref(), &self.original_name)
    }
}

/// A command could hide a change, or prevent its reversal, by taking away the access to a directory. Returns whether
/// the directory `relative_path` had been locked, and is now unlocked.
pub(crate) fn unlock_directory(root: &Root, relative_path: &str, _permit: &WritePermit) -> bool {
    disk_writer::unlock_directory(root, relative_path).unwrap_or(false)
}

/// The deny list ignores both suffixes, so a denied file stays denied.
pub(crate) fn format_rejected_name(name: &str) -> String {
    format!("{name}.rejected.{}", echo_store::get_unix_millis())
}
