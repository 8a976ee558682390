//! The `permissions` subcommand.

use std::{
    io::{self, Write},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use echo_workspace::{CommandPrefix, Environment, Permission, PolicyEnforcer, Roots, escape_to_single_line};
use serde_json::json;

use crate::arguments::{PermissionsAction, PermissionsArguments};

/// Prints what is remembered after the action.
pub(crate) fn manage_permissions(environment: Arc<Environment>, arguments: PermissionsArguments) -> Result<()> {
    let PermissionsArguments { action, words, options } = arguments;
    ensure!(words.is_empty() || action == Some(PermissionsAction::Allow), "Only `allow` takes further words.");
    environment.load_settings()?;
    let workspace =
        PolicyEnforcer::new(environment, Roots::new(Vec::new(), &options.list_folders()?)).load_workspace()?;
    let permissions = workspace.get_permissions();
    match action {
        Some(PermissionsAction::AllowSandboxed) => permissions.add_permission(&Permission::Sandboxed)?,
        Some(PermissionsAction::Allow) => permissions.add_permission(&Permission::Prefix(parse_prefix(words)?))?,
        Some(PermissionsAction::Reset) => permissions.reset_permissions()?,
        None => {}
    }
    let entries = permissions.list_permissions()?;
    if entries.is_empty() && !options.json {
        writeln!(io::stdout(), "Nothing is remembered, so each command asks.")?;
    }
    for (root_name, permission) in entries {
        let line = match permission {
            _ if !options.json => escape_to_single_line(&format!("{root_name}: {permission}")),
            Permission::Sandboxed => json!({"root": root_name, "allows": "sandboxed"}).to_string(),
            Permission::Prefix(prefix) => {
                json!({"root": root_name, "allows": "prefix", "words": prefix.get_words()}).to_string()
            }
        };
        writeln!(io::stdout(), "{line}")?;
    }
    Ok(())
}

/// One argument is split as a shell would, so that `allow "git commit"` means what it says.
fn parse_prefix(words: Vec<String>) -> Result<CommandPrefix> {
    let prefix = match &words[..] {
        [script] => CommandPrefix::from_script(script),
        _ => CommandPrefix::from_words(words),
    };
    prefix.context("Give a program and its first arguments. A pipe, a redirection or a substitution never matches.")
}
