//! Decides which paths an agent may access. Only this module can construct a [`CheckedPath`].

use std::{
    fmt, fs,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use echo_redaction::Redactor;
use echo_settings::{Locations, PathGlobs, Settings, expand_home};
use unicode_normalization::UnicodeNormalization;

use crate::{
    error::{IoResultExt, Result, bail},
    paths::{
        links::{find_network_share, resolve_links, resolve_links_or_keep, starts_with_any_case, to_relative_path},
        relative_path::{is_absolute, join_path, split_path},
        workspace_path::{RootId, WorkspacePath},
    },
    policy::{
        deny_list::{DenyContext, is_protected},
        roots::{Root, Roots},
        shared_roots::SharedRoots,
        worker::{CopyMapping, WorkerPolicy},
    },
};

/// The subdirectory of the state directory that holds workers' git worktrees.
pub const WORKTREES_DIRECTORY: &str = "worktrees";
pub(crate) const INSTRUCTION_FILES: [&str; 2] = ["AGENTS.md", "rules.md"];

/// The shared roots under one snapshot of the settings.
#[derive(Clone)]
pub struct AccessPolicy {
    settings: Arc<Settings>,
    locations: Locations,
    roots: SharedRoots,
    /// echo's own settings and state, with links resolved. No setting can allow them.
    private_paths: Vec<PathBuf>,
    is_worker: bool,
    copy_mapping: Option<CopyMapping>,
}

/// A path that is in a shared root, contains no link and is not denied.
#[derive(Clone, Debug)]
pub(crate) struct CheckedPath {
    root: Arc<Root>,
    workspace_path: WorkspacePath,
    /// The relative path before its links were resolved.
    requested_path: String,
}

/// Decides which paths are protected. It resolves links once, for any number of paths.
pub(crate) struct Protection {
    /// The paths that are protected whatever their names are.
    targets: Vec<PathBuf>,
}

/// The result of looking up a path that the user typed.
#[derive(Debug, PartialEq, Eq)]
pub struct PathLookup {
    /// `None` if the path is outside the roots, or denied.
    pub workspace_path: Option<WorkspacePath>,
    pub exists: bool,
}

impl AccessPolicy {
    pub(crate) fn new(
        settings: Arc<Settings>,
        settings_path: &Path,
        locations: Locations,
        roots: Roots,
        worker_policy: Option<&WorkerPolicy>,
    ) -> Self {
        let is_worker = worker_policy.is_some();
        let roots = SharedRoots::new(roots, settings.share_workspace_folders && !is_worker);
        let mut private_paths = vec![resolve_links_or_keep(settings_path)];
        let state_directory = resolve_links_or_keep(&locations.state);
        // A worktree is inside the state directory. Its worker has no other root, so it reaches no other state.
        let is_worktree = |root: &Arc<Root>| root.get_path().starts_with(state_directory.join(WORKTREES_DIRECTORY));
        let is_isolated_worker = is_worker && roots.list_shared_roots().iter().all(is_worktree);
        if !is_isolated_worker {
            private_paths.push(state_directory);
        }
        let copy_mapping = worker_policy.and_then(|worker_policy| worker_policy.copy_mapping.clone());
        Self { settings, locations, roots, private_paths, is_worker, copy_mapping }
    }

    pub(crate) fn get_settings(&self) -> &Arc<Settings> {
        &self.settings
    }

    pub(crate) fn get_roots(&self) -> &SharedRoots {
        &self.roots
    }

    pub(crate) fn is_worker(&self) -> bool {
        self.is_worker
    }

    pub(crate) fn get_copy_mapping(&self) -> Option<&CopyMapping> {
        self.copy_mapping.as_ref()
    }

    /// Checks the target of `workspace_path`, following every link in it.
    pub(crate) fn check_path(&self, workspace_path: &WorkspacePath) -> Result<CheckedPath> {
        self.resolve_and_check(workspace_path, &workspace_path.path, "")
    }

    /// Checks the directory entry at `workspace_path`, without following it if it is a link.
    pub(crate) fn check_entry(&self, workspace_path: &WorkspacePath) -> Result<CheckedPath> {
        let (directory, name) = split_path(&workspace_path.path);
        if name.is_empty() {
            bail!("{workspace_path} is a workspace root. Name something in it.");
        }
        self.resolve_and_check(workspace_path, directory, name)
    }

    /// Checks an entry to move or delete. The result has the letter case of the disk, which is needed to find the
    /// entry's tabs and to restore it.
    pub(crate) fn check_existing_entry(&self, workspace_path: &WorkspacePath) -> Result<CheckedPath> {
        let entry = self.check_entry(workspace_path)?;
        if entry.to_absolute().is_symlink() { Ok(entry) } else { self.check_path(workspace_path) }
    }

    /// `workspace_path` consists of `prefix`, whose links are resolved, and `final_name`, which is kept as it is.
    fn resolve_and_check(&self, workspace_path: &WorkspacePath, prefix: &str, final_name: &str) -> Result<CheckedPath> {
        let root = self.roots.find_root(workspace_path.root)?;
        let is_directory = root.join_absolute(&workspace_path.path).is_dir();
        let check_not_denied = |path: &str| self.check_not_denied(root, path, is_directory, workspace_path);
        check_not_denied(&workspace_path.path)?;
        let target = resolve_links(&root.join_absolute(prefix)).with_path_context(workspace_path)?;
        let Some(resolved_prefix) = to_relative_path(&target, root.get_path()) else {
            bail!("{workspace_path} leads outside its workspace root, so it is refused.");
        };
        let path = join_path(&resolved_prefix, final_name);
        check_not_denied(&path)?;
        Ok(CheckedPath {
            root: Arc::clone(root),
            workspace_path: WorkspacePath { root: root.get_id(), path },
            requested_path: workspace_path.path.clone(),
        })
    }

    /// Checks a path from the history against the current settings. Its links were resolved when it was recorded, and
    /// `disk` follows none that has appeared since.
    pub(crate) fn check_recorded_path(
        &self,
        workspace_path: &WorkspacePath,
        is_directory: bool,
    ) -> Result<CheckedPath> {
        let root = self.roots.find_root(workspace_path.root)?;
        self.check_not_denied(root, &workspace_path.path, is_directory, workspace_path)?;
        Ok(CheckedPath::new(Arc::clone(root), workspace_path))
    }

    fn check_not_denied(&self, root: &Root, path: &str, is_directory: bool, label: &WorkspacePath) -> Result<()> {
        if self.is_denied(root, path, is_directory) {
            bail!("{label} is denied: it may hold secrets, or the user has excluded it.");
        }
        Ok(())
    }

    /// Checks an entry that was found under `directory` without following links. Returns `None` if it is denied.
    pub(crate) fn check_descendant(
        &self,
        directory: &CheckedPath,
        relative_path: &str,
        is_directory: bool,
    ) -> Option<CheckedPath> {
        let root = Arc::clone(&directory.root);
        let workspace_path = directory.workspace_path.join_path(relative_path);
        let requested_path = join_path(&directory.requested_path, relative_path);
        if [&workspace_path.path, &requested_path].iter().any(|path| self.is_denied(&root, path, is_directory)) {
            return None;
        }
        Some(CheckedPath { root, workspace_path, requested_path })
    }

    /// Converts an absolute path, if an agent may read it.
    pub fn find_workspace_path(&self, path: &Path) -> Option<WorkspacePath> {
        if !self.is_safe_to_stat(path) {
            return None;
        }
        // The final name is not resolved, so that the deny list applies to a link's own name too.
        let entry = match (path.parent(), path.file_name()) {
            (Some(directory), Some(name)) => resolve_links(directory).ok()?.join(name),
            _ => resolve_links(path).ok()?,
        };
        let workspace_path = match self.roots.to_workspace_path(&entry) {
            Some(workspace_path) => workspace_path,
            None => self.roots.to_workspace_path(&resolve_links(path).ok()?)?,
        };
        self.check_path(&workspace_path).is_ok().then_some(workspace_path)
    }

    /// Lists the absolute paths that `text` may stand for. It is an absolute path, `root:path`, or relative to any root.
    fn list_typed_paths(&self, text: &str) -> Vec<PathBuf> {
        match self.roots.split_typed_prefix(text) {
            Some((id, path)) => self.roots.find_root(id).iter().map(|root| root.get_path().join(path)).collect(),
            None if is_absolute(text) => vec![expand_home(text)],
            None => self.roots.list_shared_roots().iter().map(|root| root.get_path().join(text)).collect(),
        }
    }

    /// Lists those of [`Self::list_typed_paths`] that exist. A name on the disk may be stored decomposed.
    fn list_existing_paths(&self, text: &str) -> Vec<PathBuf> {
        let mut paths = self.list_typed_paths(text);
        let exists = |path: &PathBuf| self.is_safe_to_stat(path) && fs::symlink_metadata(path).is_ok();
        if !text.is_ascii() && !paths.iter().any(exists) {
            paths = self.list_typed_paths(&text.nfd().collect::<String>());
        }
        paths.retain(exists);
        paths
    }

    /// Lists the files that a typed path names, of those that an agent may read. Several roots may have one.
    pub fn look_up_files(&self, text: &str) -> Vec<WorkspacePath> {
        let paths = self.list_existing_paths(text);
        paths.iter().filter(|path| path.is_file()).filter_map(|path| self.find_workspace_path(path)).collect()
    }

    /// Looks up a typed path. Returns `None` for a relative path that does not exist, because `text` may then be an
    /// ordinary word.
    pub fn look_up_path(&self, text: &str) -> Option<PathLookup> {
        if let Some(path) = self.list_existing_paths(text).first() {
            return Some(PathLookup { workspace_path: self.find_workspace_path(path), exists: true });
        }
        let has_path_syntax = RootId::split_prefix(text).is_some()
            || is_absolute(text)
            || Path::new(text).components().any(|component| component == Component::ParentDir);
        if !has_path_syntax {
            return None;
        }
        let workspace_path = self.list_typed_paths(text).first().and_then(|path| self.find_workspace_path(path));
        Some(PathLookup { workspace_path, exists: false })
    }

    /// Windows sends the user's credentials to the host of any network share that is accessed, so only the shares of
    /// open roots are safe.
    fn is_safe_to_stat(&self, path: &Path) -> bool {
        let root_paths = self.roots.list_open_roots().iter().flat_map(|root| root.list_path_aliases());
        let mut open_shares = root_paths.filter_map(find_network_share);
        path.is_absolute() && find_network_share(path).is_none_or(|share| open_shares.any(|other| other == share))
    }

    /// Whether the content of the file at `path`, which may be outside the roots, must not be sent to an agent.
    pub fn is_confidential(&self, path: &Path) -> bool {
        [path.to_owned(), resolve_links_or_keep(path)].iter().any(|path| {
            if self.roots.list_shared_roots().iter().any(|root| path.starts_with(root.get_path())) {
                return self.find_workspace_path(path).is_none();
            }
            let deny_context = DenyContext::for_root(path.parent().unwrap_or(path));
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            self.apply_user_rules(deny_context.is_on_deny_list(&name, false), path)
        })
    }

    /// Lists the denied entries beneath `directory`, which is outside the roots, down to `max_depth` levels. An entry
    /// whose name is not UTF-8 counts as denied, and so does a directory that cannot be listed.
    pub(crate) fn list_denied_descendants(&self, directory: &Path, max_depth: usize) -> Vec<PathBuf> {
        let mut denied_paths = Vec::new();
        let mut pending_directories = vec![(directory.to_owned(), DenyContext::for_root(directory), 1)];
        while let Some((directory, deny_context, depth)) = pending_directories.pop() {
            let Ok(entries) = fs::read_dir(&directory) else {
                if directory.is_dir() {
                    denied_paths.push(directory);
                }
                continue;
            };
            for entry in entries.flatten() {
                let is_directory = entry.file_type().is_ok_and(|file_type| file_type.is_dir());
                let is_denied =
                    |name: &str| self.apply_user_rules(deny_context.is_on_deny_list(name, is_directory), &entry.path());
                match entry.file_name().to_str() {
                    Some(name) if !is_denied(name) => {
                        if is_directory && depth < max_depth {
                            pending_directories.push((entry.path(), deny_context.enter_directories(name), depth + 1));
                        }
                    }
                    _ => denied_paths.push(entry.path()),
                }
            }
        }
        denied_paths
    }

    /// Returns the denied ones among the relative paths `files`, sorted and without duplicates. They need not exist.
    pub(crate) fn list_denied_files<'a>(&self, root: &Root, mut files: Vec<&'a str>) -> Vec<&'a str> {
        files.sort_unstable();
        files.dedup();
        let mut denied_files = Vec::new();
        for siblings in files.chunk_by(|left, right| split_path(left).0 == split_path(right).0) {
            let directory = split_path(siblings[0]).0;
            let absolute_path = root.join_absolute(directory);
            let is_directory_denied = self.is_denied(root, directory, true);
            let is_denied = self.build_deny_filter(root, directory, &absolute_path);
            denied_files.extend(siblings.iter().filter(|file| {
                is_directory_denied && self.is_denied(root, file, false) || is_denied(split_path(file).1, false)
            }));
        }
        denied_files
    }

    fn is_denied(&self, root: &Root, path: &str, is_directory: bool) -> bool {
        let (directory, name) = split_path(path);
        let is_on_deny_list = root.get_deny_context().enter_directories(directory).is_on_deny_list(name, is_directory);
        self.apply_user_rules(is_on_deny_list, &root.join_absolute(path))
    }

    /// Returns `is_denied(name, is_directory)` for the entries of `directory`. The work that they share is done once.
    pub(crate) fn build_deny_filter(
        &self,
        root: &Root,
        directory: &str,
        absolute_path: &Path,
    ) -> impl Fn(&str, bool) -> bool {
        let deny_context = root.get_deny_context().enter_directories(directory);
        let may_contain_entry = |private_path: &PathBuf| {
            private_path.file_name().is_none_or(|name| starts_with_any_case(&absolute_path.join(name), private_path))
        };
        let has_user_rules =
            !self.settings.local_tools.denied_globs.is_empty() || self.private_paths.iter().any(may_contain_entry);
        move |name, is_directory| {
            let is_on_deny_list = deny_context.is_on_deny_list(name, is_directory);
            (is_on_deny_list || has_user_rules) && self.apply_user_rules(is_on_deny_list, &absolute_path.join(name))
        }
    }

    /// Returns whether `absolute_path` is denied, given the built-in list, the user's globs and echo's own files.
    fn apply_user_rules(&self, is_on_deny_list: bool, absolute_path: &Path) -> bool {
        if self.private_paths.iter().any(|private_path| starts_with_any_case(absolute_path, private_path)) {
            return true;
        }
        let tool_settings = &self.settings.local_tools;
        let is_denied = is_on_deny_list || self.matches_globs(&tool_settings.denied_globs, absolute_path);
        is_denied && !self.matches_globs(&tool_settings.allowed_globs, absolute_path)
    }

    fn matches_globs(&self, globs: &PathGlobs, absolute_path: &Path) -> bool {
        if globs.is_empty() {
            return false;
        }
        // Roots can be nested, and a glob may be relative to any of them.
        let mut candidates: Vec<(&Path, &Path)> = Vec::new();
        for root in self.roots.list_open_roots() {
            if let Ok(relative_path) = absolute_path.strip_prefix(root.get_path()) {
                candidates.extend(root.list_path_aliases().map(|root_path| (root_path, relative_path)));
            }
        }
        // A file in a worker's copy also matches the globs that its original matches.
        let original_path = self.copy_mapping.as_ref().and_then(|mapping| mapping.to_original_path(absolute_path));
        if let (Some(mapping), Some(original_path)) = (&self.copy_mapping, &original_path) {
            for root_path in &mapping.user_roots {
                if let Ok(relative_path) = original_path.strip_prefix(root_path) {
                    candidates.push((root_path, relative_path));
                }
            }
        }
        if candidates.is_empty() {
            return globs.matches_path("".as_ref(), absolute_path);
        }
        candidates.into_iter().any(|(root_path, relative_path)| globs.matches_path(root_path, relative_path))
    }

    /// Returns the first of `paths` that instructs an agent or is executed automatically, under any of its names.
    pub(crate) fn find_first_protected<'a>(
        &self,
        mut paths: impl Iterator<Item = &'a CheckedPath>,
    ) -> Option<&'a CheckedPath> {
        let protection = self.build_protection();
        paths.find(|path| protection.covers_path(path))
    }

    pub(crate) fn build_protection(&self) -> Protection {
        let mut targets = self.list_package_directories();
        if let Some(first_root) = self.roots.list_shared_roots().first() {
            targets.extend(INSTRUCTION_FILES.map(|name| resolve_links_or_keep(&first_root.join_absolute(name))));
        }
        Protection { targets }
    }

    /// Lists the directories from which Sublime loads plugins as soon as they change.
    pub(crate) fn list_package_directories(&self) -> Vec<PathBuf> {
        let directories = [self.locations.get_packages_directory(), self.locations.get_installed_packages_directory()];
        directories.iter().map(|directory| resolve_links_or_keep(directory)).collect()
    }

    pub(crate) fn list_private_paths(&self) -> &[PathBuf] {
        &self.private_paths
    }

    /// Returns a redactor for the known credential formats and the bearer token.
    pub fn get_redactor(&self) -> Redactor {
        create_redactor(self.settings.get_token_variable())
    }

    /// Returns the redactor for the content of the file at `absolute_path`, which `allowed_globs` may exempt.
    pub(crate) fn get_file_redactor(&self, absolute_path: &Path) -> Redactor {
        let redactor = self.get_redactor();
        if self.is_exempt_from_redaction(absolute_path) {
            return redactor.without_formats();
        }
        redactor
    }

    pub(crate) fn is_exempt_from_redaction(&self, absolute_path: &Path) -> bool {
        self.matches_globs(&self.settings.local_tools.allowed_globs, absolute_path)
    }
}

