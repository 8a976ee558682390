//! What the user adds to the next message: selections, files, problems, build output and images.

use std::{fmt::Display, fs::File, io::Read, path::Path};

use echo_workspace::{
    Image, NO_DIAGNOSTICS_SOURCE, Workspace, decode_text, escape_control_characters, format_count, format_problems,
    list_problems,
};

use crate::{
    error::{ChatError, Result},
    references,
};

const MAX_TEXT_BYTES: usize = 100_000;
const MAX_ATTACHMENT_COUNT: usize = 10;
const MAX_PROBLEMS: usize = 100;
/// A server may repeat a whole message in a notification, which has to fit the default `max_message_bytes`.
const MAX_TOTAL_BASE64_BYTES: usize = 7 << 20;

#[derive(Default)]
pub(super) struct Attachments(Vec<Attachment>);

pub(super) struct Attachment {
    pub(super) label: String,
    pub(super) content: Content,
}

pub(super) enum Content {
    Text(String),
    Image(Image),
}

impl Attachments {
    pub(super) fn as_slice(&self) -> &[Attachment] {
        &self.0
    }

    pub(super) fn append_attachments(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub(super) fn count_text_bytes(&self) -> usize {
        let count_bytes = |attachment: &Attachment| match &attachment.content {
            Content::Text(text) => text.len(),
            Content::Image(_) => 0,
        };
        self.0.iter().map(count_bytes).sum()
    }

    fn count_base64_bytes(&self) -> usize {
        let count_bytes = |attachment: &Attachment| match &attachment.content {
            Content::Text(_) => 0,
            Content::Image(image) => image.base64.len(),
        };
        self.0.iter().map(count_bytes).sum()
    }

    /// A selection in the workspace is not attached: the result is a reference to it, for the prompt.
    pub(super) fn add_selection(
        &mut self,
        workspace: &Workspace,
        path: Option<&Path>,
        (first_line, last_line): (usize, usize),
        text: String,
    ) -> Result<Option<String>> {
        if let Some(path) = path.filter(|path| workspace.get_policy().is_confidential(path)) {
            return Err(create_not_shared_error(path));
        }
        let line_suffix = references::format_line_suffix(first_line, last_line);
        if let Some(reference) = path.and_then(|path| format_mention(workspace, path).ok()) {
            return Ok(Some(format!("{reference}{line_suffix}")));
        }
        if text.is_empty() {
            return Err("Select some text in a file first.".into());
        }
        if text.len() > MAX_TEXT_BYTES {
            return Err(ChatError(format!(
                "The selection has {} bytes. Outside the workspace, select at most {MAX_TEXT_BYTES} bytes.",
                text.len()
            )));
        }
        let name = path.map_or("untitled".into(), get_file_name);
        self.add_attachment(format!("{name}{line_suffix}"), Content::Text(text))?;
        Ok(None)
    }

    pub(super) fn add_build_output(&mut self, workspace: &Workspace, text: &str) -> Result<()> {
        if text.trim().is_empty() {
            return Err("There is no build output. Run a build first.".into());
        }
        // Sublime appends the whole PATH to the output of a failed build.
        let text: String = text.split_inclusive('\n').filter(|line| !line.starts_with("[path: ")).collect();
        // Keep the end, where compilers print errors. Redact first, so that the cut cannot split a path or a credential.
        let text = escape_control_characters(
            &workspace.get_policy().get_redactor().redact_text(&workspace.redact_paths(&text)),
        );
        let start = text.ceil_char_boundary(text.len().saturating_sub(MAX_TEXT_BYTES));
        let prefix = if start > 0 { "[The start is left out.]\n" } else { "" };
        self.add_attachment("build output".into(), Content::Text(format!("{prefix}{}", &text[start..])))
    }

    /// Attaches the editor's diagnostics, those of `active_path` first, and `build_output` if that build failed.
    pub(super) fn from_problems(workspace: &Workspace, active_path: Option<&Path>, build_output: &str) -> Result<Self> {
        let mut attachments = Self::default();
        let mut problems = list_problems(workspace)?;
        if let Some(problems) = problems.as_mut().filter(|problems| !problems.is_empty()) {
            let active_path = active_path.and_then(|path| workspace.get_policy().find_workspace_path(path));
            problems.sort_by_key(|problem| Some(problem.get_path()) != active_path.as_ref());
            let label = format_count(problems.len(), "problem", "problems");
            attachments.add_attachment(label, Content::Text(format_problems(problems, MAX_PROBLEMS)))?;
        }
        if build_output.lines().any(|line| line.starts_with("[Finished in ") && line.contains(" with exit code ")) {
            attachments.add_build_output(workspace, build_output)?;
        }
        if attachments.0.is_empty() {
            let reason = if problems.is_some() {
                "The editor reports no problem in the shared files."
            } else {
                NO_DIAGNOSTICS_SOURCE
            };
            return Err(ChatError(format!("{reason} No build has failed either.")));
        }
        Ok(attachments)
    }

    pub(super) fn add_text(&mut self, label: String, text: String) -> Result<()> {
        self.add_attachment(label, Content::Text(text))
    }

    /// Only the name of the file at `path` is sent with its `content`.
    pub(super) fn add_file(&mut self, path: &Path, content: Content) -> Result<()> {
        if let Content::Image(image) = &content
            && self.count_base64_bytes() + image.base64.len() > MAX_TOTAL_BASE64_BYTES
        {
            return Err(create_file_error(path, "The images of one message may total 5 MiB."));
        }
        self.add_attachment(get_file_name(path), content)
    }

    fn add_attachment(&mut self, label: String, content: Content) -> Result<()> {
        if self.0.len() >= MAX_ATTACHMENT_COUNT {
            return Err(ChatError(format!("A message takes at most {MAX_ATTACHMENT_COUNT} attachments.")));
        }
        self.0.push(Attachment { label, content });
        Ok(())
    }
}

/// Returns the reference to the file or directory at `path`. Fails if the agent may not read it.
pub(super) fn format_mention(workspace: &Workspace, path: &Path) -> Result<String> {
    let workspace_path =
        workspace.get_policy().find_workspace_path(path).ok_or_else(|| create_not_shared_error(path))?;
    Ok(references::format_reference(workspace, &workspace_path))
}

pub(super) fn read_image(workspace: &Workspace, path: &Path) -> Result<Content> {
    encode_image(path, &read_bytes(workspace, path)?)
}

/// Reads a text file or an image, which may be outside the roots.
pub(super) fn read_file(workspace: &Workspace, path: &Path) -> Result<Content> {
    let bytes = read_bytes(workspace, path)?;
    match decode_text(&bytes) {
        Some(text) if text.len() <= MAX_TEXT_BYTES => Ok(Content::Text(text.into())),
        Some(_) => Err(create_file_error(path, format!("It has over {MAX_TEXT_BYTES} bytes. Select a part of it."))),
        None => encode_image(path, &bytes),
    }
}

fn encode_image(path: &Path, bytes: &[u8]) -> Result<Content> {
    echo_workspace::encode_image(bytes).map(Content::Image).map_err(|error| create_file_error(path, error))
}

fn read_bytes(workspace: &Workspace, path: &Path) -> Result<Vec<u8>> {
    if workspace.get_policy().is_confidential(path) {
        return Err(ChatError(format!("{} is on the deny list, so it is not shared.", get_file_name(path))));
    }
    if !path.is_file() {
        return Err(create_file_error(path, "It is not a file."));
    }
    let mut bytes = Vec::new();
    let result = File::open(path).and_then(|file| file.take(MAX_TOTAL_BASE64_BYTES as u64).read_to_end(&mut bytes));
    result.map_err(|error| create_file_error(path, error))?;
    Ok(bytes)
}

fn create_not_shared_error(path: &Path) -> ChatError {
    ChatError(format!("{} is outside the workspace or on the deny list, so it is not shared.", get_file_name(path)))
}

fn create_file_error(path: &Path, reason: impl Display) -> ChatError {
    ChatError(format!("Cannot attach {}. {reason}", get_file_name(path)))
}

fn get_file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
