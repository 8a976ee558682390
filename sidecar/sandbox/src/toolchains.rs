//! Finding the toolchains and package caches that builds need, without exposing the user's other files.

use std::{
    collections::BTreeSet,
    env,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

use echo_process::Variables;

use crate::policy::{Access, SandboxPolicy};

/// Relative to the home directory.
const TOOLCHAINS: &[&str] = &[
    ".asdf",
    ".bun",
    ".cache/ms-playwright",
    ".cache/node",
    ".cache/pypoetry/virtualenvs",
    ".config/mise",
    ".deno",
    ".dotnet",
    ".gem",
    ".ghcup",
    ".local/lib",
    ".local/share/fnm",
    ".local/share/mise",
    ".local/share/pipx",
    ".local/share/pnpm",
    ".local/share/uv/python",
    ".local/share/uv/tools",
    ".local/share/virtualenvs",
    ".nix-profile",
    ".nvm",
    ".opam",
    ".pyenv",
    ".rbenv",
    ".rustup",
    ".rvm",
    ".sdkman",
    ".tool-versions",
    ".virtualenvs",
    ".volta",
    "Library/Python",
];

/// Relative to the home directory. Builds lock these, and unpack archives in them.
const PACKAGE_CACHES: &[&str] = &[
    ".cache/go-build",
    ".cache/pip",
    ".cache/uv",
    ".cache/yarn",
    ".cargo",
    ".gradle",
    ".ivy2/cache",
    ".m2/repository",
    ".m2/wrapper",
    ".npm/_cacache",
    ".npm/_npx",
    ".nuget/packages",
    ".yarn/berry",
    "go/pkg",
];

/// These move a toolchain or a cache away from its default directory.
const LOCATION_VARIABLES: [(&str, Access); 13] = [
    ("ASDF_DATA_DIR", Access::Read),
    ("CARGO_HOME", Access::CopyOnWrite),
    ("CONDA_PREFIX", Access::Read),
    ("DOTNET_ROOT", Access::Read),
    ("GEM_HOME", Access::Read),
    ("GOCACHE", Access::CopyOnWrite),
    ("GOMODCACHE", Access::CopyOnWrite),
    ("GRADLE_USER_HOME", Access::CopyOnWrite),
    ("JAVA_HOME", Access::Read),
    ("NVM_DIR", Access::Read),
    ("PYENV_ROOT", Access::Read),
    ("RUSTUP_HOME", Access::Read),
    ("VIRTUAL_ENV", Access::Read),
];

/// A directory that has one of these is a toolchain as a whole: a Python or conda environment, Homebrew, Go or a JDK.
const TOOLCHAIN_MARKERS: [&str; 5] = ["pyvenv.cfg", "conda-meta", "Cellar", "pkg/tool", "lib/modules"];
/// Of any other parent of a `bin` directory, only these are allowed.
const LIBRARY_DIRECTORIES: [&str; 5] = ["include", "lib", "lib64", "libexec", "share"];
/// Their links lead only to other system directories, and there are too many to read for each command.
const SYSTEM_PROGRAM_DIRECTORIES: [&str; 4] = ["/bin", "/sbin", "/usr/bin", "/usr/sbin"];

pub struct Toolchains {
    /// Beneath their top level, these have only installed software.
    pub installations: BTreeSet<PathBuf>,
    /// Such a directory may be the user's own, with anything in it.
    pub program_directories: BTreeSet<PathBuf>,
}

/// Allows what the programs on the `PATH` of `variables` need, and the interpreters of the Python environments
/// `virtual_environments`. Returns the allowed directories, in which the caller has to hide credential files.
pub fn allow_toolchains(
    policy: &mut SandboxPolicy,
    variables: &Variables,
    virtual_environments: &[PathBuf],
) -> Toolchains {
    let home_directory = policy.get_home_directory().map(Path::to_owned);
    let mut finder = ToolchainFinder {
        policy,
        home_directory,
        installations: BTreeSet::new(),
        program_directories: BTreeSet::new(),
    };
    finder.allow_known_directories(variables);
    for directory in env::split_paths(&variables.get(OsStr::new("PATH")).cloned().unwrap_or_default()) {
        finder.allow_search_directory(&directory);
    }
    for directory in virtual_environments {
        finder.allow_base_interpreter(directory);
    }
    Toolchains { installations: finder.installations, program_directories: finder.program_directories }
}

struct ToolchainFinder<'a> {
    policy: &'a mut SandboxPolicy,
    home_directory: Option<PathBuf>,
    installations: BTreeSet<PathBuf>,
    program_directories: BTreeSet<PathBuf>,
}

