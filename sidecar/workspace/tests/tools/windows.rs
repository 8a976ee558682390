//! What only Windows has.

use std::{fs::File, os::windows::fs::OpenOptionsExt};

use serde_json::json;

use crate::fixture::*;

#[test]
fn a_command_runs_in_cmd_and_its_output_has_no_local_path() {
    let project = Project::new();
    project.write_file("src/a.py", "");
    let output = project.call_tool("run", json!({"command": "cd& exit 3", "path": "src"})).unwrap();
    assert_eq!(output.text, "exit 3\nroot-1:src\n");
    assert_contains(project.expect_error("run", json!({"command": "cd src\ndel a.py"})), "first line only");
}

#[test]
fn no_alias_reaches_a_secret() {
    let project = Project::new();
    project.write_file(".env", SECRET);
    project.write_file(".git/config", SECRET);
    for path in [".env.", ".env ", ".env::$DATA", "ENV~1", r"GIT~1\config", r".git\config", "NUL"] {
        project.expect_error("read", json!({"path": path}));
    }
}

#[test]
fn the_users_globs_may_have_backslashes() {
    let project = Project::new();
    project.write_file("config/private/a", SECRET);
    project.write_settings(json!({"local_tools": {"denied_globs": [r"config\private\"]}}));
    assert_contains(project.expect_error("read", json!({"path": "config/private/a"})), "denied");
}

#[test]
fn a_file_that_another_program_holds_is_left_whole() {
    const FILE_SHARE_READ: u32 = 1;
    let project = Project::new();
    let path = project.write_file("a", "old");
    let before = project.snapshot_tree();
    let _held = File::options().read(true).share_mode(FILE_SHARE_READ).open(path).unwrap();
    assert_contains(project.edit_file("a", "old", "new").unwrap_err().0, "os error 32");
    assert_eq!(project.snapshot_tree(), before);
}
