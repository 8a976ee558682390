//! Reading, merging and editing the user's settings file.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use jsonc_parser::{ParseOptions, cst::CstRootNode};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use crate::{DEFAULTS, Settings, json::parse_object};

/// How long a save may leave the file empty or missing.
const SAVE_TIMEOUT: Duration = Duration::from_millis(200);
const SAVE_POLL_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("Cannot use {}: {source}.", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("Fix the settings in {}: {problem}.", path.display())]
    Invalid { path: PathBuf, problem: String },
    #[error("Cannot find the home directory. Set HOME.")]
    NoHome,
}

/// Checks `provider` and `providers`, whose values this crate does not know. Returns the name of the environment
/// variable with the bearer token, if one is set.
pub type ProviderValidator = fn(&Settings) -> Result<Option<String>, String>;

/// The user's file. It is read on each use, so a saved change applies at once with no watcher.
#[derive(Debug)]
pub struct SettingsFile {
    path: PathBuf,
    validate_providers: ProviderValidator,
    /// Values from the command line, which take precedence over the file.
    overrides: Map<String, Value>,
    parsed: Mutex<Option<ParsedFile>>,
}

#[derive(Debug)]
struct ParsedFile {
    /// `None` if the file was missing.
    text: Option<String>,
    settings: Arc<Settings>,
}

impl SettingsFile {
    pub fn new(path: PathBuf, validate_providers: ProviderValidator) -> Self {
        Self { path, validate_providers, overrides: Map::new(), parsed: Mutex::default() }
    }

    /// Uses `value` for `dotted_key`, whatever the file says.
    pub fn add_override(&mut self, dotted_key: &str, value: &str) {
        let nest_value = |value, key: &str| Value::Object(Map::from_iter([(key.to_owned(), value)]));
        if let Value::Object(values) = dotted_key.rsplit('.').fold(value.into(), nest_value) {
            merge_objects(&mut self.overrides, values);
        }
    }

    pub fn get_path(&self) -> &Path {
        &self.path
    }

    /// A missing file means the defaults. A broken one is an error, since the defaults may be less strict than it was.
    /// An empty one keeps the last settings in force, since an editor that saves in place empties the file first.
    pub fn load_settings(&self) -> Result<Arc<Settings>, SettingsError> {
        let mut parsed = self.parsed.lock();
        let text = self.read_after_save(parsed.as_ref())?;
        if let Some(previous) = parsed.as_ref().filter(|previous| previous.text == text) {
            return Ok(Arc::clone(&previous.settings));
        }
        let user_values =
            parse_object(text.as_deref().unwrap_or_default()).map_err(|problem| self.create_invalid_error(problem))?;
        if let Some(previous) = parsed.as_ref().filter(|_| text.is_some() && user_values.is_none()) {
            return Ok(Arc::clone(&previous.settings));
        }
        let settings = self
            .build_settings(user_values.unwrap_or_default())
            .map_err(|problem| self.create_invalid_error(problem))?;
        Ok(Arc::clone(&parsed.insert(ParsedFile { text, settings: Arc::new(settings) }).settings))
    }

    fn build_settings(&self, mut user_values: Map<String, Value>) -> Result<Settings, String> {
        merge_objects(&mut user_values, self.overrides.clone());
        let mut settings = apply_to_defaults(user_values)?;
        settings.set_token_variable((self.validate_providers)(&settings)?);
        Ok(settings)
    }

    /// Retries for up to [`SAVE_TIMEOUT`] if a save may be in progress and the result would select the defaults.
    fn read_after_save(&self, previous: Option<&ParsedFile>) -> Result<Option<String>, SettingsError> {
        let deadline = Instant::now() + SAVE_TIMEOUT;
        loop {
            let text = self.read_text()?;
            let may_be_saving = match (&text, previous) {
                // Some editors rename the old file before they write the new one.
                (None, Some(previous)) => previous.text.is_some(),
                (Some(text), None | Some(ParsedFile { text: None, .. })) => text.is_empty() && self.is_just_modified(),
                _ => false,
            };
            if !may_be_saving || Instant::now() >= deadline {
                return Ok(text);
            }
            thread::sleep(SAVE_POLL_INTERVAL);
        }
    }

