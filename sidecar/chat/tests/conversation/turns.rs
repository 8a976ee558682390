//! Starting, steering and stopping turns. No typed text is lost.

use std::assert_matches;

use echo_agents::{ErrorKind, Event, Request, TurnOutcome};
use echo_chat::{Action, TurnEnding};

use crate::fixture::Project;

#[tokio::test]
async fn a_queued_message_starts_the_next_turn() {
    let mut project = Project::new();
    let mut chat = project.open_chat().await;
    chat.start_turn("first").await;
    chat.send_action(Action::Send { text: "second".into(), queue: true, focus: None }).await;
    assert_eq!(chat.end_turn(TurnOutcome::Completed).await, TurnEnding::Completed);
    assert_eq!(chat.accept_next_turn().await.text, "second");
}

#[tokio::test]
async fn a_steering_message_that_was_not_accepted_starts_the_next_turn() {
    let mut project = Project::new();
    let mut chat = project.open_chat().await;
    chat.start_turn("first").await;
    chat.send_action(Action::from_message("too late".into())).await;
    assert_matches!(chat.receive_request().await, Request::Steer(prompt) if prompt.text == "too late");
    chat.end_turn(TurnOutcome::Completed).await;
    assert_eq!(chat.accept_next_turn().await.text, "too late");
}

#[tokio::test]
async fn a_message_whose_turn_fails_to_start_returns_to_the_prompt() {
    let mut project = Project::new();
    let mut chat = project.open_chat().await;
    chat.send_action(Action::from_message("hello".into())).await;
    assert_matches!(chat.receive_request().await, Request::StartTurn(..));
    chat.agent
        .emit_event(Event::TurnEnded(TurnOutcome::Failed(ErrorKind::Unreachable.with_message("No server."))))
        .await;
    assert_eq!(chat.wait_for_returned_text().await, "hello");
    assert_eq!(chat.wait_for_turn_end().await, TurnEnding::Failed);
}

#[tokio::test]
async fn a_turn_that_completes_after_stop_counts_as_stopped() {
    let mut project = Project::new();
    let mut chat = project.open_chat().await;
    chat.start_turn("first").await;
    chat.send_action(Action::Stop).await;
    assert_matches!(chat.receive_request().await, Request::Stop);
    assert_eq!(chat.end_turn(TurnOutcome::Completed).await, TurnEnding::Stopped);
}

#[tokio::test]
async fn a_second_stop_replaces_an_agent_that_does_not_respond() {
    let mut project = Project::new();
    let mut chat = project.open_chat().await;
    chat.start_turn("first").await;
    chat.send_action(Action::Stop).await;
    chat.send_action(Action::Stop).await;
    assert_eq!(chat.wait_for_turn_end().await, TurnEnding::Stopped);
    chat.agent = project.wait_for_agent().await;
    assert_matches!(chat.receive_request().await, Request::Connect(_));
}
