//! Finding the editor's tabs for a path.

use std::path::PathBuf;

use file_id::FileId;

use crate::{
    content::{
        buffers::{BufferText, Buffers, OpenFile},
        disk::MAX_FILE_BYTES,
    },
    error::{Result, bail},
    paths::links::{resolve_links_or_keep, to_relative_path},
    policy::access::CheckedPath,
};

#[derive(Clone, Copy)]
pub(crate) struct Tabs<'a> {
    buffers: &'a dyn Buffers,
}

impl<'a> Tabs<'a> {
    pub(crate) fn new(buffers: &'a dyn Buffers) -> Self {
        Self { buffers }
    }

    pub(crate) fn list_open_tabs(self) -> Result<OpenTabs> {
        let mut tabs = Vec::new();
        for file in self.buffers.list_open_files()? {
            let real_path = resolve_links_or_keep(&file.path);
            let file_id = file_id::get_file_id(&file.path).ok();
            tabs.push(Tab { file, real_path, file_id });
        }
        Ok(OpenTabs(tabs))
    }

    /// Lists the tabs that show the file at `path`, under any of its names.
    pub(crate) fn list_tabs_of(self, path: &CheckedPath) -> Result<Vec<OpenFile>> {
        Ok(self.list_open_tabs()?.list_tabs_of(path))
    }

    pub(crate) fn read_tab(self, tab: &OpenFile) -> Result<BufferText> {
        if tab.size > MAX_FILE_BYTES {
            bail!("An open file has {} characters, over the limit of {} MiB.", tab.size, MAX_FILE_BYTES >> 20);
        }
        self.buffers.read_buffer(tab.buffer)
    }

    pub(crate) fn reload_tab(self, tab: &OpenFile) -> Result<()> {
        self.buffers.reload_buffer(tab.buffer)
    }
}

/// The tabs that were open at one moment.
#[derive(Default)]
pub(crate) struct OpenTabs(Vec<Tab>);

struct Tab {
    file: OpenFile,
    /// With links resolved.
    real_path: PathBuf,
    /// `None` if the file does not exist.
    file_id: Option<FileId>,
}

impl OpenTabs {
    /// Returns every tab with its path, in which links are resolved.
    pub(crate) fn into_tabs(self) -> Vec<(OpenFile, PathBuf)> {
        self.0.into_iter().map(|tab| (tab.file, tab.real_path)).collect()
    }

    /// Lists the tabs that show the file at `path`, under any of its names.
    pub(crate) fn list_tabs_of(&self, path: &CheckedPath) -> Vec<OpenFile> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let absolute_path = path.to_absolute();
        let file_id = file_id::get_file_id(&absolute_path).ok();
        let shows_file =
            |tab: &&Tab| if file_id.is_some() { tab.file_id == file_id } else { tab.real_path == absolute_path };
        self.0.iter().filter(shows_file).map(|tab| tab.file.clone()).collect()
    }

    /// Lists the tabs of `path` and its descendants, each with its path relative to `path`.
    pub(crate) fn list_tabs_within(&self, path: &CheckedPath) -> impl Iterator<Item = (&OpenFile, String)> + use<'_> {
        let absolute_path = path.to_absolute();
        self.0.iter().filter_map(move |tab| Some((&tab.file, to_relative_path(&tab.real_path, &absolute_path)?)))
    }

    pub(crate) fn has_unsaved_tab_within(&self, path: &CheckedPath) -> bool {
        self.list_tabs_within(path).any(|(tab, _)| tab.dirty)
    }
}
