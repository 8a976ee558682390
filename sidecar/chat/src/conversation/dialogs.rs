//! The approvals and questions that wait for the user. Each change of the visible dialog is sent to the front end.

use std::collections::HashMap;

use echo_agents::{AgentHandle, Answer, PendingRequest, Question, Request};
use echo_redaction::Redactor;
use echo_workspace::{Approval, ApprovalKind, Decision};
use tokio::sync::oneshot;

use crate::{ApprovalDecision, ChatError, Dialog, Result, Update, recording::UpdateSender, view::list_buttons};

const MAX_PENDING_QUESTIONS: usize = 16;

pub(super) struct Dialogs {
    approvals: Vec<PendingApproval>,
    questions: Vec<PendingQuestions>,
    /// By the agent's question id, because a reconnect repeats a question whose answer was lost.
    sent_answers: HashMap<String, Answer>,
    last_section_id: u64,
    visible_section_ids: Vec<u64>,
    updates: UpdateSender,
}

struct PendingApproval {
    section_id: u64,
    approval: Approval,
    reply: oneshot::Sender<Decision>,
}

struct PendingQuestions {
    section_id: u64,
    question_id: String,
    request: PendingRequest,
    questions: Vec<Question>,
}

impl Dialogs {
    pub(super) fn new(updates: UpdateSender) -> Self {
        Self {
            approvals: Vec::new(),
            questions: Vec::new(),
            sent_answers: HashMap::new(),
            last_section_id: 0,
            visible_section_ids: Vec::new(),
            updates,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        !self.visible_section_ids.is_empty()
    }

    pub(super) fn has_turn_approval(&self) -> bool {
        self.approvals.iter().any(|pending| pending.approval.kind != ApprovalKind::Consent)
    }

    /// Rejects every approval of the turn. `note` is passed to the model.
    pub(super) fn reject_turn_approvals(&mut self, note: &str) {
        for pending in self.approvals.extract_if(.., |pending| pending.approval.kind != ApprovalKind::Consent) {
            pending.reply.send(Decision::Reject(note.into())).ok();
        }
        self.refresh_dialog();
    }

    pub(super) fn add_approval(&mut self, approval: Approval, reply: oneshot::Sender<Decision>) {
        self.last_section_id += 1;
        self.approvals.push(PendingApproval { section_id: self.last_section_id, approval, reply });
        self.refresh_dialog();
    }

    pub(super) fn drop_abandoned_approvals(&mut self) {
        self.approvals.retain(|pending| !pending.reply.is_closed());
        self.refresh_dialog();
    }

    pub(super) fn find_approval(&self, section_id: u64) -> Option<&Approval> {
        Some(&self.approvals.iter().find(|pending| pending.section_id == section_id)?.approval)
    }

    /// `note` is passed to the model with a rejection.
    pub(super) fn decide_approvals(
        &mut self,
        section_ids: &[u64],
        decision: ApprovalDecision,
        note: &str,
        rejected_files: &[usize],
    ) -> Result<()> {
        let approvals = self.list_approvals(|pending| section_ids.contains(&pending.section_id));
        let buttons = list_buttons(&approvals);
        if !approvals.is_empty() && buttons.iter().all(|button| button.decision != decision) {
            let labels: Vec<_> = buttons.iter().map(|button| button.label.as_str()).collect();
            return Err(ChatError(format!("This dialog does not offer that. Choose one of: {}.", labels.join(", "))));
        }
        for (_, approval) in &approvals {
            if let Some(index) = rejected_files.iter().find(|index| **index >= approval.list_optional_files().len()) {
                return Err(ChatError(format!("This dialog has no file at index {index}.")));
            }
        }
        for pending in self.approvals.extract_if(.., |pending| section_ids.contains(&pending.section_id)) {
            pending.reply.send(decision.into_decision(note, rejected_files)).ok();
        }
        self.refresh_dialog();
        Ok(())
    }

    pub(super) fn add_questions(
        &mut self,
        agent: &AgentHandle,
        request: PendingRequest,
        question_id: String,
        questions: Vec<Question>,
    ) {
        if let Some(pending) = self.questions.iter_mut().find(|pending| pending.question_id == question_id) {
            pending.request = request;
        } else if let Some(answer) = self.sent_answers.get(&question_id) {
            agent.send_request(Request::Answer(request, answer.clone()));
        } else if questions.is_empty() || self.questions.len() >= MAX_PENDING_QUESTIONS {
            agent.send_request(Request::Answer(request, Answer::Dismissed));
        } else {
            self.last_section_id += 1;
            self.questions.push(PendingQuestions { section_id: self.last_section_id, question_id, request, questions });
            self.refresh_dialog();
        }
    }

    /// `None` dismisses the questions.
    pub(super) fn answer_questions(
        &mut self,
        agent: &AgentHandle,
        section_id: u64,
        mut answers: Option<Vec<String>>,
        redactor: &Redactor,
    ) {
        let Some(index) = self.questions.iter().position(|pending| pending.section_id == section_id) else { return };
        let pending = self.questions.remove(index);
        if pending.request.is_from_model() {
            for answer in answers.iter_mut().flatten() {
                *answer = redactor.redact_text(answer).into_owned();
            }
        }
        let answer = answers.map_or(Answer::Dismissed, Answer::Chosen);
        agent.send_request(Request::Answer(pending.request, answer.clone()));
        self.sent_answers.insert(pending.question_id, answer);
        self.refresh_dialog();
    }

    pub(super) fn withdraw_questions(&mut self, question_id: &str) {
        self.questions.retain(|pending| pending.question_id != question_id);
        self.refresh_dialog();
    }

    /// Rejects and dismisses everything that belongs to the turn. A consent request belongs to a background run.
    pub(super) fn dismiss_turn_dialogs(&mut self, agent: &AgentHandle) {
        self.approvals.retain(|pending| pending.approval.kind == ApprovalKind::Consent);
        self.sent_answers.clear();
        for pending in self.questions.drain(..) {
            agent.send_request(Request::Answer(pending.request, Answer::Dismissed));
        }
        self.refresh_dialog();
    }

    fn list_approvals(&self, predicate: impl Fn(&&PendingApproval) -> bool) -> Vec<(u64, &Approval)> {
        self.approvals.iter().filter(predicate).map(|pending| (pending.section_id, &pending.approval)).collect()
    }

    /// Approvals come before questions. Those of one kind share a dialog, unless they need their own.
    fn build_dialog(&self) -> Option<Dialog> {
        let Some(first) = self.approvals.first() else {
            let pending = self.questions.first()?;
            return Some(Dialog::from_questions(pending.section_id, &pending.questions));
        };
        let can_share = |approval: &Approval| approval.kind == first.approval.kind && !approval.needs_own_dialog();
        let approvals = self.list_approvals(|pending| {
            pending.section_id == first.section_id || can_share(&first.approval) && can_share(&pending.approval)
        });
        Dialog::from_approvals(&approvals)
    }

    fn refresh_dialog(&mut self) {
        let dialog = self.build_dialog();
        let section_ids: Vec<_> = dialog.iter().flat_map(|dialog| &dialog.sections).map(|section| section.id).collect();
        if section_ids != self.visible_section_ids {
            self.visible_section_ids = section_ids;
            self.updates.send_update(Update::Dialog { dialog });
        }
    }
}
