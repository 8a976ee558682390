//! A call of any tool, with arguments that fit its schema.

use std::sync::Arc;

use echo_tool_api::parse_arguments;
use serde_json::Value;

use crate::{
    error::{Result, ToolError},
    text::{escape::escape_to_single_line, format::truncate_end},
    tools::{
        batch::change::list_targets,
        tool::{Effect, Tool},
    },
};

pub struct Call {
    tool_name: &'static str,
    description: String,
    bound_tool: Box<dyn BoundTool>,
}

/// A tool's arguments together with its group's state, with both types erased.
trait BoundTool: Send + Sync {
    fn get_effect(&self) -> Effect<'_>;
}

impl<T: Tool<State>, State: Send + Sync> BoundTool for (T, Arc<State>) {
    fn get_effect(&self) -> Effect<'_> {
        let (arguments, state) = self;
        arguments.get_effect(state)
    }
}

impl Call {
    pub(super) fn from_arguments<T, State>(arguments: &Value, state: Arc<State>) -> Result<Self>
    where
        T: Tool<State>,
        State: Send + Sync + 'static,
    {
        let arguments: T = parse_arguments(arguments)
            .map_err(|error| ToolError(format!("Wrong arguments for `{}`: {}.", T::NAME, truncate_end(&error, 400))))?;
        let description = format!("{} {}", T::NAME, arguments.describe_subject());
        let description = escape_to_single_line(&truncate_end(description.trim_end(), 160));
        Ok(Self { tool_name: T::NAME, description, bound_tool: Box::new((arguments, state)) })
    }

    pub(crate) fn get_tool_name(&self) -> &'static str {
        self.tool_name
    }

    pub(crate) fn get_effect(&self) -> Effect<'_> {
        self.bound_tool.get_effect()
    }

    /// One line for the user, such as `read src/main.py`.
    pub fn get_description(&self) -> &str {
        &self.description
    }

    pub fn is_read_only(&self) -> bool {
        matches!(self.get_effect(), Effect::Query(_))
    }

    pub fn may_change_files(&self) -> bool {
        matches!(self.get_effect(), Effect::Change(_) | Effect::Command(_) | Effect::Job(_))
    }

    /// Whether it edits, creates, moves or deletes files itself, and not only through a command.
    pub fn is_file_change(&self) -> bool {
        matches!(self.get_effect(), Effect::Change(_))
    }

    /// Whether this call has to wait until `earlier_call` has ended.
    pub fn depends_on(&self, earlier_call: &Self) -> bool {
        match (self.get_effect(), earlier_call.get_effect()) {
            (Effect::Query(_), Effect::Query(_)) => false,
            (Effect::Change(tool), Effect::Change(earlier_tool)) => {
                if tool.build_post_command().is_some() || earlier_tool.build_post_command().is_some() {
                    return true;
                }
                let earlier_targets = list_targets(&earlier_tool.list_changes().unwrap_or_default());
                let targets = list_targets(&tool.list_changes().unwrap_or_default());
                targets.iter().any(|target| earlier_targets.iter().any(|other| target.may_overlap(other)))
            }
            _ => true,
        }
    }
}
