//! The elementary changes to files: how each one is executed, and its inverse.

use std::path::PathBuf;

use echo_store::{Content, ContentHash, Write};

use crate::{
    changes::{
        disk_writer::{self, TemporaryFile},
        step::Step,
    },
    content::{
        buffers::BufferText,
        disk::{self, Node},
        document::BufferState,
    },
    error::{IoResultExt, Result},
    policy::access::CheckedPath,
    text::{
        diff::LineDiff,
        encoding::{decode_text, encode_edited_text},
    },
    workspace::Workspace,
};

#[derive(Clone)]
pub(crate) enum Operation {
    Edit(Edit),
    Create {
        path: CheckedPath,
        node: Node,
        content: Content,
    },
    Delete {
        path: CheckedPath,
        node: Node,
        /// `None` for a directory, a link, and a file that is too large to store.
        content: Option<Content>,
    },
    Move {
        from: CheckedPath,
        to: CheckedPath,
    },
    SetMode {
        path: CheckedPath,
        old_mode: u32,
        new_mode: u32,
    },
}

/// The contents are the file's bytes, or the text of `buffer` if that has unsaved changes.
#[derive(Clone)]
pub(crate) struct Edit {
    pub(crate) path: CheckedPath,
    pub(crate) before: Content,
    pub(crate) after: Content,
    /// If the file is open, the editor makes the edit.
    pub(crate) buffer: Option<BufferState>,
}

impl Edit {
    pub(crate) fn is_unsaved(&self) -> bool {
        self.buffer.is_some_and(|buffer| buffer.is_unsaved)
    }

    /// Returns the normalized text before and after the edit.
    pub(crate) fn decode_texts(&self) -> (String, String) {
        let decode = |content: &Content| {
            let text = if self.is_unsaved() { Some(String::from_utf8_lossy(content)) } else { decode_text(content) };
            text.unwrap_or_default().into_owned()
        };
        (decode(&self.before), decode(&self.after))
    }

    /// Afterwards `self` describes the edit as it was made, because saving can run formatters.
    fn edit_buffer(&mut self, workspace: &Workspace, buffer: BufferState) -> Result<BufferText> {
        let (old_text, new_text) = self.decode_texts();
        let edits = LineDiff::new(&old_text, &new_text).compute_buffer_edits();
        // A buffer that had unsaved changes stays unsaved.
        let result = workspace.get_buffers().edit_buffer(buffer.id, buffer.version, edits, !buffer.is_unsaved)?;
        let mut bytes = None;
        if !buffer.is_unsaved {
            if !result.dirty {
                bytes = disk::read_file(&self.path).ok().map(|(bytes, _)| bytes);
            }
            bytes = bytes.or_else(|| encode_edited_text(&self.before, &result.text).ok());
        }
        let bytes = bytes.unwrap_or_else(|| result.text.clone().into_bytes());
        if bytes != *self.after {
            self.after = Content::new(bytes);
        }
        self.buffer = Some(BufferState { version: result.version, ..buffer });
        Ok(result)
    }
}

impl Operation {
    /// Returns its path, which for a move is the destination.
    pub(crate) fn get_path(&self) -> &CheckedPath {
        match self {
            Self::Edit(Edit { path, .. })
            | Self::Create { path, .. }
            | Self::Delete { path, .. }
            | Self::Move { to: path, .. }
            | Self::SetMode { path, .. } => path,
        }
    }

    pub(crate) fn is_on_directory(&self) -> bool {
        matches!(self, Self::Create { node, .. } | Self::Delete { node, .. } if node.is_directory())
    }

    /// Whether it writes a file's content to the disk.
    pub(super) fn writes_file(&self) -> bool {
        matches!(self, Self::Edit(Edit { buffer: None, .. }) | Self::Create { node: Node::File { .. }, .. })
    }

