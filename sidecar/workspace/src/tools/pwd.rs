//! `pwd`.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    error::Result,
    text::{escape::escape_to_single_line, format::format_count},
    tools::{
        output::Output,
        tool::{Effect, PreparedQuery, QueryTool, Tool},
    },
    workspace::Workspace,
};

/// List the workspace roots and their ids.
#[derive(Deserialize, JsonSchema)]
pub(super) struct PwdTool {}

impl Tool for PwdTool {
    const NAME: &str = "pwd";

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Query(self)
    }
}

impl QueryTool for PwdTool {
    fn prepare_query<'a>(&'a self, workspace: &'a Workspace) -> Result<PreparedQuery<'a>> {
        Ok(Box::new(|| Ok(list_roots(workspace))))
    }
}

fn list_roots(workspace: &Workspace) -> Output {
    let roots: Vec<_> =
        workspace.get_roots().list_root_names().map(|(id, name)| json!({"id": id.to_string(), "name": name})).collect();
    let lines: Vec<_> = workspace
        .get_roots()
        .list_root_names()
        .map(|(id, name)| format!("{id} {}", escape_to_single_line(name)))
        .collect();
    let text = if lines.is_empty() { workspace.get_roots().create_unknown_root_error().0 } else { lines.join("\n") };
    Output::new(json!({"roots": roots}), text, format_count(lines.len(), "root", "roots"))
}
