//! One tmux pane: finding it, reading it and typing into it.

pub(crate) mod address;
mod control_client;
#[cfg(unix)]
pub(crate) mod host;
pub(crate) mod input;
mod location;
pub(crate) mod pattern;
pub(crate) mod snapshot;
pub(crate) mod style;
pub(crate) mod watcher;

use std::env;

use echo_store::generate_id;

use self::{
    input::{Key, check_text},
    location::{LOCATION_FORMAT, PaneLocation, parse_viewed_session},
    snapshot::{PaneSnapshot, SNAPSHOT_FORMAT, parse_snapshot},
};
use crate::{
    error::{Result, bail},
    server::Server,
    system::process::Process,
};

#[derive(Clone)]
pub struct Pane {
    server: Server,
    id: String,
    session_name: String,
    target: String,
}

impl Pane {
    /// `target` is `%ID`, `SESSION`, `SESSION:WINDOW` or `SESSION:WINDOW.PANE`, and must match exactly.
    pub fn find_by_target(server: &Server, target: &str) -> Result<Self> {
        if target.is_empty() {
            bail!(Usage, "The target is empty.");
        }
        let normalized_target = target.trim_start_matches('=').trim_end_matches(':');
        let mut panes = Self::list_matching(server, |location| location.matches_target(normalized_target));
        match panes.pop() {
            Some(pane) if panes.is_empty() => Ok(pane),
            Some(_) => bail!(Failed, "The target {target:?} is ambiguous. Use a pane id such as %3."),
            None => {
                bail!(Failed, "There is no pane {target:?}. Targets match exactly; `tmux list` shows the sessions.")
            }
        }
    }

    /// Returns the pane that this process runs in, if that pane is on `server`.
    pub fn find_current(server: &Server) -> Option<Self> {
        let pane = Self::find_by_target(server, &env::var("TMUX_PANE").ok()?).ok()?;
        // Pane ids are unique only within a server, so compare the servers. `TMUX` is `SOCKET,SERVER_PID,SESSION`.
        let tmux_variable = env::var("TMUX").ok()?;
        let server_pid = tmux_variable.rsplit(',').nth(1)?;
        (server_pid == pane.expand_format("#{pid}").ok()?).then_some(pane)
    }

    /// Lists the panes of the sessions to which a user is attached.
    pub(crate) fn list_attached(server: &Server) -> Vec<Self> {
        let clients =
            server.run_command(&["list-clients", "-F", "#{client_flags}:#{session_name}"]).unwrap_or_default();
        let viewed_sessions: Vec<_> = clients.lines().filter_map(parse_viewed_session).collect();
        Self::list_matching(server, |location| viewed_sessions.contains(&location.get_session_name()))
    }

    /// Lists each matching pane once. The list is empty if the server is not running.
    fn list_matching(server: &Server, is_match: impl Fn(&PaneLocation) -> bool) -> Vec<Self> {
        let listing = server.run_command(&["list-panes", "-a", "-F", LOCATION_FORMAT]).unwrap_or_default();
        let mut panes: Vec<Self> = Vec::new();
        for location in listing.lines().filter_map(PaneLocation::parse_line).filter(is_match) {
            if panes.iter().all(|pane| pane.id != location.get_pane_id()) {
                panes.push(Self {
                    server: server.clone(),
                    id: location.get_pane_id().into(),
                    session_name: location.get_session_name().into(),
                    target: location.format_target(),
                });
            }
        }
        panes
    }

    pub(crate) fn get_server(&self) -> &Server {
        &self.server
    }

    /// Returns an id such as `%7`.
    pub fn get_id(&self) -> &str {
        &self.id
    }

    pub fn get_session_name(&self) -> &str {
        &self.session_name
    }

    /// Returns a target such as `main:0.1`.
    pub fn get_target(&self) -> &str {
        &self.target
    }

    /// Expands the tmux format `format` for this pane.
    fn expand_format(&self, format: &str) -> Result<String> {
        // For a closed pane, tmux succeeds and prints nothing. The pane id in the output shows that it still exists.
        let format_with_id = format!("#{{pane_id}} {format}");
        let output = self.server.run_command(&["display-message", "-p", "-t", &self.id, &format_with_id])?;
        match strip_pane_id(&output, &self.id) {
            Some(value) => Ok(value.to_owned()),
            None => bail!(Failed, "The pane {} has closed.", self.id),
        }
    }

    /// Returns the screen and up to `history_lines` of history. Lines that the terminal wrapped are joined.
    pub fn capture_text(&self, history_lines: u32) -> Result<String> {
        self.server.run_command(&["capture-pane", "-p", "-J", "-t", &self.id, "-S", &format!("-{history_lines}")])
    }

