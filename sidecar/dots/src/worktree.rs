//! A worker's own git worktree: creating it, and reading its changes.

mod git;
mod scratch_index;

use std::{
    collections::{BTreeSet, HashSet},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use echo_chat::Result;
use echo_store::{generate_id, records::WorktreeRecord};
use echo_workspace::{CopyMapping, Environment, Import, Roots, WORKTREES_DIRECTORY, WorkerPolicy};

use crate::{
    error::bail,
    worktree::{
        git::{Difference, FileMode, Git, TreeEntry, convert_io_error},
        scratch_index::{Checkout, ScratchIndex},
    },
};

const MAX_RESULT_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Worktree {
    path: PathBuf,
    repository: PathBuf,
    /// It is recorded here, because a worker's command can rewrite the `.git` file that points to it.
    git_directory: PathBuf,
    /// The commit that the worker started from.
    base_commit: String,
    /// The base commit before the predecessors' results were added. Files that differ from it are stored unfiltered in
    /// `base_commit`.
    original_base_commit: Option<String>,
}

pub(crate) fn find_repository(environment: &Environment, directory: &Path) -> Result<PathBuf> {
    let top_level = Git::new(environment, directory)?.run_for_text(&[&"rev-parse", &"--show-toplevel"]);
    dunce::canonicalize(top_level.map_err(|_| "Its folder is not in a git repository.")?).map_err(convert_io_error)
}

impl Worktree {
    pub(crate) fn create_worktree(environment: &Environment, name: &str, directory: &Path) -> Result<Self> {
        let repository = find_repository(environment, directory)?;
        let worktrees = dunce::canonicalize(environment.get_store().create_private_directory(WORKTREES_DIRECTORY)?)
            .map_err(convert_io_error)?;
        let path = worktrees.join(format!("{name}-{}", generate_id()));
        let user_git = Git::new(environment, &repository)?;
        let base_commit = ScratchIndex::from_work_tree(&user_git)?.write_commit()?;
        {
            // `git worktree add` fails while another worktree is only partly created.
            let _lock_guard = environment.get_store().acquire_lock(WORKTREES_DIRECTORY)?;
            user_git.run_for_text(&[&"worktree", &"add", &"--detach", &"--no-checkout", &path, &base_commit])?;
        }
        let worktree_git = Git::new(environment, &path)?;
        worktree_git.run_for_text(&[&"reset", &"--hard", &"--quiet"])?;
        let git_directory = worktree_git.run_for_text(&[&"rev-parse", &"--absolute-git-dir"])?.into();
        let worktree = Self { path, repository, git_directory, base_commit, original_base_commit: None };
        // Git does not check out an empty directory.
        worktree.map_to_worktree(directory).map_or(Ok(()), fs::create_dir_all).map_err(convert_io_error)?;
        Ok(worktree)
    }

    /// Adds other worktrees' `changes` to this worktree and to its base commit. The user's globs are relative to
    /// `user_roots`.
    pub(crate) fn add_to_base(
        self,
        environment: &Arc<Environment>,
        changes: Vec<Import>,
        user_roots: &[PathBuf],
    ) -> Result<Self> {
        let map_change = |change: Import| Some(Import { path: self.map_to_worktree(&change.path)?, ..change });
        let changes: Vec<_> = changes.into_iter().filter_map(map_change).collect();
        if changes.is_empty() {
            return Ok(self);
        }
        let directories = [self.path.clone()]
            .into_iter()
            .chain(user_roots.iter().filter_map(|directory| self.map_to_worktree(directory)));
        let roots = Roots::new(Vec::new(), &directories.map(Into::into).collect::<Vec<_>>());
        let worker_policy =
            WorkerPolicy { copy_mapping: Some(self.build_copy_mapping(user_roots)), ..WorkerPolicy::default() };
        let reports = echo_workspace::import_changes(
            &echo_workspace::PolicyEnforcer::for_worker(Arc::clone(environment), roots, worker_policy),
            vec![changes],
            None,
            || false,
        )?;
        if let Some(report) = reports.iter().find(|report| !report.conflicts.is_empty()) {
            self.remove_worktree(environment)?;
            bail!("The results of those that it waits for conflict: {}", report.conflicts.join(" "));
        }
        let git = self.open_git(environment)?;
        let base_commit = ScratchIndex::from_work_tree(&git)?.write_commit()?;
        git.run_for_text(&[&"reset", &"--quiet", &base_commit])?;
        Ok(Self { base_commit, original_base_commit: Some(self.base_commit), ..self })
    }

    pub(crate) fn get_path(&self) -> &Path {
        &self.path
    }

    fn open_git<'a>(&'a self, environment: &'a Environment) -> Result<Git<'a>> {
        Git::without_filters(environment, &self.path, &self.git_directory)
    }

    /// Converts a path in the user's repository to the corresponding path in the worktree.
    pub(crate) fn map_to_worktree(&self, path: &Path) -> Option<PathBuf> {
        Some(self.path.components().chain(path.strip_prefix(&self.repository).ok()?.components()).collect())
    }

    pub(crate) fn build_copy_mapping(&self, directories: &[PathBuf]) -> CopyMapping {
        CopyMapping {
            copy_directory: self.path.clone(),
            original_directory: self.repository.clone(),
            user_roots: directories.into(),
        }
    }

    /// Returns the worker's changes, with paths in the user's repository.
    pub(crate) fn compute_changes(&self, environment: &Environment) -> Result<Vec<Import>> {
        let git = self.open_git(environment)?;
        let user_git = Git::new(environment, &self.repository)?;
        // The size is checked first, because indexing copies the files into the user's repository.
        subtract_from_limit(MAX_RESULT_BYTES, git.count_unstored_bytes()?)?;
        let inherited_changes = self
            .original_base_commit
            .as_ref()
            .map(|original_base_commit| git.list_differences(original_base_commit, &self.base_commit))
            .transpose()?;
        let unfiltered: &HashSet<_> = &inherited_changes.iter().flatten().map(|difference| &difference.name).collect();
        let differences =
            git.list_differences(&self.base_commit, &ScratchIndex::from_work_tree(&git)?.write_tree()?)?;
        let list_edited_files = || differences.iter().filter(|difference| difference.changes_content());
        let list_old_entries = |is_unfiltered| {
            let selected =
                list_edited_files().filter(move |difference| unfiltered.contains(&difference.name) == is_unfiltered);
            selected.map(|difference| (difference.name.as_str(), &difference.old))
        };
        let old_filtered = Checkout::from_entries(&user_git, list_old_entries(false))?;
        let old_raw = Checkout::from_entries(&git, list_old_entries(true))?;
        let current = Checkout::from_entries(
            &git,
            list_edited_files().map(|difference| (difference.name.as_str(), &difference.new)),
        )?;

        let mut imports = Vec::new();
        let mut remaining_bytes = MAX_RESULT_BYTES;
        let mut read_entry = |checkout: &Checkout, name, version: &TreeEntry| {
            (version.mode != FileMode::Absent)
                .then(|| read_within_limit(&checkout.get_file_path(name), &mut remaining_bytes))
                .transpose()
        };
        for difference @ Difference { name, old, new } in &differences {
            let path = self.repository.join(name);
            let empty_import = Import { path, before: None, after: None, is_executable: false, conflict_reason: None };
            let conflict_reason = if difference.is_file() {
                self.find_mode_conflict(difference)
            } else {
                self.find_link_conflict(difference)
            };
            if conflict_reason.is_some() {
                imports.push(Import { conflict_reason, ..empty_import.clone() });
            }
            if !difference.changes_content() {
                continue;
            }
            let before = read_entry(if unfiltered.contains(name) { &old_raw } else { &old_filtered }, name, old)?;
            let after = read_entry(&current, name, new)?;
            // Without its filter, a file that was only touched gets another blob.
            if before != after {
                imports.push(Import { before, after, is_executable: new.mode == FileMode::Executable, ..empty_import });
            }
        }
        Ok(imports)
    }

    /// Returns `None` if the user has already made the same change.
    fn find_link_conflict(&self, Difference { name, new, .. }: &Difference) -> Option<&'static str> {
        let user_path = self.repository.join(name);
        let is_copied = match new.mode {
            FileMode::Absent => user_path.symlink_metadata().is_err(),
            _ => user_path.read_link().is_ok_and(|target| self.path.join(name).read_link().ok() == Some(target)),
        };
        (!is_copied).then_some("is a link or a submodule. Copy it from the worktree yourself.")
    }

    /// The journal has no step for a mode, so a change of one could not be undone.
    fn find_mode_conflict(&self, Difference { name, old, new }: &Difference) -> Option<&'static str> {
        match (old.mode, new.mode, is_executable(&self.repository.join(name))) {
            (FileMode::Regular, FileMode::Executable, false) => Some("was made executable. Change its mode yourself."),
            (FileMode::Executable, FileMode::Regular, true) => {
                Some("was made non-executable. Change its mode yourself.")
            }
            _ => None,
        }
    }

    /// Removes the worktree, unless it has ignored files or nested repositories. Returns the paths of those.
    pub(crate) fn remove_if_clean(&self, environment: &Environment) -> Result<BTreeSet<PathBuf>> {
        let unapplied_paths = self.list_unapplied_paths(environment)?;
        if unapplied_paths.is_empty() {
            self.remove_worktree(environment)?;
        }
        Ok(unapplied_paths)
    }

    fn list_unapplied_paths(&self, environment: &Environment) -> Result<BTreeSet<PathBuf>> {
        let git = self.open_git(environment)?;
        let snapshot = ScratchIndex::from_work_tree(&git)?;
        let to_path = |bytes: &[u8]| PathBuf::from(&*String::from_utf8_lossy(bytes));
        let mut unapplied_paths: BTreeSet<_> =
            snapshot.list_untracked_paths()?.iter().map(|path| to_path(path)).collect();
        let mut directories = BTreeSet::new();
        for (path, mode) in snapshot.list_entries()? {
            let path = to_path(&path);
            directories
                .extend(path.ancestors().skip(1).filter(|directory| directory.parent().is_some()).map(Path::to_owned));
            let absolute_path = self.path.join(&path);
            if mode == FileMode::Gitlink
                && absolute_path.read_dir().map_or(absolute_path.exists(), |mut entries| entries.next().is_some())
            {
                unapplied_paths.insert(path);
            }
        }
        // Git does not list a repository that was made around tracked files.
        unapplied_paths.extend(
            directories.iter().map(|directory| directory.join(".git")).filter(|path| self.path.join(path).exists()),
        );
        Ok(unapplied_paths)
    }

    fn remove_worktree(&self, environment: &Environment) -> Result<()> {
        let _lock_guard = environment.get_store().acquire_lock(WORKTREES_DIRECTORY)?;
        Git::new(environment, &self.repository)?.run_for_text(&[&"worktree", &"remove", &"--force", &self.path])?;
        Ok(())
    }
}

