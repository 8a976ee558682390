//! The content of a dialog: approvals, or an agent's questions.

use std::fmt::Write;

use echo_agents::Question;
use echo_workspace::{
    Approval, ApprovalKind, Decision, GrantScope, Permission, escape_control_characters, escape_invisible_characters,
    escape_to_single_line, truncate_end,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a new output panel of Sublime shows beside the buttons.
const MAX_PANEL_LINES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalDecision {
    Approve,
    AllowForTurn,
    AllowForChat,
    AllowForProject,
    SaveAndRun,
    Reject,
}

impl ApprovalDecision {
    /// `note` is passed to the model with a rejection. `rejected_files` are indexes into the files of the section.
    pub fn into_decision(self, note: &str, rejected_files: &[usize]) -> Decision {
        let decision = match self {
            Self::Approve => Decision::Approve,
            Self::AllowForTurn => Decision::Grant(GrantScope::Turn),
            Self::AllowForChat => Decision::Grant(GrantScope::Chat),
            Self::AllowForProject => Decision::Remember,
            Self::SaveAndRun => Decision::SaveAndApprove,
            Self::Reject => Decision::Reject(note.into()),
        };
        let grant = match decision {
            Decision::Approve if !rejected_files.is_empty() => None,
            Decision::Grant(scope) if !rejected_files.is_empty() => Some(scope),
            decision => return decision,
        };
        Decision::ApproveExcept { rejected_indexes: rejected_files.into(), grant }
    }
}

/// Its text is printable, except for the options of `questions`, which are sent back unchanged.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Dialog {
    pub title: String,
    pub sections: Vec<Section>,
    /// Empty for questions.
    pub buttons: Vec<Button>,
    pub questions: Vec<Question>,
    /// Whether an editor should show it in a tab: it changes files, or is too long for a small panel.
    pub needs_tab: bool,
}

/// One approval, or one set of questions.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Section {
    /// A decision names its section ids, so it never covers a section that arrived after the user looked.
    pub id: u64,
    pub text: String,
    /// Whether it is neither a command nor a protected change. `--approve edits` approves only these.
    pub is_routine: bool,
    /// Whether only the user may answer it, and no `--approve` option.
    pub needs_person: bool,
    /// The title of each file, if it is a change to several. It is then the only section of its dialog.
    pub files: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Button {
    #[serde(rename = "verdict")]
    pub decision: ApprovalDecision,
    pub label: String,
}

impl Dialog {
    /// Returns the number of files that can be rejected singly.
    pub fn count_files(&self) -> usize {
        self.sections.first().map_or(0, |section| section.files.len())
    }

    /// `approvals` are of one kind, each with its section id. Returns `None` if there are none.
    pub(crate) fn from_approvals(approvals: &[(u64, &Approval)]) -> Option<Self> {
        let (_, first) = approvals.first()?;
        let title = match (approvals.len(), first.kind) {
            (1, _) => escape_invisible_characters(&first.title),
            (approval_count, ApprovalKind::Change) => format!("{approval_count} changes"),
            (approval_count, _) => format!("{approval_count} requests"),
        };
        let create_section = |(id, approval): &(u64, &Approval)| Section {
            id: *id,
            text: approval.to_string(),
            is_routine: approval.is_routine(),
            needs_person: approval.kind == ApprovalKind::Consent,
            files: approval.list_optional_files().iter().map(|file| escape_invisible_characters(&file.title)).collect(),
        };
        let sections: Vec<_> = approvals.iter().map(create_section).collect();
        let needs_tab = first.kind == ApprovalKind::Change
            || sections.iter().map(|section| section.text.lines().count()).sum::<usize>() > MAX_PANEL_LINES;
        Some(Self { title, sections, buttons: list_buttons(approvals), questions: Vec::new(), needs_tab })
    }

    pub(crate) fn from_questions(section_id: u64, questions: &[Question]) -> Self {
        let mut text = String::new();
        for question in questions {
            writeln!(text, "◆ {}", escape_control_characters(&question.text).replace('\n', "\n  ")).ok();
            for (option, number) in question.options.iter().zip(1..) {
                let separator = if option.description.is_empty() { "" } else { ": " };
                let line = escape_to_single_line(&format!("{}{separator}{}", option.label, option.description));
                writeln!(text, "  {number}. {line}").ok();
            }
        }
        Self {
            title: "The agent has a question".into(),
            sections: vec![Section { id: section_id, text, is_routine: false, needs_person: true, files: Vec::new() }],
            buttons: Vec::new(),
            questions: questions.to_vec(),
            needs_tab: false,
        }
    }
}

/// Lists the decisions that a dialog of `approvals` offers.
pub fn list_buttons(approvals: &[(u64, &Approval)]) -> Vec<Button> {
    let mut buttons = Vec::new();
    let mut add_button = |decision, label: &str| buttons.push(Button { decision, label: label.into() });
    add_button(ApprovalDecision::Approve, if approvals.len() == 1 { "Approve" } else { "Approve all" });
    if approvals.iter().any(|(_, approval)| approval.is_plain_edit()) {
        add_button(ApprovalDecision::AllowForTurn, "Allow edits this turn");
        add_button(ApprovalDecision::AllowForChat, "Allow edits this chat");
    }
    // A chat runs one command at a time, so a command has a dialog of its own.
    if let [(_, Approval { command_choices: choices, .. })] = approvals {
        if choices.can_save_files {
            add_button(ApprovalDecision::SaveAndRun, "Save and run");
        }
        match &choices.permission {
            Some(Permission::Sandboxed) => {
                add_button(ApprovalDecision::AllowForProject, "Allow sandboxed commands in this project")
            }
            Some(Permission::Prefix(prefix)) => {
                let label = format!("Allow `{} …` in this project", truncate_end(&prefix.to_string(), 60));
                add_button(ApprovalDecision::AllowForProject, &escape_invisible_characters(&label));
            }
            None => {}
        }
        if choices.accepts_grant {
            add_button(ApprovalDecision::AllowForChat, "Allow this command this chat");
        }
    }
    add_button(ApprovalDecision::Reject, "Reject");
    buttons
}
