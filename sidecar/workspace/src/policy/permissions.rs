//! What the user has allowed for a project, in every chat. It is kept in echo's state, because a file in the project
//! would arrive with any cloned repository.

use std::{fmt, path::Path};

use echo_store::{PermissionTable, Store, records::PermissionRecord};

use crate::{
    error::{Result, bail},
    policy::{prefix::CommandPrefix, shared_roots::SharedRoots},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Permission {
    /// Sandboxed commands run without approval.
    Sandboxed,
    /// Commands that begin with these words run without approval, also outside the sandbox.
    Prefix(CommandPrefix),
}

impl fmt::Display for Permission {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sandboxed => formatter.write_str("sandboxed commands"),
            Self::Prefix(prefix) => write!(formatter, "`{prefix} …` outside the sandbox"),
        }
    }
}

/// The permissions of the shared roots. Each root has its own, so a newly added root starts with none.
pub struct Permissions<'a> {
    table: PermissionTable<'a>,
    roots: &'a SharedRoots,
}

impl<'a> Permissions<'a> {
    pub(crate) fn new(store: &'a Store, roots: &'a SharedRoots) -> Self {
        Self { table: PermissionTable::new(store), roots }
    }

    pub fn add_permission(&self, permission: &Permission) -> Result<()> {
        if self.roots.list_shared_roots().is_empty() {
            bail!("No folder is shared, so nothing can be remembered.");
        }
        let record = match permission {
            Permission::Sandboxed => PermissionRecord::Sandboxed,
            Permission::Prefix(prefix) => PermissionRecord::Prefix(prefix.get_words().into()),
        };
        for root in self.roots.list_shared_roots() {
            self.table.add_permission(root.get_path(), &record)?;
        }
        Ok(())
    }

    /// Lists each root's name with each of its permissions.
    pub fn list_permissions(&self) -> Result<Vec<(String, Permission)>> {
        let mut permissions = Vec::new();
        for root in self.roots.list_shared_roots() {
            let name = self.roots.get_unique_name(root);
            permissions.extend(self.list_for_root(root.get_path())?.into_iter().map(|other| (name.clone(), other)));
        }
        Ok(permissions)
    }

    pub fn reset_permissions(&self) -> Result<()> {
        for root in self.roots.list_open_roots() {
            self.table.delete_permissions(root.get_path())?;
        }
        Ok(())
    }

    /// A sandboxed command can write every shared root, so each of them has to allow it.
    pub(crate) fn allows_sandboxed(&self) -> Result<bool> {
        for root in self.roots.list_shared_roots() {
            if !self.list_for_root(root.get_path())?.contains(&Permission::Sandboxed) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether `script` matches a prefix of the root in which it runs.
    pub(crate) fn allows_script(&self, root_path: &Path, script: &str) -> Result<bool> {
        let is_match =
            |permission: &Permission| matches!(permission, Permission::Prefix(prefix) if prefix.matches_script(script));
        Ok(self.list_for_root(root_path)?.iter().any(is_match))
    }

    fn list_for_root(&self, root_path: &Path) -> Result<Vec<Permission>> {
        let convert_record = |record| match record {
            PermissionRecord::Sandboxed => Some(Permission::Sandboxed),
            PermissionRecord::Prefix(words) => CommandPrefix::from_words(words).map(Permission::Prefix),
        };
        Ok(self.table.list_permissions(root_path)?.into_iter().filter_map(convert_record).collect())
    }
}
