//! Telling the model how far a stopped or failed turn got. Agents drop a partial reply and the results of open calls.

use echo_workspace::{truncate_end, truncate_start};

/// For the texts together, and for the results together.
const MAX_SECTION_BYTES: usize = 24_000;
const MAX_DESCRIPTION_BYTES: usize = 300;
/// Enough for the line of a result that says how a command ended.
const KEPT_START_BYTES: usize = 100;

/// `late_results` has the description and the result of each call. Returns `None` if the model has missed nothing.
pub(super) fn build_interruption_note(
    interrupted_texts: &[String],
    late_results: &[(String, String)],
) -> Option<String> {
    let mut parts = Vec::new();
    for text in interrupted_texts.iter().filter(|text| !text.trim().is_empty()) {
        let text = truncate_middle(text, MAX_SECTION_BYTES / interrupted_texts.len());
        parts.push(format!(
            "Your last reply was interrupted. The user saw this much of it:\n<interrupted_reply>\n{text}\n</interrupted_reply>"
        ));
    }
    for (description, result) in late_results {
        let description = truncate_end(description, MAX_DESCRIPTION_BYTES);
        let result = truncate_middle(result.trim_end(), MAX_SECTION_BYTES / late_results.len());
        parts.push(format!(
            "This call was still open when the turn ended. Its result:\n<call name={description:?}>\n{result}\n</call>"
        ));
    }
    (!parts.is_empty()).then(|| parts.join("\n"))
}

fn truncate_middle(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes + KEPT_START_BYTES {
        return text.into();
    }
    format!("{}\n{}", truncate_end(text, KEPT_START_BYTES), truncate_start(text, max_bytes))
}
