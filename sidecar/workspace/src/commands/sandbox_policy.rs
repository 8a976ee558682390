//! Translating the access policy into the paths that one sandboxed command may use.

use std::{
    collections::HashSet,
    env, fs,
    path::{Path, PathBuf},
};

use echo_process::Variables;
use echo_sandbox::{Access, SandboxPolicy, allow_toolchains};

use super::git_visibility::GitVisibility;
use crate::{
    index::snapshot::{OpaqueEntry, Snapshot},
    paths::{
        links::resolve_links_or_keep,
        relative_path::{split_components, split_path},
    },
    policy::access::AccessPolicy,
    workspace::Workspace,
};

/// A file in one of these was downloaded from a registry. Packages ship certificate authorities and keys for tests.
const PACKAGE_DIRECTORIES: [&str; 2] = ["node_modules", "site-packages"];
/// At the top of a toolchain or a package cache. Builds need them, so each is hidden only if it has a credential.
const TOOLCHAIN_CONFIGURATIONS: [&str; 2] = ["config", "config.toml"];

/// What confines one command.
pub(crate) struct Confinement<'a> {
    /// One for each shared root, from just before the command.
    pub(crate) snapshots: &'a [Snapshot],
    /// In plan mode, nothing but the temporary directory is writable.
    pub(crate) is_read_only: bool,
    /// Further entries in the roots that the command must not change.
    pub(crate) read_only_paths: HashSet<PathBuf>,
}

impl Confinement<'_> {
    pub(super) fn build_policy(
        &self,
        workspace: &Workspace,
        variables: &Variables,
        git_visibility: &GitVisibility,
    ) -> SandboxPolicy {
        let access_policy = workspace.get_policy();
        let settings = &access_policy.get_settings().sandbox;
        let mut untrusted_directories = workspace.get_roots().list_open_directories();
        untrusted_directories.extend(settings.writable_paths.iter().map(|path| resolve_links_or_keep(path)));
        let mut policy = SandboxPolicy::new(untrusted_directories, env::home_dir().as_deref());
        let write_access = if self.is_read_only { Access::Read } else { Access::Write };

        let mut virtual_environments = Vec::new();
        for snapshot in self.snapshots {
            let root = snapshot.get_root();
            for path in root.list_path_aliases() {
                policy.allow_path(path, write_access);
            }
            for entry in snapshot.list_opaque_entries() {
                if entry.relative_path == ".git" && git_visibility.is_readable(access_policy, root) {
                    policy.hide_path(entry.absolute_path.join("FETCH_HEAD"));
                    policy.make_read_only(entry.absolute_path);
                } else if has_misleading_name(&entry) {
                    virtual_environments.push(entry.absolute_path.clone());
                    policy.make_read_only(entry.absolute_path);
                } else if !(entry.absolute_path.is_file() && is_package_certificate(&entry.relative_path)) {
                    policy.hide_path(entry.absolute_path);
                }
            }
            virtual_environments.extend(snapshot.list_directories_with("pyvenv.cfg"));
        }
        for (paths, access) in [(&settings.readable_paths, Access::Read), (&settings.writable_paths, write_access)] {
            for path in paths {
                allow_configured_path(&mut policy, access_policy, path, access);
            }
        }
        let toolchains = allow_toolchains(&mut policy, variables, &virtual_environments);
        for directory in toolchains.installations.difference(&toolchains.program_directories) {
            hide_toolchain_credentials(&mut policy, access_policy, directory);
        }
        for directory in &toolchains.program_directories {
            hide_denied_descendants(&mut policy, access_policy, directory);
        }
        for path in access_policy.list_private_paths() {
            policy.hide_path(path.clone());
        }
        for path in self.read_only_paths.iter().cloned().chain(list_editor_directories(workspace)) {
            policy.make_read_only(path);
        }
        policy
    }
}

/// Whether a denied entry is a virtual environment, or the `.git` file that has the path of a submodule's repository.
fn has_misleading_name(entry: &OpaqueEntry) -> bool {
    match split_path(&entry.relative_path).1 {
        ".env" => entry.absolute_path.join("pyvenv.cfg").is_file(),
        ".git" => entry.absolute_path.is_file(),
        _ => false,
    }
}

fn is_package_certificate(path: &str) -> bool {
    (path.ends_with(".pem") || path.ends_with(".key"))
        && split_components(path).any(|name| PACKAGE_DIRECTORIES.contains(&name))
}

fn allow_configured_path(policy: &mut SandboxPolicy, access_policy: &AccessPolicy, path: &Path, access: Access) {
    let Some(target) = policy.allow_path(path, access) else { return };
    if target.is_file() && access_policy.is_confidential(&target) {
        policy.hide_path(target.clone());
    }
    hide_denied_descendants(policy, access_policy, &target);
}

fn hide_denied_descendants(policy: &mut SandboxPolicy, access_policy: &AccessPolicy, directory: &Path) {
    for denied_path in access_policy.list_denied_descendants(directory, usize::MAX) {
        policy.hide_path(denied_path);
    }
}

/// Credentials, such as Cargo's, are at the top of such a directory. Beneath it are only downloaded packages.
fn hide_toolchain_credentials(policy: &mut SandboxPolicy, access_policy: &AccessPolicy, directory: &Path) {
    // Homebrew and pyenv are git checkouts, and run git to find their version.
    for path in access_policy.list_denied_descendants(directory, 1).into_iter().filter(|path| !path.ends_with(".git")) {
        policy.hide_path(path);
    }
    for path in TOOLCHAIN_CONFIGURATIONS.map(|name| directory.join(name)) {
        if path.is_file() && fs::read_to_string(&path).is_ok_and(|text| echo_sandbox::has_credential(&text)) {
            policy.hide_path(path);
        }
    }
}

/// Sublime runs a plugin as soon as its file changes, which is before the change could be put back.
fn list_editor_directories(workspace: &Workspace) -> Vec<PathBuf> {
    let mut directories = workspace.get_policy().list_package_directories();
    let mut roots = workspace.get_roots().list_open_directories();
    roots.retain(|root| directories.iter().any(|directory| root.starts_with(directory)));
    directories.extend(roots);
    directories
}
