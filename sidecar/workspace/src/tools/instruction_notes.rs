//! Naming the instruction files of a directory, the first time that a call touches it. Their content is not loaded.

use crate::{paths::workspace_path::WorkspacePath, tools::output::Output, workspace::Workspace};

const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// The other directories are left for a later call.
const MAX_NAMED_FILES: usize = 10;

pub(super) fn append_instruction_notes(workspace: &Workspace, output: &mut Output) {
    let mut paths = Vec::new();
    for mut directory in std::mem::take(&mut output.directories) {
        if paths.len() >= MAX_NAMED_FILES {
            break;
        }
        // The ancestors of a visited directory have been visited too.
        while visit_directory(workspace, &directory, &mut paths) && !directory.path.is_empty() {
            directory = directory.to_parent();
        }
    }
    if !paths.is_empty() {
        paths.sort();
        let labels: Vec<_> = paths.iter().map(ToString::to_string).collect();
        output.append_note(&format!(
            "Instructions for the files here: {}. Read them before you change any.",
            labels.join(", ")
        ));
    }
}

/// Adds the instruction files in `directory` to `paths`. Returns false if it has been visited before.
fn visit_directory(workspace: &Workspace, directory: &WorkspacePath, paths: &mut Vec<WorkspacePath>) -> bool {
    let roots = workspace.get_roots().list_shared_roots();
    let Some(root_index) = roots.iter().position(|root| root.get_id() == directory.root) else { return false };
    let absolute_path = roots[root_index].join_absolute(&directory.path);
    // The chat's own instructions cover the top of the first root.
    if root_index == 0 && directory.path.is_empty() || !workspace.get_read_tracker().record_visit(absolute_path.clone())
    {
        return false;
    }
    // Checking the policy takes longer than this test, and most directories have no such file.
    let names = FILE_NAMES.into_iter().filter(|name| absolute_path.join(name).exists());
    paths.extend(names.map(|name| directory.join_path(name)).filter(|path| workspace.is_readable_file(path)));
    true
}
