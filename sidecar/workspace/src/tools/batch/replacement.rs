//! Replacing text: a literal, a whole word or a regex.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use echo_redaction::{Redactor, find_placeholders};
use memchr::memmem;
use regex::{Regex, RegexBuilder};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    content::disk::MAX_FILE_BYTES,
    error::{Result, ToolError, bail},
    text::{encoding::normalize_line_endings, escape::escape_to_single_line, format::truncate_end},
    tools::batch::nearest_match::describe_nearest_match,
};

const MAX_FRAGMENT_BYTES: usize = 64;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Replacement {
    /// Must occur exactly once, unless all is true.
    old: String,
    new: String,
    #[serde(default)]
    all: bool,
    #[serde(default)]
    whole_word: bool,
    /// old is a Rust regex, and new may have ${1}.
    #[serde(default)]
    regex: bool,
}

/// A replacement whose arguments have been checked.
pub(super) struct Replacer<'a> {
    old: Cow<'a, str>,
    new: Cow<'a, str>,
    regex: Option<Regex>,
    replaces_all: bool,
    is_whole_word: bool,
}

/// Adds the number of the replacement at `index` to its error.
pub(super) fn name_failed_replacement(index: usize, error: ToolError) -> ToolError {
    ToolError(format!("In replacement {}, {error}", index + 1))
}

impl<'a> Replacer<'a> {
    pub(super) fn compile_all(replacements: &'a [Replacement]) -> Result<Vec<Self>> {
        let compile =
            |(index, replacement)| Self::new(replacement).map_err(|error| name_failed_replacement(index, error));
        replacements.iter().enumerate().map(compile).collect()
    }

    fn new(replacement: &'a Replacement) -> Result<Self> {
        let old = normalize_line_endings(replacement.old.as_str().into());
        let new = normalize_line_endings(replacement.new.as_str().into());
        if new.contains('\0') {
            bail!("`new` holds a NUL, which would make the file binary.");
        }
        let mut regex = None;
        if replacement.regex {
            // With the boundaries in the pattern, `get|get_all` tries its second alternative.
            let pattern = if replacement.whole_word {
                format!(r"\b{{start-half}}(?:{old})\b{{end-half}}")
            } else {
                old.to_string()
            };
            let compiled = RegexBuilder::new(&pattern).multi_line(true).build();
            let compiled = compiled.map_err(|error| ToolError(format!("the regex cannot be used: {error}")))?;
            check_group_references(&compiled, &new)?;
            regex = Some(compiled);
        }
        Ok(Self { old, new, regex, replaces_all: replacement.all, is_whole_word: replacement.whole_word })
    }

    pub(super) fn replaces_all(&self) -> bool {
        self.replaces_all
    }

    pub(super) fn format_old_text(&self) -> String {
        escape_to_single_line(&truncate_end(&self.old, MAX_FRAGMENT_BYTES))
    }

    /// Returns text that every match contains on one line, even in the JSON of a notebook. It is empty for a regex.
    pub(super) fn get_required_fragment(&self) -> &str {
        if self.regex.is_some() {
            return "";
        }
        let is_escaped = |character: char| !matches!(character, ' '..='~') || matches!(character, '"' | '\\');
        let fragment =
            self.old.split(is_escaped).map(str::trim).max_by_key(|fragment| fragment.len()).unwrap_or_default();
        &fragment[..fragment.len().min(MAX_FRAGMENT_BYTES)]
    }

    /// Returns the byte ranges of the matches in `text`, which is redacted.
    pub(super) fn find_matches<'b>(&'b self, text: &'b str) -> impl Iterator<Item = Range<usize>> + 'b {
        self.find_matches_from(text, 0)
    }

    fn find_matches_from<'b>(&'b self, text: &'b str, offset: usize) -> impl Iterator<Item = Range<usize>> + 'b {
        let candidates: Box<dyn Iterator<Item = Range<usize>>> = match &self.regex {
            Some(regex) => {
                Box::new(regex.find_iter(text).map(|found| found.range()).skip_while(move |range| range.start < offset))
            }
            // An empty `old` only fills an empty text.
            None if self.old.is_empty() && !text.is_empty() => Box::new(std::iter::empty()),
            None => {
                let starts = memmem::find_iter(&text.as_bytes()[offset..], self.old.as_bytes());
                Box::new(starts.map(move |start| offset + start..offset + start + self.old.len()))
            }
        };
        let placeholders = find_placeholders(text);
        let is_inside_placeholder = move |offset: usize| {
            let index = placeholders.partition_point(|placeholder| placeholder.end <= offset);
            placeholders.get(index).is_some_and(|placeholder| placeholder.start < offset)
        };
        candidates
            .filter(move |range| !is_inside_placeholder(range.start) && !is_inside_placeholder(range.end))
            .filter(move |range| !self.is_whole_word || is_whole_word(text, range))
    }

