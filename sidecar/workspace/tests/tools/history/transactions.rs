//! A change is applied in full or not at all.

use std::{fs, sync::mpsc};

use echo_workspace::{RestoreRequest::*, *};
use serde_json::json;

use crate::fixture::*;

#[test]
fn a_file_that_is_saved_during_a_deletion_fails_it_as_a_whole() {
    let project = Project::new();
    let path = project.write_file("directory/b", "old");
    project.write_file("directory/a", "old");
    project.write_file("directory/c", "old");
    // The deletion has read the files when it checks for cancellation for the last time, and has not unlinked them.
    for save_check_number in 1.. {
        let (sender, saves) = mpsc::channel();
        let context = SavingContext { remaining_check_count: save_check_number.into(), path: &path, sender };
        let call = parse_call("delete", &json!({"path": "directory"})).unwrap();
        let result = ToolRunner::new(&project.enforcer, Some(&project.journal), &context).run_call(&call);
        if saves.try_recv().is_err() {
            panic!("no save came between the read and the unlink");
        }
        if result.is_ok() {
            project.restore_files(Undo);
        }
        let contents = ["directory/a", "directory/b", "directory/c"].map(|path| project.read_text_file(path));
        assert_eq!(contents, ["old", "saved", "old"], "saved at check {save_check_number}");
        if result.is_err_and(|error| error.0.contains("changed a moment ago")) {
            break;
        }
        fs::write(&path, "old").unwrap();
    }
    assert_eq!(project.list_change_kinds(), []);
}

/// Saves `path` at one of the call's checks for cancellation.
struct SavingContext<'a> {
    remaining_check_count: std::cell::Cell<i32>,
    path: &'a std::path::Path,
    sender: mpsc::Sender<()>,
}

impl CallContext for SavingContext<'_> {
    fn request_approval(&self, _: &Approval) -> Decision {
        Decision::Approve
    }

    fn is_cancelled(&self) -> bool {
        self.remaining_check_count.update(|count| count - 1);
        if self.remaining_check_count.get() == 0 {
            fs::write(self.path, "saved").unwrap();
            self.sender.send(()).unwrap();
        }
        false
    }
}

#[test]
fn an_undo_whose_last_operation_fails_is_rolled_back_and_can_be_retried() {
    let project = Project::new();
    for path in ["edited", "moved/a", "deleted/a"] {
        project.write_file(path, "old\r\n");
    }
    project.write_file("blocked", "old\n");
    let original = project.snapshot_tree();
    project.edit_file("edited", "old", "new").unwrap();
    project.create_file("created/a", "new\n").unwrap();
    project.move_entry("moved", "elsewhere").unwrap();
    project.delete_file("deleted").unwrap();
    project.delete_file("blocked").unwrap();
    let expected = project.snapshot_tree();

    let blocked_path = project.root.join("blocked");
    let occupy_path = |_: &UndoReport| fs::write(&blocked_path, "old\n").is_ok();
    let error = restore_files(&project.enforcer, &project.journal, &Undo, || false, occupy_path).unwrap_err();
    assert_eq!(error.0, "root-1:blocked already exists. Nothing was changed.");
    fs::remove_file(blocked_path).unwrap();
    assert_eq!(project.snapshot_tree(), expected);
    project.restore_files(Undo);
    assert_eq!(project.snapshot_tree(), original);
}

#[test]
fn an_import_of_several_copies_is_one_change_that_sees_its_own_operations() {
    let project = Project::new();
    project.write_file("tool", "old\n");
    project.write_file("binary", b"\0old");
    let original = project.snapshot_tree();
    let create_import = |path: &str, before: Option<&str>, after: Option<&str>| Import {
        path: project.root.join(path),
        before: before.map(Into::into),
        after: after.map(Into::into),
        is_executable: false,
        conflict_reason: None,
    };
    let copies = vec![
        vec![create_import("tool", Some("old\n"), None), create_import("tool/main.py", None, Some("one\n"))],
        vec![
            create_import("tool/main.py", Some("one\n"), Some("two\n")),
            create_import("binary", Some("\0old"), Some("\0new")),
        ],
    ];
    let reports = import_changes(&project.enforcer, copies, Some(&project.journal), || false).unwrap();
    assert!(reports.iter().all(|report| report.conflicts.is_empty()), "{reports:?}");
    assert_eq!(project.read_text_file("tool/main.py"), "two\n");
    assert_eq!(project.read_text_file("binary"), "\0new");
    project.revert_each_hunk();
    assert_eq!(project.snapshot_tree(), original);
}
