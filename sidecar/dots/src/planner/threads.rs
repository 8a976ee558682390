//! `dots_threads`.

use echo_agents::ThreadQuery;
use echo_workspace::{Effect, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    backend::threads::{find_thread, list_threads},
    planner::state::Planner,
    run::plan::check_range,
};

/// List threads.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ThreadsTool {
    #[serde(default)]
    options: ThreadsOptions,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ThreadsOptions {
    search_term: Option<String>,
    #[schemars(range(min = 1))]
    limit: Option<u64>,
    cursor: Option<String>,
}

impl Tool<Planner> for ThreadsTool {
    const NAME: &str = "dots_threads";

    fn get_effect<'a>(&'a self, planner: &'a Planner) -> Effect<'a> {
        planner.create_task(async move {
            let limit = self.options.limit.unwrap_or(30);
            check_range("options.limit", limit, 1..=100)?;
            let query = ThreadQuery {
                id: None,
                workspace_fingerprint: Some(planner.load_workspace_fingerprint().await?),
                search: self.options.search_term.clone(),
                cursor: self.options.cursor.clone(),
                limit: limit as usize,
            };
            let environment = planner.get_dots().get_environment();
            let mut page = list_threads(environment, query).await?;
            // The first page also has the threads that the user has handed over.
            if self.options.cursor.is_none() {
                for thread_id in planner.get_dots().list_handed_over_threads(planner.get_chat()) {
                    page.threads.push(find_thread(environment, &thread_id).await?);
                }
            }
            let rows: Vec<_> = page
                .threads
                .iter()
                .map(|thread| json!({"threadId": thread.id, "untrustedTitle": thread.title}))
                .collect();
            Ok(json!({"threads": rows, "nextCursor": page.next_cursor}).to_string())
        })
    }
}
