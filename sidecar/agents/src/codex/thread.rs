//! A chat's thread on the server: its stored state, and the requests that read or change it.

use std::time::Duration;

use echo_tool_api::ToolSet;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    connection::{Connection, REQUIREMENTS_METHOD},
    restrictions::{
        build_thread_config, check_managed_config, describe_disabled_mcp_servers, has_direct_namespaces_key,
    },
    settings::{BaseInstructions, CodexSettings, ServerTool},
    thread_state::{StoredAccess, ThreadState, compute_digest},
    turn::Turn,
    wire::{self, TurnStatus},
};
use crate::{
    AgentConfig, ErrorKind, Event, EventSender, PastMessage, PastTurn, Prompt, Result, ResumeState, TurnOptions,
};

/// The server stores them with the thread, so they are sent only when it starts.
const BASE_INSTRUCTIONS: &str = include_str!("base_instructions.md");
/// The `cwd` of echo's threads starts with this. It hides local paths from the server, and need not exist.
pub(super) const THREAD_DIRECTORY_PREFIX: &str = "/echo/";
/// A thread's previous private server locks it until that server has exited, which may take 10 s.
const THREAD_LOCK_TIMEOUT: Duration = Duration::from_secs(11);
const THREAD_LOCK_POLL_INTERVAL: Duration = Duration::from_millis(100);
const ORPHAN_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How far back a running turn is searched for, since other clients may have added turns during a disconnect.
const MAX_LATER_TURNS: usize = 20;
/// For a model that the server does not list.
const FALLBACK_EFFORT: &str = "medium";

pub(super) struct Thread {
    /// `None` until a thread has been started.
    state: Option<ThreadState>,
    /// The state that was last sent to the chat.
    reported_state: Option<ThreadState>,
    /// `None` unless the thread is loaded on the current connection.
    loaded: Option<LoadedThread>,
    /// The newest turn that is known to have ended. It distinguishes a new turn after a lost response.
    last_ended_turn_id: Option<String>,
    base_instructions_trial: BaseInstructionsTrial,
    events: EventSender,
}

/// Some logins accept only Codex's own base instructions, which shows in the first turn of a thread.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BaseInstructionsTrial {
    Inactive,
    /// The thread has echo's, and no turn has ended yet.
    Running,
    Refused,
}

struct LoadedThread {
    model: String,
    /// The user's choice when the thread was loaded. It determines which tools are deferred.
    requested_model: Option<String>,
    /// The effort that the server would use if a turn named none.
    effort: Option<String>,
    server_config: wire::Config,
    server_tools: Vec<ServerTool>,
    /// Whether it was loaded without a turn's full instructions, or during a turn, when the server ignores settings.
    is_provisional: bool,
}

/// What a thread is started, resumed or forked with.
pub(super) struct OpenContext<'a> {
    pub(super) connection: &'a mut Connection,
    pub(super) config: &'a AgentConfig,
    pub(super) settings: CodexSettings,
    pub(super) options: &'a TurnOptions,
    pub(super) turn: Option<&'a Turn>,
}

impl Thread {
    pub(super) fn new(state: Option<ThreadState>, events: EventSender) -> Self {
        Self {
            reported_state: state.clone(),
            state,
            loaded: None,
            last_ended_turn_id: None,
            base_instructions_trial: BaseInstructionsTrial::Inactive,
            events,
        }
    }

    pub(super) fn get_id(&self) -> Option<&str> {
        Some(&self.state.as_ref()?.thread_id)
    }

    pub(super) fn get_binding(&self) -> Option<&str> {
        Some(&self.state.as_ref()?.binding)
    }

