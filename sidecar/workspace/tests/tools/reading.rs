//! `read` with items, symbols and outlines, and the notes on instruction files.

use serde_json::json;

use crate::fixture::*;

const SOURCE: &str =
    "import os\n\nclass Parser:\n    @cached\n    def parse(self):\n        return 1\n\ndef parse():\n    pass\n";

fn create_long_source() -> String {
    (0..3000).map(|index| format!("def function_{index}():\n    return {index}\n\n")).collect()
}

#[test]
fn a_failing_item_does_not_fail_the_others() {
    let project = Project::new();
    project.write_file("src/a.py", SOURCE);
    project.write_file(".env", SECRET);
    let items =
        json!([{"path": "src/a.py", "endLine": 1}, {"path": "a.py"}, {"path": ".env"}, {"symbol": "Parser.parse"}]);
    let output = project.call_tool("read", json!({"items": items})).unwrap();
    let items = &output.result["items"];
    assert_eq!(items[0], project.get_result("read", json!({"path": "src/a.py", "endLine": 1})));
    assert_contains(items[1]["error"].as_str().unwrap(), "A similar file is root-1:src/a.py");
    assert_contains(&output.text, "items[2] FAILED: ");
    assert_eq!(items[3]["text"], "    @cached\n    def parse(self):\n        return 1\n");
    assert_eq!([&items[3]["startLine"], &items[3]["endLine"]], [4, 6]);
    let too_many = json!({"items": vec![json!({"path": "src/a.py"}); 51]});
    assert_contains(project.expect_error("read", too_many), "at most 50 items");
}

#[test]
fn items_share_one_page_and_only_that_counts_as_shown() {
    let project = Project::new();
    let mut items = Vec::new();
    for index in 0..49 {
        project.write_file(&format!("{index}.txt"), "line\n".repeat(1000));
        items.push(json!({"path": format!("{index}.txt")}));
    }
    project.write_file("short.txt", "all of it\n");
    items.push(json!({"path": "short.txt"}));
    let output = project.call_tool("read", json!({"items": items})).unwrap();
    assert!((35_000..=44_400).contains(&output.text.len()), "{}", output.text.len());
    assert_eq!(output.result["items"][48]["truncated"], true);
    assert_eq!(output.result["items"][49]["text"], "all of it\n");
    let rewrite = json!({"changes": [{"path": "0.txt", "content": "x"}]});
    assert_contains(project.expect_error("write", rewrite), "cannot be overwritten");
}

#[test]
fn a_symbol_is_found_in_unsaved_text_and_with_all_its_definitions() {
    let project = Project::new();
    project.write_file("b.py", "parse()\n");
    project.unsaved.lock_buffers().push((project.write_file("a.py", ""), SOURCE.into()));
    let result = project.get_result("read", json!({"symbol": "parse"}));
    assert_eq!([&result["definitions"][0]["startLine"], &result["definitions"][1]["startLine"]], [4, 8]);
    let message = project.expect_error("read", json!({"path": "a.py", "symbol": "Lexer"}));
    assert_contains(message, "does not define `Lexer`. It has:\nParser 3-6\n parse 4-6\nparse 8-9\n");
    assert_contains(project.expect_error("read", json!({"symbol": "Lexer"})), "Otherwise use `search`");
}

#[test]
fn a_symbol_in_an_ignored_directory_needs_its_path() {
    let project = Project::new();
    project.write_file(".gitignore", "node_modules/\n");
    project.write_file("node_modules/a/index.js", "function run() {}\r\n");
    assert_contains(project.expect_error("read", json!({"symbol": "run"})), "ignored folder");
    assert_eq!(
        project.get_result("read", json!({"symbol": "run", "path": "node_modules"}))["text"],
        "function run() {}\n"
    );
}

