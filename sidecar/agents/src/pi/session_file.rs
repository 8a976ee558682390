//! A chat's history, read from Pi's session file. Unlike Pi's RPC interface, the file keeps compacted turns.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader},
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::wire::{self, Message};
use crate::{ErrorKind, HISTORY_PAGE_TURNS, HistoryPage, PastMessage, PastTurn, Result, TextKind};

/// Pi's resume state. **Its serialized names are part of the state format**, so a new field needs a default.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct SessionState {
    pub(super) binding: String,
    #[serde(rename = "thread")]
    pub(super) path: String,
    #[serde(flatten)]
    pub(super) unused_fields: UnusedFields,
}

impl SessionState {
    /// Returns the state of the copy, or `None` if the file is gone.
    pub(super) async fn copy_file(self) -> Result<Option<Self>> {
        access_file("copy", move || {
            let Some(directory) = Path::new(&self.path).parent().filter(|_| Path::new(&self.path).exists()) else {
                return Ok(None);
            };
            let copy = tempfile::Builder::new().prefix("fork-").suffix(".jsonl").tempfile_in(directory)?;
            fs::copy(&self.path, &copy)?;
            let path = copy.keep()?.1.to_string_lossy().into_owned();
            Ok(Some(Self { path, ..self }))
        })
        .await
    }

    pub(super) async fn delete_file(self) -> Result<()> {
        access_file("delete", move || fs::remove_file(self.path)).await
    }
}

/// Runs `operation` off the event loop. `verb` names it in an error.
async fn access_file<T: Send + 'static>(
    verb: &str,
    operation: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let result = tokio::task::spawn_blocking(operation).await.unwrap_or_else(|error| Err(error.into()));
    result.map_err(|error| ErrorKind::Configuration.with_message(format!("Cannot {verb} Pi's session file: {error}.")))
}

/// State format 1 requires these in every resume state.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct UnusedFields {
    is_running: bool,
    is_planning: bool,
    instructions: String,
    is_amended: bool,
}

pub(super) struct SessionFile {
    /// Each turn, with the id of the entry that started it.
    turns: Vec<(String, PastTurn)>,
}

#[derive(Deserialize)]
struct SessionEntry {
    id: String,
    message: Message,
}

impl SessionFile {
    pub(super) async fn read_file(path: String) -> Result<Self> {
        access_file("read", move || Self::from_reader(BufReader::new(File::open(path)?))).await
    }

    fn from_reader(file: impl BufRead) -> io::Result<Self> {
        let mut turns: Vec<(String, PastTurn)> = Vec::new();
        for line in file.split(b'\n') {
            let Ok(SessionEntry { id, message }) = wire::parse_json(&line?) else { continue };
            if message.role == "user" {
                let messages = vec![PastMessage::User { id: None, text: message.join_parts("text") }];
                turns.push((id, PastTurn { id: message.timestamp.to_string(), messages }));
            } else if let Some((_, turn)) = turns.last_mut().filter(|_| message.role == "assistant") {
                for (kind, part_type) in [(TextKind::Reasoning, "thinking"), (TextKind::Answer, "text")] {
                    let text = message.join_parts(part_type);
                    if !text.is_empty() {
                        turn.messages.push(PastMessage::Agent { kind, text });
                    }
                }
            }
        }
        Ok(Self { turns })
    }

    /// A cursor is the number of turns before it.
    pub(super) fn into_page(mut self, cursor: Option<&str>) -> HistoryPage {
        self.turns.truncate(cursor.and_then(|cursor| cursor.parse().ok()).unwrap_or(usize::MAX));
        let start_index = self.turns.len().saturating_sub(HISTORY_PAGE_TURNS);
        HistoryPage {
            turns: self.turns.drain(start_index..).map(|(_, turn)| turn).collect(),
            earlier_cursor: (start_index > 0).then(|| start_index.to_string()),
        }
    }

    pub(super) fn find_entry_id(&self, turn_id: &str) -> Option<&str> {
        self.turns.iter().find(|(_, turn)| turn.id == turn_id).map(|(entry_id, _)| entry_id.as_str())
    }
}
