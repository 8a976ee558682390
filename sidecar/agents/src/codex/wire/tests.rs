//! Checks the types that echo parses against the schema that each pinned Codex generates of itself.

use std::{collections::BTreeSet, fs, path::Path};

use schemars::schema_for;
use serde_json::json;

use super::*;
use crate::codex::connection::UNUSED_NOTIFICATIONS;

/// Our names for the variants that take whatever else comes.
const CATCH_ALLS: [&str; 2] = ["other", "interrupted"];

#[test]
fn everything_that_echo_reads_is_sent_or_optional() {
    let replies = [
        ("InitializeResponse", schema_for!(Initialized)),
        ("v2/ConfigReadResponse", schema_for!(ConfigEnvelope)),
        ("v2/GetAccountRateLimitsResponse", schema_for!(RateLimits)),
        ("v2/ConfigRequirementsReadResponse", schema_for!(RequirementsEnvelope)),
        ("v2/ModelListResponse", schema_for!(Page<Model>)),
        ("v2/ThreadForkResponse", schema_for!(Opened)),
        ("v2/ThreadListResponse", schema_for!(Page<ListedThread>)),
        ("v2/ThreadReadResponse", schema_for!(ListedEnvelope)),
        ("v2/ThreadResumeResponse", schema_for!(Opened)),
        ("v2/ThreadStartResponse", schema_for!(Opened)),
        ("v2/ThreadTurnsListResponse", schema_for!(Page<Turn>)),
        ("v2/TurnStartResponse", schema_for!(TurnEnvelope)),
    ];
    let mut findings = Findings::default();
    for package in ["codex-new", "codex-min"] {
        let bundle = generate_schema(package);
        let mut compare_schemas = |name: &str, client_schema: &schemars::Schema, server_schema: &Value| {
            let roots = [client_schema.as_value(), &bundle];
            findings.compare_schemas(
                roots,
                [client_schema.as_value(), server_schema],
                &format!("{package} {name}"),
                "",
            );
        };
        for (name, client_schema) in &replies {
            compare_schemas(name, client_schema, &json!({"$ref": format!("#/definitions/{name}")}));
        }
        for (method, client_schema) in ServerRequest::list_schemas() {
            compare_schemas(method, &client_schema, find_params(&bundle, "ServerRequest", method));
        }
        for (method, client_schema) in Notification::list_schemas() {
            compare_schemas(method, &client_schema, find_params(&bundle, "ServerNotification", method));
        }
        for method in UNUSED_NOTIFICATIONS {
            assert!(find_params(&bundle, "ServerNotification", method).is_object());
        }
    }
    assert_eq!(findings.faults, BTreeSet::new());
    // An optional field with a misspelt name would never be missed. The schema leaves most of the config untyped.
    assert_eq!(Vec::from_iter(findings.read.difference(&findings.sent)), [".config.mcp_servers"]);
}

fn generate_schema(package: &str) -> Value {
    let modules = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/agents/node_modules");
    let home = tempfile::tempdir().expect("a temporary directory");
    let output = echo_process::create_command("node")
        .arg(modules.join(package).join("bin/codex.js"))
        .args(["app-server", "generate-json-schema", "--experimental", "--out"])
        .arg(home.path())
        .env("CODEX_HOME", home.path())
        .output()
        .expect("the agents that scripts/test installs");
    assert!(output.status.success(), "{output:?}");
    let bundle = fs::read(home.path().join("codex_app_server_protocol.schemas.json")).expect("the schema's file");
    serde_json::from_slice(&bundle).expect("JSON")
}

fn find_params<'a>(bundle: &'a Value, union: &str, method: &str) -> &'a Value {
    let mut messages = as_slice(&bundle["definitions"][union]["oneOf"]).iter().map(|message| &message["properties"]);
    let found = messages.find(|fields| fields["method"]["enum"][0] == method);
    &found.unwrap_or_else(|| panic!("{union} has no {method}"))["params"]
}

#[derive(Default)]
struct Findings {
    faults: BTreeSet<String>,
    /// The paths of the fields and variants that echo knows.
    read: BTreeSet<String>,
    /// Those of them that some release sends.
    sent: BTreeSet<String>,
}

