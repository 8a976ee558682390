//! Finds programs on the user's `PATH`, and where package managers install them.

use std::{
    cmp::Reverse,
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use crate::{Variables, create_command, login::join_search_path, read_user_variables};

/// Where npm, Node's version managers and Homebrew install programs. Relative entries are in the home directory.
const INSTALL_DIRECTORIES: &[&str] = &[
    ".local/bin",
    ".npm-global/bin",
    ".volta/bin",
    ".bun/bin",
    ".asdf/shims",
    ".local/share/mise/shims",
    ".local/share/pnpm",
    "Library/pnpm",
    ".nvm/versions/node/*/bin",
    ".local/share/fnm/node-versions/*/installation/bin",
    "AppData/Roaming/npm",
    "scoop/shims",
    "/opt/homebrew/bin",
    "/home/linuxbrew/.linuxbrew/bin",
    "/usr/local/bin",
];

#[derive(Debug, thiserror::Error)]
#[error("Cannot find `{name}`. Looked in {searched_directories}")]
pub struct NotFound {
    name: String,
    searched_directories: String,
}

/// A program, with the environment that it needs to run.
pub struct Program {
    path: PathBuf,
    variables: Variables,
}

impl Program {
    /// Finds `name`, or checks `configured_path` where that is not empty. No process started for it sees the
    /// environment variable `excluded_variable`.
    pub fn find_executable(
        name: &str,
        configured_path: &Path,
        excluded_variable: Option<&str>,
    ) -> Result<Self, NotFound> {
        let requested_path = if configured_path.as_os_str().is_empty() { Path::new(name) } else { configured_path };
        let mut variables = read_user_variables(excluded_variable);
        let search_path = variables.entry(OsString::from("PATH")).or_default();
        let mut directories: Vec<_> = env::split_paths(search_path).collect();
        directories.extend(list_install_directories());
        let Ok(path) = which::which_in(requested_path, Some(join_search_path(&directories)), "/") else {
            let searched_directories = match requested_path.parent() {
                Some(directory) if !directory.as_os_str().is_empty() => directory.display().to_string(),
                _ => join_search_path(&directories).display().to_string(),
            };
            return Err(NotFound { name: requested_path.display().to_string(), searched_directories });
        };
        // npm's launchers run `env node`, and version managers keep Node beside them.
        directories.splice(0..0, path.parent().map(Path::to_owned));
        *search_path = join_search_path(&directories);
        Ok(Self { path, variables })
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    pub fn create_command(&self) -> Command {
        let mut command = create_command(&self.path);
        command.env_clear().envs(&self.variables);
        command
    }
}

fn list_install_directories() -> Vec<PathBuf> {
    let home = PathBuf::from(glob::Pattern::escape(&env::home_dir().unwrap_or_default().to_string_lossy()));
    let expand_pattern = |pattern: &&str| {
        let paths = glob::glob(&home.join(pattern).to_string_lossy()).into_iter().flatten().flatten();
        let mut directories: Vec<_> = paths.collect();
        directories.sort_by_cached_key(|directory| Reverse(parse_numbers(directory)));
        directories
    };
    INSTALL_DIRECTORIES.iter().flat_map(expand_pattern).collect()
}

/// The numbers in `path`, by which `v26.1.0` sorts after `v9.11.2`.
fn parse_numbers(path: &Path) -> Vec<u64> {
    let path = path.to_string_lossy();
    path.split(|character: char| !character.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect()
}
