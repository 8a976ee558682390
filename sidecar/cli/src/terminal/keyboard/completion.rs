//! Tab completion of `@` references and slash commands in the line editor.

use std::sync::Arc;

use echo_chat::{Action, ChatHandle, Response};
use parking_lot::Mutex;
use rustyline::{
    Context, Helper,
    completion::{Completer, Pair},
    highlight::Highlighter,
    hint::Hinter,
    validate::Validator,
};

use crate::slash::COMMANDS;

const MAX_CANDIDATES: usize = 20;

pub(super) struct PromptCompleter {
    chat: Arc<Mutex<ChatHandle>>,
    runtime: tokio::runtime::Handle,
}

impl PromptCompleter {
    pub(super) fn new(chat: Arc<Mutex<ChatHandle>>) -> Self {
        Self { chat, runtime: tokio::runtime::Handle::current() }
    }

    /// `query` is what follows the `@`.
    fn complete_reference(&self, query: &str) -> Vec<Pair> {
        let chat = self.chat.lock().clone();
        let action = Action::Complete { query: query.into(), open: Vec::new(), reply: Default::default() };
        let Ok(Response::Completions(mut completions)) = self.runtime.block_on(chat.send_action(action)) else {
            return Vec::new();
        };
        // Tab inserts what all candidates start with, so fuzzy matches are offered only if no other is.
        let typed_text = format!("@{query}");
        if completions.iter().any(|completion| completion.text.starts_with(&typed_text)) {
            completions.retain(|completion| completion.text.starts_with(&typed_text));
        }
        let candidates = completions.into_iter().take(MAX_CANDIDATES);
        candidates.map(|completion| Pair { display: completion.label, replacement: completion.text }).collect()
    }
}

impl Completer for PromptCompleter {
    type Candidate = Pair;

    fn complete(&self, line: &str, caret: usize, _: &Context<'_>) -> rustyline::Result<(usize, Vec<Pair>)> {
        let text = &line[..caret];
        let word = text.rsplit(char::is_whitespace).next().unwrap_or_default();
        // Only a quoted reference can have spaces.
        let quoted_start = text.rfind("@\"").filter(|start| !text[start + 2..].contains('"'));
        if let Some(start) = quoted_start.or_else(|| Some(caret - word.len() + word.find('@')?)) {
            return Ok((start, self.complete_reference(&text[start + 1..])));
        }
        let commands = COMMANDS.iter().filter(|usage| text.starts_with('/') && usage.name.starts_with(text));
        Ok((0, commands.map(|usage| Pair { display: usage.name.into(), replacement: usage.name.into() }).collect()))
    }
}

impl Helper for PromptCompleter {}
impl Highlighter for PromptCompleter {}
impl Validator for PromptCompleter {}

impl Hinter for PromptCompleter {
    type Hint = String;
}
