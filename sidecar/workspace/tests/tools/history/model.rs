//! Random turns, edits by the user, keeps, reverts, undos and redos, against a model.
//!
//! The model is the original tree plus the user's edits. Each original text file begins with a line that names it, so
//! the user can edit it wherever the agent has moved it.

use std::{collections::BTreeMap, fs, path::PathBuf};

use echo_workspace::{RestoreRequest::*, *};
use fastrand::Rng;
use proptest::prelude::*;

use super::create_revert;
use crate::fixture::*;

const PATHS: [&str; 13] = ["a", "b", "c", "m", "d", "d/x", "d/e", "d/e/y", "d/z", "a/x", "n/m/z", "n", "link"];
const FRENCH: &str = "déjà vu, très célèbre à côté de l'été\n";

#[derive(Clone, Copy)]
enum Format {
    Plain,
    Crlf,
    Bom,
    Utf16,
    Latin1,
}

impl Format {
    fn encode_text(self, text: &str) -> Vec<u8> {
        match self {
            Self::Plain => text.into(),
            Self::Crlf => text.replace('\n', "\r\n").into(),
            Self::Bom => format!("\u{feff}{text}").into(),
            Self::Utf16 => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Self::Latin1 => text.replace('\n', "\r\n").chars().map(|character| character as u8).collect(),
        }
    }
}

const ORIGINAL_FILES: [(&str, Format); 5] =
    [("a", Format::Crlf), ("b", Format::Plain), ("c", Format::Utf16), ("d/x", Format::Bom), ("d/e/y", Format::Latin1)];

type Tree = BTreeMap<PathBuf, (fs::Permissions, Vec<u8>)>;

/// Adds `line` to the original file `ORIGINAL_FILES[file_index]`, before the line `anchor`, which the agent never edits.
struct UserEdit {
    file_index: usize,
    anchor: String,
    line: String,
}

impl UserEdit {
    /// Returns the file's path in `tree`, if it is there.
    fn apply_to(&self, tree: &mut Tree) -> Option<PathBuf> {
        let (name, format) = ORIGINAL_FILES[self.file_index];
        let header = format.encode_text(&format!("file {name}\n"));
        let (path, (_, bytes)) = tree.iter_mut().find(|(_, (_, bytes))| bytes.starts_with(&header))?;
        let encode_line =
            |line: &str| format.encode_text(&format!("{line}\n"))[format.encode_text("").len()..].to_vec();
        let anchor = encode_line(&self.anchor);
        let offset = bytes.windows(anchor.len()).position(|window| window == anchor)?;
        bytes.splice(offset..offset, encode_line(&self.line));
        Some(path.clone())
    }
}

