//! The result of an applied batch, and what the model knows of each file afterwards.

use std::{collections::HashMap, path::PathBuf};

use serde_json::{Value, json};

use crate::{
    content::buffers::BufferText,
    paths::workspace_path::WorkspacePath,
    read_tracker::ShownFile,
    text::{encoding::compute_sha256, format::format_count},
    tools::{
        batch::{action::Action, edit::TextEdit},
        output::Output,
    },
    workspace::Workspace,
};

/// Further actions are only counted. Those with a note are listed first.
const MAX_LISTED_ACTIONS: usize = 100;

pub(super) struct Report<'a> {
    workspace: &'a Workspace,
    edited_buffers: HashMap<PathBuf, BufferText>,
    entries: Vec<Entry>,
    changed_paths: Vec<WorkspacePath>,
}

/// The outcome of one action.
struct Entry {
    path: WorkspacePath,
    description: String,
    summary: String,
    sha256: Option<String>,
    notes: Vec<&'static str>,
}

impl<'a> Report<'a> {
    pub(super) fn new(workspace: &'a Workspace, edited_buffers: HashMap<PathBuf, BufferText>) -> Self {
        Self { workspace, edited_buffers, entries: Vec::new(), changed_paths: Vec::new() }
    }

    pub(super) fn add_action(&mut self, action: &Action) {
        let tracker = self.workspace.get_read_tracker();
        let path = action.get_path();
        let mut entry = Entry {
            path: path.get_workspace_path().clone(),
            description: String::new(),
            summary: String::new(),
            sha256: None,
            notes: Vec::new(),
        };
        match action {
            Action::Edit(edit) => self.complete_edit_entry(edit, &mut entry),
            Action::Create(creation) => {
                tracker.record_file(path.to_absolute(), ShownFile::from_whole_text(creation.get_sha256().into()));
                entry.description = format!("Created {path} ({})", creation.get_diff_stat());
                entry.summary = creation.get_diff_stat().into();
                entry.sha256 = Some(creation.get_sha256().into());
            }
            Action::Move(relocation) => {
                for [source, destination] in relocation.list_moved_paths() {
                    tracker.record_move(&source.to_absolute(), destination.to_absolute());
                }
                entry.description = format!("Moved {} to {path}", relocation.get_source());
                self.changed_paths.push(relocation.get_source().get_workspace_path().clone());
            }
            Action::Delete(deletion) => {
                entry.summary = deletion.format_file_count();
                entry.description = format!("Deleted {path} ({})", entry.summary);
            }
        }
        self.changed_paths.push(entry.path.clone());
        self.entries.push(entry);
    }

    fn complete_edit_entry(&self, edit: &TextEdit, entry: &mut Entry) {
        let path = edit.get_path();
        entry.description = format!("Edited {path} ({})", edit.get_diff_stat());
        entry.summary = edit.get_diff_stat().into();
        let mut sha256 = match edit.get_shown_file() {
            Some(shown) => {
                self.workspace.get_read_tracker().record_file(path.to_absolute(), shown.clone());
                shown.get_sha256().into()
            }
            None => {
                entry
                    .notes
                    .push("Other lines of it changed while the user was deciding. Read it before the next edit.");
                compute_sha256(edit.get_new_text())
            }
        };
        if let Some(buffer) = self.edited_buffers.get(&path.to_absolute()) {
            if buffer.text != edit.get_new_text() {
                entry.notes.push("The editor changed it further on saving. Read it before the next edit.");
                sha256 = compute_sha256(&buffer.text);
            }
            if buffer.dirty {
                entry.notes.push("The edit is in the editor and not saved, so commands still see the old text.");
            }
        }
        entry.sha256 = Some(sha256);
    }

    pub(super) fn into_output(mut self, rejected_paths: &[WorkspacePath]) -> Output {
        self.changed_paths.sort();
        self.changed_paths.dedup();
        let mut result = json!({"changedFiles": convert_paths(&self.changed_paths)});
        let mut summary = format_count(self.entries.len(), "change", "changes");
        if let [entry] = &mut self.entries[..] {
            result["root"] = entry.path.root.to_string().into();
            result["path"] = entry.path.path.as_str().into();
            summary.clone_from(&entry.summary);
            if let Some(sha256) = &entry.sha256 {
                result["sha256"] = sha256.as_str().into();
                entry.description += &format!(" sha256={sha256}");
            }
        }
        let mut output = Output::new(result, self.format_entries(), summary);
        if !rejected_paths.is_empty() {
            output.result["rejectedFiles"] = convert_paths(rejected_paths);
            output.summary += &format!(", {} rejected", rejected_paths.len());
            output.append_note(&describe_rejection(rejected_paths));
        }
        output.directories = self.changed_paths.iter().map(WorkspacePath::to_parent).collect();
        output
    }

    fn format_entries(&self) -> String {
        let mut entries: Vec<_> = self.entries.iter().collect();
        if entries.len() > MAX_LISTED_ACTIONS {
            entries.sort_by_key(|entry| entry.notes.is_empty());
        }
        let mut lines = Vec::new();
        for entry in entries.iter().take(MAX_LISTED_ACTIONS) {
            lines.push(entry.description.clone());
            lines.extend(entry.notes.iter().map(ToString::to_string));
        }
        if entries.len() > MAX_LISTED_ACTIONS {
            lines.push(format!("… and {} more.", entries.len() - MAX_LISTED_ACTIONS));
        }
        lines.join("\n")
    }
}

pub(super) fn describe_rejection(paths: &[WorkspacePath]) -> String {
    let mut labels: Vec<_> = paths.iter().take(MAX_LISTED_ACTIONS).map(ToString::to_string).collect();
    if paths.len() > MAX_LISTED_ACTIONS {
        labels.push(format!("{} more", paths.len() - MAX_LISTED_ACTIONS));
    }
    format!("The user rejected the change to {}.", labels.join(", "))
}

fn convert_paths(paths: &[WorkspacePath]) -> Value {
    paths.iter().map(|path| json!({"root": path.root.to_string(), "path": path.path})).collect()
}
