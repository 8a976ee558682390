//! Storing and resuming a chat.

use std::assert_matches;

use echo_agents::{Event, HistoryPage, Query, Request, ResumeState, TurnOutcome};
use echo_chat::{Action, TurnEnding};
use serde_json::value::RawValue;

use crate::fixture::Project;

const RESUME_JSON: &str = r#"{"known only to":["the provider"]}"#;

fn create_resume_state() -> ResumeState {
    ResumeState::from_json(RawValue::from_string(RESUME_JSON.into()).unwrap())
}

async fn create_project_with_stored_chat() -> Project {
    let mut project = Project::new();
    let mut chat = project.open_chat().await;
    chat.start_turn("hello").await;
    chat.agent.emit_event(Event::ResumeState(Some(create_resume_state()))).await;
    chat.end_turn(TurnOutcome::Completed).await;
    chat.handle.close_chat().await;
    project
}

#[tokio::test]
async fn the_resume_state_reaches_the_next_agent_unchanged() {
    let mut project = create_project_with_stored_chat().await;
    let chat = project.resume_last_chat().await;
    let resume_state = chat.agent.get_config().resume_state.clone().unwrap();
    assert_eq!(resume_state.into_json().get(), RESUME_JSON);
}

#[tokio::test]
async fn a_turn_waits_for_the_history_and_can_be_stopped_meanwhile() {
    let mut project = create_project_with_stored_chat().await;
    let stored_chat = project.resume_last_chat().await.handle;
    stored_chat.close_chat().await;
    project.drop_transcript(stored_chat.get_session_id());
    let mut chat = project.resume_last_chat().await;
    assert_matches!(chat.receive_request().await, Request::Connect(_));
    let Request::Query(Query::History { reply, .. }) = chat.receive_request().await else { panic!("no history query") };

    chat.send_action(Action::from_message("stopped".into())).await;
    // This reads files, as the start of a turn does. A turn that did not wait would reach the agent meanwhile.
    chat.send_action(Action::Complete { query: String::new(), open: Vec::new(), reply: Default::default() }).await;
    chat.send_action(Action::Stop).await;
    assert_eq!(chat.wait_for_turn_end().await, TurnEnding::Stopped);

    reply.send_result(Ok(HistoryPage::default()));
    assert_eq!(chat.start_turn("sent").await.text, "sent");
}
