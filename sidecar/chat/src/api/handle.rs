//! How every other task reaches a chat. Commands take effect in the order in which they are sent.

use std::{path::PathBuf, sync::Arc};

use echo_agents::{Model, Query, QuotaWindow, Request};
use echo_workspace::{
    Approval, ApprovalKind, Decision, Import, Journal, UndoReport, Workspace, escape_control_characters,
    escape_to_single_line,
};
use tokio::sync::{mpsc, oneshot};

use crate::{
    api::{
        action::Action,
        command::{ChatCommand, FileAccess, Reply},
        response::Response,
    },
    error::{Result, run_blocking},
    view::{Entry, Level, Status},
};

#[derive(Clone)]
pub struct ChatHandle {
    commands: mpsc::UnboundedSender<ChatCommand>,
    session_id: Arc<str>,
}

impl ChatHandle {
    pub(crate) fn create_channel(session_id: &str) -> (Self, mpsc::UnboundedReceiver<ChatCommand>) {
        let (commands, receiver) = mpsc::unbounded_channel();
        (Self { commands, session_id: session_id.into() }, receiver)
    }

    /// Does nothing if the chat has closed.
    pub(crate) fn send_command(&self, command: ChatCommand) {
        self.commands.send(command).ok();
    }

    pub(crate) async fn send_request<T>(&self, create_command: impl FnOnce(Reply<T>) -> ChatCommand) -> Result<T> {
        let (reply, result) = oneshot::channel();
        self.send_command(create_command(reply));
        result.await.unwrap_or_else(|_| Err("The chat has closed.".into()))
    }

    pub(crate) async fn query_agent<T>(&self, create_query: impl FnOnce(echo_agents::Reply<T>) -> Query) -> Result<T> {
        let (reply, result) = echo_agents::Reply::create_channel();
        self.send_command(ChatCommand::ForwardToAgent(Request::Query(create_query(reply))));
        Ok(result.await?)
    }

    pub(crate) async fn get_file_access(&self) -> Result<FileAccess> {
        self.send_request(ChatCommand::GetFileAccess).await
    }

    pub fn is_open(&self) -> bool {
        !self.commands.is_closed()
    }

    pub fn get_session_id(&self) -> &str {
        &self.session_id
    }

    /// The action is sent when the future is first polled.
    pub async fn send_action(&self, action: Action) -> Result<Response> {
        self.send_request(|reply| ChatCommand::Action(action, reply)).await
    }

    /// Stops any turn, and returns once the agent has ended and the session is unlocked.
    pub async fn close_chat(&self) {
        let (sender, closed) = oneshot::channel();
        self.send_command(ChatCommand::Close(sender));
        closed.await.ok();
    }

    /// Asks the user, during or between turns. Only their own answer approves. Dropping the future closes the dialog.
    pub async fn request_consent(&self, title: &str, details: &str) -> bool {
        let approval =
            Approval::new(ApprovalKind::Consent, escape_to_single_line(title), escape_control_characters(details));
        let _guard = std::mem::DropGuard::new(self, |chat| chat.send_command(ChatCommand::DropAbandonedApprovals));
        let (reply, decision) = oneshot::channel();
        self.send_command(ChatCommand::RequestApproval(approval, reply));
        decision.await == Ok(Decision::Approve)
    }

    /// Sends `text` in a turn of its own, after the user's messages. The user sees only `summary`. References in `text`
    /// are not resolved, because the user did not write it.
    pub fn queue_prompt(&self, summary: String, text: String) {
        self.send_command(ChatCommand::QueuePrompt { summary, text });
    }

    /// Adds `text` to the running turn. Does nothing if there is none.
    pub fn steer_turn(&self, text: String) {
        self.send_command(ChatCommand::SteerTurn(text));
    }

    /// Shows a report from a tmux worker. The agent receives it only if the user passes it on.
    pub fn add_report(&self, text: String) {
        self.send_command(ChatCommand::AddReport(text));
    }

    /// Sets the title of a chat that has none, so that the chat is stored and can be resumed.
    pub fn set_default_title(&self, title: String) {
        self.send_command(ChatCommand::SetDefaultTitle(title));
    }

    pub fn show_notice(&self, level: Level, text: String) {
        self.send_command(ChatCommand::ShowEntry(Entry::Notice { level, text }));
    }

    pub async fn is_busy(&self) -> bool {
        self.get_status().await.is_ok_and(|status| status.is_busy)
    }

    pub async fn get_status(&self) -> Result<Status> {
        self.send_request(ChatCommand::GetStatus).await
    }

    pub async fn load_workspace(&self) -> Result<Workspace> {
        Ok(self.get_file_access().await?.workspace)
    }

    pub async fn list_models(&self) -> Result<Vec<Model>> {
        self.query_agent(Query::Models).await
    }

    pub async fn read_quota(&self) -> Result<Vec<QuotaWindow>> {
        self.query_agent(Query::Quota).await
    }

    /// Allocates a turn in this chat's journal for a worker's changes, so that they can be reviewed and undone here.
    /// `directory` is the worker's root.
    pub async fn reserve_turn(&self, directory: Option<PathBuf>) -> Result<Journal> {
        self.send_request(|reply| ChatCommand::ReserveTurn { directory, reply }).await
    }

    /// Merges the changes from copies of the workspace as one turn. Returns a report for each copy.
    pub async fn import_changes(&self, copies: Vec<Vec<Import>>) -> Result<Vec<UndoReport>> {
        let FileAccess { enforcer, stop_token, .. } = self.get_file_access().await?;
        let journal = self.reserve_turn(None).await?;
        let is_cancelled = move || stop_token.is_cancelled();
        run_blocking(move || Ok(echo_workspace::import_changes(&enforcer, copies, Some(&journal), is_cancelled)?)).await
    }
}
