//! Runs git with hooks disabled, and without changing the user's index.

use std::{
    ffi::OsStr,
    io::{self, Read},
    path::Path,
    process::{Command, Stdio},
    thread,
};

use echo_chat::{ChatError, Result};
use echo_process::{ProcessTree, Program};
use echo_workspace::Environment;

use crate::error::bail;

const CONFIG_OVERRIDES: [&str; 6] = [
    // A worktree in the state directory can exceed Windows's limit of 260 characters.
    "core.longpaths=true",
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "submodule.recurse=false",
    "user.name=echo",
    "user.email=echo@localhost",
];
/// An editor that git started inherits these variables. They would direct every command to the user's own index.
const LOCATION_VARIABLES: [&str; 4] = ["GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", INDEX_VARIABLE];
pub(super) const INDEX_VARIABLE: &str = "GIT_INDEX_FILE";

/// Git, run in one work tree.
pub(crate) struct Git<'a> {
    environment: &'a Environment,
    program: Program,
    directory: &'a Path,
    git_directory: Option<&'a Path>,
    /// The configuration keys of the user's git filters, if those must not run.
    disabled_filter_keys: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileMode {
    Absent,
    Regular,
    Executable,
    Symlink,
    /// A nested repository.
    Gitlink,
}

/// The entry of a git tree at one path.
pub(crate) struct TreeEntry {
    pub(crate) mode: FileMode,
    pub(crate) blob: String,
}

pub(crate) struct Difference {
    pub(crate) name: String,
    pub(crate) old: TreeEntry,
    pub(crate) new: TreeEntry,
}

impl FileMode {
    pub(super) fn from_octal(octal: &[u8]) -> Self {
        match octal {
            b"000000" => Self::Absent,
            b"100644" => Self::Regular,
            b"100755" => Self::Executable,
            b"160000" => Self::Gitlink,
            _ => Self::Symlink,
        }
    }
}

impl Difference {
    /// `status` is `:OLD_MODE NEW_MODE OLD_BLOB NEW_BLOB LETTER`.
    fn from_raw_diff(status: &str, name: &str) -> Option<Self> {
        let [old_mode, new_mode, old, new, _] = status.strip_prefix(':')?.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let version =
            |mode: &str, blob: &str| TreeEntry { mode: FileMode::from_octal(mode.as_bytes()), blob: blob.into() };
        Some(Self { name: name.into(), old: version(old_mode, old), new: version(new_mode, new) })
    }

    /// Neither side is a link or a nested repository.
    pub(crate) fn is_file(&self) -> bool {
        [&self.old, &self.new].iter().all(|version| !matches!(version.mode, FileMode::Symlink | FileMode::Gitlink))
    }

    pub(crate) fn changes_content(&self) -> bool {
        self.is_file() && self.old.blob != self.new.blob
    }
}

impl<'a> Git<'a> {
    pub(crate) fn new(environment: &'a Environment, directory: &'a Path) -> Result<Self> {
        let program = Program::find_executable("git", Path::new(""), environment.load_settings()?.get_token_variable());
        let program = program.map_err(|_| "git is not installed.")?;
        Ok(Self { environment, program, directory, git_directory: None, disabled_filter_keys: Vec::new() })
    }

    /// For a directory with a worker's changes. A git filter runs outside the sandbox, and could load a script from
    /// there.
    pub(crate) fn without_filters(
        environment: &'a Environment,
        directory: &'a Path,
        git_directory: &'a Path,
    ) -> Result<Self> {
        let mut git = Self { git_directory: Some(git_directory), ..Self::new(environment, directory)? };
        let keys = git.run_for_text(&[&"config", &"--list", &"--name-only"])?;
        git.disabled_filter_keys = keys.lines().filter(|key| key.starts_with("filter.")).map(str::to_owned).collect();
        if let Some(key) = git.disabled_filter_keys.iter().find(|key| key.contains('='))
            && !git.run_for_text(&[&"config", &"--get", key])?.is_empty()
        {
            bail!("A git filter with `=` in its name needs git 2.31 or later.");
        }
        Ok(git)
    }

