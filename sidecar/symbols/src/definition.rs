//! One definition, and the names that select it.

use std::{ops::Range, sync::Arc};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    /// The names of the enclosing types and modules, then its own.
    names: Vec<Arc<str>>,
    /// From 0, with its comments, decorators and attributes.
    lines: Range<usize>,
    name_line_index: usize,
    name_bytes: Range<usize>,
    depth: usize,
}

impl Definition {
    pub(crate) fn new(names: Vec<Arc<str>>, lines: Range<usize>, name_node: tree_sitter::Node, depth: usize) -> Self {
        Self {
            names,
            lines,
            name_line_index: name_node.start_position().row,
            name_bytes: name_node.byte_range(),
            depth,
        }
    }

    pub(crate) fn get_names(&self) -> &[Arc<str>] {
        &self.names
    }

    /// Returns a name such as `Parser.parse_line`.
    pub fn format_qualified_name(&self) -> String {
        self.names.join(".")
    }

    /// Returns its name within the enclosing definition. A method that is defined outside its type keeps the type's name.
    pub fn format_local_name(&self) -> String {
        let start = if self.depth == 0 { 0 } else { self.names.len().saturating_sub(1) };
        self.names[start..].join(".")
    }

    /// Returns the indexes of its lines, from 0.
    pub fn get_lines(&self) -> Range<usize> {
        self.lines.clone()
    }

    pub fn get_name_line_index(&self) -> usize {
        self.name_line_index
    }

    /// Returns the byte offsets of its name in the source.
    pub fn get_name_bytes(&self) -> Range<usize> {
        self.name_bytes.clone()
    }

    /// Returns the number of definitions that enclose it.
    pub fn get_depth(&self) -> usize {
        self.depth
    }

    /// Whether `symbol` is its name, with any number of the enclosing names before it.
    pub fn matches_symbol(&self, symbol: &str) -> bool {
        let names = split_symbol(symbol);
        !names.is_empty() && self.names.ends_with(&names)
    }
}

/// Splits `A.b`, `A::b`, `A#b` or `A\b` into names. Type arguments, `prototype` and a trailing `()` are dropped.
pub fn split_symbol(symbol: &str) -> Vec<Arc<str>> {
    let mut names = Vec::new();
    for part in symbol.trim_suffix("()").split(['.', ':', '#', '\\']) {
        let name = match part.split_once(['<', '[']) {
            Some((name, _)) if !name.is_empty() && !name.starts_with("operator") => name,
            _ => part,
        };
        if !matches!(name.trim(), "" | "prototype") {
            names.push(name.trim().into());
        }
    }
    names
}
