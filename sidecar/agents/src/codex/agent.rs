//! Coordinates the connection, the thread and the turn, so that a turn is neither lost nor repeated by a reconnect.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::{
    connection::ConnectionEvent,
    history::HistoryReader,
    queries::{Caller, QueryClient, QueryRequest},
    reconnector::Reconnector,
    server_requests::{self, RequestContext},
    settings::{CodexSettings, SERVER_KEY, ServerTool},
    thread::{OpenContext, Thread},
    thread_state::ThreadState,
    turn::{Delivery, Turn},
    warnings::WarningFilter,
    wire::{self, Envelope, Item, Notification, TurnStatus},
};
use crate::{
    Agent, AgentConfig, AgentError, Answer, ConnectionState, ErrorKind, Event, EventSender, HistoryPage,
    PendingRequest, Prompt, Query, Result, ResumeState, TurnInput, TurnOptions, TurnOutcome,
    service_error::truncate_message,
};

/// The size of the fields around a prompt in the server's messages.
const PROMPT_OVERHEAD_BYTES: usize = 1024;

pub(super) struct CodexAgent {
    config: AgentConfig,
    events: EventSender,
    options: TurnOptions,
    reconnector: Reconnector,
    thread: Thread,
    turn: Option<Turn>,
    warning_filter: WarningFilter,
    history_reader: HistoryReader,
    query_client: QueryClient,
    query_requests: mpsc::UnboundedReceiver<QueryRequest>,
}

pub(super) enum Input {
    Connection(Result<ConnectionEvent>),
    RetryDue,
    Query(QueryRequest),
}

impl Agent for CodexAgent {
    type Input = Input;

    async fn wait_for_input(&mut self) -> Input {
        tokio::select! {
            Some(request) = self.query_requests.recv() => Input::Query(request),
            event = self.reconnector.wait_for_event() => event.map_or(Input::RetryDue, Input::Connection),
        }
    }

    async fn handle_input(&mut self, input: Input) {
        let result = match input {
            Input::Connection(Ok(event)) => self.handle_connection_event(event).await,
            Input::Connection(Err(error)) => Err(error),
            Input::RetryDue => self.synchronize_with_server().await,
            Input::Query(request) => return self.forward_query(request).await,
        };
        if let Err(error) = result {
            self.handle_disconnect(&error).await;
        }
    }

    async fn connect_agent(&mut self, options: TurnOptions) -> Result<()> {
        if self.turn.is_none() {
            self.options = options;
        }
        self.reconnector = Reconnector::default();
        self.history_reader = HistoryReader::default();
        match self.synchronize_with_server().await {
            Err(error) if error.is_connection_loss() || self.turn.is_some() => self.handle_disconnect(&error).await,
            result => result?,
        }
        self.check_login()
    }

    async fn start_turn(&mut self, input: TurnInput, options: TurnOptions) -> Result<()> {
        match &input {
            TurnInput::Prompt(prompt) => self.check_prompt_size(prompt)?,
            TurnInput::Compact if self.thread.get_id().is_none() => {
                return Err(ErrorKind::Rejected.with_message("There is nothing to compact yet."));
            }
            TurnInput::Compact => {}
        }
        // A private server that started without a login ignores a later `codex login`.
        if self.check_login().is_err() {
            self.reconnector.close_connection().await;
        }
        self.reconnector.reset_attempt_count();
        self.options = options;
        self.turn = Some(Turn::new(input));
        let mut result = self.synchronize_with_server().await;
        if result.as_ref().is_err_and(|error| error.get_kind() == ErrorKind::ThreadNotLoaded) {
            self.thread.mark_unloaded();
            self.set_turn_delivery(Delivery::Unsent);
            result = self.synchronize_with_server().await;
        }
        let Err(error) = result else { return Ok(()) };
        if error.is_connection_loss() {
            self.handle_disconnect(&error).await;
            return Ok(());
        }
        self.turn = None;
        if !self.reconnector.is_connected() || self.check_login().is_err() {
            self.events.emit_event(Event::Connection(ConnectionState::Offline)).await;
        }
        Err(error)
    }

