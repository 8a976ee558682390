//! The hunks of a review, and keeping and reverting them.

use std::fs;

use echo_workspace::{ChangeKind::*, RestoreRequest::*, *};

use super::{create_numbered_text, create_revert};
use crate::fixture::*;

#[test]
fn a_review_shows_the_agents_hunks_and_reverts_each_kind() {
    let project = Project::new();
    project.write_file("a.py", create_numbered_text());
    project.write_file("old/gone.txt", "gone\n");
    project.edit_file("a.py", "line 2.", "first").unwrap();
    project.write_file("a.py", project.read_text_file("a.py").replace("line 15.", "user"));
    project.edit_file("a.py", "line 28.", "second").unwrap();
    project.move_entry("a.py", "b.py").unwrap();
    project.create_file("made.txt", "made\n").unwrap();
    project.delete_file("old").unwrap();
    assert_eq!(project.list_changed_lines(), ["", "-line 2. +first", "-line 28. +second", "+made", "-gone"]);

    let revert = project.select_hunk(2);
    project.restore_files(revert.clone());
    let user_text = create_numbered_text().replace("line 15.", "user");
    assert_eq!(project.read_text_file("b.py"), user_text.replace("line 2.", "first"));
    assert_contains(project.try_restore(revert).unwrap_err().0, "has changed");
    project.revert_each_hunk();
    assert_eq!(project.read_text_file("a.py"), user_text);
    assert_eq!(project.read_text_file("old/gone.txt"), "gone\n");
    assert!(!project.root.join("made.txt").exists());
}

#[test]
fn a_hunk_has_the_line_numbers_and_the_context_of_the_current_file() {
    let project = Project::new();
    project.write_file("a", create_numbered_text());
    project.edit_file("a", "line 2.\n", "").unwrap();
    project.edit_file("a", "line 20.", "agent").unwrap();
    project.write_file("a", project.read_text_file("a").replace("line 19.\n", "line 19.\nuser\n"));
    let review = project.load_review();
    let hunk = &review.list_files()[0].hunks[1];
    assert_eq!(
        hunk.text,
        "@@ -18,7 +17,7 @@\n line 18.\n line 19.\n user\n-line 20.\n+agent\n line 21.\n line 22.\n line 23.\n"
    );
    assert_eq!(hunk.line, 20);
}

#[test]
fn the_users_rewording_of_a_hunk_is_shown_and_can_be_restored_after_a_revert() {
    let project = Project::new();
    project.write_file("a", create_numbered_text());
    project.edit_file("a", "line 3.", "agent").unwrap();
    let stale_revert = project.select_hunk(0);
    let user_text = project.read_text_file("a").replace("agent", "reworded").replace("line 25.", "user");
    project.write_file("a", &user_text);
    assert_eq!(project.list_changed_lines(), ["-line 3. +reworded"]);
    assert_contains(project.try_restore(stale_revert).unwrap_err().0, "has changed");
    project.revert_each_hunk();
    assert_eq!(project.read_text_file("a"), create_numbered_text().replace("line 25.", "user"));
    project.restore_files(CancelRevert);
    assert_eq!(project.read_text_file("a"), user_text);
}

fn create_functions() -> String {
    let body = "    pass\n".repeat(4);
    ["a", "b", "c"].map(|name| format!("{body}def {name}():\n    check_auth()\n{body}")).concat()
}

fn remove_check(project: &Project, name: &str) {
    project.edit_file("auth.py", &format!("def {name}():\n    check_auth()\n"), &format!("def {name}():\n")).unwrap();
}

#[test]
fn keeping_a_hunk_does_not_hide_an_equal_hunk_of_a_later_turn() {
    let mut project = Project::new();
    project.write_file("auth.py", create_functions());
    remove_check(&project, "b");
    project.keep_hunk(0);
    let expected = project.read_text_file("auth.py");
    project.start_next_turn();
    remove_check(&project, "a");
    assert_eq!(project.list_changed_lines(), ["-    check_auth()"]);
    project.revert_each_hunk();
    assert_eq!(project.read_text_file("auth.py"), expected);
}

