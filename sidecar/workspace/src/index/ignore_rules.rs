//! Ignore files and the project's exclude patterns.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use cap_std::fs::Dir;
use ignore::gitignore::{self, Gitignore, GitignoreBuilder};

use crate::{content::disk, policy::roots::Folder, text::encoding::decode_text};

/// In rising order of precedence.
const IGNORE_FILES: [&str; 3] = [".gitignore", ".ignore", ".rgignore"];
const REPOSITORY: &str = ".git";
const REPOSITORY_EXCLUDES: &str = ".git/info/exclude";

/// The rules of one directory. They take precedence over those of `parent`.
pub(super) struct IgnoreRules {
    /// The directory and the text of each matcher, outermost first. Every query reads the text again and compares it.
    sources: Vec<(PathBuf, String)>,
    matchers: Vec<Gitignore>,
    parent: Option<Arc<IgnoreRules>>,
}

impl IgnoreRules {
    fn new(sources: Vec<(PathBuf, String)>, parent: Option<Arc<Self>>) -> Arc<Self> {
        let matchers = sources.iter().map(|(directory, text)| build_matcher(directory, text.lines())).collect();
        Arc::new(Self { sources, matchers, parent })
    }

    /// Loads the user's global ignore file, and the ignore files between `root` and the top of its repository.
    pub(super) fn load_outer_rules(root: &Path, cached: Option<Arc<Self>>) -> Arc<Self> {
        let depth = root.ancestors().position(|directory| directory.join(REPOSITORY).exists()).unwrap_or(0);
        let mut directories: Vec<_> = root.ancestors().skip(1).take(depth).collect();
        directories.reverse();
        let top_directory = directories.first().copied().unwrap_or(root);
        let global = gitignore::gitconfig_excludes_path().and_then(|file| read_git_file(&file)).unwrap_or_default();
        let mut sources = vec![(top_directory.to_owned(), global)];
        for directory in directories {
            let mut text = read_repository_excludes(directory).unwrap_or_default();
            text.extend(IGNORE_FILES.iter().filter_map(|name| read_git_file(&directory.join(name))));
            sources.push((directory.to_owned(), text));
        }
        cached.filter(|cached| cached.sources == sources).unwrap_or_else(|| Self::new(sources, None))
    }

    /// Loads the rules of a directory that has the ignore files `names`. Returns `cached` if they are unchanged.
    pub(super) fn load_directory_rules(
        directory: &Dir,
        path: &Path,
        names: &[&str],
        parent: &Arc<Self>,
        cached: Option<&Arc<Self>>,
    ) -> Arc<Self> {
        if names.is_empty() {
            return Arc::clone(parent);
        }
        let read = |name: &&str| match *name {
            REPOSITORY_EXCLUDES => read_repository_excludes(path),
            _ => disk::read_file_in(directory, name).ok().map(|(bytes, _)| decode_ignore_file(&bytes)),
        };
        let mut sources = vec![(path.to_owned(), names.iter().filter_map(read).collect())];
        // A repository inherits nothing but the global file.
        let parent = if names.contains(&REPOSITORY_EXCLUDES) {
            sources.insert(0, (path.to_owned(), parent.get_global_rules().to_owned()));
            None
        } else {
            Some(parent)
        };
        let is_current = |cached: &&Arc<Self>| {
            cached.sources == sources && cached.parent.as_ref().map(Arc::as_ptr) == parent.map(Arc::as_ptr)
        };
        cached.filter(is_current).cloned().unwrap_or_else(|| Self::new(sources, parent.cloned()))
    }

    fn get_global_rules(&self) -> &str {
        self.parent.as_ref().map_or(&self.sources[0].1, |parent| parent.get_global_rules())
    }

    pub(super) fn is_ignored(&self, path: &Path, is_directory: bool) -> bool {
        let mut match_results = self.matchers.iter().rev().map(|matcher| matcher.matched(path, is_directory));
        match match_results.find(|match_result| !match_result.is_none()) {
            Some(match_result) => match_result.is_ignore(),
            None => self.parent.as_ref().is_some_and(|parent| parent.is_ignored(path, is_directory)),
        }
    }
}

/// Lists a directory's ignore files in rising order of precedence. `has_entry` tests for a name in the directory.
pub(super) fn list_ignore_files(has_entry: impl Fn(&str) -> bool) -> Vec<&'static str> {
    let excludes = has_entry(REPOSITORY).then_some(REPOSITORY_EXCLUDES);
    excludes.into_iter().chain(IGNORE_FILES.into_iter().filter(|name| has_entry(name))).collect()
}

/// A Sublime project's `folder_exclude_patterns` and `file_exclude_patterns`.
pub(super) struct ProjectExcludes {
    directories: Gitignore,
    files: Gitignore,
}

impl ProjectExcludes {
    pub(super) fn new(folder: &Folder) -> Self {
        // In a project, `//` stands for the folder itself, and any other pattern matches at any depth.
        let translate = |pattern: &String| match pattern.strip_prefix("//") {
            Some(anchored) => format!("/{anchored}"),
            None => match Path::new(pattern).strip_prefix(&folder.path) {
                Ok(inside) => format!("/{}", inside.display()),
                Err(_) => format!("**/{}", pattern.trim_start_matches("*/")),
            },
        };
        let build = |patterns: &[String]| build_matcher(&folder.path, patterns.iter().map(translate));
        Self { directories: build(&folder.folder_exclude_patterns), files: build(&folder.file_exclude_patterns) }
    }

    pub(super) fn is_excluded(&self, path: &Path, is_directory: bool) -> bool {
        (if is_directory { &self.directories } else { &self.files }).matched(path, is_directory).is_ignore()
    }
}

fn build_matcher(directory: &Path, lines: impl Iterator<Item = impl AsRef<str>>) -> Gitignore {
    let mut builder = GitignoreBuilder::new(directory);
    for line in lines {
        // Git also skips a pattern that it cannot parse.
        builder.add_line(None, line.as_ref()).ok();
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}

/// Reads `info/exclude` of the repository in `directory`. In a submodule or a linked worktree, `.git` is a file that
/// names the git directory, and a worktree's `commondir` names the one that it shares.
fn read_repository_excludes(directory: &Path) -> Option<String> {
    let mut git_directory = directory.join(REPOSITORY);
    if let Some(link) = read_git_file(&git_directory) {
        git_directory = directory.join(link.strip_prefix("gitdir:")?.trim());
        if let Some(common_directory) = read_git_file(&git_directory.join("commondir")) {
            git_directory.push(common_directory.trim());
        }
    }
    read_git_file(&git_directory.join("info/exclude"))
}

/// Follows links, and opens only a regular file within the size limit.
fn read_git_file(file: &Path) -> Option<String> {
    fs::metadata(file).ok().filter(|metadata| metadata.is_file() && metadata.len() <= disk::MAX_FILE_BYTES)?;
    Some(decode_ignore_file(&fs::read(file).ok()?))
}

fn decode_ignore_file(bytes: &[u8]) -> String {
    decode_text(bytes).unwrap_or_default().into_owned() + "\n"
}