    async fn steer_turn(&mut self, prompt: Prompt) {
        // An undelivered message starts the next turn, which reports the error and returns the message to the user.
        if self.check_prompt_size(&prompt).is_err() {
            return;
        }
        let Some(turn) = &mut self.turn else { return };
        let Ok(connection) = self.reconnector.get_connection() else {
            turn.queue_prompt(prompt);
            return self.reconnector.schedule_immediate_retry();
        };
        let params = json!({
            "threadId": self.thread.get_id(),
            "expectedTurnId": turn.get_id(),
            "input": wire::build_input(&prompt),
            "clientUserMessageId": prompt.id,
        });
        // The response does not prove delivery. The message is delivered when it appears as an item.
        connection.send_request("turn/steer", params).await;
    }

    async fn stop_turn(&mut self) {
        let Some(turn) = &mut self.turn else { return };
        turn.mark_stopping();
        if self.reconnector.is_connected() {
            return self.interrupt_turn().await;
        }
        if !turn.is_unsent() && turn.get_id().is_none() {
            let notice = "The message may have reached the server. Reconnect and check before you send it again.";
            self.events.emit_event(Event::Notice(notice.into())).await;
        }
        // The thread's state still has an unfinished turn, so the next connection interrupts it.
        self.turn = None;
        self.events.emit_event(Event::TurnEnded(TurnOutcome::Stopped)).await;
    }

    async fn send_answer(&mut self, request: PendingRequest, answer: Answer) {
        if let Ok(connection) = self.reconnector.get_connection() {
            server_requests::send_answer(connection, request, answer).await;
        }
    }

    async fn rewind_thread(&mut self, turn_id: String) -> Result<()> {
        let result = self.remove_turns(&turn_id).await;
        self.check_connection_loss(result).await
    }

    async fn fork_thread(&mut self) -> Result<Option<ResumeState>> {
        if self.thread.get_id().is_some() {
            self.ensure_connected().await?;
            let (thread, context) = self.borrow_thread()?;
            thread.fork_thread(context).await?;
        }
        Ok(self.thread.encode_state())
    }

    async fn delete_thread(&mut self) -> Result<()> {
        let Some(thread_id) = self.thread.get_id().map(str::to_owned) else { return Ok(()) };
        self.call_method::<IgnoredAny>("thread/delete", json!({"threadId": thread_id})).await?;
        Ok(())
    }

    async fn start_query(&mut self, query: Query) {
        let mut client = self.query_client.clone();
        match query {
            Query::Models(reply) => reply.spawn_operation(client.list_models()),
            Query::Quota(reply) => reply.spawn_operation(client.read_quota()),
            Query::Threads(query, reply) => reply.spawn_operation(client.list_threads(query)),
            Query::RawTurn { thread_id, cursor, reply } => {
                reply.spawn_operation(client.read_raw_turn(thread_id, cursor))
            }
            Query::History { cursor, reply } => {
                let Some(thread_id) = self.thread.get_id().map(str::to_owned) else {
                    return reply.send_result(Ok(HistoryPage::default()));
                };
                let reader = self.history_reader.clone();
                reply.spawn_operation(async move { reader.read_page(&mut client, &thread_id, cursor).await });
            }
            Query::Diagnosis(reply) => reply.send_result(self.describe_server().await),
        }
    }

    async fn close_agent(mut self) {
        self.reconnector.close_connection().await;
    }
}

/// For the reads of a rewind, which runs in the agent's own task.
impl Caller for CodexAgent {
    async fn call_once<T: DeserializeOwned + Send>(&mut self, method: &'static str, params: Value) -> Result<T> {
        let result = match self.ensure_connected().await {
            Ok(()) => self.reconnector.get_connection()?.call_method(method, params).await,
            Err(error) => Err(error),
        };
        self.check_connection_loss(result).await
    }
}

impl CodexAgent {
    pub(super) fn new(config: AgentConfig, thread_state: Option<ThreadState>, events: EventSender) -> Self {
        let (query_client, query_requests) = QueryClient::create_channel();
        Self {
            config,
            options: TurnOptions::default(),
            reconnector: Reconnector::default(),
            thread: Thread::new(thread_state, events.clone()),
            turn: None,
            warning_filter: WarningFilter::default(),
            history_reader: HistoryReader::default(),
            query_client,
            query_requests,
            events,
        }
    }

    /// Fails if the current settings do not lead to the thread's server.
    fn load_settings(&self) -> Result<CodexSettings> {
        let settings = self.config.settings_file.load_settings()?;
        match self.thread.get_binding() {
            Some(binding) => CodexSettings::for_binding(&settings, binding),
            None => CodexSettings::from_settings(&settings),
        }
    }

    fn check_login(&self) -> Result<()> {
        self.reconnector.get_login_error().cloned().map_or(Ok(()), Err)
    }

