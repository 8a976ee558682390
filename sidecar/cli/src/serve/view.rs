//! Converts one chat's updates to transcript patches, and sends them to the editor in batches.

use std::{sync::Arc, time::Duration};

use echo_chat::{Entry, Level, Transcript, Update};
use parking_lot::Mutex;
use tokio::{
    sync::mpsc::UnboundedReceiver,
    time::{Instant, sleep_until},
};

use super::{
    connection::EditorConnection,
    protocol::{ChatId, ChatUpdate, Notification},
};

/// Every update costs the editor's main thread a few calls into another process.
const UPDATE_INTERVAL: Duration = Duration::from_millis(34);

#[derive(Clone)]
pub(super) struct ChatView {
    chat: ChatId,
    connection: Arc<EditorConnection>,
    state: Arc<Mutex<(Transcript, ChatUpdate)>>,
}

impl ChatView {
    pub(super) fn spawn_view(
        chat: ChatId,
        updates: UnboundedReceiver<Update>,
        connection: Arc<EditorConnection>,
    ) -> Self {
        let view = Self { chat, connection, state: Arc::default() };
        tokio::spawn(view.clone().relay_updates(updates));
        view
    }

    pub(super) fn find_code_block(&self, from_end: usize) -> Option<String> {
        self.state.lock().0.find_code_block(from_end)
    }

    pub(super) fn show_notice(&self, level: Level, text: String) {
        self.apply_update(Update::Entry(Entry::Notice { level, text }));
        self.send_pending_update();
    }

    async fn relay_updates(self, mut updates: UnboundedReceiver<Update>) {
        let mut next_send_time = Instant::now();
        let mut has_pending_update = false;
        loop {
            tokio::select! {
                update = updates.recv() => {
                    let Some(update) = update else { return };
                    // These are sent immediately, because the user is waiting for them. They occur only a few times per
                    // turn.
                    let is_urgent = matches!(update, Update::TurnEnded { .. } | Update::History { .. });
                    has_pending_update = true;
                    self.apply_update(update);
                    if !is_urgent {
                        continue;
                    }
                }
                () = sleep_until(next_send_time), if has_pending_update => {
                    // Updates that were sent together, such as a dialog and its status, are shown together.
                    while let Ok(update) = updates.try_recv() {
                        self.apply_update(update);
                    }
                }
            }
            self.send_pending_update();
            next_send_time = Instant::now() + UPDATE_INTERVAL;
            has_pending_update = false;
        }
    }

    fn apply_update(&self, update: Update) {
        let (transcript, pending_update) = &mut *self.state.lock();
        match update {
            Update::Entry(entry) => transcript.add_entry(entry),
            Update::History { entries, is_newest } => transcript.add_history(entries, is_newest),
            Update::Cleared => transcript.clear_entries(),
            Update::TurnEnded { .. } => {
                transcript.end_open_text();
                pending_update.has_turn_ended = true;
            }
            Update::Status(status) => pending_update.status = Some(status),
            Update::Dialog { dialog } => pending_update.dialog = Some(dialog),
            Update::Returned { text } => pending_update.returned.push(text),
            Update::ReviewStale => pending_update.is_review_stale = true,
            Update::FilesChanged { .. } => {}
        }
    }

    fn send_pending_update(&self) {
        let (transcript, pending_update) = &mut *self.state.lock();
        let update = ChatUpdate { patch: transcript.take_patch(), ..std::mem::take(pending_update) };
        if update != ChatUpdate::default() {
            self.connection.send_notification(&Notification::UpdateChat { chat: self.chat, update: Box::new(update) });
        }
    }
}
