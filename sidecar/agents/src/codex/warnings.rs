//! Choosing which of the server's warnings to show.

use std::collections::HashSet;

use super::wire::{self, Notification};
use crate::{Event, service_error::truncate_message};

const MAX_WARNING_COUNT: usize = 100;
/// These concern the sandbox of the server's own shell, which only an adopted thread has.
const SHELL_WARNINGS: [&str; 2] = ["Codex could not find bubblewrap", "Codex's Linux sandbox uses bubblewrap"];

/// Passes each warning once, although every new connection repeats those about the configuration.
#[derive(Default)]
pub(super) struct WarningFilter {
    shown_warnings: HashSet<String>,
}

impl WarningFilter {
    /// Returns a notice if `notification` is a new and relevant warning.
    pub(super) fn filter_notification(&mut self, notification: &Notification, has_shell: bool) -> Option<Event> {
        let text = match notification {
            Notification::Warning(warning) => warning.message.clone(),
            Notification::ConfigWarning(wire::ConfigWarning { summary, details: Some(details) }) => {
                format!("{summary} {details}")
            }
            Notification::ConfigWarning(warning) => warning.summary.clone(),
            _ => return None,
        };
        let text = truncate_message(&text);
        let is_relevant = has_shell || !SHELL_WARNINGS.iter().any(|prefix| text.starts_with(prefix));
        if is_relevant && self.shown_warnings.len() < MAX_WARNING_COUNT && self.shown_warnings.insert(text.clone()) {
            return Some(Event::Notice(format!("Codex: {text}")));
        }
        None
    }
}
