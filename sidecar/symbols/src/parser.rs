//! Parsing a source text, and collecting the definitions from its syntax tree.

use std::{
    ops::{ControlFlow, Range},
    time::{Duration, Instant},
};

use tree_sitter::{Node, ParseOptions, ParseState, Parser};

use crate::{Definition, Language, language::NodeRole, split_symbol};

/// A syntax tree takes tens of times the memory of its source.
pub const MAX_SOURCE_BYTES: usize = 4 << 20;
/// Error recovery is very slow on some inputs.
const PARSE_TIMEOUT: Duration = Duration::from_secs(5);
/// Deeper nodes are expressions. The limit bounds the recursion.
const MAX_NODE_DEPTH: usize = 64;
/// Each definition has the names that enclose it, so these bound its memory.
const MAX_NAME_COUNT: usize = 8;
const MAX_NAME_BYTES: usize = 1000;

/// Nodes that add only modifiers or a keyword to the definition inside them.
const WRAPPER_KINDS: [&str; 13] = [
    "ambient_declaration",
    "const_declaration",
    "declaration",
    "decorated_definition",
    "export_statement",
    "expression_statement",
    "field_declaration",
    "lexical_declaration",
    "linkage_specification",
    "template_declaration",
    "type_declaration",
    "var_declaration",
    "variable_declaration",
];

/// Returns the definitions in source order, each before those that it contains. Returns `None` if `source` is larger
/// than [`MAX_SOURCE_BYTES`], or parsing times out.
pub fn list_definitions(language: Language, source: &str) -> Option<Vec<Definition>> {
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let mut parser = Parser::new();
    parser.set_language(&language.load_grammar()).expect("the grammar fits this version of tree-sitter");
    let deadline = Instant::now() + PARSE_TIMEOUT;
    let mut check_deadline =
        |_: &ParseState| if Instant::now() < deadline { ControlFlow::Continue(()) } else { ControlFlow::Break(()) };
    let options = ParseOptions::new().progress_callback(&mut check_deadline);
    let mut read_source = |offset: usize, _| source.as_bytes().get(offset..).unwrap_or_default();
    let tree = parser.parse_with_options(&mut read_source, None, Some(options))?;
    let mut collector = Collector { language, source, definitions: Vec::new() };
    collector.visit_children(tree.root_node(), Scope::default(), None);
    Some(collector.definitions)
}

struct Collector<'a> {
    language: Language,
    source: &'a str,
    definitions: Vec<Definition>,
}

#[derive(Clone, Copy, Default)]
struct Scope {
    /// The innermost enclosing definition.
    parent_index: Option<usize>,
    is_in_function: bool,
    node_depth: usize,
}

impl Collector<'_> {
    /// `wrapper_lines` is set if `parent` wraps one definition, which then spans those lines.
    fn visit_children(&mut self, parent: Node, scope: Scope, wrapper_lines: Option<Range<usize>>) {
        if scope.node_depth == MAX_NODE_DEPTH {
            return;
        }
        let scope = Scope { node_depth: scope.node_depth + 1, ..scope };
        // The comments and attributes that directly precede the next node.
        let mut leading_lines: Option<Range<usize>> = None;
        let mut code_end_index = 0;
        for node in parent.named_children(&mut parent.walk()) {
            let mut lines = get_node_lines(node);
            let is_trailing = lines.start < code_end_index;
            if let Some(adjacent_lines) = leading_lines.take().filter(|leading| leading.end >= lines.start) {
                lines.start = adjacent_lines.start;
            }
            if is_annotation(node) {
                leading_lines = (!is_trailing).then_some(lines);
            } else {
                code_end_index = lines.end;
                self.visit_node(node, scope, wrapper_lines.clone().unwrap_or(lines));
            }
        }
    }

    fn visit_node(&mut self, node: Node, mut scope: Scope, lines: Range<usize>) {
        let role = self.language.get_node_role(node.kind());
        if let Some(role) = role
            && is_definition(node, role, scope)
            && let Some(name_node) = find_name_node(node)
            && name_node.byte_range().len() <= MAX_NAME_BYTES
        {
            self.add_definition(node, name_node, scope, lines.clone());
            scope.parent_index = Some(self.definitions.len() - 1);
        }
        match role {
            Some(NodeRole::Function) => scope.is_in_function = true,
            Some(NodeRole::Container) => scope.is_in_function = false,
            _ => {}
        }
        self.visit_children(node, scope, is_wrapper(node).then_some(lines));
    }

    fn add_definition(&mut self, node: Node, name_node: Node, scope: Scope, lines: Range<usize>) {
        let parent = scope.parent_index.map(|index| &self.definitions[index]);
        let mut names = parent.map_or_default(|parent| parent.get_names().to_vec());
        let depth = parent.map_or(0, |parent| parent.get_depth() + 1);
        if let Some(receiver_type) = find_receiver_type(node) {
            names.extend(split_symbol(self.get_text(receiver_type).trim_prefix('*')));
        }
        names.extend(split_symbol(self.get_text(name_node)));
        names.drain(..names.len().saturating_sub(MAX_NAME_COUNT));
        self.definitions.push(Definition::new(names, lines, name_node, depth));
    }

    fn get_text(&self, node: Node) -> &str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }
}

fn get_node_lines(node: Node) -> Range<usize> {
    // A macro or a line comment includes its line break.
    let end = node.end_position();
    node.start_position().row..end.row + usize::from(end.column > 0)
}

fn is_annotation(node: Node) -> bool {
    matches!(node.kind(), "comment" | "line_comment" | "block_comment" | "attribute_item" | "decorator")
}

fn is_wrapper(node: Node) -> bool {
    if !WRAPPER_KINDS.contains(&node.kind()) {
        return false;
    }
    // Some wrappers can also be a group, as in `const (A = 1; B = 2)`.
    let is_group = matches!(node.kind(), "const_declaration" | "type_declaration");
    !is_group || node.named_child_count() == 1
}

fn is_definition(node: Node, role: NodeRole, scope: Scope) -> bool {
    let value = node.child_by_field_name("value").or_else(|| node.child_by_field_name("right"));
    let is_function_value = value.is_some_and(|value| matches!(value.kind(), "arrow_function" | "function_expression"));
    match (node.kind(), role) {
        // Without a body, `struct point` only refers to the type.
        (kind, _) if kind.ends_with("_specifier") => node.child_by_field_name("body").is_some(),
        ("assignment_expression", _) => is_function_value,
        // These only make the variables inside them local.
        ("function_expression" | "for_statement" | "for_in_statement", _) => false,
        (_, NodeRole::Variable) => !scope.is_in_function || is_function_value,
        _ => true,
    }
}

fn find_name_node(node: Node) -> Option<Node> {
    let name_node = match node.kind() {
        "impl_item" => node.child_by_field_name("type")?,
        "const_element" => node.named_child(0)?,
        _ => ["name", "declarator", "left", "property"].iter().find_map(|field| node.child_by_field_name(field))?,
    };
    unwrap_declarator(name_node)
        .filter(|name_node| !name_node.kind().contains("pattern") && !name_node.kind().contains("subscript"))
}

/// In C, the name is inside the pointer, array and parameter syntax, as in `*(*name)(int)`.
fn unwrap_declarator(mut node: Node) -> Option<Node> {
    while node.kind().ends_with("_declarator") {
        node = node.child_by_field_name("declarator").or_else(|| node.named_child(0))?;
    }
    Some(node)
}

/// Returns the type that a Go method belongs to.
fn find_receiver_type(node: Node) -> Option<Node> {
    node.child_by_field_name("receiver")?.named_child(0)?.child_by_field_name("type")
}
