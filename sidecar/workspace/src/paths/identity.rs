//! Recognising a directory after it is renamed, and telling it from another one at the same path.

use std::{fmt, fs, path::Path, time::SystemTime};

use file_id::FileId;

/// The device number is left out, because it can change when a disk is mounted again.
pub struct DirectoryIdentity {
    inode: u128,
    /// In nanoseconds since 1970. Some file systems do not store it.
    creation_time: Option<u128>,
}

impl DirectoryIdentity {
    pub fn read_identity(directory: &Path) -> Option<Self> {
        let inode = match file_id::get_file_id(directory).ok()? {
            FileId::Inode { inode_number: number, .. } | FileId::LowRes { file_index: number, .. } => number.into(),
            FileId::HighRes { file_id, .. } => file_id,
        };
        let created = fs::metadata(directory).and_then(|metadata| metadata.created()).ok();
        let age = created.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        Some(Self { inode, creation_time: age.map(|age| age.as_nanos()) })
    }

    /// Whether no other directory can have it. An inode number alone is reused after a deletion.
    pub fn is_unique(&self) -> bool {
        self.creation_time.is_some()
    }
}

/// This text is stored, so its format must not change.
impl fmt::Display for DirectoryIdentity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}-{}", self.inode, self.creation_time.unwrap_or_default())
    }
}
