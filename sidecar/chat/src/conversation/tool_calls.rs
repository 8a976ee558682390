//! The tool calls of one turn. Each runs once, on its own thread, after the earlier calls that it depends on.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use echo_agents::{AgentHandle, Answer, PendingRequest, Request};
use echo_workspace::{
    Approval, Call, CallContext, Decision, Journal, Output, PolicyEnforcer, Task, ToolError, ToolRegistry, ToolRunner,
    truncate_end,
};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tokio::{
    sync::{oneshot, watch},
    task::JoinSet,
};

use crate::{
    api::{
        command::{CallKey, ChatCommand},
        handle::ChatHandle,
    },
    recording::UpdateSender,
    view::{Entry, ToolState},
};

const MAX_OPEN_CALLS: usize = 64;
pub(super) const MAX_CALLS_PER_TURN: usize = 5000;
/// Repeating a read is harmless, so only this many results of reads are cached.
const MAX_CACHED_READS: usize = 16;
const MAX_ACTIVITY_BYTES: usize = 400;

pub(super) struct ToolCalls {
    turn_number: u32,
    /// In order of arrival.
    open_calls: Vec<OpenCall>,
    /// A call that is repeated after a reconnect is answered from here.
    cached_answers: HashMap<CallKey, Answer>,
    cached_read_keys: VecDeque<CallKey>,
    /// The description of each unfinished action of the agent's own tools, by entry id.
    activities: HashMap<String, String>,
    /// The description and the result of each call that ended after its turn was cancelled.
    late_results: Vec<(String, String)>,
    call_count: usize,
    has_requested_changes: bool,
    is_cancelled: watch::Sender<bool>,
    threads: JoinSet<()>,
    updates: UpdateSender,
}

pub(super) struct IncomingCall {
    pub(super) request: PendingRequest,
    pub(super) call_id: String,
    pub(super) tool: String,
    pub(super) arguments: Value,
}

struct OpenCall {
    key: CallKey,
    entry_id: String,
    call: Arc<Call>,
    /// One for each time that the agent sent the call.
    requests: Vec<PendingRequest>,
    is_running: bool,
}

