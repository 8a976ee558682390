//! `create`.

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

/// Create one text file that does not exist.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct CreateTool {
    root: Option<String>,
    path: String,
    content: String,
}

impl CreateTool {
    fn get_target(&self) -> TargetPath<'_> {
        TargetPath::new(self.root.as_deref(), &self.path)
    }
}

impl Tool for CreateTool {
    const NAME: &str = "create";

    fn describe_subject(&self) -> String {
        self.get_target().to_string()
    }

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Change(self)
    }
}

impl ChangeTool for CreateTool {
    fn list_changes(&self) -> Result<Vec<Change<'_>>> {
        let kind = ChangeKind::Create(&self.content);
        Ok(vec![Change { index: None, target: self.get_target(), expected_sha256: None, kind }])
    }
}
