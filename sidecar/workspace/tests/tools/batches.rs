//! `write` with `changes` and `postCommand`.

use echo_workspace::*;
use serde_json::{Value, json};

use crate::fixture::*;

fn create_project() -> Project {
    let project = Project::new();
    for name in ["edited", "rewritten", "moved", "deleted"] {
        project.write_shown_file(&format!("{name}.txt"), format!("{name}\n"));
    }
    project
}

fn list_every_form() -> Vec<Value> {
    vec![
        create_edit("edited.txt", "edited", "new"),
        json!({"path": "rewritten.txt", "content": "other\n"}),
        json!({"path": "moved.txt", "to": "lib/moved.txt", "replacements": [{"old": "moved", "new": "here"}]}),
        json!({"path": "deleted.txt", "delete": true}),
        json!({"path": "lib/empty.txt", "content": ""}),
    ]
}

fn reject_files(rejected_indexes: &[usize]) -> Decision {
    Decision::ApproveExcept { rejected_indexes: rejected_indexes.into(), grant: None }
}

#[test]
fn every_form_applies_in_one_dialog_and_one_undo() {
    let project = create_project();
    let before = project.snapshot_tree();
    let result = project.get_result("write", json!({"changes": list_every_form()}));
    let paths = ["deleted.txt", "edited.txt", "lib/empty.txt", "lib/moved.txt", "moved.txt", "rewritten.txt"];
    assert_eq!(result["changedFiles"], Value::from_iter(paths.map(|path| json!({"root": "root-1", "path": path}))));
    for (path, expected) in
        [("edited.txt", "new\n"), ("rewritten.txt", "other\n"), ("lib/moved.txt", "here\n"), ("lib/empty.txt", "")]
    {
        assert_eq!(project.read_text_file(path), expected);
    }
    assert!(!project.root.join("deleted.txt").exists() && !project.root.join("moved.txt").exists());
    let [approval] = &project.user.approvals.take()[..] else { panic!("expected one dialog") };
    assert_eq!(approval.title, "Change 5 files");
    assert_eq!(approval.files[2].title, "Edit moved.txt · Move moved.txt to lib/moved.txt");
    assert_contains(&approval.preview, "◆ 2. Edit rewritten.txt\n@@ -1,1 +1,1 @@\n-rewritten\n+other\n");
    project.restore_files(RestoreRequest::Undo);
    assert_eq!(project.snapshot_tree(), before);
}

#[test]
fn a_failing_element_is_named_and_changes_nothing() {
    let project = create_project();
    let before = project.snapshot_tree();
    for (element, reason) in [
        (create_edit("edited.txt", "absent", "x"), "`old` was not found"),
        (create_edit("deleted.txt", "deleted", "x"), "does not exist"),
        (json!({"path": "edited.txt", "to": "rewritten.txt"}), "never overwrites"),
        (json!({"path": ".env", "content": "x"}), "denied"),
        (json!({"path": "../x", "content": "x"}), "`..`"),
        (json!({"path": "edited.txt"}), "Give `replacements`, `content`"),
        (json!({"path": "edited.txt", "delete": true, "to": "x"}), "no other action"),
        (json!({"glob": "*.txt", "delete": true}), "only with `replacements`"),
        (json!({"glob": "*.py", "replacements": [{"old": "a", "new": "b"}]}), "selects no file"),
        (json!({"glob": "*.txt", "replacements": [{"old": "absent", "new": "b"}]}), "in no file"),
        (json!({"path": "edited.txt", "unknown": 1}), "unknown field"),
    ] {
        let message = project.expect_error("write", json!({"changes": ([list_every_form(), vec![element]].concat())}));
        assert_contains(&message, "changes[5]");
        assert_contains(&message, reason);
        assert_eq!(project.snapshot_tree(), before);
    }
    assert!(project.user.approvals.take().is_empty());
}

#[test]
fn each_change_sees_the_earlier_ones() {
    let project = Project::new();
    project.write_shown_file("old/a.py", "name = 1\n");
    let changes = json!([
        create_edit("old/a.py", "1", "2"),
        {"path": "old", "to": "new"},
        create_edit("new/a.py", "2", "3"),
        {"path": "old/a.py", "content": "import name\n"},
        {"glob": "**/*.py", "replacements": [{"old": "name", "new": "title"}]},
    ]);
    project.get_result("write", json!({"changes": changes}));
    assert_eq!(project.read_text_file("new/a.py"), "title = 3\n");
    assert_eq!(project.read_text_file("old/a.py"), "import title\n");
    assert_contains(&project.user.approvals.take()[0].preview, "-name = 1\n+title = 3\n");
    project.get_result("write", create_edit("new/a.py", "3", "4"));
}

