//! What every planner tool receives.

use echo_chat::{ChatHandle, Result};
use echo_workspace::{Effect, Output, ToolError};
use serde_json::Value;

use crate::{engine::Dots, registry::RunHandle, run::report::build_run_status};

pub(crate) struct Planner {
    dots: Dots,
    chat: ChatHandle,
}

impl Planner {
    pub(super) fn new(dots: Dots, chat: ChatHandle) -> Self {
        Self { dots, chat }
    }

    pub(super) fn get_dots(&self) -> &Dots {
        &self.dots
    }

    pub(super) fn get_chat(&self) -> &ChatHandle {
        &self.chat
    }

    /// `work` returns the text for the model. It does not run if `dots.enabled` was turned off after the chat opened.
    pub(super) fn create_task<'a>(&'a self, work: impl Future<Output = Result<String>> + 'a) -> Effect<'a> {
        Effect::Task(Box::pin(async move {
            let settings = self.dots.get_environment().load_settings();
            if !settings.is_ok_and(|settings| settings.dots.enabled) {
                return Err(ToolError("The user has switched background workers off (dots.enabled).".into()));
            }
            let text = work.await.map_err(|error| ToolError(error.0))?;
            Ok(Output::new(Value::Null, text, ""))
        }))
    }

    pub(super) async fn open_run(&self, run_id: &str) -> Result<RunHandle> {
        self.dots.open_run(&self.chat, run_id).await
    }

    pub(super) async fn load_workspace_fingerprint(&self) -> Result<String> {
        Ok(self.chat.load_workspace().await?.get_roots().compute_fingerprint())
    }

    /// Returns one line of JSON for the run `run_id`, or for each of this chat's runs.
    pub(super) async fn describe_runs(&self, run_id: Option<&str>) -> Result<String> {
        let mut runs = self.dots.list_runs().await?;
        runs.retain(|run| {
            run.get_session_id() == self.chat.get_session_id() && run_id.is_none_or(|id| id == run.get_id())
        });
        if runs.is_empty() {
            return Ok("This chat has no such run.".into());
        }
        Ok(runs.iter().map(|run| build_run_status(run).to_string()).collect::<Vec<_>>().join("\n"))
    }
}
