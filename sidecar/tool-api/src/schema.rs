//! A tool's arguments: the JSON Schema that a model is sent, and parsing what it sends back.

use schemars::{
    JsonSchema, Schema,
    generate::SchemaSettings,
    transform::{RecursiveTransform, Transform},
};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub name: &'static str,
    pub description: String,
    pub schema: Value,
}

impl ToolSpec {
    /// The doc comment of `Arguments` is the tool's description.
    pub fn new<Arguments: JsonSchema>(name: &'static str) -> Self {
        let mut schema = generate_schema::<Arguments>();
        RecursiveTransform(simplify_schema).transform(&mut schema);
        let description = schema.remove("description").and_then(|text| Some(text.as_str()?.replace('\n', " ")));
        schema.ensure_object().entry("properties").or_insert_with(|| json!({}));
        Self { name, description: description.unwrap_or_default(), schema: schema.to_value() }
    }
}

/// The error names the argument that is wrong.
pub fn parse_arguments<Arguments: JsonSchema + DeserializeOwned>(arguments: &Value) -> Result<Arguments, String> {
    let mut arguments = match arguments {
        Value::Null => json!({}),
        Value::Object(_) => arguments.clone(),
        _ => return Err("they must be a JSON object".into()),
    };
    let schema = generate_schema::<Arguments>();
    parse_encoded_arrays(&mut arguments, schema.as_value());
    remove_absent_arguments(&mut arguments, schema.as_value());
    serde_path_to_error::deserialize(arguments).map_err(|error| error.to_string())
}

fn generate_schema<Arguments: JsonSchema>() -> Schema {
    let mut settings = SchemaSettings::draft07();
    settings.inline_subschemas = true;
    settings.meta_schema = None;
    settings.into_generator().into_root_schema_for::<Arguments>()
}

/// Keeps to the part of JSON Schema that every model provider accepts.
fn simplify_schema(schema: &mut Schema) {
    for key in ["title", "format", "default", "minimum", "exclusiveMinimum", "minLength"] {
        schema.remove(key);
    }
    if let Some(first_type) = schema.get("type").and_then(|types| types.get(0)).cloned() {
        schema.insert("type".into(), first_type);
    }
}

/// Some models send an array argument as a string of JSON.
fn parse_encoded_arrays(value: &mut Value, schema: &Value) {
    if schema.get("items").is_some()
        && let Some(text) = value.as_str()
        && let Ok(elements) = serde_json::from_str(text)
    {
        *value = Value::Array(elements);
    }
    for element in value.as_array_mut().into_iter().flatten() {
        parse_encoded_arrays(element, &schema["items"]);
    }
    for (name, field) in value.as_object_mut().into_iter().flatten() {
        parse_encoded_arrays(field, &schema["properties"][name]);
    }
}

/// Some models fill in every optional argument. Null means absent. So does an empty string, unless `minLength` is 0, and
/// a 0 that the schema excludes.
fn remove_absent_arguments(value: &mut Value, schema: &Value) {
    match value {
        Value::Array(elements) => {
            for element in elements {
                remove_absent_arguments(element, &schema["items"]);
            }
        }
        Value::Object(fields) => fields.retain(|name, field| {
            let field_schema = &schema["properties"][name];
            remove_absent_arguments(field, field_schema);
            let is_required =
                schema["required"].as_array().is_some_and(|names| names.iter().any(|other| other == name));
            let excludes_zero = field_schema["minimum"].as_f64() > Some(0.0) || field_schema["exclusiveMinimum"] == 0;
            let is_absent = field.is_null()
                || field == "" && field_schema["minLength"] != 0
                || excludes_zero && field.as_f64() == Some(0.0);
            is_required || !is_absent
        }),
        _ => {}
    }
}
