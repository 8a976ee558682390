//! The `local_workspace` tools and the access policy that they run under. This crate knows no agent and no editor.
//!
//! Everything here blocks. A caller runs it on a thread, and is called back through [`CallContext`] and [`Buffers`].

mod changes;
mod commands;
mod content;
mod diagnostics;
mod enforcer;
mod environment;
mod error;
mod git;
mod history;
mod index;
mod paths;
mod policy;
mod read_tracker;
mod text;
mod tools;
mod workspace;
mod write_log;

pub use changes::{journal::Journal, recovery::recover_workspace};
pub use commands::{Commands, job_list::JobSummary};
pub use content::{
    buffers::{BufferText, Buffers, DiagnosticReport, NoBuffers, OpenFile},
    image::encode_image,
};
pub use diagnostics::{NO_DIAGNOSTICS_SOURCE, format_problems, list_problems};
pub use echo_tool_api::Image;
pub use enforcer::PolicyEnforcer;
pub use environment::Environment;
pub use error::{Result, ToolError};
pub use history::{
    import::{Import, import_changes},
    report::UndoReport,
    restore::{RestoreRequest, restore_files},
    review::{ChangeKind, FileChange, Hunk, PendingChanges, ReviewScope, list_turn_changes},
    undo::find_next_change,
};
pub use index::Index;
pub use paths::{
    identity::DirectoryIdentity,
    workspace_path::{RootId, WorkspacePath},
};
pub use policy::{
    access::{AccessPolicy, PathLookup, WORKTREES_DIRECTORY},
    approval::{Approval, ApprovalKind, CommandChoices, Decision},
    grants::{GrantScope, GrantSummary, Grants},
    permissions::{Permission, Permissions},
    prefix::CommandPrefix,
    roots::{Folder, Roots},
    shared_roots::SharedRoots,
    worker::{CopyMapping, WorkerPolicy},
};
pub use text::{
    diff::BufferEdit,
    encoding::{decode_text, normalize_line_endings},
    escape::{escape_control_characters, escape_invisible_characters, escape_to_single_line},
    format::{format_count, truncate_end, truncate_start},
};
pub use tools::{
    call::Call,
    context::CallContext,
    create_workspace_tools,
    definitions::{SymbolMatch, complete_symbol},
    output::Output,
    registry::{ToolGroup, ToolRegistry},
    runner::ToolRunner,
    tool::{Effect, Task, Tool},
    user_command::run_user_command,
};
pub use workspace::{
    Workspace,
    completion::{complete_path, find_files_by_suffix},
};
pub use write_log::WriteLog;
