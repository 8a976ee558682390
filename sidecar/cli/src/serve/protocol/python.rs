//! Generates `plugin/protocol.py` from the JSON Schemas of the messages. `ECHO_UPDATE_SNAPSHOTS=1` rewrites that file.

use std::{env, fmt::Write, fs, path::Path};

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value};

use super::{Action, DotsTask, Notification, PROTOCOL_VERSION, PluginRequest, SidecarRequest, TmuxTask};

/// The `line-length` of ruff, which checks the generated file like any other.
const MAX_LINE_LENGTH: usize = 120;
const INDENT: &str = "    ";
const HEADER: &str = r#""""The messages between the plugin and the sidecar.

Generated from sidecar/cli/src/serve/protocol.rs. To update it, run `ECHO_UPDATE_SNAPSHOTS=1 cargo test protocol`.
"""

from __future__ import annotations

from typing import List, Literal, Optional, Protocol, TypedDict

from .request import ActionRequest, DotsRequest, Request, TmuxRequest
"#;

/// One variant of a request or notification enum.
struct Message {
    name: String,
    description: Option<String>,
    fields: Map<String, Value>,
    reply: Option<Value>,
}

#[test]
fn the_plugins_protocol_module_is_up_to_date() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../plugin/protocol.py");
    let expected = generate_module();
    if env::var_os("ECHO_UPDATE_SNAPSHOTS").is_some() {
        fs::write(&path, &expected).unwrap();
    }
    let actual = fs::read_to_string(&path).unwrap().replace("\r\n", "\n");
    assert!(actual == expected, "plugin/protocol.py is stale. Run `ECHO_UPDATE_SNAPSHOTS=1 cargo test protocol`.");
}

fn generate_module() -> String {
    let generator = &mut SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut requests = list_messages::<PluginRequest>(generator, "method");
    // These only wrap an action or a task. `plugin/request.py` has a base class for each.
    requests.retain(|request| !["act", "dots", "tmux"].contains(&request.name.as_str()));
    let classes = [
        format_request_classes(requests, "Request", "Request"),
        format_request_classes(list_messages::<Action>(generator, "action"), "Action", "ActionRequest"),
        format_request_classes(list_messages::<DotsTask>(generator, "task"), "DotsTask", "DotsRequest"),
        format_request_classes(list_messages::<TmuxTask>(generator, "task"), "TmuxTask", "TmuxRequest"),
        format_handler_class("SidecarRequestHandler", list_messages::<SidecarRequest>(generator, "method")),
        format_handler_class("NotificationHandler", list_messages::<Notification>(generator, "method")),
    ];

    let mut aliases = String::new();
    let mut typed_dicts = String::new();
    for (name, schema) in generator.definitions() {
        if schema.get("properties").is_some() {
            typed_dicts += &format_typed_dict(name, schema);
        } else if !["Action", "DotsTask", "TmuxTask"].contains(&name.as_str()) {
            aliases += &format_list("", &format!("{name} = Literal["), &list_enum_values(schema), "]");
        }
    }
    format!("{HEADER}\nVERSION = {PROTOCOL_VERSION}\n\n{aliases}{typed_dicts}{}", classes.concat())
}

/// `tag` is the key of the variant's name. The fields are beside it, or under `params`.
fn list_messages<T: JsonSchema>(generator: &mut SchemaGenerator, tag: &str) -> Vec<Message> {
    let schema = T::json_schema(generator).to_value();
    let mut messages = Vec::new();
    for variant in schema["oneOf"].as_array().unwrap() {
        let properties = &variant["properties"];
        let container = properties.get("params").map_or(properties, |params| &params["properties"]);
        let mut fields = container.as_object().cloned().unwrap_or_default();
        fields.shift_remove(tag);
        messages.push(Message {
            name: properties[tag]["const"].as_str().unwrap().into(),
            description: variant["description"].as_str().map(str::to_owned),
            reply: fields.shift_remove("reply"),
            fields,
        });
    }
    messages
}

fn format_request_classes(messages: Vec<Message>, name_suffix: &str, base_class: &str) -> String {
    let mut text = String::new();
    for mut message in messages {
        // `Chat` adds its own id to each request that it sends.
        message.fields.shift_remove("chat");
        let class_name: String = message.name.split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect();
        let reply_type = message.reply.as_ref().map_or("None".into(), |reply| format_type(reply, true));
        writeln!(text, "\n\nclass {class_name}{name_suffix}({base_class}[{reply_type}]):").unwrap();
        if let Some(description) = &message.description {
            writeln!(text, "{}", format_docstring(description, INDENT)).unwrap();
        }
        text += &format_call(INDENT, "def __init__", &list_parameters(&message.fields), " -> None:");
        let mut arguments = vec![format!("{:?}", message.name)];
        arguments.extend(message.fields.keys().map(|name| format!("{name}={name}")));
        text += &format_call(&INDENT.repeat(2), "super().__init__", &arguments, "");
    }
    text
}

fn format_handler_class(class_name: &str, messages: Vec<Message>) -> String {
    let mut text = format!("\n\nclass {class_name}(Protocol):");
    for message in messages {
        let reply_type = message.reply.as_ref().map_or("None".into(), |reply| format_type(reply, false));
        let method = format!("def {}", message.name);
        text += "\n";
        text += &format_call(INDENT, &method, &list_parameters(&message.fields), &format!(" -> {reply_type}:"));
        match &message.description {
            Some(description) => text += &format_docstring(description, &INDENT.repeat(2)),
            None => text.insert_str(text.len() - 1, " ..."),
        }
    }
    text
}

fn format_typed_dict(name: &str, schema: &Value) -> String {
    // Python 3.8 cannot mark single keys as optional. The only type that omits keys may omit all of them.
    let totality = if schema.get("required").is_some() { "" } else { ", total=False" };
    let mut text = format!("\n\nclass {name}(TypedDict{totality}):\n");
    for (key, field) in schema["properties"].as_object().unwrap() {
        for line in field["description"].as_str().unwrap_or_default().lines() {
            writeln!(text, "{INDENT}# {line}").unwrap();
        }
        writeln!(text, "{INDENT}{key}: {}", format_type(field, false)).unwrap();
    }
    text
}

fn list_parameters(fields: &Map<String, Value>) -> Vec<String> {
    let mut parameters = vec!["self".to_owned()];
    if !fields.is_empty() {
        parameters.push("*".into());
    }
    parameters.extend(fields.iter().map(|(name, schema)| format!("{name}: {}", format_type(schema, false))));
    parameters
}

fn list_enum_values(schema: &Value) -> Vec<String> {
    if let Some(variants) = schema["oneOf"].as_array() {
        return variants.iter().flat_map(list_enum_values).collect();
    }
    match schema["enum"].as_array() {
        Some(values) => values.iter().map(Value::to_string).collect(),
        None => vec![schema.get("const").unwrap().to_string()],
    }
}

/// A base class `is_evaluated` at run time, where Python 3.8 has neither `list[T]` nor `T | None`.
fn format_type(schema: &Value, is_evaluated: bool) -> String {
    let format_optional = |inner_schema: &Value| {
        let inner_type = format_type(inner_schema, is_evaluated);
        if is_evaluated { format!("Optional[{inner_type}]") } else { format!("{inner_type} | None") }
    };
    if let Some(reference) = schema["$ref"].as_str() {
        return reference.trim_start_matches("#/$defs/").into();
    }
    if let Some([inner_schema, _null]) = schema["anyOf"].as_array().map(Vec::as_slice) {
        return format_optional(inner_schema);
    }
    if let Some([inner_type, _null]) = schema["type"].as_array().map(Vec::as_slice) {
        let mut inner_schema = schema.clone();
        inner_schema["type"] = inner_type.clone();
        return format_optional(&inner_schema);
    }
    match schema["type"].as_str() {
        Some("string") => "str".into(),
        Some("integer") => "int".into(),
        Some("boolean") => "bool".into(),
        Some("array") => {
            // A tuple arrives as a list. The protocol has only tuples whose elements are of one type.
            let item_type = format_type(schema.get("items").unwrap_or(&schema["prefixItems"][0]), is_evaluated);
            format!("{}[{item_type}]", if is_evaluated { "List" } else { "list" })
        }
        _ => panic!("the schema {schema} has no Python type"),
    }
}

fn format_docstring(description: &str, indent: &str) -> String {
    format!("{indent}\"\"\"{}\"\"\"\n", description.replace('\n', &format!("\n{indent}")))
}

/// Formats a call or a signature.
fn format_call(indent: &str, callee: &str, arguments: &[String], suffix: &str) -> String {
    format_list(indent, &format!("{callee}("), arguments, &format!("){suffix}"))
}

/// Puts `items` between `opening` and `closing`: on one line if that fits, and otherwise with one item on each line.
fn format_list(indent: &str, opening: &str, items: &[String], closing: &str) -> String {
    let line = format!("{indent}{opening}{}{closing}", items.join(", "));
    if line.len() <= MAX_LINE_LENGTH {
        return line + "\n";
    }
    let item_lines: String = items.iter().map(|item| format!("{indent}{INDENT}{item},\n")).collect();
    format!("{indent}{opening}\n{item_lines}{indent}{closing}\n")
}
