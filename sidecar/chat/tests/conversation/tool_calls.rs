//! Tool calls and their approvals.

use std::{assert_matches, fs};

use echo_agents::{Request, TurnOutcome};
use echo_chat::{Action, ApprovalDecision};
use serde_json::json;

use crate::fixture::{Project, TestChat};

async fn request_file_creation(chat: &TestChat) {
    chat.agent.call_tool("call-1", "create", json!({"path": "a.txt", "content": "text\n"})).await;
}

async fn decide_next_dialog(chat: &mut TestChat, decision: ApprovalDecision, note: &str) {
    let ids = chat.wait_for_dialog().await.sections.iter().map(|section| section.id).collect();
    chat.send_action(Action::Decide { ids, decision, note: note.into(), rejected_files: Vec::new() }).await;
}

#[tokio::test]
async fn a_repeated_call_gets_the_first_result_and_does_not_run_again() {
    let mut project = Project::new();
    let mut chat = project.open_chat().await;
    chat.start_turn("create it").await;
    request_file_creation(&chat).await;
    decide_next_dialog(&mut chat, ApprovalDecision::Approve, "").await;
    let first_result = chat.receive_tool_result().await;
    fs::remove_file(project.get_path("a.txt")).unwrap();

    request_file_creation(&chat).await;
    assert_eq!(chat.receive_tool_result().await, first_result);
    assert!(!project.get_path("a.txt").exists());
}

#[tokio::test]
async fn a_rejection_sends_the_note_and_changes_nothing() {
    let mut project = Project::new();
    let mut chat = project.open_chat().await;
    chat.start_turn("create it").await;
    request_file_creation(&chat).await;
    decide_next_dialog(&mut chat, ApprovalDecision::Reject, "use b.txt").await;
    assert_matches!(chat.receive_tool_result().await, (false, text) if text.contains("use b.txt"));
    assert!(!project.get_path("a.txt").exists());
}

#[tokio::test]
async fn stop_fails_a_call_that_waits_for_approval() {
    let mut project = Project::new();
    let mut chat = project.open_chat().await;
    chat.start_turn("create it").await;
    request_file_creation(&chat).await;
    chat.wait_for_dialog().await;
    chat.send_action(Action::Stop).await;
    assert_matches!(chat.receive_request().await, Request::Stop);
    assert_matches!(chat.receive_tool_result().await, (false, _));
    assert!(!project.get_path("a.txt").exists());
}

#[tokio::test]
async fn a_call_after_the_end_of_its_turn_is_refused() {
    let mut project = Project::new();
    let mut chat = project.open_chat().await;
    chat.start_turn("hello").await;
    chat.end_turn(TurnOutcome::Completed).await;
    request_file_creation(&chat).await;
    assert_eq!(chat.receive_tool_result().await, (false, "FAILED: The turn has ended.".into()));
}