#[test]
fn arguments_that_a_model_filled_in_count_as_absent() {
    let project = create_project();
    let element = json!({
        "root": "", "path": "edited.txt", "glob": "", "content": "", "to": "", "delete": false, "expectedSha256": "",
        "replacements": r#"[{"old": "edited", "new": "new", "all": false, "wholeWord": null, "regex": false}]"#,
    });
    project.get_result("write", json!({"path": "", "replacements": [], "postCommand": "", "changes": [element]}));
    assert_eq!(project.read_text_file("edited.txt"), "new\n");
}

#[test]
fn a_rejected_file_stays_and_stops_the_command() {
    let mut project = create_project();
    project.user.decision = reject_files(&[1, 2]);
    let output =
        project.call_tool("write", json!({"changes": list_every_form(), "postCommand": "echo > ran"})).unwrap();
    assert_contains(&output.text, "The user rejected the change to root-1:rewritten.txt, root-1:moved.txt.");
    assert_contains(&output.text, "postCommand was not run");
    assert_eq!(project.read_text_file("rewritten.txt"), "rewritten\n");
    assert_eq!(project.read_text_file("moved.txt"), "moved\n");
    assert_eq!(project.read_text_file("edited.txt"), "new\n");
    assert_eq!(project.user.approvals.take().len(), 1);
    assert!(!project.root.join("ran").exists());
    project.user.decision = Decision::Approve;
    project.get_result("write", create_edit("moved.txt", "moved", "still known"));
}

#[test]
fn a_change_that_needs_a_rejected_one_overwrites_nothing() {
    let mut project = create_project();
    let before = project.snapshot_tree();
    let changes = json!([{"path": "moved.txt", "to": "b.txt"}, {"path": "moved.txt", "content": "shim\n"}]);
    project.user.decision = reject_files(&[0]);
    assert_contains(project.expect_error("write", json!({"changes": changes})), "fail without that");
    project.user.decision = reject_files(&[0, 1]);
    assert_contains(project.expect_error("write", json!({"changes": changes})), "rejected every file");
    assert_eq!(project.snapshot_tree(), before);
}

#[test]
fn a_change_to_one_file_during_the_dialog_stops_all() {
    for path in ["edited.txt", "rewritten.txt", "deleted.txt", "lib/empty.txt"] {
        let mut project = create_project();
        let absolute_path = project.root.join(path);
        std::fs::create_dir(project.root.join("lib")).unwrap();
        project.user.during_dialog = Box::new(move || std::fs::write(&absolute_path, "typed\n").unwrap());
        project.expect_error("write", json!({"changes": list_every_form()}));
        assert_eq!(project.read_text_file(path), "typed\n");
        assert_eq!(project.read_text_file("moved.txt"), "moved\n");
    }
}

#[test]
fn each_element_obeys_the_settings_of_its_own_tool() {
    let project = create_project();
    let changes =
        json!({"changes": [create_edit("edited.txt", "edited", "edited!"), {"path": "deleted.txt", "delete": true}]});
    project.write_settings(json!({"local_tools": {"enabled": ["read", "write"]}}));
    assert_contains(
        project.expect_error("write", changes.clone()),
        "changes[1] failed: The user has disabled `delete`",
    );
    let with_command = json!({"changes": [create_edit("edited.txt", "edited", "x")], "postCommand": "true"});
    assert_contains(project.expect_error("write", with_command), "disabled `run`");

    project.write_settings(json!({"local_tools": {"auto_approve": ["read", "write"]}}));
    project.get_result("write", json!({"changes": [{"path": "rewritten.txt", "content": "x"}]}));
    assert!(project.user.approvals.take().is_empty());
    project.get_result("write", changes);
    assert_eq!(project.user.approvals.take().len(), 1);
}