    /// The server repeats a prompt in a notification and in the history, and both have to fit `max_message_bytes`.
    fn check_prompt_size(&self, prompt: &Prompt) -> Result<()> {
        let size = wire::build_input(prompt).to_string().len() + PROMPT_OVERHEAD_BYTES;
        let max_size = self.load_settings()?.app_server.max_message_bytes;
        if size > max_size {
            return Err(ErrorKind::Rejected.with_message(format!(
                "The message and its attachments take {size} bytes; the limit is {max_size}. Shorten it, remove an \
                 image, or raise {SERVER_KEY}.max_message_bytes."
            )));
        }
        Ok(())
    }

    async fn describe_server(&mut self) -> Result<String> {
        self.ensure_connected().await?;
        self.check_login()?;
        Ok(self.reconnector.get_connection()?.describe_server())
    }

    async fn forward_query(&mut self, request: QueryRequest) {
        let result = self.ensure_connected().await;
        match self.check_connection_loss(result).await.and_then(|()| self.reconnector.get_connection()) {
            Ok(connection) => connection.send_query(request.method, request.params, request.response).await,
            Err(error) => {
                request.response.send(Err(error)).ok();
            }
        }
    }

    // Connecting and recovering.

    /// Connects if necessary, loads the thread if a turn needs it, and sends a turn that is unsent.
    async fn synchronize_with_server(&mut self) -> Result<()> {
        let settings = self.load_settings()?;
        let has_unsent_turn = self.turn.as_ref().is_some_and(Turn::is_unsent);
        let can_run_programs = self.thread.is_adopted() || settings.server_tools.contains(&ServerTool::Mcp);
        match self.reconnector.get_connection() {
            Ok(connection) if connection.is_reusable(&settings.app_server, can_run_programs) => {
                if has_unsent_turn {
                    self.thread.unload_if_outdated(connection, &settings, &self.options).await?;
                }
            }
            _ => {
                self.thread.mark_unloaded();
                self.reconnector.open_connection(&settings, &self.config, can_run_programs).await?;
            }
        }
        if has_unsent_turn {
            self.check_login()?;
        }
        if self.turn.is_some() || self.thread.has_unfinished_turn() {
            self.load_thread().await?;
        }
        let is_usable = self.check_login().is_ok() || self.turn.is_some();
        let state = if is_usable { ConnectionState::Connected } else { ConnectionState::Offline };
        self.events.emit_event(Event::Connection(state)).await;
        if self.turn.as_ref().is_some_and(Turn::is_unsent) {
            self.submit_turn().await?;
        }
        Ok(())
    }

    /// [`Self::synchronize_with_server`] for a query or a rewind. If it fails, the scheduled retries continue.
    async fn ensure_connected(&mut self) -> Result<()> {
        let was_reconnecting = self.reconnector.is_retry_scheduled() || self.turn.is_some();
        let result = self.synchronize_with_server().await;
        if let Err(error) = &result
            && !error.is_connection_loss()
            && was_reconnecting
            && !self.reconnector.is_connected()
        {
            self.handle_disconnect(error).await;
        }
        result
    }

    async fn check_connection_loss<T>(&mut self, result: Result<T>) -> Result<T> {
        if let Some(error) = result.as_ref().err().filter(|error| error.is_connection_loss()) {
            self.handle_disconnect(error).await;
        }
        result
    }

    /// Schedules the next attempt to connect, or reports why there will be none.
    async fn handle_disconnect(&mut self, error: &AgentError) {
        tracing::info!(%error, "the connection to Codex ended");
        self.reconnector.abort_connection(error);
        self.thread.mark_unloaded();
        let is_permanent =
            error.is_rejection() || matches!(error.get_kind(), ErrorKind::Configuration | ErrorKind::NotLoggedIn);
        if !is_permanent
            && let Ok(settings) = self.config.settings_file.load_settings()
            && let Ok(codex_settings) = CodexSettings::from_settings(&settings)
            && self.reconnector.schedule_retry(&codex_settings.app_server)
        {
            return self.events.emit_event(Event::Connection(ConnectionState::Reconnecting)).await;
        }
        match &self.turn {
            // The server may still be running the turn, so it stays open.
            Some(turn) if !turn.is_unsent() && !error.is_rejection() => {
                let message = format!("{error} Send a message or reconnect to try again.");
                self.events.emit_event(Event::Error(ErrorKind::Disconnected.with_message(message))).await;
            }
            Some(_) => {
                self.turn = None;
                self.events.emit_event(Event::TurnEnded(TurnOutcome::Failed(error.clone()))).await;
            }
            None if is_permanent => self.events.emit_event(Event::Error(error.clone())).await,
            None => {}
        }
        self.events.emit_event(Event::Connection(ConnectionState::Offline)).await;
    }

