//! Escaping characters that could control a terminal or hide text from a reader.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Escapes the characters that could control a terminal or reorder the displayed text.
pub fn escape_control_characters(text: &str) -> String {
    escape_characters(text, true)
}

/// Like [`escape_control_characters`], and also escapes newlines and tabs.
pub fn escape_to_single_line(text: &str) -> String {
    escape_characters(text, false)
}

/// For text that the user approves. In addition to [`escape_control_characters`], it escapes every character that has
/// no width or looks like a space, although prose needs some of them.
pub fn escape_invisible_characters(text: &str) -> String {
    // U+3000 is visibly wide, and U+2800 is a blank that Unicode classes as a symbol.
    static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\p{Format}\p{Separator}\p{Default_Ignorable_Code_Point}\u{2800}--[ \u{3000}]]")
            .expect("the pattern is valid")
    });
    let text = escape_control_characters(text);
    if text.is_ascii() {
        return text;
    }
    INVISIBLE.replace_all(&text, |character: &Captures| character[0].escape_default().to_string()).into_owned()
}

fn escape_characters(text: &str, keeps_layout: bool) -> String {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') | (keeps_layout & matches!(byte, b'\n' | b'\t'));
    // Most text is plain, and a fold with no early exit is vectorised.
    if text.bytes().fold(true, |is_all_plain, byte| is_all_plain & is_plain(byte)) {
        return text.to_owned();
    }
    let mut escaped_text = String::with_capacity(text.len());
    for character in text.chars() {
        let is_bidi_control = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if is_bidi_control || character.is_control() && !is_plain(character as u8) {
            escaped_text.extend(character.escape_default());
        } else {
            escaped_text.push(character);
        }
    }
    escaped_text
}
