//! A text file as the user sees it: its buffer if that has unsaved changes, and otherwise the file on disk.

use std::fmt::Display;

use echo_store::Content;

use crate::{
    content::{
        buffers::{BufferText, OpenFile},
        disk,
        tabs::Tabs,
    },
    error::{IoResultExt, Result, bail},
    policy::access::CheckedPath,
    text::encoding::decode_text,
};

pub(crate) struct Document {
    path: CheckedPath,
    /// Normalized to UTF-8 with LF and no BOM.
    text: String,
    /// The file's bytes, or `None` if `text` is unsaved.
    saved_content: Option<Content>,
    /// The buffer that `text` was read from or compared with.
    buffer: Option<BufferState>,
}

#[derive(Clone, Copy)]
pub(crate) struct BufferState {
    pub(crate) id: u64,
    pub(crate) version: u64,
    pub(crate) is_unsaved: bool,
}

pub(crate) enum FileContent {
    Text(Document),
    Binary(Content),
}

impl FileContent {
    /// `open_files` are the tabs that show `path`.
    pub(crate) fn load_file(tabs: Tabs, path: CheckedPath, open_files: &[OpenFile]) -> Result<Self> {
        let mut unsaved_tabs = open_files.iter().filter(|tab| tab.dirty);
        if let Some(tab) = unsaved_tabs.next() {
            let BufferText { text, version, .. } = tabs.read_tab(tab)?;
            for other_tab in unsaved_tabs {
                if tabs.read_tab(other_tab)?.text != text {
                    bail!("{path} is open twice with different unsaved changes. Ask the user to close one tab.");
                }
            }
            let buffer = Some(BufferState { id: tab.buffer, version, is_unsaved: true });
            return Ok(Self::Text(Document { path, text, saved_content: None, buffer }));
        }
        let (bytes, _) = disk::read_file(&path).with_path_context(&path)?;
        Ok(Self::from_content(path, Content::new(bytes)))
    }

    pub(crate) fn from_content(path: CheckedPath, content: Content) -> Self {
        match decode_text(&content).map(String::from) {
            Some(text) => Self::Text(Document { path, text, saved_content: Some(content), buffer: None }),
            None => Self::Binary(content),
        }
    }

    pub(crate) fn is_text(bytes: &[u8]) -> bool {
        decode_text(bytes).is_some()
    }

    /// Returns `None` for a binary file.
    pub(crate) fn get_text(&self) -> Option<&str> {
        match self {
            Self::Text(document) => Some(&document.text),
            Self::Binary(_) => None,
        }
    }

    /// Returns the file's bytes, or the text of its buffer if that has unsaved changes.
    pub(crate) fn to_content(&self) -> Content {
        match self {
            Self::Text(Document { saved_content: Some(content), .. }) | Self::Binary(content) => content.clone(),
            Self::Text(document) => Content::new(document.text.clone().into_bytes()),
        }
    }

    pub(crate) fn get_buffer(&self) -> Option<BufferState> {
        match self {
            Self::Text(document) => document.buffer,
            Self::Binary(_) => None,
        }
    }

    pub(crate) fn is_unsaved(&self) -> bool {
        self.get_buffer().is_some_and(|buffer| buffer.is_unsaved)
    }

    /// Fails for a binary file. The error names it as `file`.
    pub(crate) fn into_document(self, file: impl Display) -> Result<Document> {
        match self {
            Self::Text(document) => Ok(document),
            Self::Binary(_) => bail!("{file} is a binary file."),
        }
    }
}

impl Document {
    pub(crate) fn load_for_reading(tabs: Tabs, path: CheckedPath) -> Result<Self> {
        let open_files = tabs.list_tabs_of(&path)?;
        FileContent::load_file(tabs, path.clone(), &open_files)?.into_document(path)
    }

    /// Makes the buffer of `tab` the one in which an edit is made, unless the document has a buffer already.
    pub(crate) fn attach_to_tab(&mut self, tabs: Tabs, tab: &OpenFile) -> Result<()> {
        if self.buffer.is_some() {
            return Ok(());
        }
        let buffer_text = tabs.read_tab(tab)?;
        if buffer_text.text != self.text {
            tabs.reload_tab(tab)?;
            bail!(
                "The editor shows other text for {} than the disk holds, so it was not edited. The editor is \
                 loading it again: read it and retry. If this repeats, ask the user to close its tab.",
                self.path
            );
        }
        self.buffer = Some(BufferState { id: tab.buffer, version: buffer_text.version, is_unsaved: false });
        Ok(())
    }

    pub(crate) fn get_path(&self) -> &CheckedPath {
        &self.path
    }

    pub(crate) fn get_text(&self) -> &str {
        &self.text
    }

    pub(crate) fn into_text(self) -> String {
        self.text
    }

    pub(crate) fn get_saved_bytes(&self) -> Option<&[u8]> {
        self.saved_content.as_deref()
    }

    pub(crate) fn is_unsaved(&self) -> bool {
        self.saved_content.is_none()
    }
}
