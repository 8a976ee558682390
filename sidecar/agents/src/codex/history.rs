//! Reading a thread's past turns within the limit on message size.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use super::{
    queries::Caller,
    wire::{self, Item},
};
use crate::{ErrorKind, HISTORY_PAGE_TURNS, HistoryPage, PastMessage, PastTurn, Result};

const MAX_REWOUND_TURNS: usize = 1000;
/// The turn count and the view of each request, largest first. A `summary` has only the prompt and the final answer.
const DETAIL_LEVELS: [(usize, &str); 3] =
    [(HISTORY_PAGE_TURNS, "full"), (HISTORY_PAGE_TURNS, "summary"), (1, "summary")];

/// A response over the limit closes the connection, so clones share the detail level that is known to fit.
#[derive(Clone, Default)]
pub(super) struct HistoryReader {
    detail_index: Arc<AtomicUsize>,
}

impl HistoryReader {
    /// Returns the turns before `cursor`, or the newest turns.
    pub(super) async fn read_page(
        &self,
        caller: &mut impl Caller,
        thread_id: &str,
        mut cursor: Option<String>,
    ) -> Result<HistoryPage> {
        let mut turns = Vec::new();
        while turns.len() < HISTORY_PAGE_TURNS {
            let detail_index = self.detail_index.load(Ordering::Relaxed);
            let (turn_count, view) = DETAIL_LEVELS[detail_index];
            let params = wire::build_turn_list_params(thread_id, cursor.as_deref(), turn_count, view);
            let page: wire::Page<wire::Turn> = match caller.call_method("thread/turns/list", params).await {
                Ok(page) => page,
                Err(error) if error.get_kind() == ErrorKind::TooLarge && detail_index + 1 < DETAIL_LEVELS.len() => {
                    self.detail_index.fetch_max(detail_index + 1, Ordering::Relaxed);
                    continue;
                }
                Err(error) => return Err(error),
            };
            cursor = page.next_cursor.filter(|_| !page.data.is_empty());
            turns.extend(page.data.into_iter().map(convert_turn));
            if cursor.is_none() {
                break;
            }
        }
        turns.reverse();
        Ok(HistoryPage { turns, earlier_cursor: cursor })
    }

    /// Returns the turn `turn_id` and all later turns, oldest first.
    pub(super) async fn read_turns_since(
        &self,
        caller: &mut impl Caller,
        thread_id: &str,
        turn_id: &str,
    ) -> Result<Vec<PastTurn>> {
        let mut turns = Vec::new();
        let mut cursor = None;
        loop {
            let page = self.read_page(caller, thread_id, cursor).await?;
            turns.splice(..0, page.turns);
            if let Some(index) = turns.iter().position(|turn| turn.id == turn_id) {
                return Ok(turns.split_off(index));
            }
            cursor = page.earlier_cursor;
            if cursor.is_none() || turns.len() > MAX_REWOUND_TURNS {
                return Err(ErrorKind::Rejected.with_message(format!(
                    "Cannot rewind: turn {turn_id} is not in the last {MAX_REWOUND_TURNS} turns of thread {thread_id}."
                )));
            }
        }
    }
}

fn convert_turn(turn: wire::Turn) -> PastTurn {
    PastTurn { id: turn.id, messages: turn.items.into_iter().filter_map(convert_item).collect() }
}

fn convert_item(item: Item) -> Option<PastMessage> {
    if let Item::UserMessage { client_id, content } = item {
        let text = content.into_iter().filter_map(|part| part.text).collect();
        return Some(PastMessage::User { id: client_id, text });
    }
    let (_, kind, text) = item.get_text()?;
    if text.is_empty() { None } else { Some(PastMessage::Agent { kind, text }) }
}
