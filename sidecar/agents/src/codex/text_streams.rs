//! The text of one turn, with no gap and no repeat across reconnects.
//!
//! The server replays no notification, and its oldest release renames items in its history. So what was missed is
//! recognised by its text, not by its id.

use std::collections::HashMap;

use crate::{Event, TextKind};

const MAX_TURN_BYTES: usize = 16 << 20;
const ITEM_OVERHEAD_BYTES: usize = 256;

#[derive(Default)]
pub(super) struct TextStreams {
    items: Vec<StreamedItem>,
    index_by_id: HashMap<String, usize>,
    byte_count: usize,
}

struct StreamedItem {
    kind: TextKind,
    text: String,
    state: StreamState,
    /// The latest part of a reasoning summary.
    summary_index: usize,
    /// The item id in events.
    event_id: String,
}

#[derive(Clone, Copy, PartialEq)]
enum StreamState {
    /// Every delta so far has been seen.
    Streaming,
    /// Deltas may have been missed, so the rest waits for the whole text.
    Waiting,
    /// Completed from the history. Its own notifications may still follow.
    Recovered,
    Ended,
}

impl TextStreams {
    pub(super) fn is_over_limit(&self) -> bool {
        self.byte_count > MAX_TURN_BYTES
    }

    pub(super) fn start_item(&mut self, id: &str, kind: TextKind) {
        if !self.index_by_id.contains_key(id) {
            let may_be_shown = self.items.iter().any(|item| item.state == StreamState::Recovered && item.kind == kind);
            self.add_item(id, kind, if may_be_shown { StreamState::Waiting } else { StreamState::Streaming });
        }
    }

    pub(super) fn append_delta(&mut self, id: &str, summary_index: usize, delta: &str) -> Option<Event> {
        let item = &mut self.items[*self.index_by_id.get(id)?];
        if item.state != StreamState::Streaming {
            return None;
        }
        let delta = if std::mem::replace(&mut item.summary_index, summary_index) < summary_index {
            format!("\n\n{delta}")
        } else {
            delta.into()
        };
        item.text.push_str(&delta);
        self.byte_count += delta.len();
        Some(Event::Text { item_id: item.event_id.clone(), kind: item.kind, delta })
    }

    pub(super) fn complete_item(&mut self, id: &str, kind: TextKind, text: &str) -> Vec<Event> {
        let index = self.index_by_id.get(id).copied().unwrap_or_else(|| self.add_item(id, kind, StreamState::Waiting));
        let is_duplicate =
            |item: &StreamedItem| item.state == StreamState::Recovered && item.kind == kind && item.text == text;
        let is_repeat = self.items[index].state != StreamState::Streaming && self.items.iter().any(is_duplicate);
        if is_repeat {
            self.items[index].state = StreamState::Ended;
            return Vec::new();
        }
        // Notifications come in order, so those of recovered items are now over.
        self.change_state(StreamState::Recovered, StreamState::Ended);
        self.finish_item(index, text, StreamState::Ended)
    }

    /// Merges the next item of the history. `matched_count` is the number of streamed items that earlier calls matched.
    pub(super) fn recover_item(
        &mut self,
        matched_count: &mut usize,
        id: &str,
        kind: TextKind,
        text: &str,
    ) -> Vec<Event> {
        if text.is_empty() {
            return Vec::new();
        }
        let is_prefix = |item: &StreamedItem| {
            item.kind == kind && !item.text.is_empty() && text.trim().starts_with(item.text.trim())
        };
        let index_by_text =
            self.items[*matched_count..].iter().position(is_prefix).map(|offset| *matched_count + offset);
        let index_by_id = self.index_by_id.get(id).copied().filter(|index| self.items[*index].kind == kind);
        let index = index_by_text.or(index_by_id).unwrap_or_else(|| self.add_item(id, kind, StreamState::Waiting));
        *matched_count = (*matched_count).max(index + 1);
        self.finish_item(index, text, StreamState::Recovered)
    }

