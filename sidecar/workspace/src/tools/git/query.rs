//! Running git so that it starts no configured program, and shows nothing that is denied or outside the root.
//!
//! A first run lists the files that the output would cover. The denied ones are then excluded with pathspecs.

use std::{
    collections::BTreeSet,
    fs::{self, File},
    io::{self, Read, Seek},
    path::PathBuf,
    process::Command,
    time::Duration,
};

use tempfile::TempDir;

use super::arguments::{GitArguments, Subcommand};
use crate::{
    content::disk,
    error::{IoResultExt, Result, ToolError, bail},
    git::{
        self,
        command::{GitOutput, create_git_command, read_limited_output},
    },
    paths::{
        links::to_relative_path,
        relative_path::{PathStyle, join_path, normalize_path, strip_directory},
        workspace_path::WorkspacePath,
    },
    policy::access::CheckedPath,
    text::{encoding::decode_output, escape::escape_control_characters, format::truncate_end},
    workspace::Workspace,
};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_OUTPUT_BYTES: u64 = 8 << 20;
const MAX_LIST_BYTES: u64 = 64 << 20;
/// A pathspec can change which commits `-n` selects, so the listing is repeated until it has no denied file.
const MAX_LIST_RUNS: usize = 20;

/// They replace the settings that would run a program, enter a submodule, or change what the listing covers.
const FIXED_SETTINGS: [(&str, &str); 16] = [
    ("color.diff", "never"),
    ("color.status", "never"),
    ("color.ui", "never"),
    ("core.quotePath", "false"),
    ("diff.relative", "false"),
    ("diff.renames", "true"),
    ("diff.submodule", "short"),
    ("gpg.openpgp.program", ""),
    ("gpg.program", ""),
    ("gpg.ssh.program", ""),
    ("gpg.x509.program", ""),
    ("log.diffMerges", "separate"),
    ("log.follow", "false"),
    ("log.showSignature", "false"),
    ("status.submoduleSummary", "false"),
    ("submodule.recurse", "false"),
];

pub(super) struct GitQuery<'a> {
    workspace: &'a Workspace,
    directory: CheckedPath,
    work_tree: PathBuf,
    /// The path of the root in the work tree, or of the work tree in the root. At least one of them is empty.
    root_prefix: String,
    work_tree_prefix: String,
    settings: Vec<(String, String)>,
    /// Holds a copy of the index, because `git diff` refreshes the one that it uses.
    scratch_directory: TempDir,
    arguments: GitArguments,
    revisions: Vec<String>,
    /// Relative to `directory`.
    paths: Vec<String>,
    /// Whether each revision is `REVISION:PATH`, a file that has been checked.
    shows_blobs: bool,
}

impl<'a> GitQuery<'a> {
    /// `path` is the directory to run in, or a file to limit the query to.
    pub(super) fn new(workspace: &'a Workspace, path: &CheckedPath, mut arguments: GitArguments) -> Result<Self> {
        let mut directory = path.clone();
        if !disk::is_directory(path) {
            // The file may have been deleted, with its directory.
            let parent = path
                .list_ancestors()
                .rfind(disk::is_directory)
                .map_or_default(|parent| parent.get_relative_path().to_owned());
            arguments.paths.extend(strip_directory(path.get_relative_path(), &parent).map(String::from));
            directory = workspace
                .get_policy()
                .check_path(&WorkspacePath { root: path.get_workspace_path().root, path: parent })?;
        }
        let Some(work_tree) = git::find_work_tree(&directory.to_absolute()).map(PathBuf::from) else {
            bail!("{directory} is not in a git repository.");
        };
        let root_path = directory.get_root().get_path();
        let mut query = Self {
            workspace,
            root_prefix: to_relative_path(root_path, &work_tree).unwrap_or_default(),
            work_tree_prefix: to_relative_path(&work_tree, root_path).unwrap_or_default(),
            directory,
            work_tree,
            settings: FIXED_SETTINGS.map(|(key, value)| (key.into(), value.into())).into(),
            scratch_directory: tempfile::tempdir().with_path_context("The temporary directory")?,
            arguments,
            revisions: Vec::new(),
            paths: Vec::new(),
            shows_blobs: false,
        };
        query.disable_configured_programs()?;
        query.copy_index()?;
        query.check_operands()?;
        Ok(query)
    }

    /// Filters and hooks have names of their own, so no single setting turns them off.
    fn disable_configured_programs(&mut self) -> Result<()> {
        let keys = self.read_text(&["config", "--list", "--name-only", "-z"])?;
        for key in keys.split('\0') {
            let (section, _) = key.rsplit_once('.').unwrap_or_default();
            if key.contains(char::REPLACEMENT_CHARACTER) {
                bail!("The repository's configuration has a key that is not UTF-8, so echo cannot make git safe.");
            } else if section.starts_with("filter.") {
                self.settings.push((key.into(), String::new()));
            } else if section.starts_with("hook.") {
                self.settings.push((format!("{section}.enabled"), "false".into()));
            }
        }
        Ok(())
    }