struct Simulation {
    project: Project,
    random: Rng,
    original_tree: Tree,
    /// The tree before each turn that is in effect. `None` once a revert has made them unknown.
    undo_trees: Option<Vec<Tree>>,
    has_kept_hunks: bool,
    line_count: usize,
    log: Vec<String>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let project = Project::new();
        for (name, format) in ORIGINAL_FILES {
            let body: String =
                (0..8).map(|number| format!("code {number}\n}}\n}}\nstart {number}\nend {number}\n")).collect();
            project.write_file(name, format.encode_text(&format!("file {name}\n{FRENCH}{body}no newline")));
        }
        project.write_file("m", "code 0\r\ncode 1\ncode 2\rcode 3\r\n");
        project.write_file("d/binary", b"\0\xff");
        fs::create_dir(project.root.join("d/empty")).unwrap();
        #[cfg(unix)]
        {
            project.set_mode("d/x", 0o751);
            project.set_mode("d/e", 0o700);
            project.create_symlink("link", "b");
        }
        let original_tree = project.snapshot_tree();
        let undo_trees = Some(Vec::new());
        Self {
            project,
            random: Rng::with_seed(seed),
            original_tree,
            undo_trees,
            has_kept_hunks: false,
            line_count: 0,
            log: Vec::new(),
        }
    }

    #[track_caller]
    fn assert_tree(&self, expected: &Tree) {
        let actual = self.project.snapshot_tree();
        let is_different = |path: &&PathBuf| actual.get(*path) != expected.get(*path);
        let describe =
            |tree: &Tree, path| tree.get(path).map(|(mode, bytes)| format!("{mode:?} {}", bytes.escape_ascii()));
        if let Some(path) = actual.keys().chain(expected.keys()).find(is_different) {
            let log = self.log.join("\n");
            panic!("{path:?} is {:?}, expected {:?}, after:\n{log}", describe(&actual, path), describe(expected, path));
        }
    }

    fn create_line(&mut self, author: &str) -> String {
        self.line_count += 1;
        format!("{author} {}", self.line_count)
    }

    fn run_agent_step(&mut self) {
        let path = PATHS[self.random.usize(..PATHS.len())];
        let line = self.create_line("agent");
        let old = format!("code {}\n", self.random.usize(..8));
        let (description, result) = match self.random.u8(..8) {
            0 => (format!("create {path}"), self.project.create_file(path, &format!("{old}{line}\n"))),
            1 => (format!("delete {path}"), self.project.delete_file(path)),
            2 | 3 => {
                let to = PATHS[self.random.usize(..PATHS.len())];
                (format!("move {path} {to}"), self.project.move_entry(path, to))
            }
            _ => {
                let edits = [
                    (old.clone(), format!("{old}{line}\n")),
                    (old.clone(), format!("{old}}}\n")),
                    (old.clone(), format!("{line}\n{old}")),
                    (format!("{old}}}\n"), old.clone()),
                    (old.clone(), format!("{line}\n")),
                    (old.clone(), String::new()),
                    ("agent".into(), "agent again".into()),
                    ("no newline".into(), format!("no newline\n{line}\n")),
                ];
                let (old, new) = self.random.choice(edits).unwrap();
                (format!("edit {path} {old:?} {new:?}"), self.project.edit_file(path, &old, &new))
            }
        };
        if result.is_ok() {
            self.log.push(description);
        }
    }

    fn run_turn(&mut self) {
        self.project.start_next_turn();
        self.log.push("turn".into());
        let tree = self.project.snapshot_tree();
        let step_count = self.log.len();
        for _ in 0..self.random.usize(1..12) {
            self.run_agent_step();
        }
        if self.project.snapshot_tree() != tree {
            self.undo_trees.iter_mut().for_each(|trees| trees.push(tree.clone()));
        } else if self.log.len() > step_count {
            // Undo skips a turn whose steps cancel each other only if they concern the same entries.
            self.undo_trees = None;
        }
    }

    fn edit_as_user(&mut self) {
        let file_index = self.random.usize(..ORIGINAL_FILES.len());
        let anchor = format!("end {}", self.random.usize(..8));
        let edit = UserEdit { file_index, anchor, line: self.create_line("user") };
        let mut tree = self.project.snapshot_tree();
        // The tree has the target of a link in place of its content, so a link is never chosen.
        let Some(path) = edit.apply_to(&mut tree) else { return };
        fs::write(&path, &tree[&path].1).unwrap();
        self.log.push(format!("user edit {path:?}"));
        for tree in self.undo_trees.iter_mut().flatten().chain([&mut self.original_tree]) {
            edit.apply_to(tree);
        }
    }

    fn choose_hunk(&mut self) -> Option<String> {
        let review = self.project.load_review();
        let hunks: Vec<_> =
            review.list_files().iter().flat_map(|file| file.hunks.iter().map(move |hunk| (file, hunk))).collect();
        for (file, hunk) in &hunks {
            let shows_user_line =
                hunk.text.contains("\n+user") || (file.kind == ChangeKind::Edited && hunk.text.contains("\n-user"));
            assert!(!shows_user_line, "{} after:\n{}", hunk.text, self.log.join("\n"));
        }
        let (file, hunk) = self.random.choice(hunks)?;
        self.log.push(format!("choose {} {:?} at {}", file.workspace_path, file.kind, hunk.line));
        Some(hunk.id.clone())
    }

    fn keep_hunk(&mut self) {
        let Some(hunk_id) = self.choose_hunk() else { return };
        self.log.push("keep".into());
        self.project.load_review().keep_hunks(&self.project.journal, std::slice::from_ref(&hunk_id)).unwrap();
        assert!(!self.project.list_hunk_ids().contains(&hunk_id));
        self.has_kept_hunks = true;
    }

    /// Applies `request` unless it has a conflict.
    fn try_restore(&mut self, request: RestoreRequest) -> Result<UndoReport> {
        let enforcer = self.project.create_cold_enforcer();
        let tree = self.project.snapshot_tree();
        let result =
            restore_files(&enforcer, &self.project.journal, &request, || false, |report| report.conflicts.is_empty());
        self.log.push(format!("{request:?}: {:?}", result.as_ref().map(|report| (&report.files, &report.conflicts))));
        if !result.as_ref().is_ok_and(|report| report.is_applied) {
            self.assert_tree(&tree);
        }
        result
    }

    #[track_caller]
    fn expect_restore(&mut self, request: RestoreRequest) {
        let is_applied = self.try_restore(request).is_ok_and(|report| report.is_applied);
        assert!(is_applied, "{}", self.log.join("\n"));
    }

    fn revert_hunk(&mut self) {
        let Some(hunk_id) = self.choose_hunk() else { return };
        let tree = self.project.snapshot_tree();
        if !self.try_restore(create_revert(&[hunk_id])).is_ok_and(|report| report.is_applied) {
            // Only a kept hunk can be in the way for good.
            assert!(self.has_kept_hunks, "{}", self.log.join("\n"));
        } else if self.random.bool() {
            self.expect_restore(CancelRevert);
            self.assert_tree(&tree);
        } else {
            self.undo_trees = None;
        }
    }

    fn undo_turn(&mut self) {
        let tree = self.project.snapshot_tree();
        let expected = self.undo_trees.as_ref().and_then(|trees| trees.last().cloned());
        let report = self.try_restore(Undo).unwrap_or_default();
        if let Some(expected) = &expected {
            self.assert_tree(expected);
        }
        if report.is_applied && !report.cancels_revert && self.random.bool() {
            self.expect_restore(Redo);
            self.assert_tree(&tree);
        } else if let Some(trees) = &mut self.undo_trees {
            trees.pop();
        }
    }

    fn restore_everything(&mut self) {
        match self.random.u8(..3) {
            0 if !self.has_kept_hunks => {
                while let Some(hunk_id) = self.choose_hunk() {
                    self.expect_restore(create_revert(&[hunk_id]));
                }
            }
            1 if !self.has_kept_hunks => self.expect_restore(create_revert(&self.project.list_hunk_ids())),
            _ => {
                while self.try_restore(Undo).is_ok_and(|report| report.is_applied) {}
                // A reverted deletion can occupy a path that one turn needs, but not one that all turns together need.
                self.expect_restore(UndoSince { turn: 0, after_step_id: 0 });
            }
        }
        self.assert_tree(&self.original_tree);
    }
}

proptest! {
    #![proptest_config(create_proptest_config(150))]

    #[test]
    fn reverting_or_undoing_everything_gives_the_original_tree_with_the_users_edits(seed in any::<u64>().no_shrink()) {
        let mut simulation = Simulation::new(seed);
        let may_keep = simulation.random.u8(..3) == 0;
        for _ in 0..simulation.random.usize(2..16) {
            match simulation.random.u8(..10) {
                0..4 => simulation.run_turn(),
                4 | 5 => simulation.edit_as_user(),
                6 if may_keep => simulation.keep_hunk(),
                6 | 7 => simulation.revert_hunk(),
                _ => simulation.undo_turn(),
            }
        }
        simulation.restore_everything();
    }
}
