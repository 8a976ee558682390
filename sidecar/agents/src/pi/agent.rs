//! Coordinates the Pi process, its session and the running turn.

use std::path::Path;

use serde_json::{Value, json};

use super::{
    dialog,
    process::{LaunchOptions, PiProcess},
    session_file::{SessionFile, SessionState},
    settings::PiSettings,
    turn::{COMPACT_COMMAND_ID, PROMPT_COMMAND_ID, Turn},
    wire::{self, Line, Response},
};
use crate::{
    Agent, AgentConfig, AgentError, Answer, ConnectionState, ErrorKind, Event, EventSender, HistoryPage, Model,
    PendingRequest, Prompt, Query, Result, ResumeState, ThreadPage, TurnInput, TurnOptions, TurnOutcome,
};

pub(super) struct PiAgent {
    config: AgentConfig,
    events: EventSender,
    options: TurnOptions,
    session: Option<SessionState>,
    process: Option<PiProcess>,
    turn: Option<Turn>,
}

impl Agent for PiAgent {
    type Input = Result<Line>;

    async fn wait_for_input(&mut self) -> Result<Line> {
        match &mut self.process {
            Some(process) => process.receive_line().await,
            None => std::future::pending().await,
        }
    }

    async fn handle_input(&mut self, input: Result<Line>) {
        match input {
            Ok(line) => self.handle_line(line).await,
            Err(error) => self.handle_process_failure(&error).await,
        }
    }

    async fn connect_agent(&mut self, options: TurnOptions) -> Result<()> {
        self.options = options;
        self.ensure_running().await
    }

    async fn start_turn(&mut self, input: TurnInput, options: TurnOptions) -> Result<()> {
        let instructions = options.instructions.clone();
        self.connect_agent(options).await?;
        let process = self.get_process()?;
        process.write_instructions(&instructions)?;
        let (turn, command) = Turn::from_input(input);
        process.send_command(command).await;
        self.turn = Some(turn);
        Ok(())
    }

    async fn steer_turn(&mut self, prompt: Prompt) {
        if let (Some(turn), Some(process)) = (&mut self.turn, &mut self.process) {
            process.send_command(turn.build_steer_command(prompt)).await;
        }
    }

    async fn stop_turn(&mut self) {
        let Some(turn) = &mut self.turn else { return };
        turn.mark_stopping();
        match &mut self.process {
            Some(process) if turn.has_started() => process.send_command(json!({"type": "abort"})).await,
            // Before the turn has started, Pi ignores an `abort` or blocks on it.
            _ => {
                self.close_process().await;
                self.end_turn(TurnOutcome::Stopped).await;
            }
        }
    }

    async fn send_answer(&mut self, request: PendingRequest, answer: Answer) {
        if let Some(process) = &mut self.process {
            dialog::send_answer(process, request, answer).await;
        }
    }

    async fn rewind_thread(&mut self, turn_id: String) -> Result<()> {
        self.ensure_running().await?;
        let result = self.fork_session(&turn_id).await;
        self.check_process_failure(result).await
    }

    async fn fork_thread(&mut self) -> Result<Option<ResumeState>> {
        self.close_process().await;
        if let Some(session) = self.session.clone() {
            self.session = session.copy_file().await?;
        }
        Ok(self.session.as_ref().map(ResumeState::encode_state))
    }

    async fn delete_thread(&mut self) -> Result<()> {
        self.close_process().await;
        match self.session.take() {
            Some(session) => session.delete_file().await,
            None => Ok(()),
        }
    }

    async fn start_query(&mut self, query: Query) {
        match query {
            // Pi answers from memory, so these two need no task.
            Query::Models(reply) => reply.send_result(self.list_models().await),
            Query::Diagnosis(reply) => reply.send_result(self.describe_installation().await),
            Query::History { cursor, reply } => match self.session.clone() {
                Some(session) => reply.spawn_operation(async move {
                    Ok(SessionFile::read_file(session.path).await?.into_page(cursor.as_deref()))
                }),
                None => reply.send_result(Ok(HistoryPage::default())),
            },
            Query::Quota(reply) => reply.send_result(Ok(Vec::new())),
            Query::Threads(_, reply) => reply.send_result(Ok(ThreadPage::default())),
            Query::RawTurn { reply, .. } => {
                reply.send_result(Err(ErrorKind::Unsupported.with_message("Pi has no raw history.")))
            }
        }
    }

