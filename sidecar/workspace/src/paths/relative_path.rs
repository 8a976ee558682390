//! The syntax of relative paths. The functions are pure, so each platform's rules are tested on every platform.

use std::borrow::Cow;

use unicase::UniCase;

use crate::error::{Result, bail};

const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PathStyle {
    Unix,
    Windows,
}

impl PathStyle {
    pub(crate) const NATIVE: Self = if cfg!(windows) { Self::Windows } else { Self::Unix };
}

/// Returns the components of `path` joined by `/`. The root is the empty string.
pub(crate) fn normalize_path(path: &str, path_style: PathStyle) -> Result<String> {
    if path.len() > MAX_PATH_BYTES || path.contains('\0') {
        bail!("A path must be under {MAX_PATH_BYTES} bytes and hold no NUL.");
    }
    if is_absolute(path) {
        bail!("Absolute paths are refused. Give a path relative to a workspace root, such as src/main.py.");
    }
    let separators: &[char] = if path_style == PathStyle::Windows { &['/', '\\'] } else { &['/'] };
    let names: Vec<&str> = path.split(separators).filter(|name| !matches!(*name, "" | ".")).collect();
    if names.contains(&"..") {
        bail!("Paths with `..` are refused, as they could lead outside the workspace. Start from the root.");
    }
    if let Some(name) = names.iter().find(|name| path_style == PathStyle::Windows && is_windows_alias(name)) {
        bail!("`{name}` is not a plain file name on Windows.");
    }
    Ok(names.join("/"))
}

/// Whether any system would read `path` as absolute.
pub(crate) fn is_absolute(path: &str) -> bool {
    matches!(
        path.as_bytes(),
        [b'/' | b'\\', ..] | [b'~'] | [b'~', b'/' | b'\\', ..] | [b'A'..=b'Z' | b'a'..=b'z', b':', b'/' | b'\\', ..]
    )
}

/// Whether Windows interprets `name` as a drive, a stream, a device or an alias of another file.
fn is_windows_alias(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or(name).trim_end().to_ascii_uppercase();
    let port = stem.strip_prefix("COM").or_else(|| stem.strip_prefix("LPT"));
    let is_device = matches!(stem.as_str(), "CON" | "PRN" | "AUX" | "NUL" | "CONIN$" | "CONOUT$")
        || port.is_some_and(|number| number.chars().count() == 1 && "0123456789¹²³".contains(number));
    let is_short_name = stem.len() <= 8 && stem.rsplit_once('~').is_some_and(|(_, tail)| tail.parse::<u32>().is_ok());
    is_device
        || is_short_name
        || name.ends_with(['.', ' '])
        || name.contains(|character: char| character.is_ascii_control() || "<>:\"|?*".contains(character))
}

/// Folds `name` as a case-insensitive file system does: `ſ` equals `s`, and HFS+ ignores some invisible characters.
pub(crate) fn fold_case(name: &str) -> Cow<'_, str> {
    if name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return name.into();
    }
    let mut folded_name = UniCase::new(name).to_folded_case();
    folded_name.retain(|character| !is_ignored_by_hfs(character));
    folded_name.into()
}

fn is_ignored_by_hfs(character: char) -> bool {
    matches!(character, '\u{200c}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{206a}'..='\u{206f}' | '\u{feff}')
}

pub(crate) fn join_path(directory: &str, name: &str) -> String {
    if directory.is_empty() || name.is_empty() { [directory, name].concat() } else { [directory, name].join("/") }
}

/// Returns the parent directory and the final component.
pub(crate) fn split_path(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

/// Returns `path` relative to `directory`, if it is that directory or a descendant.
pub(crate) fn strip_directory<'a>(path: &'a str, directory: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(directory)?;
    if rest.is_empty() || directory.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

pub(crate) fn split_components(path: &str) -> impl Iterator<Item = &str> + Clone {
    path.split('/').filter(|name| !name.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_paths_are_normalized() {
        assert_eq!(normalize_path("./src//a.py/", PathStyle::Unix).unwrap(), "src/a.py");
        assert_eq!(normalize_path(".", PathStyle::Unix).unwrap(), "");
        assert_eq!(normalize_path(r"src\a.py", PathStyle::Windows).unwrap(), "src/a.py");
        for name in ["console.log", "com10.txt", "backup~", "a~b.txt", "nullable.rs"] {
            assert_eq!(normalize_path(name, PathStyle::Windows).unwrap(), name);
        }
    }

    #[test]
    fn escapes_are_refused_on_every_system() {
        for path in ["/etc/passwd", "../a", "a/../../b", "~/a", r"C:\a", "c:/a", r"\\host\share", r"\\?\C:\a", "a\0b"] {
            assert!(
                normalize_path(path, PathStyle::Unix).is_err() && normalize_path(path, PathStyle::Windows).is_err(),
                "{path}"
            );
        }
    }

    #[test]
    fn windows_aliases_are_refused_there_only() {
        for path in [r"a\..\b", "C:a", ".env::$DATA", ".env.", ".env ", "GIT~1/config", "NUL", "a/com1.txt", "LPT²"] {
            assert!(
                normalize_path(path, PathStyle::Windows).is_err() && normalize_path(path, PathStyle::Unix).is_ok(),
                "{path}"
            );
        }
    }
}