#[test]
fn a_long_file_comes_with_its_outline() {
    let project = Project::new();
    project
        .write_file("a.py", format!("class Big:\n{}def last(): pass\n", "    def method(self): pass\n".repeat(3000)));
    let text = project.get_text("read", json!({"path": "a.py"}));
    assert_contains(&text, "Big 1-3001\nlast 3002-3002\n[3000 more.");
    assert!(text.len() <= 44_400);
    project.write_file("a.py", create_long_source());
    assert_contains(project.get_text("read", json!({"path": "a.py"})), "function_100 301-302\n");
    assert!(!project.get_text("read", json!({"path": "a.py", "startLine": 2})).contains("Outline"));
}

#[test]
fn a_search_for_definitions_leaves_out_the_uses() {
    let project = Project::new();
    project.write_file("a.py", format!("{SOURCE}def other(parse): parse()\n"));
    project.write_file("notes.md", "def parse():\n");
    for query in ["parse(", "def parse"] {
        assert_eq!(project.search_files(json!({"query": query, "outputMode": "definitions"})), ["a.py:5", "a.py:8"]);
    }
    let text = project.get_text("search", json!({"query": "^class P", "regex": true, "outputMode": "definitions"}));
    assert_eq!(text, "a.py:3-6 Parser: class Parser:\n");
}

#[test]
fn lines_of_a_file_over_the_size_limit_are_read() {
    let project = Project::new();
    let row = format!("{}\r\n", "x".repeat(998));
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    project.write_file("a.csv", format!("\u{feff}id,name\r\n{}é,{token}", row.repeat(68_000)));
    let result = project.get_result("read", json!({"path": "a.csv", "startLine": 1, "endLine": 2}));
    assert_eq!(result["text"], format!("id,name\n{}", row.replace('\r', "")));
    assert_contains(project.get_text("read", json!({"path": "a.csv"})), "Read on with startLine=45.");
    assert_contains(project.get_text("read", json!({"path": "a.csv", "startLine": 68_002})), "68002\té,[REDACTED");
    assert_contains(project.expect_error("read", json!({"path": "a.csv", "startLine": 68_003})), "only 68002 lines");
}

#[test]
fn nested_instruction_files_are_named_once_and_not_loaded() {
    const NOTE: &str = "Instructions for the files here: root-1:web/AGENTS.md, root-1:web/ui/CLAUDE.md.";
    for (tool, arguments) in [
        ("read", json!({"path": "web/ui/a.ts"})),
        ("list", json!({"path": "web/ui"})),
        ("search", json!({"query": "needle"})),
        ("create", json!({"path": "web/ui/b.ts", "content": ""})),
    ] {
        let project = Project::new();
        for path in ["AGENTS.md", "web/AGENTS.md", "web/ui/CLAUDE.md", "api/AGENTS.md"] {
            project.write_file(path, "Use tabs.");
        }
        project.write_file("web/ui/a.ts", "needle");
        let text = project.get_text(tool, arguments);
        assert!(text.contains(NOTE) && !text.contains("Use tabs"), "{text}");
        assert!(!project.get_text("read", json!({"path": "web/ui/a.ts"})).contains("AGENTS.md"));
    }
}

#[test]
fn a_qualified_name_works_with_a_module_and_in_a_search() {
    let project = Project::new();
    project.write_file("a.py", SOURCE);
    assert_contains(project.get_text("read", json!({"symbol": "package.a.Parser"})), "Only the last name");
    assert_eq!(project.search_files(json!({"query": "Parser.parse", "outputMode": "definitions"})), ["a.py:5"]);
}

#[test]
fn many_symbols_with_many_definitions_fit_one_page() {
    let project = Project::new();
    let source: String = (0..50)
        .map(|index| format!("def name_{index}():\n{}", format!("    '{}'\n", "x".repeat(300)).repeat(5)))
        .collect();
    for index in 0..22 {
        project.write_file(&format!("package/module_{index}.py"), &source);
    }
    let items: Vec<_> = (0..50).map(|index| json!({"symbol": format!("name_{index}")})).collect();
    assert!(project.get_text("read", json!({"items": items})).len() <= 45_000);
}
