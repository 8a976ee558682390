//! Whether the tree is still the one in which a step was made.

use std::collections::{BTreeSet, HashMap};

use crate::{
    changes::{root_state::RootState, step::Step},
    git::{self, Head},
    paths::workspace_path::WorkspacePath,
    text::escape::escape_to_single_line,
    workspace::Workspace,
};

const SHORT_COMMIT_LENGTH: usize = 7;

pub(super) struct TreeCheck<'a> {
    workspace: &'a Workspace,
    /// Whether a new commit on the same branch gets a warning.
    includes_commits: bool,
    /// By the path of a work tree.
    current_heads: HashMap<WorkspacePath, Option<Head>>,
    warnings: BTreeSet<String>,
}

impl<'a> TreeCheck<'a> {
    pub(super) fn new(workspace: &'a Workspace, includes_commits: bool) -> Self {
        Self { workspace, includes_commits, current_heads: HashMap::new(), warnings: BTreeSet::new() }
    }

    /// `states` are the roots at the time when `step` was made, or was last undone or reverted.
    pub(super) fn check_step(&mut self, step: &Step, states: &[RootState]) {
        let Some(path) = step.get_path() else { return };
        let Some(state) = states.iter().find(|state| state.get_id() == path.root) else { return };
        let Ok(root) = self.workspace.get_roots().find_root(path.root) else { return };
        let name = escape_to_single_line(root.get_name());
        if !state.is_same_directory(root.get_path()) {
            self.warnings.insert(format!("The folder {name} is not the one in which these changes were made."));
            return;
        }
        let Some((directory, old_head)) = state.find_head(&path.path) else { return };
        let work_tree = WorkspacePath { root: path.root, path: directory.into() };
        let name = if directory.is_empty() { name } else { work_tree.format_label() };
        let head =
            self.current_heads.entry(work_tree).or_insert_with(|| git::read_head(&root.join_absolute(directory)));
        let is_same_branch = match (old_head, head.as_ref()) {
            (Some(old_head), Some(head)) => head.branch.is_some() && head.branch == old_head.branch,
            (old_head, _) => old_head.is_none(),
        };
        if old_head != head.as_ref() && (self.includes_commits || !is_same_branch) {
            let old_name = describe_head(old_head);
            let new_name = describe_head(head.as_ref());
            self.warnings.insert(format!("Git's HEAD in {name} has changed since, from {old_name} to {new_name}."));
        }
    }

    pub(super) fn into_warnings(self) -> Vec<String> {
        self.warnings.into_iter().collect()
    }
}

fn describe_head(head: Option<&Head>) -> String {
    let Some(head) = head else { return "no commit".into() };
    let commit = head.commit.get(..SHORT_COMMIT_LENGTH).unwrap_or(&head.commit);
    match &head.branch {
        Some(branch) => format!("{} ({commit})", escape_to_single_line(branch)),
        None => commit.into(),
    }
}
