//! What the user approves is what happens.

use std::{
    fs,
    path::Path,
    sync::{Arc, mpsc},
    thread,
};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::fixture::*;
use echo_workspace::*;

fn get_last_dialog(project: &Project) -> String {
    project.user.approvals.borrow().last().unwrap().to_string()
}

fn number_lines(line_count: usize) -> String {
    (1..=line_count).map(|number| format!("line {number}\n")).collect()
}

#[test]
fn a_carriage_return_is_visible() {
    let mut project = Project::new();
    project.user.decision = Decision::Reject(String::new());
    project.expect_error("create", json!({"path": "a.sh", "content": "# note\rexit 1\n"}));
    assert_contains(get_last_dialog(&project), "\n+# note\\rexit 1\n");
    if cfg!(unix) {
        project.expect_error("run", json!({"command": "echo a \\\r\ntouch ran"}));
        assert_contains(get_last_dialog(&project), "$ echo a \\\\r\n$ touch ran\n");
    }
}

#[test]
fn invisible_characters_are_escaped_and_visible_ones_are_not() {
    let mut project = Project::new();
    project.user.decision = Decision::Reject(String::new());
    project.write_file("a.txt", "old\n");
    for character in ['\u{200b}', '\u{2060}', '\u{ad}', '\u{2028}', '\u{3164}', '\u{e0041}', '\u{a0}', '\u{fe0f}'] {
        let text = format!("é界{character}");
        let expected = format!("é界{}", character.escape_unicode());
        project.expect_error("run", json!({"command": text}));
        assert_contains(get_last_dialog(&project), &expected);
        project.edit_file("a.txt", "old", &text).unwrap_err();
        assert_contains(get_last_dialog(&project), &expected);
        project.expect_error("create", json!({"path": format!("{text}.txt"), "content": ""}));
        assert_contains(get_last_dialog(&project), &expected);
    }
}

#[test]
fn a_replacement_whose_diff_reaches_its_deadline_is_applied() {
    let project = Project::new();
    let text: String = (0..400_000).map(|number| format!("{}\n", ["a", "b", "x"][number * number % 7 % 3])).collect();
    project.write_file("a.txt", &text);
    let replacements = json!([{"old": "a", "new": "b", "all": true}]);
    let arguments =
        json!({"path": "a.txt", "expectedSha256": project.read_hash("a.txt"), "replacements": replacements});
    project.get_result("write", arguments);
    assert!(project.read_text_file("a.txt") == text.replace('a', "b"));
}

#[test]
fn approved_hunks_apply_unless_their_lines_or_context_changed() {
    for (user_old, user_new, is_applied) in [
        ("line 800\n", "typed\n", true),
        ("line 1\n", "", true),
        ("line 6\n", "typed\nmore\n", true),
        ("line 7\n", "typed\n", false),
        ("line 10\n", "typed\n", false),
        ("line 12\n", "line 12\ntyped\n", false),
    ] {
        let mut project = Project::new();
        let path = project.write_file("a.txt", number_lines(900));
        let user_text = number_lines(900).replace(user_old, user_new);
        let saved_text = user_text.clone();
        project.user.during_dialog = Box::new(move || fs::write(&path, &saved_text).unwrap());
        let outcome = project.edit_file("a.txt", "line 10\n", "edited\n");
        let expected = if is_applied { user_text.replace("line 10\n", "edited\n") } else { user_text };
        assert_eq!((outcome.is_ok(), project.read_text_file("a.txt")), (is_applied, expected), "{user_old}");
        if let Ok(output) = outcome {
            assert_eq!(output.result["sha256"], project.read_hash("a.txt"));
        }
    }
}

#[test]
fn a_command_dialog_tells_roots_of_one_name_apart() {
    let mut project = Project::new();
    project.user.decision = Decision::Reject(String::new());
    let directories = ["client/app", "server/app"].map(|name| project.parent_directory.join(name));
    for directory in &directories {
        fs::create_dir_all(directory.join("src")).unwrap();
    }
    project.enforcer.set_roots(Roots::new(Vec::new(), &directories.map(Folder::from)));
    for (root, path, expected) in [
        ("root-1", ".", "Run in client/app"),
        ("root-2", ".", "Run in server/app"),
        ("root-1", "src", "src of client/app"),
    ] {
        project.expect_error("run", json!({"root": root, "path": path, "command": "true"}));
        assert_contains(get_last_dialog(&project).replace('\\', "/"), expected);
    }
}

/// Approves every request. Reports a cancellation after more checks than a call makes that never waits for a lock.
#[derive(Default)]
struct StoppingUser {
    check_count: Mutex<usize>,
}

impl CallContext for StoppingUser {
    fn request_approval(&self, _: &Approval) -> Decision {
        Decision::Approve
    }

    fn is_cancelled(&self) -> bool {
        let mut check_count = self.check_count.lock();
        *check_count += 1;
        *check_count > 30
    }
}

fn create_file_in(environment: &Arc<Environment>, root: &Path) -> Result<Value> {
    fs::create_dir_all(root).unwrap();
    let enforcer = PolicyEnforcer::new(Arc::clone(environment), Roots::new(Vec::new(), &[root.to_owned().into()]));
    let call = parse_call("create", &json!({"path": "new.txt", "content": ""}))?;
    Ok(ToolRunner::new(&enforcer, None, &StoppingUser::default()).run_call(&call)?.result)
}

#[test]
fn a_hung_editor_blocks_only_overlapping_roots_and_stop_ends_the_wait() {
    let project = Project::new();
    let (has_hung, wait_for_hang) = mpsc::channel();
    let (resume, wait_for_resume) = mpsc::channel();
    // Only the editor's first request hangs.
    let mut channels = Some((has_hung, wait_for_resume));
    let hung_editor = UnsavedBuffers::default();
    hung_editor.set_list_hook(move || {
        if let Some((has_hung, wait_for_resume)) = channels.take() {
            has_hung.send(()).unwrap();
            wait_for_resume.recv().ok();
        }
    });
    let hung_environment = Arc::new(create_environment(&project.parent_directory, hung_editor));
    let hung_root = project.root.join("hung");
    let hung_call = thread::spawn(move || create_file_in(&hung_environment, &hung_root));
    wait_for_hang.recv().unwrap();

    create_file_in(&project.environment, &project.root.join("sibling")).unwrap();
    for overlapping_root in ["", "hung", "hung/inner"] {
        let error = create_file_in(&project.environment, &project.root.join(overlapping_root)).unwrap_err();
        assert_contains(error.0, "Stopped while waiting");
    }
    resume.send(()).unwrap();
    hung_call.join().unwrap().unwrap();
}
