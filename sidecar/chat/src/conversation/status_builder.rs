//! Derives the status that a front end shows from the parts of a chat.

use echo_agents::{Capabilities, ConnectionState, Provider};
use echo_workspace::{GrantScope, GrantSummary, JobSummary, escape_to_single_line, format_count, truncate_end};

use crate::{
    conversation::{
        agent_status::AgentStatus, attachments::Attachments, dialogs::Dialogs, history_pager::HistoryPager,
        outbox::Outbox, turn::Turn,
    },
    session::Session,
    view::{Status, SuggestedAction},
};

pub(super) struct StatusBuilder<'a> {
    pub(super) provider: Provider,
    pub(super) capabilities: &'a Capabilities,
    pub(super) agent_status: &'a AgentStatus,
    pub(super) session: &'a Session,
    pub(super) outbox: &'a Outbox,
    pub(super) attachments: &'a Attachments,
    pub(super) dialogs: &'a Dialogs,
    pub(super) history: &'a HistoryPager,
    pub(super) turn: Option<&'a Turn>,
    pub(super) grants: GrantSummary,
    pub(super) jobs: Vec<JobSummary>,
    pub(super) is_stored: bool,
    pub(super) has_pending_reports: bool,
}

impl StatusBuilder<'_> {
    /// A resumed chat is not ready until its history is shown. Otherwise a terminal would print it below the prompt.
    fn get_reported_connection(&self) -> ConnectionState {
        match self.agent_status.get_connection() {
            ConnectionState::Connected if self.history.is_loading() => ConnectionState::Connecting,
            connection => connection,
        }
    }

    pub(super) fn build_status(&self) -> Status {
        let record = self.session.get_record();
        let offers = [
            // A thread stays with its server, so only a new chat can move to a private one.
            (
                SuggestedAction::UsePrivateServer,
                self.agent_status.lacks_local_server() && record.state.resume_state.is_none(),
            ),
            (SuggestedAction::Reconnect, self.agent_status.is_offline()),
            (SuggestedAction::Implement, record.state.plan.is_some()),
            (SuggestedAction::Retry, record.state.failed_turn.is_some()),
            (
                SuggestedAction::RejectWithMessage,
                self.dialogs.has_turn_approval() && self.outbox.list_steering_messages().next().is_some(),
            ),
            (SuggestedAction::PassReports, self.has_pending_reports),
        ];
        Status {
            session: record.id.clone(),
            is_stored: self.is_stored,
            has_transcript: record.state.has_transcript,
            title: record.title.clone(),
            line: escape_to_single_line(&self.list_status_parts().join(" · ")),
            connection_state: self.get_reported_connection(),
            tokens: record.state.token_count,
            is_busy: self.turn.is_some(),
            is_planning: record.state.is_planning,
            needs_user: self.dialogs.is_open(),
            has_earlier: self.history.has_earlier_page(),
            has_turn_changes: record.state.has_turn_changes,
            queue: self.outbox.list_waiting_messages(),
            attachments: self
                .attachments
                .as_slice()
                .iter()
                .map(|attachment| escape_to_single_line(&attachment.label))
                .collect(),
            jobs: self.jobs.clone(),
            offers: offers.into_iter().filter(|(_, applies)| *applies).map(|(offer, _)| offer).collect(),
        }
    }

    fn list_status_parts(&self) -> Vec<String> {
        let state = &self.session.get_record().state;
        let activity = match (self.get_reported_connection(), self.turn) {
            _ if self.dialogs.is_open() => "waiting for you",
            (ConnectionState::Reconnecting, _) => "reconnecting…",
            (_, Some(turn)) if turn.is_stopping() => "stopping…",
            (ConnectionState::Offline, _) => "offline",
            (ConnectionState::Connecting, _) => "connecting…",
            (ConnectionState::Connected, Some(_)) => self.agent_status.get_progress().unwrap_or("working…"),
            (ConnectionState::Connected, None) => "ready",
        };
        let mut parts = vec![format!("{}: {}", self.provider.get_display_name(), truncate_end(activity, 160))];
        if let Some(label) = self.agent_status.get_model_label() {
            parts.push(label.into());
        }
        if state.is_planning {
            parts.push("plan mode".into());
        }
        parts.extend(self.capabilities.warnings.iter().map(|warning| format!("⚠ {warning}")));
        let grants = self.grants;
        if let Some(scope) = grants.edit_scope {
            parts.push(format!("edits allowed for this {}", if scope == GrantScope::Turn { "turn" } else { "chat" }));
        }
        if grants.command_count > 0 {
            parts.push(format_count(grants.command_count, "command allowed", "commands allowed"));
        }
        if !self.jobs.is_empty() {
            parts.push(format_count(self.jobs.len(), "job running", "jobs running"));
        }
        if let Some(percent) =
            state.context.and_then(|context| context.used.saturating_mul(100).checked_div(context.capacity))
        {
            parts.push(format!("{percent}% context"));
        }
        if state.cost > 0.0 {
            parts.push(format!("{} tokens, ${:.2}", state.token_count, state.cost));
        }
        parts.extend(self.agent_status.get_quota().iter().map(ToString::to_string));
        parts
    }
}
