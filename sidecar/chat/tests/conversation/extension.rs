//! A tool from outside the workspace crate runs under the same rules as any other.

use std::{assert_matches, path::PathBuf};

use echo_agents::Request;
use echo_chat::{Action, BoxFuture, ChatHandle, Extension};
use echo_workspace::{Effect, Output, Tool, ToolGroup, ToolRegistry};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::fixture::{Project, TestChat};

/// Its tool returns this path.
struct PathExtension(PathBuf);

#[derive(Deserialize, JsonSchema)]
struct PathTool {
    asks_user: bool,
}

impl Tool<(PathBuf, ChatHandle)> for PathTool {
    const NAME: &str = "get_path";

    fn get_effect<'a>(&'a self, (path, chat): &'a (PathBuf, ChatHandle)) -> Effect<'a> {
        Effect::Task(Box::pin(async move {
            if self.asks_user {
                chat.request_consent("Continue?", "").await;
            }
            Ok(Output::new(Value::Null, path.display().to_string(), ""))
        }))
    }
}

impl Extension for PathExtension {
    fn register_tools(&self, registry: &mut ToolRegistry, chat: ChatHandle) {
        registry.add_group(ToolGroup::new("test", "", (self.0.clone(), chat)).add_tool::<PathTool>());
    }

    fn close_session(&self, _session_id: &str) -> BoxFuture<()> {
        Box::pin(async {})
    }
}

async fn call_path_tool(project: &mut Project, is_planning: bool, asks_user: bool) -> TestChat {
    let mut chat = project.open_chat_with_extension(PathExtension(project.get_path("a.txt"))).await;
    chat.send_action(Action::SetPlanning { on: is_planning }).await;
    chat.start_turn("go").await;
    chat.agent.call_tool("call-1", "get_path", json!({"asks_user": asks_user})).await;
    chat
}

#[tokio::test]
async fn local_paths_in_a_tasks_result_are_redacted() {
    let mut project = Project::new();
    let mut chat = call_path_tool(&mut project, false, false).await;
    assert_eq!(chat.receive_tool_result().await, (true, "root-1:a.txt".into()));
}

#[tokio::test]
async fn plan_mode_refuses_a_task() {
    let mut project = Project::new();
    let mut chat = call_path_tool(&mut project, true, false).await;
    assert_matches!(chat.receive_tool_result().await, (false, text) if text.contains("Plan mode is on"));
}

#[tokio::test]
async fn stop_cancels_a_task_that_waits_for_the_user() {
    let mut project = Project::new();
    let mut chat = call_path_tool(&mut project, false, true).await;
    chat.wait_for_dialog().await;
    chat.send_action(Action::Stop).await;
    assert_matches!(chat.receive_request().await, Request::Stop);
    assert_eq!(chat.receive_tool_result().await, (false, "FAILED: The call was cut short.".into()));
}
