//! Chooses the socket of a tmux server.

use std::{
    env, fs,
    path::{self, Path, PathBuf},
};

use crate::{
    error::{Result, bail},
    system::environment::get_prefixed_variable,
};

/// The limit on macOS. Linux allows 107.
const MAX_SOCKET_PATH_BYTES: usize = 103;

/// Resolves the value of `--socket`. Returns `None` if tmux should choose the socket.
pub(super) fn resolve_socket_path(socket_option: &str) -> Result<Option<PathBuf>> {
    match socket_option {
        "system" => Ok(None),
        "auto" if env::var_os("TMUX").is_some_and(|value| !value.is_empty()) => Ok(None),
        "auto" | "isolated" => Ok(Some(prepare_isolated_socket()?)),
        path if Path::new(path).is_absolute() => Ok(Some(path.into())),
        _ => bail!(Usage, "--socket takes auto, isolated, system or an absolute path, not {socket_option:?}."),
    }
}

pub(super) fn check_path_length(socket_path: &Path) -> Result<()> {
    let byte_count = socket_path.as_os_str().len();
    if byte_count > MAX_SOCKET_PATH_BYTES {
        bail!(
            Failed,
            "The socket path {} has {byte_count} bytes; the limit is {MAX_SOCKET_PATH_BYTES}. Choose a shorter one.",
            socket_path.display()
        );
    }
    Ok(())
}

/// Returns the path of the isolated server's socket. Creates its directory, unless the user has set the whole path.
///
/// The path is absolute, because the tmux client that creates a session runs in that session's working directory.
fn prepare_isolated_socket() -> Result<PathBuf> {
    if let Some(socket_path) = get_prefixed_variable("SOCKET") {
        return Ok(path::absolute(socket_path)?);
    }
    let socket_directory =
        get_prefixed_variable("SOCKET_DIR").map_or_else(|| env::temp_dir().join("codex-tmux-echo"), PathBuf::from);
    fs::create_dir_all(&socket_directory)?;
    #[cfg(unix)]
    make_directory_private(&socket_directory)?;
    Ok(path::absolute(socket_directory)?.join("codex-tmux-echo.sock"))
}

/// Fails unless the current user owns `directory`. In a shared temporary directory, another user could have created
/// it first and started their own server in it.
#[cfg(unix)]
fn make_directory_private(directory: &Path) -> Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    use crate::system::environment::VARIABLE_PREFIX;

    const STICKY_BIT: u32 = 0o1000;
    let metadata = fs::symlink_metadata(directory)?;
    let current_uid = tempfile::tempfile()?.metadata()?.uid();
    if !metadata.is_dir() || metadata.uid() != current_uid {
        bail!(
            Failed,
            "{} is not a folder of yours. Set {VARIABLE_PREFIX}SOCKET_DIR to one that is.",
            directory.display()
        );
    }
    // A sticky directory, such as `/tmp` itself, is meant to be shared.
    if metadata.mode() & STICKY_BIT == 0 {
        fs::set_permissions(directory, PermissionsExt::from_mode(0o700))?;
    }
    Ok(())
}
