//! POSIX shell syntax: quoting, and inspecting a script without running it.

use std::path::Path;

use shlex::Shlex;

/// The shell command that starts a pane's program.
pub(crate) struct Script<'a> {
    text: &'a str,
    /// The words of `text`, unquoted but not expanded.
    words: Vec<String>,
}

impl<'a> Script<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, words: Shlex::new(text).collect() }
    }

    pub(crate) fn get_words(&self) -> &[String] {
        &self.words
    }

    /// Returns the index and the text of the first word that is not a variable assignment.
    fn find_program(&self) -> Option<(usize, &String)> {
        self.words.iter().enumerate().find(|(_, word)| !word.contains('='))
    }

    pub(crate) fn starts_program(&self, file_name: &str) -> bool {
        self.find_program().is_some_and(|(_, program)| has_file_name(program, file_name))
    }

    pub(crate) fn has_word(&self, expected_word: &str) -> bool {
        self.words.iter().any(|word| word == expected_word)
    }

    /// Returns the unquoted program, the text up to and including it, and the text after it. The two texts are as
    /// written, so that the shell can still expand them.
    pub(crate) fn split_after_program(&self) -> Option<(&str, &'a str, &'a str)> {
        let (program_index, program) = self.find_program()?;
        let whitespace_offsets = self.text.match_indices([' ', '\t', '\n']).map(|(offset, _)| offset);
        let program_end = whitespace_offsets
            .chain([self.text.len()])
            .find(|end| shlex::split(&self.text[..*end]).is_some_and(|words| words.len() > program_index))?;
        Some((program, &self.text[..program_end], &self.text[program_end..]))
    }
}

pub(crate) fn has_file_name(path: &str, expected_name: &str) -> bool {
    Path::new(path).file_name().is_some_and(|file_name| file_name == expected_name)
}

/// Quotes `text` as one word for a POSIX shell.
pub(crate) fn quote_word(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::fuzz::{create_config, generate_text};

    proptest! {
        #![proptest_config(create_config())]

        #[test]
        fn any_text_is_split_without_loss(text in generate_text(&["'", "\"", "\\", " ", "\n", "#", "A=", "codex"])) {
            let script = Script::new(&text);
            prop_assert!(script.split_after_program().is_none_or(|(_, start, rest)| [start, rest].concat() == text));
        }

        #[test]
        fn a_quoted_program_is_found(
            value in "[ '\"\\\\#]{0,3}.{0,3}",
            directory in "[ '\"\\\\#]{0,3}[^=]{0,3}",
            rest in "( .{0,9})?",
        ) {
            let program = format!("{directory}/codex");
            let start = format!("A={} {}", quote_word(&value), quote_word(&program));
            let text = format!("{start}{rest}");
            let script = Script::new(&text);
            prop_assert!(script.starts_program("codex"));
            prop_assert_eq!(script.split_after_program(), Some((&*program, &*start, &*rest)));
        }
    }
}
