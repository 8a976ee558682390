//! Forking, rewinding and deleting a chat.

use std::sync::Arc;

use echo_agents::{AgentHandle, PastMessage, Reply, Request};
use echo_store::{EntryTable, SessionTable, Store, records::SessionRecord};
use echo_workspace::{Environment, Folder};
use tokio_util::sync::CancellationToken;

use crate::{
    agent_config::spawn_query_agent,
    api::{
        command::{ChatCommand, Rewind},
        handle::ChatHandle,
    },
    error::{ChatError, Result, run_blocking},
    operations::{
        history::{HistoryReader, MAX_REWINDABLE_TURNS, read_newest_turns},
        restore::Restorer,
    },
    recording::strip_context,
    session::{Session, find_session},
};

const STOPPED_MESSAGE: &str = "Stopped. The chat is as it was.";

/// A copy of a chat that is not stored yet.
pub(crate) struct Fork {
    store: Arc<Store>,
    source_session_id: String,
    record: SessionRecord,
    /// A server locks the threads that it has loaded, so the copy is made by an agent that then exits.
    agent: AgentHandle,
    stop_token: CancellationToken,
}

impl Fork {
    /// `agent` has the resume state of the source.
    pub(crate) fn new(
        store: Arc<Store>,
        source_session_id: String,
        record: SessionRecord,
        agent: AgentHandle,
        stop_token: CancellationToken,
    ) -> Self {
        Self { store, source_session_id, record, agent, stop_token }
    }

    /// Copies the agent's thread and the transcript. Returns the new session's id.
    pub(crate) async fn save_fork(self) -> Result<String> {
        let Self { store, source_session_id, mut record, mut agent, stop_token } = self;
        let result = stop_token.run_until_cancelled(agent.run_request(Request::Fork)).await;
        agent.close_agent().await;
        let result = result.ok_or(STOPPED_MESSAGE)?;
        let resume_state = result.map_err(|error| ChatError(format!("The chat could not be copied. {error}")))?;
        record.state.resume_state = resume_state.map(|state| state.into_json());
        run_blocking(move || {
            EntryTable::new(&store).copy_entries(&source_session_id, &record.id)?;
            SessionTable::new(&store).save_session(&record)?;
            Ok(record.id)
        })
        .await
    }
}

/// Saves `fork`, removes the turn `turn_id` and all later turns, and returns that turn's message to the prompt.
pub(crate) async fn rewind_chat(
    chat: ChatHandle,
    history: HistoryReader,
    fork: Fork,
    restorer: Restorer,
    turn_id: String,
    undo_files: bool,
) -> Result<()> {
    let turns = fork.stop_token.run_until_cancelled(read_newest_turns(&chat, MAX_REWINDABLE_TURNS)).await;
    let turns = turns.ok_or(STOPPED_MESSAGE)??;
    let index = turns.iter().position(|turn| turn.id == turn_id).ok_or("That message is no longer in the chat.")?;
    let removed_turn_ids: Vec<_> = turns[..=index].iter().map(|turn| turn.id.clone()).collect();
    let prompt = turns[index].messages.iter().find_map(|message| match message {
        PastMessage::User { text, .. } => Some(strip_context(text).to_owned()),
        PastMessage::Agent { .. } => None,
    });
    fork.save_fork().await?;
    let (reply, result) = Reply::create_channel();
    chat.send_command(ChatCommand::ForwardToAgent(Request::Rewind { turn_id, reply }));
    result.await?;
    let newest_page = match history.delete_turns(removed_turn_ids.clone()).await {
        Ok(()) => history.read_page(None).await,
        Err(error) => Err(error),
    };
    let rewind =
        Rewind { removed_turn_ids, prompt: prompt.unwrap_or_default(), newest_page, keeps_file_changes: !undo_files };
    match chat.send_request(|reply| ChatCommand::ThreadRewound(rewind, reply)).await? {
        Some(request) if undo_files => restorer.undo_rewound_turns(request).await,
        _ => Ok(()),
    }
}

/// Deletes the chat of `folders` that `selector` names. Fails if it is open. Returns what happened, for the user.
pub async fn delete_chat(environment: Arc<Environment>, folders: Vec<Folder>, selector: String) -> Result<String> {
    let blocking_environment = Arc::clone(&environment);
    let session = run_blocking(move || {
        let session_id = find_session(&blocking_environment, &folders, &selector, |_| true)?;
        let session = Session::load_session(&blocking_environment, &session_id)?;
        SessionTable::new(blocking_environment.get_store()).erase_session(&session_id)?;
        Ok(session)
    })
    .await?;
    Ok(match delete_thread(&environment, &session).await {
        Ok(()) => "The chat was deleted.".into(),
        Err(error) => format!("The chat was deleted, but the agent still has its own copy. {error}"),
    })
}

async fn delete_thread(environment: &Environment, session: &Session) -> Result<()> {
    let provider = session.get_record().state.provider.parse()?;
    let mut agent = spawn_query_agent(environment, provider, session.get_resume_state())?;
    let result = agent.run_request(Request::Delete).await;
    agent.close_agent().await;
    Ok(result?)
}
