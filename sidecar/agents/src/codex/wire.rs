//! The parts of the app-server's messages that echo reads.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json, value::RawValue};

use crate::{
    AgentError, ErrorKind, Image, Prompt, QuotaWindow, Result, TextKind, ToolSet, ToolSpec,
    service_error::{summarize_service_error, truncate_message},
};

pub(super) const TOOL_CALL_METHOD: &str = "item/tool/call";
pub(super) const UPGRADE_ADVICE: &str = "Upgrade with `npm install -g @openai/codex`, then restart the server.";
const OVERLOADED_CODE: i64 = -32001;
const INVALID_REQUEST_CODE: i64 = -32600;
/// The server gives these errors the same code, so they are identified by a part of their message.
const ERROR_KINDS: [(&str, ErrorKind); 4] = [
    ("unknown variant", ErrorKind::Unsupported),
    ("thread not found", ErrorKind::ThreadNotLoaded),
    ("no rollout found", ErrorKind::ThreadNotFound),
    ("active writer", ErrorKind::ThreadLocked),
];

/// Any message. Its body stays unparsed, so a body that is too deep or malformed can still be answered.
#[derive(Debug, Deserialize)]
pub(super) struct Envelope {
    pub(super) id: Option<Value>,
    pub(super) method: Option<String>,
    params: Option<Box<RawValue>>,
    result: Option<Box<RawValue>>,
    error: Option<RpcError>,
}

impl Envelope {
    pub(super) fn parse_params<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.params.as_deref().map_or("{}", RawValue::get))
    }

    /// Parses the response to a request for `method`.
    pub(super) fn parse_result<T: DeserializeOwned>(&self, method: &str) -> Result<T> {
        let Some(RpcError { message, .. }) = &self.error else {
            return serde_json::from_str(self.result.as_deref().map_or("null", RawValue::get)).map_err(|error| {
                let reason = truncate_message(&error.to_string());
                ErrorKind::Configuration.with_message(format!("Cannot read Codex's answer to {method}: {reason}."))
            });
        };
        if message.contains("experimentalApi") {
            let message = format!("This server lacks the experimental API that echo's tools need. {UPGRADE_ADVICE}");
            return Err(ErrorKind::Configuration.with_message(message));
        }
        let kind =
            ERROR_KINDS.iter().find(|(text, _)| message.contains(text)).map_or(ErrorKind::Rejected, |(_, kind)| *kind);
        Err(kind.with_message(format!("Codex refused {method}: {}", truncate_message(message))))
    }

    /// Returns the request id if this is a response.
    pub(super) fn get_response_id(&self) -> Option<u64> {
        self.id.as_ref().filter(|_| self.method.is_none())?.as_u64()
    }

    pub(super) fn has_method(&self, method: &str) -> bool {
        self.method.as_deref() == Some(method)
    }

    pub(super) fn is_overloaded(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.code == OVERLOADED_CODE)
    }

    pub(super) fn is_invalid_request(&self) -> bool {
        self.error.as_ref().is_some_and(|error| error.code == INVALID_REQUEST_CODE)
    }

    pub(super) fn get_params_size(&self) -> usize {
        self.params.as_deref().map_or(0, |params| params.get().len())
    }

    /// Whether it is a call of one of echo's tools, or a notification that repeats the arguments of one.
    pub(super) fn is_about_tool_call(&self) -> bool {
        self.has_method(TOOL_CALL_METHOD)
            || self.parse_params::<TaggedEnvelope>().is_ok_and(|params| params.item.kind == "dynamicToolCall")
    }
}

#[derive(Debug, Deserialize)]
struct RpcError {
    code: i64,
    message: String,
}

