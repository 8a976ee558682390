//! Finding the credentials in a text, replacing them, and putting them back after an edit.

use std::{borrow::Cow, cmp::Reverse, collections::HashMap, ops::Range};

use memchr::memmem;

use crate::{
    PlaceholderError, find_placeholders,
    limits::MAX_SECRET_BYTES,
    placeholder::{count_placeholder_prefixes, format_placeholder},
    private_keys::find_private_key_lines,
    tokens::find_tokens,
};

/// A shorter value would match ordinary text.
const MIN_KNOWN_VALUE_BYTES: usize = 4;
const PRIVATE_KEY_FORMAT: &str = "private-key";

#[derive(Clone, Default)]
pub struct Redactor {
    /// Redacted wherever they occur, each with the name of its format.
    known_values: Vec<(String, &'static str)>,
    ignores_formats: bool,
}

/// The credentials in one text.
pub struct Secrets<'a> {
    text: &'a str,
    /// Sorted and disjoint, each with the name of its format.
    spans: Vec<(Range<usize>, &'static str)>,
}

impl Redactor {
    pub fn new(known_values: &[String]) -> Self {
        let values = known_values.iter().map(|value| value.trim()).filter(|value| value.len() >= MIN_KNOWN_VALUE_BYTES);
        Self { known_values: values.map(|value| (value.to_owned(), "token")).collect(), ignores_formats: false }
    }

    /// The lines of the private keys in `text`, for `with_key_lines`.
    pub fn list_key_lines(text: &str) -> Vec<String> {
        find_private_key_lines(text).into_iter().map(|line| text[line].to_owned()).collect()
    }

    /// Also redacts `key_lines` where no marker is next to them.
    pub fn with_key_lines(mut self, key_lines: Vec<String>) -> Self {
        let key_lines = key_lines.into_iter().filter(|line| line.len() >= MIN_KNOWN_VALUE_BYTES);
        self.known_values.extend(key_lines.map(|line| (line, PRIVATE_KEY_FORMAT)));
        self
    }

    /// `offset`, or the start of the credential that a cut at `offset` would split and so make unrecognisable.
    pub fn floor_secret_boundary(&self, text: &str, offset: usize) -> usize {
        let secrets = self.find_secrets_in(text, offset..offset);
        secrets.get_overlapping_spans(&(offset..offset)).first().map_or(offset, |(span, _)| span.start)
    }

    /// A redactor for the known values alone.
    pub fn without_formats(self) -> Self {
        Self { ignores_formats: true, ..self }
    }

    /// Borrows `text` if it has no credential.
    pub fn redact_text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.find_secrets(text).redact_range(0..text.len())
    }

    pub fn find_secrets<'a>(&self, text: &'a str) -> Secrets<'a> {
        self.find_secrets_in(text, 0..text.len())
    }

    /// Finds at least the credentials that overlap `range`, in a time that does not depend on the rest of `text`.
    pub fn find_secrets_in<'a>(&self, text: &'a str, range: Range<usize>) -> Secrets<'a> {
        let start = text.floor_char_boundary(range.start.saturating_sub(MAX_SECRET_BYTES));
        let window = &text[start..text.floor_char_boundary(range.end.saturating_add(MAX_SECRET_BYTES))];
        let mut spans = Vec::new();
        for (value, format_name) in &self.known_values {
            let offsets = memmem::find_iter(window.as_bytes(), value);
            spans.extend(offsets.map(|offset| (offset..offset + value.len(), *format_name)));
        }
        if !self.ignores_formats {
            spans.extend(find_private_key_lines(window).into_iter().map(|line| (line, PRIVATE_KEY_FORMAT)));
            spans.extend(find_tokens(window));
        }
        spans.sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
        spans.dedup_by(|(span, _), (previous, _)| {
            let overlaps = span.start < previous.end;
            if overlaps {
                previous.end = previous.end.max(span.end);
            }
            overlaps
        });
        for (span, _) in &mut spans {
            *span = start + span.start..start + span.end;
        }
        Secrets { text, spans }
    }

    /// Puts the credentials of `original` back into `edited`, which is an edit of its redacted text.
    pub fn restore_secrets(&self, original: &Secrets, edited: String) -> Result<String, PlaceholderError> {
        let placeholders = find_placeholders(&edited);
        if placeholders.is_empty() && original.spans.is_empty() {
            return Ok(edited);
        }
        let values = original.map_placeholders();
        let mut restored = String::with_capacity(edited.len());
        let mut restored_spans = Vec::new();
        let mut offset = 0;
        for range in placeholders {
            let placeholder = &edited[range.clone()];
            let value = match values.get(placeholder) {
                Some(Some(value)) => value,
                Some(None) => return Err(PlaceholderError::Ambiguous(placeholder.into())),
                None => return Err(PlaceholderError::Unknown(placeholder.into())),
            };
            restored.push_str(&edited[offset..range.start]);
            if *value != placeholder {
                restored_spans.push((restored.len()..restored.len() + value.len(), placeholder));
            }
            restored.push_str(value);
            offset = range.end;
        }
        restored.push_str(&edited[offset..]);
        if !original.spans.is_empty()
            && count_placeholder_prefixes(&restored) > count_placeholder_prefixes(original.text)
        {
            return Err(PlaceholderError::Altered);
        }

        let secrets = self.find_secrets(&restored);
        match restored_spans.into_iter().find(|(span, _)| !secrets.covers_range(span)) {
            Some((_, placeholder)) => Err(PlaceholderError::Disclosed(placeholder.into())),
            None => Ok(restored),
        }
    }
}

impl<'a> Secrets<'a> {
    /// That part of the text, with a whole placeholder for each credential that overlaps it.
    pub fn redact_range(&self, range: Range<usize>) -> Cow<'a, str> {
        let spans = self.get_overlapping_spans(&range);
        if spans.is_empty() {
            return self.text[range].into();
        }
        let mut redacted = String::new();
        let mut offset = range.start;
        for (span, format_name) in spans {
            redacted.push_str(&self.text[offset..span.start.max(offset)]);
            redacted.push_str(&format_placeholder(format_name, &self.text[span.clone()]));
            offset = span.end.min(range.end);
        }
        redacted.push_str(&self.text[offset..range.end]);
        redacted.into()
    }

    fn get_overlapping_spans(&self, range: &Range<usize>) -> &[(Range<usize>, &'static str)] {
        let later_spans = &self.spans[self.spans.partition_point(|(span, _)| span.end <= range.start)..];
        &later_spans[..later_spans.partition_point(|(span, _)| span.start < range.end)]
    }

    fn covers_range(&self, range: &Range<usize>) -> bool {
        self.get_overlapping_spans(range).iter().any(|(span, _)| span.start <= range.start && range.end <= span.end)
    }

    /// The value of each placeholder in the redacted text, or `None` if it has several. One that the text has literally
    /// is its own value.
    fn map_placeholders(&self) -> HashMap<String, Option<&'a str>> {
        let mut values = HashMap::new();
        for range in find_placeholders(self.text) {
            values.insert(self.text[range.clone()].to_owned(), Some(&self.text[range]));
        }
        for (span, format_name) in &self.spans {
            let value = &self.text[span.clone()];
            let entry = values.entry(format_placeholder(format_name, value)).or_insert(Some(value));
            if *entry != Some(value) {
                *entry = None;
            }
        }
        values
    }
}
