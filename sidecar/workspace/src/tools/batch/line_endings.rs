//! The line endings of a new file, from its project's conventions.

use std::{io::Read, path::Path};

use ec4rs::{ConfigParser, Properties, PropertiesSource, property::EndOfLine};
use ignore::gitignore::GitignoreBuilder;

use crate::{
    content::disk,
    paths::relative_path::{split_path, strip_directory},
    policy::access::{AccessPolicy, CheckedPath},
    text::encoding::decode_text,
};

const MAX_LISTED_SIBLINGS: usize = 200;
const MAX_SAMPLED_SIBLINGS: usize = 5;
const SAMPLE_BYTES: u64 = 4096;

/// Whether a new file at `path` should have CRLF. `.editorconfig` decides, then `.gitattributes`, then the siblings.
pub(super) fn should_use_crlf(policy: &AccessPolicy, path: &CheckedPath, content: &str) -> bool {
    let mut directories: Vec<_> = [path.to_root_directory()].into_iter().chain(path.list_ancestors()).collect();
    directories.retain(disk::is_directory);
    let read_rules = |name: &str| -> Vec<(&str, String)> {
        let read_text = |directory: &CheckedPath| {
            let (bytes, _) = disk::read_file(&policy.check_descendant(directory, name, false)?).ok()?;
            let relative_path = strip_directory(path.get_relative_path(), directory.get_relative_path())?;
            Some((relative_path, decode_text(&bytes)?.into_owned()))
        };
        directories.iter().filter_map(read_text).collect()
    };
    let configured =
        apply_editorconfig(&read_rules(".editorconfig")).or_else(|| apply_gitattributes(&read_rules(".gitattributes")));
    // A CR after the interpreter's name would stop a script from starting.
    configured.unwrap_or_else(|| {
        !content.starts_with("#!")
            && directories.last().is_some_and(|directory| has_crlf_siblings(policy, directory, path))
    })
}

/// Each of `files` is the new file's path relative to a rule file, and the rules. The outermost comes first.
fn apply_editorconfig(files: &[(&str, String)]) -> Option<bool> {
    let mut properties = Properties::new();
    for (relative_path, rules) in files {
        let Ok(mut parser) = ConfigParser::new(rules.as_bytes()) else { continue };
        if parser.is_root {
            properties = Properties::new();
        }
        // The sections before an invalid line still apply.
        parser.apply_to(&mut properties, relative_path).ok();
    }
    Some(properties.get::<EndOfLine>().ok()? == EndOfLine::CrLf)
}

/// The last matching line wins.
fn apply_gitattributes(files: &[(&str, String)]) -> Option<bool> {
    let mut is_crlf = None;
    for (relative_path, rules) in files {
        for line in rules.lines() {
            let mut words = line.split_whitespace();
            let Some(pattern) = words.next() else { continue };
            if let Some(ending) = words.find_map(|word| word.strip_prefix("eol="))
                && let Ok(builder) = GitignoreBuilder::new("").add_line(None, pattern)
                && builder.build().is_ok_and(|matcher| matcher.matched(relative_path, false).is_ignore())
            {
                is_crlf = Some(ending == "crlf");
            }
        }
    }
    is_crlf
}

/// Samples the files in `directory` with the extension of `path`. If there are none, all sampled files must have CRLF.
fn has_crlf_siblings(policy: &AccessPolicy, directory: &CheckedPath, path: &CheckedPath) -> bool {
    let extension = Path::new(split_path(path.get_relative_path()).1).extension();
    let children = disk::list_children(directory, MAX_LISTED_SIBLINGS).unwrap_or_default();
    let sample_endings = |has_same_extension: bool| -> Vec<bool> {
        let names = children.keys().filter(|name| (Path::new(name).extension() == extension) == has_same_extension);
        let siblings = names.filter_map(|name| policy.check_descendant(directory, name, false));
        siblings.filter_map(|sibling| starts_with_crlf_line(&sibling)).take(MAX_SAMPLED_SIBLINGS).collect()
    };
    let endings = sample_endings(true);
    if !endings.is_empty() {
        return endings.iter().filter(|is_crlf| **is_crlf).count() * 2 > endings.len();
    }
    // A batch file has CRLF in any project, so one sibling of another type proves nothing.
    let endings = sample_endings(false);
    endings.len() > 1 && endings.iter().all(|is_crlf| *is_crlf) && extension.is_some_and(|extension| extension != "sh")
}

/// Returns `None` if the start of the file is binary or has no line break.
fn starts_with_crlf_line(path: &CheckedPath) -> Option<bool> {
    let mut sample = Vec::new();
    disk::open_any_size(path).ok()?.0.take(SAMPLE_BYTES).read_to_end(&mut sample).ok()?;
    let offset = memchr::memchr(b'\n', &sample).filter(|_| !sample.contains(&0))?;
    Some(sample[..offset].ends_with(b"\r"))
}
