//! The file system that a command sees, as a list of mounts. Nothing here mounts anything.

use std::{
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::policy::{Access, SandboxPolicy};

/// In the home directory. Many tools fail if they cannot write these, so each chat has its own.
const PRIVATE_HOME_DIRECTORIES: [&str; 2] = [".cache", ".npm"];

#[derive(Serialize, Deserialize)]
pub(super) enum Source {
    /// An empty, read-only directory.
    Empty,
    /// The subdirectory of the chat's directory that has this name.
    Private(String),
    ReadOnly,
    CopyOnWrite,
    /// Has the descendants that cannot be renamed, innermost first.
    Writable(Vec<OsString>),
}

impl Source {
    /// Returns the access that it gives to the real files at its path, or `None` if it hides them.
    fn get_access(&self) -> Option<Access> {
        match self {
            Self::Empty | Self::Private(_) => None,
            Self::ReadOnly => Some(Access::Read),
            Self::CopyOnWrite => Some(Access::CopyOnWrite),
            Self::Writable(_) => Some(Access::Write),
        }
    }
}

/// The lists are applied in the order of the fields.
#[derive(Serialize, Deserialize)]
pub(super) struct Layout {
    pub(super) chat_directory: OsString,
    /// Each directory precedes its descendants.
    pub(super) mounts: Vec<(OsString, Source)>,
    /// Each link with its target.
    pub(super) links: Vec<(OsString, OsString)>,
    pub(super) read_only_paths: Vec<OsString>,
    pub(super) hidden_paths: Vec<OsString>,
}

impl Layout {
    pub(super) fn new(policy: &SandboxPolicy, chat_directory: &Path) -> Self {
        let mounts = remove_covered_mounts(list_mounts(policy));
        let is_visible = |path: &&PathBuf| find_access(&mounts, path).is_some();
        let sockets = list_bound_sockets();
        let hidden_paths =
            policy.get_hidden_paths().iter().chain(&sockets).filter(is_visible).map(Into::into).collect();
        let read_only_paths = policy.get_read_only_paths().iter().filter(is_visible).map(Into::into).collect();
        let missing_links = policy.get_links().iter().filter(|(link, _)| !is_visible(link));
        Self {
            chat_directory: chat_directory.into(),
            links: missing_links.map(|(link, target)| (link.into(), target.into())).collect(),
            mounts: mounts.into_iter().map(|(path, source)| (path.into(), source)).collect(),
            read_only_paths,
            hidden_paths,
        }
    }
}

fn list_mounts(policy: &SandboxPolicy) -> Vec<(PathBuf, Source)> {
    let mut mounts = Vec::from(["/tmp", "/var/tmp"].map(|path| (path.into(), Source::Private("tmp".into()))));
    if let Some(home_directory) = policy.get_home_directory().filter(|home| home.parent().is_some()) {
        mounts.push((home_directory.to_owned(), Source::Empty));
        mounts.extend(PRIVATE_HOME_DIRECTORIES.map(|name| (home_directory.join(name), Source::Private(name.into()))));
    }
    for (path, access) in policy.list_allowed_paths() {
        let source = match access {
            Access::Read => Source::ReadOnly,
            Access::CopyOnWrite => Source::CopyOnWrite,
            Access::Write => {
                Source::Writable(policy.list_pinned_directories(path).into_iter().rev().map(Into::into).collect())
            }
        };
        mounts.push((path.to_owned(), source));
    }
    // The sort is stable, so at one path the policy's mount covers the default one.
    mounts.sort_by(|(left, _), (right, _)| left.cmp(right));
    mounts
}

/// Removes each mount whose ancestor already gives its access. Nothing within a writable directory is replaced.
fn remove_covered_mounts(mounts: Vec<(PathBuf, Source)>) -> Vec<(PathBuf, Source)> {
    let mut needed_mounts = Vec::new();
    for (path, source) in mounts {
        let is_covered = match (find_access(&needed_mounts, &path), source.get_access()) {
            (None, _) => false,
            (Some(inherited_access), Some(access)) => inherited_access >= access,
            (Some(inherited_access), None) => inherited_access == Access::Write,
        };
        if !is_covered {
            needed_mounts.push((path, source));
        }
    }
    needed_mounts
}

fn find_access(mounts: &[(PathBuf, Source)], path: &Path) -> Option<Access> {
    mounts.iter().rfind(|(directory, _)| path.starts_with(directory))?.1.get_access()
}

/// Lists the files of the Unix sockets on this machine. A read-only mount does not prevent a connection to one.
fn list_bound_sockets() -> Vec<PathBuf> {
    let table = fs::read("/proc/net/unix").unwrap_or_default();
    let mut paths = Vec::new();
    for row in table.split(|byte| *byte == b'\n') {
        // The path is the last column, and the others are numbers.
        if let Some(offset) = row.windows(2).position(|pair| pair == b" /") {
            paths.push(Path::new(OsStr::from_bytes(&row[offset + 1..])));
        }
    }
    paths.sort_unstable();
    paths.dedup();
    paths.into_iter().filter_map(|path| fs::canonicalize(path).ok()).collect()
}