    /// Returns the step that records it, with the contents before and after.
    pub(super) fn to_step(&self) -> (Step, Content, Content) {
        let workspace_path = self.get_path().get_workspace_path().clone();
        let empty = Content::default;
        match self {
            Self::Edit(edit) => {
                (Step::Edit { workspace_path, is_unsaved: edit.is_unsaved() }, edit.before.clone(), edit.after.clone())
            }
            Self::Create { node, content, .. } => {
                (Step::Create { workspace_path, node: node.clone() }, empty(), content.clone())
            }
            Self::Delete { node, content, .. } => {
                (Step::Delete { workspace_path, node: node.clone() }, content.clone().unwrap_or_default(), empty())
            }
            Self::Move { from, .. } => {
                (Step::Move { from: from.get_workspace_path().clone(), to: workspace_path }, empty(), empty())
            }
            Self::SetMode { old_mode, new_mode, .. } => {
                (Step::SetMode { workspace_path, old_mode: *old_mode, new_mode: *new_mode }, empty(), empty())
            }
        }
    }

    /// Returns what it leaves at each of its absolute paths, for the write log.
    pub(super) fn list_writes(&self) -> Vec<(PathBuf, Write)> {
        let write = match self {
            Self::Edit(edit) if edit.is_unsaved() => return Vec::new(),
            Self::Move { from, to } => {
                let (source, destination) = match disk::read_file(to) {
                    Ok((bytes, _)) => (Write::Deletion, Write::File(ContentHash::from_bytes(&bytes))),
                    Err(_) => (Write::Move, Write::Move),
                };
                return vec![(from.to_absolute(), source), (to.to_absolute(), destination)];
            }
            Self::Edit(Edit { after: content, .. }) | Self::Create { node: Node::File { .. }, content, .. } => {
                Write::File(content.get_hash())
            }
            Self::Create { .. } | Self::SetMode { .. } => Write::DirectoryOrLink,
            Self::Delete { .. } => Write::Deletion,
        };
        vec![(self.get_path().to_absolute(), write)]
    }

    pub(crate) fn into_inverse(self) -> Self {
        match self {
            Self::Edit(edit) => Self::Edit(Edit { before: edit.after, after: edit.before, ..edit }),
            Self::Create { path, node, content } => {
                let content = matches!(node, Node::File { .. }).then_some(content);
                Self::Delete { path, node, content }
            }
            Self::Delete { path, node, content } => Self::Create { path, node, content: content.unwrap_or_default() },
            Self::Move { from, to } => Self::Move { from: to, to: from },
            Self::SetMode { path, old_mode, new_mode } => {
                Self::SetMode { path, old_mode: new_mode, new_mode: old_mode }
            }
        }
    }

    /// Fails, and changes nothing, if the file is no longer as the operation expects. Returns the buffer if the editor
    /// made an edit.
    pub(super) fn execute_operation(
        &mut self,
        workspace: &Workspace,
        temporary: &TemporaryFile,
    ) -> Result<Option<BufferText>> {
        let outcome = match self {
            Self::Edit(edit) => match edit.buffer {
                Some(buffer) => return edit.edit_buffer(workspace, buffer).map(Some),
                None => disk_writer::replace_content(&edit.path, &edit.before, &edit.after, temporary),
            },
            Self::Create { path, node, content } => disk_writer::create_entry(path, node, content, temporary),
            Self::Delete { path, node, content } => disk_writer::remove_entry(path, node, content.as_deref()),
            Self::Move { from, to } => return move_with_tabs(workspace, from, to).map(|()| None),
            Self::SetMode { path, new_mode, .. } => disk_writer::set_directory_mode(path, *new_mode),
        };
        outcome.with_path_context(self.get_path())?;
        Ok(None)
    }
}

fn move_with_tabs(workspace: &Workspace, from: &CheckedPath, to: &CheckedPath) -> Result<()> {
    let tabs = workspace.get_tabs().list_open_tabs()?;
    disk_writer::rename_entry(from, to).with_path_context(to)?;
    for (tab, rest) in tabs.list_tabs_within(from) {
        let new_path = to.get_root().join_editor_path(&to.get_workspace_path().join_path(&rest).path);
        if let Err(error) = workspace.get_buffers().retarget_buffer(tab.buffer, &new_path) {
            tracing::warn!(%error, "could not retarget the tab of a moved file");
        }
    }
    Ok(())
}
