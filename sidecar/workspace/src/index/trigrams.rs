//! A small Bloom filter of each file's three-byte sequences, and the sequences that a pattern cannot match without.
//!
//! ASCII letters are folded to lower case on both sides, so one filter serves either kind of search.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use regex_syntax::hir::{Class, Hir, HirKind};

use crate::index::fingerprint::FileFingerprint;

/// The memory limit for all filters of a process. A file without a filter is read on every search.
const MAX_TOTAL_BYTES: usize = 256 << 20;
const MAX_WORDS: usize = 1 << 12;
/// A filter is halved for as long as no more than this share of its bits is then set.
const MAX_FILL: f64 = 0.4;

static TOTAL_BYTES: AtomicUsize = AtomicUsize::new(0);

pub(super) struct TrigramFilter {
    pub(super) fingerprint: FileFingerprint,
    /// A power of two in length.
    words: Box<[u64]>,
}

impl TrigramFilter {
    pub(super) fn has_memory_budget() -> bool {
        TOTAL_BYTES.load(Relaxed) < MAX_TOTAL_BYTES
    }

    pub(super) fn new(fingerprint: FileFingerprint, text: &str) -> Self {
        let mut words = vec![0u64; (text.len() / 4).next_power_of_two().min(MAX_WORDS)];
        let mask = words.len() - 1;
        for_each_trigram(text.as_bytes(), |hash| words[(hash >> 6) as usize & mask] |= 1 << (hash & 63));
        // Ignoring case, `k` and `s` also match the Kelvin sign and the long s.
        if !text.is_ascii() && text.contains(['\u{212a}', '\u{17f}']) {
            words.fill(u64::MAX);
        }
        while words.len() > 1 {
            let (low, high) = words.split_at(words.len() / 2);
            let halved_words: Vec<u64> = low.iter().zip(high).map(|(low, high)| low | high).collect();
            let set_bit_count: u32 = halved_words.iter().map(|word| word.count_ones()).sum();
            if f64::from(set_bit_count) > MAX_FILL * 64.0 * halved_words.len() as f64 {
                break;
            }
            words = halved_words;
        }
        TOTAL_BYTES.fetch_add(size_of_val(&*words), Relaxed);
        Self { fingerprint, words: words.as_slice().into() }
    }

    /// `false` only if the text cannot match.
    pub(super) fn may_match(&self, trigram_query: &TrigramQuery) -> bool {
        match trigram_query {
            TrigramQuery::Trigram(hash) => {
                self.words[(hash >> 6) as usize & (self.words.len() - 1)] >> (hash & 63) & 1 == 1
            }
            TrigramQuery::All(parts) => parts.iter().all(|part| self.may_match(part)),
            TrigramQuery::Any(parts) => parts.iter().any(|part| self.may_match(part)),
        }
    }
}

impl Drop for TrigramFilter {
    fn drop(&mut self) {
        TOTAL_BYTES.fetch_sub(size_of_val(&*self.words), Relaxed);
    }
}

fn for_each_trigram(bytes: &[u8], mut visit: impl FnMut(u32)) {
    let mut window = 0u32;
    for (byte, byte_count) in bytes.iter().zip(1usize..) {
        window = window << 8 | u32::from(byte.to_ascii_lowercase());
        if byte_count >= 3 {
            visit((window << 8).wrapping_mul(0x9e37_79b1) >> 14);
        }
    }
}

#[derive(Debug)]
pub(crate) enum TrigramQuery {
    Trigram(u32),
    All(Vec<TrigramQuery>),
    Any(Vec<TrigramQuery>),
}

impl TrigramQuery {
    const MATCH_ALL: Self = Self::All(Vec::new());

    pub(crate) fn from_pattern(pattern: &str, ignore_case: bool) -> Self {
        let parsed =
            regex_syntax::ParserBuilder::new().case_insensitive(ignore_case).utf8(false).build().parse(pattern);
        parsed.map_or(Self::MATCH_ALL, |hir| Self::from_sequence(std::slice::from_ref(&hir)))
    }

    /// Whether any file can be ruled out.
    pub(super) fn is_selective(&self) -> bool {
        match self {
            Self::Trigram(_) => true,
            Self::All(parts) => parts.iter().any(Self::is_selective),
            Self::Any(parts) => parts.iter().all(Self::is_selective),
        }
    }

    fn from_sequence(sequence: &[Hir]) -> Self {
        let mut parts = Vec::new();
        let mut literal = Vec::new();
        let flush = |literal: &mut Vec<u8>, parts: &mut Vec<Self>| {
            for_each_trigram(&std::mem::take(literal), |hash| parts.push(Self::Trigram(hash)));
        };
        for hir in sequence {
            let from_hir = |hir: &Hir| Self::from_sequence(std::slice::from_ref(hir));
            let part = match hir.kind() {
                HirKind::Literal(bytes) => {
                    literal.extend(&bytes.0);
                    continue;
                }
                HirKind::Class(class) if let Some(character) = fold_character(class) => {
                    literal.push(character);
                    continue;
                }
                HirKind::Concat(sequence) => Self::from_sequence(sequence),
                HirKind::Alternation(choices) => Self::Any(choices.iter().map(from_hir).collect()),
                HirKind::Capture(capture) => from_hir(&capture.sub),
                HirKind::Repetition(repetition) if repetition.min > 0 => from_hir(&repetition.sub),
                _ => Self::MATCH_ALL,
            };
            flush(&mut literal, &mut parts);
            parts.push(part);
        }
        flush(&mut literal, &mut parts);
        Self::All(parts)
    }
}

/// Returns the lower-case ASCII character that `class` matches, if it matches only that one in either case.
fn fold_character(class: &Class) -> Option<u8> {
    let Class::Unicode(class) = class else { return None };
    let fold = |character: char| match character {
        '\u{212a}' => 'k',
        '\u{17f}' => 's',
        character => character.to_ascii_lowercase(),
    };
    let mut characters = class.iter().flat_map(|range| range.start()..=range.end()).map(fold);
    let first = characters.next().filter(char::is_ascii)?;
    characters.all(|character| character == first).then_some(first as u8)
}
