//! Undo and redo.

use std::fs;

use echo_workspace::RestoreRequest::*;
use serde_json::json;

use super::create_numbered_text;
use crate::fixture::*;

#[test]
fn undo_leaves_the_users_own_work_alone() {
    let project = Project::new();
    project.write_file("a.py", create_numbered_text());
    project.edit_file("a.py", "line 2.", "agent").unwrap();
    project.create_file("new/b.py", "").unwrap();
    project.call_tool("run", json!({"command": "mkdir built"})).unwrap();
    project.write_file("new/notes.md", "mine");
    let add_user_edits = |text: String| text.replace("line 1.\n", "line 1.\nuser\n").replace("line 3.", "user");
    project.write_file("a.py", add_user_edits(project.read_text_file("a.py")));
    let report = project.try_restore(Undo).unwrap();
    assert_eq!(report.files, ["a.py", "new/b.py"]);
    assert_eq!(report.not_covered, ["run mkdir built (outside the project's files)"]);
    assert_eq!(project.read_text_file("a.py"), add_user_edits(create_numbered_text()));
    assert_eq!(project.read_text_file("new/notes.md"), "mine");
}

#[test]
fn an_undo_with_a_conflict_changes_nothing_without_consent() {
    let project = Project::new();
    for path in ["clean", "edited", "deleted"] {
        project.write_file(path, "old\n");
    }
    project.edit_file("clean", "old", "new").unwrap();
    project.edit_file("edited", "old", "new").unwrap();
    project.create_file("created", "agent\n").unwrap();
    project.delete_file("deleted").unwrap();
    for path in ["edited", "created", "deleted"] {
        project.write_file(path, "user\n");
    }
    let report = project.expect_question(Undo);
    assert_eq!(report.files, ["clean"]);
    assert_eq!(report.conflicts.len(), 3);

    project.write_file("edited", "new\n");
    assert_eq!(project.force_restore(Undo).unwrap().files, ["clean", "edited"]);
    let contents = ["clean", "edited", "created", "deleted"].map(|path| project.read_text_file(path));
    assert_eq!(contents, ["old\n", "old\n", "user\n", "user\n"]);
}

#[test]
fn a_redo_with_a_conflict_changes_nothing_without_consent() {
    let project = Project::new();
    for path in ["a", "b"] {
        project.write_file(path, "old\n");
        project.edit_file(path, "old", "new").unwrap();
    }
    project.restore_files(Undo);
    project.write_file("b", "user\n");
    assert_eq!(project.expect_question(Redo).conflicts, ["b was edited since, in the same lines."]);
}

#[test]
fn a_file_whose_move_conflicts_is_not_edited_either() {
    let project = Project::new();
    project.write_file("a", "old\n");
    project.edit_file("a", "old", "new").unwrap();
    project.move_entry("a", "b").unwrap();
    project.write_file("a", "user\n");
    let expected = project.snapshot_tree();
    assert_eq!(project.force_restore(Undo).unwrap().conflicts, ["a exists again, with other content."]);
    assert_eq!(project.snapshot_tree(), expected);
}

#[test]
fn redo_brings_back_the_turn_that_was_last_undone() {
    let mut project = Project::new();
    project.write_file("a", "old");
    for new in ["bad", "good"] {
        project.edit_file("a", "old", new).unwrap();
        project.restore_files(Undo);
        project.start_next_turn();
    }
    project.call_tool("run", json!({"command": "exit 0"})).unwrap();
    project.restore_files(Redo);
    assert_eq!(project.read_text_file("a"), "good");
    assert_contains(project.try_restore(Redo).unwrap_err().0, "nothing to redo");
}

#[test]
fn a_change_too_large_for_the_journal_says_so_first() {
    let project = Project::new();
    fs::File::create(project.root.join("huge.bin")).unwrap().set_len(200 << 20).unwrap();
    project.delete_file("huge.bin").unwrap();
    assert_contains(&project.user.approvals.take()[0].warnings[0], "cannot be undone");
    assert_contains(project.try_restore(Undo).unwrap_err().0, "nothing to undo");
}

#[test]
fn a_conflict_or_a_turn_of_commands_does_not_hide_or_block_earlier_turns() {
    let mut project = Project::new();
    for path in ["a", "b"] {
        project.write_file(path, "old");
        project.edit_file(path, "old", "new").unwrap();
        project.start_next_turn();
    }
    project.write_file("b", "other");
    project.call_tool("run", json!({"command": "cd ."})).unwrap();
    let report = project.force_restore(Undo).unwrap();
    assert!(report.is_earlier_turn);
    assert_eq!(report.not_covered, ["run cd . (outside the project's files)"]);
    assert_eq!(report.conflicts.len(), 1);
    assert_eq!(project.restore_files(Undo), ["a"]);
}