impl Findings {
    /// Each pair is echo's schema, then the server's.
    fn compare_schemas(
        &mut self,
        roots: [&Value; 2],
        [client_schema, server_schema]: [&Value; 2],
        message: &str,
        path: &str,
    ) {
        let client_schema = list_shapes(roots[0], client_schema);
        if client_schema.iter().any(|shape| shape["type"].is_null()) {
            return;
        }
        let known = client_schema.iter().filter_map(get_variant_tag).filter(|(_, name)| !CATCH_ALLS.contains(name));
        self.read.extend(known.map(|(_, name)| format!("{path}={name}")));
        for server_schema in list_shapes(roots[1], server_schema) {
            let is_catch_all = |shape: &&Value| {
                shape["type"] == server_schema["type"]
                    && get_variant_tag(shape).is_some_and(|(_, name)| CATCH_ALLS.contains(&name))
            };
            let Some(client_schema) = client_schema
                .iter()
                .find(|shape| accepts_type(shape, &server_schema))
                .or(client_schema.iter().find(is_catch_all))
            else {
                self.faults.insert(format!("{message}{path} may be {}", server_schema["type"]));
                continue;
            };
            let path = get_variant_tag(client_schema).map_or(path.into(), |(_, name)| format!("{path}={name}"));
            self.sent.insert(path.clone());
            let tag = get_variant_tag(client_schema).and_then(|(tag, _)| tag);
            for (name, field) in client_schema["properties"].as_object().into_iter().flatten() {
                let path = format!("{path}.{name}");
                let requires = |shape: &Value| as_slice(&shape["required"]).contains(&json!(name));
                if requires(client_schema) && !requires(&server_schema) {
                    self.faults.insert(format!("{message}{path} may be missing"));
                }
                if tag == Some(name) {
                    continue;
                }
                self.read.insert(path.clone());
                if let Some(sent) = server_schema["properties"].get(name) {
                    self.sent.insert(path.clone());
                    self.compare_schemas(roots, [field, sent], message, &path);
                }
            }
            for members in ["items", "additionalProperties"] {
                if let (Some(client_schema), Some(server_schema)) =
                    (client_schema.get(members), server_schema.get(members))
                {
                    self.compare_schemas(roots, [client_schema, server_schema], message, &format!("{path}[]"));
                }
            }
        }
    }
}

fn accepts_type(client_schema: &Value, server_schema: &Value) -> bool {
    let has_type = client_schema["type"] == server_schema["type"]
        || client_schema["type"] == "number" && server_schema["type"] == "integer";
    has_type
        && match get_variant_tag(client_schema) {
            None => true,
            Some((None, name)) => server_schema["const"] == name,
            Some((Some(tag), name)) => server_schema["properties"][tag]["enum"][0] == name,
        }
}

/// If one of echo's shapes is an enum's variant: the field that holds its name, if any, and that name.
fn get_variant_tag(shape: &Value) -> Option<(Option<&String>, &str)> {
    let mut fields = shape["properties"].as_object().into_iter().flatten();
    let tagged = fields.find_map(|(tag, field)| Some((Some(tag), field["const"].as_str()?)));
    tagged.or_else(|| Some((None, shape["const"].as_str()?)))
}

/// The alternatives that `schema` allows, each with one type and no reference or union at its top.
fn list_shapes(root: &Value, schema: &Value) -> Vec<Value> {
    if let Some(pointer) = schema["$ref"].as_str() {
        return list_shapes(root, root.pointer(&pointer[1..]).unwrap_or_else(|| panic!("{pointer} is not defined")));
    }
    // Both generators use `allOf` only to wrap a single reference.
    if let Some(union) = ["oneOf", "anyOf", "allOf"].iter().find_map(|key| schema[key].as_array()) {
        let with_shared_fields = |mut shape: Value| {
            for (name, field) in schema["properties"].as_object().into_iter().flatten() {
                shape["properties"][name] = field.clone();
            }
            if schema["required"].is_array() {
                shape["required"] = [as_slice(&shape["required"]), as_slice(&schema["required"])].concat().into();
            }
            shape
        };
        return union.iter().flat_map(|member| list_shapes(root, member)).map(with_shared_fields).collect();
    }
    let with = |key: &str, value: &Value| {
        let mut shape = schema.clone();
        shape[key] = value.clone();
        shape
    };
    match (&schema["type"], &schema["enum"]) {
        (Value::Array(types), _) => types.iter().map(|kind| with("type", kind)).collect(),
        (_, Value::Array(names)) => names.iter().map(|name| with("const", name)).collect(),
        _ => vec![schema.clone()],
    }
}

fn as_slice(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
