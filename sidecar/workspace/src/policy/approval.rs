//! A request for the user's approval, and their decision.

use std::{fmt, ops::Range, sync::Arc};

use crate::{
    paths::workspace_path::WorkspacePath,
    policy::{grants::GrantScope, permissions::Permission},
    text::{diff::LONG_LINE_BYTES, escape::escape_invisible_characters},
};

/// The content of an approval dialog.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    pub kind: ApprovalKind,
    pub title: String,
    /// The diff, or the whole command.
    pub preview: String,
    /// What the user should know first. No grant covers a change that has one.
    pub warnings: Vec<String>,
    /// One for each file of a change. If there are several, the user can reject each one.
    pub files: Vec<FilePreview>,
    pub command_choices: CommandChoices,
}

/// The change to one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FilePreview {
    pub title: String,
    pub path: WorkspacePath,
    /// The bytes of [`Approval::preview`] that are its diff.
    pub diff_range: Range<usize>,
    /// `None` if only the diff shows the change faithfully.
    pub texts: Option<Arc<ChangedText>>,
}

/// Both versions of a file, for an editor to compare.
#[derive(Debug, PartialEq, Eq)]
pub struct ChangedText {
    pub old: String,
    pub new: String,
}

impl ChangedText {
    /// A larger text would keep an editor's main thread busy for too long.
    const MAX_BYTES: usize = 256 << 10;

    /// Returns `None` for a large text, and for one whose long lines or invisible characters would hide a change.
    pub(crate) fn from_texts(old: &str, new: &str) -> Option<Arc<Self>> {
        let is_plain = |text: &str| {
            text.len() <= Self::MAX_BYTES
                && text.lines().all(|line| line.len() <= LONG_LINE_BYTES)
                && escape_invisible_characters(text) == text
        };
        (is_plain(old) && is_plain(new)).then(|| Arc::new(Self { old: old.into(), new: new.into() }))
    }
}

/// What the dialog of a command offers besides Approve and Reject.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CommandChoices {
    /// Whether this same command can be granted for the chat.
    pub accepts_grant: bool,
    /// What [`Decision::Remember`] stores.
    pub permission: Option<Permission>,
    pub can_save_files: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApprovalKind {
    Read,
    Change,
    Command,
    /// A confirmation that no rule or grant may answer.
    Consent,
}

impl Approval {
    pub fn new(kind: ApprovalKind, title: String, preview: String) -> Self {
        Self {
            kind,
            title,
            preview,
            warnings: Vec::new(),
            files: Vec::new(),
            command_choices: CommandChoices::default(),
        }
    }

    /// Whether a grant for edits covers this request.
    pub fn is_plain_edit(&self) -> bool {
        self.kind == ApprovalKind::Change && self.warnings.is_empty()
    }

    /// Whether the dialog offers a grant of `scope`.
    pub fn accepts_grant(&self, scope: GrantScope) -> bool {
        self.is_plain_edit() || self.command_choices.accepts_grant && scope == GrantScope::Chat
    }

    /// A consent is never given along with something else, and the files of a change are numbered within its dialog.
    pub fn needs_own_dialog(&self) -> bool {
        self.kind == ApprovalKind::Consent || !self.list_optional_files().is_empty()
    }

    /// Lists the files that can be rejected singly.
    pub fn list_optional_files(&self) -> &[FilePreview] {
        if self.files.len() > 1 { &self.files } else { &[] }
    }

    /// Whether it is a read, or a change with no warning.
    pub fn is_routine(&self) -> bool {
        self.kind == ApprovalKind::Read || self.is_plain_edit()
    }
}

impl fmt::Display for Approval {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(formatter, "◆ {}", escape_invisible_characters(&self.title))?;
        for warning in &self.warnings {
            writeln!(formatter, "⚠ {}", escape_invisible_characters(warning))?;
        }
        formatter.write_str(&escape_invisible_characters(&self.preview))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Approve,
    /// Approve, and allow further edits, or this same command, without asking.
    Grant(GrantScope),
    /// Approve a change without some of its files, given by their indexes in [`Approval::files`].
    ApproveExcept {
        rejected_indexes: Vec<usize>,
        grant: Option<GrantScope>,
    },
    /// Approve, and store the permission that the dialog offers.
    Remember,
    /// Save the files that have unsaved changes, and approve.
    SaveAndApprove,
    /// With a note for the agent, which may be empty.
    Reject(String),
}