#[test]
fn an_undo_that_changes_nothing_consumes_nothing() {
    let mut project = Project::new();
    project.create_file("older", "text\n").unwrap();
    project.start_next_turn();
    // With equal neighbours, a diff cannot tell which line was added.
    project.write_file("a", "x\nx\n");
    project.edit_file("a", "x\nx\n", "x\nx\nx\n").unwrap();
    project.write_file("a", "x\nx\n");
    assert_eq!(project.expect_question(Undo).already_restored, ["a"]);
    project.write_file("a", "x\nx\nx\n");
    assert_eq!(project.restore_files(Undo), ["a"]);
    assert_eq!(project.read_text_file("a"), "x\nx\n");
}

#[test]
fn a_file_that_was_stashed_during_an_undo_can_be_undone_when_it_returns() {
    let project = Project::new();
    project.write_file("tracked", "old\n");
    project.edit_file("tracked", "old", "new").unwrap();
    project.create_file("untracked", "text\n").unwrap();
    project.write_file("tracked", "old\n");
    assert_eq!(project.restore_files(Undo), ["untracked"]);
    project.write_file("tracked", "new\n");
    assert_eq!(project.restore_files(Undo), ["tracked"]);
}

#[test]
fn an_earlier_turn_is_undone_after_the_user_moved_its_file_back() {
    let mut project = Project::new();
    project.write_file("a", "old\n");
    project.edit_file("a", "old", "new").unwrap();
    project.start_next_turn();
    project.move_entry("a", "b").unwrap();
    fs::rename(project.root.join("b"), project.root.join("a")).unwrap();
    assert!(project.force_restore(Undo).unwrap().is_redundant());
    assert_eq!(project.restore_files(Undo), ["a"]);
    assert_eq!(project.read_text_file("a"), "old\n");
}

#[test]
fn a_hunk_of_an_earlier_turn_stays_reverted_through_undo_and_redo() {
    let mut project = Project::new();
    project.write_file("a", create_numbered_text());
    project.edit_file("a", "line 2.", "rejected").unwrap();
    project.start_next_turn();
    project.edit_file("a", "line 20.", "accepted").unwrap();
    project.restore_files(project.select_hunk(0));
    project.restore_files(Undo);
    assert_eq!(project.read_text_file("a"), create_numbered_text());
    project.restore_files(Redo);
    assert_eq!(project.read_text_file("a"), create_numbered_text().replace("line 20.", "accepted"));
}

#[test]
fn a_revert_is_cancelled_by_undo_redo_or_its_own_command() {
    for request in [Undo, Redo, CancelRevert] {
        let mut project = Project::new();
        project.create_file("older", "text\n").unwrap();
        project.start_next_turn();
        project.create_file("new/a", "text\n").unwrap();
        let expected = project.snapshot_tree();
        let expected_ids = project.list_hunk_ids();
        assert_eq!(project.restore_files(project.select_hunk(0)), ["new/a"]);
        assert!(!project.root.join("new").exists());
        project.restore_files(request);
        assert_eq!(project.snapshot_tree(), expected);
        assert_eq!(project.list_hunk_ids(), expected_ids);
    }
}

#[test]
fn a_revert_can_be_cancelled_after_a_later_turn() {
    let mut project = Project::new();
    project.write_file("a", create_numbered_text());
    project.edit_file("a", "line 2.", "first").unwrap();
    project.restore_files(project.select_hunk(0));
    project.start_next_turn();
    project.edit_file("a", "line 20.", "second").unwrap();
    project.restore_files(CancelRevert);
    assert_eq!(project.list_changed_lines(), ["-line 2. +first", "-line 20. +second"]);
}

#[test]
fn a_turn_is_undone_from_a_given_step() {
    let project = Project::new();
    project.create_file("before", "").unwrap();
    let after_step_id = project.journal.find_last_step_id().unwrap();
    project.create_file("after", "").unwrap();
    assert_eq!(project.restore_files(UndoSince { turn: 1, after_step_id }), ["after"]);
    assert_eq!(project.restore_files(Undo), ["before"]);
}

#[test]
fn undo_deletes_no_file_that_has_unsaved_changes() {
    let project = Project::new();
    project.create_file("a", "agent\n").unwrap();
    project.unsaved.lock_buffers().push((project.root.join("a"), "agent\n".into()));
    assert_contains(&project.expect_question(Undo).conflicts[0], "unsaved changes");
}

