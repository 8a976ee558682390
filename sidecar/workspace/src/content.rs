//! The content of files, on the disk and in the editor.

pub(crate) mod buffers;
pub(crate) mod disk;
pub(crate) mod document;
pub(crate) mod image;
pub(crate) mod tabs;
