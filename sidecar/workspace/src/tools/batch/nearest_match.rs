//! The lines of a file that are most like an `old` that was not found.

use std::fmt::Write;

use crate::text::format::{format_confusable_characters, truncate_end};

/// How much of the file, of `old` and of each line is compared.
const MAX_FILE_LINES: usize = 50_000;
const MAX_OLD_LINES: usize = 12;
const MAX_LINE_BYTES: usize = 200;
/// In thousandths.
const MIN_SIMILARITY: u32 = 400;

/// The pairs of adjacent bytes in a line, hashed into a bit set, so that a comparison takes a few instructions.
struct BigramSet([u64; 16]);

impl BigramSet {
    fn new(line: &str) -> Self {
        let bytes: Vec<u8> = line.split_whitespace().flat_map(str::bytes).take(MAX_LINE_BYTES).collect();
        let mut words = [0; 16];
        for [first, second] in bytes.array_windows() {
            let bit_index = (usize::from(*first) * 131 + usize::from(*second)) % 1024;
            words[bit_index / 64] |= 1 << (bit_index % 64);
        }
        Self(words)
    }

    /// The Dice coefficient, in thousandths.
    fn compute_similarity(&self, other: &Self) -> u32 {
        let mut shared_count = 0;
        let mut total_count = 0;
        for (left, right) in self.0.iter().zip(other.0) {
            shared_count += (left & right).count_ones();
            total_count += left.count_ones() + right.count_ones();
        }
        (2000 * shared_count).checked_div(total_count).unwrap_or(0)
    }
}

/// Candidates are found through the longest line of `old`. Returns an empty string if there is none.
pub(super) fn describe_nearest_match(text: &str, old: &str) -> String {
    let old_lines: Vec<_> = old.lines().take(MAX_OLD_LINES).collect();
    let Some(anchor_index) = (0..old_lines.len()).max_by_key(|index| old_lines[*index].trim().len()) else {
        return String::new();
    };
    let lines: Vec<_> = text.lines().take(MAX_FILE_LINES).collect();
    let old_sets: Vec<_> = old_lines.iter().copied().map(BigramSet::new).collect();
    let sets: Vec<_> = lines.iter().copied().map(BigramSet::new).collect();

    let is_candidate = |index: &usize| sets[*index].compute_similarity(&old_sets[anchor_index]) >= MIN_SIMILARITY;
    let compute_score =
        |start: &usize| sets[*start..].iter().zip(&old_sets).map(|(set, old)| set.compute_similarity(old)).sum::<u32>();
    let starts = (0..sets.len()).filter(is_candidate).map(|index| index.saturating_sub(anchor_index));
    // Reversed, so that the first of equal candidates wins.
    let Some(start) = starts.rev().max_by_key(compute_score) else { return String::new() };

    let nearest_lines = &lines[start..lines.len().min(start + old_lines.len())];
    let nearest_text = nearest_lines.concat();
    let old_text = old_lines.concat();
    let mut description = String::from(" The nearest match is below; compare its white space too.");
    if let Some(code_points) = format_confusable_characters(&nearest_text, &old_text) {
        write!(description, " It has {code_points}, which `old` lacks.").ok();
    }
    if let Some(code_points) = format_confusable_characters(&old_text, &nearest_text) {
        write!(description, " It lacks {code_points}, which `old` has.").ok();
    }
    for (line, number) in nearest_lines.iter().zip(start + 1..) {
        write!(description, "\n{number}\t{}", truncate_end(line, 300)).ok();
    }
    description
}