pub(crate) fn create_redactor(token_variable: Option<&str>) -> Redactor {
    Redactor::new(&token_variable.map_or_default(echo_process::read_secret_values))
}

impl Protection {
    pub(crate) fn covers_path(&self, path: &CheckedPath) -> bool {
        self.covers_entry(&path.root, &path.workspace_path.path)
            || is_protected(path.root.get_name(), &path.requested_path)
    }

    /// `relative_path` passes through no link.
    pub(crate) fn covers_entry(&self, root: &Root, relative_path: &str) -> bool {
        let absolute_path = root.join_absolute(relative_path);
        is_protected(root.get_name(), relative_path)
            || self.targets.iter().any(|target| starts_with_any_case(&absolute_path, target))
    }
}

impl CheckedPath {
    fn new(root: Arc<Root>, workspace_path: &WorkspacePath) -> Self {
        Self { root, workspace_path: workspace_path.clone(), requested_path: workspace_path.path.clone() }
    }

    /// For rolling back a change whose process has ended. That process checked the path under its own roots.
    pub(crate) fn from_interrupted_change(root_path: &Path, workspace_path: &WorkspacePath) -> Self {
        let root = Root::new(workspace_path.root, root_path.into(), root_path.to_owned().into());
        Self::new(Arc::new(root), workspace_path)
    }

