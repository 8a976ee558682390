//! The built-in lists of secret files, and of protected files that instruct an agent or are executed automatically.
//! Names match in any letter case.

use std::path::Path;

use crate::paths::relative_path::{fold_case, join_path, split_components, split_path};

const SECRET_DIRECTORIES: &[&str] = &[
    ".git",
    ".ssh",
    ".aws",
    ".azure",
    ".bash_sessions",
    ".gnupg",
    ".kube",
    ".password-store",
    ".secrets",
    ".zsh_sessions",
];

const SECRET_FILES: &[&str] = &[
    ".boto",
    ".credentials.json",
    ".databrickscfg",
    ".dbshell",
    ".dev.vars",
    ".dockercfg",
    ".esmtprc",
    ".fetchmailrc",
    ".flaskenv",
    ".ftpconfig",
    ".git-credentials",
    ".histfile",
    ".htpasswd",
    ".msmtprc",
    ".my.cnf",
    ".mylogin.cnf",
    ".netrc",
    ".npmrc",
    ".pg_service.conf",
    ".pgpass",
    ".pypirc",
    ".remote-sync.json",
    ".rhistory",
    ".s3cfg",
    ".sentryclirc",
    ".terraformrc",
    ".vault-token",
    ".vault_pass",
    ".viminfo",
    "_netrc",
    "application_default_credentials.json",
    "consolehost_history.txt",
    "credentials.tfrc.json",
    "echo.sublime-settings",
    "filezilla.xml",
    "fish_history",
    "key3.db",
    "key4.db",
    "kubeconfig",
    "local.settings.json",
    "rclone.conf",
    "recentservers.xml",
    "secring.gpg",
    "sitemanager.xml",
    "wallet.dat",
];

/// Pairs of a directory name and an entry that is secret only in that directory.
const SECRET_IN_DIRECTORY: &[(&str, &str)] = &[
    (".codex", "auth.json"),
    (".composer", "auth.json"),
    (".config", "gcloud"),
    (".config", "hub"),
    (".docker", "config.json"),
    (".gradle", "gradle.properties"),
    (".idea", "datasources.local.xml"),
    (".idea", "webservers.xml"),
    (".m2", "settings.xml"),
    (".vscode", "sftp.json"),
    ("agent", "auth.json"),
    ("gh", "hosts.yml"),
];

const SECRET_EXTENSIONS: &[&str] = &[
    "env",
    "jks",
    "kdb",
    "kdbx",
    "key",
    "keychain",
    "keychain-db",
    "keyring",
    "keystore",
    "keytab",
    "kwallet",
    "ovpn",
    "p12",
    "p8",
    "pem",
    "pfx",
    "pkcs12",
    "ppk",
    "psafe3",
    "publishsettings",
    // It holds the text of unsaved buffers and the search history.
    "sublime-workspace",
    "sublime_session",
    "tfstate",
];

/// Secret as a data file, such as `secrets.yaml`, but not as code, such as `secrets.py`.
const SECRET_STEMS: &[&str] = &["credentials", "secret", "secrets", "serviceaccountkey"];
const SECRET_DATA_PREFIXES: &[&str] = &["client_secret", "service-account", "service_account", "sftp-config"];
const MANIFESTS: &[&str] =
    &["cargo.toml", "cmakelists.txt", "makefile", "package.json", "pyproject.toml", "tsconfig.json"];
const DATA_EXTENSIONS: &[&str] =
    &["", "cfg", "conf", "csv", "ini", "json", "properties", "toml", "txt", "xml", "yaml", "yml"];
const CODE_EXTENSIONS: &[&str] = &[
    "c", "cc", "cjs", "cpp", "cs", "css", "dart", "ex", "exs", "go", "h", "hpp", "html", "java", "js", "jsx", "kt",
    "lua", "md", "mjs", "php", "py", "pyi", "rb", "rs", "rst", "scala", "svelte", "swift", "tf", "ts", "tsx", "vue",
];
const KEY_PREFIXES: &[&str] = &["id_dsa", "id_ecdsa", "id_ed25519", "id_rsa", "ssh_host_"];
const TEMPLATE_WORDS: &[&str] = &["dist", "example", "sample", "template"];
const BACKUP_WORDS: &[&str] = &["backup", "bak", "copy", "old", "orig", "rejected", "save", "swp"];

const PROTECTED_DIRECTORIES: &[&str] = &[
    ".agents",
    ".cargo",
    ".circleci",
    ".claude",
    ".codex",
    ".cursor",
    ".devcontainer",
    ".gemini",
    ".git",
    ".githooks",
    ".husky",
    ".idea",
    ".pi",
    ".vscode",
    ".zed",
    "launchagents",
];

const PROTECTED_IN_DIRECTORY: &[(&str, &str)] = &[
    (".config", "autostart"),
    (".config", "fish"),
    (".config", "git"),
    (".config", "systemd"),
    (".github", "actions"),
    (".github", "copilot-instructions.md"),
    (".github", "workflows"),
];

