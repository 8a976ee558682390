//! The terminal front end. It uses the same chats and the same access policy as the editor.

mod approval;
mod chat;
mod dots;
mod history;
mod keyboard;
mod markdown;
mod permissions;
mod piped_input;
mod printer;
mod review;
mod run_host;
mod sessions;
mod spinner;
mod tool;

pub(crate) use self::{
    chat::run_chat,
    dots::run_dots_command,
    history::step_history,
    review::review_changes,
    sessions::{export_chat, manage_sessions},
    tool::run_tool_calls,
};
pub(crate) use permissions::manage_permissions;
