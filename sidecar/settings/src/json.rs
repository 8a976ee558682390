//! Parses JSON with comments and trailing commas, in UTF-8 or in the encoding that a BOM declares.

use std::collections::HashSet;

use jsonc_parser::{CollectOptions, ParseOptions, ast, common::Ranged};
use serde_json::{Map, Value};

/// Reads a JSON object that the user wrote, as leniently as the settings.
pub fn parse_json(bytes: &[u8]) -> Result<Value, String> {
    Ok(Value::Object(parse_object(&encoding_rs::UTF_8.decode(bytes).0)?.unwrap_or_default()))
}

/// Returns `None` if `text` has nothing but white space and comments.
pub(crate) fn parse_object(text: &str) -> Result<Option<Map<String, Value>>, String> {
    let options = ParseOptions::default();
    let tree =
        jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).map_err(|error| error.to_string())?;
    if let Some(value) = &tree.value {
        check_unique_keys(value, text)?;
    }
    jsonc_parser::parse_to_serde_value(text, &options).map_err(|error| error.to_string())
}

/// Only the last of two equal keys would take effect, which could drop a deny list.
fn check_unique_keys(value: &ast::Value, text: &str) -> Result<(), String> {
    match value {
        ast::Value::Array(array) => array.elements.iter().try_for_each(|element| check_unique_keys(element, text)),
        ast::Value::Object(object) => {
            let mut keys = HashSet::new();
            for property in &object.properties {
                let key = property.name.as_str();
                if !keys.insert(key) {
                    let line = text[..property.name.start()].matches('\n').count() + 1;
                    return Err(format!("duplicate key `{key}` on line {line}; merge the two values"));
                }
                check_unique_keys(&property.value, text)?;
            }
            Ok(())
        }
        _ => Ok(()),
    }
}
