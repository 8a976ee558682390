//! A three-way merge by lines.

use std::ops::Range;

use similar::DiffTag;

use crate::text::diff::LineDiff;

pub(crate) struct MergeResult {
    /// In a conflict, this has the incoming change.
    pub(crate) text: String,
    pub(crate) has_conflicts: bool,
}

/// A range of base lines, and its replacement on one side of the merge.
struct Region<'a> {
    lines: Range<usize>,
    replacement: &'a [&'a str],
    is_incoming: bool,
}

/// Applies the change from `from` to `to`, the incoming change, to `current`.
pub(crate) fn merge_three_way(from: &str, to: &str, current: &str) -> MergeResult {
    if current == from || current == to {
        return MergeResult { text: to.to_owned(), has_conflicts: false };
    }
    let incoming_diff = LineDiff::new(from, to);
    let current_diff = LineDiff::new(from, current);
    let mut regions: Vec<_> =
        list_changed_regions(&incoming_diff, true).chain(list_changed_regions(&current_diff, false)).collect();
    regions.sort_by_key(|region| (region.lines.start, region.lines.end));

    let base = incoming_diff.get_old_lines();
    let mut merged = MergeResult { text: String::new(), has_conflicts: false };
    let mut remaining_regions = &regions[..];
    let mut next_index = 0;
    while let [first_region, ..] = remaining_regions {
        // A cluster is a run of regions that overlap one another. `span` is the base lines that they cover.
        let mut span = first_region.lines.clone();
        let mut cluster_length = 0;
        for region in remaining_regions {
            if region.lines.start >= span.end && region.lines != span {
                break;
            }
            span.end = span.end.max(region.lines.end);
            cluster_length += 1;
        }
        let cluster = &remaining_regions[..cluster_length];
        remaining_regions = &remaining_regions[cluster_length..];
        let incoming_text = apply_regions(base, span.clone(), cluster, true);
        let current_text = apply_regions(base, span.clone(), cluster, false);
        merged.has_conflicts |= incoming_text.is_some() && current_text.is_some() && incoming_text != current_text;
        append_lines(&mut merged.text, &base[next_index..span.start].concat());
        append_lines(&mut merged.text, &incoming_text.or(current_text).unwrap_or_default());
        next_index = span.end;
    }
    append_lines(&mut merged.text, &base[next_index..].concat());
    merged
}

fn list_changed_regions<'a>(diff: &'a LineDiff, is_incoming: bool) -> impl Iterator<Item = Region<'a>> {
    let changed = diff.get_operations().iter().filter(|operation| operation.tag() != DiffTag::Equal);
    changed.map(move |change| Region {
        lines: change.old_range(),
        replacement: &diff.get_new_lines()[change.new_range()],
        is_incoming,
    })
}

/// Returns the text of `span` on one side, or `None` if that side did not change it.
fn apply_regions(base: &[&str], span: Range<usize>, cluster: &[Region], is_incoming: bool) -> Option<String> {
    let mut text = None;
    let mut next_index = span.start;
    for region in cluster.iter().filter(|region| region.is_incoming == is_incoming) {
        let lines = base[next_index..region.lines.start].iter().chain(region.replacement);
        text.get_or_insert_with(String::new).extend(lines.copied());
        next_index = region.lines.end;
    }
    Some(text? + &base[next_index..span.end].concat())
}

/// Adds a missing newline first, because one side may remove the final newline while the other appends lines.
fn append_lines(text: &mut String, lines: &str) {
    if !lines.is_empty() && !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
    text.push_str(lines);
}

#[cfg(test)]
mod tests {
    /// Each letter stands for a line.
    #[test]
    fn only_changes_to_the_same_lines_conflict() {
        let lines = |characters: &str| characters.chars().flat_map(|character| [character, '\n']).collect::<String>();
        for (from, to, current, expected, conflicts) in [
            ("abcd", "aXcd", "abYd", "aXYd", false),
            ("abcd", "acd", "YabcdZ", "YacdZ", false),
            ("abcd", "aXcd", "aXcY", "aXcY", false),
            ("abcde", "aXcde", "aYcdZ", "aXcdZ", true),
            ("abcd", "aXbcd", "aYbcd", "aXbcd", true),
            ("abcd", "ad", "abYcd", "ad", true),
        ] {
            let merged = super::merge_three_way(&lines(from), &lines(to), &lines(current));
            assert_eq!((merged.text, merged.has_conflicts), (lines(expected), conflicts), "{from} {to} {current}");
        }
        assert_eq!(super::merge_three_way("a\n", "a", "a\nb\n").text, "a\nb\n");
    }
}