#[test]
fn undo_writes_no_file_that_is_now_denied() {
    let project = Project::new();
    project.write_file("a", "old\n");
    project.delete_file("a").unwrap();
    project.write_settings(json!({"local_tools": {"denied_globs": ["a"]}}));
    assert_contains(&project.expect_question(Undo).conflicts[0], "is denied");
}

#[test]
#[cfg(unix)]
fn undo_follows_no_link_that_has_replaced_a_directory() {
    let project = Project::new();
    project.write_file("directory/a", "old\n");
    project.delete_file("directory/a").unwrap();
    fs::remove_dir(project.root.join("directory")).unwrap();
    project.create_symlink("directory", &project.parent_directory);
    assert_eq!(project.force_restore(Undo).unwrap().conflicts.len(), 1);
    assert!(!project.parent_directory.join("a").exists());
}

#[test]
fn a_removed_line_is_not_inserted_where_its_whole_passage_is_gone() {
    let mut project = Project::new();
    project.write_file("a", "one\ntwo\n");
    project.edit_file("a", "one\n", "one\ndef f():\n    debug()\n    work()\n").unwrap();
    project.keep_hunk(0);
    project.start_next_turn();
    project.edit_file("a", "    debug()\n", "").unwrap();
    project.write_file("a", "one\ntwo\nuser\n");
    assert_eq!(project.expect_question(Undo).conflicts.len(), 1);
    assert_eq!(project.list_change_kinds(), []);
}

#[test]
fn a_line_that_one_turn_added_and_the_next_removed_does_not_return_after_a_stash() {
    let mut project = Project::new();
    project.write_file("a", "one\ntwo\n");
    project.edit_file("a", "one\n", "one\nx\ny\n").unwrap();
    project.keep_hunk(0);
    project.start_next_turn();
    project.edit_file("a", "y\n", "").unwrap();
    project.write_file("a", "one\ntwo\n");
    assert_eq!(project.expect_question(Undo).already_restored, ["a"]);
    assert_eq!(project.list_change_kinds(), []);
    project.write_file("a", "user\none\ntwo\n");
    assert_eq!(project.expect_question(Undo).conflicts.len(), 1);
}

#[test]
fn a_file_that_an_undo_skipped_stays_in_the_review_and_is_not_redone() {
    let project = Project::new();
    project.write_file("a", create_numbered_text());
    project.edit_file("a", "line 2.\n", "line 2.\ncharge(10)\n").unwrap();
    project.edit_file("a", "line 20.", "agent").unwrap();
    project.create_file("b", "text\n").unwrap();
    let expected = project.read_text_file("a").replace("(10)", "(20)");
    project.write_file("a", &expected);
    project.force_restore(Undo).unwrap();
    assert_eq!(project.list_changed_lines(), ["+charge(20)", "-line 20. +agent"]);
    assert_eq!(project.restore_files(Redo), ["b"]);
    assert_eq!(project.read_text_file("a"), expected);
}

#[test]
fn undo_keeps_the_users_line_endings_and_the_encoding_of_the_restored_characters() {
    for original in [&b"un caf\xe9 \xe0 Paris\nend\n"[..], "un café à Paris\nend\n".as_bytes()] {
        let project = Project::new();
        project.write_file("a", original);
        project.edit_file("a", "café à", "cafe a").unwrap();
        project.write_file("a", "un cafe a Paris\r\nend\r\n");
        project.restore_files(Undo);
        assert_eq!(project.read_file("a"), Vec::from_iter(original.split(|byte| *byte == b'\n')).join(&b"\r\n"[..]));
    }
}

#[test]
fn a_file_that_is_again_as_the_turn_left_it_has_no_conflict() {
    let mut project = Project::new();
    project.write_file("a", create_numbered_text());
    project.edit_file("a", "line 2.", "agent").unwrap();
    let agent_text = project.read_text_file("a");
    project.write_file("a", agent_text.replace("agent", "reworded"));
    project.start_next_turn();
    project.edit_file("a", "line 20.", "second").unwrap();
    project.restore_files(Undo);
    project.write_file("a", agent_text);
    project.restore_files(Undo);
    assert_eq!(project.read_text_file("a"), create_numbered_text());
}

#[test]
fn the_users_lines_in_a_file_that_the_agent_created_and_deleted_are_restored() {
    let project = Project::new();
    project.create_file("a", "agent\n").unwrap();
    project.write_file("a", "agent\nuser\n");
    project.delete_file("a").unwrap();
    assert_eq!(project.list_changed_lines(), ["-user"]);
    for request in [Undo, project.select_hunk(0)] {
        project.restore_files(request);
        assert_eq!(project.read_text_file("a"), "user\n");
        project.restore_files(Redo);
        assert!(!project.root.join("a").exists());
    }
}