    fn borrow_thread(&mut self) -> Result<(&mut Thread, OpenContext<'_>)> {
        let context = OpenContext {
            settings: self.load_settings()?,
            connection: self.reconnector.get_connection()?,
            config: &self.config,
            options: &self.options,
            turn: self.turn.as_ref(),
        };
        Ok((&mut self.thread, context))
    }

    /// Resumes the thread. If there is none, starts one for the turn.
    async fn load_thread(&mut self) -> Result<()> {
        if self.thread.is_loaded() {
            return Ok(());
        }
        if self.thread.get_id().is_some() {
            let (thread, context) = self.borrow_thread()?;
            match thread.resume_thread(context).await {
                Ok(newest_turn) => {
                    return self.reconcile_turn(newest_turn).await.inspect_err(|_| self.thread.mark_unloaded());
                }
                Err(error) if error.get_kind() == ErrorKind::ThreadNotFound => self.handle_missing_thread().await?,
                Err(error) => return Err(error),
            }
        }
        if self.turn.is_some() {
            let (thread, context) = self.borrow_thread()?;
            thread.start_thread(context).await?;
        }
        Ok(())
    }

    /// The server has no record of the thread: its first turn never arrived, or its history was deleted.
    async fn handle_missing_thread(&mut self) -> Result<()> {
        let had_history = self.thread.discard_state().await;
        if self.turn.as_ref().and_then(Turn::get_id).is_some() {
            let message = "The server lost this chat. The next message starts it afresh.";
            return Err(ErrorKind::Rejected.with_message(message));
        }
        if had_history {
            let notice = "The server no longer has this chat's history, so the agent starts afresh.";
            self.events.emit_event(Event::Notice(notice.into())).await;
        }
        self.set_turn_delivery(Delivery::Unsent);
        Ok(())
    }

    /// After a resume, determines whether the server has the turn, and recovers the events that were missed.
    async fn reconcile_turn(&mut self, newest_turn: Option<wire::Turn>) -> Result<()> {
        let Some(turn) = self.turn.as_mut().filter(|turn| !turn.is_unsent()) else {
            return self.thread.stop_orphaned_turn(self.reconnector.get_connection()?, newest_turn).await;
        };
        // Any turn after the last ended one is assumed to be this one, because sending a prompt twice is worse.
        let new_turn_id = newest_turn.map(|turn| turn.id).filter(|id| !self.thread.is_last_ended_turn(id));
        let Some(turn_id) = turn.get_id().map(str::to_owned).or(new_turn_id) else {
            turn.set_delivery(Delivery::Unsent);
            return Ok(());
        };
        turn.mark_gap();
        self.confirm_turn(turn_id.clone()).await;

        let Some(turn) = &mut self.turn else { return Ok(()) };
        let result = self.thread.find_turn(self.reconnector.get_connection()?, &turn_id, turn.get_history_view()).await;
        if result.as_ref().is_err_and(|error| error.get_kind() == ErrorKind::TooLarge) {
            turn.mark_too_large();
        }
        let Some(server_turn) = result? else {
            return Err(ErrorKind::Rejected.with_message("The server lost this turn. Send a message to go on."));
        };
        if turn.get_prompt().is_none() || server_turn.items.iter().any(Item::is_compaction) {
            self.thread.invalidate_amendments();
        }
        self.events.emit_all(turn.recover_events(&server_turn)).await;
        if server_turn.status != TurnStatus::InProgress {
            self.finish_turn(server_turn).await;
        } else if turn.is_stopping() {
            self.interrupt_turn().await;
        } else {
            for prompt in turn.take_queued_prompts() {
                self.steer_turn(prompt).await;
            }
        }
        Ok(())
    }

    // The steps of a turn.

    fn set_turn_delivery(&mut self, delivery: Delivery) {
        if let Some(turn) = &mut self.turn {
            turn.set_delivery(delivery);
        }
    }

