//! `search`, `list` and completion.

use serde_json::json;

use crate::fixture::*;
use echo_workspace::*;

#[test]
fn ignored_files_are_left_out_unless_asked_for() {
    let project = Project::new();
    project.write_file(".gitignore", "\u{feff}node_modules/\r\n*.log\r\n");
    project.write_file("src/.ignore", "!keep.log\n");
    project.write_file("node_modules/x/index.js", "needle\n".repeat(200));
    for path in ["src/a.js", "src/keep.log", "src/drop.log"] {
        project.write_file(path, "needle\n");
    }
    project.write_file("image.bin", "needle\0");
    assert_eq!(project.search_files(json!({"query": "needle"})), ["src/a.js:1", "src/keep.log:1"]);
    assert_eq!(project.search_files(json!({"query": "needle", "includeIgnored": true, "maxResults": 500})).len(), 203);
    assert_eq!(project.search_files(json!({"query": "needle", "path": "node_modules"})).len(), 100);
    assert_eq!(project.search_files(json!({"query": "needle", "path": "src/drop.log"})), ["src/drop.log:1"]);
}

#[test]
fn the_repository_above_the_root_and_the_projects_patterns_apply() {
    let project = Project::new();
    project.write_file("../.git/info/exclude", "local.txt\n");
    project.write_file("../.gitignore", "/app/built\n");
    for path in ["local.txt", "built/a", "a/dist/b", "gen/c", "a/gen/c", "x.min.js", "kept"] {
        project.write_file(path, "needle");
    }
    let directory = Folder {
        path: project.root.clone(),
        folder_exclude_patterns: vec!["dist".into(), "//gen".into()],
        file_exclude_patterns: vec!["*.min.js".into()],
    };
    project.enforcer.set_roots(Roots::new(Vec::new(), &[directory]));
    assert_eq!(project.search_files(json!({"query": "needle"})), ["a/gen/c:1", "kept:1"]);
}

#[test]
fn search_and_read_agree_on_line_numbers() {
    let project = Project::new();
    project.write_file("a", "one\x0ctwo\u{2028}three\r\nneedle\r\n");
    assert_eq!(project.search_files(json!({"query": "needle$", "regex": true})), ["a:2"]);
    assert_eq!(project.get_result("read", json!({"path": "a", "startLine": 2}))["text"], "needle\n");
}

#[test]
fn a_large_file_is_searched_to_its_last_byte_whatever_it_holds() {
    let project = Project::new();
    let filler = "界 filler\n".repeat(30_000);
    project.write_file("a", format!("{filler}needle"));
    project.write_file("b", format!("{filler}needle\r\n"));
    project.write_file("c", format!("{filler}needle\n{filler}\0"));
    project.write_file("d", format!("{}needle\n", "x".repeat(96 * 1024 - 3)));
    project.write_file("e", format!("{}\nneedle\n{filler}", "x".repeat(96 * 1024 - 4)));
    assert_eq!(project.search_files(json!({"query": "needle$", "regex": true})), ["a:30001", "b:30001", "d:1", "e:2"]);
}

#[test]
fn a_glob_can_name_a_directory() {
    let project = Project::new();
    for path in ["src/a.py", "vendor/x/b.py"] {
        project.write_file(path, "needle");
    }
    for glob in ["!vendor", "!vendor/", "src/", "src", "/src/*.py", "!**/x"] {
        assert_eq!(project.search_files(json!({"query": "needle", "glob": glob})), ["src/a.py:1"], "{glob}");
    }
}

#[test]
fn pages_are_contiguous_in_path_order() {
    let project = Project::new();
    let paths: Vec<_> = (0..1200).map(|number| format!("d{}/f{number:04}", number / 100 + 10)).collect();
    for path in &paths {
        project.write_file(path, "hit\nhit\n");
    }
    let pages = (0..2400)
        .step_by(333)
        .flat_map(|offset| project.search_files(json!({"query": "hit", "offset": offset, "maxResults": 333})));
    assert!(pages.eq(paths.iter().flat_map(|path| [format!("{path}:1"), format!("{path}:2")])));
    assert!(
        project.call_tool("search", json!({"query": "hit"})).unwrap().text.ends_with("Search on with offset=100.]\n")
    );

    let [first, second] =
        [0, 1000].map(|offset| project.call_tool("list", json!({"recursive": true, "offset": offset})).unwrap());
    assert!(first.text.ends_with("List on with offset=1000.]\n") && second.result["truncated"] == false);
    let entries = [first, second].into_iter().flat_map(|page| page.result["entries"].as_array().unwrap().clone());
    assert!(
        entries
            .filter(|entry| entry["type"] == "file")
            .map(|entry| entry["path"].clone())
            .eq(paths.iter().map(|path| json!(path)))
    );
}

