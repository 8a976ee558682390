//! Computing a file's new text. The model edits the text as it was shown, so credentials are redacted and then restored.

use std::borrow::Cow;

use echo_redaction::{Redactor, Secrets};

use crate::{
    error::{Result, ToolError, bail},
    text::{
        encoding::normalize_line_endings,
        notebook::{Notebook, is_notebook_path},
    },
    tools::batch::replacement::{Replacer, name_failed_replacement},
};

/// The redacted text of one file, while it is edited.
pub(super) struct Draft<'a> {
    original: &'a str,
    redactor: &'a Redactor,
    secrets: Secrets<'a>,
    text: Cow<'a, str>,
    /// Whether `original` is a valid notebook.
    is_notebook: bool,
    notebook_target: NotebookTarget,
}

/// What a replacement applies to, if the file is a notebook.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NotebookTarget {
    /// A glob must not rename a key of the JSON.
    Cells,
    /// The JSON is edited only if no cell's source matches.
    CellsOrJson,
    /// The model has read the JSON, and so has escaped its text.
    Json,
}

impl<'a> Draft<'a> {
    pub(super) fn new(path: &str, original: &'a str, redactor: &'a Redactor, notebook_target: NotebookTarget) -> Self {
        let secrets = redactor.find_secrets(original);
        let text = secrets.redact_range(0..original.len());
        let is_notebook = is_notebook_path(path) && Notebook::parse_json(original).is_some();
        Self { original, redactor, secrets, text, is_notebook, notebook_target }
    }

    pub(super) fn replace_text(&mut self, content: &'a str) {
        // The file keeps its own BOM and line endings.
        self.text = normalize_line_endings(content.trim_prefix('\u{feff}').into());
    }

    /// Fails unless each of `replacers` matches.
    pub(super) fn apply_all(&mut self, replacers: &[Replacer]) -> Result<()> {
        for (index, replacer) in replacers.iter().enumerate() {
            if !self.apply_replacer(replacer).map_err(|error| name_failed_replacement(index, error))? {
                return Err(name_failed_replacement(index, self.describe_mismatch(replacer)));
            }
        }
        Ok(())
    }

    /// Returns whether `replacer` matched.
    pub(super) fn apply_replacer(&mut self, replacer: &Replacer) -> Result<bool> {
        let mut replaced = self.compute_replaced_text(replacer)?;
        if replaced.is_none()
            && let Some(redacted_replacer) = replacer.redact_old_text(self.redactor)
        {
            replaced = self.compute_replaced_text(&redacted_replacer)?;
        }
        let Some(replaced) = replaced else { return Ok(false) };
        self.text = replaced.into();
        Ok(true)
    }

    fn compute_replaced_text(&self, replacer: &Replacer) -> Result<Option<String>> {
        if self.notebook_target != NotebookTarget::Json
            && let Some(notebook) = self.parse_notebook()
        {
            let mut sources = Vec::new();
            for (index, cell) in notebook.list_cells().iter().enumerate() {
                let in_cell = |error| ToolError(format!("in cell {}, {error}", index + 1));
                if let Some(source) = replacer.replace_matches(&cell.decode_source()).map_err(in_cell)? {
                    sources.push((index, source));
                }
            }
            match &sources[..] {
                [] if self.notebook_target == NotebookTarget::Cells => return Ok(None),
                [] => {}
                [(first, _), (second, _), ..] if !replacer.replaces_all() => {
                    bail!("`old` occurs in cells {} and {}. Add context, or set `all`.", first + 1, second + 1)
                }
                _ => return Ok(Some(notebook.replace_sources(&self.text, &sources))),
            }
        }
        replacer.replace_matches(&self.text)
    }

    fn describe_mismatch(&self, replacer: &Replacer) -> ToolError {
        let Some(notebook) = self.parse_notebook().filter(|_| self.notebook_target != NotebookTarget::Json) else {
            return replacer.describe_mismatch(&self.text);
        };
        let sources: Vec<_> = notebook.list_cells().iter().map(|cell| cell.decode_source()).collect();
        replacer.describe_mismatch(&sources.join("\n"))
    }

    fn parse_notebook(&self) -> Option<Notebook<'_>> {
        if self.is_notebook { Notebook::parse_json(&self.text) } else { None }
    }

    /// Returns the new text with its credentials, or `None` if it equals the original.
    pub(super) fn into_new_text(self) -> Result<Option<String>> {
        if self.is_notebook && self.parse_notebook().is_none() {
            bail!(
                "It would no longer be a valid notebook. To edit the source of a cell, read the notebook without a line range first."
            );
        }
        let new = self.redactor.restore_secrets(&self.secrets, self.text.into_owned())?;
        Ok((new != self.original).then_some(new))
    }
}
