//! Folds the stream of entries that a front end gets into one record for each prompt, text, call and notice.

use echo_agents::TextKind;
use echo_store::{
    StoredEntry,
    records::{CallRecord, EntryRecord, TextRecord},
};
use echo_workspace::{truncate_end, truncate_start};

use super::records::create_text_record;
use crate::view::{Entry, Level, ToolState};

/// Of a command's output, the end is kept.
const MAX_OUTPUT_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: usize = 4000;

#[derive(Default)]
pub(crate) struct Recorder {
    next_position: i64,
    open_texts: Vec<OpenText>,
    open_calls: Vec<OpenCall>,
    /// The entry of the newest message, which gets its turn's id once the agent has accepted it.
    newest_message: Option<StoredEntry>,
    /// The entries that are new or have changed since they were last taken.
    unsaved_entries: Vec<StoredEntry>,
    turn_texts: TurnTexts,
}

/// What the agent wrote in one turn.
#[derive(Default)]
pub(crate) struct TurnTexts {
    pub(crate) last_answer: String,
    pub(crate) last_plan: Option<String>,
    /// The answers and plans that were cut short.
    pub(crate) interrupted_texts: Vec<String>,
}

struct OpenText {
    item_id: String,
    position: i64,
    kind: TextKind,
    record: TextRecord,
}

struct OpenCall {
    id: String,
    position: i64,
    record: CallRecord,
}

impl Recorder {
    pub(crate) fn new(next_position: i64) -> Self {
        Self { next_position, ..Self::default() }
    }

    pub(crate) fn add_entry(&mut self, entry: &Entry) {
        match entry {
            Entry::Prompt { text } => self.add_record(EntryRecord::Prompt { text: text.clone() }),
            Entry::Notice { level, text } => {
                self.add_record(EntryRecord::Notice { text: text.clone(), is_error: *level == Level::Error });
            }
            Entry::Text { item, kind, delta } => self.add_text_delta(item, *kind, delta),
            Entry::TextEnded { item } => {
                if let Some(index) = self.open_texts.iter().position(|text| text.item_id == *item) {
                    let text = self.open_texts.remove(index);
                    self.finish_text(text);
                }
            }
            Entry::TextDropped { item } => self.open_texts.retain(|text| text.item_id != *item),
            Entry::Tool { id, state, description, detail } => self.update_call(id, *state, description, detail),
            Entry::Output { id, text } => {
                if let Some(OpenCall { record, .. }) = self.open_calls.iter_mut().find(|call| call.id == *id) {
                    record.output.extend([text.trim_suffix('\n'), "\n"]);
                }
            }
        }
    }

    /// Like `add_entry`, for a message of the user or of echo.
    pub(crate) fn add_message(&mut self, entry: &Entry) {
        self.add_entry(entry);
        self.newest_message = self.unsaved_entries.last().cloned();
    }

    /// Records that the newest message started the agent's turn `turn_id`.
    pub(crate) fn set_turn_id(&mut self, turn_id: &str) {
        if let Some(message) = &mut self.newest_message {
            message.turn_id = Some(turn_id.into());
            self.unsaved_entries.push(message.clone());
        }
    }

    pub(crate) fn mark_call_approved(&mut self, call_id: &str) {
        if let Some(call) = self.open_calls.iter_mut().find(|call| call.id == call_id) {
            call.record.is_approved = true;
        }
    }

    /// Marks the texts that are streaming. An agent may still end them as if they were complete.
    pub(crate) fn mark_texts_interrupted(&mut self) {
        for text in &mut self.open_texts {
            text.record.is_interrupted = true;
        }
    }

    /// Completes every open entry.
    pub(crate) fn end_turn(&mut self) -> TurnTexts {
        for text in std::mem::take(&mut self.open_texts) {
            self.finish_text(text);
        }
        for call in std::mem::take(&mut self.open_calls) {
            self.finish_call(call);
        }
        self.newest_message = None;
        std::mem::take(&mut self.turn_texts)
    }

    pub(crate) fn take_unsaved_entries(&mut self) -> Vec<StoredEntry> {
        std::mem::take(&mut self.unsaved_entries)
    }

    fn allocate_position(&mut self) -> i64 {
        self.next_position += 1;
        self.next_position - 1
    }

    fn add_record(&mut self, record: EntryRecord) {
        let position = self.allocate_position();
        self.unsaved_entries.push(StoredEntry { position, turn_id: None, record });
    }

    fn add_text_delta(&mut self, item_id: &str, kind: TextKind, delta: &str) {
        if let Some(text) = self.open_texts.iter_mut().rfind(|text| text.item_id == item_id) {
            return text.record.text.push_str(delta);
        }
        let record = TextRecord { text: delta.into(), is_interrupted: false };
        let position = self.allocate_position();
        self.open_texts.push(OpenText { item_id: item_id.into(), position, kind, record });
    }

    fn finish_text(&mut self, OpenText { position, kind, record, .. }: OpenText) {
        match kind {
            TextKind::Reasoning => {}
            _ if record.is_interrupted => self.turn_texts.interrupted_texts.push(record.text.clone()),
            TextKind::Answer => self.turn_texts.last_answer.clone_from(&record.text),
            TextKind::Plan => self.turn_texts.last_plan = Some(record.text.clone()),
        }
        self.unsaved_entries.push(StoredEntry { position, turn_id: None, record: create_text_record(kind, record) });
    }

    fn update_call(&mut self, id: &str, state: ToolState, description: &str, detail: &str) {
        let mut call = match self.open_calls.iter().position(|call| call.id == id) {
            Some(index) => self.open_calls.remove(index),
            None => OpenCall { id: id.into(), position: self.allocate_position(), record: CallRecord::default() },
        };
        call.record.description = truncate_end(description, MAX_LINE_BYTES).into();
        call.record.detail = truncate_end(detail, MAX_LINE_BYTES).into();
        if state == ToolState::Running {
            return self.open_calls.push(call);
        }
        call.record.has_succeeded = Some(state == ToolState::Done);
        self.finish_call(call);
    }

    fn finish_call(&mut self, OpenCall { position, mut record, .. }: OpenCall) {
        if record.output.len() > MAX_OUTPUT_BYTES {
            record.output = format!("…\n{}", truncate_start(&record.output, MAX_OUTPUT_BYTES));
        }
        self.unsaved_entries.push(StoredEntry { position, turn_id: None, record: EntryRecord::Call(record) });
    }
}
