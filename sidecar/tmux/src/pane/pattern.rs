//! The regular expressions that are matched against a pane's text.

use std::str::FromStr;

/// A regex in multi-line mode, with look-around as in Python.
#[derive(Clone, Debug)]
pub struct Pattern(fancy_regex::Regex);

impl FromStr for Pattern {
    type Err = Box<fancy_regex::Error>;

    fn from_str(pattern: &str) -> Result<Self, Self::Err> {
        Ok(Self(fancy_regex::Regex::new(&format!("(?m){pattern}"))?))
    }
}

impl Pattern {
    pub fn count_matches(&self, text: &str) -> usize {
        self.0.find_iter(text).map_while(Result::ok).count()
    }
}
