//! The tools and the access policy on real files, called as an agent calls them.
#![allow(clippy::unwrap_used)]

mod approvals;
mod bad_input;
mod batches;
mod boundaries;
mod bytes;
#[cfg(unix)]
mod commands;
mod credentials;
mod fixture;
#[cfg(unix)]
mod freshness;
mod hints;
mod history;
#[cfg(any(windows, target_os = "macos"))]
mod letter_case;
#[cfg(unix)]
mod links;
mod notebooks;
mod reading;
mod replacements;
mod searching;
mod shown_files;
#[cfg(windows)]
mod windows;
