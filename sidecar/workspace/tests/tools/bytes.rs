//! An edit preserves every byte that it does not replace.

use std::fs;

use encoding_rs::{GBK, SHIFT_JIS};
use proptest::prelude::*;
use serde_json::json;

use crate::fixture::*;
use echo_workspace::*;

fn encode_utf16_text(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
}

fn apply_edit(before: impl AsRef<[u8]>, old: &str, new: &str) -> Vec<u8> {
    let project = Project::new();
    project.write_file("a", before);
    let written = project.edit_file("a", old, new).unwrap();
    assert_eq!(written.result["sha256"], project.read_hash("a"));
    assert_eq!(written.result["sha256"], project.get_result("read", json!({"path": "a"}))["sha256"]);
    project.read_file("a")
}

#[test]
fn line_endings_survive() {
    assert_eq!(apply_edit("a\r\nb\r\n", "b", "x\ny"), b"a\r\nx\r\ny\r\n");
    assert_eq!(apply_edit("a\r\nb\r\n", "a\r\nb", "c\r\nd"), b"c\r\nd\r\n");
    assert_eq!(apply_edit("a\r\nb\nc\r\nd\n", "c", "C"), b"a\r\nb\nC\r\nd\n");
    assert_eq!(apply_edit("a\rb\r", "b", "x\ny"), b"a\rx\ry\r");
    assert_eq!(apply_edit(r#"{"a":1}"#, "1", "2"), br#"{"a":2}"#);
    assert_eq!(apply_edit("", "", "filled"), b"filled");
}

#[test]
fn encodings_survive() {
    assert_eq!(apply_edit("\u{feff}a\n", "a", "é"), "\u{feff}é\n".as_bytes());
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(
            apply_edit(encode_utf16_text("a\r\n界\r\n", unit), "界", "🙂"),
            encode_utf16_text("a\r\n🙂\r\n", unit)
        );
    }
    assert_eq!(apply_edit(b"caf\xe9\nx = 1\n", "1", "2"), b"caf\xe9\nx = 2\n");
    let source = "# 计算订单的总价，并且返回结果\nx = 1\n";
    assert_eq!(apply_edit(GBK.encode(source).0, "总价", "数量"), *GBK.encode(&source.replace("总价", "数量")).0);
}

#[test]
fn utf8_with_a_stray_byte_stays_utf8_and_keeps_that_byte() {
    assert_eq!(apply_edit(b"caf\xc3\xa9\r\n\xff x\r\n", "x", "ü"), b"caf\xc3\xa9\r\n\xff \xc3\xbc\r\n");
    assert_eq!(apply_edit(b"x \xe7\x95\x8c\n\xe7\x95", "x", "ü"), b"\xc3\xbc \xe7\x95\x8c\n\xe7\x95");
    assert_eq!(apply_edit(b"\xef\xbb\xbf\xfe\nx\n\xff\n", "\u{fffd}\nx", "y"), b"\xef\xbb\xbfy\n\xff\n");
    assert_eq!(apply_edit(b"\xef\xbf\xbd x \xff", "x", "y"), b"\xef\xbf\xbd y \xff");

    let project = Project::new();
    project.write_file("a", b"caf\xc3\xa9\n\xff x\n");
    assert_eq!(project.search_files(json!({"query": "café"})), ["a:1"]);
    assert_contains(project.edit_file("a", "x", "\u{fffd}").unwrap_err().0, "cannot add or move one");
}

#[test]
fn other_encodings_are_searched_as_text() {
    let project = Project::new();
    project.write_file("gbk.py", GBK.encode("x = 1\n# 计算订单的总价，并且返回结果\n").0);
    project.write_file("wide.txt", encode_utf16_text("总价\r\n", u16::to_le_bytes));
    assert_eq!(project.search_files(json!({"query": "总价"})), ["gbk.py:2", "wide.txt:1"]);
}

#[test]
fn text_that_the_encoding_cannot_hold_is_refused_before_asking() {
    let project = Project::new();
    let bytes = SHIFT_JIS.encode("// これは日本語のコメントです\nx\n").0;
    project.write_file("a.c", &bytes);
    assert_contains(project.edit_file("a.c", "x", "🙂").unwrap_err().0, "Shift_JIS");
    assert_eq!((project.read_file("a.c"), project.user.approvals.take().len()), (bytes.to_vec(), 0));
}

#[test]
fn an_edit_that_would_make_the_encoding_ambiguous_is_refused() {
    let project = Project::new();
    project.write_file("a", b"caf\xe9\nx\n");
    assert_contains(project.edit_file("a", "x", "£5 £6").unwrap_err().0, "windows-1252");
}

#[test]
fn the_hash_of_a_plain_file_is_its_sha256sum() {
    let project = Project::new();
    let expected = "98ea6e4f216f2fb4b69fff9b3a44842c38686ca685f3f55dc48c5d3fb1107be4";
    for content in ["hi\n", "hi\r\n", "\u{feff}hi\n"] {
        project.write_file("a", content);
        assert_eq!(project.read_hash("a"), expected);
    }
}

#[test]
#[cfg(unix)]
fn modes_survive_and_new_files_follow_the_umask() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};
    let project = Project::new();
    let script = project.write_file("run.sh", "old");
    let usual = fs::metadata(&script).unwrap().mode();
    fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
    project.edit_file("run.sh", "old", "new").unwrap();
    project.call_tool("create", json!({"path": "pkg/new/a.py", "content": ""})).unwrap();
    assert_eq!(fs::metadata(script).unwrap().mode() & 0o777, 0o755);
    assert_eq!(fs::metadata(project.root.join("pkg/new/a.py")).unwrap().mode(), usual);
    assert_eq!(project.snapshot_tree().len(), 5, "no temporary file is left");
}

