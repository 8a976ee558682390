//! The standing instructions that the model gets from echo and from the project.

use echo_workspace::{Permission, Workspace, escape_to_single_line};

const GUARDED: &str = "\
You are a coding agent in echo, a chat in the user's editor.
The project is on the user's machine. Only the local_workspace tools reach it. Any other file system or shell that \
you may seem to have is not the project, and a read-only sandbox does not limit these tools.
Paths are relative to a workspace root. With several roots, give `root` or write root-2:src/a.py. `@root-1:src/a.py#L20` \
in a message points at line 20 of that file: read it.
Each call costs the user time, so use few: `read` takes many items and symbols, and one `write` takes all the changes \
of a step, with the tests as postCommand.
The user is asked to approve changes and commands when you call the tool, so do not ask first. If something is \
rejected or denied, do not look for a way round it. A command that the sandbox blocks is not denied: ask with \
sandbox: false.
Answer in concise Markdown, and cite code as `src/a.py:20`.";

const UNGUARDED: &str = "\
You are in echo, a chat in the user's editor. `@root-1:src/a.py#L20` in a message points at line 20 of that file, \
where root-1 is your working directory. Cite code as `src/a.py:20`.";

pub(crate) struct Instructions {
    pub(crate) text: String,
    /// A message for each instruction file that could not be used.
    pub(crate) problems: Vec<String>,
}

/// The part that does not depend on the project.
pub(crate) fn get_base_instructions(is_guarded: bool) -> &'static str {
    if is_guarded { GUARDED } else { UNGUARDED }
}

/// Blocks, because it reads files and unsaved buffers.
pub(crate) fn load_instructions(workspace: &Workspace, is_guarded: bool) -> Instructions {
    if !is_guarded {
        return Instructions { text: UNGUARDED.into(), problems: Vec::new() };
    }
    let roots: Vec<_> = workspace
        .get_roots()
        .list_root_names()
        .map(|(id, name)| format!("{id} ({})", escape_to_single_line(name)))
        .collect();
    let roots = if roots.is_empty() { "none, so the tools cannot be used".into() } else { roots.join(", ") };
    let mut text = format!("{GUARDED}\nWorkspace roots: {roots}.\nCommands run in {}.", echo_process::describe_shell());
    let prefixes = list_allowed_prefixes(workspace);
    if !prefixes.is_empty() {
        text += &format!(" With sandbox: false, these need no approval if run alone: {}.", prefixes.join(", "));
    }
    let reference_paths: Vec<_> = workspace.list_reference_files().iter().map(ToString::to_string).collect();
    if !reference_paths.is_empty() {
        text += &format!(
            "\nThese project files are not loaded. Read a CLAUDE.md before you change files, and a skill when its name \
             fits the task: {}",
            reference_paths.join(", ")
        );
    }
    let mut problems = Vec::new();
    for (name, content) in workspace.read_instruction_files() {
        match content {
            Ok(content) => {
                text += &format!("\n\n<project_instructions file=\"{name}\">\n{content}\n</project_instructions>");
            }
            Err(reason) => problems.push(format!("{name} is not used as instructions. {reason}")),
        }
    }
    Instructions { text, problems }
}

fn list_allowed_prefixes(workspace: &Workspace) -> Vec<String> {
    let mut prefixes = Vec::new();
    for (_, permission) in workspace.get_permissions().list_permissions().unwrap_or_default() {
        if let Permission::Prefix(prefix) = permission {
            prefixes.push(format!("`{}`", workspace.redact_paths(&prefix.to_string())));
        }
    }
    prefixes.sort();
    prefixes.dedup();
    prefixes.iter().map(|prefix| workspace.get_policy().get_redactor().redact_text(prefix).into()).collect()
}
