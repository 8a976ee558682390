//! Recognises shells and other interpreters. They execute their input, so a task is sent without added instructions.

use shlex::Shlex;

use super::{codex, pi};
use crate::system::shell::Script;

const INTERPRETER_NAMES: [&str; 10] = ["bash", "cat", "dash", "fish", "ipython", "irb", "node", "python", "sh", "zsh"];

/// Whether `script` starts an interpreter. A word can itself be a command, as in `bash -c 'cd app && codex'`, so each
/// word is split again, and the last known program name decides.
pub(crate) fn starts_interpreter(script: &Script) -> bool {
    if script.starts_program(pi::PROGRAM_NAME) {
        return false;
    }
    let mut is_interpreter = false;
    for word in script.get_words().iter().flat_map(|word| Shlex::new(word)) {
        let file_name = word.rsplit('/').next().unwrap_or_default();
        // This removes punctuation, and a version as in `python3.8`.
        let program_name = file_name.trim_matches(|character: char| !character.is_ascii_alphabetic());
        if program_name == codex::PROGRAM_NAME {
            is_interpreter = false;
        } else if INTERPRETER_NAMES.contains(&program_name) {
            is_interpreter = true;
        }
    }
    is_interpreter
}

/// Formats `line` as a shell comment for the prompt of `program_name`. Quotes and other special characters are replaced
/// with look-alikes, so that nothing in `line` runs even if the user has typed a command with an open quote.
pub(crate) fn format_as_comment(line: &str, program_name: &str) -> String {
    let escaped_line = line
        .replace('\'', "’")
        .replace('"', "”")
        .replace('`', "ˋ")
        .replace('$', "＄")
        .replace('\\', "⧵")
        .replace('!', "！");
    // By default, zsh does not recognise comments at its prompt, so the text is also quoted.
    if program_name.contains("zsh") { format!(" # '{escaped_line}'") } else { format!(" # {escaped_line}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn interpreters_are_distinguished_from_agents() {
        for text in ["PS1='a> ' bash", "'/my apps/python3.8' -q", "ssh host 'cd a; python'", "cd ~/codex && sh"] {
            assert!(starts_interpreter(&Script::new(text)), "{text}");
        }
        for text in ["aider", "pi 'use node'", "bash -lc 'codex --no-daemon'", "agent # not sh"] {
            assert!(!starts_interpreter(&Script::new(text)), "{text}");
        }
    }
}
