//! The text of the editor's board of runs.

use std::fmt::Write;

use schemars::JsonSchema;
use serde::Serialize;

use crate::run::{Run, RunState, report::describe_run};

/// The runs of a workspace, as text.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Board {
    pub text: String,
    pub runs: Vec<BoardRun>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct BoardRun {
    pub id: String,
    /// Its first row in the text, from 0.
    pub row: usize,
    /// The actions that this chat can perform on the run.
    pub actions: Vec<BoardAction>,
    pub workers: Vec<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum BoardAction {
    Pause,
    Resume,
    Cancel,
    Apply,
}

impl Board {
    /// `session_id` is that of the chat that shows the board. It can control only its own runs.
    pub fn new(runs: &[Run], session_id: &str) -> Self {
        let mut text = String::new();
        let mut board_runs = Vec::new();
        for run in runs {
            let row = text.matches('\n').count();
            writeln!(text, "◆ {}", describe_run(run).replace('\n', "\n  ")).ok();
            let mut actions = list_actions(run);
            if run.get_session_id() != session_id && !actions.is_empty() {
                text.push_str("  Resume the chat that made it to control it.\n");
                actions.clear();
            }
            text.push('\n');
            let workers = run.list_workers().map(|(spec, _)| spec.name.clone()).collect();
            board_runs.push(BoardRun { id: run.get_id().into(), row, actions, workers });
        }
        if runs.is_empty() {
            text.push_str("These folders have no runs. Ask the chat for background workers.\n");
        }
        Self { text, runs: board_runs }
    }
}

fn list_actions(run: &Run) -> Vec<BoardAction> {
    let mut actions = match run.get_state() {
        RunState::Running => vec![BoardAction::Pause, BoardAction::Cancel],
        RunState::Paused => vec![BoardAction::Resume, BoardAction::Cancel],
        RunState::Completed | RunState::Cancelled => Vec::new(),
    };
    if run.list_workers().any(|(_, worker)| worker.worktree.is_some()) {
        actions.push(BoardAction::Apply);
    }
    actions
}