/// Declares structs whose fields are in camel case on the wire.
macro_rules! wire {
    ($(
        $(#[$doc:meta])*
        $name:ident $(<$parameter:ident>)? { $($(#[$attribute:meta])* $field:ident: $kind:ty),* $(,)? }
    )+) => {$(
        $(#[$doc])*
        #[derive(Debug, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase")]
        pub(super) struct $name $(<$parameter>)? { $($(#[$attribute])* pub(super) $field: $kind),* }
    )+};
}

/// Declares enums of the methods that echo handles, each with its parameters.
macro_rules! methods {
    ($($name:ident { $($($method:literal)|+ => $variant:ident($params:ty),)+ })+) => {$(
        pub(super) enum $name {
            $($variant($params),)+
            Other,
        }

        impl $name {
            pub(super) fn from_envelope(message: &Envelope) -> serde_json::Result<Self> {
                match message.method.as_deref() {
                    $($(Some($method))|+ => message.parse_params().map(Self::$variant),)+
                    _ => Ok(Self::Other),
                }
            }

            #[cfg(test)]
            fn list_schemas() -> Vec<(&'static str, schemars::Schema)> {
                vec![$($(($method, schemars::schema_for!($params)),)+)+]
            }
        }
    )+};
}

methods! {
    ServerRequest {
        "item/tool/call" => ToolCall(ToolCall),
        "item/tool/requestUserInput" => UserInput(UserInput),
        "mcpServer/elicitation/request" => Elicitation(Elicitation),
    }
    Notification {
        "thread/closed" => ThreadClosed(Empty),
        "turn/started" => TurnStarted(TurnEnvelope),
        "turn/completed" => TurnCompleted(TurnEnvelope),
        "mcpServer/startupStatus/updated" => McpStatus(McpStatus),
        "serverRequest/resolved" => RequestResolved(Resolved),
        "item/started" => ItemStarted(ItemEnvelope),
        "item/completed" => ItemCompleted(ItemEnvelope),
        "item/agentMessage/delta" | "item/plan/delta" | "item/reasoning/textDelta" => Delta(Delta),
        "item/reasoning/summaryTextDelta" => SummaryDelta(SummaryDelta),
        "thread/tokenUsage/updated" => Usage(UsageEnvelope),
        "error" => Error(ErrorNotice),
        "warning" => Warning(Warning),
        "configWarning" => ConfigWarning(ConfigWarning),
        "model/rerouted" => Rerouted(Rerouted),
    }
}

wire! {
    Empty {}
    Initialized { user_agent: String, #[serde(default)] codex_home: String }
    /// The thread and turn that a message is about.
    #[derive(Default)]
    Address { #[serde(alias = "conversationId")] thread_id: Option<String>, turn_id: Option<String> }
    Page<T> { data: Vec<T>, next_cursor: Option<String> }
    ConfigEnvelope { config: Config, origins: BTreeMap<String, ConfigOrigin> }
    ConfigOrigin { name: Tagged }
    Config {
        #[serde(default, rename = "mcp_servers")] mcp_servers: Option<BTreeMap<String, McpServer>>,
        model: Option<String>,
        #[serde(rename = "model_reasoning_effort")] effort: Option<String>,
        #[serde(rename = "model_reasoning_summary")] summary: Option<Value>,
        #[serde(flatten)] other_keys: BTreeMap<String, Value>,
    }
    RequirementsEnvelope { requirements: Option<Requirements> }
    Requirements { feature_requirements: Option<BTreeMap<String, bool>> }
    Warning { message: String }
    ConfigWarning { summary: String, details: Option<String> }
    Rerouted { from_model: String, to_model: String }
    TaggedEnvelope { item: Tagged }
    McpServer { command: Option<Value>, cwd: Option<Value>, #[serde(default)] enabled: Value }
    McpStatus { error: Option<String> }
    Opened {
        thread: Thread,
        model: String,
        reasoning_effort: Option<String>,
        sandbox: Tagged,
        initial_turns_page: Option<Page<Turn>>,
    }
    Thread { id: String }
    ListedThread { id: String, name: Option<String>, preview: String, cwd: String, status: Tagged }
    ListedEnvelope { thread: ListedThread }
    Tagged { #[serde(rename = "type")] kind: String }
    TurnEnvelope { turn: Turn }
    Turn { id: String, status: TurnStatus, error: Option<TurnError>, #[serde(default)] items: Vec<Item> }
    TurnError { message: String, additional_details: Option<String>, #[serde(default)] codex_error_info: Value }
    ErrorNotice { error: TurnError, will_retry: bool }
    ItemEnvelope { item: Item }
    Content { text: Option<String> }
    InlineQuestion { title: String, options: Option<Vec<String>> }
    Delta { item_id: String, delta: String }
    SummaryDelta { item_id: String, delta: String, summary_index: usize }
    UsageEnvelope { token_usage: TokenUsage }
    TokenUsage { last: Tokens, model_context_window: Option<u64> }
    Tokens { total_tokens: u64 }
    ToolCall { call_id: String, namespace: Option<String>, tool: String, #[serde(default)] arguments: Value }
    UserInput { questions: Vec<InputQuestion> }
    InputQuestion { id: String, question: String, #[serde(default)] is_other: bool, options: Option<Vec<InputOption>> }
    InputOption { label: String, #[serde(default)] description: String }
    Fields { required: Option<Vec<String>> }
    Resolved { request_id: Value }
    AuthStatus { auth_method: Option<String>, requires_openai_auth: Option<bool> }
    Model {
        model: String,
        display_name: String,
        hidden: bool,
        supported_reasoning_efforts: Vec<Effort>,
        default_reasoning_effort: String,
    }
    Effort { reasoning_effort: String }
    RateLimits { rate_limits: Bucket, rate_limits_by_limit_id: Option<BTreeMap<String, Bucket>> }
    Bucket {
        limit_name: Option<String>,
        primary: Option<Window>,
        secondary: Option<Window>,
        spend_control_reached: Option<bool>,
    }
    Window { used_percent: f64, window_duration_mins: Option<u64> }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub(super) enum TurnStatus {
    InProgress,
    Completed,
    #[serde(other)]
    Interrupted,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Item {
    UserMessage {
        client_id: Option<String>,
        content: Vec<Content>,
    },
    AgentMessage {
        id: String,
        text: String,
        questions: Option<Vec<InlineQuestion>>,
    },
    Plan {
        id: String,
        text: String,
    },
    Reasoning {
        id: String,
        #[serde(default)]
        summary: Vec<String>,
        #[serde(default)]
        content: Vec<String>,
    },
    McpToolCall {
        id: String,
        server: String,
        tool: String,
        status: String,
    },
    WebSearch {
        id: String,
        query: String,
    },
    ContextCompaction {
        id: String,
    },
    #[serde(other)]
    Other,
}

/// An MCP server's question, or Codex's own before it calls one.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "mode", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub(super) enum Elicitation {
    Form {
        server_name: String,
        message: String,
        requested_schema: Fields,
        #[serde(default, rename = "_meta")]
        meta: Value,
    },
    Url {
        server_name: String,
        message: String,
        url: String,
    },
    #[serde(other)]
    Other,
}

impl Elicitation {
    /// Returns the question, or `None` if it needs more than a yes or a no.
    pub(super) fn into_consent_text(self) -> Option<String> {
        match self {
            Self::Form { requested_schema, .. } if requested_schema.required.iter().flatten().next().is_some() => None,
            Self::Form { server_name, message, meta, .. } => {
                let arguments = meta.get("tool_params").map(|arguments| format!("\n{arguments}")).unwrap_or_default();
                Some(format!("{server_name}: {message}{arguments}"))
            }
            Self::Url { server_name, message, url } => Some(format!("{server_name}: {message}\n{url}")),
            Self::Other => None,
        }
    }
}

impl Item {
    pub(super) fn is_compaction(&self) -> bool {
        matches!(self, Self::ContextCompaction { .. })
    }

    /// The id, kind and text of an item that the model wrote.
    pub(super) fn get_text(&self) -> Option<(&str, TextKind, String)> {
        match self {
            Self::AgentMessage { id, text, questions } => {
                // The model can ask a question without pausing the turn. The user answers with a message.
                let mut text = text.clone();
                for question in questions.iter().flatten() {
                    // Codex normally writes the question into the text too.
                    if !text.contains(&question.title) {
                        text.push_str(&format!("\n\n{}", question.title));
                    }
                    let options = question.options.as_deref().unwrap_or_default();
                    if !options.iter().all(|option| text.contains(option)) {
                        text.extend(options.iter().map(|option| format!("\n- {option}")));
                    }
                }
                Some((id, TextKind::Answer, text))
            }
            Self::Plan { id, text } => Some((id, TextKind::Plan, text.clone())),
            Self::Reasoning { id, summary, content } => Some((
                id,
                TextKind::Reasoning,
                if summary.is_empty() { content.concat() } else { summary.join("\n\n") },
            )),
            _ => None,
        }
    }
}

impl ConfigEnvelope {
    /// The value of the dotted `key`, if it comes from a layer that takes precedence over a thread's configuration.
    pub(super) fn get_managed_value(&self, key: &str) -> Option<&Value> {
        if !self.origins.get(key)?.name.kind.starts_with("legacyManagedConfig") {
            return None;
        }
        if let Some(name) = key.strip_prefix("mcp_servers.") {
            return Some(&self.config.mcp_servers.as_ref()?.get(name.strip_suffix(".enabled")?)?.enabled);
        }
        let mut names = key.split('.');
        let section = self.config.other_keys.get(names.next()?)?;
        names.try_fold(section, |value, name| value.get(name))
    }
}

impl TurnError {
    /// One line. During a retry, `message` only counts the attempts, and the cause is in the details.
    pub(super) fn describe_cause(&self) -> String {
        let message = summarize_service_error(&self.message);
        match self.additional_details.as_deref().map(summarize_service_error) {
            Some(details) if !message.contains(&details) => format!("{message}: {details}"),
            _ => message,
        }
    }

    pub(super) fn is_instructions_refusal(&self) -> bool {
        self.describe_cause().contains("Instructions are not valid")
    }

    pub(super) fn into_agent_error(self, login_fix: &str) -> AgentError {
        let cause = self.describe_cause();
        let info = self.codex_error_info.to_string();
        // The oldest release gives the status only in its message.
        if cause.contains("status 401") || info.contains("401") || info.contains("unauthorized") {
            return ErrorKind::NotLoggedIn
                .with_message(format!("The model service refused Codex's login. {login_fix}\n{cause}"));
        }
        if self.is_instructions_refusal() {
            return ErrorKind::Rejected.with_message(format!(
                "{cause}\nSet providers.codex.base_instructions to \"codex\", and start a new chat."
            ));
        }
        if info.contains("contextWindowExceeded") {
            return ErrorKind::Rejected.with_message(format!("{cause}\nCompact the chat, or start a new one."));
        }
        ErrorKind::Rejected.with_message(cause)
    }
}

pub(super) fn build_data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.media_type, image.base64)
}

pub(super) fn build_input(prompt: &Prompt) -> Value {
    let mut parts = vec![json!({"type": "text", "text": prompt.text})];
    parts.extend(prompt.images.iter().map(|image| json!({"type": "image", "url": build_data_url(image)})));
    parts.into()
}

pub(super) fn build_namespace(tool_set: &ToolSet, is_deferred: bool) -> Value {
    let mut tools = Vec::new();
    for ToolSpec { name, description, schema } in &tool_set.tools {
        tools.push(json!({
            "type": "function", "name": name, "description": description, "inputSchema": schema,
            "deferLoading": is_deferred,
        }));
    }
    json!({"type": "namespace", "name": tool_set.namespace, "description": tool_set.description, "tools": tools})
}

pub(super) fn build_turn_list_params(thread_id: &str, cursor: Option<&str>, turn_count: usize, view: &str) -> Value {
    json!({"threadId": thread_id, "cursor": cursor, "limit": turn_count, "itemsView": view})
}

impl From<Model> for crate::Model {
    fn from(model: Model) -> Self {
        let efforts = model.supported_reasoning_efforts.into_iter().map(|effort| effort.reasoning_effort).collect();
        Self { id: model.model, name: model.display_name, efforts }
    }
}

impl RateLimits {
    pub(super) fn into_windows(self) -> Vec<QuotaWindow> {
        const MAIN_BUCKET_ID: &str = "codex";
        let buckets = self.rate_limits_by_limit_id.filter(|buckets| !buckets.is_empty());
        let buckets = buckets.unwrap_or_else(|| [(MAIN_BUCKET_ID.to_owned(), self.rate_limits)].into());
        let convert_bucket = |(id, bucket): (String, Bucket)| {
            let name = (id != MAIN_BUCKET_ID).then(|| bucket.limit_name.unwrap_or(id.clone()));
            let is_spent = bucket.spend_control_reached == Some(true);
            bucket.primary.into_iter().chain(bucket.secondary).map(move |window| QuotaWindow {
                bucket_id: id.clone(),
                bucket_name: name.clone(),
                minutes: window.window_duration_mins,
                percent_left: if is_spent { 0.0 } else { (100.0 - window.used_percent).clamp(0.0, 100.0) },
            })
        };
        buckets.into_iter().flat_map(convert_bucket).collect()
    }
}
