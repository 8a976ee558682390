//! Background runs. A chat's agent plans, the user confirms, and up to three workers do the work.
//!
//! A worker is a chat of its own, confined to one directory. A run belongs to its host: the chat that started it.

mod backend;
mod engine;
mod error;
mod operations;
mod planner;
mod registry;
mod run;
mod worktree;

pub use backend::{
    describe_backends,
    threads::{ThreadView, list_threads, read_thread},
};
pub use engine::Dots;
pub use operations::{
    adoption::hand_over_thread,
    apply::{apply_worktrees, format_worktree_diff},
    consent::Confirmation,
    control::{Control, control_run},
    start::start_run,
    transcript::read_worker_transcript,
};
pub use planner::PlannerExtension;
pub use registry::RunHandle;
pub use run::{
    Run, RunState,
    board::Board,
    report::{build_run_status, describe_run},
};