    async fn submit_turn(&mut self) -> Result<()> {
        let Some(turn) = &mut self.turn else { return Ok(()) };
        let connection = self.reconnector.get_connection()?;
        self.thread.refresh_instructions(connection, &self.options.instructions).await?;
        let effort = self.thread.choose_effort(connection, &self.options).await?;
        turn.set_delivery(Delivery::Sent);
        let Some(prompt) = turn.get_prompt() else { return self.thread.start_compaction(connection).await };
        let turn_id = self.thread.start_turn(connection, prompt, &self.options, effort).await?;
        self.confirm_turn(turn_id).await;
        Ok(())
    }

    async fn confirm_turn(&mut self, turn_id: String) {
        let Some(turn) = self.turn.as_mut().filter(|turn| turn.get_id().is_none()) else { return };
        turn.set_delivery(Delivery::Confirmed { turn_id: turn_id.clone() });
        if let Some(prompt) = turn.get_prompt() {
            self.thread.set_planning(self.options.is_planning);
            self.events.emit_event(Event::PromptAccepted { prompt_id: prompt.id.clone(), turn_id }).await;
        }
        if turn.is_stopping() {
            self.interrupt_turn().await;
        }
    }

    async fn interrupt_turn(&mut self) {
        if let Some(turn_id) = self.turn.as_ref().and_then(Turn::get_id)
            && let Ok(connection) = self.reconnector.get_connection()
        {
            self.thread.interrupt_turn(connection, turn_id).await;
        }
    }

    async fn retry_with_codex_instructions(&mut self) -> Result<()> {
        let notice = "The model service refused echo's base instructions, so this chat uses Codex's own. To skip the \
                      attempt, set providers.codex.base_instructions to \"codex\".";
        self.events.emit_event(Event::Notice(notice.into())).await;
        self.set_turn_delivery(Delivery::Unsent);
        self.synchronize_with_server().await
    }

    async fn finish_turn(&mut self, server_turn: wire::Turn) {
        let Some(turn) = self.turn.take() else { return };
        self.thread.mark_idle(Some(server_turn.id.clone())).await;
        let login_fix = self.reconnector.get_connection().map_or("", |connection| connection.describe_login_fix());
        let outcome = turn.into_outcome(server_turn, login_fix);
        if let TurnOutcome::Failed(error) = &outcome
            && error.get_kind() == ErrorKind::NotLoggedIn
        {
            self.reconnector.set_login_error(error.clone());
        }
        self.events.emit_event(Event::TurnEnded(outcome)).await;
        if let Ok(connection) = self.reconnector.get_connection() {
            connection.request_quota().await;
        }
    }

    async fn remove_turns(&mut self, turn_id: &str) -> Result<()> {
        self.ensure_connected().await?;
        self.load_thread().await?;
        let (thread, context) = self.borrow_thread()?;
        match thread.revert_turns(turn_id, context).await {
            Err(error) if error.get_kind() == ErrorKind::Unsupported => self.roll_back_turns(turn_id).await?,
            result => result?,
        }
        self.thread.finish_rewind(self.reconnector.get_connection()?).await
    }

    /// The oldest supported server rewinds by a turn count.
    async fn roll_back_turns(&mut self, turn_id: &str) -> Result<()> {
        let thread_id = self.thread.get_id().unwrap_or_default().to_owned();
        let removed_turns = self.history_reader.clone().read_turns_since(self, &thread_id, turn_id).await?;
        // A response over the size limit may have replaced the connection.
        self.load_thread().await?;
        match self.thread.roll_back_turns(self.reconnector.get_connection()?, removed_turns.len()).await {
            // This was a success, because only a success is answered with the whole remaining thread.
            Err(error) if error.get_kind() == ErrorKind::TooLarge => {
                self.handle_disconnect(&error).await;
                self.ensure_connected().await?;
                self.load_thread().await?;
            }
            result => result?,
        }
        self.thread.retract_steered_prompts(self.reconnector.get_connection()?, &removed_turns).await
    }

    // Messages from the server. It is not trusted: only those about the running turn have any effect.

