//! `list`.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    content::disk,
    error::{IoResultExt, Result, bail},
    index::{directory_entries::EntryKind, glob::PathFilter, walk::WalkOptions},
    paths::relative_path::join_path,
    policy::access::CheckedPath,
    text::{escape::escape_to_single_line, format::format_count},
    tools::{
        output::{Output, get_page_bytes},
        target_path::TargetPath,
        tool::{Effect, PreparedQuery, QueryTool, Tool},
    },
    workspace::Workspace,
};

const PAGE_ENTRIES: usize = 1000;

/// List a folder in path order, without ignored files.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ListTool {
    root: Option<String>,
    /// Default: the root.
    path: Option<String>,
    recursive: Option<bool>,
    /// Such as *.py or src/**/*.rs. One with a folder implies recursive.
    glob: Option<String>,
    include_ignored: Option<bool>,
    /// Entries to skip, for paging.
    offset: Option<usize>,
}

impl ListTool {
    fn get_target(&self) -> TargetPath<'_> {
        TargetPath::new(self.root.as_deref(), self.path.as_deref().unwrap_or("."))
    }
}

impl Tool for ListTool {
    const NAME: &str = "list";

    fn describe_subject(&self) -> String {
        self.get_target().to_string()
    }

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Query(self)
    }
}

impl QueryTool for ListTool {
    fn prepare_query<'a>(&'a self, workspace: &'a Workspace) -> Result<PreparedQuery<'a>> {
        let path = self.get_target().check_path(workspace)?;
        Ok(Box::new(move || list_directory(workspace, &path, self)))
    }
}

fn list_directory(workspace: &Workspace, directory: &CheckedPath, arguments: &ListTool) -> Result<Output> {
    if !disk::read_metadata(directory).with_path_context(directory)?.is_dir() {
        bail!("{directory} is not a folder. Use `read` or `stat`.");
    }
    let scope = directory.get_relative_path();
    let filter = PathFilter::new(arguments.glob.as_deref(), scope)?;
    let offset = arguments.offset.unwrap_or(0);
    let recursive = arguments.recursive == Some(true) || filter.as_ref().is_some_and(PathFilter::selects_descendants);
    // With a glob, few entries may match, so a full parallel walk is faster than a serial one that can stop early.
    let max_entries = filter.is_none().then_some(offset.saturating_add(PAGE_ENTRIES + 1));
    let walk_options =
        WalkOptions { recursive, include_ignored: arguments.include_ignored.unwrap_or(false), filter, max_entries };
    let files = workspace.walk_files(directory, walk_options)?;
    let entries =
        files.batches.iter().flat_map(|batch| batch.list_entries().map(move |entry| (batch.get_directory(), entry)));

    // Each name is indented under a line with the path of its directory.
    let mut text = format!("{directory}\n");
    let mut heading = scope.to_owned();
    let mut results = Vec::new();
    let mut truncated = false;
    for (parent, entry) in entries.skip(offset) {
        let path = join_path(parent, &entry.name);
        let mut lines = String::new();
        if entry.get_kind() == EntryKind::Directory && recursive {
            writeln!(lines, "{}/", escape_to_single_line(&path)).ok();
            heading.clone_from(&path);
        } else {
            if heading != parent {
                writeln!(lines, "{}/", if parent.is_empty() { ".".into() } else { escape_to_single_line(parent) }).ok();
                parent.clone_into(&mut heading);
            }
            let suffix = match entry.get_kind() {
                EntryKind::Directory => "/",
                EntryKind::Symlink => " (link)",
                EntryKind::File | EntryKind::Other => "",
            };
            writeln!(lines, " {}{suffix}", escape_to_single_line(&entry.name)).ok();
        }
        truncated = results.len() == PAGE_ENTRIES
            || !results.is_empty() && text.len() + lines.len() > get_page_bytes(workspace);
        if truncated {
            break;
        }
        text.push_str(&lines);
        results.push(json!({"path": path, "type": entry.get_kind().get_name()}));
    }
    if truncated {
        writeln!(text, "[More entries follow. List on with offset={}.]", offset + results.len()).ok();
    } else if results.is_empty() {
        text.push_str("No entries.\n");
        if arguments.glob.is_some() && !recursive && offset == 0 {
            text.push_str("[Set recursive to match `glob` in subfolders too.]\n");
        }
    }
    let notes = files.describe_omissions(!recursive || results.is_empty());
    let summary = format_count(results.len(), "entry", "entries");
    let result =
        json!({"root": directory.get_workspace_path().root.to_string(), "entries": results, "truncated": truncated});
    let mut output = Output::new(result, text, summary);
    for note in notes {
        output.append_note(&note);
    }
    output.directories.push(directory.get_workspace_path().clone());
    Ok(output)
}
