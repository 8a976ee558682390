//! Reading the threads that an agent's server shares between its clients. This costs no model turn.

use echo_agents::{Provider, Query, ThreadAccess, ThreadPage, ThreadQuery, ThreadSummary};
use echo_chat::Result;
use echo_workspace::{Environment, escape_control_characters};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

const MAX_RAW_TURNS: usize = 10_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ThreadView {
    /// Markdown.
    Rendered,
    /// The server's JSON.
    Raw,
}

pub async fn list_threads(environment: &Environment, query: ThreadQuery) -> Result<ThreadPage> {
    let provider = Provider::find_with_shared_threads()?;
    echo_chat::run_single_query(environment, provider, |reply| Query::Threads(query, reply)).await
}

pub(crate) async fn find_thread(environment: &Environment, thread_id: &str) -> Result<ThreadSummary> {
    let page = list_threads(environment, ThreadQuery { id: Some(thread_id.into()), ..ThreadQuery::default() }).await?;
    page.threads.into_iter().next().ok_or("There is no such thread.".into())
}

pub(crate) async fn find_newest_turn_id(environment: &Environment, thread_id: &str) -> Result<Option<String>> {
    let create_query = |reply| Query::RawTurn { thread_id: thread_id.into(), cursor: None, reply };
    let turn = echo_chat::run_single_query(environment, Provider::find_with_shared_threads()?, create_query).await?;
    Ok(turn.map(|turn| turn.id))
}

/// Returns the last `max_turn_count` turns of a thread.
pub async fn read_thread(
    environment: &Environment,
    thread_id: &str,
    view: ThreadView,
    max_turn_count: usize,
) -> Result<String> {
    let provider = Provider::find_with_shared_threads()?;
    if view == ThreadView::Rendered {
        let resume_state = provider.adopt_thread(&*environment.load_settings()?, thread_id, ThreadAccess::Read)?;
        let turns = echo_chat::read_thread_turns(environment, provider, Some(resume_state), max_turn_count).await?;
        return Ok(echo_chat::format_markdown(&find_thread(environment, thread_id).await?.title, turns));
    }
    let mut agent = echo_chat::spawn_query_agent(environment, provider, None)?;
    let mut turns = Vec::new();
    let mut cursor = None;
    for _ in 0..max_turn_count.min(MAX_RAW_TURNS) {
        let turn = agent.run_query(|reply| Query::RawTurn { thread_id: thread_id.into(), cursor, reply }).await?;
        let Some(turn) = turn else { break };
        turns.push(turn.json);
        cursor = turn.earlier_cursor;
        if cursor.is_none() {
            break;
        }
    }
    agent.close_agent().await;
    Ok(escape_control_characters(&format!("{:#}\n", turns.into_iter().rev().collect::<Value>())))
}
