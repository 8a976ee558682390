//! Writes the skill directory: the instructions for a controller, and the scripts that users' own scripts call.

use std::{fs, io::Write, path::Path};

use crate::{
    error::Result,
    system::{environment::get_current_executable, shell::quote_word},
};

/// Each script's file name, and the text that it appends to `echo-sidecar tmux`.
const WRAPPER_SCRIPTS: [(&str, &str); 5] = [
    ("tmuxctl.sh", ""),
    ("interactive_runner.sh", " run"),
    ("start_scheduler.sh", " scheduler"),
    ("dispatch.sh", " dispatch"),
    ("selftest.sh", " selftest"),
];

pub fn install_skill(skill_directory: &Path) -> Result<()> {
    let scripts_directory = skill_directory.join("scripts");
    let executable = get_current_executable()?;
    fs::create_dir_all(&scripts_directory)?;

    let instructions = include_str!("SKILL.md").replace("SCRIPTS", &quote_word(&scripts_directory.to_string_lossy()));
    write_atomically(&skill_directory.join("SKILL.md"), &instructions)?;
    let quoted_executable = quote_word(&executable.to_string_lossy());
    for (file_name, subcommand) in WRAPPER_SCRIPTS {
        let script = format!("#!/bin/sh\nexec {quoted_executable} tmux{subcommand} \"$@\"\n");
        write_atomically(&scripts_directory.join(file_name), &script)?;
    }
    #[cfg(unix)]
    {
        let link_path = scripts_directory.join("codex-tmux-echo");
        if !fs::read_link(&link_path).is_ok_and(|target| target == executable) {
            let temporary_link = tempfile::Builder::new()
                .make_in(&scripts_directory, |path| std::os::unix::fs::symlink(&executable, path))?;
            temporary_link.persist(link_path).map_err(|error| error.error)?;
        }
    }
    Ok(())
}

/// Replaces the file by a rename, because a worker may be running it. Content that starts with `#!` is made executable.
fn write_atomically(path: &Path, content: &str) -> Result<()> {
    if fs::read_to_string(path).is_ok_and(|old_content| old_content == content) {
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(content.as_bytes())?;
    #[cfg(unix)]
    {
        let mode = if content.starts_with("#!") { 0o755 } else { 0o644 };
        file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode))?;
    }
    // Close the file before the rename: a script that is open for writing cannot be executed.
    Ok(file.into_temp_path().persist(path).map_err(|error| error.error)?)
}
