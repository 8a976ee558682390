//! What a chat tells its front end. The text is raw, so the front end must escape it.

use echo_agents::TextKind;
use serde::Serialize;

use super::{Dialog, Status};

#[derive(Debug, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Update {
    /// Entries that go before all others. The newest page also replaces whatever an earlier process showed.
    History {
        entries: Vec<Entry>,
        is_newest: bool,
    },
    /// The transcript starts over.
    Cleared,
    Status(Status),
    Dialog {
        dialog: Option<Dialog>,
    },
    /// Text that goes back into the prompt.
    Returned {
        text: String,
    },
    /// A tool call has changed files. Only a worker's chat sends this.
    FilesChanged {
        description: String,
    },
    /// What awaits review may have changed.
    ReviewStale,
    TurnEnded {
        ending: TurnEnding,
    },
    #[serde(untagged)]
    Entry(Entry),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Entry {
    Prompt {
        text: String,
    },
    Text {
        item: String,
        kind: TextKind,
        delta: String,
    },
    TextEnded {
        item: String,
    },
    TextDropped {
        item: String,
    },
    /// Sent again, with the same id, when the call ends.
    Tool {
        id: String,
        state: ToolState,
        description: String,
        detail: String,
    },
    Output {
        id: String,
        text: String,
    },
    Notice {
        level: Level,
        text: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolState {
    Running,
    Done,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Info,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnEnding {
    Completed,
    Stopped,
    Failed,
}

impl ToolState {
    /// The one line that shows a call.
    pub fn format_line(self, description: &str, detail: &str) -> String {
        let mark = match self {
            Self::Running => '○',
            Self::Done => '✓',
            Self::Failed => '✗',
        };
        let separator = if detail.is_empty() { "" } else { " · " };
        let line = format!("{mark} {description}{separator}{}", detail.lines().next().unwrap_or_default());
        echo_workspace::escape_to_single_line(&echo_workspace::truncate_end(&line, 400))
    }
}
