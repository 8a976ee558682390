//! `delete`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    error::Result,
    tools::{
        batch::change::{Change, ChangeKind},
        target_path::TargetPath,
        tool::{ChangeTool, Effect, Tool},
    },
};

/// Delete one folder, or one file. Read a text file first.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct DeleteTool {
    root: Option<String>,
    path: String,
    expected_sha256: Option<String>,
}

impl DeleteTool {
    fn get_target(&self) -> TargetPath<'_> {
        TargetPath::new(self.root.as_deref(), &self.path)
    }
}

impl Tool for DeleteTool {
    const NAME: &str = "delete";

    fn describe_subject(&self) -> String {
        self.get_target().to_string()
    }

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Change(self)
    }
}

impl ChangeTool for DeleteTool {
    fn list_changes(&self) -> Result<Vec<Change<'_>>> {
        let kind = ChangeKind::Delete;
        Ok(vec![Change {
            index: None,
            target: self.get_target(),
            expected_sha256: self.expected_sha256.as_deref(),
            kind,
        }])
    }
}
