//! `run`, without a sandbox. That needs `echo-sidecar`, so `tests/features/commands` covers it.

use serde_json::json;

use crate::fixture::*;
use echo_workspace::*;

#[test]
fn the_model_gets_the_exit_code_and_output_without_local_paths() {
    let project = Project::new();
    project.unsaved.lock_buffers().push((project.write_file("src/a.py", ""), "typed".into()));
    let command =
        r#"cat; pwd; echo "$PWD/a.py" "-I$(dirname "$PWD")" >&2; printf '\033[31mred\033[0m\n1%%\r100%%\n'; exit 3"#;
    let output = project.call_tool("run", json!({"command": command, "path": "src", "sandbox": false})).unwrap();
    assert_eq!(output.result["exitCode"], 3);
    assert_eq!(
        output.text,
        "exit 3\nroot-1:src\nroot-1:src/a.py -Iroot-1:.\nred\n100%\n[The command did not see the unsaved changes in root-1:src/a.py.]\n"
    );
    assert_eq!(project.user.approvals.take()[0].preview, format!("$ {command}\n"));
}

#[test]
fn long_output_keeps_its_head_and_tail() {
    let project = Project::new();
    let output = project
        .call_tool(
            "run",
            json!({"command": "seq 200000; head -c 3000000 /dev/zero | tr '\\0' x; echo; echo end", "sandbox": false}),
        )
        .unwrap();
    assert!(
        output.text.starts_with("exit 0\n1\n2\n") && output.text.ends_with("\nend\n") && output.text.len() < 48_000
    );
    assert_contains(&output.text, "lines left out");
    assert_eq!(output.result["truncated"], true);
}

#[test]
fn every_line_is_shown_or_counted() {
    let output =
        Project::new().get_result("run", json!({"command": "seq 300000"}))["output"].as_str().unwrap().to_owned();
    let (head, rest) = output.split_once('[').unwrap();
    let omitted = rest.split_once(' ').unwrap().0.parse::<u32>().unwrap();
    let tail = rest.split_once("]\n").unwrap().1;
    let shown = head.lines().count() as u32;
    let expected = (1..=shown).chain(shown + omitted + 1..=300_000).map(|number| number.to_string());
    assert!(expected.eq(head.lines().chain(tail.lines())) && head.len() > 10_000 && tail.len() > 21_000);
}

#[test]
fn nothing_outlives_its_command() {
    let project = Project::new();
    for (command, timeout, timed_out) in [
        ("sleep 600 & echo $!; wait", 1, true),
        ("sleep 600 & echo $!", 600, false),
        #[cfg(target_os = "linux")]
        ("bash -c 'set -m; sleep 600 & echo $!'", 600, false),
        #[cfg(target_os = "linux")]
        ("(setsid sleep 600 & echo $!); sleep 600", 1, true),
    ] {
        let output = project.get_result("run", json!({"command": command, "timeoutSeconds": timeout}));
        assert_eq!(output["timedOut"], timed_out);
        let pid: u32 = output["output"].as_str().unwrap().trim().parse().unwrap();
        let state = || {
            echo_process::create_command("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout
        };
        wait_until(|| state().trim_ascii().first().is_none_or(|state| *state == b'Z'));
    }
}

#[test]
fn the_dialog_shows_what_a_command_could_hide() {
    let mut project = Project::new();
    project.user.decision = Decision::Reject(String::new());
    project.expect_error("run", json!({"command": "ls\r\u{1b}[2K\n\nrm x"}));
    let approval = project.user.approvals.take().remove(0);
    assert_eq!(approval.title, "Run 3 lines in app, outside the sandbox");
    assert_eq!(approval.preview, "$ ls\\r\\u{1b}[2K\n$ \n$ rm x\n");
}

#[test]
fn a_root_is_redacted_in_every_escaped_form() {
    let project = Project::new();
    let root = project.write_file("prój x/a", "").with_file_name("");
    project.enforcer.set_roots(echo_workspace::Roots::new(Vec::new(), &[root.into()]));
    let above = project.root.display();
    let text = format!(r#""err\n{above}/pr\u00f3j x/a" file://{above}/pr%C3%B3j%20x/a {above}/prój\ x"#);
    assert_eq!(
        project.enforcer.load_workspace().unwrap().redact_paths(&text),
        r#""err\nroot-1:a" file://root-1:a root-1:."#
    );
}

#[test]
fn the_end_of_a_progress_bar_is_kept() {
    let output =
        Project::new().get_result("run", json!({"command": r"printf '%s\r' $(seq 3000); printf '\033(Bfailed'"}));
    assert_eq!(output["output"], "failed\n");
}

#[test]
fn long_output_keeps_the_failures_between_its_passing_lines() {
    let project = Project::new();
    for (passing_line, failure) in [
        ("tests/test_a.py::test_error PASSED [ 10%]", "tests/test_a.py::test_sum FAILED [ 50%]\nassert 1 == 2"),
        ("  ✓ handles an Error: case", "  ✗ adds numbers\n  expected 2"),
        ("ok 1 - first", "not ok 2 - second\n  expected: 2"),
        ("test parser::first ... ok", "thread 'second' panicked at src/lib.rs:3:5:\nleft: 1"),
    ] {
        for line_count in [500, 100_000] {
            let passing_lines = format!("{passing_line}\n").repeat(line_count);
            project.write_file("log", format!("{passing_lines}{failure}\n{passing_lines}summary\n"));
            let output = project.call_tool("run", json!({"command": "cat log", "sandbox": false})).unwrap();
            for line in failure.lines().chain(["summary", "passing lines]"]) {
                assert_contains(&output.text, line);
            }
            assert!(output.text.len() < 1000, "{}", output.text);
            assert_contains(output.result["output"].as_str().unwrap(), passing_line);
        }
    }
}