    async fn handle_connection_event(&mut self, event: ConnectionEvent) -> Result<()> {
        let connection = self.reconnector.get_connection()?;
        let message = match event {
            ConnectionEvent::Message(message) => message,
            ConnectionEvent::PingDue => return connection.send_ping().await,
            ConnectionEvent::QueryTimedOut(error) if self.turn.is_none() => return Err(error),
            // Closing the connection would end a private server, and with it the turn.
            ConnectionEvent::QueryTimedOut(error) => {
                connection.fail_oldest_query(ErrorKind::Unreachable.with_message(error.to_string()));
                return Ok(());
            }
        };
        if message.method.is_none() {
            if let Some(windows) = connection.route_response(message) {
                self.events.emit_event(Event::Quota(windows)).await;
            }
            return Ok(());
        }
        let wire::Address { thread_id, turn_id } = message.parse_params().unwrap_or_default();
        let has_thread_id = thread_id.is_some();
        if has_thread_id && thread_id.as_deref() != self.thread.get_id() {
            return Ok(());
        }
        let running_turn_id = self.turn.as_ref().and_then(Turn::get_id);
        let is_for_current_turn = has_thread_id && running_turn_id.is_some() && running_turn_id == turn_id.as_deref();
        let is_adopted_thread = self.thread.is_adopted();
        if let Some(request_id) = &message.id {
            let allows_mcp = self.thread.allows_mcp();
            let context = RequestContext {
                tool_sets: &self.config.tool_sets,
                is_for_current_turn,
                is_adopted_thread,
                allows_mcp,
            };
            if let Some(event) = server_requests::handle_server_request(connection, request_id, &message, context).await
            {
                self.events.emit_event(event).await;
            }
            return Ok(());
        }
        let notification = parse_notification(&message);
        if let Some(notice) = self.warning_filter.filter_notification(&notification, is_adopted_thread) {
            self.events.emit_event(notice).await;
        }
        if has_thread_id {
            self.handle_thread_notification(notification, is_for_current_turn).await?;
        }
        Ok(())
    }

    async fn handle_thread_notification(
        &mut self,
        notification: Notification,
        is_for_current_turn: bool,
    ) -> Result<()> {
        let Some(turn) = &mut self.turn else {
            if matches!(notification, Notification::ThreadClosed(_)) {
                self.thread.mark_unloaded();
            }
            return Ok(());
        };
        match notification {
            // This is the only source of the turn id of a compaction.
            Notification::TurnStarted(envelope) if turn.get_prompt().is_none() => {
                self.confirm_turn(envelope.turn.id).await
            }
            Notification::TurnCompleted(envelope) if turn.get_id() == Some(&envelope.turn.id) => {
                let is_refused = envelope.turn.error.as_ref().is_some_and(wire::TurnError::is_instructions_refusal);
                if is_refused && !turn.is_stopping() && self.thread.discard_refused_thread().await {
                    return self.retry_with_codex_instructions().await;
                }
                self.finish_turn(envelope.turn).await;
            }
            Notification::McpStatus(wire::McpStatus { error: Some(error) }) => {
                self.events.emit_event(Event::Notice(truncate_message(&error))).await;
            }
            Notification::RequestResolved(wire::Resolved { request_id }) => {
                self.events.emit_event(Event::QuestionsWithdrawn { id: request_id.to_string() }).await;
            }
            notification if is_for_current_turn => self.handle_turn_progress(notification).await?,
            _ => {}
        }
        Ok(())
    }

    async fn handle_turn_progress(&mut self, notification: Notification) -> Result<()> {
        let Some(turn) = &mut self.turn else { return Ok(()) };
        let is_item_completed = matches!(notification, Notification::ItemCompleted(_));
        if matches!(&notification, Notification::ItemCompleted(envelope) if envelope.item.is_compaction()) {
            self.thread.invalidate_amendments();
        }
        self.events.emit_all(turn.convert_notification(notification)).await;
        if turn.is_over_text_limit() {
            self.interrupt_turn().await;
            self.turn = None;
            // The next turn then resumes the thread, which waits for the end of this one.
            self.thread.mark_unloaded();
            let error = ErrorKind::Rejected.with_message("The turn was stopped: its text passed the limit of 16 MiB.");
            self.events.emit_event(Event::TurnEnded(TurnOutcome::Failed(error))).await;
            return Ok(());
        }
        if !is_item_completed {
            return Ok(());
        }
        // A completed item shows that the connection works.
        self.reconnector.reset_attempt_count();
        // After a compaction, observed or missed, the rest of the turn still needs the current instructions.
        if turn.get_prompt().is_some() {
            let connection = self.reconnector.get_connection()?;
            match self.thread.refresh_instructions(connection, &self.options.instructions).await {
                Err(error) if error.is_connection_loss() => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}

fn parse_notification(message: &Envelope) -> Notification {
    Notification::from_envelope(message).unwrap_or_else(|error| {
        tracing::warn!(method = message.method, category = ?error.classify(), "cannot parse a notification");
        Notification::Other
    })
}