    fn is_just_modified(&self) -> bool {
        let modified = fs::metadata(&self.path).and_then(|metadata| metadata.modified());
        modified.is_ok_and(|time| time.elapsed().unwrap_or_default() < SAVE_TIMEOUT)
    }

    /// Sets `dotted_key` to `value` in the file, keeping the user's other keys and comments.
    pub fn write_value(&self, dotted_key: &str, value: &str) -> Result<(), SettingsError> {
        let root = CstRootNode::parse(&self.read_text()?.unwrap_or_default(), &ParseOptions::default())
            .map_err(|error| self.create_invalid_error(error))?;
        let mut keys = dotted_key.split('.');
        let last_key = keys.next_back().unwrap_or_default();
        let parent = keys.fold(root.object_value_or_set(), |object, key| object.object_value_or_set(key));
        if let Some(property) = parent.get(last_key) {
            property.set_value(value.into());
        } else {
            parent.append(last_key, value.into());
        }
        self.replace_text(&root.to_string()).map_err(|source| SettingsError::Io { path: self.path.clone(), source })
    }

    /// Returns `None` if there is no file.
    fn read_text(&self) -> Result<Option<String>, SettingsError> {
        match fs::read(&self.path) {
            Ok(bytes) => Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                match self.path.ancestors().find(|path| path.is_symlink() && !path.exists()) {
                    Some(link) => {
                        Err(self.create_invalid_error(format!("{} is a link whose target is missing", link.display())))
                    }
                    None => Ok(None),
                }
            }
            Err(source) => Err(SettingsError::Io { path: self.path.clone(), source }),
        }
    }

    fn replace_text(&self, text: &str) -> io::Result<()> {
        // The file is often a link into a repository of dotfiles.
        let target = fs::canonicalize(&self.path).unwrap_or_else(|_| self.path.clone());
        let directory = target.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(directory)?;
        let mut file = tempfile::NamedTempFile::new_in(directory)?;
        file.write_all(text.as_bytes())?;
        if let Ok(old) = fs::metadata(&target) {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.persist(&target)?;
        Ok(())
    }

    fn create_invalid_error(&self, problem: impl ToString) -> SettingsError {
        SettingsError::Invalid { path: self.path.clone(), problem: problem.to_string() }
    }
}

fn apply_to_defaults(user_values: Map<String, Value>) -> Result<Settings, String> {
    let is_set_by_user = |key: &str| user_values.get("local_tools").is_some_and(|tools| tools.get(key).is_some());
    let overrides_default_confirmations = is_set_by_user("auto_approve") && !is_set_by_user("always_confirm");
    let mut merged = parse_object(DEFAULTS)?.unwrap_or_default();
    merge_objects(&mut merged, user_values);
    let mut settings: Settings =
        serde_path_to_error::deserialize(Value::Object(merged)).map_err(|error| error.to_string())?;
    if overrides_default_confirmations {
        let tools = &mut settings.local_tools;
        tools.always_confirm.remove_all(&tools.auto_approve);
    }
    Ok(settings)
}

