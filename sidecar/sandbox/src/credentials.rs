//! Recognising the variables and the configuration files that a confined command must not see.
//!
//! A false positive only hides something from a command, so these rules are wider than those of redaction.

use std::sync::LazyLock;

use echo_redaction::Redactor;
use regex::bytes::{Regex, RegexBuilder};

/// They match the end of a word, as in `APIKEY`.
const SECRET_SUFFIXES: [&str; 11] = [
    "COOKIE",
    "CREDENTIAL",
    "CREDENTIALS",
    "KEY",
    "KEYS",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "SECRET",
    "SECRETS",
    "TOKEN",
];
const SECRET_WORDS: [&str; 9] = ["AUTH", "AUTHORIZATION", "BEARER", "DSN", "JWT", "PASS", "PAT", "PWD", "WEBHOOK"];

/// `name` is in upper case.
pub(crate) fn is_credential_variable(name: &str, value: &str) -> bool {
    let is_secret_word =
        |word: &str| SECRET_WORDS.contains(&word) || SECRET_SUFFIXES.iter().any(|suffix| word.ends_with(suffix));
    // 1Password and Bitwarden keep their unlocked sessions in these.
    let is_vault_session = name.starts_with("OP_SESSION") || name == "BW_SESSION";
    is_vault_session
        || name.split(|character: char| !character.is_ascii_alphabetic()).any(is_secret_word)
        || has_credential(value)
}

/// Whether `text` has a known token, a URL with a password or a token as its user name, or a setting such as `password = …`.
pub fn has_credential(text: &str) -> bool {
    static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"https?://[^/\s]{20,}@|://[^/\s]*:[^/\s]*@|(token|pass|password|secret|extraheader)\s*=";
        RegexBuilder::new(pattern).unicode(false).case_insensitive(true).build().expect("the pattern is valid")
    });
    PATTERN.is_match(text.as_bytes()) || Redactor::default().redact_text(text) != text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_is_secret_by_its_name_or_its_value() {
        for name in ["GH_TOKEN", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "MYSQL_PWD", "APIKEY", "NPM_CONFIG__AUTH"] {
            assert!(is_credential_variable(name, "x"), "{name}");
        }
        for value in ["postgres://app:pw@db/app", "https://0123456789abcdef0123@host/a", "Server=db;Password=pw"] {
            assert!(is_credential_variable("DATABASE", value), "{value}");
        }
        for name in ["PATH", "TOKENIZERS_PARALLELISM", "GIT_AUTHOR_NAME", "XKB_KEYBOARD", "JAVA_HOME"] {
            assert!(!is_credential_variable(name, "https://alice@host/repository"), "{name}");
        }
    }
}
