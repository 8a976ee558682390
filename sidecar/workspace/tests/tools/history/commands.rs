//! Review and undo of what commands change.

use std::fs;

use echo_workspace::{ChangeKind, RestoreRequest::*};
use proptest::prelude::*;
use serde_json::json;

use crate::fixture::*;

impl Project {
    /// Returns the paths of the changed files.
    fn run_script(&self, script: &str) -> Vec<String> {
        let result = self.get_result("run", json!({"command": script}));
        result["changedFiles"].as_array().unwrap().iter().map(|file| file["path"].as_str().unwrap().into()).collect()
    }
}

#[test]
fn edits_a_move_and_commands_are_reviewed_and_undone_together() {
    let project = Project::new();
    for name in ["a.py", "b.py", "only_sed.py"] {
        project.write_file(name, "x = old\r\n\r\ny = 1\r\n");
    }
    let original = project.snapshot_tree();
    project.edit_file("a.py", "y = 1", "y = old").unwrap();
    project.move_entry("b.py", "lib/b.py").unwrap();
    project.run_script("sed -i.bak s/old/new/ *.py lib/*.py && rm *.bak lib/*.bak");
    project.edit_file("lib/b.py", "y = 1", "y = 2").unwrap();
    let edited = project.snapshot_tree();
    assert!(project.list_change_kinds().contains(&("only_sed.py".into(), ChangeKind::Edited)));

    project.restore_files(Undo);
    assert!(project.snapshot_tree() == original);
    project.restore_files(Redo);
    assert!(project.snapshot_tree() == edited);
}

#[test]
fn a_turn_of_one_command_is_the_last_turn() {
    let mut project = Project::new();
    project.create_file("a", "first").unwrap();
    project.start_next_turn();
    project.run_script("echo second > b");
    assert_eq!(project.restore_files(Undo), ["b"]);
}

#[test]
fn a_file_that_keeps_its_bytes_has_not_changed() {
    let project = Project::new();
    project.write_file("a", "same");
    assert!(project.run_script("touch a; cp -p a b; mv b a").is_empty());
}

#[test]
fn ignored_output_is_left_out_but_protected_files_are_not() {
    let project = Project::new();
    project.write_file(".gitignore", "build/\n*.o\n.vscode/\n");
    let script = "mkdir -p build/x .vscode __pycache__ cache; touch a.o build/x/a __pycache__/a cache/a
        echo '*' > cache/.gitignore; touch .vscode/tasks.json build/AGENTS.md";
    assert_eq!(project.run_script(script), [".vscode/tasks.json", "build/AGENTS.md"]);
}

#[test]
fn a_command_cannot_change_what_is_covered_by_editing_the_ignore_file() {
    let project = Project::new();
    project.write_file(".gitignore", "notes\n");
    project.write_file("notes", "mine");
    project.write_file("src/a", "old");
    let original = project.snapshot_tree();
    assert_eq!(project.run_script("echo src > .gitignore; echo new > src/a"), [".gitignore", "src/a"]);
    project.restore_files(Undo);
    assert!(project.snapshot_tree() == original);
}

#[test]
fn a_tracked_file_is_covered_although_it_is_ignored() {
    let project = Project::new();
    project.write_file(".gitignore", "dist\n");
    project.write_file("dist/a.js", "old");
    project.run_script("git init -q && git add -f dist");
    assert_eq!(project.run_script("echo new > dist/a.js; touch dist/b.js"), ["dist/a.js"]);
}

#[test]
fn a_large_tree_is_restored_from_git_except_where_a_filter_changed_the_bytes() {
    let project = Project::new();
    project.write_file(".gitattributes", "crlf.txt text\n");
    project.write_file("crlf.txt", "a\r\n");
    for name in ["large1", "large2"] {
        project.write_file(name, name.repeat(6 << 20));
    }
    let script = "git init -q && git add . && git -c user.name=a -c user.email=a@localhost commit -qm a";
    assert!(
        echo_process::create_command("sh").args(["-c", script]).current_dir(&project.root).status().unwrap().success()
    );
    project.run_script("rm large1 crlf.txt");
    project.restore_files(Undo);
    assert_eq!(project.read_file("crlf.txt"), b"a\r\n");
    assert!(project.read_text_file("large1") == "large1".repeat(6 << 20));

    // The blob is the only backup, so it is lost with the repository.
    let output = project.call_tool("run", json!({"command": "rm -rf .git large2"})).unwrap();
    assert_contains(output.text, "not undoable: root-1:large2");
}

