//! Codex's resume state. **Its serialized names are part of the state format**, so a new field needs a default.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::ThreadAccess;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ThreadState {
    /// Identifies the server that has the thread.
    pub(super) binding: String,
    #[serde(rename = "thread")]
    pub(super) thread_id: String,
    /// Whether a turn was started and its end was not observed.
    pub(super) is_running: bool,
    pub(super) is_planning: bool,
    /// The digest of the instructions that the model last received.
    #[serde(rename = "instructions")]
    pub(super) instructions_digest: String,
    /// Whether the instructions have changed since the thread started.
    pub(super) is_amended: bool,
    /// Set if another client created the thread. It then has none of echo's tools, and uses the server's sandbox.
    #[serde(rename = "foreign")]
    pub(super) adopted_access: Option<StoredAccess>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum StoredAccess {
    Read,
    Write,
}

impl From<ThreadAccess> for StoredAccess {
    fn from(access: ThreadAccess) -> Self {
        match access {
            ThreadAccess::Read => Self::Read,
            ThreadAccess::Write => Self::Write,
        }
    }
}

/// A short hash. It is stored, so the algorithm cannot change.
pub(super) fn compute_digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
