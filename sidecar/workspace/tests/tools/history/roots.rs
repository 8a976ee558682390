//! Roots that are replaced, renamed, unavailable or locked.

use std::{fs, sync::mpsc, thread};

use echo_workspace::{RestoreRequest::*, *};
use serde_json::json;

use crate::fixture::*;

#[test]
fn undo_asks_in_another_directory_at_the_same_path() {
    let project = Project::new();
    project.write_file("a", "old\n");
    project.delete_file("a").unwrap();
    let new_path = project.parent_directory.join("renamed");
    fs::rename(&project.root, &new_path).unwrap();
    fs::create_dir(&project.root).unwrap();
    assert_contains(&project.expect_question(Undo).warnings[0], "not the one");
    assert_contains(&project.expect_question(project.select_hunk(0)).warnings[0], "not the one");

    project.enforcer.set_roots(Roots::new(Vec::new(), &[new_path.clone().into()]));
    project.restore_files(Undo);
    assert_eq!(fs::read_to_string(new_path.join("a")).unwrap(), "old\n");
}

#[test]
fn an_unavailable_root_keeps_its_id_and_works_when_it_returns() {
    let project = Project::new();
    let mount = project.parent_directory.join("mount");
    project.enforcer.set_roots(Roots::new(Vec::new(), &[mount.clone().into(), project.root.clone().into()]));
    project.write_file("a", "text");
    assert_contains(project.expect_error("read", json!({"path": "root-1:a"})), "unavailable");
    assert_contains(project.expect_error("read", json!({"path": "a"})), "root-2 (app)");
    fs::create_dir(&mount).unwrap();
    project.create_file("root-1:b", "text").unwrap();
    assert!(mount.join("b").exists());
}

#[test]
fn no_other_root_is_shared_in_place_of_an_unavailable_first_root() {
    let project = Project::new();
    project.write_settings(json!({"share_workspace_folders": false}));
    let folders = [project.parent_directory.join("mount").into(), project.root.clone().into()];
    project.enforcer.set_roots(Roots::new(Vec::new(), &folders));
    project.write_file("a", "text");
    assert_contains(project.expect_error("read", json!({"path": "root-2:a"})), "No folder is shared");
}

#[test]
fn undo_waits_only_for_its_own_roots_and_the_wait_can_be_cancelled() {
    let project = Project::new();
    let other_root = project.parent_directory.join("other");
    fs::create_dir(&other_root).unwrap();
    project.enforcer.set_roots(Roots::new(Vec::new(), &[project.root.clone().into(), other_root.into()]));
    project.create_file("root-1:a", "text").unwrap();
    let other_journal = Journal::new(project.environment.get_store().clone(), "other".into(), 1);
    let call = parse_call("create", &json!({"path": "root-2:b", "content": ""})).unwrap();
    ToolRunner::new(&project.enforcer, Some(&other_journal), &project.user).run_call(&call).unwrap();

    let (locked_sender, locked) = mpsc::channel();
    let (release_sender, release) = mpsc::channel::<()>();
    let Project { enforcer, journal, .. } = &project;
    thread::scope(|scope| {
        // The locks are held while the report is judged.
        let hold_locks = move |_: &UndoReport| {
            locked_sender.send(()).unwrap();
            release.recv().is_ok()
        };
        scope.spawn(|| restore_files(enforcer, journal, &Undo, || false, hold_locks));
        locked.recv().unwrap();
        let blocked_result = restore_files(enforcer, journal, &Undo, || true, |_| true);
        let other_result = restore_files(enforcer, &other_journal, &Undo, || true, |_| true);
        drop(release_sender);
        assert_contains(blocked_result.unwrap_err().0, "Stopped while waiting");
        assert_eq!(other_result.unwrap().files, ["root-2:b"]);
    });
}