    /// `old` may contain a real credential, such as one that the model wrote, where the redacted text has its
    /// placeholder. Returns the replacer for that placeholder, or `None` if `old` has no credential.
    pub(super) fn redact_old_text(&self, redactor: &Redactor) -> Option<Replacer<'_>> {
        let Cow::Owned(old) = redactor.redact_text(&self.old) else { return None };
        let replacer = Replacer { old: old.into(), new: Cow::Borrowed(&self.new), regex: None, ..*self };
        self.regex.is_none().then_some(replacer)
    }

    /// Returns `None` if nothing matches.
    pub(super) fn replace_matches(&self, text: &str) -> Result<Option<String>> {
        let Some(first) = self.find_matches(text).next() else { return Ok(None) };
        if !self.replaces_all
            && first.start < text.len()
            // The second occurrence of a literal may overlap the first.
            && let Some(second) = self.find_matches_from(text, text.ceil_char_boundary(first.start + 1)).next()
        {
            let [first, second] = [first, second].map(|range| text[..range.start].matches('\n').count() + 1);
            bail!("`old` occurs more than once, first at lines {first} and {second}. Add context, or set `all`.");
        }
        let mut replaced = String::with_capacity(text.len() + self.new.len());
        let mut copied_length = 0;
        for range in self.find_matches(text) {
            replaced.push_str(&text[copied_length..range.start]);
            match self.regex.as_ref().and_then(|regex| regex.captures_at(text, range.start)) {
                Some(captures) => captures.expand(&self.new, &mut replaced),
                None => replaced.push_str(&self.new),
            }
            copied_length = range.end;
            if (replaced.len() + text.len() - copied_length) as u64 > MAX_FILE_BYTES {
                bail!("the file would grow past the limit of {} MiB.", MAX_FILE_BYTES >> 20);
            }
        }
        Ok(Some(replaced + &text[copied_length..]))
    }

    /// Returns the error for a `text` in which nothing matches.
    pub(super) fn describe_mismatch(&self, text: &str) -> ToolError {
        ToolError(if self.regex.is_some() {
            "the regex in `old` matches nothing.".into()
        } else if self.old.is_empty() {
            "`old` is empty, which only fills an empty file.".into()
        } else if self.is_whole_word && text.contains(&*self.old) {
            "`old` occurs only inside longer words. Omit `wholeWord` to replace it there.".into()
        } else {
            format!("`old` was not found.{}", describe_nearest_match(text, &self.old))
        })
    }
}

/// As in `search`, neither neighbour of the match may be a word character.
fn is_whole_word(text: &str, range: &Range<usize>) -> bool {
    !text[..range.start].ends_with(regex_syntax::is_word_character)
        && !text[range.end..].starts_with(regex_syntax::is_word_character)
}

/// The regex crate expands a reference to a missing group to nothing, which would silently drop text such as `${name}`.
fn check_group_references(regex: &Regex, new: &str) -> Result<()> {
    static REFERENCE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"\$\$|\$\{([^}]*)\}|\$([0-9A-Za-z_]+)|\\(?:g<)?([1-9])").expect("the pattern is valid")
    });
    for captures in REFERENCE.captures_iter(new) {
        if let Some(digit) = captures.get(3).map(|digit| digit.as_str())
            && digit.parse().is_ok_and(|number: usize| number < regex.captures_len())
        {
            bail!("`new` has \\{digit}, which would be written as it is. Write ${{{digit}}} for that group.");
        }
        let Some(group) = captures.get(1).or(captures.get(2)) else { continue };
        let is_number = group.as_str().parse().is_ok_and(|number: usize| number < regex.captures_len());
        if !is_number && !regex.capture_names().any(|name| name == Some(group.as_str())) {
            let reference = truncate_end(&captures[0], 40);
            bail!("`new` has {reference}, but `old` has no such group. Write ${{1}} for a group, and $$ for a $.");
        }
    }
    Ok(())
}
