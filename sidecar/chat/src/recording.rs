//! The transcript that echo keeps: folding a chat's entries into records, and storing and reading those.

mod page;
mod recorder;
mod records;
mod sender;
mod writer;

pub(crate) use page::Page;
pub(crate) use recorder::Recorder;
pub(crate) use records::{CONTEXT_START, convert_records, convert_turns, format_records, strip_context};
pub(crate) use sender::UpdateSender;
pub(crate) use writer::TranscriptWriter;
