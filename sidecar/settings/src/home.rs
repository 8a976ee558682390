//! Paths that start in the home directory.

use std::{
    env,
    path::{Path, PathBuf},
};

/// Reads a leading `~` as the home directory.
pub fn expand_home(path: &str) -> PathBuf {
    match (Path::new(path).strip_prefix("~"), env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
