//! Functions for `#[serde(deserialize_with)]` that reject a value that could not take effect.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Deserializer, de::Error};

use crate::expand_home;

pub fn parse_seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    match f64::deserialize(deserializer)? {
        seconds @ 0.0..=86_400.0 => Ok(Duration::from_secs_f64(seconds)),
        seconds => Err(Error::custom(format!("expected 0 to 86400 seconds, found {seconds}"))),
    }
}

pub fn parse_positive_seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    let duration = parse_seconds(deserializer)?;
    if duration.is_zero() {
        return Err(Error::custom("expected more than 0 seconds"));
    }
    Ok(duration)
}

pub fn parse_byte_limit<'de, D: Deserializer<'de>>(deserializer: D) -> Result<usize, D::Error> {
    match usize::deserialize(deserializer)? {
        0 => Err(Error::custom("expected more than 0 bytes")),
        byte_count => Ok(byte_count),
    }
}

/// The error omits the value, because the usual mistake is to paste the token itself.
pub fn parse_variable_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    if !name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_') {
        return Err(Error::custom("expected the name of an environment variable, not the token"));
    }
    Ok(name)
}

pub fn parse_absolute_paths<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<PathBuf>, D::Error> {
    let paths: Vec<_> = Vec::<String>::deserialize(deserializer)?.iter().map(|path| expand_home(path)).collect();
    match paths.iter().find(|path| !path.has_root()) {
        Some(path) => {
            Err(Error::custom(format!("expected an absolute path or one that starts with ~, found {path:?}")))
        }
        None => Ok(paths),
    }
}
