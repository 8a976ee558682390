//! `move`.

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

/// Move or rename one file or folder. Never overwrites.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct MoveTool {
    root: Option<String>,
    path: String,
    /// The whole new path.
    to: String,
}

impl MoveTool {
    fn get_target(&self) -> TargetPath<'_> {
        TargetPath::new(self.root.as_deref(), &self.path)
    }
}

impl Tool for MoveTool {
    const NAME: &str = "move";

    fn describe_subject(&self) -> String {
        format!("{} → {}", self.get_target(), self.to)
    }

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Change(self)
    }
}

impl ChangeTool for MoveTool {
    fn list_changes(&self) -> Result<Vec<Change<'_>>> {
        let kind = ChangeKind::Move(self.get_target().with_path(&self.to));
        Ok(vec![Change { index: None, target: self.get_target(), expected_sha256: None, kind }])
    }
}
