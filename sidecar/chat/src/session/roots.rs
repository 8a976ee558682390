//! Matching a session's stored roots to directories, also after one was renamed.

use std::path::{Path, PathBuf};

use echo_store::records::SessionStateRecord;
use echo_workspace::{DirectoryIdentity, Folder, Roots};

pub(super) fn read_unique_identity(directory: &Path) -> Option<String> {
    let identity = DirectoryIdentity::read_identity(directory).filter(DirectoryIdentity::is_unique)?;
    Some(identity.to_string())
}

/// Identifies the set of open directories under any names. Returns `None` if their file systems do not allow that.
pub(super) fn read_workspace_identity(roots: &Roots) -> Option<String> {
    let identities = roots.list_numbered_directories().map(|(_, directory)| read_unique_identity(directory));
    let mut identities: Vec<_> = identities.collect::<Option<_>>()?;
    identities.sort_unstable();
    (!identities.is_empty()).then(|| identities.join(" "))
}

fn list_directories(folders: &[Folder]) -> Vec<PathBuf> {
    let roots = Roots::new(Vec::new(), folders);
    roots.list_numbered_directories().map(|(_, directory)| directory.to_owned()).collect()
}

/// Returns the `N` of the `root-N` that `directory` is in the session, by its path or else by its identity.
fn find_root_number(state: &SessionStateRecord, directory: &Path) -> Option<usize> {
    match state.root_table.iter().position(|path| path == directory) {
        Some(index) => Some(index + 1),
        None => state.root_numbers.get(&read_unique_identity(directory)?).copied(),
    }
}

/// Returns the `N` of each of the session's `root-N` that is among `folders`.
pub(crate) fn list_known_roots(state: &SessionStateRecord, folders: &[Folder]) -> Vec<usize> {
    list_directories(folders).iter().filter_map(|directory| find_root_number(state, directory)).collect()
}

/// Returns the session's root table, with the new path of each of `folders` that was renamed.
pub(super) fn relocate_roots(state: &SessionStateRecord, folders: &[Folder]) -> Vec<PathBuf> {
    let mut table = state.root_table.clone();
    for directory in list_directories(folders) {
        if let Some(path) = find_root_number(state, &directory).and_then(|number| table.get_mut(number.checked_sub(1)?))
        {
            *path = directory;
        }
    }
    table
}

/// If the session's only root no longer exists, returns the only one of `folders`. A directory that was moved to
/// another disk has no identity in common with its old self.
pub(super) fn find_substitute_root(state: &SessionStateRecord, folders: &[Folder]) -> Option<PathBuf> {
    match (&state.root_table[..], &list_directories(folders)[..]) {
        ([old_directory], [directory]) if !old_directory.exists() => Some(directory.clone()),
        _ => None,
    }
}

/// Whether one of `folders` is a root of the session that has been moved.
pub(super) fn has_moved_root(state: &SessionStateRecord, folders: &[Folder]) -> bool {
    relocate_roots(state, folders) != state.root_table || find_substitute_root(state, folders).is_some()
}
