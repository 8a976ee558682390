//! The results of actions.

use std::{marker::PhantomData, path::PathBuf};

use echo_agents::Model;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::{
    references::{completion::Completion, links::LinkTarget},
    view::Preview,
};

/// Declares, as the `reply` field of a request, that the request is answered with a `T`. It has no data and is never
/// sent. The handler builds its reply with it, and the plugin's types are generated from it, so they cannot disagree.
#[derive(Debug)]
pub struct ReplyType<T>(PhantomData<fn() -> T>);

impl<T: JsonSchema> JsonSchema for ReplyType<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> std::borrow::Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        generator.subschema_for::<T>()
    }
}

impl<T> Default for ReplyType<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Serialize> ReplyType<T> {
    pub fn encode_reply(self, value: T) -> Value {
        serde_json::json!(value)
    }
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum Response {
    Done,
    Text(String),
    Texts(Vec<String>),
    Models(Vec<Model>),
    Completions(Vec<Completion>),
    LinkTarget(LinkTarget),
    Marks(Vec<FileMarks>),
    Preview(Option<Preview>),
    Review(Review),
    PastPrompts(Vec<PastPrompt>),
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PastPrompt {
    pub turn: String,
    pub text: String,
}

/// The hunks that the user has neither kept nor reverted, as one diff.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Review {
    pub text: String,
    pub hunks: Vec<ReviewHunk>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct ReviewHunk {
    pub id: String,
    /// Its first row in the text, from 0.
    pub row: usize,
    /// The name of its file, as the text shows it.
    pub file: String,
    /// `None` for a deleted file.
    pub path: Option<PathBuf>,
    pub line: usize,
    /// Such as `@src/a.py#L3-L5`, for a comment on it.
    pub reference: String,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct FileMarks {
    /// In the order of the file.
    pub marks: Vec<Mark>,
}

/// A hunk in the text of its file.
#[derive(Debug, Serialize, JsonSchema)]
pub struct Mark {
    pub id: String,
    /// The offsets, in code points, of each run of changed lines. A run is empty where lines were only removed.
    pub spans: Vec<(usize, usize)>,
    /// Such as `+2 −1`.
    pub label: String,
    /// The first of the lines that it removed.
    pub removed_lines: Vec<String>,
    pub reference: String,
}
