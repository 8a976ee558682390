//! Credential files are denied, and credentials in other files are redacted.

use serde_json::json;

use crate::fixture::*;

/// Built at run time, so that no secret scanner reports this file.
fn make_token() -> String {
    format!("ghp_{}", "aB3dE6gH9".repeat(4))
}

fn read_text(project: &Project, path: &str) -> String {
    project.get_result("read", json!({"path": path}))["text"].as_str().unwrap().to_owned()
}

fn read_placeholder(project: &Project, path: &str) -> String {
    let text = read_text(project, path);
    text[echo_redaction::find_placeholders(&text)[0].clone()].to_owned()
}

#[test]
fn files_that_secret_scanners_look_for_are_denied_and_their_templates_are_not() {
    let project = Project::new();
    let denied_paths = [
        "app.sublime-workspace",
        "sftp-config.json",
        ".envrc",
        "prod.tfvars",
        "prod.auto.tfvars.json",
        ".psql_history",
        ".bash_history",
        "mirror.git/config",
        ".vscode/sftp.json",
        "client.ovpn",
        ".psql_history-shop",
        ".zhistory",
        ".bash_sessions/1.history",
        ".bare/config",
    ];
    for path in denied_paths {
        project.write_file(path, SECRET);
        assert_contains(project.expect_error("read", json!({"path": path})), "denied");
    }
    assert!(project.search_files(json!({"query": SECRET, "includeIgnored": true})).is_empty());
    let readable_paths = [
        "app.sublime-project",
        ".envrc.example",
        "example.tfvars",
        "main.tf",
        "order_history.py",
        "app/config",
        "site.git/config/app.rb",
    ];
    for path in readable_paths {
        project.write_file(path, "text");
        assert_eq!(read_text(&project, path), "text");
    }
}

#[test]
fn no_query_returns_part_of_a_token() {
    let project = Project::new();
    let token = make_token();
    project.write_file("settings.py", format!("{}TOKEN = '{token}'\n", "# ".repeat(190)));
    let mut texts = Vec::new();
    for start_column in 380..430 {
        let output = project.call_tool("read", json!({"path": "settings.py", "startColumn": start_column})).unwrap();
        texts.extend([output.text, output.result.to_string()]);
    }
    // The excerpt of a long line would end inside the token.
    let output = project.call_tool("search", json!({"query": "TOKEN"})).unwrap();
    assert_contains(&output.text, "[REDACTED");
    texts.extend([output.text, output.result.to_string()]);
    project.write_file("short.py", format!("TOKEN = '{token}'\n"));
    texts.push(project.edit_file("short.py", "TOKEN = '[REDACTED:github]'", "x").unwrap_err().0);
    assert!(texts.iter().all(|text| !text.contains("aB3") && !text.contains("gH9")), "{texts:?}");
    assert!(project.search_files(json!({"query": &token[..10]})).is_empty());
}

#[test]
fn pages_of_tokens_stay_within_the_limit() {
    let project = Project::new();
    project.write_file("keys.txt", format!("AKIA{} ", "A2B3".repeat(4)).repeat(5000));
    let output = project.call_tool("read", json!({"path": "keys.txt"})).unwrap();
    assert!((10_000..45_000).contains(&output.text.len()) && !output.text.contains("A2B3"));
}

#[test]
fn an_edit_keeps_the_real_value() {
    let project = Project::new();
    let token = make_token();
    project.write_file("settings.py", format!("github = '{token}'\r\nDEBUG = 1\r\n"));
    let placeholder = read_placeholder(&project, "settings.py");
    project
        .edit_file("settings.py", &format!("'{placeholder}'\nDEBUG = 1"), &format!("\"{placeholder}\"\nDEBUG = 0"))
        .unwrap();
    // This word occurs inside the placeholder too.
    project.edit_file("settings.py", "github", "remote").unwrap();
    assert_eq!(project.read_text_file("settings.py"), format!("remote = \"{token}\"\r\nDEBUG = 0\r\n"));
    project.edit_file("settings.py", &format!("\"{placeholder}\""), "environ['TOKEN']").unwrap();
    assert_eq!(project.read_text_file("settings.py"), "remote = environ['TOKEN']\r\nDEBUG = 0\r\n");
}

