//! Credentials are generated here, so that no secret scanner reports this file.
#![allow(clippy::unwrap_used)]

use std::assert_matches;

use base64::{Engine, prelude::BASE64_STANDARD};
use echo_redaction::{PlaceholderError, Redactor, find_placeholders};

const BASE62: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
const BASE64: &str = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789+/";
const DIGITS: &str = "0123456789";
const HEX: &str = "0123456789abcdef";

fn generate_text(rng: &mut fastrand::Rng, alphabet: &str, length: usize) -> String {
    (0..length).map(|_| char::from(*rng.choice(alphabet.as_bytes()).unwrap())).collect()
}

fn generate_tokens(seed: u64) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut random = |alphabet, length| generate_text(&mut rng, alphabet, length);
    vec![
        format!("ghp_{}", random(BASE62, 36)),
        format!("github_pat_{}_{}", random(BASE62, 22), random(BASE62, 59)),
        format!("glpat-{}", random(BASE62, 20)),
        format!("AKIA{}", random("ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 16)),
        format!("AIza{}", random(BASE62, 35)),
        format!("sk-{}", random(BASE62, 48)),
        format!("sk-proj-{}T3BlbkFJ{}", random(BASE62, 74), random(BASE62, 74)),
        format!("sk-ant-api03-{}AA", random(BASE62, 93)),
        format!("sk-ant-oat01-{}AA", random(BASE62, 93)),
        format!("AccountKey={}==", random(BASE64, 86)),
        format!("sk_live_{}", random(BASE62, 24)),
        format!("xoxb-{}-{}-{}", random(DIGITS, 12), random(DIGITS, 13), random(BASE62, 24)),
        format!("SG.{}.{}", random(BASE62, 22), random(BASE62, 43)),
        format!("npm_{}", random(BASE62, 36)),
        format!("pypi-AgEIcHlwaS5vcmc{}", random(BASE62, 70)),
        format!("dop_v1_{}", random(HEX, 64)),
        format!("eyJ{}.eyJ{}.{}", random(BASE62, 33), random(BASE62, 70), random(BASE62, 43)),
    ]
}

fn generate_key_lines() -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut lines: Vec<_> = (0..25).map(|_| generate_text(&mut rng, BASE64, 64)).collect();
    lines.push(generate_text(&mut rng, BASE64, 10) + "==");
    lines
}

fn format_marker(word: &str, kind: &str) -> String {
    format!("-----{word} {kind}-----")
}

/// Each placeholder becomes `#`.
fn mask_secrets(text: &str) -> String {
    let mut redacted = Redactor::default().redact_text(text).into_owned();
    for range in find_placeholders(&redacted).into_iter().rev() {
        redacted.replace_range(range, "#");
    }
    redacted
}

#[test]
fn tokens_are_redacted_whole_in_any_context() {
    let contexts = ["@", "KEY=@\n", "f(\"@\", @)", "https://user:@/path", "a\\n@\\n", "?t%3D@&", "<k>@</k>", "密钥@。"];
    for token in (0..50).flat_map(generate_tokens) {
        for context in contexts {
            // A JSON Web Token's format allows a slash.
            if token.starts_with("eyJ") && context.contains("@/") {
                continue;
            }
            assert_eq!(mask_secrets(&context.replace('@', &token)), context.replace('@', "#"), "{token}");
        }
    }
}

#[test]
fn every_line_of_a_private_key_is_redacted_in_any_layout() {
    let lines = generate_key_lines();
    let masks = vec!["#"; lines.len()];
    for kind in ["PRIVATE KEY", "RSA PRIVATE KEY", "OPENSSH PRIVATE KEY", "PGP PRIVATE KEY BLOCK"] {
        let begin = format_marker("BEGIN", kind);
        let end = format_marker("END", kind);
        let deep_path = format!("\n{}settings.py:12:", "long_directory_name/".repeat(10));
        let separators = [
            "\n",
            "\r\n",
            "\\n",
            " ",
            " \n",
            "$\n",
            "&#10;",
            "&#xD;\n",
            "<br>",
            "\n    ",
            "\\n\"\n    \"",
            "\\n\" +\n\t\"",
            "\nINFO ----- ",
            "\n1a2b3c4d (me 2027-01-07 11:00:00 +0000 12) ",
            &deep_path,
        ];
        for separator in separators {
            let build_key = |body: String| format!("{begin}{separator}{body}{separator}{end}\nnext_line = 1");
            assert_eq!(mask_secrets(&build_key(lines.join(separator))), build_key(masks.join(separator)));
        }
        // As `head` and `tail` leave it.
        assert_eq!(mask_secrets(&format!("{begin}\n{}\n", lines[..2].join("\n"))), format!("{begin}\n#\n#\n"));
        assert_eq!(mask_secrets(&format!("{}\n{end}\n", lines[23..].join("\n"))), format!("#\n#\n#\n{end}\n"));
    }
}

