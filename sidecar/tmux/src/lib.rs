//! Drives interactive programs in tmux, and delivers a worker's result to its controller. All functions are blocking.
//!
//! Each of these modules depends only on those listed before it:
//!
//! - `context` and `system`: the store, child processes, environment variables and shell syntax.
//! - `server`: runs tmux commands against one socket.
//! - `pane`: finds a pane, reads it, types into it and waits for its output.
//! - `programs`: everything that is particular to Codex, Pi or an interpreter.
//! - `skill` and `session`: install the skill's scripts, and start sessions.
//! - `report`: stores a result and delivers it to a controller.
//! - `job`: gives a task to a worker, and supervises the worker until there is a report.

mod context;
mod error;
#[cfg(test)]
mod fuzz;
mod job;
mod pane;
mod programs;
mod report;
mod server;
mod session;
mod skill;
mod system;

pub use context::TmuxContext;
pub use error::{Result, TmuxError};
pub use job::{
    Job,
    handover::{HandoverResult, send_message, submit_task},
    inbox::Inbox,
    spec::{JobSpec, create_rejection_report, generate_worker_name},
    supervisor::{spawn_supervisor, supervise_job},
    task::{find_platform_problem, find_risk},
};
#[cfg(unix)]
pub use pane::host::{run_guest, run_host};
pub use pane::{Pane, address::PaneAddress, input::Key, pattern::Pattern, watcher::Watcher};
pub use report::{
    Outcome, Report,
    controller::Controller,
    delivery::{Delivery, SubmitMode},
};
pub use server::Server;
pub use session::{create_controller_session, create_session};
pub use skill::install_skill;
pub use system::environment::get_prefixed_variable;
