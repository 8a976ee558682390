//! Stores a chat's entries in order, off the event loop, so that streaming does not wait.

use std::sync::Arc;

use echo_store::{EntryTable, Store, StoredEntry};
use tokio::sync::{mpsc, oneshot};

use super::UpdateSender;
use crate::error::run_blocking;

pub(crate) struct TranscriptWriter(mpsc::UnboundedSender<WriterCommand>);

enum WriterCommand {
    Save(Vec<StoredEntry>),
    /// The sender is dropped once all earlier entries are stored.
    Flush(oneshot::Sender<()>),
}

impl TranscriptWriter {
    /// A failure is shown through `updates`, once until a write succeeds again.
    pub(crate) fn spawn_writer(store: Arc<Store>, session_id: String, updates: UpdateSender) -> Self {
        let (sender, mut receiver) = mpsc::unbounded_channel();
        tokio::spawn(async move {
            // After a failure, such as a full disk, these are tried again with the next ones.
            let mut failed_entries = Vec::new();
            while let Some(command) = receiver.recv().await {
                let had_failed = !failed_entries.is_empty();
                let mut entries = std::mem::take(&mut failed_entries);
                let _flush_sender = match command {
                    WriterCommand::Save(new_entries) => {
                        entries.extend(new_entries);
                        None
                    }
                    WriterCommand::Flush(sender) => Some(sender),
                };
                if entries.is_empty() {
                    continue;
                }
                let store = Arc::clone(&store);
                let session_id = session_id.clone();
                let save = move || Ok((EntryTable::new(&store).save_entries(&session_id, &entries), entries));
                if let Ok((Err(error), entries)) = run_blocking(save).await {
                    failed_entries = entries;
                    if !had_failed {
                        updates.show_transient_error(format!("The transcript could not be stored. {error}"));
                    }
                }
            }
        });
        Self(sender)
    }

    pub(crate) fn save_entries(&self, entries: Vec<StoredEntry>) {
        if !entries.is_empty() {
            self.0.send(WriterCommand::Save(entries)).ok();
        }
    }

    /// Returns a future that waits for the entries so far.
    pub(crate) fn wait_until_stored(&self) -> impl Future<Output = ()> + use<> {
        let (sender, stored) = oneshot::channel();
        self.0.send(WriterCommand::Flush(sender)).ok();
        async move {
            stored.await.ok();
        }
    }
}
