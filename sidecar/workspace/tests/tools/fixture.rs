use std::{
    cell::RefCell,
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use echo_settings::{Locations, SettingsFile};
use echo_workspace::*;
use parking_lot::{Mutex, MutexGuard};
use proptest::{prelude::ProptestConfig, test_runner::RngSeed};
use serde_json::{Value, json};

pub(crate) const SECRET: &str = "hunter2";

pub(crate) fn create_proptest_config(cases: u32) -> ProptestConfig {
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() { ProptestConfig::default().cases } else { cases };
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..ProptestConfig::default() }
}

pub(crate) struct Project {
    pub(crate) root: PathBuf,
    pub(crate) enforcer: PolicyEnforcer,
    pub(crate) environment: Arc<Environment>,
    pub(crate) journal: Journal,
    pub(crate) user: ScriptedUser,
    pub(crate) unsaved: UnsavedBuffers,
    pub(crate) parent_directory: PathBuf,
    _directory: tempfile::TempDir,
}

pub(crate) struct ScriptedUser {
    pub(crate) decision: Decision,
    pub(crate) approvals: RefCell<Vec<Approval>>,
    /// Runs while the dialog is open.
    pub(crate) during_dialog: Box<dyn Fn()>,
}

impl CallContext for ScriptedUser {
    fn request_approval(&self, approval: &Approval) -> Decision {
        self.approvals.borrow_mut().push(approval.clone());
        (self.during_dialog)();
        self.decision.clone()
    }
}

/// Buffers with unsaved text, which can be read but not edited.
#[derive(Clone, Default)]
pub(crate) struct UnsavedBuffers {
    buffers: Arc<Mutex<Vec<(PathBuf, String)>>>,
    list_hook: Arc<Mutex<Option<Hook>>>,
}

type Hook = Box<dyn FnMut() + Send>;

impl UnsavedBuffers {
    pub(crate) fn lock_buffers(&self) -> MutexGuard<'_, Vec<(PathBuf, String)>> {
        self.buffers.lock()
    }

    /// `hook` runs at each request for the open files.
    pub(crate) fn set_list_hook(&self, hook: impl FnMut() + Send + 'static) {
        *self.list_hook.lock() = Some(Box::new(hook));
    }
}

impl Buffers for UnsavedBuffers {
    fn list_open_files(&self) -> Result<Vec<OpenFile>> {
        if let Some(hook) = self.list_hook.lock().as_mut() {
            hook();
        }
        let file = |((path, _), buffer): (&(PathBuf, String), u64)| OpenFile {
            buffer,
            path: path.clone(),
            dirty: true,
            version: 0,
            size: 0,
        };
        Ok(self.lock_buffers().iter().zip(0..).map(file).collect())
    }

    fn read_buffer(&self, buffer: u64) -> Result<BufferText> {
        Ok(BufferText { text: self.lock_buffers()[buffer as usize].1.clone(), version: 0, dirty: true })
    }

    fn edit_buffer(&self, buffer: u64, version: u64, edits: Vec<BufferEdit>, save: bool) -> Result<BufferText> {
        NoBuffers.edit_buffer(buffer, version, edits, save)
    }

    fn retarget_buffer(&self, buffer: u64, path: &Path) -> Result<()> {
        NoBuffers.retarget_buffer(buffer, path)
    }

    fn close_buffer(&self, buffer: u64, version: u64) -> Result<()> {
        NoBuffers.close_buffer(buffer, version)
    }

    fn reload_buffer(&self, buffer: u64) -> Result<()> {
        NoBuffers.reload_buffer(buffer)
    }
}

impl Project {
    pub(crate) fn new() -> Self {
        Self::with_index(Index::default())
    }