#[test]
fn equal_hunks_keep_their_ids_when_another_is_kept_or_reverted() {
    let project = Project::new();
    project.write_file("auth.py", create_functions());
    for name in ["a", "b", "c"] {
        remove_check(&project, name);
    }
    let ids = project.list_hunk_ids();
    project.restore_files(create_revert(&ids[..1]));
    project.keep_hunk(0);
    assert_eq!(project.list_hunk_ids(), ids[2..]);
    project.restore_files(create_revert(&ids[2..]));
    assert_eq!(project.read_text_file("auth.py"), create_functions().replace("b():\n    check_auth()\n", "b():\n"));
}

#[test]
fn a_change_beside_a_kept_hunk_is_shown_and_reverted_alone() {
    let mut project = Project::new();
    project.write_file("a", create_numbered_text());
    project.edit_file("a", "line 2.", "kept").unwrap();
    project.keep_hunk(0);
    project.start_next_turn();
    project.edit_file("a", "line 3.", "pending").unwrap();
    assert_eq!(project.list_changed_lines(), ["-line 3. +pending"]);
    project.revert_each_hunk();
    assert_eq!(project.read_text_file("a"), create_numbered_text().replace("line 2.", "kept"));
}

#[test]
fn a_revert_of_a_created_file_keeps_the_users_lines() {
    let project = Project::new();
    project.create_file("new.txt", "agent\n").unwrap();
    project.write_file("new.txt", "agent\nuser\n");
    project.edit_file("new.txt", "agent", "agent again").unwrap();
    assert_eq!(project.list_changed_lines(), ["+agent again"]);
    project.revert_each_hunk();
    assert_eq!(project.read_text_file("new.txt"), "user\n");
    project.restore_files(CancelRevert);
    assert_eq!(project.read_text_file("new.txt"), "agent again\nuser\n");
}

#[test]
fn a_created_file_that_the_user_has_rewritten_is_not_shown() {
    let project = Project::new();
    project.create_file("new.txt", "agent\n").unwrap();
    project.write_file("new.txt", "user\n");
    assert_eq!(project.list_change_kinds(), []);
}

#[test]
fn a_created_file_that_has_outgrown_the_journal_is_never_deleted() {
    let project = Project::new();
    project.create_file("results.csv", "agent\n").unwrap();
    let path = project.root.join("results.csv");
    fs::File::options().write(true).open(&path).unwrap().set_len(65 << 20).unwrap();
    assert_contains(project.force_restore(project.select_hunk(0)).unwrap_err().0, "over the limit");
    assert_eq!(project.force_restore(Undo).unwrap().conflicts.len(), 1);
    assert_eq!(fs::metadata(path).unwrap().len(), 65 << 20);
}

#[test]
fn a_directory_at_the_path_of_a_created_file_stays() {
    let project = Project::new();
    project.create_file("new.txt", "").unwrap();
    let revert = project.select_hunk(0);
    fs::remove_file(project.root.join("new.txt")).unwrap();
    project.write_file("new.txt/notes.md", "user\n");
    assert_eq!(project.list_change_kinds(), []);
    assert_contains(project.force_restore(revert).unwrap_err().0, "has changed");
    project.force_restore(Undo).unwrap();
    assert_eq!(project.read_text_file("new.txt/notes.md"), "user\n");
}

