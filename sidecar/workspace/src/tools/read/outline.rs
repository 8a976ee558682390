//! The outline of a long source file.

use std::fmt::Write;

use echo_redaction::Redactor;
use echo_symbols::{Definition, Language, MAX_SOURCE_BYTES, list_definitions};

use crate::text::{escape::escape_to_single_line, format::truncate_end};

const MAX_NAME_BYTES: usize = 100;

/// Returns a line for each definition in `text`, in about `max_bytes`. Inner definitions are the first to be left out.
/// Returns `None` if there are none, or the language is not supported.
pub(super) fn format_outline(path: &str, text: &str, redactor: &Redactor, max_bytes: usize) -> Option<String> {
    let language = Language::from_path(path).filter(|_| text.len() <= MAX_SOURCE_BYTES)?;
    let definitions = list_definitions(language, &redactor.redact_text(text))?;
    let lines: Vec<_> =
        definitions.iter().map(|definition| (definition.get_depth(), format_definition(definition))).collect();
    let mut max_depth = lines.iter().map(|(depth, _)| *depth).max()?;
    let list_lines =
        |max_depth: usize| lines.iter().filter(move |(depth, _)| *depth <= max_depth).map(|(_, line)| line);
    while max_depth > 0 && list_lines(max_depth).map(String::len).sum::<usize>() > max_bytes {
        max_depth -= 1;
    }
    let mut outline = String::new();
    let mut omitted_count = lines.len();
    for line in list_lines(max_depth) {
        if outline.len() + line.len() > max_bytes {
            break;
        }
        outline.push_str(line);
        omitted_count -= 1;
    }
    if omitted_count > 0 {
        writeln!(
            outline,
            "[{omitted_count} more. `search` with outputMode definitions finds them by a part of their name.]"
        )
        .ok();
    }
    Some(outline)
}

fn format_definition(definition: &Definition) -> String {
    let lines = definition.get_lines();
    let name = escape_to_single_line(&truncate_end(&definition.format_local_name(), MAX_NAME_BYTES));
    format!("{}{name} {}-{}\n", " ".repeat(definition.get_depth()), lines.start + 1, lines.end)
}
