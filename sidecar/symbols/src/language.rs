//! The supported languages, and which of their syntax nodes are definitions.
//!
//! The grammars' own tag queries are not used, because compiling one takes longer than parsing most files.

use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    C,
    Cpp,
    CSharp,
    Go,
    Java,
    JavaScript,
    Php,
    Python,
    Ruby,
    Rust,
    Tsx,
    TypeScript,
}

/// How a kind of node defines a name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum NodeRole {
    /// The variables inside it are local.
    Function,
    /// A type or a module.
    Container,
    /// A constant, a variable or a field. It is a definition only outside functions.
    Variable,
}

impl Language {
    /// Selects the language by the extension of `path`.
    pub fn from_path(path: &str) -> Option<Self> {
        let language = match Path::new(path).extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "c" => Self::C,
            // A header may be either language, and the C++ grammar accepts nearly all of C.
            "h" | "cc" | "cpp" | "cxx" | "hh" | "hpp" | "hxx" => Self::Cpp,
            "cs" => Self::CSharp,
            "go" => Self::Go,
            "java" => Self::Java,
            "js" | "jsx" | "cjs" | "mjs" => Self::JavaScript,
            "php" => Self::Php,
            "py" | "pyi" | "pyw" => Self::Python,
            "rb" | "rake" => Self::Ruby,
            "rs" => Self::Rust,
            "tsx" => Self::Tsx,
            "ts" | "cts" | "mts" => Self::TypeScript,
            _ => return None,
        };
        Some(language)
    }

    pub(crate) fn load_grammar(self) -> tree_sitter::Language {
        let grammar = match self {
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::Php => tree_sitter_php::LANGUAGE_PHP,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::Ruby => tree_sitter_ruby::LANGUAGE,
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        };
        grammar.into()
    }

    /// Returns `None` if a node of `kind` defines nothing.
    pub(crate) fn get_node_role(self, kind: &str) -> Option<NodeRole> {
        match self {
            Self::C | Self::Cpp => get_c_role(kind),
            Self::CSharp | Self::Java => get_java_or_c_sharp_role(kind),
            Self::Go => get_go_role(kind),
            Self::JavaScript | Self::Tsx | Self::TypeScript => get_javascript_role(kind),
            Self::Php => get_php_role(kind),
            Self::Python => get_python_role(kind),
            Self::Ruby => get_ruby_role(kind),
            Self::Rust => get_rust_role(kind),
        }
    }
}

fn get_c_role(kind: &str) -> Option<NodeRole> {
    match kind {
        "function_definition" | "preproc_function_def" => Some(NodeRole::Function),
        "struct_specifier" | "union_specifier" | "enum_specifier" | "class_specifier" | "namespace_definition" => {
            Some(NodeRole::Container)
        }
        "preproc_def" | "type_definition" | "alias_declaration" | "concept_definition" | "init_declarator" => {
            Some(NodeRole::Variable)
        }
        _ => None,
    }
}

fn get_java_or_c_sharp_role(kind: &str) -> Option<NodeRole> {
    match kind {
        "method_declaration"
        | "constructor_declaration"
        | "property_declaration"
        | "delegate_declaration"
        | "local_function_statement" => Some(NodeRole::Function),
        "class_declaration"
        | "interface_declaration"
        | "enum_declaration"
        | "record_declaration"
        | "struct_declaration"
        | "annotation_type_declaration"
        | "namespace_declaration" => Some(NodeRole::Container),
        "variable_declarator" => Some(NodeRole::Variable),
        _ => None,
    }
}

fn get_go_role(kind: &str) -> Option<NodeRole> {
    match kind {
        "function_declaration" | "method_declaration" | "method_elem" | "func_literal" => Some(NodeRole::Function),
        "type_spec" | "type_alias" => Some(NodeRole::Container),
        "const_spec" | "var_spec" => Some(NodeRole::Variable),
        _ => None,
    }
}

fn get_javascript_role(kind: &str) -> Option<NodeRole> {
    match kind {
        "function_declaration"
        | "generator_function_declaration"
        | "function_signature"
        | "method_definition"
        | "method_signature"
        | "abstract_method_signature"
        | "arrow_function"
        | "function_expression"
        | "for_statement"
        | "for_in_statement" => Some(NodeRole::Function),
        "class_declaration"
        | "abstract_class_declaration"
        | "interface_declaration"
        | "type_alias_declaration"
        | "enum_declaration"
        | "internal_module" => Some(NodeRole::Container),
        "variable_declarator" | "field_definition" | "public_field_definition" | "assignment_expression" => {
            Some(NodeRole::Variable)
        }
        _ => None,
    }
}

fn get_php_role(kind: &str) -> Option<NodeRole> {
    match kind {
        "function_definition" | "method_declaration" => Some(NodeRole::Function),
        "class_declaration" | "interface_declaration" | "trait_declaration" | "enum_declaration" => {
            Some(NodeRole::Container)
        }
        "const_element" => Some(NodeRole::Variable),
        _ => None,
    }
}

fn get_python_role(kind: &str) -> Option<NodeRole> {
    match kind {
        "function_definition" | "lambda" => Some(NodeRole::Function),
        "class_definition" => Some(NodeRole::Container),
        "assignment" | "type_alias_statement" => Some(NodeRole::Variable),
        _ => None,
    }
}

fn get_ruby_role(kind: &str) -> Option<NodeRole> {
    match kind {
        "method" | "singleton_method" => Some(NodeRole::Function),
        "class" | "module" => Some(NodeRole::Container),
        "assignment" => Some(NodeRole::Variable),
        _ => None,
    }
}

fn get_rust_role(kind: &str) -> Option<NodeRole> {
    match kind {
        "function_item" | "function_signature_item" | "macro_definition" => Some(NodeRole::Function),
        "struct_item" | "enum_item" | "union_item" | "trait_item" | "impl_item" | "mod_item" => {
            Some(NodeRole::Container)
        }
        "const_item" | "static_item" | "type_item" | "associated_type" => Some(NodeRole::Variable),
        _ => None,
    }
}
