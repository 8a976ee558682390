//! Styles streamed Markdown one line at a time. Every character stays, so that the output can be copied as Markdown.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag};

use super::printer::{BOLD, CYAN, ITALIC};

/// With this indentation a line continues a fenced block both at the top level and in a list item.
const INDENT: &str = "   ";

#[derive(Default)]
pub(super) struct MarkdownStyler {
    /// The line that opened the current code block, or an empty string.
    opening_fence: String,
}

impl MarkdownStyler {
    /// Returns the byte ranges of `line` that have a style, in order and without overlap.
    pub(super) fn list_styles(&mut self, line: &str) -> Vec<(Range<usize>, &'static str)> {
        let content = line.trim_start();
        let was_in_block = !self.opening_fence.is_empty();
        let source = if was_in_block { format!("{}\n{INDENT}{content}", self.opening_fence) } else { content.into() };
        if !has_open_code_block(&source) {
            self.opening_fence.clear();
        } else if !was_in_block {
            self.opening_fence = source;
        }
        if was_in_block || !self.opening_fence.is_empty() {
            return vec![(0..line.len(), CYAN)];
        }
        let offset = line.len() - content.len();
        let mut styles: Vec<(Range<usize>, _)> = Vec::new();
        for (event, range) in Parser::new(content).into_offset_iter() {
            let style = match event {
                Event::Start(Tag::Heading { .. } | Tag::Strong) => BOLD,
                Event::Start(Tag::Emphasis) => ITALIC,
                Event::Code(_) => CYAN,
                _ => continue,
            };
            if styles.last().is_none_or(|(previous, _)| previous.end <= offset + range.start) {
                styles.push((offset + range.start..offset + range.end, style));
            }
        }
        styles
    }
}

/// Whether a line after `source` would be code.
fn has_open_code_block(source: &str) -> bool {
    let text = format!("{source}\n{INDENT}x");
    let mut events = Parser::new(&text).into_offset_iter();
    events.any(|(event, range)| matches!(event, Event::Start(Tag::CodeBlock(_))) && range.end == text.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inline_styles_apply_outside_code_blocks_only() {
        let mut styler = MarkdownStyler::default();
        let lines = ["Use `a` **now**", "1. ```sh", "   # **b**", "", "   ```", "plain", "# Title"];
        let mut list_texts = |line: &'static str| -> Vec<_> {
            styler.list_styles(line).into_iter().map(|(range, style)| (&line[range], style)).collect()
        };
        let expected = [
            vec![("`a`", CYAN), ("**now**", BOLD)],
            vec![("1. ```sh", CYAN)],
            vec![("   # **b**", CYAN)],
            vec![("", CYAN)],
            vec![("   ```", CYAN)],
            vec![],
            vec![("# Title", BOLD)],
        ];
        assert_eq!(lines.map(&mut list_texts), expected);
    }
}
