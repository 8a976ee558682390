//! Sending updates to a front end, and entries to the recorder as well.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::mpsc;

use super::Recorder;
use crate::view::{Entry, Level, Update};

#[derive(Clone)]
pub(crate) struct UpdateSender {
    sender: mpsc::UnboundedSender<Update>,
    recorder: Arc<Mutex<Recorder>>,
}

impl UpdateSender {
    pub(crate) fn create_channel(recorder: Recorder) -> (Self, mpsc::UnboundedReceiver<Update>) {
        let (sender, receiver) = mpsc::unbounded_channel();
        (Self { sender, recorder: Arc::new(Mutex::new(recorder)) }, receiver)
    }

    pub(crate) fn lock_recorder(&self) -> MutexGuard<'_, Recorder> {
        self.recorder.lock()
    }

    pub(crate) fn send_update(&self, update: Update) {
        // This fails only if the front end has gone, and then the chat is closed next.
        self.sender.send(update).ok();
    }

    pub(crate) fn show_entry(&self, entry: Entry) {
        self.lock_recorder().add_entry(&entry);
        self.send_update(Update::Entry(entry));
    }

    /// For a message that may start one of the agent's turns.
    pub(crate) fn show_message(&self, entry: Entry) {
        self.lock_recorder().add_message(&entry);
        self.send_update(Update::Entry(entry));
    }

    pub(crate) fn show_info(&self, text: impl Into<String>) {
        self.show_entry(Entry::Notice { level: Level::Info, text: text.into() });
    }

    pub(crate) fn show_error(&self, error: impl std::fmt::Display) {
        self.show_entry(Entry::Notice { level: Level::Error, text: error.to_string() });
    }

    /// For what concerns this process rather than the conversation, so that a resumed chat does not show it.
    pub(crate) fn show_transient_info(&self, text: impl Into<String>) {
        self.send_update(Update::Entry(Entry::Notice { level: Level::Info, text: text.into() }));
    }

    pub(crate) fn show_transient_error(&self, error: impl std::fmt::Display) {
        self.send_update(Update::Entry(Entry::Notice { level: Level::Error, text: error.to_string() }));
    }
}
