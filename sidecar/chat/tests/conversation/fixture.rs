//! A chat in a temporary project, with the test on both of its ends.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use echo_agents::{Answer, Event, Prompt, Request, StubAgent, StubProvider, TurnInput, TurnOutcome};
use echo_chat::{Action, ChatHandle, Dialog, Extension, OpenOptions, TurnEnding, Update};
use echo_settings::{Locations, SettingsFile};
use echo_workspace::{Environment, NoBuffers};
use tokio::{sync::mpsc, time::timeout};

const TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) struct Project {
    directory: tempfile::TempDir,
    environment: Arc<Environment>,
    provider: StubProvider,
}

pub(crate) struct TestChat {
    pub(crate) handle: ChatHandle,
    pub(crate) agent: StubAgent,
    updates: mpsc::UnboundedReceiver<Update>,
}

impl Project {
    pub(crate) fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        fs::create_dir(directory.path().join("app")).unwrap();
        let locations = Locations { state: directory.path().join("state"), sublime: directory.path().join("sublime") };
        let settings_file = SettingsFile::new(locations.get_user_settings_path(), |_| Ok(None));
        let environment = Arc::new(Environment::new(settings_file, locations, Box::new(NoBuffers)));
        Self { directory, environment, provider: StubProvider::default() }
    }

    pub(crate) fn get_path(&self, relative_path: &str) -> PathBuf {
        self.directory.path().join("app").join(relative_path)
    }

    pub(crate) async fn open_chat(&mut self) -> TestChat {
        self.open_session(None, None).await
    }

    pub(crate) async fn open_chat_with_extension(&mut self, extension: impl Extension + 'static) -> TestChat {
        self.open_session(None, Some(Arc::new(extension))).await
    }

    /// Leaves the history of `session_id` with its agent alone, as it is for a chat of an earlier release.
    pub(crate) fn drop_transcript(&self, session_id: &str) {
        let table = echo_store::SessionTable::new(self.environment.get_store());
        let mut session = table.load_session(session_id).unwrap().unwrap();
        session.state.has_transcript = false;
        table.save_session(&session).unwrap();
    }

    pub(crate) async fn resume_last_chat(&mut self) -> TestChat {
        self.open_session(Some("last".into()), None).await
    }

    async fn open_session(&mut self, resume: Option<String>, extension: Option<Arc<dyn Extension>>) -> TestChat {
        let options = OpenOptions {
            folders: vec![self.get_path("").into()],
            provider: Some(self.provider.get_provider()),
            restore: resume.is_some(),
            resume,
            extension,
            ..OpenOptions::default()
        };
        let (handle, updates) = echo_chat::open_chat(Arc::clone(&self.environment), options).await.unwrap();
        TestChat { handle, agent: self.wait_for_agent().await, updates }
    }

    pub(crate) async fn wait_for_agent(&mut self) -> StubAgent {
        timeout(TIMEOUT, self.provider.wait_for_agent()).await.unwrap()
    }
}

impl TestChat {
    pub(crate) async fn send_action(&self, action: Action) {
        self.handle.send_action(action).await.unwrap();
    }

    pub(crate) async fn receive_request(&mut self) -> Request {
        timeout(TIMEOUT, self.agent.receive_request()).await.unwrap().unwrap()
    }

    /// Sends `text`, and accepts it as the agent. Returns what the agent received.
    pub(crate) async fn start_turn(&mut self, text: &str) -> Prompt {
        self.send_action(Action::from_message(text.into())).await;
        self.accept_next_turn().await
    }

    pub(crate) async fn accept_next_turn(&mut self) -> Prompt {
        let prompt = match self.receive_request().await {
            Request::StartTurn(TurnInput::Prompt(prompt), _) => prompt,
            other => panic!("expected StartTurn, found {other:?}"),
        };
        self.agent.emit_event(Event::PromptAccepted { prompt_id: prompt.id.clone(), turn_id: prompt.id.clone() }).await;
        prompt
    }

    /// Ends the turn as the agent, and returns how the chat reports its end.
    pub(crate) async fn end_turn(&mut self, outcome: TurnOutcome) -> TurnEnding {
        self.agent.emit_event(Event::TurnEnded(outcome)).await;
        self.wait_for_turn_end().await
    }

    /// Returns whether the call succeeded, and its text.
    pub(crate) async fn receive_tool_result(&mut self) -> (bool, String) {
        match self.receive_request().await {
            Request::Answer(_, Answer::Tool { succeeded, text, .. }) => (succeeded, text),
            other => panic!("expected a tool result, found {other:?}"),
        }
    }

    /// Skips updates until `select` returns a value.
    async fn wait_for_update<T>(&mut self, select: impl Fn(Update) -> Option<T>) -> T {
        loop {
            if let Some(value) = select(timeout(TIMEOUT, self.updates.recv()).await.unwrap().unwrap()) {
                return value;
            }
        }
    }

    pub(crate) async fn wait_for_turn_end(&mut self) -> TurnEnding {
        self.wait_for_update(|update| if let Update::TurnEnded { ending } = update { Some(ending) } else { None }).await
    }

    pub(crate) async fn wait_for_dialog(&mut self) -> Dialog {
        self.wait_for_update(|update| if let Update::Dialog { dialog } = update { dialog } else { None }).await
    }

    pub(crate) async fn wait_for_returned_text(&mut self) -> String {
        self.wait_for_update(|update| if let Update::Returned { text } = update { Some(text) } else { None }).await
    }
}