    pub(crate) fn with_index(index: Index) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let parent_directory = dunce::canonicalize(directory.path()).unwrap();
        let root = parent_directory.join("app");
        let unsaved = UnsavedBuffers::default();
        fs::create_dir(&root).unwrap();
        let (environment, enforcer) = create_enforcer(&parent_directory, &unsaved, index);
        let journal = Journal::new(Arc::clone(environment.get_store()), "chat".into(), 1);
        let user =
            ScriptedUser { decision: Decision::Approve, approvals: RefCell::default(), during_dialog: Box::new(|| {}) };
        Self { root, enforcer, environment, journal, user, unsaved, parent_directory, _directory: directory }
    }

    /// Returns an enforcer with an empty index and no grants, as a new process has.
    pub(crate) fn create_cold_enforcer(&self) -> PolicyEnforcer {
        create_enforcer(&self.parent_directory, &self.unsaved, Index::default()).1
    }

    pub(crate) fn start_next_turn(&mut self) {
        self.journal.set_turn_number(self.journal.get_turn_number() + 1);
    }

    pub(crate) fn write_settings(&self, settings: Value) {
        fs::write(self.environment.get_settings_file().get_path(), settings.to_string()).unwrap();
    }

    pub(crate) fn write_file(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// On Windows, making a link takes a privilege.
    #[cfg(unix)]
    pub(crate) fn create_symlink(&self, name: &str, target: impl AsRef<Path>) {
        std::os::unix::fs::symlink(target, self.root.join(name)).unwrap();
    }

    #[cfg(unix)]
    pub(crate) fn set_mode(&self, path: &str, mode: u32) {
        fs::set_permissions(self.root.join(path), std::os::unix::fs::PermissionsExt::from_mode(mode)).unwrap();
    }

    pub(crate) fn read_file(&self, path: &str) -> Vec<u8> {
        fs::read(self.root.join(path)).unwrap()
    }

    pub(crate) fn read_text_file(&self, path: &str) -> String {
        String::from_utf8(self.read_file(path)).unwrap()
    }

    pub(crate) fn call_tool(&self, tool: &str, arguments: Value) -> Result<Output> {
        ToolRunner::new(&self.enforcer, Some(&self.journal), &self.user).run_call(&parse_call(tool, &arguments)?)
    }

    pub(crate) fn get_result(&self, tool: &str, arguments: Value) -> Value {
        self.call_tool(tool, arguments).unwrap().result
    }

    /// Returns the error of a call, and asserts that it does not contain the project's absolute path.
    #[track_caller]
    pub(crate) fn expect_error(&self, tool: &str, arguments: Value) -> String {
        let message = self.call_tool(tool, arguments).unwrap_err().0;
        assert!(!message.contains(self.parent_directory.to_str().unwrap()), "{message}");
        message
    }

    pub(crate) fn read_hash(&self, path: &str) -> Value {
        self.call_tool("stat", json!({"path": path})).map_or(json!(""), |stat| stat.result["sha256"].clone())
    }

    /// Writes a file, and shows it to the model.
    pub(crate) fn write_shown_file(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let absolute_path = self.write_file(path, content);
        self.get_result("read", json!({"path": path}));
        absolute_path
    }

    /// Returns the text that the model receives.
    #[track_caller]
    pub(crate) fn get_text(&self, tool: &str, arguments: Value) -> String {
        self.call_tool(tool, arguments).unwrap().text
    }

    pub(crate) fn edit_file(&self, path: &str, old: &str, new: &str) -> Result<Output> {
        self.call_tool(
            "write",
            json!({"path": path, "expectedSha256": self.read_hash(path), "replacements": [{"old": old, "new": new}]}),
        )
    }

    pub(crate) fn delete_file(&self, path: &str) -> Result<Output> {
        self.call_tool("delete", json!({"path": path, "expectedSha256": self.read_hash(path)}))
    }

    /// Returns each match as `path:line`.
    pub(crate) fn search_files(&self, arguments: Value) -> Vec<String> {
        let matches = self.get_result("search", arguments)["matches"].as_array().unwrap().clone();
        matches
            .iter()
            .map(|search_match| format!("{}:{}", search_match["path"].as_str().unwrap(), search_match["line"]))
            .collect()
    }

    /// Returns every entry with its permissions, and its content or link target.
    pub(crate) fn snapshot_tree(&self) -> BTreeMap<PathBuf, (fs::Permissions, Vec<u8>)> {
        let walk = ignore::WalkBuilder::new(&self.root)
            .standard_filters(false)
            .build()
            .map(|entry| entry.unwrap().into_path());
        let describe = |path: PathBuf| {
            let target = fs::read_link(&path).map(|target| target.into_os_string().into_encoded_bytes());
            let content = target.or_else(|_| fs::read(&path)).unwrap_or_default();
            let mode = fs::symlink_metadata(&path).unwrap().permissions();
            (path, (mode, content))
        };
        walk.map(describe).collect()
    }
}

pub(crate) fn create_environment(parent_directory: &Path, buffers: impl Buffers + 'static) -> Environment {
    let settings_file = SettingsFile::new(parent_directory.join("mine.json"), echo_agents::validate_provider_settings);
    let locations = Locations { state: parent_directory.join("state"), sublime: parent_directory.join("sublime") };
    Environment::new(settings_file, locations, Box::new(buffers))
}

fn create_enforcer(
    parent_directory: &Path,
    unsaved: &UnsavedBuffers,
    index: Index,
) -> (Arc<Environment>, PolicyEnforcer) {
    let environment = Arc::new(create_environment(parent_directory, unsaved.clone()).with_index(index));
    let roots = Roots::new(Vec::new(), &[parent_directory.join("app").into()]);
    (Arc::clone(&environment), PolicyEnforcer::new(environment, roots))
}

/// Returns an edit with no hash, which is also an element of `changes`.
pub(crate) fn create_edit(path: &str, old: &str, new: &str) -> Value {
    json!({"path": path, "replacements": [{"old": old, "new": new}]})
}

pub(crate) fn parse_call(tool: &str, arguments: &Value) -> Result<Call> {
    ToolRegistry::from(create_workspace_tools()).parse_call(tool, arguments)
}

#[cfg(unix)]
#[track_caller]
pub(crate) fn wait_until(mut condition: impl FnMut() -> bool) {
    use std::time::{Duration, Instant};
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(60), "the condition never held");
        std::thread::sleep(Duration::from_millis(2));
    }
}

#[track_caller]
pub(crate) fn assert_contains(text: impl AsRef<str>, part: &str) {
    assert!(text.as_ref().contains(part), "{:?} lacks {part:?}", text.as_ref());
}
