//! Detecting that a file or directory has not changed.

use std::{
    path::Path,
    sync::OnceLock,
    time::{Duration, SystemTime},
};

use cap_std::fs::{Dir, Metadata};

/// Two changes within this interval can have equal timestamps, so a more recent timestamp is not trusted.
const FINE_TIMESTAMP_RESOLUTION: Duration = Duration::from_millis(50);
const COARSE_TIMESTAMP_RESOLUTION: Duration = Duration::from_millis(2100);

/// It relies on the change time (ctime), which programs cannot set, unlike the modification time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct FileFingerprint {
    identity: (u64, u64),
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl FileFingerprint {
    #[cfg(unix)]
    pub(crate) fn from_metadata(metadata: &Metadata) -> Option<Self> {
        use cap_std::fs::MetadataExt;
        Some(Self {
            identity: (metadata.dev(), metadata.ino()),
            size: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }

    /// Windows offers no change time through the standard library, so its timestamps never count as reliable.
    #[cfg(not(unix))]
    pub(crate) fn from_metadata(metadata: &Metadata) -> Option<Self> {
        let age = metadata.modified().ok()?.into_std().duration_since(SystemTime::UNIX_EPOCH).ok()?;
        let modified = (age.as_secs() as i64, age.subsec_nanos().into());
        Some(Self { identity: (0, 0), size: metadata.len(), modified, changed: modified })
    }

    /// Returns `None` if `path` does not exist, or has changed too recently.
    pub(crate) fn read_stable_fingerprint(path: &Path) -> Option<Self> {
        let read_at = SystemTime::now();
        Self::from_stable_metadata(&Metadata::from_just_metadata(path.metadata().ok()?), read_at)
    }

    pub(super) fn get_identity(self) -> (u64, u64) {
        self.identity
    }

    /// The device number is left out, because it can change when a disk is mounted again.
    pub(super) fn to_bytes(self) -> Vec<u8> {
        let Self { identity: (_, inode), size, modified, changed } = self;
        let numbers = [inode as i64, size as i64, modified.0, modified.1, changed.0, changed.1];
        numbers.into_iter().flat_map(i64::to_le_bytes).collect()
    }

    /// Returns the fingerprint only if every change after `read_at` is certain to alter it.
    pub(super) fn from_stable_metadata(metadata: &Metadata, read_at: SystemTime) -> Option<Self> {
        let fingerprint = Self::from_metadata(metadata)?;
        let (seconds, nanoseconds) = fingerprint.changed;
        let changed = SystemTime::UNIX_EPOCH + Duration::new(seconds.try_into().ok()?, nanoseconds.try_into().ok()?);
        (changed + if nanoseconds == 0 { COARSE_TIMESTAMP_RESOLUTION } else { FINE_TIMESTAMP_RESOLUTION } < read_at)
            .then_some(fingerprint)
    }
}

/// Returns a time by which the entry certainly existed. Where there is no creation time, it may be too early.
pub(super) fn read_creation_time(metadata: &Metadata) -> SystemTime {
    let time =
        metadata.created().or_else(|_| metadata.modified()).map_or(SystemTime::UNIX_EPOCH, |time| time.into_std());
    let is_coarse = time.duration_since(SystemTime::UNIX_EPOCH).is_ok_and(|age| age.subsec_nanos() == 0);
    time + if is_coarse { COARSE_TIMESTAMP_RESOLUTION } else { FINE_TIMESTAMP_RESOLUTION }
}

/// Caches `has_reliable_timestamps` for the first device of a walk. Few walks cross to another device.
#[derive(Default)]
pub(super) struct TimestampSupport(OnceLock<(u64, bool)>);

impl TimestampSupport {
    pub(super) fn is_reliable(&self, directory: &Dir, metadata: &Metadata) -> bool {
        let Some(FileFingerprint { identity: (device, _), .. }) = FileFingerprint::from_metadata(metadata) else {
            return false;
        };
        let (first, answer) = *self.0.get_or_init(|| (device, has_reliable_timestamps(directory)));
        if device == first { answer } else { has_reliable_timestamps(directory) }
    }
}

/// Whether `directory` is on a local file system that keeps change times. Network ones cache them, and FAT has none.
fn has_reliable_timestamps(directory: &Dir) -> bool {
    #[cfg(target_os = "linux")]
    {
        // ext4, XFS, Btrfs, F2FS, ZFS, bcachefs, tmpfs and overlayfs.
        const FILE_SYSTEM_TYPES: [u32; 8] =
            [0xef53, 0x5846_5342, 0x9123_683e, 0xf2f5_2010, 0x2fc1_2fc1, 0xca45_1a4e, 0x0102_1994, 0x794c_7630];
        rustix::fs::fstatfs(directory).is_ok_and(|system| FILE_SYSTEM_TYPES.contains(&(system.f_type as u32)))
    }
    #[cfg(target_os = "macos")]
    {
        rustix::fs::fstatfs(directory)
            .is_ok_and(|system| system.f_fstypename.map(|character| character as u8).starts_with(b"apfs\0"))
    }
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    {
        let _ = directory;
        false
    }
}
