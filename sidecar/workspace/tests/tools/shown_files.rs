//! A change without `expectedSha256` is checked against what the model was shown.

use serde_json::{Value, json};

use crate::fixture::*;

const SOURCE: &str = "alpha\nbeta\ngamma\ndelta\n";

fn create_rewrite(path: &str) -> Value {
    json!({"changes": [{"path": path, "content": "new\n"}]})
}

#[test]
fn a_file_that_was_never_shown_is_not_edited_overwritten_or_deleted() {
    let project = Project::new();
    project.write_file("a.txt", SOURCE);
    let glob_edit = json!({"changes": [{"glob": "*.txt", "replacements": [{"old": "alpha", "new": "x"}]}]});
    for arguments in [create_edit("a.txt", "alpha", "x"), create_rewrite("a.txt"), glob_edit] {
        assert_contains(project.expect_error("write", arguments), "You have not been shown root-1:a.txt");
    }
    assert_contains(project.expect_error("delete", json!({"path": "a.txt"})), "Read it first");
    assert_eq!(project.read_text_file("a.txt"), SOURCE);
}

#[test]
fn a_file_that_changed_since_it_was_shown_must_be_read_again() {
    let project = Project::new();
    project.write_shown_file("a.txt", SOURCE);
    project.write_file("a.txt", format!("{SOURCE}typed\n"));
    for arguments in [create_edit("a.txt", "alpha", "x"), create_rewrite("a.txt")] {
        assert_contains(project.expect_error("write", arguments), "has changed since you were shown it");
    }
    assert_contains(project.expect_error("delete", json!({"path": "a.txt"})), "has changed since");
    project.get_result("read", json!({"path": "a.txt"}));
    project.get_result("write", create_rewrite("a.txt"));
}

#[test]
fn the_models_own_changes_need_no_read() {
    let project = Project::new();
    project.get_result("create", json!({"path": "a.txt", "content": SOURCE}));
    project.get_result("write", create_edit("a.txt", "alpha", "x"));
    project.get_result("move", json!({"path": "a.txt", "to": "b.txt"}));
    project.get_result("write", create_rewrite("b.txt"));
    project.get_result("delete", json!({"path": "b.txt"}));
    assert!(!project.root.join("b.txt").exists());
}

#[test]
fn a_search_shows_only_the_lines_that_it_matched() {
    for output_mode in ["lines", "files"] {
        let project = Project::new();
        project.write_file("a.txt", SOURCE);
        project.get_result("search", json!({"query": "beta|delta", "regex": true, "outputMode": output_mode}));
        assert_contains(project.expect_error("write", create_edit("a.txt", "gamma", "x")), "not been shown line 3");
        assert_contains(project.expect_error("write", create_rewrite("a.txt")), "cannot be overwritten");
        assert_contains(project.expect_error("delete", json!({"path": "a.txt"})), "You have not read");
        project.get_result("write", create_edit("a.txt", "beta", "beta\none\ntwo"));
        project.get_result("write", create_edit("a.txt", "delta", "three"));
        assert_contains(project.expect_error("write", create_edit("a.txt", "gamma", "x")), "not been shown line 5");
    }
}

#[test]
fn a_match_beyond_the_page_is_not_shown() {
    let project = Project::new();
    project.write_file("a.txt", SOURCE);
    project.write_file("b.txt", SOURCE);
    project.get_result("search", json!({"query": "alpha", "maxResults": 1}));
    assert_contains(project.expect_error("write", create_edit("b.txt", "alpha", "x")), "not been shown");
}

#[test]
fn a_rewrite_needs_every_line_and_an_edit_any_read() {
    let project = Project::new();
    project.write_file("a.txt", SOURCE);
    let hash = project.read_hash("a.txt");
    let hashed_rewrite = json!({"changes": [{"path": "a.txt", "content": "new\n", "expectedSha256": hash}]});
    assert_contains(project.expect_error("write", hashed_rewrite), "not been shown line 1");
    project.get_result("read", json!({"path": "a.txt", "endLine": 2}));
    assert_contains(project.expect_error("write", create_rewrite("a.txt")), "not been shown line 3");
    project.get_result("write", create_edit("a.txt", "delta", "x"));
    project.get_result("read", json!({"path": "a.txt", "startLine": 3, "endLine": 3}));
    project.get_result("write", create_rewrite("a.txt"));
}

#[test]
fn another_chat_shares_no_record_but_accepts_the_hash() {
    let mut project = Project::new();
    project.write_shown_file("a.txt", SOURCE);
    let hash = project.read_hash("a.txt");
    project.enforcer = project.create_cold_enforcer();
    assert_contains(project.expect_error("write", create_rewrite("a.txt")), "not been shown");
    project.get_result("write", json!({"changes": [{"path": "a.txt", "content": "new\n", "expectedSha256": hash}]}));
}

#[test]
fn a_search_that_matches_every_line_allows_no_rewrite() {
    let project = Project::new();
    project.write_file("a.json", format!("version {}", "x".repeat(1000)));
    project.get_result("search", json!({"query": "version"}));
    project.get_result("write", create_edit("a.json", "version", "release"));
    assert_contains(project.expect_error("write", create_rewrite("a.json")), "cannot be overwritten");
}

#[test]
fn a_glob_names_the_text_that_was_not_searched_for() {
    let project = Project::new();
    project.write_file("a.txt", SOURCE);
    project.get_result("search", json!({"query": "alpha"}));
    let change = json!({"glob": "*", "replacements": [{"old": "alpha", "new": "x"}, {"old": "gamma", "new": "y"}]});
    assert_contains(
        project.expect_error("write", json!({"changes": [change]})),
        "`gamma` is on line 3 of root-1:a.txt",
    );
}
