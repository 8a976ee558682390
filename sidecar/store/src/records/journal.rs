//! The `record` columns of the `changes` and `steps` tables.

use std::{collections::BTreeMap, ffi::OsString, path::PathBuf};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangeRecord {
    pub cause: CauseRecord,
    /// The roots that it changed. Empty for a command, and for a change from format 1.
    #[serde(default)]
    pub roots: Vec<RootRecord>,
    /// The steps that an undo or a redo left as they were, because of a conflict.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped_steps: Vec<i64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CauseRecord {
    Turn,
    Undo(SelectionRecord),
    Revert(SelectionRecord),
    /// Has the id of the undo or the revert that it cancels.
    Redo(i64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SelectionRecord {
    pub steps: Vec<i64>,
    /// Each is the id of an edit, and the index of the region's first line in the text before that edit.
    pub regions: Vec<(i64, u32)>,
}

/// A root as it was at the time of a change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RootRecord {
    /// The `N` of `root-N`.
    pub number: usize,
    /// A path need not be valid Unicode, which `PathBuf` requires in JSON.
    pub path: OsString,
    pub identity: Option<String>,
    /// By the path of a git work tree relative to the root. The empty path is the work tree that contains the root.
    pub heads: BTreeMap<String, Option<HeadRecord>>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeadRecord {
    pub branch: Option<String>,
    pub commit: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum StepRecord {
    Edit {
        #[serde(rename = "place")]
        path: PathRecord,
        #[serde(rename = "unsaved")]
        is_unsaved: bool,
    },
    Create {
        #[serde(rename = "place")]
        path: PathRecord,
        node: NodeRecord,
    },
    Delete {
        #[serde(rename = "place")]
        path: PathRecord,
        node: NodeRecord,
    },
    Move {
        #[serde(rename = "from")]
        source: PathRecord,
        #[serde(rename = "to")]
        destination: PathRecord,
    },
    SetMode {
        path: PathRecord,
        old_mode: u32,
        new_mode: u32,
    },
    Command {
        description: String,
    },
    Irreversible {
        description: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PathRecord {
    /// The `N` of `root-N`.
    #[serde(rename = "root")]
    pub root_number: usize,
    #[serde(rename = "path")]
    pub relative_path: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeRecord {
    File {
        mode: Option<u32>,
    },
    #[serde(rename = "folder")]
    Directory {
        mode: Option<u32>,
    },
    #[serde(rename = "link")]
    Symlink {
        target: PathBuf,
    },
}
