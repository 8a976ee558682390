//! Reading the entries of one directory.

use std::{
    ffi::{OsStr, OsString},
    io,
};

use cap_std::fs::{Dir, FileType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum EntryKind {
    File,
    Directory,
    Symlink,
    Other,
}

impl EntryKind {
    /// Returns the `type` that `list` and `stat` report.
    pub(crate) fn get_name(self) -> &'static str {
        match self {
            Self::File => "file",
            Self::Directory => "directory",
            Self::Symlink => "symlink",
            Self::Other => "other",
        }
    }
}

impl From<FileType> for EntryKind {
    fn from(kind: FileType) -> Self {
        match kind {
            _ if kind.is_file() => Self::File,
            _ if kind.is_dir() => Self::Directory,
            _ if kind.is_symlink() => Self::Symlink,
            _ => Self::Other,
        }
    }
}

#[derive(Default)]
pub(super) struct DirectoryEntries {
    pub(super) names: Vec<(String, EntryKind)>,
    pub(super) non_utf8_names: Vec<OsString>,
}

impl DirectoryEntries {
    /// The portable implementation opens each directory twice and copies each name twice, which takes a fifth of a
    /// walk's time.
    #[cfg(target_os = "linux")]
    pub(super) fn read_directory(directory: &Dir) -> io::Result<Self> {
        use std::os::unix::ffi::OsStrExt;

        use rustix::fs::{FileType, Mode, OFlags, RawDir, openat};

        let readable = openat(directory, c".", OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let mut buffer = [std::mem::MaybeUninit::uninit(); 16 * 1024];
        let mut directory_entries = Self::default();
        let mut entries = RawDir::new(readable, &mut buffer);
        while let Some(entry) = entries.next().transpose()? {
            let kind = match entry.file_type() {
                FileType::RegularFile => EntryKind::File,
                FileType::Directory => EntryKind::Directory,
                _ => EntryKind::Other,
            };
            if !matches!(entry.file_name().to_bytes(), b"." | b"..") {
                directory_entries.add_entry(directory, OsStr::from_bytes(entry.file_name().to_bytes()), kind);
            }
        }
        Ok(directory_entries)
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn read_directory(directory: &Dir) -> io::Result<Self> {
        let mut directory_entries = Self::default();
        for entry in directory.entries()? {
            let entry = entry?;
            directory_entries.add_entry(directory, &entry.file_name(), entry.file_type()?.into());
        }
        Ok(directory_entries)
    }

    fn add_entry(&mut self, directory: &Dir, name: &OsStr, kind: EntryKind) {
        let Some(name) = name.to_str() else {
            self.non_utf8_names.push(name.into());
            return;
        };
        // Some file systems give no type with the name.
        let kind = match kind {
            EntryKind::Other => directory.symlink_metadata(name).map_or(kind, |metadata| metadata.file_type().into()),
            _ => kind,
        };
        self.names.push((name.to_owned(), kind));
    }
}
