//! The definitions in a source file: functions, types, constants and modules. This crate reads no files.

mod definition;
mod language;
mod parser;

pub use definition::{Definition, split_symbol};
pub use language::Language;
pub use parser::{MAX_SOURCE_BYTES, list_definitions};
