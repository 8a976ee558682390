//! The server's requests, and echo's responses. Every client of a thread receives each request, and the first response
//! wins.

use serde_json::{Value, json};

use super::{
    connection::Connection,
    wire::{self, Envelope, ServerRequest, TOOL_CALL_METHOD},
};
use crate::{
    Answer, Choice, Event, PendingRequest, Question, ResponseFormat, ToolSet, service_error::truncate_message,
};

const METHOD_NOT_FOUND_CODE: i64 = -32601;
/// This request is for the client that supplied the server's login.
const LOGIN_REFRESH_METHOD: &str = "account/chatgptAuthTokens/refresh";

/// What determines how a request is handled.
pub(super) struct RequestContext<'a> {
    pub(super) tool_sets: &'a [ToolSet],
    pub(super) is_for_current_turn: bool,
    pub(super) is_adopted_thread: bool,
    pub(super) allows_mcp: bool,
}

/// Returns the event for the chat, if any. A request that the chat will not answer is answered here.
pub(super) async fn handle_server_request(
    connection: &mut Connection,
    request_id: &Value,
    message: &Envelope,
    context: RequestContext<'_>,
) -> Option<Event> {
    // Even an error response would take the request away from the client that it is meant for.
    if message.has_method(LOGIN_REFRESH_METHOD) || context.is_adopted_thread && !context.is_for_current_turn {
        return None;
    }
    if !context.is_for_current_turn {
        reject_request(connection, request_id, message, "The turn has ended, so nothing was done.").await;
        return None;
    }
    let size = message.get_params_size();
    let max_size = connection.get_settings().max_message_bytes;
    if size > max_size {
        let reason = format!("The call has {size} bytes; the limit is {max_size} (max_message_bytes).");
        reject_request(connection, request_id, message, &format!("{reason} Split it into smaller calls.")).await;
        return Some(Event::Notice(format!("A tool call was refused. {reason}")));
    }

    let connection_id = connection.get_id();
    let create_request = |format| PendingRequest::new(connection_id, request_id.clone(), format);
    let create_questions_event =
        |format, questions| Event::Questions { request: create_request(format), id: request_id.to_string(), questions };
    let reason = match ServerRequest::from_envelope(message) {
        Ok(ServerRequest::ToolCall(call)) => {
            return Some(Event::ToolCall {
                request: create_request(ResponseFormat::ToolResult),
                // Only a request that is sent again after a reconnect has the same JSON-RPC id.
                call_id: format!("{request_id}:{}", call.call_id),
                tool: qualify_tool_name(call.namespace, call.tool, context.tool_sets),
                arguments: call.arguments,
            });
        }
        Ok(ServerRequest::UserInput(input)) => {
            let (question_ids, questions) = input.questions.into_iter().map(convert_question).unzip();
            return Some(create_questions_event(ResponseFormat::Answers(question_ids), questions));
        }
        Ok(ServerRequest::Elicitation(elicitation)) if context.allows_mcp => {
            if let Some(text) = elicitation.into_consent_text() {
                return Some(create_questions_event(
                    ResponseFormat::Consent,
                    vec![Question::from_consent_request(text)],
                ));
            }
            send_answer(connection, create_request(ResponseFormat::Consent), Answer::Dismissed).await;
            let notice = "An MCP server asked for a form, which echo cannot show. It was declined.";
            return Some(Event::Notice(notice.into()));
        }
        Ok(_) => "echo does not grant this request.".into(),
        Err(error) => format!("The call cannot be read: {}.", truncate_message(&error.to_string())),
    };
    reject_request(connection, request_id, message, &reason).await;
    None
}

/// An answer to a request of an earlier connection is dropped, because the server sends that request again.
pub(super) async fn send_answer(connection: &mut Connection, request: PendingRequest, answer: Answer) {
    if let Some((request_id, format)) = request.into_parts(connection.get_id()) {
        connection.send_json(json!({"id": request_id, "result": build_result(format, answer)})).await;
    }
}

async fn reject_request(connection: &mut Connection, request_id: &Value, message: &Envelope, reason: &str) {
    let response = if message.has_method(TOOL_CALL_METHOD) {
        // The model would not see the message of a JSON-RPC error.
        json!({"id": request_id, "result": build_result(ResponseFormat::ToolResult, Answer::from_failure(reason))})
    } else {
        // The server treats an error as a denial, whatever the request was.
        json!({"id": request_id, "error": {"code": METHOD_NOT_FOUND_CODE, "message": reason}})
    };
    connection.send_json(response).await;
}

/// Prefixes a tool from an unknown namespace, so that it cannot match one of echo's tools.
fn qualify_tool_name(namespace: Option<String>, tool: String, tool_sets: &[ToolSet]) -> String {
    match namespace {
        Some(namespace) if tool_sets.iter().all(|set| set.namespace != namespace) => format!("{namespace}.{tool}"),
        _ => tool,
    }
}

/// Returns the id of `question` and its conversion.
fn convert_question(question: wire::InputQuestion) -> (String, Question) {
    let convert_option = |option: wire::InputOption| Choice { label: option.label, description: option.description };
    let options: Vec<_> = question.options.into_iter().flatten().map(convert_option).collect();
    let takes_text = question.is_other || options.is_empty();
    (question.id, Question { text: question.question, takes_text, options })
}

fn build_result(format: ResponseFormat, answer: Answer) -> Value {
    match (format, answer) {
        (_, Answer::Tool { succeeded, text, image }) => {
            let mut items = vec![json!({"type": "inputText", "text": text})];
            if let Some(image) = image {
                items.push(json!({"type": "inputImage", "imageUrl": wire::build_data_url(&image)}));
            }
            json!({"success": succeeded, "contentItems": items})
        }
        (ResponseFormat::Answers(question_ids), Answer::Chosen(answers)) => {
            let entries = question_ids.into_iter().zip(answers).map(|(id, answer)| (id, json!({"answers": [answer]})));
            json!({"answers": Value::Object(entries.collect())})
        }
        (ResponseFormat::Answers(_), _) => json!({"answers": {}}),
        (_, answer) if answer.is_consent() => json!({"action": "accept", "content": {}}),
        _ => json!({"action": "decline"}),
    }
}
