//! The result of a call.

use echo_tool_api::Image;
use serde_json::Value;

use crate::{paths::workspace_path::WorkspacePath, workspace::Workspace};

/// An agent may silently truncate a result of about 48,000 bytes. The difference is for headers and footers.
pub(crate) const MAX_PAGE_BYTES: usize = 44_000;

#[derive(Clone, Debug)]
pub struct Output {
    /// The structured result, which `echo-sidecar tool` prints.
    pub result: Value,
    /// The text that the model receives.
    pub text: String,
    /// A few words for the transcript.
    pub summary: String,
    pub image: Option<Image>,
    /// Whether the transcript marks the call as failed although it returned, as for a nonzero exit code.
    pub has_failed: bool,
    /// Set by a tool that truncates file content, and so has to redact it first.
    pub(crate) is_redacted: bool,
    /// The directories that the call listed, or whose files it showed or changed.
    pub(crate) directories: Vec<WorkspacePath>,
}

impl Output {
    pub fn new(result: Value, text: String, summary: impl Into<String>) -> Self {
        Self {
            result,
            text,
            summary: summary.into(),
            image: None,
            has_failed: false,
            is_redacted: false,
            directories: Vec::new(),
        }
    }

    /// Adds a line in brackets to the text.
    pub(crate) fn append_note(&mut self, note: &str) {
        if !self.text.is_empty() && !self.text.ends_with('\n') {
            self.text.push('\n');
        }
        self.text.extend(["[", note, "]\n"]);
    }
}

/// Returns the most bytes of content that one result may have.
pub(crate) fn get_page_bytes(workspace: &Workspace) -> usize {
    MAX_PAGE_BYTES.min(workspace.get_tool_settings().max_output_bytes.saturating_sub(400)).max(64)
}
