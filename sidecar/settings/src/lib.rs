//! Typed settings: the user's file merged over the embedded defaults, and the directories that echo uses.

mod file;
mod globs;
mod home;
mod json;
mod locations;
mod model;
mod tool_names;
pub mod validators;

pub use file::{ProviderValidator, SettingsError, SettingsFile};
pub use globs::PathGlobs;
pub use home::expand_home;
pub use json::parse_json;
pub use locations::Locations;
pub use model::{Dots, LocalTools, LogLevel, SandboxSettings, Settings};
pub use tool_names::{ToolNames, list_tool_names};

const DEFAULTS: &str = include_str!("../../../Default.sublime-settings");
