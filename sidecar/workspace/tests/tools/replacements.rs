//! Whole-word, regex and glob replacements.

use serde_json::{Value, json};

use crate::fixture::*;

fn apply_replacement(text: &str, replacement: Value) -> Result<String, String> {
    let project = Project::new();
    project.write_shown_file("a.txt", text);
    project.call_tool("write", json!({"path": "a.txt", "replacements": [replacement]})).map_err(|error| error.0)?;
    Ok(project.read_text_file("a.txt"))
}

#[test]
fn a_whole_word_leaves_longer_names() {
    let replacement = json!({"old": "Ky", "new": "Client", "wholeWord": true, "all": true});
    assert_eq!(
        apply_replacement("Ky KyError éKy _Ky (Ky)", replacement.clone()).unwrap(),
        "Client KyError éKy _Ky (Client)"
    );
    assert_contains(apply_replacement("KyError", replacement).unwrap_err(), "only inside longer words");
    let alternatives = json!({"old": "get|get_all", "new": "x", "regex": true, "wholeWord": true, "all": true});
    assert_eq!(apply_replacement("get get_all getter", alternatives).unwrap(), "x x getter");
}

#[test]
fn a_regex_expands_its_groups_and_refuses_unknown_ones() {
    let replace = |old: &str, new: &str| {
        apply_replacement("f(1)\r\nf(22)\r\n", json!({"old": old, "new": new, "regex": true, "all": true}))
    };
    assert_eq!(replace(r"^f\((\d+)\)$", "g($1, $$x)").unwrap(), "g(1, $x)\r\ng(22, $x)\r\n");
    assert_contains(replace(r"f\((\d+)\)", "`${value}`").unwrap_err(), "`new` has ${value}");
    assert_contains(replace(r"f\((\d+)\)", "$1px").unwrap_err(), "Write ${1}");
    assert_contains(replace(r"f\((\d+)\)", r"g(\1)").unwrap_err(), "Write ${1} for that group");
    assert_contains(replace("f(", "").unwrap_err(), "the regex cannot be used");
    let single = json!({"old": r"\d+", "new": "n", "regex": true});
    assert_eq!(apply_replacement("a 123", single.clone()).unwrap(), "a n");
    assert_contains(apply_replacement("1\n2", single).unwrap_err(), "lines 1 and 2");
}

#[test]
fn a_glob_edits_the_matching_text_files_that_are_not_ignored_or_denied() {
    let project = Project::new();
    project.write_file(".gitignore", "dist/\n");
    let untouched_paths = ["dist/a.py", "src/notes.md", "src/.aws/a.py"];
    for path in untouched_paths {
        project.write_file(path, "old\n");
    }
    project.write_file("src/a.py", "old\r\nolder\r\n");
    project.write_file("src/deep/b.py", b"caf\xe9 d\xe9j\xe0 old second\n");
    project.write_file("src/binary.py", "old\0");
    project.get_result("search", json!({"query": "old", "outputMode": "files"}));
    let replacements =
        json!([{"old": "old", "new": "new", "wholeWord": true, "all": true}, {"old": "second", "new": "2"}]);
    let text = project.get_text("write", json!({"changes": [{"glob": "**/*.py", "replacements": replacements}]}));
    assert_eq!(project.read_text_file("src/a.py"), "new\r\nolder\r\n");
    assert_eq!(project.read_file("src/deep/b.py"), b"caf\xe9 d\xe9j\xe0 new 2\n");
    assert_contains(text, "counts as binary): src/binary.py");
    for path in untouched_paths {
        assert_eq!(project.read_text_file(path), "old\n");
    }
}

#[test]
fn a_glob_finds_text_that_spans_lines() {
    let project = Project::new();
    project.write_shown_file("a.py", "import a\nimport b\n");
    project.write_file("b.py", "import a\n");
    let replacements = json!([{"old": "import a\nimport b", "new": "import a, b"}]);
    project.get_result("write", json!({"changes": [{"glob": "*.py", "replacements": replacements}]}));
    assert_eq!(project.read_text_file("a.py"), "import a, b\n");
}

#[test]
fn a_regex_can_neither_probe_nor_split_a_credential() {
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    let text = format!("token = \"{token}\"\n");
    let replace = |old: &str, new: &str| apply_replacement(&text, json!({"old": old, "new": new, "regex": true}));
    assert_contains(replace("ghp_(a1)", "$1").unwrap_err(), "matches nothing");
    assert_eq!(replace("token = (.*)", "key = $1").unwrap(), format!("key = \"{token}\"\n"));
    assert_contains(replace("github-.at", "x").unwrap_err(), "matches nothing");
}
