//! The dialogs of Pi's extensions. The bridge sends each tool call as an `input` dialog.

use serde_json::{Value, json};

use super::{
    process::PiProcess,
    wire::{self, BridgeCall, Dialog},
};
use crate::{Answer, Choice, Event, PendingRequest, Question, ResponseFormat};

/// Returns the event for the chat, if any. A dialog that the chat will not answer is answered here.
pub(super) async fn handle_dialog(process: &mut PiProcess, dialog: Dialog) -> Option<Event> {
    let process_id = process.get_id();
    let create_request = |format| PendingRequest::new(process_id, json!(dialog.id), format);
    let text = [dialog.title.as_str(), &dialog.message].join("\n").trim().to_owned();
    let (format, question) = match dialog.method.as_str() {
        "input" if dialog.title == wire::BRIDGE_CALL_TITLE => {
            let request = create_request(ResponseFormat::ToolResult);
            // Invalid surrogates are not replaced here, because the replacement could be written to a file.
            return match serde_json::from_str(&dialog.placeholder) {
                Ok(BridgeCall { tool, args }) => {
                    Some(Event::ToolCall { request, call_id: dialog.id, tool, arguments: args })
                }
                Err(error) => {
                    send_answer(process, request, Answer::from_failure(&format!("The call cannot be read: {error}.")))
                        .await;
                    None
                }
            };
        }
        "confirm" => (ResponseFormat::Consent, Question::from_consent_request(text)),
        "select" | "input" | "editor" => {
            let options: Vec<_> = dialog.options.iter().map(|label| Choice::from_label(label)).collect();
            (ResponseFormat::Text, Question { text, takes_text: options.is_empty(), options })
        }
        "notify" => return Some(Event::Notice(text)),
        "setStatus" | "setWidget" | "setTitle" | "set_editor_text" => return None,
        _ => {
            // Pi waits indefinitely for the answer to an unknown dialog.
            send_answer(process, create_request(ResponseFormat::Text), Answer::Dismissed).await;
            return None;
        }
    };
    Some(Event::Questions { request: create_request(format), id: dialog.id, questions: vec![question] })
}

/// An answer to a dialog of an earlier process is dropped.
pub(super) async fn send_answer(process: &mut PiProcess, request: PendingRequest, answer: Answer) {
    let Some((dialog_id, format)) = request.into_parts(process.get_id()) else { return };
    let mut response = json!({"type": "extension_ui_response", "id": dialog_id});
    match (format, answer) {
        (_, Answer::Tool { succeeded, text, image }) => {
            let result = json!({"succeeded": succeeded, "text": text, "image": image.as_ref().map(wire::build_image)});
            response["value"] = Value::String(result.to_string());
        }
        (_, Answer::Dismissed) => response["cancelled"] = json!(true),
        (ResponseFormat::Consent, answer) => response["confirmed"] = json!(answer.is_consent()),
        (_, Answer::Chosen(answers)) => response["value"] = json!(answers.first()),
    }
    process.send_command(response).await;
}
