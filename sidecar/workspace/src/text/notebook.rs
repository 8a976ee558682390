//! The cells of a Jupyter notebook, and edits of their sources that leave the rest of the JSON as it is.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::text::format::split_lines;

#[derive(Deserialize)]
pub(crate) struct Notebook<'a> {
    #[serde(borrow)]
    cells: Vec<Cell<'a>>,
}

#[derive(Deserialize)]
pub(crate) struct Cell<'a> {
    cell_type: String,
    #[serde(borrow)]
    source: &'a RawValue,
    #[serde(default, borrow)]
    outputs: Vec<CellOutput<'a>>,
}

#[derive(Deserialize)]
struct CellOutput<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
    /// By media type.
    #[serde(default, borrow)]
    data: BTreeMap<String, &'a RawValue>,
    ename: Option<String>,
    evalue: Option<String>,
}

pub(crate) fn is_notebook_path(path: &str) -> bool {
    path.to_ascii_lowercase().ends_with(".ipynb")
}

impl<'a> Notebook<'a> {
    /// Returns `None` if `json` is not a valid notebook.
    pub(crate) fn parse_json(json: &'a str) -> Option<Self> {
        serde_json::from_str(json).ok()
    }

    pub(crate) fn list_cells(&self) -> &[Cell<'a>] {
        &self.cells
    }

    /// Returns `json`, which this notebook was parsed from, with the given source for each cell index. The indexes ascend.
    pub(crate) fn replace_sources(&self, json: &str, sources: &[(usize, String)]) -> String {
        let mut replaced = String::with_capacity(json.len());
        let mut copied_length = 0;
        for (index, source) in sources {
            let old_source = self.cells[*index].source.get();
            let start = old_source.as_ptr().addr() - json.as_ptr().addr();
            replaced.push_str(&json[copied_length..start]);
            let prefix = json[copied_length..start].rsplit_once('\n').map_or("", |(_, prefix)| prefix);
            let indent = &prefix[..prefix.len() - prefix.trim_start().len()];
            replaced.push_str(&encode_source(source, old_source, indent));
            copied_length = start + old_source.len();
        }
        replaced + &json[copied_length..]
    }
}

impl Cell<'_> {
    pub(crate) fn get_type(&self) -> &str {
        &self.cell_type
    }

    pub(crate) fn decode_source(&self) -> String {
        decode_text_field(self.source)
    }

    /// Returns the text of each output. Other data, such as an image, is named by its media type.
    pub(crate) fn describe_outputs(&self) -> Vec<String> {
        let describe = |output: &CellOutput| {
            if let Some(name) = &output.ename {
                return format!("{name}: {}", output.evalue.as_deref().unwrap_or_default());
            }
            let mut text = output.text.or(output.data.get("text/plain").copied()).map_or_default(decode_text_field);
            for media_type in output.data.keys().filter(|media_type| *media_type != "text/plain") {
                text += &format!(" ({media_type} left out)");
            }
            text
        };
        self.outputs.iter().map(describe).collect()
    }
}

/// The format allows either one string or an array of lines.
fn decode_text_field(field: &RawValue) -> String {
    match serde_json::from_str::<Vec<String>>(field.get()) {
        Ok(lines) => lines.concat(),
        Err(_) => serde_json::from_str(field.get()).unwrap_or_default(),
    }
}

/// Uses the layout of `old_source`, so that the diff has only the changed lines. `indent` is that of its key.
fn encode_source(source: &str, old_source: &str, indent: &str) -> String {
    let encode = |text: &str| serde_json::Value::from(text).to_string();
    if old_source.starts_with('"') {
        return encode(source);
    }
    let lines: Vec<_> = split_lines(source).map(encode).collect();
    if lines.is_empty() {
        return "[]".into();
    }
    let inner = old_source.trim_prefix('[').trim_suffix(']');
    let (before, after) = if inner.trim().is_empty() && !indent.is_empty() {
        (format!("\n{indent} "), format!("\n{indent}"))
    } else {
        (inner[..inner.len() - inner.trim_start().len()].into(), inner[inner.trim_end().len()..].into())
    };
    format!("[{before}{}{after}]", lines.join(&format!(",{before}")))
}
