//! File references: `@path` in a message.

pub(crate) mod completion;
pub(crate) mod links;

use std::{ops::Range, path::PathBuf, sync::LazyLock};

use echo_workspace::{PathLookup, Workspace, WorkspacePath};
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};
use regex::Regex;

const UNAVAILABLE_REFERENCE: &str = "@unavailable-local-path";
const MAX_REFERENCE_BYTES: usize = 1024;
/// The number of words that an unquoted path may span.
const MAX_PATH_WORDS: usize = 5;
/// The number of end offsets that are tried for an unquoted path.
const MAX_END_OFFSETS: usize = 24;

static LINE_RANGE_REGEX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^#L\d+(-L?\d+)?").expect("the pattern is valid"));
static ABSOLUTE_REFERENCE_REGEX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"@"?([/\\~]|[A-Za-z]:[/\\])"#).expect("the pattern is valid"));

/// A path after an `@` in a message.
struct ParsedReference {
    /// The length of the path as it was typed, including any quotes.
    byte_count: usize,
    /// `None` if the path must not be sent to the agent.
    workspace_path: Option<WorkspacePath>,
}

/// Rewrites every reference outside fenced code as `@root-N:path`, and every absolute path of a workspace file as
/// `root-N:path`. Returns the new text, and the references that were redacted instead.
pub(crate) fn convert_references(workspace: &Workspace, input_text: &str) -> (String, Vec<String>) {
    let mut output_text = String::new();
    let mut redacted_references = Vec::new();
    let mut offset = 0;
    for block in find_fenced_blocks(input_text) {
        output_text.push_str(&convert_prose(workspace, &input_text[offset..block.start], &mut redacted_references));
        offset = block.end;
        output_text.push_str(&input_text[block]);
    }
    output_text.push_str(&convert_prose(workspace, &input_text[offset..], &mut redacted_references));
    (workspace.convert_file_paths(&output_text), redacted_references)
}

/// A fence that is never closed is no block, so that it cannot turn off the references in the rest of a message.
fn find_fenced_blocks(text: &str) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    for (event, range) in Parser::new(text).into_offset_iter() {
        if matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))))
            && let Some((_, last_line)) = text[range.clone()].trim_end().rsplit_once('\n')
            && ["```", "~~~"].iter().any(|fence| last_line.trim_start().starts_with(fence))
        {
            blocks.push(range);
        }
    }
    blocks
}

fn convert_prose(workspace: &Workspace, input_text: &str, redacted_references: &mut Vec<String>) -> String {
    let mut output_text = String::new();
    let mut remaining_text = input_text;
    while let Some((before_sign, after_sign)) = remaining_text.split_once('@') {
        output_text.push_str(before_sign);
        let Some(reference) = parse_reference(workspace, output_text.chars().next_back(), after_sign) else {
            output_text.push('@');
            remaining_text = after_sign;
            continue;
        };
        let (typed_path, after_path) = after_sign.split_at(reference.byte_count);
        if let Some(workspace_path) = reference.workspace_path {
            let relative_path = if workspace_path.path.is_empty() { "." } else { &workspace_path.path };
            output_text.push_str(&format_path_as_reference(&format!("{}:{relative_path}", workspace_path.root)));
            remaining_text = after_path;
        } else {
            output_text.push_str(UNAVAILABLE_REFERENCE);
            redacted_references.push(typed_path.to_owned());
            let line_range_bytes = LINE_RANGE_REGEX.find(after_path).map_or(0, |line_range| line_range.len());
            remaining_text = &after_path[line_range_bytes..];
        }
    }
    output_text + remaining_text
}

