//! The editor's back end. One process serves every chat of every window.

mod buffers;
mod connection;
mod dots;
mod protocol;
mod tmux;
mod view;

use std::{collections::HashMap, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use echo_agents::Provider;
use echo_chat::{Action, ChatHandle, Level, OpenOptions, run_blocking};
use echo_dots::Dots;
use echo_workspace::{Environment, Folder, PolicyEnforcer, Roots};
use serde_json::{Value, json};
use tokio::task::JoinSet;

pub(crate) use self::{buffers::EditorBuffers, connection::EditorConnection};
use self::{
    protocol::{ChatId, DotsTask, Greeting, PROTOCOL_VERSION, PluginRequest, ProviderSummary, Submission, TmuxTask},
    view::ChatView,
};
use crate::{
    input::read_lines,
    planner::create_planner_extension,
    runtime::{flush_before_exit, wait_for_termination},
    slash::{self, Command, Outcome},
};

struct Server {
    environment: Arc<Environment>,
    connection: Arc<EditorConnection>,
    dots: Dots,
    has_received_hello: bool,
    chats: HashMap<ChatId, (ChatHandle, ChatView)>,
    closing_chats: JoinSet<()>,
}

/// Runs until the plugin closes the input.
pub(crate) async fn serve_editor(environment: Arc<Environment>, connection: Arc<EditorConnection>) -> Result<()> {
    let reader_connection = Arc::clone(&connection);
    let reader_environment = Arc::clone(&environment);
    let mut requests = read_lines(move |line| {
        let request = reader_connection.handle_line(line);
        // A command's thread gets its replies from this thread too, so it knows of every save before a reply.
        if let Some((_, PluginRequest::FileSaved { path })) = &request {
            reader_environment.get_write_log().add_saved_file(path.clone());
        }
        request
    });
    let dots = Dots::new(Arc::clone(&environment));
    tokio::spawn(dots::notify_run_changes(dots.clone(), Arc::clone(&connection)));
    let mut server = Server {
        environment,
        connection,
        dots,
        has_received_hello: false,
        chats: HashMap::new(),
        closing_chats: JoinSet::new(),
    };
    let mut termination = std::pin::pin!(wait_for_termination());
    let mut is_terminated = false;
    loop {
        let (id, request) = tokio::select! {
            request = requests.recv() => match request {
                Some(request) => request,
                None => break,
            },
            _ = &mut termination => {
                is_terminated = true;
                break;
            }
        };
        if let Some(result) = server.handle_request(&id, request).await.transpose() {
            server.connection.send_reply(&id, result);
        }
    }
    server.connection.fail_requests();
    for (chat, _) in server.chats.into_values() {
        server.closing_chats.spawn(async move { chat.close_chat().await });
    }
    server.closing_chats.join_all().await;
    flush_before_exit(server.connection.flush_output(), is_terminated).await;
    Ok(())
}

impl Server {
    /// Returns `None` if a task sends the reply later.
    async fn handle_request(&mut self, id: &Value, request: PluginRequest) -> Result<Option<Value>> {
        match request {
            PluginRequest::Hello { protocol, reply } => {
                ensure!(
                    protocol == PROTOCOL_VERSION,
                    "The plugin speaks protocol {protocol} and the sidecar {PROTOCOL_VERSION}. Install echo again."
                );
                self.has_received_hello = true;
                let greeting = Greeting { protocol: PROTOCOL_VERSION, version: env!("CARGO_PKG_VERSION") };
                return Ok(Some(reply.encode_reply(greeting)));
            }
            _ if !self.has_received_hello => bail!("Send `hello` first."),
            PluginRequest::Open { chat, folders, resume, provider, reattach, reply } => {
                let extension = create_planner_extension(&self.dots);
                let options = OpenOptions {
                    folders,
                    resume,
                    provider,
                    restore: true,
                    reattach,
                    extension,
                    ..OpenOptions::default()
                };
                return Ok(Some(reply.encode_reply(self.open_chat(chat, options).await?)));
            }
            PluginRequest::Close { chat } => {
                if let Some((handle, _)) = self.chats.remove(&chat) {
                    while self.closing_chats.try_join_next().is_some() {}
                    self.closing_chats.spawn(async move { handle.close_chat().await });
                }
                return Ok(Some(Value::Null));
            }
            PluginRequest::CodeBlock { chat, from_end, reply } => {
                let (_, view) = self.find_chat(chat)?;
                return Ok(Some(reply.encode_reply(view.find_code_block(from_end))));
            }
            PluginRequest::Providers { reply } => return Ok(Some(reply.encode_reply(self.list_providers()?))),
            PluginRequest::SlashCommands { reply } => return Ok(Some(reply.encode_reply(slash::COMMANDS.to_vec()))),
            PluginRequest::Sessions { folders, search, reply } => {
                let environment = Arc::clone(&self.environment);
                let list_sessions = move || match search {
                    Some(text) => echo_chat::search_sessions(&environment, &folders, &text),
                    None => echo_chat::list_sessions(&environment, &folders),
                };
                return Ok(Some(reply.encode_reply(run_blocking(list_sessions).await?)));
            }
            PluginRequest::DeleteSession { folders, session, reply } => {
                // A chat that is closing may still hold the lock of the session.
                while self.closing_chats.join_next().await.is_some() {}
                let deletion = echo_chat::delete_chat(Arc::clone(&self.environment), folders, session);
                self.spawn_reply(id, None, async move { Ok(reply.encode_reply(deletion.await?)) });
            }
            PluginRequest::Permissions { folders, reset, reply } => {
                let environment = Arc::clone(&self.environment);
                let lines = run_blocking(move || list_permissions(environment, &folders, reset)).await?;
                return Ok(Some(reply.encode_reply(lines)));
            }
            PluginRequest::FileSaved { .. } => {
                let environment = Arc::clone(&self.environment);
                tokio::task::spawn_blocking(move || environment.get_write_log().read_saved_files());
                return Ok(Some(Value::Null));
            }

            PluginRequest::Act { chat, action } => {
                let hides_errors =
                    matches!(action, Action::Complete { .. } | Action::Marks { .. } | Action::SetDraft { .. });
                let (handle, error_view) = self.get_chat_and_error_view(chat, hides_errors)?;
                self.spawn_reply(id, error_view, async move { Ok(json!(handle.send_action(action).await?)) });
            }
            PluginRequest::Submit { chat, text, queue, focus, reply } => {
                let (handle, view) = self.find_chat(chat)?.clone();
                let message = Action::Send { text: text.clone(), queue, focus };
                self.spawn_reply(id, Some(view.clone()), async move {
                    Ok(reply.encode_reply(submit_input(handle, view, &text, message).await?))
                });
            }
            PluginRequest::Dots { chat, task } => {
                let (handle, error_view) =
                    self.get_chat_and_error_view(chat, matches!(task, DotsTask::Board { .. }))?;
                self.spawn_reply(id, error_view, dots::handle_task(self.dots.clone(), handle, task));
            }
            PluginRequest::Tmux { chat, task } => {
                let (handle, error_view) =
                    self.get_chat_and_error_view(chat, matches!(task, TmuxTask::Capture { .. }))?;
                let context = crate::tmux::create_context(&self.environment);
                self.spawn_reply(id, error_view, tmux::handle_task(context, handle, task));
            }
        }
        Ok(None)
    }

    /// Returns the session's id.
    async fn open_chat(&mut self, chat_id: ChatId, options: OpenOptions) -> Result<String> {
        ensure!(!self.chats.contains_key(&chat_id), "Chat {chat_id} is open already.");
        // A chat that is closing may still hold the lock of the session.
        if options.resume.is_some() {
            while self.closing_chats.join_next().await.is_some() {}
        }
        let (handle, updates) = echo_chat::open_chat(Arc::clone(&self.environment), options).await?;
        tokio::spawn(tmux::fetch_reports(crate::tmux::create_context(&self.environment), handle.clone()));
        let session_id = handle.get_session_id().to_owned();
        self.chats.insert(chat_id, (handle, ChatView::spawn_view(chat_id, updates, Arc::clone(&self.connection))));
        Ok(session_id)
    }

    fn list_providers(&self) -> Result<Vec<ProviderSummary>> {
        let settings = self.environment.load_settings()?;
        let mut providers = Vec::new();
        for provider in Provider::ALL {
            let capabilities = provider.get_capabilities(&settings)?;
            if capabilities.is_enabled {
                providers.push(ProviderSummary {
                    id: provider.get_id(),
                    name: provider.get_display_name(),
                    warnings: capabilities.warnings.iter().map(ToString::to_string).collect(),
                });
            }
        }
        Ok(providers)
    }

    fn find_chat(&self, chat_id: ChatId) -> Result<&(ChatHandle, ChatView)> {
        self.chats.get(&chat_id).with_context(|| format!("Chat {chat_id} is not open."))
    }

    /// The view is the one that shows a failure of the request. Set `hides_errors` for a request that the plugin
    /// repeats by itself, such as on each keystroke.
    fn get_chat_and_error_view(&self, chat_id: ChatId, hides_errors: bool) -> Result<(ChatHandle, Option<ChatView>)> {
        let (handle, view) = self.find_chat(chat_id)?;
        Ok((handle.clone(), (!hides_errors).then(|| view.clone())))
    }

    /// Runs `work` in a task, and sends its result as the reply to the request `id`.
    fn spawn_reply(
        &self,
        id: &Value,
        error_view: Option<ChatView>,
        work: impl Future<Output = Result<Value>> + Send + 'static,
    ) {
        let id = id.clone();
        let connection = Arc::clone(&self.connection);
        tokio::spawn(async move {
            let result = work.await;
            if let (Err(error), Some(view)) = (&result, error_view) {
                view.show_notice(Level::Error, error.to_string());
            }
            connection.send_reply(&id, result);
        });
    }
}

/// `message` is the action that sends `text` if it is not a command.
async fn submit_input(chat: ChatHandle, view: ChatView, text: &str, message: Action) -> Result<Submission> {
    let command = slash::parse_input(text, true)?.unwrap_or(Command::StartTurn(message));
    let mut submission = Submission::default();
    match slash::run_command(chat, command).await? {
        Outcome::Done => {}
        Outcome::TurnStarted => submission.has_started_turn = true,
        Outcome::ShowText(text) => view.show_notice(Level::Info, text),
        Outcome::OpenChat { session_id } => submission.session = Some(session_id),
        Outcome::View(command) => submission.view_command = Some(command),
    }
    Ok(submission)
}

fn list_permissions(
    environment: Arc<Environment>,
    folders: &[Folder],
    should_reset: bool,
) -> echo_chat::Result<Vec<String>> {
    environment.load_settings()?;
    let workspace = PolicyEnforcer::new(environment, Roots::new(Vec::new(), folders)).load_workspace()?;
    slash::list_permissions(&workspace, should_reset)
}
