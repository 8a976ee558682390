//! The forms of a path. Nothing here decides who may access one.

pub(crate) mod identity;
pub(crate) mod links;
pub(crate) mod relative_path;
pub(crate) mod workspace_path;