    fn copy_index(&mut self) -> Result<()> {
        let index_path = self.read_text(&["rev-parse", "--path-format=absolute", "--git-path", "index"])?;
        let copy = || {
            let mut index = File::open(index_path.trim_suffix('\n'))?;
            let mut copy = File::create(self.scratch_directory.path().join("index"))?;
            io::copy(&mut index, &mut copy)?;
            // Git compares this time with the files' to find those that it has to read.
            copy.set_modified(index.metadata()?.modified()?)
        };
        match copy() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome.with_path_context("Git's index"),
        }
    }

    /// Sorts the operands into revisions and paths, and checks each of them.
    fn check_operands(&mut self) -> Result<()> {
        let mut paths = std::mem::take(&mut self.arguments.paths);
        let operands = std::mem::take(&mut self.arguments.operands);
        self.shows_blobs = self.arguments.subcommand == Subcommand::Show
            && operands.iter().any(|operand| !is_exclusion(operand) && split_object_name(operand).is_some());
        for operand in operands {
            if is_exclusion(&operand) {
                paths.push(operand);
            } else if self.shows_blobs {
                self.check_blob_name(&operand)?;
                self.revisions.push(operand);
            } else if self.arguments.subcommand != Subcommand::Status && self.is_commit_range(&operand)? {
                self.revisions.push(operand);
            } else if operand.contains(['*', '?', '['])
                || self.directory.to_absolute().join(&operand).symlink_metadata().is_ok()
            {
                paths.push(operand);
            } else {
                bail!(
                    "`{}` is neither a commit nor a file. Put the path of a deleted file after `--`.",
                    truncate_end(&operand, 80)
                );
            }
        }
        for path in paths {
            if is_exclusion(&path) {
                self.paths.push(path);
                continue;
            } else if path.starts_with(':') {
                bail!("Pathspec magic is refused, except `:!` to exclude. Give plain paths or globs.");
            }
            let path = normalize_path(&path, PathStyle::NATIVE)?;
            self.workspace.get_policy().check_path(&self.directory.get_workspace_path().join_path(&path))?;
            self.paths.push(if path.is_empty() { ".".into() } else { path });
        }
        Ok(())
    }

    /// Fails for a tree or a blob, whose path could not be checked. Returns `false` if `operand` names no object.
    fn is_commit_range(&self, operand: &str) -> Result<bool> {
        let Ok(ids) = self.read_text(&["rev-parse", "--revs-only", "--end-of-options", operand]) else {
            return Ok(false);
        };
        let ids = ids.lines().filter(|line| !line.starts_with('-'));
        let commit_names: Vec<_> = ids.map(|id| format!("{}^{{commit}}", id.trim_prefix('^'))).collect();
        let arguments: Vec<_> =
            ["rev-parse"].into_iter().chain(commit_names.iter().map(String::as_str)).chain(["--"]).collect();
        if !commit_names.is_empty() && self.read_text(&arguments).is_err() {
            bail!("`{}` is not a commit. To see a file of one, use show COMMIT:PATH.", truncate_end(operand, 80));
        }
        Ok(!commit_names.is_empty())
    }

    fn check_blob_name(&self, name: &str) -> Result<()> {
        let Some((revision, path)) = split_object_name(name) else {
            bail!("Give either commits or COMMIT:PATH, not both.")
        };
        // `:PATH` is the file in the index, and `:1:PATH` is one side of its conflict.
        let index_path =
            ["0:", "1:", "2:", "3:"].iter().find_map(|stage| path.strip_prefix(stage)).filter(|_| revision.is_empty());
        let path = index_path.unwrap_or(path);
        let normalized_path = normalize_path(path, PathStyle::NATIVE)?;
        let relative_path = if path.starts_with("./") {
            Some(join_path(self.directory.get_relative_path(), &normalized_path))
        } else {
            self.to_root_path(&normalized_path)
        };
        let Some(path) = relative_path else { bail!("That file is outside the workspace root.") };
        let workspace_path = WorkspacePath { root: self.directory.get_workspace_path().root, path };
        self.workspace.get_policy().check_recorded_path(&workspace_path, false)?;
        let is_in_commit = revision.is_empty() || self.is_commit_range(revision)?;
        if self.read_text(&["cat-file", "-t", "--end-of-options", name])? != "blob\n" || !is_in_commit {
            bail!("`{}` is not a file of a commit.", truncate_end(name, 80));
        }
        Ok(())
    }

    /// Converts a path in the work tree to one in the root. Returns `None` if it is outside the root.
    fn to_root_path(&self, path: &str) -> Option<String> {
        Some(join_path(&self.work_tree_prefix, strip_directory(path, &self.root_prefix)?))
    }

    /// Whether the output is the text of files, in which a CR before a line break does not matter.
    pub(super) fn shows_file_text(&self) -> bool {
        self.shows_blobs || self.arguments.subcommand == Subcommand::Blame
    }

    /// Returns a line for each way in which the output differs from that of plain git.
    pub(super) fn describe_omissions(&self) -> String {
        let mut notes = String::new();
        if !self.root_prefix.is_empty() && !self.shows_file_text() {
            notes.push_str("[The root is part of a repository. Files and commits outside it are left out.]\n");
        }
        let compares_work_tree = matches!(self.arguments.subcommand, Subcommand::Status | Subcommand::Diff);
        if compares_work_tree && self.work_tree.join(".gitmodules").exists() {
            notes.push_str("[Uncommitted changes in submodules are left out. Set `path` to one to see them.]\n");
        }
        notes
    }

    pub(super) fn run_query(&self) -> Result<GitOutput> {
        let mut options = self.arguments.display_options.clone();
        let mut excluded_paths = BTreeSet::new();
        match self.arguments.subcommand {
            Subcommand::Blame if !matches!(&self.paths[..], [path] if !is_exclusion(path)) => {
                bail!("`git blame` needs exactly one file.")
            }
            Subcommand::Blame => options.push("--no-ignore-revs-file".into()),
            _ if self.shows_blobs || !self.arguments.shows_files => {}
            _ => excluded_paths = self.list_excluded_paths()?,
        }
        if !self.root_prefix.is_empty() && !matches!(self.arguments.subcommand, Subcommand::Status | Subcommand::Blame)
        {
            options.push(format!("--relative={}/", self.root_prefix));
        }
        self.run_command(self.build_command(&options, &excluded_paths), MAX_OUTPUT_BYTES)
    }

    /// Lists the denied files that the output would cover, by their paths in the work tree.
    fn list_excluded_paths(&self) -> Result<BTreeSet<String>> {
        let is_status = self.arguments.subcommand == Subcommand::Status;
        let options: &[&str] = if is_status {
            &["--porcelain", "-z", "--no-renames", "--no-branch"]
        } else {
            &["--raw", "-z", "--format="]
        };
        let mut options = Vec::from_iter(options.iter().map(ToString::to_string));
        // A merge can rename a denied file, and its diff then has lines from the old name.
        if self.arguments.has_combined_diff() {
            options.extend(["-c".into(), "--combined-all-paths".into()]);
        }
        let mut excluded_paths = BTreeSet::new();
        for _ in 0..MAX_LIST_RUNS {
            let output = self.run_command(self.build_command(&options, &excluded_paths), MAX_LIST_BYTES)?;
            let denied_paths = self.select_denied_paths(&output.bytes, is_status)?;
            if output.has_succeeded.is_none() {
                break;
            } else if denied_paths.is_empty() {
                return Ok(excluded_paths);
            } else if self.arguments.selection_options.iter().any(|option| option.starts_with("--follow")) {
                bail!("That file once had a denied name, or was outside the root. Leave out --follow.");
            }
            excluded_paths.extend(denied_paths);
        }
        bail!("That covers too many files. Limit it with paths or -n.")
    }

    /// The fields of `listing` end with NUL.
    fn select_denied_paths(&self, listing: &[u8], is_status: bool) -> Result<Vec<String>> {
        let mut denied_paths = Vec::new();
        let mut root_paths = Vec::new();
        for field in listing.split(|byte| *byte == 0).filter(|field| !field.is_empty()) {
            let field = String::from_utf8_lossy(if is_status { field.get(3..).unwrap_or_default() } else { field });
            match self.to_root_path(field.trim_suffix('/')) {
                _ if !is_status && is_raw_header(&field) => {}
                Some(path) if field.ends_with('/') => {
                    let workspace_path = WorkspacePath { root: self.directory.get_workspace_path().root, path };
                    if self.workspace.get_policy().check_recorded_path(&workspace_path, true).is_err() {
                        denied_paths.push(field.into_owned());
                    }
                }
                Some(path) => root_paths.push(path),
                None => denied_paths.push(field.into_owned()),
            }
        }
        let root_paths = root_paths.iter().map(String::as_str).collect();
        for path in self.workspace.get_policy().list_denied_files(self.directory.get_root(), root_paths) {
            denied_paths
                .push(join_path(&self.root_prefix, strip_directory(path, &self.work_tree_prefix).unwrap_or(path)));
        }
        if denied_paths.iter().any(|path| path.contains(char::REPLACEMENT_CHARACTER)) {
            bail!("That covers a denied file whose name is not UTF-8. Limit it with paths.");
        }
        Ok(denied_paths)
    }

    fn build_command(&self, options: &[String], excluded_paths: &BTreeSet<String>) -> Command {
        let subcommand = self.arguments.subcommand;
        let mut command = self.create_command();
        command.arg(subcommand.get_name()).args(&self.arguments.selection_options).args(options);
        command.args::<&[&str], _>(match subcommand {
            // A submodule has a configuration of its own, whose programs git would run to see whether it is modified.
            Subcommand::Status => &["--ignore-submodules=dirty"],
            Subcommand::Blame => &["--no-textconv"],
            _ => &["--ignore-submodules=dirty", "--no-textconv", "--no-ext-diff"],
        });
        let is_unlimited = self.paths.is_empty() && !self.shows_blobs;
        let lists_commits = matches!(subcommand, Subcommand::Log | Subcommand::Show);
        if lists_commits && is_unlimited && self.root_prefix.is_empty() && !excluded_paths.is_empty() {
            // Otherwise an exclusion would also drop the commits that change nothing else.
            command.args(["--full-history", "--sparse"]);
        }
        command.args(&self.revisions).arg("--").args(&self.paths);
        if is_unlimited && !(self.root_prefix.is_empty() && excluded_paths.is_empty()) {
            command.arg(format!(":(top,literal){}", self.root_prefix));
        }
        command.args(excluded_paths.iter().map(|path| format!(":(top,literal,exclude){path}")));
        command
    }

    fn create_command(&self) -> Command {
        let mut command = create_git_command(&self.directory.to_absolute());
        // This overrides `core.worktree`, which could name any directory.
        command.env("GIT_WORK_TREE", &self.work_tree).env("GIT_CONFIG_COUNT", self.settings.len().to_string());
        for (index, (key, value)) in self.settings.iter().enumerate() {
            command.env(format!("GIT_CONFIG_KEY_{index}"), key).env(format!("GIT_CONFIG_VALUE_{index}"), value);
        }
        let index_copy = self.scratch_directory.path().join("index");
        if fs::exists(&index_copy).unwrap_or(false) {
            command.env("GIT_INDEX_FILE", index_copy);
        }
        command
    }

    fn read_text(&self, arguments: &[&str]) -> Result<String> {
        let mut command = self.create_command();
        command.args(arguments);
        Ok(String::from_utf8_lossy_owned(self.run_command(command, MAX_OUTPUT_BYTES)?.bytes))
    }

    /// Fails with git's message if it fails and prints nothing else. `diff --check` fails when it has findings.
    fn run_command(&self, mut command: Command, max_bytes: u64) -> Result<GitOutput> {
        let run = || {
            let mut error_file = tempfile::tempfile_in(self.scratch_directory.path())?;
            command.stderr(error_file.try_clone()?);
            let output = read_limited_output(command, max_bytes, TIMEOUT)?;
            let mut message = Vec::new();
            error_file.rewind()?;
            error_file.take(MAX_OUTPUT_BYTES).read_to_end(&mut message)?;
            io::Result::Ok((output, message))
        };
        let (output, message) = run().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => ToolError("git is not installed.".into()),
            io::ErrorKind::TimedOut => {
                ToolError(format!("git took over {} s. Limit it with paths or -n.", TIMEOUT.as_secs()))
            }
            _ => ToolError(format!("git could not run: {error}.")),
        })?;
        if output.has_succeeded == Some(false) && !message.is_empty() {
            let message = self.workspace.redact_paths(&escape_control_characters(decode_output(&message).trim()));
            bail!("{}", truncate_end(&message, 1000));
        }
        Ok(output)
    }
}

fn is_exclusion(pathspec: &str) -> bool {
    [":!", ":^", ":(exclude)"].iter().any(|prefix| pathspec.starts_with(prefix))
}

/// Splits `REVISION:PATH`. A colon within braces, as in `HEAD@{2027-01-01 10:00}`, is part of the revision.
fn split_object_name(name: &str) -> Option<(&str, &str)> {
    let mut depth = 0_usize;
    let offset = name.find(|character| {
        match character {
            '{' => depth += 1,
            '}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == ':' && depth == 0
    })?;
    Some((&name[..offset], &name[offset + 1..]))
}

/// Whether `field` is such as `:100644 100644 1a2b3c4 5d6e7f8 M`, which precedes each path of `--raw`.
fn is_raw_header(field: &str) -> bool {
    let field = field.trim_start_matches('\n');
    field.starts_with(':')
        && field.chars().all(|character| character.is_ascii_alphanumeric() || matches!(character, ':' | ' '))
}
