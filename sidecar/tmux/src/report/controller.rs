//! The controller: the recipient of a worker's reports.

use crate::{
    context::TmuxContext,
    error::{Result, bail},
    pane::{Pane, address::PaneAddress},
    programs::codex,
    server::Server,
    system::environment::get_prefixed_variable,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Controller {
    Pane(PaneAddress),
    /// The id of a Codex thread that runs under the shared daemon, where its pane cannot be identified.
    Thread(String),
    /// The session id of a chat. A chat fetches its reports from the store.
    Chat(String),
    /// Reports are stored and not delivered.
    None,
}

impl Controller {
    /// Returns the first of these that exists: the pane `target`, the caller's thread under Codex's daemon, the pane in
    /// `CODEX_TMUX_ECHO_CONTROLLER_TARGET`, and the caller's pane.
    pub fn find_from_target_or_environment(server: &Server, target: Option<&str>) -> Result<Option<Self>> {
        if target.is_none()
            && let Some(thread_id) = codex::find_daemon_thread_id(server.get_context())
        {
            return Ok(Some(Self::Thread(thread_id)));
        }
        let pane = match target.map(str::to_owned).or_else(|| get_prefixed_variable("CONTROLLER_TARGET")) {
            Some(target) => Some(Pane::find_by_target(server, &target)?),
            None => Pane::find_current(server),
        };
        pane.as_ref().map(Self::from_pane).transpose()
    }

    /// Like [`Self::find_from_target_or_environment`], with these fallbacks: `scheduler_session`, the only attached
    /// pane that runs Codex, and a Codex in the session named `scheduler`.
    pub fn find_for_dispatch(server: &Server, target: Option<&str>, scheduler_session: Option<&str>) -> Result<Self> {
        if let Some(controller) = Self::find_from_target_or_environment(server, target)? {
            return Ok(controller);
        }
        if let Some(session_name) = scheduler_session {
            return Self::from_pane(&Pane::find_by_target(server, session_name)?);
        }
        let mut codex_panes = Pane::list_attached(server).into_iter().filter(codex::is_running_in);
        if let Some(pane) = codex_panes.next() {
            if codex_panes.next().is_some() {
                bail!(Failed, "Several attached panes run Codex. Choose the controller with --scheduler-target.");
            }
            return Self::from_pane(&pane);
        }
        match Pane::find_by_target(server, "scheduler") {
            Ok(pane) if codex::is_running_in(&pane) => Self::from_pane(&pane),
            _ => bail!(Failed, "There is no controller to report to. Run this in tmux, or pass --scheduler-target."),
        }
    }

    pub fn from_pane(pane: &Pane) -> Result<Self> {
        Ok(Self::Pane(PaneAddress::from_pane(pane)?))
    }

    pub fn is_codex(&self, context: &TmuxContext) -> bool {
        match self {
            Self::Pane(address) => address.find_pane(context).is_ok_and(|pane| codex::is_running_in(&pane)),
            Self::Thread(_) => true,
            Self::Chat(_) | Self::None => false,
        }
    }
}