#[test]
fn hard_links_need_approval_despite_a_grant_and_stay_linked() {
    let mut project = Project::new();
    project.user.decision = Decision::Grant(GrantScope::Chat);
    project.call_tool("create", json!({"path": "a", "content": "a long first text"})).unwrap();
    fs::hard_link(project.root.join("a"), project.root.join("b")).unwrap();
    project.edit_file("a", "a long first", "short").unwrap();
    project.edit_file("a", "short", "a much longer second").unwrap();
    assert_eq!(project.read_text_file("b"), "a much longer second text");
    assert_contains(&project.user.approvals.take()[2].warnings[0], "hard links");
}

#[test]
fn a_few_lines_of_a_large_log_can_be_read() {
    let project = Project::new();
    project.write_file("big.log", format!("{}\n", "x".repeat(99)).repeat(200_000));
    let read = project.get_result("read", json!({"path": "big.log", "startLine": 1, "endLine": 5}));
    assert_eq!(
        (read["text"].as_str().unwrap().len(), &read["totalLines"], &read["truncated"]),
        (500, &json!(200_000), &json!(false))
    );
}

#[test]
fn following_the_continuation_hints_reads_the_whole_file() {
    let project = Project::new();
    let content: String = (0..9000).map(|number| format!("line {number} 界\n")).collect();
    project.write_file("a", &content);
    let mut joined = String::new();
    let mut start = 1;
    while start <= 9000 {
        let page = project.call_tool("read", json!({"path": "a", "startLine": start})).unwrap();
        joined += page.result["text"].as_str().unwrap();
        start = page.result["endLine"].as_u64().unwrap() + 1;
        assert!(page.text.len() < 48_000 && (start > 9000 || page.text.ends_with(&format!("startLine={start}.]"))));
    }
    assert_eq!(joined, content);
    project.write_settings(json!({"local_tools": {"max_read_bytes": 25}}));
    assert_eq!(project.get_result("read", json!({"path": "a"}))["text"], "line 0 界\nline 1 界\n");
}

#[test]
fn a_failed_write_says_why_and_changes_nothing() {
    let project = Project::new();
    let content = "def total(prices):\n\treturn sum(prices)\naaa\n";
    project.write_file("a.py", content);
    assert_contains(
        project.edit_file("a.py", "def total(prices):\n    return sum(prices)", "").unwrap_err().0,
        "2\t\treturn sum(prices)",
    );
    assert_contains(project.edit_file("a.py", "prices", "").unwrap_err().0, "lines 1 and 2");
    assert_contains(project.edit_file("a.py", "aa", "").unwrap_err().0, "more than once");
    let replacements = json!([{"old": "prices", "new": "p", "all": true}, {"old": "missing", "new": ""}]);
    let mut arguments =
        json!({"path": "a.py", "expectedSha256": project.read_hash("a.py"), "replacements": replacements});
    assert_contains(project.expect_error("write", arguments.clone()), "replacement 2");
    arguments["expectedSha256"] = json!("0".repeat(64));
    assert_contains(project.expect_error("write", arguments), "Read it again");
    assert_eq!(project.read_text_file("a.py"), content);
}

#[test]
fn nothing_is_overwritten_by_move_or_create() {
    let project = Project::new();
    project.write_file("a", "A");
    project.write_file("b", "B");
    let before = project.snapshot_tree();
    assert_contains(project.expect_error("move", json!({"path": "a", "to": "b"})), "never overwrites");
    assert_contains(project.expect_error("create", json!({"path": "a", "content": ""})), "already exists");
    assert_contains(project.expect_error("delete", json!({"path": "a"})), "Read it first");
    assert_eq!(project.snapshot_tree(), before);
}

#[test]
fn a_file_that_changes_during_the_dialog_is_left_alone() {
    let mut project = Project::new();
    let path = project.write_file("dir/a", "old");
    project.user.during_dialog = Box::new(move || fs::write(&path, fs::read_to_string(&path).unwrap() + "!").unwrap());
    assert_contains(project.edit_file("dir/a", "old", "new").unwrap_err().0, "Read it again");
    assert_contains(project.delete_file("dir").unwrap_err().0, "changed while the user was deciding");
    assert_eq!(project.read_text_file("dir/a"), "old!!");
}

proptest! {
    #![proptest_config(create_proptest_config(200))]

    #[test]
    fn an_edit_touches_only_its_line_and_its_reverse_restores_the_bytes(
        lines in prop::collection::vec(("[a-c界é\t ]{1,6}", prop::sample::select(vec!["\n", "\r\n", "\r"])), 1..12),
        position in any::<prop::sample::Index>(),
        new in "[x-z🙂]{1,3}",
        encoding in 0..4usize,
    ) {
        let target = position.index(lines.len());
        let file = |marker: &str| {
            let line = |(at, (text, ending)): (usize, &(String, &str))| format!("{text}{}{ending}", if at == target { marker } else { "" });
            let text: String = lines.iter().enumerate().map(line).collect();
            [text.clone().into_bytes(), format!("\u{feff}{text}").into_bytes(), encode_utf16_text(&text, u16::to_le_bytes), encode_utf16_text(&text, u16::to_be_bytes)][encoding].clone()
        };
        let after = apply_edit(file("MARK"), "MARK", &new);
        prop_assert_eq!(&after, &file(&new));
        prop_assert_eq!(apply_edit(after, &new, "MARK"), file("MARK"));
    }
}