impl ToolchainFinder<'_> {
    fn allow_known_directories(&mut self, variables: &Variables) {
        if let Some(home_directory) = self.home_directory.clone() {
            for (names, access) in [(TOOLCHAINS, Access::Read), (PACKAGE_CACHES, Access::CopyOnWrite)] {
                for name in names {
                    self.allow_toolchain(&home_directory.join(name), access);
                }
            }
        }
        for (name, access) in LOCATION_VARIABLES {
            if let Some(directory) = variables.get(OsStr::new(name)) {
                self.allow_toolchain(directory.as_ref(), access);
            }
        }
    }

    fn allow_toolchain(&mut self, path: &Path, access: Access) {
        if let Some(target) = self.policy.record_links(path)
            && !self.contains_home(&target)
            && !self.policy.is_untrusted(&target)
        {
            self.installations.extend(self.policy.allow_path(&target, access));
        }
    }

    fn contains_home(&self, directory: &Path) -> bool {
        directory.parent().is_none() || self.home_directory.as_ref().is_some_and(|home| home.starts_with(directory))
    }

    fn allow_search_directory(&mut self, directory: &Path) {
        let Some(directory) = self.policy.record_links(directory) else { return };
        if self.policy.is_untrusted(&directory) {
            // A program that a command put here would later run outside the sandbox, in place of `git` for example.
            return self.policy.make_read_only(directory);
        }
        if SYSTEM_PROGRAM_DIRECTORIES.iter().any(|system_directory| directory == Path::new(system_directory)) {
            return;
        }
        self.allow_program_directory(&directory);
        for entry in fs::read_dir(&directory).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|file_type| file_type.is_symlink()) {
                self.allow_linked_program(&entry.path());
            }
        }
    }

    fn allow_linked_program(&mut self, link: &Path) {
        let Some(program) = self.policy.record_links(link).filter(|program| program.is_file()) else { return };
        if let Some(packages) = program.ancestors().filter(|ancestor| ancestor.ends_with("node_modules")).last() {
            return self.allow_toolchain(packages, Access::Read);
        }
        match program.parent() {
            Some(directory) if directory.ends_with("bin") => self.allow_program_directory(directory),
            _ => self.allow_toolchain(&program, Access::Read),
        }
    }

    fn allow_program_directory(&mut self, directory: &Path) {
        if self.contains_home(directory)
            || self.policy.is_untrusted(directory)
            || !self.program_directories.insert(directory.to_owned())
        {
            return;
        }
        self.allow_toolchain(directory, Access::Read);
        for (names, access) in [(TOOLCHAINS, Access::Read), (PACKAGE_CACHES, Access::CopyOnWrite)] {
            for ancestor in directory.ancestors().filter(|ancestor| names.iter().any(|name| ancestor.ends_with(name))) {
                self.allow_toolchain(ancestor, access);
            }
        }
        let Some(prefix) = directory.parent().filter(|_| directory.ends_with("bin")) else { return };
        // `~/lib` and `~/.local/share` hold the user's own files.
        if self.contains_home(prefix) || prefix.ends_with(".local") {
            return;
        }
        if TOOLCHAIN_MARKERS.iter().any(|marker| prefix.join(marker).exists()) {
            self.allow_toolchain(prefix, Access::Read);
            return self.allow_base_interpreter(prefix);
        }
        for name in LIBRARY_DIRECTORIES {
            self.allow_toolchain(&prefix.join(name), Access::Read);
        }
    }

    /// A command can write `pyvenv.cfg`, so what that names is allowed only if it is an installation of Python.
    fn allow_base_interpreter(&mut self, virtual_environment: &Path) {
        let configuration_path = virtual_environment.join("pyvenv.cfg");
        // Reading a named pipe would block.
        if !configuration_path.is_file() {
            return;
        }
        let configuration = fs::read_to_string(configuration_path).unwrap_or_default();
        let Some(directory) = configuration.lines().find_map(|line| line.strip_prefix("home = ")) else { return };
        let Some(interpreter) = self.policy.record_links(&Path::new(directory).join("python3")) else { return };
        let Some(program_directory) = interpreter.parent() else { return };
        let mut libraries = fs::read_dir(program_directory.with_file_name("lib")).into_iter().flatten().flatten();
        if libraries.any(|library| library.path().join("os.py").is_file()) {
            self.allow_program_directory(program_directory);
        }
    }
}