/// Parses the path at the start of `text`, which follows an `@`. `previous_character` is the one before the `@`.
fn parse_reference(workspace: &Workspace, previous_character: Option<char>, text: &str) -> Option<ParsedReference> {
    let text = text[..text.floor_char_boundary(MAX_REFERENCE_BYTES)].lines().next()?;
    if let Some((path, _)) = text.strip_prefix('"').and_then(|quoted_text| quoted_text.split_once('"'))
        && !path.is_empty()
    {
        let located = workspace
            .get_policy()
            .look_up_path(path)
            .filter(|located| located.exists || !ABSOLUTE_REFERENCE_REGEX.is_match(path))?;
        return Some(ParsedReference { byte_count: path.len() + 2, workspace_path: located.workspace_path });
    }

    let first_word = text.split(char::is_whitespace).next()?;
    let is_email_address = previous_character.is_some_and(|character| character.is_ascii_alphanumeric())
        && ABSOLUTE_REFERENCE_REGEX.find(&format!("@{text}")).is_none_or(|absolute_match| absolute_match.start() > 0);
    if first_word.is_empty() || is_email_address {
        return None;
    }

    // Prefer the longest path that exists.
    for end_offset in list_possible_end_offsets(text).into_iter().rev() {
        if let Some(PathLookup { workspace_path, exists: true }) =
            workspace.get_policy().look_up_path(&text[..end_offset])
        {
            return Some(ParsedReference { byte_count: end_offset, workspace_path });
        }
    }

    // In pasted code, `'@/components/x'` is an import. It is no path on this machine, so it needs no redaction.
    let is_import = matches!(previous_character, Some('\'' | '"' | '`'))
        && first_word
            .strip_prefix('/')
            .and_then(|path| path.split('/').next())
            .is_some_and(|top_directory| !PathBuf::from("/").join(top_directory).exists());
    // The path does not exist, so its end is a guess. End it before any absolute reference in the same word, which
    // would otherwise be sent unredacted as part of the file name.
    let path = ABSOLUTE_REFERENCE_REGEX
        .split(first_word)
        .next()?
        .split("#L")
        .next()?
        .trim_end_matches(|character: char| !character.is_alphanumeric() && !matches!(character, '/' | '_'));
    if is_import || path.is_empty() {
        return None;
    }
    Some(ParsedReference {
        byte_count: path.len(),
        workspace_path: workspace.get_policy().look_up_path(path)?.workspace_path,
    })
}

/// Lists the offsets at which a path at the start of `text` can end: before whitespace, before punctuation, or where a
/// non-ASCII letter follows an ASCII one.
fn list_possible_end_offsets(text: &str) -> Vec<usize> {
    let mut end_offsets = Vec::new();
    let mut word_count = 0;
    for ((offset, character), previous) in text.char_indices().skip(1).zip(text.chars()) {
        let next = text[offset..].chars().nth(1);
        let is_end = match character {
            _ if previous.is_whitespace() => false,
            '/' | '\\' | '_' => false,
            '.' | '-' => next.is_none_or(|next| !next.is_ascii_alphanumeric() && !matches!(next, '.' | '/')),
            ':' => !text[..offset].starts_with("root-") || text[..offset].contains(':'),
            _ if character.is_alphanumeric() => previous.is_ascii_alphanumeric() && !character.is_ascii(),
            _ => !matches!(previous, '/' | '\\') || character.is_whitespace(),
        };
        if is_end {
            end_offsets.push(offset);
        }
        if character.is_whitespace() {
            word_count += 1;
        }
        if word_count == MAX_PATH_WORDS || end_offsets.len() == MAX_END_OFFSETS {
            return end_offsets;
        }
    }
    end_offsets.push(text.len());
    end_offsets
}

fn format_path_as_reference(path: &str) -> String {
    if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") }
}

/// Formats a reference as the user would type it. The root's name is omitted if there is only one root.
pub(crate) fn format_reference(workspace: &Workspace, workspace_path: &WorkspacePath) -> String {
    if workspace.get_roots().list_root_names().count() > 1 || workspace_path.path.is_empty() {
        format_path_as_reference(&workspace_path.to_string())
    } else {
        format_path_as_reference(&workspace_path.path)
    }
}

/// Formats a reference to the lines with the indexes `lines`.
pub(crate) fn format_line_reference(
    workspace: &Workspace,
    workspace_path: &WorkspacePath,
    lines: Range<usize>,
) -> String {
    format_reference(workspace, workspace_path) + &format_line_suffix(lines.start + 1, lines.end.max(lines.start + 1))
}

pub(crate) fn format_line_suffix(first_line: usize, last_line: usize) -> String {
    if first_line == last_line { format!("#L{first_line}") } else { format!("#L{first_line}-L{last_line}") }
}

#[cfg(test)]
mod tests;
