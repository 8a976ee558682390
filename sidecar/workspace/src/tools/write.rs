//! `write`.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    error::{Result, bail},
    paths::workspace_path::RootId,
    tools::{
        batch::{
            change::{Change, ChangeKind, name_failed_change},
            replacement::Replacement,
        },
        run::RunTool,
        target_path::TargetPath,
        tool::{ChangeTool, CommandTool, Effect, Tool},
    },
};

const MAX_CHANGES: usize = 500;
const MAX_REPLACEMENTS: usize = 500;
const MAX_SUBJECT_PATHS: usize = 3;

/// Change files. Put a whole step in `changes` (at most 500): they apply in order, all or none, with one approval.
/// Each is {path, replacements} to edit; {path, content} to create, or to replace a file that you read in full;
/// {path, to} to move, also with replacements; {path, delete: true}; or {glob, replacements} to edit each file that
/// matches (at most 1000). You can edit a file that you have read, and the lines that a search has matched. Line
/// endings and encoding are kept. In a notebook, replacements apply to the cells' sources.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WriteTool {
    root: Option<String>,
    #[serde(default)]
    changes: Vec<ChangeArguments>,
    /// A command to `run` once all is applied, such as the tests.
    post_command: Option<String>,
    /// With replacements, for a single edit without `changes`.
    path: Option<String>,
    #[serde(default)]
    replacements: Vec<Replacement>,
    /// Not needed: echo knows which version you were shown.
    expected_sha256: Option<String>,
    /// Not offered, but a model may put it here.
    #[schemars(skip)]
    content: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ChangeArguments {
    root: Option<String>,
    path: Option<String>,
    glob: Option<String>,
    #[serde(default)]
    replacements: Vec<Replacement>,
    #[schemars(length(min = 0))]
    content: Option<String>,
    to: Option<String>,
    #[serde(default)]
    delete: bool,
    expected_sha256: Option<String>,
}

impl Tool for WriteTool {
    const NAME: &str = "write";

    fn describe_subject(&self) -> String {
        let mut labels = Vec::new();
        if let Some(path) = &self.path {
            labels.push(TargetPath::new(self.root.as_deref(), path).to_string());
        }
        for change in self.changes.iter().take(MAX_SUBJECT_PATHS) {
            labels.push(change.get_target(self.root.as_deref()).to_string());
        }
        labels.dedup();
        let mut subject = labels.join(", ");
        if self.changes.len() > MAX_SUBJECT_PATHS {
            subject += &format!(" and {} more", self.changes.len() - MAX_SUBJECT_PATHS);
        }
        if let Some(command) = &self.post_command {
            subject += &format!(", then run {command}");
        }
        subject
    }

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Change(self)
    }
}

impl ChangeTool for WriteTool {
    fn list_changes(&self) -> Result<Vec<Change<'_>>> {
        if self.changes.is_empty() {
            return Ok(vec![self.parse_single_change()?]);
        }
        if self.path.is_some()
            || !self.replacements.is_empty()
            || self.expected_sha256.is_some()
            || self.content.is_some()
        {
            bail!("With `changes`, put all arguments but `root` and `postCommand` in its elements.");
        }
        if self.changes.len() > MAX_CHANGES {
            bail!("Give at most {MAX_CHANGES} changes, not {}. Use several calls, or a glob.", self.changes.len());
        }
        let mut changes = Vec::new();
        for (index, arguments) in self.changes.iter().enumerate() {
            let parsed_changes = arguments.parse_changes(index, self.root.as_deref());
            changes.extend(parsed_changes.map_err(|error| name_failed_change(Some(index), error))?);
        }
        Ok(changes)
    }

    /// It runs in `root`, or else in the root of the first change.
    fn build_post_command(&self) -> Option<Box<dyn CommandTool>> {
        let command = self.post_command.as_deref()?;
        let first_target = match self.changes.first() {
            Some(change) => change.get_target(None),
            None => TargetPath::new(None, self.path.as_deref().unwrap_or_default()),
        };
        Some(Box::new(RunTool::from_command(self.root.as_deref().or(first_target.get_root_text()), command)))
    }
}

impl WriteTool {
    fn parse_single_change(&self) -> Result<Change<'_>> {
        let Some(path) = &self.path else { bail!("Give `changes`, or `path` with `replacements`.") };
        let kind = match &self.content {
            Some(_) if !self.replacements.is_empty() => bail!("Give either `content` or `replacements`."),
            Some(content) => ChangeKind::Write(content),
            None => ChangeKind::Edit(check_replacement_count(&self.replacements)?),
        };
        Ok(Change {
            index: None,
            target: TargetPath::new(self.root.as_deref(), path),
            expected_sha256: self.expected_sha256.as_deref(),
            kind,
        })
    }
}

impl ChangeArguments {
    /// The call's `default_root` applies unless this change names a root.
    fn get_target<'a>(&'a self, default_root: Option<&'a str>) -> TargetPath<'a> {
        let path = self.path.as_deref().or(self.glob.as_deref()).unwrap_or_default();
        match &self.root {
            Some(root) => TargetPath::new(Some(root), path),
            None => TargetPath::new(default_root, "").with_path(path),
        }
    }

    /// A move with new text becomes two changes.
    fn parse_changes<'a>(&'a self, index: usize, default_root: Option<&'a str>) -> Result<Vec<Change<'a>>> {
        let mut target = self.get_target(default_root);
        let has_replacements = !self.replacements.is_empty();
        let has_other_action = has_replacements || self.to.is_some() || self.delete;
        // Some models fill in every argument, so an empty `content` counts only by itself.
        let content = self.content.as_deref().filter(|content| !content.is_empty() || !has_other_action);
        let mut kinds = Vec::new();
        match (&self.path, &self.glob) {
            (None, Some(glob)) if content.is_none() && self.to.is_none() && !self.delete => {
                let glob = RootId::split_prefix(glob).map_or(glob.as_str(), |(_, glob)| glob);
                kinds.push(ChangeKind::GlobEdit { glob, replacements: check_replacement_count(&self.replacements)? });
                target = target.with_path("");
            }
            (None, Some(_)) => bail!("`glob` goes only with `replacements`."),
            (None, None) | (Some(_), Some(_)) => bail!("Give either `path` or `glob`."),
            (Some(_), None) if self.delete && (has_replacements || content.is_some() || self.to.is_some()) => {
                bail!("`delete` goes with no other action.")
            }
            (Some(_), None) if self.delete => kinds.push(ChangeKind::Delete),
            (Some(_), None) => {
                match content {
                    Some(_) if has_replacements => bail!("Give either `content` or `replacements`."),
                    Some(content) => kinds.push(ChangeKind::Write(content)),
                    None if has_replacements => {
                        kinds.push(ChangeKind::Edit(check_replacement_count(&self.replacements)?))
                    }
                    None => {}
                }
                if let Some(to) = &self.to {
                    kinds.push(ChangeKind::Move(target.with_path(to)));
                }
            }
        }
        if kinds.is_empty() {
            bail!("Give `replacements`, `content`, `to` or `delete`.");
        }
        let expected_sha256 = self.expected_sha256.as_deref();
        Ok(kinds.into_iter().map(|kind| Change { index: Some(index), target, expected_sha256, kind }).collect())
    }
}

fn check_replacement_count(replacements: &[Replacement]) -> Result<&[Replacement]> {
    if !(1..=MAX_REPLACEMENTS).contains(&replacements.len()) {
        bail!("Give 1 to {MAX_REPLACEMENTS} replacements, not {}.", replacements.len());
    }
    Ok(replacements)
}
