//! The `record` column of the `permissions` table.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PermissionRecord {
    Sandboxed,
    Prefix(Vec<String>),
}
