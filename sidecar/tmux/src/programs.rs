//! What is particular to the programs that run in panes: their process names, screen texts and flags.

pub(crate) mod codex;
pub(crate) mod interpreter;
pub(crate) mod pi;

/// The bullets that agents print in front of their messages.
pub(crate) const MESSAGE_BULLETS: [char; 2] = ['•', '⏺'];

/// Whether an agent's terminal interface can take a message. The composer is its input field.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ScreenState {
    /// The composer is empty and accepts a message. `is_busy` is true during a turn.
    Ready { is_busy: bool },
    /// A dialog is open. The text describes it, for a report.
    Dialog(&'static str),
    /// The screen is not recognised: for example, the agent is starting, or the composer is not empty.
    Unknown,
}
