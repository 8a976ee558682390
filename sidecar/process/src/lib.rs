//! Finding programs as the user's terminal would, and owning the processes that echo starts.

mod invocation;
mod login;
mod program;
mod shutdown;
mod tree;

pub use invocation::{Invocation, describe_shell};
pub use login::{Variables, get_user_shell, read_secret_values, read_user_variables};
pub use program::{NotFound, Program};
#[cfg(unix)]
pub use shutdown::run_reaper;
pub use shutdown::{ExitingProcess, wait_for_exiting_processes};
#[cfg(unix)]
pub use tree::run_watchdog;
pub use tree::{ProcessTree, RunningCommand, create_command};
