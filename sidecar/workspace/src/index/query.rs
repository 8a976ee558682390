//! A pattern that matches within one line.

use grep_regex::{RegexMatcher, RegexMatcherBuilder};

use crate::{
    error::{Result, ToolError},
    index::trigrams::TrigramQuery,
};

const MAX_COMPILED_BYTES: usize = 4 << 20;

pub(crate) struct LineQuery {
    matcher: RegexMatcher,
    trigram_query: TrigramQuery,
}

impl LineQuery {
    pub(crate) fn new(pattern: &str, ignore_case: bool, is_whole_word: bool) -> Result<Self> {
        let matcher = RegexMatcherBuilder::new()
            .case_insensitive(ignore_case)
            .word(is_whole_word)
            .multi_line(true)
            .line_terminator(Some(b'\n'))
            .size_limit(MAX_COMPILED_BYTES)
            .build(pattern)
            .map_err(|error| ToolError(format!("The regex cannot be used: {error}")))?;
        Ok(Self { matcher, trigram_query: TrigramQuery::from_pattern(pattern, ignore_case) })
    }

    /// Each thread needs a copy, because a matcher has scratch memory.
    pub(crate) fn clone_matcher(&self) -> RegexMatcher {
        self.matcher.clone()
    }

    pub(super) fn get_trigram_query(&self) -> &TrigramQuery {
        &self.trigram_query
    }
}
