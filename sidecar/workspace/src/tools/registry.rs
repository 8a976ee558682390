//! Finds a tool by its name, and describes the tools to a model.

use std::sync::Arc;

use echo_tool_api::{ToolSet, ToolSpec};
use serde_json::Value;

use crate::{
    error::{Result, bail},
    text::format::truncate_end,
    tools::{call::Call, tool::Tool},
};

/// All the tools of one caller.
#[derive(Default)]
pub struct ToolRegistry {
    namespaces: Vec<Namespace>,
}

/// Builds one namespace, whose tools receive the same `State`.
pub struct ToolGroup<State> {
    namespace: Namespace,
    state: Arc<State>,
}

struct Namespace {
    name: &'static str,
    description: &'static str,
    tools: Vec<RegisteredTool>,
    is_deferred: bool,
}

type CallParser = Box<dyn Fn(&Value) -> Result<Call> + Send + Sync>;

struct RegisteredTool {
    name: &'static str,
    build_spec: fn(&'static str) -> ToolSpec,
    parse_call: CallParser,
}

impl<State: Send + Sync + 'static> ToolGroup<State> {
    pub fn new(name: &'static str, description: &'static str, state: State) -> Self {
        Self {
            namespace: Namespace { name, description, tools: Vec::new(), is_deferred: false },
            state: Arc::new(state),
        }
    }

    /// Lets an agent leave the tools out of its requests until the model searches for them.
    pub fn defer_loading(mut self) -> Self {
        self.namespace.is_deferred = true;
        self
    }

    pub fn add_tool<T: Tool<State>>(mut self) -> Self {
        let state = Arc::clone(&self.state);
        self.namespace.tools.push(RegisteredTool {
            name: T::NAME,
            build_spec: ToolSpec::new::<T>,
            parse_call: Box::new(move |arguments| Call::from_arguments::<T, State>(arguments, Arc::clone(&state))),
        });
        self
    }
}

impl<State> From<ToolGroup<State>> for ToolRegistry {
    fn from(group: ToolGroup<State>) -> Self {
        Self { namespaces: vec![group.namespace] }
    }
}

impl ToolRegistry {
    pub fn add_group<State>(&mut self, group: ToolGroup<State>) {
        self.namespaces.push(group.namespace);
    }

    pub fn build_tool_sets(&self) -> Vec<ToolSet> {
        let build_tool_set = |namespace: &Namespace| ToolSet {
            namespace: namespace.name,
            description: namespace.description,
            tools: namespace.tools.iter().map(|tool| (tool.build_spec)(tool.name)).collect(),
            is_deferred: namespace.is_deferred,
        };
        self.namespaces.iter().map(build_tool_set).collect()
    }

    /// Fails if there is no tool `name`, or if `arguments` do not fit its schema.
    pub fn parse_call(&self, name: &str, arguments: &Value) -> Result<Call> {
        let Some(tool) = self.list_tools().find(|tool| tool.name == name) else {
            let names: Vec<_> = self.list_tools().map(|tool| tool.name).collect();
            bail!("There is no tool `{}`. The tools are {}.", truncate_end(name, 60), names.join(", "));
        };
        (tool.parse_call)(arguments)
    }

    fn list_tools(&self) -> impl Iterator<Item = &RegisteredTool> {
        self.namespaces.iter().flat_map(|namespace| &namespace.tools)
    }
}
