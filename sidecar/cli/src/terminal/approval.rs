//! Answers to approval dialogs: automatic ones from `--approve`, and typed ones.

use echo_chat::{Action, ApprovalDecision, Button};
use echo_workspace::Decision;

use crate::arguments::Approve;

pub(super) struct ApprovalAnswer {
    decision: ApprovalDecision,
    /// For the agent.
    note: String,
    rejected_files: Vec<usize>,
}

impl ApprovalAnswer {
    pub(super) fn new(decision: ApprovalDecision, note: &str) -> Self {
        Self { decision, note: note.into(), rejected_files: Vec::new() }
    }

    /// Returns the answer of `--approve`, or `None` if the user has to be asked.
    pub(super) fn from_approve_mode(approve: Approve, is_routine: bool) -> Option<Self> {
        let note = match approve {
            Approve::Ask => return None,
            Approve::All => return Some(Self::new(ApprovalDecision::Approve, "")),
            Approve::Edits if is_routine => return Some(Self::new(ApprovalDecision::Approve, "")),
            Approve::Edits => "--approve edits allows no commands and no protected files.",
            Approve::None => "Nobody is there to approve it. Run again with --approve ask, edits or all.",
        };
        Some(Self::new(ApprovalDecision::Reject, note))
    }

    /// Parses an answer to a dialog with `buttons` and `file_count` files. Returns `None` for anything that the dialog
    /// does not offer, such as an empty line.
    pub(super) fn parse_line(line: &str, buttons: &[Button], file_count: usize) -> Option<Self> {
        let (word, rest) = line.trim().split_once([' ', ',', ':']).unwrap_or((line.trim(), ""));
        let decision = match (word.to_lowercase().as_str(), rest) {
            ("y" | "yes", "") => ApprovalDecision::Approve,
            ("t", "") => ApprovalDecision::AllowForTurn,
            ("c", "") => ApprovalDecision::AllowForChat,
            ("p", "") => ApprovalDecision::AllowForProject,
            ("s", "") => ApprovalDecision::SaveAndRun,
            ("n" | "no", _) => ApprovalDecision::Reject,
            ("x", _) => {
                let rejected_files = parse_file_numbers(rest, file_count)?;
                return Some(Self { rejected_files, ..Self::new(ApprovalDecision::Approve, "") });
            }
            _ => return None,
        };
        buttons.iter().any(|button| button.decision == decision).then(|| Self::new(decision, rest.trim_start()))
    }

    /// `ids` are the sections that it answers.
    pub(super) fn into_action(self, ids: Vec<u64>) -> Action {
        Action::Decide { ids, decision: self.decision, note: self.note, rejected_files: self.rejected_files }
    }

    pub(super) fn into_decision(self) -> Decision {
        self.decision.into_decision(&self.note, &self.rejected_files)
    }
}

/// Converts numbers from 1 to indexes. Returns `None` unless there is at least one, and each names a file.
fn parse_file_numbers(text: &str, file_count: usize) -> Option<Vec<usize>> {
    let mut indexes = Vec::new();
    for word in text.split([' ', ',']).filter(|word| !word.is_empty()) {
        let number: usize = word.parse().ok().filter(|number| (1..=file_count).contains(number))?;
        indexes.push(number - 1);
    }
    (!indexes.is_empty()).then_some(indexes)
}

/// Returns one line with the key of each button, and the key that rejects some of `file_count` files.
pub(super) fn format_choices(buttons: &[Button], file_count: usize) -> String {
    let format_choice = |button: &Button| {
        let key = match button.decision {
            ApprovalDecision::Approve => "y",
            ApprovalDecision::AllowForTurn => "t",
            ApprovalDecision::AllowForChat => "c",
            ApprovalDecision::AllowForProject => "p",
            ApprovalDecision::SaveAndRun => "s",
            ApprovalDecision::Reject => "n [note]",
        };
        format!("{key}: {}", button.label)
    };
    let mut choices: Vec<_> = buttons.iter().map(format_choice).collect();
    if file_count > 0 {
        choices.insert(1, "x NUMBERS: Approve all but these files".into());
    }
    choices.join(" · ")
}