    /// Reads the pane's state and text in one tmux call. The text includes up to `history_lines` of history.
    pub(crate) fn capture_snapshot(&self, history_lines: u32) -> Result<PaneSnapshot> {
        let id = self.id.as_str();
        let start_line = format!("-{history_lines}");
        let commands = [
            &["display-message", "-p", "-t", id, SNAPSHOT_FORMAT][..],
            &["capture-pane", "-p", "-e", "-t", id],
            &["capture-pane", "-p", "-J", "-t", id, "-S", &start_line],
        ];
        let output = match self.server.run_command(&commands.join(&";")) {
            Ok(output) => output,
            Err(error) => {
                // If the pane has closed, `expand_format` fails with a clearer message than tmux's.
                self.expand_format("")?;
                return Err(error);
            }
        };
        let Some(mut snapshot) = parse_snapshot(&output) else {
            bail!(Failed, "Cannot read the state of the pane {id}. echo needs tmux 3.2 or later.");
        };
        if snapshot.is_dead && snapshot.exit_status.is_none() {
            snapshot.exit_status = self.infer_exit_status()?;
        }
        Ok(snapshot)
    }

    /// Handles a dead pane that has no exit status. Returns `None` if a later snapshot can be expected to have one.
    fn infer_exit_status(&self) -> Result<Option<String>> {
        // tmux can miss a program's exit, and then collects the status only when another of its children exits.
        self.server.run_command(&["run-shell", "true"])?;
        // tmux 3.2 does not record signals. A process that has exited and left no status was ended by one.
        let pid = self.expand_format("#{pane_pid}")?;
        let has_exited = Process::list_matching(self.server.get_context(), &["-p", &pid]).is_empty();
        if has_exited && self.expand_format("#{pane_dead_status}#{pane_dead_signal}")?.is_empty() {
            return Ok(Some("signal".into()));
        }
        Ok(None)
    }

    /// Pastes `text`, then `keys`.
    pub fn send_input(&self, text: &str, keys: &[Key]) -> Result<()> {
        if !self.send_input_if(&[], text, keys)? {
            bail!(
                Failed,
                "The pane {} takes no input: it is in copy mode, its input is disabled, or its program has exited.",
                self.id
            );
        }
        Ok(())
    }

    /// Pastes `text`, then `keys`, if the pane accepts input and each tmux format in `conditions` is true. Returns
    /// whether it did. The check and the paste are one tmux call, so the pane has little time to change in between.
    pub(crate) fn send_input_if(&self, conditions: &[&str], text: &str, keys: &[Key]) -> Result<bool> {
        check_text(text)?;
        let id = &self.id;
        let text_buffer = format!("echo-{}", generate_id());
        let key_buffer = format!("echo-{}", generate_id());
        let key_bytes: String = keys.iter().map(Key::as_str).collect();

        let mut arguments = Vec::new();
        let mut then_commands = String::new();
        let mut else_commands = String::new();
        for (buffer, content, load_command, paste_flags) in [
            (&text_buffer, text, ["load-buffer", "-b", &text_buffer, "-", ";"], "-p -r"),
            (&key_buffer, &key_bytes, ["set-buffer", "-b", &key_buffer, &key_bytes, ";"], "-r"),
        ] {
            // tmux rejects an empty buffer.
            if !content.is_empty() {
                arguments.extend(load_command);
                then_commands += &format!("paste-buffer -d {paste_flags} -b {buffer} -t {id} ; ");
                else_commands += &format!("delete-buffer -b {buffer} ; ");
            }
        }
        then_commands += "display-message -p sent";
        else_commands += "display-message -p refused";

        let accepts_input = format!("#{{==:#{{pane_id}} #{{pane_in_mode}}#{{pane_input_off}}#{{pane_dead}},{id} 000}}");
        let condition = conditions.iter().fold(accepts_input, |left, right| format!("#{{&&:{left},{right}}}"));
        arguments.extend(["if-shell", "-F", "-t", id, &condition, &then_commands, &else_commands]);
        let _lock_guard = self.server.acquire_lock();
        Ok(self.server.run_command_with_input(&arguments, text)?.trim() == "sent")
    }

    pub fn close_pane(&self) -> Result<()> {
        let _lock_guard = self.server.acquire_lock();
        self.server.run_command(&["kill-pane", "-t", &self.id])?;
        Ok(())
    }
}

/// Returns `VALUE` from the line `ID VALUE`, if `ID` is `pane_id`.
fn strip_pane_id<'a>(output: &'a str, pane_id: &str) -> Option<&'a str> {
    output.strip_suffix('\n')?.strip_prefix(pane_id)?.strip_prefix(' ')
}
