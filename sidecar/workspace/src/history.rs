//! Review, revert, undo, redo and Apply. They read one history, and change files only through a change set.

mod committed;
mod file_history;
pub(crate) mod import;
mod layout;
mod line_history;
mod planner;
pub(crate) mod report;
pub(crate) mod restore;
mod revert;
pub(crate) mod review;
mod timeline;
mod tree_check;
pub(crate) mod undo;
