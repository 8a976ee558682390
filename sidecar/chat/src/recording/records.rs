//! Converting stored records: from an agent's history, to a front end's entries, and to Markdown.

use echo_agents::{PastMessage, PastTurn, TextKind};
use echo_store::{
    StoredEntry,
    records::{CallRecord, EntryRecord, TextRecord},
};
use echo_workspace::{escape_control_characters, normalize_line_endings};

use crate::view::{Entry, Level, ToolState};

/// Separates the user's text in a prompt from the context that echo adds.
pub(crate) const CONTEXT_START: &str = "\n\n<editor_context>\n";

pub(crate) fn strip_context(prompt: &str) -> &str {
    prompt.split_once(CONTEXT_START).map_or(prompt, |(user_text, _)| user_text)
}

pub(super) fn create_text_record(kind: TextKind, record: TextRecord) -> EntryRecord {
    match kind {
        TextKind::Answer => EntryRecord::Answer(record),
        TextKind::Plan => EntryRecord::Plan(record),
        TextKind::Reasoning => EntryRecord::Reasoning(record),
    }
}

/// `turns` are oldest first. An agent's history has only messages.
pub(crate) fn convert_turns(turns: impl IntoIterator<Item = PastTurn>) -> Vec<StoredEntry> {
    let mut entries = Vec::new();
    for turn in turns {
        let mut turn_id = Some(turn.id);
        for message in turn.messages {
            let (turn_id, record) = match message {
                PastMessage::User { text, .. } => {
                    (turn_id.take(), EntryRecord::Prompt { text: strip_context(&text).into() })
                }
                PastMessage::Agent { kind, text } => {
                    (None, create_text_record(kind, TextRecord { text, is_interrupted: false }))
                }
            };
            entries.push(StoredEntry { position: entries.len() as i64, turn_id, record });
        }
    }
    entries
}

pub(crate) fn convert_records(stored_entries: Vec<StoredEntry>) -> Vec<Entry> {
    let convert_text = |kind, record: TextRecord| {
        [Entry::Text { item: "past".into(), kind, delta: record.text }, Entry::TextEnded { item: "past".into() }]
    };
    let mut entries = Vec::new();
    for StoredEntry { record, .. } in stored_entries {
        match record {
            EntryRecord::Prompt { text } => entries.push(Entry::Prompt { text }),
            EntryRecord::Answer(record) => entries.extend(convert_text(TextKind::Answer, record)),
            EntryRecord::Plan(record) => entries.extend(convert_text(TextKind::Plan, record)),
            EntryRecord::Reasoning(record) => entries.extend(convert_text(TextKind::Reasoning, record)),
            EntryRecord::Notice { text, is_error } => {
                entries.push(Entry::Notice { level: if is_error { Level::Error } else { Level::Info }, text });
            }
            EntryRecord::Call(call) => {
                let (state, detail) = get_call_outcome(&call);
                let create_entry = |state| Entry::Tool {
                    id: "past".into(),
                    state,
                    description: call.description.clone(),
                    detail: detail.into(),
                };
                if !call.output.is_empty() {
                    entries.push(create_entry(ToolState::Running));
                    entries.push(Entry::Output { id: "past".into(), text: call.output.clone() });
                }
                entries.push(create_entry(state));
            }
        }
    }
    entries
}

fn get_call_outcome(call: &CallRecord) -> (ToolState, &str) {
    match call.has_succeeded {
        Some(true) => (ToolState::Done, &call.detail),
        Some(false) => (ToolState::Failed, &call.detail),
        None => (ToolState::Failed, "not finished"),
    }
}

/// Returns a chat as Markdown. Reasoning is left out.
pub(crate) fn format_records(title: &str, entries: &[StoredEntry]) -> String {
    let mut markdown = format!("# {title}\n");
    let mut needs_agent_heading = true;
    for StoredEntry { record, .. } in entries {
        let block = match record {
            EntryRecord::Reasoning(_) => continue,
            EntryRecord::Prompt { text } => format!("## You\n\n{text}"),
            EntryRecord::Notice { text, .. } => format!("> {}", text.trim_end().replace('\n', "\n> ")),
            EntryRecord::Answer(record) | EntryRecord::Plan(record) => {
                format!("{}{}", record.text, if record.is_interrupted { "\n\n*(interrupted)*" } else { "" })
            }
            EntryRecord::Call(call) => format_call(call),
        };
        match record {
            EntryRecord::Prompt { .. } => needs_agent_heading = true,
            EntryRecord::Notice { .. } => {}
            _ if std::mem::take(&mut needs_agent_heading) => markdown.push_str("\n## Agent\n"),
            _ => {}
        }
        markdown.extend(["\n", &block, "\n"]);
    }
    escape_control_characters(&normalize_line_endings(markdown.into()))
}

fn format_call(call: &CallRecord) -> String {
    let (state, detail) = get_call_outcome(call);
    let approval = if call.is_approved { " (approved)" } else { "" };
    let text = format!("{}{approval}\n{}", state.format_line(&call.description, detail), call.output);
    // The fence is longer than any run of backticks in the text, so the text cannot close it.
    let longest_run = text.split(|character| character != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(3.max(longest_run + 1));
    format!("{fence}\n{text}{fence}")
}
