//! Reading one part of a file, in the form that suits its type and size.

use serde_json::json;

use super::{
    excerpt::Excerpt,
    items::FilePart,
    large_file::read_large_file,
    lines::{LineReader, TextWindow},
    notebook::read_cells,
    outline::format_outline,
};
use crate::{
    content::{
        disk::{self, MAX_FILE_BYTES},
        document::{Document, FileContent},
        image::encode_image,
    },
    error::{Result, ToolError},
    policy::access::CheckedPath,
    read_tracker::{ShownFile, View},
    text::{encoding::compute_sha256, format::split_lines, line_set::LineSet, notebook::is_notebook_path},
    tools::{output::Output, similar_paths::suggest_similar_paths},
    workspace::Workspace,
};

/// An outline takes at most one in this many bytes of its result.
const OUTLINE_SHARE: usize = 4;

/// `max_bytes` limits the output apart from its header and its hint.
pub(super) fn read_file_part(workspace: &Workspace, part: &FilePart, max_bytes: usize) -> Result<Excerpt> {
    let path = &part.path;
    let tabs = workspace.get_tabs().list_tabs_of(path)?;
    let is_large = disk::read_metadata(path).is_ok_and(|metadata| metadata.len() > MAX_FILE_BYTES);
    if is_large && !tabs.iter().any(|tab| tab.dirty) {
        return Ok(Excerpt::new(read_large_file(workspace, part, max_bytes)?, None));
    }
    let content = FileContent::load_file(workspace.get_tabs(), path.clone(), &tabs);
    match content.map_err(|error| suggest_similar_paths(workspace, path, error))? {
        FileContent::Text(document) => read_document(workspace, &document, part, max_bytes),
        FileContent::Binary(bytes) => Ok(Excerpt::new(read_image(path, &bytes)?, None)),
    }
}

fn read_document(workspace: &Workspace, document: &Document, part: &FilePart, max_bytes: usize) -> Result<Excerpt> {
    let FilePart { path, selection } = part;
    let text = document.get_text();
    let sha256 = compute_sha256(text);
    let redactor = workspace.get_policy().get_file_redactor(&path.to_absolute());
    let build_excerpt = |output, view, lines| {
        Excerpt::new(output, Some((path.to_absolute(), ShownFile::from_read(sha256.clone(), view, lines))))
    };
    if selection.is_whole_file()
        && is_notebook_path(path.get_relative_path())
        && let Some(output) = read_cells(document, &redactor, &sha256, selection.start_cell, max_bytes)?
    {
        return Ok(build_excerpt(output, View::Content, LineSet::default()));
    }

    let window = TextWindow { text, first_line: 1, line_count: Some(split_lines(text).count()) };
    let reader = LineReader::new(workspace, part, window);
    let mut page = reader.read_page(max_bytes)?;
    let mut outline = None;
    if page.is_truncated() && selection.is_whole_file() {
        outline = format_outline(path.get_relative_path(), text, &redactor, max_bytes / OUTLINE_SHARE);
    }
    if let Some(outline) = &outline {
        page = reader.read_page(max_bytes.saturating_sub(outline.len()))?;
    }
    let shown_lines = page.to_shown_lines();
    let mut output = page.into_output(path, Some(&sha256), document.is_unsaved());
    if let Some(outline) = outline {
        output.text += &format!("\nOutline, for `symbol` or startLine:\n{outline}");
        output.result["outline"] = outline.into();
    }
    Ok(build_excerpt(output, View::Lines, shown_lines))
}

fn read_image(path: &CheckedPath, bytes: &[u8]) -> Result<Output> {
    let image = encode_image(bytes).map_err(|reason| ToolError(format!("{path} is a binary file. {reason}")))?;
    let workspace_path = path.get_workspace_path();
    let result = json!({
        "root": workspace_path.root.to_string(), "path": workspace_path.path, "mediaType": image.media_type, "size": bytes.len(),
    });
    let text = format!("{path} {}, {} bytes", image.media_type, bytes.len());
    Ok(Output { image: Some(image), ..Output::new(result, text, "image") })
}