#[test]
fn the_dialog_names_a_file_that_is_too_large_to_undo() {
    let project = Project::new();
    fs::File::create(project.root.join("large.bin")).unwrap().set_len(65 << 20).unwrap();
    assert!(project.run_script("true").is_empty());
    assert_contains(project.user.approvals.take()[0].to_string(), "cannot be undone: large.bin");
    assert_eq!(project.run_script("echo small > large.bin; touch other"), ["large.bin", "other"]);
    let report = project.try_restore(Undo).unwrap();
    assert_eq!(report.files, ["other"]);
    assert_contains(report.not_covered.join("\n"), "not undoable: root-1:large.bin");
}

#[test]
fn undo_asks_after_a_command_has_switched_the_branch() {
    let mut project = Project::new();
    let commit = "git add . && git -c user.name=a -c user.email=a@localhost commit -qm a";
    project.run_script(&format!("git init -qb one; echo 1 > a; {commit}; git checkout -qb two; echo 2 > a; {commit}"));
    project.start_next_turn();
    assert_eq!(project.run_script("git checkout -q one"), ["a"]);
    assert_contains(project.expect_question(Undo).warnings.join(""), "from two");
}

#[test]
fn undo_does_not_delete_an_ignored_file_that_a_command_moved() {
    let project = Project::new();
    project.write_file(".gitignore", "data/\n*.db\n");
    for name in ["data/x.csv", "app/dev.db", "app/main.py"] {
        project.write_file(name, "mine");
    }
    // A file that is younger than the resolution of timestamps may have been created by the command.
    let write_time = std::time::Instant::now();
    wait_until(|| write_time.elapsed().as_millis() > 60);
    project.run_script("mv data datasets; mv app src");
    let report = project.try_restore(Undo).unwrap();
    assert_contains(report.not_covered.join("\n"), "not undoable: root-1:datasets/x.csv, root-1:src");
    for name in ["datasets/x.csv", "src/dev.db", "app/main.py"] {
        assert_eq!(project.read_text_file(name), "mine");
    }
}

#[test]
fn a_file_with_two_names_is_restored_once() {
    let project = Project::new();
    fs::hard_link(project.write_file("a", "old\n"), project.root.join("b")).unwrap();
    project.run_script("echo new >> b");
    project.restore_files(Undo);
    assert_eq!([project.read_text_file("a"), project.read_text_file("b")], ["old\n"; 2]);
}

fn generate_script() -> impl Strategy<Value = String> {
    let path = || prop::sample::select(vec!["a", "b", "d", "d/a", "d/e", "d/e/b", "l", "sp ace"]);
    (0..11, path(), path()).prop_map(|(kind, path, other)| match kind {
        0 => format!("echo {other} >> '{path}'"),
        1 => format!("rm -rf '{path}'"),
        2 => format!("mv '{path}' '{other}'"),
        3 => format!("mkdir -p '{path}'"),
        4 => format!("rm -rf '{path}'; ln -s missing-{} '{path}'", other.len()),
        5 => format!("test -f '{path}' && chmod +x '{path}'"),
        6 => format!("test -f '{path}' && chmod a-w '{path}'"),
        7 => format!("printf '\\0\\377' > '{path}'"),
        8 => format!("rm -rf '{path}'; mkdir -p '{path}'; echo x > '{path}/a'"),
        9 => format!("cp -R '{path}' '{other}'"),
        _ => format!("rm -rf '{path}'; : > '{path}'"),
    })
}

proptest! {
    #![proptest_config(create_proptest_config(60))]

    #[test]
    fn any_turns_of_commands_are_undone_and_redone_exactly(
        turns in prop::collection::vec(prop::collection::vec(prop::collection::vec(generate_script(), 1..4), 1..3), 1..4)
    ) {
        let mut project = Project::new();
        for name in ["a", "d/a", "d/e/b"] {
            project.write_file(name, format!("{name}\n"));
        }
        project.create_symlink("l", "missing");
        let mut trees = vec![project.snapshot_tree()];
        for commands in turns {
            for scripts in commands {
                project.run_script(&scripts.join("; "));
            }
            trees.push(project.snapshot_tree());
            project.start_next_turn();
        }
        trees.dedup();
        // A turn that has replaced a file with an equal one is undone too, with no visible effect.
        let mut visited_trees = vec![project.snapshot_tree()];
        let mut undo_count = 0;
        while let Ok(report) = project.try_restore(Undo) {
            prop_assert!(report.is_applied, "{report:?}");
            visited_trees.insert(0, project.snapshot_tree());
            undo_count += 1;
        }
        visited_trees.dedup();
        prop_assert_eq!(&visited_trees, &trees);
        for _ in 0..undo_count {
            project.restore_files(Redo);
        }
        prop_assert_eq!(Some(&project.snapshot_tree()), trees.last());
    }
}