#[test]
fn a_rewrapped_escaped_or_encoded_private_key_is_redacted() {
    let begin = format_marker("BEGIN", "PRIVATE KEY");
    let end = format_marker("END", "PRIVATE KEY");
    let mut lines = generate_key_lines();
    lines[0].replace_range(..3, "MII");
    let masks = vec!["#"; lines.len()];
    let build_key = |body: String| format!("{begin}\n{body}\n{end}\n");
    let key = build_key(lines.join("\n"));
    assert_eq!(mask_secrets(&key.replace('+', "\\u002B")), build_key(masks.join("\n")));
    assert_eq!(mask_secrets(&build_key(format!("+{}", lines.join("\n+")))), build_key(masks.join("\n")));
    assert_eq!(mask_secrets(&format!("tls.key: {}\n", BASE64_STANDARD.encode(&key))), "tls.key: #\n");

    let body = lines.concat();
    let literals: Vec<_> =
        body.as_bytes().chunks(30).map(|chunk| format!("{:?}", str::from_utf8(chunk).unwrap())).collect();
    assert_eq!(mask_secrets(&build_key(literals.join("\n"))), build_key(vec!["\"#\""; literals.len()].join("\n")));
}

#[test]
fn hashes_identifiers_and_public_keys_are_unchanged() {
    let mut rng = fastrand::Rng::with_seed(2);
    let begin = format_marker("BEGIN", "PRIVATE KEY");
    let end = format_marker("END", "PRIVATE KEY");
    let certificate = generate_key_lines().join("\n");
    let texts = [
        include_str!("../../../Cargo.lock").to_owned(),
        include_str!("../../../tests/agents/package-lock.json").to_owned(),
        format!("url(data:image/png;base64,{})", generate_text(&mut rng, BASE64, 4_000_000)),
        format!("cache_key_{} commit {}", generate_text(&mut rng, HEX, 32), generate_text(&mut rng, HEX, 40)),
        "sk_stream_wait_connect(); hop_pat_table_entry_count_for_each_cpu; jdbc:postgresql://localhost/app".to_owned(),
        format!("const HEADER = \"{begin}\";\nparsePrivateKeyFromPemEncodedStringWithoutValidation(\"{end}\");"),
        format!("HEADER = \"{begin}\"\nclass TestLoadPkcs8PrivateKeyWithEncryptedPassword:\n    pass\n"),
        format!("\"{begin}\" // github.com/Azure/node/blob/{}/lib/Keys\n\"pkcs\"", generate_text(&mut rng, HEX, 40)),
        BASE64_STANDARD.encode(format!("{}\n{certificate}", format_marker("BEGIN", "CERTIFICATE"))),
        format!(
            "{end}\n{}\n{certificate}\n{}",
            format_marker("BEGIN", "CERTIFICATE"),
            format_marker("END", "CERTIFICATE")
        ),
    ];
    for text in texts {
        assert!(mask_secrets(&text) == text, "{}", &text[..60]);
    }
}

#[test]
fn a_range_that_starts_inside_a_credential_reveals_none_of_it() {
    let token = &generate_tokens(0)[0];
    let text = format!("{}{token} end", " ".repeat(100_000));
    let range = 100_010..text.len();
    let redacted = Redactor::default().find_secrets_in(&text, range.clone()).redact_range(range);
    assert!(redacted.starts_with("[REDACTED:github-pat:") && redacted.ends_with("] end"), "{redacted}");
}

#[test]
fn restoring_refuses_an_unknown_placeholder_and_a_disclosure() {
    let redactor = Redactor::default();
    let tokens = generate_tokens(0);
    let original = format!("a = '{}'", tokens[0]);
    let secrets = redactor.find_secrets(&original);
    let redacted = redactor.redact_text(&original);
    assert_eq!(redactor.restore_secrets(&secrets, redacted.replace("a =", "b =")), Ok(original.replace("a =", "b =")));
    let other_placeholder = redactor.redact_text(&tokens[1]).into_owned();
    assert_matches!(redactor.restore_secrets(&secrets, other_placeholder), Err(PlaceholderError::Unknown(_)));
    assert_matches!(
        redactor.restore_secrets(&secrets, redacted.replace("'[", "'x[")),
        Err(PlaceholderError::Disclosed(_))
    );
    assert_eq!(
        redactor.restore_secrets(&secrets, "a = '[REDACTED:github-pat]'".into()),
        Err(PlaceholderError::Altered)
    );
}

#[test]
fn a_placeholder_with_two_values_is_not_restored() {
    let redactor = Redactor::default();
    let token = &generate_tokens(0)[0];
    // The hashes of these two start with the same four bytes.
    let collision = format!("{0}_zHWtFEfmHho6b7SqWgNSXwsRPl83CUd5N15Z {0}_zgJPuckwLN06GQkpkiMljvBP4tNrF6LKQdo9", "ghp");
    for original in [collision, format!("{token} {}", redactor.redact_text(token))] {
        let restored =
            redactor.restore_secrets(&redactor.find_secrets(&original), redactor.redact_text(&original).into());
        assert_matches!(restored, Err(PlaceholderError::Ambiguous(_)));
    }
}