    pub(crate) fn get_root(&self) -> &Arc<Root> {
        &self.root
    }

    pub(crate) fn get_workspace_path(&self) -> &WorkspacePath {
        &self.workspace_path
    }

    pub(crate) fn get_relative_path(&self) -> &str {
        &self.workspace_path.path
    }

    pub(crate) fn to_absolute(&self) -> PathBuf {
        self.root.join_absolute(&self.workspace_path.path)
    }

    /// Returns the path before its links were resolved, so that it can be checked again.
    pub(crate) fn to_requested_path(&self) -> WorkspacePath {
        WorkspacePath { root: self.workspace_path.root, path: self.requested_path.clone() }
    }

    /// Formats the path for a dialog, which must name the file that actually changes.
    pub(crate) fn format_label(&self) -> String {
        let label = self.workspace_path.format_label();
        if self.requested_path == self.workspace_path.path {
            return label;
        }
        format!("{label} (through {})", self.to_requested_path().format_label())
    }

    pub(crate) fn to_root_directory(&self) -> Self {
        Self::new(Arc::clone(&self.root), &WorkspacePath { root: self.workspace_path.root, path: String::new() })
    }

    /// Lists the directories between the root and this path, outermost first.
    pub(crate) fn list_ancestors(&self) -> impl DoubleEndedIterator<Item = Self> {
        let WorkspacePath { root, path } = &self.workspace_path;
        path.match_indices('/')
            .map(|(end, _)| Self::new(Arc::clone(&self.root), &WorkspacePath { root: *root, path: path[..end].into() }))
    }
}

impl fmt::Display for CheckedPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.workspace_path.fmt(formatter)
    }
}
