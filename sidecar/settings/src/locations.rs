//! The directories of echo and of Sublime Text on this machine.

use std::{
    env,
    path::{self, PathBuf},
};

use etcetera::BaseStrategy;

use crate::SettingsError;

#[derive(Clone, Debug)]
pub struct Locations {
    /// Sessions and the undo journal.
    pub state: PathBuf,
    /// Sublime's data directory, which holds `Packages` and `Installed Packages`.
    pub sublime: PathBuf,
}

impl Locations {
    /// The platform's usual directories, unless `ECHO_STATE_DIR` or `sublime` names another.
    pub fn find_directories(sublime: Option<PathBuf>) -> Result<Self, SettingsError> {
        let platform = etcetera::base_strategy::choose_native_strategy().map_err(|_| SettingsError::NoHome)?;
        let state = match env::var_os("ECHO_STATE_DIR").filter(|directory| !directory.is_empty()) {
            Some(directory) => directory.into(),
            // On Windows, `data_dir` is in the roaming profile, which is copied at each logon. An existing state file
            // stays there, because it holds absolute paths into its directory.
            None if cfg!(windows) && !platform.data_dir().join("echo/state.sqlite").exists() => {
                platform.cache_dir().join("echo")
            }
            None => platform.state_dir().unwrap_or_else(|| platform.data_dir()).join("echo"),
        };
        let sublime = sublime.unwrap_or_else(|| {
            // Sublime Text 4 keeps using the directory of version 3 where it finds one.
            let [current, version_3] = if cfg!(target_os = "linux") {
                ["sublime-text", "sublime-text-3"].map(|name| platform.config_dir().join(name))
            } else {
                ["Sublime Text", "Sublime Text 3"].map(|name| platform.data_dir().join(name))
            };
            if !current.is_dir() && version_3.is_dir() { version_3 } else { current }
        });
        let make_absolute = |path: PathBuf| path::absolute(&path).map_err(|source| SettingsError::Io { path, source });
        Ok(Self { state: make_absolute(state)?, sublime: make_absolute(sublime)? })
    }

    pub fn get_packages_directory(&self) -> PathBuf {
        self.sublime.join("Packages")
    }

    pub fn get_installed_packages_directory(&self) -> PathBuf {
        self.sublime.join("Installed Packages")
    }

    pub fn get_user_settings_path(&self) -> PathBuf {
        self.get_packages_directory().join("User").join("echo.sublime-settings")
    }
}
