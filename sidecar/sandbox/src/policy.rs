//! The paths that a confined command may use. Every other path is hidden.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Component, Path, PathBuf},
};

/// The limit of Linux for one path.
const MAX_LINK_COUNT: usize = 40;

const SYSTEM_DIRECTORIES: &[&str] = if cfg!(target_os = "macos") {
    &[
        "/Applications/Xcode.app",
        "/Library/Apple",
        "/Library/Developer",
        "/Library/Frameworks",
        "/Library/Java",
        "/Library/Preferences",
        "/System/Library",
        "/System/Volumes/Preboot",
        "/bin",
        "/etc",
        "/nix/store",
        "/opt",
        "/sbin",
        "/usr",
        "/var/db/timezone",
        "/var/select",
    ]
} else {
    &[
        "/bin",
        "/etc",
        "/gnu/store",
        "/lib",
        "/lib32",
        "/lib64",
        "/nix/store",
        "/opt",
        "/run/current-system",
        "/sbin",
        "/snap",
        "/sys",
        "/usr",
    ]
};

/// The user `root` owns these, and so could read them without any capability.
const SYSTEM_SECRETS: [&str; 11] = [
    "/etc/NetworkManager/system-connections",
    "/etc/apt/auth.conf.d",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/krb5.keytab",
    "/etc/letsencrypt",
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/ssh",
    "/etc/ssl/private",
    "/etc/wireguard",
];

/// In rising order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Read,
    /// For a package cache: writes succeed where the system can discard them afterwards, and fail elsewhere.
    CopyOnWrite,
    Write,
}

/// All its paths are absolute. Only the keys of `links` end in a symbolic link, and no path passes through one.
#[derive(Debug, Default)]
pub struct SandboxPolicy {
    /// Confined commands may have changed anything in these, so no link in them is trusted.
    untrusted_directories: Vec<PathBuf>,
    allowed_paths: BTreeMap<PathBuf, Access>,
    /// The links through which the allowed paths were named, with their targets.
    links: BTreeMap<PathBuf, PathBuf>,
    read_only_paths: BTreeSet<PathBuf>,
    hidden_paths: BTreeSet<PathBuf>,
    home_directory: Option<PathBuf>,
}

impl SandboxPolicy {
    /// Allows reading the system's programs and libraries. `untrusted_directories` are those that any confined command
    /// may write, under this policy or another.
    pub fn new(untrusted_directories: Vec<PathBuf>, home_directory: Option<&Path>) -> Self {
        let mut policy = Self { untrusted_directories, ..Self::default() };
        policy.home_directory = home_directory.and_then(|home| policy.record_links(home));
        for directory in SYSTEM_DIRECTORIES {
            policy.allow_path(directory.as_ref(), Access::Read);
        }
        policy.hidden_paths.extend(SYSTEM_SECRETS.map(PathBuf::from));
        policy
    }

    /// Allows the target of `path` and its descendants, and returns that target. Does nothing and returns `None` if
    /// `path` does not exist, or passes through a link that is not trusted.
    pub fn allow_path(&mut self, path: &Path, access: Access) -> Option<PathBuf> {
        let target = self.record_links(path)?;
        let current_access = self.allowed_paths.entry(target.clone()).or_insert(access);
        *current_access = access.max(*current_access);
        Some(target)
    }

    /// The entry at `path` cannot be changed or removed, and its ancestors cannot be renamed.
    pub fn make_read_only(&mut self, path: PathBuf) {
        self.read_only_paths.insert(path);
    }

    /// Like [`Self::make_read_only`], and it cannot be read either. A hidden directory appears to be empty.
    pub fn hide_path(&mut self, path: PathBuf) {
        self.hidden_paths.insert(path);
    }

    pub(crate) fn get_home_directory(&self) -> Option<&Path> {
        self.home_directory.as_deref()
    }

    pub(crate) fn is_untrusted(&self, path: &Path) -> bool {
        self.untrusted_directories.iter().any(|directory| path.starts_with(directory))
    }

    /// Returns the target of `path`, and makes the links that lead there visible.
    pub(crate) fn record_links(&mut self, path: &Path) -> Option<PathBuf> {
        let mut links = Vec::new();
        let target = resolve_links(PathBuf::new(), path, &mut links).filter(|_| path.is_absolute())?;
        if links.iter().any(|(link, _)| self.is_untrusted(link)) {
            return None;
        }
        self.links.extend(links);
        Some(target)
    }
}

/// What the backends read.
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
impl SandboxPolicy {
    /// Each directory precedes its descendants.
    pub(crate) fn list_allowed_paths(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.allowed_paths.iter().map(|(path, access)| (path.as_path(), *access))
    }

    pub(crate) fn get_links(&self) -> &BTreeMap<PathBuf, PathBuf> {
        &self.links
    }

    pub(crate) fn get_read_only_paths(&self) -> &BTreeSet<PathBuf> {
        &self.read_only_paths
    }

    pub(crate) fn get_hidden_paths(&self) -> &BTreeSet<PathBuf> {
        &self.hidden_paths
    }

    /// Lists the directories beneath `writable_directory` that contain a hidden or a read-only path. Renaming one could
    /// give a file a path that the next policy does not hide.
    pub(crate) fn list_pinned_directories(&self, writable_directory: &Path) -> BTreeSet<&Path> {
        let ancestors = self.hidden_paths.iter().chain(&self.read_only_paths).flat_map(|path| path.ancestors().skip(1));
        ancestors
            .filter(|ancestor| ancestor.starts_with(writable_directory) && *ancestor != writable_directory)
            .collect()
    }
}

/// Resolves `path` from `directory`, and appends each link on the way to `links`. Returns `None` if it does not exist.
fn resolve_links(directory: PathBuf, path: &Path, links: &mut Vec<(PathBuf, PathBuf)>) -> Option<PathBuf> {
    let mut resolved_path = directory;
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => {
                resolved_path.pop();
            }
            _ => resolved_path.push(component),
        }
        if resolved_path.symlink_metadata().ok()?.is_symlink() {
            let target = resolved_path.read_link().ok().filter(|_| links.len() < MAX_LINK_COUNT)?;
            links.push((resolved_path.clone(), target.clone()));
            resolved_path.pop();
            resolved_path = resolve_links(resolved_path, &target, links)?;
        }
    }
    Some(resolved_path)
}
