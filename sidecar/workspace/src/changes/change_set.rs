//! Any number of edits, creations, moves and deletions, which are applied together or not at all.

use std::{collections::BTreeMap, io, path::PathBuf};

use echo_store::Content;

use crate::{
    changes::{
        operation::{Edit, Operation},
        overlay::{Overlay, Source},
    },
    content::{
        buffers::OpenFile,
        disk::{self, Node},
        document::{Document, FileContent},
        tabs::OpenTabs,
    },
    error::{IoResultExt, Result, ToolError, bail},
    paths::links::resolve_links_or_keep,
    policy::access::CheckedPath,
    text::encoding::encode_edited_text,
    workspace::Workspace,
};

/// Building it changes nothing. Each method sees the tree as the earlier operations will leave it, and checks its
/// operation against that tree and the editor's unsaved buffers. A method that fails adds no operation.
pub(crate) struct ChangeSet {
    workspace: Workspace,
    tabs: OpenTabs,
    overlay: Overlay,
    operations: Vec<Operation>,
    /// The tabs of the deleted files.
    tabs_to_close: Vec<OpenFile>,
    affects_unsaved_text: bool,
}

impl ChangeSet {
    pub(crate) fn new(workspace: &Workspace) -> Result<Self> {
        Ok(Self {
            workspace: workspace.clone(),
            // Each request waits for the editor's main thread, so the tabs are listed once for all operations.
            tabs: workspace.get_tabs().list_open_tabs()?,
            overlay: Overlay::default(),
            operations: Vec::new(),
            tabs_to_close: Vec::new(),
            affects_unsaved_text: false,
        })
    }

    /// For operations that were computed from the files on disk. They pass by the editor, and each one fails unless its
    /// file is as it expects.
    pub(crate) fn from_operations(workspace: &Workspace, operations: Vec<Operation>) -> Self {
        Self {
            workspace: workspace.clone(),
            tabs: OpenTabs::default(),
            overlay: Overlay::default(),
            operations,
            tabs_to_close: Vec::new(),
            affects_unsaved_text: false,
        }
    }

    pub(crate) fn get_workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub(crate) fn list_operations(&self) -> &[Operation] {
        &self.operations
    }

    /// Whether it edits or moves a buffer that has unsaved changes.
    pub(crate) fn affects_unsaved_text(&self) -> bool {
        self.affects_unsaved_text
    }