#[test]
fn a_protected_file_in_any_position_asks_despite_a_grant() {
    let mut project = create_project();
    project.user.decision = Decision::Grant(GrantScope::Chat);
    project.get_result("create", json!({"path": "first.txt", "content": ""}));
    project.user.approvals.take();
    let changes = json!([{"path": "AGENTS.md", "content": "x"}, create_edit("edited.txt", "edited", "x")]);
    project.get_result("write", json!({"changes": changes}));
    assert_contains(&project.user.approvals.take()[0].warnings[0], "AGENTS.md steers an agent");
}

#[cfg(unix)]
#[test]
fn the_command_runs_after_the_changes_with_its_own_approval() {
    let project = create_project();
    let arguments = json!({"changes": list_every_form(), "postCommand": "cat lib/moved.txt; exit 3"});
    let output = project.call_tool("write", arguments).unwrap();
    assert_eq!(output.result["postCommand"]["exitCode"], 3);
    assert_contains(&output.text, "postCommand: exit 3\nhere\n");
    assert!(output.has_failed);
    let kinds: Vec<_> = project.user.approvals.take().iter().map(|approval| approval.kind).collect();
    assert_eq!(kinds, [ApprovalKind::Change, ApprovalKind::Command]);
}

#[test]
fn a_rejected_command_leaves_the_changes_applied() {
    let mut project = create_project();
    project.write_settings(json!({"local_tools": {"auto_approve": ["write"]}}));
    project.user.decision = Decision::Reject("later".into());
    let text = project
        .get_text("write", json!({"changes": [create_edit("edited.txt", "edited", "x")], "postCommand": "echo"}));
    assert_contains(text, "The changes are applied, but postCommand was not run: The user rejected");
    assert_eq!(project.read_text_file("edited.txt"), "x\n");
}

#[test]
fn a_call_with_a_command_waits_for_every_earlier_change() {
    let earlier_call = parse_call("write", &create_edit("a", "x", "y")).unwrap();
    let depends_on_it = |arguments| parse_call("write", &arguments).unwrap().depends_on(&earlier_call);
    assert!(!depends_on_it(json!({"changes": [create_edit("b", "x", "y")]})));
    assert!(depends_on_it(json!({"changes": [create_edit("b", "x", "y")], "postCommand": "make"})));
    assert!(depends_on_it(json!({"changes": [{"glob": "*", "replacements": [{"old": "x", "new": "y"}]}]})));
}

#[test]
fn the_limits_are_named() {
    let project = Project::new();
    let changes = vec![json!({"path": "a", "content": ""}); 501];
    assert_contains(project.expect_error("write", json!({"changes": changes})), "at most 500 changes");
    for index in 0..1001 {
        project.write_file(&format!("{index}.txt"), "old");
    }
    let change = json!({"glob": "*.txt", "replacements": [{"old": "old", "new": "new"}]});
    assert_contains(project.expect_error("write", json!({"changes": [change]})), "more than 1000 files");
    project.write_file("tiny.csv", format!("x\n{}", "\n".repeat(3_000_000)));
    assert_contains(project.edit_file("tiny.csv", "x", "y").unwrap_err().0, "more than 3000000 lines");
    let deep_path = "d/".repeat(1900) + "a";
    assert_contains(project.expect_error("move", json!({"path": "0.txt", "to": deep_path})), "200 folders deep");
    project.write_file(&("d/".repeat(102) + "a"), "");
    assert_contains(project.expect_error("move", json!({"path": "d", "to": "e"})), "100 folders deep");
}

#[cfg(unix)]
#[test]
fn a_directory_with_a_socket_is_moved_and_moved_back() {
    let project = Project::new();
    project.write_file("run/a.txt", "a");
    let _listener = std::os::unix::net::UnixListener::bind(project.root.join("run/socket")).unwrap();
    project.get_result("move", json!({"path": "run", "to": "var"}));
    assert!(project.root.join("var/socket").exists());
    project.restore_files(RestoreRequest::Undo);
    assert!(project.root.join("run/socket").exists());
}

