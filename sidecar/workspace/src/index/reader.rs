//! Reading many files in path order, quickly and without following links.

use std::io::{self, Read, Seek};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, Metadata};

use crate::{
    content::disk,
    index::fingerprint::FileFingerprint,
    paths::relative_path::{join_path, split_components, strip_directory},
    policy::roots::Root,
    text::encoding::as_normalized_text,
};

/// Copying into a buffer that stays in the processor's cache is several times faster than into a large one.
const WINDOW_BYTES: usize = 96 * 1024;

pub(super) struct FileReader<'a> {
    root: &'a Root,
    /// The open directories from the root to the most recently used one.
    chain: Vec<(String, Dir)>,
    window: Vec<u8>,
    whole_file: Vec<u8>,
}

impl<'a> FileReader<'a> {
    pub(super) fn new(root: &'a Root) -> Self {
        Self { root, chain: Vec::new(), window: vec![0; WINDOW_BYTES], whole_file: Vec::new() }
    }

    pub(super) fn read_fingerprint(&mut self, directory: &str, name: &str) -> Option<FileFingerprint> {
        FileFingerprint::from_metadata(&self.open_directory(directory).ok()?.symlink_metadata(name).ok()?)
    }

    /// Returns a file's bytes. A large file is first read in chunks of whole lines, and no bytes are returned unless
    /// `is_relevant` accepts a chunk.
    pub(super) fn read_file(
        &mut self,
        directory: &str,
        name: &str,
        mut is_relevant: impl FnMut(&str) -> bool,
    ) -> io::Result<(Metadata, &[u8])> {
        let (mut file, metadata) = disk::open_to_read(self.open_directory(directory)?, name)?;
        let mut filled_length = fill_buffer(&mut file, &mut self.window)?;
        if filled_length < WINDOW_BYTES {
            return Ok((metadata, &self.window[..filled_length]));
        }
        while filled_length > 0 {
            let lines_end = memchr::memrchr(b'\n', &self.window).map_or(0, |offset| offset + 1);
            let end = if filled_length < WINDOW_BYTES { filled_length } else { lines_end };
            // Other encodings and line endings, and lines longer than the window, need the whole file.
            if end == 0 || as_normalized_text(&self.window[..end]).is_none_or(&mut is_relevant) {
                file.rewind()?;
                self.whole_file = Vec::with_capacity(metadata.len() as usize);
                file.read_to_end(&mut self.whole_file)?;
                return Ok((metadata, &self.whole_file));
            }
            self.window.copy_within(end..filled_length, 0);
            filled_length = filled_length - end + fill_buffer(&mut file, &mut self.window[filled_length - end..])?;
        }
        Ok((metadata, &[]))
    }

    fn open_directory(&mut self, path: &str) -> io::Result<&Dir> {
        loop {
            let Some((open_path, directory)) = self.chain.last() else {
                self.chain.push((String::new(), disk::open_root(self.root)?));
                continue;
            };
            match strip_directory(path, open_path).map(|rest| split_components(rest).next()) {
                Some(None) => return Ok(&self.chain[self.chain.len() - 1].1),
                Some(Some(name)) => self.chain.push((join_path(open_path, name), directory.open_dir_nofollow(name)?)),
                None => {
                    self.chain.pop();
                }
            }
        }
    }
}

fn fill_buffer(file: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    let mut filled_length = 0;
    while let count @ 1.. = file.read(&mut buffer[filled_length..])? {
        filled_length += count;
        if filled_length == buffer.len() {
            break;
        }
    }
    Ok(filled_length)
}
