//! The first words of a command, by which the user allows it. Only a simple command matches: one program with literal
//! arguments, and no pipe, list, redirection or substitution.

use std::fmt;

use crate::text::escape::escape_to_single_line;

/// These run their arguments, so a prefix that ends with one of them or with its subcommand would allow anything.
const LAUNCHERS: [&str; 20] = [
    "bash", "command", "doas", "env", "eval", "exec", "fish", "nice", "node", "nohup", "perl", "python", "python3",
    "ruby", "sh", "sudo", "time", "timeout", "xargs", "zsh",
];
/// After these subcommands, the next word names what runs.
const RUN_SUBCOMMANDS: [&str; 4] = ["dlx", "exec", "run", "x"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandPrefix(Vec<String>);

impl CommandPrefix {
    /// Returns `None` if there is no word, because that would match every command.
    pub fn from_words(words: Vec<String>) -> Option<Self> {
        words.first().is_some_and(|program| !program.is_empty()).then_some(Self(words))
    }

    /// Returns `None` unless `script` is a simple command.
    pub fn from_script(script: &str) -> Option<Self> {
        Self::from_words(split_simple_command(script)?)
    }

    /// Returns the prefix that a dialog offers: the program with its subcommand, or else all of `script`.
    pub(crate) fn suggest_prefix(script: &str) -> Option<Self> {
        let mut words = split_simple_command(script)?;
        let is_subcommand = |index: usize| {
            let is_name = |word: &String| {
                word.chars().all(|character| character.is_ascii_alphanumeric() || "-:".contains(character))
            };
            words.get(index).is_some_and(|word| is_name(word) && !word.starts_with('-') && !is_launcher(word))
        };
        let word_count = if words.get(1).is_some_and(|word| RUN_SUBCOMMANDS.contains(&word.as_str())) { 3 } else { 2 };
        let program = words.first()?;
        if !is_launcher(program) && !program.contains('=') && (1..word_count).all(is_subcommand) {
            words.truncate(word_count);
        }
        Self::from_words(words)
    }

    pub fn get_words(&self) -> &[String] {
        &self.0
    }

    pub(crate) fn matches_script(&self, script: &str) -> bool {
        split_simple_command(script).is_some_and(|words| words.starts_with(&self.0))
    }
}

impl fmt::Display for CommandPrefix {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.0.iter().map(|word| shlex::try_quote(word).unwrap_or_default()).collect();
        formatter.write_str(&escape_to_single_line(&words.join(" ")))
    }
}

fn is_launcher(program: &str) -> bool {
    program.rsplit('/').next().is_some_and(|name| LAUNCHERS.contains(&name))
}

fn split_simple_command(script: &str) -> Option<Vec<String>> {
    let script = script.trim_matches([' ', '\t', '\n']);
    if !cfg!(windows) {
        return shlex::split(script).filter(|_| !has_posix_operator(script));
    }
    // cmd.exe expands variables within quotes too, and a backslash is not an escape there.
    let has_operator = script.contains(['&', '|', '<', '>', '^', '%', '!', '(', ')', '\n', '\r']);
    (!has_operator).then(|| script.split_whitespace().map(Into::into).collect())
}

fn has_posix_operator(script: &str) -> bool {
    let mut quote = None;
    let mut characters = script.chars();
    while let Some(character) = characters.next() {
        match (quote, character) {
            (Some(open_quote), _) if open_quote == character => quote = None,
            (Some('\''), _) => {}
            (_, '\\') => {
                characters.next();
            }
            (_, '$' | '`') => return true,
            // A quote in a comment would hide the next line from this function.
            (None, '|' | '&' | ';' | '<' | '>' | '(' | ')' | '#' | '\n') => return true,
            (None, '\'' | '"') => quote = Some(character),
            _ => {}
        }
    }
    false
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_a_simple_command_matches() {
        let prefix = CommandPrefix::from_script("git commit").unwrap();
        for script in ["git commit", " git  'commit' -m 'a; $(b) | c\n\n#1'\n", r#"git commit -m "a > \$b \"c\"""#] {
            assert!(prefix.matches_script(script), "{script}");
        }
        let suffixes =
            ["-tree", "; rm a", " && a", " | a", " > a", " < a", " &", "\nrm a", " $(a)", " `a`", " \"$(a)\"", " <(a)"];
        for suffix in suffixes.into_iter().chain([" $A", " #'\nrm a #'", " \\'; rm a; \\'", " 'unclosed", "\r"]) {
            assert!(!prefix.matches_script(&format!("git commit{suffix}")), "{suffix}");
        }
        assert!(!prefix.matches_script("A=1 git commit") && !prefix.matches_script("git"));
    }

    #[test]
    fn a_suggestion_never_ends_at_a_program_that_runs_its_arguments() {
        for (script, expected) in [
            ("git commit -m a", "git commit"),
            ("npm run test:unit -- a", "npm run test:unit"),
            ("uv run python a.py", "uv run python a.py"),
            ("pytest -q a.py", "pytest -q a.py"),
            ("sudo apt install a", "sudo apt install a"),
            ("/bin/sh deploy now", "/bin/sh deploy now"),
        ] {
            assert_eq!(CommandPrefix::suggest_prefix(script).unwrap().to_string(), expected);
        }
        assert_eq!(CommandPrefix::suggest_prefix("make | tail"), None);
    }
}
