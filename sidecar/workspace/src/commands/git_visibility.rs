//! Whether a sandboxed command may read a root's `.git`. Builds often run `git describe`, but a repository also holds
//! every file that was ever committed, and the credentials of its remotes.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use echo_settings::Settings;
use parking_lot::Mutex;

use crate::{
    git::{
        self,
        command::{create_git_command, read_limited_output},
    },
    index::fingerprint::FileFingerprint,
    policy::{access::AccessPolicy, roots::Root},
};

/// A history that takes longer than this to list, or has a longer list, stays hidden.
const LIST_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_LIST_BYTES: u64 = 16 << 20;

/// The result of the last check, by the path of a root.
#[derive(Default)]
pub(super) struct GitVisibility(Mutex<HashMap<PathBuf, HistoryCheck>>);

struct HistoryCheck {
    settings: Arc<Settings>,
    /// Of the directories in `.git/objects`. `None` if one of them has just changed.
    object_fingerprints: Option<Vec<FileFingerprint>>,
    head_commit: Option<String>,
    is_clean: bool,
}

impl GitVisibility {
    pub(super) fn is_readable(&self, policy: &AccessPolicy, root: &Root) -> bool {
        let git_directory = root.join_absolute(".git");
        // Each submodule has a configuration and a history of its own in `modules`.
        fs::read_to_string(git_directory.join("config")).is_ok_and(|config| !echo_sandbox::has_credential(&config))
            && !git_directory.join("modules").exists()
            && self.has_clean_history(policy, root, &git_directory)
    }

    fn has_clean_history(&self, policy: &AccessPolicy, root: &Root, git_directory: &Path) -> bool {
        let mut checks = self.0.lock();
        let object_fingerprints = read_object_fingerprints(git_directory);
        let previous = checks.get(root.get_path()).filter(|check| Arc::ptr_eq(&check.settings, policy.get_settings()));
        if let Some(previous) = previous
            && (!previous.is_clean
                || object_fingerprints.is_some() && previous.object_fingerprints == object_fingerprints)
        {
            return previous.is_clean;
        }
        let head_commit = git::read_head(root.get_path()).map(|head| head.commit);
        let is_clean = has_no_denied_blob(policy, root, previous.and_then(|check| check.head_commit.as_deref()));
        let settings = Arc::clone(policy.get_settings());
        checks.insert(root.get_path().into(), HistoryCheck { settings, object_fingerprints, head_commit, is_clean });
        is_clean
    }
}

fn read_object_fingerprints(git_directory: &Path) -> Option<Vec<FileFingerprint>> {
    let entries = fs::read_dir(git_directory.join("objects")).ok()?;
    entries.map(|entry| FileFingerprint::read_stable_fingerprint(&entry.ok()?.path())).collect()
}

/// Checks every branch, stash and reflog, and the index. The history of `checked_commit` is skipped.
fn has_no_denied_blob(policy: &AccessPolicy, root: &Root, checked_commit: Option<&str>) -> bool {
    let mut command = create_git_command(root.get_path());
    command.args([
        "rev-list",
        "--objects",
        "--filter=object:type=blob",
        "--missing=allow-promisor",
        "--ignore-missing",
    ]);
    command.args(["--all", "--reflog", "--indexed-objects"]).args(checked_commit.map(|commit| format!("^{commit}")));
    let Ok(output) = read_limited_output(command, MAX_LIST_BYTES, LIST_TIMEOUT) else { return false };
    let text = String::from_utf8_lossy(&output.bytes);
    let paths = text.lines().filter_map(|line| Some(line.split_once(' ')?.1));
    output.has_succeeded == Some(true) && policy.list_denied_files(root, paths.collect()).is_empty()
}
