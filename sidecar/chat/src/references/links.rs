//! Finding what a line of the transcript links to: a web page, or a line of a file.

use std::{ops::Range, path::PathBuf, sync::LazyLock};

use echo_workspace::{Workspace, WorkspacePath, find_files_by_suffix};
use regex::Regex;
use schemars::JsonSchema;
use serde::Serialize;

const MAX_STARTS: usize = 500;
const MAX_ENDS_PER_START: usize = 12;
const MAX_LOCATIONS: usize = 50;
/// A path may start after one of these, and end before one. It may also contain them.
const DELIMITERS: &str = "\"'`()[]<>:#@,;*，。：（）";

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct LinkTarget {
    /// Its scheme is http or https.
    pub url: Option<String>,
    /// If there are several, the user chooses one.
    pub locations: Vec<Location>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Location {
    pub label: String,
    pub path: PathBuf,
    pub line: u32,
}

/// A path in a line, with its line number.
struct Mention {
    span: Range<usize>,
    paths: Vec<WorkspacePath>,
    line: u32,
}

/// Finds what `line` names at `column`. With `searches_whole_line`, falls back to the first file in `line`.
pub(crate) fn locate_link(workspace: &Workspace, line: &str, column: usize, searches_whole_line: bool) -> LinkTarget {
    static URL: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"https?://(?:[^\s<>"`()]|\([^\s<>"`()]*\))+"#).expect("the pattern is valid"));
    let offset = line.char_indices().nth(column).map_or(line.len(), |(offset, _)| offset);
    let is_at_caret = |span: &Range<usize>| span.start <= offset && offset <= span.end;
    let create_url_target = |url: regex::Match| LinkTarget {
        url: Some(url.as_str().trim_end_matches(['.', ',', ':', ';', '\'', ']', '*']).into()),
        locations: Vec::new(),
    };
    if let Some(url) = URL.find_iter(line).find(|url| is_at_caret(&url.range())) {
        return create_url_target(url);
    }
    let mut mentions = list_mentions(workspace, line);
    let mention = match mentions.iter().position(|mention| is_at_caret(&mention.span)) {
        Some(index) => Some(mentions.swap_remove(index)),
        None => find_partial_path(workspace, line, offset).or(mentions.into_iter().find(|_| searches_whole_line)),
    };
    let Some(Mention { paths, line, .. }) = mention else {
        return URL.find(line).filter(|_| searches_whole_line).map_or_default(create_url_target);
    };
    let mut locations: Vec<Location> = Vec::new();
    for workspace_path in paths {
        if let Ok(path) = workspace.get_roots().get_editor_path(&workspace_path)
            && locations.iter().all(|location| location.path != path)
        {
            locations.push(Location { label: workspace_path.to_string(), path, line });
        }
    }
    LinkTarget { url: None, locations }
}

fn is_delimiter(character: char) -> bool {
    character.is_whitespace() || DELIMITERS.contains(character)
}

/// Lists the paths in `line` that exist. Of those that start at one offset, the longest counts.
fn list_mentions(workspace: &Workspace, line: &str) -> Vec<Mention> {
    let later_starts = line.match_indices(is_delimiter).map(|(offset, delimiter)| offset + delimiter.len());
    let starts = [0]
        .into_iter()
        .chain(later_starts)
        .filter(|start| line[*start..].starts_with(|character: char| !character.is_whitespace()));
    let mut mentions: Vec<Mention> = Vec::new();
    for start in starts.take(MAX_STARTS) {
        if mentions.last().is_some_and(|mention| start < mention.span.end) {
            continue;
        }
        let rest = &line[start..];
        let ends = rest.match_indices(is_delimiter).map(|(offset, _)| offset).chain([rest.len()]);
        let candidates: Vec<_> = ends.take(MAX_ENDS_PER_START).map(|end| rest[..end].trim_end_matches('.')).collect();
        mentions.extend(candidates.into_iter().rev().filter(|path| !path.is_empty()).find_map(|path| {
            create_mention(line, start..start + path.len(), workspace.get_policy().look_up_files(path))
        }));
    }
    mentions
}

/// Looks for the end of a path, such as `Button.tsx`, in the word at `offset`.
fn find_partial_path(workspace: &Workspace, line: &str, offset: usize) -> Option<Mention> {
    static FILE_NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?:[\w.+-]+/)*[\w.+-]*\.\w+").expect("the pattern is valid"));
    let word = FILE_NAME
        .find_iter(line)
        .find(|word| word.start() <= offset && offset <= word.end() + parse_line_suffix(&line[word.end()..]).0)?;
    create_mention(line, word.range(), find_files_by_suffix(workspace, word.as_str(), MAX_LOCATIONS).ok()?)
}

/// Returns `None` if there are no `paths`.
fn create_mention(line: &str, path_span: Range<usize>, paths: Vec<WorkspacePath>) -> Option<Mention> {
    let (suffix_length, line) = parse_line_suffix(&line[path_span.end..]);
    (!paths.is_empty()).then(|| Mention { span: path_span.start..path_span.end + suffix_length, paths, line })
}

/// Parses `:3`, `#L3`, `(3,5)` or `", line 3` at the start of `text`. Returns its length and the line, or 0 and 1.
fn parse_line_suffix(text: &str) -> (usize, u32) {
    static SUFFIX: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"^["`]?(?::|#L|\(|,? line )([0-9]+)"#).expect("the pattern is valid"));
    SUFFIX.captures(text).map_or((0, 1), |captures| (captures[0].len(), captures[1].parse().unwrap_or(1)))
}
