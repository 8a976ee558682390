//! Temporary git indexes, for storing or checking out many files with one command.

use std::{
    ffi::{OsStr, OsString},
    fs,
    path::PathBuf,
    process::Command,
};

use echo_chat::Result;
use echo_workspace::WORKTREES_DIRECTORY;
use tempfile::TempDir;

use crate::worktree::git::{FileMode, Git, INDEX_VARIABLE, TreeEntry, capture_output, capture_text, convert_io_error};

const CHECKOUT_DIRECTORY: &str = "files";

pub(crate) struct ScratchIndex<'a> {
    git: &'a Git<'a>,
    directory: TempDir,
}

/// Checked-out files, which are deleted when this is dropped.
pub(crate) struct Checkout(TempDir);

impl Checkout {
    /// Writes `files` to a temporary directory, with the filters that a checkout applies.
    ///
    /// `cat-file --batch` would need no directory, but it reports the wrong size for filtered content.
    pub(crate) fn from_entries<'a>(
        git: &'a Git<'a>,
        files: impl Iterator<Item = (&'a str, &'a TreeEntry)>,
    ) -> Result<Checkout> {
        let index = ScratchIndex::new(git)?;
        let present_files = files.filter(|(_, version)| version.mode != FileMode::Absent);
        let mut records =
            present_files.map(|(name, version)| format!("100644 {}\t{name}", version.blob).into()).peekable();
        if records.peek().is_some() {
            index.run_with_input(&[&"update-index", &"-z", &"--index-info"], records)?;
            let prefix =
                OsString::from_iter([index.directory.path().join(CHECKOUT_DIRECTORY).as_os_str(), "/".as_ref()]);
            // On a disk that ignores letter case, two names can be one file.
            capture_output(index.build_command(&[&"checkout-index", &"--all", &"--force", &"--prefix", &prefix]))?;
        }
        Ok(Checkout(index.directory))
    }

    pub(crate) fn get_file_path(&self, name: &str) -> PathBuf {
        self.0.path().join(CHECKOUT_DIRECTORY).join(name)
    }
}

impl<'a> ScratchIndex<'a> {
    fn new(git: &'a Git<'a>) -> Result<Self> {
        let parent_directory = git.get_store().create_private_directory(WORKTREES_DIRECTORY)?;
        Ok(Self { git, directory: tempfile::tempdir_in(parent_directory).map_err(convert_io_error)? })
    }

    /// Indexes the current work tree, except for ignored files and new nested repositories.
    pub(crate) fn from_work_tree(git: &'a Git<'a>) -> Result<Self> {
        let snapshot = ScratchIndex::new(git)?;
        // Starting from a copy of the real index lets git skip unchanged files. A new repository has no index.
        let real_index = git.get_directory().join(git.run_for_text(&[&"rev-parse", &"--git-path", &"index"])?);
        if let Ok(modified) = fs::metadata(&real_index).and_then(|metadata| metadata.modified()) {
            // Git uses the index's modification time to detect entries that may be stale.
            fs::copy(&real_index, snapshot.get_index_path())
                .and_then(|_| fs::File::options().write(true).open(snapshot.get_index_path())?.set_modified(modified))
                .map_err(convert_io_error)?;
        }
        // Git would enter a nested repository and run the filters that a worker's command configured there.
        let nested_repositories = snapshot.list_entries()?.into_iter().filter(|(_, mode)| *mode == FileMode::Gitlink);
        let excluded = nested_repositories.map(|(path, _)| [b":(exclude,literal)".to_vec(), path].concat());
        snapshot.run_with_input(&[&"add", &"--update", &"--pathspec-from-file=-", &"--pathspec-file-nul"], excluded)?;
        // A new nested repository is listed as a directory.
        let new =
            snapshot.list_files(&["--others", "--exclude-standard"])?.into_iter().filter(|path| !path.ends_with(b"/"));
        snapshot.run_with_input(&[&"update-index", &"--add", &"--remove", &"--replace", &"-z", &"--stdin"], new)?;
        Ok(snapshot)
    }

    /// Commits this index with `HEAD` as its parent, and moves no branch. Returns the commit's id.
    pub(crate) fn write_commit(&self) -> Result<String> {
        let tree_id = self.write_tree()?;
        let mut command =
            self.git.build_command(&[&"commit-tree", &"--no-gpg-sign", &"-m", &"The start of a worker", &tree_id]);
        // A new repository has no `HEAD`.
        if let Ok(head) = self.git.run_for_text(&[&"rev-parse", &"--verify", &"HEAD"]) {
            command.args(["-p", &head]);
        }
        capture_text(command)
    }

    /// Stores the index as a tree, and returns the tree's id.
    pub(crate) fn write_tree(&self) -> Result<String> {
        capture_text(self.build_command(&[&"write-tree"]))
    }

    pub(crate) fn list_entries(&self) -> Result<Vec<(Vec<u8>, FileMode)>> {
        // `MODE BLOB STAGE`, a tab, and the path.
        let parse = |entry: &Vec<u8>| {
            Some((entry.splitn(2, |byte| *byte == b'\t').nth(1)?.to_vec(), FileMode::from_octal(entry.get(..6)?)))
        };
        Ok(self.list_files(&["--stage"])?.iter().filter_map(parse).collect())
    }

    /// Lists the paths in the work tree that are not in this index.
    pub(crate) fn list_untracked_paths(&self) -> Result<Vec<Vec<u8>>> {
        self.list_files(&["--others"])
    }

    fn list_files(&self, options: &[&str]) -> Result<Vec<Vec<u8>>> {
        let mut command = self.build_command(&[&"ls-files", &"-z"]);
        command.args(options);
        Ok(capture_output(command)?.split(|byte| *byte == 0).filter(|entry| !entry.is_empty()).map(Vec::from).collect())
    }

    /// Runs a command with `records` as its input.
    fn run_with_input(&self, arguments: &[&dyn AsRef<OsStr>], records: impl Iterator<Item = Vec<u8>>) -> Result<()> {
        let mut command = self.build_command(arguments);
        let input = self.directory.path().join("input");
        let bytes: Vec<u8> = records.flat_map(|record| record.into_iter().chain([0])).collect();
        command.stdin(fs::write(&input, bytes).and_then(|()| fs::File::open(&input)).map_err(convert_io_error)?);
        capture_output(command)?;
        Ok(())
    }

    fn get_index_path(&self) -> PathBuf {
        self.directory.path().join("index")
    }

    fn build_command(&self, arguments: &[&dyn AsRef<OsStr>]) -> Command {
        let mut command = self.git.build_command(arguments);
        command.env(INDEX_VARIABLE, self.get_index_path());
        command
    }
}
