//! The creation of one text file.

use echo_redaction::refuse_placeholders;
use echo_store::Content;

use crate::{
    changes::change_set::ChangeSet,
    content::disk::{MAX_FILE_BYTES, Node},
    error::{Result, bail},
    policy::access::CheckedPath,
    text::{
        diff::{LineDiff, check_line_count},
        encoding::{compute_sha256, decode_text},
    },
    tools::batch::line_endings::should_use_crlf,
};

pub(super) struct Creation {
    path: CheckedPath,
    content: Content,
    sha256: String,
    preview: String,
    diff_stat: String,
}

impl Creation {
    pub(super) fn add_to(changes: &mut ChangeSet, path: CheckedPath, text: &str) -> Result<Self> {
        if changes.is_occupied(&path)? {
            bail!("{path} already exists. Read it, then use `write`.");
        }
        check_content(text)?;
        refuse_placeholders(text)?;
        // Line endings that the model wrote itself are kept.
        let uses_crlf = !text.contains('\r') && should_use_crlf(changes.get_workspace().get_policy(), &path, text);
        let bytes = if uses_crlf { text.replace('\n', "\r\n") } else { text.to_owned() };
        let creation = Self::new(path, Content::new(bytes.into()), text);
        changes.create_entry(&creation.path, Node::File { mode: None }, creation.content.clone())?;
        Ok(creation)
    }

    /// The preview of `text` is not normalized. That would show a lone CR as a line break, although a shell runs both
    /// parts as one line.
    fn new(path: CheckedPath, content: Content, text: &str) -> Self {
        let sha256 = compute_sha256(&decode_text(&content).unwrap_or_default());
        let (preview, diff_stat) = LineDiff::new("", text).format_unified();
        Self { path, content, sha256, preview, diff_stat }
    }

    /// Takes over the result of a later edit in the same call.
    pub(super) fn replace_content(&mut self, content: Content) {
        self.content = content;
        *self = Self::new(self.path.clone(), self.content.clone(), &self.decode_content());
    }

    pub(super) fn add_again(mut self, changes: &mut ChangeSet) -> Result<Self> {
        self.path = changes.get_workspace().get_policy().check_entry(&self.path.to_requested_path())?;
        changes.create_entry(&self.path, Node::File { mode: None }, self.content.clone())?;
        Ok(self)
    }

    pub(super) fn get_path(&self) -> &CheckedPath {
        &self.path
    }

    /// Returns the text as an editor would load it, apart from a lone CR.
    pub(super) fn decode_content(&self) -> String {
        String::from_utf8_lossy(&self.content).replace("\r\n", "\n")
    }

    pub(super) fn get_sha256(&self) -> &str {
        &self.sha256
    }

    pub(super) fn get_preview(&self) -> &str {
        &self.preview
    }

    pub(super) fn get_diff_stat(&self) -> &str {
        &self.diff_stat
    }
}

pub(super) fn check_content(text: &str) -> Result<()> {
    if text.contains('\0') || text.len() as u64 > MAX_FILE_BYTES {
        bail!("`content` must be text of at most {} MiB, with no NUL.", MAX_FILE_BYTES >> 20);
    }
    check_line_count(text)
}
