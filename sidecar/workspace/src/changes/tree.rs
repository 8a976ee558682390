//! Moving and deleting a file or a whole directory.

use echo_store::Content;

use crate::{
    changes::change_set::ChangeSet,
    content::disk::{MAX_FILE_BYTES, Node},
    error::{Result, bail},
    policy::access::CheckedPath,
};

/// The most entries that one call may move or delete.
const MAX_ENTRIES: usize = 20_000;
/// The most content that one deletion may put in the journal.
const MAX_DELETED_BYTES: u64 = 128 << 20;

/// Each entry is opened from its root, so the time grows with the square of the depth.
const MAX_DEPTH: usize = 100;

struct TreeEntry {
    path: CheckedPath,
    node: Node,
    size: u64,
}

/// Adds the move to `changes`. Returns each source path with its destination. Fails if one of them is denied.
pub(crate) fn move_tree(
    changes: &mut ChangeSet,
    from: &CheckedPath,
    to: &CheckedPath,
) -> Result<Vec<[CheckedPath; 2]>> {
    let policy = changes.get_workspace().get_policy();
    let mut moved_paths = Vec::new();
    for (path, is_directory) in list_entries(changes, from)? {
        let rest = path.get_workspace_path().strip_directory(from.get_workspace_path()).unwrap_or_default();
        match policy.check_descendant(to, rest, is_directory) {
            Some(destination) => moved_paths.push([path, destination]),
            None => bail!("The move would put a file at a denied path under {to}."),
        }
    }
    changes.move_entry(from, to)?;
    Ok(moved_paths)
}

/// Adds the deletion to `changes`, and returns the total size of the files. Fails if `path` contains a denied file, or
/// one with unsaved changes.
pub(crate) fn delete_tree(changes: &mut ChangeSet, path: &CheckedPath) -> Result<u64> {
    let mut entries = Vec::new();
    for (path, _) in list_entries(changes, path)? {
        let Some((node, size)) = changes.read_node_and_size(&path)? else { bail!("{path} does not exist.") };
        entries.push(TreeEntry { path, node, size });
    }
    changes.check_no_unsaved_tab(path)?;
    let byte_count: u64 = entries.iter().map(|entry| entry.size).sum();
    let is_undoable = byte_count <= MAX_DELETED_BYTES && entries.iter().all(|entry| entry.size <= MAX_FILE_BYTES);
    // All files come first, so that they are deleted in one batch. Each directory comes after its subdirectories.
    entries.reverse();
    entries.sort_by_key(|entry| entry.node.is_directory());
    let read_content = |entry: &TreeEntry| match entry.node {
        Node::File { .. } if is_undoable => changes.read_content(&entry.path).map(Some),
        _ => Ok(None),
    };
    let contents: Vec<Option<Content>> = entries.iter().map(read_content).collect::<Result<_>>()?;
    for (entry, content) in entries.into_iter().zip(contents) {
        changes.delete_entry(&entry.path, entry.node, content)?;
    }
    Ok(byte_count)
}

/// Lists `top_path` and its descendants, each directory before its contents, with whether each is a directory. A
/// descendant may be a socket or a pipe. Fails if one of them is denied.
fn list_entries(changes: &ChangeSet, top_path: &CheckedPath) -> Result<Vec<(CheckedPath, bool)>> {
    let Some(top_node) = changes.read_node(top_path)? else { bail!("{top_path} does not exist.") };
    let mut entries = Vec::new();
    let mut pending_paths = vec![(top_path.clone(), top_node.is_directory(), 0)];
    while let Some((path, is_directory, depth)) = pending_paths.pop() {
        if depth > MAX_DEPTH {
            bail!("{top_path} is more than {MAX_DEPTH} folders deep. Use `run` for it.");
        }
        if is_directory {
            for (name, is_directory) in changes.list_children(&path, MAX_ENTRIES + 1)?.into_iter().rev() {
                match changes.get_workspace().get_policy().check_descendant(&path, &name, is_directory) {
                    Some(child) => pending_paths.push((child, is_directory, depth + 1)),
                    None => bail!("{top_path} holds a denied file, which cannot be moved or deleted along with it."),
                }
            }
        }
        entries.push((path, is_directory));
        if entries.len() + pending_paths.len() > MAX_ENTRIES {
            bail!("{top_path} holds more than {MAX_ENTRIES} entries. Use `run` for it.");
        }
    }
    Ok(entries)
}
