//! What a front end shows.

mod dialog;
mod preview;
mod status;
mod transcript;
mod update;

pub use dialog::{ApprovalDecision, Button, Dialog, list_buttons};
pub use preview::Preview;
pub(crate) use status::WaitingMessage;
pub use status::{Status, SuggestedAction};
pub use transcript::{Patch, Transcript};
pub use update::{Entry, Level, ToolState, TurnEnding, Update};
