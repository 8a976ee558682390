//! A list of tools in the settings. The valid names are those that the defaults enable.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::{DEFAULTS, parse_json};

#[derive(Clone, Debug, Deserialize)]
pub struct ToolNames(Vec<ToolName>);

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct ToolName(String);

impl ToolNames {
    pub fn contains_name(&self, name: &str) -> bool {
        self.0.iter().any(|tool| tool.0 == name)
    }

    pub(crate) fn remove_all(&mut self, other: &Self) {
        self.0.retain(|tool| !other.contains_name(&tool.0));
    }
}

impl TryFrom<String> for ToolName {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        if !list_tool_names().contains(&name) {
            return Err(format!("unknown tool `{name}`, expected one of {}", list_tool_names().join(", ")));
        }
        Ok(Self(name))
    }
}

pub fn list_tool_names() -> &'static [String] {
    static NAMES: LazyLock<Vec<String>> = LazyLock::new(|| {
        let defaults = parse_json(DEFAULTS.as_bytes()).expect("the defaults are valid JSON");
        Vec::deserialize(&defaults["local_tools"]["enabled"]).expect("the defaults list the tools")
    });
    &NAMES
}
