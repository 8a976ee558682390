//! A message for the agent, and the context that is sent with it.

use echo_agents::Prompt;
use echo_redaction::Redactor;
use echo_store::records::{FailedTurnRecord, UnsentMessageRecord};
use echo_workspace::{Workspace, truncate_end};

use super::attachments::{Attachment, Attachments, Content};
use crate::{
    ChatError, Entry, Focus, Level, Result,
    recording::{CONTEXT_START, UpdateSender},
    references,
};

/// The lowest limit among the agents is 1,048,576 characters. The difference is for the context that echo adds.
const MAX_MESSAGE_CHARACTERS: usize = 1_000_000;
const SELECTION_EDIT_NOTE: &str = "The message is an instruction for the selected lines, and the user sees no chat. Read \
    them, make the change with one `write`, and change nothing else. Run no command and ask no question.";

pub(super) struct Message {
    id: String,
    /// What the user typed, or the summary of an automatic message.
    display_text: String,
    /// The text for the agent, with references converted.
    text: String,
    /// Whether echo wrote it. An automatic message is never returned to the user's prompt.
    is_automatic: bool,
    attachments: Attachments,
    /// What the agent is told about the editor's state.
    editor_notes: Vec<String>,
    /// Such as `a.py#L3-L5`, if selected lines are named to the agent.
    selection_label: Option<String>,
}

impl Message {
    /// Takes `attachments` if it succeeds, and tells the user what is withheld from the agent.
    pub(super) fn from_user(
        input_text: String,
        focus: Option<Focus>,
        attachments: &mut Attachments,
        workspace: &Workspace,
        updates: &UpdateSender,
    ) -> Result<Self> {
        if input_text.trim().is_empty() {
            return Err("Type a message first.".into());
        }
        let length = input_text.chars().count() + attachments.count_text_bytes();
        if length >= MAX_MESSAGE_CHARACTERS {
            return Err(ChatError(format!(
                "The message has {length} characters; the limit is {MAX_MESSAGE_CHARACTERS}. Save the text in the \
                 project and point at it with @."
            )));
        }
        let (text, redacted_references) = references::convert_references(workspace, &input_text);
        if !redacted_references.is_empty() {
            let paths = redacted_references.join(", ");
            updates
                .show_info(format!("Not shared, being outside the workspace or denied: {}", truncate_end(&paths, 300)));
        }
        if workspace.get_policy().get_redactor().redact_text(&text) != text {
            updates.show_info("A credential in your message was replaced with a placeholder for the agent.");
        }
        let mut message =
            Self { is_automatic: false, attachments: std::mem::take(attachments), ..Self::from_echo(input_text, text) };
        if let Some(Focus { path, line, selection }) = focus
            && let Some(path) = workspace.get_policy().find_workspace_path(&path)
        {
            message.editor_notes.push(format!("Active file: {path} line {line}"));
            if let Some((first_line, last_line)) = selection {
                let line_suffix = references::format_line_suffix(first_line, last_line);
                message.editor_notes.push(format!("Selected: {path}{line_suffix}"));
                message.selection_label = Some(path.format_label() + &line_suffix);
            }
        }
        Ok(message)
    }

    /// Makes the message an instruction for the selected lines. Fails if the agent may not read them.
    pub(super) fn into_selection_edit(mut self) -> Result<Self> {
        if self.selection_label.is_none() {
            return Err("This file is outside the workspace or denied, so the agent cannot edit it.".into());
        }
        self.editor_notes.push(SELECTION_EDIT_NOTE.into());
        Ok(self)
    }

    pub(super) fn from_echo(summary: String, text: String) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            display_text: summary,
            text,
            is_automatic: true,
            attachments: Attachments::default(),
            editor_notes: Vec::new(),
            selection_label: None,
        }
    }

    pub(super) fn get_id(&self) -> &str {
        &self.id
    }

    /// Returns `None` for an automatic message.
    pub(super) fn get_input_text(&self) -> Option<&str> {
        if self.is_automatic { None } else { Some(&self.display_text) }
    }

    /// It is not redacted yet.
    pub(super) fn get_agent_text(&self) -> &str {
        &self.text
    }

    pub(super) fn into_attachments(self) -> Attachments {
        self.attachments
    }

    pub(super) fn append_text(&mut self, summary: &str, text: &str) {
        self.display_text.extend(["\n", summary]);
        self.text.extend(["\n\n", text]);
    }

    pub(super) fn to_record(&self) -> Option<UnsentMessageRecord> {
        Some(UnsentMessageRecord { id: self.id.clone(), text: self.get_input_text()?.into() })
    }

    /// For a turn that failed before the agent accepted this message.
    pub(super) fn to_failed_turn(&self) -> FailedTurnRecord {
        FailedTurnRecord {
            undelivered_text: self.get_input_text().map(Into::into),
            editor_notes: self.editor_notes.clone(),
            selection_label: self.selection_label.clone(),
        }
    }

    pub(super) fn with_context_of(self, failed_turn: &FailedTurnRecord) -> Self {
        Self {
            editor_notes: failed_turn.editor_notes.clone(),
            selection_label: failed_turn.selection_label.clone(),
            ..self
        }
    }

    pub(super) fn to_entry(&self) -> Entry {
        let mut text = self.display_text.clone();
        if self.is_automatic {
            return Entry::Notice { level: Level::Info, text };
        }
        for label in
            self.selection_label.iter().chain(self.attachments.as_slice().iter().map(|attachment| &attachment.label))
        {
            text.push_str(&format!("\n[{label}]"));
        }
        Entry::Prompt { text }
    }

    pub(super) fn to_prompt(&self, notes: &[String], redactor: &Redactor) -> Prompt {
        let mut context = notes.to_vec();
        context.extend_from_slice(&self.editor_notes);
        let mut images = Vec::new();
        for Attachment { label, content } in self.attachments.as_slice() {
            match content {
                Content::Text(text) => context.push(format!("<attachment name={label:?}>\n{text}\n</attachment>")),
                Content::Image(image) => images.push(image.clone()),
            }
        }
        let mut text = self.text.clone();
        if !context.is_empty() {
            text.extend([CONTEXT_START, &context.join("\n"), "\n</editor_context>"]);
        }
        Prompt { id: self.id.clone(), text: redactor.redact_text(&text).into_owned(), images }
    }
}