#[test]
fn a_deleted_file_whose_name_another_took_is_shown_and_restored() {
    let project = Project::new();
    project.write_file("x", "old x\n");
    project.write_file("y", "y\n");
    let expected = project.snapshot_tree();
    project.delete_file("x").unwrap();
    project.move_entry("y", "x").unwrap();
    assert_eq!(project.list_changed_lines(), ["", "-old x"]);
    project.revert_each_hunk();
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
fn a_file_that_was_replaced_by_a_directory_is_shown_and_restored() {
    let project = Project::new();
    project.write_file("tool", "old\n");
    let expected = project.snapshot_tree();
    project.delete_file("tool").unwrap();
    project.create_file("tool/src/main.py", "new\n").unwrap();
    assert_eq!(project.list_change_kinds(), [("tool/src/main.py".into(), Created), ("tool".into(), Deleted)]);
    assert_contains(&project.expect_question(project.select_hunk(1)).warnings[0], "also reverts the creation");
    project.revert_each_hunk();
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
fn a_directory_that_was_replaced_by_a_file_is_shown_and_restored() {
    let project = Project::new();
    project.write_file("tool/main.py", "old\n");
    let expected = project.snapshot_tree();
    project.delete_file("tool").unwrap();
    project.create_file("tool", "new\n").unwrap();
    assert_eq!(project.list_change_kinds(), [("tool".into(), Created), ("tool/main.py".into(), Deleted)]);
    project.revert_each_hunk();
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
fn swapped_files_are_moved_back_together() {
    let project = Project::new();
    project.write_file("a", "a\n");
    project.write_file("b", "b\n");
    let expected = project.snapshot_tree();
    for (from, to) in [("a", "temporary"), ("b", "a"), ("temporary", "b")] {
        project.move_entry(from, to).unwrap();
    }
    project.expect_question(project.select_hunk(0));
    project.force_restore(project.select_hunk(0)).unwrap();
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
fn restoring_a_file_does_not_replace_the_users_directory() {
    let project = Project::new();
    project.write_file("tool", "old\n");
    project.delete_file("tool").unwrap();
    project.write_file("tool/src/notes.md", "user\n");
    let expected = project.snapshot_tree();
    assert_contains(project.force_restore(project.select_hunk(0)).unwrap_err().0, "exists again");
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
#[cfg(unix)]
fn a_revert_of_a_recreated_file_restores_its_bytes_and_mode() {
    let project = Project::new();
    project.write_file("run.sh", b"echo caf\xe9\r\nexit\r\n");
    project.set_mode("run.sh", 0o755);
    let expected = project.snapshot_tree();
    project.delete_file("run.sh").unwrap();
    project.create_file("run.sh", "echo tea\nexit\n").unwrap();
    assert_eq!(project.list_change_kinds(), [("run.sh".into(), Replaced)]);
    assert_eq!(project.list_changed_lines(), ["-echo café +echo tea"]);
    project.revert_each_hunk();
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
#[cfg(unix)]
fn a_revert_restores_deleted_directories_with_their_modes() {
    let project = Project::new();
    project.write_file("private/shared/notes.md", "text\n");
    fs::create_dir(project.root.join("private/empty")).unwrap();
    project.set_mode("private", 0o700);
    project.set_mode("private/shared", 0o750);
    let expected = project.snapshot_tree();
    project.delete_file("private").unwrap();
    project.create_file("private/z", "new\n").unwrap();
    project.restore_files(project.select_hunk(1));
    project.revert_each_hunk();
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
fn a_review_invents_no_hunks_for_an_edited_file_that_has_become_unreadable() {
    let project = Project::new();
    project.write_file("a", create_numbered_text());
    project.edit_file("a", "line 3.", "agent").unwrap();
    project.write_file("a", b"\0\xff");
    assert_eq!(project.list_change_kinds(), [("a".into(), Unreadable)]);
    assert_eq!(project.list_changed_lines(), [""]);
    assert_contains(project.force_restore(project.select_hunk(0)).unwrap_err().0, "binary file");
    assert_eq!(project.read_file("a"), b"\0\xff");
}

#[test]
fn the_review_of_a_turn_does_not_move_on_to_an_earlier_turn_when_all_is_reverted() {
    let mut project = Project::new();
    project.create_file("older", "text\n").unwrap();
    project.start_next_turn();
    project.create_file("newer", "text\n").unwrap();
    project.restore_files(project.select_hunk(0));
    let workspace = project.enforcer.load_workspace().unwrap();
    assert!(
        PendingChanges::load_changes(&workspace, &project.journal, ReviewScope::Turn).unwrap().list_files().is_empty()
    );
}

#[test]
fn lines_that_the_user_appends_after_a_missing_final_newline_stay_the_users() {
    let project = Project::new();
    project.write_file("a", "first\nold");
    project.edit_file("a", "old", "agent").unwrap();
    project.write_file("a", "first\nagent\nuser\n");
    project.restore_files(Undo);
    assert_eq!(project.read_text_file("a"), "first\nold\nuser\n");
    project.restore_files(Redo);
    assert_eq!(project.list_changed_lines(), ["-old +agent"]);
}

#[test]
fn a_revert_removes_lines_that_the_agent_added_and_then_replaced_beside_the_users_rewording() {
    let project = Project::new();
    project.write_file("a", "start\nend\n");
    project.edit_file("a", "start\n", "start\none\ntwo\nthree\n").unwrap();
    project.edit_file("a", "one", "ONE").unwrap();
    project.write_file("a", project.read_text_file("a").replace("three", "reworded"));
    project.revert_each_hunk();
    assert_eq!(project.read_text_file("a"), "start\nend\n");
}

#[test]
fn the_move_of_a_created_directory_is_shown_if_it_took_the_users_file_along() {
    let project = Project::new();
    project.create_file("new/agent", "text\n").unwrap();
    project.write_file("new/user", "text\n");
    project.move_entry("new", "moved").unwrap();
    project.revert_each_hunk();
    assert_eq!(project.read_text_file("new/user"), "text\n");
    assert!(!project.root.join("new/agent").exists());
}

#[test]
fn a_directory_that_is_restored_file_by_file_into_its_replacement_follows_its_move() {
    let project = Project::new();
    project.write_file("directory/a", "a\n");
    project.write_file("directory/b", "b\n");
    let expected = project.snapshot_tree();
    project.delete_file("directory").unwrap();
    project.create_file("directory/c", "c\n").unwrap();
    project.restore_files(project.select_hunk(1));
    project.move_entry("directory", "moved").unwrap();
    project.restore_files(project.select_hunk(1));
    assert!(project.root.join("moved/b").exists());
    project.revert_each_hunk();
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
fn a_rewording_that_spans_a_kept_line_is_reverted_as_its_hunk_shows() {
    let mut project = Project::new();
    project.write_file("a", create_numbered_text());
    project.edit_file("a", "line 2.", "distant").unwrap();
    project.edit_file("a", "line 20.", "kept").unwrap();
    project.keep_hunk(1);
    project.start_next_turn();
    project.edit_file("a", "line 21.", "pending").unwrap();
    project.write_file("a", project.read_text_file("a").replace("kept\npending", "kept;\npending;"));
    assert_eq!(project.list_changed_lines()[1], "-kept -line 21. +kept; +pending;");
    project.restore_files(create_revert(&project.list_hunk_ids()));
    assert_eq!(project.read_text_file("a"), create_numbered_text().replace("line 20.", "kept"));
}

#[test]
fn a_deleted_file_returns_with_the_users_rewording() {
    let project = Project::new();
    project.write_file("a", "start\nold\n");
    project.edit_file("a", "old", "agent").unwrap();
    project.write_file("a", "start\nuser 1\nuser 2\n");
    project.delete_file("a").unwrap();
    project.restore_files(project.select_hunk(0));
    assert_eq!(project.read_text_file("a"), "start\nuser 1\nuser 2\n");
}

#[test]
fn a_created_file_that_was_reformatted_is_not_reduced_to_fragments() {
    let project = Project::new();
    project.create_file("a", "import os\nprint('a')\n").unwrap();
    project.write_file("a", "import os\nprint(\"a\")\n");
    assert_contains(project.force_restore(project.select_hunk(0)).unwrap_err().0, "edited since");
}