impl ToolCalls {
    pub(super) fn new(turn_number: u32, updates: UpdateSender) -> Self {
        Self {
            turn_number,
            open_calls: Vec::new(),
            cached_answers: HashMap::new(),
            cached_read_keys: VecDeque::new(),
            activities: HashMap::new(),
            late_results: Vec::new(),
            call_count: 0,
            has_requested_changes: false,
            is_cancelled: watch::Sender::new(false),
            threads: JoinSet::new(),
            updates,
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.open_calls.is_empty()
    }

    pub(super) fn is_over_limit(&self) -> bool {
        self.call_count > MAX_CALLS_PER_TURN
    }

    pub(super) fn is_cancelled(&self) -> bool {
        *self.is_cancelled.borrow()
    }

    pub(super) fn has_requested_changes(&self) -> bool {
        self.has_requested_changes
    }

    /// Adds the call, or answers it at once if it is a repeat, is invalid or exceeds a limit.
    pub(super) fn add_call(&mut self, agent: &AgentHandle, incoming: IncomingCall, tools: &ToolRegistry) {
        let IncomingCall { request, call_id, tool, arguments } = incoming;
        let key: CallKey = Sha256::digest(format!("{call_id}\0{tool}\0{arguments}")).into();
        if let Some(answer) = self.cached_answers.get(&key) {
            return agent.send_request(Request::Answer(request, answer.clone()));
        }
        self.call_count += 1;
        if self.is_over_limit() {
            return reject_call(agent, request, "Too many calls in one turn.");
        }
        if let Some(open_call) = self.open_calls.iter_mut().find(|open_call| open_call.key == key) {
            return open_call.requests.push(request);
        }
        if self.open_calls.len() >= MAX_OPEN_CALLS {
            return reject_call(
                agent,
                request,
                &format!("At most {MAX_OPEN_CALLS} calls may be open at once. Try again."),
            );
        }
        let entry_id = format!("{}/call-{}", self.turn_number, self.call_count);
        match tools.parse_call(&tool, &arguments) {
            Ok(call) => {
                self.has_requested_changes |= call.may_change_files();
                self.show_call(entry_id.clone(), ToolState::Running, call.get_description().into(), String::new());
                let call = Arc::new(call);
                self.open_calls.push(OpenCall { key, entry_id, call, requests: vec![request], is_running: false });
            }
            Err(error) => {
                reject_call(agent, request, &error.0);
                self.show_call(entry_id, ToolState::Failed, tool, error.0);
            }
        }
    }

    /// Starts each call that depends on no earlier open call. Each one ends with a `ChatCommand::CallEnded`.
    pub(super) fn start_ready_calls(&mut self, chat: &ChatHandle, enforcer: &Arc<PolicyEnforcer>, journal: &Journal) {
        while self.threads.try_join_next().is_some() {}
        for index in 0..self.open_calls.len() {
            let (earlier_calls, [open_call, ..]) = self.open_calls.split_at_mut(index) else { break };
            if open_call.is_running || earlier_calls.iter().any(|earlier| open_call.call.depends_on(&earlier.call)) {
                continue;
            }
            open_call.is_running = true;
            let mut context = ChatCallContext {
                chat: chat.clone(),
                key: open_call.key,
                entry_id: open_call.entry_id.clone(),
                is_cancelled: self.is_cancelled.subscribe(),
                result: None,
            };
            let enforcer = Arc::clone(enforcer);
            let journal = journal.clone();
            let call = Arc::clone(&open_call.call);
            self.threads.spawn_blocking(move || {
                let result = ToolRunner::new(&enforcer, Some(&journal), &context).run_call(&call);
                context.set_result(result);
            });
        }
    }

    /// Sends `result` to the agent and the transcript. Returns the call's description if it changed files.
    pub(super) fn finish_call(
        &mut self,
        agent: &AgentHandle,
        key: CallKey,
        result: echo_workspace::Result<Output>,
    ) -> Option<String> {
        let index = self.open_calls.iter().position(|open_call| open_call.key == key)?;
        let OpenCall { entry_id, call, requests, .. } = self.open_calls.remove(index);
        let has_changed_files = result.is_ok() && call.is_file_change();
        let (answer, state, detail) = match result {
            Ok(Output { text, summary, image, has_failed, .. }) => {
                let state = if has_failed { ToolState::Failed } else { ToolState::Done };
                (Answer::Tool { succeeded: true, text, image }, state, summary)
            }
            Err(error) => (create_failure_answer(&error), ToolState::Failed, error.0),
        };
        if let Answer::Tool { text, .. } = &answer
            && self.is_cancelled()
            && !call.is_read_only()
        {
            self.late_results.push((call.get_description().into(), text.clone()));
        }
        for request in requests {
            agent.send_request(Request::Answer(request, answer.clone()));
        }
        self.cached_answers.insert(key, answer);
        if call.is_read_only() {
            self.cached_read_keys.push_back(key);
        }
        if self.cached_read_keys.len() > MAX_CACHED_READS
            && let Some(oldest_key) = self.cached_read_keys.pop_front()
        {
            self.cached_answers.remove(&oldest_key);
        }
        self.show_call(entry_id, state, call.get_description().into(), detail);
        has_changed_files.then(|| call.get_description().into())
    }

    /// The agent has ended the turn by then, so it drops these results.
    pub(super) fn take_late_results(&mut self) -> Vec<(String, String)> {
        std::mem::take(&mut self.late_results)
    }

    /// Open calls then end by themselves, at their next check for cancellation.
    pub(super) fn cancel_calls(&mut self) {
        self.is_cancelled.send_replace(true);
    }

    /// Stops waiting for calls that do not return, as when the editor hangs in a save.
    pub(super) fn abandon_open_calls(&mut self, agent: &AgentHandle) {
        while let Some(open_call) = self.open_calls.first() {
            // Listing the turn's changes would wait for the editor too.
            self.has_requested_changes = false;
            let error = ToolError("It did not return, and may still take effect.".into());
            self.finish_call(agent, open_call.key, Err(error));
        }
    }

    /// Shows an action of the agent's own tools. `succeeded` is `None` while it runs.
    pub(super) fn update_activity(&mut self, entry_id: String, description: String, succeeded: Option<bool>) {
        if self.activities.remove(&entry_id).is_none() {
            self.call_count += 1;
        }
        if self.is_over_limit() {
            return;
        }
        let state = match succeeded {
            Some(true) => ToolState::Done,
            Some(false) => ToolState::Failed,
            None => {
                self.activities.insert(entry_id.clone(), truncate_end(&description, MAX_ACTIVITY_BYTES).into());
                ToolState::Running
            }
        };
        self.show_call(entry_id, state, description, String::new());
    }

    pub(super) fn fail_unfinished_activities(&mut self) {
        for (entry_id, description) in std::mem::take(&mut self.activities) {
            self.show_call(entry_id, ToolState::Failed, description, "not finished".into());
        }
    }

    pub(super) async fn join_threads(&mut self) {
        while self.threads.join_next().await.is_some() {}
    }

    fn show_call(&self, entry_id: String, state: ToolState, description: String, detail: String) {
        self.updates.show_entry(Entry::Tool { id: entry_id, state, description, detail });
    }
}

pub(super) fn reject_call(agent: &AgentHandle, request: PendingRequest, reason: &str) {
    agent.send_request(Request::Answer(request, create_failure_answer(&ToolError(reason.into()))));
}

fn create_interrupted_error() -> ToolError {
    ToolError("The call was cut short.".into())
}

fn create_failure_answer(error: &ToolError) -> Answer {
    Answer::Tool { succeeded: false, text: error.format_for_model(), image: None }
}

/// Connects a running call to its chat. It sends the result when dropped, so that a panic also ends the call.
struct ChatCallContext {
    chat: ChatHandle,
    key: CallKey,
    entry_id: String,
    is_cancelled: watch::Receiver<bool>,
    result: Option<echo_workspace::Result<Output>>,
}

impl ChatCallContext {
    fn set_result(&mut self, result: echo_workspace::Result<Output>) {
        self.result = Some(result);
    }
}

impl Drop for ChatCallContext {
    fn drop(&mut self) {
        let result = self.result.take().unwrap_or_else(|| Err(create_interrupted_error()));
        self.chat.send_command(ChatCommand::CallEnded { key: self.key, result });
    }
}

impl CallContext for ChatCallContext {
    fn wait_for_task(&self, task: Task) -> echo_workspace::Result<Output> {
        let mut is_cancelled = self.is_cancelled.clone();
        tokio::runtime::Handle::current().block_on(async {
            tokio::select! {
                result = task => result,
                _ = is_cancelled.wait_for(|is_cancelled| *is_cancelled) => Err(create_interrupted_error()),
            }
        })
    }

    fn request_approval(&self, approval: &Approval) -> Decision {
        let (reply, decision) = oneshot::channel();
        self.chat.send_command(ChatCommand::RequestApproval(approval.clone(), reply));
        let decision = decision.blocking_recv().unwrap_or(Decision::Reject(String::new()));
        if !matches!(decision, Decision::Reject(_)) {
            self.chat.send_command(ChatCommand::CallApproved(self.entry_id.clone()));
        }
        decision
    }

    fn show_output(&self, text: &str) {
        self.chat.send_command(ChatCommand::ShowEntry(Entry::Output { id: self.entry_id.clone(), text: text.into() }));
    }

    fn is_cancelled(&self) -> bool {
        *self.is_cancelled.borrow()
    }
}
