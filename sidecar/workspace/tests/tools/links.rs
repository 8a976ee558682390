//! A symbolic link gives no access that a plain path would not give.

use std::{
    fs,
    os::unix::fs::symlink,
    sync::atomic::{AtomicBool, Ordering},
};

use proptest::prelude::*;
use serde_json::json;

use crate::fixture::*;
use echo_workspace::*;

#[test]
fn a_link_to_a_secret_is_denied() {
    let project = Project::new();
    project.write_file(".ENV", SECRET);
    project.create_symlink("notes.txt", ".ENV");
    for tool in ["read", "stat"] {
        assert_contains(project.expect_error(tool, json!({"path": "notes.txt"})), "denied");
    }
    assert_contains(project.expect_error("search", json!({"path": "notes.txt", "query": "h"})), "denied");
    assert!(project.search_files(json!({"query": SECRET, "includeIgnored": true})).is_empty());
    assert_eq!(complete_path(&project.enforcer.load_workspace().unwrap(), "", &[], 100).unwrap(), []);
}

#[test]
fn the_target_of_a_linked_instruction_file_is_protected() {
    let mut project = Project::new();
    project.write_settings(json!({"local_tools": {"auto_approve": ["write", "stat"], "always_confirm": []}}));
    project.user.decision = Decision::Reject(String::new());
    project.write_file("plain/settings.json", "a");
    project.create_symlink("rules.md", "plain/settings.json");
    assert_contains(project.edit_file("plain/settings.json", "a", "b").unwrap_err().0, "rejected");
    assert_eq!(project.user.approvals.take()[0].warnings.len(), 1);
}

#[test]
fn no_path_reaches_a_sibling_directory() {
    let project = Project::new();
    let sibling = project.write_file("../app-old/a.txt", SECRET);
    project.create_symlink("relative", "../app-old");
    project.create_symlink("absolute", project.parent_directory.join("app-old"));
    project.create_symlink("dangling", "../app-old/new.txt");
    for path in
        ["../app-old/a.txt", "relative/a.txt", "absolute/a.txt", "root-1:../app-old/a.txt", sibling.to_str().unwrap()]
    {
        for tool in ["read", "stat", "list", "delete"] {
            project.expect_error(tool, json!({"path": path}));
        }
        project.expect_error("move", json!({"path": path, "to": "here"}));
    }
    for path in ["relative/new.txt", "dangling"] {
        project.expect_error("create", json!({"path": path, "content": ""}));
    }
    project.expect_error("run", json!({"command": "true", "path": "relative"}));
    assert!(project.search_files(json!({"query": SECRET, "includeIgnored": true})).is_empty());
    assert_eq!(fs::read_dir(project.parent_directory.join("app-old")).unwrap().count(), 1);
}

#[test]
fn linked_or_oversized_instructions_are_not_loaded() {
    let project = Project::new();
    project.write_file("rules.md", "x".repeat(64 * 1024 + 1));
    for (target, reason) in [(".env", "denied"), ("../outside.md", "outside")] {
        project.write_file(target, SECRET);
        project.create_symlink("AGENTS.md", target);
        let files = project.enforcer.load_workspace().unwrap().read_instruction_files();
        assert_contains(&files[0].1.as_ref().unwrap_err().0, reason);
        assert_contains(&files[1].1.as_ref().unwrap_err().0, "64 KiB");
        fs::remove_file(project.root.join("AGENTS.md")).unwrap();
    }
}

#[test]
fn swapping_in_a_link_between_check_and_use_gains_nothing() {
    let project = Project::new();
    project.write_file("dir/config", "harmless");
    project.write_file(".git/config", SECRET);
    let root = project.root.clone();
    let is_done = AtomicBool::new(false);
    symlink(".git", root.join("link")).unwrap();
    let texts: Vec<String> = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                for (from, to) in [("dir", "real"), ("link", "dir"), ("dir", "link"), ("real", "dir")] {
                    fs::rename(root.join(from), root.join(to)).unwrap();
                }
            }
        });
        let calls = [("read", json!({"path": "dir/config"})), ("search", json!({"query": "h"}))];
        let texts =
            calls.iter().cycle().filter_map(|(tool, arguments)| project.call_tool(tool, arguments.clone()).ok());
        let texts = texts.take(3000).map(|output| output.text).collect();
        is_done.store(true, Ordering::Relaxed);
        texts
    });
    assert!(texts.iter().any(|text| text.contains("harmless")) && !texts.iter().any(|text| text.contains(SECRET)));
}

#[test]
fn no_spelling_of_a_path_reaches_a_secret() {
    let project = Project::new();
    for path in [".env", ".git/config", "../app-old/config"] {
        project.write_file(path, SECRET);
    }
    project.write_file("src/config", "harmless");
    for (name, target) in [("up", ".."), ("here", "."), ("git", ".git"), ("src/env", "../.env"), ("src/top", "..")] {
        project.create_symlink(name, target);
    }
    let names = vec![
        "", ".", "..", "up", "here", "git", ".git", "src", "top", "env", ".env", "app", "app-old", "config", "root-1:",
        "~",
    ];
    proptest!(create_proptest_config(5000), |(names in prop::collection::vec(prop::sample::select(names), 1..6))| {
        let path = names.join("/");
        if let Ok(read) = project.call_tool("read", json!({"path": path})) {
            prop_assert_eq!((&read.result["text"], &read.result["path"]), (&json!("harmless"), &json!("src/config")));
        }
    });
}

#[test]
fn an_edit_through_a_link_changes_and_names_the_target() {
    let project = Project::new();
    project.write_file("AGENTS.md", "old");
    project.create_symlink("CLAUDE.md", "AGENTS.md");
    project.edit_file("CLAUDE.md", "old", "new").unwrap();
    assert_eq!(project.read_text_file("AGENTS.md"), "new");
    assert!(project.root.join("CLAUDE.md").is_symlink());
    assert_eq!(project.user.approvals.take()[0].title, "Edit AGENTS.md (through CLAUDE.md)");
}
