//! Following the shared roots from before a command until after it.

use std::{collections::HashSet, path::PathBuf};

use super::observation::{Observation, Observer};
use crate::{
    changes::{quarantine::unlock_directory, recovery::lock_directories},
    error::Result,
    git::{self, Head},
    index::snapshot::{OpaqueReason, Snapshot},
    paths::workspace_path::{RootId, WorkspacePath},
    policy::{access::Protection, permit::WritePermit},
    workspace::Workspace,
    write_log::WriteCursor,
};

/// The state of the roots before a command.
pub(crate) struct Tracker {
    /// With the settings and roots of that moment.
    workspace: Workspace,
    snapshots: Vec<Snapshot>,
    protection: Protection,
    heads: Vec<(RootId, Option<Head>)>,
    cursor: WriteCursor,
}

impl Tracker {
    /// Without `needs_backups`, a changed file cannot be restored. `is_cancelled` ends a wait for another change.
    pub(crate) fn begin_tracking(
        workspace: &Workspace,
        needs_backups: bool,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<Self> {
        // No change may be half applied in a snapshot.
        let _permit = lock_shared_roots(workspace, is_cancelled)?;
        let cursor = workspace.get_write_log().create_cursor()?;
        let mut snapshots = Vec::new();
        let mut heads = Vec::new();
        for root in workspace.get_roots().list_shared_roots() {
            let snapshot = workspace.get_environment().get_index().take_snapshot(workspace.get_policy(), root, None)?;
            if needs_backups {
                snapshot.back_up_files(workspace.get_store());
            }
            snapshots.push(snapshot);
            heads.push((root.get_id(), git::read_head(root.get_path())));
        }
        Ok(Self {
            workspace: workspace.clone(),
            snapshots,
            protection: workspace.get_policy().build_protection(),
            heads,
            cursor,
        })
    }

    pub(crate) fn get_workspace(&self) -> &Workspace {
        &self.workspace
    }

    pub(crate) fn get_snapshots(&self) -> &[Snapshot] {
        &self.snapshots
    }

    /// Lists the files that undo could not restore, each with its absolute path.
    pub(crate) fn list_files_without_backup(&self) -> Vec<(WorkspacePath, PathBuf)> {
        let mut files = Vec::new();
        for snapshot in &self.snapshots {
            let root = snapshot.get_root();
            for path in snapshot.list_files_without_backup() {
                let absolute_path = root.join_absolute(&path);
                files.push((WorkspacePath { root: root.get_id(), path }, absolute_path));
            }
        }
        files
    }

    /// Lists the outermost protected entries.
    pub(crate) fn list_protected_entries(&self) -> Vec<PathBuf> {
        self.snapshots.iter().flat_map(Snapshot::list_protected_entries).collect()
    }

    /// Returns what has changed since the beginning, without what others wrote. The roots stay locked by the permit.
    pub(crate) fn observe_changes(self, is_sandboxed: bool) -> Result<(Observation, WritePermit)> {
        // Even after a Stop, the changes have to be recorded.
        let permit = lock_shared_roots(&self.workspace, || false)?;
        let mut snapshot_pairs = Vec::new();
        for before in &self.snapshots {
            let after =
                if is_sandboxed { self.take_unlocked_snapshot(before, &permit)? } else { self.take_snapshot(before)? };
            snapshot_pairs.push((before, after));
        }
        // The editor replies only after it has reported every earlier save.
        let tabs = self.workspace.get_tabs().list_open_tabs().unwrap_or_default();
        let writes = self.workspace.get_write_log().load_writes(&self.cursor)?;
        let mut observer = Observer::new(&self.workspace, writes, self.protection);
        for (before, after) in &snapshot_pairs {
            observer.compare_snapshots(before, after);
        }
        Ok((observer.into_observation(self.heads, tabs), permit))
    }

    fn take_snapshot(&self, before: &Snapshot) -> Result<Snapshot> {
        let index = self.workspace.get_environment().get_index();
        index.take_snapshot(self.workspace.get_policy(), before.get_root(), Some(before))
    }

    /// Also restores the permissions of each directory that the command has made unreadable.
    fn take_unlocked_snapshot(&self, before: &Snapshot, permit: &WritePermit) -> Result<Snapshot> {
        let list_unreadable = |snapshot: &Snapshot| -> HashSet<String> {
            let entries = snapshot.list_opaque_entries().into_iter();
            entries.filter(|entry| entry.reason == OpaqueReason::Unreadable).map(|entry| entry.relative_path).collect()
        };
        loop {
            let outcome = self.take_snapshot(before);
            let locked_paths = match outcome.as_ref().map(list_unreadable) {
                Ok(paths) if paths.is_empty() => paths,
                Ok(paths) => &paths - &list_unreadable(before),
                Err(_) => HashSet::from([String::new()]),
            };
            let mut has_unlocked_directory = false;
            for path in &locked_paths {
                has_unlocked_directory |= unlock_directory(before.get_root(), path, permit);
            }
            if !has_unlocked_directory {
                return outcome;
            }
        }
    }
}

pub(crate) fn lock_shared_roots(workspace: &Workspace, is_cancelled: impl Fn() -> bool) -> Result<WritePermit> {
    let roots = workspace.get_roots().list_shared_roots();
    lock_directories(workspace, &Vec::from_iter(roots.iter().map(|root| root.get_path().to_owned())), is_cancelled)
}
