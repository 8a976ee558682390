//! `read`.

mod excerpt;
mod file;
mod items;
mod large_file;
mod lines;
mod notebook;
mod outline;
mod symbol;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    error::{Result, bail},
    text::escape::escape_to_single_line,
    tools::{
        read::items::{ReadRequest, read_items, read_single_item},
        target_path::TargetPath,
        tool::{Effect, PreparedQuery, QueryTool, Tool},
    },
    workspace::Workspace,
};

const MAX_ITEMS: usize = 50;
const MAX_SUBJECT_ITEMS: usize = 3;

/// Read text files, with the user's unsaved changes, or view an image. Get all that you need in one call, with `items`
/// (at most 50). Each line comes after its number and a tab, which are not part of the file. A long file comes with
/// its outline, and a notebook by cell.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct ReadTool {
    root: Option<String>,
    #[serde(default)]
    items: Vec<ReadItem>,
    path: Option<String>,
    /// A function, class or constant, such as Parser.parse. Without a path, or with a folder, it is searched for.
    symbol: Option<String>,
    /// From 1.
    start_line: Option<usize>,
    /// Inclusive.
    #[schemars(range(min = 1))]
    end_line: Option<usize>,
    /// To go on in a line that was cut.
    start_column: Option<usize>,
    /// To go on in a notebook.
    start_cell: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ReadItem {
    root: Option<String>,
    path: Option<String>,
    symbol: Option<String>,
    start_line: Option<usize>,
    #[schemars(range(min = 1))]
    end_line: Option<usize>,
    start_column: Option<usize>,
    start_cell: Option<usize>,
}

/// The part of a file to read. Each number counts from 1.
#[derive(Clone, Copy)]
struct Selection {
    start_line: usize,
    end_line: Option<usize>,
    start_column: usize,
    start_cell: usize,
}

impl Selection {
    fn from_lines(start_line: Option<usize>, end_line: Option<usize>) -> Self {
        Self { start_line: start_line.unwrap_or(1).max(1), end_line, start_column: 1, start_cell: 1 }
    }

    fn with_continuation(self, start_column: Option<usize>, start_cell: Option<usize>) -> Self {
        Self { start_column: start_column.unwrap_or(1).max(1), start_cell: start_cell.unwrap_or(1).max(1), ..self }
    }

    fn is_whole_file(&self) -> bool {
        self.start_line == 1 && self.start_column == 1 && self.end_line.is_none()
    }
}

/// The arguments of one read, from the call itself or from one of its items.
struct ItemArguments<'a> {
    root: Option<&'a str>,
    path: Option<&'a str>,
    symbol: Option<&'a str>,
    selection: Selection,
}

impl ItemArguments<'_> {
    fn describe_item(&self) -> String {
        let path = self.path.map(|path| TargetPath::new(self.root, path));
        match (self.symbol, path) {
            (Some(symbol), Some(path)) => format!("{symbol} in {path}"),
            (Some(symbol), None) => symbol.into(),
            (None, path) => path.map_or_default(|path| path.to_string()),
        }
    }
}

impl ReadTool {
    fn list_items(&self) -> Vec<ItemArguments<'_>> {
        if self.items.is_empty() {
            let selection = Selection::from_lines(self.start_line, self.end_line)
                .with_continuation(self.start_column, self.start_cell);
            let root = self.root.as_deref();
            return vec![ItemArguments { root, path: self.path.as_deref(), symbol: self.symbol.as_deref(), selection }];
        }
        let mut items = Vec::new();
        for item in &self.items {
            let path = item.path.as_deref();
            let named_root = TargetPath::new(None, path.unwrap_or_default()).get_root_text();
            items.push(ItemArguments {
                root: item.root.as_deref().or(named_root).or(self.root.as_deref()),
                path,
                symbol: item.symbol.as_deref(),
                selection: Selection::from_lines(item.start_line, item.end_line)
                    .with_continuation(item.start_column, item.start_cell),
            });
        }
        items
    }
}

impl Tool for ReadTool {
    const NAME: &str = "read";

    fn describe_subject(&self) -> String {
        let labels: Vec<_> =
            self.list_items().iter().take(MAX_SUBJECT_ITEMS).map(ItemArguments::describe_item).collect();
        match self.items.len().saturating_sub(MAX_SUBJECT_ITEMS) {
            0 => labels.join(", "),
            omitted_count => format!("{} and {omitted_count} more", labels.join(", ")),
        }
    }

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Query(self)
    }
}

impl QueryTool for ReadTool {
    fn prepare_query<'a>(&'a self, workspace: &'a Workspace) -> Result<PreparedQuery<'a>> {
        let items = self.list_items();
        if self.items.is_empty() {
            let request = ReadRequest::new(workspace, &items[0])?;
            return Ok(Box::new(move || read_single_item(workspace, request)));
        }
        if self.path.is_some() || self.symbol.is_some() {
            bail!("With `items`, put `path` and `symbol` in its elements.");
        }
        if items.len() > MAX_ITEMS {
            bail!("Give at most {MAX_ITEMS} items, not {}.", items.len());
        }
        let requests = items.iter().map(|item| ReadRequest::new(workspace, item)).collect();
        Ok(Box::new(move || Ok(read_items(workspace, requests))))
    }

    fn format_preview(&self) -> String {
        if self.items.is_empty() {
            return String::new();
        }
        self.list_items().iter().map(|item| escape_to_single_line(&item.describe_item()) + "\n").collect()
    }
}
