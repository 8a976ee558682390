//! Choosing what an undo or a redo applies to.

use std::collections::BTreeSet;

use echo_store::records::CauseRecord;

use crate::{
    changes::{journal::Journal, selection::Selection},
    error::{Result, bail},
    history::{
        file_history::FileHistory,
        planner::{Plan, Planner},
        restore::Proposal,
        timeline::{Restore, RestoreKind, Timeline, Transition, TurnStep, apply_restore, select_steps},
        tree_check::TreeCheck,
    },
    paths::workspace_path::RootId,
    workspace::Workspace,
};

pub(super) struct UndoPlanner<'a> {
    workspace: &'a Workspace,
    journal: &'a Journal,
    timeline: &'a Timeline,
}

impl<'a> UndoPlanner<'a> {
    pub(super) fn new(workspace: &'a Workspace, journal: &'a Journal, timeline: &'a Timeline) -> Self {
        Self { workspace, journal, timeline }
    }

    pub(super) fn plan_undo(&self) -> Result<Proposal> {
        if let Some(revert) = find_final_revert(self.timeline) {
            return self.plan_cancellation(revert);
        }
        let roots = self.workspace.get_roots();
        let steps = list_steps_in_roots(self.timeline, |root_id| roots.has_root(root_id));
        let turns: BTreeSet<_> = steps.iter().map(|step| step.turn).collect();
        for turn in turns.into_iter().rev() {
            let proposal = self.plan_undo_since(turn, 0)?;
            if proposal.plan.has_effect() {
                return Ok(proposal);
            }
        }
        match self.journal.describe_dropped_turns(0)? {
            Some(notice) => bail!("This chat has nothing left to undo. {notice}"),
            None => bail!("This chat has nothing to undo."),
        }
    }

    pub(super) fn plan_undo_since(&self, turn: u32, after_step_id: i64) -> Result<Proposal> {
        let is_included =
            |step_turn: u32, step_id: i64| step_turn > turn || (step_turn == turn && step_id > after_step_id);
        let mut steps = list_steps_in_roots(self.timeline, |root_id| self.workspace.get_roots().has_root(root_id));
        steps.retain(|step| is_included(step.turn, step.id));
        let mut selection = select_steps(&steps);
        let plan = self.plan_restore(&selection, RestoreKind::Undo)?;

        let mut tree_check = TreeCheck::new(self.workspace, true);
        for step in &steps {
            tree_check.check_step(&step.step, &step.roots);
            // Its change may return, as after `git stash pop`, so it stays undoable unless the user skips the turn.
            if !plan.changed_labels.is_empty() && plan.restored_entries.contains(&step.entry_id) {
                selection.remove_steps([step.id]);
            }
        }
        let mut warnings = tree_check.into_warnings();
        warnings.extend(self.journal.describe_dropped_turns(turn)?);
        let mut proposal = Proposal::new(self.timeline, plan, CauseRecord::Undo((&selection).into()), warnings);
        let commands =
            self.timeline.list_irreversible_steps().iter().rev().filter(|step| is_included(step.turn, step.id));
        proposal.report.not_covered = commands.map(|step| step.description.clone()).collect();
        proposal.report.is_earlier_turn = turn < self.journal.get_turn_number();
        Ok(proposal)
    }

    pub(super) fn plan_redo(&self) -> Result<Proposal> {
        let Some(restore) = find_redoable_restore(self.timeline) else { bail!("There is nothing to redo.") };
        self.plan_cancellation(restore)
    }

    pub(super) fn plan_revert_cancellation(&self) -> Result<Proposal> {
        // The revert of a hunk whose turn has been undone since has no effect to cancel.
        let can_cancel = |restore: &&Restore| {
            let inactive = apply_restore(self.timeline.get_inactive().clone(), &restore.selection, RestoreKind::Redo);
            self.timeline.list_selected_steps(&restore.selection).iter().any(|step| !inactive.contains_step(step.id))
        };
        let restores = self.timeline.list_restores().iter().rev();
        let mut reverts = restores.filter(|restore| restore.kind == RestoreKind::Revert && !restore.is_cancelled);
        let Some(revert) = reverts.find(can_cancel) else { bail!("This chat has no revert to undo.") };
        self.plan_cancellation(revert)
    }