fn merge_objects(base: &mut Map<String, Value>, changes: Map<String, Value>) {
    for (key, change) in changes {
        match (base.get_mut(&key), change) {
            (Some(Value::Object(inner)), Value::Object(change)) => merge_objects(inner, change),
            (_, change) => {
                base.insert(key, change);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create_file(bytes: impl AsRef<[u8]>) -> (tempfile::TempDir, SettingsFile) {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("echo.sublime-settings");
        fs::write(&path, bytes).unwrap();
        (directory, SettingsFile::new(path, |_| Ok(None)))
    }

    fn parse_settings(text: &str) -> Result<Settings, String> {
        apply_to_defaults(parse_object(text)?.unwrap_or_default())
    }

    #[test]
    fn the_users_list_wins_over_a_default_one_only() {
        let list_confirmed = |text| parse_settings(text).unwrap().local_tools.always_confirm;
        assert!(!list_confirmed(r#"{"local_tools": {"auto_approve": ["write"]}}"#).contains_name("write"));
        let both = r#"{"local_tools": {"auto_approve": ["write"], "always_confirm": ["write"]}}"#;
        assert!(list_confirmed(both).contains_name("write"));
    }

    #[test]
    fn an_empty_file_keeps_the_last_settings_and_a_deleted_one_does_not() {
        let (_directory, file) = create_file(r#"{"provider": "pi"}"#);
        file.load_settings().unwrap();
        for partial_text in ["", "\u{feff}", "// A header.\n"] {
            fs::write(file.get_path(), partial_text).unwrap();
            assert_eq!(file.load_settings().unwrap().provider, "pi");
        }
        fs::remove_file(file.get_path()).unwrap();
        assert_eq!(file.load_settings().unwrap().provider, "codex");
    }

    #[cfg(unix)]
    #[test]
    fn a_dangling_link_is_an_error() {
        let directory = tempfile::tempdir().unwrap();
        let link = directory.path().join("link");
        std::os::unix::fs::symlink("missing", &link).unwrap();
        for path in [link.join("echo.sublime-settings"), link] {
            let error = SettingsFile::new(path, |_| Ok(None)).load_settings().unwrap_err();
            assert!(error.to_string().contains("link whose target is missing"), "{error}");
        }
    }

    #[test]
    fn objects_merge_and_lists_replace() {
        let tools = parse_settings(r#"{"local_tools": {"auto_approve": ["read"]}}"#).unwrap().local_tools;
        assert!(tools.auto_approve.contains_name("read") && !tools.auto_approve.contains_name("list"));
        assert!(tools.always_confirm.contains_name("write"));
    }

    #[test]
    fn a_file_reads_the_same_however_it_was_saved() {
        let text = "// mine\r\n{\r\n\t\"provider\": \"pi\", /* for now */\r\n}\r\n";
        let utf16: Vec<u8> = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.into(), format!("\u{feff}{text}").into_bytes(), utf16] {
            assert_eq!(create_file(bytes).1.load_settings().unwrap().provider, "pi");
        }
        assert_eq!(create_file("// nothing yet\n").1.load_settings().unwrap().provider, "codex");
    }

    #[test]
    fn an_error_names_the_key_or_the_line() {
        for (text, expected) in [
            (r#"{"local_tools": {"always_confrim": []}}"#, "unknown field `always_confrim`"),
            (r#"{"local_tools": {"enabled": ["reed"]}}"#, "local_tools.enabled[0]"),
            (r#"{"local_tools": {"denied_globs": ["a["]}}"#, "local_tools.denied_globs"),
            (r#"{"share_workspace_folders": "no"}"#, "expected a boolean"),
            (r#"{"dots": {"quota_poll_seconds": -1}}"#, "0 to 86400"),
            ("{\n\"provider\": }", "line 2"),
            ("{\"local_tools\": {},\n\"local_tools\": {}}", "duplicate key `local_tools` on line 2"),
            (r#"{"local_tools": {"denied_globs": ["a"], "denied_globs": []}}"#, "duplicate key `denied_globs`"),
        ] {
            let problem = parse_settings(text).unwrap_err();
            assert!(problem.contains(expected), "{problem}");
        }
    }

    #[test]
    fn writing_a_value_keeps_comments_and_other_keys() {
        let (_directory, file) = create_file("{\n    // keep me\n    \"log_level\": \"info\",\n}\n");
        file.write_value("providers.example.url", "stdio://").unwrap();
        let settings = file.load_settings().unwrap();
        assert_eq!(settings.parse_provider_section::<Value>("example").unwrap()["url"], "stdio://");
        assert_eq!(settings.log_level, crate::LogLevel::Info);
        assert!(fs::read_to_string(file.get_path()).unwrap().contains("// keep me"));
    }
}
