//! One Pi process, started so that neither a project nor the user's other extensions can bypass the access policy.

use std::{
    collections::VecDeque,
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use echo_settings::expand_home;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::timeout;

use super::{
    session_file::SessionState,
    settings::PiSettings,
    wire::{self, BRIDGE_TOOLS_KEY, Line},
};
use crate::{
    AgentConfig, AgentError, ErrorKind, Event, Result, ToolSet, ToolSpec, TurnOptions,
    line_process::{LineProcess, find_program},
};

/// `agent_end` repeats all messages of a turn in one line.
const MAX_LINE_BYTES: usize = 128 << 20;
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(60);
/// The request id is constant: only one call is in flight, and a timeout ends the process.
const CALL_ID: &str = "call";
const INSTRUCTIONS_FILE: &str = "instructions.md";
/// `--offline` prevents a project's `.pi/settings.json` from installing packages. Model requests still work.
const FLAGS: [&str; 7] =
    ["--mode", "rpc", "--offline", "--no-extensions", "--no-skills", "--no-prompt-templates", "--no-themes"];

/// The values that only a restart can change.
#[derive(PartialEq, Eq)]
pub(super) struct LaunchOptions {
    settings: PiSettings,
    token_variable: Option<String>,
    model: Option<String>,
    effort: Option<String>,
    /// echo sees no calls of Pi's native tools, so their plan mode needs an extension.
    needs_read_only_extension: bool,
}

impl LaunchOptions {
    pub(super) fn new(settings: PiSettings, token_variable: Option<&str>, options: &TurnOptions) -> Self {
        Self {
            needs_read_only_extension: options.is_planning && !settings.is_guarded(),
            settings,
            token_variable: token_variable.map(str::to_owned),
            model: options.model.clone(),
            effort: options.effort.clone(),
        }
    }
}

pub(super) struct PiProcess {
    /// Unique in echo's process.
    id: u64,
    process: LineProcess,
    launch_options: LaunchOptions,
    program_path: PathBuf,
    /// The sorted names of the tools that the bridge registers. Empty with Pi's native tools.
    bridge_tool_names: Vec<String>,
    launch_directory: TempDir,
    /// The lines that arrived during a `call`.
    backlog: VecDeque<Line>,
    session_path: Option<String>,
    context_window: Option<u64>,
}

impl PiProcess {
    pub(super) async fn spawn_process(
        launch_options: LaunchOptions,
        config: &AgentConfig,
        instructions: &str,
        session_path: Option<&str>,
    ) -> Result<Self> {
        static PROCESS_COUNT: AtomicU64 = AtomicU64::new(0);
        let LaunchOptions { settings, token_variable, model, effort, needs_read_only_extension } = &launch_options;
        let package = "@earendil-works/pi-coding-agent";
        let program = find_program("pi", package, &settings.cli_path, token_variable.as_deref()).await?;
        let directory = TempDir::with_prefix_in("launch-", &config.state_directory).map_err(convert_write_error)?;
        // Text is passed in files, because on Windows `pi` is a batch file, whose arguments cannot have line breaks.
        let instructions_path = write_file(&directory, INSTRUCTIONS_FILE, instructions)?;
        let mut command = program.create_command();
        command.args(FLAGS).arg("--session-dir").arg(config.state_directory.join("sessions"));
        let mut bridge_tool_names = Vec::new();
        if settings.is_guarded() {
            bridge_tool_names = add_bridge(&mut command, config, &directory)?;
            command.arg("--no-context-files").arg("--system-prompt").arg(instructions_path);
        } else {
            let Some(project_directory) = &config.project_directory else {
                return Err(ErrorKind::Configuration.with_message("Pi's native tools need an open folder."));
            };
            command.current_dir(project_directory).arg("--append-system-prompt").arg(instructions_path);
        }
        if *needs_read_only_extension {
            command.arg("-e").arg(write_file(&directory, "read-only.mjs", include_str!("read-only.mjs"))?);
        }
        for extension in &settings.extensions {
            let path = expand_home(extension);
            if !path.is_absolute() || !path.exists() {
                let message = format!("providers.pi.extensions: {extension} is not the full path of a file.");
                return Err(ErrorKind::Configuration.with_message(message));
            }
            command.arg("-e").arg(path);
        }
        for (flag, value) in
            [("--session", session_path), ("--model", model.as_deref()), ("--thinking", effort.as_deref())]
        {
            if let Some(value) = value {
                command.args([flag, value]);
            }
        }
        Ok(Self {
            id: PROCESS_COUNT.fetch_add(1, Ordering::Relaxed),
            process: LineProcess::spawn_process("Pi", command, MAX_LINE_BYTES, None)?,
            launch_options,
            program_path: program.get_path().into(),
            bridge_tool_names,
            launch_directory: directory,
            backlog: VecDeque::new(),
            session_path: None,
            context_window: None,
        })
    }

    pub(super) fn get_id(&self) -> u64 {
        self.id
    }

    pub(super) fn get_launch_options(&self) -> &LaunchOptions {
        &self.launch_options
    }

    pub(super) fn get_program_path(&self) -> &Path {
        &self.program_path
    }

    pub(super) fn get_context_window(&self) -> Option<u64> {
        self.context_window
    }

    pub(super) fn get_bridge_tool_names(&self) -> &[String] {
        &self.bridge_tool_names
    }

    /// Pi names its session file at once, but creates it only after the first answer.
    pub(super) fn get_session_state(&self) -> Option<SessionState> {
        let path = self.session_path.clone().filter(|path| Path::new(path).is_file())?;
        Some(SessionState {
            binding: self.launch_options.settings.get_binding().into(),
            path,
            unused_fields: Default::default(),
        })
    }

    /// Reads the session path and the model from Pi. Returns the event that reports the model.
    pub(super) async fn refresh_state(&mut self) -> Result<Event> {
        let state: wire::State = self.call_command(json!({"type": "get_state"})).await?;
        self.session_path = state.session_file;
        // Pi selects a model whenever it has credentials for one.
        let Some(model) = state.model.filter(|model| model.provider != "unknown") else {
            return Err(ErrorKind::NotLoggedIn.with_message(format!("{} {}", wire::NOT_LOGGED_IN, wire::LOGIN_FIX)));
        };
        self.context_window = model.context_window;
        Ok(Event::Model { name: model.get_qualified_id(), effort: state.thinking_level.filter(|_| model.reasoning) })
    }

    /// The bridge reports the active tools before Pi's first response, so the report is in the backlog.
    pub(super) fn check_active_tools(&self) -> Result<()> {
        let report = self.backlog.iter().rev().find_map(|line| match line {
            Line::ExtensionUiRequest(status) if status.status_key == BRIDGE_TOOLS_KEY => status.status_text.as_deref(),
            _ => None,
        });
        let mut active_tools: Vec<String> = report.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        active_tools.sort();
        if active_tools == self.bridge_tool_names {
            return Ok(());
        }
        Err(ErrorKind::Configuration.with_message(format!(
            "Pi did not confirm that it has echo's tools and no others, so nothing was sent. It has: [{}]. Upgrade Pi, \
             or check providers.pi.extensions.",
            active_tools.join(", ")
        )))
    }

    /// The bridge reads the instructions before each turn.
    pub(super) fn write_instructions(&self, instructions: &str) -> Result<()> {
        write_file(&self.launch_directory, INSTRUCTIONS_FILE, instructions)?;
        Ok(())
    }

    pub(super) async fn send_command(&mut self, command: Value) {
        self.process.send_line(command.to_string()).await;
    }

    /// Sends `command` and waits for its response. Other lines are kept in the backlog, in order.
    pub(super) async fn call_command<T: DeserializeOwned>(&mut self, mut command: Value) -> Result<T> {
        command["id"] = json!(CALL_ID);
        self.send_command(command).await;
        let Ok(response) = timeout(RESPONSE_TIMEOUT, self.wait_for_response()).await else {
            return Err(ErrorKind::Disconnected.with_message(format!("Pi did not answer within {RESPONSE_TIMEOUT:?}.")));
        };
        serde_json::from_value(response?.into_result()?)
            .map_err(|error| ErrorKind::Configuration.with_message(format!("Cannot read Pi's answer: {error}.")))
    }

    async fn wait_for_response(&mut self) -> Result<wire::Response> {
        loop {
            match Line::from_line(&self.process.receive_line().await?) {
                Line::Response(response) if response.id.as_deref() == Some(CALL_ID) => return Ok(response),
                line => self.backlog.push_back(line),
            }
        }
    }

    /// Safe to cancel.
    pub(super) async fn receive_line(&mut self) -> Result<Line> {
        match self.backlog.pop_front() {
            Some(line) => Ok(line),
            None => Ok(Line::from_line(&self.process.receive_line().await?)),
        }
    }

    pub(super) async fn close_process(self) {
        self.process.close_process().await;
    }
}

/// Makes Pi run in an empty directory with only echo's tools. Returns their names, sorted.
fn add_bridge(command: &mut Command, config: &AgentConfig, launch_directory: &TempDir) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let mut declarations = Vec::new();
    for ToolSet { namespace, tools, .. } in &config.tool_sets {
        for ToolSpec { name: tool, description, schema } in tools {
            // The names differ from those of Pi's own tools, so none of those is enabled if the bridge fails to load.
            let name = if tool.starts_with(namespace) { tool.to_string() } else { format!("{namespace}_{tool}") };
            declarations.push(json!({"name": name, "tool": tool, "description": description, "schema": schema}));
            names.push(name);
        }
    }
    write_file(launch_directory, "tools.json", &json!(declarations).to_string())?;
    let empty_directory = config.state_directory.join("empty");
    fs::create_dir_all(&empty_directory).map_err(convert_write_error)?;
    command.current_dir(empty_directory).env("ECHO_BRIDGE_DIR", launch_directory.path());
    command.args(["--tools", &names.join(",")]);
    command.arg("-e").arg(write_file(launch_directory, "bridge.mjs", include_str!("bridge.mjs"))?);
    names.sort();
    Ok(names)
}

fn write_file(directory: &TempDir, name: &str, content: &str) -> Result<PathBuf> {
    let path = directory.path().join(name);
    fs::write(&path, content).map_err(convert_write_error)?;
    Ok(path)
}

fn convert_write_error(error: io::Error) -> AgentError {
    ErrorKind::Configuration.with_message(format!("Cannot write to echo's state directory: {error}."))
}
