//! `git`.

mod arguments;
mod query;

use std::fmt::Write;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use self::{arguments::GitArguments, query::GitQuery};
use crate::{
    commands::output_text::{redact_output, take_first_lines},
    error::Result,
    text::{
        encoding::decode_output,
        escape::escape_control_characters,
        format::{format_count, split_lines},
    },
    tools::{
        output::{Output, get_page_bytes},
        target_path::TargetPath,
        tool::{Effect, PreparedQuery, QueryTool, Tool},
    },
    workspace::Workspace,
};

/// The lines before a page that are redacted with it, because a private key is recognised by its first line.
const CONTEXT_LINE_COUNT: usize = 200;

/// Read the git repository, with no approval: status, diff, log, show or blame. To change it, use `run`.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct GitTool {
    root: Option<String>,
    /// What follows `git`, such as ["log", "--oneline", "-5"].
    args: Vec<String>,
    /// The folder to run in, or a file to limit it to. Default: the root.
    path: Option<String>,
    /// The number of output lines to skip.
    #[serde(default)]
    offset: usize,
}

impl Tool for GitTool {
    const NAME: &str = "git";

    fn describe_subject(&self) -> String {
        self.args.join(" ")
    }

    fn get_effect(&self, _: &()) -> Effect<'_> {
        Effect::Query(self)
    }
}

impl QueryTool for GitTool {
    fn prepare_query<'a>(&'a self, workspace: &'a Workspace) -> Result<PreparedQuery<'a>> {
        let arguments = GitArguments::parse_arguments(&self.args)?;
        let path =
            TargetPath::new(self.root.as_deref(), self.path.as_deref().unwrap_or_default()).check_path(workspace)?;
        Ok(Box::new(move || {
            let query = GitQuery::new(workspace, &path, arguments)?;
            let git_output = query.run_query()?;
            let mut text = decode_output(&git_output.bytes);
            if query.shows_file_text() {
                text = text.replace("\r\n", "\n").into();
            }
            let mut output = self.build_page(workspace, &text, git_output.has_succeeded.is_some())?;
            output.text.push_str(&query.describe_omissions());
            Ok(output)
        }))
    }
}

impl GitTool {
    fn build_page(&self, workspace: &Workspace, output: &str, is_complete: bool) -> Result<Output> {
        let page_bytes = get_page_bytes(workspace);
        let context_count = self.offset.min(CONTEXT_LINE_COUNT);
        let mut lines = split_lines(output).skip(self.offset - context_count).peekable();
        let mut excerpt: String = lines.by_ref().take(context_count).collect();
        let max_length = excerpt.len() + 2 * page_bytes;
        while let Some(line) = lines.next_if(|_| excerpt.len() < max_length) {
            excerpt.push_str(line);
        }
        let excerpt = redact_output(workspace, &escape_control_characters(&excerpt))?;
        let rest: String = split_lines(&excerpt).skip(context_count).collect();
        let page = take_first_lines(&rest, page_bytes);
        let line_count = split_lines(&page).count();
        let has_more = page != rest || lines.peek().is_some();

        let mut text = if page.is_empty() { "No output.\n".into() } else { page.clone() };
        if has_more {
            writeln!(text, "[There is more. Set offset to {}.]", self.offset + line_count).ok();
        } else if !is_complete {
            text.push_str("[The output is too long to page further. Limit it with paths or -n.]\n");
        }
        let result = json!({"output": page, "truncated": has_more || !is_complete});
        Ok(Output::new(result, text, format_count(line_count, "line", "lines")))
    }
}
