//! The project as one operation sees it: the access policy of that moment, the editor's tabs and the file index.

pub(crate) mod completion;

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    content::{buffers::Buffers, disk, document::Document, tabs::Tabs},
    environment::Environment,
    error::{IoResultExt, Result, ToolError, bail},
    index::walk::{WalkOptions, WalkResult},
    paths::workspace_path::{RootId, WorkspacePath},
    policy::{
        access::{AccessPolicy, CheckedPath, INSTRUCTION_FILES},
        path_redaction::{convert_file_paths, redact_paths},
        permissions::Permissions,
        shared_roots::SharedRoots,
    },
    read_tracker::ReadTracker,
    write_log::WriteLog,
};

const MAX_INSTRUCTION_BYTES: usize = 64 * 1024;
const CLAUDE_FILES: [&str; 2] = ["CLAUDE.md", ".claude/CLAUDE.md"];
const SKILL_DIRECTORIES: [&str; 4] = [".agents/skills", ".claude/skills", ".codex/skills", ".pi/skills"];
/// In each of those directories.
const MAX_LISTED_SKILLS: usize = 100;

#[derive(Clone)]
pub struct Workspace {
    environment: Arc<Environment>,
    policy: AccessPolicy,
    read_tracker: Arc<ReadTracker>,
}

impl Workspace {
    pub(crate) fn new(environment: Arc<Environment>, policy: AccessPolicy, read_tracker: Arc<ReadTracker>) -> Self {
        Self { environment, policy, read_tracker }
    }

    pub fn get_policy(&self) -> &AccessPolicy {
        &self.policy
    }

    pub fn get_roots(&self) -> &SharedRoots {
        self.policy.get_roots()
    }

    pub(crate) fn get_tool_settings(&self) -> &echo_settings::LocalTools {
        &self.policy.get_settings().local_tools
    }

    pub(crate) fn check_tool_enabled(&self, tool_name: &str) -> Result<()> {
        if !self.get_tool_settings().enabled.contains_name(tool_name) {
            bail!("The user has disabled `{tool_name}` (local_tools.enabled).");
        }
        Ok(())
    }

    pub(crate) fn get_read_tracker(&self) -> &ReadTracker {
        &self.read_tracker
    }

    pub(crate) fn get_store(&self) -> &echo_store::Store {
        self.environment.get_store()
    }

    pub(crate) fn get_tabs(&self) -> Tabs<'_> {
        Tabs::new(self.environment.get_buffers())
    }

    pub(crate) fn get_buffers(&self) -> &dyn Buffers {
        self.environment.get_buffers()
    }

    /// Replaces the roots in `text` with `root-N:`, and the home directory with `~`.
    pub fn redact_paths(&self, text: &str) -> String {
        redact_paths(&self.policy, text)
    }

    /// Rewrites the absolute paths of the workspace's files in `text` as `root-N:path`, and leaves other paths.
    pub fn convert_file_paths(&self, text: &str) -> String {
        convert_file_paths(&self.policy, text)
    }

    /// Lists the entries at and beneath `scope`, as they are now.
    pub(crate) fn walk_files(&self, scope: &CheckedPath, walk_options: WalkOptions) -> Result<WalkResult> {
        self.environment.get_index().walk_files(&self.policy, scope, walk_options)
    }

    pub(crate) fn get_environment(&self) -> &Environment {
        &self.environment
    }

    pub(crate) fn get_write_log(&self) -> &WriteLog {
        self.environment.get_write_log()
    }

    pub fn get_permissions(&self) -> Permissions<'_> {
        Permissions::new(self.get_store(), self.get_roots())
    }

    /// Checks the `cwd` that a plan gives a worker. Returns its absolute path, with links resolved.
    pub fn resolve_worker_directory(&self, cwd: &str) -> Result<PathBuf> {
        let workspace_path = if Path::new(cwd).is_absolute() {
            let workspace_path = self.policy.find_workspace_path(cwd.as_ref());
            workspace_path.ok_or_else(|| ToolError("It is outside the workspace, or denied.".into()))?
        } else {
            self.get_roots().parse_path(None, cwd)?
        };
        let directory = self.policy.check_path(&workspace_path)?;
        if !disk::read_metadata(&directory).with_path_context(&directory)?.is_dir() {
            bail!("{directory} is not a folder.");
        }
        // With a protected directory as the worker's root, its files would no longer be recognised as protected.
        let sample_file = self.policy.check_descendant(&directory, "any", false);
        if self.policy.find_first_protected(sample_file.iter()).is_some() {
            bail!("{directory} holds files that steer an agent or run by themselves.");
        }
        Ok(directory.to_absolute())
    }

    /// Returns the name of each instruction file in the first root, with its text or the reason why it is unusable.
    pub fn read_instruction_files(&self) -> Vec<(&'static str, Result<String>)> {
        let Some(root) = self.get_roots().list_shared_roots().first() else { return Vec::new() };
        let mut files = Vec::new();
        for name in INSTRUCTION_FILES {
            if fs::symlink_metadata(root.join_absolute(name)).is_ok() {
                files.push((name, self.read_instruction_file(root.get_id(), name)));
            }
        }
        files
    }

    /// Returns the text of a file, or of its buffer if that has unsaved changes.
    pub fn read_text(&self, path: &WorkspacePath) -> Result<String> {
        Ok(Document::load_for_reading(self.get_tabs(), self.policy.check_path(path)?)?.into_text())
    }

    /// Lists the `CLAUDE.md` of the first root and the skills of all roots. The model is told only their paths.
    pub fn list_reference_files(&self) -> Vec<WorkspacePath> {
        let roots = self.get_roots().list_shared_roots();
        let mut paths = Vec::new();
        if let Some(first_root) = roots.first() {
            paths.extend(CLAUDE_FILES.map(|path| WorkspacePath { root: first_root.get_id(), path: path.into() }));
        }
        for root in roots {
            for path in SKILL_DIRECTORIES {
                let directory = WorkspacePath { root: root.get_id(), path: path.into() };
                let Ok(checked_directory) = self.policy.check_path(&directory) else { continue };
                for name in disk::list_children(&checked_directory, MAX_LISTED_SKILLS).unwrap_or_default().keys() {
                    paths.push(directory.join_path(name).join_path("SKILL.md"));
                }
            }
        }
        paths.retain(|path| self.is_readable_file(path));
        paths
    }

    pub(crate) fn is_readable_file(&self, path: &WorkspacePath) -> bool {
        self.policy
            .check_path(path)
            .is_ok_and(|path| disk::read_metadata(&path).is_ok_and(|metadata| metadata.is_file()))
    }

    fn read_instruction_file(&self, root: RootId, name: &str) -> Result<String> {
        let path = self.policy.check_path(&WorkspacePath { root, path: name.into() })?;
        let redactor = self.policy.get_file_redactor(&path.to_absolute());
        let text = Document::load_for_reading(self.get_tabs(), path)?.into_text();
        if text.len() > MAX_INSTRUCTION_BYTES {
            bail!("It is larger than {} KiB. Shorten it.", MAX_INSTRUCTION_BYTES / 1024);
        }
        Ok(redactor.redact_text(&text).into_owned())
    }
}
