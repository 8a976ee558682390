//! Disks that ignore letter case, as those of Windows and macOS do by default.

use echo_workspace::RestoreRequest::Undo;
use serde_json::json;

use crate::fixture::*;

#[test]
fn a_file_can_move_to_another_spelling_of_its_name_and_back() {
    let project = Project::new();
    project.write_file("readme.md", "text");
    let before = project.snapshot_tree();
    project.call_tool("move", json!({"path": "readme.md", "to": "README.md"})).unwrap();
    assert_eq!(project.get_result("list", json!({}))["entries"], json!([{"path": "README.md", "type": "file"}]));
    project.restore_files(Undo);
    assert_eq!(project.snapshot_tree(), before);
}

#[test]
fn another_spelling_overwrites_nothing_and_respells_nothing() {
    let project = Project::new();
    project.write_file("Src/Main.py", "old");
    project.write_file("other", "");
    let before = project.snapshot_tree();
    assert_contains(project.expect_error("create", json!({"path": "src/main.py", "content": ""})), "already exists");
    assert_contains(project.expect_error("move", json!({"path": "other", "to": "SRC/MAIN.PY"})), "never overwrites");
    project.edit_file("src/main.py", "old", "new").unwrap();
    assert_eq!(project.search_files(json!({"query": "new", "path": "src"})), ["Src/Main.py:1"]);
    project.delete_file("src/main.py").unwrap();
    project.restore_files(Undo);
    assert_eq!(project.snapshot_tree(), before);
}

#[test]
fn unsaved_changes_are_found_under_another_spelling() {
    let project = Project::new();
    project.unsaved.lock_buffers().push((project.write_file("Notes.md", "saved"), "typed".into()));
    assert_eq!(project.get_result("read", json!({"path": "notes.md"}))["text"], "typed");
    assert_contains(project.delete_file("notes.md").unwrap_err().0, "unsaved changes");
}
