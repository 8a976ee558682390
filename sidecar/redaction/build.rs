//! Generates the table of token formats from the Gitleaks and Kingfisher rules, which `secrets_scanner` packages.
//!
//! Only formats that identify themselves by a literal prefix are kept. The other rules depend on a nearby keyword and
//! on entropy, so they would also match hashes and identifiers.

use std::{collections::BTreeMap, env, error::Error, fmt::Write, fs, path::Path};

use regex_syntax::{
    ParserBuilder,
    hir::{Class, Hir, HirKind},
};
use serde::Deserialize;

/// Rules, by the start of their id, whose formats are too loose or are no credential.
const EXCLUDED_RULES: &[&str] = &[
    "flutterwave-public-key",
    "kingfisher.amazonoauth",
    "kingfisher.branchio",
    "kingfisher.composio",
    "kingfisher.generic",
    "kingfisher.lichess",
    "kingfisher.proof",
    "kingfisher.pubnub",
    "kingfisher.pwhash",
    "kingfisher.razorpay",
    "kingfisher.saladcloud",
    "kingfisher.snowflake",
    "kingfisher.thunderstore",
    "mistral-ai-api-key",
    "my-internal-api-key",
    "xai-api-key",
];

/// Prefixes of public keys, and those that ordinary names, URLs and encoded data have too.
const EXCLUDED_PREFIXES: &[&str] = &[
    "1000.",
    "4b1d",
    "aaaa",
    "al-",
    "db-",
    "eaaa",
    "flwpubk-",
    "flwpubk_test-",
    "http://",
    "https://",
    "jdbc:",
    "key_",
    "live_",
    "org_",
    "pa-",
    "pk_live_",
    "production_",
    "ptr_",
    "sb_publishable_",
    "secret-",
    "stage_",
];

/// Formats that the packaged rules lack, as an id and a pattern.
const ADDITIONAL_RULES: &[(&str, &str)] = &[
    ("anthropic-oauth-token", r"\bsk-ant-o[ar]t[0-9]{2}-[A-Za-z0-9_-]{80,}"),
    ("azure-storage-key", r"\bAccountKey=[A-Za-z0-9+/]{86}=="),
];

/// A shorter match does not count, so that `tokens.rs` can skip text with no run of token characters this long.
const MIN_TOKEN_BYTES: usize = 20;
const MAX_PREFIX_COUNT: usize = 16;

#[derive(Deserialize)]
struct RuleFile {
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
struct Rule {
    id: String,
    #[serde(default)]
    regex: String,
}

/// One token format of a rule, without the context around it.
struct Format {
    hir: Hir,
    needs_end_boundary: bool,
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    let mut rule_file: RuleFile = toml::from_str(secrets_scanner::rules::BUNDLED_RULES)?;
    for (id, regex) in ADDITIONAL_RULES {
        rule_file.rules.push(Rule { id: (*id).into(), regex: (*regex).into() });
    }
    let mut formats_source = String::new();
    let mut format_indexes: BTreeMap<String, Vec<usize>> = BTreeMap::new();
    let mut format_count = 0;
    for rule in &rule_file.rules {
        let Ok(hir) = ParserBuilder::new().unicode(false).utf8(false).build().parse(&rule.regex) else { continue };
        if EXCLUDED_RULES.iter().any(|excluded| rule.id.starts_with(excluded)) {
            continue;
        }
        for Format { hir, needs_end_boundary } in extract_formats(&hir, false) {
            let min_bytes = hir.properties().minimum_len().unwrap_or(0).max(MIN_TOKEN_BYTES);
            let mut prefixes = extract_prefixes(&hir).0;
            prefixes.retain(|prefix| is_distinctive(prefix, &hir));
            if prefixes.is_empty() || has_wildcard_repetition(&hir) {
                continue;
            }
            for prefix in prefixes {
                format_indexes.entry(prefix).or_default().push(format_count);
            }
            let name = get_display_name(&rule.id);
            let pattern = format!("^(?:{hir})");
            writeln!(formats_source, "TokenFormat::new({name:?}, {pattern:?}, {min_bytes}, {needs_end_boundary}),")?;
            format_count += 1;
        }
    }
    let prefixes_source: String =
        format_indexes.iter().map(|(prefix, indexes)| format!("({prefix:?}, &{indexes:?}),\n")).collect();
    let source = format!(
        "const MIN_TOKEN_BYTES: usize = {MIN_TOKEN_BYTES};\n\
         static FORMATS: [TokenFormat; {format_count}] = [\n{formats_source}];\n\
         static PREFIXES: &[(&str, &[usize])] = &[\n{prefixes_source}];\n"
    );
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("formats.rs"), source)?)
}

/// `kingfisher.github.1` becomes `github`.
fn get_display_name(rule_id: &str) -> String {
    let name = rule_id.trim_prefix("kingfisher.").split('.').next().unwrap_or_default();
    name.to_lowercase().replace('_', "-")
}