    /// Whether another client created the thread.
    pub(super) fn is_adopted(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.adopted_access.is_some())
    }

    /// Whether echo started a turn and did not observe its end.
    pub(super) fn has_unfinished_turn(&self) -> bool {
        self.state.as_ref().is_some_and(|state| state.is_running)
    }

    pub(super) fn is_last_ended_turn(&self, turn_id: &str) -> bool {
        self.last_ended_turn_id.as_deref() == Some(turn_id)
    }

    pub(super) fn allows_mcp(&self) -> bool {
        self.loaded.as_ref().is_some_and(|loaded| loaded.server_tools.contains(&ServerTool::Mcp))
    }

    pub(super) fn is_loaded(&self) -> bool {
        self.loaded.is_some()
    }

    pub(super) fn mark_unloaded(&mut self) {
        self.loaded = None;
    }

    pub(super) fn encode_state(&self) -> Option<ResumeState> {
        self.state.as_ref().map(ResumeState::encode_state)
    }

    async fn report_state(&mut self) {
        if self.reported_state != self.state {
            self.reported_state.clone_from(&self.state);
            self.events.emit_event(Event::ResumeState(self.encode_state())).await;
        }
    }

    /// The server applies a new configuration only to a thread that has no subscriber.
    pub(super) async fn unload_if_outdated(
        &mut self,
        connection: &mut Connection,
        settings: &CodexSettings,
        options: &TurnOptions,
    ) -> Result<()> {
        let is_outdated = |loaded: &mut LoadedThread| {
            loaded.is_provisional
                || loaded.server_tools != settings.server_tools
                || loaded.requested_model != options.model
        };
        if self.loaded.take_if(is_outdated).is_some() {
            connection.call_method::<IgnoredAny>("thread/unsubscribe", json!({"threadId": self.get_id()})).await?;
        }
        Ok(())
    }

    pub(super) async fn start_thread(&mut self, context: OpenContext<'_>) -> Result<()> {
        let mut params = json!({
            "cwd": format!("{THREAD_DIRECTORY_PREFIX}{}", context.config.workspace_fingerprint),
            "environments": [],
            "model": context.options.model,
        });
        if context.settings.base_instructions == BaseInstructions::Echo
            && self.base_instructions_trial != BaseInstructionsTrial::Refused
        {
            params["baseInstructions"] = json!(BASE_INSTRUCTIONS);
            self.base_instructions_trial = BaseInstructionsTrial::Running;
        }
        let binding = context.settings.compute_binding();
        let instructions_digest = compute_digest(&context.options.instructions);
        let thread_id = self.open_thread("thread/start", params, context).await?.thread.id;
        self.state = Some(ThreadState { binding, thread_id, instructions_digest, ..ThreadState::default() });
        Ok(())
    }

    /// Returns the newest turn, without its items.
    pub(super) async fn resume_thread(&mut self, context: OpenContext<'_>) -> Result<Option<wire::Turn>> {
        let page = json!({"limit": 1, "itemsView": "notLoaded"});
        let params = json!({"threadId": self.get_id(), "excludeTurns": true, "initialTurnsPage": page});
        let response = self.open_thread("thread/resume", params, context).await?;
        Ok(response.initial_turns_page.and_then(|page| page.data.into_iter().next()))
    }

    /// The server stores none of the restrictions, so a start, a resume and a fork each send all of them.
    async fn open_thread(&mut self, method: &str, mut params: Value, context: OpenContext<'_>) -> Result<wire::Opened> {
        let OpenContext { connection, config, settings, options, turn } = context;
        let server_tools = settings.server_tools;
        params["sandbox"] = json!("read-only");
        params["approvalPolicy"] = if server_tools.contains(&ServerTool::Mcp) {
            json!({"granular": {"mcp_elicitations": true, "rules": false, "sandbox_approval": false}})
        } else {
            json!("never")
        };
        let server: wire::ConfigEnvelope = connection.call_method("config/read", json!({})).await?;
        let managed: wire::RequirementsEnvelope = connection.call_method(REQUIREMENTS_METHOD, Value::Null).await?;
        let model = options.model.as_ref().or(server.config.model.as_ref());
        let can_defer = can_defer_tools(connection, model).await?;
        let is_deferred = |set: &ToolSet| can_defer && set.is_deferred;
        if method == "thread/start" {
            params["dynamicTools"] =
                config.tool_sets.iter().map(|set| wire::build_namespace(set, is_deferred(set))).collect();
        }
        let direct_namespaces: Vec<_> =
            config.tool_sets.iter().filter(|set| !is_deferred(set)).map(|set| set.namespace).collect();
        params["config"] = build_thread_config(connection, &server.config, &server_tools, &direct_namespaces);
        if self.is_adopted() {
            params["config"]["features.shell_tool"] = json!(true);
        } else {
            params["developerInstructions"] = json!(options.instructions);
        }
        check_managed_config(&params["config"], &server, managed.requirements.as_ref())?;

        let response = call_when_unlocked(connection, method, params).await?;
        if method == "thread/start"
            && let Some(notice) = describe_disabled_mcp_servers(&server.config, &server_tools)
        {
            self.events.emit_event(Event::Notice(notice)).await;
        }
        // An adopted thread receives its sandbox with each turn.
        if response.sandbox.kind != "readOnly" && !self.is_adopted() {
            let message = "Another client has this thread open with wider rights. Close it there first.";
            return Err(ErrorKind::Configuration.with_message(message));
        }
        if let (None, Some(state)) = (turn, &mut self.state) {
            state.is_amended = true;
        }
        self.loaded = Some(LoadedThread {
            model: response.model.clone(),
            requested_model: options.model.clone(),
            effort: response.reasoning_effort.clone(),
            server_config: server.config,
            server_tools,
            is_provisional: !turn.is_some_and(Turn::is_unsent) && method != "thread/start",
        });
        Ok(response)
    }

    /// Discards the state of a thread that the server does not have. Returns whether it had completed turns.
    pub(super) async fn discard_state(&mut self) -> bool {
        let had_history = self.last_ended_turn_id.is_some() || !self.has_unfinished_turn();
        self.state = None;
        self.report_state().await;
        had_history
    }

    /// Discards a new thread whose base instructions were refused, so that the next one starts with Codex's own. Returns
    /// false, and does nothing, if the thread has history or already has Codex's.
    pub(super) async fn discard_refused_thread(&mut self) -> bool {
        if self.base_instructions_trial != BaseInstructionsTrial::Running {
            return false;
        }
        self.base_instructions_trial = BaseInstructionsTrial::Refused;
        self.mark_unloaded();
        self.discard_state().await;
        true
    }

    /// The server ignores new instructions on a resume, so changed instructions are added to the conversation.
    pub(super) async fn refresh_instructions(&mut self, connection: &mut Connection, instructions: &str) -> Result<()> {
        let digest = compute_digest(instructions);
        if self.is_adopted() || self.state.as_ref().is_none_or(|state| state.instructions_digest == digest) {
            return Ok(());
        }
        let text = format!("These instructions replace the earlier ones from echo.\n\n{instructions}");
        self.inject_message(connection, &text).await?;
        if let Some(state) = &mut self.state {
            state.instructions_digest = digest;
            state.is_amended = true;
        }
        Ok(())
    }

    /// A compaction or a rewind removes injected messages, so amended instructions have to be sent again.
    pub(super) fn invalidate_amendments(&mut self) {
        if let Some(state) = self.state.as_mut().filter(|state| state.is_amended) {
            state.instructions_digest.clear();
        }
    }

    async fn inject_message(&self, connection: &mut Connection, text: &str) -> Result<()> {
        let item = json!({"type": "message", "role": "developer", "content": [{"type": "input_text", "text": text}]});
        let params = json!({"threadId": self.get_id(), "items": [item]});
        connection.call_method::<IgnoredAny>("thread/inject_items", params).await?;
        Ok(())
    }

    /// The user's choice, or else a default. `None` would not reset the effort, because the server keeps the last one.
    pub(super) async fn choose_effort(
        &self,
        connection: &mut Connection,
        options: &TurnOptions,
    ) -> Result<Option<String>> {
        let Some(loaded) = &self.loaded else { return Ok(None) };
        if options.effort.is_some() || loaded.effort.is_none() {
            return Ok(options.effort.clone());
        }
        let model = options.model.as_ref().unwrap_or(&loaded.model);
        if self.is_adopted() && *model == loaded.model {
            return Ok(loaded.effort.clone());
        }
        let config = &loaded.server_config;
        if config.effort.is_some() && model == config.model.as_ref().unwrap_or(&loaded.model) {
            return Ok(config.effort.clone());
        }
        let listed_model = find_listed_model(connection, model).await?;
        Ok(Some(listed_model.map_or(FALLBACK_EFFORT.into(), |listed| listed.default_reasoning_effort)))
    }

    /// The id of a compaction's turn arrives later, in `turn/started`.
    pub(super) async fn start_compaction(&mut self, connection: &mut Connection) -> Result<()> {
        if let Some(state) = &mut self.state {
            state.is_running = true;
        }
        connection.call_method::<IgnoredAny>("thread/compact/start", json!({"threadId": self.get_id()})).await?;
        Ok(())
    }

    /// Returns the id of the new turn.
    pub(super) async fn start_turn(
        &mut self,
        connection: &mut Connection,
        prompt: &Prompt,
        options: &TurnOptions,
        effort: Option<String>,
    ) -> Result<String> {
        let (Some(loaded), Some(state)) = (&mut self.loaded, &mut self.state) else {
            return Err(ErrorKind::ThreadNotLoaded.with_message("Cannot start a turn: the thread is not loaded."));
        };
        let model = options.model.clone().unwrap_or_else(|| loaded.model.clone());
        loaded.effort.clone_from(&effort);
        let mut params = json!({
            "threadId": state.thread_id,
            "input": wire::build_input(prompt),
            "clientUserMessageId": prompt.id,
            "model": model,
            "effort": effort,
        });
        if loaded.server_config.summary.is_none() {
            // Current models send no reasoning text unless a summary is requested.
            params["summary"] = json!("auto");
        }
        if let Some(access) = state.adopted_access {
            params["approvalPolicy"] = json!("never");
            params["sandboxPolicy"] = build_sandbox_policy(access);
        } else {
            // A resume or a fork resets this and restores the server's shell, so every turn sends it.
            params["environments"] = json!([]);
        }
        // The server keeps the mode between turns, so leaving plan mode has to be sent too.
        if options.is_planning || state.is_planning {
            params["collaborationMode"] = json!({
                "mode": if options.is_planning { "plan" } else { "default" },
                "settings": {"model": model, "reasoning_effort": effort, "developer_instructions": null},
            });
        }
        state.is_planning |= options.is_planning;
        state.is_running = true;
        self.report_state().await;
        self.events.emit_event(Event::Model { name: model, effort }).await;
        let response: wire::TurnEnvelope = connection.call_method("turn/start", params).await?;
        Ok(response.turn.id)
    }

    /// Records the mode of a turn that the server has confirmed.
    pub(super) fn set_planning(&mut self, is_planning: bool) {
        if let Some(state) = &mut self.state {
            state.is_planning = is_planning;
        }
    }

    /// Does not wait for the response, because the oldest supported server sends none if the turn has just ended.
    pub(super) async fn interrupt_turn(&self, connection: &mut Connection, turn_id: &str) {
        connection.send_request("turn/interrupt", json!({"threadId": self.get_id(), "turnId": turn_id})).await;
    }

    /// Records that no turn is running, and that `newest_turn_id` was the last one.
    pub(super) async fn mark_idle(&mut self, newest_turn_id: Option<String>) {
        if newest_turn_id.is_some() && self.base_instructions_trial == BaseInstructionsTrial::Running {
            self.base_instructions_trial = BaseInstructionsTrial::Inactive;
        }
        self.last_ended_turn_id = newest_turn_id;
        if let Some(state) = &mut self.state {
            state.is_running = false;
        }
        self.report_state().await;
    }

    /// Interrupts a turn that an earlier process left running, since no one could approve its tool calls.
    pub(super) async fn stop_orphaned_turn(
        &mut self,
        connection: &mut Connection,
        mut newest_turn: Option<wire::Turn>,
    ) -> Result<()> {
        let deadline = Instant::now() + connection.get_settings().request_timeout;
        while let Some(running_turn) = newest_turn.take_if(|turn| turn.status == TurnStatus::InProgress) {
            if !self.has_unfinished_turn() || Instant::now() > deadline {
                let message = "Another client is running a turn in this chat. Wait for it to end.";
                return Err(ErrorKind::Rejected.with_message(message));
            }
            self.interrupt_turn(connection, &running_turn.id).await;
            sleep(ORPHAN_POLL_INTERVAL).await;
            newest_turn = self.read_turn(connection, None, "notLoaded").await?.data.pop();
        }
        if self.has_unfinished_turn() {
            self.invalidate_amendments();
        }
        self.mark_idle(newest_turn.map(|turn| turn.id)).await;
        Ok(())
    }

    /// Searches the newest `MAX_LATER_TURNS` turns for `turn_id`.
    pub(super) async fn find_turn(
        &self,
        connection: &mut Connection,
        turn_id: &str,
        view: &str,
    ) -> Result<Option<wire::Turn>> {
        let mut cursor = None;
        for _ in 0..MAX_LATER_TURNS {
            let mut page = self.read_turn(connection, cursor.as_deref(), view).await?;
            let matching_turn = page.data.pop().filter(|turn| turn.id == turn_id);
            cursor = page.next_cursor;
            if matching_turn.is_some() || cursor.is_none() {
                return Ok(matching_turn);
            }
        }
        Ok(None)
    }

    /// Reads the turn before `cursor`, or the newest turn.
    async fn read_turn(
        &self,
        connection: &mut Connection,
        cursor: Option<&str>,
        view: &str,
    ) -> Result<wire::Page<wire::Turn>> {
        let params = wire::build_turn_list_params(self.get_id().unwrap_or_default(), cursor, 1, view);
        connection.call_method("thread/turns/list", params).await
    }

    /// Removes `turn_id` and all later turns. The oldest supported server fails with `ErrorKind::Unsupported`.
    pub(super) async fn revert_turns(&mut self, turn_id: &str, context: OpenContext<'_>) -> Result<()> {
        self.invalidate_amendments();
        let params = json!({"threadId": self.get_id(), "beforeTurnId": turn_id});
        let Err(error) = context.connection.call_method::<IgnoredAny>("thread/revert", params.clone()).await else {
            return Ok(());
        };
        if !error.is_rejection() || error.get_kind() == ErrorKind::Unsupported {
            return Err(error);
        }
        // A thread that an older release created can only be forked.
        self.open_fork(params, context).await
    }

    /// Continues in a copy of the whole thread.
    pub(super) async fn fork_thread(&mut self, context: OpenContext<'_>) -> Result<()> {
        self.open_fork(json!({"threadId": self.get_id()}), context).await
    }

    /// Continues in the fork that `params` describe.
    async fn open_fork(&mut self, mut params: Value, context: OpenContext<'_>) -> Result<()> {
        params["excludeTurns"] = json!(true);
        let fork = self.open_thread("thread/fork", params, context).await?;
        if let Some(state) = &mut self.state {
            state.thread_id = fork.thread.id;
        }
        Ok(())
    }

    /// Removes the newest `turn_count` turns, on the oldest supported server.
    pub(super) async fn roll_back_turns(&self, connection: &mut Connection, turn_count: usize) -> Result<()> {
        connection
            .call_method::<IgnoredAny>("thread/rollback", json!({"threadId": self.get_id(), "numTurns": turn_count}))
            .await?;
        Ok(())
    }

    /// A rollback counts the model's context in user messages, so it leaves some there if a turn was steered.
    pub(super) async fn retract_steered_prompts(
        &self,
        connection: &mut Connection,
        removed_turns: &[PastTurn],
    ) -> Result<()> {
        let mut prompts = Vec::new();
        for message in removed_turns.iter().flat_map(|turn| &turn.messages) {
            if let PastMessage::User { text, .. } = message {
                prompts.push(text);
            }
        }
        if prompts.len() <= removed_turns.len() {
            return Ok(());
        }
        let first_prompt = crate::service_error::truncate_message(prompts[0]);
        let notice =
            format!("The user withdrew their message {first_prompt:?}. Disregard it and all that followed it.");
        self.inject_message(connection, &notice).await
    }

    pub(super) async fn finish_rewind(&mut self, connection: &mut Connection) -> Result<()> {
        self.report_state().await;
        self.last_ended_turn_id = self.read_turn(connection, None, "notLoaded").await?.data.pop().map(|turn| turn.id);
        Ok(())
    }
}