    pub(super) fn get_directory(&self) -> &Path {
        self.directory
    }

    pub(super) fn get_store(&self) -> &echo_store::Store {
        self.environment.get_store()
    }

    /// Returns the command's stdout, without the last line ending.
    pub(crate) fn run_for_text(&self, arguments: &[&dyn AsRef<OsStr>]) -> Result<String> {
        capture_text(self.build_command(arguments))
    }

    /// Lists the paths that differ between two commits or trees.
    pub(crate) fn list_differences(&self, old: &str, new: &str) -> Result<Vec<Difference>> {
        let listing = capture_output(self.build_command(&[&"diff-tree", &"-r", &"-z", &"--no-renames", &old, &new]))?;
        let listing = String::from_utf8(listing).map_err(|_| "The worktree holds a name that is not UTF-8.")?;
        let fields: Vec<_> = listing.split('\0').collect();
        Ok(fields.as_chunks().0.iter().filter_map(|[status, path]| Difference::from_raw_diff(status, path)).collect())
    }

    /// Returns the total size of the modified and untracked files.
    pub(crate) fn count_unstored_bytes(&self) -> Result<u64> {
        let listing = self.run_for_text(&[&"ls-files", &"-z", &"--modified", &"--others", &"--exclude-standard"])?;
        let metadata =
            listing.split_terminator('\0').filter_map(|name| self.directory.join(name).symlink_metadata().ok());
        Ok(metadata.map(|metadata| metadata.len()).fold(0, u64::saturating_add))
    }

    pub(super) fn build_command(&self, arguments: &[&dyn AsRef<OsStr>]) -> Command {
        let mut command = self.program.create_command();
        command.args(CONFIG_OVERRIDES.iter().flat_map(|setting| ["-c", setting]));
        command.current_dir(self.directory).stdin(Stdio::null());
        for variable in LOCATION_VARIABLES {
            command.env_remove(variable);
        }
        if let Some(git_directory) = self.git_directory {
            command.env("GIT_DIR", git_directory).env("GIT_WORK_TREE", self.directory);
        }
        // `-c` cannot take a key with a `=` in it, and git before 2.31 ignores the variables.
        command.env("GIT_CONFIG_COUNT", self.disabled_filter_keys.len().to_string());
        for (number, key) in self.disabled_filter_keys.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), "");
            if !key.contains('=') {
                command.args(["-c", &format!("{key}=")]);
            }
        }
        command.args(arguments);
        command
    }
}

pub(crate) fn convert_io_error(error: io::Error) -> ChatError {
    ChatError(format!("Cannot use the worktree: {error}."))
}

pub(super) fn capture_output(mut command: Command) -> Result<Vec<u8>> {
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut git = ProcessTree::spawn_command(command).map_err(convert_io_error)?;
    let stderr = git.take_stderr();
    let stderr_output = thread::spawn(|| read_all(stderr));
    let output = read_all(git.take_stdout()).map_err(convert_io_error)?;
    if !git.wait_for_exit().map_err(convert_io_error)?.success() {
        // Git's stderr has local paths, and a model may read this error.
        if let Ok(Ok(stderr_output)) = stderr_output.join() {
            tracing::info!(stderr_output = %String::from_utf8_lossy(&stderr_output), "git failed");
        }
        bail!("git failed. With log_level set to info, the log says why.");
    }
    Ok(output)
}

pub(super) fn capture_text(command: Command) -> Result<String> {
    Ok(String::from_utf8_lossy(&capture_output(command)?).trim_end_matches(['\r', '\n']).to_owned())
}

fn read_all(pipe: Option<impl Read>) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    pipe.map(|mut pipe| pipe.read_to_end(&mut bytes)).transpose()?;
    Ok(bytes)
}
