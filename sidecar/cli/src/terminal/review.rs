//! The `review` subcommand.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use echo_chat::{Action, ChatHandle, OpenOptions, Response, Review, Update};
use echo_workspace::{Environment, ReviewScope};
use serde_json::json;
use tokio::sync::mpsc::UnboundedReceiver;

use super::printer::Printer;
use crate::arguments::ReviewArguments;

/// Prints what awaits review after the hunks have been kept and reverted.
pub(crate) async fn review_changes(environment: Arc<Environment>, arguments: ReviewArguments) -> Result<()> {
    let folders = arguments.options.list_folders()?;
    let session_id = echo_chat::find_changed_session(&environment, &folders, arguments.resume.as_deref(), false)?;
    let options = OpenOptions { folders, resume: Some(session_id), ..OpenOptions::default() };
    let (chat, mut updates) = echo_chat::open_chat(environment, options).await?;
    let result = tokio::select! {
        result = apply_choices(&chat, &arguments) => result,
        question = wait_for_dialog(&mut updates) => {
            Err(anyhow::anyhow!("{question}\nNo file was changed. Revert those hunks together, or use the editor."))
        }
    };
    chat.close_chat().await;
    let review = result?;
    let mut printer = Printer::new(arguments.options.json);
    if review.hunks.is_empty() {
        printer.print_plain_line(&review.text);
    }
    let lines: Vec<_> = review.text.split_inclusive('\n').collect();
    for (index, hunk) in review.hunks.iter().enumerate() {
        let end_row = review.hunks.get(index + 1).map_or(lines.len(), |next_hunk| next_hunk.row);
        // The first hunk of a file starts with the file's title.
        let (title, diff) = lines[hunk.row..end_row].split_at(lines[hunk.row].starts_with('◆').into());
        let text = diff.concat().trim_suffix('\n').to_owned();
        printer.print_json(&json!({"id": hunk.id, "path": hunk.file, "line": hunk.line, "text": text}));
        printer.print_section(&format!("{}Hunk {}\n{text}", title.concat(), hunk.id));
    }
    Ok(printer.flush_output().await?)
}

async fn apply_choices(chat: &ChatHandle, arguments: &ReviewArguments) -> Result<Review> {
    let scope = if arguments.chat { ReviewScope::Chat } else { ReviewScope::Turn };
    let mut review = request_review(chat, Action::Review { scope, reply: Default::default() }).await?;
    for id in arguments.keep.iter().chain(&arguments.revert) {
        ensure!(review.hunks.iter().any(|hunk| hunk.id == *id), "The review has no hunk {id}. Nothing was changed.");
    }
    if !arguments.revert.is_empty() {
        let action = Action::Revert { scope, hunks: arguments.revert.clone(), reply: Default::default() };
        review = request_review(chat, action).await?;
    }
    if !arguments.keep.is_empty() {
        let action = Action::Keep { scope, hunks: arguments.keep.clone(), reply: Default::default() };
        review = request_review(chat, action).await?;
    }
    Ok(review)
}

async fn request_review(chat: &ChatHandle, action: Action) -> Result<Review> {
    let Response::Review(review) = chat.send_action(action).await? else { bail!("The chat returned no review.") };
    Ok(review)
}

/// Returns the text of the first dialog, which only a revert with side effects opens.
async fn wait_for_dialog(updates: &mut UnboundedReceiver<Update>) -> String {
    while let Some(update) = updates.recv().await {
        if let Update::Dialog { dialog: Some(dialog) } = update {
            return dialog.sections.iter().map(|section| section.text.trim_end()).collect();
        }
    }
    "The chat has closed.".into()
}