    async fn close_agent(mut self) {
        self.close_process().await;
    }
}

impl PiAgent {
    pub(super) fn new(config: AgentConfig, session: Option<SessionState>, events: EventSender) -> Self {
        Self { config, events, options: TurnOptions::default(), session, process: None, turn: None }
    }

    fn get_process(&mut self) -> Result<&mut PiProcess> {
        self.process.as_mut().ok_or_else(|| ErrorKind::Disconnected.with_message("Pi is not running."))
    }

    fn load_launch_options(&self) -> Result<LaunchOptions> {
        let settings = self.config.settings_file.load_settings()?;
        let pi_settings = PiSettings::from_settings(&settings)?;
        if !pi_settings.enabled {
            return Err(ErrorKind::Configuration.with_message("Pi is switched off. Set providers.pi.enabled to true."));
        }
        if self.session.as_ref().is_some_and(|session| session.binding != pi_settings.get_binding()) {
            return Err(AgentError::from_changed_binding());
        }
        Ok(LaunchOptions::new(pi_settings, settings.get_token_variable(), &self.options))
    }

    /// Starts Pi, or restarts it between turns if its launch options have changed.
    async fn ensure_running(&mut self) -> Result<()> {
        let launch_options = self.load_launch_options()?;
        let is_current = self.process.as_ref().is_some_and(|process| *process.get_launch_options() == launch_options);
        if is_current || self.turn.is_some() {
            return Ok(());
        }
        self.close_process().await;
        let result = self.start_process(launch_options).await;
        let state = if result.is_ok() { ConnectionState::Connected } else { ConnectionState::Offline };
        self.events.emit_event(Event::Connection(state)).await;
        result
    }

    async fn start_process(&mut self, launch_options: LaunchOptions) -> Result<()> {
        // With a missing file, Pi would start an empty session and report nothing.
        if self.session.as_ref().is_some_and(|session| !Path::new(&session.path).is_file()) {
            self.set_session(None).await;
            let notice = "Pi's session file for this chat is gone, so the agent starts afresh.";
            self.events.emit_event(Event::Notice(notice.into())).await;
        }
        let session_path = self.session.as_ref().map(|session| session.path.as_str());
        let mut process =
            PiProcess::spawn_process(launch_options, &self.config, &self.options.instructions, session_path).await?;
        self.events.emit_event(process.refresh_state().await?).await;
        process.check_active_tools()?;
        self.process = Some(process);
        Ok(())
    }

    async fn close_process(&mut self) {
        if let Some(process) = self.process.take() {
            process.close_process().await;
        }
    }

    async fn check_process_failure<T>(&mut self, result: Result<T>) -> Result<T> {
        if let Some(error) = result.as_ref().err().filter(|error| error.is_connection_loss()) {
            self.handle_process_failure(error).await;
        }
        result
    }

    async fn handle_process_failure(&mut self, error: &AgentError) {
        self.process = None;
        self.events.emit_event(Event::Connection(ConnectionState::Offline)).await;
        if self.turn.take().is_some() {
            let error = error.get_kind().with_message(format!("{error}\nThe next message starts it again."));
            self.events.emit_event(Event::TurnEnded(TurnOutcome::Failed(error))).await;
        }
    }

    async fn set_session(&mut self, session: Option<SessionState>) {
        if self.session != session {
            self.session = session;
            self.events.emit_event(Event::ResumeState(self.session.as_ref().map(ResumeState::encode_state))).await;
        }
    }

    async fn refresh_session(&mut self) {
        if let Some(process) = &self.process {
            self.set_session(process.get_session_state()).await;
        }
    }

    async fn list_models(&mut self) -> Result<Vec<Model>> {
        // Pi does not start with an unknown model, and the user needs this list to choose another. Each turn sets the
        // model again.
        if self.process.is_none() {
            self.options.model = None;
        }
        self.ensure_running().await?;
        let result = self.get_process()?.call_command(json!({"type": "get_available_models"})).await;
        let list: wire::Models = self.check_process_failure(result).await?;
        Ok(list.models.into_iter().map(Model::from).collect())
    }

