//! Choosing what a revert of some hunks applies to.

use std::collections::{BTreeSet, HashSet};

use echo_store::records::CauseRecord;

use crate::{
    changes::{journal::Journal, selection::Selection},
    error::{Result, ToolError},
    history::{
        file_history::FileHistory,
        layout::EntryId,
        planner::{Plan, Planner},
        restore::Proposal,
        review::{ChangeKind, FileChange, Hunk, PendingChanges, ReviewScope, builder::ReviewBuilder},
        timeline::{RestoreKind, Timeline, Transition},
        tree_check::TreeCheck,
    },
    text::format::truncate_end,
    workspace::Workspace,
};

const MAX_QUOTED_BYTES: usize = 2000;

pub(super) fn plan_revert(
    workspace: &Workspace,
    journal: &Journal,
    timeline: &Timeline,
    scope: ReviewScope,
    hunk_ids: &[String],
) -> Result<Proposal> {
    let pending = PendingChanges::from_timeline(workspace, journal, timeline, scope)?;
    let builder =
        ReviewBuilder::new(workspace, journal, timeline, pending.get_first_turn(), pending.get_accepted().clone())?;
    let mut hunks = pending.find_hunks(hunk_ids)?;
    let mut warnings = Vec::new();
    let (mut selection, plan) = loop {
        let selection = select_hunks(timeline, &builder, &hunks);
        let plan = Planner::new(workspace, journal, timeline).plan_restore(&selection, RestoreKind::Revert)?;
        let blocking_hunks = list_blocking_hunks(timeline, &pending, &plan, &hunks);
        if blocking_hunks.is_empty() {
            break (selection, plan);
        }
        for (file, hunk) in blocking_hunks {
            warnings.push(format!("This also reverts {}, which is in the way.", describe_hunk(file, hunk)));
            hunks.push((file, hunk));
        }
    };
    if !plan.conflicts.is_empty() && plan.changed_labels.is_empty() {
        let messages: Vec<_> = plan.conflicts.into_values().map(|conflict| conflict.message).collect();
        return Err(ToolError(format!("Nothing was reverted. {}", messages.join(" "))));
    }

    // A directory that was deleted with its last entry must not return when its turn is undone and redone.
    for step in plan.deleted_directories.iter().flat_map(|entry_id| timeline.list_steps_of(*entry_id)) {
        if timeline.is_active(step) {
            selection.add_step(step.id);
        }
    }
    let mut tree_check = TreeCheck::new(workspace, false);
    for (entry_id, steps) in timeline.group_by_entry(&selection) {
        let step_ids = steps.iter().map(|step| step.id);
        if plan.conflicts.contains_key(&entry_id) {
            selection.remove_steps(step_ids);
            continue;
        }
        add_complete_steps(&mut selection, &FileHistory::new(timeline, journal, entry_id), step_ids.collect())?;
        for step in steps {
            tree_check.check_step(&step.step, &step.roots);
        }
    }
    warnings.extend(tree_check.into_warnings());
    let reverted_steps = selection.list_affected_steps();
    hunks.retain(|(_, hunk)| hunk.selection.list_affected_steps().is_subset(&reverted_steps));
    let mut proposal = Proposal::new(timeline, plan, CauseRecord::Revert((&selection).into()), warnings);
    proposal.report.reverted_hunks = hunks.into_iter().map(|(file, hunk)| describe_hunk(file, hunk)).collect();
    Ok(proposal)
}

fn select_hunks(timeline: &Timeline, builder: &ReviewBuilder, hunks: &[(&FileChange, &Hunk)]) -> Selection {
    let mut selection = Selection::default();
    for (_, hunk) in hunks {
        selection.add_selection(&hunk.selection);
    }
    for (entry_id, steps) in timeline.group_by_entry(&selection) {
        if Transition::from_steps(&steps, RestoreKind::Revert).exists_after && steps.iter().any(|step| !step.is_edit())
        {
            selection.add_selection(&builder.select_deleted_ancestors(entry_id));
        }
    }
    selection
}

/// Lists the creations and moves, apart from `selected_hunks`, that occupy a path which `plan` needs.
fn list_blocking_hunks<'a>(
    timeline: &Timeline,
    pending: &'a PendingChanges,
    plan: &Plan,
    selected_hunks: &[(&FileChange, &Hunk)],
) -> Vec<(&'a FileChange, &'a Hunk)> {
    let blockers: BTreeSet<EntryId> = plan.conflicts.values().filter_map(|conflict| conflict.blocker).collect();
    let selected_ids: HashSet<_> = selected_hunks.iter().map(|(_, hunk)| &hunk.id).collect();
    let is_in_blocker = |entry_id: EntryId| {
        let layout = timeline.get_layout();
        layout.is_placed(entry_id) && layout.list_lineage(entry_id).any(|ancestor| blockers.contains(&ancestor))
    };
    let is_blocking = |(file, hunk): &(&FileChange, &Hunk)| {
        matches!(file.kind, ChangeKind::Created | ChangeKind::Replaced | ChangeKind::Moved { .. })
            && !selected_ids.contains(&hunk.id)
            && timeline.group_by_entry(&hunk.selection).into_keys().any(is_in_blocker)
    };
    pending.list_hunks().filter(is_blocking).collect()
}

/// Adds each of `step_ids` whose remaining regions are all selected, so that the step no longer counts as in effect.
fn add_complete_steps(selection: &mut Selection, history: &FileHistory, mut step_ids: BTreeSet<i64>) -> Result<()> {
    step_ids.retain(|step_id| !selection.contains_step(*step_id));
    let Some(first_step_id) = step_ids.first() else { return Ok(()) };
    let Some(lines) = history.replay_lines(*first_step_id)? else { return Ok(()) };
    for region_id in lines.list_active_regions().filter(|region_id| !selection.contains_region(*region_id)) {
        step_ids.remove(&region_id.step_id);
    }
    selection.add_selection(&Selection::from_steps(step_ids));
    Ok(())
}

/// The text follows the word "reverted".
fn describe_hunk(file: &FileChange, hunk: &Hunk) -> String {
    let path = &file.workspace_path;
    match &file.kind {
        ChangeKind::Edited | ChangeKind::Unreadable => {
            format!("in {path}:\n{}", truncate_end(&hunk.text, MAX_QUOTED_BYTES))
        }
        ChangeKind::Created => format!("the creation of {path}"),
        ChangeKind::Deleted => format!("the deletion of {path}"),
        ChangeKind::Replaced => format!("the replacement of {path}"),
        ChangeKind::Moved { from } => format!("the move of {from} to {path}"),
    }
}
