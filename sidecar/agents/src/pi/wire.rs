//! The parts of Pi's RPC lines and session files that echo reads.

use std::sync::LazyLock;

use regex::bytes::{Captures, Regex};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{AgentError, ErrorKind, Image, Result, service_error::summarize_service_error};

/// A model has these only if its `thinkingLevelMap` names them. It has the others unless the map sets them to null.
const OPT_IN_THINKING_LEVELS: [&str; 2] = ["xhigh", "max"];
const THINKING_LEVELS: [&str; 7] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];

pub(super) const NOT_LOGGED_IN: &str = "Pi is not logged in to its model service.";
pub(super) const LOGIN_FIX: &str = "Run `pi` in a terminal and use /login, or set an API key for it.";
pub(super) const BRIDGE_CALL_TITLE: &str = "echo-bridge/call";
pub(super) const BRIDGE_TOOLS_KEY: &str = "echo-bridge/tools";

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub(super) enum Line {
    Response(Response),
    AgentSettled,
    MessageUpdate {
        assistant_message_event: Update,
    },
    MessageEnd {
        message: Message,
    },
    ToolExecutionStart {
        tool_call_id: String,
        tool_name: String,
        #[serde(default)]
        args: Value,
    },
    ToolExecutionEnd {
        tool_call_id: String,
        #[serde(default)]
        is_error: bool,
    },
    AutoRetryStart {
        attempt: u32,
        max_attempts: u32,
        #[serde(default)]
        error_message: String,
    },
    CompactionStart,
    CompactionEnd {
        #[serde(default)]
        result: Value,
    },
    ExtensionUiRequest(Dialog),
    ExtensionError {
        error: String,
    },
    #[serde(other)]
    Other,
}

impl Line {
    /// An extension can write anything to Pi's stdout, so an invalid line is ignored.
    pub(super) fn from_line(bytes: &[u8]) -> Self {
        parse_json(bytes).unwrap_or_else(|error| {
            tracing::info!(category = ?error.classify(), "ignoring a line from Pi");
            Self::Other
        })
    }
}

/// Parses JSON from JavaScript, replacing lone surrogates. `JSON.stringify` escapes no other surrogates.
pub(super) fn parse_json<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    // An escaped backslash is matched too, so that the text after it is not taken for an escape.
    static LONE_SURROGATE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(\\\\)|\\ud[89a-f][0-9a-f]{2}").expect("the pattern is valid"));
    let replace_surrogate = |captures: &Captures| if captures.get(1).is_some() { r"\\" } else { "\u{fffd}" };
    serde_json::from_slice(bytes)
        .or_else(|_| serde_json::from_slice(&LONE_SURROGATE.replace_all(bytes, replace_surrogate)))
}

#[derive(Debug, Deserialize)]
pub(super) struct Response {
    pub(super) id: Option<String>,
    success: bool,
    #[serde(default)]
    data: Value,
    error: Option<String>,
}

impl Response {
    pub(super) fn into_result(self) -> Result<Value> {
        if self.success { Ok(self.data) } else { Err(convert_error(&self.error.unwrap_or_default())) }
    }
}

pub(super) fn convert_error(message: &str) -> AgentError {
    // Pi follows this with paths of its own documentation.
    if let Some(line) = message.lines().next().filter(|line| line.contains("No API key")) {
        return ErrorKind::NotLoggedIn.with_message(format!("{NOT_LOGGED_IN} {LOGIN_FIX}\n{line}"));
    }
    let cause = if message.is_empty() { "no reason given".into() } else { summarize_service_error(message) };
    // The position of the status depends on the model service.
    if message.starts_with("401") || message.contains("(401)") {
        return ErrorKind::NotLoggedIn.with_message(format!("{NOT_LOGGED_IN} {LOGIN_FIX}\n{cause}"));
    }
    ErrorKind::Rejected.with_message(format!("Pi: {cause}"))
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Update {
    #[serde(rename = "type")]
    pub(super) kind: String,
    #[serde(default)]
    pub(super) content_index: usize,
    #[serde(default)]
    pub(super) delta: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Message {
    pub(super) role: String,
    /// A string, or a list of parts.
    #[serde(default)]
    content: Value,
    /// Messages have no id, so this names a turn.
    #[serde(default)]
    pub(super) timestamp: Value,
    pub(super) stop_reason: Option<String>,
    pub(super) error_message: Option<String>,
    #[serde(default)]
    pub(super) usage: Value,
}

impl Message {
    /// The parts of one kind, `text` or `thinking`.
    pub(super) fn join_parts(&self, kind: &str) -> String {
        match &self.content {
            Value::String(text) if kind == "text" => text.clone(),
            content => content.as_array().into_iter().flatten().filter_map(|part| part[kind].as_str()).collect(),
        }
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Dialog {
    pub(super) id: String,
    pub(super) method: String,
    pub(super) title: String,
    pub(super) message: String,
    pub(super) placeholder: String,
    pub(super) options: Vec<String>,
    pub(super) status_key: String,
    pub(super) status_text: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct BridgeCall {
    pub(super) tool: String,
    pub(super) args: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct State {
    pub(super) model: Option<Model>,
    pub(super) thinking_level: Option<String>,
    pub(super) session_file: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Models {
    pub(super) models: Vec<Model>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Model {
    pub(super) provider: String,
    pub(super) id: String,
    pub(super) name: Option<String>,
    #[serde(default)]
    pub(super) reasoning: bool,
    pub(super) context_window: Option<u64>,
    #[serde(default)]
    thinking_level_map: Value,
}

impl Model {
    pub(super) fn list_efforts(&self) -> Vec<String> {
        let is_supported = |level: &&str| match self.thinking_level_map.get(level) {
            Some(mapped_level) => !mapped_level.is_null(),
            None => !OPT_IN_THINKING_LEVELS.contains(level),
        };
        if !self.reasoning {
            return Vec::new();
        }
        THINKING_LEVELS.into_iter().filter(is_supported).map(str::to_owned).collect()
    }

    pub(super) fn get_qualified_id(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }
}

impl From<Model> for crate::Model {
    fn from(model: Model) -> Self {
        Self { id: model.get_qualified_id(), efforts: model.list_efforts(), name: model.name.unwrap_or(model.id) }
    }
}

pub(super) fn build_image(image: &Image) -> Value {
    json!({"type": "image", "mimeType": image.media_type, "data": image.base64})
}
