//! Pure functions on text: encodings, escaping, diffs and merges.

pub(crate) mod diff;
pub(crate) mod encoding;
pub(crate) mod escape;
pub(crate) mod format;
pub(crate) mod line_set;
pub(crate) mod merge;
pub(crate) mod notebook;
mod stray_bytes;
