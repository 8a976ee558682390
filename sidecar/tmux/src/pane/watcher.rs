//! Waits for a pattern in a pane. The pane is captured when a control client reports output, or else at an interval.

use std::{
    cell::OnceCell,
    sync::mpsc::RecvTimeoutError,
    thread,
    time::{Duration, Instant},
};

use super::{Pane, control_client::ControlClient, pattern::Pattern};
use crate::error::Result;

/// Limits the rate of captures while the pane prints continuously.
const MIN_CAPTURE_INTERVAL: Duration = Duration::from_millis(5);
/// Bounds the delay for changes that produce no output, such as a cleared history.
const MAX_CAPTURE_INTERVAL: Duration = Duration::from_secs(5);
const DEFAULT_POLL_INTERVAL: Duration = Duration::from_millis(500);

pub struct Watcher {
    pane: Pane,
    /// Initialised by the first wait that has to block. Holds `None` if no control client could be attached.
    control_client: OnceCell<Option<ControlClient>>,
    last_wake_time: Instant,
    poll_interval: Duration,
}

impl Watcher {
    pub fn new(pane: &Pane) -> Self {
        Self {
            pane: pane.clone(),
            control_client: OnceCell::new(),
            last_wake_time: Instant::now(),
            poll_interval: DEFAULT_POLL_INTERVAL,
        }
    }

    /// Sets the time between captures when there is no control client.
    pub fn set_poll_interval(&mut self, poll_interval: Duration) {
        self.poll_interval = poll_interval;
    }

    /// Waits until the screen and `history_lines` of history contain `min_match_count` matches of `pattern`. Returns
    /// `false` if `timeout` expires first.
    pub fn wait_for_matches(
        &mut self,
        pattern: &Pattern,
        min_match_count: usize,
        history_lines: u32,
        timeout: Duration,
    ) -> Result<bool> {
        let start_time = Instant::now();
        while pattern.count_matches(&self.pane.capture_text(history_lines)?) < min_match_count {
            match timeout.checked_sub(start_time.elapsed()) {
                Some(remaining_time) => self.wait_for_change(remaining_time.min(MAX_CAPTURE_INTERVAL))?,
                None => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Returns when the pane may have changed, or after `timeout`.
    fn wait_for_change(&mut self, timeout: Duration) -> Result<()> {
        let Some(control_client) = self.control_client.get() else {
            // The client does not report output from before it attached, so the caller must capture again now.
            self.control_client = ControlClient::attach_to_pane(&self.pane)?.into();
            return Ok(());
        };
        thread::sleep(MIN_CAPTURE_INTERVAL.saturating_sub(self.last_wake_time.elapsed()));
        let must_poll = match control_client {
            Some(client) => client.wait_for_change(timeout) == Err(RecvTimeoutError::Disconnected),
            None => true,
        };
        if must_poll {
            thread::sleep(timeout.min(self.poll_interval));
        }
        self.last_wake_time = Instant::now();
        Ok(())
    }
}
