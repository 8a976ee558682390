//! `stat`.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    content::{
        disk::{self, MAX_FILE_BYTES},
        document::FileContent,
    },
    error::{IoResultExt, Result},
    index::directory_entries::EntryKind,
    policy::access::CheckedPath,
    read_tracker::ShownFile,
    text::{encoding::compute_sha256, line_set::LineSet},
    tools::{
        output::Output,
        target_path::TargetPath,
        tool::{Effect, PreparedQuery, QueryTool, Tool},
    },
    workspace::Workspace,
};

/// Get a file's type, size and sha256, and whether it is open or unsaved in the editor.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct StatTool {
    root: Option<String>,
    path: String,
}

impl StatTool {
    fn get_target(&self) -> TargetPath<'_> {
        TargetPath::new(self.root.as_deref(), &self.path)
    }
}

impl Tool for StatTool {
    const NAME: &str = "stat";

    fn describe_subject(&self) -> String {
        self.get_target().to_string()
    }

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Query(self)
    }
}

impl QueryTool for StatTool {
    fn prepare_query<'a>(&'a self, workspace: &'a Workspace) -> Result<PreparedQuery<'a>> {
        let path = self.get_target().check_path(workspace)?;
        Ok(Box::new(move || describe_file(workspace, path)))
    }
}

fn describe_file(workspace: &Workspace, path: CheckedPath) -> Result<Output> {
    let tabs = workspace.get_tabs().list_tabs_of(&path)?;
    let is_open = !tabs.is_empty();
    let is_dirty = tabs.iter().any(|tab| tab.dirty);
    let (kind, mut size) = match disk::read_metadata(&path) {
        Err(_) if is_dirty => ("file", 0),
        metadata => {
            let metadata = metadata.with_path_context(&path)?;
            (EntryKind::from(metadata.file_type()).get_name(), metadata.len())
        }
    };
    let workspace_path = path.get_workspace_path().clone();
    let mut sha256 = None;
    if kind == "file"
        && size <= MAX_FILE_BYTES
        && let FileContent::Text(document) = FileContent::load_file(workspace.get_tabs(), path, &tabs)?
    {
        size = if is_dirty { document.get_text().len() as u64 } else { size };
        let hash = compute_sha256(document.get_text());
        // The hash shows no line, so it does not allow the file to be overwritten.
        let shown = ShownFile::from_search(hash.clone(), LineSet::default());
        workspace.get_read_tracker().record_file(document.get_path().to_absolute(), shown);
        sha256 = Some(hash);
    }
    let mut text = format!("{workspace_path} {kind}");
    if kind == "file" {
        let hash = sha256.as_ref().map_or("binary or too large to read".into(), |hash| format!("sha256={hash}"));
        write!(text, ", {size} bytes, {hash}").ok();
    }
    text.push_str(if is_dirty {
        ", open with unsaved changes"
    } else if is_open {
        ", open"
    } else {
        ""
    });
    let result = json!({
        "root": workspace_path.root.to_string(), "path": workspace_path.path,
        "type": kind, "size": size, "sha256": sha256, "open": is_open, "dirty": is_dirty,
    });
    Ok(Output::new(result, text, kind))
}
