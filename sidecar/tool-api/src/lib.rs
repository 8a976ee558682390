//! The types that tools and agents share, so that neither crate depends on the other.

mod schema;

pub use schema::{ToolSpec, parse_arguments};

/// Tools that a model is offered under one namespace.
#[derive(Clone, Debug)]
pub struct ToolSet {
    pub namespace: &'static str,
    pub description: &'static str,
    pub tools: Vec<ToolSpec>,
    /// Whether most chats never use them, so that an agent should load them only on demand if it can.
    pub is_deferred: bool,
}

/// An image for a model, in a prompt or a tool result.
#[derive(Clone, Debug)]
pub struct Image {
    pub media_type: String,
    pub base64: String,
}
