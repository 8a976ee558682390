//! The one path of every undo, revert and redo: lock, plan, let the caller decide, and apply.

use std::collections::BTreeSet;

use echo_store::records::CauseRecord;

use crate::{
    changes::{
        apply::{Attribution, apply_changes},
        journal::Journal,
        recovery::lock_directories,
        step::Step,
    },
    enforcer::PolicyEnforcer,
    error::Result,
    history::{
        planner::Plan, report::UndoReport, revert::plan_revert, review::ReviewScope, timeline::Timeline,
        undo::UndoPlanner,
    },
    policy::permit::WritePermit,
    workspace::Workspace,
};

#[derive(Clone, Debug)]
pub enum RestoreRequest {
    /// Undoes the newest turn that is in effect.
    Undo,
    /// Undoes the steps of `turn` whose id is above `after_step_id`, and all later turns.
    UndoSince {
        turn: u32,
        after_step_id: i64,
    },
    /// Cancels the newest undo or revert, unless a turn has changed files since.
    Redo,
    Revert {
        scope: ReviewScope,
        hunk_ids: Vec<String>,
    },
    /// Cancels the newest revert.
    CancelRevert,
}

/// A plan, with how it is reported and recorded.
pub(super) struct Proposal {
    pub(super) plan: Plan,
    pub(super) report: UndoReport,
    pub(super) cause: CauseRecord,
}

impl Proposal {
    pub(super) fn new(timeline: &Timeline, plan: Plan, cause: CauseRecord, warnings: Vec<String>) -> Self {
        let format_label = |entry_id| timeline.get_layout().get_path(entry_id).format_label();
        let report = UndoReport {
            files: plan.changed_labels.iter().cloned().collect(),
            conflicts: plan.conflicts.values().map(|conflict| conflict.message.clone()).collect(),
            already_restored: plan.restored_entries.iter().copied().map(format_label).collect(),
            warnings,
            ..UndoReport::default()
        };
        Self { plan, report, cause }
    }
}

/// Works out the whole result of `request`, and applies it only if `is_accepted` returns true for its report. That
/// function runs while the roots are locked, so it must not wait for the user. `is_cancelled` ends a wait for the locks.
pub fn restore_files(
    enforcer: &PolicyEnforcer,
    journal: &Journal,
    request: &RestoreRequest,
    is_cancelled: impl Fn() -> bool,
    is_accepted: impl FnOnce(&UndoReport) -> bool,
) -> Result<UndoReport> {
    let permit = lock_changed_roots(&enforcer.load_workspace()?, journal, is_cancelled)?;
    // The settings may have changed during the wait.
    let workspace = enforcer.load_workspace()?;
    let timeline = Timeline::load_timeline(journal)?;
    let undo_planner = UndoPlanner::new(&workspace, journal, &timeline);
    let Proposal { plan, mut report, cause } = match request {
        RestoreRequest::Undo => undo_planner.plan_undo()?,
        RestoreRequest::UndoSince { turn, after_step_id } => undo_planner.plan_undo_since(*turn, *after_step_id)?,
        RestoreRequest::Redo => undo_planner.plan_redo()?,
        RestoreRequest::CancelRevert => undo_planner.plan_revert_cancellation()?,
        RestoreRequest::Revert { scope, hunk_ids } => plan_revert(&workspace, journal, &timeline, *scope, hunk_ids)?,
    };
    if is_accepted(&report) {
        // A rewind of turns that changed no file must leave nothing to redo.
        if !matches!(&cause, CauseRecord::Undo(selection) if selection.steps.is_empty()) {
            let attribution = Attribution {
                journal: Some(journal),
                cause,
                skipped_steps: plan.skipped_steps,
                subject_ids: plan.subject_ids,
                old_heads: &[],
            };
            apply_changes(plan.changes, attribution, &permit)?;
        }
        report.is_applied = true;
    }
    Ok(report)
}

fn lock_changed_roots(
    workspace: &Workspace,
    journal: &Journal,
    is_cancelled: impl Fn() -> bool,
) -> Result<WritePermit> {
    let mut root_ids = BTreeSet::new();
    for stored_step in journal.list_changes()?.into_iter().flat_map(|change| change.steps) {
        let step = Step::from(stored_step.record);
        root_ids.extend(step.get_path().map(|path| path.root));
        if let Step::Move { from, .. } = step {
            root_ids.insert(from.root);
        }
    }
    let roots = root_ids.into_iter().filter_map(|id| workspace.get_roots().find_root(id).ok());
    let directories: Vec<_> = roots.map(|root| root.get_path().to_owned()).collect();
    lock_directories(workspace, &directories, is_cancelled)
}
