//! The `glob` argument of `list` and `search`.

use globset::{GlobBuilder, GlobMatcher};

use crate::{
    error::{Result, bail},
    paths::relative_path::{join_path, split_path, strip_directory},
};

pub(crate) struct PathFilter {
    matchers: Vec<GlobMatcher>,
    is_negated: bool,
    has_directories: bool,
    /// Whether a matching directory selects all its descendants.
    covers_contents: bool,
    scope: String,
}

impl PathFilter {
    pub(crate) fn new(glob: Option<&str>, scope: &str) -> Result<Option<Self>> {
        let Some(glob) = glob.filter(|glob| !glob.is_empty()) else { return Ok(None) };
        let trimmed_glob = glob.strip_prefix('!').unwrap_or(glob).trim_end_matches('/');
        let pattern = trimmed_glob.trim_start_matches("./").trim_start_matches('/');
        Ok(Some(Self {
            matchers: compile_pattern(pattern)?,
            is_negated: glob.starts_with('!'),
            has_directories: trimmed_glob.contains('/'),
            covers_contents: glob.starts_with('!') || glob.ends_with('/') || !glob.contains('*'),
            scope: scope.into(),
        }))
    }

    /// Whether the glob selects entries by their directory, so that a walk has to be recursive to find them.
    pub(crate) fn selects_descendants(&self) -> bool {
        self.has_directories && !self.is_negated
    }

    /// A glob with a `/` may be relative to the root or to the scope. Any other glob matches the name only.
    pub(crate) fn matches_entry(&self, directory: &str, name: &str) -> bool {
        let matches_pattern = |text: &str| self.matchers.iter().any(|matcher| matcher.is_match(text));
        let matches = |path: &str| {
            if !self.has_directories {
                return matches_pattern(split_path(path).1);
            }
            matches_pattern(path) || strip_directory(path, &self.scope).is_some_and(matches_pattern)
        };
        let mut directories = directory.match_indices('/').map(|(end, _)| &directory[..end]).chain([directory]);
        let is_match = if self.has_directories { matches(&join_path(directory, name)) } else { matches(name) };
        (is_match || self.covers_contents && directories.any(matches)) != self.is_negated
    }
}

/// Web frameworks name directories like `[id]`, so brackets match both as a character class and literally.
fn compile_pattern(pattern: &str) -> Result<Vec<GlobMatcher>> {
    let compile =
        |pattern: &str| GlobBuilder::new(pattern).literal_separator(true).build().map(|glob| glob.compile_matcher());
    let mut matchers = Vec::new();
    if pattern.contains('[') && pattern.contains(']') {
        // A closing bracket outside a class is literal already.
        matchers.extend(compile(&pattern.replace('[', "[[]")));
    }
    match compile(pattern) {
        Ok(matcher) => matchers.push(matcher),
        Err(error) if matchers.is_empty() => bail!("`glob` cannot be used: {error}."),
        // `[post-id]` is no valid class.
        Err(_) => {}
    }
    Ok(matchers)
}
