//! The only code that changes a project's files, and the journal in which it records them.

pub(crate) mod apply;
pub(crate) mod change_set;
mod disk_writer;
pub(crate) mod journal;
pub(crate) mod operation;
mod overlay;
pub(crate) mod quarantine;
pub(crate) mod recovery;
pub(crate) mod root_state;
pub(crate) mod selection;
pub(crate) mod step;
pub(crate) mod tree;
