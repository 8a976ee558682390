//! Reading and editing Jupyter notebooks by cell.

use serde_json::{Value, json};

use crate::fixture::*;

fn format_notebook(sources: &[&str]) -> String {
    let plot =
        json!({"output_type": "display_data", "data": {"image/png": "A".repeat(60_000), "text/plain": ["<Figure>"]}});
    let create_cell = |source: &&str| json!({"cell_type": "code", "outputs": [plot], "source": source.split_inclusive('\n').collect::<Vec<_>>()});
    let cells: Vec<_> = sources.iter().map(create_cell).collect();
    serde_json::to_string_pretty(&json!({"cells": cells, "nbformat": 4})).unwrap() + "\n"
}

#[test]
fn one_read_has_every_source_and_no_image_data() {
    let project = Project::new();
    project.write_file("a.ipynb", format_notebook(&["plot(1)", "plot(2)", "plot(3)", "plot(4)", "plot(\"5\")"]));
    let text = project.get_text("read", json!({"path": "a.ipynb"}));
    assert_contains(&text, "[cell 5, code]\nplot(\"5\")\n[output] <Figure> (image/png left out)\n");
    assert!(text.len() < 700, "{text}");
    assert_contains(project.get_text("read", json!({"path": "a.ipynb", "startLine": 1, "endLine": 2})), "\"cells\": [");
    let rewrite = json!({"changes": [{"path": "a.ipynb", "content": format_notebook(&[])}]});
    assert_contains(project.expect_error("write", rewrite), "cannot be overwritten");
}

#[test]
fn an_edit_of_a_cell_changes_only_its_source() {
    for line_ending in ["\n", "\r\n"] {
        let project = Project::new();
        let format_file = |sources: &[&str]| format_notebook(sources).replace('\n', line_ending);
        project.write_shown_file("a.ipynb", format_file(&["x = 1\ny = 2", "plot(x)"]));
        project.get_result("write", create_edit("a.ipynb", "1\ny", "\"é\\n\"\n\tz = 3\ny"));
        assert!(project.read_text_file("a.ipynb") == format_file(&["x = \"é\\n\"\n\tz = 3\ny = 2", "plot(x)"]));
        assert_contains(project.expect_error("write", create_edit("a.ipynb", "x", "w")), "cells 1 and 2");
    }
}

#[test]
fn the_json_can_be_edited_but_not_broken() {
    let project = Project::new();
    project.write_shown_file("a.ipynb", format_notebook(&["x"]));
    assert_contains(
        project.expect_error("write", create_edit("a.ipynb", "\"nbformat\"", "nbformat")),
        "valid notebook",
    );
    project.get_result("write", create_edit("a.ipynb", "\"nbformat\": 4", "\"nbformat\": 5"));
    assert_eq!(serde_json::from_slice::<Value>(&project.read_file("a.ipynb")).unwrap()["nbformat"], 5);
}

#[test]
fn a_long_notebook_is_paged_by_cell() {
    let project = Project::new();
    let source = "x\n".repeat(15_000);
    project.write_file("a.ipynb", format_notebook(&[&source, &source, "last"]));
    assert_contains(project.get_text("read", json!({"path": "a.ipynb"})), "Read on with startCell=2.");
    assert_contains(project.get_text("read", json!({"path": "a.ipynb", "startCell": 2})), "[cell 3, code]\nlast");
}

#[test]
fn a_credential_in_a_cell_is_redacted_and_survives_an_edit() {
    let project = Project::new();
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    project.write_file("a.ipynb", format_notebook(&[&format!("token = \"{token}\"")]));
    let text = project.get_text("read", json!({"path": "a.ipynb"}));
    assert!(text.contains("REDACTED") && !text.contains(&token), "{text}");
    project.get_result("write", create_edit("a.ipynb", "token =", "key ="));
    assert!(project.read_text_file("a.ipynb") == format_notebook(&[&format!("key = \"{token}\"")]));
}

#[test]
fn a_glob_edits_the_cells_and_never_the_keys() {
    let project = Project::new();
    project.write_shown_file("a.py", "outputs");
    project.write_shown_file("a.ipynb", format_notebook(&["load(\"a\")"]));
    let replacements = json!([{"old": "outputs", "new": "results"}, {"old": "load(\"a\")", "new": "load(\"b\")"}]);
    project.get_result("write", json!({"changes": [{"glob": "*", "replacements": replacements}]}));
    assert!(project.read_text_file("a.ipynb") == format_notebook(&["load(\"b\")"]));
}

#[test]
fn text_that_was_read_as_json_is_not_escaped_again() {
    let project = Project::new();
    project.write_file("a.ipynb", format_notebook(&["x = 1"]));
    project.get_result("read", json!({"path": "a.ipynb", "startLine": 1, "endLine": 3}));
    project.get_result("write", create_edit("a.ipynb", "x = 1", r#"x = \"a\""#));
    assert!(project.read_text_file("a.ipynb") == format_notebook(&["x = \"a\""]));
}
