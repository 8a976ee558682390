//! Removes this machine's absolute paths from text that is sent to an agent.

use std::{cmp::Reverse, env, path::Path};

use crate::{
    paths::{
        links::resolve_links_or_keep,
        relative_path::{PathStyle, normalize_path},
    },
    policy::access::AccessPolicy,
};

const MAX_PASTED_PATH_BYTES: usize = 1024;
const IS_FILE_SYSTEM_CASE_INSENSITIVE: bool = cfg!(any(windows, target_os = "macos"));

/// Replaces each shared root with `root-N:`, any other root with `<unshared>`, and the home directory with `~`.
pub(crate) fn redact_paths(policy: &AccessPolicy, text: &str) -> String {
    let mut aliases = list_aliases(policy);
    // The longest path is replaced first, because a root is often inside the home directory.
    aliases.sort_by_key(|alias| Reverse(alias.directory.len()));
    aliases.dedup();
    aliases
        .iter()
        .fold(text.to_owned(), |text, alias| alias.replace_in(&text, IS_FILE_SYSTEM_CASE_INSENSITIVE, |_| true))
}

/// Rewrites the absolute paths of existing files in shared roots as `root-N:path`. Other paths stay, because in a
/// user's text `/app/settings` may be a route, although a root is `/app`.
pub(crate) fn convert_file_paths(policy: &AccessPolicy, text: &str) -> String {
    let mut text = text.to_owned();
    for root in policy.get_roots().list_shared_roots() {
        let is_file = |rest: &str| {
            let is_end = |character: char| character.is_whitespace() || "\"'`:;,#()<>".contains(character);
            let rest = &rest[..rest.floor_char_boundary(MAX_PASTED_PATH_BYTES)];
            let path = rest.split(is_end).next().unwrap_or_default().trim_end_matches('.');
            normalize_path(path, PathStyle::NATIVE).is_ok_and(|path| root.join_absolute(&path).is_file())
        };
        for directory in root.list_path_aliases().into_iter().filter(|directory| directory.is_absolute()) {
            let id = root.get_id();
            for alias in create_aliases(directory, &format!("{id}:."), &format!("{id}:")) {
                text = alias.replace_in(&text, IS_FILE_SYSTEM_CASE_INSENSITIVE, is_file);
            }
        }
    }
    text
}

fn create_aliases(directory: &Path, replacement: &str, prefix_replacement: &str) -> Vec<PathAlias> {
    let variants = list_path_variants(directory.to_string_lossy().trim_end_matches(['/', '\\']));
    let create_alias = |directory| PathAlias {
        directory,
        replacement: replacement.into(),
        prefix_replacement: prefix_replacement.into(),
    };
    variants.into_iter().filter(|variant| !variant.is_empty()).map(create_alias).collect()
}

fn list_aliases(policy: &AccessPolicy) -> Vec<PathAlias> {
    let mut aliases = Vec::new();
    let mut add_aliases = |directory: &Path, replacement: &str, prefix_replacement: &str| {
        aliases.extend(create_aliases(directory, replacement, prefix_replacement));
    };
    for root in policy.get_roots().list_open_roots() {
        let id = root.get_id();
        let is_shared = policy.get_roots().find_root(id).is_ok();
        for directory in root.list_path_aliases().into_iter().filter(|directory| directory.is_absolute()) {
            if is_shared {
                add_aliases(directory, &format!("{id}:."), &format!("{id}:"));
            } else {
                add_aliases(directory, "<unshared>", "<unshared>/");
            }
        }
    }
    if let Some(mapping) = policy.get_copy_mapping() {
        for directory in mapping.user_roots.iter().chain([&mapping.original_directory, &mapping.copy_directory]) {
            add_aliases(directory, "<unshared>", "<unshared>/");
        }
    }
    if let Some(home_directory) = env::home_dir() {
        add_aliases(&resolve_links_or_keep(&home_directory), "~", "~/");
        add_aliases(&home_directory, "~", "~/");
    }
    aliases
}

/// Lists `directory` unchanged, with forward slashes, and as a shell, a string literal, JSON, a URL and Git Bash print
/// it. A variant that does not apply is empty.
fn list_path_variants(directory: &str) -> [String; 7] {
    let forward_slash_path = directory.replace('\\', "/");
    let literal_path = directory.replace('\\', r"\\");
    let escape_for_json =
        |unit: u16| if unit < 128 { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
    let escape_for_url =
        |byte: u8| if byte.is_ascii_graphic() { char::from(byte).to_string() } else { format!("%{byte:02X}") };
    let json_path = literal_path.encode_utf16().map(escape_for_json).collect();
    let url_path = forward_slash_path.bytes().map(escape_for_url).collect();
    let git_bash_path = match forward_slash_path.split_once(":/") {
        Some((drive, rest)) if drive.len() == 1 => format!("/{drive}/{rest}"),
        _ => String::new(),
    };
    let shell_path = directory.replace(' ', r"\ ");
    [directory.into(), shell_path, forward_slash_path, literal_path, json_path, url_path, git_bash_path]
}

/// One textual form of a directory. `prefix_replacement` is used where a separator follows it.
#[derive(PartialEq)]
struct PathAlias {
    directory: String,
    replacement: String,
    prefix_replacement: String,
}

impl PathAlias {
    /// `should_replace` is given the text after the directory's separator, which is empty if there is no separator.
    fn replace_in(&self, text: &str, ignores_case: bool, should_replace: impl Fn(&str) -> bool) -> String {
        let Self { directory, replacement, prefix_replacement } = self;
        let normalize_case = |text: &str| if ignores_case { text.to_ascii_lowercase() } else { text.to_owned() };
        let continues_name = |character: char| character.is_alphanumeric() || matches!(character, '-' | '_');
        let mut rewritten = String::new();
        let mut copied_length = 0;
        for (start, _) in normalize_case(text).match_indices(&normalize_case(directory)) {
            let after = &text[start + directory.len()..];
            // `/srv/app` must not match in `/srv/app-old`, and a short path such as `/app` must not match in `src/app`.
            let is_suffix_of_other_path =
                directory.matches(['/', '\\']).count() < 2 && text[..start].ends_with(continues_name);
            if start < copied_length || is_suffix_of_other_path || after.starts_with(continues_name) {
                continue;
            }
            let rest = after.strip_prefix(r"\\").or_else(|| after.strip_prefix(['/', '\\']));
            if !should_replace(rest.unwrap_or_default()) {
                continue;
            }
            rewritten
                .extend([&text[copied_length..start], if rest.is_some() { prefix_replacement } else { replacement }]);
            copied_length = text.len() - rest.unwrap_or(after).len();
        }
        rewritten + &text[copied_length..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_directory_is_replaced_in_every_format() {
        let alias =
            |directory| PathAlias { directory, replacement: "root-1:.".into(), prefix_replacement: "root-1:".into() };
        let aliases = list_path_variants(r"C:\Users\Me\my app").into_iter().map(alias);
        let text =
            r#"c:\users\me\my app\A.py "C:\\Users\\Me\\my app\\b" /c/Users/Me/my app file:///c:/Users/Me/my%20app/c"#;
        assert_eq!(
            aliases.fold(text.to_owned(), |text, alias| alias.replace_in(&text, true, |_| true)),
            r#"root-1:A.py "root-1:b" root-1:. file:///root-1:c"#
        );
    }
}