    pub(super) fn mark_gap(&mut self) {
        self.change_state(StreamState::Streaming, StreamState::Waiting);
    }

    /// Withdraws what the model had not finished when its request failed.
    pub(super) fn drop_unfinished_items(&mut self) -> Vec<Event> {
        let is_unfinished = |item: &StreamedItem| matches!(item.state, StreamState::Streaming | StreamState::Waiting);
        // The next attempt may use the same ids.
        self.index_by_id.retain(|_, index| !is_unfinished(&self.items[*index]));
        let mut events = Vec::new();
        for item in self.items.iter_mut().filter(|item| is_unfinished(item)) {
            item.state = StreamState::Ended;
            item.text.clear();
            events.push(Event::TextDropped { item_id: item.event_id.clone() });
        }
        events
    }

    fn finish_item(&mut self, index: usize, text: &str, state: StreamState) -> Vec<Event> {
        let item = &mut self.items[index];
        if matches!(item.state, StreamState::Ended | StreamState::Recovered) {
            return Vec::new();
        }
        let mut events = Vec::new();
        let delta = match text.strip_prefix(&item.text) {
            Some(suffix) => suffix,
            None if item.text.trim() == text.trim() || text.is_empty() => "",
            None => {
                events.push(Event::TextDropped { item_id: item.event_id.clone() });
                text
            }
        };
        if !delta.is_empty() {
            self.byte_count += delta.len();
            events.push(Event::Text { item_id: item.event_id.clone(), kind: item.kind, delta: delta.into() });
        }
        events.push(Event::TextEnded { item_id: item.event_id.clone() });
        item.text = text.into();
        item.state = state;
        events
    }

    fn add_item(&mut self, id: &str, kind: TextKind, state: StreamState) -> usize {
        let index = self.items.len();
        self.byte_count += ITEM_OVERHEAD_BYTES + id.len();
        self.index_by_id.insert(id.into(), index);
        self.items.push(StreamedItem {
            kind,
            text: String::new(),
            state,
            summary_index: 0,
            event_id: format!("{index}:{id}"),
        });
        index
    }

    fn change_state(&mut self, from: StreamState, to: StreamState) {
        for item in self.items.iter_mut().filter(|item| item.state == from) {
            item.state = to;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TextKind::Answer;

    fn join_deltas(events: impl IntoIterator<Item = Event>) -> String {
        events.into_iter().map(|event| if let Event::Text { delta, .. } = event { delta } else { "|".into() }).collect()
    }

    #[test]
    fn deltas_after_a_gap_wait_for_the_whole_text() {
        let mut texts = TextStreams::default();
        texts.start_item("a", Answer);
        assert_eq!(join_deltas(texts.append_delta("a", 0, "one ")), "one ");
        texts.mark_gap();
        assert_eq!(join_deltas(texts.append_delta("a", 0, "three")), "");
        assert_eq!(join_deltas(texts.complete_item("a", Answer, "one two three")), "two three|");
    }

    #[test]
    fn renamed_history_fills_in_only_what_was_missed() {
        let mut texts = TextStreams::default();
        texts.complete_item("a", Answer, "same");
        texts.start_item("b", Answer);
        texts.append_delta("b", 0, "sa");
        texts.mark_gap();
        let mut index = 0;
        let history = [("item-1", "same"), ("item-2", "same"), ("item-3", "last")];
        let events = history.into_iter().flat_map(|(id, text)| texts.recover_item(&mut index, id, Answer, text));
        assert_eq!(join_deltas(events), "me|last|");
    }

    #[test]
    fn an_item_in_both_the_history_and_the_stream_shows_once() {
        let mut texts = TextStreams::default();
        assert_eq!(join_deltas(texts.recover_item(&mut 0, "item-1", Answer, "hello")), "hello|");
        texts.start_item("a", Answer);
        assert_eq!(join_deltas(texts.append_delta("a", 0, "hello")), "");
        assert_eq!(join_deltas(texts.complete_item("a", Answer, "hello")), "");
    }
}