    /// Lists the paths, as the editor has them, of the open files that it edits.
    pub(crate) fn list_edited_tab_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for operation in &self.operations {
            if matches!(operation, Operation::Edit(Edit { buffer: Some(_), .. })) {
                paths.extend(self.tabs.list_tabs_of(operation.get_path()).into_iter().map(|tab| tab.path));
            }
        }
        paths
    }

    /// Whether the content of every deleted file can be stored.
    pub(crate) fn is_undoable(&self) -> bool {
        let is_unstored = |operation: &Operation| {
            matches!(operation, Operation::Delete { node: Node::File { .. }, content: None, .. })
        };
        !self.operations.iter().any(is_unstored)
    }

    pub(super) fn into_parts(self) -> (Workspace, Vec<Operation>, Vec<OpenFile>) {
        (self.workspace, self.operations, self.tabs_to_close)
    }

    // Reading.

    fn find_source(&self, path: &CheckedPath) -> Result<Source> {
        Ok(match self.overlay.find_nearest(&path.to_absolute()) {
            None => Source::Disk { path: path.clone(), edit_index: None },
            Some((source, rest)) if rest.is_empty() => source.clone(),
            Some((Source::Disk { path: directory, .. }, rest)) => {
                // `path` itself was checked with its type, so either type will do for its earlier name.
                let check_as =
                    |is_directory| self.workspace.get_policy().check_descendant(directory, &rest, is_directory);
                let Some(path) = check_as(false).or_else(|| check_as(true)) else { bail!("{path} is denied.") };
                Source::Disk { path, edit_index: None }
            }
            Some(_) => Source::Absent,
        })
    }

    /// Returns the entry at `path` with its size in bytes, or `None` if there is none.
    pub(crate) fn read_node_and_size(&self, path: &CheckedPath) -> Result<Option<(Node, u64)>> {
        match self.find_source(path)? {
            Source::Absent => Ok(None),
            Source::Created { operation_index } => match &self.operations[operation_index] {
                Operation::Create { node, content, .. } => Ok(Some((node.clone(), content.len() as u64))),
                _ => Ok(None),
            },
            Source::Disk { path: disk_path, .. } => match disk::read_node(&disk_path) {
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                    Ok(None)
                }
                outcome => outcome.map(Some).with_path_context(path),
            },
        }
    }

    pub(crate) fn read_node(&self, path: &CheckedPath) -> Result<Option<Node>> {
        Ok(self.read_node_and_size(path)?.map(|(node, _)| node))
    }

    /// Returns the name of each entry of `directory`, and whether it is a directory. Reads at most `max_count` of them
    /// from the disk.
    pub(crate) fn list_children(&self, directory: &CheckedPath, max_count: usize) -> Result<BTreeMap<String, bool>> {
        let mut children = match self.find_source(directory)? {
            Source::Disk { path, .. } => disk::list_children(&path, max_count).with_path_context(directory)?,
            Source::Absent | Source::Created { .. } => BTreeMap::new(),
        };
        for (name, source) in self.overlay.list_children(&directory.to_absolute()) {
            match source {
                Source::Absent => children.remove(&name),
                Source::Disk { path, .. } => children.insert(name, disk::is_directory(path)),
                Source::Created { operation_index } => {
                    let operation = &self.operations[*operation_index];
                    children.insert(name, matches!(operation, Operation::Create { node: Node::Directory { .. }, .. }))
                }
            };
        }
        Ok(children)
    }

    pub(crate) fn is_empty_directory(&self, path: &CheckedPath) -> Result<bool> {
        // Each operation removes at most one entry, so one more than that is enough to find a remaining one.
        let max_count = self.operations.len() + 1;
        Ok(matches!(self.read_node(path)?, Some(Node::Directory { .. }))
            && self.list_children(path, max_count)?.is_empty())
    }

    /// Returns the content of the file at `path`, which is the text of its buffer if that has unsaved changes.
    pub(crate) fn load_file(&self, path: &CheckedPath) -> Result<FileContent> {
        let operation_index = match self.find_source(path)? {
            Source::Absent => bail!("{path} does not exist."),
            Source::Created { operation_index } | Source::Disk { edit_index: Some(operation_index), .. } => {
                operation_index
            }
            Source::Disk { path, edit_index: None } => {
                let open_files = self.tabs.list_tabs_of(&path);
                return FileContent::load_file(self.workspace.get_tabs(), path, &open_files);
            }
        };
        let (_, _, content) = self.operations[operation_index].to_step();
        Ok(FileContent::from_content(path.clone(), content))
    }

    /// Returns the bytes of the file at `path`, even if its buffer has unsaved changes.
    pub(super) fn read_content(&self, path: &CheckedPath) -> Result<Content> {
        match self.find_source(path)? {
            Source::Disk { path: disk_path, edit_index: None } => {
                Ok(Content::new(disk::read_file(&disk_path).with_path_context(path)?.0))
            }
            _ => Ok(self.load_file(path)?.to_content()),
        }
    }

    /// Returns the bytes that the disk has for the file at `path`, without any edit. They are empty if it has none.
    pub(crate) fn read_saved_content(&self, path: &CheckedPath) -> Vec<u8> {
        let Ok(Source::Disk { path: disk_path, .. }) = self.find_source(path) else { return Vec::new() };
        disk::read_file(&disk_path).map_or_default(|(bytes, _)| bytes)
    }

    /// Fails for a binary file, and for a file that cannot be edited.
    pub(crate) fn load_document(&self, path: &CheckedPath) -> Result<Document> {
        let mut file = self.load_file(path)?;
        self.prepare_for_editing(path, &mut file)?;
        file.into_document(path)
    }

    fn prepare_for_editing(&self, path: &CheckedPath, file: &mut FileContent) -> Result<()> {
        let Source::Disk { path: disk_path, edit_index: None } = self.find_source(path)? else { return Ok(()) };
        if disk::read_metadata(&disk_path).is_ok_and(|metadata| metadata.permissions().readonly()) {
            bail!("{path} is read-only.");
        }
        if let FileContent::Text(document) = file
            && let Some(tab) = self.tabs.list_tabs_of(&disk_path).first()
        {
            document.attach_to_tab(self.workspace.get_tabs(), tab)?;
        }
        Ok(())
    }

    // Adding operations.

    /// Replaces the text of `document`, which is the file at `path`. Its encoding and line endings are kept.
    pub(crate) fn edit_text(&mut self, path: &CheckedPath, document: Document, text: &str) -> Result<()> {
        let bytes = match document.get_saved_bytes() {
            Some(bytes) => encode_edited_text(bytes, text)
                .map_err(|problem| ToolError(format!("{path} was not edited. {problem}")))?,
            None => text.into(),
        };
        self.edit_content(path, FileContent::Text(document), Content::new(bytes))
    }

    /// Replaces the content of `file`, which [`Self::load_file`] returned for `path`. Several edits of one file become
    /// one operation.
    pub(crate) fn edit_content(&mut self, path: &CheckedPath, mut file: FileContent, content: Content) -> Result<()> {
        self.prepare_for_editing(path, &mut file)?;
        match self.find_source(path)? {
            Source::Absent => bail!("{path} does not exist."),
            Source::Created { operation_index } | Source::Disk { edit_index: Some(operation_index), .. } => {
                if let Operation::Create { content: after, .. } | Operation::Edit(Edit { after, .. }) =
                    &mut self.operations[operation_index]
                {
                    *after = content;
                }
            }
            Source::Disk { path: disk_path, edit_index: None } => {
                // An editor cannot write binary content. It reloads the file instead.
                let buffer = file.get_buffer().filter(|buffer| buffer.is_unsaved || FileContent::is_text(&content));
                let edit = Edit { path: path.clone(), before: file.to_content(), after: content, buffer };
                self.affects_unsaved_text |= edit.is_unsaved();
                let source = Source::Disk { path: disk_path, edit_index: Some(self.operations.len()) };
                self.overlay.set_source(path.to_absolute(), source);
                self.operations.push(Operation::Edit(edit));
            }
        }
        Ok(())
    }

    /// Also creates the missing ancestors of `path`.
    pub(crate) fn create_entry(&mut self, path: &CheckedPath, node: Node, content: Content) -> Result<()> {
        if self.is_occupied(path)? {
            bail!("{path} already exists.");
        }
        self.create_ancestors(path)?;
        self.add_creation(path.clone(), node, content);
        Ok(())
    }

    /// Whether there is an entry at `path`, or an unsaved buffer that would be saved there.
    pub(crate) fn is_occupied(&self, path: &CheckedPath) -> Result<bool> {
        let Source::Disk { path: disk_path, .. } = self.find_source(path)? else {
            return Ok(self.read_node(path)?.is_some());
        };
        match self.read_node(path)? {
            None => Ok(self.tabs.has_unsaved_tab_within(&disk_path)),
            Some(Node::Symlink { .. }) => Ok(true),
            Some(_) => {
                // A case-insensitive disk also finds an entry that is being removed under another spelling.
                let spelling = resolve_links_or_keep(&disk_path.to_absolute());
                let is_removed = matches!(self.overlay.find_nearest(&spelling), Some((Source::Absent, _)));
                Ok(spelling == disk_path.to_absolute() || !is_removed)
            }
        }
    }

    fn create_ancestors(&mut self, path: &CheckedPath) -> Result<()> {
        let mut missing_directories = Vec::new();
        for directory in path.list_ancestors().rev() {
            match self.read_node(&directory)? {
                None => missing_directories.push(directory),
                Some(Node::Directory { .. }) => break,
                Some(_) => bail!("{directory} is not a folder."),
            }
        }
        for directory in missing_directories.into_iter().rev() {
            self.add_creation(directory, Node::Directory { mode: None }, Content::default());
        }
        Ok(())
    }

    fn add_creation(&mut self, path: CheckedPath, node: Node, content: Content) {
        self.overlay.set_source(path.to_absolute(), Source::Created { operation_index: self.operations.len() });
        self.operations.push(Operation::Create { path, node, content });
    }

    /// Fails if deleting `path` would close a tab that has unsaved changes.
    pub(crate) fn check_no_unsaved_tab(&self, path: &CheckedPath) -> Result<()> {
        if let Source::Disk { path: disk_path, .. } = self.find_source(path)?
            && self.tabs.has_unsaved_tab_within(&disk_path)
        {
            bail!("{path} has unsaved changes in the editor, so it was not deleted. The user has to save or close it.");
        }
        Ok(())
    }

    /// Deletes a file, a link or an empty directory. `content` is a file's bytes; without them it cannot be restored.
    pub(crate) fn delete_entry(&mut self, path: &CheckedPath, node: Node, content: Option<Content>) -> Result<()> {
        if !node.is_directory()
            && let Source::Disk { path: disk_path, .. } = self.find_source(path)?
        {
            self.check_no_unsaved_tab(path)?;
            self.tabs_to_close.extend(self.tabs.list_tabs_within(&disk_path).map(|(tab, _)| tab.clone()));
        }
        self.overlay.remove_subtree(&path.to_absolute());
        self.operations.push(Operation::Delete { path: path.clone(), node, content });
        Ok(())
    }

    /// Also creates the missing ancestors of `to`. The caller has checked the descendants of `from`.
    pub(super) fn move_entry(&mut self, from: &CheckedPath, to: &CheckedPath) -> Result<()> {
        if self.is_occupied(to)? && !disk::is_other_spelling(from, to) {
            bail!("{to} already exists, and `move` never overwrites.");
        }
        if to.to_absolute().starts_with(from.to_absolute()) {
            bail!("{from} cannot move into itself.");
        }
        let source = self.find_source(from)?;
        self.create_ancestors(to)?;
        if let Source::Disk { path: disk_path, .. } = &source {
            self.affects_unsaved_text |= self.tabs.has_unsaved_tab_within(disk_path);
        }
        self.overlay.move_subtree(&from.to_absolute(), &to.to_absolute(), source);
        self.operations.push(Operation::Move { from: from.clone(), to: to.clone() });
        Ok(())
    }

    pub(crate) fn set_directory_mode(&mut self, path: &CheckedPath, old_mode: u32, new_mode: u32) {
        self.operations.push(Operation::SetMode { path: path.clone(), old_mode, new_mode });
    }
}
