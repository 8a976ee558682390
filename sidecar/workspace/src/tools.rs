//! The tool system, and the `local_workspace` tools. Each tool has a module of its own.

pub(crate) mod call;
pub(crate) mod context;
pub(crate) mod output;
pub(crate) mod redaction;
pub(crate) mod registry;
pub(crate) mod runner;
pub(crate) mod target_path;
pub(crate) mod tool;
pub(crate) mod user_command;

mod batch;
mod command_changes;
mod command_report;
mod command_runner;
mod create;
pub(crate) mod definitions;
mod delete_file;
mod diagnostics;
mod file_search;
mod git;
mod instruction_notes;
mod job;
mod list;
mod move_file;
mod pwd;
mod read;
mod run;
mod search;
mod similar_paths;
mod stat;
mod write;

use crate::tools::registry::ToolGroup;

/// The user's setting `local_tools.enabled` selects which of these may run.
pub fn create_workspace_tools() -> ToolGroup<()> {
    ToolGroup::new("local_workspace", "The user's project, on their machine.", ())
        .add_tool::<pwd::PwdTool>()
        .add_tool::<list::ListTool>()
        .add_tool::<stat::StatTool>()
        .add_tool::<read::ReadTool>()
        .add_tool::<search::SearchTool>()
        .add_tool::<write::WriteTool>()
        .add_tool::<create::CreateTool>()
        .add_tool::<move_file::MoveTool>()
        .add_tool::<delete_file::DeleteTool>()
        .add_tool::<run::RunTool>()
        .add_tool::<job::JobTool>()
        .add_tool::<git::GitTool>()
        .add_tool::<diagnostics::DiagnosticsTool>()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_settings_enable_exactly_the_registered_tools() {
        let tool_sets = super::registry::ToolRegistry::from(super::create_workspace_tools()).build_tool_sets();
        let registered_names: Vec<_> = tool_sets[0].tools.iter().map(|spec| spec.name).collect();
        assert_eq!(echo_settings::list_tool_names(), registered_names);
    }
}