    async fn describe_installation(&mut self) -> Result<String> {
        let models = self.list_models().await?;
        let description = format!("Pi at {}", self.get_process()?.get_program_path().display());
        if models.is_empty() {
            return Err(
                ErrorKind::Configuration.with_message(format!("{description} has no model. {}", wire::LOGIN_FIX))
            );
        }
        Ok(description)
    }

    /// Continues in a new session that ends before `turn_id`.
    async fn fork_session(&mut self, turn_id: &str) -> Result<()> {
        let session_file = SessionFile::read_file(self.session.clone().map_or_default(|session| session.path)).await?;
        let Some(entry_id) = session_file.find_entry_id(turn_id) else {
            return Err(ErrorKind::Rejected.with_message(format!("Cannot rewind: Pi's session has no turn {turn_id}.")));
        };
        let process = self.get_process()?;
        let fork: Value = process.call_command(json!({"type": "fork", "entryId": entry_id})).await?;
        if fork["cancelled"] == true {
            return Err(ErrorKind::Rejected.with_message("A Pi extension prevented the rewind."));
        }
        let model_event = process.refresh_state().await?;
        self.events.emit_event(model_event).await;
        self.refresh_session().await;
        Ok(())
    }

    async fn handle_line(&mut self, line: Line) {
        let Some(process) = &mut self.process else { return };
        match (line, &mut self.turn) {
            (Line::ExtensionUiRequest(dialog), _) => {
                if let Some(event) = dialog::handle_dialog(process, dialog).await {
                    self.events.emit_event(event).await;
                }
            }
            (_, None) => {}
            (Line::Response(response), _) => self.handle_response(response).await,
            (Line::AgentSettled, _) => self.finish_turn().await,
            (line, Some(turn)) => {
                let may_have_created_session = matches!(line, Line::MessageEnd { .. }) && self.session.is_none();
                let events = turn.convert_line(line, process.get_bridge_tool_names(), process.get_context_window());
                if may_have_created_session {
                    self.refresh_session().await;
                }
                self.events.emit_all(events).await;
            }
        }
    }

    async fn handle_response(&mut self, response: Response) {
        let (Some(turn), Some(command_id)) = (&mut self.turn, response.id.clone()) else { return };
        match (command_id.as_str(), response.into_result()) {
            (PROMPT_COMMAND_ID | COMPACT_COMMAND_ID, Err(error)) => self.end_turn(TurnOutcome::Failed(error)).await,
            // An extension handled the prompt, so it never becomes a message.
            (PROMPT_COMMAND_ID, Ok(data)) if data["disposition"] == "handled" => {
                if let Some(event) = turn.accept_oldest_prompt() {
                    self.events.emit_event(event).await;
                }
                self.finish_turn().await;
            }
            // A release without `disposition` also lacks `agent_settled`, so its turn would never end.
            (PROMPT_COMMAND_ID, Ok(data)) if data.get("disposition").is_none() => {
                self.close_process().await;
                let message = "This Pi is too old. Upgrade with `npm install -g @earendil-works/pi-coding-agent`.";
                self.end_turn(TurnOutcome::Failed(ErrorKind::Configuration.with_message(message))).await;
            }
            (COMPACT_COMMAND_ID, Ok(_)) => self.finish_turn().await,
            (prompt_id, Err(_)) => turn.remove_prompt(prompt_id),
            (prompt_id, Ok(data)) if data["disposition"] == "handled" => {
                self.events.emit_event(turn.accept_prompt(prompt_id.into())).await;
            }
            _ => {}
        }
    }

    /// Ends the turn with the outcome of its last model response.
    async fn finish_turn(&mut self) {
        if let Some(outcome) = self.turn.as_ref().map(Turn::get_outcome) {
            self.end_turn(outcome).await;
        }
    }

    async fn end_turn(&mut self, outcome: TurnOutcome) {
        self.refresh_session().await;
        // Pi would add a queued message to the next turn.
        if self.turn.take().is_some_and(|turn| turn.has_undelivered_prompts())
            && let Some(process) = &mut self.process
        {
            process.send_command(json!({"type": "clear_queue"})).await;
        }
        if matches!(&outcome, TurnOutcome::Failed(error) if error.get_kind() == ErrorKind::NotLoggedIn) {
            self.close_process().await;
        }
        self.events.emit_event(Event::TurnEnded(outcome)).await;
    }
}
