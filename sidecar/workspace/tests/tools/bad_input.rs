//! Input that must get a quick, clear answer.

use serde_json::json;

use crate::fixture::*;

#[test]
#[cfg(unix)]
fn special_files_are_named_and_never_waited_for() {
    use std::fs;

    use echo_workspace::Roots;

    let project = Project::new();
    project.write_file("dir/a", "needle");
    assert!(
        echo_process::create_command("mkfifo")
            .args(["pipe", ".gitignore"])
            .current_dir(&project.root)
            .status()
            .unwrap()
            .success()
    );
    project.create_symlink("loop", "loop");
    fs::File::create(project.root.join("huge")).unwrap().set_len(5 << 30).unwrap();
    project.write_file("binary", "\0\0");
    let expected = [
        ("pipe", "pipe"),
        ("loop", "links"),
        ("huge", "64 MiB"),
        ("dir", "folder"),
        ("none", "does not exist"),
        ("binary", "binary"),
    ];
    for (path, reason) in expected {
        assert_contains(project.expect_error("read", json!({"path": path})), reason);
        assert_contains(
            project.expect_error(
                "write",
                json!({"path": path, "expectedSha256": "", "replacements": [{"old": "a", "new": ""}]}),
            ),
            reason,
        );
    }
    assert_eq!(project.get_result("stat", json!({"path": "huge"}))["size"], 5u64 << 30);
    assert_eq!(
        project.call_tool("search", json!({"query": "needle"})).unwrap().text,
        "dir/a\n1:needle\n[Not searched: 1 file unreadable or over 64 MiB.]\n"
    );
    project.enforcer.set_roots(Roots::new(Vec::new(), &[std::path::PathBuf::from("/dev").into()]));
    assert_contains(project.expect_error("read", json!({"path": "zero"})), "device");
}

#[test]
fn a_huge_line_is_cut_and_can_be_read_on() {
    let project = Project::new();
    project.write_file("line", "x".repeat(50 << 20) + "needle");
    let first = project.call_tool("read", json!({"path": "line"})).unwrap();
    assert!(first.text.len() < 48_000 && first.text.ends_with("startLine=1 startColumn=43999.]"));
    assert_eq!(project.get_result("read", json!({"path": "line", "startColumn": (50 << 20) + 1}))["text"], "needle");
    assert!(project.call_tool("search", json!({"query": "needle"})).unwrap().text.len() < 500);
}

#[test]
#[cfg(target_os = "linux")]
fn a_name_that_is_not_utf8_is_skipped_and_counted() {
    use std::{ffi::OsStr, fs, os::unix::ffi::OsStrExt};
    let project = Project::new();
    project.write_file("dir/a\nb", "");
    fs::write(project.root.join("dir").join(OsStr::from_bytes(b"caf\xe9")), "").unwrap();
    let listed = project.call_tool("list", json!({"path": "dir"})).unwrap().text;
    assert_eq!(listed, "root-1:dir\n a\\nb\n[Left out: 1 unreadable folders or names that are not UTF-8.]\n");
    assert_contains(project.expect_error("delete", json!({"path": "dir"})), "not UTF-8");
}

#[test]
fn wrong_arguments_are_named() {
    let project = Project::new();
    project.write_file("a", "a".repeat(100_000));
    for (tool, arguments, reason) in [
        ("read", json!({}), "Give `path`, `symbol` or `items`"),
        ("read", json!({"path": "a", "start_line": 1}), "unknown field `start_line`"),
        ("read", json!({"path": "a", "startLine": "1"}), "startLine"),
        ("read", json!({"path": "a", "startLine": 9}), "only 1 line"),
        ("read", json!(["a"]), "JSON object"),
        ("cat", json!({}), "no tool `cat`"),
        ("search", json!({"query": ""}), "`query`"),
        ("search", json!({"query": "(", "regex": true}), "unclosed group"),
        ("search", json!({"query": "((\\w{100}){100}){100}", "regex": true}), "size limit"),
        ("list", json!({"glob": "["}), "`glob`"),
        ("run", json!({"command": "true", "timeoutSeconds": 1e30}), "timeoutSeconds"),
        (
            "write",
            json!({"path": "a", "expectedSha256": project.read_hash("a"), "replacements": [{"old": "a", "new": "b".repeat(9999), "all": true}]}),
            "64 MiB",
        ),
    ] {
        assert_contains(project.expect_error(tool, arguments), reason);
    }
    assert!(project.search_files(json!({"query": "(a*)*b", "regex": true})).is_empty());
}