#[test]
fn a_placeholder_is_never_written_or_run() {
    let project = Project::new();
    project.write_file("settings.py", make_token());
    project.write_file("other.py", "old");
    let placeholder = read_placeholder(&project, "settings.py");
    let tree = project.snapshot_tree();
    assert_contains(project.edit_file("other.py", "old", &placeholder).unwrap_err().0, "is a placeholder");
    assert_contains(
        project.expect_error("create", json!({"path": "new.py", "content": placeholder})),
        "is a placeholder",
    );
    assert_contains(
        project.expect_error("run", json!({"command": format!("echo {placeholder} > a")})),
        "is a placeholder",
    );
    assert_eq!(project.snapshot_tree(), tree);
}

#[test]
fn allowed_globs_exempts_a_file() {
    let project = Project::new();
    project.write_settings(json!({"local_tools": {"allowed_globs": ["fixtures/"]}}));
    let token = make_token();
    project.write_file("fixtures/a.txt", &token);
    project.write_file("b.txt", &token);
    assert_eq!(read_text(&project, "fixtures/a.txt"), token);
    assert_eq!(project.search_files(json!({"query": token})), ["fixtures/a.txt:1"]);
    assert_contains(project.expect_error("move", json!({"path": "b.txt", "to": "fixtures/b.txt"})), "has a credential");
    project.get_result("move", json!({"path": "fixtures/a.txt", "to": "fixtures/c.txt"}));
}

#[cfg(unix)]
#[test]
fn a_command_prints_no_part_of_a_credential() {
    let project = Project::new();
    let key_lines: Vec<_> = (10..30).map(|index| format!("{index}{}yZ", "aB3dE6".repeat(10))).collect();
    let label = "PRIVATE KEY-----";
    project.write_file(".gitignore", "settings.py");
    project.write_file(
        "settings.py",
        format!("KEY = '''-----BEGIN {label}\n{}\n-----END {label}'''\n", key_lines.join("\n")),
    );
    // The token crosses the limit on the length of a line.
    project.write_file("min.json", format!("[{}\"{}\"]", "1,".repeat(2030), make_token()));
    for command in ["sed -n 5,9p settings.py", "grep -n ^15 settings.py", "cat min.json"] {
        let text = project.call_tool("run", json!({"command": command})).unwrap().text;
        assert!(text.starts_with("exit 0") && !text.contains("aB3"), "{text}");
    }
    let other_data = "cD4eF7gH".repeat(8);
    assert_contains(
        project.call_tool("run", json!({"command": format!("echo {other_data}")})).unwrap().text,
        &other_data,
    );
}

#[test]
fn shortened_text_ends_before_a_token() {
    assert_eq!(echo_workspace::truncate_end(&format!("key = {} end", make_token()), 40), "key = …");
}

#[test]
fn a_replacement_can_name_a_token_that_an_earlier_one_inserted() {
    let project = Project::new();
    let token = make_token();
    let new_token = token.replace('a', "z");
    project.write_file("a.py", format!("a = '{token}'\nb = 1\n"));
    let sha256 = &project.get_result("read", json!({"path": "a.py"}))["sha256"];
    let assignment = format!("b = '{new_token}'");
    let replacements =
        json!([{"old": "b = 1", "new": assignment}, {"old": assignment, "new": format!("c = '{new_token}'")}]);
    project.get_result("write", json!({"path": "a.py", "expectedSha256": sha256, "replacements": replacements}));
    assert_eq!(project.read_text_file("a.py"), format!("a = '{token}'\nc = '{new_token}'\n"));
}

#[test]
fn a_denied_file_stays_denied_while_the_settings_are_saved_in_place() {
    let project = Project::new();
    project.write_file("private/a.txt", SECRET);
    let settings = json!({"local_tools": {"denied_globs": ["private/"]}}).to_string();
    let path = project.environment.get_settings_file().get_path().to_owned();
    std::fs::write(&path, &settings).unwrap();
    project.expect_error("read", json!({"path": "private/a.txt"}));
    let saver = std::thread::spawn(move || (0..2000).for_each(|_| std::fs::write(&path, &settings).unwrap()));
    while !saver.is_finished() {
        project.expect_error("read", json!({"path": "private/a.txt"}));
    }
}
