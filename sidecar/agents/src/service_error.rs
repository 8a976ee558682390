//! A model service's error as one line. Agents pass on the response body, which may be JSON or a proxy's HTML page.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

const MAX_SUMMARY_BYTES: usize = 500;

static HTML_START: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)<!doctype html|<html").expect("the pattern is valid"));
static HTML_TITLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)<(?:title|h1)[^>]*>([^<]+)").expect("the pattern is valid"));

/// Replaces a response body in `message` with the cause that it states.
pub(crate) fn summarize_service_error(message: &str) -> String {
    let cause = extract_html_title(message).or_else(|| extract_json_message(message));
    let words: Vec<_> = cause.as_deref().unwrap_or(message).split_whitespace().collect();
    truncate_message(&words.join(" "))
}

/// Some refusals list every method that the server has.
pub(crate) fn truncate_message(message: &str) -> String {
    if message.len() <= MAX_SUMMARY_BYTES {
        return message.to_owned();
    }
    format!("{}…", &message[..message.floor_char_boundary(MAX_SUMMARY_BYTES)])
}

fn extract_html_title(message: &str) -> Option<String> {
    let (prefix, page) = message.split_at(HTML_START.find(message)?.start());
    let title = HTML_TITLE.captures(page).and_then(|captures| captures.get(1));
    Some(format!("{prefix}{}", title.map_or("an HTML page", |title| title.as_str())))
}

fn extract_json_message(message: &str) -> Option<String> {
    let (prefix, rest) = message.split_at(message.find('{')?);
    // Text may follow the body.
    let body: Value = serde_json::Deserializer::from_str(rest).into_iter().next()?.ok()?;
    let pointers = ["/error/message", "/message", "/detail", "/error"];
    let cause = pointers.iter().find_map(|pointer| body.pointer(pointer)?.as_str())?;
    // Gemini wraps the body in an array, and its client nests one body in the message of another.
    let prefix = prefix.trim_end().trim_suffix('[');
    Some(format!("{prefix} {}", summarize_service_error(cause)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_body_format_becomes_one_line() {
        for (message, expected) in [
            (r#"529 {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}"#, "529 Overloaded"),
            (r#"{"error":{"message":"{\n \"error\": {\"message\": \"Quota exceeded.\"}}"}}"#, "Quota exceeded."),
            ("429 [{\n  \"error\": {\"message\": \"Slow down.\"}\n}]", "429 Slow down."),
            (r#"status 400: {"detail":"Unknown model"}, url: http://x"#, "status 400: Unknown model"),
            ("502 <html>\r\n<head><title>Bad Gateway</title><style>a{b:c}</style>", "502 Bad Gateway"),
            ("expected {name}\nin the input", "expected {name} in the input"),
        ] {
            assert_eq!(summarize_service_error(message), expected);
        }
    }
}
