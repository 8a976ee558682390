//! The services that all chats of one process share.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, OnceLock},
};

use echo_redaction::Redactor;
use echo_sandbox::Sandbox;
use echo_settings::{Locations, Settings, SettingsFile};
use echo_store::Store;

use crate::{content::buffers::Buffers, index::Index, policy::access::create_redactor, write_log::WriteLog};

pub struct Environment {
    settings_file: Arc<SettingsFile>,
    locations: Locations,
    store: Arc<Store>,
    buffers: Box<dyn Buffers>,
    index: Index,
    write_log: WriteLog,
    /// The path of `echo-sidecar`. Without it, there is no sandbox.
    helper: Option<PathBuf>,
    self_test_result: OnceLock<Result<(), String>>,
}

impl Environment {
    pub fn new(settings_file: SettingsFile, locations: Locations, buffers: Box<dyn Buffers>) -> Self {
        let store = Arc::new(Store::new(locations.state.clone()));
        Self {
            settings_file: Arc::new(settings_file),
            write_log: WriteLog::new(Arc::clone(&store)),
            store,
            locations,
            buffers,
            index: Index::default(),
            helper: None,
            self_test_result: OnceLock::new(),
        }
    }

    pub fn with_helper(self, helper: PathBuf) -> Self {
        Self { helper: Some(helper), ..self }
    }

    pub fn with_index(self, index: Index) -> Self {
        Self { index, ..self }
    }

    pub fn get_settings_file(&self) -> &Arc<SettingsFile> {
        &self.settings_file
    }

    pub fn load_settings(&self) -> Result<Arc<Settings>, echo_settings::SettingsError> {
        self.settings_file.load_settings()
    }

    pub fn get_locations(&self) -> &Locations {
        &self.locations
    }

    pub fn get_store(&self) -> &Arc<Store> {
        &self.store
    }

    pub fn get_index(&self) -> &Index {
        &self.index
    }

    pub(crate) fn get_buffers(&self) -> &dyn Buffers {
        &*self.buffers
    }

    pub fn get_write_log(&self) -> &WriteLog {
        &self.write_log
    }

    pub(crate) fn get_helper(&self) -> Option<&Path> {
        // On Linux this path still works after an upgrade has replaced the file.
        let helper = self.helper.as_deref()?;
        Some(if cfg!(target_os = "linux") && !helper.exists() { Path::new("/proc/self/exe") } else { helper })
    }

    /// Returns a new sandbox, or the reason why there is none. The first one of a process has to pass the self-test.
    pub fn create_sandbox(&self) -> Result<Sandbox, String> {
        let helper = self.get_helper().ok_or("this program has no helper process")?;
        let directory = self.store.create_private_directory("sandboxes").map_err(|error| error.to_string())?;
        let mut sandbox = Sandbox::new(helper, &directory).map_err(|error| error.to_string())?;
        let run_self_test = || echo_sandbox::run_self_test(&mut sandbox, helper).map_err(|error| error.to_string());
        self.self_test_result.get_or_init(run_self_test).clone()?;
        Ok(sandbox)
    }

    /// Returns a redactor for the known credential formats and the bearer token.
    pub fn get_redactor(&self) -> Redactor {
        let settings = self.load_settings().ok();
        create_redactor(settings.as_ref().and_then(|settings| settings.get_token_variable()))
    }
}