const PROTECTED_FILES: &[&str] = &[
    ".bash_aliases",
    ".bash_login",
    ".bash_logout",
    ".bash_profile",
    ".bashrc",
    ".cshrc",
    ".cursorrules",
    ".envrc",
    ".gitconfig",
    ".gitlab-ci.yml",
    ".gitmodules",
    ".mcp.json",
    ".pre-commit-config.yaml",
    ".profile",
    ".tmux.conf",
    ".vimrc",
    ".zlogin",
    ".zprofile",
    ".zshenv",
    ".zshrc",
    "agents.md",
    "agents.override.md",
    "claude.md",
    "gemini.md",
    "lefthook.yml",
    "microsoft.powershell_profile.ps1",
    "rules.md",
];

/// The properties of a directory that determine which of its entries are denied.
#[derive(Clone, Debug, Default)]
pub(crate) struct DenyContext {
    /// The directory's name, in lower case.
    name: String,
    is_secret: bool,
    /// In such a directory, data files are denied, but not the code that manages them.
    is_under_secrets_directory: bool,
}

impl DenyContext {
    /// An ancestor of the root that is named `secrets` is ignored. An ancestor on the deny list still denies the root.
    pub(crate) fn for_root(path: &Path) -> Self {
        let parent_context =
            Self::default().enter_directories(&path.parent().unwrap_or(path).to_string_lossy().replace('\\', "/"));
        Self { is_under_secrets_directory: false, ..parent_context }
            .enter_directories(&path.file_name().unwrap_or_default().to_string_lossy())
    }

    pub(crate) fn enter_directories(&self, directories: &str) -> Self {
        split_components(directories).fold(self.clone(), |parent_context, name| Self {
            is_secret: parent_context.is_on_deny_list(name, true),
            is_under_secrets_directory: parent_context.is_under_secrets_directory || fold_case(name) == "secrets",
            name: fold_case(name).into(),
        })
    }

    /// Whether the entry `name` is on the built-in deny list.
    pub(crate) fn is_on_deny_list(&self, name: &str, is_directory: bool) -> bool {
        let name = &*fold_case(name);
        let is_listed = SECRET_DIRECTORIES.contains(&name) || SECRET_IN_DIRECTORY.contains(&(&self.name, name));
        // In a bare repository, these hold the remote's URL, which may have a token.
        let is_bare_repository = self.name.ends_with(".git") || self.name == ".bare";
        let is_git_remote = is_bare_repository && !is_directory && matches!(name, "config" | "fetch_head");
        self.is_secret
            || is_listed
            || is_git_remote
            || name == ".env"
            || !is_directory && self.is_secret_file(strip_backup_suffixes(name))
    }

    fn is_secret_file(&self, name: &str) -> bool {
        let (stem, extension) = name.rsplit_once('.').unwrap_or((name, ""));
        if CODE_EXTENSIONS.contains(&extension) || extension == "pub" || MANIFESTS.contains(&name) {
            return false;
        }
        let is_data = DATA_EXTENSIONS.contains(&extension);
        let is_env = matches!(extension, "env" | "envrc" | "tfvars")
            || is_data && (stem.ends_with(".env") || stem.ends_with(".tfvars"))
            || name.starts_with(".envrc.")
            || name.strip_prefix(".env").is_some_and(|rest| rest.starts_with(['.', '-', '_']));
        // `app-secrets.json` is data, but `rotate-secrets` is a script.
        let last_word = stem.rsplit(['-', '_']).next().filter(|_| !extension.is_empty());
        let is_secret_data = is_data
            && (self.is_under_secrets_directory
                || stem.split('.').chain(last_word).any(|word| SECRET_STEMS.contains(&word))
                || SECRET_DATA_PREFIXES.iter().any(|prefix| stem.starts_with(prefix)));
        if is_env || is_secret_data {
            return !name.split(['.', '-', '_']).any(|word| TEMPLATE_WORDS.contains(&word));
        }
        SECRET_FILES.contains(&name)
            || name.starts_with('.')
                && (name.ends_with("_history") || name.contains("_history-") || name == ".zhistory")
            || SECRET_EXTENSIONS.contains(&extension)
            || KEY_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    }
}

/// Removes what editors and backups add to a name, as in `#.env#`, `.env copy` and `server.key.1.bak`.
fn strip_backup_suffixes(name: &str) -> &str {
    let name = name.trim_matches(['#', '~']);
    match name.rsplit_once(['.', ' ']) {
        Some((rest, word)) if BACKUP_WORDS.contains(&word) || word.parse::<u64>().is_ok() => {
            strip_backup_suffixes(rest)
        }
        _ => name,
    }
}

pub(crate) fn is_protected(root_name: &str, path: &str) -> bool {
    let path = fold_case(&join_path(root_name, path)).into_owned();
    let name = split_path(&path).1;
    PROTECTED_FILES.contains(&name)
        || name.rsplit_once('.').is_some_and(|(_, extension)| extension.starts_with("sublime-"))
        || pair_with_parents(&path)
            .any(|pair| PROTECTED_DIRECTORIES.contains(&pair.1) || PROTECTED_IN_DIRECTORY.contains(&pair))
}

/// Whether a link at `path` could give its target's entries protected paths, as a link called `.github` would.
pub(crate) fn is_parent_of_protected(path: &str) -> bool {
    let name = fold_case(split_path(path).1);
    PROTECTED_IN_DIRECTORY.iter().any(|(parent_name, _)| *parent_name == name)
}

/// Returns each component of `path` as `(parent_name, name)`.
fn pair_with_parents(path: &str) -> impl Iterator<Item = (&str, &str)> {
    [""].into_iter().chain(split_components(path)).zip(split_components(path))
}
