//! Helpers for the parsers' property tests. `PROPTEST_CASES` sets the number of inputs for each test.

use proptest::{prelude::*, sample::select, test_runner::RngSeed};

pub(crate) fn create_config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() }
}

/// Generates arbitrary bytes in which `tokens` are frequent, so that some inputs pass a parser's first check.
pub(crate) fn generate_bytes(tokens: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let chunk = prop_oneof![3 => select(tokens).prop_map(Vec::from), 1 => prop::collection::vec(any::<u8>(), 0..4)];
    prop::collection::vec(chunk, 0..48).prop_map(|chunks| chunks.concat())
}

/// Like [`generate_bytes`], but decoded as lossy UTF-8, as a program's output is.
pub(crate) fn generate_text(tokens: &'static [&'static str]) -> impl Strategy<Value = String> {
    generate_bytes(tokens).prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}