/// Reads a file, and subtracts its size from `remaining_bytes`.
fn read_within_limit(path: &Path, remaining_bytes: &mut u64) -> Result<Vec<u8>> {
    *remaining_bytes = subtract_from_limit(*remaining_bytes, path.metadata().map_err(convert_io_error)?.len())?;
    fs::read(path).map_err(convert_io_error)
}

fn subtract_from_limit(remaining_bytes: u64, bytes: u64) -> Result<u64> {
    match remaining_bytes.checked_sub(bytes) {
        Some(new_remaining_bytes) => Ok(new_remaining_bytes),
        None => bail!("The changes are over {} MiB. Copy from the worktree yourself.", MAX_RESULT_BYTES >> 20),
    }
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0)
}

#[cfg(not(unix))]
fn is_executable(_: &Path) -> bool {
    false
}

impl From<Worktree> for WorktreeRecord {
    fn from(worktree: Worktree) -> Self {
        Self {
            path: worktree.path,
            repository: worktree.repository,
            git_directory: worktree.git_directory,
            base_commit: worktree.base_commit,
            unseeded_commit: worktree.original_base_commit,
        }
    }
}

impl From<WorktreeRecord> for Worktree {
    fn from(record: WorktreeRecord) -> Self {
        Self {
            path: record.path,
            repository: record.repository,
            git_directory: record.git_directory,
            base_commit: record.base_commit,
            original_base_commit: record.unseeded_commit,
        }
    }
}