    fn plan_cancellation(&self, restore: &Restore) -> Result<Proposal> {
        let plan = self.plan_restore(&restore.selection, RestoreKind::Redo)?;
        let steps = self.timeline.list_selected_steps(&restore.selection);
        let mut tree_check = TreeCheck::new(self.workspace, true);
        for step in &steps {
            tree_check.check_step(&step.step, &restore.roots);
        }
        let cause = CauseRecord::Redo(restore.change_id);
        let mut proposal = Proposal::new(self.timeline, plan, cause, tree_check.into_warnings());
        if restore.kind == RestoreKind::Revert {
            proposal.report.cancels_revert = true;
        } else {
            let turns: BTreeSet<_> = steps.iter().map(|step| step.turn).collect();
            let commands = self.timeline.list_irreversible_steps().iter().filter(|step| turns.contains(&step.turn));
            proposal.report.not_covered = commands.map(|step| step.description.clone()).collect();
        }
        Ok(proposal)
    }

    fn plan_restore(&self, selection: &Selection, kind: RestoreKind) -> Result<Plan> {
        Planner::new(self.workspace, self.journal, self.timeline).plan_restore(selection, kind)
    }
}

fn find_last_turn_change_id(timeline: &Timeline) -> i64 {
    timeline.list_steps().next_back().map_or(0, |step| step.change_id)
}

fn is_in_root(step: &TurnStep, has_root: impl Fn(RootId) -> bool) -> bool {
    step.step.get_path().is_some_and(|path| has_root(path.root))
}

/// Lists the undoable steps of the turns that changed a root for which `has_root` is true.
fn list_steps_in_roots(timeline: &Timeline, has_root: impl Fn(RootId) -> bool) -> Vec<&TurnStep> {
    let mut steps = timeline.list_undoable_steps();
    let turns: BTreeSet<_> = steps.iter().filter(|step| is_in_root(step, &has_root)).map(|step| step.turn).collect();
    steps.retain(|step| turns.contains(&step.turn));
    steps
}

/// Whether any entry differs before and after `steps`, according to the journal alone.
fn has_net_effect(journal: &Journal, timeline: &Timeline, steps: &[&TurnStep]) -> bool {
    let selection = select_steps(steps);
    timeline.group_by_entry(&selection).into_iter().any(|(entry_id, steps)| {
        let undo = Transition::from_steps(&steps, RestoreKind::Undo);
        if !undo.exists_before || !undo.exists_after {
            return undo.exists_before || undo.exists_after;
        }
        let is_moved = undo.new_location != Transition::from_steps(&steps, RestoreKind::Redo).new_location;
        let span = FileHistory::new(timeline, journal, entry_id).find_span(&selection);
        is_moved || (steps.iter().any(|step| step.is_edit()) && span.is_none_or(|(before, after)| before != after))
    })
}

/// Returns the newest change if it is a revert of all that remained of the last turn. The user then expects an undo to
/// bring that back, and not to undo an older turn.
fn find_final_revert(timeline: &Timeline) -> Option<&Restore> {
    let restore = timeline.list_restores().last()?;
    let last_turn = timeline.find_last_changed_turn()?;
    let mut steps = timeline.list_steps().filter(|step| step.turn == last_turn);
    let is_final = restore.kind == RestoreKind::Revert
        && restore.change_id > find_last_turn_change_id(timeline)
        && steps.all(|step| !timeline.is_active(step));
    is_final.then_some(restore)
}

/// As in an editor, a new change ends the redo history.
fn find_redoable_restore(timeline: &Timeline) -> Option<&Restore> {
    let last_change_id = find_last_turn_change_id(timeline);
    let mut restores = timeline.list_restores().iter().rev().take_while(|restore| restore.change_id > last_change_id);
    restores.find(|restore| restore.kind != RestoreKind::Redo && !restore.is_cancelled)
}

/// Returns the id of the change that an undo, or if `is_redo` a redo, would apply to. Ids order the changes of all
/// sessions. Returns `None` if there is no such change, or if it is in none of the roots `root_numbers`.
pub fn find_next_change(journal: &Journal, is_redo: bool, root_numbers: &[usize]) -> Result<Option<i64>> {
    let timeline = Timeline::load_timeline(journal)?;
    let has_root = |root_id: RootId| root_numbers.contains(&root_id.get_number());
    let restore = if is_redo { find_redoable_restore(&timeline) } else { find_final_revert(&timeline) };
    if let Some(restore) = restore {
        let is_in_roots =
            timeline.list_selected_steps(&restore.selection).iter().any(|step| is_in_root(step, has_root));
        return Ok(is_in_roots.then_some(restore.change_id));
    }
    if is_redo {
        return Ok(None);
    }
    let mut steps = list_steps_in_roots(&timeline, has_root);
    steps.sort_by_key(|step| step.turn);
    let mut turns = steps.chunk_by(|left, right| left.turn == right.turn);
    let turn_steps = turns.rfind(|steps| has_net_effect(journal, &timeline, steps)).unwrap_or_default();
    Ok(turn_steps.last().map(|step| step.change_id))
}
