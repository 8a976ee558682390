//! Review and undo in a git work tree.

use echo_workspace::RestoreRequest::*;

use super::create_numbered_text;
use crate::fixture::*;

/// `command` is split at spaces.
#[track_caller]
fn run_git(project: &Project, command: &str) {
    let output = echo_process::create_command("git")
        .args(["-c", "user.name=test", "-c", "user.email=test@localhost"])
        .args(command.split(' '))
        .env("GIT_CONFIG_GLOBAL", project.parent_directory.join("no-config"))
        .current_dir(&project.root)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn commit_all(project: &Project) {
    run_git(project, "add --all");
    run_git(project, "commit -m change");
}

fn create_repository() -> Project {
    let project = Project::new();
    project.write_file("a", create_numbered_text());
    run_git(&project, "init -b main");
    commit_all(&project);
    project
}

#[test]
fn undo_asks_on_a_branch_that_never_had_the_removed_line() {
    for has_packed_refs in [false, true] {
        let project = create_repository();
        run_git(&project, "branch other");
        project.write_file("a", create_numbered_text() + "removed\n");
        commit_all(&project);
        project.edit_file("a", "removed\n", "").unwrap();
        if has_packed_refs {
            run_git(&project, "pack-refs --all");
        }
        run_git(&project, "checkout --force other");
        assert_contains(&project.expect_question(Undo).warnings[0], "from main (");
        assert_eq!(project.list_change_kinds(), []);

        run_git(&project, "checkout --force main");
        project.write_file("a", create_numbered_text());
        assert_eq!(project.restore_files(Undo), ["a"]);
    }
}

#[test]
fn redo_asks_after_a_checkout() {
    let project = create_repository();
    project.edit_file("a", "line 2.", "agent").unwrap();
    project.restore_files(Undo);
    run_git(&project, "checkout --detach");
    assert_contains(&project.expect_question(Redo).warnings[0], "HEAD");
}

#[test]
fn the_head_of_a_repository_within_the_root_counts() {
    let project = Project::new();
    project.write_file("service/src/a", "old\n");
    for command in ["init -b main", "add .", "commit -m start"] {
        run_git(&project, &format!("-C service {command}"));
    }
    project.edit_file("service/src/a", "old", "new").unwrap();
    run_git(&project, "-C service commit --all -m change");
    assert_contains(&project.expect_question(Undo).warnings[0], "HEAD in service");
    assert_eq!(project.list_change_kinds(), []);
}

#[test]
fn committed_changes_of_each_kind_leave_the_review() {
    let project = create_repository();
    for path in ["deleted", "moved", "replaced"] {
        project.write_file(path, path);
    }
    commit_all(&project);
    project.edit_file("a", "line 2.", "agent").unwrap();
    project.delete_file("deleted").unwrap();
    project.move_entry("moved", "new/moved").unwrap();
    project.delete_file("replaced").unwrap();
    project.create_file("replaced", "new").unwrap();
    project.create_file("new/created", "new").unwrap();
    assert_eq!(project.list_hunk_ids().len(), 5);
    commit_all(&project);
    assert_eq!(project.list_change_kinds(), []);
    project.write_file("a", project.read_text_file("a").replace("agent", "reworded after the commit"));
    assert_eq!(project.list_change_kinds(), []);
}

#[test]
fn what_a_commit_left_out_still_awaits_review() {
    let project = create_repository();
    project.write_file("untracked", "untracked\n");
    project.edit_file("a", "line 2.", "first").unwrap();
    run_git(&project, "add a");
    project.edit_file("a", "first", "second").unwrap();
    project.edit_file("a", "line 20.\n", "").unwrap();
    project.create_file("created", "created\n").unwrap();
    project.delete_file("untracked").unwrap();
    run_git(&project, "commit -m part");
    assert_eq!(project.list_changed_lines(), ["-first +second", "-line 20.", "+created", "-untracked"]);
    project.revert_each_hunk();
    assert_eq!(project.read_text_file("a"), create_numbered_text().replace("line 2.", "first"));
}

#[test]
fn a_hunk_awaits_review_until_all_its_lines_are_committed() {
    let mut project = create_repository();
    project.edit_file("a", "line 2.", "first").unwrap();
    project.start_next_turn();
    project.edit_file("a", "first", "second").unwrap();
    project.edit_file("a", "line 20.\n", "line 20.\nx\ny\n").unwrap();
    let agent_text = project.read_text_file("a");
    project.write_file("a", create_numbered_text().replace("line 20.\n", "line 20.\nx\n"));
    commit_all(&project);
    project.write_file("a", &agent_text);
    assert_eq!(project.list_changed_lines(), ["-line 2. +second", "+x +y"]);
    project.write_file("a", agent_text.replace("second", "reworded"));
    commit_all(&project);
    assert_eq!(project.list_change_kinds(), []);
}
