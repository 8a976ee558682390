//! A call that fails, or finds nothing, says how to succeed.

use serde_json::{Value, json};

use crate::fixture::*;

fn get_text(project: &Project, tool: &str, arguments: Value) -> String {
    project.call_tool(tool, arguments).unwrap().text
}

#[test]
fn a_regex_given_as_a_literal_is_explained() {
    let project = Project::new();
    project.write_file("a.py", "def total(a | b):\n");
    assert_contains(get_text(&project, "search", json!({"query": r"def \w+\("})), "Set regex");
    for arguments in [json!({"query": "a | b"}), json!({"query": "absent()"}), json!({"query": "x|y", "regex": true})] {
        assert!(!get_text(&project, "search", arguments).contains("Set regex"));
    }
}

#[test]
fn a_glob_that_selects_no_file_is_explained() {
    let project = Project::new();
    project.write_file("src/deep/a.py", "needle\n");
    assert_contains(get_text(&project, "search", json!({"query": "needle", "glob": "src/*.py"})), "selects no file");
    assert_eq!(get_text(&project, "search", json!({"query": "absent", "glob": "*.py"})), "No matches in text files.\n");
    assert_contains(get_text(&project, "list", json!({"glob": "*.py"})), "Set recursive");
}

#[test]
fn a_missing_path_gets_similar_ones() {
    let project = Project::new();
    for path in ["src/cart/total.py", "src/Button.tsx", "Shot 9.41\u{202f}AM.png"] {
        project.write_file(path, "x");
    }
    let read_missing = |path: &str| project.expect_error("read", json!({"path": path}));
    for path in ["cart/total.py", "src/cart/totla.py", "src/cart/totals.py"] {
        assert_eq!(
            read_missing(path),
            format!("root-1:{path} does not exist.\nA similar file is root-1:src/cart/total.py")
        );
    }
    assert_contains(read_missing("src/Button.vue"), "root-1:src/Button.tsx");
    assert_contains(read_missing("Shot 9.41 AM.png"), "root-1:Shot 9.41\u{202f}AM.png (its name has U+202F)");
    assert_contains(project.edit_file("total.py", "x", "y").unwrap_err().0, "root-1:src/cart/total.py");
    assert_eq!(read_missing("unrelated.md"), "root-1:unrelated.md does not exist.");
}

#[test]
fn a_denied_file_is_never_suggested() {
    let project = Project::new();
    project.write_file(".env", SECRET);
    project.write_file(".aws/notes.txt", SECRET);
    for path in ["env", "notes.txt"] {
        assert_eq!(project.expect_error("read", json!({"path": path})), format!("root-1:{path} does not exist."));
    }
}

#[test]
fn a_shortened_hash_is_not_reported_as_a_changed_file() {
    let project = Project::new();
    project.write_file("a", "hi\n");
    for (hash, expected) in [("98ea6e4f", "all 64 digits"), ("98EA6E4F…", "all 64 digits"), ("12345678", "has changed")]
    {
        assert_contains(project.expect_error("delete", json!({"path": "a", "expectedSha256": hash})), expected);
    }
    assert_eq!(project.read_text_file("a"), "hi\n");
}

#[test]
fn the_nearest_match_names_a_confusable_character() {
    let project = Project::new();
    project.write_file("a", "price = \"10\u{a0}kr\"\nlabel = 'total'\n");
    assert_contains(project.edit_file("a", "price = \"10 kr\"", "").unwrap_err().0, "It has U+00A0");
    assert_contains(project.edit_file("a", "label = ‘total’", "").unwrap_err().0, "It lacks U+2018, U+2019");
}

#[test]
fn an_array_that_arrives_as_a_json_string_is_parsed() {
    let project = Project::new();
    project.write_file("a", "[1]");
    let replacements = json!([{"old": "[1]", "new": "[2]", "all": null}]).to_string();
    let arguments = json!({"path": "a", "expectedSha256": project.read_hash("a"), "replacements": replacements});
    project.call_tool("write", arguments).unwrap();
    assert_eq!(project.read_text_file("a"), "[2]");
    assert_eq!(project.search_files(json!({"query": "[2]"})), ["a:1"]);
}

#[test]
fn the_refusal_of_an_absolute_path_names_the_relative_one() {
    let project = Project::new();
    let path = project.write_file("src/a.py", "");
    assert_contains(project.expect_error("read", json!({"path": path})), "Give this one as root-1:src/a.py");
}

#[cfg(unix)]
#[test]
fn a_search_names_the_files_that_it_left_out() {
    let project = Project::new();
    for path in ["found.c", "generated.c", "vendor/lib/a.c", "build/a.c", "other.o"] {
        project.write_file(path, "needle");
    }
    project.write_file("nul.c", "needle \0");
    project.write_file("unrelated.c", "\0");
    project.write_file(".gitignore", "generated.c\nvendor\nbuild\n*.o\n");
    project.create_symlink("shared", &project.parent_directory);
    for arguments in [&["init", "-q"][..], &["add", "-f", "generated.c", "vendor"]] {
        assert!(
            echo_process::create_command("git").args(arguments).current_dir(&project.root).status().unwrap().success()
        );
    }
    assert_eq!(
        project.get_text("search", json!({"query": "needle"})),
        "found.c\n1:needle\n[Left out (has a match but also a NUL, so it counts as binary): nul.c]\n\
         [Left out (tracked by git but ignored; `search` has includeIgnored): generated.c, vendor]\n\
         [Left out (a link to a folder): shared]\n"
    );
}