/// Splits alternatives, and removes the boundaries that a rule puts around its token.
fn extract_formats(hir: &Hir, needs_end_boundary: bool) -> Vec<Format> {
    match hir.kind() {
        HirKind::Alternation(branches) => {
            branches.iter().flat_map(|branch| extract_formats(branch, needs_end_boundary)).collect()
        }
        HirKind::Capture(capture) => extract_formats(&capture.sub, needs_end_boundary),
        HirKind::Concat(parts) => match parts.as_slice() {
            [first, rest @ ..] if is_boundary(first) => extract_formats(&Hir::concat(rest.into()), needs_end_boundary),
            [rest @ .., last] if is_boundary(last) => extract_formats(&Hir::concat(rest.into()), true),
            _ => vec![Format { hir: hir.clone(), needs_end_boundary }],
        },
        _ => Vec::new(),
    }
}

/// Whether `hir` is an assertion such as `\b`, or the one character that ends a token.
fn is_boundary(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Look(_) => true,
        HirKind::Class(_) => matches_byte(hir, b' '),
        HirKind::Alternation(branches) => branches.iter().any(is_boundary),
        _ => false,
    }
}

/// Whether a literal or a class in `hir` matches `byte`.
fn matches_byte(hir: &Hir, byte: u8) -> bool {
    match hir.kind() {
        HirKind::Literal(literal) => literal.0.contains(&byte),
        HirKind::Class(class) => list_bytes(class).contains(&byte),
        other => other.subs().iter().any(|sub| matches_byte(sub, byte)),
    }
}

fn list_bytes(class: &Class) -> Vec<u8> {
    let byte_class = match class {
        Class::Bytes(class) => Some(class.clone()),
        Class::Unicode(class) => class.to_byte_class(),
    };
    byte_class.iter().flat_map(|class| class.iter()).flat_map(|range| range.start()..=range.end()).collect()
}

/// Whether `hir` can skip over arbitrary text, as a rule does between its keyword and its value.
fn has_wildcard_repetition(hir: &Hir) -> bool {
    match hir.kind() {
        HirKind::Repetition(repetition) => b" \"'".iter().any(|byte| matches_byte(&repetition.sub, *byte)),
        other => other.subs().iter().any(has_wildcard_repetition),
    }
}

/// The lowercase literals with which a match of `hir` starts, and whether they are the whole match.
fn extract_prefixes(hir: &Hir) -> (Vec<String>, bool) {
    match hir.kind() {
        HirKind::Literal(literal) => (vec![String::from_utf8_lossy(&literal.0).to_lowercase()], true),
        HirKind::Class(class) => {
            let mut bytes = list_bytes(class).to_ascii_lowercase();
            bytes.sort_unstable();
            bytes.dedup();
            if bytes.len() > 4 {
                return (vec![String::new()], false);
            }
            (bytes.into_iter().map(|byte| char::from(byte).to_string()).collect(), true)
        }
        HirKind::Capture(capture) => extract_prefixes(&capture.sub),
        HirKind::Alternation(branches) => {
            let branches: Vec<_> = branches.iter().map(extract_prefixes).collect();
            let is_complete = branches.iter().all(|(_, is_complete)| *is_complete);
            (branches.into_iter().flat_map(|(prefixes, _)| prefixes).collect(), is_complete)
        }
        HirKind::Repetition(repetition) if repetition.min == 0 && repetition.max == Some(1) => {
            let (mut prefixes, is_complete) = extract_prefixes(&repetition.sub);
            prefixes.push(String::new());
            (prefixes, is_complete)
        }
        HirKind::Concat(parts) => {
            let mut prefixes = vec![String::new()];
            for part in parts {
                let (suffixes, is_complete) = extract_prefixes(part);
                if prefixes.len() * suffixes.len() > MAX_PREFIX_COUNT {
                    return (prefixes, false);
                }
                prefixes =
                    prefixes.iter().flat_map(|start| suffixes.iter().map(move |end| format!("{start}{end}"))).collect();
                if !is_complete {
                    return (prefixes, false);
                }
            }
            (prefixes, true)
        }
        _ => (vec![String::new()], false),
    }
}

/// Whether `prefix` marks a token. Three letters or fewer occur by chance in base64 data.
fn is_distinctive(prefix: &str, format: &Hir) -> bool {
    let is_long_enough = prefix.len() >= 4 || prefix.len() == 3 && prefix.ends_with(['_', '-', '.']);
    // A JSON Web Token has a short prefix, but repeats it after a dot.
    let is_web_token = prefix.starts_with("ey") && format.to_string().contains(r"\.ey");
    (is_long_enough || is_web_token) && !EXCLUDED_PREFIXES.contains(&prefix)
}
