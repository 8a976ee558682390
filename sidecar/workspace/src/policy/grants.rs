//! What the user has allowed without further dialogs. Grants are not stored.

use std::collections::HashSet;

use parking_lot::Mutex;

use crate::paths::workspace_path::WorkspacePath;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GrantScope {
    Turn,
    Chat,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct GrantSummary {
    pub edit_scope: Option<GrantScope>,
    pub command_count: usize,
}

/// A sandboxed command's working directory and its exact script.
pub(crate) type CommandKey = (WorkspacePath, String);

/// Shared by the concurrent calls of one chat.
#[derive(Debug, Default)]
pub struct Grants(Mutex<GrantState>);

#[derive(Debug, Default)]
struct GrantState {
    edit_scope: Option<GrantScope>,
    commands: HashSet<CommandKey>,
}

impl Grants {
    pub fn get_summary(&self) -> GrantSummary {
        let state = self.0.lock();
        GrantSummary { edit_scope: state.edit_scope, command_count: state.commands.len() }
    }

    /// Never narrows an earlier grant.
    pub(crate) fn grant_edits(&self, scope: GrantScope) {
        let mut state = self.0.lock();
        state.edit_scope = state.edit_scope.max(Some(scope));
    }

    pub(crate) fn grant_command(&self, key: CommandKey) {
        self.0.lock().commands.insert(key);
    }

    pub(crate) fn has_command(&self, key: &CommandKey) -> bool {
        self.0.lock().commands.contains(key)
    }

    pub fn withdraw_all(&self) {
        let mut state = self.0.lock();
        state.edit_scope = None;
        state.commands.clear();
    }

    pub fn expire_turn_grant(&self) {
        self.0.lock().edit_scope.take_if(|scope| *scope == GrantScope::Turn);
    }
}