#[test]
fn a_new_file_has_the_line_endings_of_its_project() {
    const CRLF: &str = "a\r\nb\r\n";
    const LF: &str = "a\nb\n";
    let crlf_config = "root = true\r\n[*.{cs,vb}]\r\nend_of_line = crlf\r\n";
    for (files, path, expected) in [
        (&[(".editorconfig", crlf_config)][..], "src/B.cs", CRLF),
        (&[(".editorconfig", crlf_config)], "src/b.py", LF),
        (&[(".editorconfig", crlf_config), ("src/.editorconfig", "[*]\nend_of_line = lf\n")], "src/B.cs", LF),
        (&[(".editorconfig", "\u{feff}[src/**.cs]\nend_of_line = CRLF\n")], "src/deep/B.cs", CRLF),
        (&[(".gitattributes", "* text=auto eol=lf\n*.cs text eol=crlf\n")], "src/B.cs", CRLF),
        (&[(".gitattributes", "* eol=lf\n"), ("A.cs", CRLF)], "B.cs", LF),
        (&[("src/A.cs", CRLF), ("src/notes.md", LF)], "src/B.cs", CRLF),
        (&[("src/A.cs", CRLF)], "src/new/B.cs", CRLF),
        (&[("make.bat", CRLF)], "conf.py", LF),
        (&[("A.cs", CRLF), ("B.cs", CRLF)], "build.sh", LF),
        (&[], "B.cs", LF),
    ] {
        let project = Project::new();
        for (path, content) in files {
            project.write_file(path, content);
        }
        project.get_result("create", json!({"path": path, "content": LF}));
        assert_eq!(project.read_text_file(path), expected, "{files:?}");
    }
}

#[test]
fn a_rewrite_keeps_the_encoding_and_the_line_endings() {
    let project = Project::new();
    project.write_shown_file("a.txt", "\u{feff}a\r\nb\r\n");
    project.get_result("write", json!({"changes": [{"path": "a.txt", "content": "c\nd\ne\n"}]}));
    assert_eq!(project.read_text_file("a.txt"), "\u{feff}c\r\nd\r\ne\r\n");
}

#[cfg(unix)]
#[test]
fn no_change_goes_through_a_link_that_the_call_removes() {
    let project = Project::new();
    project.write_shown_file("real/a", "a\n");
    project.write_file("b", "b\n");
    project.create_symlink("directory", "real");
    project.create_symlink("file", "real/a");
    for changes in [
        json!([{"path": "directory", "delete": true}, {"path": "directory/a", "content": "new\n"}]),
        json!([{"path": "file", "delete": true}, {"path": "b", "to": "file"}, {"path": "file", "content": "new\n"}]),
    ] {
        assert_contains(project.expect_error("write", json!({"changes": changes})), "Use two calls");
    }
    project.get_result(
        "write",
        json!({"changes": [{"path": "file", "delete": true}, {"path": "file", "content": "new\n"}]}),
    );
    assert_eq!(project.read_text_file("real/a"), "a\n");
}

#[test]
fn a_deletion_is_rejected_along_with_what_replaces_it() {
    for replacement in
        [json!({"path": "deleted.txt", "content": "x"}), json!({"path": "moved.txt", "to": "deleted.txt"})]
    {
        let mut project = create_project();
        project.user.decision = reject_files(&[0]);
        let changes =
            json!([{"path": "deleted.txt", "delete": true}, create_edit("edited.txt", "edited", "x"), replacement]);
        project.get_result("write", json!({"changes": changes}));
        assert_eq!(project.user.approvals.take()[0].files.len(), 2);
        assert_eq!(project.read_text_file("deleted.txt"), "deleted\n");
        assert_eq!(project.read_text_file("edited.txt"), "x\n");
    }
}

#[test]
fn an_edit_does_not_reach_another_file_after_a_rejected_move() {
    let mut project = Project::new();
    project.write_shown_file("d/a", "A\n");
    project.write_shown_file("e/a", "A\nE\n");
    project.user.decision = reject_files(&[0, 1]);
    let changes = json!([{"path": "e", "to": "old"}, {"path": "d", "to": "e"}, create_edit("e/a", "A", "B")]);
    assert_contains(project.expect_error("write", json!({"changes": changes})), "another file");
}

#[test]
fn a_glob_skips_the_ignored_files_of_a_moved_directory() {
    let project = Project::new();
    project.write_file(".gitignore", "build/\n");
    project.write_file("p/build/g.py", "old");
    project.write_shown_file("p/a.py", "old");
    let changes =
        json!([{"path": "p", "to": "q"}, {"glob": "q/**/*.py", "replacements": [{"old": "old", "new": "new"}]}]);
    project.get_result("write", json!({"changes": changes}));
    assert_eq!([project.read_text_file("q/a.py"), project.read_text_file("q/build/g.py")], ["new", "old"]);
}