async fn find_listed_model(connection: &mut Connection, model: &str) -> Result<Option<wire::Model>> {
    let params = json!({"includeHidden": true, "limit": 1000});
    let models: wire::Page<wire::Model> = connection.call_method("model/list", params).await?;
    Ok(models.data.into_iter().find(|listed| listed.model == model))
}

/// A model that the server does not list has no way to find a deferred tool. The direct namespaces make it visible again
/// after a switch to such a model, so a server without that key defers nothing. `model` is `None` for the default one.
async fn can_defer_tools(connection: &mut Connection, model: Option<&String>) -> Result<bool> {
    match model {
        _ if !has_direct_namespaces_key(connection) => Ok(false),
        Some(model) => Ok(find_listed_model(connection, model).await?.is_some()),
        None => Ok(true),
    }
}

async fn call_when_unlocked(connection: &mut Connection, method: &str, params: Value) -> Result<wire::Opened> {
    let deadline = Instant::now() + THREAD_LOCK_TIMEOUT;
    loop {
        let result = connection.call_method(method, params.clone()).await;
        let is_locked = result.as_ref().is_err_and(|error| error.get_kind() == ErrorKind::ThreadLocked);
        if !is_locked || !connection.is_private() || Instant::now() >= deadline {
            return result;
        }
        sleep(THREAD_LOCK_POLL_INTERVAL).await;
    }
}

fn build_sandbox_policy(access: StoredAccess) -> Value {
    match access {
        StoredAccess::Read => json!({"type": "readOnly", "networkAccess": false}),
        StoredAccess::Write => json!({
            "type": "workspaceWrite",
            "networkAccess": false,
            "excludeSlashTmp": true,
            "excludeTmpdirEnvVar": true,
        }),
    }
}