#[test]
fn results_are_compact_text() {
    let project = Project::new();
    project.write_file("src/a.py", "1\n2\nHit\n4\nhit\n6\n7\n");
    project.write_file("src/lib/b.rs", format!("{}hit{}", "x".repeat(5000), "y".repeat(5000)));
    project.write_file("src/z.md", "");
    project.write_file("top", "");
    let get_text = |tool, arguments| project.call_tool(tool, arguments).unwrap().text;
    assert_eq!(
        get_text("search", json!({"query": "hit", "ignoreCase": true, "context": 1, "glob": "*.py"})),
        "src/a.py\n2-2\n3:Hit\n4-4\n5:hit\n6-6\n"
    );
    let excerpt = get_text("search", json!({"query": "hit", "glob": "!*.py"}));
    assert!(excerpt.contains("xhity") && excerpt.len() < 500, "{excerpt}");
    assert_eq!(get_text("list", json!({})), "root-1:.\n src/\n top\n");
    assert_eq!(
        get_text("list", json!({"recursive": true})),
        "root-1:.\nsrc/\n a.py\nsrc/lib/\n b.rs\nsrc/\n z.md\n./\n top\n"
    );
    assert_eq!(
        get_text("list", json!({"recursive": true, "path": "src", "glob": "lib/*"})),
        "root-1:src\nsrc/lib/\n b.rs\n"
    );
}

#[test]
fn completion_is_fuzzy_and_puts_open_files_first() {
    let project = Project::new();
    let open = project.write_file("deep/er/domain.py", "");
    project.write_file("src/main.py", "");
    project.write_file("other.txt", "");
    let complete = |open: &[_]| {
        complete_path(&project.enforcer.load_workspace().unwrap(), "mainpy", open, 10)
            .unwrap()
            .into_iter()
            .map(|workspace_path| workspace_path.path)
    };
    assert!(complete(&[]).eq(["src/main.py", "deep/er/domain.py"]));
    assert!(complete(&[open]).eq(["deep/er/domain.py", "src/main.py"]));
}

#[test]
fn whole_word_skips_longer_identifiers() {
    let project = Project::new();
    project.write_file("a", "total()\nsubtotal\ntotal_count\nx.total\nsubtotal + total\n");
    assert_eq!(project.search_files(json!({"query": "total", "wholeWord": true})), ["a:1", "a:4", "a:5"]);
    assert_eq!(project.search_files(json!({"query": "total()", "wholeWord": true})), ["a:1"]);
}

#[test]
fn the_files_mode_counts_every_match_and_pages_by_file() {
    let project = Project::new();
    project.write_file("a", "needle\n".repeat(700));
    project.write_file("b", "other\n");
    project.write_file("c", "needle needle\n");
    let search_page = |offset: usize| {
        let arguments = json!({"query": "needle", "outputMode": "files", "maxResults": 1, "offset": offset});
        project.call_tool("search", arguments).unwrap()
    };
    assert_eq!(search_page(0).text, "a (700)\n[More matches follow. Search on with offset=1.]\n");
    assert_eq!(
        search_page(1).result,
        json!({"files": [{"root": "root-1", "path": "c", "matchCount": 1}], "truncated": false})
    );
}

#[test]
fn a_glob_with_a_directory_makes_a_list_recursive() {
    let project = Project::new();
    for path in ["src/deep/a.py", "src/b.rs", "c.py"] {
        project.write_file(path, "");
    }
    let list_entries = |glob: &str| project.get_result("list", json!({"glob": glob}))["entries"].clone();
    assert_eq!(list_entries("src/**/*.py"), json!([{"path": "src/deep/a.py", "type": "file"}]));
    assert_eq!(list_entries("*.py"), json!([{"path": "c.py", "type": "file"}]));
}

#[test]
fn brackets_in_a_glob_also_match_literally() {
    let project = Project::new();
    for path in ["app/[id]/a", "app/i/a", "app/[post-id]/a", "app/[[...slug]]/a"] {
        project.write_file(path, "needle");
    }
    let search_with_glob = |glob: &str| project.search_files(json!({"query": "needle", "glob": glob}));
    assert_eq!(search_with_glob("app/[id]/**"), ["app/[id]/a:1", "app/i/a:1"]);
    assert_eq!(search_with_glob("app/[post-id]/**"), ["app/[post-id]/a:1"]);
    assert_eq!(search_with_glob("app/[[...slug]]/*"), ["app/[[...slug]]/a:1"]);
}

#[test]
fn nested_roots_give_each_match_and_completion_once() {
    let project = Project::new();
    for path in ["package/first.rs", "package/second.rs", "third.rs"] {
        project.write_file(path, "needle");
    }
    let folders = [project.root.join("package").into(), project.root.clone().into()];
    project.enforcer.set_roots(Roots::new(Vec::new(), &folders));
    assert_eq!(project.search_files(json!({"query": "needle"})), ["first.rs:1", "second.rs:1", "third.rs:1"]);
    assert_eq!(project.get_result("search", json!({"query": "needle", "maxResults": 2}))["truncated"], true);
    assert_eq!(project.search_files(json!({"query": "needle", "glob": "package/f*"})), ["package/first.rs:1"]);
    let workspace = project.enforcer.load_workspace().unwrap();
    assert_eq!(complete_path(&workspace, "first", &[], 10).unwrap().len(), 1);
}
