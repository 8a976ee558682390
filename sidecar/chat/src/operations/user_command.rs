//! `!command`: a command that the user types into the prompt.

use echo_workspace::{escape_to_single_line, truncate_end};

use crate::{
    api::{
        command::{ChatCommand, FileAccess},
        handle::ChatHandle,
    },
    error::{Result, run_blocking},
    view::{Entry, ToolState},
};

const MAX_LABEL_BYTES: usize = 60;

/// Shows the output of `script` like that of a call, and attaches it to the next message.
pub(crate) async fn run_user_command(chat: ChatHandle, script: String) -> Result<()> {
    let FileAccess { enforcer, workspace, stop_token, .. } = chat.get_file_access().await?;
    let entry_id = echo_store::generate_id();
    let description = format!("!{script}");
    let show_call = |state, detail| {
        let entry = Entry::Tool { id: entry_id.clone(), state, description: description.clone(), detail };
        chat.send_command(ChatCommand::ShowEntry(entry));
    };
    show_call(ToolState::Running, String::new());
    let shared_script = workspace.redact_paths(&script);
    let output_chat = chat.clone();
    let output_id = entry_id.clone();
    let show_output = move |text: &str| {
        output_chat.send_command(ChatCommand::ShowEntry(Entry::Output { id: output_id.clone(), text: text.into() }));
    };
    let run =
        move || Ok(echo_workspace::run_user_command(&enforcer, script, show_output, || stop_token.is_cancelled())?);
    let output = run_blocking(run).await.inspect_err(|_| show_call(ToolState::Failed, String::new()))?;
    let state = if output.has_failed { ToolState::Failed } else { ToolState::Done };
    show_call(state, format!("{}, attached to your next message", output.summary));
    let label = format!("output of {}", escape_to_single_line(&truncate_end(&shared_script, MAX_LABEL_BYTES)));
    let text = format!("The user ran this themselves:\n$ {shared_script}\n{}", output.text);
    chat.send_request(|reply| ChatCommand::AttachText { label, text, reply }).await
}
