//! The deletion of one file or directory.

use std::fmt::Write;

use echo_store::Content;
use sha2::{Digest, Sha256};

use crate::{
    changes::{change_set::ChangeSet, operation::Operation, tree::delete_tree},
    content::disk::Node,
    error::Result,
    policy::access::CheckedPath,
    text::{
        diff::LineDiff,
        encoding::decode_text,
        format::{format_count, truncate_end},
    },
};

const PREVIEW_LINES: usize = 200;

pub(super) struct Deletion {
    path: CheckedPath,
    /// The entry and its descendants, parents first.
    deleted_paths: Vec<CheckedPath>,
    is_directory: bool,
    file_count: usize,
    /// The size of the files, if they are too large for the undo journal.
    unstored_byte_count: Option<u64>,
    /// Distinguishes this deletion from one that has the same dialog but would destroy different content.
    fingerprint: String,
    preview: String,
}

impl Deletion {
    pub(super) fn add_to(changes: &mut ChangeSet, path: CheckedPath) -> Result<Self> {
        let first_index = changes.list_operations().len();
        let byte_count = delete_tree(changes, &path)?;
        let operations = &changes.list_operations()[first_index..];
        let mut deleted_paths = Vec::new();
        let mut file_count = 0;
        let mut unstored_byte_count = None;
        let mut hasher = Sha256::new_with_prefix(byte_count.to_le_bytes());
        for operation in operations {
            let Operation::Delete { path, node, content } = operation else { continue };
            deleted_paths.push(path.clone());
            file_count += usize::from(!node.is_directory());
            if matches!(node, Node::File { .. }) && content.is_none() {
                unstored_byte_count = Some(byte_count);
            }
            hasher.update(content.as_deref().unwrap_or_default());
        }
        deleted_paths.sort_by_cached_key(CheckedPath::to_absolute);
        let listing: String =
            deleted_paths.iter().map(|path| path.get_workspace_path().format_label() + "\n").collect();
        hasher.update(&listing);

        let is_directory = operations.last().is_some_and(Operation::is_on_directory);
        let text = get_single_content(operations).and_then(|content| decode_text(content));
        let preview = format_removal_preview(text.as_deref().filter(|text| !text.is_empty()).unwrap_or(&listing));
        let fingerprint = hex::encode(hasher.finalize());
        Ok(Self { path, deleted_paths, is_directory, file_count, unstored_byte_count, fingerprint, preview })
    }

    pub(super) fn add_again(self, changes: &mut ChangeSet) -> Result<Self> {
        let path = changes.get_workspace().get_policy().check_existing_entry(&self.path.to_requested_path())?;
        Self::add_to(changes, path)
    }

    pub(super) fn get_path(&self) -> &CheckedPath {
        &self.path
    }

    pub(super) fn list_deleted_paths(&self) -> &[CheckedPath] {
        &self.deleted_paths
    }

    pub(super) fn get_fingerprint(&self) -> &str {
        &self.fingerprint
    }

    pub(super) fn get_preview(&self) -> &str {
        &self.preview
    }

    pub(super) fn format_file_count(&self) -> String {
        format_count(self.file_count, "file", "files")
    }

    pub(super) fn format_title(&self) -> String {
        if self.is_directory {
            return format!("Delete the folder {} ({})", self.path.format_label(), self.format_file_count());
        }
        format!("Delete {}", self.path.format_label())
    }

    pub(super) fn format_size_warning(&self) -> Option<String> {
        let mebibytes = self.unstored_byte_count? >> 20;
        Some(format!("This is too large for the undo journal ({mebibytes} MiB). It cannot be undone."))
    }
}

fn get_single_content(operations: &[Operation]) -> Option<&Content> {
    match operations {
        [Operation::Delete { content, .. }] => content.as_ref(),
        _ => None,
    }
}

fn format_removal_preview(text: &str) -> String {
    let preview_text: String =
        text.lines().take(PREVIEW_LINES).map(|line| format!("{}\n", truncate_end(line, 500))).collect();
    let (mut preview, _) = LineDiff::new(&preview_text, "").format_unified();
    if let omitted_count @ 1.. = text.lines().count().saturating_sub(PREVIEW_LINES) {
        writeln!(preview, "-… and {omitted_count} more lines").ok();
    }
    preview
}
