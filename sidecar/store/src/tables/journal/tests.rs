use std::{assert_matches, fs, iter};

use super::*;
use crate::{StoreError, records::CauseRecord};

fn create_store() -> (tempfile::TempDir, Store) {
    let directory = tempfile::tempdir().unwrap();
    let store = Store::new(directory.path().into());
    (directory, store)
}

fn create_random_bytes(seed: u64, byte_count: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    iter::repeat_with(|| random.u8(..)).take(byte_count).collect()
}

fn add_change(store: &Store, session_id: &str, turn: u32, content: &[u8]) -> i64 {
    let step = NewStep {
        record: StepRecord::Irreversible { description: String::new() },
        batch_index: 0,
        subject_id: None,
        before: Content::new(content.into()),
        after: Content::default(),
    };
    let record = ChangeRecord { cause: CauseRecord::Turn, roots: Vec::new(), skipped_steps: Vec::new() };
    JournalTable::new(store).add_change(session_id, turn, ChangeState::Complete, &record, &[step]).unwrap().0
}

fn measure_file_bytes(directory: &tempfile::TempDir, store: &Store) -> u64 {
    store.lock_connection().unwrap().execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    fs::metadata(directory.path().join("state.sqlite")).unwrap().len()
}

#[test]
fn versions_of_a_large_file_share_their_unchanged_chunks() {
    let (directory, store) = create_store();
    let mut bytes = create_random_bytes(1, 4 << 20);
    for turn in 1..=8 {
        bytes.insert(turn as usize * 400_000, 0);
        add_change(&store, "chat", turn, &bytes);
    }
    assert!(measure_file_bytes(&directory, &store) < 8 << 20);
    assert!(*JournalTable::new(&store).load_content(ContentHash::from_bytes(&bytes)).unwrap() == bytes);
}

#[test]
fn a_content_is_compressed() {
    let (directory, store) = create_store();
    let text: String = (0..200_000).map(|number| format!("print(\"line {number}\")\n")).collect();
    add_change(&store, "chat", 1, text.as_bytes());
    assert!(measure_file_bytes(&directory, &store) < text.len() as u64 / 4);
}

#[test]
fn a_full_history_drops_its_oldest_turns_whole_and_returns_their_space() {
    let (directory, store) = create_store();
    let shared_bytes = create_random_bytes(1, 1 << 20);
    add_change(&store, "old", 1, &create_random_bytes(2, 2 << 20));
    add_change(&store, "old", 1, &shared_bytes);
    add_change(&store, "old", 2, b"small");
    let current_change_id = add_change(&store, "new", 1, &shared_bytes);
    let table = JournalTable::new(&store);
    let list_turns = |session_id| Vec::from_iter(table.list_changes(session_id).unwrap().iter().map(|row| row.turn));
    assert!(measure_file_bytes(&directory, &store) > 3 << 20);

    drop_oldest_turns(&store.lock_connection().unwrap(), current_change_id, 2 << 20).unwrap();
    assert_eq!(list_turns("old"), [2]);
    assert_eq!(table.find_last_dropped_turn("old").unwrap(), Some(1));
    assert!(measure_file_bytes(&directory, &store) < 2 << 20);

    drop_oldest_turns(&store.lock_connection().unwrap(), current_change_id, 0).unwrap();
    assert_eq!(list_turns("old"), [0; 0]);
    assert_eq!(list_turns("new"), [1]);
    assert_eq!(table.find_last_dropped_turn("new").unwrap(), None);
    assert!(*JournalTable::new(&store).load_content(ContentHash::from_bytes(&shared_bytes)).unwrap() == shared_bytes);
}

#[test]
fn a_damaged_content_fails_to_load() {
    for damage in ["UPDATE chunks SET data = x'00'", "DELETE FROM chunks"] {
        let (_directory, store) = create_store();
        add_change(&store, "chat", 1, b"text");
        store.lock_connection().unwrap().execute_batch(damage).unwrap();
        let outcome = JournalTable::new(&store).load_content(ContentHash::from_bytes(b"text"));
        assert_matches!(outcome, Err(StoreError::DamagedContent));
    }
}
