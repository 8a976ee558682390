//! The user's patterns for paths.

use std::{
    borrow::Cow,
    env,
    path::{MAIN_SEPARATOR, Path},
};

use globset::{Glob, GlobBuilder, GlobSet};
use serde::Deserialize;
use unicase::UniCase;
use unicode_normalization::UnicodeNormalization;

/// Case-insensitive patterns in `.gitignore` syntax: a name matches at any depth, and a directory covers its contents.
/// The path forms of a reference (`root-1:…`, `~/…`, absolute) also work, because a deny pattern that matched nothing
/// would expose a secret.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct PathGlobs {
    relative_globs: GlobSet,
    absolute_globs: GlobSet,
}

impl PathGlobs {
    pub fn is_empty(&self) -> bool {
        self.relative_globs.is_empty()
    }

    /// Tests `relative` and its ancestors below `root`. If others were tested, `/home` would match every project.
    pub fn matches_path(&self, root: &Path, relative: &Path) -> bool {
        let is_match = |path: &Path| {
            self.relative_globs.is_match(&*fold_name(&path.to_string_lossy()))
                || !self.absolute_globs.is_empty()
                    && self.absolute_globs.is_match(&*fold_name(&root.join(path).to_string_lossy()))
        };
        !self.is_empty() && relative.ancestors().filter(|path| !path.as_os_str().is_empty()).any(is_match)
    }
}

impl TryFrom<Vec<String>> for PathGlobs {
    type Error = Box<dyn std::error::Error>;

    fn try_from(patterns: Vec<String>) -> Result<Self, Self::Error> {
        let mut relative_globs = GlobSet::builder();
        let mut absolute_globs = GlobSet::builder();
        for pattern in &patterns {
            let pattern = normalize_separators(pattern.trim());
            if let Some(problem) = find_problem(&pattern) {
                return Err(format!("the pattern {pattern:?} would match nothing: {problem}").into());
            }
            let path_in_root = pattern
                .strip_prefix("root-")
                .and_then(|rest| rest.split_once(':'))
                .map(|(_, path_in_root)| path_in_root);
            let depth = if path_in_root.is_some() || pattern.contains('/') { "" } else { "**/" };
            let relative = path_in_root.unwrap_or(&pattern).trim_start_matches("./").trim_start_matches('/');
            relative_globs.add(compile_glob(&format!("{depth}{relative}"))?);
            if Path::new(&pattern).is_absolute() {
                absolute_globs.add(compile_glob(&pattern)?);
            } else if let Some((rest, home)) = pattern.strip_prefix("~/").zip(env::home_dir()) {
                let absolute_pattern =
                    format!("{}/{rest}", globset::escape(&normalize_separators(&home.to_string_lossy())));
                absolute_globs
                    .add(compile_glob(&absolute_pattern)?)
                    .add(compile_glob(&format!("{absolute_pattern}/**"))?);
            }
        }
        Ok(Self { relative_globs: relative_globs.build()?, absolute_globs: absolute_globs.build()? })
    }
}

/// Returns the reason if `pattern` would not match the paths that it appears to name.
fn find_problem(pattern: &str) -> Option<&'static str> {
    let first_name = pattern.split('/').next().unwrap_or_default();
    let is_directory_prefix = pattern.contains('/');
    let inside_root =
        pattern.strip_prefix("root-").and_then(|rest| rest.split_once(':')).map(|(_, path_in_root)| path_in_root);
    let path = inside_root.unwrap_or(pattern);
    let mut classes = pattern.split('[').skip(1).filter_map(|rest| rest.split_once(']')).map(|(class, _)| class);
    if matches!(path, "" | "." | "~") {
        Some("name something in a root, or use \"*\" for everything")
    } else if path.split('/').any(|name| name.trim() != name) {
        Some("a name starts or ends with a space; write [ ] for a literal one")
    } else if classes.any(|class| !class.is_ascii()) {
        Some("[…] takes ASCII characters only; write alternatives as {é,è}")
    } else if path.starts_with('!') {
        Some("there is no negation; put exceptions in allowed_globs")
    } else if pattern.contains("${") || is_directory_prefix && first_name.starts_with(['$', '%']) {
        Some("variables are not expanded; start at a root or at ~/, or write [$] for a literal $")
    } else if is_directory_prefix && first_name.starts_with('~') && first_name != "~" {
        Some("only ~/ is expanded")
    } else if pattern.split(['/', ':']).any(|name| name == "..") {
        Some("it has a `..`; start at a root or at ~/")
    } else if pattern.contains("//") || pattern.contains("/./") || pattern.ends_with("/.") {
        Some("it has an empty or a `.` component")
    } else if pattern.split('\\').skip(1).any(|rest| rest.starts_with(char::is_alphanumeric)) {
        Some("separate directories with /")
    } else {
        None
    }
}

/// Folds case and normalises Unicode, as some file systems do. `globset` ignores the case of ASCII letters only.
fn fold_name(name: &str) -> Cow<'_, str> {
    if name.is_ascii() {
        return name.into();
    }
    UniCase::new(name.nfd().collect::<String>()).to_folded_case().nfc().collect()
}

fn normalize_separators(path: &str) -> String {
    path.replace(MAIN_SEPARATOR, "/").trim_end_matches('/').to_owned()
}

fn compile_glob(pattern: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(&fold_name(pattern)).case_insensitive(true).literal_separator(true).build()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_normalization_and_surrounding_spaces_do_not_matter() {
        for pattern in ["données/", " donne\u{301}es ", "DONNÉES"] {
            let globs = PathGlobs::try_from(vec![pattern.into()]).unwrap();
            for path in ["données/a", "donne\u{301}es/a", "DONNÉES/a", "DONNE\u{301}ES/a"] {
                assert!(globs.matches_path("/app".as_ref(), path.as_ref()), "{pattern} {path}");
            }
            assert!(!globs.matches_path("/app".as_ref(), "donnees/a".as_ref()));
        }
    }

    #[test]
    fn a_pattern_that_cannot_take_effect_is_an_error() {
        let patterns = ["$HOME/app/private", "${folder}/private", "../app/private", "!.env", "", "~me/a", "a//b"];
        let misspellings = ["private/.", "root-1: private", "private /", "root-1:!private", "[éè]té"];
        for pattern in patterns.into_iter().chain(misspellings) {
            let error = PathGlobs::try_from(vec![pattern.into()]).unwrap_err().to_string();
            assert!(error.contains("would match nothing"), "{error}");
        }
        PathGlobs::try_from(vec!["routes/$id/".into(), "~$*.docx".into(), "[$]HOME/a".into()]).unwrap();
    }

    #[test]
    fn a_directory_can_be_written_as_in_a_reference() {
        let root = env::home_dir().unwrap().join("work").join("app");
        let matches = |pattern: &str, path: &str| {
            PathGlobs::try_from(vec![pattern.into()]).unwrap().matches_path(&root, path.as_ref())
        };
        for pattern in ["/private", "root-1:private", "~/work/app/private/", root.join("private").to_str().unwrap()] {
            assert!(matches(pattern, "private/a") && !matches(pattern, "src/private/a"), "{pattern}");
        }
        assert!(matches("~/work", "a") && !matches(root.parent().unwrap().to_str().unwrap(), "a"));
    }
}
